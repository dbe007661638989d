//! What each input holds in each set of inputs, and the kernel that writes it there.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of};
use kernmark_plugin_api::{Access, Axis, Contents, Draw, Inputs, LaunchShape, MAX_RANK, Pattern, Problem, Tensor};

use super::machine::{Kernels, Machine};
use crate::error::Result;
use crate::hash::digest;

pub const PROGRAM: (&str, &[&str]) = ("generate.cu", &["kernmark_generate"]);

/// The peaks that a row of a peaked draw has by chance, and the most that they are of its elements.
const PEAKS_IN_ROW: f64 = 16.0;
const MAX_PEAK_SHARE: f64 = 0.125;

/// As in `generate.cu`.
enum Mode {
    Uniform,
    Integers,
    Normal,
    Exponents,
    Constant,
    SmallIntegers,
    Copy,
    /// The patterns follow, in their order.
    Pattern,
}

/// As in `generate.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Peaks {
    range: [f64; 2],
    share: f64,
    last_slice: [u64; 2],
}

/// The contents of one tensor. `generate.cu` explains the fields.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Fill {
    count: u64,
    rank: u64,
    sizes: [u64; MAX_RANK],
    strides: [u64; MAX_RANK],
    seed: u64,
    parameters: [f64; 2],
    density: f64,
    factor: f64,
    peaks: Peaks,
    fastest: [u64; 2],
    offsets: [u64; 2],
    mode: u32,
    data_type: u32,
    widen: u64,
    source: u64,
}

impl PartialEq for Fill {
    /// By bytes, since a constant may be NaN.
    fn eq(&self, other: &Self) -> bool {
        bytes_of(self) == bytes_of(other)
    }
}

impl Fill {
    /// `source` is where the tensor's data lies on the device, if it has any.
    pub fn new(problem: &Problem, tensor: &Tensor, inputs: Inputs, seed: u64, source: u64) -> Self {
        let (data_type, extent) = (tensor.data_type, tensor.layout.extent());
        let check = problem.checks.iter().find(|check| check.factors.contains(&tensor.name));
        let is_signed = data_type.range().0 < 0.0;
        let draw = Draw::of(inputs);
        let variation = draw.and_then(|draw| draw.variation(problem, tensor));
        let mut density = 1.0;
        let (mode, parameters) = match (check, inputs) {
            (Some(check), Inputs::Sparse(terms_left)) => {
                let share = f64::from(terms_left) / check.terms.unwrap_or(1).max(1) as f64;
                density = share.powf(1.0 / check.factors.len() as f64);
                mode_of(&Contents::Any, tensor)
            }
            (Some(_), Inputs::SmallIntegers) => (Mode::SmallIntegers as u32, [if is_signed { -1.0 } else { 1.0 }, 0.0]),
            _ => mode_of(variation.as_ref().map_or(&tensor.contents, |variation| &variation.contents), tensor),
        };
        let is_random = mode < Mode::Constant as u32 || mode == Mode::SmallIntegers as u32;
        let seed = if is_random { u128::from_le_bytes(digest(&(seed, &tensor.name, inputs))) as u64 } else { 0 };

        let mut fill = Self { seed, parameters, density, mode, source, data_type: data_type.code(), ..Self::zeroed() };
        fill.factor = 1.0;
        // Where axes overlap, every place between the first element and the last is filled.
        let walk = tensor.layout.storage_order().unwrap_or_else(|| vec![Axis { size: extent, stride: 1 }]);
        (fill.count, fill.rank, fill.offsets) =
            (walk.iter().map(|axis| axis.size).product(), walk.len() as u64, [0, extent]);
        for (index, axis) in walk.iter().enumerate() {
            (fill.sizes[index], fill.strides[index]) = (axis.size, axis.stride);
        }
        let mut axes: Vec<_> = tensor.layout.axes().filter(|axis| axis.stride > 0).collect();
        axes.sort_by_key(|axis| (axis.stride, axis.size));
        fill.fastest = [0, 1].map(|index| axes.get(index).map_or(1, |axis| axis.size.max(1)));
        if let Some((low, high)) = variation.and_then(|variation| variation.peaks) {
            fill.peaks.range = [low, high];
            match Draw::last_row_axis(tensor).filter(|_| draw == Some(Draw::LastRow)) {
                Some(axis) => fill.peaks.last_slice = [axis.stride, axis.size],
                None => fill.peaks.share = (PEAKS_IN_ROW / fill.fastest[0] as f64).min(MAX_PEAK_SHARE),
            }
        }
        fill
    }

    /// With each element multiplied. Integers are rounded away from zero.
    pub fn scaled(self, factor: f64) -> Self {
        Self { factor, ..self }
    }

    /// Only the elements at these offsets, as a reference gets them.
    pub fn widened(self, offsets: Range<u64>, tensor: &Tensor) -> Self {
        Self { offsets: [offsets.start, offsets.end], widen: tensor.data_type.is_float().into(), ..self }
    }
}

/// Whether every draw gives a tensor the same contents.
pub fn is_fixed(tensor: &Tensor) -> bool {
    matches!(tensor.contents, Contents::Constant(_) | Contents::Pattern(_) | Contents::Data(_))
}

/// Whether that holds for every input of a problem.
pub fn are_fixed(problem: &Problem) -> bool {
    problem.tensors().filter(|tensor| tensor.access != Access::Write).all(is_fixed)
}

fn mode_of(contents: &Contents, tensor: &Tensor) -> (u32, [f64; 2]) {
    let (mode, parameters) = match *contents {
        Contents::Any if tensor.data_type.is_float() => (Mode::Uniform, [-1.0, 1.0]),
        Contents::Any => (Mode::Integers, [tensor.data_type.range().0.max(-128.0), 127.0]),
        Contents::Uniform(low, high) => (Mode::Uniform, [low, high]),
        Contents::Integers(low, high) => (Mode::Integers, [low as f64, high as f64]),
        Contents::Normal(mean, deviation) => (Mode::Normal, [mean, deviation]),
        Contents::Exponents(low, high) => (Mode::Exponents, [low.into(), high.into()]),
        Contents::Constant(ref value) => (Mode::Constant, [value.as_f64().unwrap_or(f64::NAN), 0.0]),
        Contents::Data(_) => (Mode::Copy, [0.0; 2]),
        Contents::Pattern(pattern) => {
            return (Mode::Pattern as u32 + (pattern as u32 - Pattern::Index as u32), [0.0; 2]);
        }
    };
    (mode as u32, parameters)
}

pub struct Generator {
    kernels: Kernels,
    threads: u32,
    max_blocks: u64,
}

impl Generator {
    pub fn load(machine: &Machine) -> Result<Self> {
        let device = machine.backend.info();
        // An emulated thread is costly, and does the same work however many there are.
        let threads = if device.backend == "cpu" { 1 } else { 256 };
        Ok(Self { kernels: machine.load_own(PROGRAM)?, threads, max_blocks: device.compute_units * 8 })
    }

    pub fn write(&self, address: u64, fill: &Fill) -> Result<()> {
        let blocks = fill.count.div_ceil(1024).min(self.max_blocks) as u32;
        self.kernels[0].launch(LaunchShape::linear(blocks, self.threads), &[&address.to_le_bytes(), bytes_of(fill)])
    }
}
