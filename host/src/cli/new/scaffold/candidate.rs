//! Finds the launchers, the kernels that no launcher launches, and the host functions that may be a reference.

use std::ops::Range;

use super::arithmetic::integer;
use super::code::{Call, Code};
use super::names;
use super::program::{Program, Routine};
use super::types::{Element, Type, points_to_const};
use super::usage::{Analysis, Effect, Length, Usage};
use crate::compile::syntax::{Parameter, number_literal};

/// A parameter that is only compared with numbers below this chooses among kernels. A larger number is a size.
const MAX_CASE: i64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A plain host function.
    Native,
    Launcher,
    Kernel,
}

pub struct Candidate<'a> {
    pub routine: &'a Routine<'a>,
    pub role: Role,
    pub slots: Vec<Slot>,
    /// The words that may name its operation: its own, and those of its kernels.
    pub words: Vec<String>,
}

/// A parameter, with what is known of it.
pub struct Slot {
    pub name: String,
    pub kind: Type,
    pub usage: Usage,
    /// Its default argument, if that is a literal.
    pub default: Option<String>,
    /// The numbers that it is compared with, each with the tokens of its branch.
    pub cases: Vec<(i64, Range<usize>)>,
    /// Whether it chooses among kernels.
    pub is_selector: bool,
}

/// A function that isn't in the kernel file, with the reason.
pub type Omission<'a> = (&'a Routine<'a>, String);

pub fn find<'a>(program: &'a Program<'a>) -> (Vec<Candidate<'a>>, Vec<Omission<'a>>) {
    let analysis = Analysis::new(program);
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut omissions = Vec::new();
    let mut is_launched = vec![false; program.routines.len()];
    for role in [Role::Launcher, Role::Kernel, Role::Native] {
        for routine in &program.routines {
            let has_role = match role {
                Role::Launcher => program.launches(routine),
                Role::Kernel => routine.is_kernel() && !is_launched[routine.index],
                Role::Native => is_native_reference(routine, program, &candidates),
            };
            if !has_role || routine.name() == "main" || routine.function.parameters.is_empty() {
                continue;
            }
            let candidate = Candidate::new(routine, role, program, &analysis);
            if let Some(reason) = candidate.obstacle(program) {
                omissions.push((routine, reason));
                continue;
            }
            for reached in program.reached_from(routine) {
                is_launched[reached.index] |= role == Role::Launcher;
            }
            candidates.push(candidate);
        }
    }
    (candidates, omissions)
}

/// Whether a function is named as a reference, or as the start of a solution's name, as `saxpy` is of `saxpy_gpu`.
fn is_native_reference(routine: &Routine, program: &Program, solutions: &[Candidate]) -> bool {
    let name = routine.name();
    let is_stem = || solutions.iter().any(|it| it.role != Role::Native && it.routine.name().starts_with(name));
    let is_named = (names::is_host_reference(name) || is_stem()) && !names::is_test_helper(name);
    let has_pointer = routine
        .function
        .parameters
        .iter()
        .any(|parameter| Type::of(&parameter.type_name, &routine.function, program).is_pointer());
    is_named
        && has_pointer
        && routine.is_on_host()
        && !routine.has_specifier("__device__")
        && !program.launches(routine)
}

impl<'a> Candidate<'a> {
    fn new(routine: &'a Routine<'a>, role: Role, program: &Program, analysis: &Analysis) -> Self {
        let slots = (0..routine.function.parameters.len()).map(|index| Slot::new(routine, index, program, analysis));
        let named = program.reached_from(routine).into_iter().filter(|it| it.index == routine.index || it.is_kernel());
        let words = named.flat_map(|it| names::operation_words(&it.qualified_name())).collect();
        Self { routine, role, slots: slots.collect(), words }
    }

