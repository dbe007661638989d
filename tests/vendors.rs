//! The vendors' libraries, drivers and architectures, with the mocks of `tests/mocks`.

use std::process::Command;

use serde_json::Value as Json;

use crate::support::doubling::{LAUNCH, TWICE};
use crate::support::{Outcome, Sandbox, json_lines, repository, row};

/// `CUDA_ERROR_STUB_LIBRARY`.
const STUB: &str = "-DINIT=34";
/// Their kernels do nothing, so nothing can be checked.
const UNCHECKED: &str = "--device auto --once --without reference --without memory -p jsonl --out out";

/// A machine whose `$CUDA_HOME` is `cuda`, and whose `$LD_LIBRARY_PATH` is `stubs`, `other` and `driver`.
struct Machine(Sandbox);

impl Machine {
    /// `gpu` has the macros of `driver.cpp`.
    fn new(gpu: &str) -> Self {
        let machine = Self(Sandbox::doubling(LAUNCH, TWICE));
        machine.install("driver/libcuda.so.1", "driver.cpp", gpu);
        machine.install("cuda/lib/libnvrtc.so.13", "nvrtc.cpp", "-DARCHS=75,87,90,100,110");
        machine
    }

    fn install(&self, file: &str, source: &str, options: &str) {
        self.0.write(file, "");
        let soname = format!("-Wl,-soname,{}", file.rsplit('/').next().unwrap());
        let mut compiler = Command::new("c++");
        compiler.current_dir(self.0.path("")).args(["-shared", "-fPIC", &soname, "-o", file]);
        compiler.arg(repository(&format!("tests/mocks/{source}"))).args(options.split_whitespace());
        Outcome::of(&mut compiler).exits(0);
    }

    fn install_library(&self, file: &str, kind: &str, version: u32) {
        self.install(file, "libraries.cpp", &format!("-D{kind} -DVERSION={version}"));
    }

    /// cuSPARSE and the nvJitLink of CUDA `major`, to which it is linked.
    fn install_cusparse(&self, folder: &str, major: u32, version: u32) {
        let linker = format!("{folder}/libnvJitLink.so.{major}");
        self.install_library(&linker, "NVJITLINK", version);
        self.install_library(&format!("{folder}/libcusparse.so.12"), &format!("CUSPARSE {linker}"), version);
    }

    fn kernmark(&self, line: &str) -> Outcome {
        let folders = ["stubs", "other", "driver"].map(|folder| self.0.path(folder));
        let mut command = self.0.command(line);
        command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap()).env("CUDA_HOME", self.0.path("cuda"));
        for variable in ["CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"] {
            command.env_remove(variable);
        }
        // Mock binaries and ceilings stay out of the cache that the tests share.
        Outcome::of(command.env("KERNMARK_CACHE", self.0.path("cache")))
    }

    fn gpu(&self) -> Json {
        let gpu = json_lines(&self.kernmark("devices --json").exits(0).stdout).remove(0);
        assert_eq!(gpu["name"], "Mock GPU");
        gpu
    }

    /// Runs a library's baseline, and gives the version in its row.
    fn run_baseline(&self, library: &str, problem: &str) -> (Outcome, Json) {
        let _ = std::fs::remove_dir_all(self.0.path("out"));
        let outcome = self.kernmark(&format!("run {problem} --only {library}.default {UNCHECKED}"));
        outcome.exits(0);
        let rows = self.0.json_lines("out/results.jsonl");
        (outcome, row(&rows, &format!("{library}.default"))["solution_values"][format!("{library}_version")].clone())
    }
}

#[test]
fn the_chosen_cublaslt_runs_and_is_recorded() {
    let machine = Machine::new("");
    machine.install_library("cuda/lib/libcublasLt.so.12", "CUBLASLT", 120901);
    machine.install_library("other/libcublasLt.so.13", "CUBLASLT", 130100);
    machine.install_library("other/libcublasLt.so", "CUBLASLT", 130100);
    let (outcome, version) = machine.run_baseline("cublaslt", "gemm:m=8,n=8,k=8");
    assert!(!outcome.says("cublasLtMatmul of 120901").stderr.contains("130100"));
    assert_eq!(version, "12.9.1");
}

