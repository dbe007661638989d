//! The results that a search starts from: those of the run's earlier problems, and of the runs of `--learn-from`.

use std::collections::VecDeque;
use std::path::Path;

use kernmark_plugin_api::{Problem, Row, Status, Value, Values};
use kernmark_search::{EarlierProblem, MAX_EARLIER_PROBLEMS, Measurement};

use super::spaces::Spaces;
use crate::error::Result;
use crate::journal::{JournalIndex, replay};

/// These bound the memory: the number of this run's latest problems that are kept, and of each problem's results.
const MAX_OWN_PROBLEMS: usize = 256;
const MAX_RESULTS: usize = 1000;

#[derive(Default)]
pub struct History {
    of_other_runs: Vec<TunedProblem>,
    of_this_pass: VecDeque<TunedProblem>,
}

struct TunedProblem {
    op: String,
    dims: Values,
    labels: Values,
    results: Vec<TunedVariant>,
}

struct TunedVariant {
    kernel: String,
    tunables: Values,
    /// `None` if the variant has failed.
    time_us: Option<f64>,
}

impl History {
    /// Reads the last pass of a run. Its results needn't be up to date or of this device, since they are only hints.
    pub fn read_run(&mut self, run: &Path) -> Result<()> {
        let journal = JournalIndex::of_run(run)?;
        for records in journal.passes.last().into_iter().flat_map(|pass| journal.in_order(pass)) {
            let rows = replay::final_rows(&journal, records)?;
            self.of_other_runs.push(TunedProblem::new(&journal.problem(records)?, &rows));
        }
        Ok(())
    }

    /// Whether the runs that have been read have a time of this kernel.
    pub fn has_timed(&self, op: &str, kernel: &str) -> bool {
        let mut results = self.of_other_runs.iter().filter(|it| it.op == op).flat_map(|it| &it.results);
        results.any(|result| result.kernel == kernel && result.time_us.is_some())
    }

    /// A pass repeats the one before it, so it must not start from that one's results.
    pub fn begin_pass(&mut self) {
        self.of_this_pass.clear();
    }

    pub fn add(&mut self, problem: &Problem, rows: &[Row]) {
        if self.of_this_pass.len() == MAX_OWN_PROBLEMS {
            self.of_this_pass.pop_front();
        }
        self.of_this_pass.push_back(TunedProblem::new(problem, rows));
    }

    /// Gives the results in these spaces of the most similar problems. Of equally similar ones, the latest is first.
    pub(super) fn nearest(&self, problem: &Problem, spaces: &Spaces) -> Vec<EarlierProblem> {
        let latest_first = self.of_other_runs.iter().chain(&self.of_this_pass).rev();
        let mut alike: Vec<_> =
            latest_first.filter(|it| problem.op == *it.op).map(|it| (it.distance(problem), it)).collect();
        alike.sort_by(|a, b| a.0.total_cmp(&b.0));
        let earlier =
            alike.into_iter().map(|(distance, it)| EarlierProblem { distance, results: it.results_in(spaces) });
        earlier.filter(|it| it.results.iter().any(|(_, time)| time.is_some())).take(MAX_EARLIER_PROBLEMS).collect()
    }
}

impl TunedProblem {
    fn new(problem: &Problem, rows: &[Row]) -> Self {
        let time_us = |row: &Row| row.time_us.into_option().filter(|_| row.status.can_win());
        let mut tried: Vec<_> = rows.iter().filter(|row| row.status != Status::Skipped).collect();
        tried.sort_by(|a, b| time_us(a).unwrap_or(f64::INFINITY).total_cmp(&time_us(b).unwrap_or(f64::INFINITY)));
        let (fastest, others) = tried.split_at(tried.len().min(MAX_RESULTS / 2));
        let kept = fastest.iter().chain(others.iter().step_by(others.len().div_ceil(MAX_RESULTS / 2).max(1)));
        let result = |row: &&Row| TunedVariant {
            kernel: row.solution.family.to_string(),
            tunables: row.solution.tunables.clone(),
            time_us: time_us(row),
        };
        Self {
            op: problem.op.to_string(),
            dims: problem.dims.clone(),
            labels: problem.labels.clone(),
            results: kept.map(result).collect(),
        }
    }

    /// Each doubling of a size adds 1, and so does each other value that differs.
    fn distance(&self, problem: &Problem) -> f64 {
        let differences = |own: &Values, other: &Values| -> f64 {
            other.iter().map(|(name, value)| own.get(name).map_or(1.0, |own| difference(own, value))).sum()
        };
        differences(&self.dims, &problem.dims) + differences(&self.labels, &problem.labels)
    }

    fn results_in(&self, spaces: &Spaces) -> Vec<Measurement> {
        let mut found = Vec::new();
        for TunedVariant { kernel, tunables, time_us } in &self.results {
            found.extend(spaces.find(kernel, tunables).map(|point| (point, *time_us)));
        }
        found
    }
}

fn difference(a: &Value, b: &Value) -> f64 {
    match a.as_u64().zip(b.as_u64()) {
        Some((a, b)) if a > 0 && b > 0 => (a as f64 / b as f64).log2().abs(),
        _ => f64::from(a != b),
    }
}
