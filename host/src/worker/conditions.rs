//! The conditions in which samples are taken: the device's clock, its sensors, and other programs that use it.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use kernmark_plugin_api::{Level, Values};

use super::machine::Machine;
use crate::device::Timer;
use crate::device::contention::{MAX_WAIT, Monitor, Review};
use crate::error::{Result, print_diagnostic};
use crate::plugins::Notes;

/// Sensors are slow to read and slow to change, so their readings are reused for this long.
const SENSOR_PERIOD: Duration = Duration::from_millis(100);

pub struct Conditions {
    machine: Rc<Machine>,
    notes: Notes,
    monitor: Monitor,
    readings: Values,
    read_at: Option<Instant>,
    given_warnings: HashSet<String>,
}

impl Conditions {
    pub fn new(machine: &Rc<Machine>, notes: &Notes) -> Self {
        Self {
            machine: machine.clone(),
            notes: notes.clone(),
            monitor: Monitor::default(),
            readings: Values::new(),
            read_at: None,
            given_warnings: HashSet::new(),
        }
    }

    /// Brings the device's clock up, if the device has been idle.
    pub fn before_samples(&mut self, timer: &mut dyn Timer) -> Result<()> {
        let Some(probe) = timer.probe() else { return Ok(()) };
        let backend = &self.machine.backend;
        self.monitor.warm_up(probe, || matches!(backend.sensors(), Ok(readings) if readings.is_at_full_clock()))
    }

    /// Looks for other programs now and then.
    pub fn between_samples(&mut self, timer: &mut dyn Timer) -> Result<()> {
        let Some(probe) = timer.probe() else { return Ok(()) };
        self.monitor.check_between_samples(probe)
    }

    /// Says whether the samples can be kept. If another program is using the device, this waits for it to end.
    pub fn after_samples(&mut self, timer: &mut dyn Timer) -> Result<Review> {
        let Some(probe) = timer.probe() else { return Ok(Review::Keep) };
        self.monitor.review(probe, || {
            // The reporters would show a note only once the wait is over.
            print_diagnostic("note", format_args!("another program is using the device; waiting up to {MAX_WAIT:?}"));
        })
    }

    /// Whether another program was at work when the last samples were taken.
    pub fn is_contended(&self) -> bool {
        self.monitor.is_contended()
    }

    /// The conditions of the last samples, as values of a row.
    pub fn describe(&mut self) -> Values {
        let mut values = Values::new();
        let waited = self.monitor.take_waited();
        if !waited.is_zero() {
            values.set("waited_s", waited.as_secs_f64());
        }
        if self.is_contended() {
            values.set("contended", true);
            self.warn_once("another program keeps using the device; the rows timed beside it are `contended`");
        } else if !waited.is_zero() {
            self.warn_once("another program used the device, so the samples of that time were taken again");
        }
        if self.read_at.is_none_or(|read_at| read_at.elapsed() > SENSOR_PERIOD) {
            self.readings = self.read_sensors();
            self.read_at = Some(Instant::now());
        }
        values.merge(&self.readings);
        values
    }

    fn read_sensors(&mut self) -> Values {
        let readings = match self.machine.backend.sensors() {
            Ok(readings) => readings,
            Err(error) => {
                self.warn_about_sensors(&error.to_string());
                return Values::new();
            }
        };
        let (values, implausible) = readings.plausible_values();
        if !implausible.is_empty() {
            self.warn_about_sensors(&format!("no believable {}", implausible.join(" or ")));
        }
        values
    }

    fn warn_about_sensors(&mut self, reason: &str) {
        self.warn_once(&format!("the device's sensors: {reason}; that is left blank, and the times stand"));
    }

    fn warn_once(&mut self, warning: &str) {
        if self.given_warnings.insert(warning.into()) {
            self.notes.log(Level::Terse, warning);
        }
    }
}
