//! `kernmark build`, with the vendors' real compilers and no GPU.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use crate::support::doubling::{LAUNCH, TWICE};
use crate::support::modes::{Modes, matrices};
use crate::support::{Outcome, Sandbox, json_lines, repository, row, statuses};

const AMD: [&str; 3] = ["gfx90a", "gfx942", "gfx1100"];

/// Every variant is compiled for this one.
const USUAL_GEMM: &str = "gemm:m=256,n=256,k=256,type=bf16";
/// One variant of each kernel is compiled for these.
const OTHER_GEMMS: [&str; 9] = [
    "m=256,n=8,k=8192,type=bf16",
    "m=256,n=256,k=256,type=f16,trans_a=T",
    "m=256,n=256,k=256,type=f32,trans_b=T,batch=2",
    "m=256,n=256,k=256,type=f64,trans_a=T,trans_b=T",
    "m=256,n=256,k=256,type=i8",
    "m=256,n=1,k=256,type=tf32",
    "m=256,n=256,k=256,type=cf32,trans_a=C",
    "m=256,n=256,k=256,type=e4m3,trans_a=T,out_type=e5m2,scale_d=true",
    "m=256,n=256,k=256,type=e4m3fnuz,scale_a=true,bias=true,activation=gelu",
];

/// What docs/reference/kernel-files.md promises to portable source, with parameters that need padding between them.
const PORTABLE: &str = r#"
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

__global__ void twice(km::i8 a, float* y, km::i16 b, km::f16 c, const float4* x, int d, double e, km::u8 f) {
  extern __shared__ float dynamic[];
  __shared__ float fixed[100];
  fixed[threadIdx.x] = dynamic[threadIdx.x] = __expf(__ldg(&x->x)) + a + b + c + d + e + f;
  __syncthreads();
  float value = fixed[99 - threadIdx.x] + __half2float(__float2half(x->y)) + __bfloat162float(__float2bfloat16(x->z));
  value += __shfl_sync(~0u, value, 0) + __shfl_up_sync(~0u, value, 1) + __shfl_down_sync(~0u, value, 1, 16);
  __syncwarp();
  if (__any_sync(~0u, value > 0) && !__all_sync(~0u, value > 1)) atomicAdd(y, __popc(__ballot_sync(~0u, value > 2)));
}
"#;
const PORTABLE_LAUNCH: &str = "entry = 'twice'\ngrid = [1]\nblock = [32]\nshared = 128\n\
                               args = ['1:i8', 'y', '2:i16', '3.0:f16', 'x', '4:i32', '5.0', '6:u8']";
const WITHOUT_NOISE: &str = "REFERENCE { volatile double twice = 2; y[0] = twice * x[0]; } KERNEL {}";

impl Sandbox {
    fn build(&self, arguments: &str) -> (Outcome, Vec<Json>) {
        let outcome = self.kernmark(&format!("build --json {arguments}"));
        let rows = json_lines(&outcome.stdout);
        (outcome, rows)
    }
}

fn name(row: &Json) -> &str {
    row["solution"].as_str().unwrap()
}

fn family(row: &Json) -> &str {
    name(row).split('.').next().unwrap()
}

fn kernels(row: &Json) -> &[Json] {
    row["kernels"].as_array().unwrap()
}

