//! Puts `km::noise::Real` in place of a source's floating-point types and literals.
//!
//! The rewriter goes by tokens and knows no types, so the compiler may refuse the result. The caller then does without
//! noise.

use serde::{Deserialize, Serialize};

use crate::compile::syntax::Edits;
use crate::compile::syntax::declarations::{self, Declaration, Kind};
use crate::compile::syntax::tokens::{Token, text_at, text_before, tokens, with_depth};

const REAL: &str = "km::noise::Real";

/// The functions that `kernmark_real_math.h` overloads, and that a source may call in `std`.
#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "sqrt", "cbrt", "exp", "exp2", "cosh", "tgamma", "atan", "asin", "expm1", "log1p", "sinh", "tanh", "asinh",
    "acosh", "atanh", "acos", "erf", "erfc", "lgamma", "log", "log2", "log10", "sin", "cos", "tan", "fabs", "abs",
    "fmax", "fmin", "copysign", "hypot", "atan2", "rint", "nearbyint", "round", "floor", "ceil", "trunc", "pow",
    "sqrtf", "expf", "logf", "tanhf", "fabsf", "fmaxf", "fminf", "powf", "sinf", "cosf", "erff", "fma",
];

/// What becomes noisy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    /// Every `float` and `double`, in memory too. This is for a native reference, which is given converted tensors.
    Everything,
    /// The doubles, and also the `float` variables and casts within functions. This is the closer model, but it is less
    /// likely to compile.
    FloatsToo,
    Doubles,
}

/// Which `float`s become noisy.
#[derive(Clone, Copy)]
enum Floats<'a> {
    None,
    /// The plain variables and the casts, at the indices for which the function holds.
    Scalars(&'a dyn Fn(usize) -> bool),
    All,
}

/// Rewrites a source, and removes the functions that its entries don't need.
pub fn source(text: &str, entries: &[String], scope: Scope) -> String {
    let tokens = tokens(text);
    let declarations = declarations::split(&tokens);
    let mut edits = Edits::default();
    for (declaration, is_needed) in declarations.iter().zip(declarations::needed_functions(&declarations, entries)) {
        if is_needed {
            edits.add_noise(declaration, scope);
        } else {
            edits.remove(declaration.tokens);
            for token in declaration.tokens {
                edits.rewrite_doubles(&token.definition());
            }
        }
    }
    edits.apply(text)
}

/// Rewrites an entry's name, which may include a type, as `twice<double>` does.
pub fn entry(text: &str) -> String {
    let mut edits = Edits::default();
    edits.add_noise_to_entries(&tokens(text), Scope::Doubles);
    edits.apply(text)
}

