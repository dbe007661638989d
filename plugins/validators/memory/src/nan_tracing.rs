//! Tracing the NaNs in an output to the poison that they came from.
//!
//! The batch is repeated with zeros in place of all poison. If as many NaNs are left, the kernel made them itself, and
//! they are left to the `reference` validator. Otherwise the poison is put back at one site at a time. The site with
//! which the NaNs come back is their cause.

use kernmark_plugin_api::{Batch, Operand, Role};

/// A part of memory that holds poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoisonSite {
    /// The elements of the operand with this index.
    Elements(usize),
    /// The guard bands and gaps of the operand with this index.
    Around(usize),
}

/// The sites that hold poison during a batch. The other sites hold zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Poisoned {
    #[default]
    All,
    Nothing,
    Only(PoisonSite),
}

impl Poisoned {
    pub fn covers(self, site: PoisonSite) -> bool {
        self == Self::All || self == Self::Only(site)
    }
}

/// The state of one search for the cause of NaNs.
pub struct NanTrace {
    /// The batch in which the NaNs were seen.
    pub batch: Batch,
    /// The number of NaNs in that batch.
    nans: u64,
    /// The number of NaNs without any poison. `None` before the first repeat.
    own_nans: Option<u64>,
    /// The last site is tried first.
    untried_sites: Vec<PoisonSite>,
}

impl NanTrace {
    pub fn new(batch: Batch, nans: u64, operands: &[Operand]) -> Self {
        let is_filled = |operand: &Operand| matches!(operand.role, Role::Output | Role::Workspace);
        let filled = (0..operands.len()).filter(|&index| is_filled(&operands[index])).map(PoisonSite::Elements);
        let untried_sites = filled.chain((0..operands.len()).map(PoisonSite::Around)).rev().collect();
        Self { batch, nans, own_nans: None, untried_sites }
    }

    /// What to poison in the next batch, or `None` if the search is over.
    pub fn next_batch(&mut self) -> Option<Poisoned> {
        match self.own_nans {
            None => {
                // If that batch ends before its launch, this value ends the search.
                self.own_nans = Some(self.nans);
                Some(Poisoned::Nothing)
            }
            Some(own) if own < self.nans => self.untried_sites.pop().map(Poisoned::Only),
            Some(_) => None,
        }
    }

    /// Records the NaNs of a repeated batch. Returns the site that causes them, once it is known.
    pub fn record(&mut self, poisoned: Poisoned, nans: u64) -> Option<PoisonSite> {
        match poisoned {
            Poisoned::Nothing => self.own_nans = Some(nans),
            Poisoned::Only(site) if self.own_nans.is_some_and(|own| nans > own) => return Some(site),
            _ => {}
        }
        None
    }
}

impl PoisonSite {
    /// The mistake of a solution whose output depends on this site.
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
