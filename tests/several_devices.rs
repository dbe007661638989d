//! A run over several devices is one run, whatever becomes of its shards.

use std::fs::{self, File};

use rustix::process::{Signal, kill_process};

use crate::support::Sandbox;
use crate::support::rig::Rig;
use crate::support::scripted::{SCRIPTED, range};
use crate::support::stalling::{STALLING, verdicts};

const TWINS: &str = "timed.toml --device scripted:device.toml,scripted:device.toml";

fn on_two_cpus(options: &str) -> String {
    format!("run {STALLING} --device cpu,cpu --out out {options}")
}

fn sweep() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("", &format!("dims.n = {}", range(6)), "tune.T = [1, 2]", "100 * T");
    sandbox
}

#[test]
fn two_cpu_workers_of_which_one_is_killed_give_the_rows_of_a_local_run() {
    let sandbox = Sandbox::stalling();
    let stalled = sandbox.stall(sandbox.command(&on_two_cpus("")));
    // The reporters hear of a problem while its shard is still at work.
    while sandbox.read("out/results.jsonl").is_empty() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    kill_process(stalled.shard, Signal::KILL).unwrap();
    stalled.finish().exits(1).says("starts again from its journal (1 of 2)").says("cpu,cpu: ").says("4 solved");
    sandbox.assert_as_if_local("out");

    let rows = sandbox.json_lines("out/results.jsonl");
    let replay = rows.iter().find_map(|row| row["replay"].as_str()).unwrap();
    assert!(!replay.contains("--shard") && !replay.contains("--task"), "{replay}");
    sandbox.kernmark(replay.strip_prefix("kernmark ").unwrap()).exits(1).says("1 failed");
}

#[test]
fn ctrl_c_stops_every_shard_and_resume_goes_on() {
    let sandbox = Sandbox::stalling();
    let stalled = sandbox.stall(sandbox.command(&on_two_cpus("")));
    stalled.signal(Signal::INT);
    stalled.finish().exits(130).says("--out out --resume");
    let rows = sandbox.json_lines("out/results.jsonl");
    assert!(rows.iter().any(|row| row["dims"]["n"] == 30 && row["unfinished"] == true), "{rows:#?}");
    sandbox.kernmark(&on_two_cpus("")).exits(2).says("never overwritten");
    sandbox.kernmark(&on_two_cpus("--resume")).exits(1);
    sandbox.assert_as_if_local("out");
}

#[test]
fn shards_die_with_their_coordinator() {
    let sandbox = Sandbox::stalling();
    let stalled = sandbox.stall(sandbox.command(&on_two_cpus("")));
    stalled.signal(Signal::KILL);
    stalled.finish();
    // A shard holds this lock for as long as it lives.
    for shard in ["1-of-2", "2-of-2"] {
        File::open(sandbox.path(&format!("out/shards/{shard}/run.jsonl"))).unwrap().lock().unwrap();
    }
    sandbox.kernmark(&on_two_cpus("--resume")).exits(1);
    sandbox.assert_as_if_local("out");
}

#[test]
fn a_shard_that_is_lost_too_often_is_named_and_its_rows_are_kept() {
    let sandbox = Sandbox::stalling();
    let stalled = sandbox.stall(sandbox.command(&on_two_cpus("--retries 0")));
    kill_process(stalled.shard, Signal::KILL).unwrap();
    stalled.finish().exits(3).says("unfinished: shard 1 of 2").says("1-of-2/log");
    assert_eq!(sandbox.json_lines("out/results.jsonl").len(), 10);
    sandbox.kernmark("report out").says("unfinished: shard 1 of 2").says("didn't get to its end");
}

