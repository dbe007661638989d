//! Times and winners on a device whose every fault is scripted.

use serde_json::Value as Json;

use crate::support::rig::Rig;
use crate::support::scripted::{SCRIPTED, range};
use crate::support::{Sandbox, row};

const DRIFTING: &str = "noise = 0.01\noutliers = 0.02\ndrift = 0.03\ndrift_period_ms = 7.0";

// The slow starts of this file outlast the warm-up of 500 ms, so that it is the race that has to cope with them.

fn number(row: &Json, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row:#}"))
}

/// The loser's row of each of 200 races.
fn races(time: &str) -> Vec<Json> {
    let sandbox = Sandbox::new();
    sandbox.script(DRIFTING, &format!("dims.round = {}", range(200)), "tune.COPY = [0, 1]", time);
    let (outcome, rows) = sandbox.run(&format!("{SCRIPTED} --seed 1"));
    outcome.exits(0);
    let losers: Vec<_> = rows.into_iter().filter(|row| row["winner"] == false).collect();
    assert_eq!(losers.len(), 200);
    losers
}

#[test]
fn a_kernel_ties_with_its_copy_under_drift() {
    let beaten = races("100").iter().filter(|row| row["tied"] == false).count();
    assert!(beaten <= 10, "{beaten} of 200");
}

#[test]
fn a_gap_of_two_percent_is_found_under_drift() {
    let is_slower =
        |row: &Json| row["tunables"]["COPY"].as_u64() == row["dims"]["round"].as_u64().map(|round| round % 2);
    let losers = races("COPY == round % 2 ? 102 : 100");
    let found = losers.iter().filter(|row| row["tied"] == false && is_slower(row)).count();
    assert!(found >= 180, "{found} of 200");
}

#[test]
fn a_baseline_wins_a_tie() {
    let (_, rows) = Rig::new(&[("slow", 50.0)]).run("-p vendor:offers=a+b+default+c");
    let marks = |name| ["winner", "tied"].map(|mark| row(&rows, name)[mark] == true);
    assert_eq!(["default", "a", "c", "slow"].map(marks), [[true, false], [false, true], [false, true], [false; 2]]);
}

#[test]
fn a_baseline_that_was_cut_on_a_cold_device_races_after_all() {
    let rig = Rig::new(&[("slower", 1200.0)]);
    rig.write("script.toml", "noise = 0.002\nslow_start = 2.0\nslow_start_ms = 505.0");
    let (_, rows) = rig.run("-p vendor:offers=default,takes=1000");
    assert_eq!([&row(&rows, "default")["winner"], &row(&rows, "slower")["tied"]], [true, false]);
}

#[test]
fn a_slower_baseline_wins_no_tie_that_comes_from_a_lack_of_time() {
    let rig = Rig::new(&[("faster", 1000.0)]);
    rig.write("script.toml", "noise = 0.02");
    let (_, rows) = rig.run("-p vendor:offers=default,takes=1060 --race-time 0.0001");
    assert_eq!([&row(&rows, "faster")["winner"], &row(&rows, "default")["tied"]], [true, false]);
}

#[test]
fn a_slow_start_changes_no_winner_in_either_order() {
    for tune in ["tune.T = [20000, 21000, 22000]", "tune.T = [22000, 21000, 20000]"] {
        let sandbox = Sandbox::new();
        let (_, rows) = sandbox
            .script("noise = 0.002\nslow_start = 0.3\nslow_start_ms = 650.0", "", tune, "T")
            .run(&format!("{SCRIPTED} --seed 1"));
        assert_eq!(rows[0]["solution"], "k.T-20000");
        assert!((number(&rows[0], "time_us") / 20000.0 - 1.0).abs() < 0.005, "{rows:#?}");
        assert!(rows.iter().all(|row| row["tied"] == false), "{rows:#?}");
    }
}

