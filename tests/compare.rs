//! `kernmark compare`.

use serde_json::Value as Json;

use crate::support::scripted::{SCRIPTED, range};
use crate::support::{Sandbox, json_lines};

fn record(sandbox: &Sandbox, out: &str, sizes: &str, time: &str, options: &str) {
    sandbox.script("noise = 0.001", &format!("dims.n = {sizes}"), "when = 'n != 9'", time);
    sandbox.kernmark(&format!("run {SCRIPTED} --seed 1 --out {out} {options}"));
}

fn verdicts(sandbox: &Sandbox, arguments: &str, exit: i32) -> Vec<String> {
    let outcome = sandbox.kernmark(&format!("compare --json {arguments}"));
    json_lines(&outcome.exits(exit).stdout).iter().map(|line| line["verdict"].as_str().unwrap().into()).collect()
}

#[test]
fn each_problem_is_faster_slower_or_the_same() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", "[1, 2, 3, 4]", "100", "");
    record(&sandbox, "b", "[1, 2, 3, 5]", "n == 1 ? 90 : n == 2 ? 101 : 105", "");
    assert_eq!(verdicts(&sandbox, "a b", 1), ["faster", "same", "slower", "only-in-a", "only-in-b"]);
    assert_eq!(verdicts(&sandbox, "a b/run.jsonl --threshold 6 --allow-missing", 0)[..3], ["faster", "same", "same"]);
    assert_eq!(sandbox.kernmark("compare a b").says("+5.0%").stderr, "");
}

#[test]
fn a_problem_that_has_lost_its_winner_is_broken() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", "[1]", "100", "");
    sandbox
        .write("timed.toml", sandbox.read("timed.toml").replace("n != 9", "n == 9"))
        .kernmark(&format!("run {SCRIPTED} --out b"))
        .exits(1);
    assert_eq!(
        (verdicts(&sandbox, "a b", 1), verdicts(&sandbox, "b a", 0)),
        (vec!["broken".into()], vec!["mended".into()])
    );
    assert_eq!(verdicts(&sandbox, "b b", 0), ["unsolved"]);
}

#[test]
fn a_run_that_has_timed_nothing_gets_no_warning_of_other_conditions() {
    let sandbox = Sandbox::new();
    record(&sandbox, "timed", "[9, 1]", "100", "");
    record(&sandbox, "untimed", "[9]", "100", "");
    assert_eq!(sandbox.kernmark("compare timed untimed").exits(1).stderr, "");
    assert_eq!(sandbox.kernmark("compare untimed timed").exits(0).stderr, "");
}

#[test]
fn a_change_that_noise_may_explain_is_unclear() {
    let sandbox = Sandbox::new();
    for (out, time) in [("a", "100000"), ("b", "110000")] {
        sandbox.script("noise = 0.2", "", "", time).kernmark(&format!("run {SCRIPTED} --seed 1 --out {out}")).exits(0);
    }
    assert_eq!(verdicts(&sandbox, "a b", 0), ["unclear"]);
}

#[test]
fn a_run_that_was_cut_short_passes_no_gate() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", "[1, 2]", "100", "");
    sandbox.write("b.jsonl", sandbox.read("a/run.jsonl").split_inclusive('\n').take(4).collect::<String>());
    assert_eq!(verdicts(&sandbox, "a b.jsonl", 3), ["same", "only-in-a"]);
}

#[test]
fn other_methods_get_a_warning_and_other_problems_a_refusal() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", "[1]", "100", "");
    record(&sandbox, "b", "[1]", "100", "--cache warm");
    record(&sandbox, "c", "[2]", "100", "");
    sandbox.kernmark("compare a b").exits(0).says("the caches differ: cold, and warm");
    sandbox.kernmark("compare a c").exits(2).says("no problem in common");
    record(&sandbox, "untimed", "[1]", "100", "--once");
    sandbox.kernmark("compare untimed untimed").exits(2).says("untimed has no times");
    sandbox.kernmark("compare a timed.toml").exits(2).says("timed.toml:1: not a kernmark journal");
}

