//! The text, in GitHub's Markdown.

use kernmark_plugin_api::{Ranking, Run};
use kernmark_report::summary::{Outcome, Summary};
use kernmark_report::{first_line, printable, units};

/// With the default number of rows, this keeps a page within the 65,536 characters of a comment on GitHub.
const MAX_CELL_CHARACTERS: usize = 300;

pub struct Page {
    device: String,
    summary: Summary,
    /// The first failures, as lines of their table.
    failures: Vec<String>,
    max_rows: usize,
}

impl Page {
    pub fn new(run: &Run, max_rows: usize) -> Self {
        let summary = Summary::new(run.problem_count);
        Self { device: run.device.name.to_string(), summary, failures: Vec::new(), max_rows }
    }

    pub fn add(&mut self, ranking: Ranking) {
        self.summary.add(ranking);
        let room = self.max_rows - self.failures.len();
        self.failures.extend(ranking.rows.iter().filter(|row| row.status.is_failure()).take(room).map(|row| {
            let [problem, solution] = [&ranking.problem.key, &row.solution.name].map(|name| code(name));
            line(&[problem, solution, row.status.to_string(), code(first_line(&row.reason))])
        }));
    }

    pub fn render(&self, warnings: &[String]) -> String {
        let parts = [self.facts(), self.warnings(warnings), self.winners(), self.failures()];
        format!("## kernmark on {}\n\n{}", code(&self.device), parts.concat())
    }

    /// A warning's further lines are a list under it.
    fn warnings(&self, warnings: &[String]) -> String {
        let item = |(index, text): (usize, &str)| {
            format!("{} {}\n", if index == 0 { "- **Warning:**" } else { "  -" }, code(text.trim()))
        };
        let lines: Vec<_> = warnings.iter().flat_map(|warning| warning.lines().enumerate().map(item)).collect();
        let (shown, rest) = lines.split_at(lines.len().min(self.max_rows));
        match rest.len() {
            0 => shown.concat(),
            rest => {
                format!("{}- … and {rest} more lines of warnings (`-p markdown:rows=0` shows all)\n", shown.concat())
            }
        }
    }

    fn facts(&self) -> String {
        let summary = &self.summary;
        let costs = summary.costs(|gain| format!("**{gain}**")).into_iter().map(|cost| ("Cost", cost));
        let solutions = summary.statuses.iter().map(|(status, &count)| (count, status.name()));
        let counts = [("Problems", tally(summary.problems().into_iter())), ("Solutions", tally(solutions))];
        let facts = costs.chain(counts).chain(summary.caveats().map(|note| ("Note", note)));
        facts.map(|(name, text)| format!("- **{name}:** {text}\n")).collect()
    }

    fn winners(&self) -> String {
        let outcomes = self.summary.by_urgency();
        let lines: Vec<_> = outcomes.iter().take(self.max_rows).map(|outcome| winner(outcome)).collect();
        let head = "| problem | calls | baseline | best | gain | winner |\n|---|--:|--:|--:|--:|---|";
        table(head, &lines, outcomes.len() as u64)
    }

    fn failures(&self) -> String {
        let all = self.summary.statuses.iter().filter(|(status, _)| status.is_failure()).map(|(_, count)| count).sum();
        table("### Failures\n\n| problem | solution | status | reason |\n|---|---|---|---|", &self.failures, all)
    }
}

fn winner(outcome: &Outcome) -> String {
    let winner = outcome.winner.as_ref();
    line(&[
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
    ])
}

/// Some of a table's lines, out of `all`. Nothing if there are none.
fn table(head: &str, lines: &[String], all: u64) -> String {
    let rest = match all - lines.len() as u64 {
        0 => String::new(),
        rest => format!("\n… and {} more (`-p markdown:rows=0` shows all)\n", units::count(rest)),
    };
    if lines.is_empty() { String::new() } else { format!("\n{head}\n{}{rest}", lines.concat()) }
}

/// A bar ends a cell even inside code.
fn line(cells: &[String]) -> String {
    cells.iter().map(|cell| format!("| {} ", cell.replace('|', "\\|"))).collect::<String>() + "|\n"
}

/// The counts that aren't zero, as in `7 passed, 1 crashed`.
fn tally<'a>(counts: impl Iterator<Item = (u64, &'a str)>) -> String {
    let parts = counts.filter(|(count, _)| *count > 0).map(|(count, words)| format!("{} {words}", units::count(count)));
    parts.reduce(|all, part| all + ", " + &part).unwrap_or("none".into())
}

/// Text as a span of code, where neither markup nor a mention takes effect.
fn code(text: &str) -> String {
    let mut text = printable(text).into_owned();
    if let Some((end, _)) = text.char_indices().nth(MAX_CELL_CHARACTERS) {
        text.replace_range(end.., "…");
    }
    match text.split(|character| character != '`').map(str::len).max().unwrap_or(0) {
        _ if text.is_empty() => text,
        0 => format!("`{text}`"),
        longest => format!("{fence} {text} {fence}", fence = "`".repeat(longest + 1)),
    }
}
