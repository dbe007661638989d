//! Chooses one reference, and the launchers and kernels that compute the same.

use std::cmp::Reverse;

use kernmark_plugin_api::DataType;

use super::candidate::{Candidate, Omission, Role};
use super::code::Code;
use super::fit::{Binding, Fit, Misfit};
use super::names;
use super::program::{Program, Routine, has_launch};

/// Functions that share this many parameters by name compute the same, whatever they are called.
const TELLING_PARAMETERS: usize = 6;

pub struct Group<'a> {
    program: &'a Program<'a>,
    pub reference: Fit<'a>,
    pub solutions: Vec<Fit<'a>>,
    /// The functions whose tensors have the problem's types. They include dispatchers that aren't solutions.
    pub typed: Vec<Fit<'a>>,
    pub omissions: Vec<Omission<'a>>,
}

impl<'a> Group<'a> {
    /// The group of the operation that has this name, or else one with a C reference, or else the largest.
    pub fn best(program: &'a Program<'a>, candidates: &'a [Candidate<'a>], name: &str) -> Option<Self> {
        let wanted = names::operation_words(name);
        let groups = candidates.iter().map(|reference| Self::around(reference, program, candidates));
        groups.filter(|group| !group.solutions.is_empty()).min_by_key(|group| {
            let reference = group.reference.candidate;
            let is_named = |fit: &Fit| {
                let words = names::operation_words(&fit.candidate.routine.qualified_name());
                names::shared_words(&wanted, &words) == wanted.len()
            };
            Reverse((
                group.solutions.iter().chain([&group.reference]).any(is_named),
                reference.role == Role::Native,
                !candidates.iter().any(|caller| is_step_of(reference, caller, program)),
                group.solutions.len(),
                names::is_reference(reference.routine.name()),
                reference.selector().is_none(),
                group.reference.operands().filter(|(_, slot)| slot.kind.is_pointer()).count(),
            ))
        })
    }

    fn around(reference: &'a Candidate<'a>, program: &'a Program<'a>, candidates: &'a [Candidate<'a>]) -> Self {
        let unchosen =
            if reference.role == Role::Native { "it is another reference" } else { "it fits no kernel here" };
        let reference = Fit::of_reference(reference);
        let mut group = Self { program, reference, solutions: Vec::new(), typed: Vec::new(), omissions: Vec::new() };
        let mut incomplete = Vec::new();
        for candidate in candidates {
            let routine = candidate.routine;
            match Fit::new(candidate, &group.reference) {
                _ if candidate.role == Role::Native && group.reference.is(candidate) => {}
                _ if candidate.role == Role::Native => group.omissions.push((routine, unchosen.into())),
                Ok(fit) => group.solutions.push(fit),
                Err(Misfit::Lacks(name)) => {
                    incomplete.push(routine.index);
                    group.omissions.push((routine, format!("it has no `{name}` like the reference's")));
                }
                Err(Misfit::Needs(name)) => group.omissions.push((routine, format!("the reference has no `{name}`"))),
            }
        }
        group.keep_one_operation(candidates);
        group.keep_one_set_of_types();
        group.typed = group.solutions.clone();
        group.resolve_dispatchers(&incomplete);
        let all = group.solutions.clone();
        group.omit(|fit| {
            let caller = all.iter().find(|caller| is_step_of(fit.candidate, caller.candidate, program))?;
            Some(format!("it is a step of `{}`", caller.candidate.routine.name()))
        });
        group
    }

    /// Leaves out each solution for which there is a reason.
    fn omit(&mut self, reason: impl Fn(&Fit<'a>) -> Option<String>) {
        for fit in std::mem::take(&mut self.solutions) {
            match reason(&fit) {
                Some(text) => self.omissions.push((fit.candidate.routine, text)),
                None => self.solutions.push(fit),
            }
        }
    }

    /// Functions of different operations may have the same parameters, so their names have to tell.
    fn keep_one_operation(&mut self, candidates: &[Candidate]) {
        let reference = self.reference.candidate;
        let own_words = |it: &Candidate| names::operation_words(&it.routine.qualified_name());
        let wanted = own_words(reference);
        let shared = |fit: &Fit| names::shared_words(&wanted, &fit.candidate.words);
        let some_share = self.solutions.iter().any(|fit| shared(fit) > 0);
        self.omit(|fit| {
            let Candidate { words, routine, .. } = fit.candidate;
            let is_closer = |other: &Candidate| names::shared_words(&own_words(other), words) > shared(fit);
            let has_own_reference =
                shared(fit) < wanted.len() && candidates.iter().any(|it| it.role == Role::Native && is_closer(it));
            let has_telling_parameters = !fit.is_by_position && fit.operands().count() >= TELLING_PARAMETERS;
            let is_named = !words.is_empty();
            let is_unrelated = some_share && is_named && shared(fit) == 0 && !has_telling_parameters;
            let is_opposite = names::is_backward(routine.name()) != names::is_backward(reference.routine.name())
                && !wanted.is_empty()
                && is_named;
            let is_other = !fit.is(reference) && (has_own_reference || is_unrelated || is_opposite);
            is_other.then(|| "its name suggests another operation".into())
        });
    }

    /// A native reference gets converted tensors, but the solutions have to agree on the types.
    fn keep_one_set_of_types(&mut self) {
        let agreeing = |fit: &&Fit| self.solutions.iter().filter(|other| type_conflict(other, fit).is_none()).count();
        let is_concrete =
            |fit: &&Fit| fit.operands().all(|(index, it)| !it.kind.is_pointer() || type_of(fit, index).is_some());
        let is_run =
            |fit: &&Fit| self.program.main().is_some_and(|main| main.callees.contains(&fit.candidate.routine.index));
        let commonest =
            self.solutions.iter().filter(is_concrete).min_by_key(|fit| Reverse((agreeing(fit), is_run(fit))));
        let is_device_code = self.reference.candidate.role != Role::Native;
        let model = if is_device_code && is_concrete(&&self.reference) { Some(&self.reference) } else { commonest };
        if let Some(model) = model.cloned() {
            self.omit(|fit| type_conflict(fit, &model));
        }
    }

    /// A dispatcher stays only for the cases whose launchers aren't solutions themselves.
    fn resolve_dispatchers(&mut self, incomplete: &[usize]) {
        let all = self.solutions.clone();
        let is_dispatched = |fit: &Fit, by: &Fit| {
            by.candidate.selector().is_some() && by.candidate.routine.callees.contains(&fit.candidate.routine.index)
        };
        // The dispatcher computes the numbers that the user would have to give.
        self.omit(|fit| {
            let dispatcher =
                all.iter().find(|by| fit.has_open_number() && !by.has_open_number() && is_dispatched(fit, by))?;
            Some(format!("`{}` calls it", dispatcher.candidate.routine.name()))
        });
        let listed: Vec<_> = self.solutions.iter().map(|fit| fit.candidate.routine.index).collect();
        let program = self.program;
        for fit in &mut self.solutions {
            let Some(selector) = fit.candidate.selector() else { continue };
            let Binding::Tunable(values) = &mut fit.bindings[selector] else { continue };
            let routine = fit.candidate.routine;
            let is_needed = |branch: &[&str]| match launchers_in(branch, routine, program)[..] {
                [] => has_launch(branch),
                [only] => !listed.contains(&only) && !incomplete.contains(&only),
                _ => true,
            };
            let cases = &fit.candidate.slots[selector].cases;
            values.retain(|value| cases.iter().any(|(case, it)| case == value && is_needed(&routine.body[it.clone()])));
        }
        let has_no_case = |fit: &Fit| fit.bindings.contains(&Binding::Tunable(Vec::new()));
        self.omit(|fit| has_no_case(fit).then(|| "it only chooses among the others".into()));
    }
}

