//! The embedded `kernels/`, unpacked into the cache, so that compilers see stock files like any others.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use blake3::Hasher;
use include_dir::{Dir, include_dir};
use kernmark_files::TEMPORARY_PREFIX;

use crate::error::{At, Result};

static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../kernels");
pub(super) const PREFIX: &str = "kernels-";
pub(super) const HASH_DIGITS: usize = 12;

struct Unpacked {
    folder: PathBuf,
    /// While any process holds this shared lock, no kernmark removes the folder.
    _lock: File,
}

/// Gives the folder of the stock kernels. The first call unpacks them if need be.
pub fn stock() -> Result<&'static Path> {
    static UNPACKED: OnceLock<Unpacked> = OnceLock::new();
    if let Some(unpacked) = UNPACKED.get() {
        return Ok(&unpacked.folder);
    }
    let cache = super::cache()?;
    let unpacked = unpack(&cache).at(format_args!("the cache {} (set KERNMARK_CACHE to move it)", cache.display()))?;
    Ok(&UNPACKED.get_or_init(|| unpacked).folder)
}

fn unpack(cache: &Path) -> io::Result<Unpacked> {
    let folder = cache.join(own_name());
    loop {
        if !folder.exists() {
            let staging = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(cache)?;
            KERNELS.extract(staging.path())?;
            // Another process may have unpacked the same files in the meantime.
            if let Err(error) = fs::rename(staging.path(), &folder)
                && !folder.exists()
            {
                return Err(error);
            }
        }
        let lock = File::open(&folder)?;
        // Either of these marks the folder as in use.
        // Some file systems have no locks, and only the owner can set the time.
        let _ = lock.lock_shared();
        let _ = lock.set_modified(SystemTime::now());
        // The folder is gone if the lock had to wait for a process that was removing it.
        if folder.exists() {
            return Ok(Unpacked { folder, _lock: lock });
        }
    }
}

/// Gives the name of the folder for this binary's kernels.
pub(super) fn own_name() -> String {
    fn add(folder: &Dir, hasher: &mut Hasher) {
        for file in folder.files() {
            hasher.update(file.path().as_os_str().as_encoded_bytes()).update(file.contents());
        }
        for inner in folder.dirs() {
            add(inner, hasher);
        }
    }
    let mut hasher = Hasher::new();
    add(&KERNELS, &mut hasher);
    name(&hasher)
}

/// Whether a folder holds exactly what some version of kernmark unpacked.
/// The folder's name has the hash of those files.
pub(super) fn is_as_unpacked(folder: &Path) -> bool {
    fn add(root: &Path, folder: &Path, hasher: &mut Hasher) -> Option<()> {
        let mut entries: Vec<_> =
            folder.read_dir().ok()?.map(|entry| Some(entry.ok()?.path())).collect::<Option<_>>()?;
        entries.sort();
        let (inner, files): (Vec<_>, Vec<_>) = entries.iter().partition(|path| path.is_dir() && !path.is_symlink());
        for file in files {
            if !file.is_file() {
                return None;
            }
            let contents = fs::read(file).ok()?;
            hasher.update(file.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes()).update(&contents);
        }
        inner.into_iter().try_for_each(|inner| add(root, inner, hasher))
    }
    let mut hasher = Hasher::new();
    add(folder, folder, &mut hasher).is_some() && folder.ends_with(name(&hasher))
}

fn name(hasher: &Hasher) -> String {
    format!("{PREFIX}{}", &hasher.finalize().to_hex()[..HASH_DIGITS])
}
