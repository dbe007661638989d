//! What a layer of configuration requires and fixes, and the refusal of the later layers that undo it.
//!
//! The policy is taken from the state at the end of each layer, and compared with the final state. So it doesn't matter
//! by which route a change has come.

use std::collections::BTreeSet;

use kernmark_plugin_api::{OptionSpec, Value};

use super::loader::Kind;
use super::state::State;
use super::step::{Change, Step};
use super::{Location, Registry};
use crate::error::{Result, bail_input};

/// The flags of a run that give the validators less to check.
pub const LOOSENING_FLAGS: [&str; 3] = ["--once", "--init", "--memory-limit"];

#[derive(Default)]
pub struct Policy<'a> {
    required: Vec<Required<'a>>,
    fixed: Vec<Fixed<'a>>,
}

struct Required<'a> {
    name: &'a str,
    location: &'a Location,
    refused_flags: Vec<&'static str>,
    origin: &'a str,
}

struct Fixed<'a> {
    name: &'a str,
    option: &'static OptionSpec,
    value: Option<Value>,
    /// Whether the option is fixed only because its plugin is required.
    is_implied: bool,
    origin: &'a str,
}

impl<'a> Policy<'a> {
    /// Adds what a layer's steps demand. `state` is the result of those steps.
    pub fn add_layer(&mut self, registry: &Registry, steps: &[&'a Step], state: &State<'a>) -> Result<()> {
        let allows = |name: &str, key: &str| {
            steps
                .iter()
                .any(|step| step.name == name && matches!(&step.change, Change::Allow(allowed) if allowed == key))
        };
        for step in steps.iter().filter(|step| matches!(step.change, Change::Require | Change::Fix { .. })) {
            let name = step.name.as_str();
            let origin = step.origin.as_str();
            // A rule of the same file may have made an exception, and a fixed option may wait for its plugin.
            let location = match (state.members.get(name), &step.change) {
                (Some(member), _) => member.location,
                (None, Change::Fix { location, .. }) => location,
                (None, _) => continue,
            };
            let plugins = registry.plugins_named(location, name)?;
            let is_implied = step.change == Change::Require;
            if is_implied {
                let is_validator = plugins.iter().any(|plugin| plugin.kind == Kind::Validator);
                let refused_flags =
                    LOOSENING_FLAGS.into_iter().filter(|flag| is_validator && !allows("", flag)).collect();
                self.required.push(Required { name, location, refused_flags, origin });
            }
            for option in plugins.iter().flat_map(|plugin| &plugin.about.options) {
                let is_fixed = match &step.change {
                    Change::Fix { key, .. } => option.name == *key,
                    _ => !allows(name, &option.name),
                };
                if is_fixed {
                    self.fixed.push(Fixed { name, option, value: value_in(state, name, option), is_implied, origin });
                }
            }
        }
        // An option's own line says more than the line that requires its plugin.
        self.fixed.sort_by_key(|fixed| fixed.is_implied);
        Ok(())
    }

    /// Refuses a final state that breaks the policy.
    pub fn check(&self, state: &State) -> Result<()> {
        self.required.iter().try_for_each(|required| required.check(state))?;
        self.fixed.iter().try_for_each(|fixed| fixed.check(state))
    }

    /// The file and line that require a plugin.
    pub fn required_by(&self, name: &str) -> Option<&'a str> {
        self.required.iter().find(|required| required.name == name).map(|required| required.origin)
    }

    /// Says what is demanded of a plugin. Options that are fixed at their defaults are left out.
    pub fn describe(&self, name: &str) -> Option<String> {
        let fixed: Vec<_> = self.fixed.iter().filter(|fixed| fixed.name == name).collect();
        let demand = match self.required_by(name) {
            Some(_) => "required",
            None if fixed.is_empty() => return None,
            None => "fixed",
        };
        let mut options = BTreeSet::new();
        for Fixed { option, value, .. } in fixed {
            if let Some(value) = value.as_ref().filter(|_| *value != value_in(&State::default(), name, option)) {
                options.insert(format!("{}={}", option.name, value.to_string().escape_debug()));
            }
        }
        let colon = if options.is_empty() { "" } else { ":" };
        Some(format!("{demand} {name}{colon}{}", Vec::from_iter(options).join(",")))
    }

    /// The file and line that fix an option.
    pub fn fixed_by(&self, name: &str, key: &str) -> Option<&'a str> {
        self.fixed.iter().find(|fixed| fixed.name == name && fixed.option.name == key).map(|fixed| fixed.origin)
    }
}

impl Required<'_> {
    fn check(&self, state: &State) -> Result<()> {
        let Self { name, location, origin, .. } = *self;
        let Some(member) = state.members.get(name) else {
            bail_input!("{}: `{name}` can't be removed, since {origin} requires it", state.removed_by[name]);
        };
        if member.location != location {
            let replacement = member.location;
            bail_input!("{}: `{name}` can't be replaced by {replacement}, since {origin} requires it", member.origin);
        }
        if let Some(flag) = state.flags.iter().find(|flag| self.refused_flags.contains(flag)) {
            bail_input!(
                "{flag} would weaken `{name}`, which {origin} requires; leave it out, unless that file gets \
                 `allow = [\"{flag}\"]`"
            );
        }
        Ok(())
    }
}

impl Fixed<'_> {
    fn check(&self, state: &State) -> Result<()> {
        let Self { name, option, origin, .. } = *self;
        let key = option.name.as_str();
        let Some(setting) = state.settings.get(&(name, key)) else { return Ok(()) };
        if value_in(state, name, option) == self.value {
            return Ok(());
        }
        let attempt = format!("{}: {name}:{key}={} is refused", setting.origin, setting.text);
        if self.is_implied {
            bail_input!(
                "{attempt}, since {origin} requires `{name}` with its options as they are; leave it out, unless that \
                 file gets `allow = [\"{name}:{key}\"]`"
            );
        }
        bail_input!("{attempt}, since {origin} fixes that option; leave it out")
    }
}

fn value_in(state: &State, name: &str, option: &OptionSpec) -> Option<Value> {
    let default = option.default.as_ref().into_option().map(|default| default.as_str());
    let text = state.settings.get(&(name, option.name.as_str())).map(|setting| setting.text).or(default)?;
    option.kind.parse(text).ok()
}
