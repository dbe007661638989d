use std::cell::RefCell;
use std::io::{self, ErrorKind, Write};
use std::rc::Rc;

use kernmark_plugin_api::{Access, Contents, DataType, DeviceInfo, Layout, Problem, RSome, Row, Run, Status, Tensor};
use kernmark_plugin_kit::fixtures::*;

use super::*;

#[derive(Clone, Default)]
struct Stream(Rc<RefCell<Vec<u8>>>);

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What these events print on standard output and on standard error.
fn streams(options: Values, events: &[Event]) -> [String; 2] {
    console::set_colors_enabled(false);
    console::set_colors_enabled_stderr(false);
    let results = Stream::default();
    let alerts = Stream::default();
    let screen = Screen { results: Box::new(results.clone()), alerts: Box::new(alerts.clone()) };
    let mut console = Console::on(screen, &options);
    for &event in events {
        console.event(event).unwrap();
    }
    [results, alerts].map(|stream| String::from_utf8(stream.0.take()).unwrap())
}

fn printed(options: Values, events: &[Event]) -> String {
    let [results, _] = streams(options, events);
    results
}

fn table(max_rows: u64, rows: &[Row]) -> String {
    printed(Values::new().with("rows", max_rows), &[ranking(&problem("p", 1), rows)])
}

fn summary(max_problems: u64, problem_count: u64, problems: &[(Problem, Vec<Row>)]) -> String {
    let run = run(problem_count);
    let mut events = vec![Event::PreBenchmarkRun(&run)];
    events.extend(problems.iter().map(|(problem, rows)| ranking(problem, rows)));
    events.push(Event::PostBenchmarkRun);
    printed(Values::new().with("problems", max_problems), &events).split_once("Summary\n").unwrap().1.into()
}

/// Compares with a block of text that starts on a line of its own.
#[track_caller]
fn assert_text(text: String, expected: &str) {
    assert!(text == expected[1..], "got:\n{text}");
}

#[test]
fn the_header_names_the_device_seed_and_folder() {
    let device = DeviceInfo {
        id: "cuda:0".into(),
        backend: "cuda".into(),
        name: "NVIDIA H100".into(),
        arch: "sm_90".into(),
        compute_units: 132,
        memory: 80 << 30,
        values: Values::from_iter([("compiler", "NVRTC 13.0"), ("driver", "13.0")]),
    };
    let values = Values::from_iter([("version", "1.2.3"), ("out", "runs/a"), ("timer", "cupti"), ("cache", "cold")]);
    let problem = Problem { origin: "logs/model.log:3".into(), ..problem("scale-4x8", 1200) };
    let events = [Event::PreBenchmarkRun(&Run { device, values, ..run(2) }), Event::PreProblem(&problem)];
    let expected = "
kernmark 1.2.3
  device     cuda:0: NVIDIA H100 (sm_90, 132 multiprocessors, 80.0 GiB)
  tools      NVRTC 13.0, driver 13.0
  timer      cupti, cold caches
  seed       7
  output     runs/a

[1/2] scale-4x8  1,200 calls, model.log:3
";
    assert_text(printed(Values::new(), &events), expected);
}

#[test]
fn a_table_shows_times_rates_and_marks() {
    let measured = [("ci_low_us", 199.0), ("ci_high_us", 200.4), ("gflops", 687_200.0), ("ceiling", 0.86)];
    let mut best = Row { values: Values::from_iter(measured), ..winner("tensor", 200.0) };
    best.solution.precision.multiply = RSome(DataType::TF32);
    let close = Row { tied: true, values: Values::new().with("throttled", "power"), ..timed("close", 201.0) };
    let mut slow = Row { values: Values::new().with("dropped", true), ..timed("portable", 12_000.0) };
    slow.solution.emulated = true;
    let expected = "
  solution  status      time     ±  TFLOP/s  ceiling  speed-up
  tensor    passed  200.0 µs  0.5%    687.2      86%     1.25×  winner, tf32 multiply
  close     passed  201.0 µs                             1.24×  tied, throttled
  vendor    passed  250.0 µs                             1.00×  baseline
  portable  passed  12.00 ms                            0.021×  emulated, dropped
";
    assert_text(table(10, &[best, close, baseline("vendor", 250.0), slow]), expected);
}

