//! Shared code with which the stock validators examine device memory.
//!
//! A validator's kernels count what they find in records called tallies. A tally of all zeros means that nothing was
//! found.

mod elements;
mod inspector;
mod poison;
mod walk;

use bytemuck::{Pod, Zeroable};
use kernmark_plugin_api::{Access, Draw, Inputs, Operand, Placement, Problem, Role, Tensor, Trial};

pub use elements::{in_logical_order, read_span};
pub use inspector::{Inspector, Tallies, with_header};
pub use poison::{huge, stale};
pub use walk::{Walk, Words};

/// How often a kernel found something, and the first and last position. Mirrors `Occurrences` in `inspect.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Occurrences {
    pub count: u64,
    /// Stored inverted, so that a zeroed record is empty and the kernels only need an atomic maximum.
    first_inverted: u64,
    pub last: u64,
}

impl Occurrences {
    pub fn new(count: u64, first: u64, last: u64) -> Self {
        Self { count, first_inverted: !first, last }
    }

    pub fn any(self) -> bool {
        self.count > 0
    }

    pub fn first(self) -> u64 {
        !self.first_inverted
    }

    /// Renumbers the positions with a function that keeps their order.
    #[must_use]
    pub fn map(self, place: impl Fn(u64) -> u64) -> Self {
        if self.any() { Self::new(self.count, place(self.first()), place(self.last)) } else { self }
    }

    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self::new(self.count + other.count, self.first().min(other.first()), self.last.max(other.last))
    }
}

/// The operands that the solution writes as its results, in order.
pub fn outputs<'a>(trial: &Trial<'a>) -> impl Iterator<Item = &'a Operand> + use<'a> {
    trial.operands().iter().filter(|operand| matches!(operand.role, Role::Output | Role::InOut))
}

/// The operands that the solution updates in place, in order.
pub fn in_place_operands<'a>(trial: &Trial<'a>) -> impl Iterator<Item = &'a Operand> + use<'a> {
    trial.operands().iter().filter(|operand| operand.role == Role::InOut)
}

/// The tensors that a solution reads, including those that it updates in place.
pub fn input_tensors(problem: &Problem) -> impl Iterator<Item = &Tensor> {
    problem.tensors().filter(|tensor| tensor.access != Access::Write)
}

/// Whether the current batch is timed.
pub fn is_timed(trial: &Trial) -> bool {
    trial.counts().syncs > 0
}

/// An element's name for a message, such as `y[3, 17]`.
pub fn element_name(operand: &Operand, offset: u64) -> String {
    let coordinates: Vec<_> = operand.layout.coordinates(offset).iter().map(u64::to_string).collect();
    format!("{}[{}]", operand.name, coordinates.join(", "))
}

/// A count with its noun, such as `1 element` or `2 elements`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A suffix for a failure's message that says how the current batch differs from the solution's first batch. It is
/// empty if they don't differ.
pub fn batch_note(trial: &Trial) -> String {
    if let Some(draw) = Draw::of(trial.batch().inputs) {
        return format!(" (on the {} draw of inputs)", draw.name());
    }
    let note = match (trial.batch().inputs, trial.batch().placement) {
        _ if is_timed(trial) => " (on a timed launch, after it passed its first checks)",
        (Inputs::Sparse(_), _) => " (on sparse inputs)",
        (Inputs::SmallIntegers, _) => " (on small integers, whose sums are exact)",
        (_, Placement::Front) => " (with each tensor right after an unmapped page)",
        (_, Placement::Back) => " (with each tensor right before an unmapped page)",
        (Inputs::Drawn(0), Placement::Padded) => "",
        (Inputs::Drawn(_), Placement::Padded) => " (on another draw of inputs)",
    };
    note.into()
}
