//! Plugins that err, panic or abort: each is named, costs as little as it can, and never makes a pass.

use serde_json::Value as Json;

use crate::support::rig::Rig;
use crate::support::row;

/// Each way to misbehave, with words of the message that it leads to.
const WAYS: [(&str, &str); 3] = [("err", "a planted error"), ("panic", "a planted panic"), ("abort", "SIGABRT")];

/// Asserts that one solution is out for this reason, and that the others have passed and have a winner.
#[track_caller]
fn assert_costs_only(rows: &[Json], solution: &str, words: [&str; 2]) {
    let lost = row(rows, solution);
    assert!(lost["status"] == "failed" || lost["status"] == "crashed", "{lost:#}");
    assert!(words.iter().all(|words| lost["reason"].as_str().unwrap().contains(words)), "no {words:?} in {lost:#}");
    assert!(lost["time_us"].is_null() && lost["winner"] == false, "{lost:#}");
    assert_eq!(rows.iter().filter(|row| row["status"] == "passed").count(), rows.len() - 1, "{rows:#?}");
    assert_eq!(rows.iter().filter(|row| row["winner"] == true).count(), 1);
}

#[test]
fn a_reporter_that_errs_or_panics_is_named_and_dropped() {
    let rig = Rig::of_three();
    let cues = [
        "pre_benchmark_run",
        "pre_warmup",
        "more_runs",
        "post_solution",
        "ranking",
        "more_passes",
        "finalize",
        "error",
    ];
    for (cue, (does, words)) in cues.into_iter().zip(WAYS[..2].iter().cycle()) {
        let (outcome, rows) = rig.run(&format!("-p r2:on={cue},does={does}"));
        outcome.exits(3).says("the reporter `r2`").says(words).says("dropped");
        let heard = rig.lines_of("r2");
        assert_eq!(heard.iter().position(|line| line.starts_with(cue)), Some(heard.len() - 1), "{cue}");
        assert_eq!(rig.lines_of("r1"), rig.lines_of("r3"));
        assert_eq!(rig.lines_of("r1").last().unwrap(), "error?");
        assert_eq!((rows.len(), rig.records("result").len(), rig.records("end").len()), (3, 3, 1));
    }
}

#[test]
fn a_reporter_that_aborts_leaves_a_journal_to_go_on_from() {
    let rig = Rig::of_three();
    assert_ne!(rig.start("-p r2:on=post_solution,in=b,does=abort").exit, 0);
    assert_eq!(rig.records("result").len(), 2);
    rig.start("--without r2 --resume").exits(0);
    assert_eq!(rig.records("result").len(), 3);
}

#[test]
fn a_plugin_that_cannot_be_created_stops_the_run_before_any_measuring() {
    let rig = Rig::of_three();
    // An abort in the supervisor's own process leaves nobody to tell of it.
    for (kind, name, ways) in
        [("source", "oracle", 2), ("reporter", "r2", 2), ("validator", "v2", 3), ("library", "vendor", 3)]
    {
        for (does, words) in &WAYS[..ways] {
            rig.start(&format!("-p {name}:on=new,does={does}"))
                .exits(3)
                .says(&format!("the {kind} `{name}`"))
                .says(words);
            assert!(std::fs::read(rig.path("out/run.jsonl")).unwrap_or_default().is_empty());
        }
    }
}

#[test]
fn a_validator_that_errs_panics_or_aborts_costs_that_solution_only() {
    let rig = Rig::of_three();
    let cues = ["pre_solution", "refusal", "counts", "pre_batch", "validate_warmups", "post_batch", "more_runs"];
    for cue in cues.into_iter().chain(["validate_enqueues", "post_syncs", "post_solution"]) {
        for (does, words) in WAYS {
            let (outcome, rows) = rig.run(&format!("--syncs 1 -p v2:on={cue},in=b,does={does}"));
            outcome.exits(3);
            assert_costs_only(&rows, "b", ["the validator `v2`", words]);
        }
    }
}

#[test]
fn what_a_validator_logs_just_before_it_aborts_is_heard() {
    let (outcome, _) = Rig::of_three().run("--only b -p v2:talks=true,on=pre_solution,does=abort");
    outcome.exits(3).says("v2 at pre_solution");
}

#[test]
fn a_solution_that_a_validator_lost_is_tried_again_on_resuming() {
    let rig = Rig::of_three();
    for (does, _) in WAYS {
        let options = format!("-p v2:on=validate_warmups,in=b,does={does}");
        rig.run(&options).0.exits(3);
        rig.kernmark("report out").exits(3);
        rig.start(&format!("{options} --resume")).exits(3);
        let results = rig.records("result");
        assert!(results.iter().map(|result| &result["row"]["solution"]["name"]).eq(["a", "b", "c", "b"].iter()));
    }
}

