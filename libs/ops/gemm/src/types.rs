//! Which combinations of types and epilogues are supported.

use kernmark_plugin_api::DataType as T;

use crate::Gemm;

/// An input type, with the output and compute types that go with it. The first of each list is the default.
pub struct Combination {
    pub input: T,
    outputs: &'static [T],
    computes: &'static [T],
}

pub const TYPES: [Combination; 10] = [
    Combination { input: T::F64, outputs: &[T::F64], computes: &[T::F64] },
    Combination { input: T::F32, outputs: &[T::F32], computes: &[T::F32] },
    Combination { input: T::TF32, outputs: &[T::F32], computes: &[T::F32] },
    Combination { input: T::F16, outputs: &[T::F16, T::F32], computes: &[T::F32, T::F16] },
    Combination { input: T::BF16, outputs: &[T::BF16, T::F32], computes: &[T::F32] },
    Combination { input: T::E4M3, outputs: FROM_OCP, computes: &[T::F32] },
    Combination { input: T::E5M2, outputs: FROM_OCP, computes: &[T::F32] },
    Combination { input: T::E4M3FNUZ, outputs: FROM_FNUZ, computes: &[T::F32] },
    Combination { input: T::E5M2FNUZ, outputs: FROM_FNUZ, computes: &[T::F32] },
    Combination { input: T::I8, outputs: &[T::I32], computes: &[T::I32] },
];
const FROM_OCP: &[T] = &[T::BF16, T::F16, T::F32, T::E4M3, T::E5M2];
const FROM_FNUZ: &[T] = &[T::BF16, T::F16, T::F32, T::E4M3FNUZ, T::E5M2FNUZ];

/// The default output and compute types.
pub fn usual(input: T) -> (T, T) {
    match TYPES.iter().find(|types| types.input == input) {
        Some(types) => (types.outputs[0], types.computes[0]),
        None => (input, input),
    }
}

impl Gemm {
    /// The type of B.
    pub fn b_type(&self) -> T {
        self.input_b.unwrap_or(self.input)
    }

    /// The type of alpha, beta and the scales. For complex numbers, it is the type of each part.
    pub fn scalar_type(&self) -> T {
        if self.compute == T::F16 { T::F32 } else { self.compute }
    }

    /// The name of one of this GEMM's types. In a complex GEMM, the names are `cf32` and `cf64`.
    pub fn name_of(&self, data_type: T) -> String {
        format!("{}{data_type}", if self.complex.is_some() { "c" } else { "" })
    }

    /// Whether this combination of types and epilogue is supported.
    pub fn has_supported_types(&self) -> bool {
        self.unsupported().is_none()
    }

    /// Describes the unsupported combination in this GEMM, if it has one, such as `f64 to f16, summed in f64`.
    pub fn unsupported(&self) -> Option<String> {
        let a = self.input;
        let b = self.b_type();
        let is_complex = self.complex.is_some();
        let input = self.name_of(a);
        let output = self.name_of(self.output);
        let compute = self.name_of(self.compute);
        let is_listed = TYPES.iter().any(|types| {
            types.input == a && types.outputs.contains(&self.output) && types.computes.contains(&self.compute)
        });
        let is_pair = a.is_float8() && b.is_float8() && a.is_fnuz() == b.is_fnuz();
        let takes_bias = |bias: &T| *bias == self.scalar_type() || (a.bytes() <= 2 && [T::F16, T::BF16].contains(bias));
        if a != b && !is_pair {
            Some(format!("{input} times {}", self.name_of(b)))
        } else if !is_listed || (is_complex && ![T::F32, T::F64].contains(&a)) {
            Some(format!("{input} to {output}, summed in {compute}"))
        } else if let Some(feature) = self.epilogue.features().next().filter(|_| is_complex || !a.is_float()) {
            Some(format!("{input} with `{feature}`"))
        } else {
            self.bias_type().filter(|bias| !takes_bias(bias)).map(|bias| format!("{input} with a bias in {bias}"))
        }
    }
}
