//! The functions that a source declares, with their parameters.

use super::declarations::{self, Declaration, Kind};
use super::tokens::{Token, text_at, tokens, with_depth};

#[derive(Debug, PartialEq)]
pub struct Function {
    pub name: String,
    pub has_body: bool,
    pub is_kernel: bool,
    pub parameters: Vec<Parameter>,
}

#[derive(Debug, PartialEq)]
pub struct Parameter {
    pub name: Option<String>,
    /// The tokens before the name, with a space between each two.
    pub type_name: String,
    pub default: Option<String>,
}

/// Words that can end a parameter that has no name.
const TYPE_WORDS: [&str; 11] =
    ["const", "__restrict__", "__restrict", "int", "long", "short", "char", "unsigned", "float", "double", "bool"];

/// The functions at the top level and in namespaces.
pub fn functions(source: &str) -> Vec<Function> {
    let tokens = tokens(source);
    declarations::split(&tokens).iter().filter_map(Function::of).collect()
}

/// The function's own name in an expression such as `space::scale<float, 4>`.
pub fn unqualified(entry: &str) -> &str {
    let name = entry.split('<').next().unwrap_or_default();
    name.rsplit("::").next().unwrap_or_default().trim()
}

impl Function {
    fn of(declaration: &Declaration) -> Option<Self> {
        let name = *declaration.function_names().last()?;
        let head: Vec<_> =
            declaration.tokens[..declaration.head].iter().filter(|it| !it.is_directive()).copied().collect();
        let is_name = |index: usize, depth| depth == 0 && head[index].text == name && text_at(&head, index + 1) == "(";
        let (start, _) = with_depth(&head).enumerate().find(|&(index, (depth, _))| is_name(index, depth))?;
        let list = &head[start + 2..];
        let end = with_depth(list).position(|(depth, token)| depth == 0 && token.text == ")")?;
        let mut parameters: Vec<_> = split_at_commas(&list[..end]).into_iter().map(Parameter::of).collect();
        parameters.retain(|parameter| !matches!(parameter.type_name.as_str(), "" | "void"));
        Some(Self {
            name: name.into(),
            has_body: declaration.kind == Kind::Function,
            is_kernel: declaration.head_has("__global__"),
            parameters,
        })
    }
}

impl Parameter {
    fn of(tokens: &[Token]) -> Self {
        let texts: Vec<_> = tokens.iter().map(|token| token.text).collect();
        let equals = with_depth(tokens).position(|(depth, token)| depth == 0 && token.text == "=");
        let default = equals.map(|index| texts[index + 1..].concat());
        let declarator = &texts[..equals.unwrap_or(texts.len())];
        // An array is a pointer, and an attribute in front has brackets too.
        let brackets = declarator.iter().skip(2).position(|text| *text == "[").map(|index| index + 2);
        let stars = if brackets.is_some() { " *" } else { "" };
        match &declarator[..brackets.unwrap_or(declarator.len())] {
            [before @ .., name] if is_name(before, name) => {
                Self { name: Some((*name).into()), type_name: before.join(" ") + stars, default }
            }
            all => Self { name: None, type_name: all.join(" ") + stars, default },
        }
    }
}

fn is_name(before: &[&str], last: &str) -> bool {
    crate::compile::is_identifier(last) && !TYPE_WORDS.contains(&last) && !matches!(before, [] | ["const"] | [.., "::"])
}

/// Splits at the commas that are outside all brackets, angle brackets included.
fn split_at_commas<'a, 'b>(tokens: &'b [Token<'a>]) -> Vec<&'b [Token<'a>]> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut angles = 0;
    for (index, (depth, token)) in with_depth(tokens).enumerate() {
        match token.text {
            "<" if depth == 0 => angles += 1,
            ">" if depth == 0 && angles > 0 => angles -= 1,
            "," if depth == 0 && angles == 0 => {
                parts.push(&tokens[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    parts.push(&tokens[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn parameters_have_their_names_types_and_defaults() {
        let source = "namespace n { template <int A = 1> __global__ void __launch_bounds__(A) k(float* __restrict__ y,\n\
                      const Pair<int, 2> p, float x[], unsigned int, float eps = 1e-5f) { f(1); } } void none(void);";
        let [kernel, prototype] = &functions(source)[..] else { panic!("{:?}", functions(source)) };
        let names: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.name.as_deref()).collect();
        assert_eq!(names, [Some("y"), Some("p"), Some("x"), None, Some("eps")]);
        assert_eq!(kernel.parameters[2].type_name, "float *");
        assert_eq!(kernel.parameters[4].default.as_deref(), Some("1e-5f"));
        assert_eq!(
            *prototype,
            Function { name: "none".into(), has_body: false, is_kernel: false, parameters: Vec::new() }
        );
        assert_eq!(unqualified("n::k<a::b, 2>"), "k");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_has_only_functions_that_it_names(source in "(void | f| g|\n#if|[(){}<>\\[\\]=;,*]){0,30}") {
            for function in functions(&source) {
                prop_assert!(source.contains(&function.name));
            }
        }
    }
}
