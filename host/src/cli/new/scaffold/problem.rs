//! The problem of a group: its dims, tensors and scalars.

use kernmark_expr::Expr;
use kernmark_plugin_api::{Access, DataType};

use super::candidate::{Role, Slot};
use super::fit::{Binding, Fit};
use super::group::Group;
use super::names;
use super::program::{Program, Routine};
use super::types::{Element, Type};
use super::usage::{Effect, Length};
use crate::compile::syntax::number_literal;

/// Names that mean something else in `args` or in an expression.
const RESERVED: [&str; 10] =
    ["null", "workspace", "arguments", "stream", "cublas", "cublaslt", "device", "features", "true", "false"];

pub struct Operand {
    /// The index of the reference's parameter.
    pub index: usize,
    pub name: String,
    /// The type of a tensor or a scalar. It is `None` if only `void*` stands for it.
    pub data_type: Option<DataType>,
    /// The source's name for that type.
    pub spelling: String,
    pub kind: Kind,
}

pub enum Kind {
    Dim {
        /// The value that `main` passes, if that is a constant.
        in_main: Option<i64>,
        default: Option<i64>,
    },
    /// It has its one size, if that is beyond doubt.
    Tensor(Access, Option<String>),
    Scalar(String),
}

impl Operand {
    pub fn is_float(&self) -> bool {
        self.data_type.is_none_or(DataType::is_float)
    }
}

/// A parameter's name in the kernel file.
pub fn name_of(slot: &Slot) -> String {
    // A tensor's name needn't be an expression, which `in` isn't.
    let is_usable =
        !RESERVED.contains(&slot.name.as_str()) && (slot.kind.is_pointer() || Expr::parse(&slot.name).is_ok());
    if is_usable { slot.name.clone() } else { format!("{}_", slot.name) }
}

pub fn operands(group: &Group, program: &Program) -> Vec<Operand> {
    let everyone: Vec<_> = [&group.reference].into_iter().chain(&group.typed).collect();
    let operand = |(index, slot): (usize, &Slot)| {
        let kind = match slot.kind {
            Type::Pointer(_) => {
                let is_sure = group.reference.candidate.role == Role::Native || !is_partly_single(&everyone, index);
                let length = everyone.iter().find_map(|fit| length(fit, index, &group.reference)).filter(|_| is_sure);
                Kind::Tensor(access(slot, everyone.iter().filter_map(|fit| fit.slot_of(index))), length.flatten())
            }
            Type::Integer => {
                let passed = arguments_in_main(&everyone, index, program).into_iter();
                let value = passed.filter_map(|(main, argument)| program.constant(main, argument)).find(|it| *it > 0);
                Kind::Dim { in_main: value, default: slot.default.as_ref().and_then(|number| number.parse().ok()) }
            }
            _ => Kind::Scalar(scalar_value(slot, &arguments_in_main(&everyone, index, program), program)),
        };
        let (data_type, spelling) = element_type(group, index, program).unzip();
        Operand { index, name: name_of(slot), data_type, spelling: spelling.unwrap_or("float".into()), kind }
    };
    group.reference.operands().map(operand).collect()
}

/// The first function that shows what it does with a tensor decides. The reference comes first.
fn access<'a>(own: &Slot, all: impl Iterator<Item = &'a Slot>) -> Access {
    let mut effects = all.map(|slot| slot.usage.effect);
    match effects.find(|effect| !matches!(effect, Effect::Unknown | Effect::Unused)) {
        Some(Effect::Reads) => Access::Read,
        Some(Effect::Writes) => Access::Write,
        None if names::is_output(&own.name) => Access::Write,
        None if names::is_input(&own.name) => Access::Read,
        // This is right whatever the function does.
        _ => Access::ReadWrite,
    }
}

/// Whether only some of the functions use just a tensor's first element. The others may keep partial results there.
fn is_partly_single(fits: &[&Fit], operand: usize) -> bool {
    let mut are_single = fits.iter().filter_map(|fit| fit.slot_of(operand)).map(|it| it.usage.length == Length::One);
    are_single.next().is_some_and(|first| are_single.any(|other| other != first))
}

