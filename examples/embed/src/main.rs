//! Runs a kernel file through kernmark's library twice in one process, and cancels a third run.
//!
//!     cargo run -p kernmark-embed -- examples/softmax/softmax.toml

use std::thread;
use std::time::Duration;

use kernmark::{Cancellation, Host, MeasureOptions, Outcome, RankedProblem, Registry, Result, RunOptions, Selection};

static REGISTRY: Registry = Registry::new(
    &[
        ("toml", &kernmark_toml::KERNMARK_ENTRY),
        ("memory", &kernmark_memory::KERNMARK_ENTRY),
        ("reference", &kernmark_reference::KERNMARK_ENTRY),
    ],
    &["toml", "memory", "reference"],
);

fn main() -> Result<()> {
    // This comes first, since the host's workers and compilers are copies of this program.
    let host = Host::init(&REGISTRY);

    let selection = Selection { inputs: std::env::args().skip(1).collect(), ..Selection::default() };
    let options = RunOptions { selection, ..RunOptions::default() };
    for seed in [1, 2] {
        let outcome = host.run(RunOptions { seed: Some(seed), ..options.clone() }, &Cancellation::new())?;
        print(&format!("seed {seed}"), &outcome)?;
    }

    // With a million samples of each solution, this run would go on for a long time.
    let measure = MeasureOptions { syncs: Some(1_000_000), ..MeasureOptions::default() };
    let cancellation = Cancellation::new();
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(500));
            cancellation.cancel();
        });
        host.run(RunOptions { measure, ..options }, &cancellation)
    })?;
    print("cancelled", &outcome)
}

fn print(title: &str, outcome: &Outcome) -> Result<()> {
    println!("{title}: {:?}, in {}", outcome.exit, outcome.folder.display());
    for RankedProblem { problem, rows } in outcome.results()? {
        for row in rows.iter().filter(|row| row.winner) {
            let time_us = row.time_us.unwrap_or_default();
            println!("  {}: {} {} and won, at {time_us:.1} µs", problem.key, row.solution.name, row.status.name());
        }
    }
    Ok(())
}
