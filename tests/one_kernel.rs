//! The flags for working on one kernel, and the command that replays a failure.

use std::fs;

use crate::support::doubling::{LAUNCH, TWICE};
use crate::support::scripted::SCRIPTED;
use crate::support::{BINARY, Sandbox, row, statuses};

/// The solutions that a run of a 2 by 2 space tries, in the order of their names.
fn tried(options: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    let (outcome, rows) =
        sandbox.script("", "", "tune = { A = [1, 10], B = [1, 2] }", "A + B").run(&format!("{SCRIPTED} {options}"));
    outcome.exits(0);
    let mut names: Vec<String> = rows.iter().map(|row| row["solution"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

#[test]
fn only_takes_whole_names_and_patterns() {
    assert_eq!(tried("--only k.A-1.B-2"), ["k.A-1.B-2"]);
    assert_eq!(tried("--only '*.B-1'"), ["k.A-1.B-1", "k.A-10.B-1"]);
    assert_eq!(tried("--only k.A-1.B-2 --only k.A-10.B-1"), ["k.A-1.B-2", "k.A-10.B-1"]);
}

#[test]
fn set_pins_a_tunable_even_to_a_value_that_is_not_listed() {
    assert_eq!(tried("--set A=10"), ["k.A-10.B-1", "k.A-10.B-2"]);
    assert_eq!(tried("--set A=10 --set B=7 --set A=3"), ["k.A-3.B-7"]);
    assert_eq!(tried("--set A=3 --only '*.B-2'"), ["k.A-3.B-2"]);
}

#[test]
fn keep_has_what_the_compiler_read_and_made_whether_or_not_the_cache_had_it() {
    let sandbox = Sandbox::doubling(&format!("{LAUNCH}\ntune.FACTOR = [2, 'nonsense']"), TWICE);
    for folder in ["kept", "kept-again"] {
        let (_, rows) = sandbox.run(&format!("twice.toml --device cpu --syncs 1 --keep {folder}"));
        let file = |name| format!("{folder}/{}/k.FACTOR-{name}", rows[0]["problem"].as_str().unwrap());
        let source = sandbox.read(&file("2.cu"));
        assert!(source.contains("#define FACTOR 2\n#line") && source.ends_with(TWICE), "{source}");
        assert!(fs::read(sandbox.path(&file("2.so"))).unwrap().starts_with(b"\x7fELF"));
        assert!(sandbox.read(&file("nonsense.cu")).contains("#define FACTOR nonsense"));
        assert!(!sandbox.path(&file("nonsense.so")).exists());
    }
}

#[test]
fn once_launches_each_solution_once_and_gives_a_verdict_without_a_time() {
    let source = TWICE.replace("if (i < n)", "if (i == 0) printf(\"launched\\n\");\nif (i < n)");
    let sandbox = Sandbox::doubling(&format!("{LAUNCH}\ntune.FACTOR = [2, 3]"), &source);
    let (outcome, rows) = sandbox.run("twice.toml --once -p memory:strict=true -p reproducibility");
    assert_eq!(statuses(&rows), ["unchecked", "failed"]);
    assert!(rows[0]["reason"].as_str().unwrap().contains("its one launch is right"));
    assert!(rows.iter().all(|row| row["launches"] == 1 && row["time_us"].is_null()), "{rows:#?}");
    assert_eq!(format!("{}{}", outcome.exits(1).stdout, outcome.stderr).matches("launched\n").count(), 2);
    sandbox.run("twice.toml --once --only k.FACTOR-2").0.exits(0);
    sandbox.kernmark("run twice.toml --once --syncs 3").exits(2).says("--syncs");
    sandbox.kernmark("run twice.toml --once --out out --resume").exits(2).says("--resume");
}

#[test]
fn the_replay_command_of_a_failure_gives_that_failure_alone() {
    let sandbox = Sandbox::doubling(&format!("{LAUNCH}\ntune.FACTOR = ['(1 + 2)', 2]"), TWICE);
    sandbox.edit("twice.toml", "dims.n = 50", "dims.n = [50, 20]");
    fs::rename(sandbox.path("twice.toml"), sandbox.path("it's mine.toml")).unwrap();
    let (outcome, rows) = sandbox.run("\"it's mine.toml\" --syncs 1 --init x=-3..-1 --only=k.* --budget 2");
    let failure = rows.iter().rfind(|row| row["status"] == "failed").unwrap();
    let command = failure["replay"].as_str().unwrap();
    outcome.exits(1).says(command);

    let words = shlex::split(command).unwrap();
    assert_eq!(words[0], BINARY);
    let line = shlex::try_join(words[1..].iter().map(String::as_str)).unwrap();
    let reason = |line: &str, folder| {
        sandbox.kernmark(&format!("{line} --out {folder}")).exits(1);
        row(&sandbox.json_lines(&format!("{folder}/results.jsonl")), failure["solution"].as_str().unwrap())["reason"]
            .clone()
    };
    assert_eq!(reason(&line, "replayed"), failure["reason"]);
    assert_eq!(sandbox.json_lines("replayed/results.jsonl").len(), 1);
    assert_ne!(reason(&line.replace("--seed ", "--seed 1"), "reseeded"), failure["reason"]);
}
