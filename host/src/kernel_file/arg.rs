//! The items of `args`, as they are written or as a function's signature gives them.

use kernmark_expr::Expr;
use kernmark_plugin_api::DataType;
use serde::Deserialize;

use super::table::convert;
use crate::compile::is_identifier;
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
