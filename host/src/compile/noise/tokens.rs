//! C++ source as tokens, without comments. A preprocessor directive is one token.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::compile::{is_identifier, pattern};

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"//[^\n]*|/\*.*?\*/",
        r"^[ \t]*#(?:\\\r?\n|/\*.*?\*/|[^\n])*",
        r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#,
        r"\.?\d(?:[eEpP][+-]|[\w.'])*",
        r"\w+|::|[=!<>]=|\S",
    ];
    pattern(&format!("(?ms){}", kinds.join("|")))
});

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The token's offset in the source.
    pub start: usize,
}

impl Token<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is_directive(&self) -> bool {
        self.text.len() > 1 && self.text.trim_start().starts_with('#')
    }

    pub fn is_identifier(&self) -> bool {
        is_identifier(self.text)
    }

    /// Whether the token is a floating-point literal without a suffix.
    pub fn is_double_literal(&self) -> bool {
        let is_number = self.text.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit());
        let is_hexadecimal = self.text.starts_with("0x") || self.text.starts_with("0X");
        let marks: &[char] = if is_hexadecimal { &['p', 'P'] } else { &['.', 'e', 'E'] };
        is_number && self.text.contains(marks) && self.text.ends_with(|last: char| last.is_ascii_digit() || last == '.')
    }

    /// How the token changes the depth of brackets.
    pub fn nesting(&self) -> isize {
        match self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }

    /// The tokens of a `#define`, after that word. Any other token has none.
    pub fn definition(&self) -> Vec<Self> {
        let directive = self.text.trim_start().strip_prefix('#').map(str::trim_start);
        let rest = directive.and_then(|directive| directive.strip_prefix("define")).unwrap_or_default();
        let offset = self.range().end - rest.len();
        tokens(rest).into_iter().map(|token| Token { start: offset + token.start, ..token }).collect()
    }
}

pub fn tokens(source: &str) -> Vec<Token<'_>> {
    let all = TOKEN.find_iter(source).map(|found| Token { text: found.as_str(), start: found.start() });
    all.filter(|token| !token.text.starts_with("//") && !token.text.starts_with("/*")).collect()
}

/// Each token with the number of brackets that are open before it.
pub fn with_depth<'a, 'b>(tokens: &'b [Token<'a>]) -> impl Iterator<Item = (isize, &'b Token<'a>)> {
    let mut depth = 0;
    tokens.iter().map(move |token| {
        let before = depth;
        depth += token.nesting();
        (before, token)
    })
}
