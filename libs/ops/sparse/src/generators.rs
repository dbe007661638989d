//! Generated matrices: one that is very regular, and one that is very irregular.

use fastrand::Rng;
use kernmark_plugin_api::{Error, Result};
use rayon::prelude::*;

use crate::{Bands, Entries, Entry, Number, Shape, limited};

const ROWS_AT_A_TIME: u32 = 4096;

/// Generates the rows in parallel. `make_row` gets a row's number, and a function to call with each column and value.
fn add_rows<N: Number>(bands: &Bands<N>, rows: u32, make_row: impl Fn(u32, &mut dyn FnMut(u32, f64)) + Sync) {
    (0..rows).into_par_iter().step_by(ROWS_AT_A_TIME as usize).for_each(|first| {
        let mut entries = Vec::new();
        for row in first..rows.min(first + ROWS_AT_A_TIME) {
            make_row(row, &mut |column, value| entries.push(Entry { row, column, value: N::rounded([value, 0.0]) }));
        }
        bands.add(&entries);
    });
}

/// The finite-difference Laplacian of a grid: twice the number of axes on the diagonal, and -1 for each neighbour.
pub struct Laplacian {
    axes: u32,
    size: u32,
}

impl Laplacian {
    /// A grid with `size` points along each axis.
    pub fn new(axes: u32, size: u64) -> Result<Self> {
        let rows = u64::from(limited(size.saturating_pow(axes), "rows")?);
        let links = u64::from(axes) * (rows - rows.min(size.pow(axes - 1)));
        limited(rows + 2 * links, "entries")?;
        Ok(Self { axes, size: size as u32 })
    }
}

impl Entries for Laplacian {
    fn shape(&self) -> Shape {
        Shape { rows: self.size.pow(self.axes), cols: self.size.pow(self.axes) }
    }

    fn add_to<N: Number>(&mut self, bands: &Bands<N>) -> Result<()> {
        let Self { axes, size } = *self;
        let steps: Vec<_> = (0..axes).map(|axis| size.pow(axis)).collect();
        add_rows(bands, self.shape().rows, |row, add| {
            for step in steps.iter().rev() {
                if row / step % size > 0 {
                    add(row - step, -1.0);
                }
            }
            add(row, f64::from(2 * axes));
            for step in &steps {
                if row / step % size < size - 1 {
                    add(row + step, -1.0);
                }
            }
        });
        Ok(())
    }
}

/// A square matrix whose rows' lengths follow a power law, as the degrees of many graphs do.
pub struct PowerLaw {
    size: u32,
    shortest_row: u32,
    exponent: f64,
    seed: u64,
}

impl PowerLaw {
    /// The share of rows with a length of l falls as l^-exponent, from `shortest_row` up to `size`.
    pub fn new(size: u64, shortest_row: u64, exponent: f64, seed: u64) -> Result<Self> {
        if exponent <= 1.0 {
            return Err(Error::input(format_args!("`exponent` is {exponent}, but must be above 1")));
        }
        let size = limited(size, "rows")?;
        let shortest_row = shortest_row.min(size.into()) as u32;
        limited(u64::from(size) * u64::from(shortest_row), "entries or more")?;
        let matrix = Self { size, shortest_row, exponent, seed };
        limited((0..size).into_par_iter().map(|row| matrix.draw_length(&mut matrix.random(row))).sum(), "entries")?;
        Ok(matrix)
    }

    /// Each row has its own random numbers, so the matrix doesn't depend on the threads.
    fn random(&self, row: u32) -> Rng {
        Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ u64::from(row)).fork()
    }

    fn draw_length(&self, random: &mut Rng) -> u64 {
        let length = f64::from(self.shortest_row) * (1.0 - random.f64()).powf(-1.0 / (self.exponent - 1.0));
        (length as u64).min(self.size.into())
    }
}

impl Entries for PowerLaw {
    fn shape(&self) -> Shape {
        Shape { rows: self.size, cols: self.size }
    }

    fn add_to<N: Number>(&mut self, bands: &Bands<N>) -> Result<()> {
        add_rows(bands, self.shape().rows, |row, add| {
            let mut random = self.random(row);
            let length = self.draw_length(&mut random);
            let size = u64::from(self.size);
            // Each column comes from its own stretch of the row, so the columns are distinct and in order.
            for index in 0..length {
                let column = random.u64(index * size / length..(index + 1) * size / length);
                add(column as u32, 2.0 * random.f64() - 1.0);
            }
        });
        Ok(())
    }
}
