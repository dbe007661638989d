//! The expressions of kernel files: CEL, with a few functions for launch arithmetic.

mod functions;
mod parse;
mod parts;

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use cel::common::ast;
use cel::parser::Expression;
use cel::{Context, ExecutionError};
use kernmark_plugin_api::{Error, Result, Value, Values};
use serde::Deserialize;

pub use parse::{MAX_DEPTH, MAX_LENGTH, PLACEHOLDER};

/// A parsed expression. In TOML it is written as a string or a number.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Expr {
    text: String,
    program: Arc<Expression>,
}

/// An expression as TOML holds it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or an expression in quotes")]
enum Written {
    Flag(bool),
    Integer(i64),
    Float(f64),
    Text(String),
}

impl TryFrom<Written> for Expr {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        let text = match written {
            Written::Flag(flag) => flag.to_string(),
            // Lists of sizes are long, and parsing is slow.
            Written::Integer(number) => return Ok(Self::integer(number)),
            Written::Float(number) if number.is_finite() => format!("{number:?}"),
            Written::Float(number) => format!("double('{number}')"),
            Written::Text(text) => text,
        };
        Self::parse(&text)
    }
}

impl Expr {
    /// Parses an expression.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self { text: text.trim().into(), program: Arc::new(parse::parse(text)?) })
    }

    fn integer(number: i64) -> Self {
        let program = Expression { id: 0, expr: ast::Expr::Literal(ast::LiteralValue::Int(number.into())) };
        Self { text: number.to_string(), program: Arc::new(program) }
    }

    /// The expression as it was written.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The variables and functions that expressions may use.
pub struct Scope<'a>(Context<'a, 'static>);

impl Default for Scope<'_> {
    fn default() -> Self {
        let mut context = Context::default();
        functions::add_to(&mut context);
        Self(context)
    }
}

impl Scope<'_> {
    /// A nested scope, which sees this scope's variables.
    pub fn child(&self) -> Scope<'_> {
        Scope(self.0.new_inner_scope())
    }

    /// Sets a variable.
    pub fn set(&mut self, name: &str, value: &Value) {
        self.0.add_variable_from_value(name, to_cel(value));
    }

    /// Sets a variable for each key.
    pub fn set_all(&mut self, values: &Values) {
        for (name, value) in values.iter() {
            self.set(name, value);
        }
    }

    /// Sets a variable that has fields, as in `device.arch`.
    pub fn set_record(&mut self, name: &str, fields: &Values) {
        let fields: HashMap<_, _> = fields.iter().map(|(key, value)| (key.to_owned(), to_cel(value))).collect();
        self.0.add_variable_from_value(name, fields);
    }

    /// Sets a variable to the value of an expression, which may have any type.
    pub fn bind(&mut self, name: &str, expr: &Expr) -> Result<()> {
        let value = self.run(expr)?;
        self.0.add_variable_from_value(name, value);
        Ok(())
    }

    /// Evaluates an expression to a number or a string. `true` becomes 1.
    pub fn value(&self, expr: &Expr) -> Result<Value> {
        match self.run(expr)? {
            cel::Value::Int(number) => Ok(number.into()),
            cel::Value::UInt(number) => Ok(number.into()),
            cel::Value::Float(number) => Ok(number.into()),
            cel::Value::Bool(flag) => Ok(flag.into()),
            cel::Value::String(text) => Ok(text.as_str().into()),
            _ => Err(Error::input(format_args!("`{expr}` is neither a number nor a text"))),
        }
    }

    /// Evaluates an expression to a size or a count. A whole float, such as `sqrt(64)`, is one too.
    pub fn size(&self, expr: &Expr) -> Result<u64> {
        let value = match self.value(expr)? {
            Value::Float(number) if number == f64::from(number as u32) => Value::Unsigned(number as u64),
            value => value,
        };
        value.as_u64().ok_or_else(|| Error::input(format_args!("`{expr}` is {value}; expected an integer, 0 or more")))
    }

    /// Evaluates each expression to a size.
    pub fn sizes(&self, exprs: &[Expr]) -> Result<Vec<u64>> {
        exprs.iter().map(|expr| self.size(expr)).collect()
    }

    /// Evaluates an expression to a number of any kind.
    pub fn number(&self, expr: &Expr) -> Result<f64> {
        let value = self.value(expr)?;
        value.as_f64().ok_or_else(|| Error::input(format_args!("`{expr}` is `{value}`; expected a number")))
    }

    /// Evaluates a condition.
    pub fn holds(&self, expr: &Expr) -> Result<bool> {
        match self.run(expr)? {
            cel::Value::Bool(holds) => Ok(holds),
            _ => Err(Error::input(format_args!("`{expr}` is not a condition; compare it, as in `{expr} != 0`"))),
        }
    }

    fn run(&self, expr: &Expr) -> Result<cel::Value> {
        self.0.resolve(&expr.program).map_err(|error| match error {
            ExecutionError::UndeclaredReference(name) => {
                Error::input(format_args!("`{expr}`: nothing is named `{name}`; names keep their letter case"))
            }
            // CEL has no order for NaN, and reports that as a mistake in the types.
            ExecutionError::NoSuchOverload { .. } if is_about_nan(&error) => {
                Error::input(format_args!("`{expr}` compares a NaN, as 0.0 / 0.0 gives; exclude that case in `when`"))
            }
            ExecutionError::UnsupportedBinaryOperator(..) | ExecutionError::NoSuchOverload { .. } => {
                Error::input(format_args!("`{expr}`: {error}; integers and floats don't mix, so write `double(n)`"))
            }
            _ => Error::input(format_args!("`{expr}`: {error}")),
        })
    }
}

