//! Spreads a run over several devices or over a cluster. Each shard is an ordinary run of some of the problems, and
//! the shards' journals are merged into one. See docs/guides/clusters.md.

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

/// The folder of all shards, within their run's folder.
pub const SHARDS_FOLDER: &str = "shards";
/// The names of the files that a coordinator and its shards write in [`SHARDS_FOLDER`], besides journals.
pub const SHARDS_FILES: [&str; 3] = [shard::LOG_FILE, shard::ERROR_FILE, slurm::SCRIPT_FILE];

/// Starts and stops shards, which are identified by their numbers. Dropping a launcher stops the remaining shards.
trait ShardLauncher {
    fn start(&mut self, shards: &[u32], task: &Task, run_arguments: &[OsString]) -> Result<()>;

    /// Lists the shards that are running or queued.
    fn alive(&mut self) -> Result<BTreeSet<u32>>;

    /// Asks shards to stop, and doesn't wait for them.
    fn stop(&mut self, shards: &[u32]);

    /// How long to wait between calls of [`Self::alive`].
    fn poll_period(&self) -> Duration;
}

/// Raises the limit on open files if need be. Every shard's journal stays open, and the usual limit is only 1,024.
pub fn allow_open_journals(count: usize) {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current / 2 < count as u64) {
        // If this fails, a later error names the file that can't be opened.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    }
}
