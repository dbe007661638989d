//! Parses an expression by the precedence of its operators.

use kernmark_plugin_api::{Error, Result};

use super::{Clause, Node, Value, rewrite};
use crate::space::is_word;

/// The deepest nesting. Each operator of a chain counts, since everything that walks the tree recurses.
const MAX_DEPTH: usize = 100;
/// The operators from the loosest to the tightest. Comparisons are looser, and `**` is tighter.
const LEVELS: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "//", "/", "%"]];
const COMPARISONS: [&str; 7] = ["==", "!=", "<=", ">=", "<", ">", "in"];
const KEYWORDS: [&str; 9] = ["and", "or", "not", "if", "else", "for", "in", "is", "lambda"];
/// A tuple and a set are read as lists.
const BRACKETS: [(&str, &str); 3] = [("(", ")"), ("[", "]"), ("{", "}")];
const MODULES: [&str; 3] = ["math", "np", "numpy"];

pub fn parse(text: &str) -> Result<Node> {
    let mut parser = Parser { rest: text.trim(), depth: 0 };
    // Kernel Tuner's conditions may be written as functions of a dictionary.
    if parser.take("lambda") {
        parser.name()?;
        parser.expect(":")?;
    }
    parser.items("")
}

struct Parser<'a> {
    /// It starts with a token, or is empty.
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        let rest = self.rest;
        let length = match rest.as_bytes() {
            [] => 0,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_length(rest),
            [quote @ (b'\'' | b'"'), ..] => rest[1..].find(char::from(*quote)).map_or(1, |end| end + 2),
            [b'=' | b'!' | b'<' | b'>', b'=', ..] => 2,
            [first @ (b'*' | b'/' | b'<' | b'>'), second, ..] if first == second => 2,
            _ if rest.starts_with(is_word) => rest.find(|character| !is_word(character)).unwrap_or(rest.len()),
            _ => rest.ceil_char_boundary(1),
        };
        &rest[..length]
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.rest = self.rest[token.len()..].trim_start();
        }
        is_next
    }

    fn take_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        tokens.iter().copied().find(|token| self.take(token))
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Error {
        match self.peek() {
            "" => Error::input("it ends too early"),
            token => Error::input(format_args!("`{token}` isn't understood here; see docs/reference/t1.md")),
        }
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(Error::input("it is nested too deeply; split it")) } else { Ok(()) }
    }

    fn name(&mut self) -> Result<String> {
        let token = self.peek();
        if !token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') || KEYWORDS.contains(&token) {
            return Err(self.unexpected());
        }
        self.take(token);
        Ok(token.into())
    }

    /// Reads up to a closing bracket, or to the end if `close` is empty. A lone item in parentheses is no list.
    fn items(&mut self, close: &str) -> Result<Node> {
        let mut items = Vec::new();
        let mut is_list = ["]", "}"].contains(&close);
        while !self.take(close) {
            let depth = self.depth;
            let item = self.item()?;
            self.depth = depth;
            is_list &= !matches!(item, Node::Comprehension(..));
            items.push(item);
            if !self.take(",") {
                self.expect(close)?;
                break;
            }
            is_list = true;
        }
        Ok(if is_list || items.len() != 1 { Node::List(items) } else { items.remove(0) })
    }

    /// An expression, or a comprehension without its brackets.
    fn item(&mut self) -> Result<Node> {
        let item = self.conditional()?;
        let mut clauses = Vec::new();
        loop {
            if self.take("for") {
                let name = self.name()?;
                self.expect("in")?;
                clauses.push(Clause::For(name, self.or()?));
            } else if !clauses.is_empty() && self.take("if") {
                clauses.push(Clause::If(self.or()?));
            } else {
                return Ok(if clauses.is_empty() { item } else { Node::Comprehension(item.into(), clauses) });
            }
            self.descend()?;
        }
    }

    fn conditional(&mut self) -> Result<Node> {
        self.descend()?;
        let then = self.or()?;
        if !self.take("if") {
            return Ok(then);
        }
        let condition = self.or()?;
        self.expect("else")?;
        Ok(Node::Conditional([condition, then, self.conditional()?].into()))
    }

    /// The operators within one operand of a chain don't add to the nesting of the next.
    fn operand(&mut self, read: fn(&mut Self) -> Result<Node>) -> Result<Node> {
        let depth = self.depth;
        let node = read(self)?;
        self.depth = depth;
        Ok(node)
    }

    fn or(&mut self) -> Result<Node> {
        let mut node = self.and()?;
        while self.take("or") {
            self.descend()?;
            node = Node::Or([node, self.operand(Self::and)?].into());
        }
        Ok(node)
    }

    fn and(&mut self) -> Result<Node> {
        let mut node = self.not()?;
        while self.take("and") {
            self.descend()?;
            node = Node::And([node, self.operand(Self::not)?].into());
        }
        Ok(node)
    }

    fn not(&mut self) -> Result<Node> {
        if self.take("not") {
            self.descend()?;
            return Ok(Node::Not(self.not()?.into()));
        }
        let first = self.arithmetic(0)?;
        let mut rest = Vec::new();
        loop {
            let operator = if self.take("not") {
                self.expect("in")?;
                "not in"
            } else if let Some(operator) = self.take_any(&COMPARISONS) {
                operator
            } else if rest.is_empty() {
                return Ok(first);
            } else {
                return Ok(rewrite::comparison(&first, &rest).unwrap_or_else(|| Node::Comparison(first.into(), rest)));
            };
            rest.push((operator, self.arithmetic(0)?));
        }
    }

    fn arithmetic(&mut self, level: usize) -> Result<Node> {
        let Some(operators) = LEVELS.get(level) else { return self.power() };
        let mut node = self.arithmetic(level + 1)?;
        while let Some(operator) = self.take_any(operators) {
            self.descend()?;
            node = Node::Arithmetic(operator, [node, self.arithmetic(level + 1)?].into());
        }
        Ok(node)
    }

    fn power(&mut self) -> Result<Node> {
        if let Some(sign) = self.take_any(&["-", "+"]) {
            self.descend()?;
            return Ok(Node::Arithmetic(sign, [Node::Constant(Value::Integer(0)), self.power()?].into()));
        }
        let mut node = self.atom()?;
        while self.take("[") {
            let index = self.conditional()?;
            self.expect("]")?;
            node = match (node, index) {
                // `p["name"]` is how Kernel Tuner's functions name a tunable.
                (Node::Name(_), Node::Constant(Value::Text(name))) => Node::Name(name.to_string()),
                (list, index) => Node::Index([list, index].into()),
            };
        }
        if self.take("**") {
            self.descend()?;
            node = Node::Arithmetic("**", [node, self.power()?].into());
        }
        Ok(node)
    }

    fn atom(&mut self) -> Result<Node> {
        let token = self.peek();
        if let Some(value) = literal(token) {
            self.take(token);
            return Ok(Node::Constant(value));
        }
        if let Some(close) = BRACKETS.into_iter().find_map(|(open, close)| self.take(open).then_some(close)) {
            return self.items(close);
        }
        let mut name = self.name()?;
        if MODULES.contains(&name.as_str()) && self.take(".") {
            name = self.name()?;
        }
        if !self.take("(") {
            return Ok(Node::Name(name));
        }
        let mut arguments = Vec::new();
        while !self.take(")") {
            arguments.push(self.item()?);
            if self.peek() != ")" {
                self.expect(",")?;
            }
        }
        Ok(rewrite::call(&name, &arguments).unwrap_or(Node::Call(name, arguments)))
    }
}

fn number_length(text: &str) -> usize {
    let continues = |pair: &[u8]| match pair {
        [b'e' | b'E', b'+' | b'-'] => !text.starts_with("0x"),
        _ => pair[1].is_ascii_alphanumeric() || b"_.".contains(&pair[1]),
    };
    1 + text.as_bytes().windows(2).take_while(|pair| continues(pair)).count()
}

fn literal(token: &str) -> Option<Value> {
    match token.as_bytes() {
        b"True" | b"true" => Some(Value::Integer(1)),
        b"False" | b"false" => Some(Value::Integer(0)),
        [b'\'' | b'"', .., _] if !token.contains(|character: char| character == '\\' || character.is_control()) => {
            Some(Value::Text(token[1..token.len() - 1].into()))
        }
        [b'0', b'x', ..] => i64::from_str_radix(&token[2..], 16).ok().map(Value::Integer),
        [b'0'..=b'9' | b'.', ..] if token.contains(['.', 'e', 'E']) => {
            token.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float)
        }
        [b'0'..=b'9', ..] => token.replace('_', "").parse().ok().map(Value::Integer),
        _ => None,
    }
}
