//! The check batches of a solution, which are untimed: those that every solution gets, and those of the winner.
//!
//! This file only chooses the batches. Each one runs in `batch.rs`, where the validators look at its outputs.

mod dependence;
mod leaks;

use std::rc::Rc;

use kernmark_plugin_api::{Batch, Counts, Inputs, Level, Placement, Status};

use super::Worker;
use super::batch_error::BatchError;
use super::bound_solution::BoundSolution;
use super::inputs::{self, Perturbation};
use super::machine::Machine;
use super::problem_state::ProblemState;
use super::protocol::{Candidate, Executable, SolutionReport};
use super::tensors::Tensors;
use crate::error::Result;
use crate::kernel_file::Recipe;

pub const ONE_LAUNCH: Counts = Counts { warmups: 1, syncs: 0, enqueues: 0 };
/// A validator that asks for more batches than this would probably never stop asking.
const MAX_BATCHES: usize = 100_000;
/// The most launches of a sample that are checked one by one.
const MAX_LAUNCHES_IN_A_ROW: u32 = 10_000;

impl Worker {
    pub(super) fn check_solution(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        report: &mut SolutionReport,
    ) -> Result<()> {
        state.release_workspace();
        let is_strict = self.settings.measure.strict;
        let mut checks = Checks { worker: self, state, candidate, report };
        // This check comes first, since a solution may keep its first answer.
        if checks.could_precompute_answer() {
            checks.dependence_on_inputs()?;
        }
        checks.requested_batches()?;
        checks.at_other_addresses()?;
        checks.leaks()?;
        checks.launches_in_a_row()?;
        if is_strict {
            checks.against_unmapped_pages()?;
        }
        checks.discard_samples()
    }

    /// The winner has been launched many times by now, so these checks also show what it has kept from those launches.
    pub(super) fn check_winner(&mut self, state: &mut ProblemState, candidate: &Candidate) -> Result<SolutionReport> {
        let mut report = SolutionReport::default();
        self.validators.select_for(&state.problem, &candidate.solution)?;
        if self.validators.is_empty() {
            return Ok(report);
        }
        let mut checks = Checks { worker: self, state, candidate, report: &mut report };
        checks.against_unmapped_pages()?;
        checks.launches_in_a_row()?;
        if checks.could_precompute_answer() || matches!(candidate.executable, Executable::Library(_)) {
            checks.dependence_on_inputs()?;
        }
        checks.discard_samples()?;
        report.explain_failure(|| state.failure_hint(candidate));
        Ok(report)
    }
}

/// The checks of one solution. Each does nothing once the solution can't win.
struct Checks<'a> {
    worker: &'a mut Worker,
    state: &'a mut ProblemState,
    candidate: &'a Candidate,
    report: &'a mut SolutionReport,
}

