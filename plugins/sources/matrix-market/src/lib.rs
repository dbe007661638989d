//! The `matrix-market` source: a matrix in a Matrix Market file, as an SpMV or an SpMM.

mod body;
mod chunks;
mod cursor;
mod header;
#[cfg(test)]
mod tests;

use std::io;

use kernmark_fields::Fields;
use kernmark_fields::sparse::{self, product_fields};
use kernmark_plugin_api::{
    About, Error, Input, Log, OptionKind, Plugin, Problem, Problems, Result, Setup, Source, export,
};
use kernmark_sparse_problem::{Matrix, NumberType, Product};

use body::Body;
use chunks::{CHUNK_BYTES, Text};
use header::{Field, Header};

struct MatrixMarket {
    product: Product,
    calls: u64,
    log: Log,
}

impl Plugin for MatrixMarket {
    fn about() -> About {
        let mut about =
            About::new("matrix-market", env!("CARGO_PKG_VERSION"), "Reads Matrix Market files as SpMV or SpMM");
        for field in product_fields() {
            let help = match field.default {
                Some(default) => format!("By default {default}"),
                None => "Makes it an SpMM of n vectors".into(),
            };
            about = about.option(field.name, OptionKind::Text, None, &help);
        }
        about
    }

    fn new(setup: &Setup) -> Result<Self> {
        let mut given = Fields::default();
        for field in product_fields() {
            if let Some(value) = setup.options.text(field.name) {
                given.set(field, value);
            }
        }
        Ok(Self { product: sparse::product(&given)?, calls: given.calls()?, log: setup.log()? })
    }
}

impl Source for MatrixMarket {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        let Some(path) = input.path() else { return Ok(false) };
        let name = input.name.to_ascii_lowercase();
        Ok(name.trim_end_matches(".gz").ends_with(".mtx")
            || header::after_banner(&kernmark_text::head(path)?).is_some())
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let path = input.path().ok_or_else(|| Error::input("a matrix has to be a file"))?;
        let (matrix, warnings) = match chunks::open_plain(path) {
            Some(text) => read(&input.name, text, self.product.number, CHUNK_BYTES)?,
            None => read(&input.name, Box::new(kernmark_text::open(path)?), self.product.number, CHUNK_BYTES)?,
        };
        for warning in warnings {
            self.log.warn(format_args!("{}: {warning}", input.name));
        }
        let problem = self.product.problem(matrix).map_err(|error| error.at(&input.name))?;
        problems.push(Problem { calls: self.calls, ..problem })
    }
}

export!(source: MatrixMarket);

/// Reads a file's matrix, and returns it with any warnings. A complex file gives a complex matrix, whatever is wanted.
fn read(name: &str, mut text: impl Text, wanted: NumberType, chunk_bytes: usize) -> Result<(Matrix, Vec<String>)> {
    let header = Header::read(name, &mut text)?;
    let number = NumberType { is_complex: wanted.is_complex || header.field == Field::Complex, ..wanted };
    let mut body = Body::new(name, header, text, chunk_bytes);
    let matrix = Matrix::new(&mut body, number)?;
    if matrix.repeats > 0 && body.sides.below && body.sides.above {
        return Err(Error::input(format_args!(
            "{name}: it has entries on both sides of the diagonal, and mirroring would add {} of them to others; if it \
             lists the whole matrix, write `general` in its banner, and else list each entry once",
            matrix.repeats
        )));
    }
    let mut warnings = Vec::new();
    if !header.has_proper_banner {
        warnings.push("its banner should start with `%%`".into());
    }
    Ok((matrix, warnings))
}

fn unreadable(error: io::Error) -> Error {
    Error::input(format_args!("{error}; the file may be damaged or cut short"))
}

fn overlong() -> Error {
    Error::input(format_args!(
        "a line is over {} MiB long; give each entry its own",
        kernmark_text::MAX_LINE_BYTES >> 20
    ))
}
