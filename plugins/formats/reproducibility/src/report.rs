//! Writes `reproducibility.json`. It follows rocSPARSE's report, except that numbers aren't quoted and `stats` is an
//! object.

use std::collections::BTreeMap;

use kernmark_plugin_api::{
    About, Event, Plugin, Problem, Ranking, Reporter, Result, Row, Run, Setup, Solution, Status,
};
use kernmark_report::{RunFolder, printable_json};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::{DIFFERENCE, HASH, NAME, NON_REPRODUCIBLE, REPRODUCIBLE, STATUS, rocsparse};

const FILE: &str = "reproducibility.json";

pub struct Report {
    folder: RunFolder,
    results: Results,
}

#[derive(Default)]
struct Results {
    runs: Option<u64>,
    run: Run,
    /// The tests, grouped by operation and then by labels.
    routines: BTreeMap<String, BTreeMap<Labels, Vec<Test>>>,
}

type Labels = Vec<(String, String)>;

/// One solution on one problem.
#[derive(Serialize)]
struct Test {
    name: String,
    hash: Option<String>,
    status: &'static str,
    description: String,
}

impl Plugin for Report {
    fn about() -> About {
        crate::about("Writes reproducibility.json, grouped by operation and labels")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let results = Results { runs: setup.options.unsigned("runs"), ..Results::default() };
        let mut report = Self { folder: RunFolder::new(setup)?, results };
        let has_earlier_report = report.folder.check(FILE)?;
        if !has_earlier_report {
            report.write()?;
        }
        Ok(report)
    }
}

impl Reporter for Report {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) => {
                self.results.run = run.clone();
                self.write()?;
            }
            Event::Ranking(ranking) => self.results.add(ranking),
            Event::Finalize => self.write()?,
            _ => {}
        }
        Ok(())
    }
}

impl Report {
    fn write(&mut self) -> Result<()> {
        self.folder.write(FILE, printable_json(&format!("{:#}\n", self.results.json())).as_bytes())
    }
}

impl Results {
    fn add(&mut self, Ranking { problem, rows }: Ranking) {
        let classes = self.routines.entry(problem.op.to_string()).or_default();
        let tried: Vec<_> = rows.iter().filter(|row| row.status != Status::Skipped).collect();
        if tried.is_empty() {
            classes.entry(labels_of(problem, &Solution::default())).or_default();
        }
        for row in tried {
            let tests = classes.entry(labels_of(problem, &row.solution)).or_default();
            let test = Test::new(&problem.key, row);
            // Tests are sorted by name and not by time, so that two machines' reports can be compared line by line.
            let position = tests.partition_point(|other| other.name <= test.name);
            tests.insert(position, test);
        }
    }

    fn json(&self) -> Json {
        let routines: Vec<_> = self.routines.iter().map(|(name, classes)| routine(name, classes)).collect();
        let Run { values, command, device, seed, .. } = &self.run;
        json!({
            "config": {
                "date": values.text("started"),
                "command": command,
                "gpu": device.arch,
                "seed": seed,
                "num_iterations": self.runs,
            },
            "results": { "routines_size": routines.len(), "routines": routines },
        })
    }
}

/// rocSPARSE's labels if it has the operation, and otherwise the problem's own.
fn labels_of(problem: &Problem, solution: &Solution) -> Labels {
    if let Some(labels) = rocsparse::labels(problem, solution) {
        return labels;
    }
    problem.labels.iter().map(|(name, value)| (name.into(), value.to_string())).collect()
}

fn routine(name: &str, classes: &BTreeMap<Labels, Vec<Test>>) -> Json {
    let classes: Vec<_> = classes.iter().map(|(labels, tests)| classification(labels, tests)).collect();
    json!({ "name": name, "classification_size": classes.len(), "classification": classes })
}

fn classification(labels: &Labels, tests: &[Test]) -> Json {
    let input: serde_json::Map<_, _> = labels.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let mut stats = BTreeMap::<_, u64>::new();
    for test in tests {
        *stats.entry(test.status).or_default() += 1;
    }
    let otherwise = if tests.is_empty() { "non_executed" } else { REPRODUCIBLE };
    let status = tests.iter().map(|test| test.status).find(|&status| status != REPRODUCIBLE).unwrap_or(otherwise);
    json!({ "input": input, "status": status, "num_tests": tests.len(), "stats": stats, "tests": tests })
}

impl Test {
    fn new(problem: &str, row: &Row) -> Self {
        let reason = row.reason.lines().next().unwrap_or("");
        let is_wrong = row.verdicts.iter().any(|verdict| verdict.status == Status::Failed && verdict.validator != NAME);
        let (status, description) = match row.values.text(STATUS) {
            _ if is_wrong => ("test_failed", reason),
            Some(NON_REPRODUCIBLE) => (NON_REPRODUCIBLE, row.values.text(DIFFERENCE).unwrap_or("")),
            _ if row.status.is_failure() => ("execution_failed", reason),
            Some(REPRODUCIBLE) => (REPRODUCIBLE, ""),
            _ => ("non_tested", ""),
        };
        Self {
            name: format!("{problem}/{}", row.solution.name),
            hash: row.values.text(HASH).map(String::from),
            status,
            description: description.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_api::{Values, Verdict};

    use super::*;

    fn row(name: &str, status: Status, found: Option<&str>, failed_by: Option<&str>) -> Row {
        let mut row = Row::new(Solution { name: name.into(), ..Solution::default() }, status, "why\nin detail");
        row.values = found.map(|found| (STATUS, found)).into_iter().collect();
        row.verdicts.extend(failed_by.map(|name| Verdict { validator: name.into(), status, reason: "why".into() }));
        row
    }

    #[test]
    fn rows_are_counted_by_status_under_their_labels() {
        let mut report = Results { runs: Some(3), ..Results::default() };
        let mut add = |data_type: &str, rows: &[Row]| {
            let labels = Values::new().with("type", data_type);
            let problem = Problem { op: "sum".into(), key: "p".into(), labels, ..Problem::default() };
            report.add(Ranking { problem: &problem, rows: rows.into() });
        };
        add("f64", &[row("a", Status::Skipped, None, None)]);
        add("f32", &[row("e", Status::Crashed, None, None), row("f", Status::Unchecked, None, None)]);
        add("f32", &[row("a", Status::Passed, Some(REPRODUCIBLE), None)]);
        add("f32", &[row("b", Status::Failed, Some(NON_REPRODUCIBLE), Some(NAME))]);
        add("f32", &[row("c", Status::Passed, Some(NON_REPRODUCIBLE), None)]);
        add("f32", &[row("d", Status::Failed, Some(REPRODUCIBLE), Some("reference"))]);

        let classes = &report.json()["results"]["routines"][0]["classification"];
        assert_eq!(classes[0]["input"], json!({ "type": "f32" }));
        assert_eq!(classes[0]["status"], "non_reproducible");
        let stats = json!({ "reproducible": 1, "non_reproducible": 2, "test_failed": 1, "execution_failed": 1, "non_tested": 1 });
        assert_eq!(classes[0]["stats"], stats);
        assert_eq!(classes[0]["tests"][3]["description"], "why");
        assert_eq!(classes[1]["status"], "non_executed");
    }
}
