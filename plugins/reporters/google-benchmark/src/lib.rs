//! Reporter: times in Google Benchmark's JSON format.

#[cfg(test)]
mod tests;

use kernmark_plugin_api::{About, Event, OptionKind, Plugin, Problem, Reporter, Result, Row, Run, Setup, export};
use kernmark_report::{JsonList, marks, time_us};
use serde_json::{Value as Json, json};

export!(reporter: GoogleBenchmark);

struct GoogleBenchmark {
    file: JsonList,
    with_samples: bool,
    /// The problems so far. Each is a family of benchmarks.
    families: u64,
}

impl Plugin for GoogleBenchmark {
    fn about() -> About {
        let summary = "Writes google-benchmark.json, for compare.py and the trackers that read its format";
        let samples = "Writes each sample as a repetition, and the time as their median";
        About::new("google-benchmark", env!("CARGO_PKG_VERSION"), summary).option(
            "samples",
            OptionKind::Flag,
            Some("false"),
            samples,
        )
    }

    fn new(setup: &Setup) -> Result<Self> {
        let file = JsonList::create(setup, "google-benchmark.json")?;
        Ok(Self { file, with_samples: setup.options.flag("samples"), families: 0 })
    }
}

impl Reporter for GoogleBenchmark {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) if run.index == 0 => {
                self.file.begin(&[("context", context(run))], "benchmarks")
            }
            Event::Ranking(ranking) => {
                let (problem, family) = (ranking.problem, self.families);
                self.families += 1;
                // The format gives a failure a time of 0, which its readers take for a gain of 100%.
                let timed = ranking.rows.iter().filter_map(|row| Some((row, time_us(row)?))).enumerate();
                let all = timed.map(|(instance, (row, time_us))| Benchmark { problem, row, time_us, family, instance });
                self.file.extend(all.flat_map(|benchmark| benchmark.entries(self.with_samples)))
            }
            _ => Ok(()),
        }
    }
}

fn context(run: &Run) -> Json {
    let of_device = |key| run.device.values.text(key).unwrap_or_default();
    json!({
        "date": run.values.text("started").unwrap_or_default(),
        "executable": "kernmark",
        "json_schema_version": 1,
        "kernmark_version": run.values.text("version").unwrap_or_default(),
        "device": run.device.name,
        "driver": of_device("driver"),
        "compiler": of_device("compiler"),
        "seed": run.seed.to_string(),
    })
}

/// A row that has a time.
struct Benchmark<'a> {
    problem: &'a Problem,
    row: &'a Row,
    time_us: f64,
    family: u64,
    instance: usize,
}

impl Benchmark<'_> {
    fn entries(&self, with_samples: bool) -> Vec<Json> {
        let samples = if with_samples { self.row.samples_us.as_slice() } else { &[self.time_us] };
        let repetition = |(index, &time_us): (usize, &f64)| {
            let mut entry = self.entry("", samples.len(), time_us);
            (entry["run_type"], entry["repetition_index"]) = ("iteration".into(), index.into());
            entry
        };
        let median = with_samples.then(|| {
            let mut entry = self.entry("_median", samples.len(), self.time_us);
            (entry["run_type"], entry["iterations"]) = ("aggregate".into(), samples.len().into());
            (entry["aggregate_name"], entry["aggregate_unit"]) = ("median".into(), "time".into());
            entry
        });
        samples.iter().enumerate().map(repetition).chain(median).collect()
    }

    fn entry(&self, suffix: &str, repetitions: usize, time_us: f64) -> Json {
        let name = format!("{}/{}", self.problem.key, self.row.solution.name);
        let label = [vec![self.row.status.to_string()], marks(self.row)].concat().join(", ");
        let mut entry = json!({
            "name": name.clone() + suffix,
            "family_index": self.family,
            "per_family_instance_index": self.instance,
            "run_name": name,
            "repetitions": repetitions,
            "threads": 1,
            "iterations": self.row.samples_us.len().max(1) / repetitions.max(1),
            "real_time": time_us,
            "cpu_time": time_us,
            // Rows pair only if their units are equal.
            "time_unit": "us",
            "label": label,
        });
        for (counter, work) in [("flops_per_second", self.problem.flops), ("bytes_per_second", self.problem.bytes)] {
            if work > 0 && time_us > 0.0 {
                entry[counter] = (work as f64 * 1e6 / time_us).into();
            }
        }
        entry
    }
}
