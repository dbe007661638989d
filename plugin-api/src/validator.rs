use std::fmt::Display;

use abi_stable::StableAbi;
use abi_stable::std_types::{ROption, RVec};

use crate::abi::{Scene, TrialObject};
use crate::{Batch, Counts, Event, Level, Operand, Plugin, Problem, Result, Solution, Status, Step, Value};

/// A plugin that passes or fails solutions.
///
/// It runs in the worker, is called before and after the launches, and is created again whenever the worker is
/// restarted. A solution goes through these batches:
///
/// 1. One untimed batch on the first draw of inputs.
/// 2. The untimed batches that validators [ask for](Self::needs_more_runs_in_solution).
/// 3. Timed batches, unless the solution has failed.
/// 4. If the solution enters the race, more timed batches. These come after its [`Event::PostSolution`], and are
///    interleaved with those of the other solutions.
/// 5. If the solution wins, two more untimed batches, with its tensors next to unmapped pages.
///
/// Report a wrong solution with [`Trial::fail`]. Return an error only if the validator itself can't work: the current
/// solution then fails, and the run exits with status 3.
pub trait Validator: Plugin {
    /// Called at each [`Step`] of each batch. A simple validator acts only at [`Step::ValidateWarmups`].
    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()>;

    /// Receives the `Pre` and `Post` events of runs, problems and solutions, and [`Event::Finalize`].
    fn event(&mut self, _event: Event) -> Result<()> {
        Ok(())
    }

    /// Returns a reason to skip this solution without launching it, or `None` to let it run.
    fn refusal(&mut self, _problem: &Problem, _solution: &Solution) -> Option<String> {
        None
    }

    /// Returns another untimed batch that the validator needs for the current solution, if any.
    ///
    /// The host asks after each untimed batch, and stops at the first validator that returns one. It also asks after a
    /// failure, so that a validator can look for the cause. It never asks if the [run's values](crate::Run::values)
    /// have the flag `once`, because each solution then gets only one launch.
    fn needs_more_runs_in_solution(&mut self) -> Option<Batch> {
        None
    }

    /// The fewest launches that the validator needs in the next batch.
    fn counts(&mut self, _batch: Batch, _timed: bool) -> Counts {
        Counts::default()
    }
}

/// A validator's view of the current batch. The validator also gives its verdict here.
pub struct Trial<'a> {
    pub(crate) scene: Scene<'a>,
    pub(crate) host: TrialObject<'a>,
}

impl<'a> Trial<'a> {
    /// For hosts: wraps a batch and the object that receives the verdicts.
    pub fn new(scene: Scene<'a>, host: TrialObject<'a>) -> Self {
        Self { scene, host }
    }

    /// The problem.
    pub fn problem(&self) -> &'a Problem {
        self.scene.problem
    }

    /// The solution.
    pub fn solution(&self) -> &'a Solution {
        self.scene.solution
    }

    /// The inputs and their placement.
    pub fn batch(&self) -> Batch {
        self.scene.batch
    }

    /// The numbers of launches in the batch.
    pub fn counts(&self) -> Counts {
        self.scene.counts
    }

    /// The problem's tensors on the device, in order, followed by the solution's workspace and private buffers.
    pub fn operands(&self) -> &'a [Operand] {
        self.scene.operands.as_slice()
    }

    /// Declares that the outputs are correct. A solution passes if one validator calls this and none fails it.
    ///
    /// Don't call this in a validator that checks only one property, such as a range.
    pub fn pass(&mut self) {
        self.host.judge(Status::Passed, "".into());
    }

    /// Fails the solution. Only a validator's first reason is kept. Its first line should name the fault.
    pub fn fail(&mut self, reason: impl Display) {
        self.host.judge(Status::Failed, reason.to_string().as_str().into());
    }

    /// Records why the validator can't tell whether the outputs are correct. An earlier or later [`pass`](Self::pass)
    /// or [`fail`](Self::fail) overrides this.
    pub fn abstain(&mut self, reason: impl Display) {
        self.host.judge(Status::Unchecked, reason.to_string().as_str().into());
    }

    /// Sets a value in the solution's row.
    pub fn report(&mut self, key: &str, value: impl Into<Value>) {
        self.host.report(key.into(), value.into());
    }

    /// Sends a tensor's current contents to the reporters that log at this level. A tensor that spans more than 65,536
    /// elements isn't sent.
    pub fn show(&mut self, level: Level, operand: &Operand) -> Result<()> {
        self.host.show(level, operand).into_result()
    }

    /// The number of pieces in which the reference is computed. It is 1 unless memory is short, and 0 if the problem
    /// has no reference.
    pub fn reference_pieces(&mut self) -> Result<u64> {
        self.host.reference_pieces().into_result()
    }

    /// One piece of each output, with the values that it should hold after one launch on this batch's inputs. The
    /// result is valid until the next call.
    ///
    /// A reference in one piece is computed once for each set of inputs, and kept while memory allows.
    pub fn reference(&mut self, piece: u64) -> Result<Vec<Expected>> {
        self.host.reference(piece).into_result().map(RVec::into_vec)
    }
}

/// A piece of an output, with the values that it should hold. All operands here have the same layout.
#[repr(C)]
#[derive(StableAbi, Clone, Debug)]
pub struct Expected {
    /// The piece of the solution's output.
    pub got: Operand,
    /// What the reference wrote, in the [widened](crate::DataType::widened) type.
    pub expected: Operand,
    /// The [magnitudes](crate::Check::scale) that the reference wrote.
    pub scale: ROption<Operand>,
    /// The [numbers of terms](crate::Check::counts) that the reference wrote.
    pub counts: ROption<Operand>,
    /// The offset of the piece in the whole output, in elements.
    pub offset: u64,
}
