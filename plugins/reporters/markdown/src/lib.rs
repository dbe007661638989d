//! Reporter: a summary in Markdown, for a pull request.

mod page;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{About, Event, Level, OptionKind, Plugin, Reporter, Result, Run, Setup, export};
use kernmark_report::exclusion::Exclusions;
use kernmark_report::values::ValueColumns;
use kernmark_report::{ReportFile, limit_option};

use page::Page;

export!(reporter: Markdown);

struct Markdown {
    file: ReportFile,
    page: Page,
    exclusions: Exclusions,
    max_rows: usize,
    columns: ValueColumns,
    /// The warnings before the first problem, such as that a part of a log is left out. They hold for every pass.
    warnings: Vec<String>,
    has_begun_problems: bool,
}

impl Plugin for Markdown {
    fn about() -> About {
        let about = About::new(
            "markdown",
            env!("CARGO_PKG_VERSION"),
            "Writes summary.md, for a pull request or a CI job's page",
        )
        .option("rows", OptionKind::Unsigned, Some("20"), "The most problems, and the most failures; 0 is all");
        ValueColumns::declare(about)
    }

    fn new(setup: &Setup) -> Result<Self> {
        let max_rows = limit_option(&setup.options, "rows");
        let file = ReportFile::create(setup, "summary.md", "", &[])?;
        Ok(Self {
            file,
            page: Page::new(&Run::default(), max_rows),
            exclusions: Exclusions::default(),
            max_rows,
            columns: ValueColumns::read(&setup.options),
            warnings: Vec::new(),
            has_begun_problems: false,
        })
    }
}

impl Reporter for Markdown {
    fn event(&mut self, event: Event) -> Result<()> {
        self.exclusions.observe(event);
        match event {
            Event::PreBenchmarkRun(run) => {
                self.page = Page::new(run, self.max_rows);
                // If the run is killed, this first page remains, and says that the run stopped early.
                self.write()?;
            }
            Event::Log(Level::Terse, warning) if !self.has_begun_problems => self.warnings.push(warning.into()),
            Event::PreProblem(_) => self.has_begun_problems = true,
            Event::Ranking(ranking) => self.page.add(ranking, &self.exclusions, &self.columns),
            Event::Finalize => self.write()?,
            _ => {}
        }
        Ok(())
    }

    /// Takes only warnings. If a reporter takes errors, the host stops printing messages on standard error.
    fn logs_at(&self, level: Level) -> bool {
        level == Level::Terse
    }
}

impl Markdown {
    fn write(&mut self) -> Result<()> {
        self.file.append(&[], self.page.render(&self.warnings).as_bytes())
    }
}
