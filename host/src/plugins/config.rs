//! Reads a configuration file. See docs/reference/configuration.md.

use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use super::condition::{Condition, is_broken_comparison};
use super::edits::{Action, Edit, Layer};
use super::tags;
use crate::error::{At, Result, bail_input, parse_toml};

/// The options' values, by the names of the plugin and of the option.
type Options = IndexMap<String, IndexMap<String, Spanned<toml::Value>>>;

/// A whole file, or one of its rules. Serde's `flatten` would lose the lines, so one type has the keys of both.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    without: Vec<Spanned<String>>,
    add: Vec<Spanned<String>>,
    require: Vec<Spanned<String>>,
    options: Options,
    fixed: Options,
    allow: Vec<Spanned<String>>,
    tags: IndexMap<String, Spanned<toml::Value>>,
    rule: Vec<Spanned<Table>>,
    when: Option<IndexMap<Spanned<String>, AcceptedValues>>,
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
            return Err("this rule could never hold; write `when` like \
                { op = \"gemm\", type = [\"f16\", \"bf16\"], arch = \"gfx942\", k = \"> 4096\", family = \"mfma*\" }");
        }
        if values.iter().filter_map(toml::Value::as_str).any(is_broken_comparison) {
            return Err("this comparison can't be read; write it like \"> 4096\" or \">= 64, < 1024\"");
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
pub fn read(path: &Path) -> Result<Layer> {
    let text = kernmark_text::read(path)?;
    let document: Table = parse_toml(path, &text)?;
    let file = ConfigFile { path, text: &text };
    if let Some(key) = document.when.iter().flat_map(IndexMap::keys).next() {
        bail_input!("{}: `when` belongs to a rule; write [[rule]] above it", file.origin(key.span()));
    }
    let mut edits = file.edits(&document);
    for rule in &document.rule {
        let when = condition_of(rule.get_ref()).at(file.origin(rule.span()))?;
        for edit in file.edits(rule.get_ref()) {
            edits.push(Edit { when: Some(when.clone()), ..edit });
        }
    }
    for edit in &mut edits {
        edit.folder = path.with_file_name("");
    }
    let tags = document.tags.iter().map(|(name, value)| tag(name, value.get_ref()).at(file.origin(value.span())));
    Ok(Layer { edits, tags: tags.collect::<Result<_>>()? })
}

fn condition_of(rule: &Table) -> Result<Condition> {
    let Some(when) = &rule.when else { bail_input!("a rule needs `when`, such as when = {{ op = \"gemm\" }}") };
    if !rule.tags.is_empty() || !rule.rule.is_empty() {
        bail_input!("a rule can have neither tags nor rules; write them above the first [[rule]]");
    }
    Ok(Condition(when.iter().map(|(key, accepted)| (key.get_ref().clone(), accepted.0.clone())).collect()))
}

fn tag(name: &str, value: &toml::Value) -> Result<(String, String)> {
    tags::check_name(name)?;
    if value.is_table() || value.is_array() {
        bail_input!("the tag `{name}` has to be a text or a number; put a name with a dot in quotes");
    }
    Ok((name.into(), text_of(value)))
}

struct ConfigFile<'a> {
    path: &'a Path,
    text: &'a str,
}

impl ConfigFile<'_> {
    fn edits(&self, table: &Table) -> Vec<Edit> {
        let mut edits = Vec::new();
        for name in &table.without {
            edits.push(Edit::new(Action::Remove, name.get_ref(), &self.origin(name.span())));
        }
        for (action, specs) in
            [(Action::Add, &table.add), (Action::Require, &table.require), (Action::Allow, &table.allow)]
        {
            for spec in specs {
                edits.push(Edit::of_spec(action, spec.get_ref(), &self.origin(spec.span())));
            }
        }
        for (action, options) in [(Action::Configure, &table.options), (Action::Fix, &table.fixed)] {
            for (plugin, values) in options {
                for (key, value) in values {
                    let mut edit = Edit::new(action, plugin, &self.origin(value.span()));
                    edit.options.push((key.clone(), text_of(value.get_ref())));
                    edits.push(edit);
                }
            }
        }
        edits
    }

    fn origin(&self, span: Range<usize>) -> String {
        format!("{}:{}", self.path.display(), kernmark_text::line_of(self.text, span.start))
    }
}
