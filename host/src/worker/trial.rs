//! The batches of a solution: first its [checks](super::checks), then its samples.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use kernmark_plugin_api::{Batch, Counts, Event, Inputs, Level, Placement, Values};

use super::Worker;
use super::problem_state::ProblemState;
use super::protocol::{Candidate, SolutionReport};
use crate::device::watch::Review;
use crate::device::{Samples, Timer};
use crate::error::{Error, Result};

/// Other contents than the first check's, so that no answer can be remembered.
const TIMED: Batch = Batch { inputs: Inputs::Drawn(1), placement: Placement::Padded };
/// A first sample that is this many times the best, and this much longer, is no outlier of a contender.
const HOPELESS: (f64, f64) = (4.0, 500.0);
/// Sensors are slow to read, and slow to change.
const SENSOR_PERIOD: Duration = Duration::from_millis(100);

/// Whose a sample is, and of how many launches.
#[derive(Clone, Copy)]
struct Owner {
    entrant: usize,
    enqueues: u32,
}

impl Worker {
    pub(super) fn try_out(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        best_us: Option<f64>,
    ) -> Result<SolutionReport> {
        let mut report = SolutionReport { verdicts: self.validators.blank_verdicts(), ..SolutionReport::default() };
        self.validators.tell(Event::PreSolution(&candidate.solution), &mut report);
        self.validators.refusal(&state.problem, &candidate.solution, &mut report);
        if report.is_out() {
            return Ok(report);
        }
        self.check(state, candidate, &mut report)?;
        let (mut all, fixed) = ([report], self.settings.measuring.syncs);
        let is_hopeless =
            |time: &f64| best_us.is_some_and(|best| *time > best * HOPELESS.0 && *time > best + HOPELESS.1);
        for _ in 0..if fixed.is_some() { 1 } else { 2 } {
            if self.timer.is_some() && !all[0].is_out() && !all[0].samples_us.first().is_some_and(is_hopeless) {
                self.time(state, std::slice::from_ref(candidate), &[0], &mut all)?;
            }
        }
        let [mut report] = all;
        report.explain_failure(|| state.suspicion(&candidate.solution));
        let spent = std::mem::take(&mut state.reference.borrow_mut().spent);
        if !spent.is_zero() {
            report.values.set("reference_ms", spent.as_secs_f64() * 1e3);
        }
        Ok(report)
    }

    /// A batch, with the solution's own mishaps put down in its findings.
    pub(super) fn attempt(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        batch: Batch,
        counts: Counts,
        report: &mut SolutionReport,
    ) -> Result<usize> {
        let samples = match self.batch(state, candidate, batch, counts, report) {
            Ok(samples) => samples,
            Err(halt) => halt.record(candidate, report).map(|()| 0)?,
        };
        if report.is_out() {
            state.distrust_inputs();
        }
        Ok(samples)
    }

    /// Gives each index in `order` a timed batch, until one fails. Samples that were disturbed are taken again.
    pub(super) fn time(
        &mut self,
        state: &mut ProblemState,
        entrants: &[Candidate],
        order: &[usize],
        all: &mut [SolutionReport],
    ) -> Result<()> {
        let machine = self.machine.clone();
        machine.finish_building();
        let samples = loop {
            machine.warm_up(self.timer()?)?;
            let Some(owners) = self.timed_batches(state, entrants, order, all)? else {
                return self.collect().map(drop);
            };
            let Samples::Taken(times) = self.collect()? else { continue };
            if machine.review_samples(self.timer()?)? != Review::Repeat {
                break owners.into_iter().zip(times);
            }
        };
        for (owner, time) in samples {
            if let Some(Owner { entrant, enqueues }) = owner {
                all[entrant].samples_us.push(time / f64::from(enqueues));
            }
        }
        let mut conditions = self.describe_timer();
        conditions.merge(&self.describe_other_programs());
        conditions.merge(self.read_sensors());
        all.iter_mut().for_each(|report| report.values.merge(&conditions));
        Ok(())
    }

