//! Converts a product and its matrix to a problem.

use kernmark_plugin_api::{
    Access, Argument, Bytes, Check, Contents, DataType, Error, Layout, Literal, Problem, RSome, Result, Scalar, Tensor,
    Value, Values,
};
use rayon::prelude::*;

use crate::matrix::Index;
use crate::{Dense, Matrix, Operation, Product, SPMM, SPMV, Shape, limited};

impl Product {
    /// The product as a problem that is called once. Its numbers have the matrix's type.
    pub fn problem(self, matrix: Matrix) -> Result<Problem> {
        let is_plain_transpose = self.operation == Operation::ConjugateTranspose && !matrix.number.is_complex;
        let operation = if is_plain_transpose { Operation::Transpose } else { self.operation };
        let product = Self { number: matrix.number, operation, ..self };
        limited(product.n(), "vectors")?;
        let mut problem = product.without_arguments(&matrix);
        let others = product.scalars_and_literals(&matrix)?;
        problem.arguments = product.tensors(matrix).map(Argument::Tensor).into_iter().chain(others).collect();
        if product.number.is_complex {
            problem.add_feature("complex");
        }
        Ok(problem)
    }

    fn op(&self) -> &'static str {
        if self.dense.is_some() { SPMM } else { SPMV }
    }

    fn n(&self) -> u64 {
        self.dense.map_or(1, |dense| dense.n)
    }

    /// The problem, still without its arguments.
    fn without_arguments(&self, matrix: &Matrix) -> Problem {
        let rows = u64::from(matrix.shape.rows);
        let cols = u64::from(matrix.shape.cols);
        let nnz = matrix.nnz();
        let n = self.n();
        let mut dims = Values::from_iter([("rows", rows), ("cols", cols), ("nnz", nnz)]);
        let mut labels = Values::new()
            .with("index_type", self.index.name())
            .with("type", self.number.to_string())
            .with("operation", self.operation.label())
            .with("matrix_type", "general");
        if let Some(dense) = self.dense {
            dims.set("n", n);
            labels.set("order", order(dense));
        }
        // rocSPARSE counts an SpMV's x and y as if there were no transpose, and an SpMM's as they are.
        let [x, y] =
            if self.dense.is_some() { self.lengths(rows, cols).map(|length| length * n) } else { [cols, rows] };
        let y_read = if self.beta == 0.0 { 0 } else { y };
        let numbers = (nnz + x + y + y_read).saturating_mul(self.number.bytes());
        let longest = if self.operation == Operation::None { matrix.longest_row() } else { matrix.longest_column() };
        let check = Check {
            output: "y".into(),
            // Each part of a complex product has two terms.
            terms: RSome(longest << u8::from(self.number.is_complex)),
            scale: RSome("magnitude".into()),
            counts: RSome("terms".into()),
            factors: vec!["values".into(), "x".into()].into(),
            ..Check::default()
        };
        Problem {
            op: self.op().into(),
            key: self.key(matrix).into(),
            dims,
            labels,
            checks: vec![check].into(),
            flops: 2 * nnz * n + y_read,
            bytes: numbers.saturating_add((rows + 1 + nnz) * self.index.bytes()),
            calls: 1,
            ..Problem::default()
        }
    }

    fn key(&self, matrix: &Matrix) -> String {
        let Self { number, index, alpha, beta, .. } = *self;
        let Shape { rows, cols } = matrix.shape;
        let letter = match self.operation {
            Operation::None => 'N',
            Operation::Transpose => 'T',
            Operation::ConjugateTranspose => 'C',
        };
        let short = |number: f64| format!("{number:?}").trim_end_matches(".0").to_owned();
        let mut key = format!("{}-{number}-{index}-{letter}-{rows}x{cols}-nnz{}", self.op(), matrix.nnz());
        if let Some(dense) = self.dense {
            key += &format!("-n{}-{}", dense.n, order(dense));
        }
        if alpha != 1.0 {
            key += &format!("-alpha{}", short(alpha));
        }
        if beta != 0.0 {
            key += &format!("-beta{}", short(beta));
        }
        format!("{key}-{}", matrix.digest())
    }

    fn tensors(&self, matrix: Matrix) -> [Tensor; 5] {
        let [x, y] = self.lengths(matrix.shape.rows.into(), matrix.shape.cols.into());
        let dense = |length: u64| match self.dense {
            None => Layout::row_major(&[length]),
            Some(Dense { n, is_row_major: true }) => Layout::row_major(&[length, n]),
            Some(Dense { n, is_row_major: false }) => Layout::new(&[length, n], &[1, length.max(1)]),
        };
        let values = self.numbers("values", Layout::row_major(&[matrix.nnz()]), Access::Read);
        [
            self.indices("offsets", matrix.offsets),
            self.indices("columns", matrix.columns),
            Tensor { contents: Contents::Data(matrix.values), ..values },
            self.numbers("x", dense(x), Access::Read),
            self.numbers("y", dense(y), if self.beta == 0.0 { Access::Write } else { Access::ReadWrite }),
        ]
    }

    fn indices(&self, name: &str, indices: Vec<Index>) -> Tensor {
        let tensor = Tensor::new(name, self.index, Layout::row_major(&[indices.len() as u64]), Access::Read);
        let widened = |&index| u64::from(u32::from_le_bytes(index)).to_le_bytes();
        let bytes = match self.index {
            DataType::I64 => indices.par_iter().map(widened).collect::<Vec<_>>().into_flattened(),
            _ => indices.into_flattened(),
        };
        Tensor { contents: Contents::Data(Bytes::from(bytes)), ..tensor }
    }

    /// A complex tensor has one more axis, which holds the two parts.
    fn numbers(&self, name: &str, mut layout: Layout, access: Access) -> Tensor {
        if self.number.is_complex {
            layout.strides = layout.strides.iter().map(|stride| 2 * stride).chain([1]).collect();
            layout.sizes.push(2);
        }
        Tensor::new(name, self.number.real, layout, access)
    }

    fn scalars_and_literals(&self, matrix: &Matrix) -> Result<Vec<Argument>> {
        let literal = |name: &str, flag: bool| Argument::Literal(Literal { name: name.into(), value: flag.into() });
        let mut arguments = vec![
            self.factor("alpha", self.alpha)?,
            self.factor("beta", self.beta)?,
            // If this were a literal, every kernel would be compiled again for each matrix.
            scalar("longest_row", DataType::I64, matrix.longest_row().into()),
            literal("TRANSPOSED", self.operation != Operation::None),
            literal("CONJUGATED", self.operation == Operation::ConjugateTranspose),
            literal("COMPLEX", self.number.is_complex),
        ];
        if let Some(dense) = self.dense {
            arguments.push(literal("ROW_MAJOR", dense.is_row_major));
        }
        Ok(arguments)
    }

    /// Alpha or beta, rounded to the matrix's real type.
    fn factor(&self, name: &str, number: f64) -> Result<Argument> {
        let real = self.number.real;
        let rounded = real.encode(&Value::Float(number)).and_then(|bytes| real.decode(&bytes));
        match rounded {
            Some(value) if value.as_f64().is_some_and(f64::is_finite) => Ok(scalar(name, real, value)),
            _ => Err(Error::input(format_args!("{name} is {number:e}, too large for {real}"))),
        }
    }
}

fn scalar(name: &str, data_type: DataType, value: Value) -> Argument {
    Argument::Scalar(Scalar { name: name.into(), data_type, value })
}

fn order(dense: Dense) -> &'static str {
    if dense.is_row_major { "row" } else { "column" }
}
