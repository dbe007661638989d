use kernmark_plugin_api::{Values, Verdict};
use kernmark_plugin_kit::fixtures::*;

use super::*;

#[test]
fn a_result_has_its_tunables_and_its_times_in_milliseconds() {
    let mut row = Row { samples_us: vec![2000.0, 2500.0].into(), ..winner("tiled", 2000.0) };
    row.solution.tunables = Values::new().with("SHIFT", -1).with("problem", "wide");
    row.values = Values::new().with("gflops", 1.5).with("gbps", f64::NAN);
    let folder = tempfile::tempdir().unwrap();
    let mut reporter = T4::new(&setup(folder.path(), Values::new())).unwrap();
    reporter.event(Event::PreBenchmarkRun(&run(2))).unwrap();
    reporter.event(ranking(&problem("p", 1), &[row])).unwrap();

    let file: Json = serde_json::from_slice(&std::fs::read(folder.path().join("t4.json")).unwrap()).unwrap();
    let expected = json!({
        "configuration": {
            "problem": "p", "family": "tiled", "solution": "tiled", "SHIFT": -1, "tunables.problem": "wide",
        },
        "objectives": ["time"], "times": { "runtimes": [2.0, 2.5] }, "invalidity": "correct", "correctness": 1,
        "measurements": [
            { "name": "time", "value": 2.0, "unit": "ms" },
            { "name": "gflops", "value": 1.5, "unit": "GFLOP/s" },
        ],
    });
    assert_eq!(file["results"], json!([expected]));
}

#[test]
fn only_a_row_with_a_time_is_valid() {
    use Status::*;
    let statuses = [Passed, Failed, Crashed, TimedOut, BuildError, Skipped];
    let expected = ["runtime", "runtime", "runtime", "timeout", "compile", "constraints"];
    assert_eq!(statuses.map(|status| invalidity(&untimed("k", status, "why"))), expected);

    let mut wrong = untimed("k", Failed, "wrong");
    wrong.verdicts.push(Verdict { validator: "reference".into(), status: Failed, reason: "wrong".into() });
    assert_eq!(invalidity(&wrong), "correctness");
}

#[test]
fn an_unchecked_row_claims_no_correctness() {
    let result =
        result(&problem("p", 1), &Row { status: Status::Unchecked, ..timed("k", 1.0) }, &ValueColumns::default());
    assert_eq!((&result["invalidity"], &result["correctness"]), (&json!("correct"), &json!(0)));
}
