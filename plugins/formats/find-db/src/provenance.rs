//! `FILE.provenance`: what MIOpen's format has no room for. It has a JSON object on a line for each record.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use indexmap::IndexMap;
use kernmark_plugin_api::provenance::{self, Provenance};
use kernmark_plugin_api::{DeviceInfo, Error, Result, Status, Values};
use serde::{Deserialize, Serialize};

use crate::item::Item;
use crate::{store, text};

/// Among a result's values, the time of its item. It shows whether another program has replaced that item since.
pub const TIME_MS: &str = "time_ms";

/// The results of one problem, on one kind of device and under one set of conditions.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub problem: String,
    pub key: String,
    /// Empty for a run with the default flags.
    pub conditions: String,
    pub device: DeviceInfo,
    /// By solver.
    pub results: IndexMap<String, Outcome>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Outcome {
    pub values: Values,
    /// Its text in the database, if it has passed.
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
        // A solution that fails in the race does so after it has passed, but keeps that time.
        let age = |it: &Self| (it.values.unsigned(provenance::MEASURED_MS), it.is_failure());
        age(self) < age(other)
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

    /// Keeps only what agrees with the record's items. A user or another program may have changed those.
    fn reconcile<'a>(&mut self, items: impl Iterator<Item = &'a str>) {
        let mut found = HashMap::default();
        for (text, item) in items.filter_map(|text| Some((text, Item::parse(text).ok()?))) {
            found.entry(item.timing.solver.as_str()).or_insert((text, item.timing.time_ms));
        }
        self.results.retain(|solver, outcome| {
            let (item, time_ms) = found.get(solver.as_str()).copied().unzip();
            outcome.item = item.map(Into::into);
            outcome.values.float(TIME_MS) == time_ms
        });
    }
}

/// The file's contents.
#[derive(Default)]
pub struct File {
    /// Those that were asked for, by their problem.
    pub records: IndexMap<String, Vec<Record>>,
    /// The other lines, as they were written.
    rest: Vec<u8>,
}

pub fn path_of(database: &Path) -> Result<PathBuf> {
    Ok(kernmark_files::follow_links(database)?.with_added_extension("provenance"))
}

/// Empty if there is no such file.
pub fn load(database: &Path) -> Result<Vec<u8>> {
    let path = path_of(database)?;
    if path.exists() { store::load(&path) } else { Ok(Vec::new()) }
}

/// Whoever may write the database may write this file too.
pub fn save(database: &Path, contents: &[u8]) -> Result<()> {
    let path = path_of(database)?;
    if let Ok(model) = fs::metadata(database) {
        kernmark_files::create_shared(&path, &model).map_err(|error| Error::from(error).at(path.display()))?;
        // The database's mode may have changed since. Only this file's owner can follow that.
        let _ = fs::set_permissions(&path, model.permissions());
    }
    kernmark_files::replace(&path, contents)
}

impl File {
    /// `is_wanted` is asked with each record's problem and key.
    pub fn parse(contents: &[u8], database: &[u8], is_wanted: impl Fn(&str, &str) -> bool) -> Self {
        #[derive(Deserialize)]
        struct Head {
            problem: String,
            key: String,
        }
        let mut file = Self::default();
        let mut wanted = IndexMap::new();
        for (_, line) in text::lines(contents) {
            let head = serde_json::from_slice::<Head>(line).ok().filter(|head| is_wanted(&head.problem, &head.key));
            match head.and_then(|_| serde_json::from_slice::<Record>(line).ok()) {
                Some(record) => _ = wanted.insert(record.key.clone(), record),
                None => file.rest.extend([line, b"\n"].concat()),
            }
        }
        let mut lines = HashMap::default();
        for (key, items) in text::lines(database).take_while(|_| !wanted.is_empty()).filter_map(|it| text::record(it.1))
        {
            if wanted.contains_key(key) {
                lines.entry(key).or_insert(items);
            }
        }
        for (key, mut record) in wanted {
            record.reconcile(lines.remove(key.as_str()).into_iter().flatten());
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
