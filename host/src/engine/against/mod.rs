//! `--against`: after a problem's race, each of the user's kernels is compared with its earlier version. See
//! docs/reference/against.md.
//!
//! The earlier solutions have rows of their own, which neither the journal nor the reporters get. So none of them can
//! win or be stored. `variants.rs` makes those rows, `verdict.rs` compares two versions, and the result goes into the
//! values of one of today's rows.

mod variants;
mod verdict;

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexMap;
use kernmark_plugin_api::{Problem, Row, escape_name};
use kernmark_report::against;

use super::problem::ProblemRun;
use super::{AgainstOptions, Engine};
use crate::compile::Target;
use crate::earlier::EarlierFiles;
use crate::error::{At, Result};
use crate::kernel_file::{Catalog, Kernel};
use crate::ranking;
use crate::worker::client::CallResult;

/// Two loads of the same code differ by up to half of this.
const THRESHOLD: f64 = 0.01;
/// On a CPU, the place of a loop in memory can change its time by several percent.
const THRESHOLD_ON_CPU: f64 = 0.05;

/// What a run compares its kernels with, and by which rules.
pub struct Against {
    pub files: EarlierFiles,
    threshold: Option<f64>,
    /// The number of comparisons in all shards of the run, which share its error rate.
    comparisons: usize,
}

impl Against {
    pub fn new(options: &AgainstOptions, catalog: &Catalog, problems: &[Problem]) -> Result<Self> {
        let version = &options.version;
        let files = EarlierFiles::read(version, catalog).at(format_args!("--against {version}"))?;
        let comparisons = problems.iter().map(|problem| catalog.user_kernels(problem).count()).sum();
        Ok(Self { files, threshold: options.threshold, comparisons })
    }

    pub fn threshold(&self, target: &Target) -> f64 {
        self.threshold.unwrap_or(if matches!(target, Target::Cpu { .. }) { THRESHOLD_ON_CPU } else { THRESHOLD })
    }
}

/// The earlier kernels that each of today's kernels is compared with, by today's name.
type Counterparts = IndexMap<String, Vec<Rc<Kernel>>>;

impl Engine {
    /// Does nothing without `--against`. Returns the indices of the rows that have changed.
    pub(super) fn compare_with_earlier(&mut self, run: &mut ProblemRun) -> CallResult<BTreeSet<usize>> {
        let ProblemRun { context, problem, .. } = *run;
        let mut changed_rows = BTreeSet::new();
        let Some(against) = &context.against else { return Ok(changed_rows) };
        let (counterparts, removed) = pair_kernels(run, against.files.kernels(&context.catalog, problem));
        let earlier_runs = self.try_earlier_kernels(run, &counterparts)?;

        for (name, mut earlier) in counterparts.keys().zip(earlier_runs) {
            let indices = rows_of(run, name);
            let mut today = run.subset(&indices);
            let compared = self.compare_versions(against, &mut today, &mut earlier)?;
            // Today's best variant has had further checks and launches, and may have failed in them.
            for (&index, row) in indices.iter().zip(today.rows) {
                if run.rows[index].status.can_win() && !row.status.can_win() {
                    run.rows[index] = Row { winner: false, tied: false, ..row };
                    changed_rows.insert(index);
                }
            }
            if let Some((position, comparison)) = compared {
                run.rows[indices[position]].values.merge(&comparison.values());
                changed_rows.insert(indices[position]);
            }
        }

        if !run.rows.iter().any(|row| row.winner) {
            ranking::unsettle(&mut run.rows);
            changed_rows.extend(self.pick_winner(run)?);
        }
        if !removed.is_empty() && !run.rows.is_empty() {
            let index = run.rows.iter().position(|row| row.winner).unwrap_or(0);
            let names: Vec<_> = removed.iter().map(|kernel| escape_name(&kernel.name)).collect();
            run.rows[index].values.set(against::REMOVED, names.join("\n"));
            changed_rows.insert(index);
        }
        Ok(changed_rows)
    }
}

fn rows_of(run: &ProblemRun, kernel: &str) -> Vec<usize> {
    (0..run.rows.len()).filter(|&index| run.rows[index].solution.family == kernel).collect()
}

/// Pairs the kernels by their names. Also returns the earlier kernels whose names are gone.
fn pair_kernels(run: &ProblemRun, earlier: Vec<Rc<Kernel>>) -> (Counterparts, Vec<Rc<Kernel>>) {
    let todays = run.context.catalog.user_kernels(run.problem);
    let mut counterparts: Counterparts = todays.map(|kernel| (kernel.name.clone(), Vec::new())).collect();
    let mut removed = Vec::new();
    for kernel in earlier {
        counterparts.get_mut(&kernel.name).unwrap_or(&mut removed).push(kernel);
    }
    // Options such as `--only` may have left a kernel out.
    counterparts.retain(|name, _| !rows_of(run, name).is_empty());

    // If the fastest kernel is new, it has taken the place of the removed ones. So a new name hides no slowdown.
    let mut by_speed = ranking::contenders(&run.rows).into_iter().map(|index| run.rows[index].solution.family.as_str());
    if let Some(fastest) = by_speed.find_map(|name| counterparts.get_index_of(name))
        && counterparts[fastest].is_empty()
    {
        counterparts[fastest].clone_from(&removed);
    }
    (counterparts, removed)
}
