//! `kernmark compare`: two runs, problem by problem, as a gate for a change. See docs/reference/compare.md.

mod lines;
mod noise;
mod side;

use std::collections::BTreeMap;
use std::path::PathBuf;

use kernmark_plugin_api::Status;
use kernmark_report::printable;
use lines::{Line, Verdict};
use noise::{Noise, ON_CPU, ON_GPU, Timing};
use serde::Serialize;
use side::Side;

use super::{say, say_table};
use crate::error::print_diagnostic;
use crate::error::{Exit, Result, bail_input};

const SINGLE_SAMPLES: &str = "a run has one sample of each solution, which can't tell a change from noise; \
    that comes from --syncs 1, or from the counts in a Tensile file";

#[derive(clap::Args)]
pub struct Options {
    /// The earlier run's folder, or its journal
    a: PathBuf,
    /// The later run's
    b: PathBuf,
    /// Compare every solution, not only the winners
    #[arg(long)]
    solutions: bool,
    /// The change below which two times are the same
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = share)]
    threshold: f64,
    /// Don't fail if a problem or solution of A is missing from B
    #[arg(long)]
    allow_missing: bool,
    /// Don't fail if what passed in A is unchecked in B
    #[arg(long)]
    allow_unchecked: bool,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok().filter(|percent| (0.0..1e6).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage, such as 2")
}

/// A line as `--json` prints it.
#[derive(Serialize)]
struct Record<'a> {
    problem: &'a str,
    solution: Option<&'a str>,
    #[serde(serialize_with = "as_text")]
    verdict: Verdict,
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

impl Options {
    pub fn run(self) -> Result<Exit> {
        let a = Side::read(&self.a)?;
        let b = Side::read(&self.b)?;
        if !a.problems.keys().any(|key| b.problems.contains_key(key)) {
            bail_input!("{} and {} have no problem in common", self.a.display(), self.b.display());
        }
        let lines = lines::pair([&a, &b], self.solutions);
        let timed: Vec<_> = lines.iter().filter_map(Line::both_timings).collect();
        let least = if b.run.device.backend == "cpu" { ON_CPU } else { ON_GPU };
        let noise = Noise::of([&a.scatter, &b.scatter], &timed, least);
        let records: Vec<_> = lines.iter().map(|line| self.record(line, &noise)).collect();

        warn_of_differences(&a, &b, &lines);
        if timed.iter().any(|timings| !noise.limit(timings).is_finite()) {
            print_diagnostic("warning", SINGLE_SAMPLES);
        }
        let undecided: Vec<_> = lines.iter().filter_map(|line| line.undecided(&noise, self.threshold)).collect();
        let is_alarming = complain_of_undecided(&undecided, &noise);
        let faults = self.faults(&a, &b, &lines);
        faults.iter().for_each(|fault| print_diagnostic("error", fault));
        if self.json {
            records.iter().try_for_each(|record| say(serde_json::json!(record)))?;
        } else {
            self.print_table(&records)?;
        }
        Ok(if !faults.is_empty() {
            Exit::Environment
        } else if records.iter().any(|record| self.fails(record.verdict)) {
            Exit::Failures
        } else if is_alarming {
            Exit::Environment
        } else {
            Exit::Success
        })
    }

