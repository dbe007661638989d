//! The columns, which are the same in every run so that files can be concatenated.

use std::borrow::Cow;
use std::fmt::{self, Display};

use kernmark_plugin_api::{Problem, Row, Values};
use kernmark_report::{finite, first_line, reduced_precision, speedup, time_us};

use Field::{Count, Flag, Number, Pairs};

/// A row with its context.
pub struct Record<'a> {
    pub run: u64,
    pub problem: &'a Problem,
    pub row: &'a Row,
    pub baseline: Option<&'a Row>,
}

/// What a cell holds.
pub enum Field<'a> {
    Text(Cow<'a, str>),
    Pairs(&'a Values),
    Number(Option<f64>),
    Count(Option<u64>),
    Flag(bool),
}

/// A title, and the way to a record's cell.
type Column = (&'static str, for<'a> fn(&Record<'a>) -> Field<'a>);

pub const COLUMNS: &[Column] = &[
    ("problem", |it| text(it.problem.key.as_str())),
    ("solution", |it| text(it.row.solution.name.as_str())),
    ("status", |it| text(it.row.status.name())),
    ("time_us", |it| Number(time_us(it.row))),
    ("ci_low_us", |it| it.number("ci_low_us")),
    ("ci_high_us", |it| it.number("ci_high_us")),
    ("winner", |it| Flag(it.row.winner)),
    ("tied", |it| Flag(it.row.tied)),
    ("baseline", |it| Flag(it.row.solution.baseline)),
    ("speedup", |it| Number(speedup(it.row, it.baseline))),
    ("gflops", |it| it.number("gflops")),
    ("gbps", |it| it.number("gbps")),
    ("ceiling", |it| it.number("ceiling")),
    ("bound", |it| it.text("bound")),
    ("run", |it| Count(Some(it.run))),
    ("op", |it| text(it.problem.op.as_str())),
    ("dims", |it| Pairs(&it.problem.dims)),
    ("labels", |it| Pairs(&it.problem.labels)),
    ("calls", |it| Count(Some(it.problem.calls))),
    ("family", |it| text(it.row.solution.family.as_str())),
    ("tunables", |it| Pairs(&it.row.solution.tunables)),
    ("emulated", |it| Flag(it.row.solution.emulated)),
    ("precision", |it| text(reduced_precision(&it.row.solution))),
    ("workspace", |it| Count(Some(it.row.solution.workspace))),
    ("timer", |it| it.text("timer")),
    ("cache", |it| it.text("cache")),
    ("samples", |it| it.count("samples")),
    ("dropped", |it| Flag(it.row.values.flag("dropped"))),
    ("registers", |it| it.count("registers")),
    ("spill_bytes", |it| it.count("spill_bytes")),
    ("shared_bytes", |it| it.count("shared_bytes")),
    ("clock_mhz", |it| it.number("clock_mhz")),
    ("power_w", |it| it.number("power_w")),
    ("temperature_c", |it| it.number("temperature_c")),
    ("throttled", |it| it.text("throttled")),
    ("error", |it| it.number("error")),
    ("reason", |it| text(first_line(&it.row.reason))),
];

fn text<'a>(text: impl Into<Cow<'a, str>>) -> Field<'a> {
    Field::Text(text.into())
}

impl<'a> Record<'a> {
    fn number(&self, key: &str) -> Field<'a> {
        Number(finite(&self.row.values, key))
    }

    fn count(&self, key: &str) -> Field<'a> {
        Count(self.row.values.unsigned(key))
    }

    fn text(&self, key: &str) -> Field<'a> {
        text(self.row.values.text(key).unwrap_or_default())
    }
}

impl Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Pairs(values) => values
                .iter()
                .enumerate()
                .try_for_each(|(index, (key, value))| write!(f, "{}{key}={value}", if index == 0 { "" } else { " " })),
            Number(Some(number)) => number.fmt(f),
            Count(Some(count)) => count.fmt(f),
            Number(None) | Count(None) => Ok(()),
            Flag(flag) => flag.fmt(f),
        }
    }
}
