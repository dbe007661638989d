use kernmark_plugin_api::{Fault, Result, Values};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::duplicates::Duplicates;
use crate::reader::{self, Contents};

/// Reads the texts as several inputs, and returns each problem's key and calls, and the remarks.
fn read_all(texts: &[&str], skip_broken: bool) -> Result<(Vec<String>, String)> {
    let options = Values::new().with("skip_broken", skip_broken);
    let mut duplicates = Duplicates::default();
    let mut problems = Vec::new();
    let mut all_remarks = String::new();
    for text in texts {
        let Contents { tally, remarks, .. } = reader::read("log", || Ok(text.as_bytes()), &options, &mut duplicates)?;
        problems.extend(tally.into_problems().map(|problem| format!("{} {}", problem.key, problem.calls)));
        all_remarks.extend(remarks.into_iter().map(|(_, remark)| remark + "\n"));
    }
    Ok((problems, all_remarks))
}

/// Edits an entry, and asserts that it gives one call of a key, or is left out for a reason that starts with `!`.
#[track_caller]
fn check(entry: &str, edits: &[(&str, &str)], expected: &str) {
    let text = edits.iter().fold(entry.to_owned(), |text, (old, new)| text.replace(old, new));
    let (problems, remarks) = read_all(&[&text], false).unwrap();
    match expected.strip_prefix('!') {
        Some(reason) => assert!(problems.is_empty() && remarks.contains(reason), "{problems:?} {remarks}"),
        None => assert_eq!(problems, [format!("{expected} 1")], "{remarks}"),
    }
}

const MATMUL: &str = "[2026-12-29 04:05:56][cublasLt][649][Trace][cublasLtMatmul] A=0X1 Adesc=[type=R_16BF rows=2 cols=4 ld=2] \
    B=0X2 Bdesc=[type=R_16BF rows=4 cols=3 ld=4] C=0X3 Cdesc=[type=R_16BF rows=2 cols=3 ld=2] D=0X3 \
    Ddesc=[type=R_16BF rows=2 cols=3 ld=2] computeDesc=[computeType=COMPUTE_32F scaleType=R_32F] algo=[algoId=66] \
    workSpace=0X0 workSpaceSizeInBytes=0 beta=0 outOfPlace=0 stream=0X0\n";

fn record(heading: &str, fields: &str) -> String {
    let field = |field: &str| match field.split_once('=') {
        Some((name, value)) => format!("i! {name}: type=int; val={value};\n"),
        None => format!("i! {field}\n"),
    };
    let fields: String = fields.split('|').map(field).collect();
    format!("I! {heading}(int) called:\n{fields}i! Time: 2026\ni!Process=1; Thread=2; MathMode=CUBLAS_DEFAULT_MATH\n")
}

fn sgemm() -> String {
    let fields = "transa=CUBLAS_OP_N(0)|transb=CUBLAS_OP_N(0)|m=2|n=3|k=4|lda=2|ldb=4|ldc=2|\
                  strideA=0|strideB=16|strideC=6|batchCount=5";
    record("cuBLAS (v13.1.0) function cublasStatus_t cublasSgemm_v2", fields)
}

fn execute() -> String {
    let tensor =
        |name, sizes, strides| format!(" {name}:|  type=CUDNN_DATA_HALF (2)|  dimA={sizes}|  strideA={strides}");
    let x = tensor("xDesc", "[2,4,8,8]", "[256,1,32,4]");
    let w = tensor("wDesc", "[6,2,1,1]", "[2,1,1,1]");
    let y = tensor("yDesc", "[2,6,5,8]", "[240,1,48,6]");
    let conv = " convDesc:|  upperPadA=[1,0]|  lowerPadA=[1,0]|  strideA=[2,1]|  dilationA=[1,1]";
    let fields = format!("handle:|OPERATION|{x}|{w}|{conv}|{y}| alpha=1| beta=0");
    let operation = "operation: type=CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:";
    record("CuDNN (v91900 56) function cudnnBackendExecute", &fields).replace("OPERATION", operation)
}

