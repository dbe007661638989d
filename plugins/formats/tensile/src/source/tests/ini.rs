use kernmark_plugin_api::{Counts, Level};

use super::*;
use crate::style::Style;

/// Further lines begin with the 4th.
fn ini(more: &str) -> String {
    format!("problem-identifier=Contraction_l_Alik_Bljk_Cijk_Dijk\ntype=Float\nproblem-size=8,4,3,2\n{more}")
}

/// Every kind of key that TensileLite writes, for a plain GEMM.
const LITE: &str = "library-file=/a/TensileLibrary.dat code-object=/a/k.co results-file=/a/00_Final.csv \
    performance-metric=DeviceEfficiency problem-identifier=Contraction_l_Ailk_Bjlk_Cijk_Dijk compute-input-type=Half \
    a-type=Half b-type=Half c-type=Half d-type=Half alpha-type=Float beta-type=Float f32-xdl-math-op=Float \
    activation-compute-type=Float use-gradient=False use-bias=0 bias-source=3 use-e=False output-amaxD=False use-scaleAB= \
    use-scaleCD=False use-scaleAlphaVec=0 swizzle-tensor-a=False icache-flush-args=False sparse=0 \
    high-precision-accumulate=True strided-batched=True grouped-gemm=False problem-size=8,4,1,2 a-strides=-1,16,-1 \
    b-strides=-1,4,-1 c-strides=-1,8,-1 d-strides=-1,8,-1 activation-type=None activation-no-guard=False \
    activation-additional-args=2.0,2.0 device-idx=0 init-seed=0 init-a=Random init-b=TrigIndCos init-c=Random init-d=Zero \
    init-e=Zero init-alpha=One init-beta=Zero init-bias=Random init-scaleA=Two init-scaleAlphaVec=Random c-equal-d=False \
    print-tensor-d=1 prune-mode=PruneRandom bounds-check=GuardPageBack print-valids=False print-max=-1 num-benchmarks=1 \
    num-elements-to-validate=128 num-enqueues-per-sync=10 max-enqueues-per-sync=-1 num-syncs-per-benchmark=4 \
    skip-slow-solution-ratio=0.0 use-gpu-timer=True hardware-monitor=True num-warmups=2 min-flops-per-sync=1 \
    sleep-percent=0 perf-l2-read-hits=0.0 perf-read-efficiency=0.85 csv-export-extra-cols=1 csv-merge-same-problems=True \
    log-level=Terse max-workspace-size=134217728 PrintWinnersOnly=False granularity-threshold=0.0 pristine-on-gpu=True \
    library-update-file= library-update-comment=True use-user-args=False rotating-buffer-size=512 rotating-buffer-mode=0";

#[test]
fn a_whole_file_is_honoured_or_named() {
    let (problems, warnings) = read(&LITE.replace(' ', "\n"));
    let problem = &problems[0];
    assert_eq!((problem.key.as_str(), problem.origin.as_str()), ("gemm-f16-NT-8x4x2-lda16-b_TrigCos", "file:29"));
    assert_eq!(problem.asked_counts(), Some(Counts { warmups: 2, syncs: 4, enqueues: 10 }));
    let asked = [("memory", "strict"), ("reference", "mismatches"), ("reference", "show")];
    assert_eq!(asked.map(|(name, key)| problem.asked_option(name, key).unwrap()), ["true", "1000", "all"]);
    let style =
        Style { lite: true, winners: true, merge: true, comment: true, level: Level::Terse, ..Style::default() };
    assert_eq!(Style::of(&problem.values), Some(style));
    let named: Vec<_> = warnings.lines().skip(1).map(|line| line.trim().split(':').next().unwrap()).collect();
    let expected = ["library-file, code-object, max-workspace-size", "results-file", "num-elements-to-validate"];
    assert_eq!(named, [&expected[..], &["perf-read-efficiency", "rotating-buffer-size"]].concat());
}

