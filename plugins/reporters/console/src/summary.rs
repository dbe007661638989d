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
    let problems =
        summary.problems().into_iter().zip(styles).map(|((count, label), style)| Count { count, label, style });
    let solutions = summary.statuses.iter().map(|(&status, &count)| Count {
        count,
        label: status.name(),
        style: status_style(status),
    });
    text += &fact("problems", &tally(problems));
    text += &fact("solutions", &tally(solutions));
    text += &facts("cost", summary.costs(|gain| style(gain).bold().to_string()));
    text += &facts("note", summary.caveats().map(|line| style(line).yellow().to_string()));
    text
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

/// A number of problems or solutions of one kind.
struct Count {
    count: u64,
    label: &'static str,
    style: Style,
}

/// Lists the counts that aren't zero, as in `7 passed, 1 crashed`.
fn tally(counts: impl Iterator<Item = Count>) -> String {
    let mut parts = Vec::new();
    for Count { count, label, style } in counts {
        if count > 0 {
            parts.push(style.apply_to(format!("{} {label}", units::count(count))).to_string());
        }
    }
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

/// Several lines of the summary, of which only the first shows the name.
fn facts(name: &str, lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().enumerate().map(|(index, line)| fact(if index == 0 { name } else { "" }, &line)).collect()
}
