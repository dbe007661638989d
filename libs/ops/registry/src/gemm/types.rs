//! A GEMM's types and transposes, which several fields may give.

use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_plugin_api::{DataType, Error, Result};

use crate::Fields;

/// The types that the fields give. For complex numbers they are those of the parts.
pub struct Types {
    pub input: DataType,
    pub input_b: Option<DataType>,
    pub output: Option<DataType>,
    pub compute: Option<DataType>,
    pub is_complex: bool,
}

impl Types {
    pub fn of(fields: &Fields) -> Result<Self> {
        let given = |names| common_value(fields, names, number_type);
        // Early releases of hipblaslt-bench print `d_type` alone, for all four matrices.
        let (input, is_complex) = given(&["type", "A"])?.or(given(&["d_type"])?).unwrap_or((DataType::F32, false));
        let part = |names: &'static [&'static str]| match given(names)? {
            Some((_, complex)) if complex != is_complex => {
                Err(Error::input("real and complex types don't mix; leave it out").at(names[0]))
            }
            found => Ok(found.map(|(data_type, _)| data_type)),
        };
        let types = Self {
            input,
            input_b: part(&["b_type", "B"])?.filter(|&other| other != input),
            output: part(&["out_type", "c_type", "d_type", "C", "D"])?,
            compute: part(&["compute_type"])?,
            is_complex,
        };
        // hipBLASLt names TF32 as the type of the sums.
        Ok(match (types.input, types.compute) {
            (DataType::F32, Some(DataType::TF32)) => Self { input: DataType::TF32, compute: None, ..types },
            _ => types,
        })
    }
}

/// Whether the GEMM is row-major, by its order or by the layout in the column of C or D.
pub fn is_row_major(fields: &Fields) -> Result<bool> {
    match (fields.get("order", is_row_order)?, common_value(fields, &["C", "D"], has_row_layout)?) {
        (Some(one), Some(other)) if one != other => Err(disagreement("order", "C")),
        (one, other) => Ok(one.or(other).unwrap_or(false)),
    }
}

/// Whether a matrix is transposed, by its transpose or by the layout in its own column.
pub fn transposed(fields: &Fields, transpose: &str, operand: &str, is_row_major: bool) -> Result<bool> {
    let by_layout = fields.get(operand, has_row_layout)?.flatten().map(|has_rows| has_rows != is_row_major);
    match (fields.get(transpose, spelling::transposed)?, by_layout) {
        (Some(one), Some(other)) if one != other => Err(disagreement(transpose, operand)),
        (one, other) => Ok(one.or(other).unwrap_or(false)),
    }
}

/// The common value of those of these fields that are given. It is an error if they disagree.
fn common_value<T: PartialEq>(
    fields: &Fields,
    names: &[&str],
    parse: fn(&str) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let mut first = None;
    for name in names {
        let Some(value) = fields.get(name, parse)?.flatten() else { continue };
        match &first {
            None => first = Some((name, value)),
            Some((first_name, first_value)) if *first_value != value => return Err(disagreement(first_name, name)),
            Some(_) => {}
        }
    }
    Ok(first.map(|(_, value)| value))
}

fn disagreement(one: &str, other: &str) -> Error {
    Error::input(format_args!("`{one}` and `{other}` disagree, but a GEMM here has one value for both; change one"))
}

/// Parses the type in `f16` or `f16:row`. CUTLASS gives a C that isn't read the type `void`.
fn number_type(text: &str) -> Result<Option<(DataType, bool)>> {
    let name = text.split_once(':').map_or(text, |(name, _)| name);
    if name == "void" { Ok(None) } else { spelling::number_type(name).map(Some) }
}

fn has_row_layout(text: &str) -> Result<Option<bool>> {
    match text.split_once(':').map(|(_, layout)| layout) {
        None => Ok(None),
        Some("row" | "t") => Ok(Some(true)),
        Some("column" | "col" | "n") => Ok(Some(false)),
        Some(other) => Err(Error::input(format_args!("unknown layout {}; use row or column", quoted(other)))),
    }
}

fn is_row_order(text: &str) -> Result<bool> {
    match crate::bare(text).trim_end_matches("major") {
        "row" => Ok(true),
        "column" | "col" => Ok(false),
        _ => Err(Error::input(format_args!("{} is not row or column", quoted(text)))),
    }
}
