//! Builds sparse problems from fields. Some fields describe a generated matrix. The others describe the product, and
//! also apply to a matrix from a file.

use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_plugin_api::{DataType, Error, Problem, Result};
use kernmark_sparse_problem::{Dense, Laplacian, Matrix, NumberType, Operation, PowerLaw, Product};

use crate::{Field, Fields, Vocabulary};

const POWER_LAW_FIELDS: [&str; 3] = ["shortest_row", "exponent", "seed"];

/// The first five fields are a generator's. The product's follow, of which the last two belong to an SpMM only.
pub(crate) const SPMM_FIELDS: &[Field] = &[
    Field::new("matrix", &[], None),
    Field::new("size", &[], None),
    Field::new("shortest_row", &[], Some("4")),
    Field { takes_fractions: true, ..Field::new("exponent", &[], Some("2.5")) },
    Field::new("seed", &[], Some("0")),
    Field::new("type", &["dtype", "datatype", "precision"], Some("f32")),
    Field::new("index_type", &["index"], Some("i32")),
    Field::new("trans", &["transa", "transposea", "operation"], Some("N")),
    Field { takes_fractions: true, ..Field::new("alpha", &[], Some("1")) },
    Field { takes_fractions: true, ..Field::new("beta", &[], Some("0")) },
    Field::new("calls", &["count", "callcount"], Some("1")),
    Field::new("n", &["sizen"], None),
    Field::new("order", &[], Some("row")),
];
pub(crate) const SPMV_FIELDS: &[Field] = SPMM_FIELDS.split_at(SPMM_FIELDS.len() - 2).0;

pub(crate) const VOCABULARY: Vocabulary = Vocabulary {
    switches: &["trans", "transpose", "transposed", "conj", "beta"],
    factors: &["batch", "alpha"],
    choices: &["layout", "order"],
    ..Vocabulary::EMPTY
};

/// The fields that [`product`] and [`calls`] read.
pub fn product_fields() -> impl Iterator<Item = &'static Field> {
    SPMM_FIELDS.iter().skip_while(|field| field.name != "type")
}

/// An SpMM if `n` is given, else an SpMV.
pub fn product(fields: &Fields) -> Result<Product> {
    let dense = match (fields.whole("n")?, fields.get("order", is_row_major)?) {
        (None, Some(_)) => return Err(Error::input("only an SpMM has an `order`; give its `n` too")),
        (n, order) => n.map(|n| Dense { n, is_row_major: order.unwrap_or(true) }),
    };
    Ok(Product {
        number: fields.get("type", number_type)?.unwrap_or(NumberType { real: DataType::F32, is_complex: false }),
        index: fields.get("index_type", index_type)?.unwrap_or(DataType::I32),
        operation: fields.get("trans", operation)?.unwrap_or(Operation::None),
        dense,
        alpha: fields.get("alpha", spelling::number)?.unwrap_or(1.0),
        beta: fields.get("beta", spelling::number)?.unwrap_or(0.0),
    })
}

pub(crate) fn spmv(fields: &Fields) -> Result<Problem> {
    let product = product(fields)?;
    let calls = fields.calls()?;
    Ok(Problem { calls, ..product.problem(generated(fields, product.number)?)? })
}

pub(crate) fn spmm(fields: &Fields) -> Result<Problem> {
    // With `n`, the product is an SpMM.
    fields.size("n")?;
    spmv(fields)
}

fn generated(fields: &Fields, number: NumberType) -> Result<Matrix> {
    let laplacian = |axes| match POWER_LAW_FIELDS.into_iter().find(|name| fields.text(name).is_some()) {
        Some(name) => Err(Error::input(format_args!("a Laplacian has no `{name}`; leave it out"))),
        None => Matrix::new(&mut Laplacian::new(axes, fields.size("size")?)?, number),
    };
    match fields.text("matrix").unwrap_or_default().to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "laplace2d" | "laplacian2d" => laplacian(2),
        "laplace3d" | "laplacian3d" => laplacian(3),
        "powerlaw" => {
            let shortest_row = fields.whole("shortest_row")?.unwrap_or(4);
            let exponent = fields.get("exponent", spelling::number)?.unwrap_or(2.5);
            let seed = fields.whole("seed")?.unwrap_or(0);
            Matrix::new(&mut PowerLaw::new(fields.size("size")?, shortest_row, exponent, seed)?, number)
        }
        _ => Err(Error::input(
            "`matrix` is laplace2d, laplace3d or power-law; for a Matrix Market file, give its path as the input",
        )),
    }
}

fn number_type(text: &str) -> Result<NumberType> {
    match spelling::number_type(text) {
        Ok((real @ (DataType::F32 | DataType::F64), is_complex)) => Ok(NumberType { real, is_complex }),
        _ => Err(Error::input(format_args!("{} is not f32, f64, cf32 or cf64", quoted(text)))),
    }
}

fn index_type(text: &str) -> Result<DataType> {
    match text.to_ascii_lowercase().as_str() {
        "i32" | "int32" | "32" => Ok(DataType::I32),
        "i64" | "int64" | "64" => Ok(DataType::I64),
        _ => Err(Error::input(format_args!("{} is not i32 or i64", quoted(text)))),
    }
}

fn operation(text: &str) -> Result<Operation> {
    match Operation::ALL.into_iter().find(|operation| operation.label().eq_ignore_ascii_case(text)) {
        Some(operation) => Ok(operation),
        None if spelling::conjugated(text)? => Ok(Operation::ConjugateTranspose),
        None => Ok(if spelling::transposed(text)? { Operation::Transpose } else { Operation::None }),
    }
}

fn is_row_major(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "row" => Ok(true),
        "column" | "col" => Ok(false),
        _ => Err(Error::input(format_args!("{} is not row or column", quoted(text)))),
    }
}

#[cfg(test)]
mod tests;
