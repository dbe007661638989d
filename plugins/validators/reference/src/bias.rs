//! Detects bias: errors that are too small to fail any element, but that lean one way over the whole output.
//!
//! Each error is divided by its element's size, and averaged along a direction within each of a few groups of
//! neighbouring elements. The noisy runs of the reference show how large such a mean gets by rounding alone.

use bytemuck::{Pod, Zeroable};

use crate::failure::three_digits;

pub const GROUPS: usize = 16;
/// The mean error of fewer elements than this shows no more than the elements do one by one.
pub const MIN_ELEMENTS: u64 = 256;
/// A gross bias is visible with only one element in each group.
pub const MIN_ELEMENTS_IF_GROSS: u64 = GROUPS as u64;

/// The share of the noisy runs' largest mean that a solution may have. Their noise is several times the real one.
const SHARE_OF_RUNS: f64 = 0.75;
/// The margin for chance, in standard deviations of the groups' means. It equals six standard errors.
const CHANCE: f64 = 1.5;
/// The groups agree on a mean that is this many times their standard deviation.
const AGREEMENT: f64 = 3.5;
/// With fewer independent groups than this, [`AGREEMENT`] is raised.
const ENOUGH_GROUPS: f64 = 8.0;
/// With fewer independent groups than this, agreement shows nothing.
const MIN_INDEPENDENT_GROUPS: f64 = 5.0;

/// The direction along which errors are averaged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    /// Away from zero.
    Gain,
    /// Upwards.
    Offset,
    /// The way in which an update in place moves the element.
    Change,
}

/// The sums of errors by direction and group. Mirrors the struct in `statistics.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ErrorSums {
    errors: [[f64; GROUPS]; 3],
    sizes: [f64; 3],
}

/// The mean error along one direction.
#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    value: f64,
    /// The standard deviation of the groups' own means.
    deviation: f64,
    /// The mean that an error as large as the direction itself would give.
    size: f64,
}

/// An output's mean error along each [`Direction`].
#[derive(Clone, Copy, Debug)]
pub struct MeanErrors([Mean; 3]);

/// The mean errors that rounding explains, for one output on one set of inputs.
pub struct Allowance<'a> {
    /// The mean errors of each noisy run.
    pub runs: &'a [MeanErrors],
    /// Whether there are enough runs to tell how many of the groups are independent.
    pub is_final: bool,
    /// The mean error that is allowed even if all groups share it, such as the drift of a sum.
    pub drift: Drift,
    /// The relative error that a kernel's constants and approximations may give every element.
    pub systematic: f64,
    /// The relative error that the one or two operations of an update in place may give every element.
    pub least_change: f64,
}

/// How the drift of sums is estimated from the noisy runs.
#[derive(Clone, Copy)]
pub enum Drift {
    /// This share of the largest mean of all runs.
    OfAll(f64),
    /// The mean of the first run, where the noise of a narrow type doesn't hide the drift.
    OfFirst,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bias {
    pub direction: Direction,
    /// The mean error as a share of the elements, of a typical one, or of the change.
    pub share: f64,
}

impl Mean {
    /// `errors` has each group's sum of errors, and `size` the sum of the sizes of all `count` elements.
    fn new(errors: &[f64; GROUPS], size: f64, count: u64) -> Self {
        let length = |group: u64| count * (group + 1) / GROUPS as u64 - count * group / GROUPS as u64;
        let value = errors.iter().sum::<f64>() / count as f64;
        let means = (0..).zip(errors).map(|(group, sum)| sum / length(group).max(1) as f64);
        let variance = means.map(|mean| (mean - value).powi(2)).sum::<f64>() / (GROUPS - 1) as f64;
        Self { value, deviation: variance.sqrt(), size: size / count as f64 }
    }
}

impl MeanErrors {
    pub fn new(sums: &ErrorSums, count: u64) -> Self {
        Self(std::array::from_fn(|direction| Mean::new(&sums.errors[direction], sums.sizes[direction], count)))
    }

    fn along(&self, direction: Direction) -> Mean {
        self.0[direction as usize]
    }

    fn bias(&self, direction: Direction) -> Bias {
        let mean = self.along(direction);
        Bias { direction, share: mean.value / mean.size }
    }

    /// The gain, if it is beyond this share. No precision explains such a gain.
    pub fn gross_bias(&self, share: f64) -> Option<Bias> {
        let mean = self.along(Direction::Gain);
        (mean.value.abs() > share * mean.size + CHANCE * mean.deviation).then(|| self.bias(Direction::Gain))
    }

