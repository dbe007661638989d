//! A run in parts. Each shard is an ordinary run of some of the problems, and their journals merge into one run.
//! See docs/guides/clusters.md.

mod coordinator;
mod deal;
mod local;
mod merger;
mod options;
mod part;
mod slurm;

use std::collections::BTreeSet;
use std::time::Duration;

pub use coordinator::run;
pub use deal::{Deal, Shard};
pub use merger::Merger;
pub use options::{Place, Placing, Task};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::error::Result;

/// Where shards run. It knows them by their numbers, and stops those that are left when it is dropped.
trait Fleet {
    fn start(&mut self, shards: &[u32], task: &Task) -> Result<()>;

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

/// As in `shard 2 of 8` and `shards 1-3, 7 of 8`. The numbers are in order.
pub fn name(shards: &[u32], count: u32) -> String {
    format!("shard{} {} of {count}", if shards.len() == 1 { "" } else { "s" }, ranges(shards).join(", "))
}

fn ranges(numbers: &[u32]) -> Vec<String> {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|number, next| number + 1 == *next).map(range).collect()
}
