//! Inputs that differ from those of every batch, even where they come from files. They show whether a solution's output
//! depends on its inputs.

use kernmark_plugin_api::{Access, Contents, Inputs, Problem, Tensor};

use super::{Fill, is_fixed};

/// The number of the first perturbation among the drawn inputs. No validator is likely to ask for these numbers.
const FIRST_DRAW: u32 = (1 << 31) - 4;
const SHRINK_FACTOR: f64 = 0.75;

/// Each perturbation draws the random tensors anew. The fixed tensors get less like valid inputs from one to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Perturbation {
    /// The fixed tensors stay as they are.
    Redrawn,
    /// Fixed floating-point numbers shrink a little.
    Shrunk,
    /// Fixed floating-point numbers become random. Fixed integers shrink, but keep their order and don't become 0.
    Scrambled,
    Zeros,
}

impl Perturbation {
    const ALL: [Self; 4] = [Self::Redrawn, Self::Shrunk, Self::Scrambled, Self::Zeros];

    pub fn of(inputs: Inputs) -> Option<Self> {
        Self::ALL.into_iter().find(|perturbation| perturbation.inputs() == inputs)
    }

    pub fn inputs(self) -> Inputs {
        Inputs::Drawn(FIRST_DRAW + self as u32)
    }

    /// The perturbations that suit a problem: the first if it has a random input, and the others if it has a fixed one.
    pub fn all_for(problem: &Problem) -> Vec<Self> {
        let inputs: Vec<_> = problem.tensors().filter(|tensor| tensor.access != Access::Write).collect();
        let mut perturbations = Vec::new();
        if inputs.iter().any(|tensor| !is_fixed(problem, tensor)) {
            perturbations.push(Self::Redrawn);
        }
        if inputs.iter().any(|tensor| is_fixed(problem, tensor)) {
            perturbations.extend([Self::Shrunk, Self::Scrambled, Self::Zeros]);
        }
        perturbations
    }

    /// The perturbed contents of a fixed tensor. `fill` gives a tensor's ordinary contents.
    pub fn apply_to_fixed(self, tensor: &Tensor, fill: impl Fn(&Tensor) -> Fill) -> Fill {
        let is_float = tensor.data_type.is_float();
        match self {
            Self::Shrunk if is_float => fill(tensor).scaled(SHRINK_FACTOR),
            Self::Redrawn | Self::Shrunk => fill(tensor),
            Self::Scrambled if is_float => fill(&Tensor { contents: Contents::Any, ..tensor.clone() }),
            Self::Scrambled => fill(tensor).scaled(SHRINK_FACTOR),
            Self::Zeros => fill(tensor).scaled(0.0),
        }
    }
}
