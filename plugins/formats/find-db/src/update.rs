//! Where a new result goes in a database, and what it replaces.

use foldhash::{HashMap, HashSet};
use kernmark_plugin_api::provenance::{CODE_HASH, PRECISION, REFERENCE_HASH};
use kernmark_plugin_api::{DeviceInfo, escape_name};

use crate::changes::Changes;
use crate::item::Generation;
use crate::provenance::{File, Outcome, Record};
use crate::text;

/// Where results come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Run,
    Replay,
    Database,
}

impl Origin {
    /// Whether a database keeps its `known` result of a solver, rather than take the `new` one from this origin.
    fn keeps_known(self, new: &Outcome, known: &Outcome) -> bool {
        let is_same_code = [CODE_HASH, REFERENCE_HASH].iter().all(|key| new.text(key) == known.text(key));
        match self {
            // A resumed run may bring an old result, but that result is for the kernel as it is now.
            Self::Run => new.is_older_than(known) && is_same_code,
            Self::Replay => new.is_older_than(known),
            Self::Database => new.is_older_than(known) && (new.is_failure() || known.is_failure()),
        }
    }
}

/// New results on their way into a database and its provenance.
pub struct Update<'a> {
    contents: &'a [u8],
    /// Those of the updated problems that have a record in the database.
    keys: HashSet<&'a str>,
    provenance: File,
    changes: Changes,
    /// The keys of the records that got results which aren't comparable with their problem's main record.
    pub separate_keys: Vec<String>,
}

impl<'a> Update<'a> {
    /// Starts an update in which only these problems get results.
    pub fn new(contents: &'a [u8], provenance: &[u8], problems: &HashSet<&str>) -> Self {
        let provenance = File::parse(provenance, contents, |problem, _| problems.contains(problem));
        let keys = text::keys(contents).filter(|key| problems.contains(key)).collect();
        Self { contents, keys, provenance, changes: Changes::default(), separate_keys: Vec::new() }
    }

    /// The new contents of the database.
    pub fn database(&self, generation: Option<Generation>) -> Vec<u8> {
        self.changes.apply(self.contents, generation)
    }

    /// The new contents of the provenance file.
    pub fn provenance(&self) -> Vec<u8> {
        self.provenance.to_bytes()
    }

    /// Adds a record's results. The record's own key is ignored.
    pub fn add(&mut self, incoming: &Record, origin: Origin) {
        for (solver, outcome) in &incoming.results {
            if outcome.is_failure() {
                self.add_failure(incoming, solver, outcome, origin);
            } else if !self.has_failed_since(incoming, solver, outcome, origin) {
                self.add_result(incoming, &incoming.conditions, solver, outcome.clone(), origin);
            }
        }
    }

    /// Adds another database. Its provenance records decide where the items that they describe go.
    pub fn merge(&mut self, contents: &'a [u8], records: &[Record]) {
        let described = by_key(records);
        let own = by_key(self.provenance.records.values().flatten());
        self.changes.add_database(contents, |key, solver| {
            // An item whose age is unknown must not undo a failure.
            let has_failed = outcome_in(&own, key, solver).is_some_and(Outcome::is_failure);
            outcome_in(&described, key, solver).is_none() && !has_failed
        });
        self.keys.extend(text::keys(contents).filter(|key| !described.contains_key(key)));
        for record in records {
            self.add(record, Origin::Database);
        }
    }

    /// Whether the solver has a failure on this device that overrides the outcome.
    fn has_failed_since(&self, incoming: &Record, solver: &str, outcome: &Outcome, origin: Origin) -> bool {
        let Some(records) = self.provenance.records.get(&incoming.problem) else { return false };
        let on_device = records.iter().filter(|record| is_same_model(&record.device, &incoming.device));
        let mut known = on_device.filter_map(|record| record.results.get(solver));
        known.any(|known| known.is_failure() && origin.keeps_known(outcome, known))
    }

    /// Removes a failed solution from the device's records, under all conditions.
    fn add_failure(&mut self, incoming: &Record, solver: &str, failure: &Outcome, origin: Origin) {
        let own = self.record_for(incoming, &incoming.conditions);
        let records = &mut self.provenance.records[&incoming.problem];
        if records.iter().all(|record| record.key != incoming.problem) {
            self.changes.set(&incoming.problem, solver, None);
        }
        for (index, record) in records.iter_mut().enumerate() {
            let known = record.results.get(solver);
            let keeps_known = known.is_some_and(|known| origin.keeps_known(failure, known));
            if keeps_known || !is_same_model(&record.device, &incoming.device) {
                continue;
            }
            if index == own || known.is_some() {
                record.results.insert(solver.into(), failure.clone());
            }
            self.changes.set(&record.key, solver, None);
        }
    }

