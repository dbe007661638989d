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
pub enum Source {
    Run,
    Replay,
    Database,
}

impl Source {
    /// Whether a database keeps what it knows of a solver, rather than take the `new` result.
    fn yields(self, new: &Outcome, known: &Outcome) -> bool {
        let is_same = [CODE_HASH, REFERENCE_HASH].iter().all(|key| new.text(key) == known.text(key));
        match self {
            // A resumed run may bring an old result, but that is of the kernel as it is now.
            Self::Run => new.is_older_than(known) && is_same,
            Self::Replay => new.is_older_than(known),
            Self::Database => new.is_older_than(known) && (new.is_failure() || known.is_failure()),
        }
    }
}

pub struct Update<'a> {
    contents: &'a [u8],
    /// The keys in the database that are those of the problems at hand.
    keys: HashSet<&'a str>,
    provenance: File,
    changes: Changes,
    /// The keys of the records that got results which can't stand beside their problem's first record.
    pub set_apart: Vec<String>,
}

impl<'a> Update<'a> {
    /// Only these problems may get results.
    pub fn new(contents: &'a [u8], provenance: &[u8], problems: &HashSet<&str>) -> Self {
        let provenance = File::parse(provenance, contents, |problem, _| problems.contains(problem));
        let keys = text::keys(contents).filter(|key| problems.contains(key)).collect();
        Self { contents, keys, provenance, changes: Changes::default(), set_apart: Vec::new() }
    }

    /// The database and its provenance.
    pub fn finish(&self, generation: Option<Generation>) -> [Vec<u8>; 2] {
        [self.changes.apply(self.contents, generation), self.provenance.to_bytes()]
    }

    /// Takes in a record's results. Its key doesn't count.
    pub fn add(&mut self, incoming: &Record, source: Source) {
        for (solver, outcome) in &incoming.results {
            if outcome.is_failure() {
                self.add_failure(incoming, solver, outcome, source);
            } else if !self.has_failed_since(incoming, solver, outcome, source) {
                self.add_result(incoming, &incoming.conditions, solver, outcome.clone(), source);
            }
        }
    }

    /// Takes in another database, whose provenance says where each of its items goes.
    pub fn merge(&mut self, contents: &'a [u8], records: &[Record]) {
        let described: HashMap<_, _> = records.iter().map(|record| (record.key.as_str(), record)).collect();
        let own = self.provenance.records.values().flatten();
        let own: HashMap<_, _> = own.map(|record| (record.key.as_str(), record)).collect();
        self.changes.absorb(contents, |key, solver| {
            let [described, own] = [&described, &own].map(|records| records.get(key)?.results.get(solver));
            // An item whose age is unknown must not undo a failure.
            described.is_none() && !own.is_some_and(Outcome::is_failure)
        });
        self.keys.extend(text::keys(contents).filter(|key| !described.contains_key(key)));
        records.iter().for_each(|record| self.add(record, Source::Database));
    }

    fn has_failed_since(&self, incoming: &Record, solver: &str, outcome: &Outcome, source: Source) -> bool {
        let records = self.provenance.records.get(&incoming.problem).into_iter().flatten();
        let mut known =
            records.filter(|it| is_like(&it.device, &incoming.device)).filter_map(|it| it.results.get(solver));
        known.any(|known| known.is_failure() && source.yields(outcome, known))
    }

    /// A solution that is wrong leaves the device's records under all conditions.
    fn add_failure(&mut self, incoming: &Record, solver: &str, failure: &Outcome, source: Source) {
        let own = self.record_for(incoming, &incoming.conditions);
        let records = &mut self.provenance.records[&incoming.problem];
        if records.iter().all(|record| record.key != incoming.problem) {
            self.changes.set(&incoming.problem, solver, None);
        }
        for (index, record) in records.iter_mut().enumerate().filter(|(_, it)| is_like(&it.device, &incoming.device)) {
            let known = record.results.get(solver);
            if !known.is_some_and(|known| source.yields(failure, known)) {
                if index == own || known.is_some() {
                    record.results.insert(solver.into(), failure.clone());
                }
                self.changes.set(&record.key, solver, None);
            }
        }
    }