/// The execution of a graph, whose operations are `KIND|fields`.
fn graph(operations: &[String]) -> String {
    let operations = operations.iter().map(|it| format!("|operation: TYPE{}", it.replacen('|', "_DESCRIPTOR:|", 1)));
    let fields = format!("handle:{}", operations.collect::<String>());
    record("CuDNN (v91900 56) function cudnnBackendExecute", &fields).replace("TYPE", "type=CUDNN_BACKEND_OPERATION_")
}

const Q: &str =
    "  type=CUDNN_DATA_BFLOAT16 (9)|  dimA=[2,4,9,128]|  strideA=[4608,128,512,1]|  uid=0|  isVirtual=false";
const V: &str = "  type=CUDNN_DATA_BFLOAT16 (9)|  dimA=[2,2,9,64]|  strideA=[1152,576,64,1]|  uid=2|  isVirtual=false";
const SCALE: &str = "  dimA=[1,1,1,1]|  uid=5|  value=0.0883883";

/// Attention as a graph, with these pointwise steps besides the scale and the softmax.
fn attention(steps: &str) -> String {
    let mut operations =
        vec![format!("MATMUL| aDesc:|{Q}"), format!("POINTWISE| mode=CUDNN_POINTWISE_MUL (1)| bDesc:|{SCALE}")];
    let modes = steps.split_whitespace().chain(["SUB", "EXP", "DIV"]);
    operations.extend(modes.map(|mode| format!("POINTWISE| mode=CUDNN_POINTWISE_{mode} (0)")));
    operations.extend(["MAX", "ADD"].map(|name| format!("REDUCTION| reduceOp=CUDNN_REDUCE_TENSOR_{name} (0)")));
    operations.push(format!("MATMUL| aDesc:|  isVirtual=true| bDesc:|{V}"));
    graph(&operations)
}

#[test]
fn cudnn_gives_the_forward_pass_of_attention_and_names_the_rest() {
    let key = |keys, settings| format!("attention-bf16-b2-h4x2-q9-kv{keys}-d128x64{settings}-bshd-kv_bhsd");
    let causal = "GEN_INDEX GEN_INDEX CMP_GE BINARY_SELECT LOG ADD";
    let longer = [("[2,2,9,64]", "[2,2,20,64]")];
    check(&attention(""), &longer, &key(20, ""));
    check(&attention(""), &[("0.0883883", "0.5")], &key(9, "-scale0.5"));
    check(&attention(causal), &[], &key(9, "-causal"));
    check(&attention(causal), &longer, "!attention with a causal mask from the top left");
    check(&attention(&format!("ADD SUB {causal}")), &longer, &key(20, "-causal"));
    check(&attention(&format!("ADD {causal}")), &[], "!attention with a mask or a bias");
    check(&attention(""), &[("[1,1,1,1]", "[1,1,9,9]")], "!attention with a mask or a bias");
    check(&attention("CMP_LT"), &[], "!attention with lengths that the log lacks");
    check(&attention("RNG"), &[], "!attention with dropout");
    check(&attention("MATMUL MATMUL MATMUL"), &[], "!the gradients of attention");
    check(&attention(""), &[("BFLOAT16", "FP8_E4M3")], "!attention with the type `CUDNN_DATA_FP8_E4M3`");
    check(&attention(""), &[("[2,4,9,128]", "[8,9,128]")], "!attention with tensors that the log doesn't describe");

    let single = graph(&[format!("SDPA_FWD| qDesc:|{Q}| vDesc:|{V}| scaleDesc:|{SCALE}| blockMaskDesc:|  uid=-1")]);
    check(&single, &[], &key(9, ""));
    check(&single, &[("val=-1", "val=7")], "!attention with a mask or a bias");
    check(&single, &[("val=-1", "val=7"), ("blockMask", "seqLenKV")], "!attention with lengths that the log lacks");
    check(&single, &[("SDPA_FWD", "SDPA_BWD")], "!the gradients of attention");
}

