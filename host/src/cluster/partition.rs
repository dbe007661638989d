//! Which shard gets which problem. It follows from the inputs and options alone, in integers, so every machine agrees.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use kernmark_plugin_api::Problem;

use super::{Shard, ShardId};
use crate::engine::{Budget, Workload};
use crate::error::Result;
use crate::hash::{digest, hex};
use crate::kernel_file::Space;

// A GPU of no particular make. Only the ratios between problems matter.
const FLOPS_PER_US: u64 = 20_000_000;
const BYTES_PER_US: u64 = 1_000_000;
/// What any problem costs: its buffers and its race.
const PROBLEM_US: u64 = 200_000;
/// What any solution costs: compiling and loading it.
const SOLUTION_US: u64 = 20_000;
/// For a solution's checks and first samples.
const LAUNCHES: u64 = 10;
/// The reference and the libraries' solutions count as so many variants.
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
    hands: Vec<Vec<usize>>,
    digest: String,
    problem_count: usize,
}

impl Partition {
    pub fn new(workload: &Workload, count: u32) -> Result<Self> {
        let options = &workload.options;
        let (pins, mut costs) = (options.selection.pins(), Vec::new());
        for problem in &workload.problems {
            let kernels = workload.catalog.kernels(problem)?;
            let variants = kernels.iter().map(|kernel| Space::new(kernel, &pins).count()).fold(0, u64::saturating_add);
            costs.push(cost_us(problem, variants, options.budget));
        }
        let keys: Vec<_> = workload.problems.iter().map(|problem| problem.key.as_str()).collect();
        let digest = hex(&digest(&(keys, &costs, count)));
        Ok(Self { hands: balance(&costs, count), digest, problem_count: costs.len() })
    }

    pub fn problems_of(&self, place: ShardId) -> &[usize] {
        &self.hands[place.number as usize - 1]
    }

    pub fn shard(&self, place: ShardId) -> Shard {
        let (problems, all_problems) = (self.problems_of(place).len() as u64, self.problem_count as u64);
        Shard { id: place, deal: self.digest.clone(), problems, all_problems }
    }
}

fn cost_us(problem: &Problem, variants: u64, budget: Option<Budget>) -> u64 {
    // A problem needn't state its bytes, but its tensors are filled and checked anyway.
    let bytes = problem.tensors().map(|tensor| tensor.bytes()).fold(0, u64::saturating_add).max(problem.bytes);
    let solution_us = SOLUTION_US + LAUNCHES * (problem.flops / FLOPS_PER_US + bytes / BYTES_PER_US);
    let most = match budget {
        Some(Budget::Count(count)) => count,
        Some(Budget::Time(time)) => (time.as_secs_f64() * 1e6) as u64 / solution_us,
        None => variants,
    };
    solution_us.saturating_mul(variants.min(most).saturating_add(FURTHER_SOLUTIONS)).saturating_add(PROBLEM_US)
}

/// The costliest problem that is left goes to the shard that has the least so far.
fn balance(costs: &[u64], count: u32) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..costs.len()).collect();
    order.sort_by_key(|&index| Reverse(costs[index]));
    let mut hands = vec![Vec::new(); count as usize];
    let mut loads: BinaryHeap<_> = (0..hands.len()).map(|shard| Reverse((0u128, shard))).collect();
    for index in order {
        let Reverse((load, shard)) = &mut *loads.peek_mut().expect("there is at least one shard");
        *load += u128::from(costs[index]);
        hands[*shard].push(index);
    }
    hands.iter_mut().for_each(|hand| hand.sort_unstable());
    hands
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn each_problem_is_dealt_once_and_no_move_would_even_the_loads(
            costs in prop::collection::vec(1..u64::MAX, 0..40),
            count in 1..9u32,
        ) {
            let hands = balance(&costs, count);
            let mut dealt = hands.concat();
            dealt.sort_unstable();
            prop_assert_eq!(dealt, (0..costs.len()).collect::<Vec<_>>());
            let load = |hand: &Vec<usize>| hand.iter().map(|&index| u128::from(costs[index])).sum::<u128>();
            let least = hands.iter().map(load).min().unwrap();
            for hand in &hands {
                prop_assert!(hand.iter().all(|&index| load(hand) - u128::from(costs[index]) <= least));
            }
        }
    }

    #[test]
    fn cost_follows_the_work_and_the_variants_within_the_budget() {
        let [small, large] = [1 << 20, 1 << 40].map(|flops| Problem { flops, ..Problem::default() });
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
