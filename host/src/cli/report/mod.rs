//! `kernmark report` replays a journal through any reporters. It needs no device.

mod drafts;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use drafts::Drafts;

use crate::cli::args::ChainArgs;
use crate::error::{At, Error, Exit, Result, print_diagnostic};
use crate::journal::{self, JournalIndex, replay};
use crate::plugins::reporters::Reporters;
use crate::plugins::{Chain, ConfiguredPlugin, Kind, Registry};

#[derive(clap::Args)]
pub struct Options {
    /// A run's folder, or its journal
    run: PathBuf,
    #[command(flatten)]
    chain: ChainArgs,
    /// The folder for the reports [default: the run's folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<Exit> {
        let chain = self.chain.build(registry)?;
        let journal_file = std::path::absolute(journal::file_of(&self.run))?;
        // This comes before the reading, or a run that ends in between would have its reports replaced by partial ones.
        let is_running = is_being_written(&journal_file);
        let journal = JournalIndex::of_run(&self.run)?;
        let own_folder = journal_file.with_file_name("");
        let out = self.out.as_ref().unwrap_or(&own_folder);
        fs::create_dir_all(out).map_err(Error::input).at(out.display())?;
        let is_own_folder = out.canonicalize()? == own_folder.canonicalize()?;

        let report = Report { reporters: choose_reporters(&chain)?, chain, journal, out };
        if is_running && is_own_folder {
            report.write_beside_running_run()
        } else if self.out.is_none() {
            report.write_in_own_folder()
        } else {
            report.replay(|_| out)
        }
    }
}

fn is_being_written(journal: &Path) -> bool {
    journal.is_file()
        && File::open(journal).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Looking at an old run must not record it again, so a database is left out unless this command asks for it.
fn choose_reporters(chain: &Chain) -> Result<Vec<ConfiguredPlugin>> {
    let databases = chain.plugins(Kind::Database)?;
    let mut reporters = chain.plugins(Kind::Reporter)?;
    for ConfiguredPlugin { name, .. } in &databases {
        if chain.is_site_or_user_default(name) && reporters.iter().any(|reporter| reporter.name == *name) {
            reporters.retain(|reporter| reporter.name != *name);
            print_diagnostic("note", format_args!("`{name}` is left out; -p {name} records this run in its database"));
        }
    }
    Ok(reporters)
}

struct Report<'a> {
    chain: Chain,
    reporters: Vec<ConfiguredPlugin>,
    journal: JournalIndex,
    out: &'a Path,
}

impl Report<'_> {
    /// The reporters that this command didn't ask for only add the files that are missing.
    fn write_in_own_folder(&self) -> Result<Exit> {
        if self.reporters.iter().all(|reporter| self.is_requested(reporter)) {
            return self.replay(|_| self.out);
        }
        let drafts = Drafts::new()?;
        let exit = self.replay(|reporter| if self.is_requested(reporter) { self.out } else { drafts.path() })?;
        drafts.copy_missing(self.out)?;
        Ok(exit)
    }

    /// A running run keeps its own reports up to date, so what the same reporters write here is thrown away.
    fn write_beside_running_run(&self) -> Result<Exit> {
        let drafts = Drafts::new()?;
        let exit = self.replay(|reporter| {
            if self.is_requested(reporter) && !self.is_used_by_run(reporter) { self.out } else { drafts.path() }
        })?;
        let names = drafts.names();
        if !names.is_empty() {
            let names = names.join(", ");
            let message = format!("the run is going, so these are left to it: {names}; --out DIR writes a copy");
            print_diagnostic("note", message);
        }
        Ok(exit)
    }

    fn replay<'a>(&self, folder_of: impl Fn(&ConfiguredPlugin) -> &'a Path) -> Result<Exit> {
        let reporters = Reporters::in_folders(self.chain.registry(), self.reporters.clone(), folder_of)?;
        replay::whole_run(reporters, &self.journal)
    }

    fn is_requested(&self, reporter: &ConfiguredPlugin) -> bool {
        !self.chain.is_site_or_user_default(&reporter.name)
    }

    fn is_used_by_run(&self, reporter: &ConfiguredPlugin) -> bool {
        let header = self.journal.passes.last().and_then(|pass| pass.progress.header.as_ref());
        let Some(plugins) = header.and_then(|header| header.chain.as_array()) else { return false };
        plugins.iter().any(|plugin| plugin["name"] == reporter.name)
    }
}
