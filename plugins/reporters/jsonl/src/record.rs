//! The object on one line.

use kernmark_plugin_api::{Problem, Row, Values};
use kernmark_report::speedup;
use serde::ser::{Serialize, SerializeMap, Serializer};

/// A row with its context.
pub struct Record<'a> {
    pub run: u64,
    pub problem: &'a Problem,
    pub row: &'a Row,
    pub baseline: Option<&'a Row>,
    pub with_samples: bool,
}

/// Writes fields, and gives their names.
macro_rules! fields {
    ($map:ident, $($name:literal: $value:expr,)*) => {{
        $($map.serialize_entry($name, &$value)?;)*
        [$($name),*]
    }};
}

const SAMPLES: &str = "samples_us";

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { run, problem, row, baseline, with_samples } = *self;
        let mut map = serializer.serialize_map(None)?;
        let fixed = fields! { map,
            "problem": problem.key,
            "solution": row.solution.name,
            "status": row.status,
            "reason": row.reason,
            "time_us": row.time_us,
            "winner": row.winner,
            "tied": row.tied,
            "dropped": row.values.flag("dropped"),
            "unfinished": row.values.flag("unfinished"),
            "speedup": speedup(row, baseline),
            "run": run,
            "op": problem.op,
            "dims": Plain(&problem.dims),
            "labels": Plain(&problem.labels),
            "flops": problem.flops,
            "bytes": problem.bytes,
            "calls": problem.calls,
            "family": row.solution.family,
            "tunables": Plain(&row.solution.tunables),
            "solution_values": Plain(&row.solution.values),
            "baseline": row.solution.baseline,
            "emulated": row.solution.emulated,
            "precision": row.solution.precision,
            "workspace": row.solution.workspace,
            "verdicts": row.verdicts,
        };
        for (key, value) in row.values.iter().filter(|(key, _)| !["dropped", "unfinished"].contains(key)) {
            // Of two equal keys most readers keep the last, which would let a value change a verdict.
            if fixed.contains(&key) || key == SAMPLES {
                map.serialize_entry(&format_args!("values.{key}"), &value.plain())?;
            } else {
                map.serialize_entry(key, &value.plain())?;
            }
        }
        if with_samples {
            map.serialize_entry(SAMPLES, &row.samples_us)?;
        }
        map.end()
    }
}

/// Values as an object of bare strings, numbers and lists.
struct Plain<'a>(&'a Values);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value.plain())))
    }
}