fn is_about_nan(error: &ExecutionError) -> bool {
    let message = error.to_string();
    message.contains("'(double, double)'") && ["'_<", "'_>"].iter().any(|operator| message.contains(operator))
}

/// CEL's unsigned integers don't mix with its signed ones, so sizes become signed if they fit.
fn to_cel(value: &Value) -> cel::Value {
    let integer = |number: u64| i64::try_from(number).map_or(cel::Value::UInt(number), cel::Value::Int);
    match value {
        Value::Text(text) => text.as_str().into(),
        Value::Unsigned(number) => integer(*number),
        Value::Signed(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Sizes(sizes) => sizes.iter().map(|size| integer(*size)).collect::<Vec<_>>().into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn evaluate(text: &str) -> Result<Value> {
        let mut scope = Scope::default();
        scope.set_all(&Values::new().with("n", 10u64).with("type", "f16"));
        scope.set_record("x", &Values::new().with("sizes", vec![3, 4]));
        scope.child().value(&Expr::parse(text)?)
    }

    #[test]
    fn names_fields_and_functions() {
        assert_eq!(evaluate("ceil_div(n, 4) * x.sizes[1] + min(n, 2)"), Ok(Value::Signed(14)));
        assert_eq!(evaluate("type == 'f16' ? round_up(n, 8) : 0"), Ok(Value::Signed(16)));
        assert_eq!(evaluate("pow(2, n) + floor(log2(n)) + ceil(sqrt(n)) + abs(-n)"), Ok(Value::Signed(1041)));
        assert_eq!(evaluate("pow(2.0, -1) + max(n, 0.5) + mod(-n, 4.0) + log(exp(0))"), Ok(Value::Float(12.5)));
        assert_eq!(evaluate("floor_div(-n, 4) * mod(n, -4) + bit_and(n, n - 1)"), Ok(Value::Signed(14)));
    }

    #[test]
    fn errors_name_the_cause() {
        for (text, cause) in [
            ("N + 1", "nothing is named `N`"),
            ("ceil_div(n, 0)", "division by zero"),
            ("n * 9223372036854775807", "verflow"),
            ("pow(2, -n)", "needs a float"),
            ("log2(0)", "isn't defined"),
            ("ceil_div(n, 0.5)", "int(x)"),
            ("sqrt(type)", "takes numbers"),
            ("n * 0.5", "double(n)"),
            ("n +", "not an expression"),
        ] {
            let error = evaluate(text).unwrap_err();
            assert!(error.message.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let brackets = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
        let chain = |length| format!("1{}", "+1".repeat(length));
        assert_eq!(evaluate(&brackets(24)), Ok(Value::Signed(1)));
        assert_eq!(evaluate(&chain(24)), Ok(Value::Signed(25)));
        for text in [brackets(25), brackets(490), chain(25), chain(490)] {
            assert!(evaluate(&text).unwrap_err().message.contains("more than 24 deep"), "{text}");
        }
        assert!(evaluate(&chain(MAX_LENGTH)).unwrap_err().message.contains("at most"));
    }

    #[test]
    fn no_nesting_overflows_a_small_stack() {
        let wrappers = [
            ("(", ")"),
            ("[", "][0]"),
            ("{1:", "}[1]"),
            ("-", ""),
            ("!", ""),
            ("-(", ")"),
            ("", "+1"),
            ("1+(", ")"),
            ("", ".a"),
            ("", "||false"),
            ("min(1,", ")"),
            ("-min(1,", ")+1"),
            ("false?0:", ""),
            ("(false||true&&0<-", ")?1:0"),
            ("(false||false||true&&true&&true?-", ":0)"),
            ("[1].map(i,", ")[0]"),
            ("-min(", ",1)<1&&n&&n&&n&&n&&n&&n&&n&&n||n||n||n||n||n||n||n||n?1:0"),
            ("(", ""),
        ];
        let nest = move || {
            for (open, close) in wrappers {
                let longest = (MAX_LENGTH - 1) / (open.len() + close.len());
                for depth in (1..=longest.min(26)).chain([longest]) {
                    let text = format!("{}n{}", open.repeat(depth), close.repeat(depth));
                    assert!(evaluate(&text).err().is_none_or(|error| error.message.contains(&text)));
                }
            }
        };
        std::thread::Builder::new().stack_size(2 << 20).spawn(nest).unwrap().join().unwrap();
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_text_panics(text in r#"[nx0-9 ()\[\]{}+*/%<=!&|?:.,'"é-]{0,16}"#) {
            if let Err(error) = evaluate(&text) {
                prop_assert!(error.message.contains(text.trim()));
            }
        }

        #[test]
        fn ceil_div_rounds_up(a in -1000..1000i64, b in -50..50i64) {
            prop_assume!(b != 0);
            let expected = (a as f64 / b as f64).ceil() as i64;
            prop_assert_eq!(evaluate(&format!("ceil_div({a}, {b})")), Ok(Value::Signed(expected)));
        }
    }
}
