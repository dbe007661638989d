//! The stock SpMV and SpMM kernels agree with the reference, which is right itself and tells wrong kernels from them.

use std::collections::BTreeSet;
use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value as Json, json};

use crate::support::{Sandbox, json_lines, repository, row};

const PORTABLE: [&str; 5] = ["csr-scalar", "csr-vector", "csr-balanced", "coo-atomic", "ell"];

/// Not square, with empty rows at both ends and in a long run, and rows that end around a tile's end or span several.
fn awkward(field: &str) -> String {
    let lengths = [0, 447, 1, 1500, 0, 33, 32, 64, 65, 700, 3].into_iter().chain([0; 30]).chain([5, 900, 0]);
    let places = lengths.zip(1..).flat_map(|(length, row)| (0..length).map(move |k| (row, (k * 7 + row) % 1501 + 1)));
    let value = |row: u32, column: u32| f64::from(row * column).sin();
    let imaginary = |row, column| if field == "complex" { value(row + 1, column).to_string() } else { String::new() };
    let lines: Vec<_> = places.map(|(i, j)| format!("{i} {j} {} {}\n", value(i, j), imaginary(i, j))).collect();
    format!("%%MatrixMarket matrix coordinate {field} general\n44 1501 {}\n{}", lines.len(), lines.concat())
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("real.mtx", awkward("real")).write("complex.mtx", awkward("complex"));
    sandbox.write("empty.mtx", "%%MatrixMarket matrix coordinate real general\n1000 3 0\n");
    sandbox
}

/// Nothing fails, and these families pass on each problem.
#[track_caller]
fn assert_pass(sandbox: &Sandbox, arguments: &str, families: &[&str]) -> Vec<Json> {
    let (outcome, rows) = sandbox.run(&format!("{arguments} --syncs 2 -p memory:strict=true"));
    outcome.exits(0);
    for rows in rows.chunk_by(|a, b| a["problem"] == b["problem"]) {
        let passed = rows.iter().filter(|row| row["status"] == "passed").filter_map(|row| row["family"].as_str());
        let passed: Vec<_> = passed.collect();
        assert!(families.iter().all(|family| passed.iter().any(|name| name.ends_with(family))), "{rows:#?}");
    }
    rows
}

#[test]
fn spmv_passes_on_awkward_regular_and_empty_matrices() {
    assert_pass(&sandbox(), "real.mtx empty.mtx spmv:matrix=laplace3d,size=7", &PORTABLE);
}

#[test]
fn a_conjugate_transpose_passes_with_wide_indices_and_both_scalars() {
    assert_pass(
        &sandbox(),
        "complex.mtx -p matrix-market:type=f64,index_type=i64,trans=C,alpha=0.3,beta=-2",
        &PORTABLE,
    );
}

#[test]
fn spmm_passes_in_both_orders() {
    assert_pass(&sandbox(), "real.mtx -p matrix-market:n=3,order=column,alpha=0.3,beta=-2", &PORTABLE);
    assert_pass(&sandbox(), "complex.mtx -p matrix-market:n=3,order=row", &PORTABLE);
}

#[test]
fn ell_is_skipped_where_padding_would_blow_up() {
    let (_, rows) = Sandbox::new().run("spmv:matrix=power-law,size=2000,exponent=2 -k spmv-ell --set UNROLL=4");
    assert_eq!(row(&rows, "spmv-ell.UNROLL-4")["reason"], "needs `padded_nnz <= max(3 * nnz, 100000)`");
}

#[test]
fn results_carry_labels_and_the_report_spells_them_as_rocsparse_does() {
    let sandbox = sandbox();
    let arguments = "complex.mtx -p matrix-market:n=3 -k spmm-csr-bal* -p reproducibility:runs=3,required=true";
    let rows = assert_pass(&sandbox, arguments, &["csr-balanced"]);
    assert_eq!([&rows[0]["labels"]["type"], &rows[0]["solution_values"]["algorithm"]], ["cf32", "csr_merge_path"]);
    let report: Json = serde_json::from_str(&sandbox.read("out/reproducibility.json")).unwrap();
    let classes = report["results"]["routines"][0]["classification"].as_array().unwrap();
    let labels = json!({
        "rocsparse_indextype": "rocsparse_indextype_i32",
        "rocsparse_datatype": "rocsparse_datatype_f32_c",
        "rocsparse_operation": "rocsparse_operation_none",
        "rocsparse_matrix_type": "rocsparse_matrix_type_general",
        "rocsparse_format": "rocsparse_format_csr",
        "rocsparse_order": "rocsparse_order_row",
        "rocsparse_spmm_alg": "rocsparse_spmm_alg_csr_merge_path",
    });
    assert!(classes.iter().any(|class| class["input"] == labels && class["status"] == "reproducible"), "{classes:#?}");
}

