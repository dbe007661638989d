//! What a problem keeps on the device, and how a solution is bound to it for one batch.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use kernmark_plugin_api::{Operand, Placement, Problem, Role, Solution, Status, Tensor};

use super::calls;
use super::inputs::{self, Generator};
use super::machine::{Kernels, Machine};
use super::noise::NoisyRuns;
use super::protocol::{Candidate, Executable, SolutionReport};
use super::reference::Reference;
use super::tensors::{Placed, Tensors, workspace};
use crate::error::{Error, Fault, Result};
use crate::kernel_file::Recipe;

/// Above this many, the loaded solutions are dropped. It is more than a race has contenders.
const MAX_LOADED: usize = 1024;

/// Why a solution goes no further.
pub enum Halt {
    /// Its own end, other than by a verdict.
    Solution(Status, Error),
    /// No solution of this problem can be judged.
    Problem(Error),
}

impl Halt {
    /// Puts a solution's own end down in its findings. The problem's is an error.
    pub fn record(self, candidate: &Candidate, report: &mut SolutionReport) -> Result<()> {
        let (status, error) = match self {
            Self::Solution(status, error) => (status, error),
            Self::Problem(error) => return Err(error),
        };
        report.plugin_fault |=
            matches!(candidate.executable, Executable::Library(_)) && error.fault == Fault::Environment;
        // A lack of memory, and a binary that can't be made or loaded again, are faults of the machine.
        report.machine_fault |=
            error.fault == Fault::OutOfMemory || (status == Status::BuildError && error.fault != Fault::Input);
        report.stop.get_or_insert((status, error.to_string()));
        Ok(())
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Solution(if error.fault == Fault::OutOfMemory { Status::Skipped } else { Status::Failed }, error)
    }
}

pub struct ProblemState {
    machine: Rc<Machine>,
    generator: Rc<Generator>,
    pub problem: Rc<Problem>,
    seed: u64,
    pub reference: Rc<RefCell<Reference>>,
    noisy_runs: Rc<RefCell<NoisyRuns>>,
    /// Allocated for the first solution that is launched.
    padded: Option<Rc<Tensors>>,
    /// The largest so far, which the solutions share.
    workspace: Option<Placed>,
    /// By the solution's name.
    loaded: HashMap<String, Kernels>,
    /// The solutions for which the timer's gate has given up twice in a row.
    pub ungated: HashSet<String>,
}

/// The memory of one batch.
pub struct BatchBuffers {
    pub tensors: Rc<Tensors>,
    pub operands: Vec<Operand>,
    _own: Vec<Placed>,
}

impl ProblemState {
    pub fn new(
        machine: &Rc<Machine>,
        generator: &Rc<Generator>,
        problem: Rc<Problem>,
        seed: u64,
        reference: Rc<RefCell<Reference>>,
        noisy_runs: Rc<RefCell<NoisyRuns>>,
    ) -> Self {
        Self {
            machine: machine.clone(),
            generator: generator.clone(),
            problem,
            seed,
            reference,
            noisy_runs,
            padded: None,
            workspace: None,
            loaded: HashMap::new(),
            ungated: HashSet::new(),
        }
    }

    /// A solution's kernels, and whether they have only now been loaded.
    pub fn load(&mut self, solution: &Solution, recipe: &Recipe) -> Result<(Kernels, bool), Halt> {
        if let Some(kernels) = self.loaded.get(solution.name.as_str()) {
            return Ok((kernels.clone(), false));
        }
        let kernels = self.machine.load(&recipe.code).map_err(|error| Halt::Solution(Status::BuildError, error))?;
        calls::admit(&kernels, recipe).map_err(|error| Halt::Solution(Status::Skipped, error))?;
        if self.loaded.len() == MAX_LOADED {
            self.loaded.clear();
        }
        self.loaded.insert(solution.name.to_string(), kernels.clone());
        Ok((kernels, true))
    }

    pub fn has_fixed_inputs(&self) -> bool {
        inputs::are_fixed(&self.problem)
    }

    /// What one of a solution's kernels has done that may explain its failure.
    pub fn suspicion(&self, solution: &Solution) -> Option<String> {
        self.loaded.get(solution.name.as_str())?.iter().find_map(|kernel| kernel.suspicion())
    }

    pub fn distrust_inputs(&self) {
        self.padded.iter().for_each(|tensors| tensors.distrust());
    }

    /// Before a solution's checks: what earlier solutions have needed must not leave it less room for them.
    pub fn release_leftovers(&mut self) {
        // A multilinear problem gets neither noise nor further draws, and its many solutions reuse the workspace.
        if !self.problem.is_multilinear() && self.workspace.take().is_some() {
            self.reference.borrow_mut().reconsider_cut();
        }
    }

    pub fn props(&mut self, candidate: &Candidate, placement: Placement) -> Result<BatchBuffers> {
        match self.allocate(candidate, placement) {
            Err(error) if error.fault == Fault::OutOfMemory && self.evict(placement) => {
                self.allocate(candidate, placement)
            }
            other => other,
        }
    }

    /// Frees what a batch with this placement can do without, and says whether that was anything.
    fn evict(&mut self, placement: Placement) -> bool {
        let is_fenced = placement != Placement::Padded;
        let freed = [
            self.reference.borrow_mut().evict(),
            self.noisy_runs.borrow_mut().evict(),
            self.padded.take_if(|_| is_fenced).is_some(),
            self.workspace.take_if(|_| is_fenced).is_some(),
        ];
        freed.contains(&true)
    }

    fn allocate(
        &mut self,
        Candidate { solution, executable }: &Candidate,
        placement: Placement,
    ) -> Result<BatchBuffers> {
        let (machine, is_padded) = (&self.machine, placement == Placement::Padded);
        let tensors = match &self.padded {
            Some(tensors) if is_padded => tensors.clone(),
            _ => Rc::new(Tensors::new(
                machine,
                &self.generator,
                &self.problem,
                self.seed,
                (placement, solution.alignment),
            )?),
        };
        if is_padded {
            self.padded = Some(tensors.clone());
        }
        let (scratch, buffers) = match executable {
            Executable::Kernel(recipe) => (recipe.workspace, &recipe.buffers[..]),
            Executable::Library(_) => ((solution.workspace > 0).then_some(solution.workspace), &[][..]),
        };
        let place = |tensor: &Tensor, role| Placed::new(machine, tensor, role, placement, solution.alignment);
        let (mut operands, mut own): (Vec<_>, _) = (tensors.operands().cloned().collect(), Vec::new());
        match scratch.map(workspace) {
            Some(scratch) if is_padded => {
                let shared = match self.workspace.take().filter(|shared| shared.operand.span().bytes >= scratch.bytes())
                {
                    Some(shared) => shared,
                    None => place(&scratch, Role::Workspace)?,
                };
                operands.push(Operand { layout: scratch.layout, ..self.workspace.insert(shared).operand.clone() });
            }
            Some(scratch) => own.push(place(&scratch, Role::Workspace)?),
            None => {}
        }
        for buffer in buffers {
            let placed = place(buffer, Role::Private)?;
            // A GPU hands out memory as an earlier solution left it.
            machine.fill(placed.operand.span(), 0)?;
            own.push(placed);
        }
        operands.extend(own.iter().map(|placed| placed.operand.clone()));
        Ok(BatchBuffers { tensors, operands, _own: own })
    }
}
