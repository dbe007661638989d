//! The entries of a file. They are cut into chunks of whole lines, which are read and parsed on all cores.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{Error, Result};
use kernmark_sparse_problem::{Bands, Entries, Entry, Number, Shape};
use rayon::prelude::*;

use crate::chunks::{Chunk, Chunks, Text};
use crate::cursor::Cursor;
use crate::header::{Field, Format, Header, Symmetry};

/// The part of a file that follows its header.
pub struct Body<'a, R> {
    name: &'a str,
    header: Header,
    chunks: Chunks<R>,
    pub sides: Sides,
}

/// The sides of the diagonal on which a symmetric file lists entries.
#[derive(Clone, Copy, Default)]
pub struct Sides {
    pub below: bool,
    pub above: bool,
}

/// What one chunk holds. If the chunk has an error, the counts go up to the line with the error.
#[derive(Default)]
struct ParsedChunk {
    lines: u64,
    entries: u64,
    sides: Sides,
    error: Option<Error>,
}

/// Tells the thread that cuts chunks when more of them would be of no use.
#[derive(Default)]
struct StopSignal {
    entries: AtomicU64,
    is_set: AtomicBool,
}

impl StopSignal {
    /// Sets the signal if a chunk has an error, or brings the total above `max_entries`.
    fn update(&self, chunk: &ParsedChunk, max_entries: u64) {
        let entries = self.entries.fetch_add(chunk.entries, Relaxed) + chunk.entries;
        if entries > max_entries || chunk.error.is_some() {
            self.is_set.store(true, Relaxed);
        }
    }
}

impl<'a, R: Text> Body<'a, R> {
    pub fn new(name: &'a str, header: Header, text: R, chunk_bytes: usize) -> Self {
        Self { name, header, chunks: Chunks::new(text, chunk_bytes), sides: Sides::default() }
    }

    /// Parses an array's chunks one after another, since a value's position follows from all the values before it.
    fn parse_array<N: Number>(&mut self, bands: &Bands<N>) -> Vec<ParsedChunk> {
        let header = self.header;
        let stop = StopSignal::default();
        let mut positions = header.positions();
        let mut next_position = |_: &mut Cursor| positions.next().ok_or_else(|| miscounted(header, "more"));
        let mut all = Vec::new();
        for chunk in self.chunks.by_ref().take_while(|_| !stop.is_set.load(Relaxed)) {
            let parsed = ParsedChunk::of(header, chunk, bands, &mut next_position);
            stop.update(&parsed, header.entries);
            all.push(parsed);
        }
        all
    }

    /// Parses chunks in parallel, and returns them in order. A few chunks may follow the first one that has an error.
    fn parse_coordinates<N: Number>(&mut self, bands: &Bands<N>) -> Vec<ParsedChunk> {
        let header = self.header;
        let stop = StopSignal::default();
        let Shape { rows, cols } = header.shape;
        let read_position = |cursor: &mut Cursor| Ok([cursor.index(rows, "row")?, cursor.index(cols, "column")?]);
        let parse = |(index, chunk)| {
            let parsed = ParsedChunk::of(header, chunk, bands, read_position);
            stop.update(&parsed, header.entries);
            (index, parsed)
        };
        let chunks = self.chunks.by_ref().take_while(|_| !stop.is_set.load(Relaxed));
        let mut all: Vec<(usize, _)> = chunks.enumerate().par_bridge().map(parse).collect();
        all.sort_by_key(|&(index, _)| index);
        all.into_iter().map(|(_, parsed)| parsed).collect()
    }
}

impl<R: Text> Entries for Body<'_, R> {
    fn shape(&self) -> Shape {
        self.header.shape
    }

    fn add_to<N: Number>(&mut self, bands: &Bands<N>) -> Result<()> {
        let Self { name, header, .. } = *self;
        let max_entries = if header.symmetry == Symmetry::General { header.entries } else { 2 * header.entries };
        bands.expect(header.shape, max_entries);
        let chunks = match header.format {
            Format::Array => self.parse_array(bands),
            Format::Coordinate => self.parse_coordinates(bands),
        };
        let mut line = header.line + 1;
        let mut entries = 0;
        for chunk in chunks {
            line += chunk.lines;
            entries += chunk.entries;
            if entries > header.entries {
                break;
            }
            if let Some(error) = chunk.error {
                return Err(error.at(format_args!("{name}:{line}")));
            }
            self.sides.below |= chunk.sides.below;
            self.sides.above |= chunk.sides.above;
        }
        if entries != header.entries {
            let found = if entries > header.entries { "more".into() } else { format!("only {entries}") };
            return Err(miscounted(header, &found).at(format_args!("{name}:{}", header.line)));
        }
        Ok(())
    }
}

