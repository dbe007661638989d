//! The keys of a map, taken one by one, so that those which nothing has read are known.

use super::node::{Flaw, Node, Read};

pub struct Key {
    pub name: String,
    pub line: usize,
    pub value: Node,
}

#[derive(Default)]
pub struct Keys {
    /// Where the map begins.
    pub line: usize,
    pub left: Vec<Key>,
}

impl Keys {
    /// The keys of a map. Nothing is an empty map.
    pub fn of(map: &Node) -> Read<Self> {
        let pairs = map.pairs().or(map.is_null().then_some(&[])).ok_or_else(|| map.is_not("`Key: value` pairs"))?;
        let key = |(key, value): &(Node, Node)| Key { name: key.sketch(0), line: key.line, value: value.clone() };
        Ok(Self { line: map.line, left: pairs.iter().map(key).collect() })
    }

    /// Takes each key that has one of these names.
    pub fn take_all(&mut self, names: &[&str]) -> Vec<Key> {
        self.left.extract_if(.., |key| key.is_among(names)).collect()
    }

    /// Takes them all, and gives the last, unless it has no value.
    pub fn take(&mut self, names: &[&str]) -> Option<Key> {
        self.take_all(names).pop().filter(|key| !key.value.is_null())
    }

    pub fn get<T>(&mut self, names: &[&str], read: impl FnOnce(&Node) -> Read<T>) -> Read<Option<T>> {
        self.take(names).map(|key| key.read(read)).transpose()
    }

    pub fn require<T>(&mut self, name: &str, read: impl FnOnce(&Node) -> Read<T>) -> Read<T> {
        self.get(&[name], read)?.ok_or_else(|| Flaw::new(self.line, format_args!("`{name}` is missing; add it")))
    }

    pub fn flag(&mut self, names: &[&str], default: bool) -> Read<bool> {
        Ok(self.get(names, Node::flag)?.unwrap_or(default))
    }

    pub fn has_any(&self, patterns: &[&str]) -> bool {
        self.left.iter().any(|key| key.is_among(patterns))
    }
}

impl Key {
    pub fn read<T>(&self, read: impl FnOnce(&Node) -> Read<T>) -> Read<T> {
        read(&self.value).map_err(|flaw| flaw.within(&self.name))
    }

    /// Whether its name is one of these. A `*` at a pattern's end stands for any rest.
    pub fn is_among(&self, patterns: &[&str]) -> bool {
        let matches = |pattern: &&str| match pattern.strip_suffix('*') {
            Some(start) => self.name.starts_with(start),
            None => self.name == *pattern,
        };
        patterns.iter().any(matches)
    }
}