impl Checks<'_> {
    fn run_batch(&mut self, batch: Batch, counts: Counts) -> Result<()> {
        self.worker.run_batch(self.state, self.candidate, batch, counts, self.report)?;
        Ok(())
    }

    /// Runs the first batch, and then every batch that a validator asks for.
    fn requested_batches(&mut self) -> Result<()> {
        if !self.report.can_win() {
            return Ok(());
        }
        let mut next = Some(Batch::default());
        while let Some(batch) = next {
            self.run_batch(batch, ONE_LAUNCH)?;
            if self.report.batches.len() > MAX_BATCHES {
                self.report.stop = Some((Status::Failed, format!("a validator asks for over {MAX_BATCHES} batches")));
                self.report.plugin_fault = true;
            }
            if self.worker.settings.measure.once || self.report.stop.is_some() || self.report.plugin_fault {
                break;
            }
            next = self.worker.validators.next_batch(self.report);
        }
        Ok(())
    }

    /// A callable may keep its first arguments, as a graph that it captures does. Those stay allocated meanwhile, so
    /// that reading them is no fault.
    fn at_other_addresses(&mut self) -> Result<()> {
        let is_checked = !self.worker.validators.is_empty() && !self.worker.settings.measure.once;
        if !self.candidate.is_callable() || !is_checked || !self.report.can_win() {
            return Ok(());
        }
        let usual = self.state.padded_tensors.take();
        if let Some(tensors) = &usual {
            tensors.load_all(Inputs::default())?;
        }
        let result = self.run_batch(Batch { inputs: Inputs::Drawn(1), ..Batch::default() }, ONE_LAUNCH);
        self.state.padded_tensors = usual;
        // No validator has looked at them during that launch.
        self.state.invalidate_inputs();
        self.forget_skip();
        let hint = "it fails on new inputs at other addresses, so it may keep the arguments of an earlier call";
        self.report.explain_failure(|| Some(hint.into()));
        result
    }

    /// Takes a skip out of the report, and returns its reason.
    fn forget_skip(&mut self) -> Option<String> {
        let skip = self.report.stop.take_if(|(status, _)| *status == Status::Skipped);
        self.report.machine_fault &= self.report.stop.is_some();
        skip.map(|(_, reason)| reason)
    }

    /// Each launch of a sample overwrites the one before, so this makes as many launches with a check after each.
    fn launches_in_a_row(&mut self) -> Result<()> {
        // Such launches aren't guarded. A callable that isn't timed needs some too, since it can see the guards.
        let least = if self.candidate.is_callable() && self.worker.settings.only_checks { 2 } else { 1 };
        let warmups = self.worker.settings.measure.enqueues.clamp(least, MAX_LAUNCHES_IN_A_ROW);
        if warmups > 1 && self.report.can_win() && !self.worker.validators.is_empty() {
            self.run_batch(Batch::default(), Counts { warmups, ..ONE_LAUNCH })?;
        }
        Ok(())
    }

    /// Puts an unmapped page before the tensors, and then after them. An access out of bounds faults there, even if the
    /// value that it reads is never used.
    fn against_unmapped_pages(&mut self) -> Result<()> {
        // A fault would end the user's program.
        if self.worker.machine.is_in_users_process && !self.worker.settings.measure.strict {
            return Ok(());
        }
        for placement in [Placement::Front, Placement::Back] {
            if !self.report.can_win() {
                break;
            }
            if let Some(obstacle) = self.try_placement(placement)? {
                let name = &self.candidate.solution.name;
                let note = format!("{name} wasn't tried against unmapped pages: {obstacle}");
                self.worker.notes.log(Level::Terse, note);
                break;
            }
        }
        Ok(())
    }

    /// Returns why the batch couldn't run, if the device can't map pages or lacks memory. Neither is the solution's
    /// fault, so neither stays in its report.
    fn try_placement(&mut self, placement: Placement) -> Result<Option<String>> {
        if let Some(error) = self.worker.machine.fencing_error() {
            return Ok(Some(error.to_string()));
        }
        self.run_batch(Batch { placement, ..Batch::default() }, ONE_LAUNCH)?;
        Ok(self.forget_skip())
    }

    /// Whether the solution could pass the ordinary batches with an answer that it has computed before the launch.
    fn could_precompute_answer(&self) -> bool {
        let has_set_up = matches!(&self.candidate.executable, Executable::Kernel(recipe) if !recipe.set_up.is_empty());
        // `unseen.rs` deals with a task's solutions.
        self.state.inputs.task.is_none() && (has_set_up || inputs::are_fixed(&self.state.problem))
    }

    /// Fails a solution whose launches ignore their inputs.
    fn dependence_on_inputs(&mut self) -> Result<()> {
        let has_inputs = !Perturbation::all_for(&self.state.problem).is_empty();
        if !self.report.can_win() || !has_inputs || self.worker.timer.is_none() || self.worker.validators.is_empty() {
            return Ok(());
        }
        match self.wrongly_ignores_inputs() {
            Ok(true) => self.report.stop = Some((Status::Failed, dependence::REASON.into())),
            Ok(false) => {}
            // Either the batches that follow report the lack of memory, or earlier batches have had enough.
            Err(BatchError::Solution(Status::Skipped, _)) => {}
            Err(error) => error.record(self.candidate, self.report)?,
        }
        Ok(())
    }

    /// Fails a launcher that keeps more device memory with every call.
    fn leaks(&mut self) -> Result<()> {
        let has_launcher = self.candidate.recipe().is_some_and(Recipe::has_launcher);
        if !self.report.can_win() || !has_launcher || self.worker.timer.is_none() {
            return Ok(());
        }
        match self.launch_unobserved(leaks::find) {
            Ok((leak, _)) => self.report.stop = leak.map(|reason| (Status::Failed, reason)),
            Err(error) => error.record(self.candidate, self.report)?,
        }
        Ok(())
    }

    /// Sets the solution up, lets `check` launch it with no validator looking, and cleans up.
    fn launch_unobserved<T>(
        &mut self,
        check: impl FnOnce(&Machine, &Tensors, &mut BoundSolution) -> Result<T>,
    ) -> Result<(T, Rc<Tensors>), BatchError> {
        let Worker { machine, libraries, .. } = &mut *self.worker;
        let buffers = self.state.batch_buffers(self.candidate, Placement::Padded)?;
        let tensors = &buffers.tensors;
        let mut bound = BoundSolution::new(machine, libraries, self.state, self.candidate, &buffers, self.report)?;
        tensors.load_all(Batch::default().inputs)?;
        let finding = bound.set_up().and_then(|()| check(machine, tensors, &mut bound));
        // No validator has checked that these launches left the inputs alone.
        tensors.invalidate();
        let clean_up = bound.clean_up();
        let finding = finding?;
        clean_up?;
        Ok((finding, tensors.clone()))
    }

    fn wrongly_ignores_inputs(&mut self) -> Result<bool, BatchError> {
        let reference = self.state.reference.clone();
        let (ignores_inputs, tensors) = self.launch_unobserved(|machine, tensors, solution| {
            dependence::solution_ignores_inputs(machine, tensors, &mut reference.borrow_mut(), solution)
        })?;
        if !ignores_inputs {
            return Ok(false);
        }
        // A reference that can't be run is reported when a validator asks for it.
        let reference = &mut reference.borrow_mut();
        Ok(!dependence::reference_ignores_inputs(&self.worker.machine, &tensors, reference).unwrap_or(false))
    }

    /// Samples that a validator has asked for were taken on that validator's inputs, so they don't count.
    fn discard_samples(&mut self) -> Result<()> {
        if self.report.batches.iter().any(|counts| counts.syncs > 0) {
            self.worker.collect_samples()?;
        }
        Ok(())
    }
}
