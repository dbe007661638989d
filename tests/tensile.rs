//! From Tensile's files to its client's, through the whole loop.

use serde_json::json;

use crate::support::{Sandbox, json_lines};

const CONFIG: &str = "
GlobalParameters:
  NumElementsToValidate: 0
  CSVExportWinner: True
  LibraryUpdateComment: True
BenchmarkProblems:
  - - {OperationType: GEMM, DataType: s, TransposeA: False, TransposeB: False, Batched: True}
    - BenchmarkFinalParameters:
        - ProblemSizes:
          - Exact: [24, 16, 1, 512] # rocblas-bench -f gemm -m 24 -n 16 -k 512
          - Range: [[16], 0, [1], [256]]
";

const INI: &str = "problem-identifier=Contraction_l_Ailk_Bljk_Cijk_Dijk\ntype=Float\nproblem-size=8,8,1,8\n";

/// `lazy` sums one term, and `peeks` reads an element that lies before A.
const SOURCE: &str = "
__global__ void gemm(float* d, const float* a, const float* b, const float* c, int m, int n, int k, int terms, int peek,
                     float alpha, float beta) {
  if (peek) (void)*(const volatile float*)(a - 1);
  for (int index = threadIdx.x; index < m * n; index += blockDim.x) {
    float sum = 0;
    for (int i = 0; i < terms; ++i) sum += a[index % m + i * m] * b[i + index / m * k];
    d[index] = alpha * sum + beta * c[index];
  }
}";

fn sandbox() -> Sandbox {
    let kernel = |name: &str, terms: &str, peek: u8, more: &str| {
        format!(
            "[[kernel]]\nname = '{name}'\nop = 'gemm'\nsource = 'gemm.cu'\nentry = 'gemm'\ngrid = [1]\nblock = [32]\n{more}\n\
             args = ['d', 'a', 'b', 'c', 'm:i32', 'n:i32', 'k:i32', '{terms}:i32', '{peek}:i32', 'alpha', 'beta']\n"
        )
    };
    let indexed =
        kernel("lazy", "1", 0, "tune.TENSILE_INDEX = [3]") + &kernel("right", "k", 0, "tune.TENSILE_INDEX = [7]");
    let sandbox = Sandbox::new();
    sandbox.write("site.toml", "without = ['cpu-gemm', 'cublaslt', 'rocblas']");
    sandbox.write("gemm.cu", SOURCE).write("indexed.toml", indexed).write("config.yaml", CONFIG);
    sandbox.write("own.toml", kernel("own", "k", 0, "")).write("peeks.toml", kernel("peeks", "k", 1, ""));
    sandbox
}

const RESULTS: &str = "out/tensile/Cijk_Ailk_Bljk_SB_00_CSVWinner.csv";
const UPDATE: &str = "out/tensile/Cijk_Ailk_Bljk_SB_update.yaml";

/// The cells of a result file's column.
fn column(sandbox: &Sandbox, file: &str, title: &str) -> Vec<String> {
    let text = sandbox.read(file);
    let place = text.lines().next().unwrap().split(", ").position(|found| found == title).unwrap();
    text.lines().skip(1).map(|line| line.split(", ").nth(place).unwrap().into()).collect()
}

