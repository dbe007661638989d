//! YAML as a tree of nodes, within limits.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::node::{Content, Flaw, Node, Read};

const MAX_DEPTH: usize = 32;
/// Each use of an alias counts in full.
const MAX_VALUES: usize = 10_000_000;

/// The one document of a text. A map that `is_unwanted` is read, but kept only as an empty one.
pub fn parse(text: &str, is_unwanted: fn(&Node) -> bool) -> Read<Node> {
    let mut builder = Builder { parser: Parser::new_from_str(text), anchors: HashMap::new(), values: 0, is_unwanted };
    let root = builder.node(0)?.ok_or_else(|| Flaw::new(1, "the file is empty"))?;
    match builder.node(0)? {
        Some(second) if !second.is_null() => Err(second.flaw("a second document begins; give each its own file")),
        _ => Ok(root),
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Each anchored node, with the number of values in it.
    anchors: HashMap<usize, (Node, usize)>,
    values: usize,
    is_unwanted: fn(&Node) -> bool,
}

impl<'a> Builder<'a> {
    fn event(&mut self) -> Read<(Event<'a>, usize)> {
        loop {
            match self.parser.next_event() {
                Some(Ok((Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _))) => {}
                Some(Ok((event, span))) => return Ok((event, span.start.line())),
                None => return Ok((Event::StreamEnd, 0)),
                Some(Err(error)) => {
                    let message = format!("not YAML: {}; check the indentation and the brackets", error.info());
                    return Err(Flaw::new(error.marker().line(), message));
                }
            }
        }
    }

    /// The next node, or `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Read<Option<Node>> {
        let ((event, line), before) = (self.event()?, self.values);
        if depth > MAX_DEPTH {
            return Err(Flaw::new(line, format_args!("nested over {MAX_DEPTH} deep; check the brackets")));
        }
        let (content, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, _)
                if ["", "~", "null", "Null", "NULL"].contains(&&*text) =>
            {
                (Content::Null, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Content::Text(text.into()), anchor),
            Event::SequenceStart(anchor, _) => (Content::List(self.children(depth)?.into()), anchor),
            Event::MappingStart(anchor, _) => (Content::Map(self.pairs(depth)?.into()), anchor),
            Event::Alias(anchor) => {
                let unfinished = || Flaw::new(line, "this alias is inside its own anchor; write the value out");
                let (node, values) = self.anchors.get(&anchor).ok_or_else(unfinished)?;
                self.values += values;
                (node.content.clone(), 0)
            }
            _ => return Ok(None),
        };
        let mut node = Node { line, content };
        if (self.is_unwanted)(&node) {
            (node.content, self.values) = (Content::Map([].into()), before);
        }
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(node.flaw(format_args!("over the limit of {MAX_VALUES} values; split the file")));
        }
        if anchor > 0 {
            self.anchors.insert(anchor, (node.clone(), self.values - before));
        }
        Ok(Some(node))
    }

    fn children(&mut self, depth: usize) -> Read<Vec<Node>> {
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    /// What `<<` merges in comes first, so that the map's own keys count.
    fn pairs(&mut self, depth: usize) -> Read<Vec<(Node, Node)>> {
        let (mut merged, mut own) = (Vec::new(), Vec::new());
        for [key, value] in self.children(depth)?.as_chunks().0 {
            if key.text() != Some("<<") {
                own.push((key.clone(), value.clone()));
                continue;
            }
            for map in value.items().unwrap_or(std::slice::from_ref(value)).iter().rev() {
                merged.extend_from_slice(map.pairs().ok_or_else(|| map.is_not("a map to merge"))?);
            }
        }
        merged.append(&mut own);
        Ok(merged)
    }
}