    fn record<'a>(&self, line: &Line<'a>, noise: &Noise) -> Record<'a> {
        let verdict = line.verdict(noise, self.threshold);
        let [a_us, b_us] = line.timings().map(|timing| Some(timing?.time_us));
        let [a_winner, b_winner] = line.sides.map(|side| Some(side?.winner()?.name.as_str()));
        let is_explained = matches!(verdict, Verdict::Broken | Verdict::Unchecked);
        Record {
            problem: line.problem,
            solution: line.solution,
            verdict,
            a_us,
            b_us,
            change: a_us.zip(b_us).map(|(before, after)| after / before - 1.0),
            noise: line.both_timings().map(|timings| noise.limit(&timings).exp_m1()).filter(|limit| limit.is_finite()),
            a_winner,
            b_winner,
            reason: line.entries()[1].filter(|_| is_explained).map(|entry| entry.reason.as_str()),
        }
    }

    fn fails(&self, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Broken | Verdict::Slower => true,
            Verdict::OnlyInA => !self.allow_missing,
            Verdict::Unchecked => !self.allow_unchecked,
            _ => false,
        }
    }

    /// Why these runs can pass no gate, whatever their verdicts.
    fn faults(&self, a: &Side, b: &Side, lines: &[Line]) -> Vec<String> {
        let mut faults = Vec::new();
        for (side, path) in [(a, &self.a), (b, &self.b)] {
            if !side.is_whole {
                faults.push(format!("{} didn't get to its end; go on with `run --resume`", path.display()));
            }
        }
        let contended = lines.iter().filter(|line| line.is_contended()).count();
        if contended > 0 {
            faults
                .push(format!("{contended} of the lines were timed while another program used the device; run again"));
        }
        faults
    }

    fn print_table(&self, records: &[Record]) -> Result<()> {
        let time = |time: Option<f64>| time.map(|time| format!("{time:.2}")).unwrap_or_default();
        let cells = |record: &Record| {
            let solution = match record.solution {
                None if self.solutions => "(the winner)",
                solution => solution.or(record.b_winner).unwrap_or_default(),
            };
            [
                printable(record.problem).into(),
                time(record.a_us),
                time(record.b_us),
                record.change.map(|change| format!("{:+.1}%", change * 100.0)).unwrap_or_default(),
                record.noise.map(|noise| format!("{:.1}%", noise * 100.0)).unwrap_or_default(),
                record.verdict.to_string(),
                printable(solution).into(),
            ]
        };
        let last = if self.solutions { "solution" } else { "B's winner" };
        say_table(["problem", "A (µs)", "B (µs)", "change", "noise", "verdict", last], records.iter().map(cells))?;

        let mut counts = BTreeMap::new();
        records.iter().for_each(|record| *counts.entry(record.verdict).or_insert(0) += 1);
        let describe = |(verdict, count): (Verdict, usize)| match verdict {
            Verdict::OnlyInA if self.fails(verdict) => format!("{count} {verdict} (--allow-missing accepts that)"),
            Verdict::Unchecked if self.fails(verdict) => format!("{count} {verdict} (--allow-unchecked accepts that)"),
            _ => format!("{count} {verdict}"),
        };
        say(format_args!("\n{}", counts.into_iter().map(describe).collect::<Vec<_>>().join(", ")))
    }
}

/// Tells of those that are far longer in B, and returns whether one of them stops the gate.
fn complain_of_undecided(undecided: &[[Timing; 2]], noise: &Noise) -> bool {
    let count = undecided.iter().filter(|line| noise.is_far_longer(line)).count();
    let is_alarming = undecided.iter().any(|line| noise.is_alarming(line));
    if count > 0 {
        let finding = format!("in {count} of the lines, B takes over twice as long, but the samples can't confirm it");
        print_diagnostic(
            if is_alarming { "error" } else { "warning" },
            format!("{finding}; make both runs with --syncs 30"),
        );
    }
    is_alarming
}

fn warn_of_differences(a: &Side, b: &Side, lines: &[Line]) {
    for ((what, before), (_, after)) in a.conditions().into_iter().zip(b.conditions()).filter(|(a, b)| a != b) {
        print_diagnostic("warning", printable(&format!("the {what} differ: {before}, and {after}")));
    }
    let unchecked = lines.iter().filter(|line| line.has_statuses([Status::Unchecked, Status::Passed])).count();
    if unchecked > 0 {
        print_diagnostic(
            "warning",
            format_args!("in {unchecked} of the lines, A's solution is unchecked and may be wrong"),
        );
    }
}
