//! Timers, which turn launches into samples.
//!
//! **Where a sample is taken.** The worker passes a solution's launches to [`Timer::sample`], and later reads the times
//! with [`Timer::collect`].
//!
//! | file | what it holds |
//! |---|---|
//! | `gpu.rs` | The timer of CUDA, HIP and the scripted device. **`GpuTimer::time` is the timed launch.** |
//! | `cpu.rs` | The CPU's timer, which reads the host's clock around the launches. |
//! | `stream.rs` | The traits through which the GPU timer calls a vendor's runtime. |
//! | `kernels.rs` | The GPU timer's own kernels: the gate, the cache evictor and the spinner. |
//! | `tests.rs` | Tests of the GPU timer's sequence, on the scripted device's fake stream. |
//!
//! **To time a new kind of GPU,** implement [`Stream`], and return a [`GpuTimer`] from the back end's
//! [`Backend::timer`](super::Backend::timer). `hip/stream.rs` is a short example.
//!
//! **To add a timer that isn't based on a stream,** implement [`Timer`] in a new file here, as `cpu.rs` does, and
//! return it from `Backend::timer`.
//!
//! **To add a timing method** (a value of `--timer`):
//! 1. Add a variant to [`Method`], and its name to `--timer` in `cli/args.rs`.
//! 2. In `gpu.rs`, add a variant to `Clock`, and select it in `Clock::start`. The compiler then points to each `match`
//!    that needs an arm: what to queue around the launches, how to read the times, and the method's name.
//! 3. Add any new call of the runtime to [`Stream`], with a fake in `scripted/stream.rs` and a test in `tests.rs`.
//! 4. Name the method in `engine/conditions.rs`, so that its times aren't compared with those of other methods, and
//!    describe it in docs/reference/timing.md.

mod cpu;
mod gpu;
pub mod kernels;
mod stream;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};

pub use cpu::CpuTimer;
pub use gpu::GpuTimer;
pub use kernels::PROGRAM;
use kernmark_plugin_api::{DeviceInfo, Span, Values};
use serde::{Deserialize, Serialize};
pub use stream::{Edge, Graph, Profiler, SharedWord, Stream};

use super::contention::Probe;
use super::occupancy::Footprint;
use crate::error::Result;

/// Queues the work of one sample on the device's stream.
pub type Launches<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Takes samples, and returns their times afterwards.
pub trait Timer {
    /// Returns `timer` (the method's name), `resolution_us`, and any other values that say how the timer measures.
    fn describe(&self) -> Values;

    /// Times the work that `launches` queues, and waits for it. For cold caches, the operands are evicted first.
    fn sample(&mut self, operands: &[Span], launches: Launches) -> Result<()>;

    /// Like [`Self::sample`], for work that waits for the device, or that doesn't wait for the stream.
    fn sample_without_gate(&mut self, operands: &[Span], launches: Launches) -> Result<()> {
        self.sample(operands, launches)
    }

    /// Like [`Self::sample`], but leaves a GPU's caches and shared memory as they are.
    fn sample_without_eviction(&mut self, operands: &[Span], launches: Launches) -> Result<()> {
        self.sample(operands, launches)
    }

    /// Like [`Self::sample`] under `--graph`, for launches that replay a graph of their own.
    fn sample_replay(&mut self, operands: &[Span], launches: Launches) -> Result<()> {
        self.sample(operands, launches)
    }

    /// Sets the memory that is read again after each eviction.
    fn keep_warm(&mut self, spans: &[Span]);

    /// Queues the eviction that comes before a sample, for a launch that isn't timed.
    fn evict(&self) -> Result<()> {
        Ok(())
    }

    /// Leaves the device's profiler to others, until [`Self::resume`].
    fn pause(&mut self) {}

    fn resume(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns the times of the samples since the last call.
    fn collect(&mut self) -> Result<Samples>;

    /// What each sample of the last collection consisted of. Only a profiler knows that.
    fn take_contents(&mut self) -> Vec<Contents> {
        Vec::new()
    }

    /// Says why the timer doesn't use its back end's best method. Later calls return `None`.
    fn take_warning(&mut self) -> Option<String> {
        None
    }

    /// Whether a sample since the last call began before all its launches were queued.
    fn take_ungated(&mut self) -> bool {
        false
    }

    /// Returns `None` if the device needs no warm-up and can't detect other programs.
    fn probe(&mut self) -> Option<&mut dyn Probe> {
        None
    }
}

/// The device's work in one sample.
#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    pub work: Vec<Work>,
    /// Whether some work began before the gate, on a stream that the gate doesn't hold.
    pub has_passed_gate: bool,
}

/// One kernel, copy or memset.
#[derive(Debug, PartialEq)]
pub struct Work {
    pub name: String,
    /// Only a kernel has one.
    pub footprint: Option<Footprint>,
    pub time_us: f64,
}

#[derive(Debug, PartialEq)]
pub enum Samples {
    /// The time of each sample, in microseconds.
    Taken(Vec<f64>),
    /// The timer has lost some samples and has changed to another method. The caller has to take them all again.
    Lost,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TimerOptions {
    pub method: Method,
    pub cache: Cache,
    /// Whether each sample's launches are captured in a graph, whose replay is timed.
    pub graph: bool,
}

/// How a GPU's kernels are timed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Method {
    /// The profiler's records if they are available, and otherwise events.
    #[default]
    Auto,
    /// CUPTI's activity records.
    Cupti,
    /// A pair of events, minus their measured overhead.
    Events,
}

/// What the caches hold when a sample starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cache {
    /// The timer evicts the caches before each sample.
    #[default]
    Cold,
    /// The worker launches the solution once, untimed, before each sample.
    Warm,
}

impl Display for Cache {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Cold => "cold",
            Self::Warm => "warm",
        })
    }
}

/// The rate of the clock in `kernels/host/clock.h`.
pub fn ticks_per_us(device: &DeviceInfo) -> f64 {
    device.values.unsigned("wall_clock_khz").map_or(1e3, |khz| khz as f64 / 1e3)
}
