//! Builds a GEMM from fields.

use kernmark_gemm_problem::{Complex, Epilogue, Gemm, Length, Storage, spelling};
use kernmark_plugin_api::{Error, Problem, Result};

use crate::{Field, Fields, Vocabulary};

mod types;

use types::Types;

const LEAST: Option<&str> = Some("the least that fits");
const PACKED: Option<&str> = Some("packed");
const NONE: Option<&str> = Some("none");

pub const FIELDS: &[Field] = &[
    Field::new("m", &["sizem"], None),
    Field::new("n", &["sizen"], None),
    Field::new("k", &["sizek"], None),
    Field::new("batch", &["b", "batches", "batchcount", "batchsize"], Some("1")),
    Field::new("type", &["dtype", "datatype", "precision", "intype", "inputtype", "atype"], Some("f32")),
    Field::new("b_type", &[], Some("as type")),
    Field::new("out_type", &["out", "outputtype", "outdtype"], Some("the inputs' type")),
    Field::new("c_type", &[], Some("as out_type")),
    Field::new("d_type", &[], Some("as out_type")),
    Field::new("compute_type", &["compute", "acctype", "accum", "accumulator"], Some("f32, f64 or i32")),
    Field::new("trans_a", &["ta", "at", "atrans", "transposea", "opa"], Some("N")),
    Field::new("trans_b", &["tb", "bt", "btrans", "transposeb", "opb"], Some("N")),
    Field { is_common_word: true, ..Field::new("order", &[], Some("column")) },
    Field { takes_fractions: true, ..Field::new("alpha", &[], Some("1")) },
    Field { takes_fractions: true, ..Field::new("beta", &[], Some("0")) },
    Field::new("lda", &[], LEAST),
    Field::new("ldb", &[], LEAST),
    Field::new("ldc", &[], LEAST),
    Field::new("ldd", &[], Some("as ldc")),
    Field::new("stride_a", &[], PACKED),
    Field::new("stride_b", &[], PACKED),
    Field::new("stride_c", &[], PACKED),
    Field::new("stride_d", &[], Some("as stride_c")),
    Field::new("conj_a", &["conjugatea"], Some("whether trans_a is C")),
    Field::new("conj_b", &["conjugateb"], Some("whether trans_b is C")),
    Field { takes_fractions: true, ..Field::new("alpha_imag", &["alphai"], Some("0")) },
    Field { takes_fractions: true, ..Field::new("beta_imag", &["betai"], Some("0")) },
    Field::new("scale_a", &[], NONE),
    Field::new("scale_b", &[], NONE),
    Field::new("scale_alpha", &["scalealphavector"], NONE),
    Field::new("scale_c", &[], NONE),
    Field::new("scale_d", &[], NONE),
    Field::new("bias", &["biasvector"], NONE),
    Field::new("bias_type", &[], Some("as out_type, or f16 for an 8-bit one")),
    Field::new("activation", &["activationtype"], NONE),
    Field::new("calls", &["count", "callcount"], Some("1")),
];

/// CUTLASS's profiler describes each matrix in a column of its own, as `bf16:row`.
const OPERANDS: &[Field] =
    &[Field::new("A", &[], NONE), Field::new("B", &[], NONE), Field::new("C", &[], NONE), Field::new("D", &[], NONE)];

/// Cells that change the work: transposes as one word, layouts, and routines that have a GEMM's sizes but do something
/// else.
#[rustfmt::skip]
const TERMS: &[&str] = &[
    "nn", "nt", "tn", "tt", "row", "rowmajor", "columnmajor", "colmajor",
    "gemv", "gemmt", "symm", "hemm", "syrk", "syr2k", "herk", "trmm", "trsm", "groupedgemm", "spgemm",
];

#[rustfmt::skip]
pub const VOCABULARY: Vocabulary = Vocabulary {
    operands: OPERANDS,
    notes: &["scaletype", "auxtype", "biassource", "batchmode", "swizzlesize", "rasterorder"],
    switches: &[
        "bias", "relu", "gelu", "silu", "trans", "transpose", "transposed", "conj", "beta", "scale", "scaled", "stride",
        "ld", "grouped", "gradient", "amax", "aux", "usee", "swizzle", "sparse", "sparsity", "major", "tf32",
        "usetf32", "allowtf32",
    ],
    factors: &["batch", "batches", "batched", "bs", "l", "g", "group", "groups", "alpha"],
    choices: &["layout", "layouts", "act", "activation", "epilogue", "fusion", "quant", "quantization"],
    is_term: |cell| TERMS.contains(&cell) || spelling::activation(cell).is_ok_and(|found| found.is_some()),
};

