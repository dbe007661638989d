//! The layers of configuration. Each layer is a list of edits to the chain. See docs/reference/configuration.md.

use std::path::PathBuf;

use super::condition::Condition;
use super::config;
use super::spec::split_spec;
use crate::error::Result;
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

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Add,
    Remove,
    /// Sets options, and doesn't add the plugin.
    Configure,
    /// Adds the plugin, and keeps later layers from removing or changing it.
    Require,
    /// Sets options, and keeps later layers from changing them.
    Fix,
    /// Exempts options or a flag from what the same layer requires.
    Allow,
}

/// One file, the default chain, or the flags.
#[derive(Default)]
pub struct Layer {
    pub edits: Vec<Edit>,
    pub tags: Vec<(String, String)>,
}

pub struct Edit {
    pub action: Action,
    /// A plugin's name, or a library's path.
    pub target: String,
    /// The options to set, as keys and values.
    pub options: Vec<(String, String)>,
    /// The flag, or the file and line, that asks for the edit.
    pub origin: String,
    /// The index of the edit's layer.
    pub layer: usize,
    /// Whether the edit comes from the site's or the user's file, and so not from this command.
    pub is_site_or_user_default: bool,
    /// The folder to which the target's path is relative.
    pub folder: PathBuf,
    /// The condition, if the edit is part of a rule.
    pub when: Option<Condition>,
}

impl Edit {
    pub fn new(action: Action, target: &str, origin: &str) -> Self {
        Self {
            action,
            target: target.into(),
            options: Vec::new(),
            origin: origin.into(),
            layer: 0,
            is_site_or_user_default: false,
            folder: PathBuf::new(),
            when: None,
        }
    }

    /// Makes an edit from `NAME_OR_PATH[:key=value,...]`.
    pub fn of_spec(action: Action, spec: &str, origin: &str) -> Self {
        let (target, options) = split_spec(spec);
        Self { options, ..Self::new(action, target, origin) }
    }
}

impl ChainOptions {
    /// Lists the layers in the order in which they apply: the default chain, the site's file, the user's file,
    /// `--config`, and the flags.
    pub(super) fn layers(&self, default_chain: &[&str]) -> Result<Vec<Layer>> {
        let defaults = default_chain.iter().map(|name| Edit::of_spec(Action::Add, name, "default"));
        let mut layers = vec![Layer { edits: defaults.collect(), ..Layer::default() }];
        for path in [site_file(), folders::user_config().and_then(unless_absent)].into_iter().flatten() {
            let mut layer = config::read(&path)?;
            for edit in &mut layer.edits {
                edit.is_site_or_user_default = true;
            }
            layers.push(layer);
        }
        if let Some(path) = &self.config {
            layers.push(config::read(path)?);
        }
        let added = self.plugins.iter().map(|spec| Edit::of_spec(Action::Add, spec, "-p"));
        let removed = self.without.iter().map(|name| Edit::new(Action::Remove, name, "--without"));
        layers.push(Layer { edits: added.chain(removed).collect(), ..Layer::default() });

        for (index, layer) in layers.iter_mut().enumerate() {
            for edit in &mut layer.edits {
                edit.layer = index;
            }
        }
        Ok(layers)
    }
}

fn site_file() -> Option<PathBuf> {
    match std::env::var_os("KERNMARK_SITE") {
        Some(path) if !path.is_empty() => Some(path.into()),
        _ => unless_absent("/etc/kernmark/config.toml".into()),
    }
}

/// A file that can't even be looked at doesn't count as absent, so that reading it gives an error.
fn unless_absent(path: PathBuf) -> Option<PathBuf> {
    path.try_exists().unwrap_or(true).then_some(path)
}
