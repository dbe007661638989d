//! The text, in GitHub's Markdown.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use kernmark_plugin_api::{Ranking, Run, Values};
use kernmark_report::against::{self, Line};
use kernmark_report::exclusion::Exclusions;
use kernmark_report::run_info::RunInfo;
use kernmark_report::summary::{Outcome, Summary};
use kernmark_report::values::{self, ValueColumns};
use kernmark_report::{first_line, printable, units};

/// With the default number of rows, this keeps a page within the 65,536 characters of a comment on GitHub.
const MAX_CELL_CHARACTERS: usize = 300;

pub struct Page {
    device: String,
    info: RunInfo,
    summary: Summary,
    /// The values to show of each problem's winner, by the problem's key.
    winners_values: HashMap<String, Values>,
    /// Under `--against`, the earlier version's name and the comparisons with it.
    against: Option<(String, against::Table)>,
    /// The first failures, as lines of their table.
    failures: Vec<TableLine>,
    /// The number of excluded variants over all problems, by kernel and reason.
    excluded: BTreeMap<(String, String), u64>,
    max_rows: usize,
}

/// The cells of a table's own columns, and the values that follow them.
struct TableLine {
    cells: Vec<String>,
    values: Values,
}

impl Page {
    pub fn new(run: &Run, max_rows: usize) -> Self {
        let summary = Summary::new(run.problem_count);
        let against = run.values.text(against::KEY).map(|name| (name.into(), against::Table::default()));
        Self {
            device: run.device.name.to_string(),
            info: RunInfo::of(run),
            summary,
            winners_values: HashMap::new(),
            against,
            failures: Vec::new(),
            excluded: BTreeMap::new(),
            max_rows,
        }
    }

    pub fn add(&mut self, ranking: Ranking, exclusions: &Exclusions, columns: &ValueColumns) {
        self.summary.add(ranking, &exclusions.beyond(&ranking.rows));
        if let Some(winner) = ranking.winner() {
            self.winners_values.insert(ranking.problem.key.to_string(), columns.of(winner));
        }
        for exclusion in exclusions.all() {
            let count = self.excluded.entry((exclusion.kernel.clone(), exclusion.reason.clone())).or_default();
            *count = count.saturating_add(exclusion.variants);
        }
        if let Some((_, comparisons)) = &mut self.against {
            comparisons.add(ranking);
        }
        let room = self.max_rows - self.failures.len();
        for row in ranking.rows.iter().filter(|row| row.status.is_failure()).take(room) {
            let problem = code(&ranking.problem.key);
            let solution = code(&row.solution.name);
            let reason = code(first_line(&row.reason));
            let cells = vec![problem, solution, row.status.to_string(), reason];
            self.failures.push(TableLine { cells, values: columns.of(row) });
        }
    }

    pub fn render(&self, warnings: &[String]) -> String {
        let parts = [
            self.comparisons(),
            self.facts(),
            self.warnings(warnings),
            self.winners(),
            self.failures(),
            self.excluded(),
        ];
        format!("## kernmark on {}\n\n{}", code(&self.device), parts.concat())
    }

    /// The comparisons come first, and the rest of the page then gets a heading.
    fn comparisons(&self) -> String {
        let Some((name, comparisons)) = &self.against else { return String::new() };
        let all = comparisons.by_urgency();
        let lines: Vec<_> = all.iter().take(self.max_rows).map(|line| comparison(line)).collect();
        let head =
            "| problem | solution | earlier | today | change | noise | verdict | |\n|---|---|--:|--:|--:|--:|---|---|";
        let tally = comparisons.tally(|count| format!("**{count}**"));
        format!("Against {}: {tally}.\n{}\n### Today\n\n", code(name), table(head, &lines, all.len() as u64))
    }

    /// Lists the warnings. A warning's further lines become a nested list.
    fn warnings(&self, warnings: &[String]) -> String {
        let mut lines = Vec::new();
        for warning in warnings {
            for (index, text) in warning.lines().enumerate() {
                let bullet = if index == 0 { "- **Warning:**" } else { "  -" };
                lines.push(format!("{bullet} {}\n", code(text.trim())));
            }
        }
        if lines.len() > self.max_rows {
            let rest = lines.len() - self.max_rows;
            lines.truncate(self.max_rows);
            lines.push(format!("- … and {rest} more lines of warnings (`-p markdown:rows=0` shows all)\n"));
        }
        lines.concat()
    }

    fn facts(&self) -> String {
        let fact = |name: &str, text: String| format!("- **{name}:** {text}\n");
        let mut facts = String::new();
        for cost in self.summary.costs(|gain| format!("**{gain}**")) {
            facts += &fact("Cost", cost);
        }
        facts += &fact("Problems", tally(self.summary.problems().into_iter()));
        facts += &fact("Solutions", tally(self.summary.statuses.iter().map(|(status, &count)| (count, status.name()))));
        for caveat in self.summary.caveats() {
            facts += &fact("Note", caveat);
        }
        // The host is left out, since this page is often posted in public.
        if let Some(commit) = self.info.short_commit() {
            facts += &fact("Commit", code(&commit));
        }
        let tags = self.info.tags_text();
        if !tags.is_empty() {
            facts += &fact("Tags", code(&tags));
        }
        facts
    }

