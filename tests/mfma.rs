//! The stock kernel for AMD's matrix cores, on the CPU, with `mfma/model.h` in place of the instructions.

use crate::gemm::AWKWARD;
use crate::support::{Sandbox, repository, statuses};

/// A sandbox with the stock file, in which the CPU is taken for `arch`.
fn modelling(arch: &str) -> Sandbox {
    let [model, source, file] =
        ["tests/mfma/model.h", "kernels/gemm/mfma.cu", "kernels/gemm/mfma.toml"].map(repository);
    let sandbox = Sandbox::new();
    sandbox.write("mfma.cu", format!("#define __{arch}__\n#include \"{model}\"\n#include \"{source}\"\n"));
    sandbox.write("mfma.toml", std::fs::read(file).unwrap());
    sandbox.edit("mfma.toml", "\"gemm-mfma", "\"modelled");
    sandbox.edit("mfma.toml", &format!("\"{arch}\""), "\"cpu\"").edit("mfma.toml", "device.arch", &format!("'{arch}'"));
    sandbox
}

#[track_caller]
fn assert_status(sandbox: &Sandbox, variant: &str, problems: &[String], status: &str) {
    let inputs: Vec<_> = problems.iter().map(|keys| format!("gemm:{keys}")).collect();
    let options = "--device cpu -k mfma.toml --without cpu-gemm --once --seed 1";
    let (_, rows) = sandbox.run(&format!("{} {options} --only modelled{variant}", inputs.join(" ")));
    assert_eq!(statuses(&rows), vec![status; problems.len()], "{rows:#?}");
}

#[test]
fn each_instruction_of_gfx90a_gets_its_operands() {
    let problems = ["f64", "f32,trans_a=T,trans_b=T", "int8"].map(|keys| format!("{AWKWARD},type={keys}"));
    assert_status(&modelling("gfx90a"), ".TILE_M-64.TILE_N-64.STEP_BYTES-64", &problems, "passed");
}

#[test]
fn each_instruction_of_gfx942_gets_its_operands() {
    let types = ["tf32", "f16", "int8", "e5m2fnuz,b_type=e4m3fnuz,scale_a=m,bias=n"];
    let problems = types.map(|keys| format!("{AWKWARD},type={keys}"));
    assert_status(&modelling("gfx942"), ".TILE_M-128.TILE_N-64.STEP_BYTES-128", &problems, "passed");
}

#[test]
fn the_largest_tile_takes_whole_steps_unaligned_matrices_and_an_empty_sum() {
    let problems = ["m=264,n=136,k=136", "m=259,n=131,k=67", "m=8,n=8,k=0,beta=2"];
    let problems = problems.map(|keys| format!("{keys},type=bf16,out_type=f32"));
    let sandbox = modelling("gfx942");
    // The tile fits AMD's limit and not the emulator's, which doesn't count plain thread-local arrays.
    sandbox.edit(
        "mfma.cu",
        "#define __gfx942__",
        "#undef __shared__\n#define __shared__ thread_local\n#define __gfx942__",
    );
    assert_status(&sandbox, ".TILE_M-256.TILE_N-128.STEP_BYTES-128", &problems, "passed");
}

#[test]
fn flushed_subnormals_need_the_precision_that_is_declared_for_them() {
    let (sandbox, variant) = (modelling("gfx90a"), "-flushing.TILE_M-64.TILE_N-64.STEP_BYTES-64");
    let problems = ["m=512,n=64,k=64,type=f16,out_type=f32".into()];
    assert_status(&sandbox, variant, &problems, "passed");
    assert_status(sandbox.edit("mfma.toml", "precision =", "#"), variant, &problems, "failed");
}