/// The verdict of each solution's line.
fn solution_verdicts(sandbox: &Sandbox, arguments: &str, exit: i32) -> Vec<String> {
    let outcome = sandbox.kernmark(&format!("compare --json --solutions {arguments}"));
    let text = |line: &Json, key: &str| line[key].as_str().unwrap_or("winner").to_owned();
    let lines = json_lines(&outcome.exits(exit).stdout);
    lines.iter().map(|line| format!("{} {}", text(line, "solution"), text(line, "verdict"))).collect()
}

#[test]
fn a_kernel_that_slowed_down_behind_the_winner_is_seen_among_the_solutions() {
    // It races in both runs, in one, or in neither; and then it is cheap, long, or hopeless.
    for [best, before, after] in
        [[100, 110, 116], [100, 110, 330], [100, 300, 315], [2000, 5000, 5250], [1000, 9000, 27000]]
    {
        let sandbox = Sandbox::new();
        for (seed, (out, time)) in [("a", before), ("b", after)].into_iter().enumerate() {
            let time = format!("K == 0 ? {best} : {time}");
            sandbox.script(&format!("noise = 0.005\nseed = {seed}"), "", "tune.K = [0, 1]", &time);
            sandbox.kernmark(&format!("run {SCRIPTED} --seed 1 --out {out}")).exits(0);
        }
        assert_eq!(verdicts(&sandbox, "a b", 0), ["same"]);
        assert_eq!(solution_verdicts(&sandbox, "a b", 1), ["k.K-0 same", "k.K-1 slower"], "{before} to {after}");
    }
}

#[test]
fn what_has_disappeared_fails_the_gate_unless_that_is_allowed() {
    let sandbox = Sandbox::new();
    for (out, sizes, tune) in [
        ("a", "[1, 2]", "tune.T = [10, 20]"),
        ("fewer-problems", "[1]", "tune.T = [10, 20]"),
        ("removed", "[1, 2]", "tune.T = [10]"),
        ("skipped", "[1, 2]", "tune.T = [10, 20]\nwhen = 'T == 10'"),
    ] {
        sandbox.script("", &format!("dims.n = {sizes}"), tune, "T");
        sandbox.kernmark(&format!("run {SCRIPTED} --out {out}")).exits(0);
    }
    sandbox.kernmark("compare a fewer-problems").exits(1).says("1 only-in-a (--allow-missing accepts that)");
    assert_eq!(verdicts(&sandbox, "a fewer-problems --allow-missing", 0), ["same", "only-in-a"]);
    assert_eq!(verdicts(&sandbox, "fewer-problems a", 0), ["same", "only-in-b"]);
    for b in ["removed", "skipped"] {
        let expected = ["k.T-10 same", "k.T-20 only-in-a"].repeat(2);
        assert_eq!(solution_verdicts(&sandbox, &format!("a {b}"), 1), expected);
        assert_eq!(solution_verdicts(&sandbox, &format!("a {b} --allow-missing"), 0), expected);
    }
}

#[test]
fn allowing_a_winner_to_disappear_hides_no_slower_problem() {
    let sandbox = Sandbox::new();
    for (out, times) in [("a", "[10, 20]"), ("b", "[20]")] {
        sandbox.script("", "", &format!("tune.T = {times}"), "T").kernmark(&format!("run {SCRIPTED} --out {out}"));
    }
    let expected = ["winner slower", "k.T-10 only-in-a", "k.T-20 same"];
    assert_eq!(solution_verdicts(&sandbox, "a b --allow-missing", 1), expected);
}

#[test]
fn single_samples_can_only_be_unclear() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", "[1, 2]", "100", "--syncs 1");
    record(&sandbox, "b", "[1, 2]", "n == 1 ? 100 : 122", "--syncs 1");
    assert_eq!(verdicts(&sandbox, "a b", 0), ["unclear"; 2]);
    sandbox.kernmark("compare a b").says("one sample of each solution").says("Tensile");
}

