//! `kernmark compare` compares two runs problem by problem, as a gate for a change. See docs/reference/compare.md.

mod lines;
mod matching;
mod noise;
mod summary;
mod table;
mod warnings;

use std::path::PathBuf;

use lines::{Line, Verdict};
use matching::{MatchBy, Matching};
use noise::{Noise, ON_CPU, ON_GPU};
use summary::RunSummary;
use table::Record;

use super::values;
use crate::error::{Exit, Result, bail_input, print_diagnostic};

#[derive(clap::Args)]
pub struct Options {
    /// The earlier run's folder, or its journal
    a: PathBuf,
    /// The later run's folder, or its journal
    b: PathBuf,
    /// Compare every solution, not only the winners
    #[arg(long)]
    solutions: bool,
    /// How to find a problem of A in B
    #[arg(long = "match", value_enum, value_name = "BY", default_value_t = MatchBy::Key)]
    match_by: MatchBy,
    /// Count two times as the same if they differ by at most this much
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = values::percentage)]
    threshold: f64,
    /// Don't fail if a problem or solution of A is missing from B
    #[arg(long)]
    allow_missing: bool,
    /// Don't fail if a solution has passed its checks in A, but is unchecked in B
    #[arg(long)]
    allow_unchecked: bool,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

impl Options {
    pub fn run(self) -> Result<Exit> {
        let mut a = RunSummary::read(&self.a)?;
        let b = RunSummary::read(&self.b)?;
        let matching = Matching::new(&a, &b, self.match_by);
        if matching.keys.is_empty() && matching.ambiguities.is_empty() {
            let has_same_dims = !Matching::new(&a, &b, MatchBy::Dims).keys.is_empty();
            let hint = if has_same_dims { "; --match dims compares those of the same operation and dims" } else { "" };
            bail_input!("{} and {} have no problem in common{hint}", self.a.display(), self.b.display());
        }
        a.take_partners_keys(&matching);
        let lines = lines::pair([&a, &b], self.solutions);
        let timed: Vec<_> = lines.iter().filter_map(Line::both_timings).collect();
        let least = if b.run.device.backend == "cpu" { ON_CPU } else { ON_GPU };
        let noise = Noise::of([&a.scatter, &b.scatter], &timed, least);
        let records: Vec<_> = lines.iter().map(|line| Record::new(line, &noise, self.threshold)).collect();

        warnings::warn_of_conditions(&a, &b);
        warnings::warn_of_unchecked(&lines);
        warnings::warn_of_single_samples(&timed, &noise);
        let is_alarming = warnings::warn_of_far_longer(&lines, &noise, self.threshold);
        let errors = self.errors(&a, &b, &lines);
        for error in matching.ambiguities.iter().chain(&errors) {
            print_diagnostic("error", error);
        }
        table::print(&records, &self)?;

        Ok(if !matching.ambiguities.is_empty() {
            Exit::Input
        } else if !errors.is_empty() {
            Exit::Environment
        } else if records.iter().any(|record| self.fails(record.verdict)) {
            Exit::Failures
        } else if is_alarming {
            Exit::Environment
        } else {
            Exit::Success
        })
    }

    fn fails(&self, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Broken | Verdict::Slower => true,
            Verdict::OnlyInA => !self.allow_missing,
            Verdict::Unchecked => !self.allow_unchecked,
            _ => false,
        }
    }

    /// Lists the reasons why these runs can't pass the gate, whatever their verdicts are.
    fn errors(&self, a: &RunSummary, b: &RunSummary, lines: &[Line]) -> Vec<String> {
        let mut errors = Vec::new();
        for (run, path) in [(a, &self.a), (b, &self.b)] {
            if !run.is_complete {
                errors.push(format!("{} didn't get to its end; go on with `run --resume`", path.display()));
            }
        }
        let count = lines.iter().filter(|line| line.is_contended()).count();
        if count > 0 {
            errors.push(format!("{count} of the lines were timed while another program used the device; run again"));
        }
        errors
    }
}
