//! A local search: random variants at first, and then mostly neighbours of the best ones so far.

use std::collections::HashSet;

use super::{MAX_VARIANTS, Point};
use crate::engine::Budget;
use crate::kernel_file::{Space, Variant};

/// The number of best variants near which the search looks.
const LEADERS: usize = 4;
/// The share of the budget that goes to random variants before any neighbour is tried.
const RANDOM_SHARE: f64 = 0.25;
/// After that, one draw in this many is still random.
const RANDOM_ONE_IN: u8 = 16;

pub struct LocalSearch {
    pub budget: Budget,
    random: fastrand::Rng,
    /// The variants that have been handed out to be tried.
    pub taken: HashSet<Point>,
    /// The variants that are tried first, since speed-ups refer to them.
    baselines: Vec<Point>,
    spent_s: f64,
    /// The fastest variants so far with their times, from fast to slow.
    leaders: Vec<(f64, Point)>,
}

impl LocalSearch {
    pub fn new(budget: Budget, seed: u64, spaces: &[Space]) -> Self {
        let baseline = |(kernel, space): (usize, &Space)| {
            Some(Point { kernel, variant: space.baseline().filter(|variant| space.allows(variant))? })
        };
        let baselines = spaces.iter().enumerate().filter_map(baseline).collect();
        let random = fastrand::Rng::with_seed(seed);
        Self { budget, random, taken: HashSet::new(), baselines, spent_s: 0.0, leaders: Vec::new() }
    }

    pub fn is_spent(&self) -> bool {
        self.spent_share() >= 1.0
    }

    fn spent_share(&self) -> f64 {
        let taken = self.taken.len() as u64;
        match self.budget {
            Budget::Count(count) if taken >= count => 1.0,
            Budget::Count(count) => taken as f64 / count as f64,
            Budget::Time(time) => (self.spent_s / time.as_secs_f64()).max(taken as f64 / MAX_VARIANTS as f64),
        }
    }

    /// Proposes an allowed variant. It may be one that has been taken before, or one that doesn't fit the device.
    pub fn draw(&mut self, spaces: &[Space]) -> Option<Point> {
        if let Some(baseline) = self.baselines.pop() {
            return Some(baseline);
        }
        let wants_neighbour = self.spent_share() >= RANDOM_SHARE && self.random.u8(..RANDOM_ONE_IN) > 0;
        if let Some((_, leader)) = self.random.choice(&self.leaders)
            && wants_neighbour
        {
            let space = &spaces[leader.kernel];
            let variant = space.nearest(&step(&leader.variant, &space.sizes(), &mut self.random))?;
            return Some(Point { kernel: leader.kernel, variant });
        }
        let kernel = self.random.usize(..spaces.len());
        Some(Point { kernel, variant: spaces[kernel].random(&mut self.random)? })
    }

    pub fn learn(&mut self, point: Point, time_us: Option<f64>, cost_ms: f64) {
        self.spent_s += cost_ms / 1e3;
        if let Some(time_us) = time_us {
            self.leaders.push((time_us, point));
            self.leaders.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.leaders.truncate(LEADERS);
        }
    }
}

/// Changes one tunable at most. It mostly changes by one place, since lists tend to be in order.
fn step(from: &Variant, sizes: &[usize], random: &mut fastrand::Rng) -> Variant {
    let mut variant = from.clone();
    if let Some(axis) = random.choice(0..variant.len()) {
        variant[axis] = match random.u8(..3) {
            0 => variant[axis].saturating_sub(1),
            1 => (variant[axis] + 1).min(sizes[axis] - 1),
            _ => random.usize(..sizes[axis]),
        };
    }
    variant
}
