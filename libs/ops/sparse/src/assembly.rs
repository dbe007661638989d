//! From entries in any order to CSR, on all cores.
//!
//! The rows are cut into bands, and entries are filed under their band as they come. Each band then becomes its part of
//! the matrix and is freed. So no two threads write to one place, and the entries are never all held twice.

use std::sync::Mutex;

use kernmark_plugin_api::Result;
use rayon::prelude::*;

use crate::matrix::{Index, limited};
use crate::{Entries, Matrix, Number, NumberType, Shape};

/// Enough to keep the cores busy, and few enough that a large matrix's bands go back to the system when they are freed.
const MAX_BANDS: usize = 64;
/// A row's columns fit in a few vector registers up to this length.
const SHORT_ROW: usize = 16;

/// One element of a matrix. Rows and columns count from 0.
#[derive(Clone, Copy, Debug)]
pub struct Entry<N> {
    pub row: u32,
    pub column: u32,
    pub value: N,
}

/// The entries of a matrix so far.
pub struct Bands<N> {
    /// A band has 2 to this power of rows, so that finding it takes no division.
    shift: u32,
    entries: [Mutex<Vec<Entry<N>>>; MAX_BANDS],
}

/// Turns each count into the sum of those before it.
fn counts_to_starts(counts: &mut [usize]) {
    counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
}

impl<N: Number> Bands<N> {
    /// Makes room for about so many entries, spread evenly. Growing from nothing would copy them several times.
    pub fn expect(&self, shape: Shape, entries: u64) {
        let used = shape.rows.div_ceil(1 << self.shift) as usize;
        for band in &self.entries[..used] {
            // Without the room, the band grows as it must.
            _ = band.lock().expect("nothing panics under this lock").try_reserve(entries as usize / used * 9 / 8);
        }
    }

    /// Takes entries that lie within the matrix's shape. Some thousands at a time keep the locks cheap.
    pub fn add(&self, given: &[Entry<N>]) {
        let band = |entry: &Entry<N>| (entry.row >> self.shift) as usize;
        let (mut grouped, mut next) = (given.to_vec(), [0; MAX_BANDS]);
        given.iter().for_each(|entry| next[band(entry)] += 1);
        counts_to_starts(&mut next);
        for entry in given {
            grouped[next[band(entry)]] = *entry;
            next[band(entry)] += 1;
        }
        let starts = [0].into_iter().chain(next);
        let groups = starts.zip(next).map(|(start, end)| &grouped[start..end]).zip(&self.entries);
        // Busy bands are left for last, or the threads would queue up behind one that has met a page fault.
        let mut busy = Vec::new();
        for (group, band) in groups.filter(|(group, _)| !group.is_empty()) {
            match band.try_lock() {
                Ok(mut entries) => entries.extend_from_slice(group),
                Err(_) => busy.push((group, band)),
            }
        }
        for (group, band) in busy {
            band.lock().expect("nothing panics under this lock").extend_from_slice(group);
        }
    }
}

/// One band's part of the matrix, with room for its entries before repeats are added up.
struct Part<'a, N> {
    first_row: u32,
    lengths: &'a mut [Index],
    columns: &'a mut [Index],
    values: &'a mut [N],
}

