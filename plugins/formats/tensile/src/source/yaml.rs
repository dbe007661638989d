//! YAML as a tree of nodes, within limits.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::node::{Content, Diagnostic, Node, Parsed};

const MAX_DEPTH: usize = 32;
/// The most values in a file. Each use of an alias counts in full.
const MAX_VALUES: usize = 10_000_000;
const NULLS: [&str; 5] = ["", "~", "null", "Null", "NULL"];

/// Parses a text that has one document. A map that `is_unwanted` is replaced by an empty one, to save memory.
pub fn parse(text: &str, is_unwanted: fn(&Node) -> bool) -> Parsed<Node> {
    let mut builder = Builder { parser: Parser::new_from_str(text), anchors: HashMap::new(), values: 0, is_unwanted };
    let root = builder.node(0)?.ok_or_else(|| Diagnostic::new(1, "the file is empty"))?;
    match builder.node(0)? {
        Some(second) if !second.is_null() => Err(second.error("a second document begins; give each its own file")),
        _ => Ok(root),
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Each anchored node, with the number of values in it.
    anchors: HashMap<usize, (Node, usize)>,
    /// The number of values so far.
    values: usize,
    is_unwanted: fn(&Node) -> bool,
}

impl<'a> Builder<'a> {
    /// The next event that matters, with its line.
    fn event(&mut self) -> Parsed<(Event<'a>, usize)> {
        loop {
            match self.parser.next_event() {
                Some(Ok((Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _))) => {}
                Some(Ok((event, span))) => return Ok((event, span.start.line())),
                None => return Ok((Event::StreamEnd, 0)),
                Some(Err(error)) => {
                    let message = format!("not YAML: {}; check the indentation and the brackets", error.info());
                    return Err(Diagnostic::new(error.marker().line(), message));
                }
            }
        }
    }

    /// The next node, or `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Parsed<Option<Node>> {
        let (event, line) = self.event()?;
        let values_before = self.values;
        if depth > MAX_DEPTH {
            return Err(Diagnostic::new(line, format_args!("nested over {MAX_DEPTH} deep; check the brackets")));
        }
        let (content, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) if NULLS.contains(&&*text) => (Content::Null, anchor),
            Event::Scalar(text, _, anchor, _) => (Content::Text(text.into()), anchor),
            Event::SequenceStart(anchor, _) => (Content::List(self.children(depth)?.into()), anchor),
            Event::MappingStart(anchor, _) => (Content::Map(self.pairs(depth)?.into()), anchor),
            Event::Alias(anchor) => {
                let unfinished = || Diagnostic::new(line, "this alias is inside its own anchor; write the value out");
                let (node, values) = self.anchors.get(&anchor).ok_or_else(unfinished)?;
                self.values += values;
                (node.content.clone(), 0)
            }
            _ => return Ok(None),
        };
        let mut node = Node { line, content };
        if (self.is_unwanted)(&node) {
            node.content = Content::Map([].into());
            self.values = values_before;
        }
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(node.error(format_args!("over the limit of {MAX_VALUES} values; split the file")));
        }
        if anchor > 0 {
            self.anchors.insert(anchor, (node.clone(), self.values - values_before));
        }
        Ok(Some(node))
    }

    fn children(&mut self, depth: usize) -> Parsed<Vec<Node>> {
        let mut children = Vec::new();
        while let Some(child) = self.node(depth + 1)? {
            children.push(child);
        }
        Ok(children)
    }

    /// The pairs of a map. Those that `<<` merges in come first, so that the map's own keys override them.
    fn pairs(&mut self, depth: usize) -> Parsed<Vec<(Node, Node)>> {
        let mut merged = Vec::new();
        let mut own = Vec::new();
        let children = self.children(depth)?;
        let (pairs, _) = children.as_chunks();
        for [key, value] in pairs {
            if key.text() != Some("<<") {
                own.push((key.clone(), value.clone()));
                continue;
            }
            for map in value.items().unwrap_or(std::slice::from_ref(value)).iter().rev() {
                merged.extend_from_slice(map.pairs().ok_or_else(|| map.unexpected("a map to merge"))?);
            }
        }
        merged.append(&mut own);
        Ok(merged)
    }
}
