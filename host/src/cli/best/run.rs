//! A run's journal, read like a database.

use std::collections::HashMap;
use std::path::Path;

use kernmark_plugin_api::{DeviceInfo, Problem, Row, Status, Timing};

use super::kernels::Origin;
use crate::error::Result;
use crate::journal::replay::final_rows;
use crate::journal::{self, JournalIndex, ProblemRecords};
use crate::ranking;

pub struct Run(JournalIndex);

impl Run {
    /// `None` if the path is no run's folder and no journal.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        journal::is_run(path).then(|| JournalIndex::of_run(path).map(Self)).transpose()
    }

    /// Each problem's chapter in the last pass that has one.
    fn problems(&self) -> indexmap::IndexMap<&str, &ProblemRecords> {
        self.0.passes.iter().flat_map(|pass| &pass.problems).map(|(key, records)| (key.as_str(), records)).collect()
    }

    pub fn device(&self) -> &DeviceInfo {
        &self.0.passes[0].run.device
    }

    /// Gives `take` each problem's solutions that could have won, with the winner first, and says whether they passed.
    /// An unfinished problem has none.
    pub fn read(&self, mut take: impl FnMut(&str, &[Timing], Status) -> Result<()>) -> Result<()> {
        for (key, records) in self.problems() {
            let (rows, _) = final_rows(&self.0, records, |_| {})?;
            let mut contenders = ranking::contenders(&rows);
            contenders.retain(|&index| !rows[index].values.flag("unfinished"));
            // The rows have the winner first, even if it isn't the fastest.
            contenders.sort_unstable();
            let winner = contenders.first().map(|&index| &rows[index]);
            let winning_us = winner.and_then(|row| row.time_us.into_option()).unwrap_or(0.0);
            let status = winner.map_or(Status::Passed, |row| row.status);
            let timing = |&index: &usize| {
                let solution = &rows[index].solution;
                let time_us = rows[index].time_us.unwrap_or_default();
                Timing {
                    solver: solution.name.as_rstr(),
                    algorithm: solution.values.text("algorithm").unwrap_or(&solution.family).into(),
                    // A tied solution may show a shorter time than the winner.
                    time_ms: (time_us.max(winning_us) * 1e3).round() / 1e6,
                    workspace: solution.workspace,
                }
            };
            take(key, &contenders.iter().map(timing).collect::<Vec<_>>(), status)?;
        }
        Ok(())
    }

    /// The problem, the row and the origin of an answer that [`Self::read`] gave.
    pub fn find(&self, key: &str, solver: &str) -> Result<Option<(Problem, Row, Origin)>> {
        let Some(records) = self.0.passes.iter().rev().find_map(|pass| pass.problems.get(key)) else { return Ok(None) };
        let mut recipes = HashMap::new();
        let (rows, _) = final_rows(&self.0, records, |results| {
            recipes.extend(results.iter().map(|result| (result.row.solution.name.clone(), result.recipe.clone())));
        })?;
        let Some(row) = rows.into_iter().find(|row| row.solution.name == solver) else { return Ok(None) };
        let recipe = recipes.remove(&row.solution.name).flatten();
        let origin = Origin { device: self.device().clone(), values: row.values.clone(), recipe };
        Ok(Some((self.0.problem(records)?, row, origin)))
    }
}
