//! The declarations at the top level of a source, and which of them its entries need.

use std::collections::HashMap;

use super::tokens::{Token, text_at, text_before, tokens, with_depth};
use crate::compile::is_identifier;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A function with its body.
    Function,
    /// A variable with an initialiser, or a `constexpr` function. The compiler has to be able to evaluate it.
    Constant,
    /// A directive, or the start or the end of a namespace.
    Scope,
    Other,
}

pub struct Declaration<'a> {
    pub tokens: &'a [Token<'a>],
    pub kind: Kind,
    /// The number of tokens before its body or its semicolon.
    pub head: usize,
}

const TYPE_KEYWORDS: [&str; 6] = ["struct", "class", "union", "enum", "using", "typedef"];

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
    let up_to = |last: usize, kind, head: usize| {
        // Brackets that don't match can end a declaration within its head.
        let length = tokens.len().min(last + 1);
        Declaration { tokens: &tokens[..length], kind, head: head.min(length) }
    };
    if tokens[0].is_directive() || tokens[0].text == "}" {
        return up_to(0, Kind::Scope, 0);
    }
    let head = head_length(tokens);
    let outer = outer_tokens(&tokens[..head]);
    let has = |word: &str| outer.contains(&word);
    let has_body = tokens.get(head).is_some_and(|token| token.text == "{");
    if has_body && (has("namespace") || matches!(outer[..], ["extern", "\"C\"" | "\"C++\""])) {
        return up_to(head, Kind::Scope, head);
    }
    let has_type_keyword = TYPE_KEYWORDS.into_iter().any(has);
    let returns_type = has_body && outer.last() == Some(&"(");
    let is_type = has_type_keyword && !returns_type && !has("__global__") && !has("__device__");
    let is_initialised = has("=") && !has("operator");
    if has_body && has("(") && !is_type && !is_initialised {
        let kind = if has("constexpr") { Kind::Constant } else { Kind::Function };
        return up_to(head + find(&tokens[head..], 1, &["}"]), kind, head);
    }
    let kind = if !is_type && (is_initialised || has("static_assert")) { Kind::Constant } else { Kind::Other };
    up_to(find(tokens, 0, &[";"]), kind, head)
}

/// The number of tokens before a body or a semicolon. The braces in a constructor's `: a{1}` begin no body.
fn head_length(tokens: &[Token]) -> usize {
    let mut has_initialisers = false;
    let mut previous = "";
    for (index, (depth, token)) in with_depth(tokens).enumerate().filter(|(_, (_, token))| !token.is_directive()) {
        match token.text {
            ":" if depth == 0 && matches!(previous, ")" | "noexcept") => has_initialisers = true,
            "{" if has_initialisers && !matches!(previous, ")" | "}") => {}
            "{" | ";" if depth == 0 => return index,
            _ => {}
        }
        previous = token.text;
    }
    tokens.len()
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
    for (index, (depth, token)) in with_depth(head).enumerate() {
        let is_shift = text_before(head, index, 1) == "<" || text_at(head, index + 1) == "<";
        match token.text {
            _ if depth != 0 || token.is_directive() => {}
            "final" => {}
            "<" if !is_shift && outer.last() != Some(&"operator") => angles += 1,
            ";" => {
                angles = 0;
                outer.push(";");
            }
            ">" if angles > 0 => angles -= 1,
            text if angles == 0 => outer.push(text),
            _ => {}
        }
    }
    outer
}

/// Words that are followed by brackets, and name no function.
const ATTRIBUTES: [&str; 8] = [
    "__launch_bounds__",
    "__cluster_dims__",
    "__maxnreg__",
    "__attribute__",
    "__align__",
    "alignas",
    "decltype",
    "noexcept",
];

/// Functions that the language or its library calls without a source naming them.
const CALLED_IMPLICITLY: [&str; 4] = ["begin", "end", "get", "swap"];

