//! Compares two versions of a kernel on one problem: by their statuses, and then by their best variants' times.

use kernmark_plugin_api::{Level, Row, Status, provenance};
use kernmark_report::against::{Comparison, Verdict};
use kernmark_report::first_line;

use super::Against;
use super::variants::SUFFIX;
use crate::engine::Engine;
use crate::engine::problem::ProblemRun;
use crate::engine::race::PairRules;
use crate::error::Error;
use crate::plugins::Note;
use crate::ranking;
use crate::worker::client::CallResult;

/// A comparison, with the index of today's row that shows it.
type Compared = (usize, Comparison);

impl Engine {
    /// Each run has the rows of one version. Returns `None` if neither version is for this problem.
    pub(super) fn compare_versions(
        &mut self,
        against: &Against,
        today: &mut ProblemRun,
        earlier: &mut ProblemRun,
    ) -> CallResult<Option<Compared>> {
        // A variant that fails while it is timed drops out, and the best ones are chosen again.
        loop {
            let best = [self.best_variant(today)?, self.best_variant(earlier)?];
            let has_new_failure = failure(today).is_some() && failure(earlier).is_none();
            let ([Some(todays_best), Some(earlier_best)], false) = (best, has_new_failure) else {
                return Ok(self.compare_statuses(today, earlier, best));
            };
            if let Some(compared) = self.compare_times(against, today, earlier, [todays_best, earlier_best])? {
                return Ok(Some(compared));
            }
        }
    }

    /// The variants race among themselves, unless one of them has won already.
    fn best_variant(&mut self, run: &mut ProblemRun) -> CallResult<Option<usize>> {
        let winner = |run: &ProblemRun| run.rows.iter().position(|row| row.winner && row.time_us.is_some());
        if winner(run).is_none() {
            ranking::unsettle(&mut run.rows);
            self.pick_winner(run)?;
        }
        Ok(winner(run))
    }

    fn compare_statuses(
        &mut self,
        today: &ProblemRun,
        earlier: &ProblemRun,
        [todays_best, earlier_best]: [Option<usize>; 2],
    ) -> Option<Compared> {
        let with_reason = |verdict, row: &Row| Comparison {
            reason: Some(format!("{}: {}", row.status, row.reason)),
            ..Comparison::new(verdict)
        };
        if let Some(earlier_best) = earlier_best {
            let (index, verdict) = failure(today).map_or((0, Verdict::Removed), |index| (index, Verdict::Broken));
            let earlier_solution = Some(plain_name(&earlier.rows[earlier_best]));
            return Some((index, Comparison { earlier_solution, ..with_reason(verdict, &today.rows[index]) }));
        }
        let Some(todays_best) = todays_best else {
            return failure(today).map(|index| (index, with_reason(Verdict::Unsolved, &today.rows[index])));
        };
        let Some(failed) = failure(earlier).map(|index| &earlier.rows[index]) else {
            return Some((todays_best, Comparison::new(Verdict::New)));
        };

        // The cause may be a file that the earlier version lacks. The gate then passes without having timed anything.
        let name = plain_name(failed);
        let reason = format!("earlier {}: {}", failed.status, failed.reason);
        let warning = format!("{name} has no earlier time to compare with; {}", first_line(&reason));
        self.worker.notes.push(Note::Log(Level::Terse, warning));
        let verdict = if failed.values.flag(provenance::INCONCLUSIVE) { Verdict::Unclear } else { Verdict::Fixed };
        Some((
            todays_best,
            Comparison { earlier_solution: Some(name), reason: Some(reason), ..Comparison::new(verdict) },
        ))
    }

    /// Returns `None` if a variant has failed.
    fn compare_times(
        &mut self,
        against: &Against,
        today: &mut ProblemRun,
        earlier: &mut ProblemRun,
        best @ [todays_best, earlier_best]: [usize; 2],
    ) -> CallResult<Option<Compared>> {
        let Some(first) = self.time_variants(against, today, earlier, best)? else { return Ok(None) };
        // Noise may have chosen a variant that isn't today's best, so the variant that used to be best is tried too.
        let tunables = &earlier.rows[earlier_best].solution.tunables;
        let same_variant =
            today.rows.iter().position(|row| row.solution.tunables == *tunables && row.time_us.is_some());
        let Some(other) = same_variant.filter(|&index| index != todays_best && first.verdict == Verdict::Slower) else {
            return Ok(Some((todays_best, first)));
        };
        let Some(second) = self.time_variants(against, today, earlier, [other, earlier_best])? else { return Ok(None) };
        let change = |comparison: &Comparison| comparison.times.map(|times| times.change);
        Ok(Some(if change(&second) < change(&first) { (other, second) } else { (todays_best, first) }))
    }

    /// Takes fresh samples of one variant of each version. Returns `None` if one of them has failed.
    fn time_variants(
        &mut self,
        against: &Against,
        today: &mut ProblemRun,
        earlier: &mut ProblemRun,
        [todays_index, earlier_index]: [usize; 2],
    ) -> CallResult<Option<Comparison>> {
        let mut pair = today.subset(&[todays_index]);
        pair.add_copy(earlier, earlier_index);
        for row in &mut pair.rows {
            row.values.set("contended", false);
        }
        let rules = PairRules { threshold: against.threshold(&today.context.target), comparisons: against.comparisons };
        let Some((verdict, times)) = self.compare_pair(&mut pair, rules)? else {
            earlier.rows[earlier_index] = pair.rows.remove(1);
            today.rows[todays_index] = pair.rows.remove(0);
            return Ok(None);
        };

        let earlier_solution = Some(plain_name(&pair.rows[1]));
        let mut comparison = Comparison { verdict, earlier_solution, reason: None, times: Some(times) };
        if pair.rows.iter().any(|row| row.values.flag("contended")) {
            let reason = "another program used the device";
            let name = &pair.rows[0].solution.name;
            self.record_error(&Error::environment(format_args!("{reason} while {name} was compared; run again")));
            comparison.verdict = Verdict::Unclear;
            comparison.reason = Some(reason.into());
        }
        Ok(Some(comparison))
    }
}

/// Finds a variant that fits the problem and yet has no time.
fn failure(run: &ProblemRun) -> Option<usize> {
    run.rows.iter().position(|row| row.status != Status::Skipped && row.time_us.is_none())
}

fn plain_name(row: &Row) -> String {
    row.solution.name.trim_end_matches(SUFFIX).into()
}
