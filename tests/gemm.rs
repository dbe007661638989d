//! The stock GEMM kernels and libraries agree with the reference, and so with each other.

use std::collections::BTreeSet;

use crate::support::{Sandbox, json_lines, repository, row};

/// Ragged against every tile, with padding, a batch that shares B, and both scalars.
pub const AWKWARD: &str = "m=75,n=37,k=53,lda=80,ldb=96,ldc=88,ldd=80,batch=3,stride_b=0,alpha=2,beta=-3";

const EPILOGUE: &str = "scale_a=m,scale_b=n,scale_alpha=m,scale_c=scalar,scale_d=scalar,bias=n";

fn families<const N: usize>(names: [&str; N]) -> BTreeSet<String> {
    names.map(String::from).into()
}

/// The families that passed on each problem. Nothing may fail.
fn passing(problems: &[String], options: &str) -> Vec<BTreeSet<String>> {
    let problems: Vec<_> = problems.iter().map(|keys| format!("gemm:{keys}")).collect();
    let (outcome, rows) =
        Sandbox::new().run(&format!("{} --syncs 1 -p memory:strict=true {options}", problems.join(" ")));
    outcome.exits(0);
    let families = |rows: &[serde_json::Value]| {
        rows.iter()
            .filter(|row| row["status"] == "passed")
            .map(|row| row["family"].as_str().unwrap().to_owned())
            .collect()
    };
    rows.chunk_by(|a, b| a["problem"] == b["problem"]).map(families).collect()
}

fn transposes(keys: &str) -> Vec<String> {
    ["N,trans_b=N", "N,trans_b=T", "T,trans_b=N", "T,trans_b=T"].map(|pair| format!("{keys},trans_a={pair}")).into()
}

const ON_THE_CPU: &str = "--device cpu --set TILE_M=64 --set TILE_N=16";

#[test]
fn every_transpose_passes_on_the_cpu() {
    let all = families(["cpu-gemm", "gemm-simd", "gemm-tiled"]);
    assert_eq!(passing(&transposes(AWKWARD), ON_THE_CPU), vec![all; 4]);
}

#[test]
fn every_type_passes_on_the_cpu() {
    let problems = ["f64", "tf32", "f16", "bf16,out_type=f32", "int8"].map(|name| format!("{AWKWARD},type={name}"));
    let passed = passing(&problems, ON_THE_CPU);
    assert!(
        passed.len() == 5
            && passed.iter().all(|families| families.contains("gemm-simd") && families.contains("gemm-tiled"))
    );
}

#[test]
fn complex_numbers_pass_on_the_cpu() {
    let problems = ["cf32,trans_a=C,trans_b=T", "cf64,conj_b=true"]
        .map(|keys| format!("{AWKWARD},alpha_imag=0.5,beta_imag=1,type={keys}"));
    assert_eq!(passing(&problems, ON_THE_CPU), vec![families(["cpu-gemm", "gemm-tiled"]); 2]);
}

#[test]
fn eight_bit_floats_and_epilogues_pass_on_the_cpu() {
    let problems = [
        format!("{AWKWARD},type=e5m2fnuz,out_type=e4m3fnuz,scale_d=1,activation=relu"),
        // Many of these results saturate.
        "m=40,n=20,k=600,type=e4m3,b_type=e5m2,out_type=e4m3,alpha=100".into(),
        format!("{AWKWARD},{EPILOGUE},activation=gelu"),
    ];
    assert_eq!(passing(&problems, ON_THE_CPU), vec![families(["gemm-simd", "gemm-tiled"]); 3]);
}

/// The stock kernels share their activations with the reference, so this holds them against their definitions.
#[test]
fn each_activation_is_the_function_of_its_name() {
    let x = -0.75f64;
    let gelu = x / 2.0 * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh());
    let sigmoid = 1.0 / (1.0 + (-x).exp());
    let values =
        [("relu", 0.0), ("abs", -x), ("tanh", x.tanh()), ("sigmoid", sigmoid), ("silu", x * sigmoid), ("gelu", gelu)];
    let problems = values.map(|(name, _)| format!("gemm:m=1,n=1,k=1,type=f64,activation={name}")).join(" ");
    let (sandbox, options) = (Sandbox::new(), format!("--init a={x} --init b=1 --once -p reference:dump=all"));
    let (_, rows) = sandbox.run(&format!("{problems} --device cpu --only gemm-tiled.TILE_M-64.TILE_N-16 {options}"));
    assert_eq!(rows.len(), values.len());
    for (row, (name, value)) in rows.iter().zip(values) {
        let [problem, solution] = ["problem", "solution"].map(|key| row[key].as_str().unwrap());
        let dump =
            std::fs::read(sandbox.path(&format!("out/dump/{problem}/{solution}/draw-0/d.expected.npy"))).unwrap();
        let found = f64::from_le_bytes(*dump.last_chunk().unwrap());
        assert!((found - value).abs() < 1e-15, "{name}: {found}");
    }
}

