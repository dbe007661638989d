//! Estimates from samples. Times have long tails, so all of these are robust against outliers.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// Returns NaN if there are no samples.
pub fn median(samples: &[f64]) -> f64 {
    let sorted = sorted(samples);
    if sorted.is_empty() {
        return f64::NAN;
    }
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// A sample that is over this many times the median was disturbed. A GPU's own jitter stays below this factor.
pub const OUTLIER: f64 = 1.5;

/// Gives the median, or the shorter of two samples. A disturbance only lengthens a sample, and would move their median.
pub fn typical(samples: &[f64]) -> f64 {
    if samples.len() == 2 { samples[0].min(samples[1]) } else { median(samples) }
}

/// Gives the ratio of the longest sample to the typical one, if the longest is an outlier.
pub fn worst_outlier(samples: &[f64]) -> Option<f64> {
    let longest = samples.iter().copied().reduce(f64::max)?;
    Some(longest / typical(samples)).filter(|&ratio| ratio > OUTLIER)
}

/// Gives the two samples that enclose the true median with 95% confidence, for any distribution.
/// This needs six samples.
pub fn median_interval(samples: &[f64]) -> Option<(f64, f64)> {
    let sorted = sorted(samples);
    let count = samples.len();
    // The number of samples below the true median is binomial.
    let below = Binomial::new(0.5, count as u64).ok()?;
    let outside = (0..count / 2).take_while(|&rank| below.cdf(rank as u64) <= 0.025).last()?;
    Some((sorted[outside], sorted[count - 1 - outside]))
}

/// A trimmed mean with its standard error (Tukey and McLaughlin, 1963).
pub struct Estimate {
    pub mean: f64,
    standard_error: f64,
    degrees_of_freedom: f64,
}

impl Estimate {
    /// Needs two samples. A fifth is trimmed from each end, if that leaves enough samples to estimate the spread.
    pub fn of(samples: &[f64]) -> Self {
        let sorted = sorted(samples);
        let count = samples.len();
        let cut = if count >= 9 { count / 5 } else { 0 };
        let kept = &sorted[cut..count - cut];
        let winsorised = sorted.iter().map(|sample| sample.max(kept[0]).min(kept[kept.len() - 1]));
        let centre = winsorised.clone().sum::<f64>() / count as f64;
        let squares: f64 = winsorised.map(|sample| (sample - centre).powi(2)).sum();
        let size = kept.len() as f64;
        Self {
            mean: kept.iter().sum::<f64>() / size,
            standard_error: (squares / (size * (size - 1.0))).sqrt(),
            degrees_of_freedom: size - 1.0,
        }
    }

    /// Gives the distance by which the mean exceeds the true mean with a probability of `level`.
    pub fn margin_of_error(&self, level: f64) -> f64 {
        let distribution = StudentsT::new(0.0, 1.0, self.degrees_of_freedom);
        distribution.map_or(f64::INFINITY, |distribution| -distribution.inverse_cdf(level) * self.standard_error)
    }

    /// Gives the probability of a mean at least this high, if the true mean were `bound`. This is a one-sided p-value.
    pub fn chance_if_at_most(&self, bound: f64) -> f64 {
        if self.standard_error == 0.0 {
            return if self.mean > bound { 0.0 } else { 1.0 };
        }
        StudentsT::new(bound, self.standard_error, self.degrees_of_freedom)
            .map_or(1.0, |distribution| distribution.sf(self.mean))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_interval_takes_the_tabulated_ranks() {
        let ranks = |count: u32| median_interval(&(1..=count).map(f64::from).collect::<Vec<_>>());
        assert_eq!(
            [ranks(5), ranks(6), ranks(10), ranks(100)],
            [None, Some((1.0, 6.0)), Some((2.0, 9.0)), Some((40.0, 61.0))]
        );
    }

    #[test]
    fn the_test_keeps_its_error_rate_under_outliers() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sample = || (random.f64() - random.f64()) * if random.u8(..10) == 0 { 50.0 } else { 1.0 };
        let alarms =
            (0..4000).filter(|_| Estimate::of(&[(); 21].map(|()| sample())).chance_if_at_most(0.0) < 0.05).count();
        assert!((140..260).contains(&alarms), "{alarms} of 4000");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn estimates_lie_among_the_samples(samples in proptest::collection::vec(0.0..1e6f64, 9..60)) {
            let middle = median(&samples);
            let (low, high) = median_interval(&samples).unwrap();
            prop_assert!(low <= middle && middle <= high);
            prop_assert!(samples.iter().filter(|&&sample| sample < middle).count() <= samples.len() / 2);
            prop_assert!(samples.iter().filter(|&&sample| sample > middle).count() <= samples.len() / 2);
        }

        #[test]
        fn the_margin_of_error_agrees_with_the_test(
            samples in proptest::collection::vec(1.0..2.0f64, 12..1500),
            digits in 2..12,
        ) {
            let estimate = Estimate::of(&samples);
            let level = 0.1f64.powi(digits);
            let chance = estimate.chance_if_at_most(estimate.mean - estimate.margin_of_error(level));
            prop_assert!((chance / level - 1.0).abs() < 0.01, "{chance} at {level}");
        }

        #[test]
        fn an_outlier_moves_nothing(samples in proptest::collection::vec(1.0..2.0f64, 9..60)) {
            let with = |outlier| Estimate::of(&[&samples[..], &[outlier]].concat());
            prop_assert_eq!((with(3.0).mean, with(3.0).standard_error), (with(1e9).mean, with(1e9).standard_error));
        }
    }
}
