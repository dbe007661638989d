//! A reference that is built with rounding noise, and the memory for its runs.
//!
//! A plain reference leaves most of a GPU idle, so several runs go side by side. Each has a lane: its own stream, its
//! own copy of the kernels, and its own outputs.

use std::rc::Rc;

use bytemuck::bytes_of;
use kernmark_plugin_api::{Access, Argument, DataType, Inputs, LaunchShape, Operand, Placement, Problem, Role, Span};

use super::staging::{self, Staged, Staging};
use super::{prepare_operands, private_buffers};
use crate::compile::Unit;
use crate::compile::noise::{self, Scope, Settings};
use crate::error::{Result, bail_input};
use crate::kernel_file::{ArgumentValue, Code, Piece, Recipe};
use crate::worker::bound_recipe::{BoundRecipe, Phase, prepare_kernels};
use crate::worker::inputs::InputSource;
use crate::worker::machine::{Kernels, Machine};
use crate::worker::tensors::{Buffer, Tensors};

/// Fills the guard band after each tensor. It is NaN in every floating-point type that a reference is likely to read.
const GUARD_BYTE: u8 = 0xff;
/// The limit on the outputs of all lanes together. Larger outputs keep a GPU busy by themselves.
const MAX_LANE_BYTES: u64 = 256 << 20;
/// A GPU maps a tensor between unmapped pages in units of this size.
const PAGE_BYTES: u64 = 2 << 20;

pub struct NoisyProgram {
    machine: Rc<Machine>,
    pub piece: Piece,
    recipe: Recipe,
    staging: Staging,
    tensors: Option<Rc<Tensors>>,
    /// There is at least one lane.
    lanes: Vec<Lane>,
}

struct Lane {
    /// The reference's own kernels, then the two of `kernmark_noise.h`.
    kernels: Kernels,
    /// Allocated at the first run.
    outputs: Vec<Buffer>,
}

/// One lane's launches, and the memory that has to outlive them.
struct BoundRun<'a> {
    lane: &'a Lane,
    recipe: BoundRecipe,
    /// A native function may use its inputs as scratch memory, so each lane has its own copies.
    inputs: Vec<Staged>,
    outputs: Vec<Staged>,
    _private: Vec<Buffer>,
}

impl NoisyProgram {
    pub const MAX_LANES: usize = 24;

    /// `unit` is the recipe's own, with noise.
    pub fn new(
        machine: &Rc<Machine>,
        problem: &Problem,
        mut piece: Piece,
        mut recipe: Recipe,
        unit: Unit,
    ) -> Result<Self> {
        let widens_floats = unit.noise == Some(Scope::Everything);
        recipe.code = Code::Source(unit);
        clear_tags(&mut piece, &mut recipe);
        // A parameter that was a `float` may be a noisy number now.
        for launch in recipe.all_launches_mut() {
            launch.typed.clear();
        }
        // The workspace would be zeroed on the device's own stream, so `bind` zeroes it beforehand.
        recipe.zero_workspace = false;
        let kernels = staging::executor(machine, &recipe)?.load(&recipe.code)?;
        prepare_kernels(&kernels, &recipe)?;
        let staging = Staging::new(machine, &recipe, &kernels, problem)?;
        if widens_floats && staging.has_opaque_pointer {
            bail_input!("it takes a tensor through a pointer to something other than numbers");
        }
        if !widens_floats && staging.has_narrow_output {
            bail_input!("its outputs aren't doubles");
        }
        let lanes = vec![Lane { kernels, outputs: Vec::new() }];
        Ok(Self { machine: machine.clone(), piece, recipe, staging, tensors: None, lanes })
    }

    /// Frees the program's memory, and says whether it had any.
    pub fn evict(&mut self) -> bool {
        self.lanes.truncate(1);
        self.lanes[0].outputs.clear();
        self.tensors.take().is_some()
    }

    /// Returns the program's own copy of the problem's tensors.
    pub fn tensors(&mut self, source: &InputSource) -> Result<Rc<Tensors>> {
        if let Some(tensors) = &self.tensors {
            return Ok(tensors.clone());
        }
        let tensors = Rc::new(fenced(|placement| Tensors::new(&self.machine, source, placement, 1))?);
        for operand in tensors.operands() {
            self.machine.fill(guard_band(operand), GUARD_BYTE)?;
        }
        self.tensors = Some(tensors.clone());
        Ok(tensors)
    }

