//! The stand-ins for the headers of CUDA, of its libraries and of the standard library. The sources are in `emulator/`.

use std::fmt::Write;

use crate::support::doubling::LAUNCH;
use crate::support::{Sandbox, json_lines, repository, row};

/// Each wrong case of `launchers.cu`, with parts of its reason.
const FAULTS: [(&str, &[&str]); 6] = [
    ("wrong_unlike_barriers", &["divergent barrier: thread 64 ", "at launchers.cu:"]),
    ("wrong_other_tile", &["(read after write): thread 0 ", "`swapped`", "which thread 8 wrote"]),
    ("wrong_no_wait", &["race in shared memory", "`staged` at launchers.cu:"]),
    ("wrong_race_before_grid_barrier", &["(write after write)", "of block 1", "`owner`"]),
    ("wrong_split_barrier", &["race in shared memory", "`staged`"]),
    ("wrong_fresh_memory", &["512 of 512 elements"]),
];

const BARE_NAMES: &str = "__global__ void twice(float* y, const float* x, int64_t n) {
    assert(n < INT_MAX);
    for (uint i = threadIdx.x; i < uint32_t(n); i += blockDim.x) y[i] = fminf(FLT_MAX, fmaxf(-INFINITY, 2 * x[i]));
}";

const MIXED_ARGUMENTS: &str = "__global__ void twice(float* y, const float* x, long long n) {
    static_assert(sizeof(fmax(1.f, 1.f)) == 4 && sizeof(fmax(1.f, 1.0)) == 8 && sizeof(sqrt(n)) == 8);
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = fmax(x[i], -1e300) * sqrt(4) * pow(1, n);
}";

/// It could build nowhere if it were given the standard library's own definitions.
const OWN_NAMES: &str = "typedef long long int64;
    constexpr float FLT_MAX = 1e38f;
    constexpr int INT_MAX = 1 << 30;
    #ifdef KERNMARK_CUDA
    typedef unsigned long uint64_t;
    constexpr float INFINITY = 1e38f;
    #endif
    #ifdef KERNMARK_CPU
    float erfinvf(float x) { return x; }
    #endif
    __global__ void twice(float* y, const float* x, int64 n) {
      for (int i = threadIdx.x; i < n && i < INT_MAX; i += blockDim.x) y[i] = fminf(FLT_MAX, 2 * x[i]);
    }";

fn source(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/emulator/{name}"))).unwrap()
}

#[test]
fn launchers_use_the_runtime_and_its_libraries_on_the_cpu() {
    let text = source("launchers.cu");
    let cases: Vec<_> = text.lines().filter_map(|line| Some(line.strip_prefix("CASE(")?.split_once(')')?.0)).collect();
    // A parameter chooses the case, so that one binary serves all.
    let choose = format!(
        "#include \"launchers.cu\"
        void choose(float* y, const float* x, int index) {{
          constexpr void (*cases[])(float*, const float*) = {{{}}};
          cases[index](y, x);
        }}",
        cases.join(", ")
    );
    let mut kernels = String::from("launcher = 'with_graph'\nargs = ['y', 'x', '0']");
    for (index, name) in cases.iter().enumerate() {
        let launch = format!("launcher = 'choose'\nargs = ['y', 'x', '{index}']");
        write!(kernels, "\n[[kernel]]\nname = '{name}'\nsource = 'k.cu'\n{launch}").unwrap();
    }
    let sandbox = Sandbox::doubling(&kernels, &choose);
    sandbox.write("launchers.cu", &text).edit("twice.toml", "dims.n = 50", "dims.n = 512");
    sandbox.kernmark("run twice.toml --device cpu --syncs 1 -p jsonl --out out").exits(1);
    let rows = sandbox.json_lines("out/results.jsonl");

    let gives = |name: &str, status: &str, parts: &[&str]| {
        let row = row(&rows, name);
        let reason = row["reason"].as_str().unwrap_or_default();
        assert!(row["status"] == status && parts.iter().all(|part| reason.contains(part)), "{row:#}");
    };
    gives("k", "build-error", &["the CPU has no `cudaGraphLaunch`"]);
    for name in cases {
        match FAULTS.iter().find(|(wrong, _)| *wrong == name) {
            Some((_, parts)) => gives(name, "failed", parts),
            None => gives(name, "passed", &[]),
        }
    }
}

#[test]
fn common_names_need_no_header_on_the_cpu_unless_the_source_has_its_own() {
    for source in [BARE_NAMES, OWN_NAMES, MIXED_ARGUMENTS] {
        Sandbox::doubling(LAUNCH, source).kernmark("run twice.toml --device cpu --syncs 1").exits(0).says("1 passed");
    }
}

fn assert_the_standard_library_is_there(arch: &str) {
    let build = |source: &str| {
        let outcome = Sandbox::doubling(LAUNCH, source).kernmark(&format!("build --json --arch {arch} twice.toml"));
        row(&json_lines(&outcome.stdout), "k").clone()
    };
    for source in [BARE_NAMES, OWN_NAMES, MIXED_ARGUMENTS, &source("standard.cu")] {
        let built = build(source);
        assert_eq!(built["status"], "built", "{built:#}");
    }
    let misspelt = build(&BARE_NAMES.replace("2 * x", "two * x"));
    let reason = misspelt["reason"].as_str().unwrap();
    assert!(reason.contains("two") && !reason.contains("INT_MAX"), "{misspelt:#}");
}

#[test]
#[ignore = "needs NVRTC"]
fn with_nvrtc_the_common_headers_and_names_are_there() {
    assert_the_standard_library_is_there("sm_90");
}

#[test]
#[ignore = "needs ROCm's hiprtc"]
fn with_rocm_the_common_headers_and_names_are_there() {
    assert_the_standard_library_is_there("gfx942");
}
