use std::fmt::{self, Display};

use abi_stable::StableAbi;
use abi_stable::std_types::{RString, RVec, Tuple2};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A string, a number or a list of sizes.
#[repr(u8)]
#[derive(StableAbi, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub enum Value {
    /// A string.
    Text(RString),
    /// An unsigned integer. A flag is 0 or 1.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// A floating-point number.
    Float(f64),
    /// A list of sizes.
    Sizes(RVec<u64>),
}

impl Value {
    /// The string, if the value is one.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The integer, if the value is one and isn't negative.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Unsigned(number) => Some(number),
            Self::Signed(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// The value as a float, if it is any kind of number.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Unsigned(number) => Some(number as f64),
            Self::Signed(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// The value as a bare string, number or list, for output. In contrast, `Value`'s own `Serialize` adds a tag where
    /// the kind would be lost.
    pub fn plain(&self) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Plain<'a> {
            Signed(i64),
            Float(f64),
            Other(&'a Value),
        }
        match *self {
            Self::Signed(number) => Plain::Signed(number),
            Self::Float(number) => Plain::Float(number),
            _ => Plain::Other(self),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.pad(text),
            Self::Unsigned(number) => number.fmt(f),
            Self::Signed(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Sizes(sizes) => write!(f, "({})", sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(",")),
        }
    }
}

macro_rules! value_from {
    ($($from:ty => $kind:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$kind(value.into())
            }
        }
    )*};
}
value_from!(&str => Text, String => Text, RString => Text, bool => Unsigned, u32 => Unsigned, u64 => Unsigned);
value_from!(i32 => Signed, i64 => Signed, f64 => Float, Vec<u64> => Sizes);

/// A value's serialized form. It is bare where JSON keeps the kind, and tagged elsewhere.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(RString),
    Unsigned(u64),
    Float(f64),
    Sizes(RVec<u64>),
    Signed { signed: i64 },
    NotFinite { float: String },
}

impl From<Value> for Stored {
    fn from(value: Value) -> Self {
        match value {
            Value::Text(text) => Self::Text(text),
            Value::Unsigned(number) => Self::Unsigned(number),
            Value::Signed(signed) => Self::Signed { signed },
            Value::Float(number) if number.is_finite() => Self::Float(number),
            Value::Float(number) => Self::NotFinite { float: number.to_string() },
            Value::Sizes(sizes) => Self::Sizes(sizes),
        }
    }
}

impl From<Stored> for Value {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => Self::Text(text),
            Stored::Unsigned(number) => Self::Unsigned(number),
            Stored::Signed { signed } => Self::Signed(signed),
            Stored::Float(number) => Self::Float(number),
            Stored::NotFinite { float } => Self::Float(float.parse().unwrap_or(f64::NAN)),
            Stored::Sizes(sizes) => Self::Sizes(sizes),
        }
    }
}

/// A small map from keys to values. It keeps the order in which the keys were first set.
#[repr(transparent)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq)]
pub struct Values(RVec<Tuple2<RString, Value>>);

impl Values {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key. An existing key keeps its position.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        match self.0.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => entry.1 = value.into(),
            None => self.0.push(Tuple2(key.into(), value.into())),
        }
    }

    /// Sets a key and returns the map, so that calls can be chained.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    /// Sets every key of `other`, replacing existing values.
    pub fn merge(&mut self, other: &Values) {
        for (key, value) in other.iter() {
            self.set(key, value.clone());
        }
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The value of a key, if it is a string.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// The value of a key, if it is an integer that isn't negative.
    pub fn unsigned(&self, key: &str) -> Option<u64> {
        self.get(key)?.as_u64()
    }

    /// The value of a key, if it is a number.
    pub fn float(&self, key: &str) -> Option<f64> {
        self.get(key)?.as_f64()
    }

    /// Whether a key holds a positive integer. A missing key is false.
    pub fn flag(&self, key: &str) -> bool {
        self.unsigned(key).is_some_and(|value| value != 0)
    }

    /// Keys and values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|entry| (entry.0.as_str(), &entry.1))
    }

    /// Whether no key is set.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K: AsRef<str>, V: Into<Value>> FromIterator<(K, V)> for Values {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        entries.into_iter().fold(Self::new(), |values, (key, value)| values.with(key.as_ref(), value))
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = Values;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of values")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Values, M::Error> {
                let mut values = Values::new();
                while let Some((key, value)) = map.next_entry()? {
                    values.0.push(Tuple2(key, value));
                }
                Ok(values)
            }
        }

        deserializer.deserialize_map(Entries)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value> {
        prop_oneof![
            any::<String>().prop_map(Value::from),
            any::<u64>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            proptest::num::f64::ANY.prop_map(Value::from),
            any::<Vec<u64>>().prop_map(Value::from),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn json_keeps_kinds_and_order(entries in proptest::collection::vec(("[a-z]{1,3}", any_value()), 0..8)) {
            let values: Values = entries.into_iter().collect();
            let read: Values = serde_json::from_str(&serde_json::to_string(&values).unwrap()).unwrap();
            // Compared as text, so that NaN equals NaN.
            prop_assert_eq!(format!("{read:?}"), format!("{values:?}"));
        }
    }

    #[test]
    fn plain_values_are_bare() {
        assert_eq!(serde_json::to_string(&Value::Signed(3).plain()).unwrap(), "3");
        assert_eq!(serde_json::to_string(&Value::Float(f64::NAN).plain()).unwrap(), "null");
    }
}
