//! Reporter: progress, tables and a summary on the terminal.

mod against;
mod grid;
mod headings;
mod messages;
mod progress;
mod ranking;
mod reasons;
mod screen;
mod summary;
#[cfg(test)]
mod tests;

use std::time::Instant;

use kernmark_plugin_api::{About, Event, Level, OptionKind, Plugin, Reporter, Result, Setup, Values, export};
use kernmark_report::against::{KEY as AGAINST, Table};
use kernmark_report::exclusion::Exclusions;
use kernmark_report::summary::Summary;
use kernmark_report::values::ValueColumns;
use kernmark_report::{limit_option, units};

use progress::Progress;
use screen::Screen;

export!(reporter: Console);

const LEVELS: [(&str, Level); 5] = [
    ("error", Level::Error),
    ("terse", Level::Terse),
    ("normal", Level::Normal),
    ("verbose", Level::Verbose),
    ("debug", Level::Debug),
];

struct Console {
    level: Level,
    /// The most timed rows in a problem's table.
    max_rows: usize,
    /// The most problems in the summary.
    max_problems: usize,
    columns: ValueColumns,
    /// When the run started. `None` in a replay, whose duration says nothing about the run.
    started: Option<Instant>,
    /// Whether an error or an interruption has ended the current problem.
    is_cut_short: bool,
    screen: Screen,
    progress: Progress,
    summary: Summary,
    exclusions: Exclusions,
    /// Under `--against`, the earlier version's name and the comparisons with it.
    against: Option<(String, Table)>,
}

impl Plugin for Console {
    fn about() -> About {
        let levels = OptionKind::choice(&LEVELS.map(|(name, _)| name));
        let about =
            About::new("console", env!("CARGO_PKG_VERSION"), "Shows progress, a table for each problem and a summary")
                .option("rows", OptionKind::Unsigned, Some("10"), "The most timed solutions in a table; 0 is all")
                .option("problems", OptionKind::Unsigned, Some("20"), "The most problems in the summary; 0 is all")
                .option("level", levels, Some("normal"), "The least important messages that are shown");
        ValueColumns::declare(about)
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self::on(Screen::standard(), &setup.options))
    }
}

impl Reporter for Console {
    fn event(&mut self, event: Event) -> Result<()> {
        self.exclusions.observe(event);
        match event {
            Event::PreBenchmarkRun(run) => {
                self.print(&headings::run(run))?;
                self.summary = Summary::new(run.problem_count);
                self.against = run.values.text(AGAINST).map(|name| (name.into(), Table::default()));
                if run.values.flag("replayed") {
                    self.started = None;
                } else {
                    self.progress = Progress::start(run.problem_count);
                }
            }
            Event::PreProblem(problem) => {
                self.is_cut_short = false;
                self.progress.begin_problem();
                self.print(&headings::problem(problem, &summary::next_place(&self.summary)))?;
            }
            Event::Value(key, count) if key == "solution_count" => self.progress.expect_solutions(count.as_u64()),
            Event::Value(key, _) if key == "unfinished" => self.is_cut_short = true,
            Event::PreSolution(solution) => self.progress.begin_solution(&solution.name),
            Event::PostSolution(_) => self.progress.end_solution(),
            Event::Log(level, message) if self.logs_at(level) => self.log(level, &message)?,
            Event::Tensor(level, tensor) if self.logs_at(level) => self.log(level, &messages::tensor(tensor))?,
            // An error or the interruption has said why there are no rows.
            Event::Ranking(ranking) if ranking.rows.is_empty() && self.is_cut_short => self.summary.add(ranking, &[]),
            Event::Ranking(ranking) => {
                let excluded = self.exclusions.beyond(&ranking.rows);
                self.summary.add(ranking, &excluded);
                if let Some((_, comparisons)) = &mut self.against {
                    comparisons.add(ranking);
                }
                let table = ranking::table(ranking, self.max_rows, &self.columns);
                let reasons = reasons::explain(ranking, &excluded, self.max_rows);
                self.print(&(table + &reasons))?;
            }
            Event::PostBenchmarkRun => {
                self.progress = Progress::hidden();
                self.print(&summary::render(&self.summary, self.max_problems))?;
                if let Some((name, comparisons)) = self.against.take() {
                    self.print(&against::render(&name, &comparisons, self.max_problems))?;
                }
            }
            Event::Finalize => {
                self.progress = Progress::hidden();
                if let Some(started) = self.started {
                    self.print(&headings::fact("wall time", &units::duration(started.elapsed())))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn logs_at(&self, level: Level) -> bool {
        level <= self.level
    }
}

impl Console {
    fn on(screen: Screen, options: &Values) -> Self {
        let level = LEVELS.iter().find(|(name, _)| options.text("level") == Some(name));
        Self {
            level: level.map_or(Level::Normal, |&(_, level)| level),
            max_rows: limit_option(options, "rows"),
            max_problems: limit_option(options, "problems"),
            columns: ValueColumns::read(options),
            started: Some(Instant::now()),
            is_cut_short: false,
            screen,
            progress: Progress::hidden(),
            summary: Summary::new(0),
            exclusions: Exclusions::default(),
            against: None,
        }
    }

    fn print(&mut self, text: &str) -> Result<()> {
        self.progress.suspend(|| self.screen.print(text))
    }

    fn log(&mut self, level: Level, message: &str) -> Result<()> {
        self.is_cut_short |= level == Level::Error;
        let text = messages::log(level, message);
        if level > Level::Terse {
            return self.print(&text);
        }
        self.progress.suspend(|| self.screen.alert(&text));
        Ok(())
    }
}
