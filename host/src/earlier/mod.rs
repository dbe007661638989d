//! Finds and reads the earlier versions of kernel files, in a folder or in a git revision. See
//! docs/reference/against.md.

mod checkout;
pub mod git;
mod paths;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use checkout::Checkout;
use git::Repository;
use indexmap::IndexSet;
use kernmark_plugin_api::Problem;
use paths::Counterpart;

use crate::error::{At, Error, Result, bail_input};
use crate::hash::{Key, digest};
use crate::kernel_file::{Catalog, Kernel, KernelFile};

/// As many digits of a commit's id as the reports show.
const SHORT_ID: usize = 12;

/// The earlier versions of the user's kernel files.
pub struct EarlierFiles {
    /// The folder, or the revision with its commit, as in `main (1f0c5a9b7d21)`.
    pub name: String,
    /// A hash of the files, and of the code that they name.
    pub digest: Key,
    pub warnings: Vec<String>,
    /// By the paths of today's files. A file that is new has no entry.
    files: HashMap<PathBuf, KernelFile>,
    _checkouts: Vec<Checkout>,
}

impl EarlierFiles {
    /// `version` is a folder or a revision, as the user has written it.
    pub fn read(version: &str, catalog: &Catalog) -> Result<Self> {
        if version.is_empty() || version.starts_with('-') {
            bail_input!("give a folder or a git revision; write a folder whose name starts with `-` as ./-NAME");
        }
        let todays_files = catalog.all_user_files();
        if todays_files.is_empty() {
            bail_input!("only a kernel file of your own has an earlier version; give one as an input, or with -k");
        }

        let mut finder = Finder { version, checkouts: Vec::new(), warnings: Vec::new() };
        let mut files = HashMap::new();
        let mut digests = Vec::new();
        for today @ KernelFile { path, .. } in todays_files {
            let Some(counterpart) = finder.find(&with_canonical_folder(path)?)? else {
                finder.warnings.push(format!("{version} has no version of {}, so its kernels are new", path.display()));
                continue;
            };
            let file = counterpart.read(today).at(format_args!("the earlier version of {}", path.display()))?;
            digests.push(file.digest_with_code());
            files.insert(path.clone(), file);
        }
        Ok(Self {
            name: finder.name(),
            digest: digest(&digests),
            warnings: finder.warnings,
            files,
            _checkouts: finder.checkouts,
        })
    }

    /// The kernels that a problem's files used to have.
    pub fn kernels(&self, catalog: &Catalog, problem: &Problem) -> Vec<Rc<Kernel>> {
        let files = catalog.user_files(problem).filter_map(|today| self.files.get(&today.path));
        files.flat_map(|file| &file.kernels).filter(|kernel| problem.op == kernel.op).cloned().collect()
    }
}

/// A file that is a symbolic link stays one, since its paths are relative to the link's folder.
fn with_canonical_folder(file: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(file)?.with_file_name("").canonicalize().at(file.display())?;
    Ok(folder.join(file.file_name().unwrap_or_default()))
}

struct Finder<'a> {
    version: &'a str,
    /// One for each repository that holds a kernel file.
    checkouts: Vec<Checkout>,
    warnings: Vec<String>,
}

impl Finder<'_> {
    /// Returns `None` if the earlier version has no such file.
    fn find(&mut self, file: &Path) -> Result<Option<Counterpart>> {
        let version = self.version;
        let repository = Repository::holding(file);
        let commit = repository.as_ref().ok().and_then(|repository| repository.commit(version));
        let folder = Path::new(version);
        if folder.is_dir() {
            if commit.is_some() {
                bail_input!(
                    "this is both a folder and a revision; write ./{version} for the folder, or {version}~0 for the \
                     revision"
                );
            }
            return self.find_in_folder(&folder.canonicalize()?, file);
        }

        let no_folder = if folder.exists() { "this is a file, not a folder" } else { "there is no such folder" };
        let repository =
            repository.map_err(|error| Error { message: format!("{no_folder}, and {error}").into(), ..error })?;
        let Some(commit) = commit else {
            let root = repository.root.display();
            bail_input!("{no_folder}, and {root} has no such commit; a shallow clone may have to fetch it first");
        };
        self.find_in_commit(repository, commit, file)
    }

    fn find_in_folder(&mut self, folder: &Path, file: &Path) -> Result<Option<Counterpart>> {
        let counterpart = Counterpart::in_copy(folder, file);
        match &counterpart {
            Some(counterpart) if counterpart.earlier_file() == file => {
                self.warnings.push(format!("{} is compared with itself", file.display()));
            }
            None if folder.join(crate::journal::FILE_NAME).is_file() => {
                bail_input!("this is a run's folder, not a copy of the kernels; `kernmark compare` compares two runs");
            }
            _ => {}
        }
        Ok(counterpart)
    }

    fn find_in_commit(&mut self, repository: Repository, commit: String, file: &Path) -> Result<Option<Counterpart>> {
        let known = self.checkouts.iter().position(|checkout| checkout.repository.root == repository.root);
        let checkout = match known {
            Some(index) => &self.checkouts[index],
            None => self.checkouts.push_mut(Checkout::new(repository, commit, &mut self.warnings)?),
        };
        Ok(Counterpart::in_checkout(&checkout.folder, &checkout.repository.root, file))
    }

    fn name(&self) -> String {
        let ids: IndexSet<_> = self.checkouts.iter().map(|checkout| &checkout.commit[..SHORT_ID]).collect();
        let ids = Vec::from_iter(ids).join(", ");
        if ids.is_empty() || self.version.starts_with(&ids) {
            self.version.into()
        } else {
            format!("{} ({ids})", self.version)
        }
    }
}
