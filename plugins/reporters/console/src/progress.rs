//! The progress bar. It is drawn on standard error, and only if that is a terminal.

use std::fmt::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use kernmark_report::printable;

use crate::units;

/// Each problem gets an equal part of the bar, since its solutions are only counted when it begins.
const STEPS_PER_PROBLEM: u64 = 1000;
/// Rare enough not to disturb a kernel that is being timed on the CPU.
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);
const TEMPLATE: &str = "  {bar:30.cyan/dim} {percent:>3}%  {left:16}  {wide_msg:.dim}";

/// The progress of a pass. Dropping it clears the bar.
pub struct Progress {
    /// `None` if standard error isn't a terminal, or no pass is running.
    bar: Option<ProgressBar>,
    problems_begun: u64,
    solution_count: u64,
    solutions_done: u64,
}

impl Progress {
    pub fn hidden() -> Self {
        Self { bar: None, problems_begun: 0, solution_count: 0, solutions_done: 0 }
    }

    pub fn start(problem_count: u64) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::new(problem_count.saturating_mul(STEPS_PER_PROBLEM))
            .with_style(style.progress_chars("━╸─").with_key("left", time_left))
            .with_finish(ProgressFinish::AndClear);
        if bar.is_hidden() {
            return Self::hidden();
        }
        bar.enable_steady_tick(REDRAW_INTERVAL);
        Self { bar: Some(bar), ..Self::hidden() }
    }

    pub fn begin_problem(&mut self) {
        self.problems_begun += 1;
        self.solution_count = 0;
        self.solutions_done = 0;
        self.show("");
    }

    pub fn expect_solutions(&mut self, count: Option<u64>) {
        self.solution_count = count.unwrap_or(0);
    }

    pub fn begin_solution(&self, name: &str) {
        self.show(name);
    }

    pub fn end_solution(&mut self) {
        self.solutions_done += 1;
        self.show(if self.solutions_done == self.solution_count { "ranking" } else { "" });
    }

    /// Takes the bar off the screen while something else is written.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn show(&self, activity: &str) {
        if let Some(bar) = &self.bar {
            bar.set_position(self.position());
            bar.set_message(printable(activity).into_owned());
        }
    }

    /// The bar's position in steps. The final race counts as one more solution.
    fn position(&self) -> u64 {
        let done = self.solutions_done.min(self.solution_count);
        let within_problem = done * STEPS_PER_PROBLEM / self.solution_count.saturating_add(1);
        self.problems_begun.saturating_sub(1) * STEPS_PER_PROBLEM + within_problem
    }
}

fn time_left(state: &ProgressState, out: &mut dyn Write) {
    if state.pos() > 0 {
        let _ = write!(out, "{} left", units::whole_seconds(state.eta().as_secs().saturating_add(1)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solutions_share_their_problems_part_of_the_bar() {
        let mut progress = Progress::start(2);
        progress.begin_problem();
        progress.begin_problem();
        progress.expect_solutions(Some(3));
        let positions = [(); 4].map(|()| {
            progress.end_solution();
            progress.position()
        });
        assert_eq!(positions, [1250, 1500, 1750, 1750]);
    }
}
