//! A coarse picture of where an output's wrong elements lie.
//!
//! The output is seen as lines along the axis that is fastest in memory. It is cut into cells whose sides are powers of
//! two, so that a kernel's tiles become visible.

use bytemuck::{Pod, Zeroable};
use kernmark_inspect::Walk;
use kernmark_plugin_api::{Layout, Trial};

/// The most cells along a side.
const SIDE: u64 = 32;
/// The most cells for an output that is a single line.
const STRIP: u64 = 128;
pub const CELLS: usize = (SIDE * SIDE) as usize;

#[derive(Clone)]
pub struct Map {
    walk: Walk,
    /// The side that runs along the lines.
    along: Side,
    /// The side that runs across the lines.
    across: Side,
    /// Whether the lines are a matrix's columns, and so are drawn upright.
    is_upright: bool,
    /// The wrong elements in each cell, `along` varying fastest.
    counts: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Side {
    elements: u64,
    /// The number of elements in each cell. The last cell may have fewer.
    step: u64,
}

/// Mirrors `Map` in `compare.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct DeviceMap {
    counts: u64,
    offset: u64,
    line: u64,
    cell_length: u64,
    cell_lines: u64,
    cells_in_line: u64,
    walk: Walk,
}

impl Side {
    fn new(elements: u64, most_cells: u64) -> Self {
        Self { elements, step: elements.div_ceil(most_cells).next_power_of_two() }
    }

    fn cells(self) -> u64 {
        self.elements.div_ceil(self.step)
    }

    fn elements_in(self, cell: u64) -> u64 {
        self.step.min(self.elements - cell * self.step)
    }
}

impl Map {
    /// A blank map of a tensor that has elements.
    pub fn of(layout: &Layout) -> Self {
        let walk = Walk::of(layout);
        let axes = layout.axes().filter(|axis| axis.size > 1 && axis.stride > 0).enumerate();
        let fastest = axes.min_by_key(|(_, axis)| axis.stride).filter(|_| layout.storage_order().is_some());
        let line = fastest.map_or(walk.count, |(_, axis)| axis.size);
        let lines = walk.count / line;
        let along = Side::new(line, if lines == 1 { STRIP } else { SIDE });
        let across = Side::new(lines, SIDE);
        let is_upright = lines > 1 && matches!(fastest, Some((0, _)));
        Self { walk, along, across, is_upright, counts: vec![0; (along.cells() * across.cells()) as usize] }
    }

    /// The map for a kernel that counts at the address `counts`, and compares the piece at this offset.
    pub fn on_device(&self, counts: u64, offset: u64) -> DeviceMap {
        let Self { walk, along, across, .. } = *self;
        DeviceMap {
            counts,
            offset,
            line: along.elements,
            cell_length: along.step,
            cell_lines: across.step,
            cells_in_line: along.cells(),
            walk,
        }
    }

    pub fn add(&mut self, counts: &[u64]) {
        for (total, count) in self.counts.iter_mut().zip(counts) {
            *total += count;
        }
    }

    pub fn report(&self, output: &str, trial: &mut Trial) {
        let [down, right] = self.sides();
        trial.report(&format!("wrong_map.{output}"), self.picture());
        trial.report(&format!("wrong_map_sizes.{output}"), vec![down.elements, right.elements, down.step, right.step]);
    }

    /// The picture's vertical side, then its horizontal side.
    fn sides(&self) -> [Side; 2] {
        if self.is_upright { [self.along, self.across] } else { [self.across, self.along] }
    }

    /// A character for each cell, with a `/` between rows.
    fn picture(&self) -> String {
        let [down, right] = self.sides();
        let mut picture = String::new();
        for row in 0..down.cells() {
            if row > 0 {
                picture.push('/');
            }
            for column in 0..right.cells() {
                picture.push(if self.is_upright { self.shade(row, column) } else { self.shade(column, row) });
            }
        }
        picture
    }

    /// `.` if no element of the cell is wrong, `#` if all are, and otherwise the wrong share in tenths, from 1 to 9.
    fn shade(&self, along: u64, across: u64) -> char {
        let all = self.along.elements_in(along) * self.across.elements_in(across);
        match self.counts[(across * self.along.cells() + along) as usize] {
            0 => '.',
            wrong if wrong == all => '#',
            wrong => char::from(b'0' + (wrong * 10 / all).clamp(1, 9) as u8),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picture(sizes: &[u64], strides: &[u64], counts: &[u64]) -> String {
        let mut map = Map::of(&Layout::new(sizes, strides));
        map.add(counts);
        map.picture()
    }

    #[test]
    fn a_matrix_has_its_rows_across_however_it_is_stored() {
        assert_eq!(picture(&[2, 3], &[3, 1], &[0, 1, 0, 0, 0, 0]), ".#./...");
        assert_eq!(picture(&[2, 3, 1], &[1, 8, 24], &[0, 0, 1, 0, 0, 0]), ".#./...");
    }

    #[test]
    fn a_cell_shows_the_share_of_its_own_elements() {
        let mut counts = [0; 65];
        counts[..3].copy_from_slice(&[1, 16, 31]);
        counts[64] = 1;
        assert_eq!(picture(&[2049], &[1], &counts), format!("159{}#", ".".repeat(61)));
    }

    #[test]
    fn a_scalar_or_a_tensor_that_overlaps_itself_is_a_strip() {
        assert_eq!(picture(&[], &[], &[1]), "#");
        assert_eq!(picture(&[3, 3], &[1, 1], &[0, 0, 1, 0, 0]), "..#..");
    }
}
