//! Times a GPU's work, with the vendor's profiler or with events.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use kernmark_plugin_api::{Span, Values};

use super::kernels::{Evictor, Gate, Spinner, launch_one_thread};
use super::{Cache, Contents, Edge, Launches, Method, Profiler, Samples, Stream, Timer, TimerOptions};
use crate::compile::Binary;
use crate::device::contention::{Probe, SampleSummary};
use crate::device::{Backend, Kernel};
use crate::error::{Result, bail_env, bail_input};
use crate::statistics::median;

/// The number of readings in each of the two series that measure the events' overhead.
pub(super) const CALIBRATIONS: usize = 15;
/// If the host waits this much longer than a sample takes, the sample has waited for the device or the host was slow.
const DELAYED_US: f64 = 400.0;

pub struct GpuTimer<S> {
    options: TimerOptions,
    stream: S,
    gate: Gate,
    mark: Rc<dyn Kernel>,
    /// There is none for warm caches.
    evictor: Option<Evictor>,
    spinner: Spinner,
    clock: Clock,
    /// For each sample since the last collection, how long the host waited after it had opened the gate.
    waits_us: Vec<f64>,
    contents: Vec<Contents>,
    summary: SampleSummary,
    is_ungated: bool,
    created_at: Duration,
    warning: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Queueing {
    BehindGate,
    /// The work goes to an idle device, so the host's pace is part of its time.
    Direct,
}

/// Where the times come from.
enum Clock {
    Profiler(Box<dyn Profiler>),
    Events { overhead_us: f64, samples_us: Vec<f64> },
}

impl Clock {
    const UNCALIBRATED_EVENTS: Self = Self::Events { overhead_us: 0.0, samples_us: Vec::new() };

    /// Also returns a warning if the profiler has failed to start.
    fn start(stream: &impl Stream, method: Method) -> Result<(Self, Option<String>)> {
        match method {
            Method::Events => Ok((Self::UNCALIBRATED_EVENTS, None)),
            Method::Cupti => match stream.start_profiler() {
                Some(started) => Ok((Self::Profiler(started?), None)),
                None => bail_input!("CUPTI is for CUDA only; use --timer auto or events"),
            },
            Method::Auto => match stream.start_profiler() {
                Some(Ok(profiler)) => Ok((Self::Profiler(profiler), None)),
                Some(Err(error)) => Ok((Self::UNCALIBRATED_EVENTS, Some(format!("timing with events: {error}")))),
                None => Ok((Self::UNCALIBRATED_EVENTS, None)),
            },
        }
    }
}

impl<S: Stream> GpuTimer<S> {
    /// `kernels` is the result of [`super::kernels::build`].
    pub fn new(device: &dyn Backend, stream: S, options: TimerOptions, kernels: &Binary) -> Result<Self> {
        let Ok([gate, mark, evict, spin]) = <[_; 4]>::try_from(device.load(kernels)?) else {
            bail_env!("the timer's kernels are missing");
        };
        let (clock, warning) = Clock::start(&stream, options.method)?;
        let evictor = match options.cache {
            Cache::Cold => Some(Evictor::new(device, evict)?),
            Cache::Warm => None,
        };
        let mut timer = Self {
            options,
            gate: Gate::new(device, &stream, gate)?,
            mark: mark.into(),
            evictor,
            spinner: Spinner::new(device, &stream, spin)?,
            clock,
            waits_us: Vec::new(),
            contents: Vec::new(),
            summary: SampleSummary::default(),
            is_ungated: false,
            created_at: stream.now(),
            stream,
            warning,
        };
        if matches!(timer.clock, Clock::Events { .. }) {
            timer.calibrate_events()?;
        }
        Ok(timer)
    }

    /// The timed launch: evicts the caches, closes the gate, queues the work, opens the gate and waits.
    fn time(&mut self, queueing: Queueing, launches: Launches) -> Result<()> {
        self.evict()?;
        self.time_without_eviction(queueing, launches)
    }

    fn time_without_eviction(&mut self, queueing: Queueing, launches: Launches) -> Result<()> {
        let mut gate = Some(self.gate.close()?);
        if queueing == Queueing::Direct {
            // The gate's record still tells the profiler where the sample begins.
            gate = None;
            self.stream.synchronize()?;
        }
        match self.clock {
            Clock::Profiler(_) => {
                launches()?;
                launch_one_thread(&*self.mark, [])?;
            }
            Clock::Events { .. } => {
                self.stream.record(Edge::Start)?;
                launches()?;
                self.stream.record(Edge::End)?;
            }
        }
        drop(gate);

        self.waits_us.push(self.stream.synchronize_timed()?);
        self.is_ungated |= self.gate.has_timed_out();
        match &mut self.clock {
            // The profiler's records are read in `collect`, many samples at a time.
            Clock::Profiler(_) => {}
            Clock::Events { overhead_us, samples_us } => {
                let time_us = self.stream.elapsed_us()? - *overhead_us;
                samples_us.push(time_us.max(self.stream.resolution_us()));
            }
        }
        Ok(())
    }