/// Compiles the whole catalogue, and holds every argument against what the binary says.
fn assert_the_stock_kernels_build(arch: &str) {
    let build = |arguments: &str| {
        let (outcome, rows) = Sandbox::new().build(&format!("--arch {arch} -p reproducibility {arguments}"));
        outcome.exits(0);
        rows
    };
    let mut rows = build(USUAL_GEMM);
    let is_foreign = |reason: &str| reason.starts_with("it is for") || reason.starts_with("a native kernel");
    let is_for_it = |row: &&Json| row["problem"].is_string() && !row["reason"].as_str().is_some_and(is_foreign);
    let first_variants: BTreeMap<_, _> =
        rows.iter().rev().filter(is_for_it).map(|row| (family(row), name(row))).collect();
    let expected: BTreeSet<_> = first_variants.keys().map(ToString::to_string).collect();
    let only = first_variants.values().map(|variant| format!("--only {variant}"));
    rows.extend(build(
        &OTHER_GEMMS.iter().map(|keys| format!("gemm:{keys}")).chain(only).collect::<Vec<_>>().join(" "),
    ));

    let (solutions, own): (Vec<_>, Vec<_>) =
        rows.iter().filter(|row| row["status"] == "built").partition(|row| row["problem"].is_string());
    assert_eq!(solutions.iter().map(|row| family(row).into()).collect::<BTreeSet<String>>(), expected, "{arch}");
    assert!(expected.contains("reference") && expected.contains("gemm-tiled"), "{arch}: {expected:?}");
    for kernel in solutions.into_iter().flat_map(kernels) {
        assert!(kernel["registers"].as_u64() > Some(0) && kernel["args"] == kernel["parameters"], "{arch}: {kernel}");
    }
    for file in ["generate.cu", "timer.cu", "spin.cu", "ceilings.cu", "memory.cu", "compare.cu", "reproducibility.cu"] {
        assert!(own.iter().any(|row| name(row) == file), "{arch}: no {file}");
    }
}

fn assert_the_small_operations_build(arch: &str) {
    let problems = "copy:n=9 reduce:n=1000000,type=bf16 softmax:cols=9000,type=f16";
    let (outcome, rows) =
        Sandbox::new().build(&format!("--arch {arch} {problems} --set PACKS=4 --set THREADS=256 --set BLOCKS=8"));
    outcome.exits(0);
    let solutions: Vec<_> = rows.iter().filter(|row| row["problem"].is_string()).flat_map(kernels).collect();
    assert!(solutions.len() == 10 && solutions.iter().all(|it| it["args"] == it["parameters"]), "{solutions:?}");
}

fn assert_the_convolutions_build(arch: &str) {
    let problems = [
        "n=2,c=3,k=64,h=9,w=9,filter=3",
        "n=2,c=64,k=3,d=9,h=9,w=9,filter=3,stride=2,direction=dgrad,type=f16,layout=NHWC",
        "n=4096,c=64,k=64,h=99,w=99,filter=3,direction=wgrad,type=bf16",
    ];
    let problems = problems.map(|keys| format!("conv:{keys}")).join(" ");
    let (outcome, rows) = Sandbox::new().build(&format!("--arch {arch} {problems} --set TILE_M=128 --set TILE_N=64"));
    outcome.exits(0);
    let solutions: Vec<_> = rows.iter().filter(|row| row["problem"].is_string()).flat_map(kernels).collect();
    // On Hopper, `conv-wgmma` adds two launches for the data gradient.
    let count = if arch == "sm_90" { 14 } else { 12 };
    assert!(solutions.len() == count && solutions.iter().all(|it| it["args"] == it["parameters"]), "{solutions:?}");
}

fn assert_the_sparse_products_build(arch: &str) {
    let problems = "spmv:matrix=laplace2d,size=9 spmm:matrix=laplace2d,size=9,n=4,type=cf64,index_type=i64,trans=C";
    let variant = "--set LANES=32 --set THREADS=128 --set ITEMS=8 --set UNROLL=8";
    let (outcome, rows) = Sandbox::new().build(&format!("--arch {arch} {problems} {variant}"));
    outcome.exits(0);
    let built = rows.iter().filter(|row| row["problem"].is_string() && row["status"] != "skipped");
    let solutions: Vec<_> = built.flat_map(kernels).collect();
    assert!(solutions.len() == 26 && solutions.iter().all(|it| it["args"] == it["parameters"]), "{solutions:?}");
}

fn assert_portable_source_builds(arch: &str) {
    let sandbox = Sandbox::doubling(PORTABLE_LAUNCH, PORTABLE);
    let (outcome, rows) = sandbox.build(&format!("--arch {arch} twice.toml"));
    outcome.exits(0);
    let places = [(0, 1), (8, 8), (16, 2), (18, 2), (24, 8), (32, 4), (40, 8), (48, 1)];
    let places = json!(places.map(|(offset, size)| json!({ "offset": offset, "size": size })));
    let kernel = &kernels(row(&rows, "k"))[0];
    assert_eq!([&kernel["args"], &kernel["parameters"]], [&places; 2], "{arch}");
    assert_eq!([&kernel["shared_bytes"], &kernel["spill_bytes"]], [400, 0], "{arch}");
}