    /// Why no kernel file can be written for it.
    fn obstacle(&self, program: &Program) -> Option<String> {
        let Routine { function, body, .. } = self.routine;
        let is_element =
            |name: &String| self.slots.iter().any(|it| it.kind == Type::Pointer(Element::Template(name.clone())));
        let is_unknown = |slot: &Slot| match &slot.kind {
            Type::Scalar(Element::Template(name)) => !is_element(name),
            kind => *kind == Type::Other,
        };
        if let Some((slot, parameter)) = self.slots.iter().zip(&function.parameters).find(|(slot, _)| is_unknown(slot))
        {
            let type_name = parameter.type_name.replace(" :: ", "::");
            return Some(format!("`{}` is of type `{type_name}`, so its table has to be written by hand", slot.name));
        }
        let is_deduced = |parameter: &Parameter| {
            let is_type = |name| is_element(name) || (is_type_parameter(parameter) && names::is_index_type(name));
            let is_number =
                matches!(Type::of(&parameter.type_name, function, program), Type::Integer | Type::Scalar(_));
            parameter.default.is_some() || parameter.name.as_ref().is_some_and(|name| is_number || is_type(name))
        };
        let reason = if !function.template_parameters.iter().all(is_deduced) {
            "its template arguments have to be written by hand"
        } else if function.specifiers.last().is_some_and(|last| last == "::") {
            "it is a member of a class"
        } else if self.role == Role::Launcher && self.copies_from_the_host() {
            "it takes the host's memory"
        } else if !self.slots.iter().any(Slot::may_be_output) {
            "it writes no result through a pointer"
        } else if body.iter().any(|token| ["cudaEventElapsedTime", "hipEventElapsedTime", "chrono"].contains(token)) {
            "it measures times itself"
        } else {
            return None;
        };
        Some(reason.into())
    }

    fn copies_from_the_host(&self) -> bool {
        let is_parameter = |argument: Option<&&[&str]>| {
            self.slots.iter().any(|slot| slot.kind.is_pointer() && argument.is_some_and(|it| it.at(0) == slot.name))
        };
        Call::all(&self.routine.body).iter().any(|call| {
            let direction = call.arguments.get(3).map_or("", |argument| argument.at(0));
            (direction.ends_with("HostToDevice") && is_parameter(call.arguments.get(1)))
                || (direction.ends_with("DeviceToHost") && is_parameter(call.arguments.first()))
        })
    }

    pub fn selector(&self) -> Option<usize> {
        self.slots.iter().position(|slot| slot.is_selector)
    }
}

pub fn is_type_parameter(parameter: &Parameter) -> bool {
    matches!(parameter.type_name.as_str(), "typename" | "class")
}

impl Slot {
    fn new(routine: &Routine, index: usize, program: &Program, analysis: &Analysis) -> Self {
        let parameter = &routine.function.parameters[index];
        let name = parameter.name.clone().unwrap_or(format!("unnamed{index}"));
        let kind = Type::of(&parameter.type_name, &routine.function, program);
        let places = routine.body.places_of(&name);
        let mut usage = Usage { effect: Effect::Reads, length: Length::Unknown };
        if kind.is_pointer() {
            usage = analysis.usage(routine, index);
        }
        if places.is_empty() {
            usage.effect = Effect::Unused;
        } else if points_to_const(&parameter.type_name) {
            usage.effect = Effect::Reads;
        }
        let comparisons: Vec<_> = places.iter().map(|&place| cases_at(&routine.body, place)).collect();
        let cases = comparisons.concat();
        let only_chooses = comparisons.iter().all(|it| !it.is_empty()) && cases.iter().all(|(it, _)| *it < MAX_CASE);
        let chooses = !cases.is_empty() && (names::is_selector(&name) || (only_chooses && cases.len() > 1));
        let is_selector = kind == Type::Integer && routine.is_on_host() && chooses;
        Self { name, kind, usage, default: parameter.default.as_deref().and_then(number_literal), cases, is_selector }
    }

    pub fn may_be_output(&self) -> bool {
        self.kind.is_pointer() && !matches!(self.usage.effect, Effect::Reads | Effect::Unused)
    }
}

/// The branches that depend on the variable at a place, in `switch (x)` or in `if (x == 1)`.
fn cases_at(body: &[&str], place: usize) -> Vec<(i64, Range<usize>)> {
    match ([2, 1].map(|distance| body.before(place, distance)), &body[place + 1..]) {
        (["switch", "("], [")", "{", ..]) => {
            let end = body.closing(place + 2);
            let labels = (place..end).filter(|&it| body[it] == "case" && body.enclosing(it) == Some(place + 2));
            let case = |label: usize| {
                let branch = label..body.find_outer(label + 1, &["case", "default"]);
                Some((integer(body.at(label + 1))?, branch))
            };
            labels.filter_map(case).collect()
        }
        (["if", "("], ["==", number, ")", next, ..]) => {
            let start = place + 4;
            let end = if *next == "{" { body.closing(start) } else { body.find_outer(start, &[";"]) };
            integer(number).map(|value| (value, start..end)).into_iter().collect()
        }
        _ => Vec::new(),
    }
}
