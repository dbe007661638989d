//! Outputs with several right answers: undefined elements, ties, any order, and the user's own checker.

use crate::support::modes::{Modes, Verdicts, matrices};
use crate::support::{Sandbox, row};

/// Only the first `USED` elements are defined.
const PADDED: &str = "
#define USED (cols == 64 ? 0 : 600)
__global__ void with_mask(double* y, bool* skip, const X_TYPE* x, int cols) {
  for (int i = 0; i < cols; ++i) y[i] = exp(double(x[i])), skip[i] = i >= USED;
}
REFERENCE { for (int i = 0; i < USED; ++i) y[i] = exp(double(x[i])); }
KERNEL {
  static __device__ int calls;
  ++calls;
  const unsigned kept = mode == 3 ? 0xffff0000 : 0xffffffff;
  for (int i = 0; i < USED - (mode == 2); ++i) y[i] = km::bit_cast<float>(km::bit_cast<unsigned>(expf(x[i])) & kept);
  for (int i = USED; i < cols && mode == 1; ++i) y[i] = i % 2 ? calls : x[i] * 0 / 0;
}";

fn padded(cols: u64, undefined: &str) -> Modes {
    let problem = format!("{}\n[check.y]\n{undefined}", matrices(1, cols, "'f32'", "'bf16'"));
    Modes::new(&problem, PADDED, &["skips", "scribbles", "misses-one", "biased"])
}

#[test]
fn undefined_elements_may_hold_anything() {
    let named = padded(4000, "undefined = 'skip'");
    let file = named.sandbox.read("op.toml");
    named.sandbox.kernmark("run op.toml").exits(2).says("it writes `skip`, but no parameter takes that");
    named.sandbox.write("op.toml", file.replace("'reference'\nargs = ['y', 'x', 'cols:i32']", "'with_mask'"));
    for modes in [padded(4000, "undefined = 'unwritten'"), named] {
        let verdicts = modes.run("--strict -p reproducibility:required,runs=2");
        verdicts.passes("skips").passes("scribbles").judged_by("noise");
        verdicts.fails("misses-one", "leaves y[0, 599] unwritten").fails("biased", "is biased");
    }
    padded(4000, "").run("--only skips").fails("skips", "`undefined = \"unwritten\"` under `[check.y]`");
    padded(64, "undefined = 'unwritten'").run("--only skips").gives(
        "skips",
        "unchecked",
        "every element of y is undefined",
    );
}

/// The top 3 of 40 scores, which are the inputs or their softmax, and those scores plus the row's number.
const TOP: &str = "
template <class T> __device__ void top(int* id, T* payload, const T* score, int mode) {
  for (int rank = 0; rank < 3; ++rank) {
    int best = -1;
    for (int i = 0; i < 40; ++i) {
      if (mode != 3 && ((rank > 0 && id[0] == i) || (rank > 1 && id[1] == i))) continue;
      if (best < 0 || score[i] > score[best] || (mode > 0 && score[i] == score[best])) best = i;
    }
    id[rank] = best;
  }
  if (mode == 2 || mode == 6) id[0] ^= id[2], id[2] ^= id[0], id[0] ^= id[2];
  for (int rank = 0; rank < 3; ++rank) payload[rank] = score[id[mode == 6 ? 2 - rank : rank]] + int(blockIdx.x);
  if (mode == 4) id[2] = 40;
}
template <class T> __device__ void scores(T* score, const float* x, int softmax) {
  T largest = x[0], sum = 0;
  for (int i = 0; i < 40; ++i) largest = x[i] > largest ? T(x[i]) : largest;
  for (int i = 0; i < 40; ++i) sum += score[i] = softmax ? T(exp(x[i] - largest)) : T(x[i]);
  for (int i = 0; i < 40 && softmax; ++i) score[i] /= sum;
}
__global__ void reference(int* id, double* y, double* p, const float* x, int softmax) {
  double own[40];
  double* score = p ? p + blockIdx.x * 40 : own;
  scores(score, x + blockIdx.x * 40, softmax);
  top(id + blockIdx.x * 3, y + blockIdx.x * 3, score, 0);
}
__global__ void kernel(int* id, float* y, const float* x, int softmax, int mode) {
  float score[40], rounded[40];
  scores(score, x + blockIdx.x * 40, softmax);
  for (int i = 0; i < 40; ++i) rounded[i] = mode == 5 ? float(km::bf16(score[i])) : score[i];
  top(id += blockIdx.x * 3, y += blockIdx.x * 3, rounded, mode);
  for (int rank = 0; rank < 3 && mode == 5; ++rank) y[rank] = score[id[rank]] + int(blockIdx.x);
}
__global__ void checker(bool* id_wrong, const int* id, const int* id_expected, const float* x, int flaw) {
  const int at = blockIdx.x * 3 + threadIdx.x;
  if (flaw == 1) return;
  if (flaw == 2 && id[at] == 40) id_wrong[gridDim.x * 3] = true;
  x += blockIdx.x * 40;
  id_wrong[at] = id[at] < 0 || id[at] >= 40 || x[id[at]] != x[id_expected[at]];
}
void careless(bool* y_wrong, const double* y, const double* y_expected) {
  for (int i = 0; i < 3; ++i) y_wrong[i] = fabs(y[i] - y_expected[i]) > 1e-3;
}";
const KERNELS: [&str; 7] = ["first", "last", "reversed", "repeats", "out-of-range", "in-bf16", "reverses-only-id"];

