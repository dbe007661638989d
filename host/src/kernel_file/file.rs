//! Reads the `[reference]` and `[[kernel]]` tables of a kernel file. See docs/reference/kernel-files.md.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;
use kernmark_expr::Expr;
use kernmark_plugin_api::{DataType, Precision, Value};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::options::Options;
use super::{is_identifier, tensor_map};
use crate::compile::SourceFile;
use crate::error::{At, Error, Result, bail_input, parse_toml};
use crate::hash::{Key, digest};

pub const MAX_ALIGNMENT: u64 = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    problem: Option<ProblemTable>,
    #[serde(rename = "check")]
    _check: Option<IgnoredAny>,
    reference: Option<Spanned<Table>>,
    #[serde(default)]
    kernel: Vec<Spanned<Table>>,
}

/// The rest of it is a source's business.
#[derive(Deserialize)]
struct ProblemTable {
    op: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    name: Option<String>,
    op: Option<String>,
    source: Option<PathBuf>,
    binary: Option<PathBuf>,
    include: Vec<PathBuf>,
    entry: Option<String>,
    args: Vec<Arg>,
    grid: Vec<Expr>,
    block: Vec<Expr>,
    cluster: Vec<Expr>,
    shared: Option<Expr>,
    pub set_up: Vec<LaunchTable>,
    pub launch: Vec<LaunchTable>,
    pub clean_up: Vec<LaunchTable>,
    pub tune: IndexMap<String, Tunable>,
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
    pub precision: Precision,
    pub native: bool,
    pub split: Vec<Split>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchTable {
    pub entry: String,
    #[serde(default)]
    pub args: Vec<Arg>,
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

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Arg {
    pub expr: Expr,
    pub data_type: Option<DataType>,
}

impl TryFrom<String> for Arg {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        // The last colon belongs to a conditional unless there is one colon too many for those.
        match text.rsplit_once(':').filter(|_| text.matches(':').count() > text.matches('?').count()) {
            Some((expr, data_type)) => {
                Ok(Self { expr: Expr::parse(expr)?, data_type: Some(data_type.trim().parse()?) })
            }
            None => Ok(Self { expr: Expr::parse(&text)?, data_type: None }),
        }
    }
}

fn one_or_many(value: toml::Value) -> Vec<toml::Value> {
    if let toml::Value::Array(items) = value { items } else { vec![value] }
}

pub fn convert<T: serde::de::DeserializeOwned>(value: toml::Value) -> Result<T> {
    value.try_into().map_err(|error: toml::de::Error| Error::input(error.message()))
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Conditions(pub Vec<Expr>);

impl TryFrom<toml::Value> for Conditions {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        one_or_many(value).into_iter().map(convert).collect::<Result<_>>().map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Tunable(pub Vec<Value>);

impl TryFrom<toml::Value> for Tunable {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        let mut values = IndexMap::new();
        for item in one_or_many(value) {
            let value = match item {
                toml::Value::Integer(number) => Value::from(number),
                toml::Value::Float(number) if number.is_finite() => number.into(),
                toml::Value::Boolean(flag) => i64::from(flag).into(),
                toml::Value::String(word) if !word.contains(char::is_control) => word.into(),
                other => bail_input!("a tunable's values are integers, floats or words, and `{other}` is none"),
            };
            if let Some(other) = values.insert(value.to_string(), value.clone()).filter(|other| *other != value) {
                bail_input!("two different values would both be named `{other}`, as 2 and 2.0 are; keep one of them");
            }
        }
        if values.is_empty() {
            bail_input!("a tunable needs at least one value");
        }
        Ok(Self(values.into_values().collect()))
    }
}

pub enum Origin {
    Source(SourceFile),
    Prebuilt(PathBuf, Key),
}

/// A kernel or a reference, with its code read.
pub struct Kernel {
    pub name: String,
    pub is_reference: bool,
    pub op: String,
    /// `file:line`.
    pub place: String,
    pub origin: Origin,
    pub table: Table,
}

pub struct KernelFile {
    pub path: PathBuf,
    pub text: String,
    pub reference: Option<Rc<Kernel>>,
    pub kernels: Vec<Rc<Kernel>>,
}

impl KernelFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, kernmark_text::read(path)?)
    }

    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let document: Document = parse_toml(path, &text)?;
        let op = document.problem.and_then(|problem| problem.op);
        let folder = std::path::absolute(path)?.with_file_name("");
        let kernel = |table: Spanned<Table>, is_reference| {
            let place = format!("{}:{}", path.display(), kernmark_text::line_of(&text, table.span().start));
            Kernel::new(table.into_inner(), is_reference, op.as_deref(), &folder, &place).map(Rc::new).at(place)
        };
        let reference = document.reference.map(|table| kernel(table, true)).transpose()?;
        let kernels: Vec<_> = document.kernel.into_iter().map(|table| kernel(table, false)).collect::<Result<_>>()?;
        let ops: Vec<_> = op.iter().chain(kernels.iter().map(|kernel| &kernel.op)).collect();
        if let (Some(reference), Some(first)) = (&reference, ops.first())
            && !ops.contains(&&reference.op)
        {
            bail_input!(
                "{}: the reference is for `{}`, so it would check nothing in this file; write op = \"{first}\"",
                reference.place,
                reference.op
            );
        }
        Ok(Self { path: path.to_owned(), text, reference, kernels })
    }
}

