//! A run that is cut short loses nothing, and `--resume` repeats nothing that still holds.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::Sandbox;
use crate::support::scripted::{SCRIPTED, range};

const ROWS: usize = 12 * 20;

fn sweep() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script(
        "noise = 0.01",
        &format!("dims.n = {}", range(12)),
        &format!("tune.T = {}", range(20)),
        "100 + 10 * T",
    );
    sandbox
}

fn resume(options: &str) -> String {
    format!("run {SCRIPTED} --out out --resume -p jsonl {options}")
}

/// Starts a run, and returns once its journal has grown by so many bytes, unless the run ends first.
fn run_until(sandbox: &Sandbox, growth: u64) -> Option<Child> {
    let length = || fs::metadata(sandbox.path("out/run.jsonl")).map_or(0, |about| about.len());
    let goal = length() + growth;
    let mut child = sandbox.command(&resume("")).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while length() < goal {
        if child.try_wait().unwrap().is_some() {
            return None;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Some(child)
}

#[track_caller]
fn assert_finishes_with_every_row_once(sandbox: &Sandbox) {
    sandbox.kernmark(&resume("")).exits(0);
    let rows = sandbox.json_lines("out/results.jsonl");
    let distinct: HashSet<_> = rows.iter().map(|row| (&row["problem"], &row["solution"])).collect();
    assert_eq!([rows.len(), distinct.len(), sandbox.records("result").len()], [ROWS; 3]);
    assert_eq!([rows.iter().filter(|row| row["winner"] == true).count(), sandbox.records("ranking").len()], [12; 2]);
    sandbox.kernmark("report out -p jsonl --out replayed").exits(0);
    assert_eq!(sandbox.json_lines("replayed/results.jsonl"), rows);
}

#[test]
fn fifty_kills_leave_every_row_exactly_once() {
    let (mut random, mut kills) = (fastrand::Rng::with_seed(1), 0);
    // On a busy machine a run may get to its end before its kill.
    while kills < 50 {
        let sandbox = sweep();
        while kills < 50
            && let Some(mut child) = run_until(&sandbox, random.u64(..12_000))
        {
            child.kill().unwrap();
            // The worker shares this pipe, so its end shows that no worker is left.
            let output = child.wait_with_output().unwrap();
            if output.status.code().is_some() {
                break;
            }
            kills += 1;
            if let (0, Ok(mut journal)) =
                (random.u8(..3), File::options().append(true).open(sandbox.path("out/run.jsonl")))
            {
                journal.write_all(br#"{"record":"result","probl"#).unwrap();
            }
        }
        assert_finishes_with_every_row_once(&sandbox);
    }
}

#[test]
fn ctrl_c_finishes_the_reports() {
    let sandbox = sweep();
    // Far more than it can finish before the signal comes.
    sandbox.script("", &format!("dims.n = {}", range(5000)), &format!("tune.T = {}", range(200)), "100 + 60 * T");
    let child = run_until(&sandbox, 20_000).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--out out --resume"));
    let rows = sandbox.json_lines("out/results.jsonl");
    assert!(!rows.is_empty() && rows.len() == sandbox.records("result").len());
    sandbox.kernmark("report out -p jsonl --out replayed").says("didn't get to its end");
    assert_eq!(sandbox.json_lines("replayed/results.jsonl"), rows);
}

#[test]
fn a_signal_during_a_narrowed_resumption_loses_no_earlier_result() {
    let sandbox = Sandbox::new();
    let kernel = |name| {
        format!(
            "[[kernel]]\nname = '{name}'\nsource = '{name}.cu'\nentry = 'k'\nargs = ['y']\ngrid = [1]\nblock = [1]\n"
        )
    };
    let problem = "[problem]\nop = 'x'\ntensors.y = { type = 'f32', shape = [1], access = 'write' }\n";
    sandbox.write("k.toml", format!("{problem}{}{}", kernel("first"), kernel("second")));
    sandbox.write("first.cu", "__global__ void k(float* y) { *y = 1; }");
    let signal_once = r#"if (mkdir("signalled", 0700) == 0) kill(getppid(), SIGTERM);"#;
    let headers = "#include <signal.h>\n#include <sys/stat.h>\n#include <unistd.h>";
    sandbox.write("second.cu", format!("{headers}\n__global__ void k(float* y) {{ *y = 1; {signal_once} }}"));

    let run = "run k.toml --device cpu --syncs 3 -p jsonl --out out";
    sandbox.kernmark(&format!("{run} --only first")).exits(0);
    let signalled = sandbox.kernmark(&format!("{run} --only second --resume"));
    assert!(sandbox.path("signalled").exists() && !signalled.stderr.contains("outdated"), "{}", signalled.stderr);
    sandbox.kernmark(&format!("{run} --only second --resume")).exits(0);
    assert_eq!(sandbox.json_lines("out/results.jsonl").len(), 2);
}

#[test]
fn a_full_disk_is_named_and_leaves_the_journal_readable() {
    let sandbox = sweep();
    // Fills the cache, so that the journal is the one file to meet the limit.
    sandbox.kernmark(&format!("run {SCRIPTED} --only k.T-0 --out first")).exits(0);
    let outcome = sandbox.kernmark_within("-f 120", &format!("run {SCRIPTED} --out out"));
    outcome.exits(3).says("out/run.jsonl: File too large").says("--resume");
    assert!((1..ROWS).contains(&sandbox.records("result").len()));
    assert_finishes_with_every_row_once(&sandbox);
}

#[test]
fn what_a_change_outdates_is_measured_again() {
    let sandbox = Sandbox::new();
    let mut before = 0;
    let mut newly_measured = |options: &str| {
        sandbox.kernmark(&resume(options)).exits(0);
        let all = sandbox.records("result").len();
        all - std::mem::replace(&mut before, all)
    };
    sandbox.script("", "", "tune.T = [1, 2]", "T");
    assert_eq!([newly_measured(""), newly_measured(""), newly_measured("-p csv --timeout 5")], [2, 0, 0]);
    sandbox.script("", "calls = 5", "tune.T = [1, 2, 3]", "T");
    assert_eq!(newly_measured(""), 1);
    sandbox.script("", "", "tune.T = [1, 2, 3]", "T == 1 ? 9 : T");
    assert_eq!(newly_measured(""), 3);
    assert_eq!(sandbox.json_lines("out/results.jsonl")[0]["solution"], "k.T-2");
    for options in ["--cache warm", "-p reference:tighten=2", "--without memory", "--seed 5"] {
        assert_eq!(newly_measured(options), 3, "{options}");
    }
    sandbox.write("k.cu", "// edited");
    assert_eq!(newly_measured(""), 3);
    sandbox.write("device.toml", "values.driver = 'newer'");
    assert_eq!(newly_measured(""), 3);
}

#[test]
fn a_damaged_line_costs_only_itself_and_a_later_format_is_refused() {
    let sandbox = sweep();
    sandbox.kernmark(&resume("")).exits(0);
    let journal = sandbox.read("out/run.jsonl");
    sandbox.write("out/run.jsonl", journal.replacen("{\"record\":\"result\"", "\0\0\0", 1));
    sandbox.kernmark("report out -p jsonl").says("run.jsonl:3: 1 damaged line");
    assert_eq!(sandbox.json_lines("out/results.jsonl").len(), ROWS - 1);
    sandbox.kernmark(&resume("")).exits(0);
    assert_eq!(sandbox.json_lines("out/results.jsonl").len(), ROWS);
    sandbox
        .write("out/run.jsonl", journal.replacen("\"format\":1", "\"format\":2", 1))
        .kernmark("report out")
        .exits(2)
        .says("newer kernmark");
}
