//! How a journal says which part of a run it holds.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What a shard's journal says of it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    #[serde(flatten)]
    pub id: ShardId,
    /// The same for all shards of one run.
    pub deal: String,
    /// The problems of this shard and of the whole run, before `--skip-known`.
    pub problems: u64,
    pub all_problems: u64,
}

/// Which shard of how many, from 1.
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

    /// Its folder, within that of a run's shards.
    pub fn folder(self, shards: &Path) -> PathBuf {
        shards.join(format!("{}-of-{}", self.number, self.count))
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
        let parse =
            |(number, count): (&str, &str)| Some(Self { number: number.parse().ok()?, count: count.parse().ok()? });
        let place = text.split_once('/').and_then(parse).filter(|place| place.is_valid());
        place.ok_or_else(|| format!("expected I/N, as in 1/8, with I from 1 to N, and N up to {}", Self::MAX_COUNT))
    }
}

/// As in `shard 2 of 8` and `shards 1-3, 7 of 8`. The numbers are in order.
pub fn name_shards(shards: &[u32], count: u32) -> String {
    format!("shard{} {} of {count}", if shards.len() == 1 { "" } else { "s" }, ranges(shards).join(", "))
}

pub fn ranges(numbers: &[u32]) -> Vec<String> {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|number, next| number + 1 == *next).map(range).collect()
}
