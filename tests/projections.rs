//! Grouped and block-scaled GEMMs: the stock kernels and other right ones pass, and wrong ones fail.

use std::collections::BTreeSet;

use crate::support::modes::Verdicts;
use crate::support::{Sandbox, repository};

const GROUP_MISTAKES: &str =
    "late_boundary early_boundary passes_one_group stops_at_empty_group assumes_even_groups whole_tile_in_one_group";
const SCALE_MISTAKES: &str = "next_scale_along_k late_scale next_row_scale late_weight_scale loses_last_block \
                              loses_last_term scales_once biases_scales";

/// Runs the stock kernel and these modes of `modes.cu`. Only the `wrong` ones may fail.
#[track_caller]
fn judge(problem: &str, right: &str, wrong: &str, options: &str) -> Verdicts {
    let (op, _) = problem.split_once(':').unwrap();
    let source = repository("tests/projections/modes.cu");
    let text = std::fs::read_to_string(&source).unwrap();
    let (_, list) = text.split_once("enum Mode {").unwrap();
    let modes: Vec<_> = list.split(',').map(str::trim).collect();
    let mut file = format!(
        "[defaults]\nop = '{op}'\nsource = '{source}'\nentry = 'product'\ngrid = ['m']\nblock = ['n']\nsupports = ['*']\n\
         defines.GROUPED = {}\n",
        op == "grouped_gemm"
    );
    for name in right.split_whitespace().chain(wrong.split_whitespace()) {
        let mode = modes.iter().position(|mode| *mode == name).unwrap();
        file += &format!("[[kernel]]\nname = '{name}'\nargs = ['arguments', 'k', {mode}]\n");
        if name == "rounds_to_bf16" && right.contains(name) {
            file += "precision.multiply = 'bf16'\n";
        }
    }
    let sandbox = Sandbox::new();
    let arguments = format!("{problem} -k modes.toml -k '*-tiled' --syncs 1 --cache warm {options}");
    let verdicts = sandbox.write("modes.toml", file).verdicts(&arguments);
    for row in &verdicts.rows {
        let is_wrong = wrong.split_whitespace().any(|name| row["solution"] == name);
        let expected: &[_] = if is_wrong { &["failed"] } else { &["passed", "skipped"] };
        assert!(expected.iter().any(|status| row["status"] == *status), "{row:#}");
    }
    let passed = verdicts.rows.iter().filter(|row| row["status"] == "passed" && row["family"] != "cublas");
    let families: BTreeSet<_> = passed.map(|row| row["family"].as_str().unwrap()).collect();
    assert!(families.len() > right.split_whitespace().count(), "{families:?}\n{}", verdicts.outcome.stderr);
    verdicts
}

#[test]
fn a_grouped_gemm_has_to_find_each_rows_group() {
    let wrong = format!("{GROUP_MISTAKES} loses_last_block");
    judge("grouped_gemm:m=50,n=9,k=21,groups=8", "plain", &wrong, "");
    // Groups of several tiles, of one row and of none, with the weights the other way round.
    judge("grouped_gemm:rows=0+130+1+0+0+64+0,n=67,k=17,b_layout=kn", "plain", "", "--strict");
}

#[test]
fn deepseeks_scales_have_to_match_their_blocks() {
    let wrong = format!("{SCALE_MISTAKES} rounds_scales sums_in_bf16 rounds_to_bf16");
    judge("block_scaled_gemm:m=5,n=131,k=300,out=f32", "plain hopper dequantized", &wrong, "")
        .fails("rounds_to_bf16", "rounds scaled values");
    judge("block_scaled_gemm:m=1,n=40,k=7170,out=f32", "hopper dequantized rounds_to_bf16", "loses_last_term", "");
    // Terms of one sign are the worst case for sums that truncate.
    judge("block_scaled_gemm:m=3,n=40,k=512,out=f32,scale_layout=row", "hopper", "", "--init 0..1");
}

#[test]
fn mx_values_have_to_be_decoded_rightly_in_each_group() {
    let wrong = format!("{SCALE_MISTAKES} swaps_nibbles misreads_subnormals first_group_scales late_boundary");
    judge("grouped_gemm:m=11,n=20,k=70,groups=3,scaling=mx,b_type=e2m1", "plain hopper dequantized", &wrong, "");
}

