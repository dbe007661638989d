//! Keeps two disturbances out of a GPU's samples: clocks that are still rising, and other programs.
//!
//! A kernel that spins both warms the device up and detects other programs. See docs/reference/timing.md.

use std::time::Duration;

use crate::error::Result;

/// The longest warm-up.
const WARM_UP: Duration = Duration::from_millis(500);
/// After this time without samples, another warm-up is due.
const IDLE: Duration = Duration::from_secs(2);
/// The usual spin, which spans more than two of the time slices in which a GPU serves its programs.
const SPIN: Duration = Duration::from_millis(5);
/// Once a spin has met another program, a long spin measures that program's load. It spans two frames of a display.
const LONG_SPIN: Duration = Duration::from_millis(40);
/// A shorter sample fits in a time slice, so a light load such as a display's can't lengthen it.
const LONG_SAMPLE: Duration = Duration::from_millis(1);
/// The fraction of the device's time that other programs may take while samples are short, and while they are long.
const MAX_LOST: f64 = 0.08;
const MAX_LOST_BY_LONG_SAMPLES: f64 = 0.01;
/// Unless a sample was delayed, spins are this far apart, so that they cost 2% of a run.
const PERIOD: Duration = Duration::from_millis(250);
/// Another program has gone once this many spins in a row have missed it.
const QUIET_SPINS: u32 = 3;
/// The longest wait. All waits together last no longer than this and a tenth of the run.
pub const MAX_WAIT: Duration = Duration::from_secs(30);
/// The most times that one measurement is repeated.
const MAX_REPEATS: u32 = 3;

/// What the [`Monitor`] needs from a timer.
pub trait Probe {
    /// The time since the timer was made.
    fn now(&self) -> Duration;

    fn sleep(&mut self, time: Duration);

    /// Keeps the device busy for this time, and returns the fraction of it that other programs took.
    fn spin(&mut self, time: Duration) -> Result<f64>;

    fn take_summary(&mut self) -> SampleSummary;
}

/// What the samples since the last call have shown.
#[derive(Default)]
pub struct SampleSummary {
    /// Whether a sample had to wait for the device.
    pub is_delayed: bool,
    pub longest_us: f64,
}

/// What to do with the samples that have just been taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Review {
    Keep,
    /// Another program used the device, and has gone.
    Repeat,
    /// Another program is using the device, and waiting for it hasn't helped.
    Contended,
}

#[derive(Default)]
pub struct Monitor {
    sampled_at: Option<Duration>,
    spun_at: Option<Duration>,
    /// How many more spins have to miss another program before it counts as gone.
    spins_to_go: u32,
    /// Whether there were long samples since the last review that had a spin.
    has_long_samples: bool,
    has_spun_long: bool,
    waited: Duration,
    /// The part of `waited` that `take_waited` has returned.
    reported: Duration,
    repeats: u32,
}

impl Monitor {
    /// Call this before samples. It costs nothing unless the device has been idle.
    pub fn warm_up(&mut self, probe: &mut dyn Probe, is_at_full_clock: impl Fn() -> bool) -> Result<()> {
        let start = probe.now();
        if self.sampled_at.is_some_and(|then| start - then < IDLE) {
            return Ok(());
        }
        loop {
            probe.spin(2 * SPIN)?;
            if probe.now() - start >= WARM_UP || is_at_full_clock() {
                self.sampled_at = Some(probe.now());
                return Ok(());
            }
        }
    }

    /// Call this between samples, since a long measurement can outlast another program.
    pub fn check_between_samples(&mut self, probe: &mut dyn Probe) -> Result<()> {
        let is_due = self.sampled_at.max(self.spun_at).is_some_and(|then| probe.now() - then >= PERIOD);
        if is_due && !self.is_contended() {
            self.spin(probe)?;
        }
        Ok(())
    }

    /// Call this after samples. `announce` is called before the first wait.
    pub fn review(&mut self, probe: &mut dyn Probe, announce: impl FnOnce()) -> Result<Review> {
        let is_due = self.spun_at.is_none_or(|then| probe.now() - then >= PERIOD);
        let summary = probe.take_summary();
        self.has_long_samples |= summary.longest_us >= LONG_SAMPLE.as_secs_f64() * 1e6;
        let is_suspect = summary.is_delayed || self.repeats > 0 || self.is_light_load_unknown();
        let must_spin = is_due || (is_suspect && !self.is_contended());
        if must_spin {
            self.spin(probe)?;
        }
        let review = if !self.is_contended() {
            Review::Keep
        } else if self.repeats == MAX_REPEATS {
            Review::Contended
        } else {
            self.wait(probe, announce)?
        };
        self.repeats = if review == Review::Repeat { self.repeats + 1 } else { 0 };
        if must_spin {
            self.has_long_samples = false;
        }
        self.sampled_at = Some(probe.now());
        Ok(review)
    }

    /// Whether another program was using the device when the last samples were taken.
    pub fn is_contended(&self) -> bool {
        self.spins_to_go > 0
    }

    /// The time spent waiting for other programs since the last call.
    pub fn take_waited(&mut self) -> Duration {
        let unreported = self.waited - self.reported;
        self.reported = self.waited;
        unreported
    }

