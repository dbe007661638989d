//! The keys of a `[[kernel]]` or `[reference]` table, as they are written. See docs/reference/kernel-files.md.

use std::mem::take;
use std::path::PathBuf;

use indexmap::IndexMap;
use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{DataType, Precision, Value, Values};
use serde::Deserialize;

use super::arg::Arg;
use super::options::Options;
use super::tensor_map;
use super::tunable::Tunable;
use crate::compile::is_identifier;
use crate::compile::syntax::tokens::tokens;
use crate::error::{Error, Result, bail_input};

pub const MAX_ALIGNMENT: u64 = 4096;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    pub(super) name: Option<String>,
    pub(super) op: Option<String>,
    pub(super) source: Option<PathBuf>,
    pub(super) binary: Option<PathBuf>,
    pub(super) include: Vec<PathBuf>,
    pub compiler: Compiler,
    // These seven keys are the short form of a single launch. `gather_launches` moves them into `launch`.
    entry: Option<String>,
    launcher: Option<String>,
    args: Option<Vec<Arg>>,
    grid: Vec<Expr>,
    block: Vec<Expr>,
    cluster: Vec<Expr>,
    shared: Option<Expr>,
    /// A host function that is called once, after the code has been loaded.
    pub init: Option<String>,
    pub set_up: Vec<LaunchTable>,
    pub launch: Vec<LaunchTable>,
    pub clean_up: Vec<LaunchTable>,
    pub tune: IndexMap<String, Tunable>,
    /// One value for each tunable whose default isn't its first value.
    pub default: IndexMap<String, Tunable>,
    /// The tunables on which the right output depends.
    pub changes_output: Vec<String>,
    #[serde(rename = "let")]
    pub bindings: IndexMap<String, Expr>,
    pub defines: IndexMap<String, Expr>,
    pub labels: IndexMap<String, Expr>,
    pub when: Conditions,
    pub arch: Vec<String>,
    pub supports: Vec<String>,
    pub options: Options,
    pub alignment: Option<u64>,
    pub workspace: Option<Expr>,
    pub zero_workspace: bool,
    pub buffers: IndexMap<String, BufferTable>,
    pub tensor_maps: IndexMap<String, tensor_map::Table>,
    pub constants: IndexMap<String, Arg>,
    /// For each output that starts as a copy of an input, that input.
    pub in_place: IndexMap<String, String>,
    pub baseline: bool,
    /// Whether the kernel's default variant is the reference.
    pub reference: bool,
    /// The work of one call, as a multiple of the problem's.
    pub work: Option<Expr>,
    pub flops: Option<Expr>,
    pub bytes: Option<Expr>,
    /// The amount of one call, in each of the user's own units.
    pub rates: IndexMap<String, Expr>,
    pub precision: Precision,
    pub native: bool,
    pub split: Vec<Split>,
    /// What a generator writes, or a checker judges. The problem's source reads it.
    pub(super) tensors: Option<Vec<String>>,
}

/// Which of a vendor's compilers builds a kernel. Each name also stands for the other vendor's counterpart.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Compiler {
    #[default]
    #[serde(rename = "nvrtc", alias = "hiprtc")]
    Runtime,
    #[serde(rename = "nvcc", alias = "hipcc")]
    Offline,
}

impl Table {
    /// Turns the keys of a single launch into a list of one.
    pub(super) fn gather_launches(&mut self) -> Result<()> {
        if self.launch.is_empty() {
            self.launch.push(LaunchTable {
                entry: self.entry.take(),
                launcher: self.launcher.take(),
                args: take(&mut self.args),
                grid: take(&mut self.grid),
                block: take(&mut self.block),
                cluster: take(&mut self.cluster),
                shared: self.shared.take(),
                ..LaunchTable::default()
            });
            return Ok(());
        }
        let has_sizes = !self.grid.is_empty() || !self.block.is_empty() || !self.cluster.is_empty();
        if self.entry.is_some() || self.launcher.is_some() || self.args.is_some() || has_sizes || self.shared.is_some()
        {
            bail_input!(
                "with `launch` tables, `entry`, `launcher`, `args`, `grid`, `block`, `cluster` and `shared` go inside those"
            );
        }
        Ok(())
    }

