//! What a function does with a pointer parameter: whether it reads or writes the elements, and how many there are.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexSet;

use super::code::{Call, Code, is_name};
use super::program::{Program, Routine};

/// How many calls deep a pointer is followed.
const MAX_CALL_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Unused,
    Reads,
    /// It writes the elements before it reads them.
    Writes,
    /// It needs the elements' old values, and changes them.
    Updates,
    /// It passes the pointer to a function that isn't in the source.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Length {
    /// Only the first element is used.
    One,
    /// Each index is a variable that is kept below this parameter.
    Parameter(usize),
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Usage {
    pub effect: Effect,
    pub length: Length,
}

/// One use of the pointer.
struct Event {
    /// A write takes effect at the end of its statement.
    time: usize,
    usage: Usage,
    /// Whether an `else` follows, so that it may not have happened when later code runs.
    has_alternative: bool,
}

pub struct Analysis<'a> {
    program: &'a Program<'a>,
    /// The usage of each routine's parameters, by their indices.
    known: RefCell<HashMap<(usize, usize), Usage>>,
}

/// The largest expression around a pointer's name that is an address or an element.
struct Operand {
    span: Range<usize>,
    is_address: bool,
    subscript: Option<Range<usize>>,
    /// Whether it has no cast and no arithmetic on the address.
    is_plain: bool,
}

impl<'a> Analysis<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        Self { program, known: RefCell::default() }
    }

    pub fn usage(&self, routine: &Routine, parameter: usize) -> Usage {
        self.usage_at(0, routine, parameter)
    }

    fn usage_at(&self, depth: usize, routine: &Routine, parameter: usize) -> Usage {
        let key = (routine.index, parameter);
        if let Some(usage) = self.known.borrow().get(&key) {
            return usage.clone();
        }
        // A function that calls itself finds this.
        self.known.borrow_mut().insert(key, Usage::of(Effect::Unknown));
        let usage = match routine.function.parameters[parameter].name.as_deref() {
            _ if depth > MAX_CALL_DEPTH => Usage::of(Effect::Unknown),
            Some(name) if !routine.body.places_of(name).is_empty() => summary(self.events(depth, routine, name)),
            _ => Usage::of(Effect::Unused),
        };
        self.known.borrow_mut().insert(key, usage.clone());
        usage
    }

    fn events(&self, depth: usize, routine: &Routine, name: &str) -> Vec<Event> {
        let body = &routine.body[..];
        let calls = Call::all(body);
        let mut aliases = IndexSet::from([name]);
        let mut events = Vec::new();
        let mut next_alias = 0;
        while let Some(&alias) = aliases.get_index(next_alias) {
            next_alias += 1;
            for place in body.places_of(alias) {
                let operand = Operand::around(body, place);
                let start = operand.span.start;
                let mut usage = if !operand.is_address {
                    Usage { effect: operand.effect(body), length: operand.length(routine) }
                } else if body.before(start, 1) == "=" {
                    aliases.insert(body.before(start, 2));
                    Usage::of(Effect::Unused)
                } else if let Some(call) = calls.iter().find(|call| Some(call.open) == body.enclosing(start)) {
                    let position = body[call.open + 1..=start].split_at_commas().len() - 1;
                    self.usage_in_call(depth, routine, call, position, &operand)
                } else if matches!(body.at(operand.span.end), "+" | "-" | "=") {
                    // The pointer moves, so its indices say nothing about its length.
                    Usage::of(Effect::Unused)
                } else {
                    continue;
                };
                if !operand.is_plain {
                    usage.length = Length::Unknown;
                }
                let end = body.find_outer(operand.span.end, &[";"]);
                let time = if usage.effect == Effect::Writes { end } else { place };
                let has_alternative = body.has_at(end, &[";", "else"]) || body.has_at(end, &[";", "}", "else"]);
                events.push(Event { time, usage, has_alternative });
            }
        }
        events
    }

    fn usage_in_call(&self, depth: usize, caller: &Routine, call: &Call, position: usize, operand: &Operand) -> Usage {
        let named =
            caller.callees.iter().map(|&index| &self.program.routines[index]).filter(|it| it.name() == call.name);
        let mut fitting =
            named.filter(|it| it.is_kernel() == call.is_launch() && position < it.function.parameters.len());
        if let Some(effect) = effect_of_library(call.name, position) {
            let is_atomic = effect == Effect::Updates;
            return Usage { effect, length: if is_atomic { operand.length(caller) } else { Length::Unknown } };
        }
        let Some(callee) = fitting.next() else { return Usage::of(Effect::Unknown) };
        let Usage { effect, length } = self.usage_at(depth + 1, callee, position);
        let length = match (length, &operand.subscript) {
            (Length::One, _) => operand.length(caller),
            (Length::Parameter(index), None) => match call.arguments.get(index) {
                Some([name]) => parameter_named(caller, name),
                _ => Length::Unknown,
            },
            _ => Length::Unknown,
        };
        Usage { effect, length }
    }
}

