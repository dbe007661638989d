//! A reference that is built with rounding noise, and the memory for its runs.
//!
//! A plain reference leaves most of a GPU idle, so several runs go side by side, each in a lane of its own.

use std::rc::Rc;

use bytemuck::bytes_of;
use kernmark_plugin_api::{Argument, DataType, Inputs, LaunchShape, Operand, Placement, Problem, Role, Span};

use super::calls::{self, Calls};
use super::inputs::Generator;
use super::machine::{Kernels, Machine};
use super::reference::Reference;
use super::tensors::{Placed, Tensors};
use crate::compile::noise::{self, Settings};
use crate::error::Result;
use crate::kernel_file::{Code, Passed, Piece, Recipe};

/// What follows each tensor. It is NaN in every floating-point type that a reference is likely to read.
const BAND_BYTE: u8 = 0xff;
const BAND_BYTES: u64 = 4096;
/// There are no more lanes than have outputs of this size together. Larger outputs keep a GPU busy by themselves.
const MAX_LANE_BYTES: u64 = 256 << 20;
/// A GPU maps a tensor between unmapped pages in units of this size.
const PAGE_BYTES: u64 = 2 << 20;

pub struct NoisyProgram {
    machine: Rc<Machine>,
    pub piece: Piece,
    recipe: Recipe,
    inputs: Option<Rc<Tensors>>,
    /// There is at least one.
    lanes: Vec<Lane>,
}

struct Lane {
    /// The reference's own, then those of `kernmark_noise.h`.
    kernels: Kernels,
    /// Allocated at the first run.
    outputs: Vec<Placed>,
}

impl NoisyProgram {
    pub const MAX_LANES: usize = 24;

    /// The recipe is that of a source. The error is a warning.
    pub fn build(machine: &Rc<Machine>, mut piece: Piece, mut recipe: Recipe) -> Result<Self, String> {
        let unit = recipe.unit().ok_or("the reference has no source")?.clone();
        clear_tags(&mut piece, &mut recipe);
        // That would be done on the device's own stream, so `bind` does it beforehand.
        recipe.zero_workspace = false;
        let kernels = noise::build(&unit, |unit| {
            recipe.code = Code::Source(unit);
            let kernels = machine.load(&recipe.code)?;
            calls::admit(&kernels, &recipe).map(|()| kernels)
        })?;
        let lanes = vec![Lane { kernels, outputs: Vec::new() }];
        Ok(Self { machine: machine.clone(), piece, recipe, inputs: None, lanes })
    }

    /// Frees its memory, and says whether it had any.
    pub fn evict(&mut self) -> bool {
        self.lanes.truncate(1);
        self.lanes[0].outputs.clear();
        self.inputs.take().is_some()
    }

    /// Its own copy of the problem's tensors.
    pub fn inputs(&mut self, generator: &Rc<Generator>, problem: &Rc<Problem>, seed: u64) -> Result<Rc<Tensors>> {
        if let Some(tensors) = &self.inputs {
            return Ok(tensors.clone());
        }
        let tensors = fenced(|placement| Tensors::new(&self.machine, generator, problem, seed, (placement, 1)))?;
        tensors.operands().try_for_each(|operand| self.machine.fill(band(operand), BAND_BYTE))?;
        Ok(self.inputs.insert(Rc::new(tensors)).clone())
    }

    /// The outputs of the first few of these runs. `None` if the reference has written past the end of one.
    pub fn run(&mut self, tensors: &Tensors, inputs: Inputs, runs: &[Settings]) -> Result<Option<Vec<Vec<Operand>>>> {
        self.open_lanes(runs.len())?;
        let Self { machine, lanes, .. } = &*self;
        let lanes = &lanes[..lanes.len().min(runs.len())];
        let narrows_every_input = runs.iter().any(Settings::narrows_every_input);
        tensors.load(Role::Input, inputs)?;
        let bind = |(lane, settings)| self.bind(lane, tensors, inputs, settings);
        let bound = lanes.iter().zip(runs).map(bind).collect::<Result<Vec<_>>>()?;
        // The lanes' streams wait neither for the device's own nor for each other.
        machine.backend.synchronize()?;
        for original in
            tensors.operands().filter(|operand| operand.role != Role::Output && operand.data_type.is_float())
        {
            let depth = u32::from(original.data_type.bytes() <= 2 || narrows_every_input);
            for lane in lanes {
                lane.outputs().filter(|output| output.name == original.name).try_for_each(|it| lane.tag(it, depth))?;
            }
            if original.role == Role::Input && original.data_type == DataType::F64 {
                lanes[0].tag(original, depth)?;
                // The reference without noise needs every bit.
                tensors.distrust();
            }
        }
        machine.backend.synchronize()?;
        bound.iter().try_for_each(|(calls, _own)| calls.enqueue_all(machine))?;
        machine.backend.synchronize()?;
        for lane in lanes {
            lane.outputs().filter(|output| output.data_type == DataType::F64).try_for_each(|it| lane.tag(it, 0))?;
        }
        machine.backend.synchronize()?;
        let has_strayed = self.has_strayed(&lanes[0])?;
        Ok((!has_strayed).then(|| lanes.iter().map(|lane| lane.outputs().cloned().collect()).collect()))
    }

