//! The functions, types and variables of a preprocessed source, and which function calls which.

use std::collections::HashMap;

use super::arithmetic::evaluate;
use super::code::{Call, Code, initializer, is_name};
use super::preprocess::texts;
use crate::compile::syntax::declarations::{self, Kind};
use crate::compile::syntax::tokens::tokens;
use crate::compile::syntax::{Function, functions};

/// How many variables or aliases are followed in a row.
pub const MAX_INDIRECTION: usize = 6;

/// The starts of the names of library functions that give the device work.
#[rustfmt::skip]
const DEVICE_WORK: [&str; 10] = [
    "cudaLaunch", "cuLaunch", "hipLaunch", "cudaGraphLaunch", "cublas", "hipblas", "rocblas", "cudnn", "cusparse",
    "cufftExec",
];
/// Parts of the names of those libraries' functions that don't.
const NO_WORK: [&str; 8] = ["Create", "Destroy", "Set", "Get", "Init", "Check", "check", "Assert"];

pub struct Program<'a> {
    /// The functions that have a body.
    pub routines: Vec<Routine<'a>>,
    /// The tokens of the type that each `typedef` or `using` names.
    pub aliases: HashMap<&'a str, Vec<&'a str>>,
    /// The tokens of each declaration of variables outside the functions.
    pub globals: Vec<Vec<&'a str>>,
}

pub struct Routine<'a> {
    pub index: usize,
    pub function: Function,
    pub body: Vec<&'a str>,
    /// The indices of the routines that it names.
    pub callees: Vec<usize>,
}

impl<'a> Program<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut program = Self { routines: Vec::new(), aliases: HashMap::new(), globals: Vec::new() };
        for function in functions(text) {
            let Some(range) = function.body.clone() else { continue };
            let body = texts(&tokens(&text[range]));
            program.routines.push(Routine { index: program.routines.len(), function, body, callees: Vec::new() });
        }
        program.find_callees();
        let tokens = tokens(text);
        for declaration in declarations::split(&tokens).iter().filter(|it| it.kind != Kind::Function) {
            let own: Vec<_> = declaration.tokens.iter().map(|token| &text[token.range()]).collect();
            match &own[..] {
                ["typedef", aliased @ .., name, ";"] | ["using", name, "=", aliased @ .., ";"] => {
                    program.aliases.insert(name, aliased.to_vec());
                }
                [first, .., ";"] if ["struct", "class", "template", "using"].contains(first) => {}
                all @ [.., ";"] => program.globals.push(all.to_vec()),
                _ => {}
            }
        }
        program
    }

    fn find_callees(&mut self) {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for routine in &self.routines {
            by_name.entry(routine.name().to_owned()).or_default().push(routine.index);
        }
        for routine in &mut self.routines {
            let named = routine.body.iter().filter_map(|token| by_name.get(*token)).flatten().copied();
            routine.callees = named.filter(|&callee| callee != routine.index).collect();
            routine.callees.sort_unstable();
            routine.callees.dedup();
        }
    }

    pub fn main(&self) -> Option<&Routine<'a>> {
        self.routines.iter().find(|routine| routine.name() == "main")
    }

    /// A routine, followed by all that it calls, directly or not.
    pub fn reached_from(&self, start: &Routine) -> Vec<&Routine<'a>> {
        let mut is_reached = vec![false; self.routines.len()];
        let mut reached = Vec::new();
        let mut pending = vec![start.index];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut is_reached[index], true) {
                reached.push(&self.routines[index]);
                pending.extend(&self.routines[index].callees);
            }
        }
        reached
    }

    /// Whether a host function gives the device work, directly or not.
    pub fn launches(&self, routine: &Routine) -> bool {
        routine.is_on_host() && self.reached_from(routine).iter().any(|it| it.is_on_host() && has_launch(&it.body))
    }

    /// Each call of a routine, with its caller.
    pub fn calls_of(&self, callee: &Routine) -> Vec<(&Routine<'a>, Call<'a, '_>)> {
        let mut calls = Vec::new();
        for caller in self.routines.iter().filter(|caller| caller.callees.contains(&callee.index)) {
            let own = caller.body.places_of(callee.name()).into_iter().filter_map(|it| Call::at(&caller.body, it));
            calls.extend(own.filter(|call| call.is_launch() == callee.is_kernel()).map(|call| (caller, call)));
        }
        calls
    }

    /// The expression that a local or global variable starts as.
    pub fn initializer<'b>(&'b self, routine: &'b Routine<'a>, name: &str) -> Option<&'b [&'a str]> {
        let Function { parameters, template_parameters, .. } = &routine.function;
        if parameters.iter().chain(template_parameters).any(|parameter| parameter.name.as_deref() == Some(name)) {
            return None;
        }
        [&routine.body].into_iter().chain(&self.globals).find_map(|code| initializer(code, name))
    }

    /// The value of an expression in a routine, if it depends only on constants.
    pub fn constant(&self, routine: &Routine<'a>, expression: &[&str]) -> Option<i64> {
        self.constant_within(MAX_INDIRECTION, routine, expression)
    }

    fn constant_within(&self, steps: usize, routine: &Routine<'a>, expression: &[&str]) -> Option<i64> {
        let value_of =
            |name: &str| self.constant_within(steps.checked_sub(1)?, routine, self.initializer(routine, name)?);
        evaluate(expression, &value_of)
    }

    /// The function without parameters that sets a global variable which a launcher uses, such as a library's handle.
    pub fn initializer_for(&self, launcher: &Routine) -> Option<&Routine<'a>> {
        let reached = self.reached_from(launcher);
        let variables = self.globals.iter().flat_map(|declaration| declared_names(declaration));
        let used: Vec<_> = variables.filter(|name| reached.iter().any(|it| it.body.contains(name))).collect();
        self.routines.iter().find(|routine| {
            let body = &routine.body;
            let is_set = |place: usize| body.at(place + 1) == "=" || body.before(place, 1) == "&";
            let is_apart = routine.name() != "main" && reached.iter().all(|other| other.index != routine.index);
            let is_callable = routine.function.parameters.is_empty() && routine.is_on_host();
            is_apart && is_callable && used.iter().any(|name| body.places_of(name).into_iter().any(is_set))
        })
    }
}