#[test]
fn a_memory_bound_problem_shows_its_bandwidth() {
    let values = Values::new().with("gflops", 9.0).with("gbps", 2500.0).with("bound", "memory");
    let expected = "
  solution  status      time  GB/s
  copy      passed  3.000 µs  2500  winner
";
    assert_text(table(10, &[Row { values, ..winner("copy", 3.0) }]), expected);
}

#[test]
fn the_row_limit_spares_the_baseline_and_whatever_went_wrong() {
    let replay = Values::new().with("replay", "kernmark run --seed 7");
    let rows = [
        winner("a", 1.0),
        Row { tied: true, ..timed("b", 1.0) },
        timed("c", 3.0),
        baseline("vendor", 4.0),
        untimed("odd", Status::Skipped, "needs too much"),
        untimed("wide8", Status::Skipped, "needs n % 8 == 0"),
        untimed("wide16", Status::Skipped, "needs n % 8 == 0"),
        untimed("typo1", Status::BuildError, "no such name\n  x = y;"),
        Row { values: replay, ..untimed("wrong", Status::Failed, "2 mismatches") },
        untimed("typo2", Status::BuildError, "no such name\n  x = y;"),
        untimed("instant", Status::Passed, "an impossible time"),
    ];
    let expected = "
  solution  status           time  speed-up
  a         passed       1.000 µs     4.00×  winner
  vendor    passed       4.000 µs     1.00×  baseline
  typo1     build-error
  wrong     failed
  typo2     build-error
  instant   passed
  … and 2 more, up to 3.000 µs, 1 tied with the winner (-p console:rows=0 shows all)
  2 skipped: needs n % 8 == 0
  1 skipped for other reasons

  build-error: typo1 and 1 more
    no such name
      x = y;

  failed: wrong
    2 mismatches
    replay: kernmark run --seed 7

  not ranked: instant
    an impossible time
";
    assert_text(table(1, &rows), expected);
    let all = table(0, &rows);
    assert!(all.contains("\n  c  ") && all.contains("1 skipped: needs too much") && !all.contains('…'), "{all}");
}

#[test]
fn an_unsolved_problem_says_why() {
    assert!(table(10, &[]).contains("no kernel or library of this run offers one for this `scale`"));
    let expected = "
  1 skipped: needs n % 8 == 0
  No solution fits: each was skipped, for the reasons above.
";
    assert_text(table(10, &[untimed("wide", Status::Skipped, "needs n % 8 == 0")]), expected);
    assert!(table(10, &[untimed("null", Status::Crashed, "SIGSEGV")]).ends_with("No solution passed.\n"));
}

#[test]
fn the_summary_weighs_by_calls() {
    let problems = [
        (problem("rare", 1), vec![winner("a", 100.0), Row { tied: true, ..baseline("vendor", 101.0) }]),
        (problem("frequent", 1000), vec![winner("b", 1.0), baseline("vendor", 2.0)]),
    ];
    let expected = "
  problem   calls  baseline      best   gain  winner
  frequent  1,000  2.000 µs  1.000 µs  2.00×  b
  rare          1  101.0 µs  100.0 µs    tie  a

  problems   2 solved
  solutions  4 passed
  cost       2.101 ms with the vendor's default, 1.100 ms with the winners: 1.91× (1,001 calls)
";
    assert_text(summary(20, 2, &problems), expected);
}

