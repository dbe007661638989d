//! The untimed batches of a solution: those that every solution gets, and the winner's.

use kernmark_plugin_api::abi::Scene;
use kernmark_plugin_api::{Batch, Counts, Level, Placement, Status};

use super::bound::Bound;
use super::calls::Phase;
use super::decoy::Decoy;
use super::problem_state::{BatchBuffers, Halt, ProblemState};
use super::protocol::{Candidate, Executable, SolutionReport};
use super::{Worker, dependence};
use crate::error::{At, Result};

const ONE_LAUNCH: Counts = Counts { warmups: 1, syncs: 0, enqueues: 0 };
/// A validator that asks for more is taken to ask for ever.
const MAX_BATCHES: usize = 100_000;
/// The most launches of a sample that are checked one by one.
const MAX_LAUNCHES_IN_A_ROW: u32 = 10_000;

impl Worker {
    pub(super) fn check(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        report: &mut SolutionReport,
    ) -> Result<()> {
        state.release_leftovers();
        // This comes first, since a solution may keep its first answer.
        if state.has_fixed_inputs() || has_set_up(candidate) {
            self.check_dependence(state, candidate, report)?;
        }
        self.check_as_asked(state, candidate, report)?;
        self.check_launches_in_a_row(state, candidate, report)?;
        if self.settings.measuring.strict {
            self.check_against_unmapped_pages(state, candidate, report)?;
        }
        self.discard_samples(report)
    }

    /// It has been launched many times by now, so what it has kept from those launches shows too.
    pub(super) fn check_winner(&mut self, state: &mut ProblemState, candidate: &Candidate) -> Result<SolutionReport> {
        let mut report = SolutionReport::default();
        if !self.validators.is_empty() {
            self.check_against_unmapped_pages(state, candidate, &mut report)?;
            self.check_launches_in_a_row(state, candidate, &mut report)?;
            if state.has_fixed_inputs()
                || has_set_up(candidate)
                || matches!(candidate.executable, Executable::Library(_))
            {
                self.check_dependence(state, candidate, &mut report)?;
            }
            self.discard_samples(&report)?;
        }
        Ok(report)
    }

    /// The first batch, and those that the validators ask for.
    fn check_as_asked(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        report: &mut SolutionReport,
    ) -> Result<()> {
        let mut next = (!report.is_out()).then(Batch::default);
        while let Some(batch) = next {
            self.attempt(state, candidate, batch, ONE_LAUNCH, report)?;
            if report.batches.len() > MAX_BATCHES {
                report.stop = Some((Status::Failed, format!("a validator asks for over {MAX_BATCHES} batches")));
                report.plugin_fault = true;
            }
            let goes_on = self.timer.is_some() && report.stop.is_none() && !report.plugin_fault;
            next = goes_on.then(|| self.validators.next_batch(report)).flatten();
        }
        Ok(())
    }

    /// Each launch of a sample overwrites the one before, so as many are made again with a check after each.
    fn check_launches_in_a_row(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        report: &mut SolutionReport,
    ) -> Result<()> {
        let warmups = self.settings.measuring.enqueues.min(MAX_LAUNCHES_IN_A_ROW);
        if warmups > 1 && !report.is_out() && !self.validators.is_empty() {
            self.attempt(state, candidate, Batch::default(), Counts { warmups, ..ONE_LAUNCH }, report)?;
        }
        Ok(())
    }

    /// A stray access faults there, even if its value is dropped.
    fn check_against_unmapped_pages(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        report: &mut SolutionReport,
    ) -> Result<()> {
        for placement in [Placement::Front, Placement::Back] {
            if report.is_out() {
                break;
            }
            // Neither a device that can't map pages nor a lack of memory is the solution's fault.
            let mut obstacle = self.machine.fencing_error().map(|error| error.to_string());
            if obstacle.is_none() {
                self.attempt(state, candidate, Batch { placement, ..Batch::default() }, ONE_LAUNCH, report)?;
                obstacle = report.stop.take_if(|(status, _)| *status == Status::Skipped).map(|(_, reason)| reason);
                report.machine_fault &= report.stop.is_some();
            }
            if let Some(obstacle) = obstacle {
                let name = &candidate.solution.name;
                self.notes.log(Level::Terse, format_args!("{name} wasn't tried against unmapped pages: {obstacle}"));
                break;
            }
        }
        Ok(())
    }

    fn check_dependence(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        report: &mut SolutionReport,
    ) -> Result<()> {
        let has_inputs = !Decoy::suiting(&state.problem).is_empty();
        if report.is_out() || !has_inputs || self.timer.is_none() || self.validators.is_empty() {
            return Ok(());
        }
        match self.ignores_inputs(state, candidate, report) {
            Ok(true) => report.stop = Some((Status::Failed, dependence::REASON.into())),
            Ok(false) => {}
            // The batches that follow say so, or have had room before.
            Err(Halt::Solution(Status::Skipped, _)) => {}
            Err(halt) => halt.record(candidate, report)?,
        }
        Ok(())
    }

    fn ignores_inputs(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        report: &mut SolutionReport,
    ) -> Result<bool, Halt> {
        let machine = &self.machine;
        let problem = state.problem.clone();
        let BatchBuffers { tensors, operands, .. } = &state.props(candidate, Placement::Padded)?;
        let (mut bound, _) = Bound::new(machine, &mut self.libraries, state, candidate, operands, report)?;
        let scene = Scene {
            problem: &problem,
            solution: &candidate.solution,
            batch: Batch::default(),
            counts: ONE_LAUNCH,
            operands: operands.as_slice().into(),
        };
        tensors.load_all(scene.batch.inputs)?;
        let set_up = bound.run(Phase::SetUp, machine, scene).at("set-up");
        let launch = || bound.run(Phase::Launch, machine, scene);
        let ignores = set_up.and_then(|()| dependence::ignores_inputs(machine, tensors, launch));
        // No validator has watched over the inputs.
        tensors.distrust();
        let cleaned = bound.run(Phase::CleanUp, machine, scene).at("clean-up");
        if !ignores.and_then(|ignores| cleaned.map(|()| ignores))? {
            return Ok(false);
        }
        // A reference that can't be run is reported when a validator asks for it.
        Ok(!dependence::is_invariant(machine, tensors, &mut state.reference.borrow_mut()).unwrap_or(false))
    }

    /// Samples that a validator asked for are on its own inputs, and don't count.
    fn discard_samples(&mut self, report: &SolutionReport) -> Result<()> {
        if report.batches.iter().any(|counts| counts.syncs > 0) {
            self.collect()?;
        }
        Ok(())
    }
}

fn has_set_up(candidate: &Candidate) -> bool {
    matches!(&candidate.executable, Executable::Kernel(recipe) if !recipe.set_up.is_empty())
}