fn assert_each_flaw_costs_one_row(arch: &str) {
    let source = r#"
        static_assert(V != 2, "it is the second");
        template <int Case> struct Count { using Type = km::i64; };
        template <> struct Count<3> { using Type = int; };
        __global__ void twice(float* y, const float* x, Count<V>::Type n) {
          volatile float kept[V == 4 ? 2000 : 1];
          for (int i = 0; V == 4 && i < n; ++i) kept[i] = x[i];
          y[0] = V == 4 ? kept[int(x[0])] : x[0];
        }"#;
    let launch = LAUNCH.replace("'n']", "'n:i64']");
    let sandbox = Sandbox::doubling(&format!("{launch}\ntune.V = [1, 2, 3, 4, 5]\nwhen = 'V < 5'"), source);
    let (outcome, rows) = sandbox.build(&format!("--arch {arch} twice.toml"));
    outcome.exits(1).says("it is the second").says("parameter 3 has 4 bytes");
    assert_eq!(statuses(&rows[1..6]), ["built", "build-error", "failed", "built", "skipped"]);
    assert!(kernels(&rows[4])[0]["spill_bytes"].as_u64() >= Some(8000), "{}", rows[4]);
    let table = sandbox.kernmark(&format!("build --arch {arch} twice.toml"));
    table.exits(1).says("spill bytes").says("k.V-4").says("k.cu").says("1 skipped, 2 failed");
}

#[test]
fn an_architecture_has_a_vendors_form() {
    for arch in ["mi300", "gfx", "sm_", "sm_9x", "sm_90f", "sm_100af"] {
        Sandbox::new().kernmark(&format!("build --arch {arch} {USUAL_GEMM}")).exits(2).says("such as gfx942 or sm_90a");
    }
}

#[test]
#[ignore = "needs ROCm's hiprtc"]
fn with_rocm_every_stock_kernel_builds_and_takes_its_arguments() {
    AMD.into_iter().for_each(assert_the_stock_kernels_build);
}

#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_every_stock_kernel_builds_and_takes_its_arguments() {
    assert_the_stock_kernels_build("sm_90a");
}

#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_and_nvrtc_the_grouped_and_block_scaled_gemms_build() {
    let problems = "grouped_gemm:m=9,n=9,k=9,groups=2 block_scaled_gemm:m=9,n=9,k=10,scaling=mx,b_type=e2m1";
    for arch in ["gfx942", "sm_90"] {
        let (outcome, rows) = Sandbox::new().build(&format!("--arch {arch} {problems} --set TILE=64"));
        outcome.exits(0);
        let solutions: Vec<_> = rows.iter().filter(|row| row["problem"].is_string()).flat_map(kernels).collect();
        assert!(solutions.len() == 4 && solutions.iter().all(|it| it["args"] == it["parameters"]), "{solutions:?}");
    }
}

/// These tiles have the most sums, and fit only with the registers that the producer's warps give up.
#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_the_widest_tiles_of_8_bit_floats_spill_nothing() {
    let problems =
        "gemm:m=256,n=256,k=256,type=e4m3,trans_a=T,scale_a=1 block_scaled_gemm:m=256,n=256,k=256,b_type=e5m2";
    let variant = "--only *wgmma*.TILE_M-256.TILE_N-128.CLUSTER-2";
    let (outcome, rows) = Sandbox::new().build(&format!("--arch sm_90a {problems} {variant}"));
    outcome.exits(0);
    let built: Vec<_> = rows.iter().filter(|row| name(row).contains("wgmma") && row["status"] == "built").collect();
    let families: Vec<_> = built.iter().map(|row| family(row)).collect();
    assert_eq!(families, ["gemm-wgmma-fp8", "block-scaled-gemm-wgmma"]);
    for kernel in built.into_iter().flat_map(kernels) {
        assert!(kernel["spill_bytes"] == 0 && kernel["args"] == kernel["parameters"], "{kernel}");
    }
}

#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_and_nvrtc_the_small_operations_build() {
    ["gfx942", "sm_90"].into_iter().for_each(assert_the_small_operations_build);
}

