//! A problem as its reference sees it, whole or in pieces.

use std::ops::Range;

use kernmark_expr::Scope;
use kernmark_plugin_api::{Access, Argument, Contents, DataType, DeviceInfo, Problem, Tensor, Values};

use super::table::Split;
use super::{Kernel, Planner, Recipe, Unfit};
use crate::compile::Target;
use crate::error::{Error, Result, bail_input};

/// Pieces start at multiples of this where they can, so that they keep a tensor's alignment and a kernel's tiles.
const ROUND_STEP: u64 = 64;

/// A part of a problem, or all of it, with its floating-point outputs widened.
#[derive(Clone)]
pub struct Piece {
    pub problem: Problem,
    /// The extra outputs that the checks name.
    pub extras: Vec<Tensor>,
    /// Where each tensor starts within the whole tensor, in elements. The problem's tensors come first, then the
    /// extras.
    pub offsets: Vec<u64>,
    /// The type of each of the problem's tensors, before the widening.
    own_types: Vec<DataType>,
}

impl Piece {
    pub fn whole(problem: &Problem) -> Self {
        let mut extras = Vec::new();
        for output in problem.outputs() {
            let Some(check) = problem.check(&output.name) else { continue };
            for name in check.extra_outputs() {
                extras.push(Tensor::new(name, DataType::F64, output.layout.clone(), Access::Write));
            }
        }
        extras.extend(problem.masks_and_scores());
        let own_types = problem.tensors().map(|tensor| tensor.data_type).collect();
        let mut problem = problem.clone();
        for tensor in tensors_mut(&mut problem).filter(|tensor| tensor.access != Access::Read) {
            tensor.data_type = tensor.data_type.widened();
            tensor.contents = Contents::Any;
        }
        Self { own_types, ..Self::with_extras(problem, extras) }
    }

    pub(super) fn with_extras(problem: Problem, extras: Vec<Tensor>) -> Self {
        let own_types = problem.tensors().map(|tensor| tensor.data_type).collect();
        let offsets = vec![0; problem.tensors().count() + extras.len()];
        Self { problem, extras, offsets, own_types }
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.problem.tensors().chain(&self.extras)
    }

    /// The tensors that the reference writes.
    pub fn written(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors().filter(|tensor| tensor.access != Access::Read)
    }

    /// The size of all tensors that the reference writes.
    pub fn bytes(&self) -> u64 {
        self.written().map(Tensor::bytes).sum()
    }

    pub fn plan(&self, kernel: &Kernel, root: &Scope, device: &DeviceInfo, target: &Target) -> Result<Recipe, Unfit> {
        self.plan_for(kernel, &Values::new(), root, device, target)
    }

    /// Plans the reference of the solutions with these tunables, which are those that change the output.
    pub fn plan_for(
        &self,
        kernel: &Kernel,
        output_tunables: &Values,
        root: &Scope,
        device: &DeviceInfo,
        target: &Target,
    ) -> Result<Recipe, Unfit> {
        let mut tunables = kernel.table.default_variant();
        if let Some((name, _)) = output_tunables.iter().find(|(name, _)| tunables.get(name).is_none()) {
            return Err(Unfit::Skipped(format!("it doesn't take `{name}`; add that to its `default`")));
        }
        tunables.merge(output_tunables);
        let mut problem = self.problem.clone();
        if kernel.table.reference {
            if let Some(extra) = self.extras.first() {
                let cause =
                    format!("a kernel doesn't compute `{}`, which the check needs; write a [reference]", extra.name);
                return Err(Error::input(cause).at(&kernel.place).into());
            }
            for (tensor, &own_type) in tensors_mut(&mut problem).zip(&self.own_types) {
                tensor.data_type = own_type;
            }
        }
        let (_solution, recipe) = Planner::new(root, &problem, &self.extras, device, target).plan(kernel, tunables);
        recipe
    }

    /// The part of this piece that covers a range of the split's dim.
    fn narrowed(&self, split: &Split, range: Range<u64>) -> Self {
        let mut piece = self.clone();
        let size = range.end - range.start;
        piece.problem.dims.set(&split.dim, size);
        for (tensor, offset) in tensors_mut(&mut piece.problem).chain(&mut piece.extras).zip(&mut piece.offsets) {
            if let Some(&axis) = split.axes.get(tensor.name.as_str()) {
                *offset += range.start * tensor.layout.strides[axis];
                tensor.layout.sizes[axis] = size;
                if let Some(literal) = tensor.literal_sizes.get_mut(axis) {
                    *literal = size;
                }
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
    problem.arguments.iter_mut().filter_map(|argument| match argument {
        Argument::Tensor(tensor) => Some(tensor),
        _ => None,
    })
}

/// A way to cut a problem into pieces of a bounded size.
pub struct Cut {
    whole: Piece,
    dims: Vec<CutDim>,
}

/// How one dim is cut.
struct CutDim {
    split: Split,
    length: u64,
    piece_length: u64,
}

impl CutDim {
    fn count(&self) -> u64 {
        self.length.div_ceil(self.piece_length)
    }
}

impl Cut {
    /// Halves the pieces until their outputs fit in `room` bytes. Each split goes down to a length of 1 before the next
    /// is used. If even the smallest pieces are too large, they exceed `room`.
    pub fn new(whole: Piece, splits: &[Split], room: u64) -> Result<Self> {
        let mut first_piece = whole.clone();
        let mut dims = Vec::new();
        for split in splits {
            let length = first_piece.length_along(split)?;
            let mut piece_length = length;
            while piece_length > 1 && first_piece.narrowed(split, 0..piece_length).bytes() > room {
                piece_length = halve(piece_length);
            }
            if piece_length < length {
                first_piece = first_piece.narrowed(split, 0..piece_length);
                dims.push(CutDim { split: split.clone(), length, piece_length });
            }
        }
        Ok(Self { whole, dims })
    }

    pub fn count(&self) -> u64 {
        self.dims.iter().map(CutDim::count).product()
    }

    /// The last dim varies fastest with the index.
    pub fn piece(&self, mut index: u64) -> Piece {
        let mut piece = self.whole.clone();
        for dim in self.dims.iter().rev() {
            let start = index % dim.count() * dim.piece_length;
            let end = (start + dim.piece_length).min(dim.length);
            piece = piece.narrowed(&dim.split, start..end);
            index /= dim.count();
        }
        piece
    }
}

fn halve(length: u64) -> u64 {
    if length >= 2 * ROUND_STEP { length / 2 / ROUND_STEP * ROUND_STEP } else { length.div_ceil(2) }
}
