//! Reading tensors on the host.

use kernmark_plugin_api::{Device, Layout, Operand, Result};

/// Reads an operand's memory from its first element to its last.
pub fn read_span(device: &Device, operand: &Operand) -> Result<Vec<u8>> {
    match operand.span().bytes {
        0 => Ok(Vec::new()),
        bytes => device.read(operand.address, bytes as usize),
    }
}

/// Packs a tensor's elements without gaps, with the last axis varying fastest.
pub fn in_logical_order(memory: &[u8], layout: &Layout, element_bytes: u64) -> Vec<u8> {
    let (mut sizes, mut strides): (Vec<_>, Vec<_>) =
        layout.axes().filter(|axis| axis.size != 1).map(|axis| (axis.size, axis.stride)).unzip();
    let size = sizes.pop().unwrap_or(1);
    let stride = strides.pop().unwrap_or(1);
    // A packed last axis is copied in one run.
    let runs = if stride == 1 { size.min(1) } else { size };
    let run_bytes = if stride == 1 { size * element_bytes } else { element_bytes };
    let mut elements = Vec::with_capacity((layout.count() * element_bytes) as usize);
    for row in Layout::new(&sizes, &strides).offsets() {
        for start in (0..runs).map(|index| (row + index * stride) * element_bytes) {
            elements.extend_from_slice(&memory[start as usize..][..run_bytes as usize]);
        }
    }
    elements
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn logical_order_is_that_of_the_offsets(axes in proptest::collection::vec((0..4u64, 0..6u64), 0..4)) {
            let (sizes, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            let layout = Layout::new(&sizes, &strides);
            let memory: Vec<_> = (0..layout.extent()).flat_map(u64::to_le_bytes).collect();
            let expected: Vec<_> = layout.offsets().flat_map(u64::to_le_bytes).collect();
            prop_assert_eq!(in_logical_order(&memory, &layout, 8), expected);
        }
    }
}
