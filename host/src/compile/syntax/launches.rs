//! Rewrites `kernel<<<...>>>(...)` as plain C++, which calls `km::cpu::chevrons` of `kernmark_launch.h`.

use super::Edits;
use super::tokens::{Token, text_at, text_before, with_depth};
use crate::compile::is_identifier;

/// Words that may stand before a kernel's name, and are no part of it.
const KEYWORDS: [&str; 3] = ["return", "else", "do"];

/// The runtime's functions that launch a kernel, without their prefix.
const CALLS: [&str; 5] =
    ["LaunchKernel", "LaunchKernelEx", "LaunchKernelExC", "LaunchKernelGGL", "LaunchCooperativeKernel"];

pub fn any(tokens: &[Token]) -> bool {
    (0..tokens.len()).any(|index| opens_at(tokens, index)) || any_by_call(tokens)
}

pub fn any_by_call(tokens: &[Token]) -> bool {
    let mut names =
        tokens.iter().filter_map(|token| token.text.strip_prefix("cuda").or(token.text.strip_prefix("hip")));
    names.any(|name| CALLS.contains(&name))
}

/// A launch that isn't understood is left for the compiler to refuse.
pub fn rewrite(tokens: &[Token], edits: &mut Edits) {
    let tokens: Vec<_> = tokens.iter().filter(|token| !token.is_directive()).copied().collect();
    let mut done = 0;
    for open in 0..tokens.len() {
        if open > done
            && opens_at(&tokens, open)
            && let Some(close) = closing(&tokens, open)
            && let Some(length) = name_length(&tokens[done..open])
        {
            let name = &tokens[open - length..open];
            edits.remove(name);
            edits.remove(&tokens[open + 1..open + 3]);
            edits.replace(tokens[open].range(), call_of(name));
            edits.remove(&tokens[close + 1..close + 3]);
            edits.replace(tokens[close].range(), ")");
            done = close + 3;
        }
    }
}

fn is_triple(tokens: &[Token], index: usize, text: &str) -> bool {
    (index..index + 3).all(|index| text_at(tokens, index) == text)
}

fn opens_at(tokens: &[Token], index: usize) -> bool {
    is_triple(tokens, index, "<") && text_before(tokens, index, 1) != "operator"
}

/// The index of the `>>>` that closes the configuration.
fn closing(tokens: &[Token], open: usize) -> Option<usize> {
    let statement = with_depth(&tokens[open..]).take_while(|(depth, token)| *depth > 0 || token.text != ";");
    let mut outer = statement.enumerate().filter(|(_, (depth, _))| *depth == 0).map(|(offset, _)| open + offset);
    outer.find(|&index| is_triple(tokens, index, ">") && text_at(tokens, index + 3) == "(")
}

/// How many of the last tokens make up the kernel's name, as in `space::kernel<A, B>`, `(*pointer)` or `table[i]`.
fn name_length(tokens: &[Token]) -> Option<usize> {
    let mut start = tokens.len();
    loop {
        let last = text_before(tokens, start, 1);
        if matches!(last, ">" | "]" | ")") {
            start = opening(&tokens[..start])?;
            // Nothing in front of parentheses belongs to the name, unless they call a function.
            let before = text_before(tokens, start, 1);
            let is_call = is_identifier(before) && !KEYWORDS.contains(&before);
            if last == ")" && !is_call {
                break;
            }
            continue;
        }
        if !is_identifier(last) {
            return None;
        }
        start -= 1;
        if text_before(tokens, start, 1) == "template" {
            start -= 1;
        }
        match (text_before(tokens, start, 2), text_before(tokens, start, 1)) {
            ("-", ">") => start -= 2,
            (_, ".") => start -= 1,
            (scope, "::") => {
                start -= 1;
                if scope != ">" && (!is_identifier(scope) || KEYWORDS.contains(&scope)) {
                    break;
                }
            }
            _ => break,
        }
    }
    Some(tokens.len() - start)
}

/// The index of the bracket that the last token closes.
fn opening(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    let mut angles = 0;
    for (index, token) in tokens.iter().enumerate().rev() {
        depth -= token.nesting();
        match token.text {
            ">" if depth == 0 => angles += 1,
            "<" if depth == 0 => angles -= 1,
            _ => {}
        }
        if depth == 0 && angles == 0 {
            return Some(index);
        }
    }
    None
}

fn call_of(name: &[Token]) -> String {
    let mut kernel = String::new();
    for (index, token) in name.iter().enumerate() {
        // Operators such as `->` and `<<` are several tokens.
        if index > 0 && name[index - 1].range().end != token.start {
            kernel.push(' ');
        }
        kernel += token.text;
    }
    format!(
        " km::cpu::chevrons({:?}, [&](auto km_pick) -> decltype(km_pick({kernel})) {{ return km_pick({kernel}); }}, \
         [&](const auto&... km_args) -> decltype({kernel}(km_args...)) {{ {kernel}(km_args...); }})(",
        super::unqualified(&kernel)
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::compile::pattern;
    use crate::compile::syntax::tokens::tokens;

    fn rewritten(source: &str) -> String {
        let mut edits = Edits::default();
        rewrite(&tokens(source), &mut edits);
        edits.apply(source)
    }

    #[test]
    fn the_kernels_name_is_found_in_front_of_the_configuration() {
        let call = pattern(r" km::cpu::chevrons.*? return km_pick\((.*?)\); \}.*?\}\)");
        for (source, expected) in [
            ("if (a > b) k<<<n >> 1, f(2)>>>(x);", "if (a > b) [k](n >> 1, f(2))(x);"),
            ("else ::n::k<T, (1 > 2), V<3>><<<g, Size<2>>>>(x);", "else  [::n::k<T, (1 > 2), V<3>>](g, Size<2>)(x);"),
            ("if (a) (*table[i])<<<g, b>>>();", "if (a) [(*table[i])](g, b)();"),
            ("self->all[0] << <g, b>> >(x);", "[self->all[0]] (g, b) (x);"),
            ("out = operator<<<T>(out, x);", "out = operator<<<T>(out, x);"),
        ] {
            let without_spaces = |text: &str| text.replace(' ', "");
            assert_eq!(without_spaces(&call.replace(&rewritten(source), "[$1]")), without_spaces(expected));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_keeps_its_lines(source in "(<<<|>>>\\(| k|::|[()<>\\[\\];,.\n-]){0,30}") {
            prop_assert_eq!(rewritten(&source).matches('\n').count(), source.matches('\n').count());
        }
    }
}
