//! What a kernel file leaves to the source's signatures, and the ways in which values reach a kernel.

use crate::support::{Sandbox, statuses};

/// y = gain · in + shift. `in` is a word of the expressions' language, and a common name in C.
const PROBLEM: &str = "\
[problem]
op = 'affine'
dims = { n = 64 }
tensors.in = { type = 'f32', shape = ['n'] }
tensors.gain = { type = 'f32', shape = [1] }
tensors.y = { type = 'f32', shape = ['n'], access = 'write' }

[defaults]
source = 'affine.cu'
grid = [1]
block = [64]

[reference]
entry = 'affine_cpu'
native = true
";

const SOURCE: &str = "\
void affine_cpu(float* y, const float* in, const float* gain, int n, float shift = 0.5f) {
  for (int i = 0; i < n; ++i) y[i] = *gain * in[i] + shift;
}
template <int BLOCK> __global__ void affine(float* y, const float* in, const float* gain, short n, float shift) {
  if (threadIdx.x < n) y[threadIdx.x] = *gain * in[threadIdx.x] + shift;
}
void affine(float* y, const float* in, const float* gain, size_t n, cudaStream_t queue, float shift = .5f) {
  affine<64><<<1, 64, 0, queue>>>(y, in, gain, n, shift);
}
void affine(float*) {}
struct Shape { short n; float shift; };
struct alignas(16) Parameters { float* y; const float* x; Shape shape; };
__constant__ float gains[4], shifts[2];
__constant__ Shape shape;
__global__ void from_struct(const Parameters p, const float* gain) {
  if (threadIdx.x < p.shape.n) p.y[threadIdx.x] = *gain * p.x[threadIdx.x] + p.shape.shift;
}
__global__ void from_constants(float* y, const float* in) {
  if (threadIdx.x < shape.n) y[threadIdx.x] = gains[0] * in[threadIdx.x] + shifts[1] + shape.shift;
}
__global__ void overwrite(float* in, const float* gain) { in[threadIdx.x] = *gain * in[threadIdx.x] + 0.5f; }
namespace other { void scale(int unrelated); }
template <class T> __global__ void scale(T* y, const T* x, const T* gain, bool shifts, int) {
  y[threadIdx.x] = *gain * x[threadIdx.x] + 0.5f * shifts;
}
template <class T> void scale(T* y, const T* in, const T* gain, bool shifts = 2);
template <class T> void scale(T* y, const T* in, const T* gain, bool shifts) { scale<<<1, 64>>>(y, in, gain, shifts, 0); }
constexpr int THREADS = 64;
static float prepared;
void prepare() { prepared += 0.5f; }
void after_init(float* y, const float* in, const float* gain, int n) { affine(y, in, gain, n, nullptr, prepared); }
";

fn sandbox(kernels: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("affine.cu", SOURCE).write("affine.toml", format!("{PROBLEM}{kernels}"));
    sandbox
}

#[test]
fn arguments_take_their_parameters_names_and_types() {
    let kernels = "
        [[kernel]]
        entry = 'affine<BLOCK>'
        args = ['y', 'in', 'gain', 'count', 0.5]
        tune = { BLOCK = [64], count = [64, 40000] }
        [[kernel]]
        name = 'swapped'
        entry = 'affine<BLOCK>'
        args = ['y', 'in', 'n', 'gain', 0.5]
        tune.BLOCK = [64]
        [[kernel]]
        name = 'overloaded'
        launcher = 'affine'
        args = ['y', 'in', 'gain', 'n', 'stream', '1.0 / 2.0']
        [[kernel]]
        launcher = 'after_init'
        init = 'prepare'
        [[kernel]]
        launcher = 'scale<float>'
    ";
    let verdicts = sandbox(kernels).verdicts("affine.toml --syncs 2");
    verdicts.gives("affine.BLOCK-64.count-64", "passed", "");
    verdicts.gives("affine.BLOCK-64.count-40000", "skipped", "`count` is 40000, which doesn't fit in i16");
    verdicts.gives("swapped.BLOCK-64", "failed", "`n` is a number, but its parameter is a pointer");
    verdicts.gives("overloaded", "passed", "");
    verdicts.gives("after_init", "passed", "");
    verdicts.gives("scale", "passed", "");
}