    /// The clearest bias that is beyond the allowance.
    pub fn unexplained_bias(&self, allowance: &Allowance) -> Option<Bias> {
        let is_biased = |&direction: &Direction| allowance.is_exceeded(direction, self.along(direction));
        let biases = [Direction::Change, Direction::Gain, Direction::Offset].into_iter().filter(is_biased);
        // A wrong gain of an update is a wrong change too, and the direction with the least scatter is the cause.
        let signal_to_noise =
            |&direction: &Direction| self.along(direction).value.abs() / self.along(direction).deviation;
        biases.max_by(|a, b| signal_to_noise(a).total_cmp(&signal_to_noise(b))).map(|direction| self.bias(direction))
    }

    /// Whether leaving the tensor as it was would count as a bias.
    pub fn would_notice_no_change(&self, allowance: &Allowance) -> bool {
        let size = self.along(Direction::Change).size;
        allowance.is_exceeded(Direction::Change, Mean { value: -size, deviation: size / AGREEMENT / 2.0, size })
    }
}

impl Allowance<'_> {
    fn is_exceeded(&self, direction: Direction, mean: Mean) -> bool {
        let floor = match direction {
            Direction::Gain => self.systematic * mean.size,
            Direction::Offset => self.systematic,
            Direction::Change => self.least_change + self.systematic * mean.size,
        };
        let means = || self.runs.iter().map(|run| run.along(direction));
        let largest = means().map(|mean| mean.value.abs()).fold(0.0, f64::max);
        let size = mean.value.abs();
        if size > floor + SHARE_OF_RUNS * largest + CHANCE * mean.deviation {
            return true;
        }
        // One row's rounded factor can be as large a gain as a mistake. But rows don't all round alike, so a smaller
        // mean still counts if the groups agree on it.
        let drift = match self.drift {
            Drift::OfAll(share) => share * largest,
            Drift::OfFirst => means().next().map_or(0.0, |mean| mean.value.abs()),
        };
        let of_whole: f64 = means().map(|mean| mean.value.powi(2)).sum();
        let of_groups: f64 = means().map(|mean| mean.value.powi(2) + mean.deviation.powi(2)).sum();
        let independent = if self.is_final && of_whole > 0.0 { of_groups / of_whole } else { GROUPS as f64 };
        // Fewer independent groups agree by chance more often.
        let agreement = AGREEMENT * (ENOUGH_GROUPS / independent).max(1.0).powi(3);
        independent >= MIN_INDEPENDENT_GROUPS && size > floor + drift && size > agreement * mean.deviation
    }
}

impl Bias {
    /// The failure's message, for the output with this name.
    pub fn describe(self, output: &str) -> String {
        let percent = three_digits(self.share.abs() * 100.0);
        let pick = |above, below| if self.share > 0.0 { above } else { below };
        match self.direction {
            Direction::Gain => format!("is biased: {output} is {percent}% too {} on average", pick("large", "small")),
            Direction::Offset => format!(
                "is biased: {output} is too {} on average, by {percent}% of a typical element",
                pick("high", "low")
            ),
            Direction::Change => {
                format!("is biased: its update of {output} is {percent}% too {} on average", pick("large", "small"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// The mean errors of an output with `count` rows. Each row has a gain of `common`, plus or minus up to `own`.
    fn rows(count: usize, common: f64, own: f64, random: &mut Rng) -> MeanErrors {
        let gains: Vec<_> = (0..count).map(|_| common + own * (2.0 * random.f64() - 1.0)).collect();
        let mut sums = ErrorSums::zeroed();
        sums.errors[0] = std::array::from_fn(|group| gains[group * count / GROUPS]);
        sums.sizes[0] = GROUPS as f64;
        MeanErrors::new(&sums, GROUPS as u64)
    }

    /// How many of 1,000 solutions are called biased, where rounding gives each row a gain of up to 1.
    fn alarms(count: usize, common: f64, own: f64) -> usize {
        let mut random = Rng::with_seed(1);
        let is_biased = |_: &u32| {
            let mut runs: Vec<_> = (0..32).map(|_| rows(count, 0.0, 3.0, &mut random)).collect();
            runs[0] = rows(count, 0.0, 0.0, &mut random);
            let allowance =
                Allowance { runs: &runs, is_final: true, drift: Drift::OfFirst, systematic: 0.05, least_change: 0.0 };
            rows(count, common, own, &mut random).unexplained_bias(&allowance).is_some()
        };
        (0..1000).filter(is_biased).count()
    }

    #[test]
    fn rows_that_round_their_own_factor_are_hardly_ever_called_biased() {
        let alarms = [1, 2, 4, 8, 16].map(|count| alarms(count, 0.0, 1.0));
        assert!(alarms.iter().sum::<usize>() <= 2, "{alarms:?}");
    }

    #[test]
    fn a_gain_below_one_rounding_is_found_if_enough_rows_share_it() {
        assert_eq!(alarms(16, 0.2, 0.01), 1000);
        assert_eq!(alarms(1, 0.2, 0.01), 0);
        assert_eq!(alarms(1, 3.0, 0.01), 1000);
    }
}
