//! Reporter: results in the T4 format, which auto-tuners share.

#[cfg(test)]
mod tests;

use kernmark_plugin_api::{About, Event, Plugin, Problem, Reporter, Result, Row, Run, Setup, Status, export};
use kernmark_report::run_info::RunInfo;
use kernmark_report::values::ValueColumns;
use kernmark_report::{JsonList, finite, time_us};
use serde_json::{Value as Json, json};

export!(reporter: T4);

/// The row's values that are measurements too, with their units.
const METRICS: [(&str, &str); 3] = [("gflops", "GFLOP/s"), ("gbps", "GB/s"), ("power_w", "W")];

struct T4 {
    file: JsonList,
    columns: ValueColumns,
}

impl Plugin for T4 {
    fn about() -> About {
        let summary = "Writes t4.json, in the results format that auto-tuners share";
        ValueColumns::declare(About::new("t4", env!("CARGO_PKG_VERSION"), summary))
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { file: JsonList::create(setup, "t4.json")?, columns: ValueColumns::read(&setup.options) })
    }
}

impl Reporter for T4 {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) if run.index == 0 => {
                self.file.begin(&[("schema_version", "1.0.0".into()), ("metadata", metadata(run))], "results")
            }
            Event::Ranking(ranking) => {
                self.file.extend(ranking.rows.iter().map(|row| result(ranking.problem, row, &self.columns)))
            }
            _ => Ok(()),
        }
    }
}

fn metadata(run: &Run) -> Json {
    let mut metadata =
        json!({ "timeunit": "milliseconds", "device": run.device.name, "started": run.values.text("started") });
    for (key, value) in RunInfo::of(run).properties().iter() {
        metadata[key] = value.to_string().into();
    }
    metadata
}

fn result(problem: &Problem, row: &Row, columns: &ValueColumns) -> Json {
    json!({
        "configuration": configuration(problem, row),
        "objectives": ["time"],
        "times": { "runtimes": row.samples_us.iter().map(|sample| sample / 1e3).collect::<Vec<_>>() },
        "invalidity": invalidity(row),
        "correctness": u8::from(row.status == Status::Passed),
        "measurements": measurements(row, columns),
    })
}

fn configuration(problem: &Problem, row: &Row) -> Json {
    let mut all = json!({ "problem": problem.key, "family": row.solution.family, "solution": row.solution.name });
    for (name, value) in row.solution.tunables.iter() {
        let key = if all.get(name).is_some() { format!("tunables.{name}") } else { name.into() };
        all[key] = json!(value.plain());
    }
    all
}

fn invalidity(row: &Row) -> &'static str {
    match row.status {
        // Readers expect a time of whatever is `correct`.
        Status::Passed | Status::Unchecked if time_us(row).is_some() => "correct",
        Status::Failed if row.verdicts.iter().any(|verdict| verdict.status == Status::Failed) => "correctness",
        Status::Passed | Status::Unchecked | Status::Failed | Status::Crashed => "runtime",
        Status::TimedOut => "timeout",
        Status::BuildError => "compile",
        Status::Skipped => "constraints",
    }
}

fn measurements(row: &Row, columns: &ValueColumns) -> Vec<Json> {
    let measurement = |name: &str, value: Json, unit| json!({ "name": name, "value": value, "unit": unit });
    let mut measurements = Vec::new();
    if let Some(time_us) = time_us(row) {
        measurements.push(measurement("time", (time_us / 1e3).into(), "ms"));
    }
    for (key, unit) in METRICS {
        if let Some(value) = finite(&row.values, key) {
            measurements.push(measurement(key, value.into(), unit));
        }
    }
    if !row.reason.is_empty() {
        measurements.push(measurement("reason", row.reason.as_str().into(), ""));
    }
    for (key, value) in columns.of(row).iter() {
        let is_taken = ["time", "reason"].contains(&key) || METRICS.iter().any(|(metric, _)| *metric == key);
        let name = if is_taken { format!("values.{key}") } else { key.into() };
        let number = value.as_f64().filter(|number| number.is_finite());
        measurements.push(measurement(&name, number.map_or_else(|| value.to_string().into(), Json::from), ""));
    }
    measurements
}
