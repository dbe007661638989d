//! Replacing a file in one step, so that it keeps its owner, group and mode.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use kernmark_plugin_api::{Error, Result};
use rustix::fs::{Access, XattrFlags};
use tempfile::NamedTempFile;

use crate::at;

/// The prefix of a file's name while kernmark fills the file.
pub const TEMPORARY_PREFIX: &str = ".kernmark-tmp-";
/// Linux's own limit.
const MAX_LINKS: usize = 40;
const ACL: &str = "system.posix_acl_access";

/// Replaces a file's contents. After an error or a crash, the file has either its new contents or its old ones.
///
/// A symbolic link is followed, a new file gets the umask's mode, and a read-only file is refused.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    check_writable(path)?;
    let written = if is_special(path) { fs::write(path, contents) } else { replace_durably(path, contents) };
    written.map_err(at(path))
}

fn replace_durably(path: &Path, contents: &[u8]) -> io::Result<()> {
    let staged = Staged::new(path, contents)?;
    staged.file.as_file().sync_all()?;
    staged.commit()?;
    Ok(())
}

/// Refuses a folder and a read-only file. A file that doesn't exist passes.
pub fn check_writable(path: &Path) -> Result<()> {
    let Ok(metadata) = fs::metadata(path) else { return Ok(()) };
    if metadata.is_dir() {
        return Err(at(path)(rustix::io::Errno::ISDIR.into()));
    }
    // A rename asks only for the right to write the folder, and root may write anything.
    if metadata.permissions().readonly() || rustix::fs::access(path, Access::WRITE_OK).is_err() {
        let cause = "it is read-only, so kernmark leaves it alone; make it writable, or write elsewhere";
        return Err(Error::input(cause).at(path.display()));
    }
    Ok(())
}

/// The absolute path of the file that a path leads to, even if that file doesn't exist yet.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path = path.with_file_name("").join(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// Creates an empty file unless one exists. The file gets the owners and permissions of `model`, whatever the umask.
pub fn create_shared(path: &Path, model: &Metadata) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let file = temporary_beside(path, 0o600)?;
    copy_owners(model, file.as_file());
    set_mode(file.as_file(), model.mode() & 0o666 | 0o600);
    match file.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

/// Creates a folder and its missing parents, for this user alone. An existing folder keeps its mode.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether a path is a device or a pipe. Those are written directly, and must never be replaced by a rename.
pub(crate) fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// New contents, in a temporary file beside the file that they will replace.
pub(crate) struct Staged {
    file: NamedTempFile,
    target: PathBuf,
    /// Whether the temporary file could not be given the target's owner or group.
    has_other_owners: bool,
}

impl Staged {
    pub fn new(path: &Path, contents: &[u8]) -> io::Result<Self> {
        let target = follow_links(path)?;
        let old = fs::metadata(&target).ok();
        // The contents of a private file stay private while they wait.
        let mut file = temporary_beside(&target, if old.is_some() { 0o600 } else { 0o666 })?;
        let mut has_other_owners = false;
        if let Some(old) = old {
            has_other_owners = !copy_owners(&old, file.as_file());
            set_mode(file.as_file(), old.mode() & 0o777);
            copy_acl(&target, file.as_file());
        }
        file.as_file_mut().write_all(contents)?;
        Ok(Self { file, target, has_other_owners })
    }

    /// Puts the new contents in place. Returns the file that now has the target's name, open for writing.
    pub fn commit(self) -> io::Result<File> {
        if !self.has_other_owners {
            return Ok(self.file.persist(&self.target)?);
        }
        // Only root can give a file away. So the old file is kept under a second name, is filled while the new one
        // stands in for it, and then takes its name back. At every moment the name leads to whole contents.
        let original = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder_of(&self.target), |name| {
            let file = File::options().write(true).open(&self.target)?;
            fs::hard_link(&self.target, name)?;
            Ok(file)
        });
        let mut stand_in = self.file.persist(&self.target)?;
        let restored = original.and_then(|original| refill_and_restore(original, &mut stand_in, &self.target));
        // Without hard links, or room for a second copy, the stand-in stays. It has the old mode and group.
        Ok(restored.unwrap_or(stand_in))
    }
}

/// Copies the stand-in's contents into the original file, and gives the original its name back.
fn refill_and_restore(mut original: NamedTempFile, stand_in: &mut File, target: &Path) -> io::Result<File> {
    stand_in.rewind()?;
    let length = io::copy(stand_in, original.as_file_mut())?;
    original.as_file().set_len(length)?;
    original.as_file().sync_all()?;
    Ok(original.persist(target)?)
}

fn folder_of(file: &Path) -> PathBuf {
    file.with_file_name("")
}

fn temporary_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(mode);
    tempfile::Builder::new().prefix(TEMPORARY_PREFIX).permissions(permissions).tempfile_in(folder_of(path))
}

/// Gives a file the owner and group of `model`, and returns whether it now has both.
fn copy_owners(model: &Metadata, file: &File) -> bool {
    // The group is set on its own, since any user may choose a group that they belong to.
    let _ = fchown(file, None, Some(model.gid()));
    let _ = fchown(file, Some(model.uid()), None);
    file.metadata().is_ok_and(|new| new.uid() == model.uid() && new.gid() == model.gid())
}

/// Ignores errors: some file systems, such as FAT and SMB, have one mode for all files and refuse any other.
fn set_mode(file: &File, mode: u32) {
    let _ = file.set_permissions(Permissions::from_mode(mode));
}

/// Ignores errors: most files have no access control list, and many file systems don't support one.
fn copy_acl(from: &Path, to: &File) {
    let mut acl = [0; 4096];
    let _ = match rustix::fs::getxattr(from, ACL, &mut acl) {
        Ok(length) => rustix::fs::fsetxattr(to, ACL, &acl[..length], XattrFlags::empty()),
        // The new file may have inherited one from its folder.
        Err(_) => rustix::fs::fremovexattr(to, ACL),
    };
}
