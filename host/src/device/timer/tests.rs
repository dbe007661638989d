//! The GPU timer's sequence of calls and its failures, on the scripted device's fake stream.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use kernmark_plugin_api::LaunchShape;

use super::gpu::CALIBRATIONS;
use super::kernels::{self, Gate};
use super::*;
use crate::compile::Binary;
use crate::device::scripted::{self, Scripted};
use crate::device::{Backend, Kernel};
use crate::error::{Error, bail_env};

const PROFILER: TimerOptions = TimerOptions { method: Method::Auto, cache: Cache::Cold, graph: false };
const EVENTS: TimerOptions = TimerOptions { method: Method::Events, ..PROFILER };

struct Fixture {
    device: Scripted,
    stream: scripted::Stream,
    work: Box<dyn Kernel>,
}

fn binary(symbols: &[&str]) -> Binary {
    Binary::new(Vec::new(), symbols.iter().map(|&symbol| symbol.into()).collect())
}

impl Fixture {
    fn new(script: &str) -> Self {
        let device = Scripted::parse("script.toml".as_ref(), script).unwrap();
        let work = device.load(&binary(&["work"])).unwrap().remove(0);
        Self { stream: device.fake_stream(), device, work }
    }

    fn timer_on<S: Stream>(&self, stream: S, options: TimerOptions) -> Result<GpuTimer<S>> {
        GpuTimer::new(&self.device, stream, options, &binary(PROGRAM.1))
    }

    /// Makes a timer, and forgets the calls of its calibration.
    fn timer(&self, options: TimerOptions) -> GpuTimer<scripted::Stream> {
        let timer = self.timer_on(self.stream.clone(), options).unwrap();
        self.take_calls();
        timer
    }

    fn gate(&self) -> Gate {
        let kernel = self.device.load(&binary(&[kernels::GATE])).unwrap().remove(0);
        Gate::new(&self.device, &self.stream, kernel).unwrap()
    }

    fn launch(&self, time_us: f64) -> Result<()> {
        self.work.launch(LaunchShape::linear(1, 1), &[&time_us.to_le_bytes()])
    }

    fn sample(&self, timer: &mut impl Timer, time_us: f64) {
        timer.sample(&[], &mut || self.launch(time_us)).unwrap();
    }

    fn take_calls(&self) -> String {
        std::mem::take(&mut self.stream.gpu.borrow_mut().calls).join(", ")
    }
}

/// A stream as a real back end has it: its timer has the method's name, and its profiler is missing or fails to start.
struct WithoutProfiler {
    stream: scripted::Stream,
    error: Option<&'static str>,
}

impl Stream for WithoutProfiler {
    fn resolution_us(&self) -> f64 {
        0.25
    }

    fn start_profiler(&self) -> Option<Result<Box<dyn Profiler>>> {
        self.error.map(|message| Err(Error::environment(message)))
    }

    fn allocate_shared_word(&self) -> Result<SharedWord> {
        self.stream.allocate_shared_word()
    }

    fn record(&self, edge: Edge) -> Result<()> {
        self.stream.record(edge)
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }

    fn elapsed_us(&self) -> Result<f64> {
        self.stream.elapsed_us()
    }

    fn capture(&self, launches: Launches) -> Result<Box<dyn Graph>> {
        self.stream.capture(launches)
    }
}

/// The calls of one sample and of its collection.
fn calls_of_a_sample(options: TimerOptions) -> String {
    let fixture = Fixture::new("");
    let mut timer = fixture.timer(options);
    fixture.sample(&mut timer, 7.0);
    assert_eq!(timer.collect().unwrap(), Samples::Taken(vec![7.0]));
    assert!(!timer.take_ungated());
    fixture.take_calls()
}

#[test]
fn a_cold_sample_evicts_before_the_gate() {
    assert_eq!(calls_of_a_sample(PROFILER), "evict, gate, work, mark, synchronize, synchronize, read records");
    assert_eq!(calls_of_a_sample(EVENTS), "evict, gate, start, work, end, synchronize, elapsed");
}

#[test]
fn a_warm_sample_evicts_nothing() {
    let warm = |options| calls_of_a_sample(TimerOptions { cache: Cache::Warm, ..options });
    assert_eq!(warm(PROFILER), "gate, work, mark, synchronize, synchronize, read records");
    assert_eq!(warm(EVENTS), "gate, start, work, end, synchronize, elapsed");
}