#[test]
fn an_identifier_gives_the_transposes_and_the_batch() {
    for (identifier, size, key) in [
        ("l_Ailk_Bljk_Cijk_Dijk", "8,4,3,2", "NN-8x4x2-batch3"),
        ("l_AlikC_BjlkC_Cijk_Dijk", "\"8;4;1;2\"", "TT-8x4x2"),
        ("k_Aik_Bkj_Cij_Dij", "8, 4, 2", "NN-8x4x2"),
        ("z_Azx_Bzy_Cxy_Dxy", "8,4,2 # a comment", "TN-8x4x2"),
    ] {
        let text = format!("problem-identifier = Contraction_{identifier}\r\ntype=Double\r\nproblem-size={size}");
        assert_eq!(keys(&text), [format!("f64-{key}")]);
    }
}

#[test]
fn an_identifier_gives_the_conjugates() {
    for (inputs, key) in [("AlikC_Bljk", "TN-8x4x2-batch3-conj_a"), ("Ailk_BjlkC", "NT-8x4x2-batch3-conj_b")] {
        assert_eq!(keys(&ini("type=ComplexFloat").replace("Alik_Bljk", inputs)), [format!("cf32-{key}")]);
    }
    assert!(read(&ini("type=ComplexFloat\ninit-c=One")).1.contains("fill the imaginary parts like the real ones"));
}

#[test]
fn strides_serve_all_sizes_or_pair_with_them() {
    let text = ini("problem-size=2,2,2,2\nb-strides=1,-1,0\na-strides=-1,5,-1\na-strides=-1,6");
    assert_eq!(keys(&text), ["f32-TN-8x4x2-batch3-lda5-stride_b0", "f32-TN-2x2x2-batch2-lda6-stride_b0"]);
    assert_refused(&(text + "\nproblem-size=1,1,1,1"), 6, "`a-strides` is given 2 times for 3 sizes");
}

#[test]
fn a_subset_of_the_sizes_can_be_chosen() {
    let text = ini("problem-size=1,1,1,1\nproblem-size=2,2,1,2\nproblem-start-idx=1\n");
    assert_eq!(keys(&format!("{text}num-problems=-1")), ["f32-TN-1x1x1", "f32-TN-2x2x2"]);
    assert_eq!(keys(&format!("{text}num-problems=1")), ["f32-TN-1x1x1"]);
}

#[test]
fn what_may_change_the_mathematics_never_runs() {
    for (line, what) in [
        ("use-e=True", "the option `use-e`"),
        ("activation-type=Leakyrelu", "the activation `Leakyrelu`"),
        ("a-zero-pads=0,3,1,1", "the option `a-zero-pads`"),
        ("use-later=True", "the unknown option `use-later`"),
        ("a-type=ComplexFloat", "real and complex types together"),
        ("c-type=Half", "mixed types"),
        ("problem-identifier=Contraction_l_Ailk_Bljk_CijkC_DijkC", "which is no GEMM"),
        ("problem-identifier=Contraction_L_AiLk_Bljk_Cijk_Dijk", "which is no GEMM"),
        ("problem-identifier=Contraction_lm_Ailmk_Blmjk_Cijk_Dijk", "which is no GEMM"),
    ] {
        let message = read_with(&ini(line), &[]).unwrap_err().message;
        assert!(message.contains("unsupported:\n  line 4: ") && message.contains(what), "{message}");
    }
    assert!(read_with(&ini("use-later=True"), &[("ignore", "use-later")]).unwrap().1.contains("use-later"));
}

#[test]
fn a_bad_line_is_named() {
    for (line, cause) in [
        ("[client]", "write `key=value`"),
        ("problem-size=1,2,3", "problem-size: found `[1, 2, 3]`; write [M, N, batch, K]"),
        ("num-warmups=some", "num-warmups: `some` is not a whole number"),
        ("bounds-check=Guard", "one of Disable, NaN, GuardPageFront"),
        ("problem-start-idx=1", "an index below 1"),
        ("problem-identifier=gemm", "an identifier such as"),
    ] {
        assert_refused(&ini(line), 4, cause);
    }
    assert_refused("problem-size=1,2,3", 1, "`problem-identifier` is missing");
    assert_refused(&ini("").replace("type=Float", ""), 1, "add `type=Float`");
    assert_refused(&ini("").replace("problem-size", "#"), 1, "`problem-size` is missing");
}
