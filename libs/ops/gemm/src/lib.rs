//! Describes a GEMM as a problem, for the sources that create one and the libraries that run one.
//!
//! D = alpha · op(A) · op(B) + beta · C, column-major. The tensors' axes are those of the product, whatever the
//! transposes: `a` is `[m, k, batch]`, `b` is `[k, n, batch]`, and `c` and `d` are `[m, n, batch]`. A complex tensor is
//! a real tensor with a fourth axis for the two parts, so that validators check each part like any other number.

mod epilogue;
mod problem;
pub mod spelling;
#[cfg(test)]
mod tests;
mod types;

use kernmark_plugin_api::{DataType, Error, Problem, Result, Tensor};

pub use epilogue::{Activation, Epilogue, Length};

/// The operation's name.
pub const OP: &str = "gemm";

/// How one matrix is stored, in elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// The leading dimension. `None` means the smallest that fits.
    pub ld: Option<u64>,
    /// The stride from one matrix of a batch to the next. 0 shares one matrix, and `None` packs the matrices.
    pub stride: Option<u64>,
}

/// The settings that only a GEMM of complex numbers has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Complex {
    /// Whether op(A) conjugates, with or without a transpose.
    pub conj_a: bool,
    pub conj_b: bool,
    pub alpha_imag: f64,
    pub beta_imag: f64,
}

/// The bytes of alpha or beta as a BLAS library reads them, with the size and alignment of the widest type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(16))]
pub struct Factor(pub [u8; 16]);

/// A strided, batched GEMM.
#[derive(Clone, Debug, PartialEq)]
pub struct Gemm {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub batch: u64,
    pub trans_a: bool,
    pub trans_b: bool,
    /// The type of A, and also of B unless `input_b` is set. `tf32` is stored as `f32`.
    pub input: DataType,
    pub input_b: Option<DataType>,
    /// The type of C and D.
    pub output: DataType,
    /// The type of the sums.
    pub compute: DataType,
    pub alpha: f64,
    pub beta: f64,
    pub a: Storage,
    pub b: Storage,
    pub c: Storage,
    pub d: Storage,
    /// If this is set, every number is complex, and the types are those of the real and imaginary parts.
    pub complex: Option<Complex>,
    pub epilogue: Epilogue,
}

impl Storage {
    /// The storage of a matrix whose elements each have this many real `parts`.
    fn of(tensor: &Tensor, transposed: bool, parts: u64) -> Option<Self> {
        let [row, column, matrix, ..] = tensor.layout.strides[..] else { return None };
        let ld = if transposed { row } else { column };
        Some(Self { ld: Some(ld / parts), stride: Some(matrix / parts) })
    }
}

impl Gemm {
    /// A plain product: packed, untransposed, with the usual output and compute types for its inputs.
    pub fn new(m: u64, n: u64, k: u64, input: DataType) -> Self {
        let (output, compute) = types::usual(input);
        Self {
            m,
            n,
            k,
            batch: 1,
            trans_a: false,
            trans_b: false,
            input,
            input_b: None,
            output,
            compute,
            alpha: 1.0,
            beta: 0.0,
            a: Storage::default(),
            b: Storage::default(),
            c: Storage::default(),
            d: Storage::default(),
            complex: None,
            epilogue: Epilogue::default(),
        }
    }

    /// The GEMM that a problem describes, with every leading dimension and stride filled in. `None` if the problem is
    /// of another operation, or has a feature that this crate doesn't know.
    pub fn of(problem: &Problem) -> Option<Self> {
        if problem.op != OP {
            return None;
        }
        let has = |name: &str| problem.features().any(|feature| feature == name);
        let dim = |name| problem.dims.unsigned(name);
        let data_type = |name| Some(spelling::number_type(problem.labels.text(name)?).ok()?.0);
        let scalar = |name| problem.scalar(name)?.value.as_f64();
        let parts = if has("complex") { 2 } else { 1 };
        let storage = |name, transposed| Storage::of(problem.tensor(name)?, transposed, parts);
        let trans_a = problem.labels.text("trans_a")? == "T";
        let trans_b = problem.labels.text("trans_b")? == "T";
        let complex = match (scalar("alpha_imag"), scalar("beta_imag")) {
            (Some(alpha_imag), Some(beta_imag)) => {
                Some(Complex { conj_a: has("conj_a"), conj_b: has("conj_b"), alpha_imag, beta_imag })
            }
            _ => None,
        };
        let gemm = Self {
            m: dim("m")?,
            n: dim("n")?,
            k: dim("k")?,
            batch: dim("batch")?,
            trans_a,
            trans_b,
            input: data_type("type")?,
            input_b: data_type("b_type"),
            output: data_type("out_type")?,
            compute: data_type("compute_type")?,
            alpha: scalar("alpha")?,
            beta: scalar("beta")?,
            a: storage("a", trans_a)?,
            b: storage("b", trans_b)?,
            c: storage("c", false)?,
            d: storage("d", false)?,
            complex,
            epilogue: Epilogue::with(has, problem.tensor("bias").map(|bias| bias.data_type)),
        };
        let known = gemm.features();
        let has_unknown_feature = problem.features().any(|feature| !known.contains(&feature.to_owned()));
        if has_unknown_feature { None } else { Some(gemm) }
    }

    /// The GEMM that computes the transpose of this one's D, in the same memory. A row-major matrix is the transpose of
    /// a column-major one, so this turns the settings of a row-major GEMM into those of a column-major GEMM.
    pub fn with_operands_swapped(&self) -> Self {
        let conjugates_swapped = |old: Complex| Complex { conj_a: old.conj_b, conj_b: old.conj_a, ..old };
        Self {
            m: self.n,
            n: self.m,
            trans_a: self.trans_b,
            trans_b: self.trans_a,
            input: self.b_type(),
            input_b: self.input_b.map(|_| self.input),
            a: self.b,
            b: self.a,
            complex: self.complex.map(conjugates_swapped),
            epilogue: self.epilogue.with_operands_swapped(),
            ..*self
        }
    }

    /// Whether C is read, which is the case unless beta is 0.
    pub fn reads_c(&self) -> bool {
        self.beta != 0.0 || self.complex.is_some_and(|complex| complex.beta_imag != 0.0)
    }

    /// The number of real numbers in one element: 1, or 2 for a complex GEMM.
    pub fn parts(&self) -> u64 {
        1 + u64::from(self.complex.is_some())
    }

    /// Alpha and beta in the type of the sums, even if that is `f16`.
    pub fn alpha_and_beta(&self) -> Result<[Factor; 2]> {
        let Complex { alpha_imag, beta_imag, .. } = self.complex.unwrap_or_default();
        Ok([self.factor(self.alpha, alpha_imag)?, self.factor(self.beta, beta_imag)?])
    }

    fn factor(&self, real: f64, imaginary: f64) -> Result<Factor> {
        let mut factor = Factor::default();
        let places = factor.0.chunks_exact_mut(self.compute.bytes() as usize);
        for (part, place) in [real, imaginary].into_iter().zip(places) {
            let Some(bytes) = self.compute.encode(&part.into()) else {
                return Err(Error::input(format_args!("{part} is no {}", self.compute)));
            };
            place.copy_from_slice(&bytes);
        }
        Ok(factor)
    }
}