#[test]
fn the_best_of_more_than_race_at_once_wins_from_a_slow_start() {
    let (sandbox, script) = (Sandbox::new(), "noise = 0.002\nslow_start = 0.3\nslow_start_ms = 650.0");
    sandbox.script(script, "", &format!("tune.I = {}", range(600)), "I == 0 ? 1000 : 1200");
    let (_, rows) = sandbox.run(SCRIPTED);
    assert_eq!([&rows[0]["solution"], &rows[0]["winner"]], [&"k.I-0".into(), &Json::from(true)]);
    sandbox.kernmark("report out -p jsonl").exits(0);
    assert_eq!(sandbox.json_lines("out/results.jsonl"), rows);
}

#[test]
fn outliers_choose_no_winner_among_long_kernels() {
    let (sandbox, problem) = (Sandbox::new(), format!("dims.round = {}", range(100)));
    sandbox.script("noise = 0.01\noutliers = 0.02", &problem, "tune.T = [15, 16, 17]", "T * 100000");
    let (_, rows) = sandbox.run(SCRIPTED);
    let right = rows.iter().filter(|row| row["winner"] == true && row["solution"] == "k.T-15").count();
    assert!(right >= 99, "{right} of 100");
}

#[test]
fn a_solution_whose_first_samples_are_outliers_still_races() {
    // Both first samples of the best are outliers in one problem of 25.
    for (scale, least) in [(1, 200), (100, 198)] {
        let sandbox = Sandbox::new();
        let problem = format!("dims.round = {}", range(200));
        sandbox.script("noise = 0.01\noutliers = 0.2", &problem, "tune.T = [100, 104, 110]", &format!("T * {scale}"));
        let (_, rows) = sandbox.run(SCRIPTED);
        let best = rows.iter().filter(|row| row["solution"] == "k.T-100");
        let right = best.filter(|row| row["winner"] == true || row["tied"] == true).count();
        assert!(right >= least, "{right} of 200");
    }
}

#[test]
fn a_few_solutions_that_were_cut_get_four_samples_and_stay_dropped() {
    let sandbox = Sandbox::new();
    let (_, rows) = sandbox.script("noise = 0.002", "", "tune.T = [100, 330, 9000000]", "T").run(SCRIPTED);
    for name in ["k.T-330", "k.T-9000000"] {
        assert_eq!([&row(&rows, name)["samples"], &row(&rows, name)["dropped"]], [&4.into(), &Json::from(true)]);
    }
    sandbox.kernmark("report out -p jsonl").exits(0);
    assert_eq!(sandbox.json_lines("out/results.jsonl"), rows);
}

#[test]
fn a_sweeps_cheap_solutions_get_four_samples() {
    let tune = format!("tune.T = {}", range(20));
    let (_, rows) = Sandbox::new().script("noise = 0.002", "", &tune, "T == 0 ? 100 : 300 + T").run(SCRIPTED);
    assert_eq!(rows[1..].iter().map(|row| number(row, "samples")).collect::<Vec<_>>(), [4.0; 19]);
}

#[test]
fn a_sweeps_hopeless_solutions_get_a_sample_or_two() {
    let times: Vec<_> = [1000, 2000, 1100].into_iter().chain((9..19).map(|ms| ms * 1000)).collect();
    let (_, rows) = Sandbox::new().script("noise = 0.002", "", &format!("tune.T = {times:?}"), "T").run(SCRIPTED);
    let summary =
        |row: &Json| (row["tunables"]["T"].as_u64().unwrap(), number(row, "samples") as u64, row["dropped"] == true);
    assert_eq!(
        rows[..4].iter().map(summary).collect::<Vec<_>>(),
        [(1000, 10, false), (1100, 4, false), (2000, 2, true), (9000, 1, true)]
    );
}

