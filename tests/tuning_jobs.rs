//! What tuning jobs need: work that depends on a tunable, a variant as the reference, launches with their own macros,
//! and T1 files.

use serde_json::json;

use crate::support::scripted::SCRIPTED;
use crate::support::{Sandbox, row};

/// Takes `STEPS` steps in a launch. `FAULT` loses the last one.
const STEPPING: &str = "
__constant__ float gain[1];
__global__ void step(float* y, const float* x, const float*, int n) {
  int i = blockIdx.x * block_size_x + threadIdx.x;
  if (i >= n) return;
  float v = x[i];
  for (int s = FAULT; s < STEPS; s++) v = v * gain[0] + x[n - 1 - i];
  y[i] = v;
}";

#[test]
fn every_command_ranks_by_the_time_for_the_same_work() {
    let sandbox = Sandbox::new();
    let tune = "tune.STEPS = [1, 4, 8]\nwork = 'STEPS'\nbytes = 8000\nrates.cells = '50 * STEPS'\nbaseline = true";
    let device = "values = { limit_gbps = 0.11 }";
    sandbox.script(device, "flops = 1000\nbytes = 8000", tune, "100 + 5 * STEPS * STEPS");
    let (outcome, rows) = sandbox.run(&format!("{SCRIPTED} --budget 3"));
    outcome.exits(0).says("cells_per_s").says("work ×4").says("105.0 µs with the baseline, 45.00 µs with the winners");
    let times: Vec<_> =
        rows.iter().map(|row| (row["time_us"].as_f64().unwrap(), row["call_us"].as_f64().unwrap())).collect();
    assert_eq!(times, [(45.0, 180.0), (52.5, 420.0), (105.0, 105.0)]);
    let winner = &rows[0];
    assert_eq!(winner["speedup"], 105.0 / 45.0);
    assert_eq!([&winner["gflops"], &winner["gbps"]], [1000.0 / 45.0 / 1e3, 2000.0 / 45.0 / 1e3]);
    assert_eq!(winner["cells_per_s"], 200.0 / 180.0 * 1e6);
    sandbox.kernmark("best out").exits(0).says("k.STEPS-4");

    // Today's only variant has a longer launch than any earlier one, but does its work sooner.
    sandbox.write("old/timed.toml", sandbox.read("timed.toml")).write("old/k.cu", "");
    sandbox.script(device, "flops = 1000\nbytes = 8000", "work = 20", "600");
    let (_, rows) = sandbox.run(&format!("{SCRIPTED} --against old"));
    assert_eq!((&rows[0]["against"], &rows[0]["against_earlier_us"]), (&json!("faster"), &json!(45.0)));

    sandbox.script("", "", "work = 1000000", "1").kernmark(&format!("run {SCRIPTED}")).exits(2).says("multiple of");
    for (line, cause) in [
        ("objective = 'energy'", "no key for the objective"),
        ("rates.speed = '1 / time'", "can't use a measured value"),
        ("when = '0.0 / 0.0 > 1.0'", "compares a NaN"),
    ] {
        sandbox.script("", "", line, "1").kernmark(&format!("run {SCRIPTED}")).exits(2).says(cause);
    }
}