#[test]
fn a_far_longer_time_that_stays_unclear_passes_no_gate() {
    let sandbox = Sandbox::new();
    record(&sandbox, "raced", "[1]", "100", "");
    record(&sandbox, "single", "[1]", "100", "--syncs 1");
    record(&sandbox, "b", "[1]", "300", "--syncs 1");
    record(&sandbox, "unchecked", "[1]", "300", "--syncs 1 --without reference");
    for a in ["raced", "single"] {
        assert_eq!(verdicts(&sandbox, &format!("{a} b"), 3), ["unclear"]);
        assert_eq!(verdicts(&sandbox, &format!("b {a}"), 0), ["unclear"]);
    }
    sandbox.kernmark("compare raced b").says("over twice as long").says("make both runs with --syncs 30");
    sandbox.kernmark("compare raced b --threshold 300").exits(0);
    sandbox.kernmark("compare raced unchecked --allow-unchecked").exits(3);
}

/// A run of three problems on a device with outliers.
fn record_with_outliers(sandbox: &Sandbox, number: usize, variants: usize, time: &str) {
    let device = format!("seed = {number}\nnoise = 0.002\njitter_us = 0.1\nrun_noise = 0.003\noutliers = 0.02");
    sandbox.script(&device, "dims.n = [1, 2, 3]", &format!("tune.K = {}", range(variants)), time);
    let line = format!("run {SCRIPTED} --without memory --without reference --seed {number} --out run-{number}");
    sandbox.kernmark(&line).exits(0);
}

#[test]
fn a_long_kernel_that_slowed_down_is_seen_among_outliers() {
    let sandbox = Sandbox::new();
    for number in 0..10 {
        record_with_outliers(&sandbox, number, 2, "K == 0 ? 100 : 2000");
        record_with_outliers(&sandbox, 10 + number, 2, "K == 0 ? 100 : 4000");
        let verdicts = solution_verdicts(&sandbox, &format!("run-{number} run-{}", 10 + number), 1);
        assert_eq!(verdicts.iter().filter(|verdict| *verdict == "k.K-1 slower").count(), 3, "{verdicts:?}");
    }
}

#[test]
fn outliers_among_a_sweeps_single_samples_stop_no_gate() {
    let sandbox = Sandbox::new();
    (0..6).for_each(|number| record_with_outliers(&sandbox, number, 40, "K < 10 ? 1000 + K : 1000 * K"));
    let compare = |a: usize| sandbox.kernmark(&format!("compare --solutions run-{a} run-{}", a + 1));
    let warned = (0..5).filter(|&a| compare(a).exits(0).stderr.contains("over twice as long")).count();
    assert!(warned >= 3, "only {warned} of the runs have such an outlier");
}

#[test]
fn other_options_of_a_validator_get_a_warning() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", "[1]", "100", "");
    record(&sandbox, "b", "[1]", "100", "-p reference:rtol=0.6");
    record(&sandbox, "c", "[1]", "100", "-p reference:rtol=0.60 --syncs 10");
    sandbox.kernmark("compare a b").exits(0).says("the validators' options differ: none, and reference:rtol=0.6");
    assert_eq!(sandbox.kernmark("compare b c").exits(0).stderr, "");
}

#[test]
fn an_unchecked_winner_is_not_the_same_as_a_checked_one() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", "[1]", "100", "");
    record(&sandbox, "b", "[1]", "100", "--without reference");
    record(&sandbox, "c", "[1]", "100", "--without memory");
    assert_eq!(verdicts(&sandbox, "a b", 1), ["unchecked"]);
    assert_eq!(verdicts(&sandbox, "a b --allow-unchecked", 0), ["unchecked"]);
    sandbox.kernmark("compare b a").exits(0).says("A's solution is unchecked");
    sandbox.kernmark("compare a c").exits(0).says("the validators differ: memory and reference, and reference");
}

#[test]
fn times_from_beside_another_program_pass_no_gate() {
    let sandbox = Sandbox::new();
    sandbox.script("busy_ms = inf", "", "", "100").kernmark(&format!("run {SCRIPTED} --out a")).exits(0);
    sandbox.script("", "", "", "200").kernmark(&format!("run {SCRIPTED} --out b")).exits(0);
    assert_eq!(verdicts(&sandbox, "a b", 3), ["unclear"]);
}

