//! The emulator fails what a GPU would, and nothing else. The kernels are in `emulator/`.

use std::fmt::Write;

use serde_json::Value as Json;

use crate::support::doubling::{LAUNCH, TWICE};
use crate::support::{Outcome, Sandbox, json_lines, repository, row, statuses};

/// Each case of `wrong.cu`, with parts of its reason.
const FAULTS: [(&str, &[&str]); 26] = [
    ("misaligned_load", &["misaligned access: thread 5 of block 0", "wrong.cu:6,", "16 bytes; this address is 4 past"]),
    ("misaligned_store", &["misaligned access: thread 1 ", "multiple of 8 bytes"]),
    ("misaligned_ldg", &["misaligned access: thread 2 ", "this address is 8 past"]),
    ("misaligned_struct_in_shared", &["misaligned access: thread 1 ", "multiple of 8 bytes"]),
    ("misaligned_atomic", &["misaligned access", "an atomic value"]),
    ("static_overrun", &["overrun: thread 127 of block 0 writes 4 bytes at byte 512 of `shifted`", "has 512 bytes"]),
    ("static_underrun", &["underrun: thread 0 of block 0 reads 4 bytes at byte -4 of `halo`"]),
    ("overrun_by_memset", &["overrun: thread 64 of block 0 writes 128 bytes at byte 0 of `flags`"]),
    ("dynamic_overrun", &["overrun: thread 64 ", "dynamic shared memory", "`shared` gives it 512 bytes"]),
    ("dynamic_underrun", &["underrun: thread 0 of block 0 writes 4 bytes at byte -8 of the dynamic"]),
    ("dynamic_arrays_taken_as_separate", &["512 of 512 elements"]),
    ("read_after_write", &["(read after write): thread 32 ", "`factor` at wrong.cu:79", "0 wrote at wrong.cu:77"]),
    ("write_after_read", &["(write after read): thread 32 ", "byte 128 of `tile`", "which thread 0 read"]),
    ("write_after_write", &["(write after write): thread 32 ", "`owner`", "`__syncthreads()` is missing"]),
    ("race_on_one_byte", &["(read after write): thread 40 of block 0 reads byte 1 of `bytes`"]),
    ("race_within_a_warp", &["(read after write): thread 1 ", "`__syncwarp()`"]),
    ("volatile_between_warps", &["(read after write): thread 32 ", "`posted`"]),
    ("fence_for_a_barrier", &["(read after write): thread 32 ", "`fenced`"]),
    ("atomics_before_the_zeroing", &["thread 32 of block 0 atomically updates byte 0 of `total`"]),
    ("read_before_the_atomics_end", &["(read after write): thread 127 ", "`arrived`", "atomically updated"]),
    ("race_in_global_memory", &["384 of 512 elements"]),
    ("barrier_in_each_branch", &["divergent barrier: thread 64 ", "while thread 0 waits at another"]),
    ("barrier_in_an_uneven_loop", &["divergent barrier: thread 32 ", "at wrong.cu:154", "another at wrong.cu:153"]),
    ("left_by_another_block", &["uninitialised shared memory", "thread 0 of block 1 reads byte 0 of `kept`"]),
    ("taken_for_zeros", &["uninitialised shared memory", "`never`"]),
    ("unwritten_in_a_minimum", &["uninitialised shared memory", "byte 16 of `factors`"]),
];

/// Runs each case of a file as a solution of its own. A parameter chooses the case, so that one binary serves all.
fn run_cases(file: &str, compiler: Option<&str>) -> Vec<Json> {
    let path = repository(&format!("tests/emulator/{file}"));
    let text = std::fs::read_to_string(&path).unwrap();
    let cases: Vec<_> = text.lines().filter_map(|line| Some(line.strip_prefix("CASE(")?.split_once(')')?.0)).collect();
    let source = format!(
        "#include {path:?}
        __global__ void choose(float* y, const float* x, km::i64 index) {{
          constexpr void (*cases[])(float*, const float*, int) = {{{}}};
          cases[index](y + blockIdx.x * N, x + blockIdx.x * N, threadIdx.x);
        }}",
        cases.join(", ")
    );
    let mut kernels = format!("{LAUNCH}\nwhen = 'false'");
    for (index, name) in cases.iter().enumerate() {
        let launch = format!("entry = 'choose'\nargs = ['y', 'x', '{index}']\ngrid = [4]\nblock = [128]\nshared = 512");
        write!(kernels, "\n[[kernel]]\nname = '{name}'\nsource = 'k.cu'\n{launch}").unwrap();
    }
    let sandbox = Sandbox::doubling(&kernels, &source);
    sandbox.edit("twice.toml", "dims.n = 50", "dims.n = 512");
    let mut command = sandbox.command("run twice.toml --device cpu --syncs 1 -p jsonl --out out");
    Outcome::of(command.envs(compiler.map(|compiler| ("CXX", compiler))));
    let mut rows = sandbox.json_lines("out/results.jsonl");
    rows.retain(|row| row["solution"] != "k");
    assert_eq!(rows.len(), cases.len());
    rows
}

