//! A folder in which kernmark replaces only what it wrote.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use blake3::Hasher;
use kernmark_plugin_api::{Error, Result};

use crate::manifest::{Checksum, Line, Manifest};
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
    /// A run that is going has it as an input.
    Input,
    /// kernmark wrote it, and it has changed since.
    Edited,
    /// The folder has no record of it.
    Unknown,
}

/// While the result is kept, no [`Folder`] replaces this file, even if kernmark wrote it.
pub fn protect_input(path: &Path) -> Option<File> {
    // Opening a pipe would wait for its writer.
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    file.try_lock_shared().ok().map(|()| file)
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

    /// Gives the refusal that [`Self::write`] would give, and changes nothing.
    ///
    /// Any file that already holds these very contents passes, since nothing of it would be lost.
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
        self.put(name, contents).map(drop)
    }

    /// As [`Self::write`], for what was made from a user's file. It is at least as private as that one.
    pub fn write_copy(&mut self, name: &str, contents: &[u8], original: &Path) -> Result<()> {
        if let Ok(original) = fs::metadata(original) {
            // The file keeps the mode that it gets here. If it exists, or can't be made, writing deals with that.
            let mode = original.mode() & 0o066 | 0o600;
            let _ = fs::create_dir_all(&self.path);
            let _ = File::options().write(true).create_new(true).mode(mode).open(self.path.join(name));
            // An earlier copy may be from a time when the original was open to more.
            if self.origin(name)? == Origin::Kernmark {
                let earlier = fs::metadata(self.path.join(name)).map_err(at(&self.path))?.mode();
                let _ = fs::set_permissions(self.path.join(name), Permissions::from_mode(earlier & mode));
            }
        }
        self.write(name, contents)
    }

    /// Replaces a file by an empty one that can grow. No other kernmark replaces that while it is open.
    pub fn create(&mut self, name: &str) -> Result<Document> {
        let path = self.path.join(name);
        if is_special(&path) {
            return Ok(Document::new(File::create(&path).map_err(at(&path))?, path, None));
        }
        let (file, line) = self.put(name, &[])?;
        // This waits only for those who look at the file. Some network file systems have no locks.
        let _ = file.lock();
        Ok(Document::new(file, path, Some(line)))
    }

    /// Records that a file with these contents is kernmark's, which the caller knows in some other way.
    pub fn adopt(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        let checksum = Checksum::whole(Hasher::new().update(contents));
        self.manifest.line(name).and_then(|line| line.set(&checksum)).map_err(at(&self.manifest.path))
    }

    fn holds(&self, name: &str, contents: &[u8]) -> bool {
        let path = self.path.join(name);
        let is_as_long = fs::metadata(&path).is_ok_and(|it| it.is_file() && it.len() == contents.len() as u64);
        is_as_long && fs::read(&path).is_ok_and(|old| old == contents)
    }

    fn put(&mut self, name: &str, contents: &[u8]) -> Result<(File, Line)> {
        self.check_replaceable(name)?;
        let path = self.path.join(name);
        let parent = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent).map_err(at(parent))?;
        let staged = Staged::new(&path, contents).map_err(at(&path))?;
        let line = self.manifest.line(name).map_err(at(&self.manifest.path))?;
        let before = self.manifest.get(name).map_err(at(&self.manifest.path))?;
        let commit = || {
            // If the process dies here, the file is still kernmark's, with its old contents or its new ones.
            line.set(&Checksum::begun(&Hasher::new()))?;
            let file = staged.commit();
            let after = if file.is_ok() { Some(Checksum::whole(Hasher::new().update(contents))) } else { before };
            after.map_or(Ok(()), |checksum| line.set(&checksum)).and(file)
        };
        Ok((commit().map_err(at(&path))?, line))
    }
}
