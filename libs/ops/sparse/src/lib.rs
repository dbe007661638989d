//! Describes SpMV and SpMM as problems, for the sources that create one and the libraries that run one.
//!
//! y = alpha · op(A) · x + beta · y, with A in CSR form. In an SpMM, x and y have `n` columns.

mod assembly;
mod generators;
mod matrix;
mod number;
mod problem;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{DataType, Problem};

pub use assembly::{Bands, Entry};
pub use generators::{Laplacian, PowerLaw};
pub use matrix::{Entries, MAX_SIZE, Matrix, Shape, limited};
pub use number::{Number, NumberType};

/// The operations' names.
pub const SPMV: &str = "spmv";
pub const SPMM: &str = "spmm";

/// What is done to A before the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    None,
    Transpose,
    ConjugateTranspose,
}

impl Operation {
    pub const ALL: [Self; 3] = [Self::None, Self::Transpose, Self::ConjugateTranspose];

    /// The value of the label `operation`.
    pub fn label(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Transpose => "transpose",
            Self::ConjugateTranspose => "conjugate_transpose",
        }
    }
}

/// The dense matrices of an SpMM. Both are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dense {
    /// The number of columns.
    pub n: u64,
    pub is_row_major: bool,
}

/// An SpMV or SpMM, apart from its matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    pub number: NumberType,
    /// The type of offsets and columns: `i32` or `i64`.
    pub index: DataType,
    pub operation: Operation,
    /// `None` for an SpMV.
    pub dense: Option<Dense>,
    pub alpha: f64,
    pub beta: f64,
}

impl Product {
    /// The product that a problem describes.
    pub fn of(problem: &Problem) -> Option<Self> {
        let label = |name| problem.labels.text(name);
        let dense = match problem.op.as_str() {
            // A user's own operation may merely share the name.
            _ if problem.kernel_file.is_some() => return None,
            SPMV => None,
            SPMM => Some(Dense { n: problem.dims.unsigned("n")?, is_row_major: label("order")? == "row" }),
            _ => return None,
        };
        let values = problem.tensor("values")?;
        Some(Self {
            number: NumberType { real: values.data_type, is_complex: values.layout.sizes.len() > 1 },
            index: problem.tensor("columns")?.data_type,
            operation: Operation::ALL.into_iter().find(|operation| Some(operation.label()) == label("operation"))?,
            dense,
            alpha: problem.scalar("alpha")?.value.as_f64()?,
            beta: problem.scalar("beta")?.value.as_f64()?,
        })
    }

    /// The lengths of x and y, for a matrix of this size.
    pub fn lengths(&self, rows: u64, cols: u64) -> [u64; 2] {
        if self.operation == Operation::None { [cols, rows] } else { [rows, cols] }
    }
}