/// Whether code may allocate 4 bytes for each `float`. It would overrun that memory in [`Scope::Everything`].
pub fn allocates_bytes(tokens: &[Token]) -> bool {
    let has = |word: &str| tokens.iter().any(|token| token.text == word);
    ["malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "__builtin_alloca"].into_iter().any(has)
        && !has("sizeof")
}

impl Edits {
    pub fn add_noise(&mut self, declaration: &Declaration, scope: Scope) {
        let Declaration { tokens, kind, head } = *declaration;
        if kind == Kind::Constant {
            return;
        }
        // A kernel's parameters have to keep their sizes.
        let is_kernel = declaration.head_has("__global__") || declaration.head_has("extern");
        let takes_floats = |index| kind == Kind::Function && (index > head || !is_kernel);
        match scope {
            Scope::Everything => self.rewrite_tokens(tokens, Floats::All, true),
            Scope::FloatsToo => self.rewrite_tokens(tokens, Floats::Scalars(&takes_floats), true),
            Scope::Doubles => self.rewrite_tokens(tokens, Floats::None, true),
        }
    }

    pub fn add_noise_to_entries(&mut self, tokens: &[Token], scope: Scope) {
        self.rewrite_tokens(tokens, if scope == Scope::Everything { Floats::All } else { Floats::None }, false);
    }

    /// Leaves floats and literals alone. This is for macros, which may be used in a constant.
    fn rewrite_doubles(&mut self, tokens: &[Token]) {
        self.rewrite_tokens(tokens, Floats::None, false);
    }

    fn rewrite_tokens(&mut self, tokens: &[Token], floats: Floats, takes_literals: bool) {
        let takes_all = matches!(floats, Floats::All);
        let takes_floats = |index| takes_all || matches!(floats, Floats::Scalars(is_within) if is_within(index));
        // `std::max(x, 0.f)` needs two arguments of one type.
        let is_overloaded =
            |name, next| FUNCTIONS.contains(&name) || (takes_all && matches!((name, next), ("max" | "min", "(")));
        // The depth of each conditional whose colon is still to come.
        let mut conditionals = Vec::new();
        let mut constant_until = 0;
        for (index, (depth, token)) in with_depth(tokens).enumerate() {
            let before = |distance| text_before(tokens, index, distance);
            let after = |distance: usize| text_at(tokens, index + distance);
            let replacement = match token.text {
                _ if token.is_directive() => {
                    self.rewrite_doubles(&token.definition());
                    continue;
                }
                _ if index < constant_until => continue,
                "constexpr" if before(1) == "if" => continue,
                "static" if after(1) != "const" || depth == 0 => continue,
                "constexpr" | "static_assert" | "static" => {
                    constant_until = index + statement(&tokens[index..]).len();
                    continue;
                }
                "double" if before(1) == "long" || before(2) == "numeric_limits" => continue,
                "double" => REAL.into(),
                "double2" | "double3" | "double4" | "make_double2" | "make_double3" | "make_double4" => {
                    format!("km::noise::{}", token.text.replace("double", "Real"))
                }
                "float" if takes_all && before(2) != "numeric_limits" => REAL.into(),
                "float2" | "float3" | "float4" | "make_float2" | "make_float3" | "make_float4" if takes_all => {
                    format!("km::noise::{}", token.text.replace("float", "Real"))
                }
                "float" if takes_floats(index) && is_scalar_float(tokens, index) => REAL.into(),
                "__half2float" | "__bfloat162float" if takes_floats(index) => REAL.into(),
                // Unqualified, a call finds the overloads for its argument.
                "std" if after(1) == "::" && is_overloaded(after(2), after(3)) => String::new(),
                "::" if is_overloaded(after(1), after(2)) && (before(1) == "std" || !is_qualifier(before(1))) => {
                    " ".into()
                }
                "?" => {
                    conditionals.push(depth);
                    "? km::noise::Branch<0>() =".into()
                }
                ":" if conditionals.pop_if(|open| *open == depth).is_some() => ": km::noise::Branch<1>() =".into(),
                literal if takes_literals && token.is_double_literal() => format!("{REAL}({literal})"),
                _ => continue,
            };
            self.replace(token.range(), replacement);
        }
    }
}

/// Whether a token before `::` names a namespace or a class.
fn is_qualifier(text: &str) -> bool {
    text == ">" || (text != "return" && crate::compile::is_identifier(text))
}

/// The tokens up to the end of the statement or of the brackets in which the first one stands.
fn statement<'a, 'b>(tokens: &'b [Token<'a>]) -> &'b [Token<'a>] {
    let is_end = |(depth, token): (isize, &Token)| depth == 0 && (token.text == ";" || token.nesting() < 0);
    &tokens[..with_depth(tokens).position(is_end).unwrap_or(tokens.len())]
}