    fn add_result(&mut self, incoming: &Record, conditions: &str, solver: &str, new: Outcome, source: Source) {
        let index = self.record_for(incoming, conditions);
        let record = &mut self.provenance.records[&incoming.problem][index];
        let old = record.results.get(solver).filter(|old| old.item.is_some()).cloned();
        let apart = |outcome: &Outcome| join(conditions, outcome.text(PRECISION));
        match old {
            // Of two precisions under one name, the full one keeps this record.
            Some(old) if new.item.is_some() && old.text(PRECISION) != new.text(PRECISION) => {
                if !new.text(PRECISION).is_empty() {
                    return self.add_result(incoming, &apart(&new), solver, new, source);
                }
                self.add_result(incoming, &apart(&old), solver, old, Source::Replay);
            }
            Some(old) if source.yields(&new, &old) => return,
            // Nothing has been found against the kernel that passed.
            Some(old) if new.item.is_none() && new.text(CODE_HASH) == old.text(CODE_HASH) => return,
            None if new.item.is_none() => {
                record.results.insert(solver.into(), new);
                return;
            }
            _ => {}
        }
        let record = &mut self.provenance.records[&incoming.problem][index];
        if record.key != record.problem && new.item.is_some() && self.set_apart.last() != Some(&record.key) {
            self.set_apart.push(record.key.clone());
        }
        record.device = incoming.device.clone();
        self.changes.set(&record.key, solver, new.item.clone());
        record.results.insert(solver.into(), new);
    }

    /// The index, among its problem's, of the record for this device and these conditions.
    fn record_for(&mut self, incoming: &Record, conditions: &str) -> usize {
        let Record { problem, device, .. } = incoming;
        let records = self.provenance.records.entry(problem.clone()).or_default();
        if let Some(index) = records.iter().position(|it| is_like(&it.device, device) && it.conditions == conditions) {
            return index;
        }
        let key = match records.iter_mut().find(|record| record.key == *problem) {
            // Results without provenance count as taken with the default flags.
            None if conditions.is_empty() || !self.keys.contains(problem.as_str()) => problem.clone(),
            None => key_apart(problem, None, conditions),
            Some(first) if !is_like(&first.device, device) => key_apart(problem, Some(device), conditions),
            Some(first) if conditions.is_empty() => {
                first.key = key_apart(problem, None, &first.conditions);
                for (solver, outcome) in first.results.iter().filter(|(_, outcome)| outcome.item.is_some()) {
                    self.changes.set(problem, solver, None);
                    self.changes.set(&first.key, solver, outcome.item.clone());
                }
                problem.clone()
            }
            Some(_) => key_apart(problem, None, conditions),
        };
        let results = Default::default();
        records.push(Record {
            problem: problem.clone(),
            key,
            conditions: conditions.into(),
            device: device.clone(),
            results,
        });
        records.len() - 1
    }
}

fn is_like(a: &DeviceInfo, b: &DeviceInfo) -> bool {
    a.backend == b.backend && a.name == b.name && a.arch == b.arch && a.compute_units == b.compute_units
}

/// Joins two lists of conditions, either of which may be empty.
pub fn join(first: &str, second: &str) -> String {
    if first.is_empty() || second.is_empty() { [first, second].concat() } else { format!("{first}+{second}") }
}

fn key_apart(problem: &str, device: Option<&DeviceInfo>, conditions: &str) -> String {
    let device = device.map(|it| format!("{}_{}", it.name.replace(' ', "-"), it.compute_units)).unwrap_or_default();
    format!("{problem}@{}", escape_name(&join(&device, conditions)))
}
