//! A run in parts. Each shard is an ordinary run of some of the problems, and their journals merge into one run.
//! See docs/guides/clusters.md.

mod coordinator;
mod local;
mod merger;
mod options;
mod partition;
mod shard;
mod slurm;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::time::Duration;

pub use coordinator::{check_inputs, run};
pub use merger::Merger;
pub use options::{ClusterOptions, Task};
use partition::Partition;
pub use partition::narrow_to_shard;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
pub use shard::record_error;
pub use slurm::{SlurmOptions, sbatch_option};

use crate::error::Result;
use crate::journal::{Shard, ShardId, name_shards as name, ranges};

/// Where shards run. It knows them by their numbers, and stops those that are left when it is dropped.
trait ShardLauncher {
    fn start(&mut self, shards: &[u32], task: &Task, run_arguments: &[OsString]) -> Result<()>;

    /// The shards that are running, or waiting to.
    fn alive(&mut self) -> Result<BTreeSet<u32>>;

    /// Asks shards to wind up.
    fn stop(&mut self, shards: &[u32]);

    /// How long to wait before asking again.
    fn period(&self) -> Duration;
}

/// Every shard's journal stays open, and there may be more than the usual limit of 1,024 files allows.
pub fn allow_open_journals(count: usize) {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current / 2 < count as u64) {
        // If it can't be raised, the file that doesn't open is named.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    }
}
