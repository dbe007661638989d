//! The labels of SpMV and SpMM, as rocSPARSE's own report spells them.

use kernmark_plugin_api::{Problem, Solution};

const FORMATS: &str = "coo coo_aos csr bsr csc ell bell sell";
const SPMV_ALGORITHMS: &str =
    "default bsr coo coo_atomic ell sell csr_adaptive csr_lrb csr_stream csr_rowsplit csr_nnzsplit";
const SPMM_ALGORITHMS: &str =
    "default bsr bell csr csr_merge csr_merge_path csr_row_split coo_segmented coo_atomic coo_segmented_atomic";

/// Pairs such as `rocsparse_operation` and `rocsparse_operation_none`. `None` for any other operation.
pub fn labels(problem: &Problem, solution: &Solution) -> Option<Vec<(String, String)>> {
    let (algorithm, algorithms) = match problem.op.as_str() {
        // A user's own operation may merely share the name.
        _ if problem.kernel_file.is_some() => return None,
        "spmv" => ("spmv_alg", SPMV_ALGORITHMS),
        "spmm" => ("spmm_alg", SPMM_ALGORITHMS),
        _ => return None,
    };
    let number = problem.labels.text("type")?;
    let data_type = number.strip_prefix('c').map_or_else(|| format!("{number}_r"), |real| format!("{real}_c"));
    let pair = |name: &str, value: Option<&str>| {
        let value = value?;
        Some((format!("rocsparse_{name}"), format!("rocsparse_{name}_{value}")))
    };
    let of_problem = |name, label| pair(name, problem.labels.text(label));
    // rocSPARSE's word for a value that it doesn't know.
    let of_solution = |name, label, known: &str| {
        let value = solution.values.text(label).filter(|&value| known.split(' ').any(|word| word == value));
        pair(name, value).or_else(|| Some((format!("rocsparse_{name}"), "invalid".into())))
    };
    let pairs = [
        of_problem("indextype", "index_type"),
        pair("datatype", Some(&data_type)),
        of_problem("operation", "operation"),
        of_problem("matrix_type", "matrix_type"),
        of_solution("format", "format", FORMATS),
        of_problem("order", "order"),
        of_solution(algorithm, "algorithm", algorithms),
    ];
    Some(pairs.into_iter().flatten().collect())
}
