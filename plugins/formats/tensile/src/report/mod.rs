//! The reporter: the client's log, and for each problem type a result file and a library update.

mod cells;
mod contraction;
mod log;
mod results;
mod sheet;
#[cfg(test)]
mod tests;
mod update;

use std::time::Instant;

use indexmap::{IndexMap, IndexSet};
use kernmark_plugin_api::{About, Event, OptionKind, Plugin, Ranking, Reporter, Result, Run, Setup, Values};
use kernmark_report::RunFolder;

use crate::style::Style;
use contraction::Contraction;
use log::{ClientLog, Position};
use sheet::Sheet;

/// A header names every solution, and a later problem may bring new ones, so each save rewrites whole files.
/// The next save waits this many times as long as the last one took.
const PAUSE_FACTOR: u32 = 50;

pub struct ClientFiles {
    options: Values,
    folder: RunFolder,
    run: Run,
    /// The number of passes that the configurations ask for.
    runs: u64,
    /// The number of problems that this pass has ranked.
    problems: u64,
    /// The current problem's solutions, in the order in which they ran. A ranking has another order.
    order: IndexSet<String>,
    log: Option<ClientLog>,
    /// The results of each problem type, by the type's name.
    sheets: IndexMap<String, Sheet>,
    next_save: Instant,
}

impl Plugin for ClientFiles {
    fn about() -> About {
        use OptionKind::Flag;
        let summary = "Writes the Tensile client's log, result files and library updates";
        let write = OptionKind::choice(&["auto", "always", "never"]);
        let dialect = OptionKind::choice(&["classic", "lite"]);
        About::new(crate::NAME, env!("CARGO_PKG_VERSION"), summary)
            .option("write", write, Some("auto"), "For the problems of Tensile's files, for every GEMM, or for none")
            .option("dialect", dialect, None, "Whose columns; otherwise as the input suggests")
            .option("winners", Flag, None, "Add the winner's columns; otherwise as the input says")
            .option("merge", Flag, None, "Give all passes over a problem one row; otherwise as the input says")
            .option("comment", Flag, None, "Name the solutions in a library update; otherwise as the input says")
            .option("print", Flag, Some("false"), "Print the log on standard output too")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self {
            options: setup.options.clone(),
            folder: RunFolder::new(setup)?,
            run: Run::default(),
            runs: 1,
            problems: 0,
            order: IndexSet::new(),
            log: None,
            sheets: IndexMap::new(),
            next_save: Instant::now(),
        })
    }
}

impl Reporter for ClientFiles {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) => {
                self.run = run.clone();
                self.problems = 0;
            }
            Event::PreProblem(_) => self.order.clear(),
            Event::PreSolution(solution) => {
                self.order.insert(solution.name.to_string());
            }
            Event::Ranking(ranking) => self.record(ranking)?,
            Event::PostProblem if Instant::now() >= self.next_save => self.save()?,
            Event::PostBenchmarkRun => self.save()?,
            _ => {}
        }
        Ok(())
    }

    fn needs_more_benchmark_runs(&mut self) -> bool {
        self.run.index + 1 < self.runs
    }
}

impl ClientFiles {
    fn record(&mut self, Ranking { problem, rows }: Ranking) -> Result<()> {
        let position = Position { run: self.run.index, problem: self.problems, problem_count: self.run.problem_count };
        self.problems += 1;
        let asked = Style::of(&problem.values);
        self.runs = self.runs.max(asked.map_or(1, |style| style.runs));
        let Some(style) = self.style(asked) else { return Ok(()) };
        let Some(contraction) = Contraction::new(problem, style) else { return Ok(()) };

        let mut rows: Vec<_> = rows.iter().collect();
        rows.sort_by_key(|row| self.order.get_index_of(row.solution.name.as_str()));
        let log = match &mut self.log {
            Some(log) => log,
            None => {
                let file = self.folder.create("tensile/client.csv")?;
                self.log.insert(ClientLog::new(file, contraction.style.lite, self.options.flag("print"))?)
            }
        };
        log.write(position, &contraction, &rows, &self.run.device)?;
        let sheet = self.sheets.entry(contraction.type_name()).or_insert_with(|| Sheet::new(contraction.style));
        sheet.add(&problem.key, contraction, &rows);
        Ok(())
    }

    /// Applies the options to the style that the input asks for. Returns `None` if the problem isn't to be reported.
    fn style(&self, asked: Option<Style>) -> Option<Style> {
        let asked = match self.options.text("write") {
            Some("never") => return None,
            Some("always") => asked.unwrap_or_default(),
            _ => asked?,
        };
        let flag = |name, default| match self.options.unsigned(name) {
            Some(given) => given != 0,
            None => default,
        };
        Some(Style {
            lite: self.options.text("dialect").map_or(asked.lite, |dialect| dialect == "lite"),
            winners: flag("winners", asked.winners),
            merge: flag("merge", asked.merge),
            comment: flag("comment", asked.comment),
            ..asked
        })
    }

    fn save(&mut self) -> Result<()> {
        let start = Instant::now();
        for (name, sheet) in self.sheets.iter_mut().filter(|(_, sheet)| !sheet.is_saved) {
            // Tensile's analysis looks for the winner's columns by this part of a name.
            let winners = if sheet.style.winners { "_CSVWinner" } else { "" };
            self.folder.write(&format!("tensile/{name}_00{winners}.csv"), results::text(sheet).as_bytes())?;
            self.folder.write(&format!("tensile/{name}_update.yaml"), update::text(sheet).as_bytes())?;
            sheet.is_saved = true;
        }
        self.next_save = Instant::now() + start.elapsed() * PAUSE_FACTOR;
        Ok(())
    }
}
