//! Finds the run's commit and host, and adds the user's tags.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_plugin_api::Values;
use kernmark_report::run_info::{COMMIT, DIRTY, HOST, TAG_PREFIX};

use super::Workload;
use crate::earlier::git::Repository;

/// Gives the values for the reporters. A tag replaces an earlier value of its name, and an empty tag removes it.
pub fn of(workload: &Workload) -> Values {
    let tags = workload.chain.tags.iter().chain(&workload.options.tags);
    let mut tags: IndexMap<_, _> = tags.map(|(name, value)| (name.as_str(), value.clone())).collect();
    let mut values = match tags.shift_remove(COMMIT) {
        Some(commit) => Values::new().with(COMMIT, commit),
        None => commit_of(&user_files(workload)).unwrap_or_default(),
    };
    values.set(HOST, tags.shift_remove(HOST).unwrap_or_else(host_name));
    for (name, value) in tags {
        values.set(&format!("{TAG_PREFIX}{name}"), value);
    }
    values.iter().filter(|(_, value)| value.as_str() != Some("")).map(|(key, value)| (key, value.clone())).collect()
}

/// The user's kernel files, or the input files if there are no kernel files.
fn user_files(workload: &Workload) -> Vec<PathBuf> {
    let mut files: Vec<_> = workload.catalog.all_user_files().iter().map(|file| file.path.as_path()).collect();
    if files.is_empty() {
        files.extend(workload.options.selection.inputs.iter().map(Path::new).filter(|input| input.is_file()));
    }
    files.iter().filter_map(|file| file.canonicalize().ok()).collect()
}

/// The commit of the first file that is in a repository. It is dirty unless it has all the files as they are now.
fn commit_of(files: &[PathBuf]) -> Option<Values> {
    // A run may have thousands of inputs, and starting git for each would take long.
    let in_work_tree = files.iter().find(|file| file.ancestors().skip(1).any(|folder| folder.join(".git").exists()))?;
    let repository = Repository::holding(in_work_tree).ok()?;
    let commit = repository.commit("HEAD")?;
    let is_dirty = !repository.is_clean() || !repository.tracks(files);
    Some(Values::new().with(COMMIT, commit).with(DIRTY, is_dirty))
}

/// The domain is left out, since reports get shared.
fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    name.trim().split('.').next().unwrap_or_default().into()
}
