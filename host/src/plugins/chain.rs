//! The chain: which plugins take part, in what order, with what options, and on whose word.

use std::collections::HashMap;

use indexmap::IndexMap;
use kernmark_plugin_api::{Problem, Values};
use serde::{Deserialize, Serialize};

use super::config::{Action, ChainOptions, Condition};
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
    /// Lists the options that aren't defaults, each as `PLUGIN:key=value`, if `accepts` takes the place that has set them.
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
    is_standing: bool,
    when: Option<Condition>,
}

enum Change {
    Add(Location),
    Remove,
    Set(String, String),
}

pub struct Chain {
    registry: &'static Registry,
    steps: Vec<Step>,
}

/// The plugins of this name at a location: one, or one of each of several kinds.
fn named(registry: &Registry, location: &Location, name: &str) -> Result<Vec<&'static Plugin>> {
    Ok(registry.plugins_at(location)?.iter().filter(|plugin| plugin.about.name == name).collect())
}

impl Chain {
    pub fn new(registry: &'static Registry, args: &ChainOptions) -> Result<Self> {
        let (mut steps, mut known) = (Vec::new(), HashMap::<String, Location>::new());
        for edit in args.edits(registry.default_chain())? {
            let (Action::Add(target, _) | Action::Set(target, _) | Action::Remove(target)) = &edit.action;
            let mut resolve = || {
                let location = match known.get(target) {
                    Some(location) => location.clone(),
                    None if target.contains('/') || target.ends_with(".so") => {
                        Location::of_path(&edit.folder.join(target))?
                    }
                    None => registry.locate(target)?,
                };
                // A name picks its plugins from a library; anything else stands for all of them.
                let plugins = match named(registry, &location, target)? {
                    none if none.is_empty() => registry.plugins_at(&location)?.iter().collect(),
                    some => some,
                };
                if edit.when.is_some() && plugins.iter().all(|plugin| plugin.kind != Kind::Validator) {
                    bail_input!("a rule can only change validators, and `{target}` is none");
                }
                known.extend(plugins.iter().map(|plugin| (plugin.about.name.to_string(), location.clone())));
                changes(&edit.action, &location, &plugins)
            };
            let changes = resolve().at(&edit.origin)?.into_iter();
            steps.extend(changes.map(|(name, change)| Step {
                name,
                change,
                origin: edit.origin.clone(),
                is_standing: edit.is_standing,
                when: edit.when.clone(),
            }));
        }
        Ok(Self { registry, steps })
    }

