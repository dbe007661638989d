//! Rewrites an expression of the tunables in the language of kernel files.
//!
//! That language doesn't mix integers, floats and truth values, and its `/` and `%` round towards zero. So each term
//! carries its kind, and whether it can be negative. Where it can't, the plain operators mean what Python's do.

use kernmark_expr::{Expr, MAX_LENGTH};
use kernmark_plugin_api::{Error, Result};

use super::evaluate::unknown_function;
use super::{Node, Value, Variables, evaluate};

pub struct Translator<'a> {
    /// Each tunable with the list of its values.
    pub tunables: &'a Variables,
    pub constants: &'a Variables,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Truth,
    Integer,
    Float,
    Text,
}

/// How tightly a term's outermost operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Conditional,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Atom,
}

#[derive(Clone)]
struct Term {
    text: String,
    kind: Kind,
    binding: Binding,
    is_signed: bool,
}

impl Translator<'_> {
    pub fn condition(&self, node: &Node) -> Result<String> {
        checked(self.truth(node)?)
    }

    pub fn number(&self, node: &Node) -> Result<String> {
        checked(self.term(node)?.number()?)
    }

    /// Rounds towards zero, as Kernel Tuner does with every size.
    pub fn integer(&self, node: &Node) -> Result<String> {
        checked(self.term(node)?.integer()?)
    }

    fn constant(&self, node: &Node) -> Option<Result<Value>> {
        let is_constant = self.tunables.iter().all(|(name, _)| !node.mentions(name));
        is_constant.then(|| evaluate(node, self.constants))
    }

    fn truth(&self, node: &Node) -> Result<Term> {
        match node {
            Node::And(pair) => Ok(Term::and(self.truth(&pair[0])?, self.truth(&pair[1])?)),
            Node::Or(pair) => Ok(Term::infix(self.truth(&pair[0])?, "||", self.truth(&pair[1])?, Binding::Or)),
            _ => Ok(self.term(node)?.truth()),
        }
    }

    fn term(&self, node: &Node) -> Result<Term> {
        let term = match self.constant(node) {
            Some(value) => Term::of(&value?)?,
            None => self.variable_term(node)?,
        };
        // Some operands are written twice, so nesting could make the text grow without bounds.
        if term.text.len() > MAX_LENGTH {
            return Err(Error::input(format_args!("its translation has over {MAX_LENGTH} characters; split it")));
        }
        Ok(term)
    }

    fn variable_term(&self, node: &Node) -> Result<Term> {
        match node {
            Node::Name(name) => self.tunable(name),
            Node::Not(operand) => {
                Ok(Term::atom(format!("!{}", self.truth(operand)?.within(Binding::Atom)), Kind::Truth, false).loose())
            }
            // In Python, these give one of their operands.
            Node::And(pair) | Node::Or(pair) => {
                let left = self.term(&pair[0])?;
                let right = self.term(&pair[1])?;
                match node {
                    Node::And(_) => Term::conditional(left.clone().truth(), right, left),
                    _ => Term::conditional(left.clone().truth(), left, right),
                }
            }
            Node::Arithmetic(operator, pair) => arithmetic(operator, self.term(&pair[0])?, self.term(&pair[1])?),
            Node::Comparison(first, rest) => self.chain(first, rest),
            Node::Conditional(three) => {
                Term::conditional(self.truth(&three[0])?, self.term(&three[1])?, self.term(&three[2])?)
            }
            Node::Call(function, arguments) => match &arguments[..] {
                [Node::List(items)] if ["min", "max"].contains(&function.as_str()) => {
                    call(function, self.terms(items)?)
                }
                _ => call(function, self.terms(arguments)?),
            },
            _ => Err(Error::input("a list that depends on a tunable can only follow `in`, `min` or `max`")),
        }
    }

    fn terms(&self, nodes: &[Node]) -> Result<Vec<Term>> {
        nodes.iter().map(|node| self.term(node)).collect()
    }

    fn tunable(&self, name: &str) -> Result<Term> {
        let Value::List(values) = evaluate(&Node::Name(name.into()), self.tunables)? else {
            unreachable!("a tunable has a list of values")
        };
        let is_signed = values.iter().any(|value| value.number().is_ok_and(|number| number < 0.0));
        let has_integer = values.iter().any(|value| matches!(value, Value::Integer(_)));
        Ok(if values.iter().any(|value| matches!(value, Value::Text(_))) {
            Term::atom(name.into(), Kind::Text, false)
        } else if !values.iter().any(|value| matches!(value, Value::Float(_))) {
            Term::atom(name.into(), Kind::Integer, is_signed)
        } else {
            Term::atom(if has_integer { format!("double({name})") } else { name.into() }, Kind::Float, is_signed)
        })
    }

    fn chain(&self, first: &Node, rest: &[(&str, Node)]) -> Result<Term> {
        let mut left = self.term(first)?;
        let mut all = None;
        for (position, (operator, node)) in rest.iter().enumerate() {
            let link = if operator.ends_with("in") && position + 1 == rest.len() {
                self.membership(left.clone(), operator, node)?
            } else {
                let right = self.term(node)?;
                compare(std::mem::replace(&mut left, right.clone()), operator, right)?
            };
            all = Some(match all {
                Some(earlier) => Term::and(earlier, link),
                None => link,
            });
        }
        Ok(all.expect("a comparison has an operator"))
    }

    fn membership(&self, item: Term, operator: &str, list: &Node) -> Result<Term> {
        let members = match (self.constant(list).transpose()?, list) {
            (Some(Value::List(values)), _) => values.iter().map(Term::of).collect::<Result<_>>()?,
            (_, Node::List(nodes)) => self.terms(nodes)?,
            _ => return Err(Error::input("`in` needs a list after it")),
        };
        let has_float = members.iter().chain([&item]).any(|term| term.kind == Kind::Float);
        let text = |term: Term| match term.kind {
            Kind::Text => Ok(term.within(Binding::Sum)),
            _ if has_float => term.float().map(|term| term.within(Binding::Sum)),
            _ => term.number().map(|term| term.within(Binding::Sum)),
        };
        let members = members.into_iter().map(text).collect::<Result<Vec<_>>>()?;
        let test = format!("{} in [{}]", text(item)?, members.join(", "));
        Ok(Term::atom(if operator == "in" { test } else { format!("!({test})") }, Kind::Truth, false).loose())
    }
}