#[test]
fn reporters_hear_one_run_and_may_ask_for_more() {
    let rig = Rig::of_three();
    rig.edit("wait.toml", "n = 4", "n = [4, 5, 6]");
    let heard = |devices: &str| {
        let (outcome, rows) = Sandbox::run(&rig, &format!("wait.toml --device {devices} -p r1:more_passes=1"));
        outcome.exits(0);
        let events = rig.lines_of("r1").into_iter().map(|line| line.split(' ').next().unwrap().to_owned());
        (events.filter(|event| event != "more_runs?").collect::<Vec<_>>(), verdicts(&rows))
    };
    let (one, two) = (heard("scripted:script.toml"), heard("scripted:script.toml,scripted:script.toml"));
    assert_eq!((&two, two.1.len()), (&one, 2 * 3 * 3));
    assert!(!rig.path("out/shards/1-of-2/supervisor.txt").exists());
}

#[test]
fn a_run_resumes_on_any_number_of_like_devices() {
    let sandbox = sweep();
    sandbox.write("twin.toml", "values.bus_id = 'another-slot'");
    let resume = |devices: &str| {
        sandbox.kernmark(&format!("run {devices} --out out --resume -p jsonl")).exits(0);
        [
            sandbox.records("result").len(),
            sandbox.records("ranking").len(),
            sandbox.json_lines("out/results.jsonl").len(),
        ]
    };
    for devices in [SCRIPTED, TWINS, &format!("{TWINS},scripted:twin.toml"), TWINS, SCRIPTED] {
        assert_eq!(resume(devices), [12, 6, 12], "{devices}");
    }
    sandbox.edit("timed.toml", "[1, 2]", "[1, 2, 3]");
    assert_eq!(resume(TWINS), [18, 12, 18]);
}

#[test]
fn unlike_devices_are_refused_before_anything_is_written() {
    let sandbox = sweep();
    sandbox.write("other.toml", "name = 'Other'");
    let outcome = sandbox.kernmark(&format!("run {TWINS},scripted:other.toml --out out -p find-db:path=db"));
    outcome.exits(2).says("unlike devices").says("--device scripted,scripted for").says("for Other");
    assert!(!sandbox.path("out").exists() && !sandbox.path("db").exists());
}

#[test]
fn known_problems_are_skipped_and_not_missed() {
    let sandbox = Sandbox::stalling();
    sandbox.write("stalled", "");
    let key = crate::support::json_lines(&sandbox.kernmark("problems twice.toml --json").stdout)[0]["key"].clone();
    let options = "--only k.V-1 -p find-db:path=db --skip-known -p junit";
    sandbox.kernmark(&on_two_cpus(&format!("{options} --problem {key}"))).exits(0);
    fs::remove_dir_all(sandbox.path("out")).unwrap();
    sandbox.kernmark(&on_two_cpus(options)).exits(0).says("1 of 2 problems in shard 1 of 2 are skipped").says("[3/3]");
    assert!(!sandbox.read("out/junit.xml").contains("runs every problem"));
    assert_eq!(sandbox.kernmark("best db --json").exits(0).stdout.lines().count(), 4);
}

#[test]
fn a_mistake_in_the_input_is_told_and_not_tried_again() {
    let sandbox = sweep();
    sandbox.edit("timed.toml", "100 * T", "100 * absent");
    let outcome = sandbox.kernmark(&format!("run {TWINS}"));
    outcome.exits(2).says("absent").says("unfinished: shards 1-2 of 2");
    assert!(!outcome.stderr.contains("starts again"), "{}", outcome.stderr);
    sandbox.kernmark("run - --device cpu,cpu").exits(2).says("save it to a file");
    sandbox.kernmark("run timed.toml --device cpu,").exits(2).says("expected auto, cpu");
    sandbox.kernmark("run timed.toml --device all --shard 1/2").exits(2).says("uses one device");
}

#[test]
fn all_devices_are_the_gpus_or_else_the_cpu() {
    let sandbox = Sandbox::stalling();
    sandbox.write("stalled", "").write("k.cu", crate::support::doubling::TWICE);
    let first = crate::support::json_lines(&sandbox.kernmark("devices --json").stdout)[0]["id"].clone();
    sandbox.run("twice.toml --only k.V-1 --syncs 1 --device all").0.exits(0).says("4 solved");
    let ids = sandbox.records("run")[0]["run"]["device"]["id"].clone();
    assert_eq!(ids.as_str().unwrap().split(',').next(), first.as_str());
}
