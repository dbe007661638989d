//! A local search: random variants at first, and then mostly neighbours of the best ones so far.

use std::collections::HashSet;

use super::{KernelSpace, MAX_VARIANTS, Point};
use crate::engine::Budget;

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
    spent_s: f64,
    /// The fastest variants so far with their times, from fast to slow.
    leaders: Vec<(f64, Point)>,
}

impl LocalSearch {
    pub fn new(budget: Budget, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { budget, random, taken: HashSet::new(), spent_s: 0.0, leaders: Vec::new() }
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

    /// Proposes a variant. It may be one that has been taken before, or one that doesn't fit.
    pub fn draw(&mut self, kernels: &[KernelSpace]) -> Point {
        let wants_neighbour = self.spent_share() >= RANDOM_SHARE && self.random.u8(..RANDOM_ONE_IN) > 0;
        if let Some((_, leader)) = self.random.choice(&self.leaders)
            && wants_neighbour
        {
            let variant = kernels[leader.kernel].space.neighbour(&leader.variant, &mut self.random);
            return Point { kernel: leader.kernel, variant };
        }
        let kernel = self.random.usize(..kernels.len());
        Point { kernel, variant: kernels[kernel].space.random(&mut self.random) }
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
