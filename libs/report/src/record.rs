//! The fields of a result row, as results.jsonl and results.csv both have them.

use kernmark_plugin_api::{Problem, Ranking, Row, Solution, Status, Values, Verdict};
use serde::{Serialize, Serializer};

use crate::speedup;

/// A row, with the context that its fields need.
pub struct Record<'a> {
    pub row: &'a Row,
    problem: &'a Problem,
    baseline: Option<&'a Row>,
    /// The index of the pass.
    run: u64,
}

/// The value of a field. Each format decides how to write each kind.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    Text(&'a str),
    /// Text of several lines, whose first line makes sense alone.
    Lines(&'a str),
    Flag(bool),
    Count(Option<u64>),
    Number(Option<f64>),
    /// A time as it was measured, which may be zero.
    Time(Option<f64>),
    Status(Status),
    Values(&'a Values),
    /// The precision that this solution declares.
    Precision(&'a Solution),
    Verdicts(&'a [Verdict]),
}

impl<'a> Record<'a> {
    /// The records of a problem's final rows, in the pass with the index `run`.
    pub fn all(ranking: Ranking<'a>, run: u64) -> impl Iterator<Item = Self> {
        let baseline = ranking.baseline();
        ranking.rows.as_slice().iter().map(move |row| Self { row, problem: ranking.problem, baseline, run })
    }

    /// The fields that every row has, by name. Measurements that only some rows have are in the row's values.
    pub fn fields(&self) -> [(&'static str, Field<'a>); 25] {
        let Self { row, problem, baseline, run } = *self;
        let solution = &row.solution;
        [
            ("problem", Field::Text(&problem.key)),
            ("solution", Field::Text(&solution.name)),
            ("status", Field::Status(row.status)),
            ("reason", Field::Lines(&row.reason)),
            ("time_us", Field::Time(row.time_us.into_option())),
            ("winner", Field::Flag(row.winner)),
            ("tied", Field::Flag(row.tied)),
            ("dropped", Field::Flag(row.values.flag("dropped"))),
            ("unfinished", Field::Flag(row.values.flag("unfinished"))),
            ("speedup", Field::Number(speedup(row, baseline))),
            ("run", Field::Count(Some(run))),
            ("op", Field::Text(&problem.op)),
            ("dims", Field::Values(&problem.dims)),
            ("labels", Field::Values(&problem.labels)),
            ("flops", Field::Count(Some(problem.flops))),
            ("bytes", Field::Count(Some(problem.bytes))),
            ("calls", Field::Count(Some(problem.calls))),
            ("family", Field::Text(&solution.family)),
            ("tunables", Field::Values(&solution.tunables)),
            ("solution_values", Field::Values(&solution.values)),
            ("baseline", Field::Flag(solution.baseline)),
            ("emulated", Field::Flag(solution.emulated)),
            ("precision", Field::Precision(solution)),
            ("workspace", Field::Count(Some(solution.workspace))),
            ("verdicts", Field::Verdicts(&row.verdicts)),
        ]
    }
}

/// Serializes values as an object of plain strings, numbers and lists.
pub struct PlainValues<'a>(pub &'a Values);

impl Serialize for PlainValues<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value.plain())))
    }
}
