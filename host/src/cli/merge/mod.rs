//! `kernmark merge`.

mod runs;

use std::path::PathBuf;

use kernmark_text::has_extension;

use crate::cli::args::ChainArgs;
use crate::error::{Exit, Fault, Result, bail_input};
use crate::journal;
use crate::plugins::Registry;
use crate::plugins::database::Database;

#[derive(clap::Args)]
pub struct Options {
    /// The runs' folders or the databases to merge, all from one kind of device.
    /// Where they disagree, the last one counts
    #[arg(value_name = "RUN|DB", required = true)]
    sources: Vec<PathBuf>,
    /// The folder for the merged run, or the database to add to. Either is created if need be
    #[arg(long, value_name = "DIR|DB")]
    out: PathBuf,
    /// Merge into a folder that already has a merged run, for example after a late shard has finished
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    chain: ChainArgs,
}

const RUN_TO_DATABASE: &str = "a run's results go into a database with `kernmark report RUN -p find-db:path=DB`";

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<Exit> {
        // A run's folder may hold a database too, and then `--out` shows which of the two is meant.
        let is_out_a_database = self.out.is_file() || has_extension(&self.out, &["txt"]);
        if self.has_run() && !is_out_a_database { self.merge_runs(registry) } else { self.merge_databases(registry) }
    }

    fn has_run(&self) -> bool {
        self.sources.iter().any(|path| journal::is_run(path))
    }

    fn merge_runs(&self, registry: &'static Registry) -> Result<Exit> {
        if let Some(database) = self.sources.iter().find(|path| has_extension(path, &["txt"])) {
            bail_input!("{}: a database can't be merged into a run; {RUN_TO_DATABASE}", database.display());
        }
        runs::merge(&self.sources, &self.chain.build(registry)?, &self.out, self.resume)
    }

    fn merge_databases(&self, registry: &'static Registry) -> Result<Exit> {
        let has_run = self.has_run();
        if self.resume {
            bail_input!("--resume is for merging runs into a folder, and these are databases; leave it out");
        }
        let mut database = Database::of_command(registry, self.chain.options())?;
        let merged = database.merge(&self.sources, &self.out);
        database.notes.print();
        match merged {
            Err(error) if has_run && error.fault == Fault::Input => bail_input!("{error}; {RUN_TO_DATABASE}"),
            merged => merged.map(|()| Exit::Success),
        }
    }
}
