//! The sequential test that tells whether today's version of a kernel is slower than the earlier one.

use kernmark_report::against::{Times, Verdict};

use super::sampling::{MAX_OVERRUN, RaceRules, Rounds, log_ratios};
use crate::statistics::{Estimate, median};

/// The numbers of rounds after which the test looks at the samples. Each round gives a pair of samples.
const CHECKPOINTS: [usize; 13] = [12, 18, 27, 40, 60, 90, 135, 200, 300, 450, 675, 1000, 1500];
/// The test may take this many times as long as a race, since it has to tell smaller differences.
const TIME_FACTOR: f64 = 5.0;
/// This many rounds are run even beyond that time, as in a race.
const MIN_ROUNDS: usize = CHECKPOINTS[2];

#[derive(Clone, Copy)]
pub struct PairRules {
    /// The largest change that counts as none, as a fraction of the shorter time.
    pub threshold: f64,
    /// The number of such tests in the whole run.
    pub comparisons: usize,
}

/// Samples today's version at position 0 and the earlier one at position 1, until the change is surely beyond the
/// threshold or surely within it.
pub fn compare<E>(
    rules: PairRules,
    race: RaceRules,
    random: &mut fastrand::Rng,
    sample: impl FnMut(&[usize]) -> Result<Vec<f64>, E>,
) -> Result<(Verdict, Times), E> {
    // Any look of any test may raise a false alarm, so they all share the error rate (Bonferroni's correction).
    let level = race.error_rate / (CHECKPOINTS.len() * rules.comparisons.max(1)) as f64;
    let mut rounds = Rounds::new(2, random, sample);
    let mut look = 0;
    loop {
        rounds.run(CHECKPOINTS[look] - rounds.samples[0].len())?;
        let [today, earlier] = [&rounds.samples[0], &rounds.samples[1]];
        let threshold = rules.threshold.max(race.resolution_margin(earlier));
        let estimate = Estimate::of(&log_ratios(today, earlier));
        let noise = estimate.margin_of_error(level);
        let (verdict, is_sure) = judge(estimate.mean, noise, threshold.ln_1p());

        look += 1;
        let allowed_us = race.time_us * if today.len() < MIN_ROUNDS { MAX_OVERRUN } else { TIME_FACTOR };
        if is_sure || look == CHECKPOINTS.len() || rounds.spent_us(race) > allowed_us {
            let change = estimate.mean.exp_m1();
            let pairs = today.len() as u64;
            return Ok((
                verdict,
                Times { earlier_us: median(earlier), change, noise: noise.exp_m1(), threshold, pairs },
            ));
        }
    }
}

/// Gives the verdict, and whether it is sure. All three arguments are logarithms of ratios.
fn judge(change: f64, noise: f64, threshold: f64) -> (Verdict, bool) {
    if change.abs() <= threshold {
        (Verdict::Same, change.abs() + noise <= threshold)
    } else if change.abs() - noise <= threshold {
        (Verdict::Unclear, false)
    } else if change > 0.0 {
        (Verdict::Slower, true)
    } else {
        (Verdict::Faster, true)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    /// Compares two true times under noise and outliers, with a timer that has steps of 32 ns.
    fn verdict(times_us: [f64; 2], noise_us: f64, comparisons: usize, seed: u64) -> Verdict {
        let race = RaceRules { error_rate: 0.05, time_us: 1e4, resolution_us: 0.032, work: 1.0 };
        let mut device = fastrand::Rng::with_seed(!seed);
        let mut sample = |&position: &usize| {
            let outlier = if device.u8(..30) == 0 { 3.0 } else { 1.0 };
            let time_us = outlier * times_us[position] + noise_us * (device.f64() - device.f64());
            (time_us / race.resolution_us).round() * race.resolution_us
        };
        let sample = |order: &[usize]| Ok::<_, Infallible>(order.iter().map(&mut sample).collect());
        let rules = PairRules { threshold: 0.01, comparisons };
        let Ok((verdict, _)) = compare(rules, race, &mut fastrand::Rng::with_seed(seed), sample);
        verdict
    }

    #[test]
    fn whole_runs_keep_the_error_rate_even_if_every_change_is_at_the_threshold() {
        let is_slower = |seed| verdict([101.0, 100.0], 1.0, 10, seed) == Verdict::Slower;
        let alarms = (0..40).filter(|run| (run * 10..run * 10 + 10).any(is_slower)).count();
        assert!(alarms <= 2, "{alarms} of 40");
    }

    #[test]
    fn two_percent_is_found_among_many_comparisons() {
        let found = (0..50).filter(|&seed| verdict([102.0, 100.0], 1.5, 100, seed) == Verdict::Slower).count();
        assert!(found >= 45, "{found} of 50");
    }

    #[test]
    fn one_step_of_the_timer_is_no_change_and_three_are() {
        assert_eq!(verdict([1.617, 1.615], 0.0, 1, 1), Verdict::Same);
        assert_eq!(verdict([1.696, 1.6], 0.0, 1, 1), Verdict::Slower);
        assert_eq!(verdict([1.6, 1.696], 0.0, 1, 1), Verdict::Faster);
    }
}