/// Whether the `float` at this index is a cast, or the type of plain variables or of a result. Whatever lies in memory
/// has to keep its size.
fn is_scalar_float(tokens: &[Token], index: usize) -> bool {
    let before = |distance| text_before(tokens, index, distance);
    let Some(next) = tokens.get(index + 1) else { return false };
    match next.text {
        ")" => before(1) == "(" && !matches!(before(2), "sizeof" | "alignof"),
        ">" => before(2) == "static_cast",
        // `float (*rows)[4]` is no cast.
        "(" => tokens.get(index + 2).is_some_and(|token| !matches!(token.text, "*" | "&")),
        _ if !next.is_identifier() || next.text == "const" => false,
        _ if matches!(before(1), "typedef" | "volatile" | "__shared__") => false,
        _ => {
            let declaration = statement(&tokens[index + 1..]);
            let outer_tokens = with_depth(declaration).filter(|(depth, _)| *depth == 0);
            let outer: Vec<_> = outer_tokens.map(|(_, token)| token.text).collect();
            let is_scalar = |declarator: &[&str]| !matches!(declarator, ["*" | "&", ..] | [_, "[", ..]);
            outer.get(1) == Some(&"(") || outer.split(|text| *text == ",").all(is_scalar)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// With `R` for the number type, and single spaces.
    fn rewritten(text: &str, scope: Scope) -> String {
        let text = source(text, &["k".into()], scope).replace(REAL, "R").replace("km::noise::", "");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn body(text: &str) -> String {
        let whole = rewritten(&format!("void k() {{ {text} }}"), Scope::FloatsToo);
        whole["void k() { ".len()..whole.len() - 2].into()
    }

    #[test]
    fn doubles_and_their_literals_become_noisy() {
        assert_eq!(
            body("double a = 0.5 * 2 + 1e-5 - 1.f + 0xe + 0x1p3;"),
            "R a = R(0.5) * 2 + R(1e-5) - 1.f + 0xe + R(0x1p3);"
        );
        assert_eq!(body("double2 z = make_double2(1, 2); // double"), "R2 z = make_Real2(1, 2); // double");
        assert_eq!(body("return ::exp(std::log(a)) + my::exp(a);"), "return exp( log(a)) + my::exp(a);");
        assert_eq!(entry("twice<double, 2>"), "twice<km::noise::Real, 2>");
    }

    #[test]
    fn floats_in_memory_keep_their_size() {
        assert_eq!(body("float a = (float)x[0], b = float(a);"), "R a = (R)x[0], b = R(a);");
        for kept in
            ["float* p = x, a;", "float a = 0, *p = x;", "float a, tile[4];", "n = sizeof(float);", "f<float>(x);"]
        {
            assert_eq!(body(kept), kept);
        }
        let text = "float f(float a, float* p) { return a; } __global__ void k(float a) { f(a, 0); }";
        let noisy = "R f(R a, float* p) { return a; } __global__ void k(float a) { f(a, 0); }";
        assert_eq!(rewritten(text, Scope::FloatsToo), noisy);
        assert_eq!(rewritten(text, Scope::Doubles), text);
    }

    #[test]
    fn constants_stay_constant() {
        let constants = "namespace n { const double pi = 3.14; } constexpr double f(double a) { return 0.5; }";
        assert_eq!(rewritten(constants, Scope::FloatsToo), constants);
        assert_eq!(body("constexpr double a = 1.0; double b;"), "constexpr double a = 1.0; R b;");
        assert_eq!(rewritten("#define T double\n#define EPS 1e-5", Scope::Doubles), "#define T R #define EPS 1e-5");
    }

    #[test]
    fn each_branch_of_a_conditional_is_marked() {
        let marked =
            "for (int i : all) a ? Branch<0>() = (b ? Branch<0>() = c : Branch<1>() = d) : Branch<1>() = n::e;";
        assert_eq!(body("for (int i : all) a ? (b ? c : d) : n::e;"), marked);
    }

    #[test]
    fn functions_that_the_entry_does_not_need_are_left_out() {
        let text = "template <class T = int> T used(T a) { return a; }\nvoid other() {\n#define A 1\nk(); }\nvoid k() { used(1); }";
        let kept = "template <class T = int> T used(T a) { return a; } #define A 1 void k() { used(1); }";
        assert_eq!(rewritten(text, Scope::Doubles), kept);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_rewritten_and_keeps_its_lines(text in "(double|float| k|static|const|\n#define|[-(){}<>=;:?,*é\n\"' ]|0\\.5|/\\*){0,40}") {
            let lines = |text: &str| text.matches('\n').count();
            prop_assert_eq!(lines(&source(&text, &["k".into()], Scope::FloatsToo)), lines(&text));
        }
    }
}
