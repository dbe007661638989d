//! Pairs the elements of one row of an output with the reference's, where ties or the order are free.

use std::collections::HashMap;

/// Noise shows a near-tie by choosing the other index. A solution may choose one that is this many times as far off.
pub const NOISE_MARGIN: f64 = 2.0;

/// The scores that one row of indices points into.
pub struct Scores<'a> {
    pub values: &'a [f64],
    /// Two scores tie if they differ by at most `absolute`, plus `relative` of the reference's.
    pub absolute: f64,
    pub relative: f64,
    /// The rows that the reference has given with rounding noise.
    pub noisy_rows: &'a [Vec<f64>],
    /// Whether any score ties where noise has chosen another. On a further draw, whole rows may underflow to one value.
    pub may_be_lost: bool,
    pub saturation: Option<Saturation>,
}

/// The scores below `floor` tie with each other, and so do those above `ceiling`.
#[derive(Clone, Copy)]
pub struct Saturation {
    floor: f64,
    ceiling: f64,
}

impl Saturation {
    /// Where the softmax of this row underflows in `f32`, and where a sigmoid rounds to 1.
    pub fn of(scores: &[f64]) -> Self {
        let largest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let underflow = (f64::from(f32::MIN_POSITIVE) * scores.len() as f64).ln();
        Self { floor: largest + underflow, ceiling: -f64::from(f32::EPSILON).ln() }
    }

    fn joins(self, one: f64, other: f64) -> bool {
        (one < self.floor && other < self.floor) || (one > self.ceiling && other > self.ceiling)
    }
}

/// The solution's element that stands for one of the reference's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Partner {
    /// Its position in the solution's row.
    pub position: usize,
    pub fit: Fit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    Equal,
    /// Another index with an equal score.
    Tied,
    /// An index that occurs more than once.
    Repeated,
    OutOfRange,
    Different,
}

impl Fit {
    pub fn is_right(self) -> bool {
        matches!(self, Self::Equal | Self::Tied)
    }
}

impl Scores<'_> {
    /// An index that is out of range has no score. It may be a marker, such as -1 for padding.
    fn of(&self, index: f64) -> Option<f64> {
        self.values.get(index as usize).copied().filter(|_| index >= 0.0)
    }

    fn distance(&self, one: f64, other: f64) -> Option<f64> {
        let (one, other) = self.of(one).zip(self.of(other))?;
        Some(if one == other || (one.is_nan() && other.is_nan()) { 0.0 } else { (one - other).abs() })
    }
}

/// Returns the partner of each of the reference's elements.
pub fn pair(got: &[f64], expected: &[f64], any_order: bool, scores: Option<&Scores>) -> Vec<Partner> {
    let ranked = |row: &[f64]| {
        let mut positions: Vec<_> = (0..row.len()).collect();
        if any_order {
            let score = |position: usize| scores.and_then(|scores| scores.of(row[position])).unwrap_or(f64::NAN);
            positions.sort_by(|&a, &b| score(a).total_cmp(&score(b)).then(row[a].total_cmp(&row[b])));
        }
        positions
    };
    let noisy_rows = scores.map_or(&[][..], |scores| scores.noisy_rows);
    let noisy_rows: Vec<Vec<_>> =
        noisy_rows.iter().map(|row| ranked(row).iter().map(|&at| row[at]).collect()).collect();
    let mut counts = HashMap::new();
    for index in got.iter().filter(|_| scores.is_some()) {
        *counts.entry(index.to_bits()).or_insert(0) += 1;
    }
    let fit = |rank: usize, own: f64, right: f64| {
        let Some(scores) = scores.filter(|_| own != right) else {
            return if own == right { Fit::Equal } else { Fit::Different };
        };
        let by_noise = noisy_rows.iter().filter_map(|row| scores.distance(row[rank], right));
        let by_noise = by_noise.filter(|distance| distance.is_finite()).fold(0.0, f64::max);
        let size = scores.of(right).filter(|score| score.is_finite()).map_or(0.0, f64::abs);
        let allowed = scores.absolute + scores.relative * size + NOISE_MARGIN * by_noise;
        let both = scores.of(own).zip(scores.of(right));
        let is_saturated = scores.saturation.zip(both).is_some_and(|(limits, (own, right))| limits.joins(own, right));
        let is_lost = (scores.may_be_lost && by_noise > 0.0) || is_saturated;
        match scores.distance(own, right) {
            None if scores.of(own).is_none() => Fit::OutOfRange,
            _ if counts[&own.to_bits()] > 1 => Fit::Repeated,
            Some(distance) if distance <= allowed || is_lost => Fit::Tied,
            _ => Fit::Different,
        }
    };
    let mut partners = vec![Partner { position: 0, fit: Fit::Different }; expected.len()];
    for (rank, (position, right)) in ranked(got).into_iter().zip(ranked(expected)).enumerate() {
        partners[right] = Partner { position, fit: fit(rank, got[position], expected[right]) };
    }
    if partners.iter().all(|partner| partner.fit.is_right()) {
        prefer_equal(&mut partners, got, expected);
    }
    partners
}