#[test]
fn a_fast_but_wrong_solution_is_minus_one_and_never_the_winner() {
    let (sandbox, lazy, right) = (sandbox(), "lazy.TENSILE_INDEX-3", "right.TENSILE_INDEX-7");
    let column = |title| column(&sandbox, RESULTS, title);
    let run = "config.yaml -k indexed.toml --syncs 9";

    // It is fast: with nothing to check it, it wins, though it stays out of the update.
    sandbox.run(&format!("{run} --without reference")).0.exits(0);
    assert_eq!(column("WinnerName"), [lazy; 2]);
    assert!(sandbox.read(UPDATE).lines().all(|line| line.starts_with('#') && line.ends_with("which is unchecked.")));

    sandbox.run(run).0.exits(1).says("NumElementsToValidate: every element is checked");
    assert_eq!([column("SizeI"), column(lazy), column("WinnerIdx")], [["16", "24"], ["-1"; 2], ["1"; 2]]);
    assert_eq!(column("WinnerName"), [right; 2]);
    let speeds = column(right);
    assert!(speeds == column("WinnerGFlops") && speeds.iter().all(|speed| speed.parse::<f64>().unwrap() > 0.0));
    let entry = |sizes, speed: &String| format!("  - - {sizes}\n    - [7, {speed}] # {right}\n");
    let update = entry("[16, 16, 1, 256]", &speeds[0]) + &entry("[24, 16, 1, 512]", &speeds[1]);
    assert_eq!(sandbox.read(UPDATE).replace(" (emulated)", ""), update);
    let log = sandbox.read("out/tensile/client.csv");
    assert_eq!([format!("{lazy},FAILED"), format!("{right},PASSED")].map(|row| log.matches(&row).count()), [2, 2]);

    sandbox.kernmark("report out --out again").exits(1);
    for file in [RESULTS, UPDATE, "out/tensile/client.csv"] {
        assert_eq!(sandbox.read(&file.replace("out/", "again/")), sandbox.read(file));
    }
}

#[test]
fn a_winner_without_an_index_is_a_comment() {
    let sandbox = sandbox();
    sandbox.run("config.yaml -k own.toml --race-time 0.01").0.exits(0);
    let update = sandbox.read(UPDATE);
    assert!(update.starts_with("# [16, 16, 1, 256] is won by own at "), "{update}");
    assert!(
        update.lines().all(|line| line.starts_with('#') && line.ends_with("declares no Tensile index.")),
        "{update}"
    );
}

#[test]
fn the_client_s_counts_hold_unless_the_command_line_has_its_own() {
    let sandbox = sandbox();
    sandbox.write(
        "client.ini",
        format!("{INI}num-warmups=2\nnum-syncs-per-benchmark=3\nnum-enqueues-per-sync=4\nnum-benchmarks=2"),
    );
    for (flags, counts) in [("", [2, 3, 4]), ("--syncs 5", [0, 5, 1])] {
        let (outcome, rows) = sandbox.run(&format!("client.ini -k own.toml {flags}"));
        outcome.exits(0);
        assert!(rows.len() == 2 && rows[1]["run"] == 1 && rows[1]["samples"] == counts[1], "{rows:#?}");
        let result =
            sandbox.json_lines("out/run.jsonl").into_iter().find(|record| record["record"] == "result").unwrap();
        let timed = result["batches"].as_array().unwrap().last().unwrap();
        assert_eq!(*timed, json!({ "warmups": counts[0], "syncs": counts[1], "enqueues": counts[2] }));
        assert_eq!(column(&sandbox, "out/tensile/Cijk_Ailk_Bljk_SB_00.csv", "GFlops"), ["0", "0"]);
    }
}

#[test]
fn guard_pages_catch_a_stray_read_before_it_is_timed_unless_the_user_says_otherwise() {
    let sandbox = sandbox();
    for (mode, flags, status) in
        [("NaN", "", "passed"), ("GuardPageFront", "", "crashed"), ("4", "-p memory:strict=false", "passed")]
    {
        sandbox.write("client.ini", format!("{INI}bounds-check={mode}"));
        sandbox.run(&format!("client.ini -k peeks.toml --only peeks --syncs 1 {flags}"));
        // Either way, it fails the winner's checks.
        assert_eq!(sandbox.records("result")[0]["row"]["status"], status, "{mode} {flags}");
    }
}

