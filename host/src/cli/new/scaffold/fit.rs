//! Matches a function's parameters with those of the reference, which are the problem's tensors, dims and scalars.

use super::candidate::{Candidate, Role, Slot};
use super::names;
use super::types::Type;
use super::usage::Effect;

/// What a parameter is given.
#[derive(Clone, PartialEq)]
pub enum Binding {
    /// What the reference's parameter at this index gets.
    Operand(usize),
    /// A stream or a library's handle.
    Handle(&'static str),
    Default(String),
    /// A null pointer or 0, since the function never uses it.
    Unused,
    Tunable(Vec<i64>),
    /// Scratch memory.
    Buffer,
    /// A number that the user has to give.
    Open,
}

#[derive(Clone)]
pub struct Fit<'a> {
    pub candidate: &'a Candidate<'a>,
    pub bindings: Vec<Binding>,
    /// Whether some parameter was matched only by its position.
    pub is_by_position: bool,
}

/// Why a function can't solve a problem.
pub enum Misfit {
    /// It doesn't have, or doesn't write, this tensor.
    Lacks(String),
    /// It reads this tensor, which the problem doesn't have.
    Needs(String),
}

impl<'a> Fit<'a> {
    /// The reference's own bindings, which define the problem.
    pub fn of_reference(candidate: &'a Candidate<'a>) -> Self {
        let binding = |(index, slot): (usize, &Slot)| {
            let is_setting = match slot.kind {
                Type::Pointer(_) => slot.default.is_some() || (slot.may_be_output() && names::is_scratch(&slot.name)),
                Type::Integer => candidate.role != Role::Native && is_launch_setting(slot),
                Type::Scalar(_) => false,
                _ => true,
            };
            let is_idle = slot.kind.is_pointer() && slot.usage.effect == Effect::Unused;
            if is_setting || is_idle { own_binding(slot) } else { Binding::Operand(index) }
        };
        let mut bindings: Vec<_> = candidate.slots.iter().enumerate().map(binding).collect();
        // A function whose only results have the names of scratch memory still has results.
        let is_result = |(slot, it): (&Slot, &Binding)| slot.may_be_output() && matches!(it, Binding::Operand(_));
        if !candidate.slots.iter().zip(&bindings).any(is_result) {
            for index in (0..bindings.len()).filter(|&index| candidate.slots[index].may_be_output()) {
                bindings[index] = Binding::Operand(index);
            }
        }
        Self { candidate, bindings, is_by_position: false }
    }

    pub fn new(candidate: &'a Candidate<'a>, reference: &Self) -> Result<Self, Misfit> {
        let mut matching = Matching { slots: &candidate.slots, reference, matched: vec![None; candidate.slots.len()] };
        matching.by_name(str::to_owned);
        matching.by_name(names::plain);
        let by_name = matching.matched.clone();
        matching.by_position(|kind| kind.is_pointer());
        matching.by_position(|kind| *kind == Type::Integer);
        matching.by_position(|kind| matches!(kind, Type::Scalar(_)));
        for (index, operand) in reference.operands().filter(|(_, operand)| operand.kind.is_pointer()) {
            let is_written = matches!(operand.usage.effect, Effect::Writes | Effect::Updates);
            let mut own = candidate.slots.iter().zip(&matching.matched).filter(|(_, it)| **it == Some(index));
            if own.next().is_none_or(|(slot, _)| is_written && !slot.may_be_output()) {
                return Err(Misfit::Lacks(operand.name.clone()));
            }
        }
        let mut bindings = Vec::new();
        for (slot, matched) in candidate.slots.iter().zip(&matching.matched) {
            let binding = matched.map_or_else(|| own_binding(slot), Binding::Operand);
            if binding == Binding::Buffer && !slot.may_be_output() {
                return Err(Misfit::Needs(slot.name.clone()));
            }
            bindings.push(binding);
        }
        Ok(Self { candidate, bindings, is_by_position: by_name != matching.matched })
    }

    pub fn slots(&self) -> impl Iterator<Item = (&'a Slot, &Binding)> {
        self.candidate.slots.iter().zip(&self.bindings)
    }

