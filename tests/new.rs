//! `kernmark new`. The plugins that it writes are tested in `templates/`, and built on their own by `.ci/packages`.

use std::path::Path;

use crate::support::{BINARY, Outcome, Sandbox, row, statuses};

#[test]
fn a_kernel_project_passes_its_test_until_the_kernel_is_broken() {
    let sandbox = Sandbox::new();
    sandbox.kernmark("new kernel axpy2").exits(0).says("kernmark run axpy2.toml");
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let test = || Outcome::of(sandbox.command_of("sh".as_ref(), "axpy2/test.sh").env("PATH", &path));
    test().exits(0).says("8 passed");
    sandbox.write("axpy2/kernel.cu", sandbox.read("axpy2/kernel.cu").replace("y[i] +=", "y[i] ="));
    test().exits(1).says("8 failed");
}

#[test]
fn a_plugin_project_has_its_name_and_its_own_plugin_api() {
    let sandbox = Sandbox::new();
    sandbox.kernmark("new reporter to-chat").exits(0).says("-p to-chat");
    assert!(sandbox.read("to-chat/src/lib.rs").contains(r#"const NAME: &str = "to-chat";"#));
    assert!(sandbox.read("to-chat/Cargo.toml").contains(r#"name = "kernmark-to-chat""#));
    assert!(sandbox.read("to-chat/kernmark-sdk/plugin-api/src/abi/mod.rs").contains("macro_rules! export"));
}

#[test]
fn a_useful_reporter_takes_under_40_lines() {
    let sandbox = Sandbox::new();
    sandbox.kernmark("new reporter short").exits(0);
    assert!(sandbox.read("short/src/lib.rs").lines().take_while(|line| *line != "#[cfg(test)]").count() < 40);
}

#[test]
fn nothing_is_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/README.md", "precious").kernmark("new source mine").exits(2).says("exists already");
    assert_eq!(sandbox.read("mine/README.md"), "precious");
    assert!(!sandbox.path("mine/Cargo.toml").exists());
}

#[test]
fn a_name_that_would_not_work_is_refused() {
    let sandbox = Sandbox::new();
    for name in ["''", "../up", "Mine", "a_b", "a:b", "2d", "a--b", "a-", "é", &"a".repeat(65)] {
        sandbox.kernmark(&format!("new reporter {name}")).exits(2).says("lower-case letters");
    }
    for name in ["csv", "plugin-api", "gemm-problem"] {
        sandbox.kernmark(&format!("new reporter {name}")).exits(2).says(&format!("such as `my-{name}`"));
        assert!(!sandbox.path(name).exists());
    }
}

/// Two operations with a dispatcher, as a benchmark's author would write them.
const LAYERS: &str = r#"#define USE_FLOAT
#include "types.h"
void relu_cpu(float* out, const float* in, int n) { for (int i = 0; i < n; ++i) out[i] = in[i] > 0 ? in[i] : 0; }
void gather_cpu(float* out, float* table, const int* ids, int n, int rows, int cols, float scale) {
  for (int i = 0; i < n; ++i) {
    float* row = out + i * cols;
    for (int c = 0; c < cols; ++c) row[c] += scale * table[ids[i] * cols + c];
  }
}
__global__ void relu(real* out, const real* in, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] > 0 ? in[i] : 0;
}
__global__ void negate(real* out, const real* in, int n) { if (threadIdx.x < n) out[threadIdx.x] = -in[threadIdx.x]; }
template <class T> __global__ void rows(T* out, const T* table, const int* ids, int cols, float scale) {
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[blockIdx.x * cols + c] += scale * table[ids[blockIdx.x] * cols + c];
}
void gather1(real* out, const real* table, const int* ids, int n, int cols, float scale, int block_size) {
  rows<<<n, block_size>>>(out, table, ids, cols, scale);
}
namespace fast {
template <class T, int THREADS> void gather2(const T* x, T* y, const int* ids, int n, int cols, float s, cudaStream_t q) {
  rows<<<n, THREADS, 0, q>>>(y, x, ids, cols, s);
}
}
void gather(int kernel_num, real* out, const real* table, const int* ids, int n, int cols, float scale) {
  switch (kernel_num) {
    case 1: gather1(out, table, ids, n, cols, scale, 32); break;
    case 2: fast::gather2<real, 32>(table, out, ids, n, cols, scale, 0); break;
  }
}
int main() { const int n = 3, rows = 5; gather_cpu(0, 0, 0, n, rows, 40, 1.5f); relu_cpu(0, 0, 300); }
"#;

#[test]
fn a_sources_kernel_file_runs_once_its_shapes_are_filled_in() {
    let sandbox = Sandbox::new();
    let header = "#ifdef USE_FLOAT\ntypedef float real;\n#else\ntypedef __half real;\n#endif\n";
    let saved = [b"\xef\xbb\xbf// caf\xe9\r\n", LAYERS.replace('\n', "\r\n").as_bytes()].concat();
    sandbox.write("it's my/layers.cu", &saved).write("headers/types.h", header);
    let new = |name: &str| sandbox.kernmark(&format!(r#"new kernel {name} --from "it's my/layers.cu" -I headers"#));

    new("").exits(0).says("Launchers: gather1, fast::gather2\n").says("line 4: tensors.out").says("Left out: relu");
    sandbox.kernmark("run layers.toml").exits(2).says("layers.toml:4: \"?\" has to be filled in");
    let mut text = sandbox.read("layers.toml");
    assert!(text.contains(r#"access = "read-write""#) && text.contains("value = 1.5"), "{text}");
    for filling in [r#""n", "cols""#, r#""rows", "cols""#, r#""n""#, r#""rows - 1""#] {
        text = text.replacen(r#""?""#, filling, 1);
    }
    let (outcome, rows) = sandbox.write("layers.toml", &text).run("layers.toml --syncs 1");
    outcome.exits(0);
    assert_eq!(statuses(&rows), ["passed"; 4], "{text}");
    row(&rows, "gather1.block_size-512");
    row(&rows, "gather2.THREADS-32");

    new("").exits(2).says("exists already");
    assert_eq!(sandbox.read("layers.toml"), text);
    assert_eq!(std::fs::read(sandbox.path("it's my/layers.cu")).unwrap(), saved);

    new("relu").exits(0).says("Kernels: relu\n").says("Nothing is left to fill in");
    let (outcome, rows) = sandbox.run("relu.toml --syncs 1");
    outcome.exits(0);
    assert_eq!(statuses(&rows), ["passed"]);
}

#[test]
fn without_a_c_reference_the_first_launcher_is_the_reference_and_without_kernels_nothing_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sum.cu",
        "void sum_cub(float* in, float* out, int n, void* temp, size_t temp_bytes) {\n\
         cub::DeviceReduce::Sum(temp, temp_bytes, in, out, n); }\n\
         void sum_blas(cublasHandle_t h, float* in, float* out, int n) { cublasSasum(h, n, in, 1, out); }",
    );
    sandbox.kernmark("new kernel --from sum.cu").exits(0).says("Launchers: sum_cub, sum_blas");
    let text = sandbox.read("sum.toml");
    for part in ["no C reference", "[reference]\nlauncher = \"sum_cub\"\nbuffers.temp", "dims = { n = 1024 }"] {
        assert!(text.contains(part), "{text}");
    }

    sandbox.write("none.cu", "#include \"kernels.cuh\"\n__global__ void k(Params p) {}\nint main() {}");
    sandbox.kernmark("new kernel --from none.cu").exits(2).says("found no kernel").says("`Params`").says("kernels.cuh");
    sandbox.kernmark("new kernel --from absent.cu").exits(2).says("absent.cu");
    sandbox.kernmark("new reporter --from sum.cu").exits(2).says("`new kernel`");
    assert!(!sandbox.path("none.toml").exists());
}
