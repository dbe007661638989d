//! Compiles with NVRTC.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{Compiler, Rtc};
use crate::compile::{Compiled, Unit};
use crate::error::{Result, bail_env};
use crate::vendor::libraries;
use crate::vendor::nvidia::toolkit;

/// Every NVRTC of CUDA 12 and 13 compiles for these. To ask means to load it, which a run from the cache needn't do.
const KNOWN_TO_ALL: [u64; 6] = [75, 80, 86, 87, 89, 90];

/// The first NVRTC that compiles for this architecture, or else the first of all.
pub fn find(latest_major: u32, sm: u64) -> Result<Compiler> {
    let knows_it = |file: &PathBuf| knows(file, sm) == Some(true);
    match toolkit::candidates("nvrtc", latest_major).find(knows_it) {
        Some(file) => Compiler::at(&file),
        None => Compiler::at(&toolkit::find("nvrtc", latest_major)?),
    }
}

/// Refuses a compiler that would fail on every kernel.
pub fn require(compiler: &Compiler, sm: u64) -> Result<()> {
    if knows(&compiler.file, sm) == Some(false) {
        bail_env!(
            "{} can't compile for this GPU (sm_{sm}); install an NVRTC that can, and if need be set CUDA_HOME to where \
             it is",
            compiler.file.display()
        );
    }
    Ok(())
}

/// `None` if it can't be asked.
fn knows(file: &Path, sm: u64) -> Option<bool> {
    if KNOWN_TO_ALL.contains(&sm) { Some(true) } else { architectures(file).map(|known| known.contains(&sm)) }
}

/// The numbers, as in `sm_90`, of those that it compiles for. `None` if it can't be asked.
fn architectures(file: &Path) -> Option<Vec<u64>> {
    type Ask = unsafe extern "C" fn(*mut c_int) -> c_int;
    let library = libraries::open(file).ok()?;
    // SAFETY: both functions have that type. The first writes a count, and the second as many numbers.
    let ask = |name: &str, room: &mut [c_int]| unsafe {
        (library.get::<Ask>(name).ok()?(room.as_mut_ptr()) == 0).then_some(())
    };
    let mut count = [0];
    ask("nvrtcGetNumSupportedArchs", &mut count)?;
    let mut numbers = vec![0; count[0].try_into().ok()?];
    ask("nvrtcGetSupportedArchs", &mut numbers)?;
    Some(numbers.into_iter().map(|number| number as u64).collect())
}

fn open(compiler: &Compiler) -> Result<Rtc> {
    // NVRTC opens the one of its own version by its bare name, which pip's layout doesn't make findable.
    for builtins in libraries::beside(&compiler.file, "libnvrtc-builtins.so.*") {
        libraries::preload(&builtins)?;
    }
    Rtc::open(compiler, "nvrtc", "CUBIN")
}

pub fn compile(unit: &Unit, compiler: &Compiler) -> Result<Compiled> {
    static NVRTC: OnceLock<Result<Rtc>> = OnceLock::new();
    let nvrtc = NVRTC.get_or_init(|| open(compiler)).as_ref().map_err(Clone::clone)?;
    nvrtc.compile(unit, &unit.source.name)
}