#[test]
fn cublas_gets_the_groups_that_have_rows_and_cublaslt_the_scales_that_it_has() {
    let machine = Machine::new("");
    machine.install_library("cuda/lib/libcublasLt.so.13", "CUBLASLT", 130100);
    machine.install_library("cuda/lib/libcublas.so.13", "CUBLAS", 130100);
    let (outcome, version) = machine.run_baseline("cublas", "grouped_gemm:rows=3+0+5,n=8,k=16");
    outcome
        .says("10 8x3x16 ld 16 16 8, types 14 14, 1 0 at 0 0 0; 10 8x5x16 ld 16 16 8, types 14 14, 1 0 at 512 96 48;");
    assert_eq!(version, "13.1.0");

    let scaled =
        ["m=4,scale_layout=row", "m=3", "m=4,scaling=mx"].map(|keys| format!("block_scaled_gemm:n=8,k=32,{keys}"));
    let grouped = "grouped_gemm:rows=3,n=7,k=16,type=f16,out=f32,b_layout=kn";
    std::fs::remove_dir_all(machine.0.path("out")).unwrap();
    // The mock driver can't run the kernel for Hopper, which needs tensor maps.
    let outcome = machine.kernmark(&format!("run {} {grouped} -k *-tiled {UNCHECKED}", scaled.join(" ")));
    outcome.exits(0).says("scale modes 5 and 4").says("multiples of 4").says("need sm_100 or later");
    outcome.says("00 7x3x16 ld 7 16 7, types 2 0, 1 0");
    let rows = machine.0.json_lines("out/results.jsonl");
    let baselines: Vec<_> = rows.iter().filter(|row| row["baseline"] == true).map(|row| &row["solution"]).collect();
    assert_eq!(baselines, ["cublaslt.default", "cublas.loop"]);
    assert_eq!(rows.chunk_by(|a, b| a["problem"] == b["problem"]).count(), 4);
}

#[test]
fn the_chosen_cusparse_runs_with_its_own_linker_and_is_recorded() {
    let machine = Machine::new("");
    machine.install_cusparse("cuda/lib", 13, 12603);
    machine.install_cusparse("other", 13, 12701);
    machine.install_library("other/libcusparse.so", "CUSPARSE", 12701);
    let (outcome, version) = machine.run_baseline("cusparse", "spmv:matrix=laplace2d,size=3");
    assert!(!outcome.says("cusparseSpMV of 12603").says("nvJitLinkComplete of 12603").stderr.contains("12701"));
    assert_eq!(version, "12.6.3");
}

#[test]
fn a_cusparse_that_is_too_new_for_the_driver_is_passed_over_although_its_name_is_the_same() {
    let machine = Machine::new("-DVERSION=12080");
    machine.install("cuda/lib/libnvrtc.so.12", "nvrtc.cpp", "-DARCHS=90");
    machine.install_cusparse("cuda/lib", 13, 12603);
    machine.install_cusparse("other", 12, 12508);
    let (outcome, version) = machine.run_baseline("cusparse", "spmv:matrix=laplace2d,size=3");
    outcome.says("cusparseSpMV of 12508");
    assert_eq!(version, "12.5.8");
    // Later releases aren't linked to the nvJitLink beside them.
    machine.install_library("cuda/lib/libcusparse.so.12", "CUSPARSE", 12908);
    assert_eq!(machine.run_baseline("cusparse", "spmv:matrix=laplace2d,size=3").1, "12.5.8");
}

#[test]
fn the_chosen_cudnn_runs_with_its_own_parts_and_is_recorded() {
    let machine = Machine::new("");
    machine.install_library("cuda/lib/libcublasLt.so.13", "CUBLASLT", 130100);
    for (folder, version) in [("cuda/lib", 91002), ("other", 91900)] {
        machine.install_library(&format!("{folder}/libcudnn.so.9"), "CUDNN", version);
        machine.install_library(&format!("{folder}/libcudnn_graph.so.9"), "CUDNN_GRAPH", version);
    }
    machine.install_library("other/libcudnn.so", "CUDNN", 91900);
    let (outcome, version) = machine.run_baseline("cudnn", "conv:n=1,c=4,k=4,h=4,w=4,filter=3");
    assert!(!outcome.says("execute of 91002").stderr.contains("91900"));
    assert_eq!(version, "9.10.2");
}

