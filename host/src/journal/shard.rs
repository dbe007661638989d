//! How a journal says which part of a run it holds.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The description of a shard in its journal's header.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    #[serde(flatten)]
    pub id: ShardId,
    /// Hash of the partition, which is the same for all shards of one run.
    #[serde(rename = "deal")]
    pub partition: String,
    /// The numbers of problems in this shard and in the whole run, before `--skip-known`.
    pub problems: u64,
    pub all_problems: u64,
}

/// Shard `number` of `count`. The numbers start at 1.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ShardId {
    pub number: u32,
    pub count: u32,
}

impl ShardId {
    pub const MAX_COUNT: u32 = 100_000;

    pub fn is_valid(self) -> bool {
        (1..=self.count).contains(&self.number) && self.count <= Self::MAX_COUNT
    }

    /// Gives this shard's folder within the folder of all shards.
    pub fn folder(self, shards: &Path) -> PathBuf {
        shards.join(format!("{}-of-{}", self.number, self.count))
    }

    fn parse(text: &str) -> Option<Self> {
        let (number, count) = text.split_once('/')?;
        let id = Self { number: number.parse().ok()?, count: count.parse().ok()? };
        id.is_valid().then_some(id)
    }
}

impl std::fmt::Display for ShardId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&name_shards(&[self.number], self.count))
    }
}

impl FromStr for ShardId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text)
            .ok_or_else(|| format!("expected I/N, as in 1/8, with I from 1 to N, and N up to {}", Self::MAX_COUNT))
    }
}

/// Gives a name such as `shard 2 of 8` or `shards 1-3, 7 of 8`. The numbers must be in order.
pub fn name_shards(shards: &[u32], count: u32) -> String {
    let noun = if shards.len() == 1 { "shard" } else { "shards" };
    format!("{noun} {} of {count}", ranges(shards).join(", "))
}

/// Joins consecutive numbers, so that 1, 2, 3, 7 gives `1-3` and `7`.
pub fn ranges(numbers: &[u32]) -> Vec<String> {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|number, next| number + 1 == *next).map(range).collect()
}
