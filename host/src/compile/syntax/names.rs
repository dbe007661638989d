//! What a source does with names, which decides where a macro of the same name can be defined.

use std::collections::{HashMap, HashSet};

use super::tokens::{text_at, text_before, tokens};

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
    /// The names that a `#define` defines.
    defined: HashSet<String>,
    /// The offset of each `#define` that lies outside every conditional directive.
    always_defined: HashMap<String, usize>,
    /// The names in conditional directives.
    tested: HashSet<String>,
}

impl Names {
    pub fn of(source: &str) -> Self {
        let mut names = Self::default();
        let tokens = tokens(source);
        let mut depth = 0;
        for (index, token) in tokens.iter().enumerate() {
            if let Some(directive) = token.directive() {
                let operands = token.operands();
                let words = || operands.iter().map(|operand| operand.text.to_owned());
                names.mentioned.extend(words());
                match directive {
                    "define" => names.defined.extend(words().take(1)),
                    "if" | "elif" | "ifdef" | "ifndef" => names.tested.extend(words()),
                    _ => {}
                }
                match directive {
                    "define" if depth == 0 => names.always_defined.extend(words().take(1).zip([token.start])),
                    "if" | "ifdef" | "ifndef" => depth += 1,
                    "endif" => depth -= 1,
                    _ => {}
                }
            } else if token.is_identifier() {
                if !names.mentioned.contains(token.text) {
                    names.mentioned.insert(token.text.into());
                }
                let ends_declarator = matches!(text_at(&tokens, index + 1), "," | ")" | ">" | "=" | ";" | "[");
                if ends_declarator && names.may_be_type(text_before(&tokens, index, 1)) {
                    names.declared.insert(token.text.into());
                }
            }
        }
        names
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
             #ifndef G\nconstexpr int G = 1;\n#endif\n#pragma unroll H\n// int I;",
        );
        let declared = ["A", "B", "c", "D", "E", "F", "G", "H", "I"].map(|name| names.declares(name));
        assert_eq!(declared, [true, true, true, false, false, false, false, false, false]);
        assert_eq!(["H", "I"].map(|name| names.mentions(name)), [true, false]);
    }
}
