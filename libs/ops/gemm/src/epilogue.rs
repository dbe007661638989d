//! The epilogue: the scales, bias and activation that may follow the product.
//!
//! D = scale_d · activation(scale_a · scale_b · scale_alpha · alpha · op(A) · op(B) + scale_c · beta · C + bias).

use kernmark_plugin_api::{Access, Contents, DataType, Layout, Tensor};

use crate::Gemm;

/// The operands' names, in the order of the argument block.
const OPERANDS: [&str; 6] = ["scale_a", "scale_b", "scale_alpha", "scale_c", "scale_d", "bias"];

/// The range of the scales. They are all well below 1, so any product of scales that a kernel leaves out is far from 1.
/// A result that is a third too large is visible even in an `e5m2`.
const SCALES: Contents = Contents::Uniform(0.25, 0.75);

/// The error of an approximate activation. `tanh.approx` and similar instructions may err by 2⁻¹¹. GELU multiplies that
/// by x/2, and its tanh is flat beyond x = 4.
const APPROXIMATION: f64 = 1.0 / 1024.0;

/// How many numbers a scale or a bias has. All matrices of a batch share them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// One for all of D.
    One,
    /// One for each row of D.
    M,
    /// One for each column of D.
    N,
}

/// A function that is applied to each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    Relu,
    Abs,
    Tanh,
    Sigmoid,
    Silu,
    /// In the form with tanh, as in Tensile and cuBLASLt.
    Gelu,
}

/// The scales, bias and activation of a GEMM. The default has none of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epilogue {
    pub scale_a: Option<Length>,
    pub scale_b: Option<Length>,
    pub scale_alpha: Option<Length>,
    pub scale_c: Option<Length>,
    pub scale_d: Option<Length>,
    pub bias: Option<Length>,
    /// The type of the bias. `None` means [the usual type](Gemm::bias_type).
    pub bias_type: Option<DataType>,
    pub activation: Option<Activation>,
}

impl Length {
    /// The length of an operand, if `has` is true for one of its features.
    fn find(operand: &str, has: impl Fn(&str) -> bool) -> Option<Self> {
        [Self::One, Self::M, Self::N].into_iter().find(|length| has(&length.feature(operand)))
    }

    fn transposed(self) -> Self {
        match self {
            Self::One => Self::One,
            Self::M => Self::N,
            Self::N => Self::M,
        }
    }

    /// The name of the feature for an operand of this length, such as `bias_m`.
    fn feature(self, operand: &str) -> String {
        match self {
            Self::One => operand.into(),
            Self::M => format!("{operand}_m"),
            Self::N => format!("{operand}_n"),
        }
    }
}

impl Activation {
    pub const ALL: [Self; 6] = [Self::Relu, Self::Abs, Self::Tanh, Self::Sigmoid, Self::Silu, Self::Gelu];

    /// The name in features and labels, such as `relu`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Relu => "relu",
            Self::Abs => "abs",
            Self::Tanh => "tanh",
            Self::Sigmoid => "sigmoid",
            Self::Silu => "silu",
            Self::Gelu => "gelu",
        }
    }
}

impl Epilogue {
    /// The epilogue with the features for which `has` is true.
    pub(crate) fn with(has: impl Fn(&str) -> bool, bias_type: Option<DataType>) -> Self {
        let [scale_a, scale_b, scale_alpha, scale_c, scale_d, bias] =
            OPERANDS.map(|operand| Length::find(operand, &has));
        let activation = Activation::ALL.into_iter().find(|activation| has(activation.name()));
        Self { scale_a, scale_b, scale_alpha, scale_c, scale_d, bias, bias_type, activation }
    }

    /// The epilogue of the transposed product.
    pub(crate) fn with_operands_swapped(self) -> Self {
        let lengths = [self.scale_b, self.scale_a, self.scale_alpha, self.scale_c, self.scale_d, self.bias];
        let [scale_a, scale_b, scale_alpha, scale_c, scale_d, bias] = lengths.map(|it| it.map(Length::transposed));
        Self { scale_a, scale_b, scale_alpha, scale_c, scale_d, bias, ..self }
    }

    /// Whether the epilogue leaves the product unchanged.
    pub fn is_empty(&self) -> bool {
        self.features().next().is_none()
    }

    fn operands(&self) -> impl Iterator<Item = (&'static str, Length)> + use<> {
        let lengths = [self.scale_a, self.scale_b, self.scale_alpha, self.scale_c, self.scale_d, self.bias];
        OPERANDS.into_iter().zip(lengths).filter_map(|(name, length)| Some((name, length?)))
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = String> + use<> {
        let operands = self.operands().map(|(name, length)| length.feature(name));
        operands.chain(self.activation.map(|activation| activation.name().into()))
    }
}

impl Gemm {
    /// The type of the bias, if there is one: by default the output's, or `f16` for an 8-bit output.
    pub fn bias_type(&self) -> Option<DataType> {
        self.epilogue.bias.map(|_| self.epilogue.bias_type.unwrap_or(self.usual_bias_type()))
    }

    pub(crate) fn usual_bias_type(&self) -> DataType {
        if self.output.is_float8() { DataType::F16 } else { self.output }
    }

    /// The scales and the bias. Each has the sizes of D, and a stride of 0 along the axes where it doesn't vary.
    pub(crate) fn epilogue_tensors(&self) -> impl Iterator<Item = Tensor> {
        self.epilogue.operands().map(|(name, length)| {
            let strides = [u64::from(length == Length::M), u64::from(length == Length::N), 0];
            let layout = Layout::new(&[self.m, self.n, self.batch], &strides);
            match self.bias_type().filter(|_| name == "bias") {
                Some(data_type) => Tensor::new(name, data_type, layout, Access::Read),
                None => Tensor { contents: SCALES, ..Tensor::new(name, self.scalar_type(), layout, Access::Read) },
            }
        })
    }

    /// The extra error that is allowed because kernels approximate a smooth activation if the output has 16 bits or
    /// fewer.
    pub(crate) fn slack(&self) -> Option<f64> {
        let is_smooth = !matches!(self.epilogue.activation?, Activation::Relu | Activation::Abs);
        (is_smooth && self.output.bytes() <= 2).then_some(APPROXIMATION)
    }
}
