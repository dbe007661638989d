//! A solution's steps: first its check batches, then its timed batches.
//!
//! `checks/` decides which check batches there are. Every batch, checked or timed, runs in `batch.rs`.

use std::iter::repeat_n;
use std::slice;

use kernmark_plugin_api::{Batch, Counts, Event, Inputs, Level, Placement, Status};

use super::Worker;
use super::problem_state::ProblemState;
use super::protocol::{Candidate, SolutionReport};
use super::screening::Finding;
use crate::device::contention::Review;
use crate::device::{Samples, Timer};
use crate::error::{Error, Result};
use crate::kernel_file::Recipe;

/// A timed batch has other inputs than the first check, so that a solution can't reuse its earlier answer.
pub(super) const TIMED_INPUTS: Inputs = Inputs::Drawn(1);
/// A solution gets no second sample if its first is over this many times the best time, and longer by this margin too.
/// Such a sample can't be an outlier of a solution that might win.
const HOPELESS_FACTOR: f64 = 4.0;
const HOPELESS_MARGIN_US: f64 = 500.0;

/// Says which candidate one of the timer's samples belongs to, and how many launches the sample has.
#[derive(Clone, Copy)]
struct SampleOwner {
    candidate: usize,
    enqueues: u32,
}

impl Worker {
    /// Checks a solution, and takes its first samples. `best_us` is the problem's best time so far.
    pub(super) fn try_solution(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        best_us: Option<f64>,
    ) -> Result<SolutionReport> {
        let solution = &candidate.solution;
        self.validators.select_for(&state.problem, solution)?;
        let mut report = SolutionReport { verdicts: self.validators.initial_verdicts(), ..SolutionReport::default() };
        self.validators.send_event(Event::PreSolution(solution), &mut report);
        self.validators.ask_for_refusal(&state.problem, solution, &mut report);
        if self.settings.measure.timer.graph && candidate.recipe().is_some_and(Recipe::has_launcher) {
            let reason = "--graph captures one stream, and a launcher may use any";
            report.stop = Some((Status::Skipped, reason.into()));
        }
        if !report.can_win() {
            return Ok(report);
        }

        self.begin_screening(state, candidate, best_us)?;
        let checked = self.check_solution(state, candidate, &mut report);
        let finding = self.end_screening(state, candidate, &mut report);
        checked?;
        self.take_first_samples(state, candidate, finding?, best_us, &mut report)?;

        if let Some(gap) = &state.reference.borrow().gap {
            for verdict in
                report.verdicts.iter_mut().filter(|it| it.status == Status::Unchecked && !it.reason.is_empty())
            {
                verdict.reason = format!(
                    "{}: its tunables change the output, and the reference doesn't fit them: {gap}",
                    verdict.reason
                )
                .into();
            }
        }
        if let Some(function) = state.function(solution) {
            report.values.merge(&function.values());
        }
        report.explain_failure(|| state.failure_hint(candidate));
        self.validators.apply_policy(&mut report);
        let reference_time = std::mem::take(&mut state.reference.borrow_mut().time_spent);
        if !reference_time.is_zero() {
            report.values.set("reference_ms", reference_time.as_secs_f64() * 1e3);
        }
        Ok(report)
    }

    fn take_first_samples(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        finding: Finding,
        best_us: Option<f64>,
        report: &mut SolutionReport,
    ) -> Result<()> {
        if finding != Finding::Nothing {
            self.describe_samples(state, slice::from_ref(candidate), slice::from_mut(report));
        }
        let timed_batches = match finding {
            Finding::Slow => 0,
            Finding::Nothing if self.settings.measure.syncs.is_none() => 2,
            _ => 1,
        };
        for _ in 0..timed_batches {
            if self.timer.is_some() && report.can_win() && !is_hopeless(report, best_us) {
                self.time(state, slice::from_ref(candidate), &[0], slice::from_mut(report))?;
            }
        }
        Ok(())
    }

    /// Runs a timed batch for each index in `order`, until a candidate fails, and adds the samples to the reports.
    pub(super) fn time(
        &mut self,
        state: &mut ProblemState,
        candidates: &[Candidate],
        order: &[usize],
        reports: &mut [SolutionReport],
    ) -> Result<()> {
        self.machine.finish_building();
        let earlier_counts: Vec<_> = reports.iter().map(|report| report.samples_us.len()).collect();
        self.take_samples(state, candidates, order, || TIMED_INPUTS, reports)?;
        if !reports.iter().all(SolutionReport::can_win) {
            return Ok(());
        }
        for (index, (candidate, report)) in candidates.iter().zip(&mut *reports).enumerate() {
            self.machine.status.set_candidate(index);
            self.rule_out_remembered_outputs(state, candidate, earlier_counts[index], report)?;
        }
        self.describe_samples(state, candidates, reports);
        Ok(())
    }

