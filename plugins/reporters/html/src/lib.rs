//! Reporter: a run as one web page, which needs no other file and no network.
//!
//! The file is the page's code from `page/`, and then the run as lines of JSON, which that code draws.

mod page;
mod records;
#[cfg(test)]
mod tests;

use std::path::Path;

use kernmark_plugin_api::{About, Event, Level, OptionKind, Plugin, Reporter, Result, Setup, export};
use kernmark_report::{ReportFile, printable_json};

export!(reporter: Html);

struct Html {
    file: ReportFile,
    /// Only the warnings before the first problem are about the whole run, such as that a part of a log is left out.
    has_begun_problems: bool,
}

impl Plugin for Html {
    fn about() -> About {
        About::new(
            "html",
            env!("CARGO_PKG_VERSION"),
            "Writes report.html, a page with tables and plots that works offline",
        )
        .option(
            "against",
            OptionKind::Text,
            None,
            "An earlier run to compare with: its folder, or its report.html",
        )
    }

    fn new(setup: &Setup) -> Result<Self> {
        // It is read first, since it may be the very file that is about to be replaced.
        let earlier = setup.options.text("against").map(|path| page::read_records(Path::new(path))).transpose()?;
        let head = page::head(earlier.as_deref());
        let file = ReportFile::create(setup, page::FILE, head, page::END_OF_RECORDS.as_bytes())?;
        Ok(Self { file, has_begun_problems: false })
    }
}

impl Reporter for Html {
    fn event(&mut self, event: Event) -> Result<()> {
        self.has_begun_problems |= matches!(event, Event::PreProblem(_));
        match event {
            Event::PreBenchmarkRun(run) => self.append(&page::line(&records::RunRecord::of(run))?),
            Event::Log(Level::Terse, text) if !self.has_begun_problems => {
                self.append(&page::line(&records::WarningRecord { text: text.as_str() })?)
            }
            Event::Ranking(ranking) => self.append(&page::line(&records::ProblemRecord::of(ranking))?),
            _ => Ok(()),
        }
    }

    /// A reporter that logs errors takes all messages off standard error, where they should stay.
    fn logs_at(&self, level: Level) -> bool {
        level == Level::Terse
    }
}

impl Html {
    fn append(&mut self, record: &str) -> Result<()> {
        self.file.append(printable_json(record).as_bytes(), page::END_OF_RECORDS.as_bytes())
    }
}
