//! `reproducibility.json`: rocSPARSE's report, with numbers as numbers and `stats` as an object.

use std::collections::BTreeMap;

use kernmark_plugin_api::{About, Event, Plugin, Ranking, Reporter, Result, Row, Run, Setup, Solution, Status};
use kernmark_report::{RunFolder, printable_json};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::{DIFFERENCE, HASH, NAME, NON_REPRODUCIBLE, REPRODUCIBLE, STATUS, rocsparse};

const FILE: &str = "reproducibility.json";

pub struct Report {
    folder: RunFolder,
    findings: Findings,
}

#[derive(Default)]
struct Findings {
    runs: Option<u64>,
    run: Run,
    /// The tests by operation, then by labels.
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
        let findings = Findings { runs: setup.options.unsigned("runs"), ..Findings::default() };
        let mut report = Self { folder: RunFolder::new(setup)?, findings };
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
                self.findings.run = run.clone();
                self.write()?;
            }
            Event::Ranking(ranking) => self.findings.add(ranking),
            Event::Finalize => self.write()?,
            _ => {}
        }
        Ok(())
    }
}

impl Report {
    fn write(&mut self) -> Result<()> {
        self.folder.write(FILE, printable_json(&format!("{:#}\n", self.findings.json())).as_bytes())
    }
}

impl Findings {
    fn add(&mut self, Ranking { problem, rows }: Ranking) {
        let classes = self.routines.entry(problem.op.to_string()).or_default();
        let labels = |solution| {
            let own = || problem.labels.iter().map(|(name, value)| (name.into(), value.to_string())).collect();
            rocsparse::labels(problem, solution).unwrap_or_else(own)
        };
        let tried = rows.iter().filter(|row| row.status != Status::Skipped);
        let none = Solution::default();
        if tried.clone().next().is_none() {
            classes.entry(labels(&none)).or_default();
        }
        for row in tried {
            let (tests, test) = (classes.entry(labels(&row.solution)).or_default(), Test::new(&problem.key, row));
            // The ranking's order depends on times, and would keep two machines' reports from being compared by line.
            tests.insert(tests.partition_point(|other| other.name <= test.name), test);
        }
    }

    fn json(&self) -> Json {
        let routine = |(name, classes): (&String, &BTreeMap<Labels, Vec<Test>>)| {
            let classes: Vec<_> = classes.iter().map(|(labels, tests)| classification(labels, tests)).collect();
            json!({ "name": name, "classification_size": classes.len(), "classification": classes })
        };
        let routines: Vec<_> = self.routines.iter().map(routine).collect();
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

fn classification(labels: &Labels, tests: &[Test]) -> Json {
    let input: serde_json::Map<_, _> = labels.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let mut stats = BTreeMap::<_, u64>::new();
    tests.iter().for_each(|test| *stats.entry(test.status).or_default() += 1);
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
        let (name, hash) = (format!("{problem}/{}", row.solution.name), row.values.text(HASH).map(String::from));
        Self { name, hash, status, description: description.into() }
    }
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_api::{Problem, Values, Verdict};

    use super::*;

    fn row(name: &str, status: Status, found: Option<&str>, failed_by: Option<&str>) -> Row {
        let mut row = Row::new(Solution { name: name.into(), ..Solution::default() }, status, "why\nin detail");
        row.values = found.map(|found| (STATUS, found)).into_iter().collect();
        row.verdicts.extend(failed_by.map(|name| Verdict { validator: name.into(), status, reason: "why".into() }));
        row
    }

    #[test]
    fn rows_are_counted_by_status_under_their_labels() {
        let mut report = Findings { runs: Some(3), ..Findings::default() };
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
