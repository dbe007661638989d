//! The tables as they are written.

use indexmap::IndexMap;
use kernmark_expr::Expr;
use kernmark_plugin_api::{Access, DataType, Pattern, Precision, Value};
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

/// Entries by name, in the order written. The name carries the entry's place.
pub type Named<T> = IndexMap<Spanned<String>, T>;
/// One entry of `shapes`.
pub type Shape = Spanned<Named<Choices<Expr>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub problem: Option<ProblemTable>,
    #[serde(default)]
    pub check: Named<CheckTable>,
    pub generator: Option<Spanned<RoutineTable>>,
    pub checker: Option<Spanned<RoutineTable>>,
    /// The host reads this table and the next two.
    #[serde(default, rename = "defaults")]
    _defaults: IgnoredAny,
    #[serde(default, rename = "reference")]
    _reference: IgnoredAny,
    #[serde(default, rename = "kernel")]
    _kernel: IgnoredAny,
}

/// A `[generator]` or a `[checker]`. The host reads its other keys.
#[derive(Deserialize)]
#[serde(expecting = "one table")]
pub struct RoutineTable {
    pub tensors: Option<Vec<Spanned<String>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "one [problem] table")]
pub struct ProblemTable {
    pub op: Spanned<String>,
    pub shapes: Option<Spanned<Vec<Shape>>>,
    #[serde(default)]
    pub dims: Named<Choices<Expr>>,
    #[serde(default)]
    pub types: Named<Choices<DataType>>,
    #[serde(default)]
    pub labels: Named<Choices<Label>>,
    pub when: Option<Spanned<Expr>>,
    pub tensors: Named<TensorTable>,
    #[serde(default)]
    pub scalars: Named<ScalarTable>,
    #[serde(default)]
    pub literals: Named<Expr>,
    pub flops: Option<Spanned<Expr>>,
    pub bytes: Option<Spanned<Expr>>,
    pub calls: Option<Spanned<Expr>>,
    #[serde(default)]
    pub precision: Precision,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `type` and `shape`")]
pub struct TensorTable {
    #[serde(rename = "type")]
    pub data_type: String,
    pub shape: Vec<Expr>,
    pub strides: Option<Vec<Expr>>,
    #[serde(default)]
    pub access: Access,
    #[serde(default)]
    pub literal_sizes: Vec<Expr>,
    #[serde(default)]
    pub literal_strides: Vec<Expr>,
    pub range: Option<Pair>,
    pub integers: Option<Pair>,
    pub distinct: Option<Pair>,
    #[serde(default)]
    pub per_row: bool,
    pub offsets: Option<Pair>,
    pub lengths: Option<Pair>,
    pub normal: Option<Pair>,
    pub constant: Option<Expr>,
    pub pattern: Option<Pattern>,
    pub file: Option<String>,
    pub expected: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `type` and `value`")]
pub struct ScalarTable {
    #[serde(rename = "type")]
    pub data_type: String,
    pub value: Expr,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table named after an output, such as [check.y]")]
pub struct CheckTable {
    pub terms: Option<Expr>,
    pub scale: Option<String>,
    pub counts: Option<String>,
    #[serde(default)]
    pub factors: Vec<String>,
    pub atol: Option<f64>,
    pub rtol: Option<f64>,
    #[serde(default)]
    pub exact: bool,
    pub undefined: Option<String>,
    pub ties: Option<String>,
    pub ties_shape: Option<Vec<Expr>>,
    #[serde(default)]
    pub any_order: bool,
}

/// A list of exactly two expressions. Deserializing an array of two would silently drop a third.
#[derive(Deserialize)]
#[serde(try_from = "Vec<Expr>")]
pub struct Pair(pub [Expr; 2]);

impl TryFrom<Vec<Expr>> for Pair {
    type Error = &'static str;

    fn try_from(list: Vec<Expr>) -> Result<Self, Self::Error> {
        list.try_into().map(Self).map_err(|_| "expected a list of two numbers")
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a word, a number, true or false")]
pub enum Label {
    Flag(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(String),
}

impl Label {
    pub fn value(&self) -> Value {
        match *self {
            Self::Flag(flag) => flag.into(),
            Self::Unsigned(number) => number.into(),
            Self::Signed(number) => number.into(),
            Self::Float(number) => number.into(),
            Self::Text(ref text) => text.as_str().into(),
        }
    }
}

/// One value, or a list that isn't empty.
pub struct Choices<T>(pub Vec<T>);

// An untagged enum would lose the reason why a value is wrong.
impl<'de, T: DeserializeOwned> Deserialize<'de> for Choices<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = match toml::Value::deserialize(deserializer)? {
            toml::Value::Array(list) if list.is_empty() => return Err(D::Error::custom("an empty list; add a value")),
            toml::Value::Array(list) => list,
            one => vec![one],
        };
        let choices: Result<_, toml::de::Error> = values.into_iter().map(T::deserialize).collect();
        choices.map(Self).map_err(|error| D::Error::custom(error.message()))
    }
}
