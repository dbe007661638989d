//! What a problem keeps on the device, and the memory that each of its batches gets.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use kernmark_plugin_api::{Operand, Placement, Problem, Role, Solution, Status, Tensor};

use super::batch_error::BatchError;
use super::bound_recipe::{initialize, prepare_kernels};
use super::checker::Checker;
use super::hints;
use super::inputs::InputSource;
use super::machine::{Kernels, Machine};
use super::protocol::{Candidate, Executable};
use super::reference::{NoisyRuns, Reference};
use super::status::Activity;
use super::tensors::{Buffer, Tensors, workspace};
use crate::error::{Fault, Result};
use crate::interpreter::{self, Callable, Function};
use crate::kernel_file::Recipe;

/// When this many solutions are loaded, all are dropped. A race has fewer candidates than this.
const MAX_LOADED: usize = 1024;

pub struct ProblemState {
    machine: Rc<Machine>,
    pub inputs: InputSource,
    pub problem: Rc<Problem>,
    pub reference: Rc<RefCell<Reference>>,
    noisy_runs: Rc<RefCell<NoisyRuns>>,
    pub checker: Option<Rc<Checker>>,
    /// The tensors of every batch with the padded placement. They are allocated for the first such batch.
    pub padded_tensors: Option<Rc<Tensors>>,
    /// The largest workspace so far, which the batches with the padded placement share.
    workspace: Option<Buffer>,
    /// Each solution's kernels, by the solution's name.
    loaded: HashMap<String, Kernels>,
    /// Each callable that has been imported, by the solution's name.
    functions: HashMap<String, Rc<dyn Function>>,
    /// Whether callables are timed as graphs.
    uses_graphs: bool,
    /// Each callable's shortest time on inputs that it had never seen.
    pub unseen_us: HashMap<String, f64>,
    /// The solutions that are timed without the gate, since they wait for it or pass it.
    pub ungated: HashSet<String>,
    /// Whether a solution's checks have turned out to have no other inputs than the first.
    pub has_one_set_of_inputs: bool,
}

/// The memory of one batch.
pub struct BatchBuffers {
    pub placement: Placement,
    pub tensors: Rc<Tensors>,
    /// The problem's tensors, then the solution's workspace and buffers.
    pub operands: Vec<Operand>,
    /// The memory that no other batch shares.
    _private: Vec<Buffer>,
}

impl ProblemState {
    pub fn new(
        machine: &Rc<Machine>,
        inputs: InputSource,
        reference: Rc<RefCell<Reference>>,
        noisy_runs: Rc<RefCell<NoisyRuns>>,
        checker: Option<Rc<Checker>>,
        uses_graphs: bool,
    ) -> Self {
        Self {
            machine: machine.clone(),
            problem: inputs.problem.clone(),
            inputs,
            reference,
            noisy_runs,
            checker,
            padded_tensors: None,
            has_one_set_of_inputs: false,
            workspace: None,
            loaded: HashMap::new(),
            functions: HashMap::new(),
            uses_graphs,
            unseen_us: HashMap::new(),
            ungated: HashSet::new(),
        }
    }

    pub fn is_loaded(&self, solution: &Solution) -> bool {
        self.loaded.contains_key(solution.name.as_str()) || self.function(solution).is_some()
    }

    pub fn function(&self, solution: &Solution) -> Option<&Rc<dyn Function>> {
        self.functions.get(solution.name.as_str())
    }

    /// Imports a callable if need be.
    pub fn load_callable(&mut self, callable: &Callable) -> Result<Rc<dyn Function>, BatchError> {
        if let Some(function) = self.function(&callable.solution) {
            return Ok(function.clone());
        }
        let load = || match &self.inputs.task {
            Some(task) => task.load(callable, self.uses_graphs),
            None => interpreter::require()?.load(&self.problem, callable, self.machine.backend.info()),
        };
        let function: Rc<dyn Function> = match self.machine.during(Activity::SolutionCompiling, load) {
            Ok(function) => function.into(),
            Err(error) if error.fault == Fault::OutOfMemory => return Err(error.into()),
            Err(error) => return Err(BatchError::Solution(Status::BuildError, error)),
        };
        self.functions.insert(callable.solution.name.to_string(), function.clone());
        Ok(function)
    }

    /// Forgets a callable, so that another may have its name.
    pub fn unload(&mut self, solution: &Solution) {
        let name = solution.name.as_str();
        self.functions.remove(name);
        self.unseen_us.remove(name);
        self.ungated.remove(name);
        self.invalidate_inputs();
    }

    /// Whether a callable has left something in the process that could harm later solutions.
    pub fn is_tainted(&self) -> bool {
        self.functions.values().any(|function| function.has_tainted_process())
    }

