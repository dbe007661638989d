//! Finds the fastest of close contenders, and measures it afresh. See docs/reference/timing.md.
//!
//! They take a function that gives a sample for each index of a list, in that order, and know nothing of devices.

use std::collections::HashMap;

use crate::statistics::{Estimate, median, median_interval};

/// The most that race at once, since their code stays loaded, and how many of a heat of so many go on.
const MAX_CONTENDERS: usize = 512;
const QUALIFIERS: usize = 64;
/// The rounds after which the contenders are compared.
const LOOKS: [usize; 11] = [4, 6, 9, 14, 21, 32, 48, 72, 108, 162, 243];
/// Rounds that are run even beyond the race's time, up to so many times that.
const LEAST_ROUNDS: (usize, f64) = (14, 25.0);
/// The counts of fresh samples after which the winner's time may be settled.
const FINAL_LOOKS: [usize; 5] = [10, 16, 25, 40, 64];
/// A difference below this share is no reason to prefer a solution. Copies of one kernel differ by that much.
const MARGIN: f64 = 0.005;
/// A solution that was cut and takes no longer than this is cheap to sample again.
const CHEAP_US: f64 = 1000.0;
/// So many solutions that were cut are sampled again however long they take, unless their family has more.
const FEW: usize = 10;
/// The most by which an outlier is taken to lengthen a sample.
const OUTLIER_REACH: f64 = 4.0;
/// What a sample costs beside its launch. A model, unlike the clock, makes the same samples give the same race.
const OVERHEAD_US: f64 = 200.0;

#[derive(Clone, Copy, serde::Serialize)]
pub struct Rules {
    pub error_rate: f64,
    pub time_us: f64,
    #[serde(skip)]
    pub resolution_us: f64,
}

impl Rules {
    fn margin(self, samples: &[f64]) -> f64 {
        MARGIN.max(1.5 * self.resolution_us / median(samples))
    }

    /// By one test, on samples of the same rounds that had no part in choosing either.
    pub fn is_slower(self, samples: &[f64], than: &[f64]) -> bool {
        Estimate::of(&log_ratios(samples, than)).chance_if_at_most(self.margin(than)) < self.error_rate
    }
}

pub struct Standing {
    pub leader: usize,
    pub tied: Vec<usize>,
    /// Each contender's sample of each round in which it took part.
    pub samples: Vec<Vec<f64>>,
}

fn log_ratios(samples: &[f64], to: &[f64]) -> Vec<f64> {
    samples.iter().zip(to).map(|(sample, other)| (sample / other).ln()).collect()
}

/// Adds rounds, each in an order of its own, and returns what they cost.
fn run_rounds<E>(
    rounds: usize,
    runners: &[usize],
    samples: &mut [Vec<f64>],
    random: &mut fastrand::Rng,
    take: &mut impl FnMut(&[usize]) -> Result<Vec<f64>, E>,
) -> Result<f64, E> {
    let mut order = runners.repeat(rounds);
    order.chunks_mut(runners.len()).for_each(|round| random.shuffle(round));
    let times = take(&order)?;
    order.iter().zip(&times).for_each(|(&index, &time)| samples[index].push(time));
    Ok(times.iter().map(|time| time + OVERHEAD_US).sum())
}

/// From fast to slow. Within a round the device's state is shared, so only ratios within rounds count.
fn by_speed(runners: &[usize], samples: &[Vec<f64>]) -> Vec<usize> {
    let of_round = |round: usize| median(&runners.iter().map(|&index| samples[index][round]).collect::<Vec<_>>());
    let pace: Vec<_> = (0..samples[runners[0]].len()).map(of_round).collect();
    let mut scores: Vec<_> =
        runners.iter().map(|&index| (median(&log_ratios(&samples[index], &pace)), index)).collect();
    scores.sort_by(|a, b| a.0.total_cmp(&b.0));
    scores.into_iter().map(|(_, index)| index).collect()
}

/// Narrows a field that is too large for one race. `take` gets a heat, and an order of places in it.
pub fn qualify<E>(
    mut field: Vec<usize>,
    random: &mut fastrand::Rng,
    mut take: impl FnMut(&[usize], &[usize]) -> Result<Vec<f64>, E>,
) -> Result<Vec<usize>, E> {
    while field.len() > MAX_CONTENDERS {
        for heat in std::mem::take(&mut field).chunks(MAX_CONTENDERS) {
            let (places, mut samples): (Vec<_>, _) = ((0..heat.len()).collect(), vec![Vec::new(); heat.len()]);
            run_rounds(LOOKS[0], &places, &mut samples, random, &mut |order| take(heat, order))?;
            field.extend(by_speed(&places, &samples).into_iter().take(QUALIFIERS).map(|place| heat[place]));
        }
    }
    Ok(field)
}

