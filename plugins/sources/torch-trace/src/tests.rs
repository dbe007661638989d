use kernmark_plugin_api::{Fault, Result};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::trace;

/// An operator that runs from `start` for `duration`, and whose id is `start`. Each argument is a tensor, as
/// `type sizes strides`, or a value.
fn operator(name: &str, start: u64, duration: u64, arguments: &str) -> Value {
    let list = |text: &str| serde_json::from_str::<Value>(&format!("[{text}]")).unwrap();
    let column = |argument: &str| match argument.split(' ').collect::<Vec<_>>()[..] {
        [name, sizes, strides] => [json!(name), list(sizes), list(strides), json!("")],
        _ => [json!(""), json!([]), json!([]), json!(argument)],
    };
    let [types, sizes, strides, values] =
        [0, 1, 2, 3].map(|row| arguments.split('|').map(|argument| column(argument)[row].clone()).collect::<Value>());
    let args = json!({
        "External id": start, "Input type": types, "Input Dims": sizes, "Input Strides": strides, "Concrete Inputs": values,
    });
    json!({ "cat": "cpu_op", "name": format!("aten::{name}"), "pid": 1, "tid": 1, "ts": start, "dur": duration, "args": args })
}

fn kernel(name: &str, id: u64, duration: u64) -> Value {
    json!({ "cat": "kernel", "name": name, "ts": 900, "dur": duration, "args": { "External id": id } })
}

fn read_text(text: &str) -> Result<(Vec<String>, String)> {
    let (tally, warnings) = trace::read("t", text.as_bytes())?;
    Ok((tally.into_problems().map(|problem| format!("{} {}", problem.key, problem.calls)).collect(), warnings.concat()))
}

fn read(events: &[Value]) -> (Vec<String>, String) {
    read_text(&json!({ "traceEvents": events }).to_string()).unwrap()
}

const FACTORS: &str = "float 2,4 4,1|float 4,3 1,4";
const CONV: &str = "float 2,4,8,8 256,1,32,4|float 6,2,3,3 18,9,3,1||[2,1]|[1]|[1,1]|False|[0,0]|2";

#[test]
fn operators_keep_their_strides_and_epilogues() {
    let float8 = "c10::Float8_e4m3fn 2,4 4,1|c10::Float8_e5m2 4,3 1,4";
    for (name, arguments, key) in [
        ("mm", "c10::Half 2,4 1,8|c10::Half 4,3 16,1|6".into(), "gemm-f16-NT-3x2x4-out_f32-lda16-ldb8"),
        ("mm", "float 2,4 0,0|float 4,3 12,2".into(), "gemm-f32-NN-3x2x4"),
        ("bmm", "double 5,2,4 0,4,1|double 5,4,3 12,1,4".into(), "gemm-f64-TN-3x2x4-batch5-stride_b0"),
        ("addmm", format!("float 3 1|{FACTORS}|1|1"), "gemm-f32-TN-3x2x4-bias_m"),
        ("addmm", format!("float 2,3 3,1|{FACTORS}|0.5|2."), "gemm-f32-TN-3x2x4-alpha2-beta0.5"),
        ("_addmm_activation", format!("float 3 1|{FACTORS}|1|1|True"), "gemm-f32-TN-3x2x4-bias_m-gelu"),
        ("_scaled_mm", format!("{float8}|float 2,1 1,1|float 1 1|||15"), "gemm-e5m2-TN-3x2x4-b_e4m3-scale_a-scale_b_n"),
        ("convolution", CONV.into(), "4-8-8-3x3-6-4-8-2-1x1-2x1-1x1-0-NHWC-NHWC-NHWC-FP32-F_g2"),
        (
            "convolution_backward",
            format!("float 1 1|{CONV}|[False,True,True]"),
            "6-4-8-3x3-4-8-8-2-1x1-2x1-1x1-0-NHWC-NHWC-NHWC-FP32-W_g2",
        ),
        (
            "convolution",
            "float 2,4,8 32,8,1|float 4,6,3 18,3,1||[2]|[0]|[1]|True|[1]|1".into(),
            "4-1-8-1x3-6-1-18-2-0x0-1x2-1x1-0-NCHW-FP32-B",
        ),
    ] {
        assert_eq!(read(&[operator(name, 1, 5, &arguments)]), (vec![format!("{key} 1")], String::new()));
    }
}

#[test]
fn grouped_and_block_scaled_products_have_operations_of_their_own() {
    let tokens = "c10::BFloat16 8,4 4,1";
    let float8 = "c10::Float8_e4m3fn 8,256 256,1|c10::Float8_e4m3fn 256,384 1,256";
    let float4 = "c10::Float4_e2m1fn_x2 8,32 32,1|c10::Float4_e2m1fn_x2 32,16 1,32";
    let tiles = "c10::Float8_e8m0fnu 512 1";
    for (name, arguments, key) in [
        ("_grouped_mm", format!("{tokens}|c10::BFloat16 2,4,3 12,1,4|int 2 1"), "grouped_gemm-bf16-8x3x4-groups2"),
        ("_grouped_mm", format!("{tokens}|c10::BFloat16 2,4,3 12,3,1|int 2 1"), "grouped_gemm-bf16-8x3x4-groups2-b_kn"),
        (
            "_scaled_mm",
            format!("{float8}|float 8,2 1,8|float 2,3 1,2|||15"),
            "block_scaled_gemm-e4m3-8x384x256-1x128+128x128",
        ),
        ("_scaled_mm", format!("{float4}|{tiles}|{tiles}|||5"), "block_scaled_gemm-e2m1-8x16x64-1x32-out_f16"),
        ("_scaled_mm_v2", format!("{float8}||[4]|[0]||[4]|[0]||15"), "block_scaled_gemm-e4m3-8x384x256-1x128"),
    ] {
        assert_eq!(read(&[operator(name, 1, 5, &arguments)]), (vec![format!("{key} 1")], String::new()));
    }
}