fn top(contents: &str, softmax: u32, more: &str) -> Sandbox {
    let scores = if more.contains("'p'") { "p" } else { "null" };
    let mut file = format!(
        "[problem]
        op = 'top'
        dims.softmax = {softmax}
        tensors.x = {{ type = 'f32', shape = [64, 40], {contents} }}
        tensors.id = {{ type = 'i32', shape = [64, 3], access = 'write' }}
        tensors.y = {{ type = 'f32', shape = [64, 3], access = 'write' }}
        {more}
        [defaults]
        source = 'top.cu'
        entry = 'kernel'
        grid = [64]
        block = [1]
        [reference]
        entry = 'reference'
        args = ['id', 'y', '{scores}', 'x', 'softmax']
        grid = [64]
        block = [1]\n"
    );
    for (mode, name) in KERNELS.iter().enumerate() {
        file += &format!("[[kernel]]\nname = '{name}'\nlet.mode = {mode}\n");
    }
    let sandbox = Sandbox::new();
    sandbox.write("top.toml", file).write("top.cu", TOP);
    sandbox
}

fn run(sandbox: &Sandbox) -> Verdicts {
    sandbox.verdicts("top.toml --syncs 1")
}

const TIED: &str = "integers = [0, 30]";

#[test]
fn ties_and_order_are_free_only_where_the_check_says_so() {
    let plain = run(&top(TIED, 0, ""));
    plain.passes("first").fails("last", "allow it: `ties = \"x\"` under `[check.id]`");
    plain.fails("reversed", "`ties = \"x\"` and `any_order = true`");
    assert!(!row(&plain.rows, "repeats")["reason"].to_string().contains("allow it"));

    // No input has the scores' shape here.
    let flat = top("integers = [0, 200]", 0, "");
    flat.write("top.toml", flat.read("top.toml").replace("shape = [64, 40]", "shape = [2560]"));
    run(&flat).fails("last", "y is right; if id only chooses differently among equal scores");

    let ties = run(&top(TIED, 0, "[check.id]\nties = 'x'"));
    ties.passes("last").fails("reversed", "allow it: `any_order = true`").judged_by("noise+ties");
    let unordered = run(&top(TIED, 0, "[check.id]\nties = 'x'\nany_order = true"));
    unordered.passes("last").passes("reversed").fails("reverses-only-id", "elements of y are wrong");
    for verdicts in [ties, unordered] {
        verdicts
            .fails("repeats", "gives an index twice in one row")
            .fails("out-of-range", "an index that is out of range");
    }
}

#[test]
fn a_near_tie_counts_only_within_the_problems_precision() {
    // These inputs lie so close that their softmax often rounds to one f32.
    let close = "range = [1e-7, 2e-6]";
    let of_inputs = "[check.id]\nties = 'x'";
    let computed = "[check.id]\nties = 'p'\nties_shape = [64, 40]";
    for check in [of_inputs, computed] {
        run(&top(close, 1, check)).passes("first").passes("last").fails("repeats", "twice");
    }
    // On the huge draw, most of a softmax underflows to 0.
    for contents in ["normal = [0, 1]", "normal = [0, 0.1]"] {
        run(&top(contents, 1, of_inputs)).passes("first").passes("last").fails("repeats", "twice");
    }
    run(&top("normal = [0, 1]", 1, computed)).passes("first").passes("last").fails("in-bf16", "of id");
    run(&top(close, 0, of_inputs)).passes("last").fails("in-bf16", "of id");
}

