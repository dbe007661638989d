//! Inputs that differ from those of every batch, even where they come from files.

use kernmark_plugin_api::{Access, Contents, Inputs, Problem, Tensor};

use super::inputs::{Fill, is_fixed};

/// The number of the first decoy among the drawn inputs. No validator is likely to ask for these.
const FIRST: u32 = (1 << 31) - 4;
const FACTOR: f64 = 0.75;

/// Each draws the random tensors anew. The fixed ones are less like valid inputs from one decoy to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Decoy {
    /// They stay as they are.
    Redrawn,
    /// Their floating-point numbers shrink a little.
    Shrunk,
    /// Their floating-point numbers are random. Their integers shrink, but keep their order and don't become 0.
    Scrambled,
    Zeros,
}

impl Decoy {
    const ALL: [Self; 4] = [Self::Redrawn, Self::Shrunk, Self::Scrambled, Self::Zeros];

    pub fn of(inputs: Inputs) -> Option<Self> {
        Self::ALL.into_iter().find(|decoy| decoy.inputs() == inputs)
    }

    pub fn inputs(self) -> Inputs {
        Inputs::Drawn(FIRST + self as u32)
    }

    /// Those that are meant for one of a problem's inputs.
    pub fn suiting(problem: &Problem) -> Vec<Self> {
        let inputs = || problem.tensors().filter(|tensor| tensor.access != Access::Write);
        let suits = |&decoy: &Self| inputs().any(|tensor| is_fixed(tensor) == (decoy != Self::Redrawn));
        Self::ALL.into_iter().filter(suits).collect()
    }

    /// What it puts in a fixed tensor. `fill` gives a tensor's own contents.
    pub fn of_fixed(self, tensor: &Tensor, fill: impl Fn(&Tensor) -> Fill) -> Fill {
        match (self, tensor.data_type.is_float()) {
            (Self::Redrawn, _) | (Self::Shrunk, false) => fill(tensor),
            (Self::Shrunk, true) | (Self::Scrambled, false) => fill(tensor).scaled(FACTOR),
            (Self::Scrambled, true) => fill(&Tensor { contents: Contents::Any, ..tensor.clone() }),
            (Self::Zeros, _) => fill(tensor).scaled(0.0),
        }
    }
}
