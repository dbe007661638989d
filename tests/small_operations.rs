//! The stock copy, reduction and softmax pass at awkward sizes, and their checks catch kernels that cut corners.

use std::collections::BTreeSet;

use crate::support::{Sandbox, json_lines, repository, row};

/// The families that passed on each problem, joined by spaces. Nothing may fail.
fn passing(arguments: &str) -> Vec<String> {
    let (outcome, rows) = Sandbox::new().run(&format!("{arguments} --syncs 1 --cache warm -p memory:strict=true"));
    outcome.exits(0);
    let families = |rows: &[serde_json::Value]| {
        let passed = rows.iter().filter(|row| row["status"] == "passed");
        Vec::from_iter(passed.map(|row| row["family"].as_str().unwrap()).collect::<BTreeSet<_>>()).join(" ")
    };
    rows.chunk_by(|a, b| a["problem"] == b["problem"]).map(families).collect()
}

#[test]
fn copies_pass_beside_their_baseline() {
    assert_eq!(
        passing("copy:n=3 copy:n=4099 copy:n=9007,type=f16 --set THREADS=128 --set PACKS=2"),
        ["copy memcpy"; 3]
    );
}

#[test]
fn sums_pass_whether_rows_share_a_block_or_blocks_share_a_row() {
    let problems = "reduce:rows=19,cols=1,type=bf16 reduce:rows=5,cols=1101,type=bf16 reduce:rows=3,cols=70001 \
                    reduce:n=1048583";
    assert_eq!(passing(&format!("{problems} --set PACKS=4 --set BLOCKS=8")), ["reduce"; 4]);
}

#[test]
fn softmaxes_pass_wherever_the_row_waits() {
    let problems = "softmax:rows=11,cols=3,type=f16 softmax:rows=5,cols=1001,type=f16 \
                    softmax:rows=3,cols=8199,type=f16 softmax:rows=2,cols=140001,type=f16";
    let expected =
        ["softmax-registers", "softmax-registers", "softmax-registers softmax-shared softmax-split", "softmax-split"];
    assert_eq!(passing(&format!("{problems} --set PACKS=2 --set THREADS=256")), expected);
}

#[test]
fn softmaxes_pass_on_masked_rows() {
    // Over half of these round to minus infinity, and the rest are far below zero.
    let arguments = "softmax:rows=3,cols=8199,type=f16 --init x=-66000..-65200 --set PACKS=2 --set THREADS=256";
    assert_eq!(passing(arguments), ["softmax-registers softmax-shared softmax-split"]);
}

const LAZY: &str = "
    __global__ void sum(float* y, const float* x, km::i64 cols) {
      float sum = 0;
      for (km::i64 i = 0; i < cols; ++i) sum += x[i];
      *y = sum;
    }
    __global__ void softmax(float* y, const float* x, km::i64 cols, km::i64 subtracts) {
      float largest = 0, sum = 0;
      for (km::i64 i = 0; i < cols * subtracts; ++i) largest = fmaxf(largest, x[i]);
      for (km::i64 i = 0; i < cols; ++i) sum += expf(x[i] - largest);
      for (km::i64 i = 0; i < cols; ++i) y[i] = expf(x[i] - largest) / sum;
    }";

#[test]
fn a_lost_term_of_a_long_sum_and_a_softmax_without_its_maximum_fail() {
    for (problem, op, entry, args) in [
        ("reduce:n=5000000", "reduce", "sum", "'cols - LAZY'"),
        ("softmax:cols=100", "softmax", "softmax", "'cols', '1 - LAZY'"),
    ] {
        let sandbox = Sandbox::new();
        let table = format!("op = '{op}'\nentry = '{entry}'\nargs = ['y', 'x', {args}]\ntune.LAZY = [0, 1]");
        let file = format!("[[kernel]]\nname = 'mine'\nsource = 'lazy.cu'\ngrid = [1]\nblock = [1]\n{table}");
        sandbox.write("lazy.cu", LAZY).write("lazy.toml", file);
        let (_, rows) = sandbox.run(&format!("{problem} -k lazy.toml --syncs 1 --cache warm --seed 1"));
        assert_eq!(["mine.LAZY-0", "mine.LAZY-1"].map(|name| &row(&rows, name)["status"]), ["passed", "failed"]);
    }
}

#[test]
fn a_problem_of_ones_own_gets_nothing_of_the_stock_operation_with_its_name() {
    let sandbox = Sandbox::new();
    let own = std::fs::read_to_string(repository("examples/softmax/softmax.toml")).unwrap().replace("64, 4096", "2");
    let own = own.replace("source = \"", &format!("source = \"{}", repository("examples/softmax/")));
    sandbox.write("softmax.toml", &own).write("copy.toml", own.replace("op = \"softmax\"", "op = \"copy\""));
    let stock = "softmax:cols=3,type=f16 --set PACKS=2";
    let (outcome, rows) = sandbox.run(&format!("softmax.toml copy.toml {stock} --set THREADS=32 --set ROWS=1 --once"));
    outcome.exits(0);
    let of_own: Vec<_> = rows.iter().filter(|row| row["dims"]["cols"] == 1000).collect();
    assert!(of_own.len() == 2 && of_own.iter().all(|row| row["family"] == "softmax" && row["rule"] == "noise"));
}

#[test]
fn problems_have_keys_and_bytes_and_bad_ones_are_refused() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.kernmark("problems copy:n=10,type=half reduce:n=10,type=bf16 softmax:rows=2,cols=5 --json");
    let problems = json_lines(&outcome.exits(0).stdout);
    let read: Vec<_> = problems.iter().map(|problem| format!("{} {}", problem["key"], problem["bytes"])).collect();
    assert_eq!(read, [r#""copy-f16-10" 40"#, r#""reduce-bf16-1x10" 24"#, r#""softmax-f32-2x5" 80"#]);
    for (problem, cause) in [
        ("copy:type=f16", "`n` needs a value"),
        ("reduce:rows=0,cols=1", "`rows` is 0"),
        ("softmax:cols=4,type=int8", "use f32, f16 or bf16"),
        ("softmax:rows=1e15,cols=1e15", "over 2^56 bytes"),
    ] {
        sandbox.kernmark(&format!("problems {problem}")).exits(2).says(cause);
    }
}
