//! How a GEMM is described as a problem, for the sources that make one and the libraries that run one.
//!
//! D = alpha · op(A) · op(B) + beta · C, column-major. The tensors' axes are those of the product, whatever the
//! transposes: `a` is `[m, k, batch]`, `b` is `[k, n, batch]`, and `c` and `d` are `[m, n, batch]`. A complex
//! tensor is a real one with a fourth axis, for the two parts, so that validators judge each part like any number.

mod epilogue;
mod problem;
pub mod spelling;
#[cfg(test)]
mod tests;
mod types;

use kernmark_plugin_api::{DataType, Error, Problem, Result};

pub use epilogue::{Activation, Epilogue, Length};

/// The operation's name.
pub const OP: &str = "gemm";

/// How one matrix is stored, in elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// The leading dimension. `None` is the least that fits.
    pub ld: Option<u64>,
    /// The step from one matrix of a batch to the next; 0 shares one matrix. `None` packs them.
    pub stride: Option<u64>,
}

/// What only a GEMM of complex numbers has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Complex {
    /// Whether op(A) conjugates, with a transpose or without.
    pub conj_a: bool,
    pub conj_b: bool,
    pub alpha_imag: f64,
    pub beta_imag: f64,
}

/// Alpha or beta as a BLAS library reads it, with room and alignment for the widest.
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
    /// The type of A, and of B too unless that has its own. `tf32` is stored as `f32`.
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
    /// With this, every number is complex, and the types are those of its parts.
    pub complex: Option<Complex>,
    pub epilogue: Epilogue,
}

impl Gemm {
    /// A plain product: packed, untransposed, with the usual output and compute types for its inputs.
    pub fn new(m: u64, n: u64, k: u64, input: DataType) -> Self {
        let (output, compute) = types::usual(input);
        let [a, b, c, d] = [Storage::default(); 4];
        let (batch, trans_a, trans_b, alpha, beta) = (1, false, false, 1.0, 0.0);
        let (input_b, complex, epilogue) = Default::default();
        Self {
            m,
            n,
            k,
            batch,
            trans_a,
            trans_b,
            input,
            input_b,
            output,
            compute,
            alpha,
            beta,
            a,
            b,
            c,
            d,
            complex,
            epilogue,
        }
    }

    /// The GEMM that a problem describes, with every leading dimension and stride given. `None` if it is of another
    /// operation, or has a feature that is unknown here.
    pub fn of(problem: &Problem) -> Option<Self> {
        if problem.op != OP {
            return None;
        }
        let has = |name: &str| problem.features().any(|feature| feature == name);
        let dim = |name| problem.dims.unsigned(name);
        let data_type = |name| Some(spelling::number_type(problem.labels.text(name)?).ok()?.0);
        let scalar = |name| problem.scalar(name)?.value.as_f64();
        let storage = |name, transposed: bool| {
            let strides = &problem.tensor(name)?.layout.strides;
            let stride = |axis: usize| Some(strides.get(axis)? / if has("complex") { 2 } else { 1 });
            Some(Storage { ld: Some(stride(usize::from(!transposed))?), stride: Some(stride(2)?) })
        };
        let (trans_a, trans_b) = (problem.labels.text("trans_a")? == "T", problem.labels.text("trans_b")? == "T");
        let (conj_a, conj_b, imaginary) = (has("conj_a"), has("conj_b"), scalar("alpha_imag").zip(scalar("beta_imag")));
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
            complex: imaginary.map(|(alpha_imag, beta_imag)| Complex { conj_a, conj_b, alpha_imag, beta_imag }),
            epilogue: Epilogue::with(has, problem.tensor("bias").map(|bias| bias.data_type)),
        };
        problem.features().all(|feature| gemm.features().any(|known| known == feature)).then_some(gemm)
    }

    /// Whether beta isn't 0.
    pub fn reads_c(&self) -> bool {
        self.beta != 0.0 || self.complex.is_some_and(|complex| complex.beta_imag != 0.0)
    }

    /// The real numbers in one element: 1, or 2 if it is complex.
    pub fn parts(&self) -> u64 {
        1 + u64::from(self.complex.is_some())
    }

    /// Both in the type of the sums, even where that is `f16`.
    pub fn alpha_and_beta(&self) -> Result<[Factor; 2]> {
        let factor = |parts: [f64; 2]| {
            let mut factor = Factor::default();
            for (part, place) in parts.into_iter().zip(factor.0.chunks_exact_mut(self.compute.bytes() as usize)) {
                let bytes = self.compute.encode(&part.into());
                place.copy_from_slice(
                    &bytes.ok_or_else(|| Error::input(format_args!("{part} is no {}", self.compute)))?,
                );
            }
            Ok::<_, Error>(factor)
        };
        let Complex { alpha_imag, beta_imag, .. } = self.complex.unwrap_or_default();
        Ok([factor([self.alpha, alpha_imag])?, factor([self.beta, beta_imag])?])
    }
}
