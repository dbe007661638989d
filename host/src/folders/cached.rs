//! Lists and removes what kernmark has put in the cache's folder. Other files there are never touched.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use kernmark_files::TEMPORARY_PREFIX;

use super::stock;

pub const DAY: Duration = Duration::from_secs(24 * 3600);
/// The compile cache's folder within the cache.
pub const BINARIES: &str = "binaries";
/// A revision's folder is named with this and a key. It holds git's index, and a folder with the revision's files.
pub const REVISION_PREFIX: &str = "revision-";
pub const REVISION_INDEX: &str = "kernmark-index";
pub const REVISION_FILES: &str = "files";
const KEY_DIGITS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Binary,
    StockKernels,
    Ceilings,
    /// The files of a git revision, for `--against`.
    Revision,
    /// A temporary file or folder of a process that was killed, or that is still running.
    Temporary,
}

pub struct Item {
    pub kind: Kind,
    pub path: PathBuf,
    pub modified: SystemTime,
}

/// Lists all items but the binaries, of which there may be very many.
pub fn items() -> Vec<Item> {
    super::cache_path().map(|cache| list(&cache, kind_by_name)).unwrap_or_default()
}

fn kind_by_name(name: &str) -> Option<Kind> {
    // Any program may name a file `.tmpXXXXXX`, so that name counts only in a folder that is all kernmark's.
    if name.starts_with(TEMPORARY_PREFIX) || (name.starts_with(".tmp") && super::named_cache().is_none()) {
        return Some(Kind::Temporary);
    }
    if name.strip_prefix(stock::PREFIX).is_some_and(|hash| is_hex(hash, stock::HASH_DIGITS)) {
        return Some(Kind::StockKernels);
    }
    if name.strip_prefix(REVISION_PREFIX).is_some_and(is_key) {
        return Some(Kind::Revision);
    }
    let key = name.strip_prefix("ceilings-")?.strip_suffix(".json")?;
    is_key(key).then_some(Kind::Ceilings)
}

pub fn binaries() -> Vec<Item> {
    let kind = |name: &str| is_key(name).then_some(Kind::Binary);
    super::cache_path().map(|cache| list(&cache.join(BINARIES), kind)).unwrap_or_default()
}

/// Removes the items that haven't been used for a long time. The binaries have a limit on their size instead.
pub fn remove_unused() {
    let own_kernels = stock::own_name();
    for item in items().iter().filter(|item| !item.path.ends_with(&own_kernels)) {
        let days = match item.kind {
            Kind::Temporary => 1,
            Kind::Revision => 7,
            Kind::StockKernels => 30,
            Kind::Ceilings | Kind::Binary => 90,
        };
        if item.age() > days * DAY {
            // The cache only saves time, and a shared one may hold what this user can't remove.
            let _ = item.remove();
        }
    }
}

impl Item {
    pub fn age(&self) -> Duration {
        self.modified.elapsed().unwrap_or_default()
    }

    /// Gives the reason why the item must not be removed, if there is one.
    pub fn reason_to_keep(&self) -> Option<&'static str> {
        self.lock_for_removal().err()
    }

    /// Removes the item, unless there is a [reason to keep it](Self::reason_to_keep).
    pub fn remove(&self) -> io::Result<()> {
        let Ok(_lock) = self.lock_for_removal() else { return Ok(()) };
        if !self.path.is_dir() {
            return fs::remove_file(&self.path);
        }
        // No run may find half of a folder, so the folder is first moved away in one step.
        let trash = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(self.path.with_file_name(""))?;
        fs::rename(&self.path, trash.path())?;
        trash.close()
    }

    /// Returns a lock that keeps other processes from starting to use the item, or the reason to keep the item.
    fn lock_for_removal(&self) -> Result<Option<File>, &'static str> {
        match self.kind {
            Kind::Temporary if self.age() < DAY => Err("may be in use"),
            Kind::Binary if read_checksummed(&self.path).is_none() => Err("not kernmark's"),
            Kind::Revision if !self.path.join(REVISION_INDEX).is_file() => Err("not kernmark's"),
            Kind::Revision => self.lock_folder().map(Some),
            Kind::StockKernels => {
                let folder = self.lock_folder()?;
                if stock::is_as_unpacked(&self.path) { Ok(Some(folder)) } else { Err("not as kernmark unpacked it") }
            }
            _ => Ok(None),
        }
    }

    fn lock_folder(&self) -> Result<File, &'static str> {
        let folder = File::open(&self.path).map_err(|_| "unreadable")?;
        if let Err(TryLockError::WouldBlock) = folder.try_lock() { Err("in use") } else { Ok(folder) }
    }
}

/// Lists a folder's items from old to new.
fn list(folder: &Path, kind: impl Fn(&str) -> Option<Kind>) -> Vec<Item> {
    let item = |entry: fs::DirEntry| {
        let kind = kind(entry.file_name().to_str()?)?;
        let metadata = entry.metadata().ok()?;
        let has_right_type = match kind {
            Kind::Binary | Kind::Ceilings => metadata.is_file(),
            Kind::StockKernels | Kind::Revision => metadata.is_dir(),
            Kind::Temporary => !metadata.is_symlink(),
        };
        has_right_type.then_some(Item { kind, path: entry.path(), modified: metadata.modified().ok()? })
    };
    let mut items: Vec<_> = folder.read_dir().into_iter().flatten().flatten().filter_map(item).collect();
    items.sort_by_key(|item| item.modified);
    items
}

/// Reads a file that starts with a checksum, and returns the rest if the checksum matches. It doesn't match in a file
/// that a crash of the machine has truncated or zeroed, or in a user's file that is named by some other hash.
pub fn read_checksummed(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (hash, body) = bytes.split_first_chunk()?;
    (blake3::hash(body) == *hash).then(|| body.into())
}

pub fn is_key(text: &str) -> bool {
    is_hex(text, KEY_DIGITS)
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
