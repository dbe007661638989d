//! From source to binary.

pub mod binary;
mod builder;
mod cache;
pub mod cpp;
mod dependencies;
pub mod failure;
mod files;
pub mod noise;
mod pool;
pub mod rtc;
mod source_file;
mod standalone;
pub mod static_shared;

use std::fmt::Write;
use std::path::PathBuf;

pub use binary::{Binary, Description, Parameter};
pub use builder::{Builder, serve};
pub use cache::{cached, prune};
pub use dependencies::{Dependencies, FilesRead};
pub use files::hash_file;
use kernmark_plugin_api::{Program, Value, Values};
pub use pool::{Built, Pool};
use serde::{Deserialize, Serialize};
pub use source_file::{SourceFile, is_identifier};
pub use standalone::{standalone, with_own_headers};

use self::cpp::environment;
use self::rtc::Compiler;
use crate::error::Result;
use crate::folders;
use crate::hash::{Fields, Key};
use crate::vendor::{amd, nvidia};

/// A compiler, and what it compiles for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Cpu { compiler: String, processor: String },
    Cuda { arch: String, compiler: Compiler },
    Hip { arch: String, compiler: Compiler },
    Scripted,
}

impl Target {
    /// What a binary for this target says of one of its kernels.
    pub fn describe(&self, code: &[u8], symbol: &str) -> Option<Description> {
        match self {
            Self::Cuda { .. } => binary::cubin::describe(code, symbol),
            Self::Hip { arch, .. } => binary::code_object::describe(code, arch, symbol),
            Self::Cpu { .. } | Self::Scripted => None,
        }
    }

    /// The macro by which a source knows its back end.
    pub fn marker(&self) -> &'static str {
        match self {
            Self::Cuda { .. } => "KERNMARK_CUDA",
            Self::Hip { .. } => "KERNMARK_HIP",
            Self::Cpu { .. } | Self::Scripted => "KERNMARK_CPU",
        }
    }

    /// The compiler's options that bear on what a source means, before a kernel's own.
    pub fn options(&self, native: bool) -> Vec<String> {
        match self {
            Self::Cuda { arch, .. } => vec![format!("-arch={arch}"), "-default-device".into()],
            // C++17 is NVRTC's default.
            Self::Hip { arch, .. } => vec![format!("--offload-arch={arch}"), "-std=c++17".into()],
            Self::Cpu { .. } | Self::Scripted => cpp::options(native),
        }
    }

    /// The folders of kernmark's headers.
    pub fn stock_headers(&self) -> Result<Vec<PathBuf>> {
        let stock = folders::stock()?.join("include");
        Ok(match self {
            Self::Cuda { .. } => vec![stock],
            Self::Hip { .. } => vec![stock.join("amd"), stock],
            Self::Cpu { .. } | Self::Scripted => vec![stock.join("cpu"), stock],
        })
    }

    /// The folders of the headers that come with a GPU's compiler.
    pub fn toolkit_headers(&self) -> Vec<PathBuf> {
        match self {
            Self::Cuda { compiler, .. } => compiler.headers(nvidia::toolkit::headers),
            Self::Hip { compiler, .. } => compiler.headers(amd::rocm::headers),
            Self::Cpu { .. } | Self::Scripted => Vec::new(),
        }
    }

    /// The folders that variables such as `CPATH` add. NVRTC reads no variables.
    pub fn environment_headers(&self) -> Vec<PathBuf> {
        match self {
            Self::Cpu { .. } | Self::Hip { .. } => {
                environment::HEADER_VARIABLES.into_iter().flat_map(folders::list_from_env).collect()
            }
            Self::Cuda { .. } | Self::Scripted => Vec::new(),
        }
    }

    /// The same on every machine that has this compiler, so that one can fill the cache of another.
    fn without_folder(&self) -> Self {
        let mut target = self.clone();
        if let Self::Cuda { compiler, .. } | Self::Hip { compiler, .. } = &mut target {
            *compiler = compiler.without_folder();
        }
        target
    }
}

/// All that goes into one binary, but for its [dependencies](Dependencies).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub target: Target,
    pub source: SourceFile,
    pub entries: Vec<String>,
    pub defines: Values,
    pub options: Vec<String>,
    pub native: bool,
    /// Whether the emulator checks its accesses and barriers, as it does a solution's.
    pub checked: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub binary: Binary,
    pub read: FilesRead,
}

impl Unit {
    pub fn new(target: &Target, source: SourceFile, entries: Vec<String>) -> Self {
        let target = target.clone();
        Self { target, source, entries, defines: Values::new(), options: Vec::new(), native: false, checked: false }
    }

    /// One of the host's own programs under `kernels/host`.
    pub fn of_host(target: &Target, file: &str, entries: &[&str]) -> Result<Self> {
        let source = SourceFile::read(&folders::stock()?.join("host").join(file), "", &[])?;
        Ok(Self::new(target, source, entries.iter().map(|&entry| entry.into()).collect()))
    }

    /// A plugin's program.
    pub fn of_program(target: &Target, program: &Program) -> Self {
        let source = SourceFile::new(&program.name, &program.source, Vec::new());
        let entries = program.entries.iter().map(ToString::to_string).collect();
        Self { defines: program.defines.clone(), ..Self::new(target, source, entries) }
    }

    /// What it asks of whichever compiler.
    pub fn request(&self) -> Fields {
        Fields::new()
            .with("entries", &self.entries)
            .with("defines", &self.defines)
            .with("options", &self.options)
            .with("native", self.native)
    }

    /// With its dependencies, these decide the binary. They are the same wherever the files lie.
    pub fn fields(&self) -> Fields {
        let environment = self.target.environment_headers();
        let is_on_cpu = matches!(self.target, Target::Cpu { .. });
        self.request()
            .with("text", self.source.digest)
            .with("folders", self.source.include.len())
            .with("target", self.target.without_folder())
            .with("more_folders", environment.iter().map(|folder| folder.as_os_str()).collect::<Vec<_>>())
            .with("environment", is_on_cpu.then(environment::digest))
            .with("additions", is_on_cpu.then(|| cpp::additions(self)))
    }

    /// Tells the units of one run apart.
    pub fn key(&self) -> Key {
        self.fields().with("source", self.source.key).with("pinned", self.source.pinned).key()
    }

    /// What the compiler reads.
    pub fn text(&self) -> String {
        format!("{}#line 1 {:?}\n{}", self.prelude(), self.source.name, self.source.text)
    }

    /// The macros follow the header, so that they can't disturb it.
    fn prelude(&self) -> String {
        let mut text = String::from("#include \"kernmark.h\"\n");
        for (name, value) in self.defines.iter() {
            let _ = match value {
                Value::Float(number) => writeln!(text, "#define {name} {number:?}"),
                _ => writeln!(text, "#define {name} {value}"),
            };
        }
        text
    }

    fn compile(&self) -> Result<Compiled> {
        match &self.target {
            Target::Cpu { .. } => cpp::compile(self),
            Target::Cuda { compiler, .. } => rtc::nvrtc::compile(self, compiler),
            Target::Hip { compiler, .. } => rtc::hiprtc::compile(self, compiler),
            Target::Scripted => {
                let binary = Binary { code: Vec::new(), symbols: self.entries.clone() };
                Ok(Compiled { binary, read: FilesRead::default() })
            }
        }
    }
}
