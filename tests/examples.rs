//! The examples do what their README says.

use std::fs;

use serde_json::Value as Json;

use crate::support::{Outcome, Sandbox, json_lines, repository, row, statuses};

fn example(path: &str) -> String {
    repository(&format!("examples/{path}"))
}

fn quoted(path: &str) -> String {
    shlex::try_quote(path).unwrap().into()
}

#[test]
fn the_model_log_has_a_baseline_and_a_checked_winner_for_every_shape() {
    let (outcome, rows) = Sandbox::new().run(&format!("{} --syncs 1", quoted(&example("model.log"))));
    outcome.exits(0).says("(19 calls)");
    for mark in ["winner", "baseline"] {
        assert_eq!(rows.iter().filter(|row| row[mark] == true && row["status"] == "passed").count(), 7, "{mark}");
    }
}

/// Runs the smaller problem of the softmax example, with its kernel's source edited.
fn softmax(edit: impl Fn(String) -> String) -> (Outcome, Vec<Json>) {
    let (sandbox, read) = (Sandbox::new(), |file| fs::read_to_string(example(&format!("softmax/{file}"))).unwrap());
    sandbox.write("softmax.toml", read("softmax.toml")).write("reference.cu", read("reference.cu"));
    sandbox.write("softmax.cu", edit(read("softmax.cu")));
    let problems = json_lines(&sandbox.kernmark("problems softmax.toml --json").exits(0).stdout);
    sandbox.run(&format!("softmax.toml --problem {}", problems[0]["key"].as_str().unwrap()))
}

#[test]
fn softmax_passes() {
    let (outcome, rows) = softmax(|source| source);
    outcome.exits(0);
    assert_eq!(statuses(&rows), ["passed"; 4]);
}

#[test]
fn softmax_with_a_planted_fault_fails() {
    let (outcome, rows) = softmax(|source| source.replace("sum += ", "sum = "));
    outcome.exits(1);
    assert_eq!(statuses(&rows), ["failed"; 4]);
    assert!(rows.iter().all(|row| row["winner"] == false));
}

#[test]
fn each_inference_example_passes_its_first_kernel_and_fails_its_second() {
    for (name, right, wrong) in [
        ("kv_append", "append", "append_to_consecutive_pages"),
        ("moe_routing", "route", "route_by_threshold"),
        ("varlen_softmax", "softmax", "softmax_without_tail"),
    ] {
        let file = quoted(&example(&format!("inference/{name}.toml")));
        let (outcome, rows) = Sandbox::new().run(&format!("{file} --syncs 1"));
        outcome.exits(1).says("are wrong");
        assert_eq!([right, wrong].map(|kernel| row(&rows, kernel)["status"].clone()), ["passed", "failed"], "{name}");
    }
}

#[test]
fn sites_judge_the_same_kernel_differently() {
    for (site, objector) in
        [(None, Some("reference")), (Some("inference"), None), (Some("training"), Some("probabilities"))]
    {
        let sandbox = Sandbox::new();
        if let Some(site) = site {
            sandbox.write("site.toml", fs::read(example(&format!("sites/{site}.toml"))).unwrap());
        }
        let (outcome, rows) = sandbox.run(&format!("{} --syncs 1", quoted(&example("sites/sigmoid.toml"))));
        outcome.exits(objector.is_some().into());
        assert_eq!(row(&rows, "exact")["status"], "passed", "{site:?}");

        let rational = row(&rows, "rational");
        assert_eq!(rational["status"], if objector.is_some() { "failed" } else { "passed" }, "{site:?}");
        let objections = rational["verdicts"].as_array().unwrap().iter().filter(|it| it["status"] == "failed");
        let objectors: Vec<_> = objections.map(|it| it["validator"].as_str().unwrap()).collect();
        assert_eq!(objectors, objector.as_slice(), "{site:?}");
    }
}
