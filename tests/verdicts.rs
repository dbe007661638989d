//! Operations without a `[check]`: the bound from noise, further draws, biases, and checks that couldn't fail.

use crate::support::modes::{Modes, alike, matrices};
use crate::support::row;

const F32: &str = "'f32'";
const BF16: &str = "'bf16'";

/// Of one row, as a value for each row.
fn reduction(rows: u64, cols: u64, x: &str) -> String {
    matrices(rows, cols, x, F32).replace("y = { shape = ['rows', 'cols']", "y = { shape = ['rows']")
}

const NORM: &str = "
REFERENCE {
  double mean = 0, variance = 0;
  EACH(i) mean += float(x[i]);
  mean /= cols;
  EACH(i) variance += (float(x[i]) - mean) * (float(x[i]) - mean);
  EACH(i) y[i] = (float(x[i]) - mean) / sqrt(variance / cols + 1e-6);
}
KERNEL {
  float mean = 0, variance = 0, squares = 0;
  EACH(i) mean += x[i], squares += x[i] * x[i];
  mean /= cols;
  EACH(i) variance += (x[i] - mean) * (x[i] - mean);
  variance = mode == 1 ? squares / cols - mean * mean : variance / (mode == 3 ? cols - 1 : cols);
  float scale = 1 / sqrtf(variance + (mode == 2 ? 0 : 1e-6f));
  if (mode == 4) scale = X_TYPE(scale);
  EACH(i) y[i] = (mode == 4 ? float(X_TYPE(x[i] - mean)) : x[i] - mean) * scale;
}";
const NORMS: [&str; 5] = ["two-passes", "mean-of-squares", "no-epsilon", "n-minus-1", "rounds-as-its-inputs"];

#[test]
fn a_norm_may_use_another_formula_but_not_another_constant() {
    for x in [F32, "'f32', normal = [5, 1]"] {
        Modes::new(&matrices(16, 4096, x, F32), NORM, &NORMS)
            .run("")
            .judged_by("noise")
            .passes("two-passes")
            .passes("mean-of-squares")
            .fails("no-epsilon", "")
            .fails("n-minus-1", "");
    }
}

#[test]
fn a_16_bit_norm_may_round_each_rows_factor_but_not_bias_them_all() {
    let verdicts = Modes::new(&matrices(16, 768, BF16, BF16), NORM, &NORMS).run("");
    verdicts
        .passes("two-passes")
        .passes("rounds-as-its-inputs")
        .fails("n-minus-1", "is biased: y is 0.06")
        .fails("no-epsilon", "(on the small draw of inputs)")
        .fails("no-epsilon", "if x never holds such values, give it a `range`");
}

#[test]
fn the_repeat_command_brings_a_failure_on_a_further_draw_back() {
    let modes = Modes::new(&matrices(4, 64, BF16, BF16), NORM, &NORMS[..3]);
    let failed = row(&modes.run("--seed 5").rows, "no-epsilon").clone();
    let (_, command) = failed["replay"].as_str().unwrap().split_once(' ').unwrap();
    modes.sandbox.kernmark(&format!("{command} --out again")).exits(1);
    assert_eq!(modes.sandbox.json_lines("again/results.jsonl")[0]["reason"], failed["reason"]);
}

#[test]
fn a_declared_range_holds_on_every_draw() {
    let source =
        "REFERENCE { EACH(i) y[i] = fabs(x[i]); } KERNEL { EACH(i) y[i] = x[i] < 0.25f || x[i] > 9 ? 0 : x[i]; }";
    Modes::new(&matrices(64, 64, "'f32', range = [0.25, 9]", F32), source, &["trusts-it"]).run("").passes("trusts-it");
}

#[test]
fn each_element_of_an_exponential_has_a_bound_of_its_own() {
    let source = "
        REFERENCE { EACH(i) y[i] = exp(double(x[i])); }
        KERNEL { EACH(i) y[i] = mode == 0 ? exp2f(x[i] * 1.44269504f) : x[i] < -9 ? 0 : expf(x[i]); }";
    Modes::new(&matrices(2, 2048, "'f32', range = [-20, 20]", F32), source, &["base-2", "flushes"])
        .run("")
        .passes("base-2")
        .fails("flushes", "elements of y are wrong");
}