#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_and_nvrtc_the_inference_examples_build() {
    for arch in ["gfx942", "sm_90"] {
        for name in ["kv_append", "moe_routing", "varlen_softmax"] {
            let file = repository(&format!("examples/inference/{name}.toml"));
            let (outcome, _) = Sandbox::new().build(&format!("--arch {arch} {}", shlex::try_quote(&file).unwrap()));
            assert_eq!(outcome.exits(0).stderr, "");
            assert_eq!(outcome.stdout.contains("generator"), name == "kv_append");
        }
    }
}

#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_and_nvrtc_references_build_with_noise() {
    let sandbox = Sandbox::new();
    for arch in ["gfx942", "sm_90"] {
        for operation in ["black_scholes", "decode_attention", "fft", "int8_gemv"] {
            let file = repository(&format!("tests/operations/{operation}.toml"));
            let (outcome, _) = sandbox.build(&format!("--arch {arch} {}", shlex::try_quote(&file).unwrap()));
            assert!(!outcome.exits(0).stderr.contains("rounding noise"), "{arch}: {}", outcome.stderr);
        }
        let fragile = Modes::new(&matrices(1, 1, "'f32'", "'f32'"), WITHOUT_NOISE, &["k"]);
        fragile.sandbox.build(&format!("--arch {arch} op.toml")).0.exits(0).says("can't be built with rounding noise");
    }
}

#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_and_nvrtc_the_convolutions_build() {
    ["gfx942", "sm_90"].into_iter().for_each(assert_the_convolutions_build);
}

/// Its widest tile leaves hardly a register free.
#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_the_hopper_convolution_builds_in_both_layouts_without_spills() {
    let problems = ["filter=1", "filter=3,layout=NHWC"];
    let problems = problems.map(|keys| format!("conv:n=2,c=64,k=128,h=14,w=14,type=bf16,{keys}")).join(" ");
    let (outcome, rows) = Sandbox::new().build(&format!("--arch sm_90 {problems} --only '*wgmma.*-256.*-128'"));
    outcome.exits(0);
    let solutions: Vec<_> = rows.iter().filter(|row| family(row) == "conv-wgmma").flat_map(kernels).collect();
    assert!(solutions.len() == 2 && solutions.iter().all(|it| it["spill_bytes"] == 0), "{solutions:?}");
}

#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_and_nvrtc_the_sparse_products_build() {
    ["gfx942", "sm_90"].into_iter().for_each(assert_the_sparse_products_build);
}

/// Their arguments are Rust's structures, which only a launch checks. So what runs on CUDA has to fit here too.
#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_the_hosts_and_the_validators_kernels_take_what_they_take_on_cuda() {
    let parameters = |arch| {
        let (outcome, rows) =
            Sandbox::doubling(LAUNCH, TWICE).build(&format!("--arch {arch} twice.toml -p reproducibility"));
        outcome.exits(0);
        let own = rows.iter().filter(|row| row["problem"].is_null()).flat_map(kernels);
        own.map(|kernel| (kernel["entry"].clone(), kernel["parameters"].as_array().unwrap().clone()))
            .collect::<Vec<_>>()
    };
    let on_cuda = parameters("sm_90");
    assert!(on_cuda.iter().any(|(entry, taken)| entry == "compare" && !taken.is_empty()));
    AMD.into_iter().for_each(|arch| assert_eq!(parameters(arch), on_cuda, "{arch}"));
}

#[test]
#[ignore = "needs ROCm's hiprtc"]
fn with_rocm_portable_source_builds_unchanged() {
    for arch in AMD {
        assert_portable_source_builds(arch);
        let example = repository("examples/softmax/softmax.toml");
        Sandbox::new().kernmark(&format!("build --arch {arch} {example} --set ROWS=4")).exits(0).says("THREADS-128");
    }
}

#[test]
#[ignore = "needs ROCm's hiprtc"]
fn with_rocm_each_flaw_costs_one_row() {
    assert_each_flaw_costs_one_row("gfx942");
}

#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_each_flaw_costs_one_row() {
    assert_each_flaw_costs_one_row("sm_90a");
}

