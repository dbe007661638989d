//! References as people have them: a C function in `float`, or another kernel or launcher in the problem's own types.

use crate::support::{Sandbox, row, statuses};

/// The mean of each row, which is small beside the row's terms. `error` is the kernel's relative error.
const SOURCE: &str = "\
#include <string.h>
#include <vector>
typedef float real;
void mean_cpu(real* y, const real* x, int rows, int cols) {
  std::vector<float> sums(rows);
  for (int i = 0; i < rows * cols; ++i) sums[i / cols] += x[i];
  for (int row = 0; row < rows; ++row) y[row] = sums[row] / cols;
}
void four_bytes_cpu(float* y, const float* x, int rows, int cols) {
  std::vector<float> means(rows);
  mean_cpu(means.data(), x, rows, cols);
  memcpy(y, means.data(), 4 * rows);
}
static float half_of_one;
int prepare() { return half_of_one = 0.5f; }
static int is_prepared = prepare();
template <class T> struct Scale { static constexpr int value = 1 << 3; };
template <> struct Scale<int> final { static constexpr int value = 2; };
constexpr int LARGE = 1 << 10, ONE = 1;
struct Rows { int count, unused; Rows(int count); };
Rows::Rows(int count) : count{count}, unused{0} {}
int scratch_cpu(float* y, float* x, const int& rows, int cols) {
  for (int i = 0; i < Rows(rows).count * cols; ++i) x[i] *= Scale<int>::value * ONE;
  mean_cpu(y, x, rows, cols);
  for (int row = 0; row < rows; ++row) y[row] *= half_of_one;
  return 0;
}
template <class T> __global__ void mean(float* y, const T* x, int cols, float error) {
  float sum = 0;
  for (int i = threadIdx.x; i < cols; i += 32) sum += x[blockIdx.x * cols + i];
  for (int by = 16; by > 0; by /= 2) sum += __shfl_xor_sync(~0u, sum, by);
  if (threadIdx.x == 0) y[blockIdx.x] = sum / cols * (1 + error);
}
void launch(void* y, const float* x, int rows, int cols) { mean<<<rows, 32>>>((float*)y, x, cols, 0.f); }
void coarse_cpu(km::bf16* y, const float* x, int rows, int cols) {}
";

fn sandbox(data_type: &str, reference: &str) -> Sandbox {
    // A kernel on 16-bit inputs may round its intermediate values to that type.
    let error = if data_type == "bf16" { 0.05 } else { 0.005 };
    let file = format!(
        "[problem]
        op = 'mean'
        dims = {{ rows = 16, cols = 500 }}
        tensors.x = {{ type = '{data_type}', shape = ['rows', 'cols'] }}
        tensors.y = {{ type = 'f32', shape = ['rows'], access = 'write' }}
        [defaults]
        source = 'mean.cu'
        [reference]
        {reference}
        [[kernel]]
        entry = 'mean<X_TYPE>'
        compiler = 'nvcc'
        grid = ['rows']
        block = [32]
        tune.error = [0.0, {error}]"
    );
    let sandbox = Sandbox::new();
    sandbox.write("mean.cu", SOURCE).write("mean.toml", file);
    sandbox
}

/// Asserts that the right kernel passes under this rule and the wrong one fails, and returns the run's output.
#[track_caller]
fn assert_judges(data_type: &str, reference: &str, rule: &str) -> String {
    let (outcome, rows) = sandbox(data_type, reference).run("mean.toml --syncs 1");
    let right = row(&rows, "mean.error-0");
    assert!(right["status"] == "passed" && right["rule"] == rule, "{right:#}");
    assert_eq!(statuses(&rows), ["passed", "failed"]);
    outcome.stdout + &outcome.stderr
}

#[test]
fn a_c_function_in_float_gets_converted_inputs_and_the_noise_rule() {
    for data_type in ["f32", "bf16"] {
        assert_judges(data_type, "entry = 'mean_cpu'\nnative = true", "noise");
    }
}

#[test]
fn a_function_may_change_its_inputs_and_rely_on_what_it_does_not_name() {
    assert_judges("f32", "entry = 'scratch_cpu'\nnative = true", "noise");
}

#[test]
fn a_function_that_depends_on_the_size_of_a_float_is_not_widened() {
    let output = assert_judges("f32", "entry = 'four_bytes_cpu'\nnative = true", "magnitude");
    assert!(output.contains("`y` changes if each `float` has 8 bytes"), "{output}");
}

#[test]
fn another_kernel_or_launcher_is_a_reference_in_its_own_precision() {
    let kernel =
        "entry = 'mean<float>'\ncompiler = 'nvcc'\nargs = ['y', 'x', 'cols', 0.0]\ngrid = ['rows']\nblock = [32]";
    for reference in [kernel, "launcher = 'launch'"] {
        let output = assert_judges("f32", reference, "magnitude");
        assert!(!output.contains("can't be built"), "{output}");
    }
}

#[test]
fn a_reference_that_is_coarser_than_the_problem_is_blamed() {
    let outcome = sandbox("f32", "entry = 'coarse_cpu'\nnative = true").kernmark("run mean.toml --syncs 1");
    outcome.exits(2).says("mean.toml:8: it takes `y` as bf16, which can't hold the tensor's f32");
}
