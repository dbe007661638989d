//! Changes to a source that keep each token on its line.

use std::ops::Range;

use super::tokens::Token;

/// Replacements of ranges of a text. The ranges don't overlap.
#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }

    /// Directives other than pragmas stay, since an `#if` may end elsewhere and a `#define` may serve others.
    pub fn remove(&mut self, tokens: &[Token]) {
        for token in tokens.iter().filter(|token| matches!(token.directive(), None | Some("pragma"))) {
            self.replace(token.range(), "\n".repeat(token.text.matches('\n').count()));
        }
    }

    pub fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        let mut result = String::new();
        let mut copied = 0;
        for (range, replacement) in self.0 {
            result += &text[copied..range.start];
            result += &replacement;
            copied = range.end;
        }
        result + &text[copied..]
    }
}