#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_a_cubin_is_read_wherever_it_lies_in_memory() {
    let sandbox = Sandbox::doubling(LAUNCH, &TWICE.replace("__global__", "extern \"C\" __global__"));
    let (_, compiled) = sandbox.build("--arch sm_100 twice.toml --keep kept");
    let problem = compiled[0]["problem"].as_str().unwrap();
    // NVRTC 13.5 leaves tables at odd offsets. So does this, with a copy of the section headers.
    let mut cubin = std::fs::read(sandbox.path(&format!("kept/{problem}/k.cubin"))).unwrap();
    let offset_field = 0x28..0x30;
    let offset = u64::from_le_bytes(cubin[offset_field.clone()].try_into().unwrap()) as usize;
    let headers = cubin[offset..].to_vec();
    let odd_offset = cubin.len() | 1;
    cubin.resize(odd_offset, 0);
    cubin.extend(headers);
    cubin[offset_field].copy_from_slice(&(odd_offset as u64).to_le_bytes());

    let one_short = LAUNCH.replace(", 'n']\n", "]\n");
    let sandbox = Sandbox::doubling(&one_short, "");
    sandbox.write("k.cubin", cubin).edit("twice.toml", "source = 'k.cu'", "binary = 'k.cubin'");
    let (outcome, rows) = sandbox.build("--arch sm_100 twice.toml");
    outcome.exits(1).says("takes 3 parameters, but `args` has 2");
    assert_eq!(row(&rows, "k")["status"], "failed");
}

#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_blackwells_binaries_are_read() {
    for arch in ["sm_100", "sm_120"] {
        assert_each_flaw_costs_one_row(arch);
        assert_the_small_operations_build(arch);
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_a_family_target_is_compiled_for_the_gpus_of_its_family() {
    let source = format!("static_assert(__CUDA_ARCH_FAMILY_SPECIFIC__ == 1000); {TWICE}");
    let sandbox = Sandbox::doubling(&format!("{LAUNCH}\narch = ['sm_100f']"), &source);
    for (arch, status) in [("sm_100f", "built"), ("sm_103", "built"), ("sm_110", "skipped"), ("sm_120f", "skipped")] {
        let (outcome, rows) = sandbox.build(&format!("--arch {arch} twice.toml"));
        outcome.exits(0);
        assert_eq!(row(&rows, "k")["status"], status, "{arch}");
    }
}

#[test]
#[ignore = "needs ROCm's hiprtc"]
fn with_rocm_an_unknown_architecture_is_refused() {
    let outcome = Sandbox::new().kernmark(&format!("build --arch gfx9999 {USUAL_GEMM}"));
    outcome.exits(2).says("--arch gfx9999: libhiprtc").says("doesn't know this architecture");
}

#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_an_unknown_architecture_is_refused() {
    let outcome = Sandbox::new().kernmark(&format!("build --arch sm_17 {USUAL_GEMM}"));
    outcome.exits(2).says("--arch sm_17: libnvrtc").says("doesn't know this architecture");
}

#[test]
#[ignore = "needs ROCm's hiprtc"]
fn with_rocm_a_kept_code_object_serves_as_a_prebuilt_one() {
    let sandbox = Sandbox::doubling(LAUNCH, &TWICE.replace("__global__", "extern \"C\" __global__"));
    let (_, compiled) = sandbox.build("--arch gfx942 twice.toml --keep kept");
    let problem = compiled[0]["problem"].as_str().unwrap();
    sandbox.edit("twice.toml", "source = 'k.cu'", &format!("binary = 'kept/{problem}/k.hsaco'"));
    assert_eq!(row(&sandbox.build("--arch gfx942 twice.toml").1, "k"), row(&compiled, "k"));
}

