//! A private folder for one compilation. It holds a copy of the user's source.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

use crate::error::{At, Result};

const PREFIX: &str = "kernmark-compiler-";
/// Its owner holds a lock on this file.
const LOCK: &str = "in-use";

pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(remove_abandoned);
        let create = || {
            let folder =
                tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
            // It gets its name only when it is locked, so that nobody takes the folder for abandoned.
            let lock = tempfile::NamedTempFile::new_in(&folder)?;
            let _ = lock.as_file().try_lock();
            let lock = lock.persist(folder.path().join(LOCK))?;
            Ok::<_, std::io::Error>(Self { folder, _lock: lock })
        };
        create().at(format_args!("the folder for temporary files, {}", std::env::temp_dir().display()))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the folders that this user's killed compilers have left.
fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let is_own = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|about| about.is_dir() && about.uid() == rustix::process::geteuid().as_raw());
        let lock = || File::options().write(true).open(entry.path().join(LOCK));
        if is_own && lock().is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
