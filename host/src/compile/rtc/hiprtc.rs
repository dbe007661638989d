//! Compiles with hiprtc.

use std::sync::OnceLock;

use super::{Compiler, Rtc, compiled};
use crate::compile::{Compiled, FilesRead, Unit};
use crate::error::Result;
use crate::vendor::amd::rocm;

/// hiprtc makes a file of this name in a folder of its own. Messages name the real source through `#line`.
const PROGRAM_NAME: &str = "kernel.hip";

pub fn find() -> Result<Compiler> {
    Compiler::at(&rocm::find("hiprtc")?)
}

pub fn compile(unit: &Unit, compiler: &Compiler) -> Result<Compiled> {
    static HIPRTC: OnceLock<Result<Rtc>> = OnceLock::new();
    let hiprtc = HIPRTC.get_or_init(|| Rtc::open(compiler, "hiprtc", "Code")).as_ref().map_err(Clone::clone)?;
    let rules = tempfile::NamedTempFile::new()?;
    let binary = hiprtc.compile(unit, PROGRAM_NAME, &["-MD", "-MF", &rules.path().to_string_lossy()])?;
    let mut read = FilesRead::default();
    read.add_rules(&kernmark_text::read(rules.path())?);
    Ok(compiled(binary, read))
}