    /// A brief spin often misses a light load, so the first long samples get a long spin.
    fn is_light_load_unknown(&self) -> bool {
        self.has_long_samples && !self.has_spun_long
    }

    fn spin(&mut self, probe: &mut dyn Probe) -> Result<()> {
        let max_lost = if self.has_long_samples { MAX_LOST_BY_LONG_SAMPLES } else { MAX_LOST };
        let may_spin_briefly = !self.is_contended() && !self.is_light_load_unknown();
        let is_clearly_quiet = may_spin_briefly && probe.spin(SPIN)? <= max_lost;
        if !is_clearly_quiet && self.has_long_samples {
            self.has_spun_long = true;
        }
        let is_quiet = is_clearly_quiet || probe.spin(LONG_SPIN)? <= max_lost;
        self.spins_to_go = if is_quiet { self.spins_to_go.saturating_sub(1) } else { QUIET_SPINS };
        self.spun_at = Some(probe.now());
        Ok(())
    }

    fn wait(&mut self, probe: &mut dyn Probe, announce: impl FnOnce()) -> Result<Review> {
        if self.waited.is_zero() {
            announce();
        }
        let start = probe.now();
        let max_wait = (MAX_WAIT + start / 10).saturating_sub(self.waited).min(MAX_WAIT);
        while self.is_contended() && probe.now() - start < max_wait {
            let step_start = probe.now();
            // At uneven steps, two runs that wait for each other don't keep meeting.
            probe.sleep(Duration::from_millis(fastrand::u64(30..90)));
            self.spin(probe)?;
            self.waited += probe.now() - step_start;
        }
        Ok(if self.is_contended() { Review::Contended } else { Review::Repeat })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device that another program uses whenever `is_busy` says so of the time in seconds.
    struct Device {
        now: Duration,
        spun: Duration,
        is_busy: fn(f64) -> bool,
        load: f64,
        longest_us: f64,
    }

    impl Device {
        fn new(is_busy: fn(f64) -> bool) -> Self {
            Self { now: Duration::ZERO, spun: Duration::ZERO, is_busy, load: 0.5, longest_us: 100.0 }
        }

        fn measure(&mut self, monitor: &mut Monitor, time: Duration) -> Review {
            monitor.warm_up(self, || false).unwrap();
            self.now += time;
            monitor.review(self, || ()).unwrap()
        }
    }

    impl Probe for Device {
        fn now(&self) -> Duration {
            self.now
        }

        fn sleep(&mut self, time: Duration) {
            self.now += time;
        }

        fn spin(&mut self, time: Duration) -> Result<f64> {
            self.now += time;
            self.spun += time;
            Ok(if (self.is_busy)(self.now.as_secs_f64()) { self.load } else { 0.0 })
        }

        fn take_summary(&mut self) -> SampleSummary {
            SampleSummary { is_delayed: false, longest_us: self.longest_us }
        }
    }

    #[test]
    fn a_warm_up_is_paid_for_at_first_and_after_idleness() {
        let mut device = Device::new(|_| false);
        let mut monitor = Monitor::default();
        for _ in 0..10_000 {
            assert_eq!(device.measure(&mut monitor, Duration::from_millis(1)), Review::Keep);
        }
        assert_eq!(device.spun, WARM_UP + 40 * SPIN);
        device.sleep(IDLE);
        device.measure(&mut monitor, Duration::from_millis(1));
        assert_eq!(device.spun, 2 * WARM_UP + 41 * SPIN);
    }

    #[test]
    fn a_warm_up_ends_at_the_full_clock() {
        let mut device = Device::new(|_| false);
        Monitor::default().warm_up(&mut device, || true).unwrap();
        assert_eq!(device.spun, 2 * SPIN);
    }

    #[test]
    fn a_light_load_disturbs_only_long_samples() {
        for (longest_us, expected) in [(100.0, Review::Keep), (5000.0, Review::Contended)] {
            let mut device = Device { load: 0.02, longest_us, ..Device::new(|_| true) };
            assert_eq!(device.measure(&mut Monitor::default(), PERIOD), expected);
        }
    }

    #[test]
    fn a_program_that_stays_is_waited_for_once() {
        let mut device = Device::new(|_| true);
        let mut monitor = Monitor::default();
        for _ in 0..1000 {
            assert_eq!(device.measure(&mut monitor, Duration::from_millis(100)), Review::Contended);
        }
        assert!(MAX_WAIT < monitor.waited && monitor.waited < 2 * MAX_WAIT, "{:?}", monitor.waited);
    }

    #[test]
    fn a_program_that_comes_back_in_every_measurement_ends_the_repeats() {
        let mut device = Device::new(|seconds| seconds % 10.0 < 5.0);
        let mut monitor = Monitor::default();
        let reviews = [(); 4].map(|()| {
            let until_busy = 11.0 - device.now.as_secs_f64() % 10.0;
            device.measure(&mut monitor, Duration::from_secs_f64(until_busy))
        });
        assert_eq!(reviews, [Review::Repeat, Review::Repeat, Review::Repeat, Review::Contended]);
    }
}
