//! What a source does with names, which decides where a macro of the same name can be defined.

use std::collections::{HashMap, HashSet};

use super::declarations::{self, Kind};
use super::tokens::{Token, text_at, text_before, tokens};

/// Words that an expression or a type may follow.
#[rustfmt::skip]
const KEYWORDS: [&str; 17] = [
    "return", "case", "else", "do", "goto", "throw", "new", "sizeof", "const", "volatile", "and", "or", "not", "xor",
    "bitand", "bitor", "unsigned",
];

#[derive(Default)]
pub struct Names {
    mentioned: HashSet<String>,
    /// Parameters, template parameters, variables, members and aliases.
    declared: HashSet<String>,
    /// The constants outside every function and class.
    constants: HashSet<String>,
    /// The names that a `#define` defines.
    defined: HashSet<String>,
    /// The offset of each `#define` that lies outside every conditional directive.
    always_defined: HashMap<String, usize>,
    /// The names in conditional directives.
    tested: HashSet<String>,
}

#[derive(PartialEq)]
enum Conditional {
    /// A header's guard against a second inclusion.
    Guard,
    Never,
    Other,
}

/// Whether a token defines this name as nothing.
fn defines_only(token: Option<&Token>, name: &str) -> bool {
    token.is_some_and(|token| token.definition().iter().map(|word| word.text).eq([name]))
}

impl Names {
    pub fn of(source: &str) -> Self {
        let mut names = Self::default();
        let tokens = tokens(source);
        let mut open = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            if token.is_directive() {
                names.read_directive(&tokens[index..], &mut open);
            } else if token.is_identifier() {
                if !names.mentioned.contains(token.text) {
                    names.mentioned.insert(token.text.into());
                }
                let is_declarator = match text_at(&tokens, index + 1) {
                    "," | ")" | ">" => !open.contains(&Conditional::Never),
                    // Under a condition, a variable may stand in for a macro that isn't always defined.
                    "=" | ";" | "[" => open.iter().all(|conditional| *conditional == Conditional::Guard),
                    _ => false,
                };
                if is_declarator && names.may_be_type(text_before(&tokens, index, 1)) {
                    names.declared.insert(token.text.into());
                }
            }
        }
        let constants = declarations::split(&tokens).into_iter().filter(|it| it.kind == Kind::Constant);
        names.constants = constants.flat_map(|constant| constant.declared_names()).map(Into::into).collect();
        names
    }

    /// Reads the first of these tokens. `open` has the conditional directives that it lies in.
    fn read_directive(&mut self, tokens: &[Token], open: &mut Vec<Conditional>) {
        let words: Vec<_> = tokens[0].operands().iter().map(|operand| operand.text.to_owned()).collect();
        let directive = tokens[0].directive().unwrap_or_default();
        match (directive, &words[..]) {
            ("define", [name, ..]) => {
                self.defined.insert(name.clone());
                if open.is_empty() {
                    self.always_defined.insert(name.clone(), tokens[0].start);
                }
            }
            ("ifndef", [name]) if defines_only(tokens.get(1), name) => open.push(Conditional::Guard),
            ("if", [zero]) if zero == "0" => open.push(Conditional::Never),
            ("if" | "ifdef" | "ifndef", _) => open.push(Conditional::Other),
            ("else" | "elif", _) if let Some(last) = open.last_mut() => *last = Conditional::Other,
            ("endif", _) => _ = open.pop(),
            _ => {}
        }
        if matches!(directive, "if" | "elif" | "ifdef" | "ifndef") {
            self.tested.extend(words.iter().cloned());
        }
        self.mentioned.extend(words);
    }

    /// A macro may stand for an operator.
    fn may_be_type(&self, word: &str) -> bool {
        crate::compile::is_identifier(word) && !KEYWORDS.contains(&word) && !self.defined.contains(word)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.mentioned.contains(name)
    }

    /// Whether a macro of this name would break a declaration. A source that tests for the macro expects it.
    pub fn declares(&self, name: &str) -> bool {
        self.declared.contains(name) && !self.tested.contains(name)
    }

    pub fn has_constant(&self, name: &str) -> bool {
        self.constants.contains(name)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.defined.contains(name)
    }

    /// The offset of a `#define` of this name that no condition can skip.
    pub fn always_defines(&self, name: &str) -> Option<usize> {
        self.always_defined.get(name).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_is_told_from_a_use() {
        let names = Names::of(
            "template <int A, class B> void f(const int c) { g(x * D, (const E)1); return F; }\n\
             #ifndef G\nconstexpr int G = 1;\n#endif\n#pragma unroll H\n// int I;\n\
             #if COMPLEX\n#else\nconst bool J = 0;\n#endif\n#if 0\nvoid g(int K);\n#endif",
        );
        let declared =
            ["A", "B", "c", "D", "E", "F", "G", "H", "I", "J", "K"].into_iter().filter(|name| names.declares(name));
        assert_eq!(declared.collect::<Vec<_>>(), ["A", "B", "c"]);
        assert_eq!(["H", "I"].map(|name| names.mentions(name)), [true, false]);
    }
}
