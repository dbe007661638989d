//! The files that go into a binary besides its source. The compiler says which they are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Unit;
use super::cpp::environment;
use super::files::{changed_at, hash_file};
use super::source_file::header_names;
use crate::error::Result;
use crate::hash::{Key, digest};

/// What a compiler says that it has read.
#[derive(Default, Serialize, Deserialize)]
pub struct FilesRead {
    pub headers: BTreeSet<PathBuf>,
    /// Objects, libraries, and the files that options name.
    pub others: BTreeSet<PathBuf>,
}

impl FilesRead {
    /// Adds the prerequisites of Make's rules, as `-MD` writes them.
    pub fn add_rules(&mut self, rules: &str) {
        // NUL stands in for a space within a name, and is in no path.
        let rules = rules.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
        let names = rules.split_whitespace().filter(|word| !word.ends_with(':') && *word != "\\");
        self.headers.extend(names.map(|name| PathBuf::from(name.replace('\0', " "))));
    }
}

/// The state of a unit's files.
#[derive(Clone, Debug, Default)]
pub struct Dependencies {
    pub digest: Key,
    /// The user's files, with their hashes. Those of kernmark, the toolkit and the system are left out.
    pub files: Vec<(PathBuf, Key)>,
}

impl Dependencies {
    /// A random digest, so that nothing in the cache or the journal is mistaken for this binary.
    pub fn unknown() -> Self {
        Self { digest: fastrand::u128(..).to_le_bytes(), ..Self::default() }
    }
}

/// The folders in which a unit's compiler looks for headers.
pub struct SearchPath {
    folders: Vec<PathBuf>,
    /// The first folders are the user's. kernmark's and the toolkit's follow.
    user_count: usize,
}

impl SearchPath {
    pub fn of(unit: &Unit) -> Result<Self> {
        let mut folders = [unit.source.include.clone(), unit.target.environment_headers()].concat();
        let user_count = folders.len();
        folders.extend(unit.target.stock_headers()?);
        folders.extend(unit.target.toolkit_headers());
        Ok(Self { folders, user_count })
    }

    fn user_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders[..self.user_count].iter()
    }

    /// Whether a file is kernmark's or the toolkit's.
    fn is_installed(&self, path: &Path) -> bool {
        self.folders[self.user_count..].iter().any(|folder| path.starts_with(folder))
    }

    /// Names a header relative to each folder that holds it, so that a copy of the project finds the same binaries.
    fn entries(&self, path: &Path, role: Role) -> Vec<ListedFile> {
        // kernmark's cache may lie within the user's folder.
        let first = if self.is_installed(path) { self.user_count } else { 0 };
        let mut entries = Vec::new();
        for (index, folder) in self.folders.iter().enumerate().skip(first) {
            if let Ok(relative) = path.strip_prefix(folder) {
                entries.push(ListedFile { folder: Some(index), path: relative.into(), role });
            }
        }
        if entries.is_empty() {
            entries.push(ListedFile::at(path, role));
        }
        entries
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Role {
    Read,
    /// The compiler hasn't read the file, but the binary might change if the file appeared or vanished.
    Probed,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct ListedFile {
    /// An index into the search path.
    folder: Option<usize>,
    path: PathBuf,
    role: Role,
}

impl ListedFile {
    fn at(path: &Path, role: Role) -> Self {
        Self { folder: None, path: path.into(), role }
    }
}

/// The names of a unit's files.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Manifest(BTreeSet<ListedFile>);

impl Manifest {
    /// Returns `None` if the compiler hasn't said what it read, or if a file has changed since the compiler `started`.
    pub fn new(unit: &Unit, search: &SearchPath, read: &FilesRead, started: SystemTime) -> Option<Self> {
        // Every unit includes this header.
        if !read.headers.iter().any(|header| header.ends_with("kernmark.h")) {
            return None;
        }
        for path in read.headers.iter().chain(&read.others) {
            if changed_at(&path.metadata().ok()?) >= started {
                return None;
            }
        }
        let mut entries = BTreeSet::new();
        entries.extend(read.headers.iter().flat_map(|path| search.entries(path, Role::Read)));
        entries.extend(read.others.iter().map(|path| ListedFile::at(path, Role::Read)));
        entries.extend(probes(unit, search, &read.headers));
        Some(Self(entries))
    }

    /// Hashes the files as they are now.
    pub fn dependencies(&self, search: &SearchPath) -> Dependencies {
        let mut states = Vec::new();
        let mut files = BTreeSet::new();
        for entry in &self.0 {
            let folder = entry.folder.and_then(|index| search.folders.get(index));
            let path = folder.map_or(entry.path.clone(), |folder| folder.join(&entry.path));
            let state = match entry.role {
                Role::Read => hash_file(&path),
                Role::Probed => path.is_file().then(Key::default),
            };
            if entry.role == Role::Read
                && !search.is_installed(&path)
                && !environment::is_system_file(&path)
                && let Ok(path) = std::path::absolute(&path)
                && let Some(hash) = state
            {
                files.insert((path, hash));
            }
            states.push((entry, state));
        }
        Dependencies { digest: digest(&states), files: files.into_iter().collect() }
    }
}

/// The places where the compiler may have looked for a header in vain, which no compiler reports. A header that
/// appears in such a place would hide the header that was found, or would change a `__has_include`.
fn probes(unit: &Unit, search: &SearchPath, headers: &BTreeSet<PathBuf>) -> Vec<ListedFile> {
    let mut names: BTreeSet<_> = header_names(&unit.text()).map(PathBuf::from).collect();
    let mut paths = BTreeSet::new();
    for header in headers {
        // This also covers the names that macros make.
        for entry in search.entries(header, Role::Read) {
            if entry.folder.is_some() {
                names.insert(entry.path);
            }
        }
        if !search.is_installed(header) && search.user_folders().any(|folder| header.starts_with(folder)) {
            for name in header_names(&kernmark_text::read(header).unwrap_or_default()) {
                paths.insert(header.with_file_name(name));
                names.insert(name.into());
            }
        }
    }
    for folder in search.user_folders() {
        paths.extend(names.iter().map(|name| folder.join(name)));
    }
    let unread = paths.difference(headers).flat_map(|path| search.entries(path, Role::Probed));
    // A copy of the project would still read the same file through an absolute name.
    let absolute = names.iter().filter(|name| name.is_absolute() && headers.contains(*name));
    unread.chain(absolute.map(|path| ListedFile::at(path, Role::Read))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_names_in_a_rule_read_back(names in proptest::collection::btree_set("/[a-z #$:é]{0,6}\\.h", 0..5)) {
            let escaped = names.iter().map(|name| name.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$"));
            let mut read = FilesRead::default();
            read.add_rules(&format!("kernel.o: {}\n", escaped.collect::<Vec<_>>().join(" \\\n ")));
            prop_assert_eq!(read.headers, names.iter().map(PathBuf::from).collect::<BTreeSet<_>>());
        }
    }
}
