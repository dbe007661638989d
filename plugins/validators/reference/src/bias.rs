//! Errors that are too small to fail an element, but that lean one way over the whole output.
//!
//! Each error is divided by its element's size, and averaged along a direction within each of a few groups of
//! neighbouring elements. The noisy runs of the reference show how large such a mean gets by rounding alone.

use bytemuck::{Pod, Zeroable};

use crate::reason::rough;

const GROUPS: usize = 16;
/// A mean over fewer elements says no more than they do one by one.
pub const MIN_ELEMENTS: u64 = 256;
/// A gross error shows in as few as there are groups.
pub const MIN_ELEMENTS_IF_GROSS: u64 = GROUPS as u64;

/// The share of the noisy runs' largest mean that a solution may have. Their noise is several times the real one.
const SHARE_OF_RUNS: f64 = 0.75;
/// A mean that is this many of the groups' deviations is six standard errors.
const CHANCE: f64 = 1.5;
/// So many independent groups agree on a mean that is this many of their deviations.
const ENOUGH_GROUPS: f64 = 8.0;
const AGREEMENT: f64 = 3.5;
/// The agreement of fewer than this shows nothing.
const MIN_INDEPENDENT_GROUPS: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    /// Away from zero.
    Gain,
    /// Upwards.
    Offset,
    /// The way in which an update in place moves the element.
    Change,
}

/// As in `statistics.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ErrorSums {
    errors: [[f64; GROUPS]; 3],
    sizes: [f64; 3],
}

#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    value: f64,
    /// Of the groups' own means.
    deviation: f64,
    /// The mean that an error as large as the direction itself would give.
    size: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct MeanErrors([Mean; 3]);

/// The mean errors that rounding explains, for one output on one set of inputs.
pub struct Allowance<'a> {
    pub runs: &'a [MeanErrors],
    /// Whether the runs are enough to tell how many of the groups are independent.
    pub is_final: bool,
    /// The mean that is explained although all groups share it, as a sum's drift is.
    pub drift: Drift,
    /// The relative error that a kernel's constants and approximations may give every element.
    pub systematic: f64,
    /// The same for the one or two operations of an update.
    pub least_change: f64,
}

/// Where to read the drift of sums from.
#[derive(Clone, Copy)]
pub enum Drift {
    /// This share of the largest mean of all runs.
    OfAll(f64),
    /// The mean of the first run, in which no narrow type's noise hides it.
    OfFirst,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bias {
    pub direction: Direction,
    /// The mean error as a share of the elements, of a typical one, or of the change.
    pub share: f64,
}

impl MeanErrors {
    pub fn new(sums: &ErrorSums, count: u64) -> Self {
        let length = |group: u64| count * (group + 1) / GROUPS as u64 - count * group / GROUPS as u64;
        Self(std::array::from_fn(|direction| {
            let errors = &sums.errors[direction];
            let value = errors.iter().sum::<f64>() / count as f64;
            let means = (0..).zip(errors).map(|(group, sum)| sum / length(group).max(1) as f64);
            let variance = means.map(|mean| (mean - value).powi(2)).sum::<f64>() / (GROUPS - 1) as f64;
            Mean { value, deviation: variance.sqrt(), size: sums.sizes[direction] / count as f64 }
        }))
    }

    fn along(&self, direction: Direction) -> Mean {
        self.0[direction as usize]
    }

    fn bias(&self, direction: Direction) -> Bias {
        let mean = self.along(direction);
        Bias { direction, share: mean.value / mean.size }
    }

    /// A gain beyond this share, which no precision excuses.
    pub fn gross_bias(&self, share: f64) -> Option<Bias> {
        let mean = self.along(Direction::Gain);
        (mean.value.abs() > share * mean.size + CHANCE * mean.deviation).then(|| self.bias(Direction::Gain))
    }

    pub fn unexplained_bias(&self, allowance: &Allowance) -> Option<Bias> {
        let is_biased = |&direction: &Direction| allowance.is_exceeded(direction, self.along(direction));
        let biases = [Direction::Change, Direction::Gain, Direction::Offset].into_iter().filter(is_biased);
        // A wrong gain of an update is a wrong change too, and the direction with the least scatter is the cause.
        let clarity = |&direction: &Direction| self.along(direction).value.abs() / self.along(direction).deviation;
        biases.max_by(|a, b| clarity(a).total_cmp(&clarity(b))).map(|direction| self.bias(direction))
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
        // One row's rounded factor is as large a gain as many a mistake, but the rows don't all round alike.
        let drift = match self.drift {
            Drift::OfAll(share) => share * largest,
            Drift::OfFirst => means().next().map_or(0.0, |mean| mean.value.abs()),
        };
        let of_whole: f64 = means().map(|mean| mean.value.powi(2)).sum();
        let of_groups: f64 = means().map(|mean| mean.value.powi(2) + mean.deviation.powi(2)).sum();
        let independent = if self.is_final && of_whole > 0.0 { of_groups / of_whole } else { GROUPS as f64 };
        // The fewer they are, the more often they agree by chance.
        let agreement = AGREEMENT * (ENOUGH_GROUPS / independent).max(1.0).powi(3);
        independent >= MIN_INDEPENDENT_GROUPS && size > floor + drift && size > agreement * mean.deviation
    }
}

impl Bias {
    /// What is wrong with an output of this name.
    pub fn describe(self, output: &str) -> String {
        let percent = rough(self.share.abs() * 100.0);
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

    /// The mean errors of an output of so many rows, each with a gain of `common` and up to `own` more or less.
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
