//! The closing table of `--against`: each kernel beside its earlier version.

use console::Alignment::{Left, Right};
use console::{Style, style};
use kernmark_report::against::{Line, Table, Verdict};
use kernmark_report::printable;

use crate::grid::{self, Cell};
use crate::headings::fact;
use crate::units;

/// A line that fails the run is shown even beyond `max_lines`.
pub fn render(earlier_version: &str, table: &Table, max_lines: usize) -> String {
    let mut lines = table.by_urgency();
    let failures = lines.iter().filter(|line| line.comparison.verdict.is_failure()).count();
    let rest = lines.split_off(lines.len().min(max_lines.max(failures)));
    let columns = [
        ("problem", Left),
        ("solution", Left),
        ("earlier", Right),
        ("today", Right),
        ("change", Right),
        ("noise", Right),
        ("verdict", Left),
        ("", Left),
    ];
    let mut text = format!("\n{}\n", style(format!("Against {}", printable(earlier_version))).bold());
    text += &grid::render(columns, &lines.into_iter().map(cells).collect::<Vec<_>>());
    if !rest.is_empty() {
        let line = format!("… and {} more (-p console:problems=0 shows all)", units::count(rest.len() as u64));
        text += &format!("  {}\n", style(line).dim());
    }
    text + "\n" + &fact("verdicts", &table.tally(|count| style(count).red().to_string()))
}

fn cells(line: &Line) -> [Cell; 8] {
    let verdict = line.comparison.verdict;
    let [earlier, today, change, noise] = line.figures().map(|figure| Cell::plain(&figure));
    [
        Cell::plain(&line.problem),
        Cell::plain(&line.solution),
        earlier,
        today,
        change,
        noise,
        Cell::styled(verdict.name(), verdict_style(verdict)),
        Cell::plain(&line.remark()),
    ]
}

fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Broken | Verdict::Slower | Verdict::Unsolved => Style::new().red(),
        Verdict::Unclear | Verdict::Removed => Style::new().yellow(),
        Verdict::Fixed | Verdict::Faster => Style::new().green(),
        Verdict::New | Verdict::Same => Style::new(),
    }
}
