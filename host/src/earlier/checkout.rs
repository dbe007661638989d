//! A commit's files in the cache, with links to its submodules and to what git doesn't track.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kernmark_files::TEMPORARY_PREFIX;

use super::git::{Entry, Repository};
use crate::error::{At, Error, Result};
use crate::folders::{self, cached};
use crate::hash::{digest, hex};

pub struct Checkout {
    pub repository: Repository,
    pub commit: String,
    /// The canonical path of the commit's root folder.
    pub folder: PathBuf,
    submodules: Vec<Checkout>,
    /// While any process holds this shared lock, no kernmark removes the folder.
    _lock: File,
}

impl Checkout {
    /// The files are written once. The links are brought up to date each time.
    pub fn new(repository: Repository, commit: String, warnings: &mut Vec<String>) -> Result<Self> {
        let name = hex(&digest(&(repository.root.as_os_str(), &commit)));
        let item = folders::cache()?.canonicalize()?.join(format!("{}{name}", cached::REVISION_PREFIX));
        let lock = write_and_lock(&repository, &commit, &item).map_err(Error::environment).at(item.display())?;
        let entries = repository.entries(&commit)?;
        let folder = item.join(cached::REVISION_FILES);
        let mut checkout = Self { repository, commit, folder, submodules: Vec::new(), _lock: lock };
        for Entry { path, submodule_commit } in &entries {
            if let Some(commit) = submodule_commit {
                checkout.link_submodule(path, commit, warnings)?;
            }
        }
        checkout.link_untracked(&entries)?;
        Ok(checkout)
    }

    fn link_submodule(&mut self, path: &Path, commit: &str, warnings: &mut Vec<String>) -> Result<()> {
        let Some(submodule) = self.repository.submodule(path) else { return Ok(()) };
        let target = if submodule.is_at(commit) {
            submodule.root
        } else if submodule.commit(commit).is_some() {
            self.submodules.push_mut(Self::new(submodule, commit.into(), warnings)?).folder.clone()
        } else {
            let root = submodule.root.display();
            warnings.push(format!("{root} lacks the earlier commit {commit}, so today's files stand in; fetch it"));
            submodule.root
        };
        let link = self.folder.join(path);
        if link.read_link().is_ok_and(|known| known == target) {
            return Ok(());
        }
        // Git has left an empty folder here. Another run may be replacing it too, so the link comes in one step.
        let _ = fs::remove_dir(&link);
        let mut builder = tempfile::Builder::new();
        let staged = builder.prefix(TEMPORARY_PREFIX).make_in(&self.folder, |staged| symlink(&target, staged));
        staged.and_then(|staged| Ok(staged.persist(&link)?)).at(link.display())
    }

    /// A generated header or a downloaded library is in no commit, so both versions use today's.
    fn link_untracked(&self, entries: &[Entry]) -> Result<()> {
        let tracked_names: HashSet<_> = entries.iter().filter_map(|entry| entry.path.file_name()).collect();
        for path in self.repository.untracked()? {
            let link = self.folder.join(&path);
            let target = self.repository.root.join(&path);
            // A header that has only been moved must not hide its own earlier version.
            let may_be_moved = target.is_file() && path.file_name().is_some_and(|name| tracked_names.contains(name));
            // A folder of the commit may be a link that leads out of the cache.
            let is_inside = link.with_file_name("").canonicalize().is_ok_and(|folder| folder.starts_with(&self.folder));
            if is_inside && !may_be_moved {
                // This fails where the commit has a file of its own, or where an earlier run has made the link.
                let _ = symlink(target, link);
            }
        }
        Ok(())
    }
}

fn write_and_lock(repository: &Repository, commit: &str, item: &Path) -> Result<File> {
    loop {
        if !item.exists() {
            let staging = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(item.with_file_name(""))?;
            let files = staging.path().join(cached::REVISION_FILES);
            // The repository may be private, and the cache shared.
            kernmark_files::create_private_folder(&files)?;
            repository.write_files(commit, &files, &staging.path().join(cached::REVISION_INDEX))?;
            // Another process may have written the same files in the meantime.
            if let Err(error) = fs::rename(staging.path(), item)
                && !item.exists()
            {
                return Err(error.into());
            }
        }
        let lock = File::open(item)?;
        // Either of these marks the folder as in use. Some file systems have no locks.
        let _ = lock.lock_shared();
        let _ = lock.set_modified(SystemTime::now());
        // The folder is gone if the lock had to wait for a process that was removing it.
        if item.exists() {
            return Ok(lock);
        }
    }
}
