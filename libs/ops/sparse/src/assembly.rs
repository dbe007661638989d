//! Assembles a CSR matrix from entries in any order, on all cores.
//!
//! The rows are cut into bands, and each entry is added to its band as it arrives. Each band is then turned into its
//! part of the matrix, and freed. So no two threads write to one place, and the entries are never all held twice.

use std::sync::Mutex;

use kernmark_plugin_api::Result;
use rayon::prelude::*;

use crate::matrix::{Index, limited};
use crate::{Entries, Matrix, Number, NumberType, Shape};

/// Enough bands to keep the cores busy, and few enough that freeing a large matrix's band returns its memory to the
/// system.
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

/// The entries of a matrix that is being read, grouped by band.
pub struct Bands<N> {
    /// The base-2 logarithm of a band's rows, so that finding an entry's band needs no division.
    shift: u32,
    entries: [Mutex<Vec<Entry<N>>>; MAX_BANDS],
}

/// Turns each count into the sum of those before it.
fn counts_to_starts(counts: &mut [usize]) {
    let mut start = 0;
    for count in counts {
        start += std::mem::replace(count, start);
    }
}

impl<N: Number> Bands<N> {
    /// Reserves room for about this many entries, spread evenly. Growing from nothing would copy them several times.
    pub fn expect(&self, shape: Shape, entries: u64) {
        let used = shape.rows.div_ceil(1 << self.shift) as usize;
        for band in &self.entries[..used] {
            // If this fails, the band grows as needed.
            _ = band.lock().expect("nothing panics under this lock").try_reserve(entries as usize / used * 9 / 8);
        }
    }

    /// Adds entries that lie within the matrix's shape. Pass some thousands at a time, so that locking stays cheap.
    pub fn add(&self, given: &[Entry<N>]) {
        let band = |entry: &Entry<N>| (entry.row >> self.shift) as usize;
        let mut grouped = given.to_vec();
        let mut next = [0; MAX_BANDS];
        for entry in given {
            next[band(entry)] += 1;
        }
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
    let mut columns = vec![Index::default(); given];
    let mut bytes = vec![0; given * size_of::<N>()];
    let values: &mut [N] = bytemuck::cast_slice_mut(&mut bytes);
    let filled = fill_bands(bands, shift, &mut offsets[1..], &mut columns, values);
    let nnz = close_gaps(&filled, &mut columns, values);
    columns.truncate(nnz);
    bytes.truncate(nnz * size_of::<N>());
    lengths_to_ends(&mut offsets);
    Ok(Matrix { shape, number, repeats: (given - nnz) as u64, offsets, columns, values: bytes.into() })
}

/// A band's number of entries before and after repeats are added up.
struct Filled {
    given: usize,
    kept: usize,
}

/// Writes the bands in parallel, each to its own stretch of the three arrays. `lengths` gets the length of each row.
fn fill_bands<N: Number>(
    bands: [Vec<Entry<N>>; MAX_BANDS],
    shift: u32,
    lengths: &mut [Index],
    mut columns: &mut [Index],
    mut values: &mut [N],
) -> Vec<Filled> {
    let mut parts = Vec::new();
    for ((lengths, entries), band) in lengths.chunks_mut(1 << shift).zip(bands).zip(0..) {
        let part = Part {
            first_row: band << shift,
            lengths,
            columns: columns.split_off_mut(..entries.len()).expect("there is room for every entry"),
            values: values.split_off_mut(..entries.len()).expect("there is room for every entry"),
        };
        parts.push((part, entries));
    }
    let parts = parts.into_par_iter().with_max_len(1);
    parts.map(|(part, entries)| Filled { given: entries.len(), kept: part.fill(entries) }).collect()
}

/// Closes the gap that repeats leave at the end of each band, and returns the number of entries that remain.
fn close_gaps<N: Number>(bands: &[Filled], columns: &mut [Index], values: &mut [N]) -> usize {
    let mut start = 0;
    let mut nnz = 0;
    for band in bands {
        if start > nnz {
            columns.copy_within(start..start + band.kept, nnz);
            values.copy_within(start..start + band.kept, nnz);
        }
        start += band.given;
        nnz += band.kept;
    }
    nnz
}

/// Turns each row's length into the offset at which the row ends.
fn lengths_to_ends(offsets: &mut [Index]) {
    let mut end = 0;
    for offset in offsets {
        end += u32::from_le_bytes(*offset);
        *offset = end.to_le_bytes();
    }
}

/// A column and a value.
type Cell<N> = (u32, N);

impl<N: Number> Part<'_, N> {
    /// Writes the band's rows and their lengths, and returns how many entries they have.
    fn fill(mut self, entries: Vec<Entry<N>>) -> usize {
        let (mut cells, ends) = self.group_by_row(entries);
        let mut start = 0;
        let mut kept = 0;
        for (index, end) in ends.into_iter().enumerate() {
            let row = &mut cells[start..end];
            let length = if self.write_by_rank(row, kept) { row.len() } else { self.write_sorted(row, kept) };
            self.lengths[index] = (length as u32).to_le_bytes();
            start = end;
            kept += length;
        }
        kept
    }

    /// Returns the cells of the rows one after another, and the index at which each row ends.
    fn group_by_row(&self, entries: Vec<Entry<N>>) -> (Vec<Cell<N>>, Vec<usize>) {
        let mut cells = vec![(0, N::zeroed()); entries.len()];
        let mut next = vec![0; self.lengths.len()];
        for entry in &entries {
            next[(entry.row - self.first_row) as usize] += 1;
        }
        counts_to_starts(&mut next);
        for entry in entries {
            let at = &mut next[(entry.row - self.first_row) as usize];
            cells[*at] = (entry.column, entry.value);
            *at += 1;
        }
        (cells, next)
    }

    fn write(&mut self, at: usize, (column, value): Cell<N>) {
        self.columns[at] = column.to_le_bytes();
        self.values[at] = value;
    }

    /// Writes a row by counting each column's rank. Unlike sorting, this has no branch to mispredict. Returns false if
    /// the row is long or has repeats.
    fn write_by_rank(&mut self, row: &[Cell<N>], start: usize) -> bool {
        if row.len() > SHORT_ROW {
            return false;
        }
        let mut columns = [u32::MAX; SHORT_ROW];
        for (column, cell) in columns.iter_mut().zip(row) {
            *column = cell.0;
        }
        let mut taken = 0u32;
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
            // A sum depends on the order of its terms, so that order must not depend on the threads.
            repeats.sort_unstable_by_key(|(_, value)| value.parts().map(f64::to_bits));
            let (column, mut sum) = repeats[0];
            for (_, value) in &repeats[1..] {
                sum = N::rounded([0, 1].map(|part| sum.parts()[part] + value.parts()[part]));
            }
            self.write(start + length, (column, sum));
            length += 1;
        }
        length
    }
}
