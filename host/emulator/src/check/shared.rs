//! One core's shared arrays, with a history for each of their cells.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::history::{History, Summary};
use crate::MAX_SHARED;
use crate::finding::Place;
use crate::layout::{GAP_BEFORE, Layout, SPACING};

pub const MAX_CELL_BYTES: usize = 16;
/// The `cell_shift` of an array that has no cells yet.
const UNUSED: u32 = MAX_CELL_BYTES.ilog2() + 1;

/// Repeated, these bytes make a NaN or -1, a huge number and a huge negative number. Sums, maxima and minima each
/// propagate one of them.
const POISON: [u8; 3] = [0xff, 0x7f, 0xfe];
const WORD_BYTES: usize = 4;

pub struct Array {
    /// `None` for the dynamic shared memory.
    name: Option<Arc<str>>,
    address: usize,
    pub bytes: usize,
    /// The base-2 logarithm of a cell's size. Cells are as large as possible while no access has touched only part of
    /// one.
    cell_shift: u32,
    pub histories: Vec<History>,
    pub summaries: Vec<Summary>,
}

impl Array {
    fn new(name: Option<Arc<str>>, address: usize, bytes: usize) -> Self {
        Self { name, address, bytes, cell_shift: UNUSED, histories: Vec::new(), summaries: Vec::new() }
    }

    pub fn offset_of(&self, address: usize) -> isize {
        address.wrapping_sub(self.address) as isize
    }

    pub fn place(&self, offset: isize) -> Place {
        Place { array: self.name.clone(), offset }
    }

    /// The summary of the cell that consists of exactly these bytes, if there is one.
    #[inline(always)]
    pub fn summary(&mut self, address: usize, bytes: usize) -> Option<&mut Summary> {
        let offset = address.wrapping_sub(self.address);
        let is_cell = bytes == 1 << self.cell_shift && offset & bytes.wrapping_sub(1) == 0;
        if is_cell { self.summaries.get_mut(offset >> self.cell_shift) } else { None }
    }

    /// The cells that make up these bytes, or `None` if they aren't all in the array.
    pub fn cells(&mut self, offset: isize, bytes: usize) -> Option<Range<usize>> {
        let start = usize::try_from(offset).ok()?;
        let end = start.checked_add(bytes).filter(|&end| end <= self.bytes)?;
        let shift = (start | end | MAX_CELL_BYTES).trailing_zeros();
        if shift < self.cell_shift {
            self.split_cells(shift);
        }
        Some(start >> self.cell_shift..end >> self.cell_shift)
    }

    /// Splits the cells into smaller ones. Each inherits the history of the cell that it was part of.
    #[cold]
    fn split_cells(&mut self, shift: u32) {
        let wholes = (0..self.bytes >> shift).map(|cell| cell >> (self.cell_shift - shift));
        self.histories = wholes.clone().map(|cell| self.histories.get(cell).copied().unwrap_or_default()).collect();
        self.summaries = wholes.map(|cell| self.summaries.get(cell).copied().unwrap_or_default()).collect();
        self.cell_shift = shift;
    }

    /// The offsets of a cell's bytes.
    pub fn range(&self, cell: usize) -> Range<usize> {
        cell << self.cell_shift..(cell + 1) << self.cell_shift
    }

    /// What a cell's bytes hold.
    pub fn value(&self, range: Range<usize>) -> [u8; MAX_CELL_BYTES] {
        // SAFETY: the array is this core's own, and no kernel runs on the core while the slice lives.
        let contents = unsafe { std::slice::from_raw_parts(self.address as *const u8, self.bytes) };
        let mut value = [0; MAX_CELL_BYTES];
        value[..range.len()].copy_from_slice(&contents[range]);
        value
    }

    fn fill(&mut self, pattern: &[u8]) {
        // SAFETY: as in `value`.
        let contents = unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.bytes) };
        contents.copy_from_slice(&pattern[..self.bytes]);
    }
}

pub struct SharedMemory {
    pub arrays: Vec<Array>,
    /// The address of the first slot. A slot has `SPACING` bytes, and its array starts `GAP_BEFORE` into it.
    start: usize,
    /// The index of each slot's array. The first slot holds the emulator's own variables instead.
    slots: Vec<Option<usize>>,
    /// The addresses of variables that lie in the gaps.
    others: Vec<Range<usize>>,
}

impl SharedMemory {
    /// `origin` is the address of the dynamic shared memory.
    pub fn new(layout: &Layout, origin: usize, dynamic_bytes: usize) -> Self {
        let base = origin - layout.dynamic.start;
        let fixed =
            layout.arrays.iter().map(|array| Array::new(Some(array.name.clone()), base + array.offset, array.bytes));
        let arrays: Vec<_> = fixed.chain([Array::new(None, origin, dynamic_bytes.min(layout.dynamic.len()))]).collect();
        // Only slots that lie wholly in the library's storage have an array, since other memory may be next to it.
        let array_of = |slot: usize| match slot * SPACING {
            0 => None,
            offset if offset >= layout.dynamic.start => Some(layout.arrays.len()),
            offset => layout.arrays.iter().position(|array| array.offset == offset),
        };
        let slots = (0..(layout.dynamic.end + GAP_BEFORE) / SPACING).map(array_of).collect();
        let others = layout.others.iter().map(|other| base + other.start..base + other.end).collect();
        Self { arrays, start: base - GAP_BEFORE, slots, others }
    }

    #[inline(always)]
    fn slot(&self, address: usize) -> Option<usize> {
        *self.slots.get(address.wrapping_sub(self.start) / SPACING)?
    }

    /// The array that an address is in or near, even if another variable lies there.
    #[inline(always)]
    pub fn near(&mut self, address: usize) -> Option<&mut Array> {
        let index = self.slot(address)?;
        self.arrays.get_mut(index)
    }

    /// The index of the array that an address is in or near, unless another variable lies there.
    #[inline(always)]
    pub fn find(&self, address: usize) -> Option<usize> {
        self.slot(address).filter(|_| !self.others.iter().any(|other| other.contains(&address)))
    }

    /// Fills the arrays with poison. The pattern changes from word to word, and from round to round.
    pub fn poison(&mut self, round: u64) {
        static PATTERN: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let bytes = MAX_SHARED as usize + POISON.len() * WORD_BYTES;
            (0..bytes).map(|byte| POISON[byte / WORD_BYTES % POISON.len()]).collect()
        });
        for array in self.arrays.iter_mut().filter(|array| array.bytes > 0) {
            array.fill(&PATTERN[round as usize % POISON.len() * WORD_BYTES..]);
        }
    }
}
