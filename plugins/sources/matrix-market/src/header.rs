//! The banner and the size line.

use std::io::{BufRead, Read};

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{Error, Result};
use kernmark_sparse_problem::{Shape, limited};
use kernmark_text::MAX_LINE_BYTES;

const BANNER_WORD: &str = "MatrixMarket";
const EXAMPLE: &str = "%%MatrixMarket matrix coordinate real general";

const FORMATS: [(&str, Format); 2] = [("coordinate", Format::Coordinate), ("array", Format::Array)];
const FIELDS: [(&str, Field); 6] = [
    ("real", Field::Real),
    ("double", Field::Real),
    ("integer", Field::Real),
    ("unsigned-integer", Field::Real),
    ("complex", Field::Complex),
    ("pattern", Field::Pattern),
];
const SYMMETRIES: [(&str, Symmetry); 4] = [
    ("general", Symmetry::General),
    ("symmetric", Symmetry::Symmetric),
    ("skew-symmetric", Symmetry::Skew),
    ("hermitian", Symmetry::Hermitian),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Coordinate,
    Array,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Real numbers or integers.
    Real,
    Complex,
    Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub format: Format,
    pub field: Field,
    pub symmetry: Symmetry,
    pub shape: Shape,
    /// The number of entries that the file lists, before any is mirrored.
    pub entries: u64,
    /// The number of the size line.
    pub line: u64,
    /// Whether the banner starts with the two `%` that it should.
    pub has_proper_banner: bool,
}

/// What follows `%%MatrixMarket`, if the text starts with that.
pub fn after_banner(text: &str) -> Option<&str> {
    let text = text.trim_start().strip_prefix('%')?.trim_start_matches(['%', ' ']);
    let (word, rest) = text.split_at_checked(BANNER_WORD.len())?;
    word.eq_ignore_ascii_case(BANNER_WORD).then_some(rest)
}

impl Header {
    /// Reads up to the first entry.
    pub fn read(name: &str, text: &mut impl BufRead) -> Result<Self> {
        let mut line = 0;
        Self::parse(text, &mut line).map_err(|error| error.at(format_args!("{name}:{line}")))
    }

    fn parse(text: &mut impl BufRead, line: &mut u64) -> Result<Self> {
        let banner = next_line(text, line, |_| true)?;
        let Banner { format, field, symmetry } = Banner::parse(&banner)?;
        let size_line = next_line(text, line, |line| !line.starts_with('%'))?;
        let (shape, entries) = parse_size_line(&size_line, format, symmetry)?;
        Ok(Self { format, field, symmetry, shape, entries, line: *line, has_proper_banner: banner.starts_with("%%") })
    }

    /// The row and column of each value of an array, in the file's order.
    pub fn positions(self) -> impl Iterator<Item = [u32; 2]> {
        (0..self.shape.cols).flat_map(move |column| self.positions_in(column))
    }

    fn positions_in(self, column: u32) -> impl Iterator<Item = [u32; 2]> {
        let first_row = match self.symmetry {
            Symmetry::General => 0,
            Symmetry::Skew => column + 1,
            Symmetry::Symmetric | Symmetry::Hermitian => column,
        };
        (first_row..self.shape.rows).map(move |row| [row, column])
    }
}

/// The next line that is wanted and not blank, trimmed.
fn next_line(text: &mut impl BufRead, number: &mut u64, is_wanted: fn(&str) -> bool) -> Result<String> {
    loop {
        let mut bytes = Vec::new();
        *number += 1;
        match text.take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut bytes).map_err(crate::unreadable)? {
            0 => return Err(Error::input("the file ends before its size line; it may have been cut short")),
            MAX_LINE_BYTES => return Err(crate::overlong()),
            _ => {}
        }
        let line = String::from_utf8_lossy(&bytes);
        if !line.trim().is_empty() && is_wanted(line.trim()) {
            return Ok(line.trim().into());
        }
    }
}

/// What the first line says about the matrix.
struct Banner {
    format: Format,
    field: Field,
    symmetry: Symmetry,
}

impl Banner {
    fn parse(line: &str) -> Result<Self> {
        let words: Vec<_> = after_banner(line).unwrap_or_default().split_whitespace().collect();
        let [object, format, field, symmetry] = words[..] else {
            return Err(Error::input(format_args!(
                "{} is no banner; start with a line like `{EXAMPLE}`",
                quoted(line)
            )));
        };
        choose(object, &[("matrix", ())])?;
        let format = choose(format, &FORMATS)?;
        let field = choose(field, &FIELDS)?;
        if format == Format::Array && field == Field::Pattern {
            return Err(Error::input("an `array` lists values, and a `pattern` has none; write it as `coordinate`"));
        }
        Ok(Self { format, field, symmetry: choose(symmetry, &SYMMETRIES)? })
    }
}

/// Looks up a word of the banner, in any letter case.
fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T> {
    if let Some(&(_, choice)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
        return Ok(choice);
    }
    let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
    Err(Error::input(format_args!("the banner has {} where it should have {}", quoted(word), names.join(" or "))))
}

/// Returns the matrix's shape, and the number of entries that the file lists.
fn parse_size_line(line: &str, format: Format, symmetry: Symmetry) -> Result<(Shape, u64)> {
    let words = line.split('%').next().unwrap_or_default().split_whitespace();
    let sizes: Option<Vec<u64>> = words.map(|word| word.parse().ok()).collect();
    let (rows, cols, entries) = match (format, sizes.as_deref()) {
        (Format::Coordinate, Some(&[rows, cols, entries])) => (rows, cols, Some(entries)),
        (Format::Array, Some(&[rows, cols])) => (rows, cols, None),
        _ => {
            let form = if format == Format::Array { "ROWS COLUMNS" } else { "ROWS COLUMNS ENTRIES" };
            return Err(Error::input(format_args!("{} is no size line; write {form} in digits", quoted(line))));
        }
    };
    let shape = Shape { rows: limited(rows, "rows")?, cols: limited(cols, "columns")? };
    if symmetry != Symmetry::General && rows != cols {
        return Err(Error::input(format_args!("{rows} x {cols} isn't square, so the banner has to say `general`")));
    }
    let entries = entries.unwrap_or(match symmetry {
        Symmetry::General => rows * cols,
        Symmetry::Skew => rows * rows.saturating_sub(1) / 2,
        _ => rows * (rows + 1) / 2,
    });
    Ok((shape, limited(entries, "entries")?.into()))
}