    /// Makes as many of these runs as there are lanes, and returns each run's outputs. Returns `None` if the reference
    /// has written past the end of an output.
    pub fn run(&mut self, tensors: &Tensors, inputs: Inputs, runs: &[Settings]) -> Result<Option<Vec<Vec<Operand>>>> {
        self.open_lanes(runs.len())?;
        let executor = &self.staging.executor;
        let lanes = &self.lanes[..self.lanes.len().min(runs.len())];
        tensors.load(Role::Input, inputs)?;
        let mut bound_runs = Vec::new();
        for (lane, settings) in lanes.iter().zip(runs) {
            bound_runs.push(self.bind(lane, tensors, inputs, settings)?);
        }

        // The lanes' streams wait neither for the device's own stream nor for each other.
        executor.backend.synchronize()?;
        tag_inputs(&bound_runs, tensors, runs.iter().any(Settings::narrows_every_input))?;
        executor.backend.synchronize()?;
        // On the host, the first lane's launches return only when they have ended.
        for run in bound_runs.iter().rev() {
            run.recipe.enqueue_all_phases(executor)?;
        }
        executor.backend.synchronize()?;
        for run in &bound_runs {
            run.untag_outputs()?;
        }
        executor.backend.synchronize()?;
        for output in bound_runs.iter().flat_map(|run| &run.outputs) {
            self.staging.unstage(output)?;
        }

        if self.has_written_out_of_bounds(&lanes[0])? {
            return Ok(None);
        }
        Ok(Some(lanes.iter().map(|lane| lane.outputs().cloned().collect()).collect()))
    }

    /// Lanes only save time, so they leave most of the free memory to more important uses.
    fn max_lanes(&self) -> Result<usize> {
        let mut lane_bytes: u64 = self.piece.written().map(|output| output.bytes().next_multiple_of(PAGE_BYTES)).sum();
        if self.staging.copies_inputs() {
            let inputs = self.piece.tensors().filter(|tensor| tensor.access == Access::Read);
            lane_bytes += inputs.map(|input| input.layout.extent() * DataType::F64.bytes()).sum::<u64>();
        }
        let room = MAX_LANE_BYTES.min(self.machine.free_memory()? / 4);
        Ok((room / lane_bytes.max(1)) as usize)
    }

    fn open_lanes(&mut self, mut wanted: usize) -> Result<()> {
        if wanted > self.lanes.len() {
            wanted = wanted.min(self.max_lanes()?);
        }
        while self.lanes.len() < wanted
            && let Some(kernels) = self.staging.executor.load_on_own_stream(&self.recipe.code)?
        {
            prepare_kernels(&kernels, &self.recipe)?;
            self.lanes.push(Lane { kernels, outputs: Vec::new() });
        }
        for lane in &mut self.lanes {
            if lane.outputs.is_empty() {
                lane.outputs = allocate_outputs(&self.machine, &self.piece)?;
            }
        }
        Ok(())
    }