#[test]
fn a_graph_is_captured_first_and_replayed_behind_the_gate() {
    let graph = |options| calls_of_a_sample(TimerOptions { graph: true, ..options });
    let prefix = "begin capture, work, end capture, evict, gate";
    assert_eq!(graph(PROFILER), format!("{prefix}, graph, work, mark, synchronize, synchronize, read records"));
    assert_eq!(graph(EVENTS), format!("{prefix}, start, graph, work, end, synchronize, elapsed"));
}

#[test]
fn only_the_launches_within_a_sample_count() {
    for options in [PROFILER, EVENTS] {
        let fixture = Fixture::new("");
        let mut timer = fixture.timer(options);
        fixture.launch(100.0).unwrap();
        timer.sample(&[], &mut || fixture.launch(1.0).and(fixture.launch(2.0))).unwrap();
        fixture.launch(100.0).unwrap();
        fixture.sample(&mut timer, 4.0);
        assert_eq!(timer.collect().unwrap(), Samples::Taken(vec![3.0, 4.0]));
        assert_eq!(timer.collect().unwrap(), Samples::Taken(Vec::new()));
    }
}

#[test]
fn a_launch_that_fails_or_panics_leaves_the_gate_open() {
    for options in [PROFILER, EVENTS] {
        let fixture = Fixture::new("");
        let mut timer = fixture.timer(options);

        let failed = timer.sample(&[], &mut || bail_env!("no launch"));
        assert_eq!(failed.unwrap_err().message, "no launch");
        fixture.stream.synchronize().unwrap();

        let panicked = catch_unwind(AssertUnwindSafe(|| timer.sample(&[], &mut || panic!("a bug"))));
        assert!(panicked.is_err());
        fixture.stream.synchronize().unwrap();

        fixture.sample(&mut timer, 7.0);
        assert_eq!(timer.collect().unwrap(), Samples::Taken(vec![7.0]));
        assert!(!timer.take_ungated());
    }
}

#[test]
fn a_gate_whose_own_launch_fails_is_opened() {
    /// Queues a kernel, and then reports an error.
    struct FailsLate(Box<dyn Kernel>);

    impl Kernel for FailsLate {
        fn parameters(&self) -> Option<&[usize]> {
            None
        }

        unsafe fn enqueue(&self, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
            self.0.launch(shape, parameters)?;
            bail_env!("an earlier error")
        }
    }

    let fixture = Fixture::new("");
    let kernel = fixture.device.load(&binary(&[kernels::GATE])).unwrap().remove(0);
    let gate = Gate::new(&fixture.device, &fixture.stream, Box::new(FailsLate(kernel))).unwrap();
    assert!(gate.close().is_err());
    fixture.stream.synchronize().unwrap();
}

#[test]
fn a_launch_that_fails_in_a_capture_queues_nothing() {
    let fixture = Fixture::new("");
    let mut timer = fixture.timer(TimerOptions { graph: true, ..PROFILER });
    assert!(timer.sample(&[], &mut || bail_env!("no launch")).is_err());
    assert_eq!(fixture.take_calls(), "begin capture, end capture");
}

#[test]
fn the_gate_times_out_if_a_solution_waits_for_the_stream() {
    for options in [PROFILER, EVENTS] {
        let fixture = Fixture::new("");
        let mut timer = fixture.timer(options);
        timer.sample(&[], &mut || fixture.launch(7.0).and(fixture.device.synchronize())).unwrap();
        assert!(timer.take_ungated());
        fixture.sample(&mut timer, 8.0);
        assert!(!timer.take_ungated());
        assert_eq!(timer.collect().unwrap(), Samples::Taken(vec![7.0, 8.0]));
    }
}

#[test]
fn a_lost_record_changes_the_timer_to_events() {
    let fixture = Fixture::new("lose_sample = 1");
    fixture.stream.gpu.borrow_mut().event_overhead_us = 2.0;
    let mut timer = fixture.timer(PROFILER);
    for _ in 0..3 {
        fixture.sample(&mut timer, 7.0);
    }
    fixture.take_calls();
    assert_eq!(timer.collect().unwrap(), Samples::Lost);
    let empty_pairs = ", evict, gate, start, end, synchronize, elapsed".repeat(CALIBRATIONS);
    let empty_kernels = ", evict, gate, start, mark, end, synchronize, elapsed".repeat(CALIBRATIONS);
    assert_eq!(
        fixture.take_calls(),
        format!("synchronize, read records, stop profiler, mark{empty_pairs}{empty_kernels}")
    );

    fixture.sample(&mut timer, 8.0);
    assert_eq!(timer.collect().unwrap(), Samples::Taken(vec![8.0]));
    assert_eq!(fixture.take_calls(), calls_of_a_sample(EVENTS));
}