pub fn build(fields: &Fields) -> Result<Problem> {
    let types = Types::of(fields)?;
    let is_row_major = types::is_row_major(fields)?;
    let (alpha, alpha_imag) = factor(fields, ["alpha", "alpha_imag"], 1.0, types.is_complex)?;
    let (beta, beta_imag) = factor(fields, ["beta", "beta_imag"], 0.0, types.is_complex)?;
    let complex = Complex {
        conj_a: conjugated(fields, "conj_a", "trans_a")?,
        conj_b: conjugated(fields, "conj_b", "trans_b")?,
        alpha_imag,
        beta_imag,
    };

    let plain = Gemm::new(fields.size("m")?, fields.size("n")?, fields.size("k")?, types.input);
    let c = storage(fields, "ldc", "stride_c")?;
    let d = storage(fields, "ldd", "stride_d")?;
    // BLAS has one matrix for C and D. So D is stored as C is, unless D has its own leading dimension or the batch
    // shares one C.
    let inherited_stride = c.stride.filter(|&stride| stride > 0 && d.ld.is_none_or(|ld| Some(ld) == c.ld));
    let gemm = Gemm {
        batch: fields.whole("batch")?.unwrap_or(plain.batch),
        trans_a: types::transposed(fields, "trans_a", "A", is_row_major)?,
        trans_b: types::transposed(fields, "trans_b", "B", is_row_major)?,
        input_b: types.input_b,
        output: types.output.unwrap_or(plain.output),
        compute: types.compute.unwrap_or(plain.compute),
        alpha,
        beta,
        a: storage(fields, "lda", "stride_a")?,
        b: storage(fields, "ldb", "stride_b")?,
        c,
        d: Storage { ld: d.ld.or(c.ld), stride: d.stride.or(inherited_stride) },
        complex: types.is_complex.then_some(complex),
        epilogue: epilogue(fields)?,
        ..plain
    };
    let problem = if is_row_major {
        gemm.with_operands_swapped().problem().map_err(|error| error.at("row-major, so with A and B swapped"))?
    } else {
        gemm.problem()?
    };
    Ok(Problem { calls: fields.calls()?, ..problem })
}

/// Whether a matrix is conjugated, by its own flag or by a transpose of `C`.
fn conjugated(fields: &Fields, flag: &str, transpose: &str) -> Result<bool> {
    let implied = fields.get(transpose, spelling::conjugated)?.unwrap_or(false);
    Ok(fields.get(flag, spelling::flag)?.unwrap_or(false) || implied)
}

fn storage(fields: &Fields, ld: &str, stride: &str) -> Result<Storage> {
    Ok(Storage { ld: fields.whole(ld)?, stride: fields.whole(stride)? })
}

/// The real and imaginary parts of alpha or beta.
fn factor(fields: &Fields, [name, imaginary_name]: [&str; 2], default: f64, is_complex: bool) -> Result<(f64, f64)> {
    let (real, imaginary) = fields.get(name, complex_number)?.unwrap_or((default, 0.0));
    let imaginary = fields.get(imaginary_name, spelling::number)?.unwrap_or(imaginary);
    if imaginary != 0.0 && !is_complex {
        return Err(Error::input(format_args!("`{imaginary_name}` needs a complex type: cf32 or cf64")));
    }
    Ok((real, imaginary))
}

/// Parses a real number, or both parts of a complex one as rocblas-bench writes them: `(1: 0)`.
fn complex_number(text: &str) -> Result<(f64, f64)> {
    match text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')?.split_once(':')) {
        Some((real, imaginary)) => Ok((spelling::number(real.trim())?, spelling::number(imaginary.trim())?)),
        None => Ok((spelling::number(text)?, 0.0)),
    }
}

fn length(fields: &Fields, name: &str, usual: Length) -> Result<Option<Length>> {
    Ok(fields.get(name, |text| spelling::length(text, usual))?.flatten())
}

/// The length of the scale of A or B. hipblaslt-bench writes 2 for a scale that is a vector.
fn input_scale(fields: &Fields, name: &str, vector: Length) -> Result<Option<Length>> {
    if fields.text(name) == Some("2") { Ok(Some(vector)) } else { length(fields, name, Length::One) }
}

fn epilogue(fields: &Fields) -> Result<Epilogue> {
    let bias = length(fields, "bias", Length::M)?;
    Ok(Epilogue {
        scale_a: input_scale(fields, "scale_a", Length::M)?,
        scale_b: input_scale(fields, "scale_b", Length::N)?,
        scale_alpha: length(fields, "scale_alpha", Length::M)?,
        scale_c: length(fields, "scale_c", Length::One)?,
        scale_d: length(fields, "scale_d", Length::One)?,
        bias,
        // Without a bias, hipblaslt-bench writes an arbitrary value here.
        bias_type: if bias.is_some() { fields.get("bias_type", spelling::data_type)? } else { None },
        activation: fields.get("activation", spelling::activation)?.flatten(),
    })
}