/// Each takes its own path through `gemm-simd`, whatever this processor has: the vectors are the compiler's to split.
#[test]
fn the_cpu_kernel_passes_in_blocks_with_the_patches_of_avx_512_and_of_a_plain_processor() {
    let stock = std::fs::read_to_string(repository("kernels/gemm/simd.toml")).unwrap();
    let stock = stock.replace("simd.cpp", &repository("kernels/gemm/simd.cpp"));
    let pretending = |has: u8| {
        let options = format!("options = ['-D__builtin_cpu_supports(x)={has}', '-Dtarget(x)=hot', ");
        stock.replace("gemm-simd", &format!("has-{has}")).replace("options = [", &options)
    };
    let sandbox = Sandbox::new();
    let file = sandbox.write("paths.toml", pretending(0) + &pretending(1)).path("paths.toml");
    let sizes = "--set TILE_M=200 --set TILE_N=16 --set TILE_K=16 --set BLOCK_KIB=5";
    let options = format!("--device cpu {sizes} -k {} -k gemm-simd", file.display());
    let passed = passing(&["m=215,n=23,k=37,beta=1".into(), "m=3,n=2,k=0,beta=1".into()], &options);
    assert_eq!(passed, vec![families(["cpu-gemm", "gemm-simd", "has-0", "has-1"]); 2]);
}

const ROW_MAJOR: &str = "
template <bool USES_BETA>
__global__ void product(int M, int N, int K, float alpha, const float* A, const float* B, float beta, float* C) {
  const int row = blockIdx.x, column = threadIdx.x;
  float sum = 0;
  for (int i = 0; i < K; ++i) sum += A[row * K + i] * B[i * N + column];
  C[row * N + column] = alpha * sum + (USES_BETA ? beta : 1) * C[row * N + column];
}
void sgemm(int M, int N, int K, float alpha, const float* A, const float* B, float beta, float* C) {
  product<true><<<M, N>>>(M, N, K, alpha, A, B, beta, C);
}
void ignores_beta(int M, int N, int K, float alpha, const float* A, const float* B, float beta, float* C) {
  product<false><<<M, N>>>(M, N, K, alpha, A, B, beta, C);
}";