#[test]
fn a_t1_job_runs_as_it_is_and_as_its_kernel_file() {
    let vector = |name, access, fill, size| {
        json!({ "Name": name, "Type": "float", "MemoryType": "Vector", "AccessType": access, "FillType": fill,
                "FillValue": 0.5, "Size": size, "MemType": "Constant" })
    };
    let job = json!({
        "ConfigurationSpace": {
            "TuningParameters": [
                { "Name": "block_size_x", "Type": "int", "Values": "[32]" },
                { "Name": "STEPS", "Type": "int", "Values": "[i for i in range(1, 3)]" },
                { "Name": "FAULT", "Type": "int", "Values": "[1, 0]", "Default": 0 },
            ],
            "Conditions": [{ "Expression": "not FAULT or STEPS / 4 == 0.5", "Parameters": ["FAULT", "STEPS"] }],
        },
        "KernelSpecification": {
            "Language": "CUDA", "KernelName": "step", "KernelFile": "step.cu", "ProblemSize": 100,
            "CompilerOptions": ["-std=c++11"],
            "Arguments": [
                vector("y", "WriteOnly", "Constant", "ProblemSize[0]"),
                vector("x", "ReadOnly", "Random", "100"),
                vector("gain", "ReadOnly", "Constant", "1"),
                { "Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 100 },
            ],
        },
    });
    let sandbox = Sandbox::new();
    sandbox.write("jobs/step.cu", STEPPING);
    sandbox.write("jobs/job.json", format!("\u{feff}{job:#}").replace('\n', "\r\n"));
    let job = "jobs/job.json -p t1:changes_output=STEPS,work=STEPS";
    sandbox.write("jobs/job.toml", &sandbox.kernmark(&format!("problems {job} --kernel-file")).exits(0).stdout);

    let (outcome, rows) = sandbox.run(job);
    outcome.exits(1).says("its default variant is the reference (FAULT=0)");
    sandbox.kernmark("best out --export shipped --arch sm_90").exits(0).says("step.block_size_x-32");
    let (_, ported) = sandbox.run("jobs/job.toml");
    for (variant, status) in [("1.FAULT-0", "passed"), ("2.FAULT-0", "passed"), ("2.FAULT-1", "failed")] {
        let [own, ported] = [&rows, &ported].map(|rows| row(rows, &format!("step.block_size_x-32.STEPS-{variant}")));
        assert_eq!([&own["status"], &ported["status"]], [status; 2]);
        assert_eq!(own["problem"], ported["problem"]);
        assert_eq!(own["baseline"], variant == "1.FAULT-0");
    }
}

#[test]
fn a_written_reference_follows_a_tunable_or_leaves_the_variant_unchecked() {
    let file = |reference: &str| {
        format!(
            "[problem]\nop = 'step'\ndims.n = 100\ntensors.x = {{ type = 'f32', shape = ['n'] }}\n\
             tensors.y = {{ type = 'f32', shape = ['n'], access = 'write' }}\n\
             [reference]\nsource = 'reference.cu'\nentry = 'reference'\ngrid = ['n']\nblock = [1]\n{reference}\n\
             [[kernel]]\nsource = 'step.cu'\nentry = 'step'\nargs = ['y', 'x', 'x', 'n']\ngrid = [4]\nblock = [32]\n\
             constants.gain = 100.0\ndefines = {{ block_size_x = 32, FAULT = 0 }}\n\
             tune.STEPS = [3, 1, 2]\nchanges_output = ['STEPS']"
        )
    };
    let reference = "__global__ void reference(double* y, const float* x, int n, int STEPS) {
        int i = blockIdx.x;
        double v = x[i];
        for (int s = 0; s < STEPS; s++) v = v * 100 + x[n - 1 - i];
        y[i] = v;
    }";
    let sandbox = Sandbox::new();
    sandbox.write("step.cu", STEPPING).write("reference.cu", reference);
    let (outcome, rows) = sandbox.write("k.toml", file("default.STEPS = 1\nwhen = 'STEPS != 2'")).run("k.toml");
    outcome.exits(0).says("the reference doesn't fit them: needs `STEPS != 2`");
    for (steps, status, rule) in [(1, "passed", Some("noise")), (2, "unchecked", None), (3, "passed", Some("noise"))] {
        let row = row(&rows, &format!("step.STEPS-{steps}"));
        assert_eq!((row["status"].as_str(), row["rule"].as_str()), (Some(status), rule));
    }
    let (outcome, rows) = sandbox.write("k.toml", file("let.STEPS = 1")).run("k.toml");
    outcome.says("it doesn't take `STEPS`");
    assert!(rows.iter().all(|row| row["status"] == "unchecked"));
}

