//! Why solutions failed, went unchecked or were skipped.

use std::cmp::Reverse;
use std::collections::HashMap;

use console::style;
use kernmark_plugin_api::{Ranking, Row, Status};
use kernmark_report::exclusion::Exclusion;
use kernmark_report::{first_line, printable};

use crate::grid::status_style;
use crate::units;

/// Rows with the same status and reason.
struct Group<'a> {
    first: &'a Row,
    count: u64,
}

/// The text below a problem's table. Each reason appears once.
pub fn explain(ranking: Ranking, excluded: &[Exclusion], max_skip_reasons: usize) -> String {
    let tried = groups(&ranking.rows);
    let mut skipped = skip_counts(&ranking.rows, excluded);
    let rare = skipped.split_off(skipped.len().min(max_skip_reasons));

    let mut text: String = skipped.into_iter().map(skip_line).collect();
    if !rare.is_empty() {
        let count = units::count(rare.iter().map(|(_, count)| *count).fold(0, u64::saturating_add));
        text += &format!("  {}\n", style(format!("{count} skipped for other reasons")).dim());
    }
    for group in tried.iter().filter(|group| !group.first.reason.is_empty()) {
        text += &paragraph(group);
    }
    if let Some(verdict) = unsolved(ranking) {
        let gap = if tried.is_empty() { "" } else { "\n" };
        text += &format!("{gap}  {}\n", style(verdict).red().bold());
    }
    text
}

/// Groups the rows that were tried and need an explanation, in order of first appearance.
fn groups(rows: &[Row]) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    let mut indices = HashMap::new();
    let tried = rows.iter().filter(|row| row.status != Status::Skipped);
    for row in tried.filter(|row| row.status != Status::Passed || !row.reason.is_empty()) {
        let index = *indices.entry((row.status, &row.reason)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Group { first: row, count: 0 });
        }
        groups[index].count += 1;
    }
    groups
}

/// The number of skipped solutions for each reason, with the most frequent reason first.
fn skip_counts<'a>(rows: &'a [Row], excluded: &'a [Exclusion]) -> Vec<(&'a str, u64)> {
    let of_rules = excluded.iter().map(|exclusion| (exclusion.reason.as_str(), exclusion.variants));
    let of_rows = rows.iter().filter(|row| row.status == Status::Skipped).map(|row| (row.reason.as_str(), 1));
    let mut counts = Vec::<(&str, u64)>::new();
    let mut indices = HashMap::new();
    for (reason, count) in of_rules.chain(of_rows) {
        let reason = first_line(reason);
        let index = *indices.entry(reason).or_insert(counts.len());
        if index == counts.len() {
            counts.push((reason, 0));
        }
        counts[index].1 = counts[index].1.saturating_add(count);
    }
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

fn skip_line((reason, count): (&str, u64)) -> String {
    let line = format!("{} skipped: {}", units::count(count), printable(reason));
    format!("  {}\n", style(line).dim())
}

fn paragraph(&Group { first, count }: &Group) -> String {
    // A solution that passed has a reason only if its time can't be believed.
    let label = if first.status == Status::Passed { "not ranked" } else { first.status.name() };
    let colour = status_style(if first.status.can_win() { Status::Unchecked } else { first.status });
    let others = if count > 1 { format!(" and {} more", units::count(count - 1)) } else { String::new() };
    let mut text = format!("\n  {}: {}{others}\n", colour.bold().apply_to(label), printable(&first.solution.name));
    for line in first.reason.lines() {
        text += &format!("    {}\n", printable(line));
    }
    if let Some(command) = first.values.text("replay") {
        text += &format!("    {} {}\n", style("replay:").dim(), printable(command));
    }
    text
}

/// The closing line of a problem that has no usable solution.
fn unsolved(ranking: Ranking) -> Option<String> {
    let rows = ranking.rows;
    if rows.is_empty() {
        let op = printable(&ranking.problem.op);
        Some(format!("No solution fits: no kernel or library of this run offers one for this `{op}`. Add one with -k."))
    } else if rows.iter().all(|row| row.status == Status::Skipped) {
        Some("No solution fits: each was skipped, for the reasons above.".into())
    } else if rows.iter().any(|row| row.status.can_win()) {
        None
    } else {
        Some("No solution passed.".into())
    }
}
