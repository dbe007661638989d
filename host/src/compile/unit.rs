//! Units: the inputs of one compilation, and their hashes.

use std::collections::BTreeMap;

use kernmark_plugin_api::{Program, Values};
use serde::{Deserialize, Serialize};

use super::cpp::{self, environment};
use super::{Binary, FilesRead, Macros, Part, SourceFile, Target, noise, offline, rtc};
use crate::error::Result;
use crate::folders;
use crate::hash::{Fields, Key};

/// Everything that goes into one binary, except for its [dependencies](super::Dependencies).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub target: Target,
    pub source: SourceFile,
    pub entries: Vec<String>,
    /// The entries that are host functions, by their index. Each has an expression that no overload makes ambiguous.
    pub launchers: BTreeMap<usize, String>,
    /// The variables on the device that the host fills.
    pub variables: Vec<String>,
    pub defines: Values,
    pub macros: Macros,
    /// Empty unless the entries differ in their macros.
    pub parts: Vec<Part>,
    pub options: Vec<String>,
    /// Whether the source is plain code for the CPU, and not GPU source for the emulator.
    pub native: bool,
    /// Whether the emulator checks the kernels' accesses and barriers, as it does for a solution.
    pub checked: bool,
    /// Whether the binary states its entries' signatures.
    pub reflects: bool,
    /// Whether the CPU's compiler gets only what the entries need of the source, as a whole program requires.
    pub extracts: bool,
    /// The rounding noise that is added to what is extracted.
    pub noise: Option<noise::Scope>,
}

/// The result of a compilation.
#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub binary: Binary,
    pub read: FilesRead,
}

impl Unit {
    pub fn new(target: &Target, source: SourceFile, entries: Vec<String>) -> Self {
        Self {
            target: target.clone(),
            source,
            entries,
            launchers: BTreeMap::new(),
            variables: Vec::new(),
            defines: Values::new(),
            macros: Macros::default(),
            parts: Vec::new(),
            options: Vec::new(),
            native: false,
            checked: false,
            reflects: false,
            extracts: false,
            noise: None,
        }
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

    /// The fields that don't depend on the target or the source.
    pub fn request(&self) -> Fields {
        Fields::new()
            .with("entries", &self.entries)
            .with("defines", &self.defines)
            .with("options", &self.options)
            .with("native", self.native)
            .with("launchers", &self.launchers)
            .with("variables", &self.variables)
            .with("parts", &self.parts)
    }

    /// The fields that decide the binary, together with its dependencies. They don't depend on where the files are.
    pub fn fields(&self) -> Fields {
        let environment = self.target.environment_headers();
        let is_on_cpu = matches!(self.target, Target::Cpu { .. });
        let is_offline = matches!(self.target, Target::Offline { .. });
        self.request()
            .with("macros", &self.macros)
            .with("reflects", self.reflects)
            .with("extracts", self.extracts)
            .with("noise", self.noise)
            .with("offline", is_offline.then(offline::digest))
            .with("text", self.source.digest)
            .with("folders", self.source.include.len())
            .with("target", self.target.without_folder())
            .with("more_folders", environment.iter().map(|folder| folder.as_os_str()).collect::<Vec<_>>())
            .with("environment", is_on_cpu.then(environment::digest))
            .with("additions", is_on_cpu.then(|| cpp::additions(self)))
    }

    /// A hash that tells the units of one run apart.
    pub fn key(&self) -> Key {
        self.fields().with("source", self.source.key).with("pinned", self.source.pinned).key()
    }

    /// Compiles in this process, without the cache.
    pub(super) fn compile(&self) -> Result<Compiled> {
        match &self.target {
            Target::Cpu { .. } => cpp::compile(self),
            Target::Cuda { compiler, .. } => rtc::nvrtc::compile(self, compiler),
            Target::Hip { compiler, .. } => rtc::hiprtc::compile(self, compiler),
            Target::Offline { vendor, compiler, .. } => offline::compile(self, *vendor, compiler),
            Target::Scripted => {
                let binary = Binary::new(Vec::new(), self.entries.clone());
                Ok(Compiled { binary, read: FilesRead::default() })
            }
        }
    }
}