#[test]
fn a_slow_variant_is_launched_only_for_its_checks_if_they_leave_nothing_out() {
    // For each variant, the numbers of its checks and of its timed batches.
    let batches = |check: &str, options: &str| -> Vec<_> {
        let sandbox = Sandbox::new();
        let tune = format!("tune.T = [2000, 3100, 2900]\n{check}");
        sandbox.script("noise = 0.002", "tensors.x = { type = 'f32', shape = [100000] }", &tune, "T");
        let (_, rows) = sandbox.run(&format!("{SCRIPTED} {options}"));
        assert!((number(&rows[2], "time_us") - 3100.0).abs() < 50.0 && rows[2]["timer"] == "script", "{:#}", rows[2]);
        let count = |result: &Json| {
            let batches = result["batches"].as_array().unwrap();
            let checks = batches.iter().filter(|it| it["syncs"] == 0).count();
            (checks, batches.len() - checks)
        };
        sandbox.records("result").iter().map(count).collect()
    };
    assert_eq!(batches("", ""), [(5, 2), (5, 0), (5, 1)]);
    assert_eq!(batches("", "--cache warm"), [(5, 2); 3]);
    let sum = |terms| format!("[check.y]\nfactors = ['x']\nterms = {terms}");
    assert_eq!(batches(&sum(100_000), ""), [(3, 2), (3, 0), (3, 1)]);
    // This validator hasn't subscribed to further draws.
    let recorder = format!("-p {}", crate::support::library("kernmark_recorder"));
    assert_eq!(batches(&sum(100_000), &recorder), [(3, 2); 3]);
    // A short sum has one check, which is repeated without the eviction.
    assert_eq!(batches(&sum(16), ""), [(1, 2), (2, 2), (1, 2)]);
}

#[test]
fn the_winner_gets_fresh_samples() {
    let sandbox = Sandbox::new();
    let (_, rows) = sandbox
        .script("noise = 0.002", "", "tune.T = [1000, 9000, 2000, 1100]", "T")
        .run(&format!("{SCRIPTED} --seed 1 -p jsonl:samples=true"));
    let provisional =
        sandbox.json_lines("out/run.jsonl").into_iter().find(|record| record["record"] == "result").unwrap();
    let (first, fresh) =
        (provisional["row"]["samples_us"].as_array().unwrap(), rows[0]["samples_us"].as_array().unwrap());
    assert!(first.len() == 2 && first.iter().all(|sample| !fresh.contains(sample)));
    let [low, time, high] = ["ci_low_us", "time_us", "ci_high_us"].map(|key| number(&rows[0], key));
    assert!(low < time && time < high && low < 1000.0 && 1000.0 < high, "{:#}", rows[0]);
}

#[test]
fn fixed_counts_are_kept_and_a_time_is_that_of_one_call() {
    let sandbox = Sandbox::new();
    let (_, rows) = sandbox
        .script("", "", "tune.T = [10, 900]", "T")
        .run(&format!("{SCRIPTED} --warmups 3 --syncs 7 --enqueues 5"));
    for (row, time) in rows.iter().zip([10.0, 900.0]) {
        // The checks have three launches, and then as many as a sample.
        assert_eq!(
            ["time_us", "samples", "launches"].map(|key| number(row, key)),
            [time, 7.0, 3.0 + 5.0 + 3.0 + 7.0 * 5.0]
        );
    }
    assert_eq!([&rows[0]["winner"], &rows[1]["tied"], &rows[1]["dropped"]], [true, false, false]);
}

#[test]
fn an_impossible_time_is_flagged_and_not_ranked() {
    for (limit, work, what) in [("limit_gbps", "bytes", "bandwidth"), ("limit_gflops", "flops", "arithmetic")] {
        let sandbox = Sandbox::new();
        sandbox.script(&format!("values.{limit} = 1000.0"), &format!("{work} = 50000000"), "tune.T = [10, 100]", "T");
        let (outcome, rows) = sandbox.run(SCRIPTED);
        outcome.says("not ranked").says(&format!("faster than the device's {what} allows"));
        assert_eq!([&row(&rows, "k.T-10")["time_us"], &row(&rows, "k.T-100")["winner"]], [&Json::Null, &true.into()]);
    }
}