#[test]
fn a_kernel_may_cancel_in_a_tail_where_the_reference_does_not() {
    let source = "
        REFERENCE { EACH(i) y[i] = x[i] > 0 ? 0.5 * x[i] * erfc(-x[i] / sqrt(2.0)) : expm1(double(x[i])); }
        KERNEL { EACH(i) y[i] = x[i] > 0 ? x[i] * (1 + erff(x[i] * 0.70710678f)) / 2 : expf(x[i]) - 1; }";
    Modes::new(&matrices(2, 2048, F32, F32), source, &["cancels"]).run("").passes("cancels");
}

const SOFTMAX: &str = "
REFERENCE {
  double largest = -1e300, sum = 0;
  if (SHIFTS) EACH(i) largest = fmax(largest, x[i]);
  else largest = 0;
  EACH(i) sum += exp(x[i] - largest);
  EACH(i) y[i] = exp(x[i] - largest) / sum;
}
KERNEL {
  float largest = mode == 1 || mode == 2 ? 0 : -3e38f, sum = 0;
  if (mode != 1) EACH(i) largest = fmaxf(largest, x[i]);
  EACH(i) sum += mode == 3 && i % cols == cols - 1 ? 0 : expf(x[i] - largest);
  EACH(i) y[i] = expf(x[i] - largest) / sum;
}";
const SOFTMAXES: [&str; 4] = ["serial", "no-shift", "starts-at-zero", "misses-the-last"];

#[test]
fn further_draws_expose_a_softmax() {
    Modes::new(&matrices(2, 65536, F32, F32), &format!("#define SHIFTS 1\n{SOFTMAX}"), &SOFTMAXES)
        .run("")
        .passes("serial")
        .fails("no-shift", "(on the far-negative draw of inputs)")
        .fails("starts-at-zero", "(on the far-negative draw of inputs)")
        .fails("misses-the-last", "(on the peaked draw of inputs)");
}

#[test]
fn a_lost_last_term_shows_among_wide_logits_on_every_seed() {
    let problem = matrices(1, 8192, "'f32', normal = [0, 4]", F32);
    let modes = Modes::new(&problem, &format!("#define SHIFTS 1\n{SOFTMAX}"), &SOFTMAXES);
    for seed in 1..=8 {
        modes.run(&format!("--seed {seed} --only misses-the-last")).fails("misses-the-last", "");
    }
}

#[test]
fn a_draw_on_which_the_reference_would_overflow_is_left_out() {
    let modes = Modes::new(&matrices(2, 256, F32, F32), &format!("#define SHIFTS 0\n{SOFTMAX}"), &SOFTMAXES[..2]);
    modes.run("").passes("serial").passes("no-shift");
    // On the problem's own inputs, it may use the range of a double.
    modes.run("--init 86..94").passes("serial").fails("no-shift", "");
}

#[test]
fn a_maximum_meets_negative_inputs_and_huge_stale_outputs() {
    let source = "
        REFERENCE { y[blockIdx.x] = -1e300; EACH(i) y[blockIdx.x] = fmax(y[blockIdx.x], x[i]); }
        KERNEL {
          float largest = mode == 0 ? -3e38f : mode == 1 ? 0 : mode == 2 ? y[blockIdx.x] : -y[blockIdx.x];
          EACH(i) largest = largest > x[i] ? largest : x[i];
          y[blockIdx.x] = largest;
        }";
    Modes::new(&reduction(8, 64, F32), source, &["right", "starts-at-zero", "stale", "stale-negated"])
        .run("")
        .passes("right")
        .fails("starts-at-zero", "negative draw")
        .fails("stale", "uses what it held before the launch")
        .fails("stale-negated", "uses what it held before the launch");
}

#[test]
fn a_serial_sum_passes_beside_a_reference_that_adds_in_a_tree() {
    let source = "
        __device__ double tree(const float* x, int n) {
          double sums[20];
          for (int i = 0; i < n; ++i) {
            double sum = double(x[i]) * x[i];
            int level = 0;
            for (; i >> level & 1; ++level) sum += sums[level];
            sums[level] = sum;
          }
          return sums[31 - __clz(n)];
        }
        REFERENCE { y[blockIdx.x] = tree(x + blockIdx.x * cols, cols); }
        KERNEL { float sum = 0; EACH(i) sum += x[i] * x[i]; y[blockIdx.x] = sum; }";
    Modes::new(&reduction(4, 65536, F32), source, &["serial"]).run("").judged_by("noise").passes("serial");
}