    /// Says whose each of the timer's samples is; one that has been replaced is nobody's. `None` if an entrant fails.
    fn timed_batches(
        &mut self,
        state: &mut ProblemState,
        entrants: &[Candidate],
        order: &[usize],
        all: &mut [SolutionReport],
    ) -> Result<Option<Vec<Option<Owner>>>> {
        let measuring = self.settings.measuring;
        let counts =
            Counts { warmups: measuring.warmups, syncs: measuring.syncs.unwrap_or(1), enqueues: measuring.enqueues };
        let mut owners = Vec::new();
        self.timer()?.take_ungated();
        for &entrant in order {
            self.machine.status.set_entrant(entrant);
            let report = &mut all[entrant];
            let name = entrants[entrant].solution.name.as_str();
            // A host that was late once is in time when it tries again. A solution that waits for the stream never is.
            for is_last_try in [state.ungated.contains(name), true] {
                let samples = self.attempt(state, &entrants[entrant], TIMED, counts, report)?;
                if report.is_out() {
                    return Ok(None);
                }
                let is_ungated = self.timer()?.take_ungated();
                if is_ungated && !is_last_try {
                    owners.extend(std::iter::repeat_n(None, samples));
                    continue;
                }
                if is_ungated {
                    state.ungated.insert(name.into());
                    report.values.set("ungated", true);
                }
                let enqueues = report.batches.last().map_or(1, |counts| counts.enqueues);
                owners.extend(std::iter::repeat_n(Some(Owner { entrant, enqueues }), samples));
                break;
            }
        }
        Ok(Some(owners))
    }

    fn timer(&mut self) -> Result<&mut (dyn Timer + 'static)> {
        self.timer.as_deref_mut().ok_or_else(|| Error::environment("there is no timer under --once"))
    }

    pub(super) fn collect(&mut self) -> Result<Samples> {
        let samples = self.timer()?.collect()?;
        if matches!(samples, Samples::Lost) {
            self.notes.log(Level::Terse, "the profiler lost a record, so the timer falls back on another method");
        }
        Ok(samples)
    }

    fn describe_other_programs(&mut self) -> Values {
        let mut values = Values::new();
        let waited = self.machine.take_waited();
        if !waited.is_zero() {
            values.set("waited_s", waited.as_secs_f64());
        }
        if self.machine.is_contended() {
            values.set("contended", true);
            self.warn_once("another program keeps using the device; the rows timed beside it are `contended`");
        } else if !waited.is_zero() {
            self.warn_once("another program used the device, so the samples of that time were taken again");
        }
        values
    }

    fn warn_once(&mut self, warning: &str) {
        if self.sensors.warnings.insert(warning.into()) {
            self.notes.log(Level::Terse, warning);
        }
    }

    pub(super) fn describe_timer(&self) -> Values {
        let cache = self.settings.measuring.timer.cache;
        self.timer.as_ref().map(|timer| timer.describe().with("cache", cache.to_string())).unwrap_or_default()
    }

    fn read_sensors(&mut self) -> &Values {
        if self.sensors.read_at.is_none_or(|then| then.elapsed() > SENSOR_PERIOD) {
            let (values, trouble) = match self.machine.backend.sensors().map(|readings| readings.sift()) {
                Ok((values, nonsense)) if nonsense.is_empty() => (values, None),
                Ok((values, nonsense)) => (values, Some(format!("no believable {}", nonsense.join(" or ")))),
                Err(error) => (Values::new(), Some(error.to_string())),
            };
            if let Some(trouble) = trouble {
                self.warn_once(&format!("the device's sensors: {trouble}; that is left blank, and the times stand"));
            }
            self.sensors.values = values;
            self.sensors.read_at = Some(Instant::now());
        }
        &self.sensors.values
    }
}

#[derive(Default)]
pub struct LastReadings {
    values: Values,
    read_at: Option<Instant>,
    /// Those about the device that have been given.
    warnings: HashSet<String>,
}
