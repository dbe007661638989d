//! The closing summary: each problem's winner, and what the whole input costs.

use console::Alignment::{Left, Right};
use console::{Style, style};
use kernmark_report::summary::{Outcome, Summary};

use crate::grid::{self, Cell, status_style};
use crate::headings::fact;
use crate::units;

/// The place of the problem that will be added next, as in `[3/12]`.
pub fn next_place(summary: &Summary) -> String {
    format!("[{}/{}]", summary.outcomes.len() + 1, summary.problem_count)
}

pub fn render(summary: &Summary, max_problems: usize) -> String {
    let mut text = format!("\n{}\n", style("Summary").bold());
    if !summary.outcomes.is_empty() {
        text += &(table(summary, max_problems) + "\n");
    }
    let styles = [Style::new(), Style::new().red(), Style::new().yellow()];
    let problems = summary.problems().into_iter().zip(styles).map(|((count, words), style)| (count, words, style));
    let solutions = summary.statuses.iter().map(|(&status, &count)| (count, status.name(), status_style(status)));
    text + &fact("problems", &tally(problems))
        + &fact("solutions", &tally(solutions))
        + &facts("cost", summary.costs(|gain| style(gain).bold().to_string()))
        + &facts("note", summary.caveats().map(|line| style(line).yellow().to_string()))
}

fn table(summary: &Summary, max_problems: usize) -> String {
    let mut outcomes = summary.by_urgency();
    let rest = outcomes.split_off(outcomes.len().min(max_problems));
    let columns =
        [("problem", Left), ("calls", Right), ("baseline", Right), ("best", Right), ("gain", Right), ("winner", Left)];
    let mut table = grid::render(columns, &outcomes.into_iter().map(cells).collect::<Vec<_>>());
    if !rest.is_empty() {
        let line = format!("… and {} more (-p console:problems=0 shows all)", units::count(rest.len() as u64));
        table += &format!("  {}\n", style(line).dim());
    }
    table
}

fn cells(outcome: &Outcome) -> [Cell; 6] {
    let winner = outcome.winner.as_ref();
    [
        Cell::plain(&outcome.key),
        Cell::plain(&units::count(outcome.calls)),
        Cell::optional(outcome.baseline_us.map(units::time)),
        Cell::optional(winner.map(|winner| units::time(winner.time_us))),
        Cell::optional(outcome.gain()),
        match winner {
            Some(winner) => Cell::plain(&(winner.name.clone() + &winner.remark())),
            None if outcome.solved => Cell::styled("none timed", Style::new().yellow()),
            None => Cell::styled("none passed", Style::new().red()),
        },
    ]
}

/// The counts that aren't zero, as in `7 passed, 1 crashed`.
fn tally<'a>(counts: impl Iterator<Item = (u64, &'a str, Style)>) -> String {
    let parts = counts.filter(|(count, ..)| *count > 0);
    let parts =
        parts.map(|(count, words, style)| style.apply_to(format!("{} {words}", units::count(count))).to_string());
    parts.reduce(|all, part| all + ", " + &part).unwrap_or("none".into())
}

/// Lines under one name.
fn facts(name: &str, lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().enumerate().map(|(index, line)| fact(if index == 0 { name } else { "" }, &line)).collect()
}
