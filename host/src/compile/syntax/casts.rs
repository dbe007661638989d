//! Rewrites casts to `void*` as `km::cpu::Cast` of `kernmark_launch.h`, which remembers the type of a kernel.
//!
//! `cudaLaunchKernel` is given a bare address, and the CPU can't call a function without knowing its parameters.

use super::Edits;
use super::tokens::{Token, text_at, text_before};
use crate::compile::is_identifier;

/// After these a whole operand begins, so a binary operator can take the place of the cast.
const BEFORE_OPERAND: [&str; 7] = ["(", ",", "=", "{", "?", ":", "return"];

const TYPES: [&[&str]; 3] = [&["void", "*"], &["const", "void", "*"], &["void", "const", "*"]];

pub fn rewrite(tokens: &[Token], edits: &mut Edits) {
    let tokens: Vec<_> = tokens.iter().filter(|token| !token.is_directive()).copied().collect();
    for start in (0..tokens.len()).filter(|&start| BEFORE_OPERAND.contains(&text_before(&tokens, start, 1))) {
        if let Some((pointer, length)) = cast(&tokens[start..])
            && let Some(name) = operand_name(&tokens[start + length..])
        {
            edits.replace(tokens[start].range(), format!(" km::cpu::Cast<{pointer}>{{{name:?}}} ->* "));
            edits.remove(&tokens[start + 1..start + length]);
        }
    }
}

/// The type and the number of tokens of a cast with which the tokens begin.
fn cast(tokens: &[Token]) -> Option<(String, usize)> {
    let (open, close): (&[&str], _) = match text_at(tokens, 0) {
        "(" => (&["("], ")"),
        "reinterpret_cast" => (&["reinterpret_cast", "<"], ">"),
        _ => return None,
    };
    TYPES.iter().find_map(|pointer| {
        let texts = [open, pointer, &[close]].concat();
        let is_match = texts.iter().enumerate().all(|(index, text)| text_at(tokens, index) == *text);
        is_match.then(|| (pointer.join(" "), texts.len()))
    })
}

/// The unqualified name with which an operand begins, if that operand may be a kernel.
fn operand_name<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let mut index = tokens.iter().position(|token| !["(", "&", "*", "::"].contains(&token.text))?;
    while text_at(tokens, index + 1) == "::" {
        index += 2;
    }
    let name = text_at(tokens, index);
    let is_null = ["nullptr", "__null"].contains(&name);
    (is_identifier(name) && !is_null).then_some(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::compile::syntax::tokens::tokens;

    fn rewritten(source: &str) -> String {
        let mut edits = Edits::default();
        rewrite(&tokens(source), &mut edits);
        edits.apply(source)
    }

    #[test]
    fn only_a_cast_of_a_whole_operand_is_rewritten() {
        let cast = rewritten("f((void*)n::k<1>, p = reinterpret_cast<const void*>(&k));").replace(' ', "");
        assert_eq!(cast, r#"f(km::cpu::Cast<void*>{"k"}->*n::k<1>,p=km::cpu::Cast<constvoid*>{"k"}->*(&k));"#);
        let others = "void f(void*) const; n = sizeof(void*) * a; p = (char*)(void*)q; p = (void*)0; p = (void**)q;";
        assert_eq!(rewritten(others), others);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_keeps_its_lines(source in "(\\(void\n\\*\\)|reinterpret_cast<void\\*>| k|::|[(),=&\n]){0,20}") {
            prop_assert_eq!(rewritten(&source).matches('\n').count(), source.matches('\n').count());
        }
    }
}