fn launchers_in(code: &[&str], caller: &Routine, program: &Program) -> Vec<usize> {
    let callees = caller.callees.iter().map(|&index| &program.routines[index]);
    callees.filter(|it| code.contains(&it.name()) && program.launches(it)).map(|it| it.index).collect()
}

/// Whether one launcher is only a part of another, which always calls it.
fn is_step_of(step: &Candidate, caller: &Candidate, program: &Program) -> bool {
    let body = &caller.routine.body;
    let is_unconditional = |place| body.enclosing(place) == Some(0) && matches!(body.before(place, 1), ";" | "{" | "}");
    step.role == Role::Launcher
        && caller.routine.callees.contains(&step.routine.index)
        && program.main().is_none_or(|main| !main.callees.contains(&step.routine.index))
        && body.places_of(step.routine.name()).into_iter().any(is_unconditional)
}

fn type_of(fit: &Fit, operand: usize) -> Option<DataType> {
    fit.slot_of(operand).filter(|slot| slot.kind.is_pointer())?.kind.element()?.data_type()
}

fn type_conflict(fit: &Fit, model: &Fit) -> Option<String> {
    fit.operands().find_map(|(index, slot)| {
        let (own, wanted) = type_of(fit, index).zip(type_of(model, index)).filter(|(own, wanted)| own != wanted)?;
        Some(format!("it takes `{}` as {own}, and the problem has {wanted}", slot.name))
    })
}
