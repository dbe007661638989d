//! A value of a file, with its line, and the ways to read one.

use std::fmt::Display;
use std::rc::Rc;

use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_plugin_api::Error;

/// What is wrong with a file, and where.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub line: usize,
    pub message: String,
}

pub type Read<T> = Result<T, Flaw>;

impl Flaw {
    pub fn new(line: usize, message: impl Display) -> Self {
        Self { line, message: message.to_string() }
    }

    /// The same flaw, with the key or entry that has it in front.
    pub fn within(self, name: impl Display) -> Self {
        Self::new(self.line, format_args!("{name}: {}", self.message))
    }

    pub fn in_file(self, name: &str) -> Error {
        Error::input(format_args!("{name}:{}: {}", self.line, self.message))
    }
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(Rc<str>),
    List(Rc<[Node]>),
    /// Keys and values. Of a repeated key, the last counts.
    Map(Rc<[(Node, Node)]>),
}

impl Node {
    pub fn of_text(line: usize, text: &str) -> Self {
        Self { line, content: Content::Text(text.into()) }
    }

    pub fn flaw(&self, message: impl Display) -> Flaw {
        Flaw::new(self.line, message)
    }

    /// The flaw of being something else than what is expected.
    pub fn is_not(&self, expected: &str) -> Flaw {
        let found = if self.is_null() { "nothing".into() } else { quoted(&self.sketch(2)) };
        self.flaw(format_args!("found {found}; write {expected}"))
    }

    /// How it would be written, down to a depth, and cut short where it is long.
    pub fn sketch(&self, depth: usize) -> String {
        let join = |parts: &mut dyn Iterator<Item = String>| match depth {
            0 => "...".into(),
            _ => parts.take(20).collect::<Vec<_>>().join(", "),
        };
        match &self.content {
            Content::Null => "null".into(),
            Content::Text(text) => text.chars().take(80).collect(),
            Content::List(items) => format!("[{}]", join(&mut items.iter().map(|item| item.sketch(depth - 1)))),
            Content::Map(pairs) => {
                let pair = |(key, value): &(Node, Node)| format!("{}: {}", key.sketch(0), value.sketch(depth - 1));
                format!("{{{}}}", join(&mut pairs.iter().map(pair)))
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// Whether it is absent, in YAML's way or in Python's.
    pub fn is_none(&self) -> bool {
        self.is_null() || self.text() == Some("None")
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text.trim()) } else { None }
    }

    pub fn items(&self) -> Option<&[Node]> {
        if let Content::List(items) = &self.content { Some(items) } else { None }
    }

    pub fn pairs(&self) -> Option<&[(Node, Node)]> {
        if let Content::Map(pairs) = &self.content { Some(pairs) } else { None }
    }

    /// The value of a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.pairs()?.iter().rfind(|pair| pair.0.text() == Some(key)).map(|pair| &pair.1)
    }

    /// Its items. Nothing is an empty list.
    pub fn list(&self) -> Read<&[Node]> {
        self.items().or(self.is_null().then_some(&[])).ok_or_else(|| self.is_not("a list"))
    }

    pub fn integer(&self) -> Read<i64> {
        let text = self.text().ok_or_else(|| self.is_not("a whole number"))?.replace('_', "");
        let (sign, digits) = text.strip_prefix('-').map_or((1, text.as_str()), |digits| (-1, digits));
        // To Tensile's parser `010` is 8, and this is also what a comma between thousands leaves.
        if digits.strip_prefix('0').is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit())) {
            return Err(self.is_not("the number without leading zeros or commas"));
        }
        let number = spelling::whole(digits).map_err(|error| self.flaw(error))?;
        i64::try_from(number).map(|number| sign * number).map_err(|_| self.is_not("a number below 2^63"))
    }

    pub fn whole(&self) -> Read<u64> {
        self.integer()?.try_into().map_err(|_| self.is_not("a number that isn't negative"))
    }

    /// A number, or -1 for its default.
    pub fn whole_or_default(&self) -> Read<Option<u64>> {
        if self.integer()? == -1 { Ok(None) } else { self.whole().map(Some) }
    }

    pub fn flag(&self) -> Read<bool> {
        match self.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.is_not("True or False")),
        }
    }

    /// Whether it asks for nothing: false, zero, none or empty.
    pub fn is_off(&self) -> bool {
        match &self.content {
            Content::Null => true,
            Content::Text(text) => {
                matches!(self.flag(), Ok(false))
                    || ["", "none", "[]"].contains(&text.trim().to_ascii_lowercase().as_str())
                    || text.parse() == Ok(0.0)
            }
            Content::List(items) => items.is_empty(),
            Content::Map(pairs) => pairs.is_empty(),
        }
    }

    /// The place of a name among some, or the number that it is.
    pub fn choice(&self, names: &[&str]) -> Read<usize> {
        let text = self.text().unwrap_or_default();
        let place = names.iter().position(|name| name.eq_ignore_ascii_case(text)).or(text.parse().ok());
        let expected = || self.is_not(&format!("0 to {}, or one of {}", names.len() - 1, names.join(", ")));
        place.filter(|&place| place < names.len()).ok_or_else(expected)
    }
}
