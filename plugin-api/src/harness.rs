use abi_stable::std_types::RVec;

use crate::abi::HarnessObject;
use crate::{Inputs, Operand, Result};

/// The current problem's masks, scores and checker. Get it from [`Setup::harness`](crate::Setup::harness).
///
/// If the problem has a reference, call [`Trial::reference`](crate::Trial::reference) on the same inputs first. The
/// operands are valid as long as that call's result. Such a problem's reference is always in one piece.
#[derive(Clone)]
pub struct Harness(pub(crate) HarnessObject);

impl Harness {
    /// An output's [mask](crate::Problem::mask): bytes with the output's layout, which are 0 for the defined elements.
    pub fn mask(&self, inputs: Inputs, output: &str) -> Option<Operand> {
        self.0.mask(inputs, output.into()).into_option()
    }

    /// One of the reference's outputs by its name, such as the [scores](crate::Ties::scores) of ties.
    pub fn reference_output(&self, inputs: Inputs, name: &str) -> Option<Operand> {
        self.0.reference_output(inputs, name.into()).into_option()
    }

    /// Runs the problem's [checker](crate::Problem::has_checker) on copies of `outputs`, which must be all of the
    /// problem's outputs. For each of them, returns the rising offsets of the elements that the checker rejects.
    pub fn check(&self, inputs: Inputs, outputs: &[Operand]) -> Result<Vec<Vec<u64>>> {
        let rejected = self.0.check(inputs, outputs.into()).into_result()?;
        Ok(rejected.into_iter().map(RVec::into_vec).collect())
    }
}
