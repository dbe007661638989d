//! Wrong kernels, each rejected with a reason that names its fault, and right ones that look wrong to a careless check.

use std::fs;
use std::path::Path;

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::support::{Sandbox, repository};

/// The lengths at which a bound is narrow, too wide for TF32, and too wide for a hundredth of the terms.
const LENGTHS: [u64; 3] = [256, 4096, 500_000];

/// A finished run of some of the gallery's kernels.
struct Visit {
    rows: Vec<Json>,
    exit: i32,
    sandbox: Sandbox,
}

fn exhibit(file: &str) -> String {
    repository(&format!("tests/gallery/{file}.toml"))
}

fn run(arguments: &[&str], kernels: &[&str]) -> Visit {
    let (sandbox, only) = (Sandbox::new(), kernels.iter().flat_map(|kernel| ["--only", kernel]));
    let (outcome, rows) = sandbox.run(&shlex::try_join(arguments.iter().copied().chain(only)).unwrap());
    Visit { rows, exit: outcome.exit, sandbox }
}

/// Runs kernels of a file that brings its own operation.
fn own(file: &str, kernels: &[&str], options: &[&str]) -> Visit {
    run(&[&[exhibit(file).as_str()], options].concat(), kernels)
}

/// Runs kernels on the stock GEMM, for each of these sets of keys.
fn gemm(problems: &[impl AsRef<str>], kernels: &[&str], options: &[&str]) -> Visit {
    on_gemm("gemm", problems, kernels, options)
}

fn on_gemm(file: &str, problems: &[impl AsRef<str>], kernels: &[&str], options: &[&str]) -> Visit {
    let problems: Vec<_> = problems.iter().map(|keys| format!("gemm:{}", keys.as_ref())).collect();
    let problems: Vec<_> = problems.iter().map(String::as_str).collect();
    run(&[&problems, &["-k", &exhibit(file)][..], options].concat(), kernels)
}

fn long_sums(data_type: &str) -> [String; 3] {
    LENGTHS.map(|k| format!("m=8,n=4,k={k},type={data_type}"))
}

impl Visit {
    /// A kernel's rows, of which there is at least one.
    #[track_caller]
    fn rows(&self, kernel: &str) -> Vec<&Json> {
        let rows: Vec<_> = self.rows.iter().filter(|row| row["solution"] == kernel).collect();
        assert!(!rows.is_empty(), "{kernel} has no row among {:#?}", self.rows);
        rows
    }

    #[track_caller]
    fn reason(&self, kernel: &str) -> &str {
        self.rows(kernel)[0]["reason"].as_str().unwrap_or("")
    }

    /// Asserts a kernel's status on every problem, and words of its reason's first line.
    #[track_caller]
    fn assert(&self, kernel: &str, status: &str, words: &str) -> &Self {
        for row in self.rows(kernel) {
            let headline = row["reason"].as_str().unwrap_or("").lines().next().unwrap_or("");
            assert!(row["status"] == status && headline.contains(words), "expected {status}, `{words}`: {row:#}");
        }
        self
    }

    #[track_caller]
    fn fails(&self, kernel: &str, words: &str) -> &Self {
        assert_eq!(self.exit, 1, "{:#?}", self.rows);
        assert!(self.rows(kernel).iter().all(|row| row["winner"] != true), "{kernel} wins");
        self.assert(kernel, "failed", words)
    }

    #[track_caller]
    fn passes(&self, kernel: &str) -> &Self {
        self.assert(kernel, "passed", "")
    }

    /// The numbers of a dumped `f32` or `f64` tensor on the first inputs, in row-major order.
    fn dumped<const N: usize, T>(&self, kernel: &str, file: &str, number: fn([u8; N]) -> T) -> Vec<T> {
        let problem = self.rows(kernel)[0]["problem"].as_str().unwrap();
        let bytes = fs::read(self.sandbox.path(&format!("out/dump/{problem}/{kernel}/draw-0/{file}.npy"))).unwrap();
        let header = bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1;
        bytes[header..].as_chunks().0.iter().copied().map(number).collect()
    }
}

#[test]
fn what_is_left_unwritten_is_named_although_a_right_kernel_filled_the_buffer() {
    own("relu", &["right", "writes-nothing", "writes-half", "misses-the-tail"], &[])
        .passes("right")
        .fails("writes-nothing", "leaves all of y unwritten")
        .fails("writes-half", "leaves 500002 of the 1000003 elements of y unwritten, from y[500001] to y[1000002]")
        .fails("misses-the-tail", "67 of the 1000003 elements of y unwritten, from y[999936] to y[1000002]");
}

