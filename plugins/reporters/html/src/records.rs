//! A run in the form that `page/run.js` reads. A page may hold 100,000 rows, so they are lists without keys.

use kernmark_plugin_api::{DataType, Ranking, Row, Run, Status, Value, Values};
use kernmark_report::summary::Outcome;
use kernmark_report::{marks, multiplies_in, time_us};
use serde::{Serialize, Serializer};

/// More samples than this show nothing more in a plot.
const MAX_SAMPLES: usize = 128;
/// With fewer, the page's noise can differ from the command's in the last digit that it shows.
const SIGNIFICANT_DIGITS: usize = 7;

#[derive(Serialize)]
#[serde(tag = "record", rename = "run")]
pub struct RunRecord<'a> {
    problem_count: u64,
    device: &'a str,
    device_values: Object<'a>,
    /// As text, since JavaScript's numbers lack the digits.
    seed: String,
    command: &'a str,
    values: Object<'a>,
}

#[derive(Serialize)]
#[serde(tag = "record", rename = "warning")]
pub struct WarningRecord<'a> {
    pub text: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "record", rename = "problem")]
pub struct ProblemRecord<'a> {
    key: &'a str,
    dims: Object<'a>,
    labels: Object<'a>,
    flops: u64,
    bytes: u64,
    calls: u64,
    /// Of its winner.
    caveats: Vec<&'static str>,
    /// Those that judged its winner.
    validators: Vec<&'a str>,
    /// The keys that any row's values have, in the order of each row's list.
    keys: Vec<&'a str>,
    rows: Vec<RowRecord<'a>>,
}

/// Name, family, status, reason, time, marks, the type in which it multiplies, tunables, samples and values.
#[derive(Serialize)]
struct RowRecord<'a>(
    &'a str,
    &'a str,
    Status,
    &'a str,
    Option<Short>,
    Vec<String>,
    Option<DataType>,
    Object<'a>,
    Vec<Short>,
    Vec<Option<Plain<'a>>>,
);

impl<'a> RunRecord<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self {
            problem_count: run.problem_count,
            device: &run.device.name,
            device_values: Object(&run.device.values),
            seed: run.seed.to_string(),
            command: &run.command,
            values: Object(&run.values),
        }
    }
}

impl<'a> ProblemRecord<'a> {
    pub fn of(ranking: Ranking<'a>) -> Self {
        let (problem, rows) = (ranking.problem, ranking.rows.as_slice());
        let mut keys = Vec::new();
        for (key, _) in rows.iter().flat_map(|row| row.values.iter()) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        let record = |row: &'a Row| {
            RowRecord(
                &row.solution.name,
                &row.solution.family,
                row.status,
                &row.reason,
                time_us(row).map(Short),
                marks(row),
                multiplies_in(problem, &row.solution),
                Object(&row.solution.tunables),
                quantiles(&row.samples_us),
                keys.iter().map(|key| row.values.get(key).map(Plain)).collect(),
            )
        };
        let caveats = Outcome::of(ranking).winner.map(|winner| winner.caveats).unwrap_or_default();
        let verdicts = rows.iter().filter(|row| row.winner).flat_map(|winner| &winner.verdicts);
        Self {
            validators: verdicts.map(|verdict| verdict.validator.as_str()).collect(),
            key: &problem.key,
            dims: Object(&problem.dims),
            labels: Object(&problem.labels),
            flops: problem.flops,
            bytes: problem.bytes,
            calls: problem.calls,
            caveats: caveats.iter().map(|caveat| caveat.meaning).collect(),
            rows: rows.iter().map(record).collect(),
            keys,
        }
    }
}

/// The samples in rising order. Of too many, evenly spaced ones from the least to the greatest.
fn quantiles(samples: &[f64]) -> Vec<Short> {
    let mut sorted: Vec<_> = samples.iter().copied().filter(|sample| sample.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    let kept = sorted.len().min(MAX_SAMPLES);
    (0..kept).map(|place| Short(sorted[place * (sorted.len() - 1) / (kept - 1).max(1)])).collect()
}

/// A number without the digits that nobody reads.
struct Short(f64);

struct Plain<'a>(&'a Value);

struct Object<'a>(&'a Values);

impl Serialize for Short {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(format!("{:.*e}", SIGNIFICANT_DIGITS - 1, self.0).parse().unwrap_or(self.0))
    }
}

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Float(number) => Short(*number).serialize(serializer),
            value => value.plain().serialize(serializer),
        }
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value.plain())))
    }
}
