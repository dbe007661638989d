use kernmark_plugin_api::{Status, Values};
use kernmark_plugin_kit::fixtures::*;

use super::*;

/// The benchmarks of two passes while the reporter still lives, as a killed run would leave them.
fn benchmarks(options: Values, rows: &[Row]) -> Vec<Json> {
    let folder = tempfile::tempdir().unwrap();
    let mut reporter = GoogleBenchmark::new(&setup(folder.path(), options)).unwrap();
    for (index, rows) in [(0, &[][..]), (1, rows)] {
        reporter.event(Event::PreBenchmarkRun(&Run { index, ..run(1) })).unwrap();
        reporter.event(ranking(&problem("p", 1), rows)).unwrap();
    }
    let file: Json =
        serde_json::from_slice(&std::fs::read(folder.path().join("google-benchmark.json")).unwrap()).unwrap();
    assert_eq!(file["context"]["json_schema_version"], 1);
    file["benchmarks"].as_array().unwrap().clone()
}

fn sampled() -> Row {
    Row { samples_us: vec![4.0, 2.0, 1.0].into(), ..winner("tiled", 2.0) }
}

#[test]
fn a_timed_row_is_one_benchmark_and_a_failure_is_none() {
    let expected = json!({
        "name": "p/tiled", "run_name": "p/tiled", "family_index": 1, "per_family_instance_index": 0,
        "run_type": "iteration", "repetitions": 1, "repetition_index": 0, "threads": 1, "iterations": 3,
        "real_time": 2.0, "cpu_time": 2.0, "time_unit": "us", "label": "passed, winner",
        "flops_per_second": 16e6, "bytes_per_second": 128e6,
    });
    assert_eq!(benchmarks(Values::new(), &[sampled(), untimed("bad", Status::Failed, "wrong")]), [expected]);
}

#[test]
fn samples_are_repetitions_with_the_time_as_their_median() {
    let benchmarks = benchmarks(Values::new().with("samples", true), &[sampled()]);
    let column = |key| Json::from_iter(benchmarks.iter().map(|benchmark| benchmark[key].clone()));
    assert_eq!(column("name"), json!(["p/tiled", "p/tiled", "p/tiled", "p/tiled_median"]));
    assert_eq!(column("real_time"), json!([4.0, 2.0, 1.0, 2.0]));
    assert_eq!(column("repetition_index"), json!([0, 1, 2, null]));
    assert_eq!(column("aggregate_name"), json!([null, null, null, "median"]));
}
