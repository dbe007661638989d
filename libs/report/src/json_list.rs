//! A JSON file that ends in a list which grows.

use kernmark_plugin_api::{Result, Setup};
use serde_json::Value as Json;

use crate::{ReportFile, printable_json};

/// An object with some fields and then a list. It is valid JSON after every step.
pub struct JsonList {
    file: ReportFile,
    is_empty: bool,
}

impl JsonList {
    /// Creates the file. Call [`Self::begin`] before adding items.
    pub fn create(setup: &Setup, name: &'static str) -> Result<Self> {
        Ok(Self { file: ReportFile::create(setup, name, "", &[])?, is_empty: true })
    }

    /// Writes the fields, and opens the list under its key.
    pub fn begin(&mut self, fields: &[(&str, Json)], list: &str) -> Result<()> {
        let fields: String = fields.iter().map(|(key, value)| format!("{}: {value},\n", Json::from(*key))).collect();
        self.append(&format!("{{\n{fields}{}: [", Json::from(list)))
    }

    /// Adds items to the list, one per line.
    pub fn extend(&mut self, items: impl IntoIterator<Item = Json>) -> Result<()> {
        let mut text = String::new();
        for item in items {
            text += if self.is_empty { "\n" } else { ",\n" };
            text += &item.to_string();
            self.is_empty = false;
        }
        self.append(&text)
    }

    fn append(&mut self, text: &str) -> Result<()> {
        self.file.append(printable_json(text).as_bytes(), b"\n]\n}\n")
    }
}
