//! A folder in which kernmark replaces only what it wrote.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use blake3::Hasher;
use kernmark_plugin_api::{Error, Result};

use crate::manifest::{Checksum, ChecksumSlot, Manifest};
use crate::replace::{Staged, is_special};
use crate::{Document, at, check_writable};

/// Where the contents of a file came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// There is nothing to lose: no file, an empty one, or a device or pipe.
    Nothing,
    /// kernmark wrote it, and it hasn't changed since.
    Kernmark,
    /// Another kernmark has it open as a [`Document`].
    InUse,
    /// A run in progress uses it as an input.
    Input,
    /// kernmark wrote it, and it has changed since.
    Edited,
    /// The folder has no record of it.
    Unknown,
}

/// Locks an input file. While the returned file is open, no [`Folder`] replaces the input, even if kernmark wrote it.
pub fn protect_input(path: &Path) -> Option<File> {
    // Opening a pipe would wait for its writer.
    if !path.is_file() {
        return None;
    }
    let file = File::open(path).ok()?;
    file.try_lock_shared().ok()?;
    Some(file)
}

/// A folder with a hidden list of the files that kernmark wrote there. Names are relative to it.
///
/// To write a set of files or none, [`check`](Self::check) each and then [`write`](Self::write) each.
pub struct Folder {
    path: PathBuf,
    manifest: Manifest,
}

impl Folder {
    /// Touches nothing. The folder is created with its first file.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { manifest: Manifest::of(&path), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Finds out where the contents of a file came from.
    pub fn origin(&mut self, name: &str) -> Result<Origin> {
        let path = self.path.join(name);
        if is_special(&path) {
            return Ok(Origin::Nothing);
        }
        let file = match File::open(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Origin::Nothing);
            }
            file => file.map_err(at(&path))?,
        };
        if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
            return Ok(Origin::InUse);
        }
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(Origin::Input);
        }
        if file.metadata().map_err(at(&path))?.len() == 0 {
            return Ok(Origin::Nothing);
        }
        Ok(match self.manifest.get(name).map_err(at(&self.manifest.path))? {
            Some(checksum) if checksum.matches(&file).map_err(at(&path))? => Origin::Kernmark,
            Some(_) => Origin::Edited,
            None => Origin::Unknown,
        })
    }

    /// Whether kernmark has ever written a file of this name.
    pub fn lists(&mut self, name: &str) -> bool {
        self.manifest.get(name).is_ok_and(|checksum| checksum.is_some())
    }

    /// Returns the error with which [`Self::write`] would refuse the file, and changes nothing.
    ///
    /// A file that already has exactly these contents passes, since nothing would be lost.
    pub fn check(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        if self.holds(name, contents) { Ok(()) } else { self.check_replaceable(name) }
    }

    /// Refuses a file that isn't kernmark's to replace.
    pub fn check_replaceable(&mut self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        check_writable(&path)?;
        let cause = match self.origin(name)? {
            Origin::Nothing | Origin::Kernmark => return Ok(()),
            Origin::InUse => "another kernmark is writing it; wait for that",
            Origin::Input => "it is an input of the run, so it is not overwritten; move it away",
            Origin::Edited => "it has been edited since kernmark wrote it, so it is not overwritten; move it away",
            Origin::Unknown => "kernmark has no record of writing it, so it is not overwritten; move it away",
        };
        Err(Error::input(format_args!("{}: {cause}, or name another folder", path.display())))
    }

    /// Replaces a file as [`crate::replace`] does, if it is kernmark's to replace.
    pub fn write(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        if is_special(&path) {
            return fs::write(&path, contents).map_err(at(&path));
        }
        if self.holds(name, contents) {
            return self.adopt(name, contents);
        }
        self.replace(name, contents)?;
        Ok(())
    }

    /// Like [`Self::write`], for contents derived from a user's file. The copy is at least as private as the original.
    pub fn write_copy(&mut self, name: &str, contents: &[u8], original: &Path) -> Result<()> {
        if let Ok(original) = fs::metadata(original) {
            self.restrict_mode(name, original.mode() & 0o066 | 0o600)?;
        }
        self.write(name, contents)
    }

    /// Limits the permissions of a file that is about to be written. Writing keeps a file's mode.
    fn restrict_mode(&mut self, name: &str, mode: u32) -> Result<()> {
        let path = self.path.join(name);
        // If the file exists, or can't be created, the write deals with that.
        let _ = fs::create_dir_all(&self.path);
        let _ = File::options().write(true).create_new(true).mode(mode).open(&path);
        // An earlier copy may date from a time when the original was less private.
        if self.origin(name)? == Origin::Kernmark {
            let earlier_mode = fs::metadata(&path).map_err(at(&self.path))?.mode();
            let _ = fs::set_permissions(&path, Permissions::from_mode(earlier_mode & mode));
        }
        Ok(())
    }

    /// Replaces a file by an empty one that can grow. No other kernmark replaces the file while it is open.
    pub fn create(&mut self, name: &str) -> Result<Document> {
        let path = self.path.join(name);
        if is_special(&path) {
            return Ok(Document::new(File::create(&path).map_err(at(&path))?, path, None));
        }
        let (file, slot) = self.replace(name, &[])?;
        // This waits only for processes that are checking the file's origin. Some network file systems have no locks.
        let _ = file.lock();
        Ok(Document::new(file, path, Some(slot)))
    }

    /// Records a file with these contents as kernmark's own. The caller must know that by other means.
    pub fn adopt(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        let checksum = Checksum::whole(Hasher::new().update(contents));
        self.manifest.slot(name).and_then(|slot| slot.set(&checksum)).map_err(at(&self.manifest.path))
    }

    /// Whether a file has exactly these contents.
    fn holds(&self, name: &str, contents: &[u8]) -> bool {
        let path = self.path.join(name);
        let has_same_length = fs::metadata(&path).is_ok_and(|old| old.is_file() && old.len() == contents.len() as u64);
        has_same_length && fs::read(&path).is_ok_and(|old| old == contents)
    }

    /// Replaces a file and records its checksum. Returns the open file and the checksum's place in the manifest.
    fn replace(&mut self, name: &str, contents: &[u8]) -> Result<(File, ChecksumSlot)> {
        self.check_replaceable(name)?;
        let path = self.path.join(name);
        let parent = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent).map_err(at(parent))?;
        let staged = Staged::new(&path, contents).map_err(at(&path))?;
        let slot = self.manifest.slot(name).map_err(at(&self.manifest.path))?;
        let old_checksum = self.manifest.get(name).map_err(at(&self.manifest.path))?;
        let new_checksum = Checksum::whole(Hasher::new().update(contents));
        let file = commit_and_record(staged, &slot, old_checksum, new_checksum).map_err(at(&path))?;
        Ok((file, slot))
    }
}

/// Commits staged contents, and records the checksum of whichever contents the file has afterwards.
fn commit_and_record(staged: Staged, slot: &ChecksumSlot, old: Option<Checksum>, new: Checksum) -> io::Result<File> {
    // If the process dies here, the file is still kernmark's, with its old contents or its new ones.
    slot.set(&Checksum::begun(&Hasher::new()))?;
    let committed = staged.commit();
    if committed.is_ok() {
        slot.set(&new)?;
    } else if let Some(old) = old {
        slot.set(&old)?;
    }
    committed
}
