//! Evaluates the shapes and the arguments of a variant's launches, and checks them against the device's limits.

use std::collections::BTreeMap;

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{Access, DataType, LaunchShape, Tensor, Value, Values};
use kernmark_report::units::bytes;

use super::arg::{Arg, HANDLES};
use super::planner::{Planner, Unfit, skip};
use super::table::{LaunchTable, Table};
use super::{ArgumentValue, Constant, InPlace, Launch, tensor_map};
use crate::device::check_sizes;
use crate::error::{At, Error, Result, bail_input};

const MAX_CLUSTER: u64 = 8;
/// The first architecture with clusters and tensor maps.
const HOPPER: u64 = 90;

pub struct LaunchPlanner<'a> {
    pub planner: &'a Planner<'a>,
    pub table: &'a Table,
    /// The variant's scope, which has its tunables and its `let` bindings.
    pub scope: &'a Scope<'a>,
    pub tunables: &'a Values,
    pub buffers: &'a [Tensor],
}

/// The functions that a variant's code has to export.
#[derive(Default)]
pub struct Entries {
    pub functions: Vec<String>,
    /// For each function, the macros that its launch adds to the kernel's.
    own_macros: Vec<Values>,
    /// As in [`Unit`](crate::compile::Unit).
    pub launchers: BTreeMap<usize, String>,
}

impl Entries {
    /// Returns a function's index, and adds the function unless it is there already with these macros.
    fn index_of(&mut self, function: &str, macros: Values) -> usize {
        let mut known = self.functions.iter().zip(&self.own_macros);
        if let Some(index) = known.position(|(name, own)| name == function && *own == macros) {
            return index;
        }
        self.functions.push(function.into());
        self.own_macros.push(macros);
        self.functions.len() - 1
    }

    pub fn launcher(&mut self, function: &str, expression: &str, macros: Values) -> usize {
        let index = self.index_of(function, macros);
        self.launchers.insert(index, expression.into());
        index
    }

    /// Groups the entries' indices by the macros that their launches add.
    pub fn by_own_macros(&self) -> Vec<(&Values, Vec<usize>)> {
        let mut groups = Vec::<(&Values, Vec<usize>)>::new();
        for (index, macros) in self.own_macros.iter().enumerate() {
            match groups.iter_mut().find(|(known, _)| *known == macros) {
                Some((_, indices)) => indices.push(index),
                None => groups.push((macros, vec![index])),
            }
        }
        groups
    }
}

