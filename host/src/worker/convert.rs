//! Copies one tensor to another on the device, or sets its elements, with `kernels/host/convert.cu`.

use bytemuck::{Pod, Zeroable, bytes_of};
use kernmark_plugin_api::{LaunchShape, MAX_RANK, Operand};

use super::machine::Machine;
use crate::error::Result;

/// The file under `kernels/host`, and its entries.
pub const PROGRAM: (&str, &[&str]) = ("convert.cu", &["kernmark_convert", "kernmark_set"]);

/// The layout of `km::Walk`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Walk {
    count: u64,
    rank: u64,
    sizes: [u64; MAX_RANK],
    strides: [u64; MAX_RANK],
}

impl Walk {
    /// Each axis is a size and a stride. The first one varies fastest.
    fn along(axes: impl Iterator<Item = (u64, u64)>) -> Self {
        let mut walk = Self { count: 1, rank: 1, ..Self::zeroed() };
        for (axis, (size, stride)) in axes.enumerate() {
            walk.count *= size;
            walk.rank = axis as u64 + 1;
            walk.sizes[axis] = size;
            walk.strides[axis] = stride;
        }
        walk
    }

    fn launch_shape(&self) -> LaunchShape {
        LaunchShape::linear(self.count.div_ceil(1 << 12).min(4096) as u32, 128)
    }
}

/// The tensors have the same sizes, and either the same type or two floating-point types. Gaps stay as they are.
pub fn copy(machine: &Machine, to: &Operand, from: &Operand) -> Result<()> {
    let mut axes: Vec<_> = (0..to.layout.sizes.len()).collect();
    axes.sort_by_key(|&axis| to.layout.strides[axis]);
    let walk =
        |operand: &Operand| Walk::along(axes.iter().map(|&axis| (to.layout.sizes[axis], operand.layout.strides[axis])));
    let to_walk = walk(to);
    let from_walk = walk(from);
    let parameters: [&[u8]; 6] = [
        &to.address.to_le_bytes(),
        &to.data_type.code().to_le_bytes(),
        bytes_of(&to_walk),
        &from.address.to_le_bytes(),
        &from.data_type.code().to_le_bytes(),
        bytes_of(&from_walk),
    ];
    machine.converter()?[0].launch(to_walk.launch_shape(), &parameters)
}

/// Sets every element of a floating-point tensor. Gaps stay as they are.
pub fn set(machine: &Machine, to: &Operand, value: f32) -> Result<()> {
    let mut axes: Vec<_> = to.layout.axes().map(|axis| (axis.size, axis.stride)).collect();
    axes.sort_by_key(|&(_, stride)| stride);
    let walk = Walk::along(axes.into_iter());
    let parameters: [&[u8]; 4] =
        [&to.address.to_le_bytes(), &to.data_type.code().to_le_bytes(), bytes_of(&walk), &value.to_le_bytes()];
    machine.converter()?[1].launch(walk.launch_shape(), &parameters)
}
