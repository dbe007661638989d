//! Which types go together, and with what else.

use kernmark_plugin_api::DataType as T;

use crate::Gemm;

/// Each input type with the output and compute types that go with it. The first of each is the default.
pub const TYPES: [(T, &[T], &[T]); 10] = [
    (T::F64, &[T::F64], &[T::F64]),
    (T::F32, &[T::F32], &[T::F32]),
    (T::TF32, &[T::F32], &[T::F32]),
    (T::F16, &[T::F16, T::F32], &[T::F32, T::F16]),
    (T::BF16, &[T::BF16, T::F32], &[T::F32]),
    (T::E4M3, FROM_OCP, &[T::F32]),
    (T::E5M2, FROM_OCP, &[T::F32]),
    (T::E4M3FNUZ, FROM_FNUZ, &[T::F32]),
    (T::E5M2FNUZ, FROM_FNUZ, &[T::F32]),
    (T::I8, &[T::I32], &[T::I32]),
];
const FROM_OCP: &[T] = &[T::BF16, T::F16, T::F32, T::E4M3, T::E5M2];
const FROM_FNUZ: &[T] = &[T::BF16, T::F16, T::F32, T::E4M3FNUZ, T::E5M2FNUZ];

/// The default output and compute types.
pub fn usual(input: T) -> (T, T) {
    TYPES.iter().find(|types| types.0 == input).map_or((input, input), |types| (types.1[0], types.2[0]))
}

impl Gemm {
    /// The type of B.
    pub fn b_type(&self) -> T {
        self.input_b.unwrap_or(self.input)
    }

    /// The type of alpha, beta and the scales; for complex numbers, of each part.
    pub fn scalar_type(&self) -> T {
        if self.compute == T::F16 { T::F32 } else { self.compute }
    }

    /// One of its types by name. The complex ones are `cf32` and `cf64`.
    pub fn name_of(&self, data_type: T) -> String {
        format!("{}{data_type}", if self.complex.is_some() { "c" } else { "" })
    }

    /// Whether its types go together, and with its epilogue.
    pub fn has_supported_types(&self) -> bool {
        self.unsupported().is_none()
    }

    /// What doesn't go together in it, such as `f64 to f16, summed in f64`.
    pub fn unsupported(&self) -> Option<String> {
        let (a, b, is_complex) = (self.input, self.b_type(), self.complex.is_some());
        let [input, output, compute] = [a, self.output, self.compute].map(|each| self.name_of(each));
        let is_listed = TYPES.iter().any(|(input, outputs, computes)| {
            *input == a && outputs.contains(&self.output) && computes.contains(&self.compute)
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