#[test]
fn cublaslt_keeps_types_strides_and_epilogues() {
    let setting = |text: &str| format!("{text} scaleType");
    for (settings, expected) in [
        ("epilogue=EPILOGUE_GELU_BIAS biasPointer=0x1 biasDataType=0", "gemm-bf16-NN-2x3x4-bias_m-gelu-bias_f32"),
        ("pointerMode=ALPHA_DEVICE_VECTOR_BETA_HOST", "gemm-bf16-NN-2x3x4-scale_alpha_m"),
        ("aScalePointer=0x1 bScalePointer=0x1 bScaleMode=OUTER_VEC_32F", "gemm-bf16-NN-2x3x4-scale_a-scale_b_n"),
        ("epilogue=EPILOGUE_BGRADB", "!`epilogue` `EPILOGUE_BGRADB`"),
        ("aScaleMode=VEC128_32F", "!`aScaleMode` `VEC128_32F`"),
        ("amaxDPointer=0x1", "!100.0%  the setting `amaxDPointer` (1 call)"),
    ] {
        check(MATMUL, &[("scaleType", &setting(settings))], expected);
    }
    let modes =
        setting("transa=OP_T aScalePointer=0x1 bScalePointer=0x1 aScaleMode=BLK128x128_32F bScaleMode=VEC128_32F");
    let scaled = [
        ("R_16BF rows=2 cols=4 ld=2", "R_8F_E4M3 rows=4 cols=2 ld=4"),
        ("R_16BF rows=4", "R_8F_E5M2 rows=4"),
        ("scaleType", &modes),
        ("beta=0", "beta=1"),
    ];
    check(MATMUL, &scaled[..3], "block_scaled_gemm-e5m2-3x2x4-1x128+128x128-b_e4m3");
    check(MATMUL, &scaled, "!scales for blocks with a beta");
    check(MATMUL, &[("16BF", "32F"), ("COMPUTE_32F", "COMPUTE_32F_FAST_TF32")], "gemm-tf32-NN-2x3x4");
    check(MATMUL, &[("beta=0", "beta=0.5"), ("cols=4 ld=2", "cols=4 ld=8")], "gemm-bf16-NN-2x3x4-beta0.5-lda8");
    let batch = [("3 ld=2]", "3 ld=2 batchCount=5 stridedBatchOffset=8]"), ("ld=4]", "ld=4 batchCount=5]")];
    check(MATMUL, &batch, "gemm-bf16-NN-2x3x4-batch5-stride_a0-stride_b0-stride_c8-stride_d8");
    check(MATMUL, &[("cols=4 ld=2", "cols=4 ld=4 order=ORDER_ROW")], "gemm-bf16-TN-2x3x4");
    check(MATMUL, &[("3 ld=2", "3 ld=3 order=ORDER_ROW")], "gemm-bf16-TT-3x2x4");
    check(MATMUL, &[("ld=4", "ld=4 order=ORDER_COL32")], "!`ORDER_COL32`");
    check(MATMUL, &[("R_16BF", "R_6F_E2M3")], "!the type `R_6F_E2M3`");
    let counted = format!("     12 {MATMUL}      1 {}", MATMUL.replace("[Trace]", "[Api]"));
    assert_eq!(read_all(&[&counted], false).unwrap().0, ["gemm-bf16-NN-2x3x4 12"]);
}

#[test]
fn cublas_names_types_and_batches_in_its_functions() {
    check(&sgemm(), &[("DEFAULT_MATH", "TF32_TENSOR_OP_MATH")], "gemm-tf32-NN-2x3x4");
    check(&sgemm(), &[("Sgemm_v2", "HgemmBatched_64")], "gemm-f16-NN-2x3x4-batch5-compute_f16");
    check(&sgemm(), &[("Sgemm_v2", "ZgemmStridedBatched")], "gemm-cf64-NN-2x3x4-batch5-stride_a0-stride_b16");
    check(&sgemm(), &[("Sgemm_v2", "Strsm_v2")], "!the function `cublasStrsm_v2`");
    check(&sgemm(), &[("Sgemm_v2", "GemmGroupedBatchedEx")], "!`cublasGemmGroupedBatchedEx`");
}

