use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use kernmark_plugin_api::DataType;

use crate::types::TYPES;
use crate::{Activation, Complex, Epilogue, Gemm, Length, Storage};

fn any_gemm() -> impl Strategy<Value = Gemm> {
    let storage = (proptest::option::of(2..4u64), proptest::option::of(0..5u64));
    let storages = proptest::array::uniform4(storage.prop_map(|(ld, stride)| Storage { ld, stride }));
    (proptest::array::uniform4(1..3u64), any::<[bool; 3]>(), 0..TYPES.len(), storages).prop_map(
        |([m, n, k, batch], [trans_a, trans_b, beta], types, [a, b, c, d])| Gemm {
            batch,
            trans_a,
            trans_b,
            beta: beta.into(),
            a,
            b,
            c,
            d,
            ..Gemm::new(m, n, k, TYPES[types].input)
        },
    )
}

fn any_epilogue() -> impl Strategy<Value = Epilogue> {
    let lengths = proptest::array::uniform6(proptest::option::of(select(&[Length::One, Length::M, Length::N])));
    let bias_type = proptest::option::of(select(&[DataType::F16, DataType::F32]));
    (lengths, bias_type, proptest::option::of(select(&Activation::ALL))).prop_map(
        |([scale_a, scale_b, scale_alpha, scale_c, scale_d, bias], bias_type, activation)| Epilogue {
            scale_a,
            scale_b,
            scale_alpha,
            scale_c,
            scale_d,
            bias,
            bias_type,
            activation,
        },
    )
}

/// Complex, or of mixed 8-bit floats with an epilogue.
fn any_further_gemm() -> impl Strategy<Value = Gemm> {
    let complex = (any_gemm(), any::<[bool; 4]>()).prop_map(|(gemm, [conj_a, conj_b, alpha, beta])| {
        let complex = Some(Complex { conj_a, conj_b, alpha_imag: alpha.into(), beta_imag: beta.into() });
        Gemm { complex, input: DataType::F32, output: DataType::F32, compute: DataType::F32, ..gemm }
    });
    let fused = (any_epilogue(), select(&[DataType::E4M3, DataType::E5M2])).prop_map(|(epilogue, b)| Gemm {
        epilogue,
        input_b: Some(b),
        ..Gemm::new(2, 3, 4, DataType::E4M3)
    });
    prop_oneof![complex, fused]
}

#[test]
fn a_complex_gemm_has_four_times_the_flops_and_an_epilogue_adds_its_bytes() {
    let complex = Some(Complex { conj_a: true, beta_imag: -1.0, ..Complex::default() });
    let problem = Gemm { complex, ..Gemm::new(2, 3, 4, DataType::F64) }.problem().unwrap();
    assert_eq!(problem.key, "gemm-cf64-NN-2x3x4-beta_imag-1-conj_a");
    assert_eq!((problem.flops, problem.bytes), (8 * 24, 16 * (8 + 12 + 6 + 6)));

    let epilogue = Epilogue { scale_b: Some(Length::N), bias: Some(Length::M), ..Epilogue::default() };
    let problem = Gemm { epilogue, ..Gemm::new(2, 3, 4, DataType::E4M3) }.problem().unwrap();
    assert_eq!(problem.features().collect::<Vec<_>>(), ["scale_b_n", "bias_m"]);
    assert_eq!((problem.flops, problem.bytes), (2 * 24, 8 + 12 + 2 * 6 + 4 * 3 + 2 * 2));
}

#[test]
fn a_problem_with_an_unknown_feature_is_not_taken_for_a_plain_gemm() {
    let mut problem = Gemm::new(2, 3, 4, DataType::F32).problem().unwrap();
    problem.add_feature("mish");
    assert_eq!(Gemm::of(&problem), None);
}

#[test]
fn a_key_leaves_out_defaults_and_a_shared_matrix_counts_once() {
    let plain = Gemm::new(2, 3, 4, DataType::BF16);
    assert_eq!(plain.problem().unwrap().key, "gemm-bf16-NN-2x3x4");
    let b = Storage { ld: None, stride: Some(0) };
    let problem = Gemm { batch: 5, alpha: 1e-30, beta: 2.0, b, ..plain }.problem().unwrap();
    assert_eq!(problem.key, "gemm-bf16-NN-2x3x4-batch5-alpha1e-30-beta2-stride_b0");
    assert_eq!((problem.flops, problem.bytes), (240, 2 * (40 + 12 + 30 + 30)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_problem_gives_back_its_gemm(gemm in prop_oneof![any_gemm(), any_further_gemm()]) {
        let problem = gemm.problem().unwrap();
        // Compared as text, so that the NaN in C equals itself.
        prop_assert_eq!(format!("{:?}", Gemm::of(&problem).unwrap().problem().unwrap()), format!("{problem:?}"));
    }

    #[test]
    fn each_part_of_an_epilogue_is_in_the_key(one in any_epilogue(), other in any_epilogue()) {
        let problem = |epilogue| Gemm { epilogue, ..Gemm::new(2, 3, 4, DataType::F16) }.problem().unwrap();
        let Epilogue { scale_d, bias, bias_type, activation, .. } = other;
        for changed in [Epilogue { scale_d, ..one }, Epilogue { bias, bias_type, ..one }, Epilogue { activation, ..one }] {
            let first = problem(one);
            let second = problem(changed);
            prop_assert_eq!(first.key == second.key, first.arguments[4..] == second.arguments[4..]);
        }
    }

    #[test]
    fn keys_differ_exactly_when_the_work_does(gemm in any_gemm(), other in any_gemm()) {
        let first = gemm.problem().unwrap();
        let second = Gemm { b: other.b, ..gemm }.problem().unwrap();
        prop_assert_eq!(first.key == second.key, first.tensor("b") == second.tensor("b"));
    }
}