impl<'a> Declaration<'a> {
    /// A function's name, and the macros that look like one.
    pub fn function_names(&self) -> Vec<&'a str> {
        let outer = outer_tokens(&self.tokens[..self.head]);
        let called = outer.windows(2).filter(|pair| pair[1] == "(").map(|pair| pair[0]);
        called.filter(|name| is_identifier(name) && !ATTRIBUTES.contains(name)).collect()
    }

    /// The names that it declares, and perhaps some more.
    pub fn declared_names(&self) -> Vec<&'a str> {
        let outer = outer_tokens(self.tokens);
        if outer.contains(&"enum") {
            return self.identifiers().filter(|name| !["enum", "class", "typedef"].contains(name)).collect();
        }
        let mut names = self.function_names();
        names.extend(self.class_of_operator());
        if self.kind == Kind::Function {
            return names;
        }
        for declarator in outer.split(|text| *text == ",") {
            let end = declarator.iter().position(|text| *text == "=").map_or(declarator.len(), |index| index + 1);
            let is_name =
                |index: &usize| matches!(declarator.get(index + 1), None | Some(&("=" | ";" | "[" | "{" | ":")));
            names.extend((0..end).filter(is_name).map(|index| declarator[index]));
        }
        // These are pointers to functions.
        let pointers = self.tokens[..self.head].windows(3).filter(|three| three[0].text == "(" && three[1].text == "*");
        names.extend(pointers.map(|three| three[2].text));
        names.retain(|name| is_identifier(name));
        names
    }

    pub fn identifiers(&self) -> impl Iterator<Item = &'a str> {
        let all = self.tokens.iter().flat_map(|token| token.definition().into_iter().chain([*token]));
        all.filter(Token::is_identifier).map(|token| token.text)
    }

    pub fn head_has(&self, word: &str) -> bool {
        self.tokens[..self.head].iter().any(|token| token.text == word)
    }

    /// The class in a definition such as `void Runner::operator()() {}`.
    fn class_of_operator(&self) -> Option<&'a str> {
        let outer = outer_tokens(&self.tokens[..self.head]);
        outer.windows(3).find(|three| three[1..] == ["::", "operator"]).map(|three| three[0])
    }

    /// Whether it defines a variable, whose initialisation may call a function.
    pub fn is_variable(&self) -> bool {
        let outer = outer_tokens(&self.tokens[..self.head]);
        let has = |word: &str| outer.contains(&word);
        let is_other = TYPE_KEYWORDS.into_iter().chain(["template", "constexpr", "extern", "static_assert"]).any(has);
        matches!(self.kind, Kind::Constant | Kind::Other) && !is_other && (has("=") || !has("("))
    }

    /// Whether the declaration may be used without being named.
    pub fn is_implicit(&self) -> bool {
        let is_called = self.function_names().iter().any(|name| CALLED_IMPLICITLY.contains(name));
        let is_free_operator = self.head_has("operator") && self.class_of_operator().is_none();
        self.kind == Kind::Scope || is_called || is_free_operator || self.head_has("constructor")
    }
}

/// For each declaration, whether the entries may need it. Only functions can be unneeded.
pub fn needed_functions(declarations: &[Declaration], entries: &[String]) -> Vec<bool> {
    let named = entries.iter().flat_map(|entry| tokens(entry)).map(|token| token.text);
    needed(declarations, named, |declaration| declaration.kind != Kind::Function || declaration.is_implicit())
}

/// For each declaration, whether it is a root, has one of the `named` names, or is named by another that is needed.
pub fn needed<'a>(
    declarations: &[Declaration<'a>],
    named: impl Iterator<Item = &'a str>,
    is_root: impl Fn(&Declaration) -> bool,
) -> Vec<bool> {
    let mut needed: Vec<_> = declarations.iter().map(is_root).collect();
    let mut pending: Vec<_> = named.collect();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (index, declaration) in declarations.iter().enumerate() {
        if needed[index] {
            pending.extend(declaration.identifiers());
            continue;
        }
        for name in declaration.declared_names() {
            by_name.entry(name).or_default().push(index);
        }
    }
    while let Some(name) = pending.pop() {
        for index in by_name.remove(name).unwrap_or_default() {
            if !std::mem::replace(&mut needed[index], true) {
                pending.extend(declarations[index].identifiers());
            }
        }
    }
    needed
}
