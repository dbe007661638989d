//! The call that an entry stands for, with the defaults and corrections of the vendors' benchmark programs.

use kernmark_gemm_problem::spelling::{self, quoted, whole};
use kernmark_gemm_problem::{Activation, Complex, Epilogue, Gemm, Length, Storage};
use kernmark_plugin_api::{DataType, Error, Problem};

use crate::entry::{Entry, Form, Library, is_off};
use crate::options;

/// The default of every size, and of rocblas-bench's leading dimensions.
const DEFAULT_SIZE: u64 = 128;
/// The default of rocblas-bench's strides.
const DEFAULT_STRIDE: u64 = DEFAULT_SIZE * DEFAULT_SIZE;

/// Why an entry gives no problem.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// It is sound, but asks for this, which no problem can express.
    Unsupported(String),
    /// It can't be read.
    Broken(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Batching {
    Single,
    /// An array of pointers, which a log doesn't record.
    Pointers,
    Strided,
}

struct Function<'a> {
    /// The type that the name gives, as in `sgemm`.
    precision: Option<&'a str>,
    batching: Batching,
}

/// The problem of an entry.
pub fn problem(entry: &Entry) -> Result<Problem, Refusal> {
    let function = function(entry)?;
    if let Some(option) = options::unsupported(entry) {
        return Err(Refusal::Unsupported(option));
    }
    // Two processes that share a log can write into each other's lines.
    let is_repeated = |name: &&&str| entry.options.iter().filter(|option| option.0 == **name).count() > 1;
    if let Some(name) = options::READ.iter().find(is_repeated) {
        return Err(Error::input(format_args!("`{name}` is given twice; keep one")).into());
    }
    let size = |name| entry.get(name, whole).map(|size| size.unwrap_or(DEFAULT_SIZE));
    let mut gemm = Gemm {
        batch: entry.get("batch_count", whole)?.filter(|_| function.batching != Batching::Single).unwrap_or(1),
        trans_a: entry.get("transa", spelling::transposed)?.unwrap_or(false),
        trans_b: entry.get("transb", spelling::transposed)?.unwrap_or(false),
        alpha: entry.get("alpha", spelling::number)?.unwrap_or(1.0),
        beta: entry.get("beta", spelling::number)?.unwrap_or(0.0),
        m: size("m")?,
        n: size("n")?,
        k: size("k")?,
        epilogue: epilogue(entry)?,
        ..types(entry, &function)?
    };
    if let Some(what) = gemm.unsupported() {
        return Err(Refusal::Unsupported(what));
    }
    if gemm.batch > 1 && gemm.epilogue.bias.is_some() && entry.is_on("bias_stride") {
        return Err(Refusal::Unsupported("a bias for each matrix of a batch".into()));
    }
    [gemm.a, gemm.b, gemm.c, gemm.d] = storage(entry, &gemm, function.batching)?;
    let count = |name| entry.get(name, whole).map(|count| count.filter(|&count| count > 0));
    Ok(Problem { calls: count("call_count")?.or(count("iters")?).unwrap_or(1), ..gemm.problem()? })
}

fn function(entry: &Entry) -> Result<Function<'_>, Refusal> {
    let name = match (entry.library, entry.text("function")) {
        (Library::Hipblaslt, None | Some("matmul")) => {
            let batching = match entry.get("batch_mode", whole)? {
                None | Some(0) => Batching::Strided,
                Some(1) => Batching::Pointers,
                Some(mode) => return Err(Refusal::Unsupported(format!("`batch_mode` `{mode}`"))),
            };
            return Ok(Function { precision: None, batching });
        }
        (_, None | Some("")) => return Err(Error::input("it names no function; add `-f gemm`").into()),
        (_, Some(name)) => name,
    };
    let unsupported = || Refusal::Unsupported(format!("the function {}", quoted(name)));
    let (letter, variant) = name.trim_start_matches("rocblas_").split_once("gemm").ok_or_else(unsupported)?;
    let batching = match variant.trim_end_matches("_64").trim_end_matches("_ex3").trim_end_matches("_ex") {
        _ if entry.library == Library::Hipblaslt || !["", "h", "s", "d", "c", "z"].contains(&letter) => {
            return Err(unsupported());
        }
        "" => Batching::Single,
        "_batched" => Batching::Pointers,
        "_strided_batched" => Batching::Strided,
        _ => return Err(unsupported()),
    };
    Ok(Function { precision: Some(letter).filter(|letter| !letter.is_empty()), batching })
}