    /// Gets a lane ready for one run.
    fn bind<'a>(&self, lane: &'a Lane, tensors: &Tensors, inputs: Inputs, settings: &Settings) -> Result<BoundRun<'a>> {
        let executor = &self.staging.executor;
        lane.configure(settings)?;
        prepare_operands(&self.machine, &self.piece, inputs, tensors, &lane.outputs)?;
        let mut outputs = Vec::new();
        for output in lane.outputs() {
            self.machine.fill(guard_band(output), GUARD_BYTE)?;
            outputs.push(self.staging.stage(output)?);
        }
        let read_only = tensors.operands().filter(|operand| operand.role == Role::Input);
        let inputs = read_only.map(|operand| self.staging.stage(operand)).collect::<Result<Vec<_>>>()?;
        let mut operands: Vec<_> = inputs.iter().chain(&outputs).map(Staged::operand).cloned().collect();
        let private = private_buffers(executor, &self.recipe)?;
        for buffer in &private {
            executor.fill(buffer.operand.span(), 0)?;
            operands.push(buffer.operand.clone());
        }
        let recipe = BoundRecipe::new(executor, &lane.kernels, &self.recipe, &self.piece.problem, &operands)?;
        recipe.prepare(executor, Phase::Launch)?;
        Ok(BoundRun { lane, recipe, inputs, outputs, _private: private })
    }

    fn has_written_out_of_bounds(&self, lane: &Lane) -> Result<bool> {
        for band in lane.outputs().map(guard_band) {
            let bytes = self.machine.read_span(band)?;
            if bytes != vec![GUARD_BYTE; bytes.len()] {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Lane {
    fn outputs(&self) -> impl Iterator<Item = &Operand> {
        self.outputs.iter().map(|buffer| &buffer.operand)
    }

    fn configure(&self, settings: &Settings) -> Result<()> {
        let kernel = &self.kernels[self.kernels.len() - 2];
        kernel.launch(LaunchShape::linear(1, 1), &[bytes_of(settings)])
    }

    /// Turns an operand's doubles into noisy numbers of this depth, or with a depth of 0 back into doubles.
    fn tag(&self, operand: &Operand, depth: u32) -> Result<()> {
        let kernel = &self.kernels[self.kernels.len() - 1];
        let count = operand.layout.extent();
        let shape = LaunchShape::linear(count.div_ceil(1 << 12).min(1024) as u32, 128);
        kernel.launch(shape, &[&operand.address.to_le_bytes(), &count.to_le_bytes(), &depth.to_le_bytes()])
    }
}

impl BoundRun<'_> {
    fn doubles(&self) -> impl Iterator<Item = &Operand> {
        self.outputs.iter().map(Staged::operand).filter(|output| output.data_type == DataType::F64)
    }

    fn untag_outputs(&self) -> Result<()> {
        self.doubles().try_for_each(|output| self.lane.tag(output, 0))
    }
}

/// Tags every double that the runs read: the inputs, and each lane's widened copy of a read-write tensor.
fn tag_inputs(runs: &[BoundRun], tensors: &Tensors, narrows_every_input: bool) -> Result<()> {
    for original in tensors.operands().filter(|operand| operand.role != Role::Output) {
        let depth = u32::from(original.data_type.bytes() <= 2 || narrows_every_input);
        for (index, run) in runs.iter().enumerate() {
            let mut staged = run.inputs.iter().chain(&run.outputs).map(Staged::operand);
            let Some(own) = staged.find(|it| it.name == original.name && it.data_type == DataType::F64) else {
                continue;
            };
            let is_shared = own.address == original.address;
            if index == 0 || !is_shared {
                run.lane.tag(own, depth)?;
            }
            if is_shared {
                // The reference without noise needs every bit.
                tensors.invalidate();
            }
        }
    }
    Ok(())
}

fn allocate_outputs(machine: &Rc<Machine>, piece: &Piece) -> Result<Vec<Buffer>> {
    let mut outputs = Vec::new();
    for tensor in piece.written() {
        outputs.push(fenced(|placement| Buffer::new(machine, tensor, Role::Output, placement, 1))?);
    }
    Ok(outputs)
}

/// Allocates between unmapped pages if the device can. A reference that goes out of bounds on unusual inputs then harms
/// no other memory.
fn fenced<T>(allocate: impl Fn(Placement) -> Result<T>) -> Result<T> {
    allocate(Placement::Front).or_else(|_| allocate(Placement::Padded))
}

/// All the spare memory after a tensor. A write that skips a part of it would neither fault nor be seen.
fn guard_band(operand: &Operand) -> Span {
    let address = operand.span().end();
    Span { address, bytes: operand.allocation.end() - address }
}

/// Clears the tag bits of the doubles that are passed by value, so that they can be read as noisy numbers.
fn clear_tags(piece: &mut Piece, recipe: &mut Recipe) {
    for argument in piece.problem.arguments.iter_mut() {
        if let Argument::Scalar(scalar) = argument
            && scalar.data_type == DataType::F64
            && let Some(number) = scalar.value.as_f64()
        {
            scalar.value = noise::without_tag(number).into();
        }
    }
    for (_, value) in recipe.all_launches_mut().flat_map(|launch| &mut launch.args) {
        clear_tag(value);
    }
    for constant in &mut recipe.constants {
        clear_tag(&mut constant.value);
    }
}

fn clear_tag(value: &mut ArgumentValue) {
    match value {
        ArgumentValue::Number(DataType::F64, bytes) => {
            *bytes = noise::without_tag(bytemuck::pod_read_unaligned(bytes)).to_le_bytes().into();
        }
        ArgumentValue::Struct(members) => {
            for (_, member) in members {
                clear_tag(member);
            }
        }
        _ => {}
    }
}
