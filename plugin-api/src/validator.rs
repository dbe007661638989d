use std::fmt::Display;

use abi_stable::StableAbi;
use abi_stable::std_types::{ROption, RVec};

use crate::abi::{Scene, TrialObject};
use crate::{Batch, Counts, Event, Level, Operand, Plugin, Problem, Result, Solution, Status, Step, Value};

/// A plugin that gives verdicts. It lives in the worker, is called around the launches, and is made anew with it.
///
/// A solution first gets one batch on the first draw of inputs, then the batches that validators ask for, and then,
/// unless it has failed, timed batches. Contenders get more timed batches after their `PostSolution`, interleaved.
/// The winner then gets two more untimed batches, with its tensors against unmapped pages.
///
/// A validator that returns an error fails the solution at hand, and the run exits with 3.
pub trait Validator: Plugin {
    /// Acts at one step of a batch.
    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()>;

    /// Hears the `Pre` and `Post` events of runs, problems and solutions, and `Finalize`.
    fn event(&mut self, _event: Event) -> Result<()> {
        Ok(())
    }

    /// A reason to skip this solution without launching it.
    fn refusal(&mut self, _problem: &Problem, _solution: &Solution) -> Option<String> {
        None
    }

    /// Asked after each untimed batch, until one validator says yes: whether it needs another, and of what kind.
    /// It is asked after a failure too, so that it can look for the cause. It isn't asked at all in a run whose
    /// values have the flag `once`, where the first launch is the only one.
    fn needs_more_runs_in_solution(&mut self) -> Option<Batch> {
        None
    }

    /// The fewest launches that it needs in the coming batch.
    fn counts(&mut self, _batch: Batch, _timed: bool) -> Counts {
        Counts::default()
    }
}

/// A validator's view of the batch at hand, and the way to give its verdict.
pub struct Trial<'a> {
    pub(crate) scene: Scene<'a>,
    pub(crate) host: TrialObject<'a>,
}

impl<'a> Trial<'a> {
    /// For hosts: the safe view of a batch, and of what takes the verdicts.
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

    /// The batch's launches.
    pub fn counts(&self) -> Counts {
        self.scene.counts
    }

    /// The problem's tensors on the device, in order, then the solution's workspace and own buffers.
    pub fn operands(&self) -> &'a [Operand] {
        self.scene.operands.as_slice()
    }

    /// Vouches for the outputs. A solution passes if one validator does so and none fails it.
    pub fn pass(&mut self) {
        self.host.judge(Status::Passed, "".into());
    }

    /// Fails the solution. A validator's first reason is kept, and its first line should name the fault.
    pub fn fail(&mut self, reason: impl Display) {
        self.host.judge(Status::Failed, reason.to_string().as_str().into());
    }

    /// Says why it can't vouch for the outputs. A `pass` or `fail`, earlier or later, overrides this.
    pub fn abstain(&mut self, reason: impl Display) {
        self.host.judge(Status::Unchecked, reason.to_string().as_str().into());
    }

    /// Sets a value in the solution's row.
    pub fn report(&mut self, key: &str, value: impl Into<Value>) {
        self.host.report(key.into(), value.into());
    }

    /// Sends a tensor as it now is to the reporters that log at this level, if it spans 65,536 elements at most.
    pub fn show(&mut self, level: Level, operand: &Operand) -> Result<()> {
        self.host.show(level, operand).into_result()
    }

    /// The number of pieces in which the reference comes: 1 unless memory is short, and 0 if there is none.
    pub fn reference_pieces(&mut self) -> Result<u64> {
        self.host.reference_pieces().into_result()
    }

    /// One piece of each output, as it should be after one launch on this batch's inputs. Valid until the next call.
    ///
    /// A reference in one piece is computed once for each set of inputs, and kept while memory allows.
    pub fn reference(&mut self, piece: u64) -> Result<Vec<Expected>> {
        self.host.reference(piece).into_result().map(RVec::into_vec)
    }
}

/// A piece of an output beside what it should hold. All its operands have the same layout.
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
