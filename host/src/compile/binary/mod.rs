//! Compiled code, and what it says about its kernels.

pub mod code_object;
pub mod cubin;
pub mod signature;

use serde::{Deserialize, Serialize};

use self::signature::{Item, Signature};

#[derive(Default, Serialize, Deserialize)]
pub struct Binary {
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// The name of each entry in the code.
    pub symbols: Vec<String>,
    /// The signature of each entry, where it is known.
    pub signatures: Vec<Option<Signature>>,
    pub variables: Vec<Variable>,
    /// Whether the code is a shared library that `kernmark_launcher.h` is part of.
    pub has_host_code: bool,
    /// If the unit has parts, these hold the code: each part's entries and its binary.
    #[serde(default)]
    pub parts: Vec<(Vec<usize>, Binary)>,
}

/// A variable on the device that the host fills.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variable {
    pub symbol: String,
    pub item: Option<Item>,
}

impl Binary {
    /// Code of which nothing more is known.
    pub fn new(code: Vec<u8>, symbols: Vec<String>) -> Self {
        Self { code, symbols, ..Self::default() }
    }

    pub fn signature(&self, entry: usize) -> Option<&Signature> {
        self.signatures.get(entry)?.as_ref()
    }
}

/// Where a parameter lies among a kernel's arguments.
#[derive(Debug, PartialEq, Serialize)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
}

/// What a binary says about one of its kernels.
#[derive(Serialize)]
pub struct Description {
    pub registers: u64,
    pub spill_bytes: u64,
    pub shared_bytes: u64,
    /// The largest block that the registers and the launch bounds allow.
    #[serde(skip)]
    pub max_threads: u64,
    pub parameters: Vec<Parameter>,
}

impl Description {
    pub fn sizes(&self) -> Vec<usize> {
        self.parameters.iter().map(|parameter| parameter.size).collect()
    }
}
