use std::time::Instant;

use kernmark_plugin_api::{Contents, Counts, Level, Pattern};

use super::*;
use crate::style::Style;

const SMALL: &[&str] = &["Exact: [8, 4, 1, 2]"];

fn sizes(entries: &[&str]) -> Vec<String> {
    keys(&config("", SGEMM, entries)).iter().map(|key| key.replace("f32-NN-", "")).collect()
}

#[test]
fn a_range_has_four_forms() {
    let first = |axis: &str| {
        let (problems, _) = read(&config("", SGEMM, &[&format!("Range: [{axis}, [1], [1], [1]]")]));
        problems.iter().map(|problem| problem.dims.unsigned("m").unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(first("[5]"), [5]);
    assert_eq!(first("[16, 50]"), [16, 32, 48]);
    assert_eq!(first("[1, 3, 7]"), [1, 4, 7]);
    assert_eq!(first("[64, 64, 64, 512]"), [64, 128, 256, 448]);
    assert_eq!(first("[8, 0, 2, 14]"), [8, 8, 10, 14]);
    assert_eq!(first("[9, 1, 4]"), [9]);
}

#[test]
fn the_first_index_varies_fastest_and_a_bare_number_follows_an_index() {
    assert_eq!(sizes(&["Range: [[1, 2], [3, 1, 4], [1], 1]"]), ["1x3x3", "2x3x3", "1x4x4", "2x4x4"]);
    assert_eq!(sizes(&["Range: [[4], [5], [6]]"]), ["4x5x4-batch6"]);
    assert_eq!(sizes(&["Range: [[4], 0, [1], 0, [5], [-1], [7, 1, 8]]"]), ["4x4x4-lda7-ldd5", "4x4x4-lda8-ldd5"]);
}

#[test]
fn ranges_come_before_exact_sizes_and_repeats_are_kept() {
    let entries = ["Exact: [2, 2, 1, 2]", "Range: [[3], 0, [1]]", "Exact: [2, 2, 1, 2]", "Range: [[1], 0, [1]]"];
    assert_eq!(sizes(&entries), ["3x3x3", "1x1x1", "2x2x2", "2x2x2"]);
    let (sorted, _) = read(&config("SortProblems: True", SGEMM, &entries));
    assert!(sorted.iter().map(|problem| problem.origin.as_str()).eq(["file:9", "file:6", "file:8", "file:7"]));
}

#[test]
fn an_exact_size_has_a_short_a_long_and_a_named_form() {
    assert_eq!(sizes(&["Exact: [8, 4, 3, 2]"]), ["8x4x2-batch3"]);
    assert_eq!(sizes(&["Exact: [8, 4, 1, 2, 9, 10, 11, 12]"]), ["8x4x2-lda11-ldb12-ldc10-ldd9"]);
    assert_eq!(sizes(&["Exact: [8, 4, 1, 2, 1, -1, 0, 3]"]), ["8x4x2-ldb3"]);
    let named = "Exact: {sizes: [8, 4, 3, 2], stridesA: [-1, 9, -1], stridesB: [1, -1, 0], count: 5}";
    assert_eq!(sizes(&[named]), ["8x4x2-batch3-lda9-stride_b0"]);
    assert_eq!(read(&config("", SGEMM, &[named])).0[0].calls, 5);
    assert_eq!(keys(&config("", "DataType: s", &["Exact: [8, 4, 2, 9, 8, 8, 4]"])), ["f32-NT-8x4x2-ldd9"]);
}

#[test]
fn a_type_without_sizes_has_the_default_ones() {
    for (batched, group) in [("False", ""), ("True", ", {ForkParameters: , BenchmarkFinalParameters: }")] {
        let keys = keys(&format!("BenchmarkProblems: [[{{DataType: d, Batched: {batched}}}{group}]]"));
        assert_eq!(keys, [64, 128, 256, 448].map(|size| format!("f64-NT-{size}x{size}x{size}")));
    }
}

#[test]
fn types_have_letters_names_and_numbers() {
    for (problem_type, key) in [
        ("DataType: Double, TransposeA: 1, OperationType: gemm", "f64-TT-8x4x2"),
        ("DataType: H", "f16-NT-8x4x2-compute_f16"),
        ("DataType: 4, HighPrecisionAccumulate: true", "f16-NT-8x4x2"),
        ("DataType: b, DestDataType: s", "bf16-NT-8x4x2-out_f32"),
        ("DataType: I8, DestDataType: I", "i8-NT-8x4x2"),
        ("DataType: s, F32XdlMathOp: x", "tf32-NT-8x4x2"),
        ("DataType: 0, F32XdlMathOp: 10", "tf32-NT-8x4x2"),
        ("DataType: c", "cf32-NT-8x4x2"),
        ("DataType: 3, TransposeA: 1, ComplexConjugateA: True", "cf64-TT-8x4x2-conj_a"),
        ("DataType: s, ComplexConjugateB: True", "f32-NT-8x4x2"),
        ("DataType: s, UseBeta: False", "f32-NT-8x4x2-alpha2"),
        ("DataType: s, SetConstStrideB: [[2, 6]]", "f32-NT-8x4x2-ldb6"),
        ("DataType: s, OperationType: TensorContraction, IndexAssignmentsA: [2, 0]", "f32-TT-8x4x2"),
        ("DataType: s, UseBias: 0, UseScaleAB: '', Later: False", "f32-NT-8x4x2"),
    ] {
        assert_eq!(keys(&config("", problem_type, &["Exact: [8, 4, 2]"])), [key]);
    }
}

#[test]
fn what_is_unsupported_is_left_out_and_named() {
    for (problem_type, what) in [
        ("DataType: 4xi8", "the type `4xi8`"),
        ("DataType: F6, DestDataType: h", "the type `F6`"),
        ("DataType: 31", "the type `31`"),
        ("DataType: z, DestDataType: d", "real and complex types together"),
        ("DataType: h, DataTypeA: b", "mixed types: `DataTypeA` is bf16"),
        ("DataType: I8", "i8 to i8, summed in i8"),
        ("DataType: s, UseBias: 1, Gradient: True", "the option `Gradient`"),
        ("DataType: s, Activation: True, ActivationType: tanh", "the activation `tanh`"),
        ("DataType: s, UseScaleLater: 1", "the option `UseScaleLater`"),
        ("DataType: s, MirrorDimsA: [2]", "the option `MirrorDimsA`"),
        ("DataType: s, TranposeA: True", "the unknown option `TranposeA`"),
        ("DataType: s, OperationType: ConvolutionForward", "a ConvolutionForward that is no GEMM"),
        ("DataType: s, OperationType: TensorContraction, IndexAssignmentsA: [0, 3, 2]", "that is no GEMM"),
    ] {
        let text = config("", problem_type, &["Exact: [8, 4, 2]"]);
        let message = read_with(&text, &[]).unwrap_err().message;
        assert!(message.contains(what) && message.ends_with("file: no problem is left to run"), "{message}");
        let (problems, warnings) = read(&(text + "- - {DataType: s}"));
        assert_eq!(problems.len(), 4);
        assert!(warnings.starts_with("file: 1 of 5 problems left out as unsupported:\n  line 3: "), "{warnings}");
    }
}

#[test]
fn only_an_unknown_key_can_be_ignored() {
    let read = |key| read_with(&config("", &format!("{SGEMM}, {key}: 1"), SMALL), &[("ignore", "Later+UseE")]);
    assert!(read("Later").is_ok() && read("UseE").is_err());
    let (_, warnings) = super::read(&config("", "DataType: s, Batched: 1, TranposeB: False", SMALL));
    assert!(warnings.contains("TranposeB: they are unknown here"), "{warnings}");
}

#[test]
fn a_size_that_no_gemm_has_is_left_out() {
    for (key, what) in [
        ("stridesA: [2, 16, -1]", "an element stride"),
        ("stridesC: [1, 7]", "a leading dimension below"),
        ("padStartA: [1]", "zero padding"),
    ] {
        let (problems, warnings) =
            read(&config("", SGEMM, &[SMALL[0], &format!("Exact: {{sizes: [8, 4, 1, 2], {key}}}")]));
        assert!(problems.len() == 1 && warnings.contains(&format!("line 7: {what}")), "{warnings}");
    }
}

#[test]
fn an_endless_or_huge_range_is_refused_at_once_by_name() {
    let start = Instant::now();
    for (range, cause) in [
        ("[[0, 64], 0, [1], 0]", "[0, 64] has a step of 0"),
        ("[[8, 0, 0, 64]]", "[8, 0, 0, 64] has a step of 0"),
        ("[[1, 1000], [1, 1000], [1, 1000], [1, 1000]]", "it takes the file over 1000000 sizes"),
        ("[[1, 1000000000000]]", "it takes the file over 1000000 sizes"),
    ] {
        let text = config("", SGEMM, &[SMALL[0], &format!("Range: {range}")]);
        assert_refused(&text, 7, &format!("Range {range}: {cause}"));
    }
    assert!(start.elapsed().as_secs() < 10);
}

#[test]
fn a_bad_entry_gets_its_line_and_a_remedy() {
    for (entry, cause) in [
        ("Exact: [8, 4, 2]", "write [M, N, batch, K] for a batched type"),
        ("Exact: [8, 4, -1, 2]", "found `-1`; write a number that isn't negative"),
        ("Exact: [8, 4, 1, two]", "`two` is not a whole number"),
        ("Exact: [1,024, 1, 2]", "without leading zeros or commas"),
        ("Exact: {size: [8, 4, 1, 2]}", "`sizes` is missing"),
        ("Exact: {sizes: [8, 4, 1, 2], lda: 9}", "found `lda`; write sizes, stridesA"),
        ("Exact: {sizes: [8, 4, 1, 2], stridesA: [1, 8, 16, 32]}", "[element, leading, batch]"),
        ("Exact: [4294967296, 4294967296, 1, 2]", "more than 2^64 flops"),
        ("exact: [8, 4, 1, 2]", "write Exact or Range"),
        ("[8, 4, 1, 2]", "write `Exact: [...]`"),
        ("Range: [[64], 64, [1], 0]", "for a size, write [64]"),
        ("Range: [[1, 2, 3, 4, 5]]", "[first, step, growth, last]"),
        ("Range: [[8, -1, 1]]", "isn't negative"),
        ("Range:", "found nothing"),
        ("Exact: [8, 4, 1, 2]]", "not YAML"),
    ] {
        assert_refused(&config("", SGEMM, &[entry]), 6, cause);
    }
}

#[test]
fn a_bad_configuration_gets_its_line_and_a_remedy() {
    assert_refused(&config("", "Batched: True", SMALL), 3, "`DataType` is missing");
    assert_refused(&config("", "DataType: q", SMALL), 3, "DataType: found `q`; write a type's letter");
    assert_refused(&config("", "DataType: s, TransposeA: T", SMALL), 3, "TransposeA: found `T`; write True or False");
    assert_refused(&config("NumWarmups: 2000000", SGEMM, SMALL), 1, "NumWarmups: found `2000000`; write a count");
    assert_refused(&config("DataInitTypeA: 99", SGEMM, SMALL), 1, "write 0 to 26, or one of Zero, One");
    assert_refused(&config("", SGEMM, SMALL).replace("Final", "Last"), 4, "write `BenchmarkFinalParameters`");
    assert_refused(&config("", SGEMM, SMALL).replace("ProblemSizes", "Sizes"), 5, "write `- ProblemSizes:`");
    assert_refused(&(config("", SGEMM, SMALL) + "---\na: 1"), 8, "a second document");
    assert_refused("GlobalParameters:\n", 1, "`BenchmarkProblems` is missing");
    assert!(read_with(&config("", SGEMM, &[]), &[]).unwrap_err().message.starts_with("file: it has no sizes"));
}

#[test]
fn nesting_and_aliases_have_limits() {
    assert_refused(&format!("BenchmarkProblems: {}{}", "[".repeat(40), "]".repeat(40)), 1, "nested over 32 deep");
    assert_refused(&"- ".repeat(100_000), 1, "nested over 32 deep");
    assert_refused("BenchmarkProblems: &a [*a]", 1, "inside its own anchor");
    let laughs: String = (1..12).map(|n| format!("k{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10))).collect();
    assert_refused(&format!("k0: &a0 x\n{laughs}"), 8, "over the limit of 10000000 values");
}

#[test]
fn anchors_and_merges_are_followed() {
    let text = "BenchmarkProblems:\n\
                - [&type {DataType: s, TransposeA: True}, &group {BenchmarkFinalParameters: [ProblemSizes: [Exact: [1, 2, 3]]]}]\n\
                - [{DataType: d, <<: *type}, *group]";
    assert_eq!(keys(text), ["f32-TT-1x2x3", "f64-TT-1x2x3"]);
}

#[test]
fn global_parameters_reach_the_problem() {
    let globals = "NumWarmups: 3, EnqueuesPerSync: 5, NumBenchmarks: 2, DataInitTypeAB: 12, DataInitTypeA: -1, \
                   DataInitTypeB: 3, DataInitTypeC: 1, DataInitTypeAlpha: 17, DataInitTypeBeta: 1, BoundsCheck: 4, \
                   ValidationMaxToPrint: 4, CSVExportWinner: 1, ClientLogLevel: 2, KernelTime: True";
    let (problems, warnings) = read(&config(globals, SGEMM, SMALL));
    let problem = &problems[0];
    assert_eq!((problem.key.as_str(), &*warnings), ("gemm-f32-NN-8x4x2-alpha-1-beta1-a_TrigSin-c_One", ""));
    let contents = ["a", "b", "c"].map(|name| problem.tensor(name).unwrap().contents.clone());
    assert_eq!(
        contents,
        [Contents::Pattern(Pattern::Sin), Contents::Integers(-100, 100), Contents::Constant(1.0.into())]
    );
    assert_eq!(problem.asked_counts(), Some(Counts { warmups: 3, syncs: 1, enqueues: 5 }));
    assert_eq!(problem.asked_option("memory", "strict"), Some("true"));
    assert_eq!(problem.asked_option("reference", "mismatches"), Some("4"));
    assert_eq!(
        Style::of(&problem.values),
        Some(Style { winners: true, level: Level::Verbose, runs: 2, ..Style::default() })
    );

    let (problems, warnings) =
        read_with(&config(globals, SGEMM, SMALL), &[("counts", "false"), ("data", "false")]).unwrap();
    assert!(problems[0].key.ends_with("beta1") && problems[0].asked_counts().is_none());
    assert!(warnings.contains("NumWarmups, EnqueuesPerSync, NumBenchmarks: `counts=false`"), "{warnings}");
    assert!(warnings.contains("DataInitTypeAB, DataInitTypeB, DataInitTypeC: `data=false`"), "{warnings}");
}

#[test]
fn default_counts_leave_the_race_and_an_unread_c_stays_poisoned() {
    let globals = "SyncsPerBenchmark: 1, EnqueuesPerSync: 1, DataInitTypeBeta: 0, DataInitTypeC: 1, DataInitTypeA: 0";
    let (problems, warnings) = read(&config(globals, SGEMM, SMALL));
    assert_eq!((problems[0].asked_counts(), problems[0].key.as_str()), (None, "gemm-f32-NN-8x4x2-alpha2-a_Zero"));
    assert!(warnings.contains("one number throughout, which hides most faults"), "{warnings}");
}

#[test]
fn options_that_are_not_honoured_are_named_unless_they_ask_for_nothing() {
    let globals = "SleepPercent: 50, KernelTime: False, NumElementsToValidate: 0, SyncsPerBenchmark: 0, DataInitTypeAlpha: 3, \
                   CEqualD: True, Later: 7, PinClocks: False, Device: 0, HardwareMonitor: True";
    let text = config(globals, SGEMM, &[SMALL[0], "MinStride: [9, 9, 9, 9]"])
        + "    ForkParameters: [DepthU: [8]]\n    JoinParameters:";
    let (_, warnings) = read(&text);
    let named: Vec<_> = warnings.lines().map(|line| line.trim().split(':').next().unwrap()).collect();
    let expected = [
        "file",
        "SyncsPerBenchmark",
        "DataInitTypeAlpha",
        "SleepPercent, KernelTime",
        "NumElementsToValidate",
        "CEqualD, MinStride",
        "Later, ForkParameters",
    ];
    assert_eq!(named, expected);
}

#[test]
fn a_size_list_takes_its_type_from_options_or_says_what_it_assumed() {
    assert_eq!(keys("   - Exact: [8, 4, 3, 2]\n   - Range: [[2], 0, [1]]"), ["f32-NN-2x2x2", "f32-NN-8x4x2-batch3"]);
    assert!(read("- Exact: [8, 4, 2]").1.contains("it is read as f32 NN"));
    let (problems, warnings) = read_with("- Exact: [8, 4, 2]", &[("type", "bf16"), ("trans_a", "T")]).unwrap();
    assert_eq!((problems[0].key.as_str(), &*warnings), ("gemm-bf16-TN-8x4x2-alpha2-beta2", ""));
    let (problems, _) = read_with("- Exact: [8, 4, 2]", &[("type", "z"), ("trans_b", "C")]).unwrap();
    assert_eq!(problems[0].key, "gemm-cf64-NT-8x4x2-alpha2-beta2-conj_b");
}

#[test]
fn the_alternate_format_is_a_size_list_with_a_configuration() {
    let base =
        "GlobalParameters: {DataInitTypeBeta: 0}\nProblemType: {DataType: d, Batched: True}\nForkParameters: [a: [1]]";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, base).unwrap();
    let path = file.path().to_str().unwrap();
    let (problems, warnings) = read_with("- Exact: [8, 4, 1, 2]", &[("config", path)]).unwrap();
    assert_eq!((problems[0].key.as_str(), problems[0].origin.as_str()), ("gemm-f64-NT-8x4x2-alpha2", "file:1"));
    assert!(warnings.starts_with(&format!("{path}: these options are not honoured:\n  ForkParameters")), "{warnings}");
    assert_refused(base, 1, "`-p tensile:config=FILE`");
}
