//! Builds a source into a shared library with nvcc or hipcc, so that its host code can be called.

mod hipcc;
pub mod nvcc;

use std::env;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::cpp::{self, Scratch, environment};
use super::rtc::Compiler;
use super::{Compiled, Target, Unit};
use crate::error::{At, Result};
use crate::hash::{Fields, Key};

/// Part of every binary's key. Raise it when the options that [`compile`] passes change.
const REVISION: u32 = 1;

/// The runtime's functions that `kernmark_gpu_launcher.h` wraps, without their prefix.
const WRAPPED: [&str; 11] = [
    "Malloc",
    "MallocManaged",
    "MallocPitch",
    "MallocAsync",
    "Free",
    "FreeAsync",
    "StreamCreateWithFlags",
    "StreamCreateWithPriority",
    "StreamDestroy",
    "SetDevice",
    "DeviceReset",
];

/// These variables add options, or choose the host's compiler.
const VARIABLES: [&str; 5] =
    ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Vendor {
    Nvidia,
    Amd,
}

impl Vendor {
    /// The options that affect what a source means.
    pub fn options(self, arch: &str) -> Vec<String> {
        let own = match self {
            Self::Nvidia => nvcc::options(arch),
            Self::Amd => vec![format!("--offload-arch={arch}")],
        };
        [vec!["-std=c++17".into(), "-O3".into()], own].concat()
    }
}

/// The offline compiler that goes with a GPU's target. Any other target stays as it is.
pub fn target(of: &Target) -> Result<Target> {
    let (vendor, arch, rtc) = match of {
        Target::Cuda { arch, compiler } => (Vendor::Nvidia, arch, compiler),
        Target::Hip { arch, compiler } => (Vendor::Amd, arch, compiler),
        _ => return Ok(of.clone()),
    };
    let compiler = match vendor {
        // A target without a compiler serves only for planning.
        _ if *rtc == Compiler::default() => Compiler::default(),
        Vendor::Nvidia => nvcc::find(rtc)?,
        Vendor::Amd => hipcc::find()?,
    };
    Ok(Target::Offline { vendor, arch: arch.clone(), compiler })
}

/// A hash of what goes into a binary besides its unit.
pub fn digest() -> Key {
    let fields = Fields::new().with("revision", REVISION).with("host", environment::digest());
    VARIABLES.into_iter().fold(fields, |fields, name| fields.with(name, env::var_os(name))).key()
}

pub fn compile(unit: &Unit, vendor: Vendor, compiler: &Compiler) -> Result<Compiled> {
    let scratch = Scratch::new()?;
    let source = scratch.path().join("kernel.cu");
    let rules = scratch.path().join("kernel.d");
    let library = scratch.path().join("kernel.so");
    std::fs::write(&source, unit.program(&unit.source.text)).at(source.display())?;

    let mut command = Command::new(&compiler.file);
    command.env("TMPDIR", scratch.path()).args(["-shared", "-MD", "-MF"]).arg(&rules).arg("-o").arg(&library);
    command.args([format!("-D{}=1", unit.target.marker()), "-DKERNMARK_OFFLINE=1".into()]);
    command.args(unit.target.options(false).iter().filter(|option| !is_overridden(option, &unit.options)));
    match vendor {
        Vendor::Nvidia => nvcc::complete(&mut command, unit, &source, compiler)?,
        Vendor::Amd => hipcc::complete(&mut command, unit, &source)?,
    }
    let mut listing = cpp::run(&mut command)?;
    listing += &kernmark_text::read(&rules)?;

    let mut read = cpp::files_read(unit, &listing, scratch.path());
    // The vendor's libraries are large, and the binary holds only their names.
    read.others.retain(|file| !is_shared_library(file));
    Ok(Compiled { binary: unit.library(std::fs::read(library)?), read })
}

/// Whether a kernel's own options take the place of a default one. nvcc refuses some options if it gets them twice.
fn is_overridden(default: &str, own: &[String]) -> bool {
    const KINDS: [&[&str]; 3] = [
        &["-std", "--std"],
        &["-O", "--optimize"],
        &["-gencode", "--generate-code", "-arch", "--gpu-architecture", "--offload-arch"],
    ];
    let is_of = |kind: &[&str], option: &str| kind.iter().any(|flag| option.starts_with(flag));
    // The word after `-Xptxas` or the like is for another program.
    let is_forwarded = |index: usize| index > 0 && own[index - 1].starts_with("-X") && !own[index - 1].contains('=');
    let for_compiler = || (0..own.len()).filter(|&index| !is_forwarded(index)).map(|index| &own[index]);
    KINDS.iter().any(|kind| is_of(kind, default) && for_compiler().any(|option| is_of(kind, option)))
}

fn is_shared_library(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"))
}

/// The linker's options. It leaves out what only `main` needs, which may lie in other files.
fn linker_options(prefix: &str) -> Vec<String> {
    let wrapped = WRAPPED.iter().map(|name| format!("--wrap={prefix}{name}"));
    ["--gc-sections", "-zdefs", "--trace"].into_iter().map(Into::into).chain(wrapped).collect()
}

/// The libraries whose headers the source names. Each of `known` is a header's name and its library's.
fn included_libraries<'a>(unit: &Unit, known: &[(&str, &'a str)]) -> Vec<&'a str> {
    let text = unit.source.text.to_string() + "\n" + &unit.source.own_headers();
    let is_included = |header: &str| super::source_file::header_names(&text).any(|name| name == header);
    known.iter().filter(|(header, _)| is_included(header)).map(|&(_, library)| library).collect()
}
