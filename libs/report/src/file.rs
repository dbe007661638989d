//! The files that plugins write in a run's folder. Every error names its file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use kernmark_files::{Document, Folder, Origin, check_writable};
use kernmark_plugin_api::{Error, Log, Result, Setup};

use crate::unlisted;

/// A run's folder, in which only kernmark's own files are replaced.
pub struct RunFolder {
    folder: Folder,
    log: Log,
}

impl RunFolder {
    pub fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { folder: Folder::new(setup.out_dir()), log: setup.log()? })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Refuses a file that isn't kernmark's to replace. Otherwise returns whether there is an earlier report.
    pub fn check(&mut self, name: &str) -> Result<bool> {
        let path = self.path().join(name);
        fs::metadata(self.path()).map_err(|error| Error::from(error).at(path.display()))?;
        if self.is_unlisted_report(name)? {
            check_writable(&path)?;
            return Ok(true);
        }
        self.folder.check_replaceable(name)?;
        Ok(self.folder.origin(name)? != Origin::Nothing)
    }

    /// Replaces a file in one step.
    pub fn write(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        if self.folder.check(name, contents).is_err() {
            self.adopt_unlisted(name)?;
        }
        self.folder.write(name, contents)
    }

    /// Replaces a file by an empty one that can grow.
    pub fn create(&mut self, name: &str) -> Result<Document> {
        self.adopt_unlisted(name)?;
        self.folder.create(name)
    }

    fn is_unlisted_report(&mut self, name: &str) -> Result<bool> {
        Ok(self.folder.origin(name)? == Origin::Unknown && unlisted::is_report(self.path(), name))
    }

    /// Records an unlisted report as kernmark's own. Nothing shows whether it has been edited, so a copy is kept.
    fn adopt_unlisted(&mut self, name: &str) -> Result<()> {
        if !self.is_unlisted_report(name)? {
            return Ok(());
        }
        let path = self.path().join(name);
        check_writable(&path)?;
        let with_path = |error| Error::from(error).at(path.display());
        let contents = fs::read(&path).map_err(with_path)?;
        let copy = back_up(&path, &contents).map_err(with_path)?;
        self.log
            .warn(format_args!("{name} has no checksum that would show an edit, so it is kept as {}", copy.display()));
        self.folder.adopt(name, &contents)
    }
}

/// Writes `NAME.orig`, or `NAME.orig.orig` if that is taken, and so on.
fn back_up(path: &Path, contents: &[u8]) -> io::Result<PathBuf> {
    let mode = fs::metadata(path)?.mode();
    let mut copy = path.to_owned();
    loop {
        copy.add_extension("orig");
        match File::options().write(true).create_new(true).mode(mode).open(&copy) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => {
                file?.write_all(contents)?;
                return Ok(copy);
            }
        }
    }
}

/// A report that grows as results come: a head, a body, and a tail that closes it.
pub struct ReportFile {
    folder: RunFolder,
    name: &'static str,
    head: String,
    document: Option<Document>,
}

impl ReportFile {
    /// Creates the file, or refuses it.
    ///
    /// An earlier report stays until the first [`Self::append`], since another reporter may yet stop the command.
    pub fn create(setup: &Setup, name: &'static str, head: impl Into<String>, tail: &[u8]) -> Result<Self> {
        let mut file = Self { folder: RunFolder::new(setup)?, name, head: head.into(), document: None };
        let has_earlier_report = file.folder.check(name)?;
        if !has_earlier_report {
            file.append(&[], tail)?;
        }
        Ok(file)
    }

    /// Adds to the body and replaces the tail. On an error the file is left as it was.
    pub fn append(&mut self, body: &[u8], tail: &[u8]) -> Result<()> {
        match &mut self.document {
            Some(document) => document.append(body, tail),
            None => {
                let document = self.document.insert(self.folder.create(self.name)?);
                document.append(&[self.head.as_bytes(), body].concat(), tail)
            }
        }
    }
}
