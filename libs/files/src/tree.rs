//! Listing a folder with all that is in it.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

/// All but folders, at any depth and in the order of their paths. No link is followed, and what can't be read is left out.
pub fn files_under(path: &Path) -> Vec<(PathBuf, Metadata)> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => {
            let mut entries: Vec<_> = path.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
            entries.sort();
            entries.iter().flat_map(|entry| files_under(entry)).collect()
        }
        Ok(metadata) => vec![(path.into(), metadata)],
        Err(_) => Vec::new(),
    }
}