#[test]
fn a_call_in_two_logs_counts_once() {
    let inner = MATMUL.replace("LtMatmul", "LtSSSMatmul").replace("16BF", "32F").replace("beta=0", "beta=1");
    let three = sgemm().repeat(3);
    let expected = ["gemm-f32-NN-2x3x4-beta1 2", "gemm-bf16-NN-2x3x4 1", "gemm-f32-NN-2x3x4 1"];
    let cublaslt = format!("{inner}{inner}{MATMUL}");
    assert_eq!(read_all(&[&cublaslt, &three], false).unwrap().0, expected);
    assert_eq!(read_all(&[&format!("{three}{cublaslt}")], false).unwrap().0, expected);
    let (problems, remarks) = read_all(&[&three, &cublaslt], false).unwrap();
    assert_eq!(problems, ["gemm-f32-NN-2x3x4 3", "gemm-bf16-NN-2x3x4 1"]);
    assert!(remarks.contains("2 call(s) are in the logs of both"), "{remarks}");
    assert!(remarks.contains("name this log before it"), "{remarks}");
    assert!(!read_all(&[&cublaslt, &three], false).unwrap().1.contains("is lost"));
}

#[test]
fn cudnn_gives_each_direction_and_leaves_out_what_differs() {
    let key = |sides: &str, direction| format!("{sides}-2-1x0-2x1-1x1-0-NHWC-NHWC-NHWC-FP16-{direction}_g2");
    let forward = key("4-8-8-1x1-6-5-8", "F");
    check(&execute(), &[], &forward);
    check(&execute(), &[("xDesc", "dxDesc"), ("yDesc", "dyDesc")], &key("6-5-8-1x1-4-8-8", "B"));
    check(&execute(), &[("wDesc", "dwDesc"), ("yDesc", "dyDesc")], &key("6-5-8-1x1-4-8-8", "W"));
    check(&execute(), &[("[256,", "[512,")], "!aren't packed");
    check(&execute(), &[("beta: type=int; val=0", "beta: type=int; val=1")], "!adds to it");
    check(&execute(), &[("upperPadA: type=int; val=[1", "upperPadA: type=int; val=[2")], "!between the sides");
    let fused = "i! operation: type=CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:\ni! Time";
    check(&execute(), &[("i! Time", fused)], "!a graph of `convolution_forward, pointwise`");
    let legacy = execute().replace("BackendExecute", "ConvolutionForward").replace("lowerPadA", "padA");
    let status = record("CuDNN (v91900 56) function cudnnBackendExecute", "status=CUDNN_STATUS_SUCCESS (0)");
    let text = [legacy.as_str(), &execute(), &status, &execute(), &status].concat();
    assert_eq!(read_all(&[&text], false).unwrap(), (vec![format!("{forward} 2")], String::new()));
}

#[test]
fn an_entry_that_is_cut_never_reads_as_another_problem() {
    for entry in [MATMUL.replace("beta=0", "beta=0.25"), sgemm(), execute()] {
        let (whole, _) = read_all(&[&entry], false).unwrap();
        for length in (0..entry.len()).step_by(7) {
            let (problems, _) = read_all(&[&entry[..length]], false).unwrap();
            assert!(problems.is_empty() || problems == whole, "{}", &entry[..length]);
        }
        let cut = &entry[..entry.len() / 2];
        assert!(read_all(&[cut], false).unwrap().1.contains("ends within the entry on line 1"));
        let damaged = format!("{cut}\n{entry}");
        assert!(read_all(&[&damaged], false).unwrap_err().message.starts_with("log:1: "));
        let (problems, remarks) = read_all(&[&damaged], true).unwrap();
        assert!(problems == whole && remarks.contains("1 entries left out as broken"), "{remarks}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_damage_is_read_or_refused(
        place in any::<prop::sample::Index>(),
        length in 0..9usize,
        text in "0|18446744073709551615|[-0-9,\\[\\]= :é\n]{0,3}",
    ) {
        let mut log = [MATMUL, &sgemm(), &execute(), &attention("")].concat();
        let start = place.index(log.len() - length);
        log.replace_range(start..start + length, &text);
        prop_assert!(read_all(&[&log], false).err().is_none_or(|error| error.fault == Fault::Input));
    }
}
