//! The flags of `kernmark run` that say how to measure.

use std::time::Duration;

use clap::value_parser;

use crate::cli::args::TimerArgs;
use crate::cli::values;
use crate::engine::RaceOptions;
use crate::worker::protocol::MeasureOptions;

#[derive(clap::Args)]
pub struct MeasureArgs {
    #[command(flatten)]
    timer: TimerArgs,
    /// The number of untimed launches before each timed batch
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=1_000_000))]
    warmups: u32,
    /// Take exactly N samples of every solution, and run no race
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    syncs: Option<u32>,
    /// The number of back-to-back launches in each sample
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_000_000))]
    enqueues: u32,
    /// Launch each solution once, with no timer, for ncu or compute-sanitizer
    #[arg(long, conflicts_with_all = ["warmups", "syncs", "enqueues", "graph"])]
    once: bool,
    /// Check every solution as strictly as the winner, and hide the random inputs from its set-up
    #[arg(long, conflicts_with = "once")]
    strict: bool,
    /// The most device memory to use for tensors and references
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<u64>,
    /// The probability that a race drops the fastest solution
    #[arg(long, value_name = "P", default_value_t = RaceOptions::default().error_rate, value_parser = values::probability)]
    error_rate: f64,
    /// The device time after which a race ends in a tie [default: 0.4]
    #[arg(long, value_name = "SECONDS", value_parser = values::time)]
    race_time: Option<Duration>,
}

impl MeasureArgs {
    pub fn options(&self) -> MeasureOptions {
        let Self { warmups, syncs, enqueues, once, strict, memory_limit, .. } = *self;
        MeasureOptions { timer: self.timer.options(), warmups, syncs, enqueues, once, strict, memory_limit }
    }

    pub fn race_options(&self) -> RaceOptions {
        RaceOptions { error_rate: self.error_rate, time: self.race_time.unwrap_or(RaceOptions::default().time) }
    }
}
