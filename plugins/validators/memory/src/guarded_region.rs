//! An operand with its guard bands, as the kernels of `memory.cu` see it, and what they find there.

use bytemuck::{Pod, Zeroable, bytes_of};
use kernmark_inspect::{Inspector, Occurrences, Walk, Words, counted, element_name};
use kernmark_plugin_api::{Device, Operand, Result, Role};

use crate::patterns;

/// The largest guard band on each side. A small workspace may lie in a large allocation.
const MAX_BAND_BYTES: u64 = 1 << 20;

/// What the `survey` kernel does with an operand's elements. Mirrors the enum in `memory.cu`.
enum ElementCheck {
    Nothing,
    Digest,
    Nans,
}

/// Mirrors the struct in `memory.cu`, which explains the fields.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GuardedRegion {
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
    element_check: u64,
}

/// What the `survey` kernel found in one region. Mirrors `Survey` in `memory.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Survey {
    before: Occurrences,
    after: Occurrences,
    gaps: Occurrences,
    unwritten: Occurrences,
    pub nans: u64,
    pub digest: u64,
}

pub fn inspector(device: Device) -> Inspector {
    Inspector::new(device, "memory.cu", include_str!("memory.cu"), &["guard", "poison", "poison_shared", "survey"])
}

impl GuardedRegion {
    /// `guard` is the pattern for the bands and gaps.
    pub fn new(operand: &Operand, guard: u64) -> Self {
        let words = Words::of(operand);
        let span = operand.span();
        let data_type = operand.data_type;
        let band = |from: u64, to: u64| to.saturating_sub(from).min(MAX_BAND_BYTES) / words.bytes;
        let element_check = match operand.role {
            Role::Input => ElementCheck::Digest,
            Role::Output | Role::InOut if data_type.is_float() => ElementCheck::Nans,
            _ => ElementCheck::Nothing,
        };
        let counts_nans = matches!(element_check, ElementCheck::Nans);
        Self {
            words,
            element_bytes: data_type.bytes(),
            before: band(operand.allocation.address, span.address),
            extent: span.bytes / words.bytes,
            after: band(span.end(), operand.allocation.end()),
            guard,
            poison: 0,
            signs: if counts_nans { patterns::signs(data_type) } else { 0 },
            carries: if counts_nans { patterns::carries(data_type) } else { 0 },
            is_fnuz: data_type.is_fnuz().into(),
            element_check: element_check as u64,
        }
    }

    /// The length of a kernel's longest loop over this region.
    fn items(&self, with_elements: bool) -> u64 {
        let has_gaps = self.extent > self.words.walk.count;
        (self.before + self.after).max(if with_elements || has_gaps { self.extent } else { 0 })
    }

    /// Fills the bands and gaps with the guard.
    pub fn write_guards(&self, inspector: &mut Inspector) -> Result<()> {
        inspector.launch("guard", self.items(false), &[bytes_of(self)])
    }

    /// Fills the elements with a pattern.
    pub fn poison(&mut self, inspector: &mut Inspector, pattern: u64) -> Result<()> {
        self.poison = pattern;
        inspector.launch("poison", self.words.walk.count, &[bytes_of(&self.words), bytes_of(&pattern)])
    }
}

/// Examines every region, with one read from the device for them all.
pub fn survey(inspector: &mut Inspector, regions: &[GuardedRegion]) -> Result<Vec<Survey>> {
    let findings = inspector.tallies(regions.len())?;
    for (index, region) in regions.iter().enumerate() {
        let items = region.items(region.element_check != ElementCheck::Nothing as u64);
        inspector.launch("survey", items, &[bytes_of(region), bytes_of(&findings.address(index))])?;
    }
    inspector.read(findings)
}

impl Survey {
    /// One message for each fault.
    pub fn faults(&self, operand: &Operand) -> Vec<String> {
        let name = &operand.name;
        let noun = if operand.role == Role::Workspace { "byte" } else { "element" };
        let mut faults = Vec::new();
        for (band, side) in [(self.before, "before the start"), (self.after, "past the end")] {
            if band.any() {
                let count = counted(band.count, noun);
                let reach = counted(band.last, noun);
                faults.push(format!("writes {side} of {name}: {count}, up to {reach} away"));
            }
        }
        if self.gaps.any() {
            let count = counted(self.gaps.count, noun);
            let offset = self.gaps.first();
            let strides = &operand.layout.strides;
            faults.push(format!(
                "writes in the gaps of {name}: {count}, the first at offset {offset} with strides {strides:?}"
            ));
        }
        if self.unwritten.any() {
            let count = self.unwritten.count;
            let all = Walk::of(&operand.layout).count;
            let first = element_name(operand, self.unwritten.first());
            let last = element_name(operand, self.unwritten.last);
            faults.push(match count {
                _ if count == all => format!("leaves all of {name} unwritten"),
                1 => format!("leaves {first} unwritten"),
                _ => format!("leaves {count} of the {all} elements of {name} unwritten, from {first} to {last}"),
            });
        }
        faults
    }
}
