//! Finds and starts the driver, and turns the codes of its calls into errors.

use std::ffi::{CStr, c_char, c_uint};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;
use kernmark_symbols::find;

use crate::error::{At, Error, Fault, Result};
use crate::folders::list_from_env;
use crate::vendor::libraries;

/// The driver's name. `libcuda.so` is only for linking, and may be the toolkit's stub.
const NAME: &str = "libcuda.so.1";

/// Makes a call of the driver, which must have been started, and turns its code into a `Result`.
macro_rules! cu {
    ($function:ident $arguments:tt) => {{
        use cudarc::driver::sys as declared;
        kernmark_symbols::call!(declared::$function $arguments -> u32)
            .and_then(|code| $crate::device::cuda::driver::check_code(stringify!($function), code))
    }};
}
pub(super) use cu;

/// Why the driver hasn't started.
pub enum Failure {
    Missing,
    /// Only the toolkit's stub was found, under the driver's name.
    Stub,
    NoDevice,
    Broken(Error),
}

impl Failure {
    pub fn error(&self) -> Error {
        let message = match self {
            Self::Missing => format!("NVIDIA's driver ({NAME}) was not found; install it"),
            Self::Stub => format!(
                "the only {NAME} that was found is the CUDA toolkit's stub; take `stubs` out of LD_LIBRARY_PATH, \
                 install NVIDIA's driver"
            ),
            Self::NoDevice => {
                "NVIDIA's driver sees no device; check CUDA_VISIBLE_DEVICES and what nvidia-smi says".into()
            }
            Self::Broken(error) => format!("starting NVIDIA's driver: {error}; mend that"),
        };
        Error::environment(format_args!("{message}, or use --device cpu"))
    }
}

/// Loads and starts the driver, once.
pub fn start() -> &'static Result<(), Failure> {
    static STARTED: OnceLock<Result<(), Failure>> = OnceLock::new();
    STARTED.get_or_init(|| {
        let mut failure = Failure::Missing;
        for file in candidates() {
            match initialise(&file) {
                Ok(code) if code == CUresult::CUDA_ERROR_STUB_LIBRARY as u32 => failure = Failure::Stub,
                Ok(code) if code == CUresult::CUDA_ERROR_NO_DEVICE as u32 => return Err(Failure::NoDevice),
                Ok(code) => return check_code("cuInit", code).map_err(Failure::Broken),
                // The loader's search has found nothing that loads. If a file is there, its own path gives the reason.
                Err(_) if file == Path::new(NAME) => {}
                Err(error) => failure = Failure::Broken(error),
            }
        }
        Err(failure)
    })
}

/// The driver's bare name, for the loader's own search, and then the files that a stub may hide from the loader.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let system = [&multiarch, &format!("{multiarch}/nvidia"), "/usr/lib64", "/usr/lib/wsl/lib"].map(PathBuf::from);
    let files = list_from_env("LD_LIBRARY_PATH").into_iter().chain(system).map(|folder| folder.join(NAME));
    std::iter::once(NAME.into()).chain(files.filter(|file| file.exists()))
}

/// Loads a driver, and returns the code of `cuInit`. A stub is unloaded again, so that no library takes it for the
/// driver.
fn initialise(file: &Path) -> Result<u32> {
    let library = libraries::open(file)?;
    // SAFETY: that is its type, and the driver is trusted.
    let code = unsafe { library.get::<unsafe extern "C" fn(c_uint) -> u32>("cuInit").at(file.display())?(0) };
    if code != CUresult::CUDA_ERROR_STUB_LIBRARY as u32 {
        libraries::load(file)?;
    }
    Ok(code)
}

pub fn check(call: &str, code: CUresult) -> Result<()> {
    check_code(call, code as u32)
}

/// Takes the code as a number, since a later driver has codes that `CUresult` lacks.
pub fn check_code(call: &str, code: u32) -> Result<()> {
    if code == CUresult::CUDA_SUCCESS as u32 {
        return Ok(());
    }
    let text = describe("cuGetErrorString", code).unwrap_or("unknown error".into());
    let name = describe("cuGetErrorName", code).unwrap_or(format!("error {code}"));
    let fault = if code == CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32 { Fault::OutOfMemory } else { Fault::Environment };
    Err(Error::new(fault, format_args!("{text} ({name} from {call})")))
}

fn describe(function: &str, code: u32) -> Option<String> {
    let mut text = std::ptr::null();
    // SAFETY: both functions point `text` at a static string, or at null for a code that the driver doesn't know.
    unsafe {
        optional::<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>(function)?(code, &mut text);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}

/// Looks up a function that not every supported driver has.
///
/// # Safety
/// `F` is the function's type.
pub unsafe fn optional<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller's promise.
    unsafe { find(name) }.ok()
}