    /// Changes to events, and measures what a pair of them adds to a kernel's duration.
    ///
    /// An empty pair reads less than that overhead, since it dispatches nothing. A pair around an empty kernel reads
    /// more, since even that kernel takes some time. Events can't narrow this down, so the midpoint is taken.
    fn calibrate_events(&mut self) -> Result<()> {
        self.clock = Clock::UNCALIBRATED_EVENTS;
        let empty_kernel = self.mark.clone();
        // A first launch pays for loading the code.
        launch_one_thread(&*empty_kernel, [])?;
        let low_us = self.median_time(&mut || Ok(()))?;
        let high_us = self.median_time(&mut || launch_one_thread(&*empty_kernel, []))?;
        self.clock = Clock::Events { overhead_us: low_us.midpoint(high_us), samples_us: Vec::new() };
        self.waits_us.clear();
        Ok(())
    }

    fn median_time(&mut self, launches: Launches) -> Result<f64> {
        for _ in 0..CALIBRATIONS {
            self.time(Queueing::BehindGate, launches)?;
        }
        Ok(median(&self.read_clock(CALIBRATIONS)?.unwrap_or_default()))
    }

    /// Returns the times of the `count` samples since the last call, or `None` if the profiler has lost a record.
    fn read_clock(&mut self, count: usize) -> Result<Option<Vec<f64>>> {
        match &mut self.clock {
            Clock::Profiler(profiler) => {
                self.stream.synchronize()?;
                let Some(samples) = profiler.samples(count)? else { return Ok(None) };
                let times_us;
                (times_us, self.contents) = samples.into_iter().unzip();
                Ok(Some(times_us))
            }
            Clock::Events { samples_us, .. } => Ok(Some(mem::take(samples_us))),
        }
    }
}

impl<S: Stream> Timer for GpuTimer<S> {
    fn describe(&self) -> Values {
        let resolution_us = self.stream.resolution_us();
        if let Some(name) = self.stream.timer_name() {
            return Values::new().with("timer", name).with("resolution_us", resolution_us);
        }
        let mut values = Values::new();
        let method = match self.clock {
            Clock::Profiler(_) => "cupti",
            Clock::Events { overhead_us, .. } => {
                values.set("timer_overhead_us", overhead_us);
                "events"
            }
        };
        let graph = if self.options.graph { "+graph" } else { "" };
        values.with("timer", format!("{method}{graph}")).with("resolution_us", resolution_us)
    }

    fn sample(&mut self, operands: &[Span], launches: Launches) -> Result<()> {
        let graph = if self.options.graph { Some(self.stream.capture(launches)?) } else { None };
        self.stream.announce_sample(operands);
        match graph {
            Some(graph) => self.time(Queueing::BehindGate, &mut || graph.launch()),
            None => self.time(Queueing::BehindGate, launches),
        }
    }

    fn sample_without_gate(&mut self, operands: &[Span], launches: Launches) -> Result<()> {
        // A graph is one launch, which waits for nothing.
        if self.options.graph {
            return self.sample(operands, launches);
        }
        self.stream.announce_sample(operands);
        self.time(Queueing::Direct, launches)
    }

    fn sample_without_eviction(&mut self, operands: &[Span], launches: Launches) -> Result<()> {
        self.stream.announce_sample(operands);
        self.time_without_eviction(Queueing::BehindGate, launches)
    }

    fn sample_replay(&mut self, operands: &[Span], launches: Launches) -> Result<()> {
        self.stream.announce_sample(operands);
        self.time(Queueing::BehindGate, launches)
    }

    fn keep_warm(&mut self, spans: &[Span]) {
        if let Some(evictor) = &mut self.evictor {
            evictor.warm = spans.into();
        }
    }

    fn evict(&self) -> Result<()> {
        self.evictor.as_ref().map_or(Ok(()), Evictor::launch)
    }

    fn pause(&mut self) {
        // The samples of a call that was interrupted have no records any more.
        self.waits_us.clear();
        match &mut self.clock {
            Clock::Profiler(profiler) => profiler.pause(),
            Clock::Events { samples_us, .. } => samples_us.clear(),
        }
    }

    fn resume(&mut self) -> Result<()> {
        if let Clock::Profiler(profiler) = &self.clock { profiler.resume() } else { Ok(()) }
    }

    fn collect(&mut self) -> Result<Samples> {
        let waits_us = mem::take(&mut self.waits_us);
        self.contents.clear();
        let Some(samples_us) = self.read_clock(waits_us.len())? else {
            if self.options.method == Method::Cupti {
                bail_env!("CUPTI lost a record; use --timer auto or events");
            }
            self.calibrate_events()?;
            return Ok(Samples::Lost);
        };
        for (wait_us, &sample_us) in waits_us.iter().zip(&samples_us) {
            self.summary.is_delayed |= wait_us - sample_us > DELAYED_US;
            self.summary.longest_us = self.summary.longest_us.max(sample_us);
        }
        Ok(Samples::Taken(samples_us))
    }

    fn take_contents(&mut self) -> Vec<Contents> {
        mem::take(&mut self.contents)
    }

    fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    fn take_ungated(&mut self) -> bool {
        mem::take(&mut self.is_ungated)
    }

    fn probe(&mut self) -> Option<&mut dyn Probe> {
        Some(self)
    }
}

impl<S: Stream> Probe for GpuTimer<S> {
    fn now(&self) -> Duration {
        self.stream.now() - self.created_at
    }

    fn sleep(&mut self, time: Duration) {
        self.stream.sleep(time);
    }

    fn spin(&mut self, time: Duration) -> Result<f64> {
        self.spinner.spin(&self.stream, time)
    }

    fn take_summary(&mut self) -> SampleSummary {
        mem::take(&mut self.summary)
    }
}