#[test]
fn a_data_mode_fills_the_inputs() {
    let sandbox = sandbox();
    // With A all zeros, one term is as good as all of them.
    sandbox.write("client.ini", format!("{INI}init-a=Zero"));
    let (outcome, rows) = sandbox.run("client.ini -k indexed.toml --syncs 1");
    outcome.exits(0).says("hides most faults");
    assert_eq!(rows[0]["problem"], "gemm-f32-NN-8x8x8-alpha2-beta2-a_Zero");
    sandbox.run("client.ini -p tensile:data=false -k indexed.toml --syncs 1").0.exits(1);
}

#[test]
fn complex_and_fused_types_run_with_the_stock_kernels() {
    let sandbox = sandbox();
    let sizes = "ProblemSizes: [Exact: [9, 5, 7]]";
    let config = format!(
        "BenchmarkProblems:
           - - {{DataType: z, TransposeA: True, ComplexConjugateA: True}}
             - BenchmarkFinalParameters: [{sizes}]
           - - {{DataType: F8N, DestDataType: h, ComputeDataType: s, UseScaleAB: Vector, UseBias: 1, Activation: True}}
             - BenchmarkFinalParameters: [{sizes}, BiasTypeArgs: [s], ActivationArgs: [[Enum: relu]]]"
    );
    sandbox.write("config.yaml", config);
    let (outcome, rows) = sandbox.run("config.yaml -k gemm-tiled --set TILE_M=64 --set TILE_N=16 --syncs 1");
    outcome.exits(0);
    let passed = rows.iter().filter(|row| row["status"] == "passed").map(|row| row["problem"].as_str().unwrap());
    let keys = [
        "gemm-cf64-TT-9x5x7-alpha2-beta2-conj_a",
        "gemm-e4m3fnuz-NT-9x5x7-out_f16-alpha2-beta2-scale_a_m-scale_b_n-bias_m-relu-bias_f32",
    ];
    assert_eq!(passed.collect::<Vec<_>>(), keys);
    for name in ["Cij_AkiC_Bjk_ZB", "Cij_Aik_Bjk_F8NHS_BH_Bias_AS_SABV"] {
        assert_eq!(column(&sandbox, &format!("out/tensile/{name}_00.csv"), "TotalFlops"), ["630"]);
    }
}

#[test]
fn problems_lists_a_configuration_and_refuses_an_endless_range() {
    let sandbox = sandbox();
    let problems = json_lines(&sandbox.kernmark("problems config.yaml --json").exits(0).stdout);
    assert!(
        problems.iter().map(|problem| problem["origin"].as_str().unwrap()).eq(["config.yaml:11", "config.yaml:10"])
    );
    sandbox.write("config.yaml", CONFIG.replace("[16]", "[0, 64]"));
    sandbox.kernmark("problems config.yaml").exits(2).says("config.yaml:11: Range [[0, 64], 0, [1], [256]]: ");
}

#[test]
fn a_log_s_results_come_out_in_the_bench_programs_columns() {
    let sandbox = sandbox();
    sandbox.write("calls.log", "rocblas-bench -f gemm -r s -m 8 -n 8 -k 8 --lda 8 --ldb 8 --ldc 8 --beta 1\n");
    let (outcome, _) = sandbox.run("calls.log -k own.toml --syncs 3 --enqueues 2 -p blas-bench --without console");
    let lines: Vec<_> = outcome.exits(0).stdout.lines().collect();
    assert_eq!(lines[0], "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,cold_iters,hot_iters,rocblas-Gflops,us");
    assert!(
        lines.len() == 2 && lines[1].starts_with("N,N,8,8,8,1,8,1,8,8, ") && lines[1].split(", ").nth(2) == Some("6"),
        "{lines:?}"
    );
    sandbox
        .kernmark("report out -p blas-bench:format=hipblaslt -p tensile:write=always")
        .exits(0)
        .says("hipblaslt-Gflops");
    assert_eq!(column(&sandbox, "out/tensile/Cijk_Ailk_Bljk_SB_00.csv", "TotalFlops"), ["1024"]);
}
