//! Reads a journal. The index holds only the positions of the records, so that a long journal takes little memory.

mod scan;

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_plugin_api::{Problem, Row, Run};
use kernmark_report::exclusion::Exclusion;

use super::Progress;
use super::record::{Moment, RankingRecord, Record, ResultRecord};
use crate::error::{At, Error, Result, bail_input};
use crate::plugins::Note;

pub struct JournalIndex {
    pub path: PathBuf,
    file: File,
    pub passes: Vec<Pass>,
    /// The results by their fingerprints.
    results: HashMap<u128, LineSpan>,
    /// The rows of results that have failed later, in a race or in the winner's checks.
    late_failures: HashMap<u128, Row>,
    /// The number of bytes up to the end of the last whole line.
    pub whole_bytes: u64,
    whole_lines: u64,
    /// The indices of the pass and the problem to which the next record belongs.
    current_pass: usize,
    current_problem: usize,
    /// The run's exit status, or `None` if the run didn't get to its end.
    pub exit: Option<u8>,
}

/// One pass over all problems.
#[derive(Default)]
pub struct Pass {
    /// The description from the last time that the pass was started or resumed.
    pub run: Run,
    pub problems: IndexMap<String, ProblemRecords>,
    pub notes: Vec<(Moment, Note)>,
    pub progress: Progress,
}

/// The records of one problem in one pass.
pub struct ProblemRecords {
    problem: LineSpan,
    ranking: Option<LineSpan>,
    /// The results since the last ranking, by their solution's name.
    unranked: IndexMap<String, LineSpan>,
    pub solution_count: u64,
    pub notes: Vec<(Moment, Note)>,
}

impl ProblemRecords {
    pub fn is_ranked(&self) -> bool {
        self.ranking.is_some() && self.unranked.is_empty()
    }
}

/// Where a record is in the file.
#[derive(Clone, Copy)]
struct LineSpan {
    offset: u64,
    length: usize,
}

fn parse_fingerprint(fingerprint: &str) -> Option<u128> {
    u128::from_str_radix(fingerprint, 16).ok()
}

impl JournalIndex {
    /// Opens a run's folder or journal, and refuses a journal that holds no run.
    pub fn of_run(path: &Path) -> Result<Self> {
        let index = Self::open(&super::file_of(path))?;
        if index.passes.is_empty() {
            bail_input!("{}: it holds no run yet", index.path.display());
        }
        Ok(index)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::input).at(path.display())?;
        let mut index = Self {
            path: path.into(),
            file,
            passes: Vec::new(),
            results: HashMap::new(),
            late_failures: HashMap::new(),
            whole_bytes: 0,
            whole_lines: 0,
            current_pass: 0,
            current_problem: 0,
            exit: None,
        };
        index.scan_new_lines()?;
        Ok(index)
    }

    /// Lists a pass's problems in the order in which the reporters last got all of them. Shards finish in a different
    /// order each time.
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
        self.find_result(fingerprint).is_some()
    }

    pub fn result(&self, fingerprint: &str) -> Result<Option<ResultRecord>> {
        self.find_result(fingerprint).map(|span| self.read_result(span)).transpose()
    }

    /// Gives the row with which a result has failed after passing its own checks.
    pub fn late_failure(&self, fingerprint: &str) -> Option<&Row> {
        self.late_failures.get(&parse_fingerprint(fingerprint)?)
    }

    pub fn problem(&self, records: &ProblemRecords) -> Result<Problem> {
        Ok(self.problem_and_exclusions(records)?.0)
    }

    pub fn problem_and_exclusions(&self, records: &ProblemRecords) -> Result<(Problem, Vec<Exclusion>)> {
        match self.read(records.problem)? {
            Record::Problem { problem, excluded, .. } => Ok((*problem, excluded)),
            _ => Err(self.changed_error()),
        }
    }

    pub fn ranking(&self, records: &ProblemRecords) -> Result<Option<RankingRecord>> {
        let Some(span) = records.ranking else { return Ok(None) };
        match self.read(span)? {
            Record::Ranking(ranking) => Ok(Some(ranking)),
            _ => Err(self.changed_error()),
        }
    }

    /// Reads a problem's results and its last ranking. The ranking is left out if it is damaged, or if newer results
    /// have followed it.
    pub fn results(&self, records: &ProblemRecords) -> Result<(Vec<ResultRecord>, Option<RankingRecord>)> {
        let (ranked_results, ranking) = self.ranked_results(records)?;
        if records.unranked.is_empty() {
            return Ok((ranked_results, ranking));
        }
        let mut by_name = IndexMap::new();
        for mut result in ranked_results {
            if let Some(row) = self.late_failure(&result.fingerprint) {
                result.row = row.clone();
            }
            by_name.insert(result.row.solution.name.to_string(), result);
        }
        for (name, &span) in &records.unranked {
            by_name.insert(name.clone(), self.read_result(span)?);
        }
        Ok((by_name.into_values().collect(), None))
    }

    fn ranked_results(&self, records: &ProblemRecords) -> Result<(Vec<ResultRecord>, Option<RankingRecord>)> {
        let Some(ranking) = self.ranking(records)? else { return Ok((Vec::new(), None)) };
        let mut results = Vec::new();
        for fingerprint in &ranking.results {
            if let Some(result) = self.result(fingerprint)? {
                results.push(result);
            }
        }
        let is_intact =
            results.len() == ranking.results.len() && ranking.raced.iter().all(|(index, _)| *index < results.len());
        Ok((results, is_intact.then_some(ranking)))
    }

    fn find_result(&self, fingerprint: &str) -> Option<LineSpan> {
        self.results.get(&parse_fingerprint(fingerprint)?).copied()
    }

    fn read_result(&self, span: LineSpan) -> Result<ResultRecord> {
        match self.read(span)? {
            Record::Result(result) => Ok(*result),
            _ => Err(self.changed_error()),
        }
    }

    fn read(&self, span: LineSpan) -> Result<Record> {
        let mut line = vec![0; span.length];
        self.file.read_exact_at(&mut line, span.offset).at(self.path.display())?;
        serde_json::from_slice(&line).map_err(|_| self.changed_error())
    }

    fn changed_error(&self) -> Error {
        Error::environment(format_args!("{} has changed while it was being read", self.path.display()))
    }
}
