//! Reads a journal. Only the places of its records are held, so that a long one takes little memory.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_plugin_api::{Problem, Row, Run};

use super::record::{FORMAT, Header, Moment, RankingRecord, Record, ResultRecord};
use super::{FILE_NAME, Progress};
use crate::device;
use crate::error::{At, Error, Result, bail_env, bail_input};
use crate::plugins::Note;

/// Room for the ranking of the largest sweep.
const MAX_LINE_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    length: usize,
}

/// What is known of one problem in one pass.
pub struct ProblemRecords {
    problem: Place,
    ranking: Option<Place>,
    /// The results since the last ranking, by their solution's name.
    unranked: IndexMap<String, Place>,
    pub solution_count: u64,
    pub notes: Vec<(Moment, Note)>,
}

impl ProblemRecords {
    pub fn is_ranked(&self) -> bool {
        self.ranking.is_some() && self.unranked.is_empty()
    }
}

#[derive(Default)]
pub struct Pass {
    /// As it was last resumed.
    pub run: Run,
    pub problems: IndexMap<String, ProblemRecords>,
    pub notes: Vec<(Moment, Note)>,
    pub progress: Progress,
}

impl Pass {
    fn remove(&mut self, keys: &BTreeSet<String>) {
        let before: Vec<_> = self.problems.keys().cloned().collect();
        self.problems.retain(|key, _| !keys.contains(key));
        self.progress.renumber(|index| self.problems.get_index_of(&before[index]));
    }
}

pub struct JournalIndex {
    pub path: PathBuf,
    file: File,
    pub passes: Vec<Pass>,
    results: HashMap<u128, Place>,
    /// The rows of results that have gone on to fail in a race or in the winner's checks.
    overturned: HashMap<u128, Row>,
    /// The bytes up to the end of the last whole line.
    pub whole_bytes: u64,
    whole_lines: u64,
    /// The pass and the chapter at hand.
    at: (usize, usize),
    /// `None` if the run didn't get to its end.
    pub exit: Option<u8>,
}

fn number(fingerprint: &str) -> Option<u128> {
    u128::from_str_radix(fingerprint, 16).ok()
}