    /// Adds to the reports how their samples were taken, and what ran in them.
    fn describe_samples(&mut self, state: &ProblemState, candidates: &[Candidate], reports: &mut [SolutionReport]) {
        let mut values = self.describe_timer();
        values.merge(&self.conditions.describe());
        for (candidate, report) in candidates.iter().zip(reports) {
            report.values.merge(&values);
            report.values.merge(&report.breakdown.values());
            report.values.merge(&report.breakdown.main_kernel(&*self.machine.backend));
            if let Some(function) = state.function(&candidate.solution) {
                report.values.merge(&report.breakdown.own_kernels(|name| function.defines_kernel(name)));
            }
        }
    }

    /// If the samples were lost or disturbed, all of them are taken again. `inputs` is called for each batch.
    pub(super) fn take_samples(
        &mut self,
        state: &mut ProblemState,
        candidates: &[Candidate],
        order: &[usize],
        inputs: fn() -> Inputs,
        reports: &mut [SolutionReport],
    ) -> Result<()> {
        loop {
            self.conditions.before_samples(require(&mut self.timer)?)?;
            let owners = self.run_timed_batches(state, candidates, order, inputs, reports)?;
            let samples = self.collect_samples()?;
            let Some(owners) = owners else { return Ok(()) };
            let Samples::Taken(times_us) = samples else { continue };
            if self.conditions.after_samples(require(&mut self.timer)?)? == Review::Repeat {
                continue;
            }
            let contents = require(&mut self.timer)?.take_contents();
            let mut has_new_ungated = false;
            for (owner, _) in owners.iter().zip(&contents).filter(|(_, contents)| contents.has_passed_gate) {
                let name = owner.map(|owner| candidates[owner.candidate].solution.name.to_string());
                has_new_ungated |= name.is_some_and(|name| state.ungated.insert(name));
            }
            if has_new_ungated {
                continue;
            }
            let mut contents = contents.into_iter();
            for (owner, time_us) in owners.into_iter().zip(times_us) {
                let work = contents.next().unwrap_or_default().work;
                if let Some(SampleOwner { candidate, enqueues }) = owner {
                    let repeats = f64::from(enqueues) * candidates[candidate].solution.work();
                    reports[candidate].samples_us.push(time_us / repeats);
                    reports[candidate].breakdown.add_sample(time_us, work);
                }
            }
            return Ok(());
        }
    }

    /// Returns the owner of each of the timer's samples, or `None` if a candidate has failed. A sample that has been
    /// replaced has no owner.
    fn run_timed_batches(
        &mut self,
        state: &mut ProblemState,
        candidates: &[Candidate],
        order: &[usize],
        inputs: fn() -> Inputs,
        reports: &mut [SolutionReport],
    ) -> Result<Option<Vec<Option<SampleOwner>>>> {
        let options = self.settings.measure;
        let counts = Counts { warmups: options.warmups, syncs: options.syncs.unwrap_or(1), enqueues: options.enqueues };
        let mut owners = Vec::new();
        // What the timer has noticed in earlier batches says nothing about these.
        require(&mut self.timer)?.take_ungated();
        for &index in order {
            if candidates.len() > 1 {
                self.machine.status.set_candidate(index);
            }
            let candidate = &candidates[index];
            self.validators.select_for(&state.problem, &candidate.solution)?;
            let report = &mut reports[index];
            let name = candidate.solution.name.as_str();
            // The timer's gate times out if the host is late, or if the solution waits for the stream. The host is in
            // time on a second attempt, but such a solution never is, and from then on it is timed without the gate.
            let mut may_retry = true;
            let earlier_samples = report.breakdown.host_us.len();
            loop {
                report.breakdown.host_us.truncate(earlier_samples);
                let batch = Batch { inputs: inputs(), placement: Placement::Padded };
                let samples = self.run_batch(state, candidate, batch, counts, report)?;
                if !report.can_win() {
                    return Ok(None);
                }
                let has_timed_out = require(&mut self.timer)?.take_ungated();
                if has_timed_out && !state.ungated.contains(name) {
                    if !std::mem::take(&mut may_retry) {
                        state.ungated.insert(name.into());
                    }
                    owners.extend(repeat_n(None, samples));
                    continue;
                }
                if state.ungated.contains(name) {
                    report.values.set("ungated", true);
                }
                let enqueues = report.batches.last().map_or(1, |counts| counts.enqueues);
                owners.extend(repeat_n(Some(SampleOwner { candidate: index, enqueues }), samples));
                break;
            }
        }
        Ok(Some(owners))
    }

    /// Takes from the timer the samples since the last call.
    pub(super) fn collect_samples(&mut self) -> Result<Samples> {
        let samples = require(&mut self.timer)?.collect()?;
        if matches!(samples, Samples::Lost) {
            self.notes.log(Level::Terse, "the profiler lost a record, so the timer falls back on another method");
        }
        Ok(samples)
    }
}

fn is_hopeless(report: &SolutionReport, best_us: Option<f64>) -> bool {
    match (report.samples_us.first(), best_us) {
        (Some(&first_us), Some(best_us)) => {
            first_us > best_us * HOPELESS_FACTOR && first_us > best_us + HOPELESS_MARGIN_US
        }
        _ => false,
    }
}

fn require(timer: &mut Option<Box<dyn Timer>>) -> Result<&mut (dyn Timer + 'static)> {
    timer.as_deref_mut().ok_or_else(|| Error::environment("there is no timer under --once"))
}
