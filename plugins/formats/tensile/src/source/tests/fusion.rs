//! The 8-bit floats, and what follows the product.

use kernmark_plugin_api::Contents;

use super::*;

const HALF: &str = "DataType: h, HighPrecisionAccumulate: True";

/// A configuration whose final parameters go on from line 7.
fn fused(problem_type: &str, finals: &[&str]) -> String {
    let finals: String = finals.iter().map(|line| format!("    - {line}\n")).collect();
    config("", problem_type, &["Exact: [8, 4, 2]"]) + &finals
}

fn endings(text: &str) -> Vec<String> {
    keys(text).iter().map(|key| key.replace("f16-NT-8x4x2", "")).collect()
}

#[test]
fn an_8_bit_float_is_read_by_its_dialect_and_a_guess_is_named() {
    for (types, expected, is_guess) in [
        ("F8N", "e4m3fnuz-NT-8x4x2", false),
        ("BFloat8Float8_fnuz", "e5m2fnuz-NT-8x4x2-b_e4m3fnuz", false),
        ("11", "e5m2fnuz-NT-8x4x2", false),
        ("11, UseBias: 0", "e4m3fnuz-NT-8x4x2", false),
        ("17, DataTypeA: 15, DataTypeB: 17", "e4m3-NT-8x4x2-b_e5m2", false),
        ("F8", "e4m3fnuz-NT-8x4x2", true),
        ("B8, UseBias: 0", "e5m2-NT-8x4x2", true),
    ] {
        let text = fused(&format!("DestDataType: b, ComputeDataType: s, DataType: {types}"), &[]);
        assert_eq!((keys(&text), read(&text).1.contains("fp8=ocp")), (vec![expected.into()], is_guess));
    }
    let (problems, warnings) =
        read_with(&fused("DataType: F8, HighPrecisionAccumulate: 1", &[]), &[("fp8", "ocp")]).unwrap();
    assert_eq!((problems[0].key.as_str(), &*warnings), ("gemm-e4m3-NT-8x4x2-out_e4m3-alpha2-beta2", ""));
}

#[test]
fn a_type_says_which_scales_and_bias_there_are() {
    for (options, ending) in [
        ("UseScaleAB: Scalar", "-scale_a-scale_b"),
        ("UseScaleAB: True, UseScaleCD: True", "-scale_a-scale_b-scale_c-scale_d"),
        ("UseScaleAB: Vector", "-scale_a_m-scale_b_n"),
        ("UseScaleDVec: True", "-scale_d_m"),
        ("UseBias: True, UseScaleAlphaVec: 1", "-scale_alpha_m-bias_m"),
        ("UseBias: 2, BiasDataTypeList: [0, 4]", "-bias_n-bias_f32"),
        ("Activation: True, ActivationType: gelu", "-gelu"),
        ("Activation: False, ActivationType: gelu", ""),
        ("Activation: True, ActivationType: all", ""),
    ] {
        assert_eq!(endings(&fused(&format!("{HALF}, {options}"), &[])), [ending]);
    }
    assert_refused(&fused("DataType: h, UseBias: 4", &[]), 3, "UseBias: found `4`; write 0 to 3");
}

#[test]
fn a_group_runs_every_combination_of_its_choices_in_the_client_s_order() {
    let finals = ["FactorDimArgs: [0, 1]", "BiasTypeArgs: [h, s]", "ActivationArgs: [[Enum: none], [Enum: Relu]]"];
    let text = fused(&format!("{HALF}, UseBias: 3, Activation: True, ActivationType: hipblaslt_all"), &finals);
    let of_side = |side| ["", "-relu", "-bias_f32", "-relu-bias_f32"].map(|rest| format!("-bias_{side}{rest}"));
    assert_eq!(endings(&text), [of_side("m"), of_side("n")].concat());
    assert_eq!(read(&text).1, "");
    assert_eq!(endings(&fused(HALF, &finals)), [""]);

    let ini = "problem-identifier=Contraction_k_Aik_Bjk_Cij_Dij a-type=Half alpha-type=Float problem-size=8,4,2 use-bias=3 \
               factor-dim-args=0 factor-dim-args=1 bias-type-args=Half bias-type-args=Float bias-strides=1,8,0 \
               activation-type=All activation-enum-args=None activation-enum-args=Relu";
    assert_eq!(keys(&ini.replace(' ', "\n")), keys(&text));
}

#[test]
fn an_unsupported_choice_costs_only_its_own_problems() {
    let finals = ["BiasTypeArgs: [h, d]", "ActivationArgs: [[Enum: relu], [Enum: leakyrelu]]"];
    let (problems, warnings) = read(&fused(&format!("{HALF}, UseBias: 1, Activation: True"), &finals));
    assert!(problems.len() == 1 && problems[0].features().eq(["bias_m", "relu"]));
    let reasons = "3 of 4 problems left out as unsupported:\n  line 8: the activation `leakyrelu`\n  line 6: f16 with a bias in f64";
    assert!(warnings.contains(reasons), "{warnings}");

    let strided = format!("{HALF}, Batched: 1, UseBias: 1, SetConstStrideBias: [[2, -1]]");
    let (problems, warnings) = read(&config("", &strided, &["Exact: [8, 4, 1, 2]", "Exact: [8, 4, 2, 2]"]));
    assert!(problems.len() == 1 && warnings.contains("line 7: a bias for each product"), "{warnings}");
}

#[test]
fn choices_count_towards_the_limits() {
    let biases = |count| format!("BiasTypeArgs: [{}]", "h, ".repeat(count));
    assert_refused(&fused("DataType: h, UseBias: 1", &[&biases(33)]), 7, "BiasTypeArgs: over 32 entries");
    let text = fused("DataType: h, UseBias: 1", &[&biases(32)]).replace("Exact: [8, 4, 2]", "Range: [[1, 40000]]");
    assert_refused(&text, 6, "over 1000000 sizes");
    assert_refused(&fused("DataType: h, Activation: 1", &["ActivationArgs: [[Kind: relu]]"]), 7, "`[Enum: relu]`");
}

#[test]
fn a_scale_takes_its_data_mode() {
    let (problems, _) = read(&config(
        "DataInitTypeScaleA: 2, DataInitTypeBias: 1",
        "DataType: s, UseScaleAB: Scalar",
        &["Exact: [8, 4, 2]"],
    ));
    assert!(problems[0].key.ends_with("-scale_a-scale_b-scale_a_Two"));
    assert_eq!(problems[0].tensor("scale_a").unwrap().contents, Contents::Constant(2.0.into()));
}

#[test]
fn a_smooth_activation_keeps_its_slack() {
    let (problems, _) = read(&fused(&format!("{HALF}, Activation: True, ActivationType: gelu"), &[]));
    assert!(problems[0].slack("d") > 0.0);
}
