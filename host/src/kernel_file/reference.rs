//! A problem as its reference sees it, whole or in pieces.

use std::ops::Range;

use kernmark_expr::Scope;
use kernmark_plugin_api::{Access, Argument, Check, Contents, DataType, DeviceInfo, Problem, Tensor, Values};

use super::{Kernel, Planner, Recipe, Split, Unfit};
use crate::compile::Target;
use crate::error::{Result, bail_input};

/// Pieces start at multiples of this where they can, so that they keep a tensor's alignment and a kernel's tiles.
const ROUND_STEP: u64 = 64;

/// Part of a problem, with its floating-point outputs widened.
#[derive(Clone)]
pub struct Piece {
    pub problem: Problem,
    /// The extra outputs that the checks name.
    pub extras: Vec<Tensor>,
    /// Where each tensor starts in the whole one, in elements: the problem's, then the extras.
    pub offsets: Vec<u64>,
}

impl Piece {
    pub fn whole(problem: &Problem) -> Self {
        let extras = problem.outputs().flat_map(|output| {
            let names = problem.check(&output.name).into_iter().flat_map(Check::extra_outputs);
            names.map(|name| Tensor::new(name, DataType::F64, output.layout.clone(), Access::Write))
        });
        let (mut problem, extras): (_, Vec<_>) = (problem.clone(), extras.collect());
        for tensor in tensors_mut(&mut problem).filter(|tensor| tensor.access != Access::Read) {
            (tensor.data_type, tensor.contents) = (tensor.data_type.widened(), Contents::Any);
        }
        Self { offsets: vec![0; problem.tensors().count() + extras.len()], problem, extras }
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.problem.tensors().chain(&self.extras)
    }

    /// What the reference writes.
    pub fn written(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors().filter(|tensor| tensor.access != Access::Read)
    }

    pub fn bytes(&self) -> u64 {
        self.written().map(Tensor::bytes).sum()
    }

    pub fn plan(&self, kernel: &Kernel, root: &Scope, device: &DeviceInfo, target: &Target) -> Result<Recipe, Unfit> {
        Planner::new(root, &self.problem, &self.extras, device, target).plan(kernel, Values::new()).1
    }

    fn narrowed(&self, split: &Split, range: Range<u64>) -> Self {
        let (mut piece, size) = (self.clone(), range.end - range.start);
        piece.problem.dims.set(&split.dim, size);
        for (tensor, offset) in tensors_mut(&mut piece.problem).chain(&mut piece.extras).zip(&mut piece.offsets) {
            if let Some(&axis) = split.axes.get(tensor.name.as_str()) {
                *offset += range.start * tensor.layout.strides[axis];
                tensor.layout.sizes[axis] = size;
                tensor.literal_sizes.get_mut(axis).into_iter().for_each(|literal| *literal = size);
            }
        }
        piece
    }

    /// The size of the dim that a split cuts.
    fn length_along(&self, split: &Split) -> Result<u64> {
        let Some(length) = self.problem.dims.unsigned(&split.dim) else {
            bail_input!("`split`: `{}` is no dim", split.dim)
        };
        for tensor in self.tensors() {
            match split.axes.get(tensor.name.as_str()) {
                None if tensor.access == Access::Read => {}
                Some(&axis) if tensor.layout.sizes.get(axis) == Some(&length) => {}
                _ => bail_input!("`split`: give the axis of `{}` that is as long as `{}`", tensor.name, split.dim),
            }
        }
        Ok(length)
    }
}

fn tensors_mut(problem: &mut Problem) -> impl Iterator<Item = &mut Tensor> {
    problem
        .arguments
        .iter_mut()
        .filter_map(|argument| if let Argument::Tensor(tensor) = argument { Some(tensor) } else { None })
}

/// A way to cut a problem into pieces of a bounded size.
pub struct Cut {
    whole: Piece,
    /// Each split with its dim's length, and a piece's.
    steps: Vec<(Split, u64, u64)>,
}

impl Cut {
    /// Uses the splits in turn, each down to 1 before the next. The pieces exceed `room` if none smaller can be had.
    pub fn new(whole: Piece, splits: &[Split], room: u64) -> Result<Self> {
        let (mut first, mut steps) = (whole.clone(), Vec::new());
        for split in splits {
            let length = first.length_along(split)?;
            let mut step = length;
            while step > 1 && first.narrowed(split, 0..step).bytes() > room {
                step = if step >= 2 * ROUND_STEP { step / 2 / ROUND_STEP * ROUND_STEP } else { step.div_ceil(2) };
            }
            if step < length {
                first = first.narrowed(split, 0..step);
                steps.push((split.clone(), length, step));
            }
        }
        Ok(Self { whole, steps })
    }

    pub fn count(&self) -> u64 {
        self.steps.iter().map(|(_, length, step)| length.div_ceil(*step)).product()
    }

    pub fn piece(&self, mut index: u64) -> Piece {
        self.steps.iter().rev().fold(self.whole.clone(), |piece, (split, length, step)| {
            let count = length.div_ceil(*step);
            let start = index % count * step;
            index /= count;
            piece.narrowed(split, start..(start + step).min(*length))
        })
    }
}