    /// The parameters that get a part of the problem, each with the index of the reference's parameter.
    pub fn operands(&self) -> impl Iterator<Item = (usize, &'a Slot)> {
        self.slots().filter_map(|(slot, it)| if let Binding::Operand(index) = it { Some((*index, slot)) } else { None })
    }

    pub fn slot_of(&self, operand: usize) -> Option<&'a Slot> {
        self.operands().find(|(index, _)| *index == operand).map(|(_, slot)| slot)
    }

    pub fn has_open_number(&self) -> bool {
        self.bindings.contains(&Binding::Open)
    }

    pub fn is(&self, other: &Candidate) -> bool {
        self.candidate.routine.index == other.routine.index
    }
}

/// Whether an integer says how to compute the result, and not what the result is.
fn is_launch_setting(slot: &Slot) -> bool {
    let name = &slot.name;
    slot.is_selector || names::block_sizes(name).is_some() || names::is_grid_size(name) || names::is_scratch(name)
}

/// The binding of a parameter that is no part of the problem.
fn own_binding(slot: &Slot) -> Binding {
    let block_sizes = names::block_sizes(&slot.name).filter(|_| slot.kind == Type::Integer);
    let mut cases: Vec<_> = slot.cases.iter().map(|(value, _)| *value).collect();
    cases.sort_unstable();
    cases.dedup();
    match (&slot.kind, block_sizes, &slot.default) {
        (Type::Handle(word), ..) => Binding::Handle(word),
        _ if slot.usage.effect == Effect::Unused => Binding::Unused,
        _ if slot.is_selector || (block_sizes.is_some() && cases.len() > 1) => Binding::Tunable(cases),
        (_, Some(sizes), _) => Binding::Tunable(sizes.into()),
        (.., Some(default)) => Binding::Default(default.clone()),
        (Type::Pointer(_), ..) => Binding::Buffer,
        _ => Binding::Open,
    }
}

struct Matching<'a> {
    slots: &'a [Slot],
    reference: &'a Fit<'a>,
    /// The operand that each parameter gets.
    matched: Vec<Option<usize>>,
}

impl<'a> Matching<'a> {
    fn open_operands(&self) -> Vec<(usize, &'a Slot)> {
        self.reference.operands().filter(|(index, _)| !self.matched.contains(&Some(*index))).collect()
    }

    fn open_slots(&self) -> Vec<usize> {
        (0..self.slots.len()).filter(|&index| self.matched[index].is_none()).collect()
    }

    fn by_name(&mut self, spelling: fn(&str) -> String) {
        for (index, operand) in self.open_operands() {
            let is_same =
                |slot: &Slot| slot.kind.is_like(&operand.kind) && spelling(&slot.name) == spelling(&operand.name);
            if let Some(own) = self.open_slots().into_iter().find(|&own| is_same(&self.slots[own])) {
                self.matched[own] = Some(index);
            }
        }
    }

    /// Pairs what is left of one class, if there is as much on both sides. An input goes with an input.
    fn by_position(&mut self, is_of_class: fn(&Type) -> bool) {
        let operands: Vec<_> = self.open_operands().into_iter().filter(|(_, it)| is_of_class(&it.kind)).collect();
        let mut open = self.open_slots();
        open.retain(|&own| {
            let slot = &self.slots[own];
            let is_idle = slot.usage.effect == Effect::Unused;
            is_of_class(&slot.kind) && !is_idle && !is_launch_setting(slot)
        });
        if open.len() != operands.len() {
            return;
        }
        for (index, operand) in operands {
            let agrees = |slot: &Slot| {
                let is_unknown = slot.usage.effect == Effect::Unknown || operand.usage.effect == Effect::Unknown;
                slot.kind.is_like(&operand.kind) && (is_unknown || slot.may_be_output() == operand.may_be_output())
            };
            if let Some(position) = open.iter().position(|&own| agrees(&self.slots[own])) {
                self.matched[open.remove(position)] = Some(index);
            }
        }
    }
}
