use kernmark_expr::{Expr, Scope};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::python::{Translator, Value, Variables, evaluate, parse};

fn value_of(text: &str) -> Value {
    evaluate(&parse(text).unwrap(), &[]).unwrap()
}

/// The right-hand sides are what Python 3 gives.
#[test]
fn values_are_pythons() {
    for (text, expected) in [
        ("[7 / 2, 7 // 2, -7 // 2, -7 % 3, 7 % -3, 7.5 % -2, 7.5 // 2]", "[3.5, 3, -4, 2, -2, -0.5, 3.0]"),
        ("[-2**2, 2**-1, 2**3**2, 1 << 2 + 1, -9 >> 1, 6 & 3 | 8 ^ 1]", "[-4, 0.5, 512, 8, -5, 11]"),
        ("[1 < 2 < 2, 0 or 5, 2 and 3, not 1 == 2, 2 not in (2.0, 3), 4 if 0 else 5]", "[0, 5, 3, 1, 0, 5]"),
        ("[bool(2), all([1, 2]), any((0, 0)), sum([1, 2]), np.prod([2, 3]), 2 in {2}]", "[1, 1, 0, 3, 6, 1]"),
        ("[(1, 2) == (1, 2), (1, 2) != (1, 3), (1, 2) in [(2, 1), (1, 2)], (1, 2) not in {(1, 2)}]", "[1, 1, 1, 0]"),
        ("[i * j for i in range(3, 0, -1) if i != 2 for j in (1, 10)]", "[3, 30, 1, 10]"),
        (
            "[max(x for x in [1, 4]), round(2.5), math.ceil(0.1), [1, 2][-1], 0x10, 1_0, 1e1, 'a']",
            "[4, 2, 1, 2, 16, 10, 10.0, \"a\"]",
        ),
    ] {
        assert_eq!(value_of(text).to_string(), expected);
    }
}

/// Expressions of a tunable of each kind. Many have no brackets, so that precedence decides.
fn expression() -> impl Strategy<Value = String> {
    let leaf = "[nnsfm]|[0-4]|0\\.5|True|\\(w == 'a'\\)|p\\['n'\\]";
    leaf.prop_recursive(3, 12, 3, |inner| {
        let operator = "[-+*/%<>&|^]|//|\\*\\*|<<|>>|<=|==|!=|and|or";
        let function = "-|not |abs|int|float|floor|ceil|sqrt|log2|";
        let three = [inner.clone(), inner.clone(), inner.clone()];
        prop_oneof![
            4 => (inner.clone(), operator, inner.clone()).prop_map(|(a, operator, b)| format!("{a} {operator} {b}")),
            3 => (function, inner).prop_map(|(function, x)| format!("({function}({x}))")),
            2 => (0..4usize, three).prop_map(|(form, [a, b, c])| match form {
                0 => format!("({a} if {b} else {c})"),
                1 => format!("min({a}, {b}, {c})"),
                2 => format!("(({a}) in [{b}, {c}])"),
                _ => format!("(({a}) not in range(2))"),
            }),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_translation_has_the_value_of_the_original(text in expression(), picks in proptest::array::uniform5(0..3usize)) {
        let lists = [("n", "[0, 2, 7]"), ("s", "[-7, -2, 3]"), ("f", "[-1.5, 0.25, 2.0]"), ("m", "[1, 2.5, 4]"), ("w", "['a', 'b', '']")];
        let tunables: Variables = lists.map(|(name, list)| (name.into(), value_of(list))).into();
        let mut variant = Variables::new();
        let mut scope = Scope::default();
        for ((name, list), pick) in lists.into_iter().zip(picks) {
            let value = value_of(&format!("{list}[{pick}]"));
            scope.bind(name, &Expr::parse(&value.to_string()).unwrap()).unwrap();
            variant.push((name.into(), value));
        }
        let node = parse(&text).unwrap();
        let Ok(expected) = evaluate(&node, &variant) else { return Ok(()) };
        let translator = Translator { tunables: &tunables, constants: &Vec::new() };
        // An operand is refused if it can be a float, or is undefined, even where this variant doesn't reach it.
        let number = match translator.number(&node) {
            Err(error) if error.message.contains("takes integers") || error.message.contains("undefined") => return Ok(()),
            number => Expr::parse(&number.unwrap()).unwrap(),
        };
        let condition = Expr::parse(&translator.condition(&node).unwrap()).unwrap();
        prop_assert_eq!(scope.number(&number), expected.number(), "{}", number);
        prop_assert_eq!(scope.holds(&condition), Ok(expected.is_true()), "{}", condition);
    }

    #[test]
    fn no_text_panics(text in r#"(for|in|if|not|range|max|0x|[n0-9e ()\[\]+*/%<=!.,:'"é\\-]){0,12}"#) {
        let tunables = vec![("n".into(), value_of("[1, 2]"))];
        if let Ok(node) = parse(&text) {
            let _ = evaluate(&node, &tunables);
            if let Ok(condition) = (Translator { tunables: &tunables, constants: &Vec::new() }).condition(&node) {
                prop_assert!(Expr::parse(&condition).is_ok());
            }
        }
    }
}
