//! Describes a variant by numbers, so that variants with similar numbers tend to have similar times.
//!
//! Two features are at most 1 apart, whatever their values. So a feature from 0 to 1 is a position, and a feature that
//! is an index only says whether two values differ.

use fastrand::Rng;
use foldhash::HashSet;

use crate::gaussian_process::{Input, LANES};
use crate::{Point, Tunable};

/// The weights that features have until results show better ones, for a kernel with [`TYPICAL_TUNABLES`].
const POSITION_WEIGHT: f32 = 0.4;
const IDENTITY_WEIGHT: f32 = 0.02;
const SWITCH_WEIGHT: f32 = 0.3;
const POWER_OF_TWO_WEIGHT: f32 = 0.25;
const TYPICAL_TUNABLES: f32 = 7.0;
/// The same for the feature that tells an earlier problem's results from the others. Its distance is added.
const PROBLEM_WEIGHT: f32 = 0.5;

/// A neighbour takes one of the values that are this many places away at most, or one of as many random values.
const NEAR_PLACES: usize = 16;
const MAX_NEIGHBOURS: usize = 128;

pub struct Features {
    /// Each kernel's tunables.
    kernels: Vec<Vec<Axis>>,
    /// The distance of each earlier problem.
    distances: Vec<f32>,
}

struct Axis {
    /// The indices of the values, from the smallest number to the largest.
    sorted: Vec<usize>,
    /// For each value, its place in `sorted`.
    places: Vec<usize>,
    is_numeric: bool,
    /// For each value, whether it is no power of two. It is empty unless there are both kinds.
    is_irregular: Vec<bool>,
}

impl Axis {
    fn new(values: &Tunable) -> Self {
        let number = |index: usize| values[index].unwrap_or(f64::INFINITY);
        let mut sorted: Vec<_> = (0..values.len()).collect();
        sorted.sort_by(|&a, &b| number(a).total_cmp(&number(b)));
        let mut places = vec![0; values.len()];
        for (place, &index) in sorted.iter().enumerate() {
            places[index] = place;
        }
        let is_size = |value: &Option<f64>| value.is_some_and(|number| number >= 0.0 && number.fract() == 0.0);
        let mut is_irregular: Vec<_> = (0..values.len()).map(|index| (number(index) as u64).count_ones() > 1).collect();
        if !(values.iter().all(is_size) && is_irregular.contains(&true) && is_irregular.contains(&false)) {
            is_irregular.clear();
        }
        Self { sorted, places, is_numeric: values.iter().all(Option::is_some), is_irregular }
    }

    /// Gives a value's features, each with its first weight.
    fn features(&self, value: usize) -> impl Iterator<Item = (f32, f32)> {
        let count = self.places.len();
        let place = self.places[value] as f32;
        let has_positions = self.is_numeric && count > 2;
        let identity = (count > 1).then_some((place, if has_positions { IDENTITY_WEIGHT } else { SWITCH_WEIGHT }));
        let position = has_positions.then(|| (place / (count - 1) as f32, POSITION_WEIGHT));
        let irregular = self.is_irregular.get(value).filter(|_| has_positions);
        [identity, position, irregular.map(|&is_so| (f32::from(is_so), POWER_OF_TWO_WEIGHT))].into_iter().flatten()
    }

    fn other_values(&self, value: usize, random: &mut Rng) -> Vec<usize> {
        let place = self.places[value];
        let near = place.saturating_sub(NEAR_PLACES)..self.sorted.len().min(place + NEAR_PLACES + 1);
        let mut values = self.sorted[near].to_vec();
        if values.len() < self.sorted.len() {
            values.extend((0..NEAR_PLACES).map(|_| self.sorted[random.usize(..self.sorted.len())]));
        }
        values.retain(|&other| other != value);
        values
    }
}

impl Features {
    pub fn new(kernels: &[Vec<Tunable>], distances: &[f32]) -> Self {
        let kernels = kernels.iter().map(|tunables| tunables.iter().map(Axis::new).collect()).collect();
        Self { kernels, distances: distances.into() }
    }

    pub fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    /// Describes a variant on a problem. The problem that is searched is 0, and the earlier ones follow.
    pub fn input(&self, point: &Point, problem: usize) -> Input {
        let axes = self.kernels[point.kernel].iter().zip(&point.variant);
        let mut features: Vec<_> = axes.flat_map(|(axis, &value)| axis.features(value)).map(|(it, _)| it).collect();
        features.extend((1..=self.distances.len()).map(|earlier| f32::from(earlier == problem)));
        features.resize(features.len().next_multiple_of(LANES), 0.0);
        Input { kernel: point.kernel, problem, features }
    }

    /// Gives each kernel's first weights, in the order of its features.
    pub fn first_weights(&self) -> Vec<Vec<f32>> {
        let weights_of = |axes: &Vec<Axis>| {
            // The more tunables there are, the less each of them tends to matter.
            let tuned = axes.iter().filter(|axis| axis.places.len() > 1).count();
            let scale = (TYPICAL_TUNABLES / tuned as f32).sqrt();
            let features = axes.iter().flat_map(|axis| axis.features(0));
            let mut weights: Vec<_> = features.map(|(_, weight)| weight * scale).collect();
            weights.extend(self.distances.iter().map(|distance| PROBLEM_WEIGHT + distance));
            weights.resize(weights.len().next_multiple_of(LANES), PROBLEM_WEIGHT);
            weights
        };
        self.kernels.iter().map(weights_of).collect()
    }

    /// Counts the tunables whose value is no power of two, although they have such values.
    pub fn irregular_values(&self, point: &Point) -> usize {
        let axes = self.kernels[point.kernel].iter().zip(&point.variant);
        axes.filter(|&(axis, &value)| axis.is_irregular.get(value) == Some(&true)).count()
    }

    /// Lists the combinations that have the next smaller or the next larger value of one tunable.
    pub fn steps(&self, point: &Point) -> HashSet<Point> {
        let mut steps = HashSet::default();
        for (index, axis) in self.kernels[point.kernel].iter().enumerate() {
            let place = axis.places[point.variant[index]];
            let values = [place.wrapping_sub(1), place + 1].into_iter().filter_map(|place| axis.sorted.get(place));
            steps.extend(values.map(|&value| with_value(point, index, value)));
        }
        steps
    }

    /// Lists combinations that differ from a variant in one tunable. If there are many, it takes a sample.
    pub fn neighbours(&self, point: &Point, random: &mut Rng) -> Vec<Point> {
        let mut changes = Vec::new();
        for (index, axis) in self.kernels[point.kernel].iter().enumerate() {
            changes.extend(axis.other_values(point.variant[index], random).into_iter().map(|value| (index, value)));
        }
        if changes.len() > MAX_NEIGHBOURS {
            random.shuffle(&mut changes);
            changes.truncate(MAX_NEIGHBOURS);
        }
        changes.into_iter().map(|(index, value)| with_value(point, index, value)).collect()
    }
}

fn with_value(point: &Point, tunable: usize, value: usize) -> Point {
    let mut changed = point.clone();
    changed.variant[tunable] = value;
    changed
}
