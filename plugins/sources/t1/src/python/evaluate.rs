//! Computes an expression's value as Python would, with integers of 64 bits.

use std::cmp::Ordering;
use std::rc::Rc;

use kernmark_plugin_api::{Error, Result};

use super::{Clause, Node, Value};

/// The most operations and items of lists in one evaluation.
const MAX_STEPS: usize = 1_000_000;

/// A later variable hides an earlier one of its name.
pub type Variables = Vec<(String, Value)>;

pub fn evaluate(node: &Node, variables: &[(String, Value)]) -> Result<Value> {
    Evaluator { variables, locals: Vec::new(), steps: 0 }.value(node)
}

struct Evaluator<'a> {
    variables: &'a [(String, Value)],
    /// The variables of the comprehensions that are in progress.
    locals: Variables,
    steps: usize,
}

impl Evaluator<'_> {
    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            return Err(Error::input(format_args!("it takes over {MAX_STEPS} steps to compute; list fewer values")));
        }
        Ok(())
    }

    fn value(&mut self, node: &Node) -> Result<Value> {
        let value = self.compute(node)?;
        // Whatever uses a list goes through it at most once.
        self.spend(if let Value::List(items) = &value { 1 + items.len() } else { 1 })?;
        Ok(value)
    }

    fn compute(&mut self, node: &Node) -> Result<Value> {
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Name(name) => match self.variables.iter().chain(&self.locals).rfind(|(known, _)| known == name) {
                Some((_, value)) => Ok(value.clone()),
                None => Err(Error::input(format_args!("nothing is named `{name}`"))),
            },
            Node::List(items) => list(self.values(items)?),
            Node::Comprehension(item, clauses) => {
                let mut items = Vec::new();
                self.comprehend(item, clauses, &mut items)?;
                list(items)
            }
            Node::Index(pair) => index(&self.value(&pair[0])?, &self.value(&pair[1])?),
            Node::Call(function, arguments) => call(function, &self.values(arguments)?),
            Node::Not(operand) => Ok(flag(!self.value(operand)?.is_true())),
            Node::And(pair) | Node::Or(pair) => {
                let left = self.value(&pair[0])?;
                if left.is_true() == matches!(node, Node::Or(_)) { Ok(left) } else { self.value(&pair[1]) }
            }
            Node::Arithmetic(operator, pair) => arithmetic(operator, &self.value(&pair[0])?, &self.value(&pair[1])?),
            Node::Comparison(first, rest) => {
                let mut left = self.value(first)?;
                for (operator, next) in rest {
                    let right = self.value(next)?;
                    if !compare(operator, &left, &right)? {
                        return Ok(flag(false));
                    }
                    left = right;
                }
                Ok(flag(true))
            }
            Node::Conditional(three) => {
                let holds = self.value(&three[0])?.is_true();
                self.value(&three[if holds { 1 } else { 2 }])
            }
        }
    }

    fn values(&mut self, nodes: &[Node]) -> Result<Vec<Value>> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    fn comprehend(&mut self, item: &Node, clauses: &[Clause], items: &mut Vec<Value>) -> Result<()> {
        match clauses {
            [] => items.push(self.value(item)?),
            [Clause::If(condition), rest @ ..] => {
                if self.value(condition)?.is_true() {
                    self.comprehend(item, rest, items)?;
                }
            }
            [Clause::For(name, source), rest @ ..] => {
                for value in items_of(&self.value(source)?)?.iter() {
                    self.locals.push((name.clone(), value.clone()));
                    self.comprehend(item, rest, items)?;
                    self.locals.pop();
                }
            }
        }
        Ok(())
    }
}

fn flag(holds: bool) -> Value {
    Value::Integer(holds.into())
}

fn float(number: f64) -> Result<Value> {
    if number.is_finite() { Ok(Value::Float(number)) } else { Err(undefined()) }
}

fn undefined() -> Error {
    Error::input("it divides by zero, overflows, or is undefined")
}

fn list(items: Vec<Value>) -> Result<Value> {
    if items.iter().any(|item| matches!(item, Value::List(_))) {
        return Err(Error::input("a list holds numbers or words, and no other lists"));
    }
    Ok(Value::List(items.into()))
}

fn items_of(value: &Value) -> Result<Rc<[Value]>> {
    match value {
        Value::List(items) => Ok(items.clone()),
        _ => Err(Error::input(format_args!("{value} is no list"))),
    }
}

fn index(list: &Value, index: &Value) -> Result<Value> {
    let items = items_of(list)?;
    let index = index.integer()?;
    let position = if index < 0 { index + items.len() as i64 } else { index };
    let item = usize::try_from(position).ok().and_then(|position| items.get(position));
    item.cloned().ok_or_else(|| Error::input(format_args!("the list has no item {index}")))
}

fn arithmetic(operator: &str, left: &Value, right: &Value) -> Result<Value> {
    match (left, right) {
        (Value::List(left), Value::List(right)) if operator == "+" => {
            Ok(Value::List([&**left, &**right].concat().into()))
        }
        (&Value::Integer(a), &Value::Integer(b)) if operator != "/" && (operator != "**" || b >= 0) => {
            of_integers(operator, a, b).map(Value::Integer).ok_or_else(undefined)
        }
        _ => float(of_floats(operator, left.number()?, right.number()?)?),
    }
}