    /// Finds the mistakes that don't depend on a problem or a device.
    pub(super) fn check(&self) -> Result<()> {
        for launch in self.all_launches() {
            launch.check(self.native)?;
        }
        if self.native && self.needs_offline_compiler() {
            bail_input!("a native function is an `entry`, and has no `launcher`, `init` or `compiler`");
        }
        if self.binary.is_some() && (self.needs_offline_compiler() || !self.constants.is_empty()) {
            bail_input!("`launcher`, `init`, `compiler` and `constants` need a `source`");
        }
        if self.binary.is_some() && self.all_launches().any(|launch| !launch.defines.is_empty()) {
            bail_input!("the `defines` of a launch need a `source`");
        }
        let macros = self.tune.keys().chain(self.defines.keys());
        let mut names = macros.chain(self.bindings.keys()).chain(self.buffers.keys()).chain(self.rates.keys());
        if let Some(name) = names.find(|name| !is_identifier(name)) {
            bail_input!("`{name}` is not a C identifier");
        }
        let is_redefined = |name: &&String| self.bindings.contains_key(*name) || self.defines.contains_key(*name);
        if let Some(name) = self.tune.keys().find(is_redefined) {
            bail_input!("`{name}` is a tunable, so `let` and `defines` can't give it another value; rename one");
        }
        if self.alignment.is_some_and(|alignment| !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT) {
            bail_input!("`alignment` is a power of two up to {MAX_ALIGNMENT}");
        }
        for (key, patterns) in [("arch", &self.arch), ("supports", &self.supports)] {
            if let Some(pattern) = patterns.iter().find(|pattern| glob::Pattern::new(pattern).is_err()) {
                bail_input!("`{pattern}` in `{key}` is not a pattern");
            }
        }
        Ok(())
    }

    pub fn all_launches(&self) -> impl Iterator<Item = &LaunchTable> {
        self.set_up.iter().chain(&self.launch).chain(&self.clean_up)
    }

    pub(super) fn all_launches_mut(&mut self) -> impl Iterator<Item = &mut LaunchTable> {
        self.set_up.iter_mut().chain(&mut self.launch).chain(&mut self.clean_up)
    }

    pub fn has_host_code(&self) -> bool {
        self.init.is_some() || self.all_launches().any(|launch| launch.launcher.is_some())
    }

    pub fn needs_offline_compiler(&self) -> bool {
        self.compiler == Compiler::Offline || self.has_host_code()
    }

    /// Whether a name is part of an `entry`, a `launcher` or the like, as a template argument is.
    pub fn functions_mention(&self, name: &str) -> bool {
        let launched = self.all_launches().map(LaunchTable::function);
        launched.chain(self.init.as_deref()).any(|function| mentions(function, name))
    }

    pub fn args_mention(&self, name: &str) -> bool {
        let args = self.all_launches().flat_map(|launch| launch.args.iter().flatten());
        args.chain(self.constants.values()).any(|arg| mentions(&arg.text(), name))
    }

    /// Whether a name is part of an expression that decides what runs.
    pub fn expressions_mention(&self, name: &str) -> bool {
        let launches = || self.all_launches();
        let sizes = launches().flat_map(|it| it.grid.iter().chain(&it.block).chain(&it.cluster).chain(&it.shared));
        let conditions = launches().flat_map(|launch| launch.when.0.iter().chain(launch.defines.values()));
        let others = self.bindings.values().chain(self.defines.values()).chain(&self.workspace);
        self.args_mention(name) || sizes.chain(conditions).chain(others).any(|expr| mentions(expr.text(), name))
    }

    /// The tunables' values of the variant that speed-ups refer to, if this kernel has it.
    pub fn baseline_tunables(&self) -> Option<Values> {
        self.baseline.then(|| self.default_variant())
    }

    pub fn supports(&self, feature: &str) -> bool {
        any_matches(&self.supports, feature)
    }

    /// Whether `arch` allows a device. Its patterns may name a back end or an architecture.
    pub fn is_for_device(&self, backend: &str, arch: &str) -> bool {
        self.arch.is_empty() || any_matches(&self.arch, backend) || any_matches(&self.arch, arch)
    }
}