/// `--resume` cuts a torn line off, which it must not do to somebody else's file. A crash may leave zeros.
fn may_begin_a_journal(bytes: &[u8]) -> bool {
    bytes.iter().zip(br#"{"record":"run""#).all(|(byte, expected)| byte == expected || *byte == 0)
}

impl JournalIndex {
    /// Opens a journal or its folder, which must hold a run.
    pub fn of_run(path: &Path) -> Result<Self> {
        let archive = Self::open(&if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() })?;
        if archive.passes.is_empty() {
            bail_input!("{}: it holds no run yet", archive.path.display());
        }
        Ok(archive)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::input).at(path.display())?;
        let mut archive = Self {
            path: path.into(),
            file,
            passes: Vec::new(),
            results: HashMap::new(),
            overturned: HashMap::new(),
            whole_bytes: 0,
            whole_lines: 0,
            at: (0, 0),
            exit: None,
        };
        archive.read_on().map(|()| archive)
    }

    /// Takes in the lines that have been added since.
    pub fn read_on(&mut self) -> Result<()> {
        let path = &self.path.clone();
        // A network file system shows what others have written only to those who open the file anew.
        let mut reader = BufReader::new(File::open(path).at(path.display())?);
        if self.whole_bytes > 0 {
            reader.seek(SeekFrom::Start(self.whole_bytes)).at(path.display())?;
        }
        let (mut line, mut damaged) = (Vec::new(), Vec::new());
        for line_number in self.whole_lines + 1.. {
            line.clear();
            reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).at(path.display())?;
            if line.len() as u64 == MAX_LINE_BYTES {
                bail_input!(
                    "{}:{line_number}: the line is over {} MiB long; is this a journal?",
                    path.display(),
                    MAX_LINE_BYTES >> 20
                );
            }
            // A line without its end was torn by a crash.
            if !line.ends_with(b"\n") && (!self.passes.is_empty() || may_begin_a_journal(&line)) {
                break;
            }
            let place = Place { offset: self.whole_bytes, length: line.len() };
            (self.whole_bytes, self.whole_lines) = (self.whole_bytes + line.len() as u64, line_number);
            let format = || serde_json::from_slice::<serde_json::Value>(&line).ok()?["format"].as_u64();
            match serde_json::from_slice(&line) {
                Ok(Record::Run(_)) | Err(_) if format() > Some(FORMAT.into()) => {
                    bail_input!(
                        "{}:{line_number}: this is a later format of journal than {FORMAT}; use a newer kernmark",
                        path.display()
                    )
                }
                Ok(record) => damaged.extend(self.index(record, place).is_none().then_some(line_number)),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(error) if self.passes.is_empty() => {
                    bail_input!(
                        "{}:{line_number}: not a kernmark journal ({error}); name a run's folder or its {FILE_NAME}",
                        path.display()
                    )
                }
                Err(_) => damaged.push(line_number),
            }
        }
        if let Some(first) = damaged.first() {
            crate::error::print_diagnostic(
                "warning",
                format_args!("{}:{first}: {} damaged line(s) left out", path.display(), damaged.len()),
            );
        }
        Ok(())
    }

    /// `None` if the record belongs to something that is missing.
    fn index(&mut self, record: Record, place: Place) -> Option<()> {
        self.exit = None;
        match record {
            Record::Run(header) => self.begin_pass(*header)?,
            Record::Problem { problem, solution_count } => {
                let pass = self.passes.get_mut(self.at.0)?;
                let entry = pass.problems.entry(problem.key.into());
                self.at.1 = entry.index();
                pass.progress.begin(entry.index());
                let records = entry.or_insert(ProblemRecords {
                    problem: place,
                    ranking: None,
                    unranked: IndexMap::new(),
                    solution_count,
                    notes: Vec::new(),
                });
                (records.problem, records.solution_count, records.notes) = (place, solution_count, Vec::new());
            }
            Record::Result(result) => {
                let key = number(&result.fingerprint)?;
                self.results.insert(key, place);
                self.overturned.remove(&key);
                let records = self.passes.get_mut(self.at.0)?.problems.get_mut(&result.problem)?;
                records.unranked.insert(result.row.solution.name.into(), place);
            }
            Record::Ranking(ranked) => {
                let records = self.passes.get_mut(self.at.0)?.problems.get_mut(&ranked.problem)?;
                (records.ranking, records.unranked) = (Some(place), IndexMap::new());
                let failures = ranked.raced.into_iter().filter(|(_, row)| row.status.is_failure());
                let keyed = failures.filter_map(|(index, row)| Some((number(ranked.results.get(index)?)?, row)));
                self.overturned.extend(keyed);
            }
            Record::Note { note, moment: moment @ (Moment::BeforeProblems | Moment::BeforeFinalize) } => {
                self.passes.get_mut(self.at.0)?.notes.push((moment, note));
            }
            Record::Note { note, moment } => {
                self.passes.get_mut(self.at.0)?.problems.get_index_mut(self.at.1)?.1.notes.push((moment, note));
            }
            Record::End { exit, removed } => {
                self.exit = Some(exit);
                self.passes.get_mut(self.at.0)?.progress.finish();
                if !removed.is_empty() {
                    self.passes.iter_mut().for_each(|pass| pass.remove(&removed));
                }
            }
        }
        Some(())
    }

    fn begin_pass(&mut self, header: Header) -> Option<()> {
        let index = header.run.index as usize;
        if let Some(last) = self.passes.get_mut(self.at.0).filter(|_| index > self.at.0) {
            last.progress.finish();
        }
        self.at.0 = index;
        if index == self.passes.len() {
            self.passes.push(Pass::default());
        }
        let pass = self.passes.get_mut(index)?;
        // What an unlike device has measured is no part of this run.
        if device::kind(&pass.run.device) != device::kind(&header.run.device) {
            *pass = Pass::default();
        }
        (pass.run, pass.notes) = (header.run.clone(), Vec::new());
        pass.progress.resume(header);
        Some(())
    }

    fn read<T>(&self, place: Place, pick: impl FnOnce(Record) -> Option<T>) -> Result<T> {
        let mut line = vec![0; place.length];
        self.file.read_exact_at(&mut line, place.offset).at(self.path.display())?;
        match serde_json::from_slice(&line).ok().and_then(pick) {
            Some(found) => Ok(found),
            None => bail_env!("{} has changed while it was being read", self.path.display()),
        }
    }

    fn read_result(&self, place: Place) -> Result<ResultRecord> {
        self.read(place, |record| if let Record::Result(result) = record { Some(*result) } else { None })
    }

    /// A pass's problems as the reporters last heard all of them: shards finish in another order each time.
    pub fn in_order<'a>(&self, pass: &'a Pass) -> Vec<&'a ProblemRecords> {
        let mut problems: Vec<_> = pass.problems.values().collect();
        if self.exit.is_some() {
            problems.sort_by_key(|records| records.problem.offset);
        }
        problems
    }

    pub fn has_results(&self) -> bool {
        !self.results.is_empty()
    }

    pub fn has_result(&self, fingerprint: &str) -> bool {
        number(fingerprint).is_some_and(|key| self.results.contains_key(&key))
    }

    pub fn result(&self, fingerprint: &str) -> Result<Option<ResultRecord>> {
        number(fingerprint).and_then(|key| self.results.get(&key)).map(|&place| self.read_result(place)).transpose()
    }

    /// The row with which a result has failed after its own checks.
    pub fn late_failure(&self, fingerprint: &str) -> Option<&Row> {
        self.overturned.get(&number(fingerprint)?)
    }

    pub fn problem(&self, records: &ProblemRecords) -> Result<Problem> {
        self.read(
            records.problem,
            |record| if let Record::Problem { problem, .. } = record { Some(*problem) } else { None },
        )
    }

    pub fn ranking(&self, records: &ProblemRecords) -> Result<Option<RankingRecord>> {
        let read =
            |place| self.read(place, |record| if let Record::Ranking(ranked) = record { Some(ranked) } else { None });
        records.ranking.map(read).transpose()
    }

    /// A problem's results with their last ranking. There is none if it isn't whole, or if newer results have come.
    pub fn results(&self, records: &ProblemRecords) -> Result<(Vec<ResultRecord>, Option<RankingRecord>)> {
        let (ranked_results, ranked) = self.ranked_results(records)?;
        if records.unranked.is_empty() {
            return Ok((ranked_results, ranked));
        }
        let mut by_name = IndexMap::new();
        for mut result in ranked_results {
            result.row = self.late_failure(&result.fingerprint).cloned().unwrap_or(result.row);
            by_name.insert(result.row.solution.name.to_string(), result);
        }
        for (name, &place) in &records.unranked {
            by_name.insert(name.clone(), self.read_result(place)?);
        }
        Ok((by_name.into_values().collect(), None))
    }

    fn ranked_results(&self, records: &ProblemRecords) -> Result<(Vec<ResultRecord>, Option<RankingRecord>)> {
        let Some(ranked) = self.ranking(records)? else { return Ok((Vec::new(), None)) };
        let results: Vec<_> =
            ranked.results.iter().filter_map(|key| self.result(key).transpose()).collect::<Result<_>>()?;
        let is_whole =
            results.len() == ranked.results.len() && ranked.raced.iter().all(|(index, _)| *index < results.len());
        Ok((results, is_whole.then_some(ranked)))
    }
}