#[test]
fn a_gzipped_file_is_the_same_problem_unless_it_is_cut_short() {
    let (sandbox, mut encoder) = (sandbox(), GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    encoder.write_all(awkward("real").as_bytes()).unwrap();
    let packed = encoder.finish().unwrap();
    sandbox.write("packed", &packed).write("cut.mtx.gz", &packed[..packed.len() - 4]);
    let problems = json_lines(&sandbox.kernmark("problems --json real.mtx packed").exits(0).stdout);
    assert_eq!(problems[0]["key"], problems[1]["key"]);
    assert_eq!(problems[1]["dims"], json!({ "rows": 44, "cols": 1501, "nnz": 3750 }));
    sandbox.kernmark("problems cut.mtx.gz").exits(2).says("cut.mtx.gz");
}

/// The longest row sets the bound on ordinary inputs, which is then too wide for either fault. It has half of all
/// entries, so sparse inputs leave about 16 terms in the other rows together.
#[test]
fn a_very_long_row_hides_no_fault_in_itself_or_in_short_rows() {
    let (sandbox, long) = (Sandbox::new(), 200_000);
    let places = (1..=long).map(|column| (1, column)).chain((2..=4000).flat_map(|row| [(row, row), (row, 2 * row)]));
    let lines: Vec<_> = places.map(|(i, j)| format!("{i} {j} {:.7}\n", f64::from(i + j).sin())).collect();
    let header = format!("%%MatrixMarket matrix coordinate real general\n4000 {long} {}\n", lines.len());
    sandbox.write("skewed.mtx", header + &lines.concat());
    let (outcome, rows) = sandbox.run(&format!("skewed.mtx --syncs 1 -k {}", repository("tests/gallery/spmv.toml")));
    outcome.exits(1);
    let status = |fault| &row(&rows, &format!("spmv.FAULT-{fault}"))["status"];
    assert_eq!(["none", "loses_a_term", "rounds_short_rows"].map(status), ["passed", "failed", "failed"]);
}

/// The reference's y for the first vector, with these inputs, as the parts of its elements.
fn expected_y(sandbox: &Sandbox, arguments: &str) -> Vec<f64> {
    assert_pass(sandbox, &format!("{arguments} -p reference:dump=all -k *-csr-scalar"), &["csr-scalar"]);
    let pattern = format!("{}/*/*scalar/*/y.expected.npy", sandbox.path("out/dump").display());
    let file = std::fs::File::open(glob::glob(&pattern).unwrap().next().unwrap().unwrap()).unwrap();
    npyz::NpyFile::new(file).unwrap().into_vec().unwrap()
}

#[test]
fn the_reference_agrees_with_a_product_worked_by_hand() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mtx", "%%MatrixMarket matrix coordinate complex general\n2 3 3\n1 1 1 2\n2 1 0 1\n2 3 3 -1\n");
    // x is (i, 2 + 3i), so the conjugate transpose gives (5 - i, 0, 3 + 11i); y was 1 + i throughout.
    let options = "type=f64,index_type=i64,trans=C,alpha=2,beta=-1 --init x=SerialIdx --init y=One";
    assert_eq!(expected_y(&sandbox, &format!("a.mtx -p matrix-market:{options}")), [9.0, -3.0, -1.0, -1.0, 5.0, 21.0]);
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_matrices_are_listed_and_every_kernel_passes_on_them() {
    let corpus = std::env::var("KERNMARK_CORPUS").expect("KERNMARK_CORPUS names the corpus's folder");
    let files =
        glob::glob(&format!("{corpus}/matrices/*.mtx")).unwrap().map(|file| file.unwrap().display().to_string());
    let files: Vec<_> = files.collect();
    let inputs = shlex::try_join(files.iter().map(String::as_str)).unwrap();
    let (outcome, rows) = Sandbox::new().run(&format!("{inputs} --syncs 1"));
    outcome.exits(0);
    let winners: Vec<_> = rows.iter().filter(|row| row["winner"] == true && row["status"] == "passed").collect();
    assert_eq!(BTreeSet::from_iter(winners.iter().map(|row| row["problem"].as_str())).len(), files.len());
    let cryg2500 = winners.iter().find(|row| row["dims"]["rows"] == 2500).unwrap();
    assert_eq!([&cryg2500["flops"], &cryg2500["bytes"]], [24_698, 128_796]);
}

#[test]
#[ignore = "needs an NVIDIA GPU, and cuSPARSE"]
fn every_type_operation_and_order_passes_on_a_gpu() {
    let sandbox = sandbox();
    for options in [
        "type=f32",
        "type=f64,index_type=i64,alpha=0.3,beta=-2",
        "trans=T,beta=1",
        "type=f64,index_type=i64,trans=C",
        "n=5,order=row,index_type=i64",
        "n=33,order=column,type=f64,beta=-2",
        "n=33,order=row,trans=C,alpha=0.3",
        "n=5,order=column,trans=T,index_type=i64,beta=1",
    ] {
        let op = if options.starts_with("n=") { "spmm" } else { "spmv" };
        let inputs = format!("real.mtx complex.mtx {op}:matrix=power-law,size=50000,exponent=2.1,{options}");
        let families = [&PORTABLE[..4], &["cusparse"]].concat();
        assert_pass(&sandbox, &format!("{inputs} -p matrix-market:{options} --device cuda:0"), &families);
    }
}

#[test]
fn a_matrix_that_memory_cannot_hold_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("tall.mtx", "%%MatrixMarket matrix coordinate real general\n1000000000 1 0\n");
    sandbox.kernmark_within("-v 2000000", "problems tall.mtx").exits(2).says("tall.mtx:2: 1000000000 rows need");
}