#[test]
#[ignore = "needs ROCm's hiprtc"]
fn with_rocm_a_filled_cache_serves_a_machine_whose_compiler_lies_elsewhere() {
    let sandbox = Sandbox::doubling(LAUNCH, TWICE);
    let line = "build --arch gfx942 twice.toml --json";
    let here = sandbox.kernmark(line);
    // A file of the compiler's name and size, which could compile nothing.
    let doctor = sandbox.kernmark("doctor --device cpu").stdout;
    let real = doctor.lines().find_map(|line| line.split_once(" hiprtc ")).unwrap().1.trim();
    let real = std::fs::canonicalize(real).unwrap();
    let name = real.file_name().unwrap().to_str().unwrap();
    sandbox.write(&format!("rocm/lib/{name}"), vec![0; real.metadata().unwrap().len() as usize]);
    std::os::unix::fs::symlink(name, sandbox.path("rocm/lib/libhiprtc.so.99")).unwrap();

    let elsewhere = || Outcome::of(sandbox.command(line).env("ROCM_PATH", sandbox.path("rocm")));
    assert_eq!(elsewhere().exits(0).stdout, here.exits(0).stdout);
    sandbox.edit("k.cu", "FACTOR 2", "FACTOR 2.5");
    elsewhere().exits(3).says(name);
}

/// Variant 0 is right, 1 has a mistake beside a large array, and each other one exceeds a limit.
fn beyond_limits(cases: &str, keys: &str) -> Sandbox {
    let source = r#"
        struct Table { float values[CASE == 2 ? 9000 : 1]; };
        __global__ void other(Table table, float* y) { y[0] = table.values[threadIdx.x]; }
        __constant__ float constants[CASE == 3 ? 20000 : 1];
        #if CASE == 4
        #define BOUNDS __launch_bounds__(128)
        #else
        #define BOUNDS
        #endif
        __global__ void BOUNDS twice(float* y, const float* x, int n) {
          constexpr int LOCAL = CASE == 1 || CASE == 5 ? 400000 : 1, KEPT = CASE == 6 ? 100 : 1;
          static_assert(CASE != 1, "a mistake");
          static_assert(sizeof(&other) > 0, "a kernel that nothing names would be left out");
          volatile float local[LOCAL];
          float kept[KEPT];
          if (n < 0) {
            #pragma unroll
            for (int i = 0; i < KEPT; ++i) kept[i] = ((volatile float*)y)[i];
            #pragma unroll
            for (int i = 0; i < KEPT; ++i) ((volatile float*)y)[i] = kept[KEPT - 1 - i];
            local[-n] = constants[-n];
          }
          for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = 2 * x[i];
        }"#;
    let launch = "entry = 'twice'\nargs = ['y', 'x', 'n']\ngrid = [1]\nblock = [1024]";
    Sandbox::doubling(&format!("{launch}\ntune.CASE = [0, 1, {cases}]\n{keys}"), source)
}

#[track_caller]
fn assert_beyond_limits(rows: &[Json], passed: &str, cases: &[u32]) {
    let row_of = |case| row(rows, &format!("k.CASE-{case}"));
    assert_eq!([&row_of(0)["status"], &row_of(1)["status"]], [passed, "build-error"], "{rows:#?}");
    for &case in cases {
        let words =
            ["of parameters", "of constant memory", "allow 128", "of local memory", "registers"][case as usize - 2];
        assert!(
            row_of(case)["status"] == "skipped" && row_of(case)["reason"].as_str().unwrap().contains(words),
            "{}",
            row_of(case)
        );
    }
}

#[test]
fn a_variant_with_too_much_local_memory_is_skipped() {
    assert_beyond_limits(&beyond_limits("5", "").run("twice.toml --syncs 1").1, "passed", &[5]);
}

#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_and_nvrtc_a_variant_beyond_a_limit_is_skipped() {
    assert_beyond_limits(
        &beyond_limits("2, 3, 4, 5, 6", "").build("--arch sm_90 twice.toml").1,
        "built",
        &[2, 3, 4, 5, 6],
    );
    assert_beyond_limits(&beyond_limits("4, 5", "").build("--arch gfx942 twice.toml").1, "built", &[4, 5]);
}

#[test]
#[ignore = "needs an NVIDIA GPU, and nvcc"]
fn on_a_gpu_a_variant_beyond_a_limit_is_skipped() {
    for keys in ["", "compiler = 'nvcc'"] {
        let (_, rows) = beyond_limits("2, 3, 4, 5, 6", keys).run("twice.toml --syncs 1 --device cuda:0");
        assert_beyond_limits(&rows, "passed", &[2, 3, 4, 5, 6]);
    }
}