fn of_integers(operator: &str, a: i64, b: i64) -> Option<i64> {
    let floor = |a: i64, b: i64| a.checked_div(b)?.checked_sub((a % b != 0 && (a < 0) != (b < 0)).into());
    let power = |base: i64| base.checked_pow(b.try_into().ok()?);
    match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "//" => floor(a, b),
        "%" => a.checked_sub(floor(a, b)?.checked_mul(b)?),
        "**" => power(a),
        "<<" => a.checked_mul(power(2)?),
        ">>" => floor(a, power(2)?),
        "&" => Some(a & b),
        "|" => Some(a | b),
        _ => Some(a ^ b),
    }
}

fn of_floats(operator: &str, a: f64, b: f64) -> Result<f64> {
    Ok(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" => (a / b).floor(),
        "%" if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        "%" => a % b,
        "**" => a.powf(b),
        _ => return Err(Error::input(format_args!("`{operator}` takes integers"))),
    })
}

fn order(left: &Value, right: &Value) -> Result<Ordering> {
    match (left, right) {
        (Value::Integer(a), Value::Integer(b)) => Ok(a.cmp(b)),
        _ => left.number()?.partial_cmp(&right.number()?).ok_or_else(undefined),
    }
}

fn compare(operator: &str, left: &Value, right: &Value) -> Result<bool> {
    Ok(match operator {
        "==" => left.equals(right),
        "!=" => !left.equals(right),
        "<" => order(left, right)?.is_lt(),
        "<=" => order(left, right)?.is_le(),
        ">" => order(left, right)?.is_gt(),
        ">=" => order(left, right)?.is_ge(),
        _ => items_of(right)?.iter().any(|item| item.equals(left)) == (operator == "in"),
    })
}

fn call(function: &str, arguments: &[Value]) -> Result<Value> {
    let rounded = |x: &Value, round: fn(f64) -> f64| match x {
        Value::Integer(_) => Ok(x.clone()),
        _ => Value::Float(round(x.number()?)).integer().map(Value::Integer),
    };
    match (function, arguments) {
        ("range" | "arange", [end]) => range(&Value::Integer(0), end, &Value::Integer(1)),
        ("range" | "arange", [start, end]) => range(start, end, &Value::Integer(1)),
        ("range" | "arange", [start, end, step]) => range(start, end, step),
        ("list" | "tuple", [items]) => items_of(items).map(Value::List),
        ("len", [items]) => Ok(Value::Integer(items_of(items)?.len() as i64)),
        ("sum", [items]) => items_of(items)?.iter().try_fold(Value::Integer(0), |sum, x| arithmetic("+", &sum, x)),
        ("prod", [items]) => items_of(items)?.iter().try_fold(Value::Integer(1), |all, x| arithmetic("*", &all, x)),
        ("min" | "max", [Value::List(items)]) => extreme(function, items),
        ("min" | "max", _) => extreme(function, arguments),
        ("pow", [base, exponent]) => arithmetic("**", base, exponent),
        ("abs", [x]) => arithmetic(if x.number()? < 0.0 { "-" } else { "+" }, &Value::Integer(0), x),
        ("int", [x]) => rounded(x, f64::trunc),
        ("floor", [x]) => rounded(x, f64::floor),
        ("ceil", [x]) => rounded(x, f64::ceil),
        ("round", [x]) => rounded(x, f64::round_ties_even),
        ("float", [x]) => float(x.number()?),
        ("sqrt", [x]) => float(x.number()?.sqrt()),
        ("exp", [x]) => float(x.number()?.exp()),
        ("log", [x]) => float(x.number()?.ln()),
        ("log2", [x]) => float(x.number()?.log2()),
        _ => Err(unknown_function(function, arguments.len())),
    }
}

pub fn unknown_function(function: &str, arguments: usize) -> Error {
    Error::input(format_args!("`{function}` with {arguments} argument(s) can't be used here; see docs/reference/t1.md"))
}

fn extreme(function: &str, items: &[Value]) -> Result<Value> {
    let mut best = items.first().ok_or_else(|| Error::input(format_args!("`{function}` has no values")))?;
    for item in items {
        if compare(if function == "min" { "<" } else { ">" }, item, best)? {
            best = item;
        }
    }
    Ok(best.clone())
}

fn range(start: &Value, end: &Value, step: &Value) -> Result<Value> {
    let (&Value::Integer(start), &Value::Integer(end), &Value::Integer(step @ (..=-1 | 1..))) = (start, end, step)
    else {
        return Err(Error::input("`range` takes integers, and a step other than 0"));
    };
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    let within = numbers.take_while(|&number| if step > 0 { number < end } else { number > end });
    // A longer list exceeds the limit on steps anyway.
    Ok(Value::List(within.take(MAX_STEPS).map(Value::Integer).collect()))
}