/// A solution that was cut, and has only its first samples.
pub struct Cut<'a> {
    pub index: usize,
    pub family: &'a str,
    pub time_us: f64,
}

/// The indices of those that get a second look. They come from fast to slow.
///
/// First samples are the least reliable ones. A few solutions of the smallest families get better ones, since these are
/// a user's own kernels rather than a sweep's variants. So do the cheap ones, within a quarter of the race's time. On a
/// device with outliers, so does each whose first samples may all have been outliers of a contender.
pub fn deserve_second_look(cut: &[Cut], leading_us: f64, has_outliers: bool, rules: Rules) -> Vec<usize> {
    let mut sizes = HashMap::new();
    cut.iter().for_each(|it| *sizes.entry(it.family).or_insert(0) += 1);
    let mut few: Vec<_> = cut.iter().filter(|it| sizes[it.family] <= FEW).collect();
    few.sort_by_key(|it| sizes[it.family]);
    few.truncate(FEW);

    let mut spent_us = 0.0;
    let deserves = |it: &&Cut| {
        spent_us += LOOKS[0] as f64 * (it.time_us + OVERHEAD_US);
        let is_cheap = it.time_us <= CHEAP_US && spent_us <= rules.time_us / 4.0;
        is_cheap || (has_outliers && it.time_us <= OUTLIER_REACH * leading_us)
    };
    let others = cut.iter().filter(|it| few.iter().all(|chosen| chosen.index != it.index)).take_while(deserves);
    few.iter().copied().chain(others).map(|it| it.index).take(MAX_CONTENDERS).collect()
}

/// Each one's samples of a few rounds.
pub fn second_look<E>(
    count: usize,
    random: &mut fastrand::Rng,
    mut take: impl FnMut(&[usize]) -> Result<Vec<f64>, E>,
) -> Result<Vec<Vec<f64>>, E> {
    let mut samples = vec![Vec::new(); count];
    if count > 0 {
        run_rounds(LOOKS[0], &(0..count).collect::<Vec<_>>(), &mut samples, random, &mut take)?;
    }
    Ok(samples)
}

pub fn race<E>(
    count: usize,
    rules: Rules,
    random: &mut fastrand::Rng,
    mut take: impl FnMut(&[usize]) -> Result<Vec<f64>, E>,
) -> Result<Standing, E> {
    let (mut alive, mut samples): (Vec<_>, _) = ((0..count).collect(), vec![Vec::new(); count]);
    let (mut leader, mut rounds, mut spent_us) = (0, 0, 0.0);
    // The true best may be held against any of the others, at any look.
    let level = rules.error_rate / (LOOKS.len() * count.saturating_sub(1).max(1)) as f64;
    for look in LOOKS {
        let allowance = if look <= LEAST_ROUNDS.0 { LEAST_ROUNDS.1 } else { 1.0 };
        if alive.len() == 1 || (rounds > 0 && spent_us > rules.time_us * allowance) {
            break;
        }
        spent_us += run_rounds(look - rounds, &alive, &mut samples, random, &mut take)?;
        rounds = look;
        leader = by_speed(&alive, &samples)[0];
        let margin = rules.margin(&samples[leader]);
        let exceeds = |a: usize, b: usize, bound| {
            Estimate::of(&log_ratios(&samples[a], &samples[b])).chance_if_at_most(bound) < level
        };
        alive.retain(|&index| !exceeds(index, leader, margin));
        let is_as_good =
            |&index: &usize| exceeds(leader, index, -2.0 * margin) && exceeds(index, leader, -2.0 * margin);
        if rounds >= LOOKS[2] && alive.iter().all(is_as_good) {
            break;
        }
    }
    alive.retain(|&index| index != leader);
    Ok(Standing { leader, tied: alive, samples })
}