impl Usage {
    fn of(effect: Effect) -> Self {
        Self { effect, length: Length::Unknown }
    }
}

fn effect_of_library(function: &str, position: usize) -> Option<Effect> {
    let has = |parts: &[&str]| parts.iter().any(|part| function.to_lowercase().contains(part));
    match position {
        0 if function.starts_with("atomic") => Some(Effect::Updates),
        0 if has(&["memset", "memcpy", "__st", "store_matrix_sync"]) => Some(Effect::Writes),
        0 if has(&["__ld"]) => Some(Effect::Reads),
        1 if has(&["memcpy", "load_matrix_sync"]) => Some(Effect::Reads),
        _ if has(&["assert", "printf"]) => Some(Effect::Unused),
        _ => None,
    }
}

fn summary(mut events: Vec<Event>) -> Usage {
    events.sort_by_key(|event| event.time);
    let has = |effect| events.iter().any(|event| event.usage.effect == effect);
    let is_decisive = |event: &&Event| match event.usage.effect {
        Effect::Unused => false,
        Effect::Writes => !event.has_alternative,
        _ => true,
    };
    let effect = match events.iter().find(is_decisive).map(|event| event.usage.effect) {
        Some(Effect::Reads) if has(Effect::Writes) || has(Effect::Updates) => Effect::Updates,
        Some(Effect::Reads) if has(Effect::Unknown) => Effect::Unknown,
        Some(effect) => effect,
        None if has(Effect::Writes) => Effect::Writes,
        None => Effect::Unknown,
    };
    let mut lengths: Vec<_> = events.iter().map(|it| it.usage.length.clone()).filter(|it| *it != Length::One).collect();
    lengths.dedup();
    let length = match &lengths[..] {
        [] if !events.is_empty() => Length::One,
        [only] => only.clone(),
        _ => Length::Unknown,
    };
    Usage { effect, length }
}

fn parameter_named(routine: &Routine, name: &str) -> Length {
    let position = routine.function.parameters.iter().position(|parameter| parameter.name.as_deref() == Some(name));
    position.map_or(Length::Unknown, Length::Parameter)
}

/// The expressions that a variable is kept below, as in `i < n` and `i >= n`.
pub fn bounds_of<'a, 'b>(body: &'b [&'a str], variable: &str) -> Vec<&'b [&'a str]> {
    let is_compared = |place: &usize| {
        matches!(body.before(*place, 1), "(" | ";" | "&" | "|")
            && matches!(body.at(place + 1), "<" | ">=")
            && body.at(place + 2) != "<"
    };
    let places = body.places_of(variable).into_iter().filter(is_compared);
    places.map(|place| &body[place + 2..body.find_outer(place + 2, &[";", "&", "|", "?", "and", "or"])]).collect()
}

impl Operand {
    fn around(code: &[&str], place: usize) -> Self {
        let mut operand = Self { span: place..place + 1, is_address: true, subscript: None, is_plain: true };
        while operand.grow(code) {}
        operand
    }

    /// Takes in one more operator, if there is one.
    fn grow(&mut self, code: &[&str]) -> bool {
        let Range { start, end } = self.span;
        let previous = code.before(start, 1);
        let is_cast = |close: usize| code.at(close) == ")" && code.before(close, 1) == "*";
        match (previous, code.at(end), self.is_address) {
            (_, "[", _) => {
                self.is_plain &= self.subscript.is_none();
                self.subscript = Some(end + 1..code.closing(end));
                self.span.end = code.closing(end) + 1;
                self.is_address = false;
            }
            (_, ".", false) => self.span.end += 2,
            ("*", _, true) if !is_declared(code, start) => {
                self.span.start -= 1;
                self.is_address = false;
                if code.has_at(end, &["+", "+"]) {
                    self.span.end += 2;
                    self.is_plain = false;
                }
            }
            ("&", _, false) if ["(", ",", "="].contains(&code.before(start, 2)) || is_cast(start.saturating_sub(2)) => {
                self.span.start -= 1;
                self.is_address = true;
            }
            (")", _, true) if is_cast(start - 1) => {
                let Some(open) = code.enclosing(start - 1) else { return false };
                self.span.start = open;
                self.is_plain = false;
            }
            (_, "+" | "-", true) if !matches!(code.at(end + 1), "=" | "+" | "-" | ">") => {
                self.span.end = code.find_outer(end, &[",", ";"]);
                self.is_plain = false;
            }
            ("(", ")", _) if !is_name(code.before(start, 2)) && !["if", "while"].contains(&code.before(start, 2)) => {
                let Some(outer) = start_of_brackets(code, start - 1) else { return false };
                self.is_plain &= outer == start - 1;
                self.span = outer..end + 1;
            }
            _ => return false,
        }
        true
    }

