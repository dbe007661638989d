//! The keys that give tunables a part: `default`, `changes_output`, and the `tune` of a launch.

use std::mem::take;

use kernmark_plugin_api::{Value, Values};

use super::table::Table;
use super::tunable::Tunable;
use crate::compile::{is_identifier, syntax};
use crate::error::{Result, bail_input, suggest};

impl Table {
    /// Makes each launch's tunables the kernel's, as `LAUNCH_NAME`.
    pub(super) fn gather_tunables(&mut self) -> Result<()> {
        let mut tune = take(&mut self.tune);
        for launch in self.all_launches_mut() {
            let prefix = launch.name.clone().unwrap_or_else(|| syntax::unqualified(launch.function()).into());
            let mut names = launch.tune.keys().chain(launch.defines.keys());
            if let Some(name) = names.find(|name| !is_identifier(name)) {
                bail_input!("`{name}` is not a C identifier");
            }
            for (name, tunable) in take(&mut launch.tune) {
                let full_name = format!("{prefix}_{name}");
                if launch.defines.contains_key(&name) {
                    bail_input!("`{name}` is a tunable, so `defines` can't give it another value; rename one");
                }
                if tune.insert(full_name.clone(), tunable).is_some() {
                    bail_input!("two tunables would be named `{full_name}`; give each launch a `name` of its own");
                }
                launch.tunables.insert(name, full_name);
            }
        }
        self.tune = tune;
        Ok(())
    }

    /// A `[reference]` has a tunable for each key of its `default`.
    pub(super) fn tune_by_defaults(&mut self) {
        for (name, default) in &self.default {
            self.tune.insert(name.clone(), Tunable { values: default.values.clone() });
        }
    }

    pub(super) fn check_tunables(&self) -> Result<()> {
        let defaults = self.default.keys().map(|name| ("default", name));
        for (key, name) in defaults.chain(self.changes_output.iter().map(|name| ("changes_output", name))) {
            if !self.tune.contains_key(name) {
                bail_input!(
                    "`{name}` in `{key}` is no tunable; {}",
                    suggest(name, self.tune.keys().map(String::as_str))
                );
            }
        }
        for (name, default) in &self.default {
            if !matches!(&default.values[..], [value] if self.tune[name].values.contains(value)) {
                bail_input!("`default.{name}` has to be one of the values of `{name}`");
            }
        }
        Ok(())
    }

    /// The variant that `baseline` and `reference` mean.
    pub fn default_variant(&self) -> Values {
        self.tune.keys().map(|name| (name, self.default_of(name).clone())).collect()
    }

    fn default_of(&self, name: &str) -> &Value {
        &self.default.get(name).unwrap_or(&self.tune[name]).values[0]
    }

    /// Whether a variant has each tunable's default, leaving aside those that are `free`.
    pub(super) fn has_defaults(&self, variant: &Values, free: &[String]) -> bool {
        self.tune.keys().all(|name| free.contains(name) || variant.get(name) == Some(self.default_of(name)))
    }

    /// Whether this is the kernel's name for a tunable of one launch. No source sees that name.
    pub(super) fn is_launchs_tunable(&self, name: &str) -> bool {
        self.all_launches().any(|launch| launch.tunables.values().any(|full_name| full_name == name))
    }

    /// Whether a source's macro of this name is a tunable.
    pub(super) fn is_tunable(&self, name: &str) -> bool {
        self.tune.contains_key(name) || self.all_launches().any(|launch| launch.tunables.contains_key(name))
    }
}
