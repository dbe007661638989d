use kernmark_plugin_api::{Row, Status, Values};
use kernmark_plugin_kit::fixtures::*;

use super::*;

/// The page of a run of three problems, after these of them.
fn page(max_rows: u64, problems: &[(&str, &[Row])], is_killed: bool) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut reporter = Markdown::new(&setup(folder.path(), Values::new().with("rows", max_rows))).unwrap();
    let mut run = run(3);
    run.device.name = "GPU".into();
    reporter.event(Event::PreBenchmarkRun(&run)).unwrap();
    for (key, rows) in problems {
        reporter.event(ranking(&problem(key, 10), rows)).unwrap();
    }
    if !is_killed {
        reporter.event(Event::Finalize).unwrap();
    }
    std::fs::read_to_string(folder.path().join("summary.md")).unwrap()
}

#[test]
fn the_page_has_the_gain_the_winners_and_the_failures() {
    let solved = [winner("tiled", 2.0), baseline("vendor", 3.0)];
    let failed = [untimed("bad", Status::Failed, "no\nyes")];
    let expected = "\
## kernmark on `GPU`

- **Cost:** 30.00 µs with the vendor's default, 20.00 µs with the winners: **1.50×** (10 calls, 1 of 3 problems)
- **Problems:** 1 solved, 1 without a passing solution, 1 not run (stopped early)
- **Solutions:** 2 passed, 1 failed

| problem | calls | baseline | best | gain | winner |
|---|--:|--:|--:|--:|---|
| `b` | 10 |  |  |  | **none passed** |
| `a` | 10 | 3.000 µs | 2.000 µs | 1.50× | `tiled` |

### Failures

| problem | solution | status | reason |
|---|---|---|---|
| `b` | `bad` | failed | `no` |
";
    assert_eq!(page(0, &[("a", &solved), ("b", &failed)], false), expected);
}

#[test]
fn energy_has_columns_if_it_was_measured() {
    let with_energy = |row, energy_uj: f64| Row { values: Values::new().with("energy_uj", energy_uj), ..row };
    let measured = [with_energy(winner("tiled", 2.0), 900.0), with_energy(baseline("vendor", 3.0), 1500.0)];
    let page = page(0, &[("a", &measured), ("b", &[winner("plain", 1.0)])], false);
    let expected = "\
| winner | baseline's energy | winner's energy |
|---|--:|--:|--:|--:|---|--:|--:|
| `a` | 10 | 3.000 µs | 2.000 µs | 1.50× | `tiled` | 1.500 mJ | 900.0 µJ |
| `b` | 10 |  | 1.000 µs |  | `plain` |  |  |
";
    assert!(page.ends_with(expected), "{page}");
}

#[test]
fn markup_in_a_name_stays_text() {
    let page = page(0, &[("a", &[winner("`<b>``|@all\n", 2.0)])], false);
    assert!(page.contains(r"| ``` `<b>``\|@all\n ``` |"), "{page}");
}

#[test]
fn many_long_failures_fit_in_a_comment() {
    let long = "|".repeat(5000);
    let rows = vec![untimed(&long, Status::BuildError, &long); 30];
    let page = page(20, &[(long.as_str(), rows.as_slice()); 3], false);
    assert!(page.len() < 65_536 && page.contains("… and 70 more"), "{page}");
}

#[test]
fn a_killed_run_says_that_it_stopped_early() {
    assert!(page(0, &[("a", &[winner("tiled", 2.0)])], true).contains("not run (stopped early)"));
}