fn mentions(text: &str, name: &str) -> bool {
    tokens(text).iter().any(|token| token.text == name)
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().filter_map(|pattern| glob::Pattern::new(pattern).ok()).any(|pattern| pattern.matches(text))
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchTable {
    /// Starts the kernel's names for this launch's tunables.
    pub name: Option<String>,
    #[serde(default)]
    pub tune: IndexMap<String, Tunable>,
    /// The kernel's name for each of this launch's tunables, once `tune` has been moved there.
    #[serde(skip)]
    pub tunables: IndexMap<String, String>,
    #[serde(default)]
    pub defines: IndexMap<String, Expr>,
    pub entry: Option<String>,
    pub launcher: Option<String>,
    /// Without this key, the arguments come from the function's signature.
    pub args: Option<Vec<Arg>>,
    /// The launcher as an unambiguous expression of C++, if its function has been found in the source.
    #[serde(skip)]
    pub expression: Option<String>,
    #[serde(default)]
    pub grid: Vec<Expr>,
    #[serde(default)]
    pub block: Vec<Expr>,
    #[serde(default)]
    pub cluster: Vec<Expr>,
    pub shared: Option<Expr>,
    #[serde(default)]
    pub when: Conditions,
}

impl LaunchTable {
    /// The kernel or the launcher.
    pub fn function(&self) -> &str {
        self.entry.as_deref().or(self.launcher.as_deref()).unwrap_or_default()
    }

    fn check(&self, is_native: bool) -> Result<()> {
        let entry = self.function();
        if entry.trim().is_empty() {
            bail_input!("`entry` is missing: name the kernel's function, or a host function as `launcher`");
        }
        if self.launcher.is_some() {
            let has_sizes = !self.grid.is_empty() || !self.block.is_empty() || !self.cluster.is_empty();
            if self.entry.is_some() || has_sizes || self.shared.is_some() {
                bail_input!(
                    "a `launcher` launches its own kernels, so it has no `entry`, `grid`, `block`, `cluster` or `shared`"
                );
            }
            return Ok(());
        }
        if self.grid.len() > 3 || self.block.len() > 3 || self.cluster.len() > 3 {
            bail_input!("`{entry}`: `grid`, `block` and `cluster` have three sizes at most");
        }
        if is_native && !self.block.is_empty() {
            bail_input!("`{entry}`: a native kernel has no `block`");
        }
        if !is_native && (self.grid.is_empty() || self.block.is_empty()) {
            bail_input!(
                "`{entry}` needs a `grid` and a `block`, or `native = true` if it is a plain function; a host function \
                 that launches kernels is a `launcher`"
            );
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BufferTable {
    /// A type's name, or an expression that gives one.
    #[serde(rename = "type")]
    pub data_type: Expr,
    pub shape: Vec<Expr>,
}

/// A way to cut a problem into pieces.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    pub dim: String,
    pub axes: IndexMap<String, usize>,
    #[serde(default)]
    pub when: Conditions,
}

pub fn one_or_many(value: toml::Value) -> Vec<toml::Value> {
    if let toml::Value::Array(items) = value { items } else { vec![value] }
}

pub fn convert<T: serde::de::DeserializeOwned>(value: toml::Value) -> Result<T> {
    value.try_into().map_err(|error: toml::de::Error| Error::input(error.message()))
}

/// The expressions of a `when` key. All of them have to hold.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Conditions(Vec<Expr>);

impl Conditions {
    pub fn iter(&self) -> impl Iterator<Item = &Expr> {
        self.0.iter()
    }

    pub fn first_unmet(&self, scope: &Scope) -> Result<Option<&Expr>> {
        for condition in &self.0 {
            if !scope.holds(condition)? {
                return Ok(Some(condition));
            }
        }
        Ok(None)
    }

    pub fn hold(&self, scope: &Scope) -> Result<bool> {
        Ok(self.first_unmet(scope)?.is_none())
    }
}

impl TryFrom<toml::Value> for Conditions {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        one_or_many(value).into_iter().map(convert).collect::<Result<_>>().map(Self)
    }
}

/// Evaluates a `type` key, which is a type's name or an expression that gives one.
pub fn evaluate_type(scope: &Scope, expr: &Expr) -> Result<DataType> {
    let unknown_name = match expr.text().parse() {
        Ok(data_type) => return Ok(data_type),
        Err(error) => error,
    };
    match scope.value(expr) {
        Ok(Value::Text(name)) => name.parse(),
        Ok(other) => bail_input!("`{expr}` is {other}, which is no type"),
        Err(_) => Err(unknown_name),
    }
}
