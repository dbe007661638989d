//! Binaries and their manifests on disk, one file for each key. Files appear by renaming, so several runs may share
//! them.
//!
//! The cache only saves time: whatever goes wrong in it is a miss.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use kernmark_files::TEMPORARY_PREFIX;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::folders;
use crate::folders::cached::{BINARIES, is_key, read_checksummed};
use crate::hash::{Key, hex};

const DEFAULT_LIMIT_MIB: u64 = 1024;
/// A temporary file of this age was left by a writer that has been killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

fn folder() -> Option<PathBuf> {
    Some(folders::cache().ok()?.join(BINARIES))
}

pub fn get<T: DeserializeOwned>(key: &Key) -> Option<T> {
    let path = folder()?.join(hex(key));
    let value = rmp_serde::from_slice(&read_checksummed(&path)?).ok()?;
    // `prune` goes by the time of last use.
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    Some(value)
}

pub fn put(key: &Key, value: &impl Serialize) -> Option<()> {
    let folder = folder()?;
    let body = rmp_serde::to_vec(value).ok()?;
    fs::create_dir_all(&folder).ok()?;
    let mut file = tempfile::NamedTempFile::with_prefix_in(TEMPORARY_PREFIX, &folder).ok()?;
    file.write_all(&[blake3::hash(&body).as_bytes(), &body[..]].concat()).ok()?;
    file.persist(folder.join(hex(key))).ok()?;
    Some(())
}

/// Makes the value only if the cache doesn't have it.
pub fn cached<T: Serialize + DeserializeOwned>(key: &Key, make: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Some(value) = get(key) {
        return Ok(value);
    }
    let value = make()?;
    put(key, &value);
    Ok(value)
}

/// The order of the fields sorts files by their last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedFile {
    used_at: SystemTime,
    bytes: u64,
    path: PathBuf,
}

/// Removes the files that were used longest ago, until the rest fit the limit. Other programs' files stay.
pub fn prune() -> Option<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder()?).ok()?.flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        let Ok(used_at) = metadata.modified() else { continue };
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(TEMPORARY_PREFIX) && used_at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_file(entry.path());
        } else if is_key(&name) {
            files.push(CachedFile { used_at, bytes: metadata.len(), path: entry.path() });
        }
    }
    files.sort();
    let limit_bytes = limit_bytes();
    let mut total_bytes = 0;
    for file in files.iter().rev() {
        total_bytes += file.bytes;
        if total_bytes > limit_bytes && read_checksummed(&file.path).is_some() {
            let _ = fs::remove_file(&file.path);
        }
    }
    Some(())
}

fn limit_bytes() -> u64 {
    let limit_mib = std::env::var("KERNMARK_CACHE_MIB").ok().and_then(|text| text.parse().ok());
    limit_mib.unwrap_or(DEFAULT_LIMIT_MIB).saturating_mul(1 << 20)
}
