//! C++ source as tokens, without comments. A preprocessor directive is one token.

use std::ops::Range;

use crate::compile::is_identifier;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The token's offset in the source.
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is_directive(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('#')
    }

    /// A directive's first word, such as `define`.
    pub fn directive(&self) -> Option<&'a str> {
        let rest = self.text.strip_prefix('#').filter(|rest| !rest.is_empty())?.trim_start();
        Some(&rest[..word_length(rest)])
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

    pub fn nesting(&self) -> isize {
        nesting(self.text)
    }

    /// The tokens of a directive, after its first word. Any other token has none.
    pub fn operands(&self) -> Vec<Self> {
        let Some(word) = self.directive() else { return Vec::new() };
        let rest = &self.text[1..].trim_start()[word.len()..];
        scan(rest, self.range().end - rest.len(), false)
    }

    /// The tokens of a `#define`, after that word. Any other token has none.
    pub fn definition(&self) -> Vec<Self> {
        if self.directive() == Some("define") { self.operands() } else { Vec::new() }
    }
}

/// How a token changes the depth of brackets.
pub fn nesting(token: &str) -> isize {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

pub fn tokens(source: &str) -> Vec<Token<'_>> {
    scan(source, 0, true)
}

/// The tokens of a part of a source. The part begins a line.
pub fn tokens_in(source: &str, part: Range<usize>) -> Vec<Token<'_>> {
    scan(&source[part.clone()], part.start, true)
}

/// Each directive is followed by the tokens of its definition, if it has one.
pub fn with_definitions(source: &str) -> Vec<Token<'_>> {
    tokens(source).into_iter().flat_map(|token| [token].into_iter().chain(token.definition())).collect()
}

fn scan(text: &str, offset: usize, has_directives: bool) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    let mut begins_line = true;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        if first.is_whitespace() {
            begins_line |= first == '\n';
            start += first.len_utf8();
        } else if let Some(length) = comment_length(rest) {
            start += length;
        } else {
            let is_directive = first == '#' && begins_line && has_directives;
            let length = if is_directive { directive_length(rest) } else { token_length(rest, first) };
            tokens.push(Token { text: &rest[..length], start: offset + start });
            begins_line = false;
            start += length;
        }
    }
    tokens
}

fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    Some(text.strip_prefix("/*")?.find("*/").map_or(text.len(), |inside| inside + 4))
}

fn directive_length(text: &str) -> usize {
    let mut length = 0;
    while let Some(first) = text[length..].chars().next().filter(|&first| first != '\n') {
        let rest = &text[length..];
        let continuation = ["\\\n", "\\\r\n"].into_iter().find(|ending| rest.starts_with(ending)).map(str::len);
        length += continuation.or_else(|| comment_length(rest)).unwrap_or_else(|| token_length(rest, first));
    }
    length
}

fn token_length(text: &str, first: char) -> usize {
    let bytes = text.as_bytes();
    match bytes {
        [b'"' | b'\'', ..] => quoted_length(bytes).unwrap_or(1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_length(bytes),
        [b':', b':', ..] | [b'=' | b'!' | b'<' | b'>', b'=', ..] => 2,
        _ => raw_string_length(text).unwrap_or(word_length(text).max(first.len_utf8())),
    }
}

fn word_length(text: &str) -> usize {
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

fn number_length(bytes: &[u8]) -> usize {
    let continues = |pair: &[u8]| match pair {
        [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] => true,
        _ => pair[1].is_ascii_alphanumeric() || b"_.'".contains(&pair[1]),
    };
    1 + bytes.windows(2).take_while(|pair| continues(pair)).count()
}

/// Returns `None` if the literal doesn't end on its line.
fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut index = 1;
    loop {
        match *bytes.get(index)? {
            b'\n' => return None,
            b'\\' => index += 2,
            quote if quote == bytes[0] => return Some(index + 1),
            _ => index += 1,
        }
    }
}

fn raw_string_length(text: &str) -> Option<usize> {
    const MAX_DELIMITER: usize = 16;
    let rest = text.strip_prefix("R\"")?;
    let delimiter = &rest[..rest.bytes().take(MAX_DELIMITER + 1).position(|byte| byte == b'(')?];
    let end = format!("){delimiter}\"");
    Some(text.find(&end)? + end.len())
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

/// The text of a token, or nothing if there is no such token.
pub fn text_at<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    tokens.get(index).map_or("", |token| token.text)
}

pub fn text_before<'a>(tokens: &[Token<'a>], index: usize, distance: usize) -> &'a str {
    index.checked_sub(distance).map_or("", |index| text_at(tokens, index))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn comments_literals_and_directives_hide_what_they_hold() {
        let source = "a /* b */ // c\n  #if d \\\r\n e /* f\n g */\nR\"x(h \")x\" \"i\\\"//\" '\"' 1.5e-3f<=j::k # l";
        let texts: Vec<_> = tokens(source).iter().map(|token| token.text).collect();
        let directive = "#if d \\\r\n e /* f\n g */";
        let rest = ["R\"x(h \")x\"", "\"i\\\"//\"", "'\"'", "1.5e-3f", "<=", "j", "::", "k", "#", "l"];
        assert_eq!(texts, [&["a", directive], &rest[..]].concat());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_token_lies_where_it_says(source in "(R\"|#define|/\\*|\\*/|[a1.e()\"'\\\\é#/ \n-]){0,30}") {
            for token in with_definitions(&source) {
                prop_assert!(!token.text.is_empty());
                prop_assert_eq!(&source[token.range()], token.text);
            }
        }
    }
}