    /// Lanes only save time, so they leave most of the free memory to what can't be done without.
    fn most_lanes(&self) -> Result<usize> {
        let lane_bytes: u64 = self.piece.written().map(|output| output.bytes().next_multiple_of(PAGE_BYTES)).sum();
        let room = MAX_LANE_BYTES.min(self.machine.free_memory()? / 4);
        Ok((room / lane_bytes.max(1)) as usize)
    }

    fn open_lanes(&mut self, wanted: usize) -> Result<()> {
        let wanted = if wanted > self.lanes.len() { wanted.min(self.most_lanes()?) } else { wanted };
        while self.lanes.len() < wanted
            && let Some(kernels) = self.machine.load_on_own_stream(&self.recipe.code)?
        {
            calls::admit(&kernels, &self.recipe)?;
            self.lanes.push(Lane { kernels, outputs: Vec::new() });
        }
        for lane in self.lanes.iter_mut().filter(|lane| lane.outputs.is_empty()) {
            let place = |tensor| fenced(|placement| Placed::new(&self.machine, tensor, Role::Output, placement, 1));
            lane.outputs = self.piece.written().map(place).collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// Readies a lane for one run. The workspace and the buffers have to outlive it.
    fn bind(
        &self,
        lane: &Lane,
        tensors: &Tensors,
        inputs: Inputs,
        settings: &Settings,
    ) -> Result<(Calls, Vec<Placed>)> {
        let machine = &self.machine;
        lane.configure(settings)?;
        let mut operands = Reference::prepare(machine, &self.piece, inputs, tensors, &lane.outputs)?;
        lane.outputs().try_for_each(|output| machine.fill(band(output), BAND_BYTE))?;
        let own = Reference::own_buffers(machine, &self.recipe)?;
        own.iter().try_for_each(|placed| machine.fill(placed.operand.span(), 0))?;
        operands.extend(own.iter().map(|placed| placed.operand.clone()));
        Ok((Calls::bind(machine, &lane.kernels, &self.recipe, &self.piece.problem, &operands)?, own))
    }

    fn has_strayed(&self, lane: &Lane) -> Result<bool> {
        for band in lane.outputs().map(band) {
            let mut bytes = vec![0; band.bytes as usize];
            self.machine.read(band.address, &mut bytes)?;
            if bytes.iter().any(|&byte| byte != BAND_BYTE) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Lane {
    fn outputs(&self) -> impl Iterator<Item = &Operand> {
        self.outputs.iter().map(|placed| &placed.operand)
    }

    fn configure(&self, settings: &Settings) -> Result<()> {
        self.kernels[self.kernels.len() - 2].launch(LaunchShape::linear(1, 1), &[bytes_of(settings)])
    }

    fn tag(&self, operand: &Operand, depth: u32) -> Result<()> {
        let count = operand.layout.extent();
        let shape = LaunchShape::linear(count.div_ceil(1 << 12).min(1024) as u32, 128);
        let parameters: [&[u8]; 3] = [&operand.address.to_le_bytes(), &count.to_le_bytes(), &depth.to_le_bytes()];
        self.kernels[self.kernels.len() - 1].launch(shape, &parameters)
    }
}

/// Against unmapped pages, a reference that strays on strange inputs harms nothing else. Not every device can map them.
fn fenced<T>(allocate: impl Fn(Placement) -> Result<T>) -> Result<T> {
    allocate(Placement::Front).or_else(|_| allocate(Placement::Padded))
}

/// The spare memory right after a tensor.
fn band(operand: &Operand) -> Span {
    let address = operand.span().end();
    Span { address, bytes: (operand.allocation.end() - address).min(BAND_BYTES) }
}

/// Makes the doubles that are passed by value fit to be read as noisy numbers.
fn clear_tags(piece: &mut Piece, recipe: &mut Recipe) {
    for argument in piece.problem.arguments.iter_mut() {
        if let Argument::Scalar(scalar) = argument
            && let Some(number) = scalar.value.as_f64().filter(|_| scalar.data_type == DataType::F64)
        {
            scalar.value = noise::without_tag(number).into();
        }
    }
    let launches = [&mut recipe.set_up, &mut recipe.launches, &mut recipe.clean_up].into_iter().flatten();
    for (_, passed) in launches.flat_map(|launch| &mut launch.args) {
        if let Passed::Number(DataType::F64, bytes) = passed {
            *bytes = noise::without_tag(bytemuck::pod_read_unaligned(bytes)).to_le_bytes().into();
        }
    }
}
