//! Compiled code, and what it says about its kernels.

pub mod code_object;
pub mod cubin;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Binary {
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// The name of each entry in the code.
    pub symbols: Vec<String>,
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
    pub parameters: Vec<Parameter>,
}

impl Description {
    pub fn sizes(&self) -> Vec<usize> {
        self.parameters.iter().map(|parameter| parameter.size).collect()
    }
}
