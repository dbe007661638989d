//! An output and its reference, as the kernels read them.

use bytemuck::{Pod, Zeroable};
use kernmark_inspect::{Inspector, Walk, with_header};
use kernmark_plugin_api::{Device, Operand};

/// `output.h` explains the fields.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Output {
    pub got: u64,
    pub expected: u64,
    pub before: u64,
    data_type: u64,
    pub walk: Walk,
    format: [f64; 3],
    pub typical: f64,
}

impl Output {
    pub fn new(got: &Operand, expected: &Operand) -> Self {
        let data_type = got.data_type;
        Self {
            got: got.address,
            expected: expected.address,
            before: 0,
            data_type: data_type.code().into(),
            walk: Walk::of(&got.layout),
            format: [2.0 * data_type.unit_roundoff(), data_type.min_positive(), data_type.range().1],
            typical: 0.0,
        }
    }
}

/// The kernels of a source that uses `output.h`.
pub fn inspector(device: Device, name: &str, source: &str, entries: &[&str]) -> Inspector {
    let source = with_header(include_str!("output.h"), name, source);
    Inspector::new(device, name, &source, entries)
}
