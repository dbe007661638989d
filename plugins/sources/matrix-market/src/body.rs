//! The entries: cut into chunks of whole lines, which are read and parsed on all cores.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{Error, Result};
use kernmark_sparse_problem::{Bands, Entries, Entry, Number, Shape};
use rayon::prelude::*;

use crate::chunks::{Chunk, Chunks, Text};
use crate::cursor::Cursor;
use crate::header::{Field, Format, Header, Symmetry};

/// What follows a header.
pub struct Body<'a, R> {
    name: &'a str,
    header: Header,
    chunks: Chunks<R>,
    /// Whether the file lists entries below the diagonal, and above it.
    pub sides: [bool; 2],
}

/// What one chunk's lines hold.
#[derive(Default)]
struct Tally {
    /// Up to the error, if there is one.
    lines: u64,
    entries: u64,
    sides: [bool; 2],
}

type Parsed = (Tally, Result<()>);

impl<'a, R: Text> Body<'a, R> {
    pub fn new(name: &'a str, header: Header, text: R, chunk_bytes: usize) -> Self {
        Self { name, header, chunks: Chunks::new(text, chunk_bytes), sides: [false; 2] }
    }

    /// The chunks in order, up to the first with an error or with too many entries, and perhaps a few more.
    fn parse<N: Number>(&mut self, bands: &Bands<N>) -> Vec<Parsed> {
        let (header, entries, has_failed) = (self.header, AtomicU64::new(0), AtomicBool::new(false));
        let chunks = self.chunks.by_ref().take_while(|_| !has_failed.load(Relaxed));
        let note = |(tally, outcome): &Parsed| {
            let is_over = entries.fetch_add(tally.entries, Relaxed) + tally.entries > header.entries;
            has_failed.fetch_or(is_over || outcome.is_err(), Relaxed);
        };
        if header.format == Format::Array {
            // A value's place follows from all before it.
            let mut places = header.places();
            let mut place = |_: &mut Cursor| places.next().ok_or_else(|| miscounted(header, "more"));
            return chunks.map(|chunk| parse_chunk(header, chunk, bands, &mut place)).inspect(note).collect();
        }
        let Shape { rows, cols } = header.shape;
        let place = |cursor: &mut Cursor| Ok([cursor.index(rows, "row")?, cursor.index(cols, "column")?]);
        let parsed =
            chunks.enumerate().par_bridge().map(|(index, chunk)| (index, parse_chunk(header, chunk, bands, place)));
        let mut parsed: Vec<_> = parsed.inspect(|(_, parsed)| note(parsed)).collect();
        parsed.sort_by_key(|&(index, _)| index);
        parsed.into_iter().map(|(_, parsed)| parsed).collect()
    }
}

impl<R: Text> Entries for Body<'_, R> {
    fn shape(&self) -> Shape {
        self.header.shape
    }

    fn add_to<N: Number>(&mut self, bands: &Bands<N>) -> Result<()> {
        let Self { name, header, .. } = *self;
        bands.expect(header.shape, header.entries << u8::from(header.symmetry != Symmetry::General));
        let (mut line, mut entries) = (header.line + 1, 0);
        for (tally, outcome) in self.parse(bands) {
            (line, entries) = (line + tally.lines, entries + tally.entries);
            if entries > header.entries {
                break;
            }
            outcome.map_err(|error| error.at(format_args!("{name}:{line}")))?;
            self.sides = [0, 1].map(|side| self.sides[side] || tally.sides[side]);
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

fn parse_chunk<N: Number>(
    header: Header,
    chunk: Result<Chunk>,
    bands: &Bands<N>,
    mut place: impl FnMut(&mut Cursor) -> Result<[u32; 2]>,
) -> Parsed {
    let mut tally = Tally::default();
    let outcome = chunk.and_then(Chunk::into_text).and_then(|text| {
        let (mut cursor, mut entries) = (Cursor::new(&text), Vec::new());
        while cursor.has_entry() {
            tally.lines = cursor.lines;
            let [row, column] = place(&mut cursor)?;
            let [real, imaginary] = value::<N>(header.field, &mut cursor)?;
            if !cursor.end_line() {
                let word = quoted(&cursor.word());
                return Err(Error::input(format_args!("{word} follows a whole entry; remove it, or mend the banner")));
            }
            entries.push(Entry { row, column, value: N::rounded([real, imaginary]) });
            let mirrored = match header.symmetry {
                Symmetry::Skew if row == column && [real, imaginary] != [0.0; 2] => {
                    return Err(Error::input("a skew-symmetric matrix has a zero diagonal; mend this, or the banner"));
                }
                Symmetry::General => None,
                _ if row == column => None,
                Symmetry::Symmetric => Some([real, imaginary]),
                // Subtracted from 0, a zero keeps its sign, and the matrix its key.
                Symmetry::Skew => Some([0.0 - real, 0.0 - imaginary]),
                Symmetry::Hermitian => Some([real, 0.0 - imaginary]),
            };
            if let Some(parts) = mirrored {
                entries.push(Entry { row: column, column: row, value: N::rounded(parts) });
                tally.sides[usize::from(row < column)] = true;
            }
            tally.entries += 1;
        }
        tally.lines = cursor.lines;
        bands.add(&entries);
        Ok(())
    });
    (tally, outcome)
}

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