impl LaunchPlanner<'_> {
    /// Evaluates the launches whose conditions hold.
    pub fn plan(&self, tables: &[LaunchTable], entries: &mut Entries) -> Result<Vec<Launch>, Unfit> {
        let mut launches = Vec::new();
        for launch in tables {
            let mut tunables = Values::new();
            for (name, full_name) in &launch.tunables {
                tunables.set(name, self.tunables.get(full_name).expect("a variant has every tunable").clone());
            }
            let mut scope = self.scope.child();
            scope.set_all(&tunables);
            if launch.when.hold(&scope)? {
                launches.push(LaunchPlanner { scope: &scope, ..*self }.launch(launch, tunables, entries)?);
            }
        }
        Ok(launches)
    }

    /// `macros` starts as the launch's own tunables.
    fn launch(&self, launch: &LaunchTable, mut macros: Values, entries: &mut Entries) -> Result<Launch, Unfit> {
        for (name, expr) in &launch.defines {
            macros.set(name, self.scope.value(expr)?);
        }
        let shape = self.shape(launch)?;
        let cluster = self.cluster(launch, shape)?;
        let mut args = Vec::new();
        for arg in launch.args.iter().flatten() {
            self.check_members(arg)?;
            args.push((arg.text(), self.argument(arg)?));
        }
        let entry = match &launch.launcher {
            Some(function) => entries.launcher(function, launch.expression.as_ref().unwrap_or(function), macros),
            None => entries.index_of(launch.function(), macros),
        };
        let written = launch.args.iter().flatten().enumerate();
        let typed = written.filter(|(_, arg)| matches!(arg, Arg::Written { data_type: Some(_), .. }));
        Ok(Launch { entry, shape, cluster, args, typed: typed.map(|(index, _)| index).collect() })
    }

    pub fn constants(&self) -> Result<Vec<Constant>, Unfit> {
        let constant = |arg: &Arg| Ok(Constant { text: arg.text(), value: self.argument(arg)? });
        self.table.constants.values().map(constant).collect()
    }

    pub fn in_place(&self) -> Result<Vec<InPlace>> {
        let problem = self.planner.problem;
        let mut pairs = Vec::new();
        for (output, input) in &self.table.in_place {
            let Some(to) = problem.tensor(output).filter(|tensor| tensor.access == Access::Write) else {
                bail_input!("`in_place`: `{output}` is no write-only tensor; write OUTPUT = \"INPUT\"");
            };
            let Some(from) = problem.tensor(input).filter(|tensor| tensor.access == Access::Read) else {
                bail_input!("`in_place`: `{input}` is no read-only tensor; write OUTPUT = \"INPUT\"");
            };
            if to.data_type != from.data_type || to.layout.sizes != from.layout.sizes {
                bail_input!("`in_place`: `{output}` and `{input}` differ in their type or shape");
            }
            pairs.push(InPlace { output: output.clone(), input: input.clone() });
        }
        Ok(pairs)
    }

    fn shape(&self, launch: &LaunchTable) -> Result<LaunchShape, Unfit> {
        let grid = self.sizes_xyz(&launch.grid)?;
        let block = self.sizes_xyz(&launch.block)?;
        let shared = launch.shared.as_ref().map_or(Ok(0), |shared| self.scope.size(shared))?;
        let max_shared = self.device_value("max_shared");
        check_sizes(grid, block, self.device_value("max_threads")).map_err(Unfit::Skipped)?;
        if shared > max_shared {
            skip!("needs {} of shared memory; the device has {}", bytes(shared), bytes(max_shared));
        }
        Ok(LaunchShape { grid: to_u32(grid), block: to_u32(block), shared: shared as u32 })
    }

    fn cluster(&self, launch: &LaunchTable, shape: LaunchShape) -> Result<Option<[u32; 3]>, Unfit> {
        let cluster = self.sizes_xyz(&launch.cluster)?;
        let blocks = product(cluster);
        if blocks == 1 {
            return Ok(None);
        }
        let grid = shape.grid;
        let is_valid = (1..=MAX_CLUSTER).contains(&blocks)
            && grid.into_iter().zip(cluster).all(|(grid_size, size)| u64::from(grid_size) % size == 0);
        if !is_valid {
            skip!("a cluster of {cluster:?}; it has 1 to {MAX_CLUSTER} blocks, and divides the grid of {grid:?}");
        }
        self.require_hopper("clusters")?;
        Ok(Some(to_u32(cluster)))
    }

    fn argument(&self, arg: &Arg) -> Result<ArgumentValue, Unfit> {
        let name = arg.text();
        if let Some(table) = self.table.tensor_maps.get(&name) {
            return self.tensor_map(&name, table);
        }
        match arg {
            Arg::Struct(members) => {
                let member = |member: &Arg| Ok((member.text(), self.argument(member)?));
                Ok(ArgumentValue::Struct(members.iter().map(member).collect::<Result<_, Unfit>>()?))
            }
            Arg::Written { expr, data_type: Some(data_type) } => self.number(&name, expr, Some(*data_type)),
            _ if self.is_operand(&name) => Ok(ArgumentValue::Address),
            _ if name == "arguments" => Ok(ArgumentValue::Block),
            // The launcher's own side puts a handle in place of the zero.
            _ if self.is_null(&name) => Ok(ArgumentValue::Number(DataType::U64, vec![0; 8])),
            Arg::Written { expr, .. } => self.number(&name, expr, None),
            Arg::Name { default, .. } => match self.variable(&name).as_ref().or(default.as_ref()) {
                Some(expr) => self.number(&name, expr, None),
                None => Err(Unfit::Broken(Error::input(format_args!(
                    "the parameter `{name}` has the name of no tensor, dim, scalar or tunable; add one, or give `args`"
                )))),
            },
        }
    }

    /// The expression for a name that has a value.
    fn variable(&self, name: &str) -> Option<Expr> {
        Expr::parse(name).ok().filter(|expr| self.scope.value(expr).is_ok())
    }

    fn is_operand(&self, name: &str) -> bool {
        self.tensor(name).is_some() || (name == "workspace" && self.table.workspace.is_some())
    }

    fn is_null(&self, name: &str) -> bool {
        let is_handle = self.table.has_host_code() && HANDLES.iter().any(|(word, _)| *word == name);
        name == "null" || (is_handle && self.variable(name).is_none())
    }

    /// No signature gives the types of a struct's members, and a wrong guess may leave the struct's size right.
    fn check_members(&self, arg: &Arg) -> Result<()> {
        let Arg::Struct(members) = arg else { return Ok(()) };
        for member in members {
            self.check_members(member)?;
            let name = member.text();
            let has_own_type = self.is_operand(&name)
                || self.is_null(&name)
                || self.table.tensor_maps.contains_key(&name)
                || self.planner.problem.scalar(&name).is_some();
            if !has_own_type && !matches!(member, Arg::Struct(_) | Arg::Written { data_type: Some(_), .. }) {
                bail_input!("`{name}` is a member of a struct, so it needs a type, as in `{name}:i32`");
            }
        }
        Ok(())
    }

    fn number(&self, name: &str, expr: &Expr, data_type: Option<DataType>) -> Result<ArgumentValue, Unfit> {
        let value = self.scope.value(expr)?;
        let default_type = match value {
            Value::Float(_) => DataType::F64,
            Value::Signed(_) | Value::Unsigned(_) => DataType::I64,
            _ => return Err(Error::input(format_args!("`{name}` in `args` is `{value}`, which is no number")).into()),
        };
        let scalar_type = self.planner.problem.scalar(name).map(|scalar| scalar.data_type);
        let data_type = data_type.or(scalar_type).unwrap_or(default_type);
        match data_type.encode(&value) {
            Some(bytes) => Ok(ArgumentValue::Number(data_type, bytes)),
            None => skip!("`{name}` is {value}, which doesn't fit in {data_type}"),
        }
    }

    fn tensor_map(&self, name: &str, table: &tensor_map::Table) -> Result<ArgumentValue, Unfit> {
        let type_of = |operand: &str| match self.tensor(operand) {
            Some(tensor) => Some(tensor.data_type),
            None if operand == "workspace" => Some(DataType::U8),
            None => None,
        };
        let map = table.evaluate(self.scope, type_of).at(name)?;
        if let Some(limit) = map.broken_limit() {
            skip!("the tensor map `{name}`: {limit}");
        }
        self.require_hopper("tensor maps")?;
        Ok(ArgumentValue::TensorMap(map))
    }

    /// Finds one of the problem's tensors, or one of the variant's buffers.
    fn tensor(&self, name: &str) -> Option<&Tensor> {
        self.planner.tensors().chain(self.buffers).find(|tensor| tensor.name == name)
    }

    fn require_hopper(&self, features: &str) -> Result<(), Unfit> {
        if self.device_value("sm") < HOPPER {
            skip!("{features} need an NVIDIA GPU from sm_{HOPPER} on");
        }
        Ok(())
    }

    fn device_value(&self, key: &str) -> u64 {
        self.planner.device.values.unsigned(key).unwrap_or(0)
    }

    /// Evaluates sizes along x, y and z. Those that are left out are 1.
    fn sizes_xyz(&self, exprs: &[Expr]) -> Result<[u64; 3]> {
        let sizes = self.scope.sizes(exprs)?;
        Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)))
    }
}

fn product(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

fn to_u32(sizes: [u64; 3]) -> [u32; 3] {
    sizes.map(|size| size as u32)
}