impl Kernel {
    fn new(mut table: Table, is_reference: bool, problem_op: Option<&str>, folder: &Path, place: &str) -> Result<Self> {
        let name = match table.name.take().filter(|name| !name.is_empty()) {
            _ if is_reference && (!table.tune.is_empty() || table.precision != Precision::default()) => {
                bail_input!("a reference has no `tune` and no `precision`")
            }
            _ if is_reference => "reference".into(),
            _ if !table.split.is_empty() => bail_input!("only a reference has a `split`"),
            Some(name) => name,
            None => bail_input!("this kernel needs a `name`"),
        };
        let Some(op) = table.op.take().or(problem_op.map(Into::into)) else {
            bail_input!("the file has no [problem], so `{name}` has to name its operation, as in op = \"gemm\"");
        };
        table.gather_launches()?;
        table.check()?;
        let (more_include, preamble) = table.options.take_headers(folder);
        let include: Vec<_> = table.include.iter().chain(&more_include).map(|inner| folder.join(inner)).collect();
        let origin = match (&table.source, &table.binary) {
            (Some(source), None) => Origin::Source(SourceFile::read(&folder.join(source), &preamble, &include)?),
            (None, Some(binary)) => {
                let file = folder.join(binary);
                let code = std::fs::read(&file).map_err(Error::input).at(file.display())?;
                Origin::Prebuilt(file, digest(&serde_bytes::Bytes::new(&code)))
            }
            _ => bail_input!("give either `source` or `binary`"),
        };
        Ok(Self { name, is_reference, op, place: place.into(), origin, table })
    }
}

impl Table {
    /// Turns the keys of a single launch into a list of one.
    fn gather_launches(&mut self) -> Result<()> {
        let (args, shared) = (std::mem::take(&mut self.args), self.shared.take());
        let [grid, block, cluster] = [&mut self.grid, &mut self.block, &mut self.cluster].map(std::mem::take);
        let has_keys =
            !(args.is_empty() && grid.is_empty() && block.is_empty() && cluster.is_empty() && shared.is_none());
        match self.entry.take() {
            Some(entry) if self.launch.is_empty() => {
                self.launch.push(LaunchTable {
                    entry,
                    args,
                    grid,
                    block,
                    cluster,
                    shared,
                    when: Conditions::default(),
                });
            }
            None if self.launch.is_empty() => bail_input!("`entry` is missing: name the kernel's function"),
            None if !has_keys => {}
            _ => bail_input!(
                "with `launch` tables, `entry`, `args`, `grid`, `block`, `cluster` and `shared` go inside those"
            ),
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        for launch in self.set_up.iter().chain(&self.launch).chain(&self.clean_up) {
            let entry = &launch.entry;
            if [&launch.grid, &launch.block, &launch.cluster].iter().any(|sizes| sizes.len() > 3) {
                bail_input!("`{entry}`: `grid`, `block` and `cluster` have three sizes at most");
            }
            if self.native && !launch.block.is_empty() {
                bail_input!("`{entry}`: a native kernel has no `block`");
            }
            if !self.native && (launch.grid.is_empty() || launch.block.is_empty()) {
                bail_input!("`{entry}` needs a `grid` and a `block`, or `native = true` if it is a plain function");
            }
        }
        let mut names =
            self.tune.keys().chain(self.bindings.keys()).chain(self.defines.keys()).chain(self.buffers.keys());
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

    pub fn supports(&self, feature: &str) -> bool {
        self.supports.iter().any(|pattern| glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(feature)))
    }
}
