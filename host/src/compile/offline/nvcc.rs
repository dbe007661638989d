//! Finds nvcc, and writes its command.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use crate::compile::cpp::environment;
use crate::compile::rtc::Compiler;
use crate::compile::{Unit, pattern};
use crate::error::{Result, bail_env};
use crate::vendor::libraries::{beside, matches};
use crate::vendor::nvidia::toolkit;

/// A source that includes one of these headers is linked to its library.
const LIBRARIES: [(&str, &str); 10] = [
    ("cublas_v2.h", "cublas"),
    ("cublasLt.h", "cublasLt"),
    ("cublasLt.h", "cublas"),
    ("cudnn.h", "cudnn"),
    ("cufft.h", "cufft"),
    ("curand.h", "curand"),
    ("cusparse.h", "cusparse"),
    ("cusolverDn.h", "cusolver"),
    ("nccl.h", "nccl"),
    ("nvrtc.h", "nvrtc"),
];

/// The folders of the toolkit's libraries, relative to nvcc's.
const LIBRARY_FOLDERS: [&str; 3] = ["../targets/*/lib", "../lib64", "../lib"];

pub fn options(arch: &str) -> Vec<String> {
    let target = format!("-gencode=arch={},code={arch}", arch.replace("sm_", "compute_"));
    vec![target, "--expt-relaxed-constexpr".into(), "--extended-lambda".into()]
}

/// Finds an nvcc of NVRTC's major version, since that one suits the driver and the GPU. An earlier one will do too.
pub fn find(nvrtc: &Compiler) -> Result<Compiler> {
    static FOUND: LazyLock<Mutex<HashMap<u32, Result<Compiler>>>> = LazyLock::new(Mutex::default);
    let mut found = FOUND.lock().expect("nothing panics under this lock");
    let latest = number(r"\.so\.(\d+)", &nvrtc.name()).unwrap_or(*toolkit::MAJORS.end());
    found.entry(latest).or_insert_with(|| search(latest)).clone()
}

/// For `doctor`: an nvcc for CUDA up to this version, if the runtime that it needs is there too.
pub fn find_with_runtime(latest: u32) -> Result<PathBuf> {
    let nvcc = search(latest)?;
    runtime(&nvcc).map(|_| nvcc.file)
}

fn search(latest: u32) -> Result<Compiler> {
    let suits =
        |file: &PathBuf| major_version(file).is_some_and(|major| (*toolkit::MAJORS.start()..=latest).contains(&major));
    match toolkit::programs("nvcc").find(suits) {
        Some(file) => Compiler::at(&file),
        None => bail_env!(
            "nvcc was not found for CUDA {latest}, and launchers need it; install it with the CUDA toolkit, conda \
             (cuda-nvcc) or pip (nvidia-cuda-nvcc), and if need be set CUDA_HOME to where it is"
        ),
    }
}

fn major_version(nvcc: &Path) -> Option<u32> {
    let output = Command::new(nvcc).arg("--version").output().ok()?;
    number(r"release (\d+)\.", &String::from_utf8_lossy(&output.stdout))
}

fn number(expression: &str, text: &str) -> Option<u32> {
    pattern(expression).captures(text)?[1].parse().ok()
}

/// Adds the source, the headers' folders, the unit's options and the libraries.
pub fn complete(command: &mut Command, unit: &Unit, source: &Path, nvcc: &Compiler) -> Result<()> {
    let has_option =
        |flags: &[&str]| unit.options.iter().any(|option| flags.iter().any(|flag| option.starts_with(flag)));
    if std::env::var_os("CXX").is_some()
        && std::env::var_os("NVCC_CCBIN").is_none()
        && !has_option(&["-ccbin", "--compiler-bindir"])
    {
        // The last word that is no option is the compiler, also in `ccache g++ -m64`.
        command.args(
            environment::CXX
                .iter()
                .take_while(|word| !word.starts_with('-'))
                .last()
                .map(|program| format!("-ccbin={program}")),
        );
    }
    for folder in unit.source.include.iter().chain(&unit.target.stock_headers()?) {
        command.arg("-I").arg(quoted(folder));
    }
    // A log is shown only after an error, which warnings would bury.
    command.arg("-w");
    command.arg("-Xcompiler=-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections");
    command.args(super::linker_options("cuda").iter().map(|option| format!("-Xlinker={option}")));
    // A static runtime in each of hundreds of libraries would use up the process's thread-local keys.
    command.arg("-cudart=none");
    if !has_option(&["-rdc", "--relocatable-device-code"]) {
        command.arg("-cudadevrt=none");
    }
    command.arg(source).args(&unit.options);

    let included = super::included_libraries(unit, &LIBRARIES).into_iter().filter_map(|name| library(name, nvcc));
    for file in included.chain([runtime(nvcc)?]) {
        let folder = quoted(&file.with_file_name(""));
        command.arg("-L").arg(&folder).args(["-Xlinker=-rpath", "-Xlinker"]).arg(&folder);
        command.arg(format!("-l:{}", file.file_name().unwrap_or_default().display()));
    }
    let stubs =
        LIBRARY_FOLDERS.into_iter().flat_map(|layout| beside(&nvcc.file, &format!("{layout}/stubs/libcuda.so")));
    if !super::included_libraries(unit, &[("cuda.h", "cuda")]).is_empty() {
        command.args(stubs.take(1).flat_map(|stub| ["-L".into(), quoted(&stub.with_file_name("")), "-lcuda".into()]));
    }
    Ok(())
}

fn runtime(nvcc: &Compiler) -> Result<PathBuf> {
    match library("cudart", nvcc) {
        Some(file) => Ok(file),
        None => {
            bail_env!("libcudart was not found for {}; install the CUDA runtime with its headers", nvcc.file.display())
        }
    }
}

/// Finds a library by its versioned name, which is the only one that pip installs. nvcc's own toolkit comes first.
fn library(name: &str, nvcc: &Compiler) -> Option<PathBuf> {
    let own = LIBRARY_FOLDERS.into_iter().flat_map(|layout| beside(&nvcc.file, layout));
    let versions = |folder: PathBuf| matches(&folder, &format!("lib{name}.so.[0-9]*"));
    own.chain(toolkit::library_folders()).flat_map(versions).next()
}

/// nvcc splits an option's value at its commas, and passes it to a shell.
fn quoted(path: &Path) -> OsString {
    let text = path.to_string_lossy();
    if text.contains([',', ' ']) { format!("\"{text}\"").into() } else { path.into() }
}
