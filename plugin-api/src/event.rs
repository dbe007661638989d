use abi_stable::StableAbi;
use abi_stable::std_types::{RSlice, RStr, RString};
use serde::{Deserialize, Serialize};

use crate::{DeviceInfo, Level, Problem, Row, Solution, Tensor, Value, Values};

/// Something that happens in the loop: run > problem > solution > batch.
///
/// Events go through the chain from first to last, but `PostSolution`, `PostProblem` and `PostBenchmarkRun` go from
/// last to first.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A pass over all problems begins.
    PreBenchmarkRun(&'a Run),
    /// A problem begins.
    PreProblem(&'a Problem),
    /// A solution begins, whether or not it will be launched.
    PreSolution(&'a Solution),
    /// What the next batch consists of. Its steps follow.
    Counts(Counts),
    /// A step within a batch.
    Step(Step),
    /// A keyed value: of the solution if one has begun, else of the problem.
    Value(RStr<'a>, &'a Value),
    /// A message, for the reporters that [log at](crate::Reporter::logs_at) its level.
    Log(Level, RStr<'a>),
    /// A tensor with its [data](crate::Contents::Data), likewise.
    Tensor(Level, &'a Tensor),
    /// A solution is done. Its row is provisional: close contenders race again, and may still fail.
    PostSolution(&'a Row),
    /// The final times and verdicts of a problem's solutions.
    Ranking(Ranking<'a>),
    /// The problem is done.
    PostProblem,
    /// The pass over all problems is done.
    PostBenchmarkRun,
    /// Nothing follows. It is sent after Ctrl-C too.
    Finalize,
}

impl Event<'_> {
    /// The event's name, such as `pre_solution`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::PreBenchmarkRun(_) => "pre_benchmark_run",
            Self::PreProblem(_) => "pre_problem",
            Self::PreSolution(_) => "pre_solution",
            Self::Counts(_) => "counts",
            Self::Step(step) => step.name(),
            Self::Value(..) => "value",
            Self::Log(..) => "log",
            Self::Tensor(..) => "tensor",
            Self::PostSolution(_) => "post_solution",
            Self::Ranking(_) => "ranking",
            Self::PostProblem => "post_problem",
            Self::PostBenchmarkRun => "post_benchmark_run",
            Self::Finalize => "finalize",
        }
    }

    /// Whether it goes through the chain from last to first.
    pub fn is_reversed(&self) -> bool {
        matches!(self, Self::PostSolution(_) | Self::PostProblem | Self::PostBenchmarkRun)
    }
}

/// A pass over all problems. There is one, unless a reporter asks for more.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Its number, from 0.
    pub index: u64,
    /// The number of distinct problems.
    pub problem_count: u64,
    /// The device on which they run.
    pub device: DeviceInfo,
    /// The seed of all random inputs.
    pub seed: u64,
    /// The command line, quoted for a shell.
    pub command: RString,
    /// Whatever else is known, such as `started` and `version`.
    pub values: Values,
}

/// The final rows of one problem.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Ranking<'a> {
    /// The problem.
    pub problem: &'a Problem,
    /// A row for each solution: the winner, the other timed ones from fast to slow, then the rest in their order.
    pub rows: RSlice<'a, Row>,
}

impl<'a> Ranking<'a> {
    /// The row that won.
    pub fn winner(&self) -> Option<&'a Row> {
        self.rows.as_slice().iter().find(|row| row.winner)
    }

    /// The row of a library's default, whatever its status.
    pub fn baseline(&self) -> Option<&'a Row> {
        self.rows.as_slice().iter().find(|row| row.solution.baseline)
    }
}

/// Launches of one solution on one set of inputs, between its set-up and its clean-up.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// What the inputs hold.
    pub inputs: Inputs,
    /// Where the tensors lie.
    pub placement: Placement,
}

/// A set of inputs. Within a run, the same set always has the same contents.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Inputs {
    /// The tensors' own contents, in the draw with this number. The first check uses draw 0, and the timer draw 1.
    /// The numbers from 2³¹ on are kept for each [`Draw`](crate::Draw).
    Drawn(u32),
    /// The checks' [factors](crate::Check::factors) are mostly zero, so that on average this many terms of each sum
    /// are left. The rest have full mantissas.
    Sparse(u32),
    /// The factors are ±1 or ±2, so that sums are exact in any order.
    SmallIntegers,
}

impl Default for Inputs {
    fn default() -> Self {
        Self::Drawn(0)
    }
}

/// Where a tensor lies in its allocation.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// With spare bytes on both sides.
    #[default]
    Padded,
    /// Starting right after an unmapped page.
    Front,
    /// Ending as near to an unmapped page as the solution's alignment allows.
    Back,
}

/// The launches of a batch. Each count is the largest that the timer or a validator asks for.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Untimed launches.
    pub warmups: u32,
    /// Timed samples.
    pub syncs: u32,
    /// Launches in each sample.
    pub enqueues: u32,
}

impl Counts {
    /// The larger of each count.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self {
            warmups: self.warmups.max(other.warmups),
            syncs: self.syncs.max(other.syncs),
            enqueues: self.enqueues.max(other.enqueues),
        }
    }

    /// The steps of a batch with these counts, in order.
    pub fn steps(self) -> impl Iterator<Item = Step> {
        use Step::*;
        let warmups = (0..self.warmups)
            .flat_map(|index| [PreWarmup, PostWarmup].into_iter().chain((index == 0).then_some(ValidateWarmups)));
        let syncs = (0..self.syncs).flat_map(|_| [PreEnqueues, PostEnqueues, ValidateEnqueues]);
        let timed = |step| (self.syncs > 0).then_some(step);
        [PreBatch]
            .into_iter()
            .chain(warmups)
            .chain(timed(PreSyncs))
            .chain(syncs)
            .chain(timed(PostSyncs))
            .chain([PostBatch])
    }
}

/// A step within a batch.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The inputs are in place, and the solution hasn't been set up yet.
    PreBatch,
    /// An untimed launch is next. Read-write tensors have been restored.
    PreWarmup,
    /// It has finished.
    PostWarmup,
    /// Follows the batch's first `PostWarmup`.
    ValidateWarmups,
    /// The timed samples begin.
    PreSyncs,
    /// A sample's launches are next. Read-write tensors have been restored.
    PreEnqueues,
    /// They have finished.
    PostEnqueues,
    /// Follows each `PostEnqueues`.
    ValidateEnqueues,
    /// The timed samples are done.
    PostSyncs,
    /// The batch is done. Clean-up follows.
    PostBatch,
}

impl Step {
    /// The step's name, such as `validate_warmups`.
    pub fn name(self) -> &'static str {
        match self {
            Self::PreBatch => "pre_batch",
            Self::PreWarmup => "pre_warmup",
            Self::PostWarmup => "post_warmup",
            Self::ValidateWarmups => "validate_warmups",
            Self::PreSyncs => "pre_syncs",
            Self::PreEnqueues => "pre_enqueues",
            Self::PostEnqueues => "post_enqueues",
            Self::ValidateEnqueues => "validate_enqueues",
            Self::PostSyncs => "post_syncs",
            Self::PostBatch => "post_batch",
        }
    }
}