#[test]
fn the_summary_says_what_its_totals_leave_out() {
    let problems = [
        (problem("compared", 2), vec![winner("a", 1.0), baseline("vendor", 3.0)]),
        (problem("alone", 5), vec![Row { status: Status::Unchecked, ..winner("b", 10.0) }]),
        (problem("unsolved", 9), vec![untimed("c", Status::Failed, "wrong")]),
    ];
    let expected = "
  problem   calls      best  winner
  unsolved      9            none passed
  alone         5  10.00 µs  b (unchecked)
  … and 1 more (-p console:problems=0 shows all)

  problems   2 solved, 1 without a passing solution, 1 not run (stopped early)
  solutions  2 passed, 1 unchecked, 1 failed
  cost       6.000 µs with the vendor's default, 2.000 µs with the winners: 3.00× (2 calls, 1 of 4 problems)
             50.00 µs with the winners (5 calls, 1 of 4 problems, no baseline)
  note       1 winner is unchecked: no validator vouches for the outputs
";
    assert_text(summary(2, 4, &problems), expected);
}

#[test]
fn a_replay_has_no_wall_time() {
    for replayed in [false, true] {
        let run = Run { values: Values::new().with("replayed", replayed), ..run(0) };
        let text = printed(Values::new(), &[Event::PreBenchmarkRun(&run), Event::PostBenchmarkRun, Event::Finalize]);
        assert_eq!(text.contains("wall time"), !replayed, "{text}");
    }
}

#[test]
fn warnings_and_errors_go_to_standard_error() {
    let events = LEVELS.map(|(name, level)| Event::Log(level, name.into()));
    let at = |level: &str| streams(Values::new().with("level", level), &events);
    assert_eq!(at("error"), ["", "error: error\n"]);
    assert_eq!(at("verbose"), ["  normal\n  verbose\n", "error: error\nwarning: terse\n"]);
}

#[test]
fn a_tensor_is_printed_by_its_coordinates() {
    let show = |layout, numbers: &[f32]| {
        let bytes: Vec<_> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
        let tensor = Tensor::new("x", DataType::F32, layout, Access::Read);
        let tensor = Tensor { contents: Contents::Data(bytes.into()), ..tensor };
        printed(Values::new(), &[Event::Tensor(Level::Normal, &tensor)])
    };
    let expected = "
  x: f32, sizes [2, 2, 1], strides [1, 3, 6]
     0.1   3.0
    -2.0   NaN
";
    assert_text(show(Layout::new(&[2, 2, 1], &[1, 3, 6]), &[0.1, -2.0, 9.0, 3.0, f32::NAN]), expected);
    assert!(show(Layout::row_major(&[40, 50]), &[0.0; 2000]).ends_with("… 512 of 2,000 elements shown\n"));
    assert_eq!(show(Layout::row_major(&[4]), &[]), "  x: f32, sizes [4], strides [1]\n");
}

#[test]
fn no_text_reaches_the_terminal_as_an_escape() {
    let odd = "\x1b]0;title\x07\r\u{9b}2J";
    let values = Values::from_iter(["version", "out", "timer", "replay"].map(|key| (key, odd)));
    let run =
        Run { device: DeviceInfo { name: odd.into(), ..DeviceInfo::default() }, values: values.clone(), ..run(2) };
    let problem = Problem { op: odd.into(), origin: odd.into(), ..problem(odd, 1) };
    let rows =
        [winner(odd, 1.0), Row { values, ..untimed(odd, Status::Failed, odd) }, untimed(odd, Status::Skipped, odd)];
    let events = [
        Event::PreBenchmarkRun(&run),
        Event::PreProblem(&problem),
        Event::Log(Level::Error, odd.into()),
        ranking(&problem, &rows),
        ranking(&problem, &[]),
        Event::PostBenchmarkRun,
    ];
    for text in streams(Values::new(), &events) {
        assert!(text.contains(r"\u{1b}]0;title") && !text.replace('\n', "").contains(char::is_control), "{text:?}");
    }
}

#[test]
fn only_a_broken_pipe_is_passed_over() {
    struct Failing(ErrorKind);

    impl Write for Failing {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(self.0.into())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let print = |kind| Screen { results: Box::new(Failing(kind)), alerts: Box::new(io::sink()) }.print("text");
    assert_eq!(print(ErrorKind::BrokenPipe), Ok(()));
    assert!(print(ErrorKind::StorageFull).unwrap_err().message.starts_with("standard output: "));
}
