//! Finds hipcc, and writes its command.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::compile::Unit;
use crate::compile::rtc::Compiler;
use crate::error::Result;
use crate::vendor::amd::rocm;

/// A source that includes one of these headers is linked to its library.
const LIBRARIES: [(&str, &str); 4] = [
    ("hipblas/hipblas.h", "hipblas"),
    ("hipblaslt/hipblaslt.h", "hipblaslt"),
    ("rocblas/rocblas.h", "rocblas"),
    ("miopen/miopen.h", "MIOpen"),
];

pub fn find() -> Result<Compiler> {
    static FOUND: LazyLock<Result<Compiler>> = LazyLock::new(|| Compiler::at(&rocm::program("hipcc")?));
    FOUND.clone()
}

/// Adds the source, the headers' folders, the unit's options and the libraries.
pub fn complete(command: &mut Command, unit: &Unit, source: &Path) -> Result<()> {
    for folder in &unit.source.include {
        command.arg("-I").arg(folder);
    }
    // ROCm's own headers have to hide the stand-ins for hiprtc.
    for folder in unit.target.stock_headers()? {
        command.arg("-idirafter").arg(folder);
    }
    command.args(["-include", "hip/hip_runtime.h", "-fPIC", "-fvisibility=hidden", "-ffunction-sections"]);
    // Unlike CUDA, HIP warns of every status that a source ignores.
    command.args(["-Wno-unused-result", "-Wno-unused-value"]);
    command.args(super::linker_options("hip").iter().map(|option| format!("-Wl,{option}")));
    command.arg(source).args(&unit.options);
    for name in super::included_libraries(unit, &LIBRARIES) {
        let folder = rocm::find_for_runtime(name)?.with_file_name("");
        command.arg("-L").arg(&folder).arg(format!("-Wl,-rpath,{}", folder.display())).arg(format!("-l{name}"));
    }
    Ok(())
}