    /// Returns a solution's kernels, and loads them if need be.
    pub fn load(&mut self, solution: &Solution, recipe: &Recipe) -> Result<Kernels, BatchError> {
        if let Some(kernels) = self.loaded.get(solution.name.as_str()) {
            return Ok(kernels.clone());
        }
        let kernels =
            self.machine.load(&recipe.code).map_err(|error| BatchError::Solution(Status::BuildError, error))?;
        prepare_kernels(&kernels, recipe).map_err(|error| BatchError::Solution(Status::Skipped, error))?;
        self.machine.during(Activity::Solution(Placement::Padded), || initialize(&self.machine, &kernels, recipe))?;
        if self.loaded.len() == MAX_LOADED {
            self.loaded.clear();
        }
        self.loaded.insert(solution.name.to_string(), kernels.clone());
        Ok(kernels)
    }

    /// Something that may explain a solution's failure.
    pub fn failure_hint(&self, candidate: &Candidate) -> Option<String> {
        if let Some(function) = self.function(&candidate.solution) {
            return function.failure_hint().or_else(|| self.inputs.task.as_ref()?.rejection.take());
        }
        let kernels = self.loaded.get(candidate.solution.name.as_str())?;
        let of_launch = kernels.iter().find_map(|kernel| kernel.failure_hint());
        of_launch.or_else(|| hints::of(candidate.recipe()?, kernels, &self.problem))
    }

    /// Makes the next batch write its inputs again, since a solution may have changed them.
    pub fn invalidate_inputs(&self) {
        if let Some(tensors) = &self.padded_tensors {
            tensors.invalidate();
        }
    }

    /// Frees the workspace of earlier solutions, so that it doesn't leave less room for the next solution's checks.
    pub fn release_workspace(&mut self) {
        // A multilinear problem gets neither noise nor further draws, and its many solutions reuse the workspace.
        if self.problem.is_multilinear() || self.workspace.is_none() {
            return;
        }
        self.workspace = None;
        self.reference.borrow_mut().reconsider_pieces();
    }

    /// Allocates a batch's memory. If there is too little, this frees what it can and tries once more.
    pub fn batch_buffers(&mut self, candidate: &Candidate, placement: Placement) -> Result<BatchBuffers> {
        self.reference.borrow_mut().follow(&candidate.solution)?;
        match self.allocate(candidate, placement) {
            Err(error) if error.fault == Fault::OutOfMemory && self.evict(placement) => {
                self.allocate(candidate, placement)
            }
            result => result,
        }
    }

    /// Frees what a batch with this placement can do without, and says whether anything was freed.
    pub fn evict(&mut self, placement: Placement) -> bool {
        let mut has_freed = self.reference.borrow_mut().evict();
        has_freed |= self.noisy_runs.borrow_mut().evict();
        if placement != Placement::Padded {
            has_freed |= self.padded_tensors.take().is_some();
            has_freed |= self.workspace.take().is_some();
        }
        has_freed
    }

    fn allocate(&mut self, candidate: &Candidate, placement: Placement) -> Result<BatchBuffers> {
        let Solution { alignment, workspace: library_workspace, .. } = candidate.solution;
        let tensors = self.tensors(placement, alignment)?;
        let (workspace_bytes, buffers) = match &candidate.executable {
            Executable::Kernel(recipe) => (recipe.workspace, &recipe.buffers[..]),
            Executable::Callable(_) => (None, &[][..]),
            Executable::Library(_) => ((library_workspace > 0).then_some(library_workspace), &[][..]),
        };
        let mut operands: Vec<_> = tensors.operands().cloned().collect();
        let mut private = Vec::new();
        if let Some(tensor) = workspace_bytes.map(workspace) {
            if placement == Placement::Padded {
                operands.push(self.shared_workspace(tensor, alignment)?);
            } else {
                private.push(Buffer::new(&self.machine, &tensor, Role::Workspace, placement, alignment)?);
            }
        }
        for tensor in buffers {
            let buffer = Buffer::new(&self.machine, tensor, Role::Private, placement, alignment)?;
            // A GPU hands out memory as an earlier solution left it.
            self.machine.fill(buffer.operand.span(), 0)?;
            private.push(buffer);
        }
        operands.extend(private.iter().map(|buffer| buffer.operand.clone()));
        Ok(BatchBuffers { placement, tensors, operands, _private: private })
    }

    fn tensors(&mut self, placement: Placement, alignment: u64) -> Result<Rc<Tensors>> {
        let is_padded = placement == Placement::Padded;
        if is_padded && let Some(tensors) = &self.padded_tensors {
            return Ok(tensors.clone());
        }
        let tensors = Rc::new(Tensors::new(&self.machine, &self.inputs, placement, alignment)?);
        if is_padded {
            self.padded_tensors = Some(tensors.clone());
        }
        Ok(tensors)
    }

    /// Returns the start of the shared workspace. A workspace that is too small is freed first, and then replaced.
    fn shared_workspace(&mut self, tensor: Tensor, alignment: u64) -> Result<Operand> {
        let large_enough = self.workspace.take().filter(|buffer| buffer.operand.span().bytes >= tensor.bytes());
        let buffer = match large_enough {
            Some(buffer) => buffer,
            None => Buffer::new(&self.machine, &tensor, Role::Workspace, Placement::Padded, alignment)?,
        };
        let operand = Operand { layout: tensor.layout, ..buffer.operand.clone() };
        self.workspace = Some(buffer);
        Ok(operand)
    }
}