    fn winners(&self) -> String {
        let outcomes = self.summary.by_urgency();
        let has_energy = outcomes.iter().any(|outcome| energies(outcome) != [None, None]);
        let line_of = |outcome: &&Outcome| {
            let mut cells = winner(outcome);
            if has_energy {
                cells.extend(energies(outcome).map(|energy| energy.map(units::energy).unwrap_or_default()));
            }
            TableLine { cells, values: self.winners_values.get(&outcome.key).cloned().unwrap_or_default() }
        };
        let lines: Vec<_> = outcomes.iter().take(self.max_rows).map(line_of).collect();
        let (titles, alignments) =
            if has_energy { (" baseline's energy | winner's energy |", "--:|--:|") } else { ("", "") };
        let head = format!(
            "| problem | calls | baseline | best | gain | winner |{titles}\n|---|--:|--:|--:|--:|---|{alignments}"
        );
        table_with_values(&head, &lines, outcomes.len() as u64)
    }

    fn failures(&self) -> String {
        let failures = self.summary.statuses.iter().filter(|(status, _)| status.is_failure());
        let all = failures.map(|(_, count)| count).sum();
        table_with_values(
            "### Failures\n\n| problem | solution | status | reason |\n|---|---|---|---|",
            &self.failures,
            all,
        )
    }

    fn excluded(&self) -> String {
        let mut rules: Vec<_> = self.excluded.iter().collect();
        rules.sort_by_key(|&(_, count)| Reverse(count));
        let mut lines = Vec::new();
        for &((kernel, reason), &count) in rules.iter().take(self.max_rows) {
            lines.push(line(&[code(kernel), units::count(count), code(first_line(reason))]));
        }
        table("### Excluded variants\n\n| kernel | variants | reason |\n|---|--:|---|", &lines, rules.len() as u64)
    }
}

fn comparison(compared: &Line) -> String {
    let [earlier, today, change, noise] = compared.figures();
    let verdict = compared.comparison.verdict;
    let verdict = if verdict.is_failure() { format!("**{}**", verdict.name()) } else { verdict.name().into() };
    let remark = code(&compared.remark());
    line(&[code(&compared.problem), code(&compared.solution), earlier, today, change, noise, verdict, remark])
}

fn winner(outcome: &Outcome) -> Vec<String> {
    let winner = outcome.winner.as_ref();
    vec![
        code(&outcome.key),
        units::count(outcome.calls),
        outcome.baseline_us.map(units::time).unwrap_or_default(),
        winner.map(|winner| units::time(winner.time_us)).unwrap_or_default(),
        outcome.gain().unwrap_or_default(),
        match winner {
            Some(winner) => code(&winner.name) + &winner.remark(),
            None if outcome.solved => "none timed".into(),
            None => "**none passed**".into(),
        },
    ]
}

/// The energy of the baseline, and that of the winner.
fn energies(outcome: &Outcome) -> [Option<f64>; 2] {
    [outcome.baseline_uj, outcome.winner.as_ref().and_then(|winner| winner.energy_uj)]
}

/// Like [`table`], with a further column for each key that any line's values have.
fn table_with_values(head: &str, lines: &[TableLine], all: u64) -> String {
    let keys = values::keys(lines.iter().map(|line| &line.values));
    let (titles, alignments) = head.rsplit_once('\n').expect("a head ends with its alignments");
    let value_titles = line(&keys.iter().map(|key| code(key)).collect::<Vec<_>>());
    let head = format!("{titles}{}{alignments}{}", &value_titles[1..], "---|".repeat(keys.len()));
    let text_of = |TableLine { cells, values }: &TableLine| {
        let value_cells = keys.iter().map(|key| code(&values.get(key).map(values::cell).unwrap_or_default()));
        line(&cells.iter().cloned().chain(value_cells).collect::<Vec<_>>())
    };
    table(&head, &lines.iter().map(text_of).collect::<Vec<_>>(), all)
}

/// A table that shows the first `lines` out of `all`. Empty if there are no lines.
fn table(head: &str, lines: &[String], all: u64) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let mut table = format!("\n{head}\n{}", lines.concat());
    let rest = all - lines.len() as u64;
    if rest > 0 {
        table += &format!("\n… and {} more (`-p markdown:rows=0` shows all)\n", units::count(rest));
    }
    table
}

/// One line of a table. Bars are escaped, since a bar ends a cell even inside code.
fn line(cells: &[String]) -> String {
    cells.iter().map(|cell| format!("| {} ", cell.replace('|', "\\|"))).collect::<String>() + "|\n"
}

/// Lists the counts that aren't zero, as in `7 passed, 1 crashed`.
fn tally<'a>(counts: impl Iterator<Item = (u64, &'a str)>) -> String {
    let nonzero = counts.filter(|(count, _)| *count > 0);
    let parts: Vec<_> = nonzero.map(|(count, label)| format!("{} {label}", units::count(count))).collect();
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

/// Formats text as a span of code, where neither markup nor a mention takes effect.
fn code(text: &str) -> String {
    let mut text = printable(text).into_owned();
    if let Some((end, _)) = text.char_indices().nth(MAX_CELL_CHARACTERS) {
        text.replace_range(end.., "…");
    }
    if text.is_empty() {
        return text;
    }
    let most_backticks = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    if most_backticks == 0 {
        return format!("`{text}`");
    }
    let fence = "`".repeat(most_backticks + 1);
    format!("{fence} {text} {fence}")
}
