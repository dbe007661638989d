//! Host functions that launch kernels: the gallery's, the examples', and what nvcc makes of them.

use serde_json::Value as Json;

use crate::support::{Outcome, Sandbox, json_lines, repository, row, statuses};

const RIGHT: [&str; 5] = ["default-stream", "side-stream", "short-lived-stream", "synchronizes", "keeps-memory"];

fn quoted(path: &str) -> String {
    shlex::try_quote(&repository(path)).unwrap().into()
}

fn gallery(options: &str) -> Vec<Json> {
    let (outcome, rows) = Sandbox::new().run(&format!("{} {options}", quoted("tests/gallery/launchers.toml")));
    outcome.exits(1);
    rows
}

#[test]
fn each_launcher_of_the_gallery_passes_or_gets_its_own_failure() {
    let rows = gallery("--syncs 2");
    for launcher in RIGHT {
        let row = row(&rows, launcher);
        assert!(row["status"] == "passed" && row["host_us"].as_f64().is_some(), "{row:#}");
        assert!(row["kernel_shares"].as_str().unwrap().contains("twice "), "{row:#}");
    }
    assert!(row(&rows, "side-stream")["kernel_shares"].as_str().unwrap().contains("nothing "));
    for (launcher, words) in [
        ("leaks", "leaks device memory: each call allocates 1.0 KiB"),
        ("too-many-threads", "a call or a launch in the launcher has failed: invalid"),
        ("too-much-shared", "a call or a launch in the launcher has failed: invalid"),
        ("uninitialised", "gives NaN"),
        ("throws", "the launcher has thrown an exception: n is too small"),
    ] {
        let row = row(&rows, launcher);
        assert!(row["status"] == "failed" && row["reason"].as_str().unwrap().contains(words), "{row:#}");
    }
    let racy = row(&rows, "racy");
    assert!(
        racy["status"] == "skipped" || racy["reason"].as_str().unwrap().contains("`tile` at launchers.cu"),
        "{racy:#}"
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU, and nvcc"]
fn on_a_gpu_no_launcher_hides_its_work_from_either_timer() {
    // The kernel waits for 600,000 cycles, and no GPU runs at 3 GHz.
    const LEAST_US: f64 = 200.0;
    for timer in ["cupti", "events"] {
        let rows = gallery(&format!("--device cuda:0 --timer {timer}"));
        for launcher in RIGHT {
            let row = row(&rows, launcher);
            assert!(row["time_us"].as_f64().unwrap() > LEAST_US && row["timer"] == timer, "{row:#}");
            assert_eq!(row["ungated"] == 1, launcher == "synchronizes", "{row:#}");
        }
    }
}

#[test]
fn the_examples_run_as_they_are() {
    let sandbox = Sandbox::new();
    let (outcome, rows) =
        sandbox.run(&format!("{} --set BLOCK=64 --syncs 1", quoted("examples/launchers/layernorm.toml")));
    outcome.exits(0);
    assert_eq!(statuses(&rows), ["passed"; 3]);
    let baselines: Vec<_> = rows.iter().filter(|row| row["baseline"] == true).map(|row| &row["solution"]).collect();
    assert_eq!(baselines, ["layernorm_two_passes.block_size-128"]);

    let (outcome, rows) = sandbox.run(&format!("{} --syncs 1", quoted("examples/launchers/reduce.toml")));
    outcome.exits(0);
    assert_eq!(row(&rows, "sum_atomic.per_unit-2")["status"], "passed");
}

#[track_caller]
fn built(outcome: &Outcome) -> Vec<String> {
    let rows = json_lines(&outcome.exits(0).stdout)
        .into_iter()
        .filter(|row| row["problem"].is_string() && row["status"] == "built");
    rows.map(|row| row["solution"].as_str().unwrap().into()).collect()
}

#[test]
#[ignore = "needs nvcc and NVRTC, and CUTLASS's headers in $CUTLASS_INCLUDE"]
fn with_nvcc_the_examples_build() {
    let sandbox = Sandbox::new();
    let cutlass = std::env::var("CUTLASS_INCLUDE").unwrap();
    let build = |arguments: String| {
        built(&Outcome::of(sandbox.command(&format!("build --arch sm_90 --json {arguments}")).env("CPATH", &cutlass)))
    };
    let layernorm =
        build(format!("{} --set BLOCK=64 --set block_size=128", quoted("examples/launchers/layernorm.toml")));
    assert_eq!(layernorm, ["reference", "layernorm_two_passes.block_size-128", "layernorm_fused.BLOCK-64"]);
    assert_eq!(build(format!("{} --only sum_cub", quoted("examples/launchers/reduce.toml"))), ["reference", "sum_cub"]);
    let variant = "cutlass.TILE_M-128.TILE_N-128.TILE_K-32.STAGES-3";
    let gemm = "gemm:m=256,n=256,k=256,type=f16,trans_a=T";
    assert_eq!(
        build(format!("{gemm} -k {} --only {variant}", quoted("examples/launchers/cutlass_gemm.toml"))),
        ["reference", variant]
    );
}

const ONE_LAUNCHER: &str = "[problem]\nop = 'fill'\ntensors.y = { type = 'f32', shape = [1], access = 'write' }\n\
                            [[kernel]]\nsource = 'my files, 2/fill.cu'\nlauncher = 'fill'\n";

#[test]
#[ignore = "needs nvcc and NVRTC"]
fn with_nvcc_a_changed_header_is_compiled_again_and_main_needs_no_other_file() {
    let sandbox = Sandbox::new();
    let source = "#include \"value.h\"\n__global__ void set(float* y) { *y = VALUE; }\n\
                  void fill(float* y) { set<<<1, 1>>>(y); }\nint elsewhere();\nint main() { return elsewhere(); }";
    sandbox
        .write("fill.toml", ONE_LAUNCHER)
        .write("my files, 2/fill.cu", source)
        .write("my files, 2/value.h", "#define VALUE 1");
    assert_eq!(built(&sandbox.kernmark("build fill.toml --arch sm_90 --json")), ["fill"]);
    sandbox.write("my files, 2/value.h", "#define VALUE unknown");
    sandbox.kernmark("build fill.toml --arch sm_90").exits(1).says("fill.cu(2): error").says("unknown");
}

#[test]
#[ignore = "needs NVRTC and ROCm's hiprtc"]
fn with_nvrtc_host_code_is_left_out_or_the_error_names_the_other_compiler() {
    let sandbox = Sandbox::new();
    let kernel = ONE_LAUNCHER.replace("launcher = 'fill'", "entry = 'set'\ngrid = [1]\nblock = [1]");
    let source = "__global__ void set(float* y) { *y = 1; }\nvoid set(float* y, int) { set<<<1, 1>>>(y); }\n";
    sandbox.write("fill.toml", kernel);
    for arch in ["sm_90", "gfx942"] {
        sandbox.write("my files, 2/fill.cu", source);
        assert_eq!(built(&sandbox.kernmark(&format!("build fill.toml --arch {arch} --json"))), ["set"]);
        let with_reference =
            "#include <math.h>\n__global__ void set(float* y) { *y = 1; }\nvoid set_cpu(double* y) { *y = exp(0.0); }";
        sandbox.write("my files, 2/fill.cu", with_reference);
        assert_eq!(built(&sandbox.kernmark(&format!("build fill.toml --arch {arch} --json"))), ["set"]);
        sandbox.write("my files, 2/fill.cu", format!("#include <filesystem>\n{source}"));
        sandbox.kernmark(&format!("build fill.toml --arch {arch}")).exits(1).says("set compiler = \"nvcc\"");
    }
}
