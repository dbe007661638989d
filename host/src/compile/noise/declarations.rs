//! The declarations at the top level of a source, and which of them its entries need.

use std::collections::HashSet;

use super::tokens::{Token, tokens, with_depth};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A function with its body.
    Function,
    /// A variable with an initialiser, or a `constexpr` function. The compiler has to be able to evaluate it.
    Constant,
    Other,
}

pub struct Declaration<'a> {
    pub tokens: &'a [Token<'a>],
    pub kind: Kind,
    /// The number of tokens before its body or its semicolon.
    pub head: usize,
}

/// A namespace's braces are declarations of their own, so that what lies between them is at the top level too.
pub fn split<'a>(mut tokens: &'a [Token<'a>]) -> Vec<Declaration<'a>> {
    let mut declarations = Vec::new();
    while !tokens.is_empty() {
        let declaration = first(tokens);
        tokens = &tokens[declaration.tokens.len()..];
        declarations.push(declaration);
    }
    declarations
}

fn first<'a>(tokens: &'a [Token<'a>]) -> Declaration<'a> {
    let up_to = |last: usize, kind, head| Declaration { tokens: &tokens[..tokens.len().min(last + 1)], kind, head };
    if tokens[0].is_directive() || tokens[0].text == "}" {
        return up_to(0, Kind::Other, 0);
    }
    let head = find(tokens, 0, &["{", ";"]);
    let outer = outer_tokens(&tokens[..head]);
    let has = |word: &str| outer.contains(&word);
    let has_body = tokens.get(head).is_some_and(|token| token.text == "{");
    if has_body && (has("namespace") || outer == ["extern", "\"C\""]) {
        return up_to(head, Kind::Other, head);
    }
    let has_type_keyword = ["struct", "class", "union", "enum", "using", "typedef"].into_iter().any(has);
    let is_type = has_type_keyword && !has("__global__") && !has("__device__");
    let is_initialised = has("=") && !has("operator");
    if has_body && has("(") && !is_type && !is_initialised {
        let kind = if has("constexpr") { Kind::Constant } else { Kind::Function };
        return up_to(find(tokens, 1, &["}"]), kind, head);
    }
    let kind = if !is_type && (is_initialised || has("static_assert")) { Kind::Constant } else { Kind::Other };
    up_to(find(tokens, 0, &[";"]), kind, head)
}

/// The index of the first of these texts at this depth of brackets, or else the number of tokens.
fn find(tokens: &[Token], wanted_depth: isize, texts: &[&str]) -> usize {
    let found = with_depth(tokens).position(|(depth, token)| depth == wanted_depth && texts.contains(&token.text));
    found.unwrap_or(tokens.len())
}

/// The tokens outside all brackets, angle brackets included, and the brackets that open there.
fn outer_tokens<'a>(head: &[Token<'a>]) -> Vec<&'a str> {
    let mut angles = 0;
    let mut outer: Vec<&str> = Vec::new();
    for (_, token) in with_depth(head).filter(|(depth, _)| *depth == 0) {
        match token.text {
            "<" if outer.last() != Some(&"operator") => angles += 1,
            ">" if angles > 0 => angles -= 1,
            text if angles == 0 => outer.push(text),
            _ => {}
        }
    }
    outer
}

impl<'a> Declaration<'a> {
    /// A function's name, and the attributes and macros that look like one.
    fn names(&self) -> Vec<&'a str> {
        let outer = outer_tokens(&self.tokens[..self.head]);
        let called = outer.windows(2).filter(|pair| pair[1] == "(").map(|pair| pair[0]);
        called.filter(|name| !["__launch_bounds__", "__attribute__", "decltype"].contains(name)).collect()
    }

    fn identifiers(&self) -> impl Iterator<Item = &'a str> {
        let all = self.tokens.iter().flat_map(|token| token.definition().into_iter().chain([*token]));
        all.filter(Token::is_identifier).map(|token| token.text)
    }

    /// Whether the declaration may be used without being named.
    fn is_root(&self) -> bool {
        self.kind != Kind::Function || self.tokens[..self.head].iter().any(|token| token.text == "operator")
    }
}

/// For each declaration, whether the entries may need it. The other kernels of a file needn't compile with noise.
pub fn needed(declarations: &[Declaration], entries: &[String]) -> Vec<bool> {
    let names: Vec<_> = declarations.iter().map(Declaration::names).collect();
    let mut named: HashSet<_> = entries.iter().flat_map(|entry| tokens(entry)).map(|token| token.text).collect();
    let mut needed = vec![false; declarations.len()];
    loop {
        let mut has_grown = false;
        for (index, declaration) in declarations.iter().enumerate() {
            if !needed[index] && (declaration.is_root() || names[index].iter().any(|name| named.contains(name))) {
                needed[index] = true;
                named.extend(declaration.identifiers());
                has_grown = true;
            }
        }
        if !has_grown {
            return needed;
        }
    }
}