    pub fn registry(&self) -> &'static Registry {
        self.registry
    }

    /// The links of one kind, with the rules that hold for a problem, or with none.
    pub fn plugins(&self, kind: Kind, problem: Option<&Problem>) -> Result<Vec<ConfiguredPlugin>> {
        self.links_where(kind, problem, |when| problem.is_some_and(|problem| when.holds(problem)))
    }

    /// Each rule's condition, with the validators that it leads to where no other rule holds.
    pub fn rules(&self) -> Result<Vec<(String, Vec<ConfiguredPlugin>)>> {
        let conditions: IndexMap<_, _> =
            self.steps.iter().flat_map(|step| &step.when).map(|when| (when.to_string(), when)).collect();
        conditions
            .into_iter()
            .map(|(text, rule)| Ok((text, self.links_where(Kind::Validator, None, |when| when == rule)?)))
            .collect()
    }

    /// A warning for each rule that seems to be misspelt.
    pub fn rule_warnings(&self, problems: &[Problem]) -> Vec<String> {
        let doubt = |step: &Step| Some((step.when.as_ref()?.doubt(problems)?, step.origin.clone()));
        let origins: IndexMap<_, _> = self.steps.iter().rev().filter_map(doubt).collect();
        origins.iter().rev().map(|(doubt, origin)| format!("{origin}: {doubt}")).collect()
    }

    /// Whether a plugin is in the chain only because the site's or the user's file says so.
    pub fn is_standing(&self, name: &str) -> bool {
        let adds = |step: &&Step| step.name == name && matches!(step.change, Change::Add(_));
        self.steps.iter().filter(adds).all(|step| step.is_standing)
    }

    /// The plugins that were taken out everywhere, each with who said so.
    pub fn removed(&self) -> IndexMap<String, String> {
        let mut removed = IndexMap::new();
        for step in self.steps.iter().filter(|step| step.when.is_none()) {
            match step.change {
                Change::Add(_) => removed.shift_remove(&step.name),
                Change::Remove => removed.insert(step.name.clone(), step.origin.clone()),
                Change::Set(..) => None,
            };
        }
        removed
    }

    fn links_where(
        &self,
        kind: Kind,
        problem: Option<&Problem>,
        holds: impl Fn(&Condition) -> bool,
    ) -> Result<Vec<ConfiguredPlugin>> {
        let (mut members, mut settings) = (IndexMap::new(), HashMap::new());
        for step in self.steps.iter().filter(|step| step.when.as_ref().is_none_or(&holds)) {
            match &step.change {
                // To name a plugin again is to set its options: it keeps its place and its origin.
                Change::Add(location) if members.get(&step.name).is_some_and(|(current, _)| *current == location) => {}
                Change::Add(location) => drop(members.insert(&step.name, (location, &step.origin))),
                Change::Remove => drop(members.shift_remove(&step.name)),
                Change::Set(key, text) => _ = settings.insert((step.name.as_str(), key.as_str()), (text, &step.origin)),
            }
        }
        let mut links = Vec::new();
        for (name, (location, added_by)) in members {
            for Plugin { about, .. } in
                named(self.registry, location, name)?.into_iter().filter(|plugin| plugin.kind == kind)
            {
                let (mut values, mut set_by) = (Values::new(), IndexMap::new());
                for option in &about.options {
                    let setting = settings.get(&(name.as_str(), option.name.as_str()));
                    set_by.extend(setting.map(|(_, origin)| (option.name.to_string(), origin.to_string())));
                    let default = option.default.as_ref().into_option().map(|text| text.as_str());
                    let asked = problem.and_then(|problem| problem.asked_option(name, &option.name));
                    if asked.is_some() && setting.is_none() {
                        set_by.insert(option.name.to_string(), "the input".into());
                    }
                    if let Some(text) = setting.map(|(text, _)| text.as_str()).or(asked).or(default) {
                        values.set(&option.name, option.kind.parse(text).at(format_args!("{name}:{}", option.name))?);
                    }
                }
                let (name, version, added_by) = (name.clone(), about.version.to_string(), added_by.clone());
                links.push(ConfiguredPlugin {
                    name,
                    kind,
                    version,
                    location: location.clone(),
                    options: values,
                    added_by,
                    set_by,
                });
            }
        }
        Ok(links)
    }
}

/// What an action does to each of the plugins that it names.
fn changes(action: &Action, location: &Location, plugins: &[&Plugin]) -> Result<Vec<(String, Change)>> {
    let each =
        |change: &dyn Fn() -> Change| plugins.iter().map(|plugin| (plugin.about.name.to_string(), change())).collect();
    let (mut changes, target, settings): (Vec<_>, _, _) = match action {
        Action::Remove(_) => return Ok(each(&|| Change::Remove)),
        Action::Add(target, settings) => (each(&|| Change::Add(location.clone())), target, settings),
        Action::Set(target, settings) => (Vec::new(), target, settings),
    };
    let specs =
        plugins.iter().flat_map(|plugin| plugin.about.options.iter().map(|option| (&plugin.about.name, option)));
    for (key, text) in settings {
        let mut takers = specs.clone().filter(|(_, option)| option.name == *key).peekable();
        if takers.peek().is_none() {
            bail_input!(
                "`{target}` has no option `{key}`; {}",
                suggest(key, specs.map(|(_, option)| option.name.as_str()))
            );
        }
        for (name, option) in takers {
            option.kind.parse(text).at(format_args!("{name}:{key}"))?;
            changes.push((name.to_string(), Change::Set(key.clone(), text.clone())));
        }
    }
    Ok(changes)
}
