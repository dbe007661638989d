//! Streams the events of a file in Chrome's trace format.

use std::fmt;
use std::io::{BufReader, Read};

use kernmark_plugin_api::{Error, Result};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::error::Category;

/// The fields whose types differ from one kind of event to another are plain values.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    #[serde(rename = "cat")]
    pub category: String,
    pub name: String,
    pub pid: Value,
    pub tid: Value,
    #[serde(rename = "ts")]
    pub start_us: Value,
    #[serde(rename = "dur")]
    pub duration_us: Value,
    pub args: Args,
}

/// Each list has an item for each argument of the operator.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Args {
    /// An operator and the kernels that it has launched have the same id.
    #[serde(rename = "External id", alias = "external id")]
    pub id: Value,
    #[serde(rename = "Input Dims", alias = "Input dims")]
    pub sizes: Value,
    #[serde(rename = "Input Strides")]
    pub strides: Value,
    #[serde(rename = "Input type")]
    pub types: Value,
    /// The values of the arguments that aren't tensors, as text.
    #[serde(rename = "Concrete Inputs")]
    pub values: Value,
}

/// Gives `take` each event, in the file's order.
pub fn for_each(name: &str, text: impl Read, take: &mut dyn FnMut(Event)) -> Result<()> {
    // The parser reads byte by byte, which is quick only from a `BufReader` itself.
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(text));
    parser.deserialize_map(Events(take)).and_then(|()| parser.end()).map_err(|error| {
        let position = format!(" at line {} column {}", error.line(), error.column());
        let message = error.to_string().replace(&position, "");
        let cause = match error.classify() {
            Category::Eof => "the trace is cut short; export it again".into(),
            // PyTorch doesn't escape the names that it writes.
            Category::Syntax => format!("{message}; if a name on this line contains quotes, remove them"),
            Category::Data | Category::Io => message,
        };
        Error::input(cause).at(format_args!("{name}:{}", error.line()))
    })
}

/// Visits the file's object, and then its list of events.
struct Events<'a>(&'a mut dyn FnMut(Event));

impl<'de> Visitor<'de> for Events<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a trace's events")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "traceEvents" {
                map.next_value_seed(Events(self.0))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(event) = list.next_element()? {
            (self.0)(event);
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Events<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}
