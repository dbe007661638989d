//! `kernmark compare`.

use crate::support::scripted::SCRIPTED;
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
    assert_eq!(verdicts(&sandbox, "a b/run.jsonl --threshold 6", 0)[..3], ["faster", "same", "same"]);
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
