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
    /// Takes in the prerequisites of Make's rules, as `-MD` writes them.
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
    /// The user's files, with their hashes. They are what is left without kernmark's, the toolkit's and the system's.
    pub files: Vec<(PathBuf, Key)>,
}

impl Dependencies {
    /// Equal to no others, so that nothing stored is taken for this binary's.
    pub fn unknown() -> Self {
        Self { digest: fastrand::u128(..).to_le_bytes(), ..Self::default() }
    }
}

/// The folders in which a unit's compiler looks for headers.
pub struct SearchPath {
    folders: Vec<PathBuf>,
    /// So many are the user's. kernmark's and the toolkit's follow.
    users: usize,
}

impl SearchPath {
    pub fn of(unit: &Unit) -> Result<Self> {
        let users = [unit.source.include.clone(), unit.target.environment_headers()].concat();
        let count = users.len();
        Ok(Self {
            folders: [users, unit.target.stock_headers()?, unit.target.toolkit_headers()].concat(),
            users: count,
        })
    }

    fn users_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders[..self.users].iter()
    }

    fn is_installed(&self, path: &Path) -> bool {
        self.folders[self.users..].iter().any(|folder| path.starts_with(folder))
    }

    /// A header counts from each folder that holds it, so that a copy of the project finds the same binaries.
    fn entries(&self, path: &Path, role: Role) -> Vec<Entry> {
        // kernmark's cache may lie within the user's folder.
        let folders = self.folders.iter().enumerate().skip(if self.is_installed(path) { self.users } else { 0 });
        let within = |(index, folder): (usize, &PathBuf)| {
            Some(Entry { folder: Some(index), path: path.strip_prefix(folder).ok()?.into(), role })
        };
        let entries: Vec<_> = folders.filter_map(within).collect();
        if entries.is_empty() { vec![Entry::at(path, role)] } else { entries }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Role {
    Read,
    /// The compiler hasn't read it, but might if it appeared or vanished.
    Probed,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    /// An index into the search path.
    folder: Option<usize>,
    path: PathBuf,
    role: Role,
}

impl Entry {
    fn at(path: &Path, role: Role) -> Self {
        Self { folder: None, path: path.into(), role }
    }
}

/// The names of a unit's files.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Manifest(BTreeSet<Entry>);

impl Manifest {
    /// `None` if the compiler hasn't said what it read, or if a file has changed since it `started`.
    pub fn new(unit: &Unit, search: &SearchPath, read: &FilesRead, started: SystemTime) -> Option<Self> {
        // Every unit includes this one.
        read.headers.iter().find(|header| header.ends_with("kernmark.h"))?;
        let mut entries = BTreeSet::new();
        for path in read.headers.iter().chain(&read.others) {
            path.metadata().ok().filter(|metadata| changed_at(metadata) < started)?;
        }
        entries.extend(read.headers.iter().flat_map(|path| search.entries(path, Role::Read)));
        entries.extend(read.others.iter().map(|path| Entry::at(path, Role::Read)));
        entries.extend(probes(unit, search, &read.headers));
        Some(Self(entries))
    }

    /// The files as they are now.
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
            if entry.role == Role::Read && !search.is_installed(&path) && !environment::is_system_file(&path) {
                files.extend(std::path::absolute(path).ok().zip(state));
            }
            states.push((entry, state));
        }
        Dependencies { digest: digest(&states), files: files.into_iter().collect() }
    }
}

/// No compiler says where it has looked in vain. A header that appears there would hide the one that it found, or
/// would change a `__has_include`.
fn probes(unit: &Unit, search: &SearchPath, headers: &BTreeSet<PathBuf>) -> Vec<Entry> {
    let mut names: BTreeSet<_> = header_names(&unit.text()).map(PathBuf::from).collect();
    let mut paths = BTreeSet::new();
    for header in headers {
        // This also covers the names that macros make.
        names.extend(search.entries(header, Role::Read).into_iter().filter(|it| it.folder.is_some()).map(|it| it.path));
        if !search.is_installed(header) && search.users_folders().any(|folder| header.starts_with(folder)) {
            for name in header_names(&kernmark_text::read(header).unwrap_or_default()) {
                paths.insert(header.with_file_name(name));
                names.insert(name.into());
            }
        }
    }
    paths.extend(search.users_folders().flat_map(|folder| names.iter().map(|name| folder.join(name))));
    let unread = paths.difference(headers).flat_map(|path| search.entries(path, Role::Probed));
    // A copy of the project would still read this very file.
    let absolute = names.iter().filter(|name| name.is_absolute() && headers.contains(*name));
    unread.chain(absolute.map(|path| Entry::at(path, Role::Read))).collect()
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
