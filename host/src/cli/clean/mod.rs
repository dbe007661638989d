//! `kernmark clean`: lists what kernmark has stored on its own, and removes some of it on request.

mod runs;

use std::path::Path;
use std::time::{Duration, SystemTime};

use kernmark_files::files_under;
use kernmark_report::units::counted;
use runs::StoredRun;

use super::{say, say_table};
use crate::error::{At, Error, Exit, Result, bytes};
use crate::folders;
use crate::folders::cached::{self, DAY, Item, Kind};

#[derive(clap::Args)]
pub struct Options {
    /// Remove the runs that ended longer ago, such as 30d or 12h
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Option<Duration>,
    /// Remove all runs but the newest N; with --older-than, only the old ones among them
    #[arg(long, value_name = "N")]
    keep_last: Option<usize>,
    /// Empty the cache: binaries, stock kernels and ceilings, which are made again when they are needed
    #[arg(long)]
    cache: bool,
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

fn age(text: &str) -> Result<Duration, &'static str> {
    let of_unit = |(suffix, unit): (char, Duration)| unit.checked_mul(text.strip_suffix(suffix)?.parse().ok()?);
    [('d', DAY), ('h', DAY / 24)].into_iter().find_map(of_unit).ok_or("expected days or hours, such as 30d or 12h")
}

/// A line of the listing.
struct Line {
    kind: &'static str,
    place: String,
    bytes: u64,
    modified: SystemTime,
    state: String,
    is_removed: bool,
}

impl Line {
    fn new(kind: &'static str, path: &Path, modified: SystemTime) -> Self {
        let bytes = files_under(path).iter().map(|(_, metadata)| metadata.len()).sum();
        Self { kind, place: path.display().to_string(), bytes, modified, state: String::new(), is_removed: false }
    }

    fn cells(&self) -> [String; 5] {
        let age = match self.modified.elapsed().unwrap_or_default().as_secs() / 60 {
            minutes @ ..60 => counted(minutes, "minute"),
            minutes @ 60..1440 => counted(minutes / 60, "hour"),
            minutes => counted(minutes / 1440, "day"),
        };
        [self.kind.into(), bytes(self.bytes), age, self.place.clone(), self.state.clone()]
    }
}

/// The listing so far. What can't be removed doesn't stop the rest.
struct Cleaner {
    is_dry_run: bool,
    lines: Vec<Line>,
    exit: Exit,
}

impl Options {
    pub fn run(self) -> Result<Exit> {
        let mut cleaner = Cleaner { is_dry_run: self.dry_run, lines: Vec::new(), exit: Exit::Success };
        let runs = runs::list();
        for (index, run) in runs.iter().enumerate() {
            cleaner.run(run, self.removes(run, runs.len() - 1 - index));
        }
        cleaner.binaries(self.cache);
        cached::items().iter().for_each(|item| cleaner.cached(item, self.cache));
        cleaner.databases();
        if cleaner.lines.is_empty() {
            return say("kernmark has stored nothing on its own.").map(|()| Exit::Success);
        }
        say_table(["what", "size", "age", "place", ""], cleaner.lines.iter().map(Line::cells))?;
        say(format_args!("\n{}", self.summary(&cleaner.lines)))?;
        Ok(cleaner.exit)
    }

    fn prunes_runs(&self) -> bool {
        self.older_than.is_some() || self.keep_last.is_some()
    }

    fn removes(&self, run: &StoredRun, newer_runs: usize) -> bool {
        let is_old = self.older_than.is_none_or(|age| run.modified.elapsed().unwrap_or_default() >= age);
        self.prunes_runs() && is_old && newer_runs >= self.keep_last.unwrap_or(0)
    }

    fn summary(&self, lines: &[Line]) -> String {
        let size = |is_removed| bytes(lines.iter().filter(|it| it.is_removed == is_removed).map(|it| it.bytes).sum());
        if !self.prunes_runs() && !self.cache {
            let flags = "--older-than AGE or --keep-last N removes runs, and --cache empties the cache";
            format!("{} in all. Nothing was removed: {flags}.", size(false))
        } else if self.dry_run {
            format!("{} would be removed, and {} would stay.", size(true), size(false))
        } else {
            format!("Removed {}, and kept {}.", size(true), size(false))
        }
    }
}

impl Cleaner {
    fn run(&mut self, run: &StoredRun, is_unwanted: bool) {
        const GOING: &str = "going, so kept";
        let mut line = Line::new("run", &run.folder, run.modified);
        if run.is_going() {
            line.state = GOING.into();
        } else if is_unwanted && self.is_dry_run {
            self.mark_removed(&mut line);
        } else if is_unwanted {
            match run.remove() {
                Ok(None) => line.state = GOING.into(),
                Ok(Some(0)) => self.mark_removed(&mut line),
                Ok(Some(others)) => {
                    let mut rest = Line::new("yours", &run.folder, run.modified);
                    rest.state = format!("kept {} that kernmark didn't write", counted(others as u64, "file"));
                    line.bytes = line.bytes.saturating_sub(rest.bytes);
                    self.mark_removed(&mut line);
                    self.lines.push(rest);
                }
                Err(error) => self.complain(&error),
            }
        }
        self.lines.push(line);
    }

    /// They get one line together.
    fn binaries(&mut self, is_unwanted: bool) {
        let binaries = cached::binaries();
        let Some(newest) = binaries.last() else { return };
        let mut line = Line::new("binaries", &newest.path, newest.modified);
        line.place = newest.path.with_file_name("").display().to_string();
        line.bytes = binaries.iter().filter_map(|binary| binary.path.metadata().ok()).map(|it| it.len()).sum();
        if is_unwanted {
            self.remove(&binaries, &mut line);
        }
        self.lines.push(line);
    }

    fn cached(&mut self, item: &Item, is_unwanted: bool) {
        let kind = match item.kind {
            Kind::Binary => "binary",
            Kind::StockKernels => "stock kernels",
            Kind::Ceilings => "ceilings",
            Kind::Temporary => "temporary",
        };
        let mut line = Line::new(kind, &item.path, item.modified);
        match item.hindrance() {
            Some(hindrance) => line.state = format!("{hindrance}, so kept"),
            None if is_unwanted => self.remove(std::slice::from_ref(item), &mut line),
            None => {}
        }
        self.lines.push(line);
    }

    /// A database sums up many runs, and can't be made again once they are gone. So it is only listed.
    fn databases(&mut self) {
        let entries = folders::databases_path().and_then(|folder| folder.read_dir().ok());
        let mut paths: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        for path in paths.iter().filter(|path| path.is_file() && !kernmark_text::has_extension(path, &["lock"])) {
            let modified = path.metadata().and_then(|metadata| metadata.modified()).unwrap_or(SystemTime::now());
            self.lines.push(Line { state: "never removed".into(), ..Line::new("database", path, modified) });
        }
    }

    fn remove(&mut self, items: &[Item], line: &mut Line) {
        let remove = |item: &Item| if self.is_dry_run { Ok(()) } else { item.remove().at(item.path.display()) };
        let errors: Vec<_> = items.iter().filter_map(|item| remove(item).err()).collect();
        match errors.first() {
            Some(error) => self.complain(error),
            None => self.mark_removed(line),
        }
    }

    fn mark_removed(&self, line: &mut Line) {
        line.is_removed = true;
        line.state = if self.is_dry_run { "would be removed" } else { "removed" }.into();
    }

    fn complain(&mut self, error: &Error) {
        crate::error::print_diagnostic("error", error);
        self.exit.raise(Exit::of(error));
    }
}
