//! The functions that a source declares, with their parameters.

use std::ops::Range;

use super::declarations::{self, Declaration, Kind};
use super::tokens::{Token, text_at, tokens, with_depth};

#[derive(Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    /// The namespaces around it and its class, as in `outer::inner::`.
    pub scope: String,
    /// The tokens between the template's parameters and the name, such as `__global__` and the return type.
    pub specifiers: Vec<String>,
    pub is_kernel: bool,
    pub template_parameters: Vec<Parameter>,
    pub parameters: Vec<Parameter>,
    /// Its place in the source, with the braces.
    pub body: Option<Range<usize>>,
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
    let mut scopes = Vec::new();
    let mut functions = Vec::new();
    for declaration in declarations::split(&tokens) {
        match declaration.tokens.last().map(|token| token.text) {
            Some("{") if declaration.kind == Kind::Scope => scopes.push(scope_of(&declaration)),
            Some("}") if declaration.kind == Kind::Scope => drop(scopes.pop()),
            _ => functions.extend(Function::of(&declaration, scopes.concat())),
        }
    }
    functions
}

/// What a namespace adds to the names in it. One without a name adds nothing, and neither does `extern "C"`.
fn scope_of(declaration: &Declaration) -> String {
    let head = declaration.tokens[..declaration.head].iter().skip_while(|token| token.text != "namespace");
    head.skip(1).filter(|token| token.is_identifier()).map(|token| token.text.to_owned() + "::").collect()
}

/// Rewrites a literal of C++, such as `1e-5f` or `nullptr`, as a plain number.
pub fn number_literal(text: &str) -> Option<String> {
    let number = text.trim_end_matches(['f', 'F', 'u', 'U', 'l', 'L']);
    let in_base = |digits, base| i64::from_str_radix(digits, base).ok().map(|number| number.to_string());
    match text {
        "nullptr" | "NULL" | "false" => Some("0".into()),
        "true" => Some("1".into()),
        _ if let Some(digits) = text.strip_prefix("0x") => in_base(digits.trim_end_matches(['u', 'U', 'l', 'L']), 16),
        _ if number.starts_with('0') && number.parse::<i64>().is_ok() => in_base(number, 8),
        _ if number.parse::<i64>().is_ok() => Some(number.into()),
        _ => number.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| format!("{number:?}")),
    }
}

/// The function's own name in an expression such as `space::scale<float, 4>`.
pub fn unqualified(entry: &str) -> &str {
    let name = entry.split('<').next().unwrap_or_default();
    name.rsplit("::").next().unwrap_or_default().trim()
}

/// The text of each template argument in an expression such as `scale<float, 4>`.
pub fn template_arguments(entry: &str) -> Vec<String> {
    let Some((_, list)) = entry.trim_end().strip_suffix('>').and_then(|entry| entry.split_once('<')) else {
        return Vec::new();
    };
    let text = |tokens: &[Token]| Some(list[tokens.first()?.start..tokens.last()?.range().end].into());
    split_at_commas(&tokens(list)).into_iter().filter_map(text).collect()
}

impl Function {
    fn of(declaration: &Declaration, scope: String) -> Option<Self> {
        let name = *declaration.function_names().last()?;
        let head: Vec<_> =
            declaration.tokens[..declaration.head].iter().filter(|it| !it.is_directive()).copied().collect();
        let is_name = |index: usize, depth| depth == 0 && head[index].text == name && text_at(&head, index + 1) == "(";
        let (start, _) = with_depth(&head).enumerate().find(|&(index, (depth, _))| is_name(index, depth))?;
        let list = &head[start + 2..];
        let end = with_depth(list).position(|(depth, token)| depth == 0 && token.text == ")")?;
        let (template, specifiers) = split_off_template(&head[..start]);
        let braces = declaration.tokens.get(declaration.head).zip(declaration.tokens.last());
        let body = braces.map(|(open, close)| open.start..close.range().end);
        // A member is defined outside its class as `Class::name`.
        let scope = match &head[..start] {
            [.., class, colons] if colons.text == "::" => format!("{scope}{}::", class.text),
            _ => scope,
        };
        Some(Self {
            name: name.into(),
            scope,
            specifiers: specifiers.iter().map(|token| token.text.into()).collect(),
            is_kernel: declaration.head_has("__global__"),
            template_parameters: Parameter::list(template),
            parameters: Parameter::list(&list[..end]),
            body: body.filter(|_| declaration.kind == Kind::Function),
        })
    }
}

/// Returns the tokens between the brackets of `template <...>`, and those after them.
fn split_off_template<'a, 'b>(head: &'b [Token<'a>]) -> (&'b [Token<'a>], &'b [Token<'a>]) {
    let Some(keyword) = head.iter().position(|token| token.text == "template") else { return (&[], head) };
    let rest = &head[keyword + 1..];
    let mut angles = 0;
    for (index, (depth, token)) in with_depth(rest).enumerate() {
        match token.text {
            "<" if depth == 0 => angles += 1,
            ">" if depth == 0 && angles == 1 => return (&rest[1..index], &rest[index + 1..]),
            ">" if depth == 0 => angles -= 1,
            _ => {}
        }
    }
    (&[], head)
}

impl Parameter {
    fn list(tokens: &[Token]) -> Vec<Self> {
        let all = split_at_commas(tokens).into_iter().map(Self::of);
        all.filter(|parameter| !matches!(parameter.type_name.as_str(), "" | "void")).collect()
    }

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
        assert_eq!(kernel.template_parameters[0].default.as_deref(), Some("1"));
        assert_eq!([kernel.scope.as_str(), &kernel.specifiers[0]], ["n::", "__global__"]);
        assert_eq!(&source[kernel.body.clone().unwrap()], "{ f(1); }");
        assert_eq!(
            *prototype,
            Function { name: "none".into(), specifiers: vec!["void".into()], ..Function::default() }
        );
        assert_eq!(unqualified("n::k<a::b, 2>"), "k");
        assert_eq!(["010", "0x1fu", "0", "0.5f"].map(|text| number_literal(text).unwrap()), ["8", "31", "0", "0.5"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_has_only_functions_that_it_names(source in "(void |template|namespace | f| g|\n#if|[(){}<>\\[\\]=;,*]){0,30}") {
            for function in functions(&source) {
                prop_assert!(source.contains(&function.name));
            }
        }
    }
}
