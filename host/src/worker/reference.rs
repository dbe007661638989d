//! The right outputs: computed on the device once for each set of inputs, or piece by piece when memory is short.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use kernmark_expr::Scope;
use kernmark_plugin_api::{Access, Draw, Expected, Inputs, Operand, Placement, Problem, RSome, Role, Tensor};

use super::calls::{self, Calls};
use super::machine::{Kernels, Machine};
use super::status::Activity;
use super::tensors::{Placed, Tensors, workspace};
use crate::error::{At, Error, Fault, Result, bail_env, bail_input};
use crate::hash::Key;
use crate::kernel_file::{Cut, Kernel, Piece, Planner, Recipe, Unfit};

/// What is left of the free memory for a reference's own buffers, and for rounding.
const RESERVE_SHARE: u64 = 8;
/// Room for the validators, as a multiple of the reference's outputs.
const SPARE_OUTPUTS: u64 = 3;

pub struct Reference {
    machine: Rc<Machine>,
    problem: Rc<Problem>,
    root: Rc<Scope<'static>>,
    /// `None` if the problem has none, or brings all its outputs.
    kernel: Option<Rc<Kernel>>,
    loaded: HashMap<Key, Kernels>,
    /// Chosen at the first use, by the memory that is free then.
    cut: Option<Cut>,
    kept: HashMap<(Inputs, u64), Computed>,
    /// The time spent computing since it was last taken.
    pub spent: Duration,
}

struct Computed {
    piece: Piece,
    written: Vec<Placed>,
}

impl Reference {
    pub fn new(
        machine: &Rc<Machine>,
        problem: &Rc<Problem>,
        root: &Rc<Scope<'static>>,
        kernel: Option<Rc<Kernel>>,
    ) -> Self {
        Self {
            machine: machine.clone(),
            problem: problem.clone(),
            root: root.clone(),
            kernel: kernel.filter(|_| problem.outputs().any(|output| output.expected.is_none())),
            loaded: HashMap::new(),
            cut: None,
            kept: HashMap::new(),
            spent: Duration::ZERO,
        }
    }

    /// Frees what is kept, and says whether that was anything.
    pub fn evict(&mut self) -> bool {
        self.cut = None;
        self.kept.drain().count() > 0
    }

    pub fn problem(&self) -> &Rc<Problem> {
        &self.problem
    }

    /// After memory has been freed, it may fit in fewer pieces.
    pub fn reconsider_cut(&mut self) {
        if self.cut.as_ref().is_some_and(|cut| cut.count() > 1) {
            self.evict();
        }
    }

    /// Whether a kernel computes it, so that it follows the inputs.
    pub fn is_computed(&self) -> bool {
        self.kernel.is_some()
    }

    /// The problem as the reference sees it, and how that runs. `None` unless it is a kernel.
    pub fn whole(&self) -> Result<Option<(Piece, Recipe)>> {
        let piece = Piece::whole(&self.problem);
        Ok(self.plan(&piece)?.map(|recipe| (piece, recipe)))
    }

    fn cut(&mut self) -> Result<&Cut> {
        if self.cut.is_none() {
            let free = self.machine.free_memory()?;
            let backend = &self.machine.backend;
            let planner = Planner::new(&self.root, &self.problem, &[], backend.info(), backend.target());
            let splits = self.kernel.as_ref().map_or(Ok(Vec::new()), |kernel| planner.splits(kernel));
            let cut = splits.and_then(|it| Cut::new(Piece::whole(&self.problem), &it, free - free / RESERVE_SHARE));
            self.cut = Some(cut.at(self.place())?);
        }
        Ok(self.cut.as_ref().expect("it has just been chosen"))
    }

    fn place(&self) -> String {
        self.kernel
            .as_ref()
            .map_or_else(|| "the reference".into(), |kernel| format!("the reference at {}", kernel.place))
    }

    pub fn pieces(&mut self) -> Result<u64> {
        let exists = self.kernel.is_some() || self.problem.outputs().any(|output| output.expected.is_some());
        Ok(if exists { self.cut()?.count() } else { 0 })
    }

    pub fn piece(&mut self, index: u64, inputs: Inputs, tensors: &Tensors) -> Result<Vec<Expected>> {
        let pieces = self.pieces()?;
        if index >= pieces {
            bail_env!("the reference has {pieces} piece(s), so there is no piece {index}");
        }
        if !self.kept.contains_key(&(inputs, index)) {
            if pieces > 1 {
                self.kept.clear();
            }
            let piece = self.cut()?.piece(index);
            if Draw::of(inputs).is_some() {
                self.make_room(&piece)?;
            }
            let written = match self.compute(&piece, inputs, tensors) {
                Err(error) if error.fault == Fault::OutOfMemory && !self.kept.is_empty() => {
                    self.kept.clear();
                    self.compute(&piece, inputs, tensors)
                }
                other => other,
            };
            // Whatever else goes wrong here is for the reference's author to mend.
            let written =
                written.map_err(|error| if error.fault == Fault::OutOfMemory { error } else { Error::input(error) });
            self.kept.insert((inputs, index), Computed { piece, written: written.at(self.place())? });
        }
        Ok(self.kept[&(inputs, index)].beside(tensors))
    }

