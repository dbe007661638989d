//! Times a GPU's work. A sample is: evict the cache, hold the stream at a gate, queue the work, open the gate.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kernmark_plugin_api::{LaunchShape, Span, Values};

use super::watch::{Probe, Signs};
use super::{Backend, Cache, Kernel, Memory, Method, Samples, Timer, TimerOptions, ticks_per_us};
use crate::compile::{Builder, Unit};
use crate::error::{Error, Result, bail_env, bail_input};
use crate::statistics::median;

pub const PROGRAM: (&str, &[&str]) =
    ("timer.cu", &["kernmark_gate", "kernmark_mark", "kernmark_evict", "kernmark_probe"]);

/// How long the gate waits for the host: ample for queueing, and short enough if a library synchronises behind it.
const GATE_PATIENCE_US: f64 = 20_000.0;
const CALIBRATIONS: usize = 15;
/// A longer jump of the device's clock is no step of it, but a switch to another program and back.
const LEAST_JUMP_US: f64 = 20.0;
/// A sample that ends this much later than its own time explains has waited for the device, or the host was slow.
const HELD_UP_US: f64 = 400.0;

pub type Launches<'a> = &'a mut dyn FnMut() -> Result<()>;

/// One of a pair of events.
pub enum Edge {
    Start,
    End,
}

/// What the timer needs of a vendor's runtime.
pub trait Stream {
    fn resolution_us(&self) -> f64;

    /// Starts the vendor's profiler, if the back end has one.
    fn profiler(&self) -> Option<Result<Box<dyn Profiler>>> {
        None
    }

    /// A word of the host's memory, and the address at which a running kernel sees it change.
    fn shared_word(&self) -> Result<(&'static AtomicU64, u64)>;

    fn record(&self, edge: Edge) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    /// Between the events, once both have happened.
    fn elapsed_ms(&self) -> Result<f32>;

    fn capture(&self, launches: Launches) -> Result<Box<dyn Graph>>;
}

pub trait Profiler {
    /// The time before each of the `count` marks since the last call, or `None` if a record was lost.
    fn samples(&self, count: usize) -> Result<Option<Vec<f64>>>;
}

pub trait Graph {
    fn launch(&self) -> Result<()>;
}

enum Clock {
    Records(Box<dyn Profiler>),
    Events(Events),
}

#[derive(Default)]
struct Events {
    overhead_us: f64,
    samples: Vec<f64>,
}

pub struct GpuTimer<S> {
    options: TimerOptions,
    stream: S,
    gate: Gate,
    mark: Rc<dyn Kernel>,
    evictor: Option<Evictor>,
    spinner: Spinner,
    clock: Clock,
    /// For each sample since the last collection, how long the host waited for it once the gate was open.
    waits_us: Vec<f64>,
    signs: Signs,
    is_ungated: bool,
    made_at: Instant,
    warning: Option<String>,
}

impl<S: Stream> GpuTimer<S> {
    pub fn new(device: &dyn Backend, stream: S, options: TimerOptions, builder: &Builder) -> Result<Self> {
        let unit = Unit::of_host(device.target(), PROGRAM.0, PROGRAM.1)?;
        // If it doesn't compile, the compiler is too old for the GPU.
        let binary = builder.build(&unit).map_err(Error::environment)?;
        let Ok([gate, mark, evict, probe]) = <[_; 4]>::try_from(device.load(&binary)?) else {
            bail_env!("the timer's kernels are missing");
        };
        let (clock, warning) = match (options.method != Method::Events).then(|| stream.profiler()).flatten() {
            Some(Ok(profiler)) => (Clock::Records(profiler), None),
            Some(Err(error)) if options.method == Method::Cupti => return Err(error),
            None if options.method == Method::Cupti => {
                bail_input!("CUPTI is for CUDA only; use --timer auto or events")
            }
            other => (
                Clock::Events(Events::default()),
                other.and_then(Result::err).map(|error| format!("timing with events: {error}")),
            ),
        };
        let evictor = (options.cache == Cache::Cold).then(|| Evictor::new(device, evict)).transpose()?;
        let mut timer = Self {
            options,
            gate: Gate::new(device, &stream, gate)?,
            mark: mark.into(),
            evictor,
            spinner: Spinner::new(device, &stream, probe)?,
            stream,
            clock,
            waits_us: Vec::new(),
            signs: Signs::default(),
            is_ungated: false,
            made_at: Instant::now(),
            warning,
        };
        timer.calibrate()?;
        Ok(timer)
    }