#[test]
fn the_manuals_row_major_launcher_updates_c_in_place_for_any_beta() {
    let manual = std::fs::read_to_string(repository("docs/reference/gemm.md")).unwrap();
    let recipe = manual.split("```").find_map(|block| block.strip_prefix("toml\n[defaults]")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("sgemm.cu", ROW_MAJOR);
    sandbox.write("sgemm.toml", format!("[defaults]{recipe}[[kernel]]\nlauncher = 'ignores_beta'"));
    for (keys, statuses) in [
        ("beta=0", ["passed", "failed"]),
        ("alpha=0.5,beta=-3,ldc=24,ldd=20", ["passed", "failed"]),
        ("beta=1", ["passed", "passed"]),
        ("lda=16", ["skipped", "skipped"]),
    ] {
        let (_, rows) = sandbox.run(&format!("gemm:m=7,n=20,k=13,order=row,{keys} -k sgemm.toml --syncs 2"));
        assert_eq!(["sgemm", "ignores_beta"].map(|name| &row(&rows, name)["status"]), statuses, "{keys}: {rows:#?}");
    }
}

#[test]
fn a_row_major_problem_is_the_column_major_one_with_its_operands_swapped() {
    let sandbox = Sandbox::new();
    let key = |input: &str| {
        let outcome = sandbox.kernmark(&format!("problems {input} --json"));
        json_lines(&outcome.exits(0).stdout)[0]["key"].clone()
    };
    for (rows, columns) in [
        ("trans_a=T,lda=9,ldb=8,ldc=7,batch=2,stride_a=0", "trans_b=T,ldb=9,lda=8,ldc=7,batch=2,stride_b=0"),
        ("type=e4m3,b_type=e5m2,scale_a=m,bias=n", "type=e5m2,b_type=e4m3,scale_b=n,bias=m"),
        ("type=cf32,trans_b=C", "type=cf32,trans_a=C"),
    ] {
        assert_eq!(key(&format!("gemm:m=2,n=3,k=4,order=row,{rows}")), key(&format!("gemm:m=3,n=2,k=4,{columns}")));
    }
    for (table, expected) in [
        ("m,n,k,order\n2,3,4,Row-Major\n5,6,7,col", "gemm-f32-NN-3x2x4"),
        ("m,n,k,A,B,C\n2,3,4,f32:row,f32:column,f32:row", "gemm-f32-TN-3x2x4"),
        ("order,m,n,k,border\n1,2,3,4,5", "gemm-f32-NN-2x3x4"),
    ] {
        sandbox.write("table.csv", table);
        assert_eq!(key("table.csv"), expected);
    }
    sandbox.kernmark("problems gemm:m=2,n=3,k=4,order=101").exits(2).says("not row or column");
}

#[test]
fn a_pattern_chooses_among_the_stock_kernels_and_the_baseline_is_always_tried() {
    let passed = passing(&[AWKWARD.into()], "--device cpu --set TILE_M=64 --set TILE_N=16 -k '*-simd'");
    assert_eq!(passed, [families(["cpu-gemm", "gemm-simd"])]);
}

#[test]
#[ignore = "needs an NVIDIA GPU with tensor cores, and cuBLASLt"]
fn every_type_and_transpose_passes_on_a_gpu() {
    let large = "m=520,n=264,k=1032,batch=2,beta=1";
    for (name, has_mma) in
        [("f64", false), ("f32", false), ("tf32", true), ("f16", true), ("bf16,out_type=f32", true), ("int8", false)]
    {
        let problems = [AWKWARD, large, "m=8,n=8,k=0,lda=8,ldb=8,beta=2"]
            .map(|keys| transposes(&format!("{keys},type={name}")))
            .concat();
        let passed = passing(&problems, "--device cuda:0");
        assert!(passed.iter().all(|families| families.contains("gemm-tiled")), "{name}: {passed:?}");
        assert!(passed[..8].iter().all(|families| families.contains("gemm-mma") == has_mma), "{name}: {passed:?}");
        assert!(passed.iter().any(|families| families.contains("cublaslt")), "{name}: {passed:?}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU with tensor cores for 8-bit floats, and cuBLASLt"]
fn complex_numbers_8_bit_floats_and_epilogues_pass_on_a_gpu() {
    let (large, fp8) = ("m=528,n=272,k=1040,beta=1", "m=528,n=272,k=1040,trans_a=T,scale_a=1,scale_b=1");
    let (portable, with_library) = (families(["gemm-tiled"]), families(["cublaslt", "gemm-tiled"]));
    let (with_mma, all) = (families(["gemm-mma", "gemm-tiled"]), families(["cublaslt", "gemm-mma", "gemm-tiled"]));
    let (problems, expected): (Vec<_>, Vec<_>) = [
        (format!("{large},type=cf32,trans_a=C,alpha_imag=2,beta_imag=-1"), &with_library),
        (format!("{large},type=cf64,trans_b=C,batch=2"), &with_library),
        (format!("{AWKWARD},type=cf32,conj_a=true"), &portable),
        (format!("{fp8},type=e4m3"), &with_library),
        (format!("{fp8},type=e5m2,b_type=e4m3,out_type=f32,beta=1"), &with_library),
        (format!("{fp8},type=e4m3,out_type=f16,bias=m,activation=gelu"), &with_library),
        (format!("{fp8},type=e4m3,out_type=e4m3,alpha=100"), &portable),
        (format!("{AWKWARD},type=e4m3fnuz,b_type=e5m2fnuz,out_type=e5m2fnuz,{EPILOGUE}"), &portable),
        (format!("{large},type=f32,bias=m,activation=relu"), &with_library),
        (format!("{large},type=bf16,bias=m"), &all),
        (format!("{large},type=f16,bias=m,activation=gelu"), &all),
        (format!("{AWKWARD},type=f16,out_type=f32,{EPILOGUE},activation=tanh"), &with_mma),
        (format!("{large},type=bf16,{EPILOGUE},activation=silu"), &with_mma),
    ]
    .into_iter()
    .unzip();
    let passed = passing(&problems, "--device cuda:0 -k gemm-tiled -k gemm-mma --set TILE_N=64 --set STAGES=3");
    assert_eq!(passed.iter().collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs hip:0 and rocBLAS, or an NVIDIA GPU under tests/hip-on-cuda/run"]
fn rocblas_is_the_baseline_on_hip_and_lists_its_other_solutions() {
    let awkward = ["f64", "f32,trans_a=T", "tf32,trans_b=T", "f16", "bf16,out_type=f32", "cf32,trans_a=C,alpha_imag=1"];
    let others = ["bf16,k=4096", "f16,compute_type=f16,k=64", "int8,trans_a=T,k=64", "cf64,trans_b=C,beta_imag=1,k=64"];
    let problems = awkward.map(|keys| format!("gemm:{AWKWARD},type={keys}")).join(" ")
        + &others.map(|keys| format!(" gemm:m=128,n=64,type={keys}")).concat();
    let (outcome, rows) =
        Sandbox::new().run(&format!("{problems} --device hip:0 --syncs 1 -p rocblas:solutions=2 --only 'rocblas.*'"));
    outcome.exits(0);
    let rows: Vec<_> = rows.chunk_by(|a, b| a["problem"] == b["problem"]).collect();
    assert_eq!(rows.len(), awkward.len() + others.len());
    for rows in rows {
        assert!(rows.len() > 1 && rows.iter().all(|row| row["status"] == "passed"), "{rows:#?}");
        assert_eq!(row(rows, "rocblas.default")["baseline"], true);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU of sm_90"]
fn the_hopper_kernel_passes_in_every_layout() {
    let mut problems = [
        // Several tiles for each block, and more steps than stages.
        transposes("m=4104,n=2184,k=712,type=bf16,alpha=0.5"),
        // Neither input is aligned.
        transposes("m=261,n=259,k=133,type=f16,batch=2,beta=1"),
    ]
    .concat();
    problems.extend([
        "m=264,n=136,k=72,type=f16,batch=3,stride_a=0".into(),
        "m=1,n=1,k=1,type=bf16".into(),
        format!("{AWKWARD},type=bf16,out_type=f32,{EPILOGUE},activation=gelu"),
        // The copy engine stores these results.
        format!("m=264,n=133,k=72,type=bf16,batch=3,{EPILOGUE},activation=silu"),
        "m=268,n=136,k=712,type=f16,out_type=f32,bias=m".into(),
    ]);
    let passed = passing(&problems, "--device cuda:0 -k gemm-wgmma --without cublaslt");
    assert_eq!(passed, vec![families(["gemm-wgmma"]); problems.len()]);
}

#[test]
#[ignore = "needs an NVIDIA GPU of sm_90"]
fn the_hopper_kernel_for_8_bit_floats_passes_in_every_layout_and_type() {
    // Neither input is aligned.
    let mut problems = transposes("m=261,n=259,k=133,type=e5m2,b_type=e4m3,out_type=f16,batch=2,beta=1");
    problems.extend([
        // Several tiles for each block, and more steps than stages.
        "m=4104,n=2184,k=1424,type=e4m3,trans_a=T,alpha=0.5".into(),
        // Many of these results saturate.
        "m=272,n=136,k=144,type=e4m3,b_type=e5m2,out_type=e4m3,batch=3,stride_a=0,scale_d=1,alpha=100".into(),
        "m=1,n=1,k=1,type=e4m3,trans_a=T".into(),
        format!("m=268,n=133,k=300,type=e5m2,out_type=f32,{EPILOGUE},activation=gelu"),
        format!("{AWKWARD},type=e4m3,out_type=e5m2,{EPILOGUE},activation=relu"),
    ]);
    let passed = passing(&problems, "--device cuda:0 -k gemm-wgmma-fp8 --without cublaslt");
    assert_eq!(passed, vec![families(["gemm-wgmma-fp8"]); problems.len()]);
}

#[test]
#[ignore = "needs an NVIDIA GPU with tensor cores"]
fn the_skinny_kernel_passes_in_every_layout_and_is_reproducible() {
    let mut problems = transposes("m=200,n=11,k=9000,type=bf16,batch=2,alpha=2,beta=-1");
    problems.extend([
        "m=75,n=1,k=70000,type=f16,trans_a=T".into(),
        format!("m=72,n=13,k=24,type=bf16,out_type=f32,{EPILOGUE},activation=relu"),
    ]);
    let passed = passing(&problems, "--device cuda:0 -k gemm-skinny --without cublaslt -p reproducibility:required");
    assert_eq!(passed, vec![families(["gemm-skinny"]); problems.len()]);
}
