//! The values of one key of `tune`: single values, ranges, or a list of both.

use std::iter::successors;

use indexmap::IndexMap;
use kernmark_expr::PLACEHOLDER;
use kernmark_plugin_api::Value;
use kernmark_report::units;

use super::table::one_or_many;
use crate::error::{Error, Result, bail_input};

/// The most values of one range.
const MAX_RANGE_VALUES: usize = 10_000;
/// The floats of a range are rounded to this many digits, so that three steps of 0.1 give 0.3.
const FLOAT_DIGITS: usize = 12;
const RANGE_FORMS: &str = "a range is { from = 32, to = 256, step = 32 } or { from = 1, to = 64, factor = 2 }";

#[derive(serde::Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Tunable {
    pub values: Vec<Value>,
}

impl TryFrom<toml::Value> for Tunable {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        let mut by_name = IndexMap::new();
        for item in one_or_many(value) {
            for value in values_of(item)? {
                let same_name = by_name.insert(value.to_string(), value.clone());
                if let Some(other) = same_name
                    && other != value
                {
                    bail_input!(
                        "two different values would both be named `{other}`, as 2 and 2.0 are; keep one of them"
                    );
                }
            }
        }
        if by_name.is_empty() {
            bail_input!("a tunable needs at least one value");
        }
        Ok(Self { values: by_name.into_values().collect() })
    }
}

fn values_of(item: toml::Value) -> Result<Vec<Value>> {
    let value = match item {
        toml::Value::Table(table) => return Range::read(&table)?.values(),
        toml::Value::Integer(number) => Value::from(number),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Boolean(flag) => i64::from(flag).into(),
        toml::Value::String(word) if word == PLACEHOLDER => {
            bail_input!("\"{word}\" has to be filled in; write the values to try, as in [64, 128]")
        }
        toml::Value::String(word) if !word.contains(char::is_control) => word.into(),
        other => bail_input!("a tunable's values are integers, floats, words or ranges, and `{other}` is none"),
    };
    Ok(vec![value])
}

/// Both ends are included.
struct Range {
    from: Number,
    to: Number,
    stride: Number,
    /// Whether the stride is a factor, and not a step.
    is_geometric: bool,
}

#[derive(Clone, Copy)]
struct Number {
    float: f64,
    integer: Option<i64>,
}

impl Number {
    fn read(table: &toml::Table, key: &str) -> Result<Self> {
        match table.get(key) {
            Some(&toml::Value::Integer(number)) => Ok(Self { float: number as f64, integer: Some(number) }),
            Some(&toml::Value::Float(float)) if float.is_finite() => Ok(Self { float, integer: None }),
            Some(other) => bail_input!("a range's `{key}` is a plain number, and `{other}` is none"),
            None => bail_input!("this range has no `{key}`; {RANGE_FORMS}"),
        }
    }
}

impl Range {
    fn read(table: &toml::Table) -> Result<Self> {
        if let Some(key) = table.keys().find(|key| !["from", "to", "step", "factor"].contains(&key.as_str())) {
            bail_input!("`{key}` is no key of a range; {RANGE_FORMS}");
        }
        let from = Number::read(table, "from")?;
        let to = Number::read(table, "to")?;
        let is_geometric = table.contains_key("factor");
        let stride = match (table.contains_key("step"), is_geometric) {
            (true, true) => bail_input!("a range has a `step` or a `factor`, but not both"),
            (true, false) => Number::read(table, "step")?,
            (false, true) => Number::read(table, "factor")?,
            (false, false) => Number { float: 1.0, integer: Some(1) },
        };
        if from.float > to.float || from.integer.zip(to.integer).is_some_and(|(from, to)| from > to) {
            bail_input!("a range goes upwards, so its `from` is at most its `to`");
        }
        if is_geometric && (stride.float <= 1.0 || from.float <= 0.0) {
            bail_input!("a range with a `factor` starts above 0, and the factor is above 1");
        }
        if stride.float <= 0.0 {
            bail_input!("a range's `step` is above 0");
        }
        Ok(Self { from, to, stride, is_geometric })
    }