#[test]
fn the_toolkits_stub_hides_no_gpu_under_either_name() {
    let machine = Machine::new("");
    for stub in ["stubs/libcuda.so", "stubs/libcuda.so.1"] {
        machine.install(stub, "driver.cpp", STUB);
        assert_eq!(machine.gpu()["id"], "cuda:0");
    }
    machine.kernmark(&format!("run copy:n=64 --only memcpy.default {UNCHECKED}")).exits(0).says("Mock GPU");
}

#[test]
fn auto_is_an_error_where_the_driver_does_not_start() {
    // CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, and a code that no driver has yet.
    for code in [803, 987] {
        let outcome = Machine::new(&format!("-DINIT={code}")).kernmark("run twice.toml --device auto");
        outcome.exits(3).says(&format!("error {code} from cuInit")).says("--device cpu");
    }
    Machine::new("-DVERSION=11080").kernmark("run twice.toml --device auto").exits(3).says("needs 12 or later");
}

#[test]
fn a_v100_gets_the_libraries_of_cuda_12_from_a_cuda_13_driver() {
    let machine = Machine::new("-DSM=70");
    machine.install("other/libnvrtc.so.12", "nvrtc.cpp", "-DARCHS=70,75,90");
    assert_eq!(machine.gpu()["values"]["compiler"], "libnvrtc.so.12");
    machine.kernmark("build --arch sm_70 twice.toml").exits(0).says("sm_70 with libnvrtc.so.12");
    machine.install_library("cuda/lib/libcublasLt.so.13", "CUBLASLT", 130100);
    machine.install_library("other/libcublasLt.so.12", "CUBLASLT", 120901);
    assert_eq!(machine.run_baseline("cublaslt", "gemm:m=8,n=8,k=8").1, "12.9.1");
}

#[test]
fn an_nvrtc_that_is_older_than_the_gpu_is_passed_over_or_named() {
    let machine = Machine::new("-DSM=999");
    machine.kernmark("run twice.toml --device auto").exits(3).says("can't compile for this GPU (sm_999)");
    machine.install("other/libnvrtc.so.12", "nvrtc.cpp", "-DARCHS=999");
    assert_eq!(machine.gpu()["values"]["compiler"], "libnvrtc.so.12");
}

#[test]
fn only_a_discrete_gpus_memory_figures_limit_its_times() {
    let limit = |gpu| Machine::new(gpu).gpu()["values"]["limit_gbps"].as_f64();
    assert_eq!(limit("-DMEMORY_KHZ=2000000 -DBUS_BITS=4096"), Some(2048.0));
    // These make 41.6 GB/s, where an AGX Orin has 204.8.
    assert_eq!(limit("-DSM=87 -DINTEGRATED=1 -DMEMORY_KHZ=1300000 -DBUS_BITS=128"), None);
    assert_eq!(limit("-DSM=110 -DINTEGRATED=1 -DMEMORY_KHZ=0 -DBUS_BITS=0"), None);
    assert_eq!(limit("-DMEMORY_KHZ=0"), None);
}

#[test]
fn a_binary_that_does_not_tell_its_parameters_is_named() {
    let machine = Machine::new("");
    let warning = "twice: the binary doesn't tell this kernel's parameters, so `args` isn't checked";
    machine.kernmark("build --arch sm_90 twice.toml").says(warning);
    machine.kernmark(&format!("run twice.toml {UNCHECKED}")).says(warning);
}

#[test]
#[ignore = "needs ROCm's libamdhip64"]
fn with_rocm_a_rocblas_that_needs_another_runtime_is_passed_over() {
    let machine = Machine::new("");
    machine.install_library("elsewhere/libamdhip64.so.99", "ROCM", 99);
    machine.install_library("rocm/lib/librocblas.so.9", "ROCM -Wl,--no-as-needed elsewhere/libamdhip64.so.99", 9);
    machine.install_library("rocm/lib/librocblas.so.8", "ROCM", 8);
    let mut doctor = machine.0.command("doctor --device cpu");
    let real = std::env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into());
    Outcome::of(doctor.env("ROCM_PATH", machine.0.path("rocm")).env("HIP_PATH", real)).says("rocm/lib/librocblas.so.8");
}
