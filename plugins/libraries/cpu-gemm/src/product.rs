//! One GEMM bound to its operands, which on the CPU back end lie in this process's memory.

use std::ptr;

use gemm::{Parallelism, c32, c64};
use kernmark_gemm_problem::{Complex, Gemm};
use kernmark_plugin_api::{DataType, Error, Operand, Plan, Result};

pub struct Product {
    gemm: Gemm,
    a: Matrices,
    b: Matrices,
    c: Matrices,
    d: Matrices,
    parallelism: Parallelism,
}

/// A batch of matrices, with its strides in elements.
#[derive(Clone, Copy)]
struct Matrices {
    address: u64,
    row: isize,
    column: isize,
    matrix: isize,
}

impl Matrices {
    fn find(operands: &[Operand], name: &str, parts: u64) -> Result<Self> {
        let operand = operands.iter().find(|operand| operand.name == name);
        if let Some(operand) = operand
            && let [row, column, matrix, ..] = operand.layout.strides[..]
        {
            let elements = |stride: u64| isize::try_from(stride / parts);
            return Ok(Self {
                address: operand.address,
                row: elements(row)?,
                column: elements(column)?,
                matrix: elements(matrix)?,
            });
        }
        Err(Error::environment(format_args!("no operand `{name}` with three axes")))
    }

    /// The first element of a column.
    fn at<T>(self, column: usize, matrix: usize) -> *mut T {
        (self.address as *mut T).wrapping_offset(column as isize * self.column + matrix as isize * self.matrix)
    }
}

impl Product {
    pub fn new(gemm: Gemm, operands: &[Operand], parallelism: Parallelism) -> Result<Self> {
        let find = |name| Matrices::find(operands, name, gemm.parts());
        Ok(Self { a: find("a")?, b: find("b")?, c: find("c")?, d: find("d")?, gemm, parallelism })
    }

    /// `T` is the type of the operands' elements.
    fn run<T: Copy + 'static>(&self, alpha: T, beta: T) {
        let [m, n, k, batch] = [self.gemm.m, self.gemm.n, self.gemm.k, self.gemm.batch].map(|size| size as usize);
        let Self { a, b, c, d, .. } = *self;
        let adds_c = self.gemm.reads_c();
        let complex = self.gemm.complex.unwrap_or_default();
        if m == 0 || n == 0 {
            return;
        }
        for matrix in 0..batch {
            // The crate updates its destination in place.
            if adds_c {
                for column in 0..n {
                    // SAFETY: C and D are distinct tensors that outlive the plan, and their columns are contiguous.
                    unsafe { ptr::copy_nonoverlapping(c.at::<T>(column, matrix), d.at(column, matrix), m) };
                }
            }
            // SAFETY: the operands outlive the plan and have these sizes and strides, and D overlaps neither A nor B.
            unsafe {
                gemm::gemm(
                    m,
                    n,
                    k,
                    d.at(0, matrix),
                    d.column,
                    d.row,
                    adds_c,
                    a.at(0, matrix),
                    a.column,
                    a.row,
                    b.at(0, matrix),
                    b.column,
                    b.row,
                    // The crate takes the destination's factor first.
                    beta,
                    alpha,
                    false,
                    complex.conj_a,
                    complex.conj_b,
                    self.parallelism,
                );
            }
        }
    }
}

impl Plan for Product {
    fn launch(&mut self) -> Result<()> {
        let Gemm { alpha, beta, output, complex, .. } = self.gemm;
        let Complex { alpha_imag, beta_imag, .. } = complex.unwrap_or_default();
        match (output, complex) {
            (DataType::F64, None) => self.run(alpha, beta),
            (DataType::F32, None) => self.run(alpha as f32, beta as f32),
            (DataType::F64, Some(_)) => self.run(c64::new(alpha, alpha_imag), c64::new(beta, beta_imag)),
            (DataType::F32, Some(_)) => {
                self.run(c32::new(alpha as f32, alpha_imag as f32), c32::new(beta as f32, beta_imag as f32));
            }
            _ => return Err(Error::input(format_args!("the gemm crate isn't used for {output}"))),
        }
        Ok(())
    }
}
