//! The contents of files, by their hashes.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use crate::hash::{Key, digest};

/// A file's device, inode, size and time of change.
type Version = (u64, u64, u64, SystemTime);

/// When a file was last written or renamed. Unlike the time of modification, no tool can set it back.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

/// `None` unless it is a regular file that can be read. Each version of a file is read only once.
pub fn hash_file(path: &Path) -> Option<Key> {
    static KNOWN: LazyLock<Mutex<HashMap<Version, Key>>> = LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().expect("nothing panics under this lock");
    let metadata = fs::metadata(path).ok().filter(Metadata::is_file)?;
    let version = (metadata.dev(), metadata.ino(), metadata.len(), changed_at(&metadata));
    if let Some(key) = known().get(&version) {
        return Some(*key);
    }
    let key = digest(blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize().as_bytes());
    known().insert(version, key);
    Some(key)
}
