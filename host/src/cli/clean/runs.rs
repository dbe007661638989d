//! The folders of runs without `--out`, and which of their files are kernmark's.

use std::fs::{self, File, Metadata, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use kernmark_files::{Folder, MANIFEST, Origin, TEMPORARY_PREFIX, files_under};
use kernmark_report::unlisted;

use crate::cluster::{SHARDS_FILES, SHARDS_FOLDER};
use crate::error::{At, Result};
use crate::{folders, journal};

/// How long after the journal's last line a run may have written its reports.
const REPORTING_TIME: Duration = Duration::from_secs(10);

pub struct StoredRun {
    pub folder: PathBuf,
    /// When the run's journal was last written.
    pub modified: SystemTime,
}

pub enum Removal {
    StillRunning,
    /// The files that kernmark didn't write are kept.
    Done {
        kept_files: usize,
    },
}

/// Lists the runs from old to new. A folder that the user has renamed, or named with `--out`, is left out.
pub fn list() -> Vec<StoredRun> {
    let own_name = regex_lite::Regex::new(r"^\d{8}-\d{6}-[0-9A-Za-z]{4}$").expect("the pattern is valid");
    let run = |entry: fs::DirEntry| {
        let is_own = entry.file_type().ok()?.is_dir() && own_name.is_match(entry.file_name().to_str()?);
        let modified = entry.path().join(journal::FILE_NAME).metadata().ok()?.modified().ok()?;
        is_own.then(|| StoredRun { folder: entry.path(), modified })
    };
    let entries = folders::runs_path().and_then(|runs| runs.read_dir().ok());
    let mut runs: Vec<_> = entries.into_iter().flatten().flatten().filter_map(run).collect();
    runs.sort_by_key(|run| (run.modified, run.folder.clone()));
    runs
}

impl StoredRun {
    pub fn is_running(&self) -> bool {
        self.lock(File::try_lock_shared).is_none()
    }

    /// Removes the files that kernmark wrote, and the folders that are empty then.
    pub fn remove(&self) -> Result<Removal> {
        let Some(_locks) = self.lock(File::try_lock) else { return Ok(Removal::StillRunning) };
        let mut roots: Vec<_> = self.roots().into_iter().map(Folder::new).collect();
        let (mut own, others): (Vec<_>, Vec<_>) =
            files_under(&self.folder).into_iter().partition(|(path, metadata)| self.is_own(&mut roots, path, metadata));
        // If the removal is cut short, the journal still marks the folder as a run, and the list still names its files.
        own.sort_by_key(|(path, _)| (path.ends_with(journal::FILE_NAME), path.ends_with(MANIFEST)));
        for (path, _) in &own {
            fs::remove_file(path).at(path.display())?;
        }
        for (path, _) in &own {
            for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.folder)) {
                // This fails unless the folder is empty.
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(Removal::Done { kept_files: others.len() })
    }

    /// Lists the folders that may have a journal and a list of files, the innermost first.
    fn roots(&self) -> Vec<PathBuf> {
        let shards = self.folder.join(SHARDS_FOLDER);
        let entries = shards.read_dir().into_iter().flatten().flatten();
        let mut roots: Vec<_> = entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
        roots.push(shards);
        roots.push(self.folder.clone());
        roots
    }

    /// Locks every journal, since Slurm's shards may outlive their coordinator. Returns `None` if a run holds one.
    fn lock(&self, try_lock: fn(&File) -> Result<(), TryLockError>) -> Option<Vec<File>> {
        let mut locks = Vec::new();
        for root in self.roots() {
            let path = root.join(journal::FILE_NAME);
            // NFS gives the exclusive lock only on a file that is open for writing.
            let opened = File::options().read(true).write(true).open(&path).or_else(|_| File::open(&path));
            let Ok(file) = opened else { continue };
            if let Err(TryLockError::WouldBlock) = try_lock(&file) {
                return None;
            }
            locks.push(file);
        }
        Some(locks)
    }

    fn is_own(&self, roots: &mut [Folder], path: &Path, metadata: &Metadata) -> bool {
        let Some(root) = roots.iter_mut().find(|root| path.starts_with(root.path())) else { return false };
        let name = path.strip_prefix(root.path()).ok().and_then(Path::to_str);
        let Some(name) = name.filter(|_| metadata.is_file()) else { return false };
        let is_of_shards = root.path() != self.folder && SHARDS_FILES.contains(&name);
        let is_temporary = name.rsplit('/').next().is_some_and(|name| name.starts_with(TEMPORARY_PREFIX));
        if is_of_shards || is_temporary || [journal::FILE_NAME, MANIFEST].contains(&name) {
            return true;
        }
        match root.origin(name) {
            Ok(Origin::Kernmark) => true,
            Ok(Origin::Nothing) => root.lists(name),
            // A folder of release 0.1.0 has no list. There, a report that is no younger than its run is unedited.
            Ok(Origin::Unknown) if !root.path().join(MANIFEST).exists() => {
                let is_of_run = metadata.modified().is_ok_and(|time| time <= self.modified + REPORTING_TIME);
                is_of_run && unlisted::is_report(root.path(), name)
            }
            _ => false,
        }
    }
}
