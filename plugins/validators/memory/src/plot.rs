//! An operand with its surroundings, as the kernels of `memory.cu` see it, and what they find there.

use bytemuck::{Pod, Zeroable, bytes_of};
use kernmark_inspect::{Inspector, Sightings, Walk, Words, counted, element_name};
use kernmark_plugin_api::{Device, Operand, Result, Role};

use crate::patterns;

/// The most that is guarded on each side. A small workspace may lie in a large allocation.
const MAX_BAND_BYTES: u64 = 1 << 20;

/// What a survey does with the elements: `Look`.
enum Look {
    Nothing,
    Digest,
    Nans,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Plot {
    pub words: Words,
    element_bytes: u64,
    before: u64,
    extent: u64,
    after: u64,
    guard: u64,
    poison: u64,
    signs: u64,
    carries: u64,
    is_fnuz: u64,
    look: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Findings {
    before: Sightings,
    after: Sightings,
    gaps: Sightings,
    unwritten: Sightings,
    pub nans: u64,
    pub digest: u64,
}

pub fn inspector(device: Device) -> Inspector {
    Inspector::new(device, "memory.cu", include_str!("memory.cu"), &["guard", "poison", "poison_shared", "survey"])
}

impl Plot {
    pub fn new(operand: &Operand, guard: u64) -> Self {
        let (words, span, data_type) = (Words::of(operand), operand.span(), operand.data_type);
        let band = |from: u64, to: u64| to.saturating_sub(from).min(MAX_BAND_BYTES) / words.bytes;
        let (look, signs, carries) = match operand.role {
            Role::Input => (Look::Digest, 0, 0),
            Role::Output | Role::InOut if data_type.is_float() => {
                (Look::Nans, patterns::signs(data_type), patterns::carries(data_type))
            }
            _ => (Look::Nothing, 0, 0),
        };
        Self {
            words,
            element_bytes: data_type.bytes(),
            before: band(operand.allocation.address, span.address),
            extent: span.bytes / words.bytes,
            after: band(span.end(), operand.allocation.end()),
            guard,
            poison: 0,
            signs,
            carries,
            is_fnuz: data_type.is_fnuz().into(),
            look: look as u64,
        }
    }

    fn items(&self, elements_too: bool) -> u64 {
        let has_gaps = self.extent > self.words.walk.count;
        (self.before + self.after).max(if elements_too || has_gaps { self.extent } else { 0 })
    }

    /// Fills the bands and gaps with the guard.
    pub fn guard(&self, inspector: &mut Inspector) -> Result<()> {
        inspector.launch("guard", self.items(false), &[bytes_of(self)])
    }

    /// Fills the elements with a pattern.
    pub fn poison(&mut self, inspector: &mut Inspector, pattern: u64) -> Result<()> {
        self.poison = pattern;
        inspector.launch("poison", self.words.walk.count, &[bytes_of(&self.words), bytes_of(&pattern)])
    }
}

/// Looks at every plot, with one read for them all.
pub fn survey(inspector: &mut Inspector, plots: &[Plot]) -> Result<Vec<Findings>> {
    let findings = inspector.tallies(plots.len())?;
    for (index, plot) in plots.iter().enumerate() {
        let items = plot.items(plot.look != Look::Nothing as u64);
        inspector.launch("survey", items, &[bytes_of(plot), bytes_of(&findings.address(index))])?;
    }
    inspector.read(findings)
}

impl Findings {
    /// A line for each fault.
    pub fn faults(&self, operand: &Operand) -> Vec<String> {
        let name = &operand.name;
        let noun = if operand.role == Role::Workspace { "byte" } else { "element" };
        let mut faults = Vec::new();
        for (band, side) in [(self.before, "before the start"), (self.after, "past the end")] {
            if band.any() {
                let (count, reach) = (counted(band.count, noun), counted(band.last, noun));
                faults.push(format!("writes {side} of {name}: {count}, up to {reach} away"));
            }
        }
        if self.gaps.any() {
            let (count, offset) = (counted(self.gaps.count, noun), self.gaps.first());
            let strides = &operand.layout.strides;
            faults.push(format!(
                "writes in the gaps of {name}: {count}, the first at offset {offset} with strides {strides:?}"
            ));
        }
        if self.unwritten.any() {
            let (count, all) = (self.unwritten.count, Walk::of(&operand.layout).count);
            let [first, last] =
                [self.unwritten.first(), self.unwritten.last].map(|offset| element_name(operand, offset));
            faults.push(match count {
                _ if count == all => format!("leaves all of {name} unwritten"),
                1 => format!("leaves {first} unwritten"),
                _ => format!("leaves {count} of the {all} elements of {name} unwritten, from {first} to {last}"),
            });
        }
        faults
    }
}
