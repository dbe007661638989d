//! Chooses which of the solutions that missed the cutoff are sampled again. First samples are the least reliable ones.

use std::collections::HashMap;

use super::sampling::{FIRST_ROUNDS, MAX_CONTENDERS, OVERHEAD_US, RaceRules};

/// A solution that takes no longer than this is cheap to sample again.
const CHEAP_US: f64 = 1000.0;
/// This many solutions are sampled again however long they take, unless their family has more.
const FEW: usize = 10;
/// The largest factor by which an outlier is assumed to lengthen a sample.
const OUTLIER_FACTOR: f64 = 4.0;

/// A solution that missed the cutoff, and has only its first samples.
pub struct Dropped<'a> {
    pub index: usize,
    pub family: &'a str,
    pub time_us: f64,
}

/// Gives the indices of the chosen solutions. `dropped` is sorted from fast to slow.
///
/// 1. A few solutions of the smallest families are chosen, since those are a user's own kernels and not a sweep's
///    variants.
/// 2. Cheap solutions are chosen, up to a quarter of the race's time.
/// 3. On a device with outliers, a solution is chosen if its first samples may all have been outliers of a contender.
pub fn choose(dropped: &[Dropped], leader_us: f64, has_outliers: bool, rules: RaceRules) -> Vec<usize> {
    let few = of_small_families(dropped);
    let mut chosen = few.clone();
    let mut spent_us = 0.0;
    for solution in dropped.iter().filter(|solution| !few.contains(&solution.index)) {
        let launch_us = solution.time_us * rules.work;
        spent_us += FIRST_ROUNDS as f64 * (launch_us + OVERHEAD_US);
        let is_cheap = launch_us <= CHEAP_US && spent_us <= rules.time_us / 4.0;
        let may_be_outlier = has_outliers && solution.time_us <= OUTLIER_FACTOR * leader_us;
        if chosen.len() == MAX_CONTENDERS || !(is_cheap || may_be_outlier) {
            break;
        }
        chosen.push(solution.index);
    }
    chosen
}

fn of_small_families(dropped: &[Dropped]) -> Vec<usize> {
    let mut sizes = HashMap::new();
    for solution in dropped {
        *sizes.entry(solution.family).or_insert(0) += 1;
    }
    let mut few: Vec<_> = dropped.iter().filter(|solution| sizes[solution.family] <= FEW).collect();
    few.sort_by_key(|solution| sizes[solution.family]);
    few.iter().take(FEW).map(|solution| solution.index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::RaceOptions;

    fn chosen(families: &[&str]) -> Vec<usize> {
        let dropped = |(index, &family)| Dropped { index, family, time_us: 2000.0 + index as f64 };
        let dropped: Vec<_> = families.iter().enumerate().map(dropped).collect();
        choose(&dropped, 1000.0, false, RaceRules::new(RaceOptions::default()))
    }

    #[test]
    fn few_kernels_get_a_second_look_and_a_sweep_of_long_ones_does_not() {
        assert_eq!(chosen(&[&["sweep"; 192][..], &["own"]].concat()), [192]);
        assert_eq!(chosen(&[&["library"; 10][..], &["own"]].concat()), [10, 0, 1, 2, 3, 4, 5, 6, 7, 8]);
    }
}
