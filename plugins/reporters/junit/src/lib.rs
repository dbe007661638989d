//! Reporter: verdicts as JUnit XML.

mod suite;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{About, Event, Plugin, Reporter, Result, Setup, Values, export};
use kernmark_report::ReportFile;
use kernmark_report::exclusion::Exclusions;
use kernmark_report::run_info::RunInfo;
use kernmark_report::values::ValueColumns;

use suite::Suite;

export!(reporter: Junit);

const HEAD: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kernmark\">\n";
const TAIL: &[u8] = b"</testsuites>\n";

struct Junit {
    file: ReportFile,
    run: u64,
    /// The run's commit, host and tags.
    properties: Values,
    columns: ValueColumns,
    exclusions: Exclusions,
    /// The problems that this pass has yet to rank. `None` before the first pass.
    problems_left: Option<u64>,
}

impl Plugin for Junit {
    fn about() -> About {
        let summary = "Writes junit.xml, a test case for each problem and solution";
        ValueColumns::declare(About::new("junit", env!("CARGO_PKG_VERSION"), summary))
    }

    fn new(setup: &Setup) -> Result<Self> {
        let file = ReportFile::create(setup, "junit.xml", HEAD, &tail(None)?)?;
        Ok(Self {
            file,
            run: 0,
            properties: Values::new(),
            columns: ValueColumns::read(&setup.options),
            exclusions: Exclusions::default(),
            problems_left: None,
        })
    }
}

impl Reporter for Junit {
    fn event(&mut self, event: Event) -> Result<()> {
        self.exclusions.observe(event);
        match event {
            Event::PreBenchmarkRun(run) => {
                self.run = run.index;
                self.properties = RunInfo::of(run).properties();
                self.problems_left = Some(run.problem_count);
                self.append(&[])
            }
            Event::Ranking(ranking) => {
                self.problems_left = self.problems_left.map(|left| left.saturating_sub(1));
                let excluded = self.exclusions.beyond(&ranking.rows);
                self.append(&Suite::of(ranking, &excluded, self.run, &self.columns).xml(&self.properties)?)
            }
            _ => Ok(()),
        }
    }
}

impl Junit {
    fn append(&mut self, xml: &[u8]) -> Result<()> {
        self.file.append(xml, &tail(self.problems_left)?)
    }
}

/// The end of the file. While problems are left it holds an error, so that CI never takes a killed run for a success.
fn tail(problems_left: Option<u64>) -> Result<Vec<u8>> {
    let mut tail = if problems_left == Some(0) { Vec::new() } else { Suite::unfinished().xml(&Values::new())? };
    tail.extend(TAIL);
    Ok(tail)
}