/// What a function says of a tensor's length. A native reference always has the last word.
fn length(fit: &Fit, operand: usize, reference: &Fit) -> Option<Option<String>> {
    let slot = fit.slot_of(operand)?;
    if matches!(slot.kind, Type::Pointer(Element::Vector(_))) {
        return Some(None);
    }
    match slot.usage.length {
        Length::One => Some(Some("1".into())),
        Length::Parameter(own) => match fit.bindings[own] {
            Binding::Operand(index) => {
                Some(reference.slot_of(index).filter(|it| it.kind == Type::Integer).map(name_of))
            }
            _ => None,
        },
        Length::Unknown => (fit.candidate.role == Role::Native).then_some(None),
    }
}

/// The type that the solutions declare, or else that of a template's instance, or else the reference's.
fn element_type(group: &Group, operand: usize, program: &Program) -> Option<(DataType, String)> {
    let elements = || group.typed.iter().filter_map(|fit| Some((fit, fit.slot_of(operand)?.kind.element()?)));
    let declared = elements().find_map(|(_, element)| concrete(element));
    let instantiated = || elements().find_map(|(fit, element)| instance(element, fit.candidate.routine, program));
    let own = group.reference.slot_of(operand)?.kind.element()?;
    let is_generic = elements().any(|(_, element)| matches!(element, Element::Template(_)));
    let fallback = match concrete(own) {
        Some((DataType::F64, _)) | None if is_generic => Some((DataType::F32, "float".into())),
        own => own,
    };
    declared.or_else(instantiated).or(fallback)
}

fn concrete(element: &Element) -> Option<(DataType, String)> {
    match element {
        Element::Number(data_type, spelling) => Some((*data_type, spelling.clone())),
        _ => element.data_type().map(|data_type| (data_type, data_type.cpp_name().into())),
    }
}

/// The type that some call gives to a template's parameter.
fn instance(element: &Element, routine: &Routine, program: &Program) -> Option<(DataType, String)> {
    let Element::Template(name) = element else { return None };
    let position = routine.function.template_parameters.iter().position(|it| it.name.as_ref() == Some(name))?;
    program.calls_of(routine).into_iter().find_map(|(caller, call)| {
        let pointer = call.template_arguments.get(position)?.join(" ") + " *";
        concrete(Type::of(&pointer, &caller.function, program).element()?)
    })
}

type Argument<'a> = (&'a Routine<'a>, &'a [&'a str]);

/// What `main` passes for an operand.
fn arguments_in_main<'a>(fits: &[&Fit], operand: usize, program: &'a Program<'a>) -> Vec<Argument<'a>> {
    let mut arguments = Vec::new();
    for fit in fits {
        let Some(position) = fit.bindings.iter().position(|it| *it == Binding::Operand(operand)) else { continue };
        let calls = program.calls_of(fit.candidate.routine).into_iter().filter(|(caller, _)| caller.name() == "main");
        arguments.extend(calls.filter_map(|(main, call)| Some((main, *call.arguments.get(position)?))));
    }
    arguments
}

fn scalar_value<'a>(slot: &Slot, passed: &[Argument<'a>], program: &'a Program<'a>) -> String {
    let literal = |&(main, argument): &Argument<'a>| {
        let value = if let [name] = argument { program.initializer(main, name) } else { None };
        number_literal(&value.unwrap_or(argument).concat())
    };
    let is_flag = slot.kind.element().and_then(Element::data_type).is_some_and(|it| !it.is_float());
    // Unlike 0 and 1, a half shows a factor that a kernel forgets, and it suits a probability too.
    let usual = if slot.name.to_lowercase().contains("eps") { "1e-5" } else { "0.5" };
    passed.iter().find_map(literal).or(slot.default.clone()).unwrap_or(if is_flag { "1" } else { usual }.into())
}