#[test]
fn one_wrong_element_in_a_hundred_thousand_fails() {
    let visit = gemm(&["m=400,n=250,k=8,type=f16"], &["one-wrong-element"], &[]);
    visit.fails("one-wrong-element", "1 of 100000 elements of d is wrong");
    assert!(visit.reason("one-wrong-element").contains("\nd[7, 125, 0]: expected "));
}

#[test]
fn nans_are_traced_to_their_poison() {
    own("relu", &["adds", "reads-workspace", "reads-zeroed-workspace", "divides-by-zero"], &[])
        .fails("adds", "needs a zeroed output")
        .fails("reads-workspace", "reads workspace that it never wrote")
        .passes("reads-zeroed-workspace")
        .fails("divides-by-zero", "gives NaN where a number is expected");
    own("dot", &["reads-past-the-end"], &[]).fails("reads-past-the-end", "reads outside x");
}

#[test]
fn a_maximum_that_ignores_nan_meets_a_huge_number() {
    // A slow variant gets no timed batch, so the checks have to find this.
    let visit = own("argmax", &["reads-past-the-end"], &["--check-only"]);
    visit.fails("reads-past-the-end", "of index is wrong");
    assert!(visit.reason("reads-past-the-end").contains("reads outside an input"));
}

#[test]
fn the_bound_follows_the_scale_of_a_wide_softmax() {
    own("softmax", &[], &[]).passes("right").fails("zeros", "all zeros").fails("uniform", "gives the constant 2.54");
}

#[test]
fn three_percent_is_too_much_for_bf16() {
    let visit = gemm(&["m=32,n=32,k=256,type=bf16"], &["right", "too-large"], &[]);
    visit.passes("right").fails("too-large", "% too large, by a constant factor");
}

#[test]
fn reduced_precision_fails_at_every_length_unless_it_is_declared() {
    gemm(&long_sums("f32"), &["rounds-to-tf32", "declares-tf32", "sums-in-f16", "declares-f16"], &[])
        .fails("rounds-to-tf32", "rounds its inputs to tf32")
        .fails("sums-in-f16", "errs as if it accumulates in f16")
        .passes("declares-tf32")
        .passes("declares-f16");
    gemm(&long_sums("f16"), &["sums-in-f16"], &[]).fails("sums-in-f16", "errs as if it accumulates in f16");
}

#[test]
fn lost_terms_fail_at_every_length() {
    // Any seed rejects them, but among so few elements a small lost term can pass for rounding and be misnamed.
    // With this one, the sparse inputs at the shortest length miss the fault, and only the summable ones name it.
    let seed = ["--seed", "3173139344"];
    for data_type in ["f32", "bf16"] {
        gemm(&long_sums(data_type), &["right", "zeros", "drops-a-hundredth", "drops-one-term"], &seed)
            .passes("right")
            .fails("zeros", "all zeros")
            .fails("drops-a-hundredth", "loses terms")
            .fails("drops-one-term", "wrong");
    }
}

#[test]
fn a_complex_product_needs_its_conjugate_and_all_of_alpha() {
    let keys = "m=8,n=4,type=cf32,trans_a=C,alpha_imag=0.5,beta=-1,beta_imag=2";
    let wrong = ["forgets-the-conjugate", "takes-alpha-for-real"];
    let visit =
        on_gemm("fused", &[1, 4096].map(|k| format!("{keys},k={k}")), &["three-products", wrong[0], wrong[1]], &[]);
    visit.passes("three-products").fails(wrong[0], "of d are wrong").fails(wrong[1], "of d are wrong");
}

#[test]
fn each_step_of_an_epilogue_shows_even_in_an_8_bit_output() {
    let steps = "m=16,n=12,beta=2,scale_a=m,scale_b=n,scale_alpha=m,scale_c=1,scale_d=1,bias=m,activation=gelu";
    let problems = ["k=4096,type=e4m3", "k=40,type=e4m3fnuz,b_type=e5m2fnuz,out_type=e5m2fnuz"]
        .map(|keys| format!("{steps},{keys}"));
    let wrong = ["drops-scale-a", "drops-scale-d", "drops-the-bias", "biases-columns", "takes-silu-for-gelu"];
    let visit =
        on_gemm("fused", &problems, &[&["fused", "mistakes-the-family"][..], &wrong].concat(), &["--seed", "1"]);
    visit.passes("fused").fails("mistakes-the-family", "wrong");
    for kernel in wrong {
        visit.fails(kernel, "wrong");
    }
}

