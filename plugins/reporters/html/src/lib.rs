//! Reporter: a run as one web page, which needs no other file and no network.
//!
//! The file is the page's code from `page/`, and then the run as lines of JSON, which that code draws.

mod page;
mod records;
#[cfg(test)]
mod tests;

use std::path::Path;

use kernmark_plugin_api::{About, Event, Level, OptionKind, Plugin, Reporter, Result, Setup, export};
use kernmark_report::exclusion::Exclusions;
use kernmark_report::values::ValueColumns;
use kernmark_report::{ReportFile, printable_json};
use serde::Serialize;

use records::{ProblemRecord, RunRecord, WarningRecord};

export!(reporter: Html);

struct Html {
    file: ReportFile,
    columns: ValueColumns,
    exclusions: Exclusions,
    /// Only the warnings before the first problem are about the whole run, such as that a part of a log is left out.
    has_begun_problems: bool,
}

impl Plugin for Html {
    fn about() -> About {
        let summary = "Writes report.html, a page with tables and plots that works offline";
        let against = "An earlier run to compare with: its folder, or its report.html";
        let about = About::new("html", env!("CARGO_PKG_VERSION"), summary);
        ValueColumns::declare(about.option("against", OptionKind::Text, None, against))
    }

    fn new(setup: &Setup) -> Result<Self> {
        // The earlier report is read first, since it may be the file that is about to be replaced.
        let earlier = setup.options.text("against").map(|path| page::read_records(Path::new(path))).transpose()?;
        let head = page::head(earlier.as_deref());
        let file = ReportFile::create(setup, page::FILE, head, page::END_OF_RECORDS.as_bytes())?;
        Ok(Self {
            file,
            columns: ValueColumns::read(&setup.options),
            exclusions: Exclusions::default(),
            has_begun_problems: false,
        })
    }
}

impl Reporter for Html {
    fn event(&mut self, event: Event) -> Result<()> {
        self.exclusions.observe(event);
        match event {
            Event::PreBenchmarkRun(run) => self.append(&RunRecord::of(run)),
            Event::Log(Level::Terse, text) if !self.has_begun_problems => {
                self.append(&WarningRecord { text: text.as_str() })
            }
            Event::PreProblem(_) => {
                self.has_begun_problems = true;
                Ok(())
            }
            Event::Ranking(ranking) => {
                self.append(&ProblemRecord::of(ranking, self.exclusions.beyond(&ranking.rows), &self.columns))
            }
            _ => Ok(()),
        }
    }

    /// Takes only warnings. If a reporter takes errors, the host stops printing messages on standard error.
    fn logs_at(&self, level: Level) -> bool {
        level == Level::Terse
    }
}

impl Html {
    fn append(&mut self, record: &impl Serialize) -> Result<()> {
        let line = page::line(record)?;
        self.file.append(printable_json(&line).as_bytes(), page::END_OF_RECORDS.as_bytes())
    }
}
