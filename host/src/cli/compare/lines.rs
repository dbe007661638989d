//! The lines of a comparison, and their verdicts. `plugins/reporters/html/page/verdicts.js` has the same rules.

use std::fmt::{self, Display};

use indexmap::IndexMap;
use kernmark_plugin_api::Status;

use super::noise::{Noise, Timing};
use super::summary::{RowSummary, RunSummary, Solutions};

/// The verdicts are in order, from the most to the least in need of attention.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Broken,
    Slower,
    Unchecked,
    OnlyInA,
    Unclear,
    Unsolved,
    Mended,
    Faster,
    Same,
    OnlyInB,
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Broken => "broken",
            Self::Slower => "slower",
            Self::Unchecked => "unchecked",
            Self::OnlyInA => "only-in-a",
            Self::Unclear => "unclear",
            Self::Unsolved => "unsolved",
            Self::Mended => "mended",
            Self::Faster => "faster",
            Self::Same => "same",
            Self::OnlyInB => "only-in-b",
        })
    }
}

/// A problem's winners, or one of its solutions, in the two runs.
pub struct Line<'a> {
    pub problem: &'a str,
    /// This is `None` in the line that compares the winners.
    pub solution: Option<&'a str>,
    /// The problem in each run.
    pub sides: [Option<&'a Solutions>; 2],
}

/// Lists the keys of the first map, and then those that only the second map has.
fn union<T>([a, b]: [&IndexMap<String, T>; 2]) -> impl Iterator<Item = &str> {
    a.keys().chain(b.keys().filter(move |key| !a.contains_key(*key))).map(String::as_str)
}

/// Makes a line for each problem's winners and, with `has_solutions`, for each of its solutions.
pub fn pair<'a>(runs: [&'a RunSummary; 2], has_solutions: bool) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    for problem in union(runs.map(|run| &run.problems)) {
        let sides = runs.map(|run| run.problems.get(problem));
        let winners = Line { problem, solution: None, sides };
        let (a, b) = match sides {
            [Some(a), Some(b)] if has_solutions => (a, b),
            _ => {
                lines.push(winners);
                continue;
            }
        };
        // One solution that wins in both runs needs only its own line.
        if !matches!(winners.entries(), [Some(before), Some(after)] if before.name == after.name) {
            lines.push(winners);
        }
        lines.extend(union([&a.entries, &b.entries]).map(|name| Line { problem, solution: Some(name), sides }));
    }
    lines
}

impl<'a> Line<'a> {
    pub fn entries(&self) -> [Option<&'a RowSummary>; 2] {
        self.sides.map(|side| match self.solution {
            Some(name) => side?.entries.get(name),
            None => side?.winner(),
        })
    }

    pub fn timings(&self) -> [Option<Timing>; 2] {
        self.entries().map(|entry| entry?.timing)
    }

    pub fn both_timings(&self) -> Option<[Timing; 2]> {
        let [before, after] = self.timings();
        Some([before?, after?])
    }

    pub fn is_contended(&self) -> bool {
        self.entries().into_iter().flatten().any(|entry| entry.is_contended)
    }

    pub fn has_statuses(&self, statuses: [Status; 2]) -> bool {
        self.entries().map(|entry| Some(entry?.status)) == statuses.map(Some)
    }

    /// Gives the timings if B's is longer by more than the threshold, but the samples can't tell that from noise.
    pub fn undecided(&self, noise: &Noise, threshold: f64) -> Option<[Timing; 2]> {
        let timings @ [before, after] = self.both_timings()?;
        let is_longer = after.time_us > before.time_us * (1.0 + threshold);
        let is_unclear = self.verdict_on_times(&timings, noise, threshold) == Verdict::Unclear;
        (is_longer && is_unclear && !self.is_contended()).then_some(timings)
    }

    /// `threshold` is a fraction of the shorter time.
    pub fn verdict(&self, noise: &Noise, threshold: f64) -> Verdict {
        let [is_in_a, is_in_b] = match self.solution {
            Some(_) => self.entries().map(|entry| entry.is_some()),
            None => self.sides.map(|side| side.is_some()),
        };
        if !is_in_b {
            return Verdict::OnlyInA;
        }
        if !is_in_a {
            return Verdict::OnlyInB;
        }
        let timings = match self.timings() {
            [Some(_), None] => return Verdict::Broken,
            [None, Some(_)] => return Verdict::Mended,
            [None, None] => return Verdict::Unsolved,
            [Some(before), Some(after)] => [before, after],
        };
        let verdict = self.verdict_on_times(&timings, noise, threshold);
        // A solution that nobody checked may be fast because it is wrong.
        let has_lost_check = self.has_statuses([Status::Passed, Status::Unchecked]);
        if has_lost_check && verdict != Verdict::Slower { Verdict::Unchecked } else { verdict }
    }

    fn verdict_on_times(&self, timings: &[Timing; 2], noise: &Noise, threshold: f64) -> Verdict {
        let [before, after] = timings.map(|timing| timing.time_us);
        if self.is_contended() || !noise.limit(timings).is_finite() {
            Verdict::Unclear
        } else if before.max(after) <= before.min(after) * (1.0 + threshold) {
            Verdict::Same
        } else if !noise.is_real(timings) {
            Verdict::Unclear
        } else if after > before {
            Verdict::Slower
        } else {
            Verdict::Faster
        }
    }
}
