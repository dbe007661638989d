//! Prints a comparison, as a table or as JSON.

use std::collections::BTreeMap;

use kernmark_report::printable;
use serde::Serialize;

use super::Options;
use super::lines::{Line, Verdict};
use super::noise::Noise;
use crate::cli::{print_line, print_table};
use crate::error::Result;

/// A line as `--json` prints it.
#[derive(Serialize)]
pub struct Record<'a> {
    problem: &'a str,
    a_problem: Option<&'a str>,
    solution: Option<&'a str>,
    #[serde(serialize_with = "as_text")]
    pub verdict: Verdict,
    a_us: Option<f64>,
    b_us: Option<f64>,
    change: Option<f64>,
    noise: Option<f64>,
    a_winner: Option<&'a str>,
    b_winner: Option<&'a str>,
    reason: Option<&'a str>,
}

fn as_text<S: serde::Serializer>(verdict: &Verdict, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(verdict)
}

impl<'a> Record<'a> {
    pub fn new(line: &Line<'a>, noise: &Noise, threshold: f64) -> Self {
        let verdict = line.verdict(noise, threshold);
        let [a_us, b_us] = line.timings().map(|timing| Some(timing?.time_us));
        let [a_winner, b_winner] = line.sides.map(|side| Some(side?.winner()?.name.as_str()));
        let [_, b_entry] = line.entries();
        let needs_reason = matches!(verdict, Verdict::Broken | Verdict::Unchecked);
        Self {
            problem: line.problem,
            a_problem: line.sides[0].map(|side| side.key.as_str()),
            solution: line.solution,
            verdict,
            a_us,
            b_us,
            change: a_us.zip(b_us).map(|(before, after)| after / before - 1.0),
            noise: line.both_timings().map(|timings| noise.limit(&timings).exp_m1()).filter(|limit| limit.is_finite()),
            a_winner,
            b_winner,
            reason: b_entry.filter(|_| needs_reason).map(|entry| entry.reason.as_str()),
        }
    }

    fn cells(&self, has_solutions: bool) -> [String; 7] {
        let solution = match self.solution {
            Some(solution) => solution,
            None if has_solutions => "(the winner)",
            None => self.b_winner.unwrap_or_default(),
        };
        [
            printable(self.problem).into(),
            self.a_us.map(|time| format!("{time:.2}")).unwrap_or_default(),
            self.b_us.map(|time| format!("{time:.2}")).unwrap_or_default(),
            self.change.map(|change| format!("{:+.1}%", change * 100.0)).unwrap_or_default(),
            self.noise.map(|noise| format!("{:.1}%", noise * 100.0)).unwrap_or_default(),
            self.verdict.to_string(),
            printable(solution).into(),
        ]
    }
}

pub fn print(records: &[Record], options: &Options) -> Result<()> {
    if options.json {
        return records.iter().try_for_each(|record| print_line(serde_json::json!(record)));
    }
    let last_column = if options.solutions { "solution" } else { "B's winner" };
    let header = ["problem", "A (µs)", "B (µs)", "change", "noise", "verdict", last_column];
    print_table(header, records.iter().map(|record| record.cells(options.solutions)))?;
    print_line(format_args!("\n{}", count_verdicts(records, options)))
}

/// Gives a line such as `1 slower, 12 same`.
fn count_verdicts(records: &[Record], options: &Options) -> String {
    let mut counts = BTreeMap::new();
    for record in records {
        *counts.entry(record.verdict).or_insert(0) += 1;
    }
    let mut parts = Vec::new();
    for (verdict, count) in counts {
        let hint = match verdict {
            Verdict::OnlyInA if options.fails(verdict) => " (--allow-missing accepts that)",
            Verdict::Unchecked if options.fails(verdict) => " (--allow-unchecked accepts that)",
            _ => "",
        };
        parts.push(format!("{count} {verdict}{hint}"));
    }
    parts.join(", ")
}
