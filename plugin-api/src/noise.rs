use std::ops::Range;

use abi_stable::StableAbi;
use abi_stable::std_types::{ROption, RVec};

use crate::abi::NoiseObject;
use crate::{DataType, Inputs, Operand, Result};

/// Random errors like those of rounding to a type, but `gain` times as large.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq)]
pub struct Rounding {
    /// The type whose rounding is imitated.
    pub data_type: DataType,
    /// The factor on the type's [unit roundoff](DataType::unit_roundoff).
    pub gain: f64,
}

impl Rounding {
    /// The smallest [amplitude](Self::amplitude) that every host can inject.
    pub const FINEST: f64 = 1.0 / (1 << 30) as f64;

    /// The largest relative error.
    pub fn amplitude(self) -> f64 {
        self.gain * self.data_type.unit_roundoff()
    }
}

/// The rounding errors to inject into one run of the reference.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq)]
pub struct Noise {
    /// The errors of products, quotients and functions.
    pub arithmetic: Rounding,
    /// The errors of additions. A sum errs as if its terms were added one after another, in whatever order the
    /// reference adds them.
    pub sums: Rounding,
    /// The errors of values that are computed from narrow inputs, except running sums and the state of a recurrence.
    pub intermediates: ROption<Rounding>,
    /// Whether every floating-point input counts as narrow, and not only those of 16 bits or fewer.
    pub narrows_every_input: bool,
    /// Whether results overflow and underflow as they do in these types.
    pub limits_range: bool,
}

/// One output of a noisy run. Both operands have the same layout and the [widened](DataType::widened) type.
#[repr(C)]
#[derive(StableAbi, Clone, Debug)]
pub struct NoisyOutput {
    /// What the reference wrote with noise.
    pub noisy: Operand,
    /// What the reference wrote without noise.
    pub expected: Operand,
}

/// Runs the current problem's reference again, with rounding noise. Get it from
/// [`Setup::noisy_reference`](crate::Setup::noisy_reference).
///
/// The distance by which noise moves an element shows how far a correct solution may be off in that element.
#[derive(Clone)]
pub struct NoisyReference(pub(crate) NoiseObject);

impl NoisyReference {
    /// Makes the runs with these numbers on any set of inputs, and returns the outputs of each run.
    ///
    /// The host may make only the first few of the runs; call again for the rest. The solution's tensors aren't
    /// changed. The outputs are valid until the next call of this method or of
    /// [`Trial::reference`](crate::Trial::reference).
    ///
    /// The result is empty if no noisy run is possible: the reference is a binary or a data file, doesn't compile with
    /// noise, accesses memory outside its tensors on these inputs, or is computed in pieces. A lack of memory is an
    /// error.
    pub fn run(&self, inputs: Inputs, noise: &Noise, numbers: Range<u32>) -> Result<Vec<Vec<NoisyOutput>>> {
        let runs = self.0.run(inputs, noise, numbers.start, numbers.len() as u32).into_result()?;
        Ok(runs.into_iter().map(RVec::into_vec).collect())
    }
}