impl Routine<'_> {
    pub fn name(&self) -> &str {
        &self.function.name
    }

    pub fn qualified_name(&self) -> String {
        format!("{}{}", self.function.scope, self.name())
    }

    pub fn has_specifier(&self, word: &str) -> bool {
        self.function.specifiers.iter().any(|specifier| specifier == word)
    }

    pub fn is_kernel(&self) -> bool {
        self.function.is_kernel
    }

    pub fn is_on_host(&self) -> bool {
        !self.is_kernel() && (self.has_specifier("__host__") || !self.has_specifier("__device__"))
    }
}

/// The variables that a declaration declares.
pub fn declared_names<'a>(declaration: &[&'a str]) -> Vec<&'a str> {
    let ends = declaration.split_at_commas().into_iter().map(|it| it.before(it.find_outer(0, &["=", ";", "["]), 1));
    ends.filter(|name| is_name(name)).collect()
}

/// Whether code launches a kernel itself, or through a library.
pub fn has_launch(code: &[&str]) -> bool {
    (0..code.len()).any(|index| match code[index..] {
        ["<", "<", "<", ..] | ["cutlass", "::", ..] => true,
        ["cub" | "hipcub", "::", name, ..] => name.starts_with("Device"),
        ["thrust", "::", name, ..] => name.starts_with("device") || name.starts_with("cuda"),
        [name, "(", ..] => {
            DEVICE_WORK.iter().any(|start| name.starts_with(start)) && !NO_WORK.iter().any(|part| name.contains(part))
        }
        _ => false,
    })
}
