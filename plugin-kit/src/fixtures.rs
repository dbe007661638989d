//! Made-up problems, rows and set-ups for tests.

use std::path::Path;

use kernmark_plugin_api::{Event, Problem, RSome, Ranking, Row, Run, Setup, Solution, Status, Values};

use crate::host::Services;

/// A set-up for a reporter that writes to this folder, with exactly these options. Unlike
/// [`Host::create`](crate::Host::create), this neither checks the options nor fills in their defaults.
pub fn setup(out_dir: &Path, options: Values) -> Setup {
    Services::default().setup(out_dir, options)
}

/// The first pass of a run with this many problems.
pub fn run(problem_count: u64) -> Run {
    Run { problem_count, seed: 7, ..Run::default() }
}

/// A small problem of the operation `scale`, with this key and this number of calls. It has no tensors.
pub fn problem(key: &str, calls: u64) -> Problem {
    Problem {
        op: "scale".into(),
        key: key.into(),
        dims: Values::from_iter([("rows", 4u64), ("cols", 8)]),
        labels: Values::from_iter([("type", "f32")]),
        flops: 32,
        bytes: 256,
        calls,
        ..Problem::default()
    }
}

/// A row without a time.
pub fn untimed(name: &str, status: Status, reason: &str) -> Row {
    Row::new(Solution { name: name.into(), family: name.into(), ..Solution::default() }, status, reason)
}

/// A row that passed, with this time.
pub fn timed(name: &str, time_us: f64) -> Row {
    Row { time_us: RSome(time_us), ..untimed(name, Status::Passed, "") }
}

/// A row that passed and won.
pub fn winner(name: &str, time_us: f64) -> Row {
    Row { winner: true, ..timed(name, time_us) }
}

/// The baseline's row, which passed.
pub fn baseline(name: &str, time_us: f64) -> Row {
    let mut row = timed(name, time_us);
    row.solution.baseline = true;
    row
}

/// The [`Event::Ranking`] for these rows.
pub fn ranking<'a>(problem: &'a Problem, rows: &'a [Row]) -> Event<'a> {
    Event::Ranking(Ranking { problem, rows: rows.into() })
}
