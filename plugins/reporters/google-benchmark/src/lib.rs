//! Reporter: times in Google Benchmark's JSON format.

#[cfg(test)]
mod tests;

use kernmark_plugin_api::{
    About, Event, OptionKind, Plugin, Problem, Ranking, Reporter, Result, Row, Run, Setup, Values, export,
};
use kernmark_report::run_info::{HOST, RunInfo};
use kernmark_report::values::ValueColumns;
use kernmark_report::{JsonList, finite, marks, time_us};
use serde_json::{Value as Json, json};

export!(reporter: GoogleBenchmark);

/// The format has further keys that start with these, and a counter must not pass for one of them.
const FORMATS_PREFIXES: [&str; 4] = ["run_", "repetition", "aggregate_", "error_"];

struct GoogleBenchmark {
    file: JsonList,
    with_samples: bool,
    columns: ValueColumns,
    /// The number of problems so far. Each problem is a family of benchmarks.
    families: u64,
}

impl Plugin for GoogleBenchmark {
    fn about() -> About {
        let summary = "Writes google-benchmark.json, for compare.py and the trackers that read its format";
        let samples = "Writes each sample as a repetition, and the time as their median";
        let about = About::new("google-benchmark", env!("CARGO_PKG_VERSION"), summary);
        ValueColumns::declare(about.option("samples", OptionKind::Flag, Some("false"), samples))
    }

    fn new(setup: &Setup) -> Result<Self> {
        let file = JsonList::create(setup, "google-benchmark.json")?;
        Ok(Self {
            file,
            with_samples: setup.options.flag("samples"),
            columns: ValueColumns::read(&setup.options),
            families: 0,
        })
    }
}

impl Reporter for GoogleBenchmark {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) if run.index == 0 => {
                self.file.begin(&[("context", context(run))], "benchmarks")
            }
            Event::Ranking(ranking) => self.add_family(ranking),
            _ => Ok(()),
        }
    }
}

impl GoogleBenchmark {
    fn add_family(&mut self, ranking: Ranking) -> Result<()> {
        let family = self.families;
        self.families += 1;
        // The format gives a failure a time of 0, which its readers take for a gain of 100%. So failures are left out.
        let timed = ranking.rows.iter().filter_map(|row| Some((row, time_us(row)?)));
        let mut entries = Vec::new();
        for (instance, (row, time_us)) in timed.enumerate() {
            let benchmark =
                Benchmark { problem: ranking.problem, row, values: self.columns.of(row), time_us, family, instance };
            entries.extend(benchmark.entries(self.with_samples));
        }
        self.file.extend(entries)
    }
}

fn context(run: &Run) -> Json {
    let of_device = |key| run.device.values.text(key).unwrap_or_default();
    let mut context = json!({
        "date": run.values.text("started").unwrap_or_default(),
        "executable": "kernmark",
        "json_schema_version": 1,
        "kernmark_version": run.values.text("version").unwrap_or_default(),
        "device": run.device.name,
        "driver": of_device("driver"),
        "compiler": of_device("compiler"),
        "seed": run.seed.to_string(),
    });
    for (key, value) in RunInfo::of(run).properties().iter() {
        context[if key == HOST { "host_name" } else { key }] = value.to_string().into();
    }
    context
}

/// A row that has a time.
struct Benchmark<'a> {
    problem: &'a Problem,
    row: &'a Row,
    /// The numbers among these become counters.
    values: Values,
    time_us: f64,
    family: u64,
    instance: usize,
}

impl Benchmark<'_> {
    fn entries(&self, with_samples: bool) -> Vec<Json> {
        let samples = if with_samples { self.row.samples_us.as_slice() } else { &[self.time_us] };
        let mut entries = Vec::new();
        for (index, &time_us) in samples.iter().enumerate() {
            let mut repetition = self.entry("", samples.len(), time_us);
            repetition["run_type"] = "iteration".into();
            repetition["repetition_index"] = index.into();
            entries.push(repetition);
        }
        if with_samples {
            let mut median = self.entry("_median", samples.len(), self.time_us);
            median["run_type"] = "aggregate".into();
            median["iterations"] = samples.len().into();
            median["aggregate_name"] = "median".into();
            median["aggregate_unit"] = "time".into();
            entries.push(median);
        }
        entries
    }

    fn entry(&self, suffix: &str, repetitions: usize, time_us: f64) -> Json {
        let name = format!("{}/{}", self.problem.key, self.row.solution.name);
        let mut labels = marks(self.row);
        labels.insert(0, self.row.status.to_string());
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
            // Readers of the format pair two rows only if their units are equal.
            "time_unit": "us",
            "label": labels.join(", "),
        });
        for (counter, work) in [("flops_per_second", self.problem.flops), ("bytes_per_second", self.problem.bytes)] {
            if work > 0 && time_us > 0.0 {
                entry[counter] = (work as f64 * 1e6 / time_us).into();
            }
        }
        for (key, _) in self.values.iter() {
            if let Some(number) = finite(&self.values, key) {
                let is_taken =
                    entry.get(key).is_some() || FORMATS_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
                entry[if is_taken { format!("values.{key}") } else { key.into() }] = number.into();
            }
        }
        entry
    }
}
