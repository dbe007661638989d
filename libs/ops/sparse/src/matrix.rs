//! A matrix in CSR form, and where its entries come from.

use kernmark_plugin_api::{Bytes, DataType, Error, Result};

use crate::assembly::{self, Bands};
use crate::{Number, NumberType};

/// The most rows, columns or entries. Kernels can then add a tile's size to any 32-bit index without overflow.
pub const MAX_SIZE: u64 = 1 << 30;
/// The least memory that a row, a column or an entry takes while the matrix is assembled.
const LEAST_BYTES_EACH: u64 = 12;
/// Allocations up to this size aren't probed. A probe would also do harm: once glibc has freed such a block, it no
/// longer returns smaller ones to the system.
const SURELY_GRANTED: u64 = 64 << 20;

/// A matrix's rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub rows: u32,
    pub cols: u32,
}

/// Returns the size, or an error if it is over the limit or more than this machine can hold.
pub fn limited(size: u64, what: &str) -> Result<u32> {
    if size > MAX_SIZE {
        return Err(Error::input(format_args!("{size} {what} are over the limit of {MAX_SIZE}; use a smaller matrix")));
    }
    // A failed allocation would abort the process. This probe touches no page, so it is quick.
    let bytes = size * LEAST_BYTES_EACH;
    if bytes > SURELY_GRANTED && std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(bytes as usize).is_err() {
        let mib = bytes >> 20;
        return Err(Error::input(format_args!(
            "{size} {what} need {mib} MiB, more than there is; use a smaller matrix"
        )));
    }
    Ok(size as u32)
}

/// A source of a matrix's entries, such as a file or a generator.
pub trait Entries {
    fn shape(&self) -> Shape;

    /// Adds all entries to `bands`, in any order and from any threads. Repeated entries are added up.
    fn add_to<N: Number>(&mut self, bands: &Bands<N>) -> Result<()>;
}

/// A CSR matrix. Each row's entries are in order of column, and no column is repeated.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub shape: Shape,
    pub number: NumberType,
    /// How many entries were added to an earlier one in the same place.
    pub repeats: u64,
    /// Where each row starts, and where the last one ends.
    pub(crate) offsets: Vec<Index>,
    pub(crate) columns: Vec<Index>,
    pub(crate) values: Bytes,
}

/// A little-endian `u32`, so that a list of them becomes a tensor's bytes without a copy.
pub(crate) type Index = [u8; 4];

impl Matrix {
    pub fn new(entries: &mut impl Entries, number: NumberType) -> Result<Self> {
        match (number.real, number.is_complex) {
            (DataType::F32, false) => assembly::assemble::<[[u8; 4]; 1]>(entries, number),
            (DataType::F32, true) => assembly::assemble::<[[u8; 4]; 2]>(entries, number),
            (DataType::F64, false) => assembly::assemble::<[[u8; 8]; 1]>(entries, number),
            (DataType::F64, true) => assembly::assemble::<[[u8; 8]; 2]>(entries, number),
            _ => Err(Error::input(format_args!("a sparse matrix can't be of {number}; use f32, f64, cf32 or cf64"))),
        }
    }

    /// The number of entries, stored zeros included.
    pub fn nnz(&self) -> u64 {
        self.columns.len() as u64
    }

    /// Each entry's row, column, and real and imaginary parts.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u32, [f64; 2])> {
        let rows = self.row_lengths().zip(0..).flat_map(|(length, row)| std::iter::repeat_n(row, length as usize));
        let values = self.values.chunks(self.number.bytes() as usize).map(|bytes| self.number.decode(bytes));
        rows.zip(&self.columns).zip(values).map(|((row, &column), value)| (row, u32::from_le_bytes(column), value))
    }

    fn row_lengths(&self) -> impl Iterator<Item = u32> {
        self.offsets.array_windows().map(|&[start, end]| u32::from_le_bytes(end) - u32::from_le_bytes(start))
    }

    pub fn longest_row(&self) -> u64 {
        self.row_lengths().max().unwrap_or(0).into()
    }

    pub fn longest_column(&self) -> u64 {
        let mut lengths = vec![0u32; self.shape.cols as usize];
        for &column in &self.columns {
            lengths[u32::from_le_bytes(column) as usize] += 1;
        }
        lengths.into_iter().max().unwrap_or(0).into()
    }

    /// A hash of the matrix's structure and values.
    pub(crate) fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for bytes in [self.offsets.as_flattened(), self.columns.as_flattened(), &self.values] {
            hasher.update(blake3::Hasher::new().update_rayon(bytes).finalize().as_bytes());
        }
        hasher.finalize().to_hex()[..12].into()
    }
}
