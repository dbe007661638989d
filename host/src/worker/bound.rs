//! A solution that is bound to a batch's operands.

use kernmark_plugin_api::Operand;
use kernmark_plugin_api::abi::{LibraryObject, PlanObject, Scene};

use super::calls::{Calls, Phase};
use super::machine::Machine;
use super::problem_state::{Halt, ProblemState};
use super::protocol::{Candidate, Executable, SolutionReport};
use super::status::Activity;
use crate::error::{At, Result};
use crate::plugins::ConfiguredPlugin;

pub enum Bound<'a> {
    Kernels(Calls),
    Library(&'a mut (ConfiguredPlugin, LibraryObject), Option<PlanObject>),
}

impl<'a> Bound<'a> {
    /// Also says whether the solution's code has only now been loaded.
    pub fn new(
        machine: &Machine,
        libraries: &'a mut [(ConfiguredPlugin, LibraryObject)],
        state: &mut ProblemState,
        candidate: &Candidate,
        operands: &[Operand],
        report: &mut SolutionReport,
    ) -> Result<(Self, bool), Halt> {
        let recipe = match &candidate.executable {
            Executable::Library(index) => return Ok((Self::Library(&mut libraries[*index], None), false)),
            Executable::Kernel(recipe) => recipe,
        };
        let (kernels, is_new) = state.load(&candidate.solution, recipe)?;
        let calls = Calls::bind(machine, &kernels, recipe, &state.problem, operands)?;
        if is_new {
            kernels.iter().rev().for_each(|kernel| report.values.merge(&kernel.resources()));
        }
        Ok((Self::Kernels(calls), is_new))
    }

    pub fn enqueue(&mut self, phase: Phase, machine: &Machine, scene: Scene) -> Result<()> {
        match (self, phase) {
            (Self::Kernels(calls), _) => calls.enqueue(machine, phase),
            (Self::Library((link, library), plan), Phase::SetUp) => {
                *plan = Some(library.set_up(scene.problem, scene.solution, scene.operands).into_result().at(&*link)?);
                Ok(())
            }
            (Self::Library((link, _), plan), Phase::Launch) => {
                plan.as_mut().expect("set-up comes first").launch().into_result().at(&*link)
            }
            (Self::Library(_, plan), Phase::CleanUp) => {
                *plan = None;
                Ok(())
            }
        }
    }

    /// Enqueues a phase, and waits for it.
    pub fn run(&mut self, phase: Phase, machine: &Machine, scene: Scene) -> Result<()> {
        machine.during(Activity::Solution(scene.batch.placement), || {
            self.enqueue(phase, machine, scene)?;
            if self.has_work(phase) { machine.backend.synchronize() } else { Ok(()) }
        })
    }

    pub fn has_work(&self, phase: Phase) -> bool {
        match self {
            Self::Kernels(calls) => calls.has_work(phase),
            Self::Library(..) => !matches!(phase, Phase::CleanUp),
        }
    }
}
