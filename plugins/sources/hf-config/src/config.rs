//! The keys of a `config.json`. Models name the same setting differently, so each lookup takes several names.

use kernmark_plugin_api::{Error, Result};
use serde_json::{Map, Value};

use crate::defaults;

/// The largest size. Any product of two sizes then fits in 64 bits with room to spare.
pub const MAX_SIZE: u64 = 1 << 24;
/// The keys under which a model with several parts has its language model.
const LANGUAGE_MODELS: [&str; 4] = ["text_config", "llm_config", "language_config", "thinker_config"];
/// What a language model takes from the model around it.
const INHERITED: [&str; 4] = ["architectures", "dtype", "torch_dtype", "quantization_config"];

pub struct Config(Map<String, Value>);

impl Config {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        // Python writes these numbers, although JSON has no such words.
        let text =
            ["-Infinity", "Infinity", "NaN"].iter().fold(text.to_owned(), |text, word| text.replace(word, "null"));
        let outer = serde_json::from_str(&text).map_err(|error| {
            let position = format!(" at line {} column {}", error.line(), error.column());
            Error::input(error.to_string().replace(&position, "")).at(format_args!("{name}:{}", error.line()))
        })?;
        let mut keys = language_model(outer);
        if let Value::Object(defaults) =
            defaults::of(keys.get("model_type").and_then(Value::as_str).unwrap_or_default())
        {
            for (key, value) in defaults {
                keys.entry(key).or_insert(value);
            }
        }
        Ok(Self(keys))
    }

    /// The first of these keys that isn't null, with its value.
    pub fn find<'a>(&self, keys: &[&'a str]) -> Option<(&'a str, &Value)> {
        keys.iter().find_map(|key| Some((*key, self.0.get(*key).filter(|value| !value.is_null())?)))
    }

    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        self.find(keys)?.1.as_str()
    }

    pub fn flag(&self, keys: &[&str]) -> Option<bool> {
        self.find(keys)?.1.as_bool()
    }

    pub fn list(&self, key: &str) -> Option<&[Value]> {
        Some(self.0.get(key)?.as_array()?)
    }

    /// The name of the model's class, such as `LlamaForCausalLM`.
    pub fn class(&self) -> Option<&str> {
        self.list("architectures")?.first()?.as_str()
    }

    /// A size of 0 counts as missing, since models use it to turn a part off. A list may give every layer the same size.
    pub fn size(&self, keys: &[&str]) -> Result<Option<u64>> {
        let Some((key, value)) = self.find(keys) else { return Ok(None) };
        let common = value.as_array().and_then(|list| list.first().filter(|first| list.iter().all(|it| it == *first)));
        match common.unwrap_or(value).as_u64() {
            Some(size @ 0..=MAX_SIZE) => Ok(Some(size).filter(|size| *size > 0)),
            _ => Err(Error::input(format_args!("`{key}` must be one whole number from 1 to {MAX_SIZE}"))),
        }
    }

    pub fn required(&self, keys: &[&str]) -> Result<u64> {
        let cause =
            || format!("`{}` is missing or 0; add it, since kernmark doesn't know this model's default", keys[0]);
        self.size(keys)?.ok_or_else(|| Error::input(cause()))
    }
}

/// The keys of the language model, which may lie within a model of several parts.
fn language_model(outer: Map<String, Value>) -> Map<String, Value> {
    let Some(inner) = LANGUAGE_MODELS.iter().find_map(|key| outer.get(*key)?.as_object()) else { return outer };
    let mut keys = inner.clone();
    for key in INHERITED {
        if let Some(value) = outer.get(key).filter(|_| keys.get(key).is_none_or(Value::is_null)) {
            keys.insert(key.into(), value.clone());
        }
    }
    language_model(keys)
}