#[test]
fn structs_and_constants_are_filled_and_an_output_is_updated_in_place() {
    let kernels = "
        [[kernel]]
        entry = 'from_struct'
        args = [['y', 'in', ['n:i16', '0.5:f32']], 'gain']
        [[kernel]]
        entry = 'from_constants'
        constants = { gains = 'gain', shifts = [9, 0.25], shape = ['n:i16', '0.25:f32'] }
        [[kernel]]
        name = 'too-many'
        entry = 'from_constants'
        constants = { gains = 'in', shifts = 0, shape = ['n:i16', '0.25:f32'] }
        [[kernel]]
        name = 'unfilled'
        entry = 'from_constants'
        [[kernel]]
        entry = 'overwrite'
        in_place.y = 'in'
    ";
    let verdicts = sandbox(kernels).verdicts("affine.toml --syncs 2 --enqueues 2");
    for solution in ["from_struct", "from_constants", "overwrite"] {
        verdicts.gives(solution, "passed", "");
    }
    verdicts.gives("too-many", "failed", "gains: it has 16 bytes, but `in` has 256");
    verdicts.gives("unfilled", "failed", "nothing fills the `__constant__` variable `gains`");
}

#[test]
fn each_mistake_is_named_with_its_line() {
    for (kernel, words) in [
        ("launcher = 'affine'", "affine.toml:16: the source has several functions named `affine`"),
        ("entry = 'from_struct'", "affine.toml:16: the parameter `p` has the name of no tensor"),
        ("entry = 'from_struct'\nargs = [['y', 'n']]", "`n` is a member of a struct, so it needs a type"),
        ("launcher = 'after_init'\nblock = [1]", "affine.toml:16: a `launcher` launches its own kernels"),
        ("entry = 'overwrite'\nin_place.in = 'y'", "`in` is no write-only tensor"),
        (
            "entry = 'overwrite'\ntune.BLOCK = [1, 2]",
            "the source declares `BLOCK` itself, so the tunable would change nothing",
        ),
        ("entry = 'overwrite'\ntune.THREADS = [32]\nblock = ['THREADS']", "the source declares `THREADS` itself"),
        ("launcher = 'scale'", "`scale` is a template; give all its arguments"),
        ("entry = 'overwrite'\ncompiler = 'gcc'", "affine.toml:18: unknown variant `gcc`"),
        (
            "entry = 'overwrite'\nbaseline = true\n[[kernel]]\nlauncher = 'after_init'\nbaseline = true",
            "affine.toml:19: `overwrite` is the baseline already",
        ),
    ] {
        sandbox(&format!("[[kernel]]\n{kernel}")).kernmark("run affine.toml --syncs 1").exits(2).says(words);
    }
    let sandbox = Sandbox::new();
    sandbox
        .write("affine.cu", SOURCE)
        .write("affine.toml", PROBLEM.replace("grid =", "gird =") + "[[kernel]]\nentry = 'overwrite'");
    sandbox.kernmark("run affine.toml").exits(2).says("affine.toml:10: unknown field `gird`");
}

#[test]
fn a_tunable_reaches_the_source_past_a_header_that_declares_its_name_or_is_refused_if_overridden() {
    let sandbox = Sandbox::new();
    let file = "[problem]\nop = 'two'\ntensors.y = { type = 'f32', shape = [1], access = 'write' }\n[defaults]\n\
                source = 'two.cu'\n[reference]\nentry = 'two_cpu'\nnative = true\n\
                [[kernel]]\nentry = 'two'\ngrid = [1]\nblock = [1]\ntune.N = [2, 3]";
    let source =
        "#include \"same.h\"\nvoid two_cpu(float* y) { *y = 2; }\n__global__ void two(float* y) { *y = same<N>; }";
    let header = "template <int N> constexpr int same = N;\n";
    sandbox.write("two.toml", file).write("two.cu", source).write("same.h", header);
    assert_eq!(statuses(&sandbox.run("two.toml --syncs 1").1), ["passed", "failed"]);

    sandbox.write("same.h", "template <int M> constexpr int same = M;\n#define N 2");
    sandbox.verdicts("two.toml --syncs 1 --set N=3").gives("two.N-3", "build-error", "overrides the tunable N");
    sandbox.write("two.cu", format!("\n#define N 2\n{source}"));
    sandbox.kernmark("run two.toml").exits(2).says("two.cu:2: this #define overrides the tunable `N`");
}
