//! What the keys of a `[[kernel]]` table do to its compilation and its launches.

use crate::support::doubling::{LAUNCH, TWICE};
use crate::support::scripted::SCRIPTED;
use crate::support::{Sandbox, row, statuses};

/// Asserts the rows' statuses, in the order of their solutions' names.
#[track_caller]
fn assert_gives(sandbox: &Sandbox, options: &str, expected: &[&str]) -> Vec<serde_json::Value> {
    let (_, mut rows) = sandbox.run(&format!("twice.toml --syncs 2 {options}"));
    rows.sort_by_key(|row| row["solution"].to_string());
    assert_eq!(statuses(&rows), expected, "{rows:#?}");
    rows
}

/// Lines for a `[[kernel.PHASE]]` table that gives each element a thread.
fn launch(phase: &str, entry: &str, args: &str) -> String {
    format!("[[kernel.{phase}]]\nentry = '{entry}'\nargs = {args}\ngrid = ['n']\nblock = [1]\n")
}

const STEPS: &str = "
__global__ void copy(float* to, const float* from) { to[blockIdx.x] = from[blockIdx.x]; }
__global__ void add(float* to, const float* from) { to[blockIdx.x] += from[blockIdx.x]; }
";

#[test]
fn an_entry_may_be_a_templates_instance_in_a_namespace() {
    let source = "namespace mine { template <class T, int Factor> __global__ void scale(T* y, const T* x) {
        y[blockIdx.x] = Factor * x[blockIdx.x]; } }";
    let kernel = "entry = 'mine::scale<X_TYPE, F>'\nargs = ['y', 'x']\ngrid = ['n']\nblock = [1]\ntune.F = [2, 3]";
    assert_gives(&Sandbox::doubling(kernel, source), "", &["passed", "failed"]);
}

#[test]
fn an_entry_that_the_source_lacks_is_a_build_error() {
    let sandbox = Sandbox::doubling(&LAUNCH.replace("twice", "thrice"), TWICE);
    let rows = assert_gives(&sandbox, "", &["build-error"]);
    assert!(rows[0]["reason"].as_str().unwrap().lines().next().unwrap().contains("thrice"), "{rows:#?}");
}

#[test]
fn macros_come_from_literals_tunables_defines_options_and_headers() {
    let kernel = format!(
        "{LAUNCH}\ntune = {{ WORD = ['long'], HALF = [0.5] }}\nlet.tens = 'n / 10'\n\
         defines = {{ TENS = 'tens', EVEN = 'n % 2 == 0' }}\ninclude = ['headers']\n\
         options = {{ cpu = ['-DOPTION=7'], cuda = ['-DOPTION=7'], hip = ['--unknown'] }}"
    );
    let facts = "X_SIZE_0 == 50 && X_STRIDE_0 == 1 && DEPTH == 3 && sizeof(WORD) == 8 && HALF == 0.5 \
                 && TENS == 5 && EVEN == 1 && OPTION == 7 && FROM_HEADER == 9";
    let sandbox = Sandbox::doubling(&kernel, &format!("#include <mine.h>\nstatic_assert({facts}, \"\");{TWICE}"));
    sandbox.write("headers/mine.h", "#define FROM_HEADER 9\n");
    sandbox.edit("twice.toml", "['n'] }", "['n'], literal_sizes = ['n'], literal_strides = [1] }\nliterals.DEPTH = 3");
    assert_gives(&sandbox, "", &["passed"]);
}

#[test]
fn dynamic_shared_memory_is_shared_by_a_block_and_bounded_by_the_device() {
    let source = "__global__ void mirror(float* y, const float* x) {
        extern __shared__ float staged[];
        staged[blockDim.x - 1 - threadIdx.x] = x[blockDim.x - 1 - threadIdx.x];
        __syncthreads();
        y[threadIdx.x] = 2 * staged[threadIdx.x]; }";
    let kernel =
        "entry = 'mirror'\nargs = ['y', 'x']\ngrid = [1]\nblock = ['n']\nshared = 'B * n'\ntune.B = [4, 40000]";
    let rows = assert_gives(&Sandbox::doubling(kernel, source), "", &["passed", "skipped"]);
    assert!(rows[1]["reason"].as_str().unwrap().starts_with("needs 1.9 MiB of shared memory"), "{rows:#?}");
}

#[test]
fn a_kernel_for_another_device_or_with_a_value_that_does_not_fit_is_skipped() {
    for (kernel, words) in [
        (format!("{LAUNCH}\narch = ['sm_1?']"), "skipped: it is for sm_1?"),
        (LAUNCH.replace("'n']", "'(n * 3):i8']"), "is 150, which doesn't fit in i8"),
    ] {
        Sandbox::doubling(&kernel, TWICE).run("twice.toml").0.exits(1).says(words);
    }
}

#[test]
fn a_prebuilt_binary_is_for_a_gpu_and_is_measured_again_when_it_changes() {
    let sandbox = Sandbox::new();
    sandbox.script("", "", "", "10").edit("timed.toml", "'k'\nsource = 'k.cu'", "'k'\nbinary = 'k.cubin'");
    for code in ["one", "one", "another"] {
        sandbox.write("k.cubin", code).kernmark(&format!("run {SCRIPTED} --out out --resume")).exits(0);
    }
    assert_eq!(sandbox.records("result").len(), 2);
    sandbox.run("timed.toml --device cpu --without reference").0.exits(1).says("a prebuilt binary needs a GPU");
}

#[test]
fn several_launches_run_in_order_unless_their_own_rule_leaves_one_out() {
    let (copy, add) = (launch("launch", "copy", "['y', 'x']"), launch("launch", "add", "['y', 'x']"));
    let kernel = format!("tune.ADDS = [1, 2]\n{copy}{add}{add}when = 'ADDS == 2'");
    assert_gives(&Sandbox::doubling(&kernel, STEPS), "", &["passed", "failed"]);
}

