//! The banner and the size line.

use std::io::{BufRead, Read};

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{Error, Result};
use kernmark_sparse_problem::{Shape, limited};
use kernmark_text::MAX_LINE_BYTES;

const EXAMPLE: &str = "%%MatrixMarket matrix coordinate real general";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Coordinate,
    Array,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Integers too.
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
    /// The entries that follow, before any is mirrored.
    pub entries: u64,
    /// The number of the size line.
    pub line: u64,
    /// Whether the banner starts with the two `%` that it should.
    pub has_proper_banner: bool,
}

/// What follows `%%MatrixMarket`, if the text starts with that.
pub fn after_banner(text: &str) -> Option<&str> {
    let (word, rest) = text.trim_start().strip_prefix('%')?.trim_start_matches(['%', ' ']).split_at_checked(12)?;
    word.eq_ignore_ascii_case("MatrixMarket").then_some(rest)
}

impl Header {
    /// Reads up to the first entry.
    pub fn read(name: &str, text: &mut impl BufRead) -> Result<Self> {
        let mut line = 0;
        Self::parse(text, &mut line).map_err(|error| error.at(format_args!("{name}:{line}")))
    }

    fn parse(text: &mut impl BufRead, line: &mut u64) -> Result<Self> {
        let banner = next_line(text, line, |_| true)?;
        let (format, field, symmetry) = kind(&banner)?;
        let sizes = next_line(text, line, |line| !line.starts_with('%'))?;
        let (shape, entries) = sizes_of(&sizes, format, symmetry)?;
        Ok(Self { format, field, symmetry, shape, entries, line: *line, has_proper_banner: banner.starts_with("%%") })
    }

    /// The row and column of each value of an array.
    pub fn places(self) -> impl Iterator<Item = [u32; 2]> {
        let top = move |column| match self.symmetry {
            Symmetry::General => 0,
            Symmetry::Skew => column + 1,
            _ => column,
        };
        (0..self.shape.cols).flat_map(move |column| (top(column)..self.shape.rows).map(move |row| [row, column]))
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

fn kind(banner: &str) -> Result<(Format, Field, Symmetry)> {
    let words: Vec<_> = after_banner(banner).unwrap_or_default().split_whitespace().collect();
    let [object, format, field, symmetry] = words[..] else {
        return Err(Error::input(format_args!("{} is no banner; start with a line like `{EXAMPLE}`", quoted(banner))));
    };
    choose(object, &[("matrix", ())])?;
    let format = choose(format, &[("coordinate", Format::Coordinate), ("array", Format::Array)])?;
    let reals = ["real", "double", "integer", "unsigned-integer"].map(|name| (name, Field::Real));
    let field = choose(field, &[&reals[..], &[("complex", Field::Complex), ("pattern", Field::Pattern)]].concat())?;
    let symmetries = [
        ("general", Symmetry::General),
        ("symmetric", Symmetry::Symmetric),
        ("skew-symmetric", Symmetry::Skew),
        ("hermitian", Symmetry::Hermitian),
    ];
    if (format, field) == (Format::Array, Field::Pattern) {
        return Err(Error::input("an `array` lists values, and a `pattern` has none; write it as `coordinate`"));
    }
    Ok((format, field, choose(symmetry, &symmetries)?))
}

fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        Error::input(format_args!("the banner has {} where it should have {}", quoted(word), names.join(" or ")))
    })
}

fn sizes_of(line: &str, format: Format, symmetry: Symmetry) -> Result<(Shape, u64)> {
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
