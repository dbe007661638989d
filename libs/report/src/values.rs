//! Chooses the values of a row that a table shows beside its own columns.

use kernmark_plugin_api::{About, OptionKind, Row, Value, Values};

use crate::{first_line, own_rates, units};

/// The key of the value that lists the keys that validators have reported, one on each line.
pub const VALIDATOR_KEYS: &str = "validator_keys";

/// The stock validators' values that nearly every row has, or that are too long for a table.
const DETAILS: [&str; 5] = ["error", "rule", "further_draws", "hash", "difference"];
/// The start of the keys of the maps of wrong elements.
const MAPS: &str = "wrong_map";

/// Notes in a row's values that validators have reported these keys.
pub fn add_validator_keys<'a>(values: &mut Values, keys: impl IntoIterator<Item = &'a String>) {
    let mut list = values.text(VALIDATOR_KEYS).unwrap_or_default().to_owned();
    for key in keys {
        if list.lines().all(|known| known != key) {
            list += if list.is_empty() { "" } else { "\n" };
            list += key;
            values.set(VALIDATOR_KEYS, list.as_str());
        }
    }
}

/// The values that validators have reported for a row, other than the maps of wrong elements.
pub fn of_validators(row: &Row) -> impl Iterator<Item = (&str, &Value)> {
    let keys = row.values.text(VALIDATOR_KEYS).unwrap_or_default().lines().filter(|key| !key.starts_with(MAPS));
    keys.filter_map(|key| Some((key, row.values.get(key)?)))
}

/// The keys that a reporter's option `values` names.
#[derive(Clone, Default)]
pub struct ValueColumns {
    pub named: Vec<String>,
}

impl ValueColumns {
    /// Adds the option to a reporter's description.
    pub fn declare(about: About) -> About {
        about.option("values", OptionKind::Text, None, "Further values of a row to show, such as host_us,error")
    }

    pub fn read(options: &Values) -> Self {
        let mut named = Vec::new();
        // A configuration file may give a list, which arrives in TOML's syntax.
        let is_separator = |character: char| ",[]\"'".contains(character);
        for key in options.text("values").unwrap_or_default().split(is_separator).map(str::trim) {
            if !key.is_empty() && !named.iter().any(|known| known == key) {
                named.push(key.into());
            }
        }
        Self { named }
    }

    /// The values to show of a row: those that the option names, the kernel's own rates, and the validators' values.
    pub fn of(&self, row: &Row) -> Values {
        let rates = own_rates(&row.solution);
        let keys = self.named.iter().chain(rates.iter().map(|(key, _)| key));
        let named = keys.filter_map(|key| Some((key.as_str(), row.values.get(key)?)));
        let reported = of_validators(row).filter(|(key, _)| !DETAILS.contains(key));
        named.chain(reported).map(|(key, value)| (key, value.clone())).collect()
    }
}

/// The keys that any of these rows' values have, in the order in which they first appear.
pub fn keys<'a>(rows: impl IntoIterator<Item = &'a Values>) -> Vec<&'a str> {
    let mut keys = Vec::new();
    for (key, _) in rows.into_iter().flat_map(Values::iter) {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    keys
}

/// A value as people read it: four digits of a float, or the first line of a text.
pub fn cell(value: &Value) -> String {
    match *value {
        Value::Float(number) if (1.0..1e6).contains(&number.abs()) => {
            format!("{}{}", if number < 0.0 { "-" } else { "" }, units::four_digits(number.abs()))
        }
        Value::Float(number) if (0.01..1.0).contains(&number.abs()) => format!("{number:.4}"),
        Value::Float(number) if number != 0.0 => format!("{number:.3e}"),
        _ => first_line(&value.to_string()).into(),
    }
}

/// Joins names and texts, as in `a=1 b="two words"`. Quotes keep a text from being read as further pairs.
pub fn pairs<'a>(pairs: impl Iterator<Item = (&'a str, impl AsRef<str>)>) -> String {
    let word = |text: &str| {
        let is_plain = !text.contains(|character: char| character.is_whitespace() || "\"'\\=".contains(character));
        if is_plain { text.into() } else { serde_json::Value::from(text).to_string() }
    };
    pairs.map(|(name, text)| format!("{}={}", word(name), word(text.as_ref()))).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_keep_their_sign_and_four_digits_at_any_size() {
        let cells = [-1234.56, 2.5, -0.25, 3e-7, 0.0, 1.5e9, f64::NAN].map(|number| cell(&number.into()));
        assert_eq!(cells, ["-1235", "2.500", "-0.2500", "3.000e-7", "0", "1.500e9", "NaN"]);
    }

    #[test]
    fn a_text_cannot_pass_for_another_pair() {
        assert_eq!(pairs([("a", "1"), ("b", "x c=\"2\"\n")].into_iter()), r#"a=1 b="x c=\"2\"\n""#);
    }
}