pub(crate) fn assemble<N: Number>(source: &mut impl Entries, number: NumberType) -> Result<Matrix> {
    let shape = source.shape();
    let shift = shape.rows.div_ceil(MAX_BANDS as u32).next_power_of_two().ilog2();
    let bands = Bands::<N> { shift, entries: std::array::from_fn(|_| Mutex::default()) };
    source.add_to(&bands)?;
    let bands = bands.entries.map(|entries| entries.into_inner().expect("nothing panics under this lock"));

    let given = limited(bands.iter().map(|entries| entries.len() as u64).sum(), "entries")? as usize;
    let mut offsets = vec![Index::default(); shape.rows as usize + 1];
    let (mut columns, mut bytes) = (vec![Index::default(); given], vec![0; given * size_of::<N>()]);
    let values: &mut [N] = bytemuck::cast_slice_mut(&mut bytes);
    let (mut columns_left, mut values_left) = (&mut columns[..], &mut values[..]);
    let parts = offsets[1..].chunks_mut(1 << shift).zip(bands).zip(0..).map(|((lengths, entries), band)| {
        let room = columns_left.split_off_mut(..entries.len()).zip(values_left.split_off_mut(..entries.len()));
        let (columns, values) = room.expect("the bands' entries add up to all");
        (Part { first_row: band << shift, lengths, columns, values }, entries)
    });
    let parts = parts.collect::<Vec<_>>().into_par_iter().with_max_len(1);
    let filled: Vec<_> = parts.map(|(part, entries)| (entries.len(), part.fill(entries))).collect();

    // Repeats leave a gap at the end of their band.
    let (mut start, mut nnz) = (0, 0);
    for (room, kept) in filled {
        if start > nnz {
            columns.copy_within(start..start + kept, nnz);
            values.copy_within(start..start + kept, nnz);
        }
        (start, nnz) = (start + room, nnz + kept);
    }
    columns.truncate(nnz);
    bytes.truncate(nnz * size_of::<N>());
    let mut end = 0;
    for offset in &mut offsets {
        end += u32::from_le_bytes(*offset);
        *offset = end.to_le_bytes();
    }
    Ok(Matrix { shape, number, repeats: (given - nnz) as u64, offsets, columns, values: bytes.into() })
}

/// A column and a value.
type Cell<N> = (u32, N);

impl<N: Number> Part<'_, N> {
    /// Writes its rows and their lengths, and returns how many entries they have.
    fn fill(mut self, entries: Vec<Entry<N>>) -> usize {
        let (mut cells, ends) = self.group_by_row(entries);
        let (mut start, mut kept) = (0, 0);
        for (index, end) in ends.into_iter().enumerate() {
            let row = &mut cells[start..end];
            let length = if self.write_by_rank(row, kept) { row.len() } else { self.write_sorted(row, kept) };
            self.lengths[index] = (length as u32).to_le_bytes();
            (start, kept) = (end, kept + length);
        }
        kept
    }

    /// The rows one after another, and where each ends.
    fn group_by_row(&self, entries: Vec<Entry<N>>) -> (Vec<Cell<N>>, Vec<usize>) {
        let (mut cells, mut next) = (vec![(0, N::zeroed()); entries.len()], vec![0; self.lengths.len()]);
        entries.iter().for_each(|entry| next[(entry.row - self.first_row) as usize] += 1);
        counts_to_starts(&mut next);
        for entry in entries {
            let at = &mut next[(entry.row - self.first_row) as usize];
            cells[*at] = (entry.column, entry.value);
            *at += 1;
        }
        (cells, next)
    }

    fn write(&mut self, at: usize, (column, value): Cell<N>) {
        (self.columns[at], self.values[at]) = (column.to_le_bytes(), value);
    }

    /// Writes a row if it is short and has no repeats. Unlike sorting, counting has no branch to mispredict.
    fn write_by_rank(&mut self, row: &[Cell<N>], start: usize) -> bool {
        if row.len() > SHORT_ROW {
            return false;
        }
        let (mut columns, mut taken) = ([u32::MAX; SHORT_ROW], 0u32);
        columns.iter_mut().zip(row).for_each(|(column, cell)| *column = cell.0);
        for &cell in row {
            let rank: u32 = columns.iter().map(|&column| u32::from(column < cell.0)).sum();
            self.write(start + rank as usize, cell);
            taken |= 1 << rank;
        }
        taken.count_ones() as usize == row.len()
    }

    /// Writes any row, and returns its length once repeats are added up.
    fn write_sorted(&mut self, row: &mut [Cell<N>], start: usize) -> usize {
        row.sort_unstable_by_key(|&(column, _)| column);
        let mut length = 0;
        for repeats in row.chunk_by_mut(|a, b| a.0 == b.0) {
            // A sum depends on the order of its terms, which mustn't be left to the threads.
            repeats.sort_unstable_by_key(|(_, value)| value.parts().map(f64::to_bits));
            let add =
                |sum: N, (_, value): &Cell<N>| N::rounded([0, 1].map(|part| sum.parts()[part] + value.parts()[part]));
            self.write(start + length, (repeats[0].0, repeats[1..].iter().fold(repeats[0].1, add)));
            length += 1;
        }
        length
    }
}
