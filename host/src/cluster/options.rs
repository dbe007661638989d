//! How to spread a run, and what a coordinator tells each of its shards.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::SlurmOptions;
use crate::device::Choice;
use crate::error::Result;

pub struct ClusterOptions {
    /// A device for each shard on this machine, or the one device that each task of Slurm opens.
    pub devices: Vec<Choice>,
    pub slurm: Option<SlurmOptions>,
    /// How often a lost shard is started again.
    pub retries: u32,
    /// The arguments that follow `kernmark run`. Each shard is started with them.
    pub arguments: Vec<OsString>,
}

/// A coordinator starts its shards with its own command line. A task overrides the options that have to differ.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    /// The folder of all shards.
    pub shards: PathBuf,
    pub device: Choice,
    pub seed: u64,
    /// The one pass to make. Only the coordinator has reporters, which may ask for more passes.
    pub pass: u64,
}

impl Task {
    /// Gives the arguments that follow `kernmark run --shard=I/N`.
    pub fn arguments(&self, run_arguments: &[OsString]) -> Result<Vec<OsString>> {
        let mut arguments = vec![format!("--task={}", serde_json::to_string(self)?).into()];
        arguments.extend_from_slice(run_arguments);
        Ok(arguments)
    }
}

impl FromStr for Task {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text)
    }
}