#[test]
fn nested_operators_count_once_and_the_rest_has_its_share_of_the_time() {
    let half = FACTORS.replace("float", "c10::Half");
    let (problems, warning) = read(&[
        kernel("sm90_xmma_gemm_f32f32_tf32f32", 2, 30),
        operator("mm", 2, 3, FACTORS),
        operator("linear", 1, 9, FACTORS),
        // Autocast calls the operator again.
        operator("mm", 10, 9, FACTORS),
        operator("mm", 12, 3, &half),
        operator("mm", 19, 1, &half),
        operator("convolution", 20, 9, CONV),
        operator("_convolution", 21, 8, CONV),
        operator("cudnn_convolution", 22, 2, ""),
        operator("addmm_", 24, 1, &format!("float 3 1|{FACTORS}|1|1")),
        operator("add_", 26, 2, ""),
        operator("mm", 30, 1, &FACTORS.replace("float", "bool")),
        kernel("fprop", 22, 40),
        kernel("add", 26, 15),
        kernel("mm", 30, 10),
        kernel("void replayed<float>(int)", 0, 5),
    ]);
    assert_eq!(problems[..2], ["gemm-tf32-TN-3x2x4 1", "gemm-f16-TN-3x2x4 2"]);
    assert!(problems.len() == 3 && problems[2].ends_with("F_g2 1"), "{problems:?}");
    let shares = "30.0% of the GPU's time can't be run:\n   15.0%  aten::add_ (1 call)\n   \
                  10.0%  aten::mm: the type `bool` (1 call)\n    5.0%  replayed (1 call)";
    assert_eq!(warning, shares);

    let (_, warning) = read(&[operator("linear", 1, 10, ""), operator("mm", 2, 8, FACTORS)]);
    assert!(warning.starts_with("20.0% of the operators' time on the CPU"), "{warning}");
}

#[test]
fn fused_attention_is_read_unless_it_has_a_mask_or_dropout() {
    let tensors = "c10::Half 2,4,3,16 192,16,64,1|c10::Half 2,2,5,16 160,80,16,1|c10::Half 2,2,5,8 80,40,8,1";
    let fused =
        |name, start, rest| operator(&format!("_scaled_dot_product_{name}"), start, 5, &format!("{tensors}|{rest}"));
    let (problems, warning) = read(&[
        operator("scaled_dot_product_attention", 1, 8, tensors),
        fused("cudnn_attention", 2, "|True|0.|False|False|0.25"),
        operator("_cudnn_attention_forward", 3, 2, tensors),
        fused("flash_attention_for_cpu", 10, "0.|False||"),
        fused("flash_attention", 20, "0.|True|False|0.5"),
        fused("efficient_attention", 30, "|False|0.|True|"),
        fused("efficient_attention", 40, "|False|0.1|False|"),
        fused("cudnn_attention", 50, "c10::Half 3,5 5,1|True|0.|False|False|"),
        kernel("sdpa", 3, 10),
    ]);
    let key = |settings| format!("attention-f16-b2-h4x2-q3-kv5-d16x8{settings}");
    assert_eq!(problems, [key("-bshd-kv_bhsd 2"), key("-causal-scale0.5-bshd-kv_bhsd 1")]);
    assert!(warning.starts_with("0.0% of the GPU's time"), "{warning}");
    assert!(
        ["from the top left", "dropout", "a mask or a bias"].iter().all(|cause| warning.contains(cause)),
        "{warning}"
    );
}

#[test]
fn a_trace_without_shapes_or_without_its_end_is_refused() {
    let bare = r#"{"traceEvents": [{"cat": "cpu_op", "name": "aten::mm", "ts": 1, "dur": 2}"#;
    assert!(read_text(&format!("{bare}]}}")).unwrap_err().message.contains("record_shapes=True"));
    assert_eq!(read_text(&format!("\n{bare}")).unwrap_err().message, "t:2: the trace is cut short; export it again");
    assert!(read_text(&bare.replace("aten::mm", r#"a "b""#)).unwrap_err().message.ends_with("quotes, remove them"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_damage_is_read_or_refused(
        place in any::<prop::sample::Index>(),
        text in "0|18446744073709551615|-1|1,1|1e308|",
    ) {
        let transposed = CONV.replace("False", "True");
        let events = [operator("mm", 1, 5, FACTORS), operator("convolution", 2, 2, &transposed), kernel("k", 2, 3)];
        let mut trace = json!({ "traceEvents": events }).to_string();
        let digits: Vec<_> = trace.match_indices(|it: char| it.is_ascii_digit()).map(|(start, _)| start).collect();
        let start = *place.get(&digits);
        trace.replace_range(start..=start, &text);
        prop_assert!(read_text(&trace).err().is_none_or(|error| error.fault == Fault::Input));
    }
}
