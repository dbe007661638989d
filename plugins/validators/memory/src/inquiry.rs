//! Tracing the NaNs in an output to the poison that they came from.
//!
//! The batch is repeated with zeros in place of all poison. If as many NaNs are left, they are the kernel's own, and
//! the reference judges them. Otherwise each source is put back alone, and is to blame if NaNs come back with it.

use kernmark_plugin_api::{Batch, Operand, Role};

/// A place that is poisoned, by the index of its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Elements(usize),
    Around(usize),
}

/// The places that hold poison during a batch. The others hold zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Poisoned {
    #[default]
    All,
    Nothing,
    Only(Source),
}

impl Poisoned {
    pub fn covers(self, source: Source) -> bool {
        self == Self::All || self == Self::Only(source)
    }
}

pub struct Inquiry {
    /// The batch in which the NaNs were seen.
    pub batch: Batch,
    nans: u64,
    own_nans: Option<u64>,
    suspects: Vec<Source>,
}

impl Inquiry {
    pub fn new(batch: Batch, nans: u64, operands: &[Operand]) -> Self {
        let is_filled = |operand: &Operand| matches!(operand.role, Role::Output | Role::Workspace);
        let filled = (0..operands.len()).filter(|&index| is_filled(&operands[index])).map(Source::Elements);
        let suspects = filled.chain((0..operands.len()).map(Source::Around)).rev().collect();
        Self { batch, nans, own_nans: None, suspects }
    }

    /// What to poison in the next batch, if the inquiry needs one.
    pub fn next(&mut self) -> Option<Poisoned> {
        match self.own_nans {
            None => {
                // Should that batch end before its launch, there is nothing to go on.
                self.own_nans = Some(self.nans);
                Some(Poisoned::Nothing)
            }
            Some(own) if own < self.nans => self.suspects.pop().map(Poisoned::Only),
            Some(_) => None,
        }
    }

    /// Takes in the NaNs of such a batch, and gives the source to blame once it is known.
    pub fn learn(&mut self, poisoned: Poisoned, nans: u64) -> Option<Source> {
        match poisoned {
            Poisoned::Nothing => self.own_nans = Some(nans),
            Poisoned::Only(source) if self.own_nans.is_some_and(|own| nans > own) => return Some(source),
            _ => {}
        }
        None
    }
}

impl Source {
    pub fn fault(self, operands: &[Operand]) -> String {
        match self {
            Self::Elements(index) if operands[index].role == Role::Workspace => {
                "reads workspace that it never wrote; if it needs zeros there, set `zero_workspace = true`".into()
            }
            Self::Elements(index) if operands[index].data_type.is_float8() => format!(
                "leaves elements of {} unwritten, or uses what they held before the launch",
                operands[index].name
            ),
            Self::Elements(index) => format!(
                "needs a zeroed output: it uses what {} held before the launch; write it first, or make it `read-write`",
                operands[index].name
            ),
            Self::Around(index) => {
                format!("reads outside {}: the NaN that lies around it reaches the output", operands[index].name)
            }
        }
    }
}
