//! `kernmark clean` lists what kernmark has stored on its own, and removes some of it on request.

mod listing;
mod runs;

use std::time::Duration;

use kernmark_report::units::bytes;
use listing::{Cleaner, Line};
use runs::StoredRun;

use super::{print_line, print_table, values};
use crate::error::{Exit, Result};
use crate::folders::cached;

#[derive(clap::Args)]
pub struct Options {
    /// Remove the runs that are older than this, such as 30d or 12h
    #[arg(long, value_name = "AGE", value_parser = values::age)]
    older_than: Option<Duration>,
    /// Remove all runs but the newest N. With --older-than, a run is removed only if it meets both conditions
    #[arg(long, value_name = "N")]
    keep_last: Option<usize>,
    /// Empty the cache of binaries, stock kernels, ceilings and revisions. They are made again when they are needed
    #[arg(long)]
    cache: bool,
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Options {
    pub fn run(self) -> Result<Exit> {
        let mut cleaner = Cleaner::new(self.dry_run);
        let runs = runs::list();
        for (index, run) in runs.iter().enumerate() {
            let newer_runs = runs.len() - 1 - index;
            cleaner.visit_run(run, self.is_unwanted(run, newer_runs));
        }
        cleaner.visit_binaries(self.cache);
        for item in cached::items() {
            cleaner.visit_cached(&item, self.cache);
        }
        cleaner.visit_databases();
        self.print(&cleaner)?;
        Ok(cleaner.exit)
    }

    fn removes_runs(&self) -> bool {
        self.older_than.is_some() || self.keep_last.is_some()
    }

    fn is_unwanted(&self, run: &StoredRun, newer_runs: usize) -> bool {
        let is_old = self.older_than.is_none_or(|age| run.modified.elapsed().unwrap_or_default() >= age);
        self.removes_runs() && is_old && newer_runs >= self.keep_last.unwrap_or(0)
    }

    fn print(&self, cleaner: &Cleaner) -> Result<()> {
        if cleaner.lines.is_empty() {
            return print_line("kernmark has stored nothing on its own.");
        }
        print_table(["what", "size", "age", "place", ""], cleaner.lines.iter().map(Line::cells))?;
        let removed = bytes(cleaner.removed_bytes());
        let kept = bytes(cleaner.kept_bytes());
        if !self.removes_runs() && !self.cache {
            let flags = "--older-than AGE or --keep-last N removes runs, and --cache empties the cache";
            print_line(format_args!("\n{kept} in all. Nothing was removed: {flags}."))
        } else if self.dry_run {
            print_line(format_args!("\n{removed} would be removed, and {kept} would stay."))
        } else {
            print_line(format_args!("\nRemoved {removed}, and kept {kept}."))
        }
    }
}