    /// What is done to an element.
    fn effect(&self, code: &[&str]) -> Effect {
        let Range { start, end } = self.span;
        let before = [3, 2, 1].map(|distance| code.before(start, distance));
        match (before, [code.at(end), code.at(end + 1)]) {
            (_, ["=", _]) => Effect::Writes,
            (_, ["+" | "-" | "*" | "/" | "%" | "&" | "|" | "^", "="] | ["<", "<="] | [">", ">="]) => Effect::Updates,
            (_, ["+", "+"] | ["-", "-"]) | ([_, "+", "+"] | [_, "-", "-"], _) => Effect::Updates,
            // A reference to the element may be used in any way.
            (["&", _, "="], _) => Effect::Unknown,
            _ => Effect::Reads,
        }
    }

    fn length(&self, routine: &Routine) -> Length {
        let index = match self.subscript.clone().map(|range| &routine.body[range]) {
            None | Some(["0"]) => return Length::One,
            Some([index]) => index,
            Some(_) => return Length::Unknown,
        };
        let mut bounds = bounds_of(&routine.body, index);
        bounds.dedup();
        if let [[bound]] = bounds[..] { parameter_named(routine, bound) } else { Length::Unknown }
    }
}

/// Whether a name is being declared as a pointer, as in `float* row = ...`.
fn is_declared(code: &[&str], place: usize) -> bool {
    is_name(code.before(place, 2))
}

/// The start of `(...)` or of `reinterpret_cast<...>(...)`. There is none if the bracket belongs to a call.
fn start_of_brackets(code: &[&str], open: usize) -> Option<usize> {
    if code.before(open, 1) != ">" {
        return Some(open);
    }
    (0..open).rev().find(|&index| code[index].ends_with("_cast") && code.closing_angle(index + 1) == Some(open - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointers_effect_and_length_come_from_the_body() {
        let n = Length::Parameter(1);
        for (body, effect, length) in [
            ("for (int i = 0; i < n; ++i) s += p[i] * p[0];", Effect::Reads, n.clone()),
            ("if (i >= n) return; p[i] = 0; p[i] += 1;", Effect::Writes, n.clone()),
            ("if (i < n) p[i] = 2 * p[i];", Effect::Updates, n.clone()),
            ("if (beta == 0) p[i * n] = 1; else p[i * n] += 1;", Effect::Updates, Length::Unknown),
            ("float* row = p + i * n; for (j = 0; j < n; j++) row[j] = 1;", Effect::Writes, Length::Unknown),
            ("if (i < n) reinterpret_cast<float4*>(&p[i])[0] = v;", Effect::Writes, Length::Unknown),
            ("((float4*)p)[i].x -= 1;", Effect::Updates, Length::Unknown),
            ("p += n; if (i < n) x = a & p[i];", Effect::Reads, Length::Unknown),
            ("*p++ = 1;", Effect::Writes, Length::Unknown),
            ("if (p) atomicAdd(p, 1);", Effect::Updates, Length::One),
            ("set<8><<<n >> 1, 2>>>(n, p);", Effect::Writes, n.clone()),
            ("cublasSscal(h, n, &a, p, 1);", Effect::Unknown, Length::Unknown),
            ("other.p = 1;", Effect::Unused, Length::Unknown),
        ] {
            let kernel = "__global__ void set(int m, float* q) { if (i < m) q[i] = 0; }";
            let source = format!("{kernel} void f(float* p, int n) {{ {body} }}");
            let program = Program::new(&source);
            assert_eq!(Analysis::new(&program).usage(&program.routines[1], 0), Usage { effect, length }, "{body}");
        }
    }
}
