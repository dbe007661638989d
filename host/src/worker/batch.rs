//! One batch: a solution's set-up, its warm-ups and samples with the validators around them, and its clean-up.
//!
//! A launch is timed in [`BatchRun::time_launches`], by the timer in `device/timer/`. The launch itself is in
//! `bound_solution.rs`, and the validators are called in `validators.rs`.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use kernmark_plugin_api::abi::Scene;
use kernmark_plugin_api::{Batch, Counts, Level, Operand, Role, Span, Step};

use super::Worker;
use super::batch_error::BatchError;
use super::bound_callable::FIRST_CALLS;
use super::bound_recipe::Phase;
use super::bound_solution::BoundSolution;
use super::checker::Checker;
use super::conditions::Conditions;
use super::machine::Machine;
use super::problem_state::ProblemState;
use super::protocol::{Candidate, MeasureOptions, SolutionReport};
use super::reference::Reference;
use super::screening::TimedCheck;
use super::status::Activity;
use super::tensors::Tensors;
use super::validators::ValidatorChain;
use crate::compile::Target;
use crate::device::launcher::Trace;
use crate::device::{Cache, Timer};
use crate::error::{Fault, Result};
use crate::interpreter::{CacheHints, Purpose};

impl Worker {
    /// Runs a batch of at least these counts, and returns how many samples it took. The timer keeps their times.
    /// A solution's failure goes into its report, so an error ends the problem.
    pub(super) fn run_batch(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        batch: Batch,
        counts: Counts,
        report: &mut SolutionReport,
    ) -> Result<usize> {
        let mut samples = 0;
        let mut result = self.prepare_batch_and_run(state, candidate, batch, counts, report);
        // A callable allocates its memory during its calls. A timed batch may have left samples in the timer.
        let is_short = matches!(&result, Err(BatchError::Solution(_, error)) if error.fault == Fault::OutOfMemory);
        if is_short && candidate.is_callable() && counts.syncs == 0 && state.evict(batch.placement) {
            state.invalidate_inputs();
            result = self.prepare_batch_and_run(state, candidate, batch, counts, report);
        }
        match result {
            Ok(taken) => samples = taken,
            Err(error) => error.record(candidate, report)?,
        }
        if !report.can_win() {
            state.invalidate_inputs();
        }
        Ok(samples)
    }

    /// Settles the counts, allocates the memory, binds the solution to that memory, and loads the inputs.
    fn prepare_batch_and_run(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        batch: Batch,
        mut counts: Counts,
        report: &mut SolutionReport,
    ) -> Result<usize, BatchError> {
        if self.timer.is_some() {
            counts = self.validators.raise_counts(batch, counts, report);
        }
        counts.enqueues = if counts.syncs > 0 { counts.enqueues.max(1) } else { 0 };
        if candidate.recipe().is_some_and(|recipe| !recipe.in_place.is_empty()) {
            // A second launch would start from the first one's output.
            counts.enqueues = counts.enqueues.min(1);
        }
        state.inputs.structured(batch.inputs).map_err(BatchError::of_harness)?;
        let buffers = state.batch_buffers(candidate, batch.placement)?;
        let mut bound = BoundSolution::new(&self.machine, &mut self.libraries, state, candidate, &buffers, report)?;
        if bound.is_newly_loaded {
            // A first launch pays for loading the code.
            counts.warmups = counts.warmups.max(if candidate.is_callable() { FIRST_CALLS } else { 1 });
            bound.set_purpose(Purpose::First);
        } else if counts.syncs == 0 && counts.warmups == 1 && !self.validators.is_empty() {
            bound.set_purpose(Purpose::Guarded);
        }
        let is_first_check = report.batches.is_empty() && counts.syncs == 0 && batch == Batch::default();
        if self.settings.print_args
            && is_first_check
            && let Some(arguments) = bound.describe_arguments()
        {
            self.notes.log(Level::Normal, format_args!("{}\n{arguments}", candidate.solution.name));
        }
        report.batches.push(counts);
        let blame = if state.inputs.task.is_some() { BatchError::of_harness } else { BatchError::from };
        buffers.tensors.load_all(batch.inputs).map_err(blame)?;

        let operands = buffers.operands.as_slice();
        let no_hints = CacheHints::default();
        let hints = bound.cache_hints().unwrap_or(&no_hints);
        let spans = operands.iter().map(Operand::span).chain(hints.cold.iter().copied()).collect();
        if let Some(timer) = &mut self.timer {
            timer.keep_warm(&hints.warm);
        }
        let screening = self.screening.as_mut().filter(|_| bound.has_work(Phase::Launch));
        let timed_check = screening.and_then(|screening| screening.take(batch, counts));
        let run = BatchRun {
            machine: &self.machine,
            options: self.settings.measure,
            validators: &mut self.validators,
            timer: self.timer.as_deref_mut(),
            conditions: &mut self.conditions,
            reference: &state.reference,
            checker: state.checker.as_deref(),
            tensors: &buffers.tensors,
            spans,
            scene: Scene {
                problem: &state.problem,
                solution: &candidate.solution,
                batch,
                counts,
                operands: operands.into(),
            },
            bound,
            report,
            replays_own_graph: candidate.is_callable() && self.settings.measure.timer.graph,
            is_gated: !state.ungated.contains(candidate.solution.name.as_str()),
            timed_check,
            has_launched: false,
            samples: 0,
        };
        run.run()
    }
}

