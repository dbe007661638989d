//! The layers of configuration, each a list of edits to the chain. See docs/reference/configuration.md.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use kernmark_plugin_api::{DataType, Problem};
use serde::Deserialize;
use toml::Spanned;

use super::spec::split_spec;
use crate::error::{Result, parse_toml, suggest};
use crate::folders;

/// How a run changes the chain that the site's and the user's files have made.
#[derive(Clone, Default)]
pub struct ChainOptions {
    /// The plugins to add or to configure, each as `NAME_OR_PATH[:key=value,...]`.
    pub plugins: Vec<String>,
    /// The plugins to remove.
    pub without: Vec<String>,
    /// A configuration file, which is applied before the two lists.
    pub config: Option<PathBuf>,
}

pub enum Action {
    /// A name or a path, with options for what it holds.
    Add(String, Vec<(String, String)>),
    Remove(String),
    Set(String, Vec<(String, String)>),
}

pub struct Edit {
    pub action: Action,
    /// Where the user asked for it.
    pub origin: String,
    /// Whether it comes from the site's or the user's file, and so from no word of this command.
    pub is_standing: bool,
    /// What paths in it are relative to.
    pub folder: PathBuf,
    /// For a rule: the op and labels that a problem must have, each one of a list.
    pub when: Option<Condition>,
}

#[derive(Clone, PartialEq)]
pub struct Condition(IndexMap<String, Vec<String>>);

impl Condition {
    pub fn holds(&self, problem: &Problem) -> bool {
        self.0.keys().all(|key| self.meets(key, problem) == Some(true))
    }

    /// `None` if the rule or the problem has no such key.
    fn meets(&self, key: &str, problem: &Problem) -> Option<bool> {
        let value = if key == "op" { problem.op.to_string() } else { problem.labels.get(key)?.to_string() };
        let data_type = value.parse::<DataType>().ok();
        let is_same = |wanted: &String| {
            wanted.eq_ignore_ascii_case(&value) || data_type.is_some_and(|own| wanted.parse().ok() == Some(own))
        };
        Some(self.0.get(key)?.iter().any(is_same))
    }

    /// Why the rule seems to be meant for some of these problems, and yet can hold for none.
    pub fn doubt(&self, problems: &[Problem]) -> Option<String> {
        let meant = problems.iter().filter(|problem| self.meets("op", problem) != Some(false));
        let labels: IndexSet<_> = meant.flat_map(|problem| problem.labels.iter().map(|(key, _)| key)).collect();
        let is_named = problems.iter().any(|problem| self.meets("op", problem) == Some(true));
        let is_misspelt = |key: &str| labels.iter().any(|label| strsim::damerau_levenshtein(key, label) == 1);
        let mut unknown = self.0.keys().filter(|key| *key != "op" && !labels.contains(key.as_str()));
        let key = unknown.find(|key| is_named || is_misspelt(key))?;
        Some(format!("the rule can't hold, since no problem has a label `{key}`; {}", suggest(key, labels)))
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let parts: Vec<_> = self.0.iter().map(|(key, values)| format!("{key}={}", values.join("|"))).collect();
        f.write_str(&parts.join(", "))
    }
}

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
    when: IndexMap<String, Wanted>,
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
struct Wanted(Vec<String>);

impl TryFrom<toml::Value> for Wanted {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if values.is_empty() || values.iter().any(|value| value.is_table() || value.is_array()) {
            return Err("this rule could never hold; write `when` like { op = \"gemm\", type = [\"f16\", \"bf16\"] }");
        }
        // A label that is true or false is a number.
        let text =
            |value: &toml::Value| value.as_bool().map_or_else(|| text_of(value), |flag| u8::from(flag).to_string());
        Ok(Self(values.iter().map(text).collect()))
    }
}

fn text_of(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn add(spec: &str) -> Action {
    let (name, options) = split_spec(spec);
    Action::Add(name.into(), options)
}

fn read(path: &Path, is_standing: bool) -> Result<Vec<Edit>> {
    let text = kernmark_text::read(path)?;
    let document: Document = parse_toml(path, &text)?;
    let everywhere = (None, document.without, document.add, document.options);
    let rules = document.rule.into_iter().map(|rule| {
        let when = Condition(rule.when.into_iter().map(|(key, wanted)| (key, wanted.0)).collect());
        (Some(when), rule.without, rule.add, rule.options)
    });
    let mut edits = Vec::new();
    for (when, without, added, options) in [everywhere].into_iter().chain(rules) {
        let without = without.into_iter().map(|name| (name.span(), Action::Remove(name.into_inner())));
        let added = added.into_iter().map(|spec| (spec.span(), add(spec.get_ref())));
        let options = options.iter().flat_map(|(plugin, options)| {
            options.iter().map(|(key, value)| {
                (value.span(), Action::Set(plugin.clone(), vec![(key.clone(), text_of(value.get_ref()))]))
            })
        });
        edits.extend(without.chain(added).chain(options).map(|(span, action)| Edit {
            action,
            origin: format!("{}:{}", path.display(), kernmark_text::line_of(&text, span.start)),
            is_standing,
            folder: path.with_file_name(""),
            when: when.clone(),
        }));
    }
    Ok(edits)
}

impl ChainOptions {
    /// Every edit, in the order in which they apply: the defaults, the site's, the user's, `--config`, the flags.
    pub(super) fn edits(&self, default_chain: &[&str]) -> Result<Vec<Edit>> {
        let edit = |action, origin: &str| Edit {
            action,
            origin: origin.into(),
            is_standing: false,
            folder: PathBuf::new(),
            when: None,
        };
        let mut edits: Vec<_> = default_chain.iter().map(|name| edit(add(name), "default")).collect();
        let named_site = std::env::var_os("KERNMARK_SITE").filter(|path| !path.is_empty()).map(PathBuf::from);
        // A file that can't even be looked at must not pass for an absent one.
        let if_there = |path: PathBuf| path.try_exists().unwrap_or(true).then_some(path);
        let site = named_site.or_else(|| if_there("/etc/kernmark/config.toml".into()));
        for path in [site, folders::user_config().and_then(if_there)].into_iter().flatten() {
            edits.extend(read(&path, true)?);
        }
        if let Some(path) = &self.config {
            edits.extend(read(path, false)?);
        }
        edits.extend(self.plugins.iter().map(|spec| edit(add(spec), "-p")));
        edits.extend(self.without.iter().map(|name| edit(Action::Remove(name.clone()), "--without")));
        Ok(edits)
    }
}
