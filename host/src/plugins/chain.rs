//! The chain: which plugins take part, in what order, with what options, and where each of these choices came from.

use indexmap::IndexMap;
use kernmark_plugin_api::{DeviceInfo, Problem, Row, Values};
use serde::{Deserialize, Serialize};

use super::condition::{Condition, Subject};
use super::edits::ChainOptions;
use super::loader::{Kind, Plugin};
use super::policy::Policy;
use super::state::{Member, State};
use super::step::{Change, Resolver, Step};
use super::{Location, Registry};
use crate::error::{At, Result, bail_input};

/// The key of a row's value that lists the [policies](ConfiguredPlugin::policy) of its validators, one on each line.
pub const POLICY: &str = "policy";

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
    pub required_by: Option<String>,
    /// The file and line that fix each option that later layers and inputs can't change.
    pub fixed_by: IndexMap<String, String>,
    /// What a policy demands of the plugin, as in `required reference:atol=0.01`.
    pub policy: Option<String>,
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

#[derive(Clone)]
pub struct Chain {
    registry: &'static Registry,
    steps: Vec<Step>,
    /// The tags of the configuration's files, in the order of the layers.
    pub tags: Vec<(String, String)>,
}

impl Chain {
    pub fn new(registry: &'static Registry, options: &ChainOptions) -> Result<Self> {
        let mut resolver = Resolver::new(registry);
        let mut chain = Self::of_steps(registry, Vec::new());
        for layer in options.layers(registry.default_chain())? {
            for edit in &layer.edits {
                chain.steps.extend(resolver.resolve(edit).at(&edit.origin)?);
            }
            chain.tags.extend(layer.tags);
        }
        Ok(chain)
    }

    /// Makes the chain again in a worker, which must not read the files anew.
    pub fn of_steps(registry: &'static Registry, steps: Vec<Step>) -> Self {
        Self { registry, steps, tags: Vec::new() }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn registry(&self) -> &'static Registry {
        self.registry
    }

    /// Notes that the command has a flag that a policy may refuse.
    pub fn add_flag(&mut self, flag: &str) {
        self.steps.push(Step::of_flag(flag));
    }

    pub fn has_policy(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.change, Change::Require | Change::Fix { .. }))
    }

    pub fn has_rules_on_devices(&self) -> bool {
        self.conditions().any(Condition::asks_about_device)
    }

    pub fn has_rules_on_solutions(&self) -> bool {
        self.conditions().any(Condition::asks_about_solution)
    }

    fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.steps.iter().filter_map(|step| step.when.as_ref())
    }

    /// Lists the plugins of one kind, with no rule applied.
    pub fn plugins(&self, kind: Kind) -> Result<Vec<ConfiguredPlugin>> {
        self.plugins_where(kind, None, |_| false)
    }

    /// Lists the validators under the rules that hold for a subject.
    pub fn validators(&self, subject: Subject) -> Result<Vec<ConfiguredPlugin>> {
        self.plugins_where(Kind::Validator, subject.problem, |when| when.holds(subject))
    }

    /// Refuses a stored row that may win, but wasn't checked as the policy demands.
    pub fn check_stored_row(&self, problem: &Problem, device: &DeviceInfo, row: &Row) -> Result<()> {
        if !row.status.can_win() {
            return Ok(());
        }
        let stored = row.values.text(POLICY).unwrap_or_default();
        for validator in self.validators(Subject::new(problem, device).with(&row.solution))? {
            let has_judged = row.verdicts.iter().any(|verdict| verdict.validator == validator.name);
            let fixed_by = validator.fixed_by.values().next().filter(|_| has_judged);
            if let Some(origin) = validator.required_by.as_ref().or(fixed_by)
                && let Some(policy) = &validator.policy
                && stored.lines().all(|line| line != policy)
            {
                bail_input!("{} wasn't checked under the policy of {origin} ({policy})", row.solution.name);
            }
        }
        Ok(())
    }

    /// Lists the plugins of all kinds, with no rule applied.
    pub fn all_plugins(&self) -> Result<Vec<ConfiguredPlugin>> {
        let mut plugins = Vec::new();
        for kind in Kind::ALL {
            plugins.extend(self.plugins(kind)?);
        }
        Ok(plugins)
    }

    /// Maps each rule's condition to the validators that it leads to where no other rule holds.
    pub fn rules(&self) -> Result<IndexMap<String, Vec<ConfiguredPlugin>>> {
        let mut rules = IndexMap::new();
        for condition in self.conditions() {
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

    /// Gives a warning for each option that an input asks for in vain, since a policy fixes another value.
    pub fn overruled_inputs(&self, subject: Subject) -> Result<Vec<String>> {
        let Some(problem) = subject.problem.filter(|_| self.has_policy()) else { return Ok(Vec::new()) };
        let mut warnings = Vec::new();
        for validator in self.validators(subject)? {
            let name = &validator.name;
            for option in &self.registry.about(&validator)?.options {
                let key = option.name.as_str();
                if let Some(origin) = validator.fixed_by.get(key)
                    && let Some(text) = problem.asked_option(name, key)
                    && option.kind.parse(text).ok().as_ref() != validator.options.get(key)
                {
                    warnings.push(format!("{name}:{key}={text} has no effect, since {origin} fixes that option"));
                }
            }
        }
        Ok(warnings)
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
                _ => None,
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
        let steps: Vec<_> = self.steps.iter().filter(|step| step.when.as_ref().is_none_or(&holds)).collect();
        let mut state = State::default();
        let mut policy = Policy::default();
        for layer in steps.chunk_by(|a, b| a.layer == b.layer) {
            for step in layer {
                state.apply(step);
            }
            policy.add_layer(self.registry, layer, &state)?;
        }
        policy.check(&state)?;

        let mut configured = Vec::new();
        for (name, member) in &state.members {
            for plugin in self.registry.plugins_named(member.location, name)? {
                if plugin.kind == kind {
                    configured.push(configure(plugin, member, &state, &policy, problem)?);
                }
            }
        }
        Ok(configured)
    }
}

/// Chooses each option's value: the configuration's, or else the one that the problem asks for, or else the default.
/// A problem can't ask for an option that is fixed.
fn configure(
    plugin: &Plugin,
    member: &Member,
    state: &State,
    policy: &Policy,
    problem: Option<&Problem>,
) -> Result<ConfiguredPlugin> {
    let name = plugin.about.name.as_str();
    let mut options = Values::new();
    let mut set_by = IndexMap::new();
    let mut fixed_by = IndexMap::new();
    for option in &plugin.about.options {
        let key = option.name.as_str();
        let mut asked = problem.and_then(|problem| problem.asked_option(name, key));
        if let Some(origin) = policy.fixed_by(name, key) {
            fixed_by.insert(key.into(), origin.into());
            asked = None;
        }
        let text = if let Some(setting) = state.settings.get(&(name, key)) {
            set_by.insert(key.into(), setting.origin.into());
            setting.text
        } else if let Some(text) = asked {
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
        kind: plugin.kind,
        version: plugin.about.version.to_string(),
        location: member.location.clone(),
        options,
        added_by: member.origin.into(),
        set_by,
        required_by: policy.required_by(name).map(Into::into),
        fixed_by,
        policy: policy.describe(name),
    })
}
