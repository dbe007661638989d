//! Binaries on disk, a file for each key. Files appear by renaming, so several runs may share them.
//!
//! The cache only saves time: whatever goes wrong in it is a miss.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use super::{Binary, Key, hex};
use crate::error::Result;
use crate::folders;

const DEFAULT_LIMIT_MIB: u64 = 1024;

fn folder() -> Option<PathBuf> {
    Some(folders::cache().ok()?.join("binaries"))
}

pub fn get(key: &Key) -> Option<Binary> {
    let path = folder()?.join(hex(key));
    let bytes = fs::read(&path).ok()?;
    // A crash of the machine can leave a file short or zeroed.
    let (hash, body) = bytes.split_first_chunk()?;
    let binary = rmp_serde::from_slice(body).ok().filter(|_| blake3::hash(body) == *hash)?;
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    Some(binary)
}

pub fn put(key: &Key, binary: &Binary) -> Option<()> {
    let (folder, body) = (folder()?, rmp_serde::to_vec(binary).ok()?);
    fs::create_dir_all(&folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(&folder).ok()?;
    file.write_all(&[blake3::hash(&body).as_bytes(), &body[..]].concat()).ok()?;
    file.persist(folder.join(hex(key))).ok().map(drop)
}

/// Makes the binary only if the cache doesn't have it.
pub fn cached(key: &Key, make: impl FnOnce() -> Result<Binary>) -> Result<Binary> {
    get(key).map_or_else(|| make().inspect(|binary| _ = put(key, binary)), Ok)
}

/// Removes the binaries that were used longest ago, until the rest fit the limit.
pub fn prune() -> Option<()> {
    let limit =
        std::env::var("KERNMARK_CACHE_MIB").ok().and_then(|text| text.parse().ok()).unwrap_or(DEFAULT_LIMIT_MIB);
    let mut files: Vec<_> = fs::read_dir(folder()?)
        .ok()?
        .flatten()
        .filter_map(|entry| entry.metadata().and_then(|about| Ok((about.modified()?, about.len(), entry.path()))).ok())
        .collect();
    files.sort_by(|a, b| b.cmp(a));
    let mut kept = 0;
    for (_, bytes, path) in files {
        kept += bytes;
        if kept > limit.saturating_mul(1 << 20) {
            let _ = fs::remove_file(path);
        }
    }
    Some(())
}