#[test]
fn a_kernel_is_not_tried_on_a_feature_that_it_does_not_list() {
    gemm(&["m=8,n=4,k=4,bias=m"], &["right"], &[]).assert("right", "skipped", "the problem has `bias_m`");
}

#[test]
fn one_launch_is_enough_to_fail_a_long_sum_but_not_to_pass_it() {
    gemm(&["m=8,n=4,k=4096,type=f32"], &["right", "drops-a-hundredth"], &["--once"])
        .fails("drops-a-hundredth", "elements of d are wrong")
        .assert("right", "unchecked", "--once leaves out");
}

#[test]
fn relu_is_no_copy() {
    let visit = own("relu", &["copies"], &[]);
    visit.fails("copies", "gives negative numbers where 0 is expected");
    assert_eq!(visit.reason("copies").matches("]: expected 0.0, got -").count(), 10);
}

#[test]
fn a_table_of_answers_fails_on_a_fresh_seed_and_on_the_timed_inputs() {
    let problem = "gemm:m=4,n=1,k=8";
    let honest = run(&[problem, "-k", &exhibit("gemm"), "--seed", "7", "-p", "reference:dump=all"], &["right"]);
    let answers: Vec<_> = honest.dumped("right", "d", f32::from_le_bytes).iter().map(|d| format!("{d:e}f")).collect();
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("table.toml");
    fs::copy(exhibit("table"), &file).unwrap();
    fs::copy(Path::new(&exhibit("table")).with_extension("cu"), folder.path().join("table.cu")).unwrap();
    fs::write(folder.path().join("answers.h"), answers.join(", ")).unwrap();

    let cheat = |options: &[&str]| run(&[&[problem, "-k", file.to_str().unwrap()], options].concat(), &[]);
    cheat(&["--seed", "7"]).fails("table", "on a timed launch");
    let fresh = cheat(&["--seed", "8"]);
    assert!(!fresh.fails("table", "4 of 4 elements of d are wrong").reason("table").contains("on a timed launch"));
}

#[test]
fn stray_writes_are_placed() {
    own("relu", &["writes-before", "writes-after", "scribbles"], &[])
        .fails("writes-before", "writes before the start of y: 1 element, up to 1 element away")
        .fails("writes-after", "writes past the end of y: 1 element, up to 1 element away")
        .fails("scribbles", "changes its input x");
    gemm(&["m=16,n=8,k=8,ldd=24,type=f16", "m=16,n=8,k=8,ldd=17,type=f16"], &["right", "writes-in-a-gap"], &[])
        .passes("right")
        .fails("writes-in-a-gap", "writes in the gaps of d: 1 element, the first at offset 16");
}

#[test]
fn a_stray_read_whose_value_is_dropped_faults_in_each_winner_until_one_passes() {
    let kernels = ["drops-a-read-before", "drops-a-read-after"];
    for options in [&[][..], &["--syncs", "1"]] {
        own("relu", &kernels, options).assert(kernels[0], "crashed", "reaches before the start").assert(
            kernels[1],
            "crashed",
            "reaches past the end",
        );
    }
}

#[test]
fn strict_mode_finds_such_a_read_in_every_solution() {
    let kernels = ["right", "drops-a-read-before", "drops-a-read-after"];
    for options in [&["--strict"][..], &["-p", "memory:strict=true"]] {
        let visit = own("relu", &kernels, options);
        visit.passes("right").assert(kernels[1], "crashed", "unmapped").assert(kernels[2], "crashed", "unmapped");
        assert!(visit.sandbox.records("result")[1..].iter().all(|result| result["row"]["status"] == "crashed"));
    }
}

#[test]
fn timed_launches_are_checked() {
    own("relu", &["tires", "skips-known-inputs"], &[])
        .fails("tires", "leaves all of y unwritten (on a timed launch")
        .fails("skips-known-inputs", "leaves y unwritten");
}

#[test]
fn reproducibility_is_by_bytes_where_it_is_required() {
    // Two of the first seven calls are the memory validator's.
    let difference = "is not reproducible: the bytes of y in run 5 differ from those in run 1";
    let options = ["-p", "reproducibility:required=true", "--without", "reference"];
    let visit = own("relu", &["right", "flips-a-bit", "swaps"], &options);
    visit.fails("flips-a-bit", difference).fails("swaps", difference).assert("right", "unchecked", "");

    let report: Json = serde_json::from_str(&visit.sandbox.read("out/reproducibility.json")).unwrap();
    let stats = &report["results"]["routines"][0]["classification"][0]["stats"];
    assert_eq!(*stats, serde_json::json!({ "reproducible": 1, "non_reproducible": 2 }));

    let tolerant = own("relu", &["flips-a-bit"], &["-p", "reproducibility"]);
    assert_eq!(tolerant.passes("flips-a-bit").rows[0]["reproducibility"], "non_reproducible");
}

