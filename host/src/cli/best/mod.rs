//! `kernmark best` gives the fastest solution that a database or a run has for each problem.

mod description;
mod export;
mod kernels;
mod lookup;
mod run;
mod store;

use std::path::{Path, PathBuf};

use kernels::Kernels;
use kernmark_plugin_api::Problem;
use lookup::Lookup;
use run::Run;

use super::args::ChainArgs;
use super::values;
use crate::error::{Exit, Result, bail_input};
use crate::plugins::Registry;

#[derive(clap::Args)]
pub struct Options {
    /// A database, a folder with a database, a run's folder, or a journal
    db: PathBuf,
    /// A problem's key, a problem such as gemm:m=4096,n=4096,k=4096,type=bf16, or an input file [default: all problems]
    key: Option<String>,
    /// Leave out the solutions that need more workspace than this, such as 0 or 32MiB
    #[arg(long, value_name = "BYTES", value_parser = values::size)]
    max_workspace: Option<u64>,
    /// A kernel file that was given to `kernmark run` with -k
    #[arg(short, long = "kernel", value_name = "FILE")]
    kernels: Vec<String>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainArgs,
    #[command(flatten)]
    export: export::Options,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<Exit> {
        let run = Run::open(&self.db)?;
        let needs_problems = self.export.is_requested() && run.is_none();
        let problems = self.read_problems(registry, needs_problems)?;
        let keys = self.keys(&problems);
        // A run's answer is about that run, but a database's answer has to be a solution that still exists.
        let checks_kernels = run.is_none() && !problems.is_empty();
        let kernels = if checks_kernels { Some(self.load_kernels(registry, problems.iter())?) } else { None };

        let mut lookup = Lookup::new(&self, &keys, &problems, run.as_ref(), kernels.as_ref());
        let read =
            store::read(&self.db, run.as_ref(), registry, self.chain.options(), &keys, |record| lookup.answer(record));
        lookup.flush()?;
        read?;
        let exit = lookup.report_unanswered();

        let winners = lookup.into_winners();
        if winners.is_empty() {
            return Ok(exit);
        }
        let kernels = match kernels {
            Some(kernels) => kernels,
            None => self.load_kernels(registry, winners.iter().map(|winner| &winner.problem))?,
        };
        Ok(exit.max(self.export.export(&winners, run.as_ref(), &kernels)?))
    }

    /// Reads the problems that `KEY` describes. A plain key gives no problem unless one is needed.
    fn read_problems(&self, registry: &'static Registry, are_needed: bool) -> Result<Vec<Problem>> {
        let read = |input: &str| crate::problems::read_distinct(&[input.into()], &self.chain.build(registry)?);
        let problems = match &self.key {
            // No key has a colon, so a colon means an inline problem.
            Some(input) if input.contains(':') || Path::new(input).is_file() => read(input)?,
            // Only some operations' keys can be turned back into problems.
            Some(key) if are_needed => read(key).unwrap_or_default(),
            _ => Vec::new(),
        };
        if are_needed && problems.is_empty() {
            bail_input!(
                "a database has only the keys of problems; to export, give the problem inline or by its input file"
            );
        }
        Ok(problems)
    }

    /// Lists the keys to look up. An empty list means all keys.
    fn keys<'a>(&'a self, problems: &'a [Problem]) -> Vec<&'a str> {
        match &self.key {
            Some(key) if problems.is_empty() => vec![key],
            _ => problems.iter().map(|problem| problem.key.as_str()).collect(),
        }
    }

    fn load_kernels<'a>(
        &self,
        registry: &'static Registry,
        problems: impl Iterator<Item = &'a Problem> + Clone,
    ) -> Result<Kernels> {
        Kernels::new(&self.kernels, problems, &self.chain.build(registry)?)
    }
}
