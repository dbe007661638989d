//! The labels of SpMV and SpMM, as rocSPARSE's own report spells them.

use kernmark_plugin_api::{Problem, Solution};

const FORMATS: &str = "coo coo_aos csr bsr csc ell bell sell";
const SPMV_ALGORITHMS: &str =
    "default bsr coo coo_atomic ell sell csr_adaptive csr_lrb csr_stream csr_rowsplit csr_nnzsplit";
const SPMM_ALGORITHMS: &str =
    "default bsr bell csr csr_merge csr_merge_path csr_row_split coo_segmented coo_atomic coo_segmented_atomic";

/// Pairs such as `rocsparse_operation` and `rocsparse_operation_none`. `None` unless the problem is an SpMV or an SpMM.
pub fn labels(problem: &Problem, solution: &Solution) -> Option<Vec<(String, String)>> {
    // A user's own operation may merely share the name.
    if problem.kernel_file.is_some() {
        return None;
    }
    let (algorithm, algorithms) = match problem.op.as_str() {
        "spmv" => ("spmv_alg", SPMV_ALGORITHMS),
        "spmm" => ("spmm_alg", SPMM_ALGORITHMS),
        _ => return None,
    };
    let number = problem.labels.text("type")?;
    let data_type = match number.strip_prefix('c') {
        Some(real) => format!("{real}_c"),
        None => format!("{number}_r"),
    };
    let of_problem = |name, label| Some(pair(name, problem.labels.text(label)?));
    let of_solution = |name, label, known| Some(pair_if_known(name, solution.values.text(label), known));
    let pairs = [
        of_problem("indextype", "index_type"),
        Some(pair("datatype", &data_type)),
        of_problem("operation", "operation"),
        of_problem("matrix_type", "matrix_type"),
        of_solution("format", "format", FORMATS),
        of_problem("order", "order"),
        of_solution(algorithm, "algorithm", algorithms),
    ];
    Some(pairs.into_iter().flatten().collect())
}

fn pair(name: &str, value: &str) -> (String, String) {
    (format!("rocsparse_{name}"), format!("rocsparse_{name}_{value}"))
}

/// rocSPARSE writes `invalid` for a value that isn't among its `known` words.
fn pair_if_known(name: &str, value: Option<&str>, known: &str) -> (String, String) {
    match value {
        Some(value) if known.split(' ').any(|word| word == value) => pair(name, value),
        _ => (format!("rocsparse_{name}"), "invalid".into()),
    }
}
