//! Goes over what is stored, removes what is unwanted, and makes a line of the listing for each item.

use std::path::Path;
use std::time::SystemTime;

use kernmark_files::files_under;
use kernmark_report::units::{bytes, counted};

use super::runs::{Removal, StoredRun};
use crate::error::{At, Error, Exit, print_diagnostic};
use crate::folders;
use crate::folders::cached::{self, Item, Kind};

const RUNNING: &str = "going, so kept";

pub struct Line {
    kind: &'static str,
    path: String,
    bytes: u64,
    modified: SystemTime,
    state: String,
    is_removed: bool,
}

impl Line {
    fn new(kind: &'static str, path: &Path, modified: SystemTime) -> Self {
        let bytes = files_under(path).iter().map(|(_, metadata)| metadata.len()).sum();
        Self { kind, path: path.display().to_string(), bytes, modified, state: String::new(), is_removed: false }
    }

    pub fn cells(&self) -> [String; 5] {
        let age = match self.modified.elapsed().unwrap_or_default().as_secs() / 60 {
            minutes @ ..60 => counted(minutes, "minute"),
            minutes @ 60..1440 => counted(minutes / 60, "hour"),
            minutes => counted(minutes / 1440, "day"),
        };
        [self.kind.into(), bytes(self.bytes), age, self.path.clone(), self.state.clone()]
    }
}

/// An item that can't be removed sets the exit status, and doesn't stop the removal of the others.
pub struct Cleaner {
    is_dry_run: bool,
    pub lines: Vec<Line>,
    pub exit: Exit,
}

impl Cleaner {
    pub fn new(is_dry_run: bool) -> Self {
        Self { is_dry_run, lines: Vec::new(), exit: Exit::Success }
    }

    pub fn removed_bytes(&self) -> u64 {
        self.lines.iter().filter(|line| line.is_removed).map(|line| line.bytes).sum()
    }

    pub fn kept_bytes(&self) -> u64 {
        self.lines.iter().filter(|line| !line.is_removed).map(|line| line.bytes).sum()
    }

    pub fn visit_run(&mut self, run: &StoredRun, is_unwanted: bool) {
        let mut line = Line::new("run", &run.folder, run.modified);
        if run.is_running() {
            line.state = RUNNING.into();
        } else if is_unwanted && self.is_dry_run {
            self.mark_removed(&mut line);
        } else if is_unwanted {
            self.remove_run(run, &mut line);
        }
        self.lines.push(line);
    }

    /// All binaries share one line.
    pub fn visit_binaries(&mut self, are_unwanted: bool) {
        let binaries = cached::binaries();
        let Some(newest) = binaries.last() else { return };
        let mut line = Line::new("binaries", &newest.path, newest.modified);
        line.path = newest.path.with_file_name("").display().to_string();
        line.bytes = binaries.iter().filter_map(|binary| binary.path.metadata().ok()).map(|file| file.len()).sum();
        if are_unwanted {
            self.remove_items(&binaries, &mut line);
        }
        self.lines.push(line);
    }

    pub fn visit_cached(&mut self, item: &Item, is_unwanted: bool) {
        let kind = match item.kind {
            Kind::Binary => "binary",
            Kind::StockKernels => "stock kernels",
            Kind::Ceilings => "ceilings",
            Kind::Revision => "revision",
            Kind::Temporary => "temporary",
        };
        let mut line = Line::new(kind, &item.path, item.modified);
        if let Some(reason) = item.reason_to_keep() {
            line.state = format!("{reason}, so kept");
        } else if is_unwanted {
            self.remove_items(std::slice::from_ref(item), &mut line);
        }
        self.lines.push(line);
    }

    /// A database sums up many runs, and can't be made again once they are gone. So databases are only listed.
    pub fn visit_databases(&mut self) {
        let Some(entries) = folders::databases_path().and_then(|folder| folder.read_dir().ok()) else { return };
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        for path in paths.iter().filter(|path| path.is_file() && !kernmark_text::has_extension(path, &["lock"])) {
            let modified = path.metadata().and_then(|metadata| metadata.modified()).unwrap_or(SystemTime::now());
            self.lines.push(Line { state: "never removed".into(), ..Line::new("database", path, modified) });
        }
    }

    fn remove_run(&mut self, run: &StoredRun, line: &mut Line) {
        match run.remove() {
            Ok(Removal::StillRunning) => line.state = RUNNING.into(),
            Ok(Removal::Done { kept_files: 0 }) => self.mark_removed(line),
            Ok(Removal::Done { kept_files }) => {
                let mut rest = Line::new("yours", &run.folder, run.modified);
                rest.state = format!("kept {} that kernmark didn't write", counted(kept_files as u64, "file"));
                line.bytes = line.bytes.saturating_sub(rest.bytes);
                self.mark_removed(line);
                self.lines.push(rest);
            }
            Err(error) => self.report_error(&error),
        }
    }

    /// Tries to remove all items, and reports only the first error.
    fn remove_items(&mut self, items: &[Item], line: &mut Line) {
        let mut first_error = None;
        if !self.is_dry_run {
            for item in items {
                if let Err(error) = item.remove().at(item.path.display()) {
                    first_error.get_or_insert(error);
                }
            }
        }
        match first_error {
            Some(error) => self.report_error(&error),
            None => self.mark_removed(line),
        }
    }

    fn mark_removed(&self, line: &mut Line) {
        line.is_removed = true;
        line.state = if self.is_dry_run { "would be removed" } else { "removed" }.into();
    }

    fn report_error(&mut self, error: &Error) {
        print_diagnostic("error", error);
        self.exit.raise(Exit::of(error));
    }
}