#[test]
fn a_validator_that_fails_outside_any_solution_ends_the_run_with_its_reports() {
    let rig = Rig::of_three();
    for (cue, judged) in [("pre_benchmark_run", 0), ("pre_problem", 0), ("post_problem", 3), ("finalize", 3)] {
        for (does, words) in WAYS {
            let (outcome, rows) = rig.run(&format!("--syncs 1 -p v2:on={cue},does={does}"));
            outcome.exits(3).says("the validator `v2`").says(words);
            assert_eq!(rows.len(), judged);
            assert!(rig.lines_of("r1").ends_with(&["finalize".into(), "error?".into()]));
        }
    }
}

/// What the library did, among the steps that `v1` saw.
fn library_calls(rig: &Rig) -> String {
    let shown = ["set_up", "launch", "clean_up", "v1 pre_batch", "v1 validate_warmups", "v1 post_batch"];
    let tape = rig.tape("worker");
    let calls = tape.iter().filter(|line| shown.iter().any(|call| line.ends_with(call)));
    calls.filter_map(|line| line.split(' ').nth(1)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_library_is_set_up_before_each_batch_and_cleaned_up_after_it() {
    let rig = Rig::new(&[]);
    rig.run("--syncs 2 -p vendor:offers=x").0.exits(0);
    let check = "pre_batch set_up launch validate_warmups post_batch clean_up";
    assert_eq!(
        library_calls(&rig),
        format!("{check} pre_batch set_up launch launch post_batch clean_up {check} {check}")
    );
}

#[test]
fn nothing_is_launched_if_set_up_fails_and_clean_up_follows_any_failure() {
    let rig = Rig::new(&[]);
    for (options, exit, calls) in [
        ("vendor:on=set_up", 3, "pre_batch set_up post_batch"),
        ("vendor:on=launch", 3, "pre_batch set_up launch post_batch clean_up"),
        ("vendor:on=launch,does=panic", 3, "pre_batch set_up launch post_batch clean_up"),
        ("v2:verdict=fail", 1, "pre_batch set_up launch validate_warmups post_batch clean_up"),
        ("v2:on=post_warmup", 3, "pre_batch set_up launch validate_warmups post_batch clean_up"),
    ] {
        rig.run(&format!("-p vendor:offers=x -p {options}")).0.exits(exit);
        assert_eq!(library_calls(&rig), calls, "{options}");
    }
}

#[test]
fn a_library_that_fails_on_a_solution_costs_that_solution_only() {
    let rig = Rig::of_three();
    for cue in ["set_up", "launch"] {
        for (does, words) in WAYS {
            let (outcome, rows) = rig.run(&format!("--syncs 1 -p vendor:offers=x+y,on={cue},in=x,does={does}"));
            // A crash within a solution is the solution's, as it is for a kernel.
            outcome.exits(if does == "abort" { 1 } else { 3 });
            assert_costs_only(&rows, "x", [if does == "abort" { "crashed" } else { "the library `vendor`" }, words]);
        }
    }
    let (_, rows) = rig.run("--syncs 1 -p vendor:offers=x+y,on=clean_up,in=x,does=abort");
    assert_costs_only(&rows, "x", ["crashed", "SIGABRT"]);
}

#[test]
fn a_library_that_cannot_offer_its_solutions_leaves_the_others_to_run() {
    let rig = Rig::of_three();
    let faults = WAYS.map(|(does, words)| (format!("offers=x,on=solutions,does={does}"), words));
    let names =
        [("offers=x=1", "white space or one of"), ("offers=x+x", "two solutions"), ("offers=a", "two solutions")];
    for (options, words) in faults.into_iter().chain(names.map(|(options, words)| (options.into(), words))) {
        let (outcome, rows) = rig.run(&format!("-p vendor:{options}"));
        outcome.exits(3).says("the library `vendor`").says(words);
        assert!(rows.len() == 3 && rows.iter().all(|row| row["status"] == "passed"));
    }
}

#[test]
fn a_source_that_errs_or_panics_is_named_and_nothing_runs() {
    let rig = Rig::of_three();
    rig.kernmark("problems @key").exits(0).says("key");
    for cue in ["recognises", "read"] {
        for (does, words) in &WAYS[..2] {
            rig.start(&format!("@key -p oracle:on={cue},does={does}")).exits(3).says("the source `oracle`").says(words);
            assert!(!rig.path("out").exists());
        }
    }
    rig.start("@a=b").exits(2).says("the key `a=b`");
}
