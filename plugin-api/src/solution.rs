use std::cmp::Ordering;
use std::fmt::{self, Display};

use abi_stable::StableAbi;
use abi_stable::std_types::{RNone, ROption, RString, RVec};
use serde::{Deserialize, Serialize};

use crate::{Precision, Values};

/// The key of the [amplification](Solution::amplification) in a solution's values.
pub const AMPLIFICATION: &str = "amplification";
/// The key of the [work](Solution::work) in a solution's values.
pub const WORK: &str = "call.work";
/// The start of the key of each of a solution's [amounts](Solution::amounts).
pub const AMOUNT_PREFIX: &str = "amount.";
/// The start of the key of each [tunable that changes the output](Solution::output_tunables).
pub const CHANGES_OUTPUT_PREFIX: &str = "changes_output.";
/// The key of a flag in the values of a solution that is its own reference.
pub const IS_REFERENCE: &str = "is_reference";

/// One way to run a problem: a kernel with its tunables fixed, or one algorithm of a library.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    /// The name. It must stay the same from run to run, be unique within a problem, and have no
    /// [reserved](crate::is_reserved) character.
    pub name: RString,
    /// The name of the kernel or library of which this is a variant, as its author wrote it.
    pub family: RString,
    /// The tunables' values, or the algorithm's settings.
    pub tunables: Values,
    /// Whether this is the baseline: the solution that a library's users get by default.
    pub baseline: bool,
    /// Whether this is GPU source that runs on the CPU. Its time then says nothing about a GPU.
    pub emulated: bool,
    /// The declared precision, if it is lower than the problem's. The solution is checked at this precision.
    pub precision: Precision,
    /// The bytes of scratch memory that the solution needs.
    pub workspace: u64,
    /// The alignment that the solution needs for each tensor, in bytes. It is a power of two, up to 4096.
    pub alignment: u64,
    /// Further values that identify the solution, such as its library's version. When they change, its result in a
    /// journal is measured again.
    pub values: Values,
}

impl Solution {
    /// The error amplification of a solution that works on transforms of its inputs, such as Winograd's algorithm or an
    /// FFT.
    ///
    /// Such a solution spreads rounding errors from one element to the others. Each element may err by this many
    /// roundings of a typical element, and the check allows for that.
    pub fn amplification(&self) -> Option<f64> {
        self.values.float(AMPLIFICATION).filter(|factor| factor.is_finite() && *factor > 0.0)
    }

    /// How many times the problem's work one call does, as when a launch takes several time steps.
    ///
    /// The host divides the solution's times by this, so that the times of all solutions are for the same work.
    pub fn work(&self) -> f64 {
        self.values.float(WORK).filter(|work| work.is_normal() && *work > 0.0).unwrap_or(1.0)
    }

    /// What the solution states that one call does, by name: `flops`, `bytes`, or a unit of the user's.
    pub fn amounts(&self) -> Values {
        self.values_under(AMOUNT_PREFIX)
    }

    /// The tunables on which the right output depends.
    ///
    /// Two solutions have the same reference only if these are equal. A validator that remembers anything about the
    /// reference has to keep it apart by these.
    pub fn output_tunables(&self) -> Values {
        self.values_under(CHANGES_OUTPUT_PREFIX)
    }

    fn values_under(&self, prefix: &str) -> Values {
        self.values.iter().filter_map(|(key, value)| Some((key.strip_prefix(prefix)?, value.clone()))).collect()
    }
}

/// The outcome of a solution on a problem.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// At least one validator has passed the solution, and none has failed it.
    Passed,
    /// No validator has passed or failed the solution. It is still timed and ranked.
    Unchecked,
    /// The solution is wrong, or couldn't be launched or checked.
    Failed,
    /// The solution caused a fault on the device, or crashed the worker.
    Crashed,
    /// A launch didn't end in time.
    TimedOut,
    /// The solution didn't compile.
    BuildError,
    /// The solution doesn't fit this problem or device, and was never launched.
    Skipped,
}

impl Status {
    /// The name in reports, such as `timed-out`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Unchecked => "unchecked",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::TimedOut => "timed-out",
            Self::BuildError => "build-error",
            Self::Skipped => "skipped",
        }
    }

    /// Whether a solution with this status may be timed and win.
    pub fn can_win(self) -> bool {
        matches!(self, Self::Passed | Self::Unchecked)
    }

    /// Whether this status makes the run exit with status 1.
    pub fn is_failure(self) -> bool {
        !self.can_win() && self != Self::Skipped
    }
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One validator's verdict on a solution.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The validator's name.
    pub validator: RString,
    /// `Passed`, `Failed`, `Skipped` or `Unchecked`.
    pub status: Status,
    /// The reason for any status other than `Passed`.
    pub reason: RString,
}

/// The result of one solution on one problem.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The solution.
    pub solution: Solution,
    /// The outcome.
    pub status: Status,
    /// Why the solution didn't pass, or why it isn't ranked. If there are several lines, the first is a complete
    /// summary.
    pub reason: RString,
    /// Each validator's verdict, in the order of the chain.
    pub verdicts: RVec<Verdict>,
    /// The time of one call divided by its [work](Solution::work), in microseconds. Only a ranked solution has one.
    pub time_us: ROption<f64>,
    /// The samples from which the time was computed, in the order in which they were taken.
    pub samples_us: RVec<f64>,
    /// Whether this is the winner. A ranking has exactly one, unless no row has a time.
    pub winner: bool,
    /// Whether the time couldn't be told apart from the winner's. This is false for the winner itself.
    pub tied: bool,
    /// Further values from the host and the validators, such as `gflops`.
    pub values: Values,
}

impl Row {
    /// A row with a status and a reason, but no measurements.
    pub fn new(solution: Solution, status: Status, reason: &str) -> Self {
        Self {
            solution,
            status,
            reason: reason.into(),
            verdicts: RVec::new(),
            time_us: RNone,
            samples_us: RVec::new(),
            winner: false,
            tied: false,
            values: Values::new(),
        }
    }

    /// Compares rows in the order of a [`Ranking`](crate::Ranking). Use it with a stable sort.
    pub fn ranking_order(&self, other: &Self) -> Ordering {
        let time = |row: &Self| row.time_us.unwrap_or(f64::INFINITY);
        other.winner.cmp(&self.winner).then(time(self).total_cmp(&time(other)))
    }
}