    fn add_result(&mut self, incoming: &Record, conditions: &str, solver: &str, new: Outcome, origin: Origin) {
        let index = self.record_for(incoming, conditions);
        let record = &mut self.provenance.records[&incoming.problem][index];
        let old = record.results.get(solver).filter(|old| old.item.is_some()).cloned();
        let with_precision = |outcome: &Outcome| join(conditions, outcome.text(PRECISION));
        match old {
            // If one solver has results in two precisions, the full precision keeps this record.
            Some(old) if new.item.is_some() && old.text(PRECISION) != new.text(PRECISION) => {
                if !new.text(PRECISION).is_empty() {
                    return self.add_result(incoming, &with_precision(&new), solver, new, origin);
                }
                self.add_result(incoming, &with_precision(&old), solver, old, Origin::Replay);
            }
            Some(old) if origin.keeps_known(&new, &old) => return,
            // The same code passed before, and the new result shows no fault in it.
            Some(old) if new.item.is_none() && new.text(CODE_HASH) == old.text(CODE_HASH) => return,
            None if new.item.is_none() => {
                record.results.insert(solver.into(), new);
                return;
            }
            _ => {}
        }
        let record = &mut self.provenance.records[&incoming.problem][index];
        if record.key != record.problem && new.item.is_some() && self.separate_keys.last() != Some(&record.key) {
            self.separate_keys.push(record.key.clone());
        }
        record.device = incoming.device.clone();
        self.changes.set(&record.key, solver, new.item.clone());
        record.results.insert(solver.into(), new);
    }

    /// Finds or adds the record for this device and these conditions. Returns its index among its problem's records.
    fn record_for(&mut self, incoming: &Record, conditions: &str) -> usize {
        let Record { problem, device, .. } = incoming;
        let records = self.provenance.records.entry(problem.clone()).or_default();
        let fits = |record: &Record| is_same_model(&record.device, device) && record.conditions == conditions;
        if let Some(index) = records.iter().position(fits) {
            return index;
        }
        // The main record is the one whose key is the problem's own.
        let key = match records.iter_mut().find(|record| record.key == *problem) {
            // Results without provenance count as taken with the default flags.
            None if conditions.is_empty() || !self.keys.contains(problem.as_str()) => problem.clone(),
            None => separate_key(problem, None, conditions),
            Some(main) if !is_same_model(&main.device, device) => separate_key(problem, Some(device), conditions),
            // Results with the default flags take the problem's own key from any others.
            Some(main) if conditions.is_empty() => {
                move_to_separate_key(main, &mut self.changes);
                problem.clone()
            }
            Some(_) => separate_key(problem, None, conditions),
        };
        records.push(Record {
            problem: problem.clone(),
            key,
            conditions: conditions.into(),
            device: device.clone(),
            results: Default::default(),
        });
        records.len() - 1
    }
}

fn by_key<'a>(records: impl IntoIterator<Item = &'a Record>) -> HashMap<&'a str, &'a Record> {
    records.into_iter().map(|record| (record.key.as_str(), record)).collect()
}

fn outcome_in<'a>(records: &HashMap<&str, &'a Record>, key: &str, solver: &str) -> Option<&'a Outcome> {
    records.get(key)?.results.get(solver)
}

fn is_same_model(a: &DeviceInfo, b: &DeviceInfo) -> bool {
    a.backend == b.backend && a.name == b.name && a.arch == b.arch && a.compute_units == b.compute_units
}

/// Joins two lists of conditions, either of which may be empty.
pub fn join(first: &str, second: &str) -> String {
    if first.is_empty() || second.is_empty() { [first, second].concat() } else { format!("{first}+{second}") }
}

/// Moves a problem's main record, with its items, to a key that names its conditions.
fn move_to_separate_key(main: &mut Record, changes: &mut Changes) {
    main.key = separate_key(&main.problem, None, &main.conditions);
    for (solver, outcome) in main.results.iter().filter(|(_, outcome)| outcome.item.is_some()) {
        changes.set(&main.problem, solver, None);
        changes.set(&main.key, solver, outcome.item.clone());
    }
}

/// The key for results that differ from their problem's main record in device or conditions, such as `KEY@cache-warm`.
fn separate_key(problem: &str, device: Option<&DeviceInfo>, conditions: &str) -> String {
    let device = device.map(|device| format!("{}_{}", device.name.replace(' ', "-"), device.compute_units));
    format!("{problem}@{}", escape_name(&join(&device.unwrap_or_default(), conditions)))
}