#[test]
fn rates_are_shown_against_the_nearer_ceiling() {
    let sandbox = Sandbox::new();
    let problem = "flops = 1000000\nbytes = 400000\ntensors.x = { type = 'f32', shape = [1] }";
    let (_, rows) =
        sandbox.script("values = { peak_gbps = 80.0, peak_gflops_f32 = 1000.0 }", problem, "", "10").run(SCRIPTED);
    assert_eq!(["gflops", "gbps", "ceiling"].map(|key| number(&rows[0], key)), [100.0, 40.0, 0.5]);
    assert_eq!(rows[0]["bound"], "memory");
}

#[test]
fn a_slow_clock_gives_a_time_that_is_marked() {
    let sandbox = Sandbox::new();
    let (outcome, rows) =
        sandbox.script("sensors = { clock_mhz = 1200.0, nominal_mhz = 2000.0 }", "", "", "50").run(SCRIPTED);
    outcome.exits(0).says("throttled");
    assert_eq!((number(&rows[0], "time_us"), rows[0]["throttled"].as_str()), (50.0, Some("clock at 60%")));
}

#[test]
fn nonsense_from_sensors_is_left_blank_with_one_warning() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "sensors = { clock_mhz = nan, power_w = 1e9, temperature_c = 40.0 }",
        "dims.n = [1, 2]",
        "tune.T = [1, 2]",
        "50",
    );
    let (outcome, rows) = sandbox.run(SCRIPTED);
    assert_eq!(outcome.exits(0).stderr.matches("no believable clock_mhz or power_w").count(), 1);
    for row in &rows {
        assert!(
            row["clock_mhz"].is_null()
                && row["power_w"].is_null()
                && row["temperature_c"] == 40.0
                && row["time_us"] == 50.0
        );
    }
}

#[test]
fn a_lost_record_is_a_stated_fallback() {
    let sandbox = Sandbox::new();
    let (outcome, rows) =
        sandbox.script("lose_sample = 5", "", "", "50").run(&format!("{SCRIPTED} -p jsonl:samples=true"));
    outcome.exits(0).says("lost a record");
    assert_eq!([&rows[0]["timer"], &rows[0]["samples_us"]], [&"script-fallback".into(), &Json::from(vec![50.0; 10])]);
}

#[test]
fn the_doctor_tests_the_timer() {
    let device = std::env::var("KERNMARK_TEST_DEVICE").unwrap_or("cpu".into());
    let sandbox = Sandbox::new();
    sandbox
        .kernmark(&format!("doctor --device {device}"))
        .says("ok       device")
        .says("a spin that is 990 µs longer reads");
    sandbox.write("true.toml", "").kernmark("doctor --device scripted:true.toml").exits(0).says("reads 990.00 µs");
    let slow = "slow_start = 0.05\nslow_start_ms = 1e9";
    sandbox.write("slow.toml", slow).kernmark("doctor --device scripted:slow.toml").exits(3).says("wrong    self-test");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_method_times_a_gpu_whatever_its_environment() {
    let environments = [("CUDA_LAUNCH_BLOCKING", "1"), ("CUDA_MODULE_LOADING", "LAZY")];
    for (options, timer) in [
        ("", "cupti"),
        ("--timer events", "events"),
        ("--graph", "cupti+graph"),
        ("--cache warm --enqueues 2000 --syncs 2", "cupti"),
    ] {
        let sandbox = Sandbox::new();
        let line = format!("run gemm:m=256,n=256,k=256 -k gemm-tiled --device cuda:0 -p jsonl --out out {options}");
        crate::support::Outcome::of(sandbox.command(&line).envs(environments)).exits(0);
        assert!(
            sandbox
                .json_lines("out/results.jsonl")
                .iter()
                .all(|row| row["timer"] == timer && number(row, "time_us") > 1.0)
        );
    }
}