#[test]
fn several_launches_are_timed_as_one_without_set_up_and_clean_up() {
    let phases = [("set_up", 1000), ("launch", 10), ("launch", 20), ("clean_up", 2000)];
    let kernel = phases.map(|(phase, time)| launch(phase, "copy", &format!("['{time}.0']"))).concat();
    let sandbox = Sandbox::doubling(&kernel, "");
    let rows = assert_gives(
        sandbox.write("device.toml", ""),
        "--device scripted:device.toml --without reference",
        &["unchecked"],
    );
    assert_eq!(rows[0]["time_us"], 30.0);
}

#[test]
fn a_workspace_is_zeroed_before_every_call_of_a_sample() {
    let (add, copy) = (launch("launch", "add", "['workspace', 'x']"), launch("launch", "copy", "['y', 'workspace']"));
    let sandbox = Sandbox::doubling(&format!("workspace = '4 * n'\nzero_workspace = true\n{add}{add}{copy}"), STEPS);
    let rows = assert_gives(&sandbox, "--enqueues 3", &["passed"]);
    assert_eq!(rows[0]["workspace"], 200);
    assert_gives(sandbox.edit("twice.toml", "zero_workspace = true", ""), "", &["failed"]);
}

#[test]
fn set_up_fills_a_buffer_anew_for_each_set_of_inputs() {
    let kernel = [
        "buffers.kept = { type = 'x.type', shape = ['n'] }\n",
        &launch("set_up", "copy", "['kept', 'x']"),
        &launch("launch", "copy", "['y', 'kept']"),
        &launch("launch", "add", "['y', 'x']"),
    ];
    let sandbox = Sandbox::doubling(&kernel.concat(), STEPS);
    assert_gives(&sandbox, "-p memory:strict=true", &["passed"]);
    assert_gives(&sandbox, "--strict", &["failed"]);
}

#[test]
fn an_answer_from_set_up_fails() {
    let kernel = [
        "buffers.doubled = { type = 'x.type', shape = ['n'] }\n",
        &launch("set_up", "copy", "['doubled', 'x']"),
        &launch("set_up", "add", "['doubled', 'x']"),
        &launch("launch", "copy", "['y', 'doubled']"),
    ];
    let rows = assert_gives(&Sandbox::doubling(&kernel.concat(), STEPS), "", &["failed"]);
    assert!(rows[0]["reason"].as_str().unwrap().contains("it has its answer from set-up"), "{rows:#?}");
}

/// The row of a native kernel with all three phases, and a letter for each phase that it has begun.
fn phases(flaw: &str) -> (serde_json::Value, String) {
    let source = r#"
        #include <cstdio>
        void step(float* y, const float* x, char phase, char flawed) {
          FILE* tape = fopen("tape.txt", "a");
          fputc(phase, tape);
          fclose(tape);
          if (phase == flawed && phase != 'L') __builtin_trap();
          for (int i = 0; phase == 'L' && i < 50; i++) y[i] = (phase == flawed ? 3 : 2) * x[i];
        }"#;
    let letter = |text: &str| text.to_ascii_uppercase().bytes().next().unwrap_or(0);
    let table = |phase| {
        format!(
            "[[kernel.{phase}]]\nentry = 'step'\nargs = ['y', 'x', '{}:i8', '{}:i8']\n",
            letter(phase),
            letter(flaw)
        )
    };
    let kernel = "native = true\n".to_owned() + &["set_up", "launch", "clean_up"].map(table).concat();
    let sandbox = Sandbox::doubling(&kernel, source);
    let (_, rows) = sandbox.run("twice.toml --device cpu --syncs 2");
    (row(&rows, "k").clone(), sandbox.read("tape.txt"))
}

#[test]
fn set_up_and_clean_up_enclose_each_batch_even_one_that_fails() {
    for (flaw, status) in [("", "passed"), ("launch", "failed")] {
        let (row, tape) = phases(flaw);
        assert_eq!(row["status"], status, "{row:#}");
        let is_enclosed =
            |batch: &str| batch.strip_prefix("SL").is_some_and(|rest| rest.trim_start_matches('L') == "C");
        assert!(tape.split_inclusive('C').all(is_enclosed), "{tape}");
    }
}

#[test]
fn a_crash_in_set_up_or_clean_up_ends_the_solution_there() {
    for (flaw, tape) in [("set_up", "S"), ("clean_up", "SLLC")] {
        let (row, found) = phases(flaw);
        assert_eq!((row["status"].as_str().unwrap(), found.as_str()), ("crashed", tape), "{row:#}");
    }
}

#[test]
fn tensors_are_as_aligned_as_a_kernel_says_that_it_needs() {
    let source = TWICE.replace("if (i < n)", "if (i < n && (km::u64(x) | km::u64(y)) % 256 == 0)");
    for (alignment, status) in [("alignment = 256", "passed"), ("", "failed")] {
        assert_gives(
            &Sandbox::doubling(&format!("{LAUNCH}\n{alignment}"), &source),
            "-p memory:strict=true",
            &[status],
        );
    }
}

#[test]
fn labels_describe_each_variant() {
    let kernel = format!("{LAUNCH}\ntune.W = [1, 2]\nlabels.algorithm = \"W == 1 ? 'narrow' : 'wide'\"");
    let sandbox = Sandbox::doubling(&kernel, TWICE);
    assert_gives(&sandbox, "", &["passed", "passed"]);
    let results = sandbox.records("result");
    let algorithms: Vec<_> = results.iter().map(|result| &result["row"]["solution"]["values"]["algorithm"]).collect();
    assert_eq!(algorithms, ["narrow", "wide"]);
}
