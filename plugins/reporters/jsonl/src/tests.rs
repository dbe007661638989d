use std::fs;

use kernmark_plugin_api::{DataType, RSome, Row, Run, Status, Values, Verdict};
use kernmark_plugin_kit::fixtures::*;
use serde_json::{Value, json};

use super::*;

/// The file's objects while the reporter still lives, as a killed run would leave them.
fn report(options: Values, rows: &[Row]) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("results.jsonl");
    let mut earlier = JsonLines::new(&setup(folder.path(), Values::new())).unwrap();
    earlier.event(ranking(&problem("earlier", 1), &vec![winner("earlier", 1.0); 100])).unwrap();
    drop(earlier);
    let mut reporter = JsonLines::new(&setup(folder.path(), options)).unwrap();
    reporter.event(Event::PreBenchmarkRun(&Run { index: 1, ..run(1) })).unwrap();
    reporter.event(Event::PostSolution(&timed("provisional", 1.0))).unwrap();
    reporter.event(ranking(&problem("scale-4x8", 3), rows)).unwrap();
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_row_is_one_plain_object() {
    let mut best = winner("tiled", 2.0);
    best.solution.tunables.set("SHIFT", -1);
    best.solution.values.set("format", "csr");
    best.solution.precision.multiply = RSome(DataType::TF32);
    best.verdicts.push(Verdict { validator: "reference".into(), status: Status::Passed, reason: "".into() });
    best.values = Values::new().with("gflops", 1.5).with("error", f64::NAN).with("tile", vec![2, 4]);
    let objects = report(Values::new(), &[best, baseline("vendor", 3.0)]);
    let expected = json!({
        "problem": "scale-4x8", "solution": "tiled", "status": "passed", "reason": "", "time_us": 2.0,
        "winner": true, "tied": false, "speedup": 1.5, "run": 1, "op": "scale", "dims": { "rows": 4, "cols": 8 },
        "labels": { "type": "f32" }, "flops": 32, "bytes": 256, "calls": 3, "family": "tiled",
        "tunables": { "SHIFT": -1 }, "baseline": false, "emulated": false, "precision": { "multiply": "tf32" },
        "workspace": 0, "verdicts": [{ "validator": "reference", "status": "passed", "reason": "" }],
        "solution_values": { "format": "csr" }, "gflops": 1.5, "error": null, "tile": [2, 4],
        "dropped": false, "unfinished": false,
    });
    assert_eq!(objects.len(), 2);
    assert_eq!(objects[0], expected);
}

#[test]
fn a_failure_has_its_whole_reason_and_no_time() {
    let object = &report(Values::new(), &[untimed("bad", Status::BuildError, "no\n\"really\"")])[0];
    assert_eq!((&object["status"], &object["reason"]), (&json!("build-error"), &json!("no\n\"really\"")));
    assert_eq!((object.get("time_us"), object.get("speedup")), (Some(&Value::Null), Some(&Value::Null)));
}

#[test]
fn a_value_never_replaces_a_fixed_field() {
    let row = Row { values: Values::new().with("status", "passed"), ..untimed("bad", Status::Failed, "wrong") };
    let object = &report(Values::new(), &[row])[0];
    assert_eq!((&object["status"], &object["values.status"]), (&json!("failed"), &json!("passed")));
}

#[test]
fn samples_come_by_option() {
    let rows = [Row { samples_us: vec![2.0, 2.5].into(), ..winner("tiled", 2.0) }];
    assert_eq!(report(Values::new(), &rows)[0].get("samples_us"), None);
    assert_eq!(report(Values::new().with("samples", true), &rows)[0]["samples_us"], json!([2.0, 2.5]));
}

#[test]
fn a_bad_folder_fails_at_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let error = JsonLines::new(&setup(&folder.path().join("missing"), Values::new())).err().unwrap();
    assert!(error.message.contains("missing/results.jsonl: No such file"), "{error}");
}

#[test]
fn a_full_disk_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/dev/full", folder.path().join("results.jsonl")).unwrap();
    let mut reporter = JsonLines::new(&setup(folder.path(), Values::new())).unwrap();
    let error = reporter.event(ranking(&problem("p", 1), &[winner("tiled", 2.0)])).unwrap_err();
    assert!(error.message.contains("results.jsonl: No space left"), "{error}");
}