    /// The further draws are many, so they are kept only while as much memory stays free.
    fn make_room(&mut self, piece: &Piece) -> Result<()> {
        let kept_bytes: u64 = self.kept.values().map(|computed| computed.piece.bytes()).sum();
        if kept_bytes + SPARE_OUTPUTS * piece.bytes() > self.machine.free_memory()? {
            self.kept.retain(|&(inputs, _), _| Draw::of(inputs).is_none());
        }
        Ok(())
    }

    fn compute(&mut self, piece: &Piece, inputs: Inputs, tensors: &Tensors) -> Result<Vec<Placed>> {
        let (machine, launchable) = (self.machine.clone(), self.load(piece)?);
        let start = Instant::now();
        let computed = piece.written().filter(|tensor| launchable.is_some() || tensor.expected.is_some());
        let written = computed.map(|tensor| Placed::new(&machine, tensor, Role::Output, Placement::Padded, 1));
        let written = written.collect::<Result<Vec<_>>>()?;
        let mut operands = Self::prepare(&machine, piece, inputs, tensors, &written)?;
        if let Some((recipe, kernels)) = launchable {
            let own = Self::own_buffers(&machine, &recipe)?;
            operands.extend(own.iter().map(|placed| placed.operand.clone()));
            let calls = Calls::bind(&machine, &kernels, &recipe, &piece.problem, &operands)?;
            machine.during(Activity::Reference, || {
                calls.enqueue_all(&machine)?;
                machine.backend.synchronize()
            })?;
        }
        for (tensor, offset) in piece.tensors().zip(&piece.offsets) {
            if let (RSome(data), Some(operand)) =
                (&tensor.expected, operands.iter().find(|operand| operand.name == tensor.name))
            {
                let first = (offset * tensor.data_type.bytes()) as usize;
                machine.write(operand.address, &data[first..][..tensor.bytes() as usize])?;
            }
        }
        self.spent += start.elapsed();
        Ok(written)
    }

    /// Gives the outputs what the reference finds in them, and lists them with the piece's inputs.
    pub fn prepare(
        machine: &Machine,
        piece: &Piece,
        inputs: Inputs,
        tensors: &Tensors,
        outputs: &[Placed],
    ) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        let mut wholes = tensors.problem.tensors().zip(tensors.operands());
        for (index, (tensor, &offset)) in piece.tensors().zip(&piece.offsets).enumerate() {
            let whole = wholes.next();
            if let Some((_, input)) = whole.filter(|_| tensor.access == Access::Read) {
                operands.push(part_of(input, tensor, offset));
            } else if let Some(Placed { operand, .. }) = outputs.iter().find(|it| it.operand.name == tensor.name) {
                machine.fill(operand.span(), 0)?;
                if let Some((whole, _)) = whole.filter(|_| tensor.access == Access::ReadWrite) {
                    let fill =
                        tensors.fill(index, whole, inputs).widened(offset..offset + tensor.layout.extent(), whole);
                    tensors.generator.write(operand.address, &fill)?;
                }
                operands.push(operand.clone());
            }
        }
        Ok(operands)
    }

    /// A reference's workspace and buffers.
    pub fn own_buffers(machine: &Rc<Machine>, recipe: &Recipe) -> Result<Vec<Placed>> {
        let own = recipe.workspace.map(workspace).into_iter().chain(recipe.buffers.iter().cloned());
        own.map(|buffer| Placed::new(machine, &buffer, Role::Private, Placement::Padded, 1)).collect()
    }

    fn plan(&self, piece: &Piece) -> Result<Option<Recipe>> {
        let (Some(kernel), backend) = (&self.kernel, &self.machine.backend) else { return Ok(None) };
        match piece.plan(kernel, &self.root, backend.info(), backend.target()) {
            Ok(recipe) => Ok(Some(recipe)),
            Err(Unfit::Skipped(reason)) => bail_input!(
                "it doesn't fit this problem, so nothing can be checked: {reason}; make it fit, leave the problem out, \
                 or run unchecked with --without reference"
            ),
            Err(Unfit::Broken(error)) => Err(error),
        }
    }

    fn load(&mut self, piece: &Piece) -> Result<Option<(Recipe, Kernels)>> {
        let Some(recipe) = self.plan(piece)? else { return Ok(None) };
        let key = recipe.code.key();
        if !self.loaded.contains_key(&key) {
            self.loaded.insert(key, self.machine.load(&recipe.code)?);
        }
        calls::admit(&self.loaded[&key], &recipe)?;
        Ok(Some((recipe, self.loaded[&key].clone())))
    }
}

impl Computed {
    /// Each piece of an output beside what it should hold.
    fn beside(&self, tensors: &Tensors) -> Vec<Expected> {
        let Piece { problem, offsets, .. } = &self.piece;
        let written = |name: &str| {
            self.written.iter().map(|placed| &placed.operand).find(|operand| operand.name == name).cloned()
        };
        let pair = |((tensor, got), &offset): ((&Tensor, _), _)| {
            let check = problem.check(&tensor.name);
            Some(Expected {
                expected: written(&tensor.name)?,
                got: part_of(got, tensor, offset),
                scale: check.and_then(|check| written(check.scale.as_ref().into_option()?)).into(),
                counts: check.and_then(|check| written(check.counts.as_ref().into_option()?)).into(),
                offset,
            })
        };
        problem.tensors().zip(tensors.operands()).zip(offsets).filter_map(pair).collect()
    }
}

fn part_of(whole: &Operand, part: &Tensor, offset: u64) -> Operand {
    Operand { address: whole.address + offset * whole.data_type.bytes(), layout: part.layout.clone(), ..whole.clone() }
}
