//! The part of Python in which jobs write their expressions. No interpreter sees them, and they can call nothing but
//! a few functions of numbers.

mod evaluate;
mod parse;
mod rewrite;
mod translate;

use std::fmt::{self, Display};
use std::rc::Rc;

pub use evaluate::{Variables, evaluate};
use kernmark_plugin_api::{Error, Result};
pub use parse::parse;
pub use translate::Translator;

/// A list holds no lists.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// `True` and `False` are 1 and 0.
    Integer(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<[Value]>),
}

#[derive(Clone, Debug)]
pub enum Node {
    Constant(Value),
    Name(String),
    List(Vec<Node>),
    /// The item, and the clauses that follow it.
    Comprehension(Box<Node>, Vec<Clause>),
    Index(Box<[Node; 2]>),
    Call(String, Vec<Node>),
    Not(Box<Node>),
    And(Box<[Node; 2]>),
    Or(Box<[Node; 2]>),
    Arithmetic(&'static str, Box<[Node; 2]>),
    /// A chain such as `a < b <= c`.
    Comparison(Box<Node>, Vec<(&'static str, Node)>),
    /// The condition, and the results if it holds and if it doesn't.
    Conditional(Box<[Node; 3]>),
}

#[derive(Clone, Debug)]
pub enum Clause {
    For(String, Node),
    If(Node),
}

impl Node {
    pub fn mentions(&self, name: &str) -> bool {
        let any = |nodes: &[Self]| nodes.iter().any(|node| node.mentions(name));
        match self {
            Self::Constant(_) => false,
            Self::Name(own) => own == name,
            Self::List(nodes) | Self::Call(_, nodes) => any(nodes),
            Self::Comprehension(item, clauses) => {
                let mentions = |(Clause::For(_, node) | Clause::If(node)): &Clause| node.mentions(name);
                item.mentions(name) || clauses.iter().any(mentions)
            }
            Self::Not(node) => node.mentions(name),
            Self::Index(pair) | Self::And(pair) | Self::Or(pair) | Self::Arithmetic(_, pair) => any(&pair[..]),
            Self::Comparison(first, rest) => first.mentions(name) || rest.iter().any(|(_, node)| node.mentions(name)),
            Self::Conditional(three) => any(&three[..]),
        }
    }

    /// The conditions that all have to hold for this one to hold.
    pub fn conjuncts(self) -> Vec<Self> {
        match self {
            Self::And(pair) => pair.into_iter().flat_map(Self::conjuncts).collect(),
            other => vec![other],
        }
    }
}

impl Value {
    pub fn is_true(&self) -> bool {
        match self {
            Self::Integer(integer) => *integer != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
        }
    }

    pub fn number(&self) -> Result<f64> {
        match self {
            Self::Integer(integer) => Ok(*integer as f64),
            Self::Float(number) => Ok(*number),
            Self::Text(_) => Err(Error::input(format_args!("{self} is no number"))),
            Self::List(_) => Err(Error::input("a list is no number; take an item of it, or its `max`")),
        }
    }

    /// Rounds towards zero, as `int` does.
    pub fn integer(&self) -> Result<i64> {
        match self {
            Self::Integer(integer) => Ok(*integer),
            _ if self.number()?.abs() < i64::MAX as f64 => Ok(self.number()? as i64),
            _ => Err(Error::input(format_args!("{self} doesn't fit in 64 bits"))),
        }
    }

    /// Python's `==`, for which 2 and 2.0 are equal.
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Float(b)) | (Self::Float(b), Self::Integer(a)) => *a as f64 == *b,
            _ => self == other,
        }
    }
}

/// The text is valid in TOML, and in a kernel file's expressions.
impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => serde_json::Value::from(&**text).fmt(f),
            Self::List(items) => write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}
