//! `FILE.provenance`, which holds what MIOpen's format has no room for. Each line is one record as a JSON object.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use indexmap::IndexMap;
use kernmark_plugin_api::provenance::{self, Provenance};
use kernmark_plugin_api::{DeviceInfo, Error, Result, Status, Values};
use serde::{Deserialize, Serialize};

use crate::item::Item;
use crate::{store, text};

/// The key, among a result's values, of its item's time. The time shows whether another program has replaced the item.
pub const TIME_MS: &str = "time_ms";

/// The results of one problem, on one kind of device and under one set of conditions.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub problem: String,
    pub key: String,
    /// Empty for a run with the default flags.
    pub conditions: String,
    pub device: DeviceInfo,
    /// The outcome of each solver.
    pub results: IndexMap<String, Outcome>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Outcome {
    pub values: Values,
    /// The solver's item in the database, if the solver has passed.
    #[serde(skip)]
    pub item: Option<String>,
}

impl Outcome {
    pub fn text(&self, key: &str) -> &str {
        self.values.text(key).unwrap_or_default()
    }

    pub fn is_failure(&self) -> bool {
        let harmless = [Status::Passed, Status::Unchecked, Status::Skipped];
        harmless.iter().all(|status| status.name() != self.text(provenance::STATUS))
    }

    pub fn is_older_than(&self, other: &Self) -> bool {
        // A solution that fails in the race has passed before, and keeps that time stamp. So a failure counts as later.
        let order = |outcome: &Self| (outcome.values.unsigned(provenance::MEASURED_MS), outcome.is_failure());
        order(self) < order(other)
    }
}

impl Record {
    pub fn for_host(&self) -> Provenance {
        let results =
            self.results.iter().map(|(solver, outcome)| (solver.as_str().into(), outcome.values.clone()).into());
        Provenance {
            key: self.key.as_str().into(),
            problem: self.problem.as_str().into(),
            device: self.device.clone(),
            results: results.collect(),
        }
    }

    /// Keeps only the results that agree with the record's items, which a user or another program may have changed.
    fn reconcile<'a>(&mut self, items: impl Iterator<Item = &'a str>) {
        let mut by_solver = HashMap::default();
        for text in items {
            let Ok(item) = Item::parse(text) else { continue };
            by_solver.entry(item.timing.solver.as_str()).or_insert((text, item.timing.time_ms));
        }
        self.results.retain(|solver, outcome| {
            let (item, time_ms) = by_solver.get(solver.as_str()).copied().unzip();
            outcome.item = item.map(Into::into);
            outcome.values.float(TIME_MS) == time_ms
        });
    }
}

/// The file's contents.
#[derive(Default)]
pub struct File {
    /// The records that were asked for, by problem.
    pub records: IndexMap<String, Vec<Record>>,
    /// The other lines, as they were written.
    rest: Vec<u8>,
}

pub fn path_of(database: &Path) -> Result<PathBuf> {
    Ok(kernmark_files::follow_links(database)?.with_added_extension("provenance"))
}

/// Reads a database's provenance file. The result is empty if there is no such file.
pub fn load(database: &Path) -> Result<Vec<u8>> {
    let path = path_of(database)?;
    if path.exists() { store::load(&path) } else { Ok(Vec::new()) }
}

/// Writes a database's provenance file, with the same permissions as the database.
pub fn save(database: &Path, contents: &[u8]) -> Result<()> {
    let path = path_of(database)?;
    if let Ok(model) = fs::metadata(database) {
        kernmark_files::create_shared(&path, &model).map_err(|error| Error::from(error).at(path.display()))?;
        // The database's mode may have changed since this file was created. Only this file's owner can follow suit.
        let _ = fs::set_permissions(&path, model.permissions());
    }
    kernmark_files::replace(&path, contents)
}

impl File {
    /// Parses the records that `is_wanted` selects by problem and key, and reconciles them with the database.
    pub fn parse(contents: &[u8], database: &[u8], is_wanted: impl Fn(&str, &str) -> bool) -> Self {
        let mut file = Self::default();
        let mut wanted = IndexMap::new();
        for (_, line) in text::lines(contents) {
            if let Some(record) = parse_if_wanted(line, &is_wanted) {
                wanted.insert(record.key.clone(), record);
            } else {
                text::push_line(&mut file.rest, line);
            }
        }
        if wanted.is_empty() {
            return file;
        }
        let mut items_by_key = HashMap::default();
        for (key, items) in text::records(database).filter(|(key, _)| wanted.contains_key(*key)) {
            items_by_key.entry(key).or_insert(items);
        }
        for (key, mut record) in wanted {
            record.reconcile(items_by_key.remove(key.as_str()).into_iter().flatten());
            if !record.results.is_empty() {
                file.records.entry(record.problem.clone()).or_default().push(record);
            }
        }
        file
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut contents = self.rest.clone();
        for record in self.records.values().flatten().filter(|record| !record.results.is_empty()) {
            serde_json::to_writer(&mut contents, record).expect("a record serialises");
            contents.push(b'\n');
        }
        contents
    }
}

/// Parses a line in full only if its problem and key are wanted, since most lines aren't.
fn parse_if_wanted(line: &[u8], is_wanted: impl Fn(&str, &str) -> bool) -> Option<Record> {
    #[derive(Deserialize)]
    struct Head {
        problem: String,
        key: String,
    }
    let head: Head = serde_json::from_slice(line).ok()?;
    if is_wanted(&head.problem, &head.key) { serde_json::from_slice(line).ok() } else { None }
}
