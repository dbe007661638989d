//! The items of `args`, as they are written or as a function's signature gives them.

use kernmark_expr::Expr;
use kernmark_plugin_api::DataType;
use serde::Deserialize;

use super::table::convert;
use crate::compile::is_identifier;
use crate::compile::syntax::{self, Function};
use crate::error::{Error, Result, bail_input};

/// The words for the handles that a launcher is given, each with the end of its type's name.
pub const HANDLES: [(&str, &str); 3] =
    [("stream", "Stream_t"), ("cublas", "cublasHandle_t"), ("cublaslt", "cublasLtHandle_t")];

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Arg {
    /// An expression, and perhaps a type, as in `n:i32`.
    Written { expr: Expr, data_type: Option<DataType> },
    /// The name of a parameter, or a tensor's name that is no expression, as `in` isn't.
    Name { name: String, default: Option<Expr> },
    /// A list, whose items are the members.
    Struct(Vec<Arg>),
}

impl Arg {
    pub fn text(&self) -> String {
        match self {
            Self::Written { expr, .. } => expr.text().into(),
            Self::Name { name, .. } => name.clone(),
            Self::Struct(members) => format!("[{}]", members.iter().map(Self::text).collect::<Vec<_>>().join(", ")),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        // Each conditional has a question mark and a colon. Only a further colon sets off a type.
        let has_type = text.matches(':').count() > text.matches('?').count();
        if has_type && let Some((expr, data_type)) = text.rsplit_once(':') {
            return Ok(Self::Written { expr: Expr::parse(expr)?, data_type: Some(data_type.trim().parse()?) });
        }
        match Expr::parse(text) {
            Err(_) if is_identifier(text) => Ok(Self::Name { name: text.into(), default: None }),
            parsed => Ok(Self::Written { expr: parsed?, data_type: None }),
        }
    }

    /// The arguments of a launch that has no `args`: whatever has the names of its function's parameters.
    ///
    /// There are none if the function isn't found, as when a macro defines it. The binary then shows whether it has
    /// parameters.
    pub fn of_signature(entry: &str, is_launcher: bool, functions: &[Function]) -> Result<Vec<Self>> {
        let name = syntax::unqualified(entry);
        let mut found: Vec<_> = functions.iter().filter(|function| function.name == name).collect();
        // A kernel and its launcher may have one name.
        found.retain(|function| !(is_launcher && function.is_kernel));
        if found.iter().any(|function| function.has_body) {
            found.retain(|function| function.has_body);
        }
        let Some(first) = found.first() else { return Ok(Vec::new()) };
        let names = |function: &Function| function.parameters.iter().map(|it| it.name.clone()).collect::<Vec<_>>();
        if found.iter().any(|function| names(function) != names(first)) {
            bail_input!("the source has several functions named `{name}`, with different parameters; give `args`");
        }
        let mut args = Vec::new();
        for (index, parameter) in first.parameters.iter().enumerate() {
            let is_handle =
                |(_, ending): &(&str, &str)| parameter.type_name.split(' ').any(|word| word.ends_with(ending));
            let handle = HANDLES.into_iter().find(is_handle).map(|(word, _)| word.to_owned());
            let Some(own_name) = handle.or(parameter.name.clone()) else {
                bail_input!("parameter {} of `{name}` has no name; give `args`", index + 1);
            };
            args.push(Self::Name { name: own_name, default: parameter.default.as_deref().and_then(literal) });
        }
        Ok(args)
    }
}

/// Reads a default argument that is a literal of C++, such as `1e-5f`.
fn literal(text: &str) -> Option<Expr> {
    let number = text.trim_end_matches(['f', 'F', 'u', 'U', 'l', 'L']);
    let text = match text {
        "nullptr" | "NULL" | "false" => "0".into(),
        "true" => "1".into(),
        _ if number.parse::<i64>().is_ok() => number.into(),
        _ => format!("{:?}", number.parse::<f64>().ok()?),
    };
    Expr::parse(&text).ok()
}

impl TryFrom<toml::Value> for Arg {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        match value {
            toml::Value::String(text) => Self::parse(&text),
            toml::Value::Array(members) if members.is_empty() => bail_input!("a struct needs at least one member"),
            toml::Value::Array(members) => {
                members.into_iter().map(Self::try_from).collect::<Result<_>>().map(Self::Struct)
            }
            number => Ok(Self::Written { expr: convert(number)?, data_type: None }),
        }
    }
}
