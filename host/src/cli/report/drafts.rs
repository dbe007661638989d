//! A temporary folder for the reporters that must not replace the files in a run's folder.

use std::fs;
use std::path::Path;

use kernmark_files::{Folder, MANIFEST, files_under};
use tempfile::TempDir;

use crate::error::{At, Result};

pub struct Drafts(TempDir);

impl Drafts {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Lists the files that the reporters have written, relative to the folder.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (path, _) in files_under(self.path()) {
            if let Some(name) = path.strip_prefix(self.path()).ok().and_then(Path::to_str)
                && name != MANIFEST
            {
                names.push(name.into());
            }
        }
        names
    }

    /// Copies the files that `out` doesn't have yet.
    pub fn copy_missing(&self, out: &Path) -> Result<()> {
        let mut folder = Folder::new(out);
        for name in self.names().iter().filter(|name| !out.join(name).exists()) {
            let path = self.path().join(name);
            folder.write(name, &fs::read(&path).at(path.display())?)?;
        }
        Ok(())
    }
}
