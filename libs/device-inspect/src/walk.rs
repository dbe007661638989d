//! The order in which kernels visit a tensor.

use bytemuck::{Pod, Zeroable};
use kernmark_plugin_api::{Axis, Layout, MAX_RANK, Operand};

/// The widest load, in bytes.
const WIDEST_WORD: u64 = 16;

/// The stored elements of a tensor in rising order of address. Mirrors `km::Walk`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Walk {
    pub count: u64,
    rank: u64,
    sizes: [u64; MAX_RANK],
    strides: [u64; MAX_RANK],
}

impl Walk {
    /// Where axes overlap, the walk covers the whole extent.
    pub fn of(layout: &Layout) -> Self {
        Self::along(&storage_axes(layout))
    }

    fn along(axes: &[Axis]) -> Self {
        let count = axes.iter().map(|axis| axis.size).product();
        let mut walk = Self { count, rank: axes.len() as u64, ..Self::zeroed() };
        for (index, axis) in axes.iter().enumerate() {
            walk.sizes[index] = axis.size;
            walk.strides[index] = axis.stride;
        }
        walk
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = Axis> {
        (0..self.rank as usize).map(|axis| Axis { size: self.sizes[axis], stride: self.strides[axis] })
    }

    /// The offset of the element with this index, which is below `count`.
    pub fn offset(&self, index: u64) -> u64 {
        let mut offset = 0;
        let mut rest = index;
        for axis in self.axes() {
            offset += rest % axis.size * axis.stride;
            rest /= axis.size;
        }
        offset
    }

    /// The index of the element at this offset.
    pub fn index(&self, offset: u64) -> u64 {
        let mut index = 0;
        let mut rest = offset;
        for axis in self.axes().rev() {
            index = index * axis.size + rest / axis.stride;
            rest %= axis.stride;
        }
        index
    }
}

fn storage_axes(layout: &Layout) -> Vec<Axis> {
    layout.storage_order().unwrap_or_else(|| vec![Axis { size: layout.extent(), stride: 1 }])
}

/// An operand's elements, grouped into the widest words that hold nothing else. Mirrors `Words` in `inspect.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Words {
    pub address: u64,
    /// The size of a word: a power of two, and at least that of an element.
    pub bytes: u64,
    /// The order of the words. Its sizes and strides count words.
    pub walk: Walk,
}

impl Words {
    pub fn of(operand: &Operand) -> Self {
        let element = operand.data_type.bytes();
        let mut axes = storage_axes(&operand.layout);
        let run = if axes[0].stride == 1 { axes[0].size } else { 1 };
        // A word's size has to divide the address, the contiguous run and every other stride.
        let steps = axes[1..].iter().fold(run, |bits, axis| bits | axis.stride);
        let bytes = element.max(1 << (operand.address | (steps * element) | WIDEST_WORD).trailing_zeros());
        let per_word = bytes / element;
        axes[0].size /= per_word;
        for axis in &mut axes[1..] {
            axis.stride /= per_word;
        }
        Self { address: operand.address, bytes, walk: Walk::along(&axes) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use kernmark_plugin_api::{DataType, Role, Span};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn operand(layout: Layout, address: u64) -> Operand {
        Operand {
            name: "x".into(),
            role: Role::Input,
            data_type: DataType::F16,
            layout,
            address,
            allocation: Span::default(),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn words_cover_the_elements_and_nothing_else(
            axes in proptest::collection::vec((0..9u64, prop_oneof![Just(1), 0..80u64]), 0..4),
            address in 0..9u64,
        ) {
            let (sizes, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            let layout = Layout::new(&sizes, &strides);
            let stored: BTreeSet<_> = match layout.storage_order() {
                Some(_) => layout.offsets().collect(),
                None => (0..layout.extent()).collect(),
            };
            let walk = Walk::of(&layout);
            prop_assert!((0..walk.count).map(|index| walk.offset(index)).eq(stored.iter().copied()));
            prop_assert!(stored.iter().map(|&offset| walk.index(offset)).eq(0..walk.count));

            let words = Words::of(&operand(layout, address * 2));
            let per_word = words.bytes / 2;
            let starts = (0..words.walk.count).map(|index| words.walk.offset(index) * per_word);
            prop_assert!(starts.flat_map(|start| start..start + per_word).eq(stored));
            prop_assert_eq!(words.address % words.bytes, 0);
        }
    }

    #[test]
    fn aligned_columns_are_read_in_the_widest_words() {
        assert_eq!(Words::of(&operand(Layout::new(&[64, 5], &[1, 72]), 256)).bytes, 16);
        assert_eq!(Words::of(&operand(Layout::new(&[64, 5], &[1, 66]), 256)).bytes, 4);
    }
}
