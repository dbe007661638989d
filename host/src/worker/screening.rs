//! Times two of a kernel's checks, which spares it one timed batch, or both if it is slow. See docs/reference/race.md.

use kernmark_plugin_api::{Batch, Counts};

use super::Worker;
use super::checks::ONE_LAUNCH;
use super::problem_state::ProblemState;
use super::protocol::{Candidate, SolutionReport};
use crate::device::contention::Review;
use crate::device::{Cache, Samples};
use crate::error::Result;

/// On a GPU, a solution that takes over this many times the best time doesn't race. A cold device is 1.3 times slower.
pub const CUTOFF: f64 = 1.5;
/// A first launch can take this much longer than later ones.
const MARGIN_US: f64 = 10.0;
/// The largest ratio of the two times. Beyond it, one was disturbed, or the time depends on the inputs or on earlier
/// launches.
const MAX_RATIO: f64 = 1.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Nothing,
    /// The first check's time counts as a sample.
    Sample,
    /// It does, and the solution won't race.
    Slow,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TimedCheck {
    /// The first check, which starts with cold caches.
    Sample,
    /// The next one that has other inputs. Evicting the caches would overwrite a validator's poison in shared memory.
    Confirmation,
}

pub struct Screening {
    cutoff_us: f64,
    last_taken: Option<TimedCheck>,
}

impl Screening {
    /// Returns `None` unless a batch's one launch is to be timed.
    pub fn take(&mut self, batch: Batch, counts: Counts) -> Option<TimedCheck> {
        self.last_taken = Some(match self.last_taken {
            _ if counts != ONE_LAUNCH => return None,
            None if batch == Batch::default() => TimedCheck::Sample,
            Some(TimedCheck::Sample) if batch.inputs != Batch::default().inputs => TimedCheck::Confirmation,
            _ => return None,
        });
        self.last_taken
    }

    fn judge(&self, times_us: &[f64]) -> Finding {
        let &[first_us, second_us] = times_us else { return Finding::Nothing };
        let shorter_us = first_us.min(second_us);
        if first_us.max(second_us) > MAX_RATIO * shorter_us {
            Finding::Nothing
        } else if shorter_us > self.cutoff_us {
            Finding::Slow
        } else {
            Finding::Sample
        }
    }
}

impl Worker {
    /// Comes before a solution's checks. It does nothing unless a check's launch is just like a sample's.
    pub(super) fn begin_screening(
        &mut self,
        state: &ProblemState,
        candidate: &Candidate,
        best_us: Option<f64>,
    ) -> Result<()> {
        let options = self.settings.measure;
        let has_plain_samples =
            options.has_default_counts() && !options.timer.graph && options.timer.cache == Cache::Cold;
        // Host code may do much more in its first calls than in later ones.
        let is_kernel = candidate.recipe().is_some_and(|recipe| !recipe.has_launcher());
        // A validator that hasn't subscribed to further draws counts on timed batches, as in release 0.1.0.
        let may_confirm = self.validators.are_all_subscribed() && !state.has_one_set_of_inputs;
        self.screening = None;
        if let Some((timer, best_us)) = self.timer.as_deref_mut().zip(best_us)
            && timer.probe().is_some()
            && has_plain_samples
            && is_kernel
            && may_confirm
        {
            self.conditions.before_samples(timer)?;
            timer.take_ungated();
            let cutoff_us = CUTOFF * best_us * candidate.solution.work() + MARGIN_US;
            self.screening = Some(Screening { cutoff_us, last_taken: None });
        }
        Ok(())
    }

    /// Comes after the checks, and adds any sample to the report.
    pub(super) fn end_screening(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        report: &mut SolutionReport,
    ) -> Result<Finding> {
        let Some(screening) = self.screening.take() else { return Ok(Finding::Nothing) };
        let samples = self.collect_samples()?;
        if screening.last_taken == Some(TimedCheck::Sample) && report.can_win() {
            // It may have had no other check, and so none with the poison in shared memory.
            state.has_one_set_of_inputs = true;
            self.run_batch(state, candidate, Batch::default(), ONE_LAUNCH, report)?;
        }
        let timer = self.timer.as_deref_mut().expect("screening needs a timer");
        let was_gated = !timer.take_ungated();
        if let Samples::Taken(times_us) = samples
            && report.can_win()
            && was_gated
            && let finding @ (Finding::Sample | Finding::Slow) = screening.judge(&times_us)
            && self.conditions.after_samples(timer)? == Review::Keep
        {
            let contents = timer.take_contents().into_iter().next().unwrap_or_default();
            report.samples_us.push(times_us[0] / candidate.solution.work());
            report.breakdown.add_sample(times_us[0], contents.work);
            return Ok(finding);
        }
        report.breakdown.host_us.clear();
        Ok(Finding::Nothing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_times_that_agree_count_and_both_have_to_be_slow() {
        let screening = Screening { cutoff_us: 160.0, last_taken: None };
        assert_eq!(screening.judge(&[200.0, 190.0]), Finding::Slow);
        assert_eq!(screening.judge(&[165.0, 155.0]), Finding::Sample);
        for times_us in [&[200.0][..], &[900.0, 200.0], &[200.0, 900.0], &[200.0; 3]] {
            assert_eq!(screening.judge(times_us), Finding::Nothing, "{times_us:?}");
        }
    }
}
