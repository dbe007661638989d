//! A value in a file, with its line, and the ways to read a value.

use std::fmt::Display;
use std::rc::Rc;

use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_plugin_api::Error;

/// The most items of a list or a map that a message shows.
const MAX_SHOWN_ITEMS: usize = 20;

/// A message about one line of a file: an error, or an unsupported feature.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub line: usize,
    pub message: String,
}

pub type Parsed<T> = Result<T, Diagnostic>;

impl Diagnostic {
    pub fn new(line: usize, message: impl Display) -> Self {
        Self { line, message: message.to_string() }
    }

    /// Puts the name of the enclosing key or entry in front of the message.
    pub fn within(self, name: impl Display) -> Self {
        Self::new(self.line, format_args!("{name}: {}", self.message))
    }

    pub fn in_file(self, name: &str) -> Error {
        Error::input(format_args!("{name}:{}: {}", self.line, self.message))
    }
}

/// A value and its line. Cloning one is cheap.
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

    pub fn error(&self, message: impl Display) -> Diagnostic {
        Diagnostic::new(self.line, message)
    }

    /// The error for a value that isn't what was expected.
    pub fn unexpected(&self, expected: &str) -> Diagnostic {
        let found = if self.is_null() { "nothing".into() } else { quoted(&self.excerpt(2)) };
        self.error(format_args!("found {found}; write {expected}"))
    }

    /// The value as it would be written, for a message. Long values and those deeper than `depth` are cut short.
    pub fn excerpt(&self, depth: usize) -> String {
        match &self.content {
            Content::Null => "null".into(),
            Content::Text(text) => text.chars().take(80).collect(),
            Content::List(_) if depth == 0 => "[...]".into(),
            Content::Map(_) if depth == 0 => "{...}".into(),
            Content::List(items) => {
                let items: Vec<_> = items.iter().take(MAX_SHOWN_ITEMS).map(|item| item.excerpt(depth - 1)).collect();
                format!("[{}]", items.join(", "))
            }
            Content::Map(pairs) => {
                let pair = |(key, value): &(Node, Node)| format!("{}: {}", key.excerpt(0), value.excerpt(depth - 1));
                let pairs: Vec<_> = pairs.iter().take(MAX_SHOWN_ITEMS).map(pair).collect();
                format!("{{{}}}", pairs.join(", "))
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// Whether the value is absent: YAML's null or Python's `None`.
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
        let (_, value) = self.pairs()?.iter().rfind(|(name, _)| name.text() == Some(key))?;
        Some(value)
    }

    /// The items of a list. Null counts as an empty list.
    pub fn list(&self) -> Parsed<&[Node]> {
        if self.is_null() { Ok(&[]) } else { self.items().ok_or_else(|| self.unexpected("a list")) }
    }

    pub fn integer(&self) -> Parsed<i64> {
        let text = self.text().ok_or_else(|| self.unexpected("a whole number"))?.replace('_', "");
        let digits = text.strip_prefix('-').unwrap_or(&text);
        // To Tensile's parser `010` is 8, and a comma between thousands leaves such a number too.
        if matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]) {
            return Err(self.unexpected("the number without leading zeros or commas"));
        }
        let magnitude = spelling::whole(digits).map_err(|error| self.error(error))?;
        let magnitude = i64::try_from(magnitude).map_err(|_| self.unexpected("a number below 2^63"))?;
        Ok(if text.starts_with('-') { -magnitude } else { magnitude })
    }

    pub fn whole(&self) -> Parsed<u64> {
        self.integer()?.try_into().map_err(|_| self.unexpected("a number that isn't negative"))
    }

    /// Reads a whole number, or `None` for the -1 that stands for a default.
    pub fn whole_or_default(&self) -> Parsed<Option<u64>> {
        if self.integer()? == -1 { Ok(None) } else { self.whole().map(Some) }
    }

    pub fn flag(&self) -> Parsed<bool> {
        match self.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.unexpected("True or False")),
        }
    }

    /// Whether the value asks for nothing: it is false, zero, none or empty.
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

    /// Reads one of these names, or its index, and returns the index.
    pub fn choice(&self, names: &[&str]) -> Parsed<usize> {
        let text = self.text().unwrap_or_default();
        match names.iter().position(|name| name.eq_ignore_ascii_case(text)).or(text.parse().ok()) {
            Some(index) if index < names.len() => Ok(index),
            _ => Err(self.unexpected(&format!("0 to {}, or one of {}", names.len() - 1, names.join(", ")))),
        }
    }

    /// Like [`Self::choice`], but also reads false as 0 and true as 1.
    pub fn flag_or_choice(&self, names: &[&str]) -> Parsed<usize> {
        match self.flag() {
            Ok(flag) => Ok(usize::from(flag)),
            Err(_) => self.choice(names),
        }
    }
}
