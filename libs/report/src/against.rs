//! The comparisons of `kernmark run --against`. The host stores them as values of rows, and reporters read them back.

use std::collections::BTreeMap;

use kernmark_plugin_api::{Ranking, Row, Values};

use crate::{finite, first_line, units};

/// The key of a row's verdict, and of the earlier version's name among a run's values. All other keys start with it.
pub const KEY: &str = "against";
/// The key of the names of a problem's kernels that only the earlier version has, with one name on each line.
pub const REMOVED: &str = "against_removed";

/// The verdicts are in order, from the most to the least in need of attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Broken,
    Slower,
    Unsolved,
    Unclear,
    Removed,
    Fixed,
    Faster,
    New,
    Same,
}

impl Verdict {
    const ALL: [Self; 9] = [
        Self::Broken,
        Self::Slower,
        Self::Unsolved,
        Self::Unclear,
        Self::Removed,
        Self::Fixed,
        Self::Faster,
        Self::New,
        Self::Same,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Broken => "broken",
            Self::Slower => "slower",
            Self::Unsolved => "unsolved",
            Self::Unclear => "unclear",
            Self::Removed => "removed",
            Self::Fixed => "fixed",
            Self::Faster => "faster",
            Self::New => "new",
            Self::Same => "same",
        }
    }

    /// The verdict of a row, if the row stands for its kernel in a comparison.
    pub fn of(row: &Row) -> Option<Self> {
        let name = row.values.text(KEY)?;
        Self::ALL.into_iter().find(|verdict| verdict.name() == name)
    }

    /// Whether this verdict makes the run exit with status 1.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Broken | Self::Slower | Self::Unsolved)
    }
}

/// How one kernel compares with its earlier version on one problem.
#[derive(Clone)]
pub struct Comparison {
    pub verdict: Verdict,
    /// The earlier version's best solution, or one that has failed.
    pub earlier_solution: Option<String>,
    /// Why a version has no time, or why the times don't count.
    pub reason: Option<String>,
    pub times: Option<Times>,
}

/// What the paired samples of the two versions show.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    pub earlier_us: f64,
    /// How much longer today's version takes, as a fraction of the earlier time.
    pub change: f64,
    /// How far the samples' noise can have moved the change.
    pub noise: f64,
    /// The largest change that counts as none.
    pub threshold: f64,
    pub pairs: u64,
}

impl Times {
    pub fn today_us(self) -> f64 {
        self.earlier_us * (1.0 + self.change)
    }
}

impl Comparison {
    pub fn new(verdict: Verdict) -> Self {
        Self { verdict, earlier_solution: None, reason: None, times: None }
    }

    pub fn of(row: &Row) -> Option<Self> {
        let text = |key| row.values.text(key).map(String::from);
        Some(Self {
            verdict: Verdict::of(row)?,
            earlier_solution: text("against_solution"),
            reason: text("against_reason"),
            times: times_in(&row.values),
        })
    }

    pub fn values(&self) -> Values {
        let mut values = Values::new().with(KEY, self.verdict.name());
        for (key, text) in [("against_solution", &self.earlier_solution), ("against_reason", &self.reason)] {
            if let Some(text) = text {
                values.set(key, text.as_str());
            }
        }
        if let Some(times) = self.times {
            values.set("against_earlier_us", times.earlier_us);
            values.set("against_today_us", times.today_us());
            values.set("against_change", times.change);
            values.set("against_noise", times.noise);
            values.set("against_threshold", times.threshold);
            values.set("against_pairs", times.pairs);
        }
        values
    }
}

fn times_in(values: &Values) -> Option<Times> {
    Some(Times {
        earlier_us: finite(values, "against_earlier_us")?,
        change: finite(values, "against_change")?,
        noise: finite(values, "against_noise")?,
        threshold: finite(values, "against_threshold")?,
        pairs: values.unsigned("against_pairs")?,
    })
}

/// Takes a comparison's values off a row.
pub fn clear(row: &mut Row) {
    let others = row.values.iter().filter(|(key, _)| key.split('_').next() != Some(KEY));
    row.values = others.map(|(key, value)| (key, value.clone())).collect();
}

/// One line of the table of comparisons.
pub struct Line {
    pub problem: String,
    /// Today's solution, or the name of a kernel that has been removed.
    pub solution: String,
    pub comparison: Comparison,
}

impl Line {
    /// The earlier time, today's time, the change and the noise. They are empty if a version has no time.
    pub fn figures(&self) -> [String; 4] {
        let Some(times) = self.comparison.times else { return Default::default() };
        // Adding zero turns a change that rounds to -0.0 into +0.0.
        let percent = (times.change * 1e3).round() / 10.0 + 0.0;
        [
            units::time(times.earlier_us),
            units::time(times.today_us()),
            format!("{percent:+.1}%"),
            units::percent(times.noise),
        ]
    }

    /// The first line of the reason, or else the earlier version's best solution if today's is another.
    pub fn remark(&self) -> String {
        match &self.comparison {
            Comparison { reason: Some(reason), .. } => first_line(reason).into(),
            Comparison { earlier_solution: Some(name), .. } if *name != self.solution => format!("was {name}"),
            _ => String::new(),
        }
    }
}

/// The comparisons of the problems that a pass has ranked so far.
#[derive(Default)]
pub struct Table {
    lines: Vec<Line>,
}

impl Table {
    pub fn add(&mut self, ranking: Ranking) {
        let mut add = |solution: &str, comparison| {
            self.lines.push(Line { problem: ranking.problem.key.to_string(), solution: solution.into(), comparison });
        };
        for row in ranking.rows {
            if let Some(comparison) = Comparison::of(row) {
                add(&row.solution.name, comparison);
            }
            for kernel in row.values.text(REMOVED).unwrap_or_default().lines() {
                add(kernel, Comparison::new(Verdict::Removed));
            }
        }
    }

    /// The lines that need attention come first, so that no row limit hides them. Larger changes come before smaller.
    pub fn by_urgency(&self) -> Vec<&Line> {
        let size = |line: &Line| match &line.comparison {
            Comparison { verdict, times: Some(times), .. } if *verdict != Verdict::Same => times.change.abs(),
            _ => 0.0,
        };
        let mut lines: Vec<_> = self.lines.iter().collect();
        lines.sort_by(|a, b| a.comparison.verdict.cmp(&b.comparison.verdict).then(size(b).total_cmp(&size(a))));
        lines
    }

    /// Counts the verdicts, as in `1 slower, 12 same`. `alarm` highlights those that fail the run.
    pub fn tally(&self, alarm: impl Fn(String) -> String) -> String {
        let mut counts = BTreeMap::new();
        for line in &self.lines {
            *counts.entry(line.comparison.verdict).or_insert(0) += 1;
        }
        let mut parts = Vec::new();
        for (verdict, count) in counts {
            let part = format!("{} {}", units::count(count), verdict.name());
            parts.push(if verdict.is_failure() { alarm(part) } else { part });
        }
        if parts.is_empty() { "nothing was compared".into() } else { parts.join(", ") }
    }
}
