//! The records of a database or of a run.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use kernmark_plugin_api::provenance::{self, Provenance};
use kernmark_plugin_api::{Status, Timing, Values};

use super::kernels::Origin;
use super::run::Run;
use crate::error::{Result, print_diagnostic};
use crate::plugins::database::Database;
use crate::plugins::{ChainOptions, Registry};

pub struct Record<'a> {
    pub key: &'a str,
    pub timings: &'a [Timing<'a>],
    /// A database holds only solutions that have passed.
    pub status: Status,
    provenance: Option<&'a Provenance>,
}

impl Record<'_> {
    /// Gives what a database has stored about a result besides its time.
    pub fn values(&self, solver: &str) -> Option<&Values> {
        self.provenance?.results.iter().find(|result| result.0 == solver).map(|result| &result.1)
    }

    pub fn origin(&self, solver: &str) -> Option<Origin> {
        Some(Origin { device: self.provenance?.device.clone(), values: self.values(solver)?.clone(), recipe: None })
    }
}

/// Gives `take` at least the records of these keys, or all if there are none.
pub fn read(
    path: &Path,
    run: Option<&Run>,
    registry: &'static Registry,
    chain: ChainOptions,
    keys: &[&str],
    mut take: impl FnMut(&Record) -> Result<()>,
) -> Result<()> {
    if let Some(run) = run {
        return run.read(|key, timings, status| take(&Record { key, timings, status, provenance: None }));
    }
    let mut database = Database::of_command(registry, chain)?;
    let received = database.provenance.clone();
    let mut by_key = HashMap::new();
    let only_key = if let [key] = keys { Some(*key) } else { None };
    let read = database.read(path, only_key, |key, timings| {
        for provenance in received.take() {
            by_key.insert(provenance.key.to_string(), provenance);
        }
        take(&Record { key, timings, status: Status::Passed, provenance: by_key.get(key) })
    });
    database.notes.print();
    mention_other_conditions(by_key.into_values().chain(received.take()), keys);
    read
}

/// Prints a note if one of the problems also has a record that was measured under other conditions.
fn mention_other_conditions(records: impl Iterator<Item = Provenance>, problems: &[&str]) {
    let problems: HashSet<_> = problems.iter().copied().collect();
    let has_passed = |values: &Values| values.text(provenance::STATUS) == Some(Status::Passed.name());
    let others = records
        .filter(|record| record.key != record.problem && problems.contains(record.problem.as_str()))
        .filter(|record| record.results.iter().any(|result| has_passed(&result.1)));
    if let Some(key) = others.map(|record| record.key).min() {
        let cause = "results from other devices, flags or precisions have records of their own";
        print_diagnostic("note", format_args!("{cause}, under keys such as {key}"));
    }
}
