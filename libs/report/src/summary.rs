//! What a pass comes to: each problem's winner, and what the whole input costs.

use std::collections::BTreeMap;

use kernmark_plugin_api::{Ranking, Status};

use crate::{reduced_precision, time_us, units};

/// The problems of a pass, as far as they are ranked.
pub struct Summary {
    /// All of them, ranked or not.
    pub problem_count: u64,
    pub outcomes: Vec<Outcome>,
    /// The number of rows of each status.
    pub statuses: BTreeMap<Status, u64>,
}

/// What is kept of a problem.
pub struct Outcome {
    pub key: String,
    pub calls: u64,
    /// Whether any solution passed or went unchecked, timed or not.
    pub solved: bool,
    pub baseline_us: Option<f64>,
    pub winner: Option<Winner>,
}

/// The solution to ship.
pub struct Winner {
    pub name: String,
    pub time_us: f64,
    pub caveats: Vec<Caveat>,
    tied_with_baseline: bool,
}

/// What may make a winner less than it seems.
#[derive(Clone, Copy, PartialEq)]
pub struct Caveat {
    /// For a table.
    pub mark: &'static str,
    /// To follow "it is".
    pub meaning: &'static str,
}

const CAVEATS: [Caveat; 3] = [
    Caveat { mark: "unchecked", meaning: "unchecked: no validator vouches for the outputs" },
    Caveat { mark: "reduced precision", meaning: "declared to compute in reduced precision" },
    Caveat { mark: "emulated", meaning: "emulated on the CPU: the time says nothing about a GPU" },
];

impl Summary {
    /// Of so many problems, none of them ranked yet.
    pub fn new(problem_count: u64) -> Self {
        Self { problem_count, outcomes: Vec::new(), statuses: BTreeMap::new() }
    }

    /// Takes in a problem.
    pub fn add(&mut self, ranking: Ranking) {
        for row in ranking.rows {
            *self.statuses.entry(row.status).or_default() += 1;
        }
        self.outcomes.push(Outcome::of(ranking));
    }

    /// Unsolved problems come first, so that no limit hides them behind solved ones; then the costliest.
    pub fn by_urgency(&self) -> Vec<&Outcome> {
        let mut outcomes: Vec<_> = self.outcomes.iter().collect();
        outcomes.sort_by(|a, b| a.solved.cmp(&b.solved).then(b.cost_us().total_cmp(&a.cost_us())));
        outcomes
    }

    /// The problems that are solved, unsolved and not run, each with words for that.
    pub fn problems(&self) -> [(u64, &'static str); 3] {
        let (done, solved) = (self.outcomes.len() as u64, self.count(|outcome| outcome.solved));
        [
            (solved, "solved"),
            (done - solved, "without a passing solution"),
            (self.problem_count.saturating_sub(done), "not run (stopped early)"),
        ]
    }

    /// A line for the problems that have a baseline and a winner, with its gain in bold, and one for those with only
    /// a winner.
    pub fn costs(&self, bold: impl Fn(String) -> String) -> Vec<String> {
        let (mut compared, mut alone) = (Cost::default(), Cost::default());
        for outcome in &self.outcomes {
            if let Some(winner) = &outcome.winner {
                let cost = if outcome.baseline_us.is_some() { &mut compared } else { &mut alone };
                cost.add(outcome.calls, outcome.baseline_us.unwrap_or(0.0), winner.time_us);
            }
        }
        let (mut lines, all) = (Vec::new(), self.problem_count);
        if compared.calls > 0 {
            let (before, after) = (units::time(compared.baselines_us), units::time(compared.winners_us));
            let gain = bold(units::ratio(compared.baselines_us / compared.winners_us));
            let scope = compared.scope(all, "");
            lines.push(format!("{before} with the vendor's default, {after} with the winners: {gain} ({scope})"));
        }
        if alone.calls > 0 {
            let scope = alone.scope(all, ", no baseline");
            lines.push(format!("{} with the winners ({scope})", units::time(alone.winners_us)));
        }
        lines
    }

    /// A line for each caveat that applies to any winner.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        CAVEATS.iter().filter_map(|caveat| {
            let count = self.count(|outcome| outcome.winner.as_ref().is_some_and(|it| it.caveats.contains(caveat)));
            let (winners, verb) = (units::counted(count, "winner"), if count == 1 { "is" } else { "are" });
            (count > 0).then(|| format!("{winners} {verb} {}", caveat.meaning))
        })
    }

    fn count(&self, applies: impl Fn(&Outcome) -> bool) -> u64 {
        self.outcomes.iter().filter(|outcome| applies(outcome)).count() as u64
    }
}

impl Outcome {
    /// Of a problem's final rows.
    pub fn of(ranking: Ranking) -> Self {
        let (problem, baseline) = (ranking.problem, ranking.baseline());
        let winner = ranking.winner().and_then(|row| {
            let reduced = !reduced_precision(&row.solution).is_empty();
            let applies = [row.status == Status::Unchecked, reduced, row.solution.emulated];
            Some(Winner {
                name: row.solution.name.to_string(),
                time_us: time_us(row)?,
                tied_with_baseline: baseline.is_some_and(|baseline| baseline.tied),
                caveats: CAVEATS.into_iter().zip(applies).filter_map(|(it, applies)| applies.then_some(it)).collect(),
            })
        });
        Self {
            key: problem.key.to_string(),
            calls: problem.calls,
            solved: ranking.rows.iter().any(|row| row.status.can_win()),
            baseline_us: baseline.and_then(time_us),
            winner,
        }
    }

    /// The winner's speed-up, or `tie`.
    pub fn gain(&self) -> Option<String> {
        let (winner, baseline_us) = self.winner.as_ref().zip(self.baseline_us)?;
        Some(if winner.tied_with_baseline { "tie".into() } else { units::ratio(baseline_us / winner.time_us) })
    }

    /// What its calls cost today: with the baseline, or failing that with the winner.
    fn cost_us(&self) -> f64 {
        self.baseline_us.or(self.winner.as_ref().map(|winner| winner.time_us)).unwrap_or(0.0) * self.calls as f64
    }
}

impl Winner {
    /// What follows its name, such as ` (emulated)`. Empty without caveats.
    pub fn remark(&self) -> String {
        let marks: Vec<_> = self.caveats.iter().map(|caveat| caveat.mark).collect();
        if marks.is_empty() { String::new() } else { format!(" ({})", marks.join(", ")) }
    }
}

/// The time of all calls of some problems.
#[derive(Default)]
struct Cost {
    problems: u64,
    calls: u64,
    baselines_us: f64,
    winners_us: f64,
}

impl Cost {
    fn add(&mut self, calls: u64, baseline_us: f64, winner_us: f64) {
        self.problems += 1;
        self.calls = self.calls.saturating_add(calls);
        self.baselines_us += baseline_us * calls as f64;
        self.winners_us += winner_us * calls as f64;
    }

    /// What the sum covers.
    fn scope(&self, all_problems: u64, remark: &str) -> String {
        let calls = units::counted(self.calls, "call");
        if self.problems < all_problems {
            format!("{calls}, {} of {} problems{remark}", units::count(self.problems), units::count(all_problems))
        } else {
            calls + remark
        }
    }
}
