//! The keys of a map. Readers take them one by one, so the keys that nothing has read are known at the end.

use super::node::{Diagnostic, Node, Parsed};

#[derive(Clone)]
pub struct Key {
    pub name: String,
    pub line: usize,
    pub value: Node,
}

#[derive(Default)]
pub struct Keys {
    /// The line on which the map begins.
    pub line: usize,
    /// The keys that haven't been taken yet.
    pub unread: Vec<Key>,
}

impl Keys {
    /// The keys of a map. Null counts as an empty map.
    pub fn of(map: &Node) -> Parsed<Self> {
        let pairs =
            if map.is_null() { &[] } else { map.pairs().ok_or_else(|| map.unexpected("`Key: value` pairs"))? };
        let key = |(key, value): &(Node, Node)| Key { name: key.excerpt(0), line: key.line, value: value.clone() };
        Ok(Self { line: map.line, unread: pairs.iter().map(key).collect() })
    }

    /// Takes each key that has one of these names.
    pub fn take_all(&mut self, names: &[&str]) -> Vec<Key> {
        self.unread.extract_if(.., |key| key.is_among(names)).collect()
    }

    /// Takes each key that has one of these names, and returns the last, unless its value is null.
    pub fn take(&mut self, names: &[&str]) -> Option<Key> {
        self.take_all(names).pop().filter(|key| !key.value.is_null())
    }

    /// Takes a key, and reads its value.
    pub fn get<T>(&mut self, names: &[&str], read: impl FnOnce(&Node) -> Parsed<T>) -> Parsed<Option<T>> {
        self.take(names).map(|key| key.read(read)).transpose()
    }

    pub fn require<T>(&mut self, name: &str, read: impl FnOnce(&Node) -> Parsed<T>) -> Parsed<T> {
        self.get(&[name], read)?.ok_or_else(|| Diagnostic::new(self.line, format_args!("`{name}` is missing; add it")))
    }

    pub fn flag(&mut self, names: &[&str], default: bool) -> Parsed<bool> {
        Ok(self.get(names, Node::flag)?.unwrap_or(default))
    }

    pub fn has_any(&self, patterns: &[&str]) -> bool {
        self.unread.iter().any(|key| key.is_among(patterns))
    }
}

impl Key {
    /// Reads the value, and adds the key's name to an error.
    pub fn read<T>(&self, read: impl FnOnce(&Node) -> Parsed<T>) -> Parsed<T> {
        read(&self.value).map_err(|diagnostic| diagnostic.within(&self.name))
    }

    /// The error for a key that has the wrong name.
    pub fn unexpected(&self, expected: &str) -> Diagnostic {
        Node::of_text(self.line, &self.name).unexpected(expected)
    }

    /// Whether the key's name is one of these. A `*` at the end of a pattern stands for any text.
    pub fn is_among(&self, patterns: &[&str]) -> bool {
        let matches = |pattern: &&str| match pattern.strip_suffix('*') {
            Some(start) => self.name.starts_with(start),
            None => self.name == *pattern,
        };
        patterns.iter().any(matches)
    }
}
