//! The keys that say how to call one function: its name with its template arguments, its arguments, and so on.

use kernmark_expr::PLACEHOLDER;
use kernmark_plugin_api::DataType;

use super::candidate::{Role, Slot, is_type_parameter};
use super::document::{Line, list, quoted, value};
use super::fit::{Binding, Fit};
use super::geometry;
use super::names;
use super::problem::{Kind, Operand, name_of};
use super::program::Program;
use super::types::{Element, Type};
use crate::compile::syntax::{Parameter, number_literal};

/// Words before a function's name that are no part of its return type.
const SPECIFIERS: [&str; 8] =
    ["static", "inline", "extern", "\"C\"", "__host__", "__forceinline__", "__inline__", "constexpr"];

pub struct Launch<'a> {
    pub program: &'a Program<'a>,
    pub operands: &'a [Operand],
    pub fit: &'a Fit<'a>,
    /// A reference has no tunables, so it takes one value of each.
    pub is_reference: bool,
}

enum TemplateArgument {
    Fixed(String),
    /// A dim, which becomes a macro.
    Dim(String),
    /// A macro that the user has to give.
    Open(String),
    Tunable(String, Vec<i64>),
}

impl Launch<'_> {
    pub fn lines(&self) -> Vec<Line> {
        let candidate = self.fit.candidate;
        let routine = candidate.routine;
        let template = self.template_arguments();
        let namesakes: Vec<_> = self.program.routines.iter().filter(|it| it.name() == routine.name()).collect();
        let overloads: Vec<_> = namesakes.iter().filter(|it| it.function.scope == routine.function.scope).collect();

        let mut lines = Vec::new();
        if namesakes.len() > 1 && !self.is_reference {
            let earlier =
                overloads.iter().filter(|it| it.index < routine.index && it.is_kernel() == routine.is_kernel());
            let suffix = Some(earlier.count()).filter(|count| *count > 0).map(|count| format!("-{}", count + 1));
            let name = routine.qualified_name().replace("::", "-") + &suffix.unwrap_or_default();
            lines.push(Line::new("name", quoted(&name)));
        }
        let key = if candidate.role == Role::Launcher { "launcher" } else { "entry" };
        lines.push(Line::new(key, quoted(&self.function(&template, overloads.len() > 1))));
        if candidate.role == Role::Native {
            lines.push(Line::new("native", "true"));
        }
        lines.extend(self.args(namesakes.len() > 1));
        if candidate.role == Role::Kernel {
            lines.extend(self.geometry(&template));
        }
        for argument in &template {
            match argument {
                TemplateArgument::Fixed(_) => {}
                TemplateArgument::Dim(name) => lines.push(Line::new(format!("defines.{name}"), quoted(name))),
                TemplateArgument::Open(name) => lines.push(Line::new(format!("defines.{name}"), quoted(PLACEHOLDER))),
                TemplateArgument::Tunable(name, values) => lines.push(tunable(name, values)),
            }
        }
        lines.extend(self.fit.slots().filter_map(|(slot, binding)| self.setting(slot, binding)));
        if let Some(init) = self.program.initializer_for(routine).filter(|_| candidate.role != Role::Native) {
            lines.push(Line::new("init", quoted(&init.qualified_name())));
        }
        lines
    }

    fn function(&self, template: &[TemplateArgument], is_overloaded: bool) -> String {
        let routine = self.fit.candidate.routine;
        let arguments: Vec<_> = template.iter().map(TemplateArgument::text).collect();
        if !arguments.is_empty() {
            return format!("{}<{}>", routine.qualified_name(), arguments.join(", "));
        }
        if !is_overloaded {
            return routine.qualified_name();
        }
        let function = &routine.function;
        let types: Vec<_> = function.parameters.iter().map(|it| it.type_name.replace(" *", "*")).collect();
        let specifiers = function.specifiers.iter().map(String::as_str).filter(|word| !SPECIFIERS.contains(word));
        let result = if routine.is_kernel() { "void".into() } else { specifiers.collect::<Vec<_>>().join(" ") };
        format!("static_cast<{result} (*)({})>({})", types.join(", "), routine.qualified_name())
    }

    fn operand(&self, index: usize) -> Option<&Operand> {
        self.operands.iter().find(|operand| operand.index == index)
    }

    /// A parameter that isn't part of the problem can't have the name of something that is.
    fn own_name(&self, slot: &Slot) -> String {
        let name = name_of(slot);
        if self.operands.iter().any(|operand| operand.name == name) { name + "_" } else { name }
    }

    fn argument(&self, slot: &Slot, binding: &Binding) -> String {
        match binding {
            Binding::Operand(index) => self.operand(*index).map(|operand| operand.name.clone()).unwrap_or_default(),
            Binding::Handle(word) => (*word).into(),
            Binding::Unused | Binding::Default(_) if slot.kind.is_pointer() => "null".into(),
            Binding::Unused => "0".into(),
            Binding::Default(number) => number.clone(),
            Binding::Tunable(_) | Binding::Buffer | Binding::Open => self.own_name(slot),
        }
    }

    /// There is no need for `args` if each parameter's own name finds its value.
    fn args(&self, has_namesakes: bool) -> Option<Line> {
        let is_found = |(slot, binding): (&Slot, &Binding)| match binding {
            Binding::Handle(_) => true,
            Binding::Default(_) => self.own_name(slot) == slot.name,
            _ => self.argument(slot, binding) == slot.name,
        };
        if !has_namesakes && self.fit.slots().all(is_found) {
            return None;
        }
        let line = Line::new("args", list(self.fit.slots().map(|(slot, binding)| self.argument(slot, binding))));
        if !self.fit.is_by_position {
            return Some(line);
        }
        let names: Vec<_> = self.fit.slots().map(|(slot, _)| slot.name.as_str()).collect();
        Some(line.with_comment(format!("Matched by position to {}.", names.join(", "))))
    }

    fn setting(&self, slot: &Slot, binding: &Binding) -> Option<Line> {
        let name = self.own_name(slot);
        Some(match binding {
            Binding::Tunable(values) if self.is_reference => {
                Line::new(format!("let.{name}"), values.first()?.to_string())
            }
            Binding::Tunable(values) => tunable(&name, values),
            Binding::Open => Line::new(format!("let.{name}"), quoted(PLACEHOLDER)),
            Binding::Buffer => {
                let element = slot.kind.element()?;
                let data_type = element.data_type().or_else(|| self.operand_of_type(element)?.data_type);
                let type_name = quoted(data_type.unwrap_or(DataType::U8).name());
                Line::new(
                    format!("buffers.{name}"),
                    format!("{{ type = {type_name}, shape = {} }}", list([PLACEHOLDER])),
                )
            }
            _ => return None,
        })
    }

    /// The first tensor that the function takes with elements of this type.
    fn operand_of_type(&self, element: &Element) -> Option<&Operand> {
        let mut own = self.fit.operands().filter(|(_, slot)| slot.kind == Type::Pointer(element.clone()));
        self.operand(own.next().filter(|_| *element != Element::Void)?.0)
    }

    fn template_arguments(&self) -> Vec<TemplateArgument> {
        let parameters = &self.fit.candidate.routine.function.template_parameters;
        parameters.iter().enumerate().map(|(position, parameter)| self.template_argument(position, parameter)).collect()
    }

    fn template_argument(&self, position: usize, parameter: &Parameter) -> TemplateArgument {
        let routine = self.fit.candidate.routine;
        let name = parameter.name.clone().unwrap_or_default();
        if is_type_parameter(parameter) {
            let spelling = match self.operand_of_type(&Element::Template(name.clone())) {
                Some(tensor) if self.fit.candidate.role == Role::Native && tensor.is_float() => "double".into(),
                Some(tensor) => tensor.spelling.clone(),
                None => parameter
                    .default
                    .clone()
                    .unwrap_or(if names::is_index_type(&name) { "int" } else { "float" }.into()),
            };
            return TemplateArgument::Fixed(spelling);
        }
        if self.operands.iter().any(|operand| operand.name == name && matches!(operand.kind, Kind::Dim { .. })) {
            return TemplateArgument::Dim(name);
        }
        let calls = self.program.calls_of(routine);
        let given =
            calls.iter().filter_map(|(caller, it)| self.program.constant(caller, it.template_arguments.get(position)?));
        let mut values: Vec<_> = given.collect();
        // The values of several parameters may be valid only together.
        if routine.function.template_parameters.iter().filter(|it| !is_type_parameter(it)).count() > 1 {
            values.truncate(1);
        }
        values.sort_unstable();
        values.dedup();
        let default = parameter.default.as_deref().and_then(|text| number_literal(text)?.parse::<i64>().ok());
        match (&parameter.default, names::block_sizes(&name)) {
            _ if !values.is_empty() => {}
            (Some(text), _) if default.is_none() || name.is_empty() => return TemplateArgument::Fixed(text.clone()),
            (None, Some(sizes)) => values.extend(sizes),
            _ => values.extend(default),
        }
        match values.first() {
            Some(first) if self.is_reference => TemplateArgument::Fixed(first.to_string()),
            None if self.is_reference => TemplateArgument::Open(name),
            _ => TemplateArgument::Tunable(name, values),
        }
    }

    fn geometry(&self, template: &[TemplateArgument]) -> Vec<Line> {
        let routine = self.fit.candidate.routine;
        let integer = |(slot, binding): (&Slot, &Binding)| {
            (slot.kind == Type::Integer && *binding != Binding::Unused).then(|| self.argument(slot, binding))
        };
        let named = routine.function.template_parameters.iter().zip(template);
        let is_block =
            |it: &Parameter| !is_type_parameter(it) && it.name.as_deref().and_then(names::block_sizes).is_some();
        let kernel = geometry::Kernel {
            program: self.program,
            routine,
            parameters: self.fit.slots().map(integer).collect(),
            template_parameters: named
                .clone()
                .map(|(it, given)| (!is_type_parameter(it)).then(|| given.text()))
                .collect(),
            block_size: named.filter(|(it, _)| is_block(it)).map(|(_, given)| given.text()).next(),
        };
        let geometry = kernel.geometry();
        let mut grid = Line::new("grid", list(geometry.grid));
        if geometry.is_guess {
            grid = grid.with_comment("The grid and the block are guesses.");
        }
        let shared = geometry.shared.map(|bytes| Line::new("shared", value(&bytes)).with_comment("In bytes."));
        [grid, Line::new("block", list(geometry.block))].into_iter().chain(shared).collect()
    }
}

impl TemplateArgument {
    fn text(&self) -> String {
        match self {
            Self::Fixed(text) | Self::Dim(text) | Self::Open(text) | Self::Tunable(text, _) => text.clone(),
        }
    }
}

fn tunable(name: &str, values: &[i64]) -> Line {
    let values = if values.is_empty() { list([PLACEHOLDER]) } else { list(values.iter().map(i64::to_string)) };
    Line::new(format!("tune.{name}"), values)
}