#[test]
fn a_running_mean_passes_where_the_references_sum_of_16_bit_inputs_is_exact() {
    let source = "
        REFERENCE { double sum = 0; EACH(i) sum += i % 2 ? -double(x[i]) : double(x[i]); y[blockIdx.x] = sum * 2 / cols; }
        KERNEL {
          float means[2] = {};
          EACH(i) means[i % 2] += (x[i] - means[i % 2]) / (i % cols / 2 + 1);
          y[blockIdx.x] = means[0] - means[1];
        }";
    let problem = reduction(32, 32, "'f16', range = [60, 61]");
    Modes::new(&problem, source, &["welford"]).run("").judged_by("noise").passes("welford");
}

#[test]
fn no_draw_has_a_period_that_makes_one_order_of_a_sum_round_worse() {
    let source = "
        REFERENCE { double sum = 0; for (int i = blockIdx.x; i < 65536 * 4; i += 4) sum += x[i]; y[blockIdx.x] = sum; }
        KERNEL {
          float sums[2] = {};
          for (int row = 0; row < 65536; ++row) sums[row % 2] += x[row * 4 + blockIdx.x];
          y[blockIdx.x] = sums[0] + sums[1];
        }";
    let problem = reduction(4, 4, F32).replace("['rows', 'cols']", "[65536, 'cols']");
    Modes::new(&problem, source, &["two-lanes"]).run("").judged_by("noise").passes("two-lanes");
}

#[test]
fn an_update_in_place_is_judged_by_its_change() {
    let source = "
        REFERENCE { EACH(i) y[i] -= 1e-4 * (x[i] + 0.01 * y[i]); }
        KERNEL { EACH(i) y[i] = (mode == 0 ? 1 - 1e-6f : 1) * y[i] - (mode == 2 ? 0 : 1e-4f * x[i]); }";
    let problem = matrices(4, 4096, "'f32', normal = [0, 0.001]", "'f32', access = 'read-write'");
    Modes::new(&problem, source, &["decays-first", "no-decay", "does-nothing"])
        .run("")
        .passes("decays-first")
        .fails("no-decay", "is biased")
        .fails("does-nothing", "its update of y is 100% too small");
}

#[test]
fn a_cast_that_truncates_is_biased() {
    let source = "
        REFERENCE { EACH(i) y[i] = x[i]; }
        KERNEL { EACH(i) y[i] = mode == 0 ? x[i] : __uint_as_float(__float_as_uint(x[i]) & 0xffff0000); }";
    let verdicts = Modes::new(&matrices(2, 2048, F32, BF16), source, &["rounds", "truncates"]).run("");
    verdicts.passes("rounds").fails("truncates", "too small on average");
}

#[test]
fn an_integer_may_round_the_other_way_only_near_a_tie() {
    let source = "
        REFERENCE { EACH(i) y[i] = rint(x[i] * 127.0); }
        KERNEL { EACH(i) y[i] = mode ? x[i] * 127 : fmaxf(fminf(rintf(x[i] / (1.f / 127)), 127), -127); }";
    let modes = Modes::new(&matrices(2, 131072, F32, "'i8'"), source, &["clamps", "truncates"]);
    modes.sandbox.edit("op.cu", "reference(double* y", "reference(km::i8* y");
    modes.run("").passes("clamps").fails("truncates", "");
}

#[test]
fn an_index_may_not_be_off_by_one_although_noise_moves_some() {
    let score = "0.7 * float(x[i]) + 0.3 * float(x[i ^ 1])";
    let body = format!("double best = -1e9; EACH(i) if ({score} > best) best = {score}, y[blockIdx.x] = i % cols");
    let source = format!("REFERENCE {{ {body}; }} KERNEL {{ {body} + mode; }}");
    let problem = reduction(200, 1000, BF16).replace("type = 'f32'", "type = 'i32'");
    let modes = Modes::new(&problem, &source, &["right", "plus-one"]);
    modes.sandbox.edit("op.cu", "reference(double* y", "reference(int* y");
    modes.run("").passes("right").fails("plus-one", "elements of y are wrong");
}

