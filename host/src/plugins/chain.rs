//! The chain: which plugins take part, in what order, with what options, and where each of these choices came from.

use std::collections::HashMap;

use indexmap::IndexMap;
use kernmark_plugin_api::{About, Problem, Values};
use serde::{Deserialize, Serialize};

use super::condition::Condition;
use super::edits::{Action, ChainOptions, Edit};
use super::loader::{Kind, Plugin};
use super::{Location, Registry};
use crate::error::{At, Result, bail_input, suggest};

/// One plugin of the chain, as the journal records it and as the worker finds it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfiguredPlugin {
    pub name: String,
    pub kind: Kind,
    pub version: String,
    pub location: Location,
    pub options: Values,
    pub added_by: String,
    /// Where each option that isn't a default was set.
    pub set_by: IndexMap<String, String>,
}

impl ConfiguredPlugin {
    /// Lists the options that aren't defaults and whose origin `accepts` takes, each as `PLUGIN:key=value`.
    pub fn options_set_by(&self, accepts: impl Fn(&str) -> bool) -> Vec<String> {
        let is_listed = |key: &str| self.set_by.get(key).is_some_and(|origin| accepts(origin));
        let options = self.options.iter().filter(|(key, _)| is_listed(key));
        options.map(|(key, value)| format!("{}:{key}={value}", self.name)).collect()
    }
}

impl std::fmt::Display for ConfiguredPlugin {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the {} `{}`", self.kind, self.name)
    }
}

/// An edit whose plugin has been found, and whose options have been checked.
struct Step {
    name: String,
    change: Change,
    origin: String,
    is_site_or_user_default: bool,
    when: Option<Condition>,
}

impl Step {
    fn new(edit: &Edit, plugin: &Plugin, change: Change) -> Self {
        Self {
            name: plugin.about.name.to_string(),
            change,
            origin: edit.origin.clone(),
            is_site_or_user_default: edit.is_site_or_user_default,
            when: edit.when.clone(),
        }
    }
}

enum Change {
    Add(Location),
    Remove,
    Set { key: String, text: String },
}

/// Where a plugin of the chain is, and the file or flag that has added it.
struct Member<'a> {
    location: &'a Location,
    origin: &'a str,
}

/// An option's value as it was written, and the file or flag that has set it.
struct Setting<'a> {
    text: &'a str,
    origin: &'a str,
}

/// The settings by the names of the plugin and of the option.
type Settings<'a> = HashMap<(&'a str, &'a str), Setting<'a>>;

pub struct Chain {
    registry: &'static Registry,
    steps: Vec<Step>,
}

impl Chain {
    pub fn new(registry: &'static Registry, options: &ChainOptions) -> Result<Self> {
        let mut steps = Vec::new();
        let mut locations = HashMap::new();
        for edit in options.edits(registry.default_chain())? {
            steps.extend(resolve(registry, &edit, &mut locations).at(&edit.origin)?);
        }
        Ok(Self { registry, steps })
    }

    pub fn registry(&self) -> &'static Registry {
        self.registry
    }

    /// Lists the plugins of one kind. If a problem is given, the rules that hold for it apply.
    pub fn plugins(&self, kind: Kind, problem: Option<&Problem>) -> Result<Vec<ConfiguredPlugin>> {
        self.plugins_where(kind, problem, |when| problem.is_some_and(|problem| when.holds(problem)))
    }

    /// Lists the plugins of all kinds, with no rule applied.
    pub fn all_plugins(&self) -> Result<Vec<ConfiguredPlugin>> {
        let mut plugins = Vec::new();
        for kind in Kind::ALL {
            plugins.extend(self.plugins(kind, None)?);
        }
        Ok(plugins)
    }

    /// Maps each rule's condition to the validators that it leads to where no other rule holds.
    pub fn rules(&self) -> Result<IndexMap<String, Vec<ConfiguredPlugin>>> {
        let mut rules = IndexMap::new();
        for condition in self.steps.iter().filter_map(|step| step.when.as_ref()) {
            let validators = self.plugins_where(Kind::Validator, None, |when| when == condition)?;
            rules.insert(condition.to_string(), validators);
        }
        Ok(rules)
    }

    /// Gives a warning for each rule that seems to be misspelt.
    pub fn rule_warnings(&self, problems: &[Problem]) -> Vec<String> {
        // A rule has several steps. Going backwards leaves the origin of its first step.
        let mut origins = IndexMap::new();
        for step in self.steps.iter().rev() {
            if let Some(warning) = step.when.as_ref().and_then(|when| when.misspelling_warning(problems)) {
                origins.insert(warning, &step.origin);
            }
        }
        origins.iter().rev().map(|(warning, origin)| format!("{origin}: {warning}")).collect()
    }

    /// Whether a plugin is in the chain only because the site's or the user's file adds it.
    pub fn is_site_or_user_default(&self, name: &str) -> bool {
        let adds = |step: &&Step| step.name == name && matches!(step.change, Change::Add(_));
        self.steps.iter().filter(adds).all(|step| step.is_site_or_user_default)
    }

    /// Lists the plugins that are removed for all problems, each with the file or flag that has removed it.
    pub fn removed(&self) -> IndexMap<String, String> {
        let mut removed = IndexMap::new();
        for step in self.steps.iter().filter(|step| step.when.is_none()) {
            match step.change {
                Change::Add(_) => removed.shift_remove(&step.name),
                Change::Remove => removed.insert(step.name.clone(), step.origin.clone()),
                Change::Set { .. } => None,
            };
        }
        removed
    }

    /// Applies the steps whose conditions hold, and lists the resulting plugins of one kind.
    fn plugins_where(
        &self,
        kind: Kind,
        problem: Option<&Problem>,
        holds: impl Fn(&Condition) -> bool,
    ) -> Result<Vec<ConfiguredPlugin>> {
        let mut members = IndexMap::<&str, Member>::new();
        let mut settings = Settings::new();
        for step in self.steps.iter().filter(|step| step.when.as_ref().is_none_or(&holds)) {
            let name = step.name.as_str();
            let origin = step.origin.as_str();
            match &step.change {
                // Naming a plugin again only sets its options. The plugin keeps its position and its origin.
                Change::Add(location) if members.get(name).is_some_and(|member| member.location == location) => {}
                Change::Add(location) => {
                    members.insert(name, Member { location, origin });
                }
                Change::Remove => {
                    members.shift_remove(name);
                }
                Change::Set { key, text } => {
                    settings.insert((name, key), Setting { text, origin });
                }
            }
        }
        let mut configured = Vec::new();
        for (name, member) in members {
            for plugin in plugins_named(self.registry, member.location, name)? {
                if plugin.kind == kind {
                    configured.push(configure(&plugin.about, kind, &member, &settings, problem)?);
                }
            }
        }
        Ok(configured)
    }
}