/// An empty GEMM of the entry's types.
fn types(entry: &Entry, function: &Function) -> Result<Gemm, Refusal> {
    let precision = function.precision.or(entry.text("precision"));
    let precision = precision.unwrap_or(if entry.library == Library::Rocblas { "f32_r" } else { "f16_r" });
    let names = ["a_type", "b_type", "c_type", "d_type"];
    let [a, b, c, d] = names.map(|name| number_type(entry, name, entry.text(name).unwrap_or(precision)));
    let ((input, is_complex), b, c, d) = (a?, b?, c?, d?);
    if [b, c, d].iter().any(|other| other.1 != is_complex) {
        return Err(Refusal::Unsupported("real and complex types together".into()));
    }
    if c != d {
        return Err(Refusal::Unsupported(format!("c_type {} with d_type {}", c.0, d.0)));
    }
    let usual_compute = if entry.library == Library::Rocblas && !input.is_float8() { precision } else { "f32_r" };
    let compute = entry.text("composite_compute_type").or(entry.text("compute_type")).unwrap_or(usual_compute);
    let compute = match (compute.strip_prefix("c_").unwrap_or(compute), input) {
        // These round the inputs to a type that they have already.
        ("f32_f16_r", DataType::F16) | ("f32_bf16_r", DataType::BF16) => DataType::F32,
        (name, _) if name.split('_').map(spelling::data_type).eq([input, b.0, DataType::F32].map(ocp).map(Ok)) => {
            DataType::F32
        }
        (name, _) => number_type(entry, "compute_type", name)?.0,
    };
    let conjugated = |name| entry.get(name, spelling::conjugated).map(Option::unwrap_or_default);
    let number = |name| entry.get(name, spelling::number).map(Option::unwrap_or_default);
    let (conj_a, conj_b) = (conjugated("transa")?, conjugated("transb")?);
    let complex = Complex { conj_a, conj_b, alpha_imag: number("alphai")?, beta_imag: number("betai")? };
    let input_b = Some(b.0).filter(|&other| other != input);
    let (input, compute) =
        if (input, compute) == (DataType::F32, DataType::TF32) { (compute, input) } else { (input, compute) };
    Ok(Gemm { input_b, output: d.0, compute, complex: is_complex.then_some(complex), ..Gemm::new(0, 0, 0, input) })
}

/// rocBLAS has only the FNUZ forms, which it calls by these types' names.
const FNUZ: [(DataType, DataType); 2] = [(DataType::E4M3, DataType::E4M3FNUZ), (DataType::E5M2, DataType::E5M2FNUZ)];

fn ocp(data_type: DataType) -> DataType {
    FNUZ.iter().find(|pair| pair.1 == data_type).map_or(data_type, |pair| pair.0)
}

fn number_type(entry: &Entry, option: &str, name: &str) -> Result<(DataType, bool), Refusal> {
    let (data_type, is_complex) = spelling::number_type(name).map_err(|error| {
        // The vendors' types all end so, and each release has new ones.
        if ["_r", "_c", "_f32"].iter().any(|end| name.ends_with(end)) {
            Refusal::Unsupported(format!("the type {}", quoted(name)))
        } else {
            error.at(option).into()
        }
    })?;
    let fnuz = FNUZ.iter().find(|pair| pair.0 == data_type && entry.library == Library::Rocblas);
    Ok((fnuz.map_or(data_type, |pair| pair.1), is_complex))
}

fn epilogue(entry: &Entry) -> Result<Epilogue, Refusal> {
    let on = |name| entry.text(name).filter(|value| !is_off(value));
    let unsupported = |name: &str, value| Refusal::Unsupported(format!("`{name}` {}", quoted(value)));
    // The higher numbers are scales for blocks along k.
    let scale = |name, vector| match on(name) {
        None => Ok(None),
        Some("" | "s" | "1" | "true" | "Scalar") => Ok(Some(Length::One)),
        Some("v" | "2" | "Vector") => Ok(Some(vector)),
        Some(other) => Err(unsupported(name, other)),
    };
    let activation = |name| match name {
        "swish" => Ok(Some(Activation::Silu)),
        _ => spelling::activation(name).map_err(|_| unsupported("activation_type", name)),
    };
    let bias = on("bias_vector").map(|_| Length::M);
    let bias_type = entry.text("bias_type").filter(|&name| bias.is_some() && name != "default");
    Ok(Epilogue {
        scale_a: scale("scalea", Length::M)?,
        scale_b: scale("scaleb", Length::N)?,
        scale_alpha: on("scalealpha_vector").map(|_| Length::M),
        scale_c: on("scalec").map(|_| Length::One),
        scale_d: on("scaled").map(|_| Length::One),
        bias,
        bias_type: bias_type.map(|name| number_type(entry, "bias_type", name)).transpose()?.map(|found| found.0),
        activation: on("activation_type").map(activation).transpose()?.flatten(),
    })
}

/// How A, B, C and D are stored.
fn storage(entry: &Entry, gemm: &Gemm, batching: Batching) -> Result<[Storage; 4], Error> {
    let Gemm { m, n, k, trans_a, trans_b, .. } = *gemm;
    let is_rocblas = entry.library == Library::Rocblas;
    let defaults = match (entry.library, entry.form) {
        (Library::Rocblas, Form::Command) => Storage { ld: Some(DEFAULT_SIZE), stride: Some(DEFAULT_STRIDE) },
        _ => Storage::default(),
    };
    let matrix = |[ld, stride]: [&str; 2], [rows, cols]: [u64; 2], defaults: Storage, raise: bool| {
        let ld = entry.get(ld, whole)?.or(defaults.ld).unwrap_or(0).max(rows).max(1);
        let least = if raise && !entry.is_on("any_stride") { ld.saturating_mul(cols) } else { 0 };
        let stride = entry.get(stride, whole)?.or(defaults.stride).filter(|_| batching == Batching::Strided);
        Ok::<_, Error>(Storage { ld: Some(ld), stride: stride.map(|stride| stride.max(least)) })
    };
    let a = matrix(["lda", "stride_a"], if trans_a { [k, m] } else { [m, k] }, defaults, !is_rocblas)?;
    let b = matrix(["ldb", "stride_b"], if trans_b { [n, k] } else { [k, n] }, defaults, !is_rocblas)?;
    let c = matrix(["ldc", "stride_c"], [m, n], defaults, true)?;
    let in_place = is_rocblas && !entry.is_on("outofplace");
    Ok([a, b, c, matrix(["ldd", "stride_d"], [m, n], if in_place { c } else { defaults }, true)?])
}