/// Resizes each row from 180 elements to 224. Some of the reference's quotients are exact.
const RESIZE: &str = "
#define RESIZE(at) EACH(i) { \\
    const auto place = fmax(at - 0.5f, 0.f); \\
    const int left = int(place); \\
    const float* row = x + blockIdx.x * cols; \\
    y[i] = row[left] + (place - left) * (row[left < 179 ? left + 1 : 179] - row[left]); \\
  }
REFERENCE { RESIZE((double(i % cols) + 0.5) * 180 / cols) }
KERNEL { RESIZE((i % cols + (mode ? 0.501f : 0.5f)) * (180.f / cols)) }";

#[test]
fn a_kernel_may_multiply_by_a_rounded_ratio_where_the_reference_divides_exactly() {
    let verdicts = Modes::new(&matrices(8, 224, F32, F32), RESIZE, &["scales", "shifted"]).run("");
    verdicts.judged_by("noise").passes("scales").fails("shifted", "");
}

#[test]
fn noise_that_takes_the_reference_down_at_one_precision_serves_at_another() {
    let source = "
        REFERENCE { EACH(i) { y[i] = 0.3 * x[i] + x[i]; if (fabs(y[i] - 1.3 * x[i]) > 1e-3 * fabs(x[i])) __trap(); } }
        KERNEL { EACH(i) y[i] = (mode ? 1.3f : 2) * x[i]; }";
    let kernels = ["declares\nprecision.multiply = 'bf16'", "plain"];
    let verdicts = Modes::new(&matrices(2, 64, F32, F32), source, &kernels).run("");
    verdicts.fails("declares", "").passes("plain");
    assert_eq!(["declares", "plain"].map(|name| &row(&verdicts.rows, name)["rule"]), ["magnitude", "noise"]);
}

#[test]
fn an_f32_output_excuses_no_rounding_in_an_f64_one() {
    let problem =
        matrices(4, 256, "'f64'", "'f64'") + "\ntensors.s = { shape = ['rows'], type = 'f32', access = 'write' }";
    let source = "
        __global__ void reference(double* y, double* s, const double* x, int cols) {
          EACH(i) s[blockIdx.x] = y[i] = exp(x[i]) * x[i];
        }
        __global__ void kernel(double* y, float* s, const double* x, int cols, int mode) {
          EACH(i) s[blockIdx.x] = y[i] = mode ? expf(x[i]) * x[i] : x[i] / exp(-x[i]);
        }";
    let modes = Modes::new(&problem, source, &["double", "single"]);
    modes.sandbox.edit("op.toml", "['y', ", "['y', 's', ");
    modes.run("").passes("double").fails("single", "`precision = { accumulate = \"f32\" }`");
}

#[test]
fn an_exact_check_is_exact_on_every_draw() {
    let source = "
        REFERENCE { EACH(i) y[i] = x[i]; }
        KERNEL { EACH(i) y[i] = mode && fabsf(x[i]) > 2 ? __uint_as_float(__float_as_uint(x[i]) & 0xffff0000) : x[i]; }";
    Modes::new(&(matrices(2, 64, F32, BF16) + "\n[check.y]\nexact = true"), source, &["rounds", "truncates-large"])
        .run("")
        .passes("rounds")
        .fails("truncates-large", "(on the large draw of inputs)");
}

#[test]
fn declared_sums_that_hide_gross_errors_on_every_draw_vouch_for_nothing() {
    let body = "double sum = 0; EACH(i) sum += x[i] * x[i]; EACH(i) y[i] = x[i] / sum";
    let source = format!("REFERENCE {{ {body}; }} KERNEL {{ {body} * (blockIdx.x % 2 ? 1.3f : 0.7f); }}");
    Modes::new(&matrices(16, 4096, "'f32', pattern = 'sin'", F32), &source, &["gross\nprecision.accumulate = 'bf16'"])
        .run("")
        .gives("gross", "unchecked", "its declared sums are so coarse");
}