#[test]
fn a_lost_record_is_an_error_if_the_profiler_was_asked_for() {
    let fixture = Fixture::new("lose_sample = 0");
    let mut timer = fixture.timer(TimerOptions { method: Method::Cupti, ..PROFILER });
    fixture.sample(&mut timer, 7.0);
    assert!(timer.collect().unwrap_err().message.contains("lost a record"));
}

#[test]
fn without_a_profiler_only_the_automatic_method_uses_events() {
    let fixture = Fixture::new("");
    let timer = |method, error| {
        fixture.timer_on(WithoutProfiler { stream: fixture.stream.clone(), error }, TimerOptions { method, ..PROFILER })
    };
    let mut fallen_back = timer(Method::Auto, Some("it is busy")).unwrap();
    assert_eq!(fallen_back.describe().text("timer"), Some("events"));
    assert_eq!(fallen_back.take_warning().unwrap(), "timing with events: it is busy");
    assert_eq!(fallen_back.take_warning(), None);
    assert_eq!(timer(Method::Auto, None).unwrap().take_warning(), None);
    assert_eq!(timer(Method::Cupti, Some("it is busy")).err().unwrap().message, "it is busy");
    assert!(timer(Method::Cupti, None).err().unwrap().message.contains("for CUDA only"));
}

#[test]
fn the_overhead_of_events_is_subtracted_down_to_the_resolution() {
    let fixture = Fixture::new("");
    fixture.stream.gpu.borrow_mut().event_overhead_us = 2.0;
    fixture.stream.gpu.borrow_mut().empty_kernel_us = 1.0;
    let stream = WithoutProfiler { stream: fixture.stream.clone(), error: None };
    let mut timer = fixture.timer_on(stream, TimerOptions { graph: true, ..EVENTS }).unwrap();
    assert_eq!(timer.describe().float("timer_overhead_us"), Some(2.5));
    assert_eq!(timer.describe().text("timer"), Some("events+graph"));
    fixture.sample(&mut timer, 10.0);
    fixture.sample(&mut timer, 0.0);
    assert_eq!(timer.collect().unwrap(), Samples::Taken(vec![9.5, 0.25]));
}

#[test]
fn another_program_delays_samples_and_takes_time_from_spins() {
    let fixture = Fixture::new("busy_from_ms = 10\nbusy_ms = inf");
    let mut timer = fixture.timer(PROFILER);
    for (is_delayed, lost) in [(false, 0.0), (true, 0.5)] {
        fixture.sample(&mut timer, 7.0);
        timer.collect().unwrap();
        assert_eq!(timer.take_summary().is_delayed, is_delayed);
        assert_eq!(timer.spin(Duration::from_millis(10)).unwrap(), lost);
    }
}

#[test]
fn the_fake_refuses_a_wrong_order() {
    /// Makes the calls behind a closed gate, opens the gate, and returns the error of those calls or of `then`.
    fn error_of(calls: impl FnOnce(&Fixture) -> Result<()>, then: impl FnOnce(&Fixture) -> Result<()>) -> String {
        let fixture = Fixture::new("");
        let closed = fixture.gate().close().unwrap();
        let result = calls(&fixture);
        drop(closed);
        result.and_then(|()| then(&fixture)).unwrap_err().message.to_string()
    }
    let synchronize = |fixture: &Fixture| fixture.stream.synchronize();
    let record_end = |fixture: &Fixture| fixture.stream.record(Edge::End);
    let record_both = |fixture: &Fixture| fixture.stream.record(Edge::Start).and(record_end(fixture));
    let read_events = |fixture: &Fixture| fixture.stream.elapsed_us().map(drop);
    let read_records = |fixture: &Fixture| fixture.stream.start_profiler().unwrap()?.samples(0).map(drop);
    let evict_within = |fixture: &Fixture| {
        fixture.device.load(&binary(&[kernels::EVICT]))?[0].launch(LaunchShape::linear(1, 1), &[])?;
        record_both(fixture)
    };

    assert!(error_of(synchronize, |_| Ok(())).contains("while its gate was closed"));
    assert!(error_of(record_both, read_events).contains("events before they completed"));
    assert!(error_of(record_end, synchronize).contains("with no start"));
    assert!(error_of(|fixture| fixture.launch(1.0), read_records).contains("before the work completed"));
    assert!(error_of(evict_within, synchronize).contains("within a sample"));
}