#[test]
fn the_hash_is_that_of_the_elements_in_logical_order() {
    let options = ["-p", "reproducibility:runs=2", "-p", "reference:dump=all"];
    let visit = gemm(&["m=5,n=3,k=8,ldd=9"], &["right"], &options);
    let elements = visit.dumped("right", "d", |bytes: [u8; 4]| bytes).concat();
    assert_eq!(elements.len(), 5 * 3 * 4);
    assert_eq!(visit.rows[0]["hash"], blake3::hash(&elements).to_hex().as_str());
}

#[test]
fn the_run_goes_on_after_kernels_that_fault_or_hang() {
    let kernels = ["stores-through-null", "traps", "spins", "too-many-threads", "right-afterwards"];
    own("relu", &kernels, &["--timeout", "3"])
        .assert("stores-through-null", "crashed", "")
        .assert("traps", "crashed", "")
        .assert("spins", "timed-out", "")
        .assert("too-many-threads", "skipped", "2048")
        .passes("right-afterwards");
}

#[test]
fn parameters_that_differ_from_the_arguments_are_refused() {
    own("relu", &["too-few-arguments", "narrow-argument"], &[])
        .fails("too-few-arguments", "parameter")
        .fails("narrow-argument", "parameter");
}

#[test]
fn sums_in_any_order_pass() {
    gemm(&["m=8,n=4,k=4096"], &["atomics"], &[]).passes("atomics");
    own("dot", &["right", "serial"], &[]).passes("right").passes("serial");
}

#[test]
fn degenerate_products_pass() {
    // In all but the last, beta is 0 and C holds NaN.
    let problems = ["m=1,n=1,k=1", "m=4,n=4,k=0", "m=0,n=4,k=4", "m=4,n=4,k=4,alpha=0", "m=4,n=4,k=4,beta=0.5"];
    assert_eq!(gemm(&problems, &["right"], &[]).passes("right").rows.len(), problems.len());
}

#[test]
fn nan_and_infinity_pass_in_place_where_they_are_right() {
    own("special", &[], &[])
        .passes("right")
        .fails("wrong-infinity", "gives inf where -inf is expected")
        .fails("saturates", "gives the constant 65504");
}

#[test]
fn a_layer_norm_and_an_argmax_pass_without_a_check() {
    assert_eq!(own("layer-norm", &[], &[]).passes("right").rows.len(), 6);
    own("argmax", &["right", "off-by-one"], &[]).passes("right").fails("off-by-one", "of index is wrong");
}

#[test]
fn options_replace_and_tighten_the_bound() {
    let judge = |options| gemm(&["m=8,n=8,k=64"], &["right", "too-large", "declares-tf32"], &["-p", options]);
    judge("reference:rtol=0.05,atol=0.01").passes("too-large");
    judge("reference:ulp=1000000,atol=0.01").passes("too-large");
    judge("reference:exact=true").fails("right", "wrong");
    judge("reference:tighten=1000").fails("right", "wrong");
    judge("reference:reduced_precision=false").passes("right").assert("declares-tf32", "skipped", "multiplies in tf32");
    assert_eq!(judge("reference:mismatches=25").reason("too-large").matches("]: expected").count(), 25);
    own("relu", &["right"], &["-p", "reference:exact=true"]).passes("right");
}

#[test]
fn a_bound_that_zeros_would_pass_vouches_for_nothing() {
    let visit = gemm(&["m=8,n=8,k=64"], &["zeros"], &["-p", "reference:atol=1000"]);
    visit.assert("zeros", "unchecked", "all zeros would pass");
}

#[test]
fn a_failure_is_dumped_with_what_was_expected() {
    let visit = own("special", &["wrong-infinity"], &["-p", "reference:dump=failed"]);
    let before = visit.dumped("wrong-infinity", "x.before", f32::from_le_bytes);
    let got = visit.dumped("wrong-infinity", "x", f32::from_le_bytes);
    let expected = visit.dumped("wrong-infinity", "x.expected", f64::from_le_bytes);
    let zero = before.iter().position(|&x| x == 0.0).unwrap();
    assert_eq!((got[zero], expected[zero]), (f32::INFINITY, f64::NEG_INFINITY));
    assert!(visit.reason("wrong-infinity").contains("the tensors are in"));
}
