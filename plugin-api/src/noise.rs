use std::ops::Range;

use abi_stable::StableAbi;
use abi_stable::std_types::{ROption, RVec};

use crate::abi::NoiseObject;
use crate::{DataType, Inputs, Operand, Result};

/// Errors like those of rounding to a type, but `gain` times as large.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq)]
pub struct Rounding {
    /// The type.
    pub data_type: DataType,
    /// The factor on its unit roundoff.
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
    /// Of products, quotients and functions.
    pub arithmetic: Rounding,
    /// Of additions. A sum errs as if its terms were added one after another, in whatever order the reference adds them.
    pub sums: Rounding,
    /// Of the values that are computed from narrow inputs, other than running sums and the state of a recurrence.
    pub intermediates: ROption<Rounding>,
    /// Whether every floating-point input counts as narrow, and not only those of 16 bits or fewer.
    pub narrows_every_input: bool,
    /// Whether results overflow and underflow as they do in these types.
    pub limits_range: bool,
}

/// One output of a noisy run. Its operands have the same layout, and the [widened](DataType::widened) type.
#[repr(C)]
#[derive(StableAbi, Clone, Debug)]
pub struct NoisyOutput {
    /// What the reference wrote with noise.
    pub noisy: Operand,
    /// What it wrote without.
    pub expected: Operand,
}

/// Runs the reference of the problem at hand again, with rounding noise. How far an element moves shows how far that
/// of a right solution may be off.
#[derive(Clone)]
pub struct NoisyReference(pub(crate) NoiseObject);

impl NoisyReference {
    /// Makes the runs with these numbers, on any set of inputs, or as many of the first as the host makes at once. The
    /// solution's tensors stay as they are. The outputs are valid until the next call, or until the reference is asked for.
    ///
    /// It is empty if there can be no such run: the reference is a binary or a file, its source doesn't compile with
    /// noise, it strays from its tensors on these inputs, or it comes in pieces. A lack of memory is an error.
    pub fn run(&self, inputs: Inputs, noise: &Noise, numbers: Range<u32>) -> Result<Vec<Vec<NoisyOutput>>> {
        let runs = self.0.run(inputs, noise, numbers.start, numbers.len() as u32).into_result()?;
        Ok(runs.into_iter().map(RVec::into_vec).collect())
    }
}
