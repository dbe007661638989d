//! Makes the paths in an earlier kernel file lead to earlier files, and to today's where there are no earlier ones.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::error::{Result, bail_input};
use crate::kernel_file::KernelFile;

/// A file that has the same place below today's root and below the earlier one. Both roots are canonical.
pub struct Counterpart {
    todays_root: PathBuf,
    earlier_root: PathBuf,
    file: PathBuf,
    /// Whether the earlier root lies in the cache, where the folders around it are no part of the user's project.
    is_in_cache: bool,
}

impl Counterpart {
    /// The copy may be of any folder above the file. The highest one that fits is taken.
    pub fn in_copy(copy: &Path, file: &Path) -> Option<Self> {
        let roots: Vec<_> = file.ancestors().skip(1).collect();
        let mut candidates = roots.into_iter().rev().filter_map(|root| Self::new(root, copy, file));
        candidates.find(|counterpart| counterpart.earlier_file().is_file())
    }

    pub fn in_checkout(checkout: &Path, work_tree: &Path, file: &Path) -> Option<Self> {
        let counterpart = Self { is_in_cache: true, ..Self::new(work_tree, checkout, file)? };
        // An untracked file is there only as a link to today's.
        counterpart.earlier_file().canonicalize().is_ok_and(|path| path.starts_with(checkout)).then_some(counterpart)
    }

    fn new(todays_root: &Path, earlier_root: &Path, file: &Path) -> Option<Self> {
        Some(Self {
            todays_root: todays_root.into(),
            earlier_root: earlier_root.into(),
            file: file.strip_prefix(todays_root).ok()?.into(),
            is_in_cache: false,
        })
    }

    pub fn earlier_file(&self) -> PathBuf {
        self.earlier_root.join(&self.file)
    }

    pub fn read(&self, today: &KernelFile) -> Result<KernelFile> {
        let path = self.earlier_file();
        let text = kernmark_text::read(&path)?;
        let mut file = if !today.is_translated {
            KernelFile::parse(&path, self.redirect_absolute_paths(&text))?
        } else if text == kernmark_text::read(&today.path)? {
            KernelFile::translated(&path, self.redirect_absolute_paths(&today.text))?
        } else {
            bail_input!(
                "it differs from today's, and only the sources of a translated input can be compared; save each \
                 version's `kernmark problems INPUT --kernel-file`, and run that file"
            );
        };
        file.replace_include_folders(|folder| self.include_folder(folder));
        Ok(file)
    }

    /// An absolute path into today's project would give both versions the same code. Such a path can be a whole
    /// string of the file, or follow a compiler's flag.
    fn redirect_absolute_paths(&self, text: &str) -> String {
        static PATH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(["'](?:-[\w-]+[= ]?)?)(/[^"'\n]*)"#).expect("the pattern is valid"));
        let redirect = |found: &Captures| match self.earlier_path(Path::new(&found[2])) {
            Some(path) => format!("{}{}", &found[1], path.display()),
            None => found[0].to_owned(),
        };
        PATH.replace_all(text, redirect).into()
    }

    fn earlier_path(&self, todays: &Path) -> Option<PathBuf> {
        let todays = todays.canonicalize().unwrap_or_else(|_| todays.into());
        Some(self.earlier_root.join(todays.strip_prefix(&self.todays_root).ok()?)).filter(|path| path.exists())
    }

    /// Today's folder stands in for one that the earlier version lacks, such as a library beside the repository.
    fn include_folder(&self, folder: &Path) -> PathBuf {
        // `git archive` leaves an empty folder in the place of a submodule.
        let has_files = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        match folder.strip_prefix(&self.earlier_root) {
            Ok(relative) if !has_files || (self.is_in_cache && leaves_root(relative)) => {
                self.todays_root.join(relative)
            }
            _ => folder.into(),
        }
    }
}

/// Whether a relative path climbs above the folder in which it starts.
fn leaves_root(path: &Path) -> bool {
    let step = |depth: usize, component| match component {
        Component::ParentDir => depth.checked_sub(1),
        Component::Normal(_) => Some(depth + 1),
        _ => Some(depth),
    };
    path.components().try_fold(0, step).is_none()
}
