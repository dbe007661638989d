//! Warns of what makes a comparison's verdicts less certain.

use kernmark_plugin_api::Status;
use kernmark_report::printable;

use super::lines::Line;
use super::noise::{Noise, Timing};
use super::summary::RunSummary;
use crate::error::print_diagnostic;

pub fn warn_of_conditions(a: &RunSummary, b: &RunSummary) {
    let b_conditions = b.conditions();
    for (what, before) in a.conditions() {
        if let Some(after) = b_conditions.get(what)
            && *after != before
        {
            print_diagnostic("warning", printable(&format!("the {what} differ: {before}, and {after}")));
        }
    }
}

pub fn warn_of_unchecked(lines: &[Line]) {
    let count = lines.iter().filter(|line| line.has_statuses([Status::Unchecked, Status::Passed])).count();
    if count > 0 {
        print_diagnostic("warning", format!("in {count} of the lines, A's solution is unchecked and may be wrong"));
    }
}

pub fn warn_of_single_samples(timed: &[[Timing; 2]], noise: &Noise) {
    if timed.iter().any(|timings| !noise.limit(timings).is_finite()) {
        let message = "a run has one sample of each solution, which can't tell a change from noise; \
            that comes from --syncs 1, or from the counts in a Tensile file";
        print_diagnostic("warning", message);
    }
}

/// Warns of the undecided lines that are far longer in B, and returns whether one of them fails the gate.
pub fn warn_of_far_longer(lines: &[Line], noise: &Noise, threshold: f64) -> bool {
    let undecided: Vec<_> = lines.iter().filter_map(|line| line.undecided(noise, threshold)).collect();
    let count = undecided.iter().filter(|timings| noise.is_far_longer(timings)).count();
    let is_alarming = undecided.iter().any(|timings| noise.is_alarming(timings));
    if count > 0 {
        let kind = if is_alarming { "error" } else { "warning" };
        let finding = format!("in {count} of the lines, B takes over twice as long, but the samples can't confirm it");
        print_diagnostic(kind, format!("{finding}; make both runs with --syncs 30"));
    }
    is_alarming
}