/// The best 2 of 16 experts by the dot products of a token with their gates, and the softmax of those two.
const ROUTER: &str = "
template <class T> __global__ void route(int* id, T* w, T* score, const km::bf16* x, const km::bf16* gates, int mode) {
  const int token = blockIdx.x;
  T s[16];
  for (int e = 0; e < 16; ++e) {
    s[e] = 0;
    for (int i = 0; i < 256; ++i) {
      s[e] += T(x[token * 256 + i]) * T(gates[e * 256 + i]);
      if (mode == 2 || (mode == 1 && i == 255)) s[e] = float(km::bf16(float(s[e])));
    }
    if (score) score[token * 16 + e] = s[e];
  }
  int a = 0, b = -1;
  for (int e = 0; e < 16; ++e) a = s[e] > s[a] ? e : a;
  for (int e = 0; e < 16; ++e) b = e != a && (b < 0 || s[e] > s[b]) ? e : b;
  const T first = mode == 3 ? T(exp(s[a])) : T(1), second = mode == 3 ? T(exp(s[b])) : T(exp(s[b] - s[a]));
  id[token * 2] = a, id[token * 2 + 1] = b;
  w[token * 2] = first / (first + second), w[token * 2 + 1] = second / (first + second);
}";

#[test]
fn a_router_may_round_its_finished_dot_products_but_not_its_running_sums() {
    let file = "
        [problem]
        op = 'route'
        tensors.x = { type = 'bf16', shape = [64, 256] }
        tensors.gates = { type = 'bf16', shape = [16, 256] }
        tensors.id = { type = 'i32', shape = [64, 2], access = 'write' }
        tensors.w = { type = 'f32', shape = [64, 2], access = 'write' }
        [check.id]
        ties = 'score'
        ties_shape = [64, 16]
        [reference]
        source = 'route.cu'
        entry = 'route<double>'
        args = ['id', 'w', 'score', 'x', 'gates', 0]
        grid = [64]
        block = [1]
        [[kernel]]
        name = 'route'
        source = 'route.cu'
        entry = 'route<float>'
        args = ['id', 'w', 'null', 'x', 'gates', 'mode']
        grid = [64]
        block = [1]
        tune.mode = [1, 2, 3]";
    let sandbox = Sandbox::new();
    let verdicts = sandbox.write("op.toml", file).write("route.cu", ROUTER).verdicts("op.toml --syncs 1");
    verdicts.passes("route.mode-1").fails("route.mode-2", "of w are wrong").fails("route.mode-3", "gives NaN");
}

#[test]
fn a_checker_judges_only_if_it_can_reject() {
    let with_flaw = |flaw: u32| {
        let args = format!("['id_wrong', 'id', 'id_expected', 'x', {flaw}]");
        top(
            TIED,
            0,
            &format!("[checker]\ntensors = ['id']\nentry = 'checker'\nargs = {args}\ngrid = [64]\nblock = [3]"),
        )
    };
    let sound = run(&with_flaw(0));
    sound
        .passes("last")
        .fails("out-of-range", "the checker rejects it: 64 of 192 elements of id are wrong\nid[0, 2]: got 40");
    sound.judged_by("noise+checker");
    run(&with_flaw(1)).gives("out-of-range", "unchecked", "the checker also accepts id as all zeros");
    let crashing = run(&with_flaw(2));
    crashing.passes("last").gives("out-of-range", "crashed", "the checker, given its outputs, crashed");

    let partial = run(&top(TIED, 0, "[checker]\nentry = 'careless'\nnative = true"));
    partial.gives("first", "unchecked", "make it examine id").fails("repeats", "of y");
    let mute =
        top(TIED, 0, "[checker]\nentry = 'checker'\nargs = ['null', 'id', 'id', 'x', 1]\ngrid = [1]\nblock = [1]");
    mute.kernmark("run top.toml").exits(2).says("top.toml:7: it has no way to reject an output");
}

#[test]
fn a_checker_needs_no_reference_and_lets_no_nan_through() {
    let file = "
        [problem]
        op = 'normalise'
        tensors.y = { type = 'f16', shape = [8], access = 'read-write', range = [1, 2] }
        [defaults]
        source = 'op.cu'
        [checker]
        entry = 'check'
        native = true
        [[kernel]]
        entry = 'scale'
        grid = [1]
        block = [8]
        tune.divisor = [2, 3, 0]";
    let source = "
        void check(bool* y_wrong, const float* y, const float* y_before) {
          for (int i = 0; i < 8; ++i) y_wrong[i] = fabs(2 * y[i] - y_before[i]) > 0.01;
        }
        __global__ void scale(km::f16* y, float divisor) { y[threadIdx.x] *= divisor / divisor / divisor; }";
    let sandbox = Sandbox::new();
    let verdicts = sandbox.write("op.toml", file).write("op.cu", source).verdicts("op.toml --syncs 1");
    verdicts
        .passes("scale.divisor-2")
        .fails("scale.divisor-3", "the checker rejects it")
        .fails("scale.divisor-0", "gives NaN");
}
