mod benchmark;
mod corpus;
mod fusion;
mod ini;
mod logic;
mod properties;

use kernmark_plugin_api::{Fault, Problem, Result, Values};

use super::{Format, Options};

fn options(given: &[(&str, &str)]) -> Options {
    let mut values = Values::new().with("counts", true).with("data", true);
    for &(key, value) in given {
        if value == "false" { values.set(key, false) } else { values.set(key, value) }
    }
    Options::new(&values).unwrap()
}

/// The problems, and all warnings as one text.
fn read_with(text: &str, given: &[(&str, &str)]) -> Result<(Vec<Problem>, String)> {
    let format = Format::of(text, true).unwrap_or(Format::Yaml);
    let mut problems = Vec::new();
    let warnings = super::read("file", text, format, &options(given), |problem| {
        problems.push(problem);
        Ok(())
    })?;
    Ok((problems, warnings.join("\n")))
}

#[track_caller]
fn read(text: &str) -> (Vec<Problem>, String) {
    read_with(text, &[]).unwrap()
}

/// The problems' keys, without the operation and Tensile's default alpha and beta.
#[track_caller]
fn keys(text: &str) -> Vec<String> {
    read(text).0.iter().map(|problem| problem.key.replace("gemm-", "").replace("-alpha2-beta2", "")).collect()
}

#[track_caller]
fn assert_refused(text: &str, line: usize, cause: &str) {
    let error = read_with(text, &[]).unwrap_err();
    assert!(error.message.starts_with(&format!("file:{line}: ")) && error.message.contains(cause), "{error}");
    assert_eq!(error.fault, Fault::Input);
}

/// A configuration with its globals on line 1, its type on line 3, and its entries from line 6 on.
fn config(globals: &str, problem_type: &str, entries: &[&str]) -> String {
    let entries: String = entries.iter().map(|entry| format!("      - {entry}\n")).collect();
    format!(
        "GlobalParameters: {{{globals}}}\nBenchmarkProblems:\n- - {{{problem_type}}}\n  - BenchmarkFinalParameters:\n    \
         - ProblemSizes:\n{entries}"
    )
}

const SGEMM: &str = "DataType: s, TransposeB: False, Batched: True";

#[test]
fn only_tensile_s_files_are_recognised() {
    let yaml = [
        "# title\n\nGlobalParameters:\n",
        "   - Exact: [1, 2, 3]",
        "---\n- {MinimumRequiredVersion: 4}",
        "{\n\"BenchmarkProblems\": []}",
    ];
    assert!(yaml.iter().all(|head| Format::of(head, false) == Some(Format::Yaml)));
    assert_eq!(Format::of("library-file=a\r\nproblem-identifier = b\r\n", false), Some(Format::Ini));
    assert_eq!(Format::of("problem-size=1,2,3", true), Some(Format::Ini));
    assert_eq!(Format::of("Notes: mine\nBenchmarkProblems:\n", true), Some(Format::Yaml));
    let others = ["", "m,n,k\n1,2,3", "Range: 4\nProblemType: x", "- { function: matmul, M: 8 }", "problem-size=1"];
    assert!(others.iter().all(|head| Format::of(head, false).is_none()));
    assert_eq!(Format::of(others[3], true), None);
}