    /// Measures what a pair of events adds to a kernel's duration.
    ///
    /// An empty pair reads less than that, since it dispatches nothing. A pair around an empty kernel reads more, since
    /// even that kernel lasts a while. Events can tell no more, so the middle is taken.
    fn calibrate(&mut self) -> Result<()> {
        if matches!(self.clock, Clock::Events(_)) {
            let mark = self.mark.clone();
            // A first launch pays for loading the code.
            mark.launch(LaunchShape::linear(1, 1), &[])?;
            (0..CALIBRATIONS).try_for_each(|_| self.time(&mut || Ok(())))?;
            (0..CALIBRATIONS).try_for_each(|_| self.time(&mut || mark.launch(LaunchShape::linear(1, 1), &[])))?;
        }
        if let Clock::Events(events) = &mut self.clock {
            let samples = std::mem::take(&mut events.samples);
            let (least, most) = samples.split_at(CALIBRATIONS);
            events.overhead_us = median(least).midpoint(median(most));
        }
        self.waits_us.clear();
        Ok(())
    }

    fn time(&mut self, launches: Launches) -> Result<()> {
        if let Some(evictor) = &self.evictor {
            evictor.launch()?;
        }
        let closed = self.gate.close()?;
        match &self.clock {
            Clock::Records(_) => launches().and_then(|()| self.mark.launch(LaunchShape::linear(1, 1), &[]))?,
            Clock::Events(_) => {
                self.stream.record(Edge::Start)?;
                launches()?;
                self.stream.record(Edge::End)?;
            }
        }
        drop(closed);
        let opened_at = Instant::now();
        self.stream.synchronize()?;
        self.waits_us.push(opened_at.elapsed().as_secs_f64() * 1e6);
        self.is_ungated |= self.gate.has_given_up();
        if let Clock::Events(events) = &mut self.clock {
            let time_us = f64::from(self.stream.elapsed_ms()?) * 1e3 - events.overhead_us;
            events.samples.push(time_us.max(self.stream.resolution_us()));
        }
        Ok(())
    }
}

impl<S: Stream> Timer for GpuTimer<S> {
    fn describe(&self) -> Values {
        let (method, values) = match &self.clock {
            Clock::Records(_) => ("cupti", Values::new()),
            Clock::Events(events) => ("events", Values::new().with("timer_overhead_us", events.overhead_us)),
        };
        let graph = if self.options.graph { "+graph" } else { "" };
        values.with("timer", format!("{method}{graph}")).with("resolution_us", self.stream.resolution_us())
    }

    fn sample(&mut self, _: &[Span], launches: Launches) -> Result<()> {
        if !self.options.graph {
            return self.time(launches);
        }
        let graph = self.stream.capture(launches)?;
        self.time(&mut || graph.launch())
    }

    fn collect(&mut self) -> Result<Samples> {
        let waits_us = std::mem::take(&mut self.waits_us);
        let samples = match &mut self.clock {
            Clock::Events(events) => Some(std::mem::take(&mut events.samples)),
            Clock::Records(profiler) => self.stream.synchronize().and_then(|()| profiler.samples(waits_us.len()))?,
        };
        match samples {
            Some(samples) => {
                for (wait_us, &sample_us) in waits_us.iter().zip(&samples) {
                    self.signs.is_held_up |= wait_us - sample_us > HELD_UP_US;
                    self.signs.longest_us = self.signs.longest_us.max(sample_us);
                }
                Ok(Samples::Taken(samples))
            }
            None if self.options.method == Method::Cupti => {
                bail_env!("CUPTI lost a record; use --timer auto or events")
            }
            None => {
                self.clock = Clock::Events(Events::default());
                self.calibrate().map(|()| Samples::Lost)
            }
        }
    }

    fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    fn take_ungated(&mut self) -> bool {
        std::mem::take(&mut self.is_ungated)
    }

    fn probe(&mut self) -> Option<&mut dyn Probe> {
        Some(self)
    }
}

impl<S: Stream> Probe for GpuTimer<S> {
    fn now(&self) -> Duration {
        self.made_at.elapsed()
    }