/// Chooses each option's value: the configuration's, or else the one that the problem asks for, or else the default.
fn configure(
    about: &About,
    kind: Kind,
    member: &Member,
    settings: &Settings,
    problem: Option<&Problem>,
) -> Result<ConfiguredPlugin> {
    let name = about.name.as_str();
    let mut options = Values::new();
    let mut set_by = IndexMap::new();
    for option in &about.options {
        let key = option.name.as_str();
        let text = if let Some(setting) = settings.get(&(name, key)) {
            set_by.insert(key.into(), setting.origin.into());
            setting.text
        } else if let Some(text) = problem.and_then(|problem| problem.asked_option(name, key)) {
            set_by.insert(key.into(), "the input".into());
            text
        } else if let Some(default) = option.default.as_ref().into_option() {
            default.as_str()
        } else {
            continue;
        };
        options.set(key, option.kind.parse(text).at(format_args!("{name}:{key}"))?);
    }
    Ok(ConfiguredPlugin {
        name: name.into(),
        kind,
        version: about.version.to_string(),
        location: member.location.clone(),
        options,
        added_by: member.origin.into(),
        set_by,
    })
}

/// Finds the plugins that an edit names, and checks its options. `locations` has the plugins of the earlier edits.
fn resolve(registry: &Registry, edit: &Edit, locations: &mut HashMap<String, Location>) -> Result<Vec<Step>> {
    let target = &edit.target;
    let location = match locations.get(target) {
        Some(location) => location.clone(),
        None if target.contains('/') || target.ends_with(".so") => Location::of_path(&edit.folder.join(target))?,
        None => registry.locate(target)?,
    };
    // A plugin's name selects that plugin from its library. Any other target stands for the whole library.
    let mut plugins = plugins_named(registry, &location, target)?;
    if plugins.is_empty() {
        plugins = registry.plugins_at(&location)?.iter().collect();
    }
    if edit.when.is_some() && plugins.iter().all(|plugin| plugin.kind != Kind::Validator) {
        bail_input!("a rule can only change validators, and `{target}` is none");
    }

    let mut steps = Vec::new();
    for plugin in &plugins {
        locations.insert(plugin.about.name.to_string(), location.clone());
        match edit.action {
            Action::Add => steps.push(Step::new(edit, plugin, Change::Add(location.clone()))),
            Action::Remove => steps.push(Step::new(edit, plugin, Change::Remove)),
            Action::Configure => {}
        }
    }
    for (key, text) in &edit.options {
        steps.extend(set_option(edit, &plugins, key, text)?);
    }
    Ok(steps)
}

/// Makes a step for each of the plugins that has the option.
fn set_option(edit: &Edit, plugins: &[&Plugin], key: &str, text: &str) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for plugin in plugins {
        for option in plugin.about.options.iter().filter(|option| option.name == key) {
            option.kind.parse(text).at(format_args!("{}:{key}", plugin.about.name))?;
            steps.push(Step::new(edit, plugin, Change::Set { key: key.into(), text: text.into() }));
        }
    }
    if steps.is_empty() {
        let known = plugins.iter().flat_map(|plugin| &plugin.about.options).map(|option| option.name.as_str());
        bail_input!("`{}` has no option `{key}`; {}", edit.target, suggest(key, known));
    }
    Ok(steps)
}

/// Finds the plugins of this name in a library. Plugins of different kinds may share a name.
fn plugins_named(registry: &Registry, location: &Location, name: &str) -> Result<Vec<&'static Plugin>> {
    Ok(registry.plugins_at(location)?.iter().filter(|plugin| plugin.about.name == name).collect())
}