fn checked(term: Term) -> Result<String> {
    Expr::parse(&term.text)?;
    Ok(term.text)
}

impl Term {
    fn atom(text: String, kind: Kind, is_signed: bool) -> Self {
        Self { text, kind, binding: Binding::Atom, is_signed }
    }

    /// Makes a truth value need brackets wherever a comparison does.
    fn loose(self) -> Self {
        Self { binding: Binding::Comparison, ..self }
    }

    fn of(value: &Value) -> Result<Self> {
        let kind = match value {
            Value::Integer(_) => Kind::Integer,
            Value::Float(_) => Kind::Float,
            _ => Kind::Text,
        };
        let is_signed = !matches!(value, Value::Text(_)) && value.number()? < 0.0;
        Ok(Self::atom(value.to_string(), kind, is_signed))
    }

    /// The text, in brackets if it binds more loosely than this.
    fn within(&self, binding: Binding) -> String {
        if self.binding < binding { format!("({})", self.text) } else { self.text.clone() }
    }

    /// The result is a truth value, or else has the kind of its operands.
    fn infix(left: Self, operator: &str, right: Self, binding: Binding) -> Self {
        let right_text = if right.binding <= binding { format!("({})", right.text) } else { right.text };
        Self {
            text: format!("{} {operator} {right_text}", left.within(binding)),
            kind: if binding <= Binding::Comparison { Kind::Truth } else { left.kind },
            binding,
            is_signed: binding > Binding::Comparison && (left.is_signed || right.is_signed || operator == "-"),
        }
    }

    fn and(left: Self, right: Self) -> Self {
        Self::infix(left, "&&", right, Binding::And)
    }

    fn call(function: &str, kind: Kind, arguments: &[Self]) -> Self {
        let texts: Vec<_> = arguments.iter().map(|term| term.text.as_str()).collect();
        Self::atom(format!("{function}({})", texts.join(", ")), kind, arguments.iter().any(|term| term.is_signed))
    }

    fn conditional(condition: Self, then: Self, otherwise: Self) -> Result<Self> {
        let [then, otherwise] = if then.kind == otherwise.kind { [then, otherwise] } else { alike(then, otherwise)? };
        let [condition, first, second] = [&condition, &then, &otherwise].map(|term| term.within(Binding::Or));
        Ok(Self {
            text: format!("{condition} ? {first} : {second}"),
            kind: then.kind,
            binding: Binding::Conditional,
            is_signed: then.is_signed || otherwise.is_signed,
        })
    }