/// Fresh samples of the leader, which is index 0, and of others beside it, until its median is settled.
///
/// While the later half of the samples differs from the earlier, the earlier half was a warm-up.
pub fn measure<E>(
    count: usize,
    rules: Rules,
    random: &mut fastrand::Rng,
    mut take: impl FnMut(&[usize]) -> Result<Vec<f64>, E>,
) -> Result<Vec<Vec<f64>>, E> {
    let (runners, mut samples, mut spent_us): (Vec<_>, _, _) = ((0..count).collect(), vec![Vec::new(); count], 0.0);
    for look in FINAL_LOOKS {
        spent_us += run_rounds(look - samples[0].len(), &runners, &mut samples, random, &mut take)?;
        let (middle, (early, late)) = (median(&samples[0]), samples[0].split_at(look / 2));
        let tolerance = middle * rules.margin(&samples[0]);
        let scatter = median(&samples[0].windows(2).map(|pair| (pair[0] - pair[1]).abs()).collect::<Vec<_>>());
        let is_steady = (median(early) - median(late)).abs() <= 2.0 * tolerance.max(scatter);
        let is_narrow = median_interval(&samples[0]).is_some_and(|(low, high)| high - low <= 2.0 * tolerance);
        let is_last = spent_us > rules.time_us / 2.0 || Some(&look) == FINAL_LOOKS.last();
        if !is_steady && (!is_last || look > FINAL_LOOKS[0]) {
            samples.iter_mut().for_each(|own| drop(own.drain(..look / 2)));
        }
        if is_last || (is_steady && is_narrow) {
            break;
        }
    }
    Ok(samples)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const RULES: Rules = Rules { error_rate: 0.01, time_us: 4e5, resolution_us: 0.0 };

    /// Samples of these true times, under noise and a slowdown that depends on the sample's number.
    fn device(
        times: &[f64],
        noise: f64,
        seed: u64,
        slowdown: fn(f64) -> f64,
    ) -> impl FnMut(&[usize]) -> Result<Vec<f64>, Infallible> {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(seed), 0.0);
        move |order| {
            let sample = |&index: &usize| {
                taken += 1.0;
                times[index] * slowdown(taken) * (1.0 + noise * (random.f64() - random.f64()))
            };
            Ok(order.iter().map(sample).collect())
        }
    }

    #[test]
    fn a_clear_loser_is_dropped_at_the_first_look() {
        let Ok(standing) =
            race(3, RULES, &mut fastrand::Rng::with_seed(1), device(&[140.0, 100.0, 100.1], 0.002, 1, |_| 1.0));
        assert_eq!((standing.samples[0].len(), standing.tied.len()), (4, 1));
        assert_ne!(standing.leader, 0);
    }

    #[test]
    fn a_device_that_is_still_speeding_up_is_waited_for() {
        let Ok(samples) = measure(
            1,
            RULES,
            &mut fastrand::Rng::with_seed(1),
            device(&[100.0], 0.002, 1, |n| 1.0 + 0.5 * (-n / 8.0).exp()),
        );
        assert!((median(&samples[0]) - 100.0).abs() < 0.5, "{samples:?}");
    }

    #[test]
    fn sampling_stops_once_the_answer_is_settled() {
        let count = |noise| {
            measure(1, RULES, &mut fastrand::Rng::with_seed(1), device(&[100.0], noise, 1, |_| 1.0)).unwrap()[0].len()
        };
        assert_eq!((count(0.001), count(0.2)), (10, 64));
    }

    #[test]
    fn few_kernels_get_a_second_look_and_a_sweep_of_long_ones_does_not() {
        let chosen = |families: &[&str]| {
            let cut = |(index, &family)| Cut { index, family, time_us: 2000.0 + index as f64 };
            deserve_second_look(&families.iter().enumerate().map(cut).collect::<Vec<_>>(), 1000.0, false, RULES)
        };
        assert_eq!(chosen(&[&["sweep"; 192][..], &["own"]].concat()), [192]);
        assert_eq!(chosen(&[&["library"; 10][..], &["own"]].concat()), [10, 0, 1, 2, 3, 4, 5, 6, 7, 8]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn the_best_wins_or_ties_under_drift(times in proptest::collection::vec(100.0..120.0f64, 2..12), seed: u64) {
            let device = device(&times, 0.02, seed, |n| 1.0 + 0.1 * (n / 200.0).sin());
            let Ok(standing) = race(times.len(), RULES, &mut fastrand::Rng::with_seed(seed), device);
            let best = (0..times.len()).min_by(|&a, &b| times[a].total_cmp(&times[b])).unwrap();
            prop_assert!(standing.leader == best || standing.tied.contains(&best));
            prop_assert!(times[standing.leader] < times[best] * 1.01);
        }
    }
}
