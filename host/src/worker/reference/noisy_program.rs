//! A reference that is built with rounding noise, and the memory for its runs.
//!
//! A plain reference leaves most of a GPU idle, so several runs go side by side. Each has a lane: its own stream, its
//! own copy of the kernels, and its own outputs.

use std::rc::Rc;

use bytemuck::bytes_of;
use kernmark_plugin_api::{Argument, DataType, Inputs, LaunchShape, Operand, Placement, Role, Span};

use super::{prepare_operands, private_buffers};
use crate::compile::noise::{self, Settings};
use crate::error::Result;
use crate::kernel_file::{ArgumentValue, Code, Piece, Recipe};
use crate::worker::bound_recipe::{BoundRecipe, prepare_kernels};
use crate::worker::machine::{Kernels, Machine};
use crate::worker::tensors::{Buffer, InputSource, Tensors};

/// Fills the guard band after each tensor. It is NaN in every floating-point type that a reference is likely to read.
const GUARD_BYTE: u8 = 0xff;
const GUARD_BAND_BYTES: u64 = 4096;
/// The limit on the outputs of all lanes together. Larger outputs keep a GPU busy by themselves.
const MAX_LANE_BYTES: u64 = 256 << 20;
/// A GPU maps a tensor between unmapped pages in units of this size.
const PAGE_BYTES: u64 = 2 << 20;

pub struct NoisyProgram {
    machine: Rc<Machine>,
    pub piece: Piece,
    recipe: Recipe,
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

/// One lane's launches, and the workspace and buffers that have to outlive them.
struct BoundRun {
    recipe: BoundRecipe,
    _private: Vec<Buffer>,
}

impl NoisyProgram {
    pub const MAX_LANES: usize = 24;

    /// The recipe must have a source. The error is a warning for the user.
    pub fn build(machine: &Rc<Machine>, mut piece: Piece, mut recipe: Recipe) -> Result<Self, String> {
        let unit = recipe.unit().ok_or("the reference has no source")?.clone();
        clear_tags(&mut piece, &mut recipe);
        // The workspace would be zeroed on the device's own stream, so `bind` zeroes it beforehand.
        recipe.zero_workspace = false;
        let kernels = noise::build(&unit, |unit| {
            recipe.code = Code::Source(unit);
            let kernels = machine.load(&recipe.code)?;
            prepare_kernels(&kernels, &recipe)?;
            Ok(kernels)
        })?;
        let lanes = vec![Lane { kernels, outputs: Vec::new() }];
        Ok(Self { machine: machine.clone(), piece, recipe, tensors: None, lanes })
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
        let machine = &self.machine;
        let lanes = &self.lanes[..self.lanes.len().min(runs.len())];
        tensors.load(Role::Input, inputs)?;
        let mut bound_runs = Vec::new();
        for (lane, settings) in lanes.iter().zip(runs) {
            bound_runs.push(self.bind(lane, tensors, inputs, settings)?);
        }

        // The lanes' streams wait neither for the device's own stream nor for each other.
        machine.backend.synchronize()?;
        tag_inputs(lanes, tensors, runs.iter().any(Settings::narrows_every_input))?;
        machine.backend.synchronize()?;
        for run in &bound_runs {
            run.recipe.enqueue_all_phases(machine)?;
        }
        machine.backend.synchronize()?;
        for lane in lanes {
            lane.untag_outputs()?;
        }
        machine.backend.synchronize()?;

        if self.has_written_out_of_bounds(&lanes[0])? {
            return Ok(None);
        }
        Ok(Some(lanes.iter().map(|lane| lane.outputs().cloned().collect()).collect()))
    }

    /// Lanes only save time, so they leave most of the free memory to more important uses.
    fn max_lanes(&self) -> Result<usize> {
        let lane_bytes: u64 = self.piece.written().map(|output| output.bytes().next_multiple_of(PAGE_BYTES)).sum();
        let room = MAX_LANE_BYTES.min(self.machine.free_memory()? / 4);
        Ok((room / lane_bytes.max(1)) as usize)
    }

    fn open_lanes(&mut self, mut wanted: usize) -> Result<()> {
        if wanted > self.lanes.len() {
            wanted = wanted.min(self.max_lanes()?);
        }
        while self.lanes.len() < wanted
            && let Some(kernels) = self.machine.load_on_own_stream(&self.recipe.code)?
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
    fn bind(&self, lane: &Lane, tensors: &Tensors, inputs: Inputs, settings: &Settings) -> Result<BoundRun> {
        let machine = &self.machine;
        lane.configure(settings)?;
        let mut operands = prepare_operands(machine, &self.piece, inputs, tensors, &lane.outputs)?;
        for output in lane.outputs() {
            machine.fill(guard_band(output), GUARD_BYTE)?;
        }
        let private = private_buffers(machine, &self.recipe)?;
        for buffer in &private {
            machine.fill(buffer.operand.span(), 0)?;
            operands.push(buffer.operand.clone());
        }
        let recipe = BoundRecipe::new(machine, &lane.kernels, &self.recipe, &self.piece.problem, &operands)?;
        Ok(BoundRun { recipe, _private: private })
    }

    fn has_written_out_of_bounds(&self, lane: &Lane) -> Result<bool> {
        for band in lane.outputs().map(guard_band) {
            let mut bytes = vec![0; band.bytes as usize];
            self.machine.read(band.address, &mut bytes)?;
            if bytes.iter().any(|&byte| byte != GUARD_BYTE) {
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

    fn untag_outputs(&self) -> Result<()> {
        for output in self.outputs().filter(|output| output.data_type == DataType::F64) {
            self.tag(output, 0)?;
        }
        Ok(())
    }
}

/// Tags every double that the runs read: the inputs, and each lane's widened copy of a read-write tensor.
fn tag_inputs(lanes: &[Lane], tensors: &Tensors, narrows_every_input: bool) -> Result<()> {
    for original in tensors.operands() {
        if original.role == Role::Output || !original.data_type.is_float() {
            continue;
        }
        let depth = u32::from(original.data_type.bytes() <= 2 || narrows_every_input);
        for lane in lanes {
            for copy in lane.outputs().filter(|output| output.name == original.name) {
                lane.tag(copy, depth)?;
            }
        }
        if original.role == Role::Input && original.data_type == DataType::F64 {
            lanes[0].tag(original, depth)?;
            // The reference without noise needs every bit.
            tensors.invalidate();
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

/// The spare memory right after a tensor.
fn guard_band(operand: &Operand) -> Span {
    let address = operand.span().end();
    Span { address, bytes: (operand.allocation.end() - address).min(GUARD_BAND_BYTES) }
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
    for launch in recipe.set_up.iter_mut().chain(&mut recipe.launches).chain(&mut recipe.clean_up) {
        for (_, argument) in &mut launch.args {
            if let ArgumentValue::Number(DataType::F64, bytes) = argument {
                *bytes = noise::without_tag(bytemuck::pod_read_unaligned(bytes)).to_le_bytes().into();
            }
        }
    }
}