    fn values(&self) -> Result<Vec<Value>> {
        let values: Vec<_> = match self.from.integer.zip(self.stride.integer) {
            Some((from, stride)) => self.integers(from, stride).take(MAX_RANGE_VALUES + 1).map(Value::from).collect(),
            None => self.floats().take(MAX_RANGE_VALUES + 1).map(Value::from).collect(),
        };
        if values.len() > MAX_RANGE_VALUES {
            let most = units::count(MAX_RANGE_VALUES as u64);
            bail_input!("a range has at most {most} values; give it a larger `step`, or a `factor`");
        }
        Ok(values)
    }

    fn integers(&self, from: i64, stride: i64) -> impl Iterator<Item = i64> {
        let to = self.to.integer.unwrap_or(self.to.float.floor() as i64);
        let next = if self.is_geometric { i64::checked_mul } else { i64::checked_add };
        successors(Some(from), move |&value| next(value, stride)).take_while(move |&value| value <= to)
    }

    fn floats(&self) -> impl Iterator<Item = f64> {
        let from = self.from.float;
        let stride = self.stride.float;
        let nth = move |index: i32| match index {
            0 => from,
            _ if self.is_geometric => round(from * stride.powi(index), 0.0),
            _ => round(from + stride * f64::from(index), from),
        };
        (0..).map(nth).take_while(|&value| value <= self.to.float)
    }
}

/// Rounds to the digits of the larger of a number and a term of its sum, since that is the size of the sum's error.
fn round(number: f64, term: f64) -> f64 {
    let exponent = number.abs().max(term.abs()).log10().floor();
    let decimals = (FLOAT_DIGITS as f64 - 1.0 - exponent).clamp(0.0, 400.0) as usize;
    // Adding zero turns -0 into 0.
    format!("{number:.decimals$}").parse().unwrap_or(number) + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let tunable = Tunable::try_from(text.parse::<toml::Value>().unwrap())?;
        Ok(tunable.values.iter().map(Value::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn ranges_give_their_values() {
        for (text, values) in [
            ("{ from = -1, to = 2 }", "-1 0 1 2"),
            ("{ from = 32, to = 100, step = 32 }", "32 64 96"),
            ("[0, { from = 1, to = 8, factor = 2 }, { from = 8, to = 24, step = 8 }]", "0 1 2 4 8 16 24"),
            ("{ from = -0.3, to = 0.3, step = 0.1 }", "-0.3 -0.2 -0.1 0 0.1 0.2 0.3"),
            ("{ from = 1e-3, to = 1, factor = 10 }", "0.001 0.01 0.1 1"),
            ("{ from = 4611686018427387904, to = 9223372036854775807, factor = 2 }", "4611686018427387904"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(values));
        }
    }

    #[test]
    fn a_wrong_range_is_refused() {
        for (text, cause) in [
            ("{ start = 1, to = 2 }", "`start` is no key"),
            ("{ from = 1 }", "no `to`"),
            ("{ from = 1, to = 'n' }", "plain number"),
            ("{ from = 1, to = inf }", "plain number"),
            ("{ from = 2, to = 1 }", "upwards"),
            ("{ from = 1, to = 2, step = 0 }", "above 0"),
            ("{ from = 0, to = 2, factor = 2 }", "starts above 0"),
            ("{ from = 1, to = 2, factor = 1 }", "above 1"),
            ("{ from = 1, to = 2, step = 1, factor = 2 }", "not both"),
            ("{ from = 0, to = 10000 }", "at most 10,000"),
            ("{ from = 1, to = 2, step = 1e-300 }", "at most 10,000"),
        ] {
            assert!(read(text).unwrap_err().message.contains(cause), "{text}");
        }
    }
}
