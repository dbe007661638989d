//! A search with its budget, and the number of its variants that may be pending.

use std::collections::HashSet;
use std::thread;

use kernmark_search::{EarlierProblem, ModelSearch, Point, Search, max_pending};

use super::MAX_VARIANTS;
use super::spaces::Spaces;
use crate::compile::Target;
use crate::engine::Budget;

pub struct BudgetedSearch {
    pub budget: Budget,
    pub strategy: Box<dyn Search>,
    seed: u64,
    compilers: usize,
    earlier_problems: usize,
    /// The variants that have been handed out to be tried.
    pub taken: HashSet<Point>,
    told: usize,
    spent_s: f64,
}

impl BudgetedSearch {
    /// The nearest of the `earlier` problems comes first.
    pub fn new(budget: Budget, seed: u64, spaces: &Spaces, earlier: &[EarlierProblem]) -> Self {
        let mut strategy = Box::new(ModelSearch::new(spaces, seed, earlier));
        for baseline in spaces.baselines() {
            strategy.enqueue(baseline);
        }
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let compilers = if *spaces.planner.target == Target::Scripted { 0 } else { cores };
        let earlier_problems = earlier.len();
        Self { budget, strategy, seed, compilers, earlier_problems, taken: HashSet::new(), told: 0, spent_s: 0.0 }
    }

    pub fn restart(&mut self, spaces: &Spaces, earlier: &[EarlierProblem]) {
        *self = Self::new(self.budget, self.seed, spaces, earlier);
    }

    pub fn is_spent(&self) -> bool {
        let taken = self.taken.len() as u64;
        match self.budget {
            Budget::Count(count) => taken >= count,
            Budget::Time(time) => self.spent_s >= time.as_secs_f64() || taken >= MAX_VARIANTS,
        }
    }

    /// Whether the search needs a result before it chooses again. This doesn't depend on the compilers' progress, so
    /// that the same seed and times give the same variants.
    pub fn awaits_results(&self) -> bool {
        !self.is_spent()
            && self.taken.len() >= self.told + max_pending(self.told, self.compilers, self.earlier_problems)
    }

    pub fn learn(&mut self, point: &Point, time_us: Option<f64>, cost_ms: f64) {
        self.strategy.tell(point, time_us);
        self.told += 1;
        self.spent_s += cost_ms / 1e3;
    }
}
