//! Describes a GEMM as the arguments of `rocblas_gemm_strided_batched_ex`. The numbers are those of `rocblas-types.h`.

use kernmark_gemm_problem::{Complex, Factor, Gemm, Storage};
use kernmark_plugin_api::DataType;

/// `rocblas_operation`.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    None = 111,
    Transpose = 112,
    ConjugateTranspose = 113,
}

/// `rocblas_datatype`.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    F16 = 150,
    F32 = 151,
    F64 = 152,
    ComplexF32 = 154,
    ComplexF64 = 155,
    I8 = 160,
    I32 = 162,
    Bf16 = 168,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix {
    pub data_type: Type,
    pub ld: i32,
    pub stride: i64,
}

/// The arguments, except for the addresses and the choice of a solution.
#[derive(Debug)]
pub struct Call {
    pub operations: [Operation; 2],
    /// m, n, k and the batch.
    pub sizes: [i32; 4],
    /// A, B, C and D.
    pub matrices: [Matrix; 4],
    pub compute: Type,
    pub alpha: Factor,
    pub beta: Factor,
    pub allows_xf32: bool,
}

impl Call {
    /// `None` for a GEMM that is empty, or that the function can't express. All strides of `gemm` must be filled in.
    pub fn of(gemm: &Gemm) -> Option<Self> {
        let sums_fit = gemm.compute != DataType::F16 || gemm.output == DataType::F16;
        if !sums_fit || !gemm.has_supported_types() || !gemm.epilogue.is_empty() {
            return None;
        }
        let matrix = |data_type, Storage { ld, stride }| {
            Some(Matrix {
                data_type: element_type(data_type, gemm)?,
                ld: ld?.try_into().ok()?,
                stride: stride?.try_into().ok()?,
            })
        };
        let size = |size: u64| i32::try_from(size).ok().filter(|&size| size > 0);
        let Complex { conj_a, conj_b, .. } = gemm.complex.unwrap_or_default();
        let [alpha, beta] = gemm.alpha_and_beta().ok()?;
        Some(Self {
            operations: [operation(gemm.trans_a, conj_a)?, operation(gemm.trans_b, conj_b)?],
            sizes: [size(gemm.m)?, size(gemm.n)?, size(gemm.k)?, size(gemm.batch)?],
            matrices: [
                matrix(gemm.input, gemm.a)?,
                matrix(gemm.b_type(), gemm.b)?,
                matrix(gemm.output, gemm.c)?,
                matrix(gemm.output, gemm.d)?,
            ],
            compute: element_type(gemm.compute, gemm)?,
            alpha,
            beta,
            allows_xf32: gemm.input == DataType::TF32,
        })
    }
}

fn operation(transposed: bool, conjugated: bool) -> Option<Operation> {
    match (transposed, conjugated) {
        (false, false) => Some(Operation::None),
        (true, false) => Some(Operation::Transpose),
        (true, true) => Some(Operation::ConjugateTranspose),
        (false, true) => None,
    }
}

fn element_type(data_type: DataType, gemm: &Gemm) -> Option<Type> {
    Some(match data_type {
        DataType::F64 if gemm.complex.is_some() => Type::ComplexF64,
        DataType::F32 if gemm.complex.is_some() => Type::ComplexF32,
        DataType::F64 => Type::F64,
        DataType::F32 | DataType::TF32 => Type::F32,
        DataType::F16 => Type::F16,
        DataType::BF16 => Type::Bf16,
        DataType::I8 => Type::I8,
        DataType::I32 => Type::I32,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use kernmark_gemm_problem::{Epilogue, Length};

    use super::*;

    fn call(gemm: Gemm) -> Option<Call> {
        Call::of(&Gemm::of(&gemm.problem().unwrap()).unwrap())
    }

    #[test]
    fn a_complex_gemm_counts_whole_numbers_and_has_both_parts_of_alpha() {
        let complex = Some(Complex { conj_a: true, alpha_imag: 2.0, ..Complex::default() });
        let b = Storage { ld: Some(7), stride: Some(0) };
        let call = call(Gemm { complex, trans_a: true, batch: 4, b, ..Gemm::new(2, 3, 5, DataType::F32) }).unwrap();
        assert_eq!((call.operations, call.sizes), ([Operation::ConjugateTranspose, Operation::None], [2, 3, 5, 4]));
        assert_eq!(call.matrices.map(|matrix| (matrix.ld, matrix.stride)), [(5, 10), (7, 0), (2, 6), (2, 6)]);
        assert_eq!([call.compute, call.matrices[3].data_type], [Type::ComplexF32; 2]);
        assert_eq!(call.alpha.0[..8], [1f32, 2.0].map(f32::to_le_bytes).concat());
    }

    #[test]
    fn alpha_has_the_type_of_the_sums() {
        let call = call(Gemm { compute: DataType::F16, ..Gemm::new(2, 3, 5, DataType::F16) }).unwrap();
        assert_eq!((call.compute, &call.alpha.0[..4]), (Type::F16, &[0x00, 0x3c, 0, 0][..]));
    }

    #[test]
    fn what_the_function_cannot_express_is_no_call() {
        let plain = Gemm::new(8, 8, 8, DataType::F32);
        for gemm in [
            Gemm { k: 0, ..plain },
            Gemm { m: 1 << 31, ..plain },
            Gemm { a: Storage { ld: Some(1 << 31), stride: None }, ..plain },
            Gemm { complex: Some(Complex { conj_b: true, ..Complex::default() }), ..plain },
            Gemm { epilogue: Epilogue { bias: Some(Length::M), ..Epilogue::default() }, ..plain },
            Gemm { input: DataType::F16, compute: DataType::F16, ..plain },
            Gemm { input: DataType::E4M3FNUZ, ..plain },
        ] {
            assert!(call(gemm.clone()).is_none(), "{gemm:?}");
        }
    }
}
