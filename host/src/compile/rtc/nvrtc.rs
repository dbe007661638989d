//! Compiles with NVRTC.

use std::ffi::c_int;
use std::path::Path;
use std::sync::OnceLock;

use super::{Compiler, Rtc, compiled, opened_files};
use crate::compile::{Compiled, FilesRead, Unit};
use crate::error::{Result, bail_env};
use crate::vendor::libraries;
use crate::vendor::nvidia::toolkit;

/// Every NVRTC of CUDA 12 and 13 compiles for these. Asking would load NVRTC, which a cached run needn't do.
const ALWAYS_SUPPORTED: [u64; 6] = [75, 80, 86, 87, 89, 90];

/// Finds the first NVRTC that supports this architecture, or else the first NVRTC of all.
pub fn find(latest_major: u32, sm: u64) -> Result<Compiler> {
    match toolkit::candidates("nvrtc", latest_major).find(|file| supports(file, sm) == Some(true)) {
        Some(file) => Compiler::at(&file),
        None => Compiler::at(&toolkit::find("nvrtc", latest_major)?),
    }
}

/// Refuses a compiler that would fail on every kernel.
pub fn require(compiler: &Compiler, sm: u64) -> Result<()> {
    if supports(&compiler.file, sm) == Some(false) {
        bail_env!(
            "{} can't compile for this GPU (sm_{sm}); install an NVRTC that can, and if need be set CUDA_HOME to where \
             it is",
            compiler.file.display()
        );
    }
    Ok(())
}

/// Returns `None` if the library can't be asked.
fn supports(file: &Path, sm: u64) -> Option<bool> {
    if ALWAYS_SUPPORTED.contains(&sm) {
        return Some(true);
    }
    Some(supported_architectures(file)?.contains(&sm))
}

/// Asks an NVRTC for its architectures, such as 90 for `sm_90`.
fn supported_architectures(file: &Path) -> Option<Vec<u64>> {
    type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
    let library = libraries::open(file).ok()?;
    let mut count = 0;
    // SAFETY: that is the function's type, and it writes one count.
    if unsafe { library.get::<Query>("nvrtcGetNumSupportedArchs").ok()?(&mut count) } != 0 {
        return None;
    }
    let mut numbers = vec![0; count.try_into().ok()?];
    // SAFETY: that is the function's type, and it writes as many numbers as it has counted.
    if unsafe { library.get::<Query>("nvrtcGetSupportedArchs").ok()?(numbers.as_mut_ptr()) } != 0 {
        return None;
    }
    Some(numbers.into_iter().map(|number| number as u64).collect())
}

fn open(compiler: &Compiler) -> Result<Rtc> {
    // NVRTC opens the builtins of its own version by their bare name, which pip's layout doesn't make findable.
    for builtins in libraries::beside(&compiler.file, "libnvrtc-builtins.so.*") {
        libraries::preload(&builtins)?;
    }
    Rtc::open(compiler, "nvrtc", "CUBIN")
}

pub fn compile(unit: &Unit, compiler: &Compiler) -> Result<Compiled> {
    static NVRTC: OnceLock<Result<Rtc>> = OnceLock::new();
    let nvrtc = NVRTC.get_or_init(|| open(compiler)).as_ref().map_err(Clone::clone)?;
    let (binary, files) = opened_files::during(&compiler.file, || nvrtc.compile(unit, &unit.source.name, &[]));
    let read = FilesRead { headers: files.into_iter().collect(), ..FilesRead::default() };
    Ok(compiled(binary?, read))
}
