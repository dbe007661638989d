//! Hashes of files' contents.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use crate::hash::{Key, digest};

/// Tells one version of a file from another without reading it.
#[derive(PartialEq, Eq, Hash)]
struct Version {
    device: u64,
    inode: u64,
    bytes: u64,
    changed_at: SystemTime,
}

/// When a file was last written or renamed. Unlike the time of modification, no tool can set it back.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

/// Hashes a regular file, or returns `None` if it can't be read. Each version of a file is read only once.
pub fn hash_file(path: &Path) -> Option<Key> {
    static KNOWN: LazyLock<Mutex<HashMap<Version, Key>>> = LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().expect("nothing panics under this lock");
    let metadata = fs::metadata(path).ok().filter(Metadata::is_file)?;
    let version = Version {
        device: metadata.dev(),
        inode: metadata.ino(),
        bytes: metadata.len(),
        changed_at: changed_at(&metadata),
    };
    if let Some(key) = known().get(&version) {
        return Some(*key);
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(File::open(path).ok()?).ok()?;
    let key = digest(hasher.finalize().as_bytes());
    known().insert(version, key);
    Some(key)
}
