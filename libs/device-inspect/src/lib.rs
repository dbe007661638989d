//! What the stock validators share for looking at device memory.
//!
//! Their kernels count what they find into tallies, in which all zeros means that nothing was found.

mod elements;
mod inspector;
mod poison;
mod walk;

use bytemuck::{Pod, Zeroable};
use kernmark_plugin_api::{Draw, Inputs, Operand, Placement, Role, Trial};

pub use elements::{in_logical_order, read_span};
pub use inspector::{Inspector, Tallies};
pub use poison::{huge, stale};
pub use walk::{Walk, Words};

/// How often and where something was found: `Sightings` of `inspect.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Sightings {
    pub count: u64,
    first_inverted: u64,
    pub last: u64,
}

impl Sightings {
    pub fn new(count: u64, first: u64, last: u64) -> Self {
        Self { count, first_inverted: !first, last }
    }

    pub fn any(self) -> bool {
        self.count > 0
    }

    pub fn first(self) -> u64 {
        !self.first_inverted
    }

    /// The same sightings, with their places renumbered in the same order.
    #[must_use]
    pub fn map(self, place: impl Fn(u64) -> u64) -> Self {
        if self.any() { Self::new(self.count, place(self.first()), place(self.last)) } else { self }
    }

    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self::new(self.count + other.count, self.first().min(other.first()), self.last.max(other.last))
    }
}

/// Whether this is one of the problem's results.
pub fn is_output(operand: &Operand) -> bool {
    matches!(operand.role, Role::Output | Role::InOut)
}

/// The problem's results, in order.
pub fn outputs<'a>(trial: &Trial<'a>) -> impl Iterator<Item = &'a Operand> + use<'a> {
    trial.operands().iter().filter(|operand| is_output(operand))
}

/// Whether the batch at hand is the timer's.
pub fn is_timed(trial: &Trial) -> bool {
    trial.counts().syncs > 0
}

/// An element's name in a reason, such as `y[3, 17]`.
pub fn element_name(operand: &Operand, offset: u64) -> String {
    let coordinates: Vec<_> = operand.layout.coordinates(offset).iter().map(u64::to_string).collect();
    format!("{}[{}]", operand.name, coordinates.join(", "))
}

/// `1 element`, `2 elements`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What sets the batch at hand apart from a solution's first, to follow a fault's name. Empty if nothing does.
pub fn occasion(trial: &Trial) -> String {
    if let Some(draw) = Draw::of(trial.batch().inputs) {
        return format!(" (on the {} draw of inputs)", draw.name());
    }
    let occasion = match (trial.batch().inputs, trial.batch().placement) {
        _ if is_timed(trial) => " (on a timed launch, after it passed its first checks)",
        (Inputs::Sparse(_), _) => " (on sparse inputs)",
        (Inputs::SmallIntegers, _) => " (on small integers, whose sums are exact)",
        (_, Placement::Front) => " (with each tensor right after an unmapped page)",
        (_, Placement::Back) => " (with each tensor right before an unmapped page)",
        (Inputs::Drawn(0), Placement::Padded) => "",
        (Inputs::Drawn(_), Placement::Padded) => " (on another draw of inputs)",
    };
    occasion.into()
}
