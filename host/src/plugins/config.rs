//! Reads a configuration file. See docs/reference/configuration.md.

use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use super::condition::Condition;
use super::edits::{Action, Edit};
use crate::error::{Result, parse_toml};

/// The options' values, by the names of the plugin and of the option.
type Options = IndexMap<String, IndexMap<String, Spanned<toml::Value>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    add: Vec<Spanned<String>>,
    without: Vec<Spanned<String>>,
    options: Options,
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    when: IndexMap<String, AcceptedValues>,
    #[serde(default)]
    add: Vec<Spanned<String>>,
    #[serde(default)]
    without: Vec<Spanned<String>>,
    #[serde(default)]
    options: Options,
}

/// One value, or a list of them.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct AcceptedValues(Vec<String>);

impl TryFrom<toml::Value> for AcceptedValues {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if values.is_empty() || values.iter().any(|value| value.is_table() || value.is_array()) {
            return Err("this rule could never hold; write `when` like { op = \"gemm\", type = [\"f16\", \"bf16\"] }");
        }
        Ok(Self(values.iter().map(label_text).collect()))
    }
}

fn text_of(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// A label that is true or false is stored as a number.
fn label_text(value: &toml::Value) -> String {
    match value.as_bool() {
        Some(flag) => u8::from(flag).to_string(),
        None => text_of(value),
    }
}

/// Lists a file's edits: first those for all problems, and then those of each rule.
pub fn read(path: &Path) -> Result<Vec<Edit>> {
    let text = kernmark_text::read(path)?;
    let document: Document = parse_toml(path, &text)?;
    let file = ConfigFile { path, text: &text };
    let mut edits = file.edits(&document.without, &document.add, &document.options);
    for rule in document.rule {
        let when = Condition(rule.when.into_iter().map(|(key, accepted)| (key, accepted.0)).collect());
        for edit in file.edits(&rule.without, &rule.add, &rule.options) {
            edits.push(Edit { when: Some(when.clone()), ..edit });
        }
    }
    for edit in &mut edits {
        edit.folder = path.with_file_name("");
    }
    Ok(edits)
}

struct ConfigFile<'a> {
    path: &'a Path,
    text: &'a str,
}

impl ConfigFile<'_> {
    fn edits(&self, without: &[Spanned<String>], add: &[Spanned<String>], options: &Options) -> Vec<Edit> {
        let mut edits = Vec::new();
        for name in without {
            edits.push(Edit::new(Action::Remove, name.get_ref(), &self.origin(name.span())));
        }
        for spec in add {
            edits.push(Edit::add(spec.get_ref(), &self.origin(spec.span())));
        }
        for (plugin, values) in options {
            for (key, value) in values {
                let mut edit = Edit::new(Action::Configure, plugin, &self.origin(value.span()));
                edit.options.push((key.clone(), text_of(value.get_ref())));
                edits.push(edit);
            }
        }
        edits
    }

    fn origin(&self, span: Range<usize>) -> String {
        format!("{}:{}", self.path.display(), kernmark_text::line_of(self.text, span.start))
    }
}
