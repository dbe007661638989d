//! Listing a folder recursively.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

/// Lists everything but folders, at any depth, sorted by path. Links are not followed, and unreadable entries are
/// skipped.
pub fn files_under(path: &Path) -> Vec<(PathBuf, Metadata)> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Vec::new() };
    if !metadata.is_dir() {
        return vec![(path.into(), metadata)];
    }
    let Ok(entries) = path.read_dir() else { return Vec::new() };
    let mut children: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    children.sort();
    children.iter().flat_map(|child| files_under(child)).collect()
}
