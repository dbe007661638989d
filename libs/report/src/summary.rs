//! The summary of a pass: each problem's winner, and the time that the whole input takes.

use std::collections::BTreeMap;

use kernmark_plugin_api::{Ranking, Status, provenance};

use crate::exclusion::Exclusion;
use crate::{energy_uj, reduced_precision, time_us, units};

/// The results of the problems that a pass has ranked so far.
pub struct Summary {
    /// The number of problems in the pass, ranked or not.
    pub problem_count: u64,
    pub outcomes: Vec<Outcome>,
    /// The number of solutions of each status.
    pub statuses: BTreeMap<Status, u64>,
}

/// The result of one problem.
pub struct Outcome {
    pub key: String,
    pub calls: u64,
    /// Whether any solution passed or went unchecked, timed or not.
    pub solved: bool,
    pub baseline_us: Option<f64>,
    pub baseline_uj: Option<f64>,
    /// Whether the baseline is the user's own code, and not a library's default.
    has_own_baseline: bool,
    pub winner: Option<Winner>,
}

/// The solution to ship.
pub struct Winner {
    pub name: String,
    pub time_us: f64,
    pub energy_uj: Option<f64>,
    pub caveats: Vec<Caveat>,
    tied_with_baseline: bool,
}

/// A reason to trust a winner's result less.
#[derive(Clone, Copy, PartialEq)]
pub struct Caveat {
    /// The short form, for a table.
    pub mark: &'static str,
    /// The long form, which completes "the winner is ...".
    pub meaning: &'static str,
}

const UNCHECKED: Caveat = Caveat { mark: "unchecked", meaning: "unchecked: no validator vouches for the outputs" };
const REDUCED_PRECISION: Caveat =
    Caveat { mark: "reduced precision", meaning: "declared to compute in reduced precision" };
const EMULATED: Caveat = Caveat { mark: "emulated", meaning: "emulated on the CPU: the time says nothing about a GPU" };

impl Summary {
    /// Starts the summary of a pass that has this many problems.
    pub fn new(problem_count: u64) -> Self {
        Self { problem_count, outcomes: Vec::new(), statuses: BTreeMap::new() }
    }

    /// Adds a problem's final rows, and the excluded variants that have no row.
    pub fn add(&mut self, ranking: Ranking, excluded: &[Exclusion]) {
        for row in ranking.rows {
            self.add_status(row.status, 1);
        }
        for exclusion in excluded {
            self.add_status(Status::Skipped, exclusion.variants);
        }
        self.outcomes.push(Outcome::of(ranking));
    }

    fn add_status(&mut self, status: Status, solutions: u64) {
        let count = self.statuses.entry(status).or_default();
        *count = count.saturating_add(solutions);
    }

    /// The outcomes, most costly first. Unsolved problems come before all others, so that no row limit hides them.
    pub fn by_urgency(&self) -> Vec<&Outcome> {
        let mut outcomes: Vec<_> = self.outcomes.iter().collect();
        outcomes.sort_by(|a, b| a.solved.cmp(&b.solved).then(b.cost_us().total_cmp(&a.cost_us())));
        outcomes
    }

