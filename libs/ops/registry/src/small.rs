//! The small, memory-bound operations: a copy, the sum of each row, and the softmax of each row.

use kernmark_gemm_problem::spelling;
use kernmark_plugin_api::{
    Access, Argument, Check, Contents, DataType, Error, Layout, Problem, RSome, Result, Tensor, Values,
};

use crate::{Field, Fields, Operation};

/// The fields don't tell these operations apart, so they can only be chosen by name, and not by a table's header.
pub const OPERATIONS: &[Operation] = &[
    Operation::new("copy", &[Field::new("n", &["size"], None), TYPE, CALLS], copy),
    Operation::new("reduce", ROW_FIELDS, reduce),
    Operation::new("softmax", ROW_FIELDS, softmax),
];

const TYPE: Field = Field::new("type", &["dtype", "datatype", "precision"], Some("f32"));
const CALLS: Field = Field::new("calls", &["count", "callcount"], Some("1"));
const ROW_FIELDS: &[Field] =
    &[Field::new("rows", &["m"], Some("1")), Field::new("cols", &["n", "columns"], None), TYPE, CALLS];

/// In a longer sum, the rounding that a derived bound allows for could hide a lost term.
const LONGEST_ROUNDED_SUM: u64 = 1 << 20;
/// A bound for this many terms allows for a fast exponential, however short the row is.
const FEWEST_SOFTMAX_TERMS: u64 = 1024;
/// The exponentials of most of these overflow `f32`, unless the row's largest is subtracted first.
const LOGITS: Contents = Contents::Uniform(86.0, 94.0);

fn copy(fields: &Fields) -> Result<Problem> {
    let dims = [("n", size(fields, "n")?)];
    let x = input(fields, &dims)?;
    let y = Tensor::new("y", x.data_type, x.layout.clone(), Access::Write);
    problem("copy", fields, &dims, [x, y], 0, Check { exact: true, ..Check::default() })
}

fn reduce(fields: &Fields) -> Result<Problem> {
    let dims @ [(_, rows), (_, cols)] = rows_and_cols(fields)?;
    let mut x = input(fields, &dims)?;
    let y = Tensor::new("y", DataType::F32, Layout::row_major(&[rows]), Access::Write);
    let check = if cols <= LONGEST_ROUNDED_SUM {
        Check { terms: RSome(cols), factors: vec!["x".into()].into(), ..Check::default() }
    } else {
        // bf16 holds whole numbers up to 256, and f32 up to 2^24, which is 10 deviations of such a sum or more.
        let largest = ((1 << 21) / cols.isqrt()).clamp(1, 256).cast_signed();
        x.contents = Contents::Integers(-largest, largest);
        Check { exact: true, ..Check::default() }
    };
    problem("reduce", fields, &dims, [x, y], 1, Check { scale: RSome("magnitude".into()), ..check })
}

fn softmax(fields: &Fields) -> Result<Problem> {
    let dims @ [_, (_, cols)] = rows_and_cols(fields)?;
    let x = Tensor { contents: LOGITS, ..input(fields, &dims)? };
    let y = Tensor::new("y", x.data_type, x.layout.clone(), Access::Write);
    let check = Check { terms: RSome(cols.max(FEWEST_SOFTMAX_TERMS)), ..Check::default() };
    problem("softmax", fields, &dims, [x, y], 5, check)
}

fn size(fields: &Fields, name: &str) -> Result<u64> {
    match fields.size(name)? {
        0 => Err(Error::input(format_args!("`{name}` is 0, which leaves nothing to time; give 1 or more"))),
        size => Ok(size),
    }
}

fn rows_and_cols(fields: &Fields) -> Result<[(&'static str, u64); 2]> {
    let rows = if fields.text("rows").is_some() { size(fields, "rows")? } else { 1 };
    Ok([("rows", rows), ("cols", size(fields, "cols")?)])
}

fn input(fields: &Fields, dims: &[(&str, u64)]) -> Result<Tensor> {
    let data_type = fields.get("type", |text| match spelling::data_type(text)? {
        known @ (DataType::F32 | DataType::F16 | DataType::BF16) => Ok(known),
        other => Err(Error::input(format_args!("{other} is not supported here; use f32, f16 or bf16"))),
    })?;
    let sizes: Vec<_> = dims.iter().map(|&(_, size)| size).collect();
    Ok(Tensor::new("x", data_type.unwrap_or(DataType::F32), Layout::row_major(&sizes), Access::Read))
}

fn problem(
    op: &str,
    fields: &Fields,
    dims: &[(&str, u64)],
    [x, y]: [Tensor; 2],
    flops_per_element: u64,
    check: Check,
) -> Result<Problem> {
    let sizes: Vec<_> = dims.iter().map(|(_, size)| size.to_string()).collect();
    Ok(Problem {
        op: op.into(),
        key: format!("{op}-{}-{}", x.data_type, sizes.join("x")).into(),
        dims: dims.iter().copied().collect(),
        labels: Values::new().with("type", x.data_type.name()),
        checks: vec![Check { output: y.name.clone(), ..check }].into(),
        flops: x.layout.count().saturating_mul(flops_per_element),
        bytes: x.bytes().saturating_add(y.bytes()),
        calls: fields.calls()?,
        arguments: [x, y].map(Argument::Tensor).into_iter().collect(),
        ..Problem::default()
    })
}