#[test]
fn a_failure_by_precision_says_what_to_declare_and_no_declaration_excuses_a_gross_error() {
    let source = "
        REFERENCE { double sum = 0; EACH(i) y[i] = sum += sin(double(x[i])); }
        KERNEL {
          float sum = 0;
          EACH(i) {
            sum += mode == 0 || mode == 1 ? float(km::f16(sinf(x[i]))) : sinf(x[i]);
            if (mode == 2 || mode == 3) sum = km::f16(sum);
            y[i] = mode == 4 ? 1.2f * sum : sum;
          }
        }";
    let kernels = [
        "terms-in-f16",
        "declares-terms\nprecision.multiply = 'tf32'",
        "sums-in-f16",
        "declares-sums\nprecision.accumulate = 'f16'",
        "too-large\nprecision.accumulate = 'bf16'",
    ];
    Modes::new(&matrices(16, 1024, F32, F32), source, &kernels)
        .run("")
        .fails("terms-in-f16", "declare it: `precision = { multiply = \"tf32\" }`")
        .passes("declares-terms")
        .fails("sums-in-f16", "declare it: `precision = { accumulate = \"f16\" }`")
        .passes("declares-sums")
        .fails("too-large", "too large");
}

#[test]
fn a_check_that_a_constant_or_an_unchanged_input_would_pass_vouches_for_nothing() {
    let unchecked = |problem: &str, reference: &str, words: &str| {
        let source = alike(&format!("EACH(i) y[i] = {reference};"));
        Modes::new(problem, &source, &["right"]).run("").gives("right", "unchecked", words);
    };
    let plain = matrices(2, 64, "'f32', range = [0, 1]", F32);
    unchecked(&plain, "x[i] > 2", "the reference gives one constant for y on every draw");
    unchecked(&format!("{plain}\n[check.y]\nrtol = 0.01"), "1000 + x[i]", "so wide that a constant would pass");
    let in_place = matrices(2, 64, F32, "'f32', access = 'read-write'") + "\n[check.y]\nrtol = 0.01";
    unchecked(&in_place, "y[i] * 1.001f", "so wide that its unchanged contents would pass");
}

#[test]
fn a_reference_that_does_not_build_with_noise_gets_the_coarser_rule() {
    let source = "
        REFERENCE { volatile double twice = 2; EACH(i) y[i] = twice * x[i]; }
        KERNEL { EACH(i) y[i] = (mode ? 2.001f : 2) * x[i]; }";
    let verdicts = Modes::new(&matrices(2, 64, F32, F32), source, &["right", "wrong"]).run("");
    verdicts.judged_by("magnitude").passes("right").fails("wrong", "too large");
    verdicts.outcome.says("the reference can't be built with rounding noise");
}

#[test]
fn a_reference_that_noise_or_a_further_draw_takes_down_costs_no_solution() {
    let fragile = |condition: &str| {
        let source = format!(
            "REFERENCE {{ EACH(i) {{ y[i] = 3.0 * x[i]; if ({condition}) __trap(); }} }} KERNEL {{ EACH(i) y[i] = 3 * x[i]; }}"
        );
        Modes::new(&matrices(2, 64, F32, F32), &source, &["right"]).run("")
    };
    fragile("fabs(y[i] / 3 - x[i]) > 1e-12").passes("right").judged_by("magnitude").outcome.exits(0);
    fragile("x[i] > 100").passes("right").judged_by("noise").outcome.exits(0);
}

#[test]
fn a_draw_on_which_the_reference_writes_outside_its_output_is_left_out() {
    let body = "if (blockIdx.x == 0) { EACH(i) y[i] = 0; EACH(i) y[int(fabsf(x[i]) * 8)] += 1; }";
    let source = alike(body);
    Modes::new(&matrices(1, 64, F32, F32), &source, &["histogram"]).run("").passes("histogram");
}

#[test]
fn a_reference_that_does_not_fit_is_an_error() {
    let modes = Modes::new(&matrices(2, 64, F32, F32), NORM, &NORMS[..1]);
    modes.sandbox.edit("op.toml", "[reference]", "[reference]\nwhen = 'cols > 64'");
    let verdicts = modes.run("");
    verdicts.outcome.exits(2).says("doesn't fit this problem, so nothing can be checked: needs `cols > 64`");
    assert!(verdicts.rows.iter().all(|row| row["winner"] != true), "{:#?}", verdicts.rows);
    modes.run("--without reference").gives("two-passes", "unchecked", "").outcome.exits(0);
}

#[test]
fn a_reference_for_another_operation_is_an_error() {
    let modes = Modes::new(&matrices(2, 64, F32, F32), NORM, &NORMS[..1]);
    modes.sandbox.edit("op.toml", "[reference]", "[reference]\nop = 'opp'");
    modes.sandbox.kernmark("run op.toml").exits(2).says("the reference is for `opp`, so it would check nothing");
}