fn miscounted(header: Header, found: &str) -> Error {
    Error::input(format_args!(
        "the size line calls for {} entries, and there are {found}; mend it, or get the whole file again",
        header.entries
    ))
}

impl ParsedChunk {
    /// Parses a chunk and adds its entries to `bands`. `position` gives each entry's row and column.
    fn of<N: Number>(
        header: Header,
        chunk: Result<Chunk>,
        bands: &Bands<N>,
        position: impl FnMut(&mut Cursor) -> Result<[u32; 2]>,
    ) -> Self {
        let mut parsed = Self::default();
        match chunk.and_then(Chunk::into_text).and_then(|text| parsed.parse(header, &text, position)) {
            Ok(entries) => bands.add(&entries),
            Err(error) => parsed.error = Some(error),
        }
        parsed
    }

    fn parse<N: Number>(
        &mut self,
        header: Header,
        text: &[u8],
        mut position: impl FnMut(&mut Cursor) -> Result<[u32; 2]>,
    ) -> Result<Vec<Entry<N>>> {
        let mut cursor = Cursor::new(text);
        let mut entries = Vec::new();
        while cursor.has_entry() {
            self.lines = cursor.lines;
            let [row, column] = position(&mut cursor)?;
            let parts = value::<N>(header.field, &mut cursor)?;
            if !cursor.end_line() {
                let word = quoted(&cursor.word());
                return Err(Error::input(format_args!("{word} follows a whole entry; remove it, or mend the banner")));
            }
            entries.push(Entry { row, column, value: N::rounded(parts) });
            if row == column {
                if header.symmetry == Symmetry::Skew && parts != [0.0; 2] {
                    return Err(Error::input("a skew-symmetric matrix has a zero diagonal; mend this, or the banner"));
                }
            } else if let Some(parts) = mirrored(header.symmetry, parts) {
                entries.push(Entry { row: column, column: row, value: N::rounded(parts) });
                self.sides.below |= row > column;
                self.sides.above |= row < column;
            }
            self.entries += 1;
        }
        self.lines = cursor.lines;
        Ok(entries)
    }
}

/// The value on the other side of the diagonal, if the symmetry implies one.
#[inline(always)]
fn mirrored(symmetry: Symmetry, [real, imaginary]: [f64; 2]) -> Option<[f64; 2]> {
    // Negating a zero would give -0, and so change the matrix's key. Subtracting it from 0 doesn't.
    match symmetry {
        Symmetry::General => None,
        Symmetry::Symmetric => Some([real, imaginary]),
        Symmetry::Skew => Some([0.0 - real, 0.0 - imaginary]),
        Symmetry::Hermitian => Some([real, 0.0 - imaginary]),
    }
}

/// Reads an entry's real and imaginary parts.
#[inline(always)]
fn value<N: Number>(field: Field, cursor: &mut Cursor) -> Result<[f64; 2]> {
    let parts = match field {
        Field::Pattern => [1.0, 0.0],
        Field::Real => [cursor.number("value")?, 0.0],
        Field::Complex => [cursor.number("real part")?, cursor.number("imaginary part")?],
    };
    let mut pairs = parts.into_iter().zip(N::rounded(parts).parts());
    match pairs.find(|(exact, rounded)| rounded.is_infinite() && exact.is_finite()) {
        Some((number, _)) => Err(too_large(number)),
        None => Ok(parts),
    }
}

#[cold]
fn too_large(number: f64) -> Error {
    Error::input(format_args!("{number:e} is too large for f32; add `-p matrix-market:type=f64`"))
}