#[test]
fn each_launch_is_compiled_with_its_own_macros() {
    let source = "__constant__ int offset;
        __global__ void add(int* y) { y[blockIdx.x * BLOCK + threadIdx.x] += AMOUNT + offset; }
        __global__ void other() { static_assert(ONLY_HERE, \"\"); }";
    let launch = "[[kernel.launch]]\nentry = 'add'\ngrid = ['64 / BLOCK']\nblock = ['BLOCK']";
    let file = format!(
        "[problem]\nop = 'add'\ntensors.y = {{ type = 'i32', shape = [64], access = 'read-write', integers = [0, 99] }}\n\
         [reference]\nsource = 'k.cu'\nentry = 'add'\ngrid = [1]\nblock = [64]\nconstants.offset = 200\n\
         defines = {{ BLOCK = 64, AMOUNT = 33, ONLY_HERE = 1 }}\n\
         [[kernel]]\nname = 'k'\nsource = 'k.cu'\nconstants.offset = 100\nwhen = 'first_BLOCK <= add_BLOCK'\n\
         {launch}\nname = 'first'\ntune.BLOCK = [16, 64]\ndefines.AMOUNT = 1\n\
         {launch}\ntune.BLOCK = [32, 64]\ndefines.AMOUNT = 'BLOCK'"
    );
    let sandbox = Sandbox::new();
    let (_, rows) = sandbox.write("k.cu", source).write("k.toml", &file).run("k.toml --keep kept");
    for (first, second, status) in [(16, 32, "passed"), (16, 64, "failed"), (64, 64, "failed")] {
        assert_eq!(row(&rows, &format!("k.first_BLOCK-{first}.add_BLOCK-{second}"))["status"], status);
    }
    let kept = format!("kept/{}/k.first_BLOCK-16.add_BLOCK-32.2.cu", rows[0]["problem"].as_str().unwrap());
    assert!(sandbox.read(&kept).contains("#define AMOUNT 32"));

    for (old, new, cause) in [
        ("name = 'first'", "", "give each launch a `name`"),
        ("name = 'k'", "name = 'k'\ndefault.add_BLOCK = 8", "one of the values"),
        ("name = 'k'", "name = 'k'\nchanges_output = ['add_BLOK']", "did you mean `add_BLOCK`"),
        ("name = 'k'", "name = 'k'\nreference = true", "only one"),
    ] {
        sandbox.write("k.toml", file.replace(old, new)).kernmark("run k.toml").exits(2).says(cause);
    }
}

#[test]
fn a_launcher_has_its_own_macros_too() {
    let source = "__global__ void add(int* y) { y[blockIdx.x * BLOCK + threadIdx.x] += AMOUNT; }
        void go(int* y) { add<<<64 / BLOCK, BLOCK>>>(y); }";
    let file = "[problem]\nop = 'add'\ntensors.y = { type = 'i32', shape = [64], access = 'read-write', integers = [0, 9] }\n\
        [reference]\nsource = 'k.cu'\nentry = 'add'\ngrid = [1]\nblock = [64]\ndefines = { BLOCK = 64, AMOUNT = 3 }\n\
        [[kernel]]\nname = 'k'\nsource = 'k.cu'\n\
        [[kernel.launch]]\nlauncher = 'go'\ntune.BLOCK = [16]\ndefines.AMOUNT = 1\n\
        [[kernel.launch]]\nentry = 'add'\ngrid = [2]\nblock = [32]\ndefines = { BLOCK = 32, AMOUNT = 2 }";
    let sandbox = Sandbox::new();
    let (outcome, rows) = sandbox.write("k.cu", source).write("k.toml", file).run("k.toml --set go_BLOCK=8");
    outcome.exits(0);
    assert_eq!(row(&rows, "k.go_BLOCK-8")["status"], "passed");
}

#[test]
fn a_faulty_variant_as_the_reference_is_named() {
    let source = "__global__ void k(float* y, const float* x, int FAULT) {
        if (FAULT == 2) __trap();
        y[threadIdx.x] = FAULT ? NAN : x[threadIdx.x];
    }";
    let file = "[problem]\nop = 'copy'\ntensors.x = { type = 'f32', shape = [32] }\n\
        tensors.y = { type = 'f32', shape = [32], access = 'write' }\n\
        [[kernel]]\nsource = 'k.cu'\nentry = 'k'\ngrid = [1]\nblock = [32]\nreference = true\ntune.FAULT =";
    let sandbox = Sandbox::new();
    let (outcome, rows) = sandbox.write("k.cu", source).write("k.toml", format!("{file} [1, 0]")).run("k.toml");
    outcome.exits(1).says("the variant k.FAULT-1, and may itself be wrong").says("only NaNs");
    assert_eq!(row(&rows, "k.FAULT-1")["status"], "unchecked");
    let (outcome, _) = sandbox.write("k.toml", format!("{file} [2, 0]")).run("k.toml");
    outcome.exits(2).says("the reference crashed").says("the reference is the variant k.FAULT-2");
}
