//! Structured inputs: distinct indices, offsets, and the user's own generator.

use crate::support::modes::{Modes, matrices};
use crate::support::{Sandbox, row};

/// Each kernel says whether the inputs have their structure, and the reference says that they have.
#[test]
fn structure_holds_on_every_draw_and_follows_the_seed() {
    let file = "
        [problem]
        op = 'op'
        tensors.x = { type = 'f32', shape = [1] }
        tensors.order = { type = 'i16', shape = [2, 8], strides = [1, 3], distinct = [-8, 7] }
        tensors.picks = { type = 'u8', shape = [16, 2], distinct = [0, 1], per_row = true }
        tensors.ends = { type = 'i64', shape = [9], offsets = [5, 50], lengths = [2, 9], access = 'read-write' }
        tensors.y = { type = 'f32', shape = [2], access = 'write' }
        [defaults]
        source = 'op.cu'
        [reference]
        entry = 'reference'
        native = true
        [[kernel]]
        entry = 'kernel'
        grid = [1]
        block = [1]";
    let source = "
        void reference(double* y, const double* x, const short* order) { y[0] = x[0], y[1] = order[0] + 16 * order[1]; }
        __global__ void kernel(float* y, const float* x, const short* order, const km::u8* picks, const km::i64* ends) {
          int seen = 0;
          for (int i = 0; i < 16; ++i) seen |= 1 << (order[i % 2 + i / 2 * 3] + 8);
          bool holds = seen == 0xffff && ends[0] == 5 && ends[8] == 50;
          for (int i = 0; i < 16; ++i) holds &= picks[2 * i] + picks[2 * i + 1] == 1;
          for (int i = 0; i < 8; ++i) holds &= ends[i + 1] - ends[i] >= 2 && ends[i + 1] - ends[i] <= 9;
          y[0] = holds ? x[0] : 1e30f, y[1] = order[0] + 16 * order[1];
        }";
    let sandbox = Sandbox::new();
    sandbox.write("op.toml", file).write("op.cu", source);
    let hash = |seed: u64| {
        let (outcome, rows) = sandbox.run(&format!("op.toml --syncs 1 --seed {seed} -p reproducibility:runs=2"));
        outcome.exits(0);
        assert!(rows[0]["status"] == "passed" && rows[0]["further_draws"].as_u64() > Some(4), "{:#}", rows[0]);
        rows[0]["hash"].clone()
    };
    let first = hash(1);
    assert!(first == hash(1) && first != hash(2));
    sandbox.kernmark("run op.toml --init order=0").exits(2).says("would break the structure");
}

const SOURCE: &str = "
void square(double* x) { for (int i = 0; i < 64; ++i) x[i] *= x[i]; }
REFERENCE { EACH(i) y[i] = sqrt(double(x[i])); }
KERNEL {
  static __device__ float first[64];
  EACH(i) {
    if (mode == 0 || first[i] == 0) first[i] = sqrtf(x[i]);
    y[i] = first[i];
  }
}
__global__ void generate(float* x, float* other, int seed, int flaw) {
  static __device__ int calls;
  if (flaw == 1) seed = 0;
  if (flaw == 2) seed = ++calls;
  for (int i = 0; i < 64; ++i) x[i] = 1 + km::mix(seed + i) % 1000;
  if (flaw == 3) x[64] = 0;
  if (flaw == 4) other[0] = 5;
}
";

fn with_generator(x: &str, generator: &str) -> Modes {
    let other = "tensors.other = { type = 'f32', shape = [1], constant = 0 }";
    let problem = format!(
        "{}\n{other}\n[generator]\nsource = 'op.cu'\ntensors = ['x']\n{generator}",
        matrices(1, 64, x, "'f32'")
    );
    Modes::new(&problem, SOURCE, &["right", "remembers"])
}

fn with_flaw(flaw: u32) -> Modes {
    with_generator(
        "'f32'",
        &format!("entry = 'generate'\nargs = ['x', 'other', 'seed', {flaw}]\ngrid = [1]\nblock = [1]"),
    )
}

#[test]
fn a_generator_draws_anew_and_counts_for_a_resumed_run() {
    let modes = with_flaw(0);
    modes.run("").passes("right").fails("remembers", "on a timed launch");
    modes.run("--without reference --without memory").gives("right", "unchecked", "");

    let before = modes.run("").rows;
    modes.sandbox.write("op.toml", modes.sandbox.read("op.toml").replace("'seed', 0", "'seed + 1', 0"));
    let after = modes.run("").rows;
    for hash in ["result_hash", "reference_hash"] {
        assert_ne!(row(&before, "right")[hash], row(&after, "right")[hash], "{hash}");
    }
}

#[test]
fn a_host_function_changes_each_further_draw() {
    let verdicts = with_generator("'f32', normal = [0, 1]", "entry = 'square'\nnative = true").run("--only right");
    assert!(verdicts.passes("right").rows[0]["further_draws"].as_u64() > Some(4));
}

#[test]
fn a_flawed_generator_is_blamed() {
    let verdicts = with_flaw(1).run("");
    verdicts.passes("right").fails("remembers", "the same output whatever its inputs hold");
    verdicts.outcome.says("gives the same inputs for every `seed`");
    for (flaw, words) in [
        (2, "op.toml:7: it gives other inputs each time for the same `seed`"),
        (3, "the generator crashed: a write past the end of x"),
        (4, "it changes `other`"),
    ] {
        with_flaw(flaw).sandbox.kernmark("run op.toml --syncs 1").exits(2).says(words);
    }
}
