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

pub enum Action {
    Add,
    Remove,
    /// Sets options, and doesn't add the plugin.
    Configure,
}

pub struct Edit {
    pub action: Action,
    /// A plugin's name, or a library's path.
    pub target: String,
    /// The options to set, as keys and values.
    pub options: Vec<(String, String)>,
    /// The flag, or the file and line, that asks for the edit.
    pub origin: String,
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
            is_site_or_user_default: false,
            folder: PathBuf::new(),
            when: None,
        }
    }

    /// Makes the edit that adds `NAME_OR_PATH[:key=value,...]`.
    pub fn add(spec: &str, origin: &str) -> Self {
        let (target, options) = split_spec(spec);
        Self { options, ..Self::new(Action::Add, target, origin) }
    }
}

impl ChainOptions {
    /// Lists all edits in the order in which they apply: the default chain, the site's file, the user's file,
    /// `--config`, and the flags.
    pub(super) fn edits(&self, default_chain: &[&str]) -> Result<Vec<Edit>> {
        let mut edits: Vec<_> = default_chain.iter().map(|name| Edit::add(name, "default")).collect();
        for path in [site_file(), folders::user_config().and_then(unless_absent)].into_iter().flatten() {
            for edit in config::read(&path)? {
                edits.push(Edit { is_site_or_user_default: true, ..edit });
            }
        }
        if let Some(path) = &self.config {
            edits.extend(config::read(path)?);
        }
        edits.extend(self.plugins.iter().map(|spec| Edit::add(spec, "-p")));
        edits.extend(self.without.iter().map(|name| Edit::new(Action::Remove, name, "--without")));
        Ok(edits)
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
