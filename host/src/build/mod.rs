//! From source to binary: through a cache, in child processes, so that a compiler's crash costs one solution.

mod cache;
mod pool;
mod source;
mod standalone;

use std::cell::RefCell;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use cache::{cached, prune};
use kernmark_plugin_api::{Program, Value, Values};
pub use pool::Pool;
use serde::{Deserialize, Serialize};
pub use source::Source;
pub use standalone::{standalone, with_own_headers};

use crate::device::rtc::Compiler;
use crate::device::{Description, cpu, cuda, hip};
use crate::error::{Error, Fault, Result};
use crate::process::{self, Child};
use crate::{folders, interrupt};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);
/// The most lines of a compiler's output that are kept.
const MAX_LOG_LINES: usize = 60;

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
            Self::Cuda { .. } => cuda::cubin::describe(code, symbol),
            Self::Hip { arch, .. } => hip::code_object::describe(code, arch, symbol),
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
            Self::Cpu { .. } | Self::Scripted => cpu::compiler::options(native),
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

    /// The same on every machine that has this compiler, so that one can fill the cache of another.
    fn without_folder(&self) -> Self {
        let mut target = self.clone();
        if let Self::Cuda { compiler, .. } | Self::Hip { compiler, .. } = &mut target {
            *compiler = compiler.without_folder();
        }
        target
    }
}

/// All that goes into one binary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub target: Target,
    pub source: Source,
    pub entries: Vec<String>,
    pub defines: Values,
    pub options: Vec<String>,
    pub native: bool,
    /// Whether the emulator checks its accesses and barriers, as it does a solution's.
    pub checked: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Binary {
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// The name of each entry in the code.
    pub symbols: Vec<String>,
}

pub type Key = [u8; 16];

/// A hash of anything that can be serialised.
pub fn digest(value: &impl Serialize) -> Key {
    let mut key = Key::default();
    let bytes = rmp_serde::to_vec(value).expect("kernmark's types all serialise");
    blake3::Hasher::new().update(&bytes).finalize_xof().fill(&mut key);
    key
}

pub fn hex(key: &Key) -> String {
    format!("{:032x}", u128::from_be_bytes(*key))
}

impl Unit {
    pub fn new(target: &Target, source: Source, entries: Vec<String>) -> Self {
        let target = target.clone();
        Self { target, source, entries, defines: Values::new(), options: Vec::new(), native: false, checked: false }
    }

    /// One of the host's own programs under `kernels/host`.
    pub fn of_host(target: &Target, file: &str, entries: &[&str]) -> Result<Self> {
        let source = Source::read(&folders::stock()?.join("host").join(file), "", &[])?;
        Ok(Self::new(target, source, entries.iter().map(|&entry| entry.into()).collect()))
    }

    /// A plugin's program.
    pub fn of_program(target: &Target, program: &Program) -> Self {
        let source = Source::new(&program.name, &program.source, Vec::new());
        let entries = program.entries.iter().map(ToString::to_string).collect();
        Self { defines: program.defines.clone(), ..Self::new(target, source, entries) }
    }

    /// The same for the same source, headers, options, compiler and architecture, wherever the files lie.
    pub fn key(&self) -> Key {
        let Self { target, source, entries, defines, options, native, checked: _ } = self;
        let version = env!("CARGO_PKG_VERSION");
        let key = digest(&(version, target.without_folder(), source.digest, entries, defines, options, native));
        // Stored runs hold the keys for the scripted target, so those have to stay as they are.
        if matches!(target, Target::Cpu { .. }) { digest(&(key, cpu::compiler::additions(self))) } else { key }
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

    fn compile(&self) -> Result<Binary> {
        match &self.target {
            Target::Cpu { .. } => cpu::compiler::compile(self),
            Target::Cuda { compiler, .. } => cuda::nvrtc::compile(self, compiler),
            Target::Hip { compiler, .. } => hip::hiprtc::compile(self, compiler),
            Target::Scripted => Ok(Binary { code: Vec::new(), symbols: self.entries.clone() }),
        }
    }
}

/// Builds one unit at a time. An error of the input is the compiler's verdict on it.
#[derive(Default)]
pub struct Builder {
    child: RefCell<Option<Child>>,
}

impl Builder {
    pub fn build(&self, unit: &Unit) -> Result<Binary> {
        if unit.target == Target::Scripted {
            return unit.compile();
        }
        let key = unit.key();
        if let Some(binary) = cache::get(&key) {
            return Ok(binary);
        }
        let binary = self.compile_in_child(unit).map_err(with_headline)?;
        // A header that was edited meanwhile must not be filed under its old contents.
        if unit.source.is_current() {
            cache::put(&key, &binary);
        }
        Ok(binary)
    }

    fn compile_in_child(&self, unit: &Unit) -> Result<Binary> {
        let mut child = match self.child.take() {
            Some(child) => child,
            None => Child::spawn("compiler", |command| command)?,
        };
        let start = Instant::now();
        let patient = || start.elapsed() < COMPILE_TIMEOUT && !interrupt::is_requested();
        match child.channel.send(unit).and_then(|()| child.channel.receive(patient)) {
            Ok(result) => {
                self.child.replace(Some(child));
                result
            }
            Err(error) if error.kind() == std::io::ErrorKind::TimedOut => {
                Err(Error::input(format_args!("the compiler was stopped after {:.0?}", start.elapsed())))
            }
            Err(_) => {
                let cause = match &unit.target {
                    Target::Hip { arch, .. } => format!(", as hiprtc does if it is too old to know {arch}"),
                    _ => String::new(),
                };
                Err(Error::input(format_args!(
                    "the compiler crashed with {}{cause}",
                    child.end(Duration::from_secs(1))
                )))
            }
        }
    }
}

/// Puts a compiler's first error in front of its output, and bounds that.
fn with_headline(error: Error) -> Error {
    let lines: Vec<_> = error.message.trim().lines().collect();
    let headline =
        lines.iter().position(|line| line.contains("error")).filter(|&index| index > 0).map(|index| lines[index]);
    let cut = (lines.len() > MAX_LOG_LINES).then_some("...");
    let kept: Vec<_> = headline.into_iter().chain(lines.iter().copied().take(MAX_LOG_LINES)).chain(cut).collect();
    if error.fault == Fault::Input { Error::input(kept.join("\n")) } else { error }
}

/// The `compiler` subcommand.
pub fn serve() -> Result<()> {
    let (mut channel, _) = process::join_parent()?;
    // The worker has to keep the device fed while every core compiles.
    let _ = rustix::process::nice(10);
    while let Ok(unit) = channel.receive::<Unit>(|| true) {
        channel.send(&unit.compile())?;
    }
    Ok(())
}
