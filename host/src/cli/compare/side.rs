//! What a comparison needs of one run.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use kernmark_plugin_api::{Row, Run, Status};

use super::noise::{Scatter, Timing};
use crate::error::{Result, bail_input};
use crate::journal::JournalIndex;
use crate::journal::replay::final_rows;

/// What is kept of a row.
pub struct Entry {
    pub name: String,
    pub status: Status,
    pub reason: String,
    pub timing: Option<Timing>,
    pub is_contended: bool,
}

/// A problem's solutions by their names, without those that were skipped.
#[derive(Default)]
pub struct Solutions {
    pub entries: IndexMap<String, Entry>,
    winner: Option<String>,
}

/// The last pass of a run.
pub struct Side {
    pub run: Run,
    pub is_whole: bool,
    pub problems: IndexMap<String, Solutions>,
    pub scatter: Scatter,
    methods: Methods,
}

/// How the winners were timed and checked.
#[derive(Default)]
struct Methods {
    timers: BTreeSet<String>,
    caches: BTreeSet<String>,
    validators: BTreeSet<String>,
    validator_options: BTreeSet<String>,
}

impl Entry {
    fn of(row: &Row) -> Self {
        Self {
            name: row.solution.name.to_string(),
            status: row.status,
            reason: kernmark_report::first_line(&row.reason).into(),
            timing: Timing::of(row),
            is_contended: row.values.flag("contended"),
        }
    }
}

impl Solutions {
    fn of(rows: &[Row]) -> Self {
        let entries = rows.iter().filter(|row| row.status != Status::Skipped).map(Entry::of);
        Self {
            entries: entries.map(|entry| (entry.name.clone(), entry)).collect(),
            winner: rows.iter().find(|row| row.winner).map(|row| row.solution.name.to_string()),
        }
    }

    pub fn winner(&self) -> Option<&Entry> {
        self.entries.get(self.winner.as_ref()?)
    }
}

impl Methods {
    fn add(&mut self, winner: &Row) {
        self.timers.extend(winner.values.text("timer").map(Into::into));
        self.caches.extend(winner.values.text("cache").map(Into::into));
        self.validators.extend(winner.verdicts.iter().map(|verdict| verdict.validator.to_string()));
        self.validator_options.extend(winner.values.text("validator_options").map(Into::into));
    }
}

impl Side {
    pub fn read(path: &Path) -> Result<Self> {
        let archive = JournalIndex::of_run(path)?;
        let pass = archive.passes.last().expect("a run has a pass");
        if pass.run.values.flag("once") {
            bail_input!("{} has no times; run it again without --once", path.display());
        }
        let mut problems = IndexMap::new();
        let mut methods = Methods::default();
        for (key, records) in &pass.problems {
            let (rows, _) = final_rows(&archive, records, |_| ())?;
            rows.iter().filter(|row| row.winner).for_each(|winner| methods.add(winner));
            problems.insert(key.clone(), Solutions::of(&rows));
        }
        let entries = problems.values().flat_map(|solutions| solutions.entries.values());
        let scatter = Scatter::of(entries.filter_map(|entry| entry.timing));
        Ok(Self { run: pass.run.clone(), is_whole: archive.exit.is_some(), problems, scatter, methods })
    }

    /// What has to agree for times to be comparable.
    pub fn conditions(&self) -> [(&str, String); 8] {
        let of_device = |key| self.run.device.values.text(key).unwrap_or("none").to_owned();
        let list = |names: &BTreeSet<String>| {
            if names.is_empty() { "none".into() } else { names.iter().cloned().collect::<Vec<_>>().join(" and ") }
        };
        [
            ("devices", self.run.device.name.to_string()),
            ("drivers", of_device("driver")),
            ("compilers", of_device("compiler")),
            ("timers", list(&self.methods.timers)),
            ("caches", list(&self.methods.caches)),
            ("validators", list(&self.methods.validators)),
            ("validators' options", list(&self.methods.validator_options)),
            ("launches in a sample", self.run.values.unsigned("enqueues").unwrap_or(1).to_string()),
        ]
    }
}