fn assert_faults_are_named(compiler: Option<&str>) {
    let rows = run_cases("wrong.cu", compiler);
    assert_eq!(statuses(&rows), ["failed"; FAULTS.len()], "{rows:#?}");
    for (case, parts) in FAULTS {
        let reason = row(&rows, case)["reason"].as_str().unwrap();
        assert!(parts.iter().all(|part| reason.contains(part)), "{case}: {reason}");
    }
}

fn assert_right_kernels_pass(compiler: Option<&str>) {
    for row in run_cases("right.cu", compiler) {
        assert_eq!(row["status"], "passed", "{}: {}", row["solution"], row["reason"]);
    }
}

#[test]
fn each_fault_fails_with_a_reason_that_names_it() {
    assert_faults_are_named(None);
}

#[test]
fn right_kernels_that_look_like_faults_pass() {
    assert_right_kernels_pass(None);
}

#[test]
#[ignore = "needs clang++"]
fn with_clang_the_verdicts_are_the_same() {
    assert_faults_are_named(Some("clang++"));
    assert_right_kernels_pass(Some("clang++"));
}

/// Two launches, each with `KIB` of static shared memory in a function that only it calls.
fn with_static_shared(sizes: &str, dynamic_kib: u32) -> Sandbox {
    let source = "
        template <int Id> __device__ __attribute__((noinline)) float staged(float value) {
          __shared__ volatile float stage[KIB * 256];
          return stage[threadIdx.x * KIB] = value, stage[threadIdx.x * KIB];
        }
        template <int Id> __global__ void twice(float* y, const float* x) {
          y[threadIdx.x] = Id * staged<Id>(x[threadIdx.x]);
        }";
    let launch = |id| {
        let shape = format!("grid = [1]\nblock = ['n']\nshared = {}", dynamic_kib << 10);
        format!("[[kernel.launch]]\nentry = 'twice<{id}>'\nargs = ['y', 'x']\n{shape}\n")
    };
    Sandbox::doubling(&format!("tune.KIB = [{sizes}]\n{}{}", launch(1), launch(2)), source)
}

#[track_caller]
fn assert_skipped(rows: &[Json], solution: &str, reason: &str) {
    let row = row(rows, solution);
    assert!(row["status"] == "skipped" && row["reason"].as_str().unwrap().starts_with(reason), "{row}");
}

#[test]
fn a_variant_with_too_much_shared_memory_is_skipped() {
    let (outcome, rows) = with_static_shared("32, 48, 49", 220).run("twice.toml --device cpu --syncs 1");
    outcome.exits(0);
    assert_eq!(row(&rows, "k.KIB-32")["status"], "passed");
    assert_skipped(&rows, "k.KIB-48", "needs 268.0 KiB of shared memory; the device has 256.0 KiB");
    assert_skipped(&rows, "k.KIB-49", "needs 49.0 KiB of static shared memory; the limit is 48.0 KiB");
}

#[test]
fn a_variant_with_too_much_static_shared_memory_is_skipped_on_any_device() {
    let (outcome, rows) = with_static_shared("32, 96", 0).run("twice.toml --syncs 1");
    outcome.exits(0);
    assert_skipped(&rows, "k.KIB-96", "needs 96.0 KiB of static shared memory");
}

#[test]
#[ignore = "needs ROCm's hiprtc, and NVRTC"]
fn with_rocm_and_nvrtc_a_variant_with_too_much_shared_memory_is_skipped() {
    for (arch, dynamic_kib, static_limit) in [("sm_90", 200, "48.0 KiB"), ("gfx942", 32, "64.0 KiB")] {
        let outcome =
            with_static_shared("16, 48, 96", dynamic_kib).kernmark(&format!("build --json --arch {arch} twice.toml"));
        let rows = json_lines(&outcome.exits(0).stdout);
        assert_eq!(row(&rows, "k.KIB-16")["status"], "built");
        assert_skipped(&rows, "k.KIB-48", &format!("needs {}.0 KiB of shared memory", 48 + dynamic_kib));
        assert_skipped(
            &rows,
            "k.KIB-96",
            &format!("needs 96.0 KiB of static shared memory; the limit is {static_limit}"),
        );
    }
}

#[test]
fn a_reference_is_not_checked() {
    let source = TWICE.replace("if (i < n)", "if (i % 2) __syncthreads(); else __syncthreads();\nif (i < n)");
    Sandbox::doubling(LAUNCH, TWICE).write("reference.cu", source).run("twice.toml --device cpu --syncs 1").0.exits(0);
}
