//! Binaries and their manifests on disk, a file for each key. Files appear by renaming, so several runs may share them.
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
use crate::folders::cached::{BINARIES, is_key, read_sealed};
use crate::hash::{Key, hex};

const DEFAULT_LIMIT_MIB: u64 = 1024;
/// The writer of a temporary file of this age has been killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

fn folder() -> Option<PathBuf> {
    Some(folders::cache().ok()?.join(BINARIES))
}

pub fn get<T: DeserializeOwned>(key: &Key) -> Option<T> {
    let path = folder()?.join(hex(key));
    let value = rmp_serde::from_slice(&read_sealed(&path)?).ok()?;
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    Some(value)
}

pub fn put(key: &Key, value: &impl Serialize) -> Option<()> {
    let folder = folder()?;
    let body = rmp_serde::to_vec(value).ok()?;
    fs::create_dir_all(&folder).ok()?;
    let mut file = tempfile::NamedTempFile::with_prefix_in(TEMPORARY_PREFIX, &folder).ok()?;
    file.write_all(&[blake3::hash(&body).as_bytes(), &body[..]].concat()).ok()?;
    file.persist(folder.join(hex(key))).ok().map(drop)
}

/// Makes the value only if the cache doesn't have it.
pub fn cached<T: Serialize + DeserializeOwned>(key: &Key, make: impl FnOnce() -> Result<T>) -> Result<T> {
    get(key).map_or_else(|| make().inspect(|value| _ = put(key, value)), Ok)
}

/// Removes the files that were used longest ago, until the rest fit the limit. Other programs' files stay.
pub fn prune() -> Option<()> {
    let limit =
        std::env::var("KERNMARK_CACHE_MIB").ok().and_then(|text| text.parse().ok()).unwrap_or(DEFAULT_LIMIT_MIB);
    let mut files = Vec::new();
    for entry in fs::read_dir(folder()?).ok()?.flatten() {
        let Ok((used, bytes)) = entry.metadata().and_then(|about| Ok((about.modified()?, about.len()))) else {
            continue;
        };
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(TEMPORARY_PREFIX) && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_file(entry.path());
        } else if is_key(&name) {
            files.push((used, bytes, entry.path()));
        }
    }
    files.sort_by(|a, b| b.cmp(a));
    let mut kept = 0;
    for (_, bytes, path) in files {
        kept += bytes;
        if kept > limit.saturating_mul(1 << 20) && read_sealed(&path).is_some() {
            let _ = fs::remove_file(path);
        }
    }
    Some(())
}