#[test]
fn a_table_has_these_operations_only_if_a_column_or_an_option_asks_for_them() {
    let sandbox = Sandbox::new();
    sandbox.write("experts.csv", "layer,m,n,k,groups,rows,scaling\nup,8,3,4,2,even,none\ndown,8,4,3,2,3+5,deepseek\n");
    sandbox.write("scaled.csv", "m,n,k,scaling,type\n2,3,4,mx,e2m1\n");
    sandbox.write("plain.csv", "m,n,k,groups,scaling\n2,3,4,1,strong\n");
    sandbox.write("sizes.csv", "m,n,k\n2,3,4\n").write("transposed.csv", "m,n,k,groups,trans_a\n2,3,4,2,T\n");
    for (arguments, key) in [
        ("experts.csv", "grouped_gemm-bf16-8x3x4-groups2-even "),
        ("experts.csv", "grouped_gemm-e4m3-8x4x3-groups2-rows3+5-1x128+128x128 "),
        ("experts.csv -p table:notes=groups+rows+scaling", "gemm-f32-NN-8x3x4 "),
        ("scaled.csv", "block_scaled_gemm-e2m1-2x3x4-1x32 "),
        ("plain.csv", "gemm-f32-NN-2x3x4 "),
        ("sizes.csv -p table:scaling=1x128", "block_scaled_gemm-e4m3-2x3x4-1x128 "),
    ] {
        sandbox.kernmark(&format!("problems {arguments}")).exits(0).says(key);
    }
    sandbox.kernmark("problems transposed.csv").exits(2).says("column `trans_a`");
}

#[test]
#[ignore = "needs an H100, with the cuBLAS of CUDA 12.9 or later"]
fn the_baselines_and_the_stock_kernels_pass_on_hopper() {
    let problems = [
        ("grouped_gemm:m=4096,n=1024,k=2048,groups=32", "cublas.default"),
        ("grouped_gemm:rows=0+130+1+0+64,n=264,k=136,type=f16,b_layout=kn", "cublas.default"),
        ("grouped_gemm:m=300,n=64,k=64,groups=4,type=f32", "cublas.default"),
        ("grouped_gemm:m=300,n=67,k=33,groups=4,out=f32", "cublas.loop"),
        ("grouped_gemm:m=1024,n=512,k=1024,groups=8,scaling=deepseek", ""),
        ("block_scaled_gemm:m=2048,n=2048,k=7168", "cublaslt.default"),
        ("block_scaled_gemm:m=132,n=400,k=656,out=f32", "cublaslt.default"),
        ("block_scaled_gemm:m=132,n=400,k=656,scale_layout=row", "cublaslt.default"),
        ("block_scaled_gemm:m=256,n=384,k=512,scaling=1x128,out=f16", "cublaslt.default"),
        ("block_scaled_gemm:m=256,n=384,k=512,scaling=128x128+1x128,b_type=e5m2", "cublaslt.default"),
        ("block_scaled_gemm:m=1,n=384,k=512", ""),
        ("block_scaled_gemm:m=256,n=384,k=512,scaling=mx", ""),
        ("block_scaled_gemm:m=256,n=384,k=512,type=e2m1", ""),
    ];
    let inputs = problems.map(|(problem, _)| problem).join(" ");
    let (outcome, rows) = Sandbox::new()
        .run(&format!("{inputs} --device cuda:0 -k '*-tiled' --syncs 3 --strict -p cublaslt:algorithms=3"));
    outcome.exits(0).says("multiples of 4").says("sm_100 or later");
    let by_problem: Vec<_> = rows.chunk_by(|a, b| a["problem"] == b["problem"]).collect();
    assert_eq!(by_problem.len(), problems.len());
    for ((problem, baseline), rows) in problems.into_iter().zip(by_problem) {
        assert!(rows.iter().all(|row| row["status"] == "passed"), "{rows:#?}");
        let found = rows.iter().find(|row| row["baseline"] == true).and_then(|row| row["solution"].as_str());
        assert_eq!(found.unwrap_or_default(), baseline, "{problem}\n{}", outcome.stderr);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU of sm_90"]
fn the_hopper_kernel_passes_with_every_kind_of_scale() {
    let problems = [
        // Several tiles for each block, and more steps than stages.
        "m=2184,n=4104,k=1424",
        "m=132,n=400,k=656,out=f32",
        "m=259,n=387,k=528,scale_layout=row,b_type=e5m2",
        "m=1,n=384,k=16,scaling=128x128,scale_type=e8m0,out=f16",
        "m=300,n=600,k=400,scaling=3x128+256x128,scale_type=e4m3,type=e5m2",
    ];
    let inputs = problems.map(|keys| format!("block_scaled_gemm:{keys}")).join(" ");
    let options = "--device cuda:0 -k block-scaled-gemm-wgmma --without cublaslt --syncs 1 -p memory:strict=true";
    let (outcome, rows) = Sandbox::new().run(&format!("{inputs} {options}"));
    outcome.exits(0);
    let passed = rows.iter().filter(|row| row["status"] == "passed");
    let solved: BTreeSet<_> = passed.map(|row| row["problem"].as_str()).collect();
    assert_eq!(solved.len(), problems.len(), "{rows:#?}");
}
