//! A solution of a problem, with the way to run it.

use kernmark_plugin_api::{Solution, Values};

use crate::compile::Unit;
use crate::error::Result;
use crate::kernel_file::{Kernel, Planner, Recipe, Unfit};
use crate::worker::protocol::{Candidate, Executable};

pub struct PlannedSolution {
    pub solution: Solution,
    /// How to run the solution, or why it is skipped.
    pub executable: Result<Executable, String>,
}

impl From<Candidate> for PlannedSolution {
    fn from(Candidate { solution, executable }: Candidate) -> Self {
        Self { solution, executable: Ok(executable) }
    }
}

impl PlannedSolution {
    pub fn of_recipe(solution: Solution, recipe: Result<Recipe, String>) -> Self {
        Self { solution, executable: recipe.map(|recipe| Executable::Kernel(recipe.into())) }
    }

    pub fn of_variant(planner: &Planner, kernel: &Kernel, tunables: Values) -> Result<Self> {
        let (solution, recipe) = planner.plan(kernel, tunables);
        Ok(Self::of_recipe(solution, Unfit::unless_broken(recipe)?))
    }

    pub fn is_skipped(&self) -> bool {
        self.executable.is_err()
    }

    pub fn recipe(&self) -> Option<&Recipe> {
        if let Ok(Executable::Kernel(recipe)) = &self.executable { Some(recipe) } else { None }
    }

    /// Gives what has to be compiled for the solution, if anything.
    pub fn unit(&self) -> Option<&Unit> {
        self.recipe()?.unit()
    }
}
