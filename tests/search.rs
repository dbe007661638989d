//! `--budget`, on a space far too large to walk.

use crate::support::Sandbox;
use crate::support::scripted::{SCRIPTED, range};

/// 10¹² variants, whose time falls towards A = B = C = D = 7.
fn bowl() -> Sandbox {
    let sandbox = Sandbox::new();
    let tune = "ABCDEFGHIJKL".chars().map(|name| format!("tune.{name} = {}\n", range(10))).collect::<String>()
        + "when = 'L != 3'";
    sandbox.script(
        "",
        "",
        &tune,
        "100 + 60 * ((A - 7) * (A - 7) + (B - 7) * (B - 7) + (C - 7) * (C - 7) + (D - 7) * (D - 7))",
    );
    sandbox
}

#[test]
fn a_huge_space_is_refused_without_a_budget() {
    bowl().kernmark(&format!("run {SCRIPTED}")).exits(2).says("1000000000000 variants").says("--budget");
}

#[test]
fn a_search_keeps_its_count_and_finds_the_best() {
    // 400 draws at random would hit the one best in 10,000 on one run in 25.
    for seed in 1..=3 {
        let (outcome, rows) = bowl().run(&format!("{SCRIPTED} --budget 400 --seed {seed}"));
        outcome.exits(0);
        let names: std::collections::HashSet<_> = rows.iter().map(|row| row["solution"].as_str().unwrap()).collect();
        assert_eq!((rows.len(), names.len(), rows[0]["time_us"].as_f64()), (400, 400, Some(100.0)));
        assert!(rows.iter().all(|row| row["status"] == "passed"));
    }
}

#[test]
fn a_search_ends_when_its_time_is_spent() {
    let (outcome, rows) = bowl().run(&format!("{SCRIPTED} --budget 0.05s"));
    outcome.exits(0);
    let costs: Vec<_> = rows.iter().map(|row| row["wall_ms"].as_f64().unwrap()).collect();
    let (total, largest) = (costs.iter().sum::<f64>(), costs.iter().copied().fold(0.0, f64::max));
    assert!(total >= 50.0 && total - largest < 50.0, "{costs:?}");
}

#[test]
fn a_search_finds_rare_variants_or_says_that_it_gave_up() {
    let sandbox = Sandbox::new();
    let tune = format!("tune.A = {0}\ntune.B = {0}\nwhen = 'A == B && A % 50 == 0'", range(200));
    let (outcome, rows) = sandbox.script("", "", &tune, "100").run(&format!("{SCRIPTED} --budget 10"));
    assert_eq!((rows.len(), outcome.exits(0).stderr.as_str()), (4, ""));
    bowl().kernmark(&format!("run {SCRIPTED} --budget 10 --only k.A-1.B-1.C-1.D-1.E-1.F-1.G-1.H-1.*")).says("gave up");
}

#[test]
fn a_resumed_search_repeats_nothing() {
    let sandbox = bowl();
    let (_, rows) = sandbox.run(&format!("{SCRIPTED} --budget 60"));
    sandbox.kernmark(&format!("run {SCRIPTED} --budget 60 --out out --resume -p jsonl")).exits(0);
    assert_eq!(sandbox.json_lines("out/results.jsonl"), rows);
    assert_eq!(sandbox.read("out/run.jsonl").matches("\"record\":\"result\"").count(), 60);
}

#[test]
fn one_variant_of_a_huge_space_is_found_by_its_name() {
    let name = "k.A-7.B-7.C-7.D-6.E-0.F-1.G-2.H-3.I-4.J-5.K-6.L-9";
    let (_, rows) = bowl().run(&format!("{SCRIPTED} --only {name}"));
    assert_eq!((rows.len(), rows[0]["solution"].as_str(), rows[0]["time_us"].as_f64()), (1, Some(name), Some(160.0)));
}