/// A run of 61 problems of 4 µs to 4 ms. The samples scatter as an H200's do, and the runs differ twice as much.
fn record_unsteady(sandbox: &Sandbox, number: usize, factor: &str) {
    let device = format!("seed = {number}\nnoise = 0.002\njitter_us = 0.1\nrun_noise = 0.006");
    let time = format!("(4.0 + double(n * n * n) / 54.0) * ({factor})");
    sandbox.script(&device, &format!("dims.n = {}", range(61)), "", &time);
    let line = format!("run {SCRIPTED} --without memory --without reference --seed {number} --out run-{number}");
    sandbox.kernmark(&line).exits(0);
}

#[test]
fn among_runs_that_differ_false_alarms_are_rare_and_five_percent_is_found() {
    let sandbox = Sandbox::new();
    let slowed = |number: usize| 3 + 6 * number;
    for number in 0..10 {
        record_unsteady(&sandbox, number, "1.0");
        record_unsteady(&sandbox, 10 + number, &format!("n == {} ? 1.05 : 1.0", slowed(number)));
    }
    let compare = |a: usize, b: usize| sandbox.kernmark(&format!("compare run-{a} run-{b} --json"));
    let like: Vec<_> = (0..9).map(|number| compare(number, number + 1)).collect();
    let lines: Vec<_> = like.iter().flat_map(|outcome| json_lines(&outcome.stdout)).collect();
    let beyond_threshold = lines.iter().filter(|line| line["change"].as_f64() > Some(0.02)).count();
    assert!(beyond_threshold >= 3, "the runs hardly differ");
    assert!(like.iter().filter(|outcome| outcome.exit != 0).count() <= 1);

    let is_found = |&number: &usize| {
        let outcome = compare(number, 10 + number);
        outcome.exit == 1 && json_lines(&outcome.stdout)[slowed(number)]["verdict"] == "slower"
    };
    let found = (0..10).filter(is_found).count();
    assert!(found >= 9, "{found} of 10");
}

#[test]
fn a_whole_table_that_slowed_down_is_no_difference_between_runs() {
    let sandbox = Sandbox::new();
    for (number, factor) in ["1.0", "1.05", "1.2"].into_iter().enumerate() {
        record_unsteady(&sandbox, number, factor);
    }
    assert_eq!(verdicts(&sandbox, "run-0 run-1", 1), ["slower"; 61]);
    assert_eq!(verdicts(&sandbox, "run-0 run-2", 1), ["slower"; 61]);
}

#[test]
fn problems_whose_inputs_have_changed_are_matched_by_their_dims() {
    let sandbox = Sandbox::new();
    for (out, types, limit, time) in [
        ("a", "types.T = ['f16', 'f32']", 1, "100"),
        ("b", "types.T = ['f32', 'f16']", 2, "T == 'f16' ? 100 : 200"),
        ("other", "types.T = ['bf16']", 2, "100"),
        ("untyped", "", 2, "100"),
    ] {
        let input = format!("tensors.x = {{ type = 'f32', shape = [1], range = [0, {limit}] }}");
        sandbox.script("noise = 0.001", &format!("dims.n = 1\n{types}\n{input}"), "", time);
        sandbox.kernmark(&format!("run {SCRIPTED} --seed 1 --out {out}")).exits(0);
    }
    sandbox.kernmark("compare a b").exits(2).says("--match dims");
    assert_eq!(verdicts(&sandbox, "a b --match dims", 1), ["same", "slower"]);
    assert_eq!(verdicts(&sandbox, "untyped other --match dims", 0), ["same"]);
    sandbox.kernmark("compare a other --match dims").exits(2).says("no problem in common");
    for runs in ["a untyped", "untyped a"] {
        let outcome = sandbox.kernmark(&format!("compare {runs} --match dims --allow-missing"));
        outcome.exits(2).says("has no single match").says("only-in-a");
    }
}