    fn sleep(&mut self, time: Duration) {
        std::thread::sleep(time);
    }

    fn spin(&mut self, time: Duration) -> Result<f64> {
        self.spinner.spin(&self.stream, time)
    }

    fn take_signs(&mut self) -> Signs {
        std::mem::take(&mut self.signs)
    }
}

/// A word of the host's memory that kernels can reach.
struct SharedWord {
    value: &'static AtomicU64,
    address: u64,
}

impl SharedWord {
    fn new(stream: &impl Stream) -> Result<Self> {
        let (value, address) = stream.shared_word()?;
        value.store(0, Ordering::SeqCst);
        Ok(Self { value, address })
    }

    fn get(&self) -> u64 {
        self.value.load(Ordering::SeqCst)
    }
}

fn launch_one_thread<const N: usize>(kernel: &(dyn Kernel + 'static), parameters: [u64; N]) -> Result<()> {
    let parameters = parameters.map(u64::to_le_bytes);
    kernel.launch(LaunchShape::linear(1, 1), &parameters.each_ref().map(|bytes| &bytes[..]))
}

/// A kernel that spins on the device's clock, and sees it jump while another program has the device.
struct Spinner {
    kernel: Box<dyn Kernel>,
    lost_ticks: SharedWord,
    ticks_per_us: f64,
}

impl Spinner {
    fn new(device: &dyn Backend, stream: &impl Stream, kernel: Box<dyn Kernel>) -> Result<Self> {
        Ok(Self { kernel, lost_ticks: SharedWord::new(stream)?, ticks_per_us: ticks_per_us(device.info()) })
    }

    /// Returns the share of the time that was lost.
    fn spin(&self, stream: &impl Stream, time: Duration) -> Result<f64> {
        let ticks = time.as_secs_f64() * 1e6 * self.ticks_per_us;
        let least_jump = LEAST_JUMP_US * self.ticks_per_us;
        launch_one_thread(&*self.kernel, [self.lost_ticks.address, ticks as u64, least_jump as u64])?;
        stream.synchronize()?;
        Ok(self.lost_ticks.get() as f64 / ticks)
    }
}

/// A kernel that spins on a word of the host's memory.
struct Gate {
    kernel: Box<dyn Kernel>,
    /// The last ticket for which the gate was opened, and the last for which it gave up.
    opened: SharedWord,
    given_up: SharedWord,
    patience_ticks: u64,
}

/// Opens the gate when it is dropped, so that no error leaves the stream blocked.
struct Closed(&'static AtomicU64);

impl Gate {
    fn new(device: &dyn Backend, stream: &impl Stream, kernel: Box<dyn Kernel>) -> Result<Self> {
        let patience_ticks = (GATE_PATIENCE_US * ticks_per_us(device.info())) as u64;
        Ok(Self { kernel, opened: SharedWord::new(stream)?, given_up: SharedWord::new(stream)?, patience_ticks })
    }

    fn close(&self) -> Result<Closed> {
        let closed = Closed(self.opened.value);
        let ticket = self.opened.get() + 1;
        launch_one_thread(&*self.kernel, [self.opened.address, self.given_up.address, ticket, self.patience_ticks])?;
        Ok(closed)
    }

    /// Of the last sample, which has ended.
    fn has_given_up(&self) -> bool {
        self.given_up.get() == self.opened.get()
    }
}

impl Drop for Closed {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

/// Reads a buffer of twice the last cache's size.
struct Evictor {
    kernel: Box<dyn Kernel>,
    buffer: Box<dyn Memory>,
    shape: LaunchShape,
}

impl Evictor {
    fn new(device: &dyn Backend, kernel: Box<dyn Kernel>) -> Result<Self> {
        let buffer = device.allocate(2 * device.info().values.unsigned("cache").unwrap_or(0), false)?;
        // SAFETY: the span is that allocation.
        unsafe { device.fill(buffer.span(), 0) }?;
        Ok(Self { kernel, buffer, shape: LaunchShape::linear(device.info().compute_units as u32 * 4, 512) })
    }

    fn launch(&self) -> Result<()> {
        let Span { address, bytes } = self.buffer.span();
        self.kernel.launch(self.shape, &[&address.to_le_bytes(), &(bytes / 16).to_le_bytes()])
    }
}