/// Pairs the indices that both rows have, since other outputs may hold what belongs to an index.
fn prefer_equal(partners: &mut [Partner], got: &[f64], expected: &[f64]) {
    let tied: Vec<_> = (0..partners.len()).filter(|&place| partners[place].fit == Fit::Tied).collect();
    let mut places: HashMap<_, _> =
        tied.iter().map(|&place| (got[partners[place].position].to_bits(), place)).collect();
    for place in tied {
        let Some(other) = places.remove(&expected[place].to_bits()) else { continue };
        partners.swap(place, other);
        if other != place {
            places.insert(got[partners[other].position].to_bits(), other);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn exact(values: &[f64]) -> Scores<'_> {
        Scores { values, absolute: 0.0, relative: 0.0, noisy_rows: &[], may_be_lost: false, saturation: None }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..ProptestConfig::default() })]

        #[test]
        fn exactly_the_valid_top_3_are_right(
            values in proptest::collection::vec(0..2u8, 5),
            got in proptest::collection::vec(-1..6i8, 3),
            any_order: bool,
        ) {
            let mut best: Vec<i8> = (0..5).collect();
            best.sort_by_key(|&index| std::cmp::Reverse(values[index as usize]));
            best.truncate(3);
            let scores_of = |row: &[i8]| {
                let mut scores: Vec<_> = row.iter().map(|&index| values.get(index as usize).copied()).collect();
                if any_order {
                    scores.sort();
                }
                scores
            };
            let is_distinct = got[0] != got[1] && got[0] != got[2] && got[1] != got[2];
            let is_valid = is_distinct && scores_of(&got) == scores_of(&best);

            let floats = |row: &[i8]| row.iter().copied().map(f64::from).collect::<Vec<_>>();
            let values: Vec<_> = values.iter().copied().map(f64::from).collect();
            let partners = pair(&floats(&got), &floats(&best), any_order, Some(&exact(&values)));
            prop_assert_eq!(partners.iter().all(|partner| partner.fit.is_right()), is_valid);
            for (partner, index) in partners.iter().zip(&best).filter(|(_, index)| is_valid && got.contains(index)) {
                prop_assert_eq!(got[partner.position], *index);
            }
        }
    }

    #[test]
    fn a_near_tie_counts_as_far_as_noise_has_reached() {
        let values = [1.0, 0.999, 0.9985, 0.9];
        let fits = |scores: &Scores| [1.0, 2.0, 3.0].map(|got| pair(&[got], &[0.0], false, Some(scores))[0].fit);
        assert_eq!(fits(&exact(&values)), [Fit::Different; 3]);
        assert_eq!(
            fits(&Scores { noisy_rows: &[vec![1.0]], ..exact(&values) }),
            [Fit::Tied, Fit::Tied, Fit::Different]
        );
    }

    #[test]
    fn saturated_scores_tie_only_with_each_other() {
        let values = [0.0, -90.0, -300.0, 20.0, 30.0];
        let scores = Scores { saturation: Some(Saturation::of(&values)), ..exact(&values) };
        let fit = |got, expected| pair(&[got], &[expected], false, Some(&scores))[0].fit;
        assert_eq!([fit(2.0, 1.0), fit(3.0, 4.0)], [Fit::Tied; 2]);
        assert_eq!([fit(2.0, 0.0), fit(0.0, 1.0), fit(0.0, 4.0)], [Fit::Different; 3]);
    }
}
