//! A private folder for one compilation. It holds a copy of the user's source.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

use crate::error::{At, Result};

const PREFIX: &str = "kernmark-compiler-";
/// The process that uses a folder holds a lock on this file.
const LOCK: &str = "in-use";

pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        static CLEANED_UP: Once = Once::new();
        CLEANED_UP.call_once(remove_abandoned);
        Self::create().at(format_args!("the folder for temporary files, {}", std::env::temp_dir().display()))
    }

    fn create() -> std::io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
        // The file gets its name only once it is locked, so that no other process thinks the folder is abandoned.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        let _ = lock.as_file().try_lock();
        let lock = lock.persist(folder.path().join(LOCK))?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the folders that this user's killed compilers have left.
fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if is_abandoned(&entry) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn is_abandoned(entry: &fs::DirEntry) -> bool {
    if !entry.file_name().to_string_lossy().starts_with(PREFIX) {
        return false;
    }
    let user = rustix::process::geteuid().as_raw();
    if !entry.metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user) {
        return false;
    }
    File::options().write(true).open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
}
