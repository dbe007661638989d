//! Assigns problems to shards. The result depends only on the inputs and the options, and is computed in integers, so
//! that every machine gets the same.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use kernmark_plugin_api::Problem;

use crate::engine::{Budget, Workload};
use crate::error::Result;
use crate::hash::{digest, hex};
use crate::journal::{Shard, ShardId};

// These describe no particular GPU. Only the ratios between problems matter.
const FLOPS_PER_US: u64 = 20_000_000;
const BYTES_PER_US: u64 = 1_000_000;
/// The fixed cost of a problem: its buffers and its race.
const PROBLEM_US: u64 = 200_000;
/// The fixed cost of a solution: compiling and loading it.
const SOLUTION_US: u64 = 20_000;
/// The number of launches for a solution's checks and first samples.
const LAUNCHES: u64 = 10;
/// The reference and the libraries' solutions count as this many variants.
const FURTHER_SOLUTIONS: u64 = 8;

/// Leaves only one shard's problems in a workload.
pub fn narrow_to_shard(workload: &mut Workload, id: ShardId) -> Result<()> {
    let partition = Partition::new(workload, id.count)?;
    let own = partition.problems_of(id);
    let all = std::mem::take(&mut workload.problems).into_iter().enumerate();
    workload.problems = all.filter(|(index, _)| own.binary_search(index).is_ok()).map(|(_, problem)| problem).collect();
    workload.shard = Some(partition.shard(id));
    Ok(())
}

pub struct Partition {
    /// For each shard, the indices of its problems, in order.
    shards: Vec<Vec<usize>>,
    digest: String,
    problem_count: usize,
}

impl Partition {
    pub fn new(workload: &Workload, count: u32) -> Result<Self> {
        let options = &workload.options;
        let pins = options.selection.pins();
        let mut costs = Vec::new();
        for problem in &workload.problems {
            let kernels = workload.catalog.kernels(problem)?;
            let variants = kernels.iter().map(|kernel| pins.combinations(kernel)).fold(0, u64::saturating_add);
            costs.push(cost_us(problem, variants, options.budget));
        }
        let keys: Vec<_> = workload.problems.iter().map(|problem| problem.key.as_str()).collect();
        let digest = hex(&digest(&(keys, &costs, count)));
        Ok(Self { shards: balance(&costs, count), digest, problem_count: costs.len() })
    }

    pub fn problems_of(&self, id: ShardId) -> &[usize] {
        &self.shards[id.number as usize - 1]
    }

    pub fn shard(&self, id: ShardId) -> Shard {
        Shard {
            id,
            partition: self.digest.clone(),
            problems: self.problems_of(id).len() as u64,
            all_problems: self.problem_count as u64,
        }
    }

    pub fn shard_count(&self) -> u32 {
        self.shards.len() as u32
    }
}

fn cost_us(problem: &Problem, variants: u64, budget: Option<Budget>) -> u64 {
    // A problem needn't state its bytes, but its tensors are filled and checked anyway.
    let bytes = problem.tensors().map(|tensor| tensor.bytes()).fold(0, u64::saturating_add).max(problem.bytes);
    let solution_us = SOLUTION_US + LAUNCHES * (problem.flops / FLOPS_PER_US + bytes / BYTES_PER_US);
    let max_variants = match budget {
        Some(Budget::Count(count)) => count,
        Some(Budget::Time(time)) => (time.as_secs_f64() * 1e6) as u64 / solution_us,
        None => variants,
    };
    solution_us.saturating_mul(variants.min(max_variants).saturating_add(FURTHER_SOLUTIONS)).saturating_add(PROBLEM_US)
}

/// Gives the costliest remaining problem to the shard with the least load, until no problem is left.
fn balance(costs: &[u64], count: u32) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..costs.len()).collect();
    order.sort_by_key(|&index| Reverse(costs[index]));
    let mut shards = vec![Vec::new(); count as usize];
    let mut loads: BinaryHeap<_> = (0..shards.len()).map(|shard| Reverse((0u128, shard))).collect();
    for index in order {
        let Reverse((load, shard)) = &mut *loads.peek_mut().expect("there is at least one shard");
        *load += u128::from(costs[index]);
        shards[*shard].push(index);
    }
    for problems in &mut shards {
        problems.sort_unstable();
    }
    shards
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn each_problem_is_assigned_once_and_no_move_would_even_the_loads(
            costs in prop::collection::vec(1..u64::MAX, 0..40),
            count in 1..9u32,
        ) {
            let shards = balance(&costs, count);
            let mut assigned = shards.concat();
            assigned.sort_unstable();
            prop_assert_eq!(assigned, (0..costs.len()).collect::<Vec<_>>());
            let load = |shard: &Vec<usize>| shard.iter().map(|&index| u128::from(costs[index])).sum::<u128>();
            let least = shards.iter().map(load).min().unwrap();
            for shard in &shards {
                prop_assert!(shard.iter().all(|&index| load(shard) - u128::from(costs[index]) <= least));
            }
        }
    }

    #[test]
    fn cost_follows_the_work_and_the_variants_within_the_budget() {
        let small = Problem { flops: 1 << 20, ..Problem::default() };
        let large = Problem { flops: 1 << 40, ..Problem::default() };
        assert!(cost_us(&large, 100, None) > 10 * cost_us(&small, 100, None));
        assert!(cost_us(&small, 1000, None) > 5 * cost_us(&small, 100, None));
        assert_eq!(cost_us(&small, u64::MAX, Some(Budget::Count(100))), cost_us(&small, 100, None));
        assert_eq!(
            cost_us(&small, u64::MAX, Some(Budget::Time(std::time::Duration::from_secs(2)))),
            cost_us(&small, 100, None)
        );
        assert_eq!(cost_us(&large, u64::MAX, None), u64::MAX);
    }
}
