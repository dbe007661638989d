//! Evaluates the shapes and the arguments of a variant's launches, and checks them against the device's limits.

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{DataType, LaunchShape, Tensor, Value};
use kernmark_report::units::bytes;

use super::planner::{Planner, Unfit, skip};
use super::table::{Arg, LaunchTable, Table};
use super::{ArgumentValue, Launch, tensor_map};
use crate::error::{At, Error, Result};

/// These are CUDA's limits. The CPU keeps them too, so that a kernel that passes there can be launched on a GPU.
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
const MAX_BLOCK_Z: u64 = 64;
const MAX_CLUSTER: u64 = 8;
/// The first architecture with clusters and tensor maps.
const HOPPER: u64 = 90;

pub struct LaunchPlanner<'a> {
    pub planner: &'a Planner<'a>,
    pub table: &'a Table,
    /// The variant's scope, which has its tunables and its `let` bindings.
    pub scope: &'a Scope<'a>,
    pub buffers: &'a [Tensor],
}

impl LaunchPlanner<'_> {
    /// Evaluates the launches whose conditions hold. Adds their functions to `entries`, unless they are there already.
    pub fn plan(&self, tables: &[LaunchTable], entries: &mut Vec<String>) -> Result<Vec<Launch>, Unfit> {
        let mut launches = Vec::new();
        for launch in tables {
            if !launch.when.hold(self.scope)? {
                continue;
            }
            let entry = entries.iter().position(|entry| *entry == launch.entry).unwrap_or(entries.len());
            if entry == entries.len() {
                entries.push(launch.entry.clone());
            }
            let shape = self.shape(launch)?;
            let cluster = self.cluster(launch, shape)?;
            let mut args = Vec::new();
            for arg in &launch.args {
                args.push((arg.expr.text().into(), self.argument(arg)?));
            }
            launches.push(Launch { entry, shape, cluster, args });
        }
        Ok(launches)
    }

    fn shape(&self, launch: &LaunchTable) -> Result<LaunchShape, Unfit> {
        let grid = self.sizes_xyz(&launch.grid)?;
        let block = self.sizes_xyz(&launch.block)?;
        let shared = launch.shared.as_ref().map_or(Ok(0), |shared| self.scope.size(shared))?;
        let max_threads = self.device_value("max_threads");
        let max_shared = self.device_value("max_shared");
        let threads = product(block);
        if threads == 0 || threads > max_threads || block[2] > MAX_BLOCK_Z {
            skip!(
                "a block of {threads} threads {block:?}; the device allows 1 to {max_threads}, and {MAX_BLOCK_Z} along z"
            );
        }
        if grid.into_iter().zip(MAX_GRID).any(|(blocks, max_blocks)| blocks > max_blocks) {
            skip!("a grid of {grid:?}; the device allows {MAX_GRID:?}");
        }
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
        let name = arg.expr.text();
        if let Some(table) = self.table.tensor_maps.get(name) {
            return self.tensor_map(name, table);
        }
        let is_operand = self.tensor(name).is_some() || (name == "workspace" && self.table.workspace.is_some());
        match arg.data_type {
            None if is_operand => Ok(ArgumentValue::Address),
            None if name == "arguments" => Ok(ArgumentValue::Block),
            _ => self.number(arg),
        }
    }

    fn number(&self, arg: &Arg) -> Result<ArgumentValue, Unfit> {
        let name = arg.expr.text();
        let value = self.scope.value(&arg.expr)?;
        let default_type = match value {
            Value::Float(_) => DataType::F64,
            Value::Signed(_) | Value::Unsigned(_) => DataType::I64,
            _ => return Err(Error::input(format_args!("`{name}` in `args` is `{value}`, which is no number")).into()),
        };
        let scalar_type = self.planner.problem.scalar(name).map(|scalar| scalar.data_type);
        let data_type = arg.data_type.or(scalar_type).unwrap_or(default_type);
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