    fn truth(self) -> Self {
        let nothing = match self.kind {
            Kind::Truth => return self,
            Kind::Integer => "0",
            Kind::Float => "0.0",
            Kind::Text => "''",
        };
        let nothing = Self::atom(nothing.into(), self.kind, false);
        Self::infix(self, "!=", nothing, Binding::Comparison)
    }

    fn number(self) -> Result<Self> {
        match self.kind {
            Kind::Truth => Self::conditional(self, Self::of(&Value::Integer(1))?, Self::of(&Value::Integer(0))?),
            Kind::Text => Err(Error::input(format_args!("`{}` is a word, and not a number", self.text))),
            _ => Ok(self),
        }
    }

    fn float(self) -> Result<Self> {
        Ok(match self.kind {
            Kind::Float => self,
            _ if self.text.parse::<i64>().is_ok() => Self { text: self.text + ".0", kind: Kind::Float, ..self },
            _ => Self::call("double", Kind::Float, &[self.number()?]),
        })
    }

    fn integer(self) -> Result<Self> {
        if self.kind == Kind::Float { Ok(Self::call("int", Kind::Integer, &[self])) } else { self.number() }
    }
}

/// Makes two terms numbers of one kind.
fn alike(left: Term, right: Term) -> Result<[Term; 2]> {
    let convert = if left.kind == Kind::Float || right.kind == Kind::Float { Term::float } else { Term::number };
    Ok([convert(left)?, convert(right)?])
}

fn compare(left: Term, operator: &str, right: Term) -> Result<Term> {
    if operator.ends_with("in") {
        return Err(Error::input("`in` has to be the last of a chain of comparisons"));
    }
    let compares_words = ["==", "!="].contains(&operator) && (left.kind == Kind::Text || right.kind == Kind::Text);
    let [left, right] = if compares_words { [left, right] } else { alike(left, right)? };
    Ok(Term::infix(left, operator, right, Binding::Comparison))
}

fn arithmetic(operator: &str, left: Term, right: Term) -> Result<Term> {
    let [left, right] = alike(left, right)?;
    let kind = left.kind;
    let is_plain = kind == Kind::Integer && !left.is_signed && !right.is_signed;
    Ok(match operator {
        "+" | "-" => Term::infix(left, operator, right, Binding::Sum),
        "*" => Term::infix(left, "*", right, Binding::Product),
        "/" => Term::infix(left.float()?, "/", right.float()?, Binding::Product),
        "//" if is_plain => Term::infix(left, "/", right, Binding::Product),
        "//" if kind == Kind::Integer => Term::call("floor_div", kind, &[left, right]),
        "//" => Term::call("floor", Kind::Integer, &[arithmetic("/", left, right)?]).float()?,
        "%" if is_plain => Term::infix(left, "%", right, Binding::Product),
        "%" => Term::call("mod", kind, &[left, right]),
        "**" if right.is_signed => Term::call("pow", Kind::Float, &[left.float()?, right]),
        "**" => Term::call("pow", kind, &[left, right]),
        _ if kind != Kind::Integer => return Err(Error::input(format_args!("`{operator}` takes integers"))),
        "<<" | ">>" => {
            let factor = Term::call("pow", kind, &[Term::of(&Value::Integer(2))?, right]);
            arithmetic(if operator == "<<" { "*" } else { "//" }, left, factor)?
        }
        "&" => Term::call("bit_and", kind, &[left, right]),
        "|" => Term::call("bit_or", kind, &[left, right]),
        _ => Term::call("bit_xor", kind, &[left, right]),
    })
}

fn call(function: &str, arguments: Vec<Term>) -> Result<Term> {
    let arguments = arguments.into_iter().map(Term::number).collect::<Result<Vec<_>>>()?;
    Ok(match (function, &arguments[..]) {
        ("min" | "max", [first, rest @ ..]) => rest.iter().try_fold(first.clone(), |best, next| {
            alike(best, next.clone()).map(|pair| Term::call(function, pair[0].kind, &pair))
        })?,
        ("pow", [base, exponent]) => arithmetic("**", base.clone(), exponent.clone())?,
        ("int", [x]) => x.clone().integer()?,
        ("float", [x]) => x.clone().float()?,
        ("abs", [x]) => Term { is_signed: false, ..Term::call(function, x.kind, &arguments) },
        ("floor" | "ceil", [_]) => Term::call(function, Kind::Integer, &arguments),
        ("sqrt" | "exp" | "log" | "log2", [_]) => {
            Term { is_signed: true, ..Term::call(function, Kind::Float, &arguments) }
        }
        _ => return Err(unknown_function(function, arguments.len())),
    })
}