    /// The numbers of solved, unsolved and unrun problems, each with its label.
    pub fn problems(&self) -> [(u64, &'static str); 3] {
        let done = self.outcomes.len() as u64;
        let solved = self.count(|outcome| outcome.solved);
        [
            (solved, "solved"),
            (done - solved, "without a passing solution"),
            (self.problem_count.saturating_sub(done), "not run (stopped early)"),
        ]
    }

    /// Describes the total time: one line for the problems that have a baseline, and one for those that have none.
    ///
    /// Only problems with a winner count. `bold` highlights the gain.
    pub fn costs(&self, bold: impl Fn(String) -> String) -> Vec<String> {
        let mut compared = Cost::default();
        let mut without_baseline = Cost::default();
        for outcome in &self.outcomes {
            let Some(winner) = &outcome.winner else { continue };
            match outcome.baseline_us {
                Some(baseline_us) => compared.add(outcome.calls, baseline_us, winner.time_us),
                None => without_baseline.add(outcome.calls, 0.0, winner.time_us),
            }
        }
        let mut lines = Vec::new();
        if compared.calls > 0 {
            let before = units::time(compared.baselines_us);
            let after = units::time(compared.winners_us);
            let gain = bold(units::ratio(compared.baselines_us / compared.winners_us));
            let scope = compared.scope(self.problem_count);
            let is_own = |outcome: &Outcome| outcome.has_own_baseline && outcome.baseline_us.is_some();
            let baseline = if self.outcomes.iter().any(is_own) { "the baseline" } else { "the vendor's default" };
            lines.push(format!("{before} with {baseline}, {after} with the winners: {gain} ({scope})"));
        }
        if without_baseline.calls > 0 {
            let time = units::time(without_baseline.winners_us);
            let scope = without_baseline.scope(self.problem_count);
            lines.push(format!("{time} with the winners ({scope}, no baseline)"));
        }
        lines
    }

    /// A line for each caveat that applies to any winner.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        [UNCHECKED, REDUCED_PRECISION, EMULATED].into_iter().filter_map(|caveat| self.caveat_line(caveat))
    }

    fn caveat_line(&self, caveat: Caveat) -> Option<String> {
        let winners = self.outcomes.iter().filter_map(|outcome| outcome.winner.as_ref());
        let count = winners.filter(|winner| winner.caveats.contains(&caveat)).count() as u64;
        if count == 0 {
            return None;
        }
        let verb = if count == 1 { "is" } else { "are" };
        Some(format!("{} {verb} {}", units::counted(count, "winner"), caveat.meaning))
    }

    fn count(&self, applies: impl Fn(&Outcome) -> bool) -> u64 {
        self.outcomes.iter().filter(|outcome| applies(outcome)).count() as u64
    }
}

impl Outcome {
    /// Summarises a problem's final rows.
    pub fn of(ranking: Ranking) -> Self {
        Self {
            key: ranking.problem.key.to_string(),
            calls: ranking.problem.calls,
            solved: ranking.rows.iter().any(|row| row.status.can_win()),
            baseline_us: ranking.baseline().and_then(time_us),
            baseline_uj: ranking.baseline().and_then(energy_uj),
            has_own_baseline: ranking.problem.task().is_some()
                || ranking.baseline().is_some_and(|row| row.values.get(provenance::CODE_HASH).is_some()),
            winner: Winner::of(ranking),
        }
    }

    /// The winner's speed-up, or `tie`.
    pub fn gain(&self) -> Option<String> {
        let winner = self.winner.as_ref()?;
        let baseline_us = self.baseline_us?;
        Some(if winner.tied_with_baseline { "tie".into() } else { units::ratio(baseline_us / winner.time_us) })
    }

    /// The time of all of the problem's calls today: with the baseline if there is one, and otherwise with the winner.
    fn cost_us(&self) -> f64 {
        self.baseline_us.or(self.winner.as_ref().map(|winner| winner.time_us)).unwrap_or(0.0) * self.calls as f64
    }
}

impl Winner {
    /// Returns `None` unless the problem has a winner with a valid time.
    fn of(ranking: Ranking) -> Option<Self> {
        let row = ranking.winner()?;
        let mut caveats = Vec::new();
        if row.status == Status::Unchecked {
            caveats.push(UNCHECKED);
        }
        if !reduced_precision(&row.solution).is_empty() {
            caveats.push(REDUCED_PRECISION);
        }
        if row.solution.emulated {
            caveats.push(EMULATED);
        }
        Some(Self {
            name: row.solution.name.to_string(),
            time_us: time_us(row)?,
            energy_uj: energy_uj(row),
            caveats,
            tied_with_baseline: ranking.baseline().is_some_and(|baseline| baseline.tied),
        })
    }

    /// The text that follows the winner's name, such as ` (emulated)`. Empty if there are no caveats.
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

    /// Says how many calls the sum covers, and how many problems unless it covers all of them.
    fn scope(&self, all_problems: u64) -> String {
        let calls = units::counted(self.calls, "call");
        if self.problems < all_problems {
            format!("{calls}, {} of {} problems", units::count(self.problems), units::count(all_problems))
        } else {
            calls
        }
    }
}