/// A batch in progress.
struct BatchRun<'a> {
    machine: &'a Machine,
    options: MeasureOptions,
    validators: &'a mut ValidatorChain,
    timer: Option<&'a mut (dyn Timer + 'static)>,
    conditions: &'a mut Conditions,
    reference: &'a RefCell<Reference>,
    checker: Option<&'a Checker>,
    tensors: &'a Tensors,
    /// The operands' memory, which the timer may evict from the caches.
    spans: Vec<Span>,
    /// The batch as the validators see it.
    scene: Scene<'a>,
    bound: BoundSolution<'a>,
    report: &'a mut SolutionReport,
    /// A framework has to capture its own graph, since it allocates memory meanwhile.
    replays_own_graph: bool,
    is_gated: bool,
    /// Set if the warm-up is timed too.
    timed_check: Option<TimedCheck>,
    has_launched: bool,
    samples: usize,
}

impl BatchRun<'_> {
    /// Goes through the batch's steps, and returns the number of samples.
    fn run(mut self) -> Result<usize, BatchError> {
        let earlier_rejections = self.report.rejections();
        let mut result = Ok(());
        for step in self.scene.counts.steps() {
            // After a rejection, the validators still get the steps up to the next launch.
            let starts_launch = matches!(step, Step::PreWarmup | Step::PreSyncs | Step::PreEnqueues);
            let is_rejected = starts_launch && self.report.rejections() > earlier_rejections;
            if result.is_err() || self.is_stopped() || is_rejected {
                break;
            }
            result = match step {
                Step::PreBatch => self.set_up(),
                Step::PreWarmup => self.warm_up(),
                Step::PreEnqueues => self.take_sample(),
                Step::PostBatch => break,
                _ => self.call_validators(step),
            };
        }
        // These two happen however the batch has ended. The first error counts.
        let post_batch = self.call_validators(Step::PostBatch);
        let clean_up = self.bound.clean_up();
        result?;
        post_batch?;
        clean_up?;
        Ok(self.samples)
    }

    fn set_up(&mut self) -> Result<(), BatchError> {
        self.call_validators(Step::PreBatch)?;
        if self.is_stopped() {
            return Ok(());
        }
        let inputs = self.scene.batch.inputs;
        if self.options.strict && self.bound.has_work(Phase::SetUp) {
            self.tensors.load_for_blind_set_up(inputs)?;
            self.bound.set_up()?;
            self.tensors.load_all(inputs)?;
        } else {
            self.bound.set_up()?;
        }
        Ok(())
    }

    /// Makes one launch that is no sample. The launches of a check batch are warm-ups too.
    fn warm_up(&mut self) -> Result<(), BatchError> {
        self.restore_in_out_tensors()?;
        self.call_validators(Step::PreWarmup)?;
        if self.is_stopped() {
            return Ok(());
        }
        if self.timed_check.is_some() {
            self.time_launches(1)?;
        } else if !self.options.once {
            self.bound.launch()?;
        } else {
            // Under `--once`, this is the launch that an outside profiler is waiting for.
            self.machine.backend.profile(true);
            self.bound.launch()?;
            self.machine.backend.profile(false);
        }
        Ok(())
    }

    /// Times `enqueues` launches in a row, as one sample.
    fn take_sample(&mut self) -> Result<(), BatchError> {
        if self.options.timer.cache == Cache::Warm {
            self.restore_in_out_tensors()?;
            self.bound.launch()?;
        }
        self.restore_in_out_tensors()?;
        self.call_validators(Step::PreEnqueues)?;
        if self.is_stopped() {
            return Ok(());
        }
        self.time_launches(self.scene.counts.enqueues)
    }

    fn time_launches(&mut self, enqueues: u32) -> Result<(), BatchError> {
        let timer = match &mut self.timer {
            Some(timer) if self.bound.has_work(Phase::Launch) => &mut **timer,
            _ => {
                // An empty grid takes no time.
                self.report.samples_us.push(0.0);
                return Ok(());
            }
        };

        let mut host_time = Duration::ZERO;
        let sample = |bound: &mut BoundSolution| {
            let mut launches = || {
                let start = Instant::now();
                bound.enqueue_launches(enqueues)?;
                host_time = start.elapsed();
                Ok(())
            };
            if self.replays_own_graph {
                timer.sample_replay(&self.spans, &mut launches)
            } else if self.timed_check == Some(TimedCheck::Confirmation) {
                timer.sample_without_eviction(&self.spans, &mut launches)
            } else if self.is_gated {
                timer.sample(&self.spans, &mut launches)
            } else {
                timer.sample_without_gate(&self.spans, &mut launches)
            }
        };
        let activity = Activity::Solution(self.scene.batch.placement);
        let trace = self.machine.during(activity, || self.bound.while_timed(sample))?;

        self.samples += 1;
        self.conditions.between_samples(timer).map_err(BatchError::Problem)?;
        self.record_host_time(host_time, trace, enqueues);
        Ok(())
    }

    fn record_host_time(&mut self, queueing: Duration, trace: Option<Trace>, enqueues: u32) {
        let is_on_gpu = matches!(self.machine.backend.target(), Target::Cuda { .. } | Target::Hip { .. });
        let host_us = match trace {
            // This leaves out what kernmark does around a launcher or a callable.
            Some(Trace { host_us, kernels, .. }) => {
                self.report.breakdown.add_work(kernels);
                host_us
            }
            None if is_on_gpu && !self.options.timer.graph => queueing.as_secs_f64() * 1e6,
            None => return,
        };
        self.report.breakdown.host_us.push(host_us / f64::from(enqueues));
    }

    fn call_validators(&mut self, step: Step) -> Result<(), BatchError> {
        self.hide_undefined_elements(step).map_err(BatchError::of_harness)?;
        self.validators
            .step(step, self.scene, self.tensors, self.reference, self.report)
            .map_err(BatchError::Problem)?;
        self.checker.and_then(Checker::take_error).map_or(Ok(()), |error| Err(BatchError::Problem(error)))
    }

    fn hide_undefined_elements(&self, step: Step) -> Result<()> {
        let inputs = self.scene.batch.inputs;
        let mut reference = self.reference.borrow_mut();
        match step {
            _ if !reference.has_masks() => Ok(()),
            // The masks are computed before the solution can have damaged the inputs.
            Step::PreBatch => reference.piece(0, inputs, self.tensors).map(drop),
            Step::PostWarmup | Step::PostEnqueues => {
                // Noisy runs on other draws may have pushed the masks out of the cache.
                reference.piece(0, inputs, self.tensors)?;
                reference.clear_undefined(inputs, self.tensors)
            }
            _ => Ok(()),
        }
    }

    /// Comes before each launch, and undoes what the previous launch has done to the read-write tensors.
    fn restore_in_out_tensors(&mut self) -> Result<()> {
        if self.has_launched {
            self.tensors.load(Role::InOut, self.scene.batch.inputs)?;
        }
        self.has_launched = true;
        Ok(())
    }

    /// Whether the solution has been stopped, as when a validator runs out of memory.
    fn is_stopped(&self) -> bool {
        self.report.stop.is_some()
    }
}
