//! Evaluates a kernel's expressions for one problem, device and variant.

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{
    Access, Argument, DataType, DeviceInfo, LaunchShape, Layout, Problem, Solution, Tensor, Value, Values, escape_name,
};

use super::file::{Arg, Conditions, Kernel, LaunchTable, Origin, Split};
use super::{Code, Launch, Passed, Recipe, tensor_map};
use crate::compile::{Target, Unit};
use crate::error::{At, Error, Result, bail_input, bytes};
use crate::vendor::nvidia;

const DEFAULT_ALIGNMENT: u64 = 16;
/// CUDA's limits, which the CPU keeps too, so that a kernel that passes there can be launched on a GPU.
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
const MAX_BLOCK_Z: u64 = 64;
const MAX_CLUSTER: u64 = 8;
/// The first architecture with clusters and tensor maps.
const HOPPER: u64 = 90;

/// Why a variant has no recipe.
pub enum Unfit {
    Skipped(String),
    /// An expression can't be evaluated.
    Broken(Error),
}

impl Unfit {
    /// The recipe, or why it is skipped. A broken expression ends the command.
    pub fn unless_broken(recipe: Result<Recipe, Self>) -> Result<Result<Recipe, String>> {
        match recipe {
            Ok(recipe) => Ok(Ok(recipe)),
            Err(Self::Skipped(reason)) => Ok(Err(reason)),
            Err(Self::Broken(error)) => Err(error),
        }
    }
}

impl From<Error> for Unfit {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

macro_rules! skip {
    ($($reason:tt)*) => {
        return Err(Unfit::Skipped(format!($($reason)*)))
    };
}

pub struct Planner<'a> {
    problem: &'a Problem,
    device: &'a DeviceInfo,
    target: &'a Target,
    scope: Scope<'a>,
    macros: Values,
    /// Operands beyond the problem's, such as a reference's magnitudes.
    extra: &'a [Tensor],
}

fn type_macro(macros: &mut Values, name: &str, data_type: DataType) {
    macros.set(&format!("{}_TYPE", name.to_uppercase()), data_type.cpp_name());
}

impl<'a> Planner<'a> {
    pub fn new(
        root: &'a Scope,
        problem: &'a Problem,
        extra: &'a [Tensor],
        device: &'a DeviceInfo,
        target: &'a Target,
    ) -> Self {
        let (mut scope, mut macros) = (root.child(), Values::new());
        let mut fields =
            Values::new().with("sm", 0u64).with("backend", device.backend.clone()).with("arch", device.arch.clone());
        fields.set("compute_units", device.compute_units);
        fields.set("wave", 32u64);
        fields.merge(&device.values);
        scope.set_record("device", &fields);
        scope.set_record("features", &problem.features().map(|feature| (feature, true)).collect());
        scope.set_all(&problem.labels);
        scope.set_all(&problem.dims);
        for tensor in problem.tensors().chain(extra) {
            let fields = Values::new()
                .with("sizes", tensor.layout.sizes.to_vec())
                .with("strides", tensor.layout.strides.to_vec())
                .with("type", tensor.data_type.name())
                .with("element_bytes", tensor.data_type.bytes());
            scope.set_record(&tensor.name, &fields);
            type_macro(&mut macros, &tensor.name, tensor.data_type);
            for (what, numbers) in [("SIZE", &tensor.literal_sizes), ("STRIDE", &tensor.literal_strides)] {
                for (axis, &number) in numbers.iter().enumerate() {
                    macros.set(&format!("{}_{what}_{axis}", tensor.name.to_uppercase()), number);
                }
            }
        }
        for argument in &problem.arguments {
            match argument {
                Argument::Tensor(_) => {}
                Argument::Scalar(scalar) => {
                    scope.set(&scalar.name, &scalar.value);
                    type_macro(&mut macros, &scalar.name, scalar.data_type);
                }
                Argument::Literal(literal) => {
                    scope.set(&literal.name, &literal.value);
                    macros.set(&literal.name, literal.value.clone());
                }
            }
        }
        Self { problem, device, target, scope, macros, extra }
    }

    /// What to compile a kernel for, or why it isn't for this device.
    pub fn target_for(&self, kernel: &Kernel) -> Result<Target, String> {
        let (wanted, DeviceInfo { backend, arch, .. }) = (&kernel.table.arch, self.device);
        let mut target = self.target.clone();
        let on_cpu = matches!(target, Target::Cpu { .. });
        if kernel.table.native && !on_cpu {
            return Err("a native kernel runs on the CPU only".into());
        }
        if matches!(kernel.origin, Origin::Prebuilt(..)) && on_cpu {
            return Err("a prebuilt binary needs a GPU".into());
        }
        let matches = |pattern: &String| {
            glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(backend) || glob.matches(arch))
        };
        match (&mut target, nvidia::architecture::best_target(wanted, arch)) {
            (Target::Cuda { arch, .. }, Some(specific)) => specific.clone_into(arch),
            _ if wanted.is_empty() || wanted.iter().any(matches) => {}
            _ => return Err(format!("it is for {}, and the device is {backend} ({arch})", wanted.join(" or "))),
        }
        Ok(target)
    }

    /// A reference's splits that are for this problem.
    pub fn splits(&self, kernel: &Kernel) -> Result<Vec<Split>> {
        let applicable = |split: &Split| Ok(broken_rule(&self.scope, &split.when)?.is_none().then(|| split.clone()));
        kernel.table.split.iter().map(applicable).filter_map(Result::transpose).collect()
    }

    /// The solution that a variant is, and how to run it.
    pub fn plan(&self, kernel: &Kernel, tunables: Values) -> (Solution, Result<Recipe, Unfit>) {
        let mut solution = Solution {
            name: solution_name(&kernel.name, &tunables).into(),
            family: kernel.name.as_str().into(),
            tunables,
            emulated: matches!(self.target, Target::Cpu { .. }) && !kernel.table.native,
            precision: kernel.table.precision,
            alignment: kernel.table.alignment.unwrap_or(DEFAULT_ALIGNMENT),
            ..Solution::default()
        };
        let recipe = self.recipe(kernel, &mut solution).map_err(|unfit| match unfit {
            Unfit::Broken(error) => Unfit::Broken(error.at(&kernel.place)),
            skipped => skipped,
        });
        (solution, recipe)
    }

    fn recipe(&self, kernel: &Kernel, solution: &mut Solution) -> Result<Recipe, Unfit> {
        let (table, target) = (&kernel.table, self.target_for(kernel).map_err(Unfit::Skipped)?);
        if let Some(name) = table.tune.keys().find(|name| self.is_the_problems(name)) {
            return Err(
                Error::input(format_args!("the tunable `{name}` would hide the problem's own; rename it")).into()
            );
        }
        if let Some(feature) = self.problem.features().find(|feature| !table.supports(feature)) {
            skip!("the problem has `{feature}`, which its `supports` doesn't list");
        }
        let mut scope = self.scope.child();
        scope.set_all(&solution.tunables);
        table.bindings.iter().try_for_each(|(name, expr)| scope.bind(name, expr))?;
        if let Some(rule) = broken_rule(&scope, &table.when)? {
            skip!("needs `{rule}`");
        }
        for (name, expr) in &table.labels {
            solution.values.set(name, scope.value(expr)?);
        }

        let mut defines = self.macros.clone();
        defines.merge(&solution.tunables);
        for (name, expr) in &table.defines {
            defines.set(name, scope.value(expr)?);
        }
        let workspace = table.workspace.as_ref().map(|bytes| scope.size(bytes)).transpose()?;
        solution.workspace = workspace.unwrap_or(0);
        let mut buffers = Vec::new();
        for (name, buffer) in &table.buffers {
            if self.problem.tensor(name).is_some() || name == "workspace" {
                return Err(Error::input(format_args!("the buffer `{name}` needs a name of its own")).into());
            }
            let data_type = data_type(&scope, &buffer.data_type)?;
            type_macro(&mut defines, name, data_type);
            buffers.push(Tensor::new(
                name,
                data_type,
                Layout::row_major(&scope.sizes(&buffer.shape)?),
                Access::ReadWrite,
            ));
        }

        let mut entries = Vec::new();
        let mut launches = |tables: &[LaunchTable]| -> Result<Vec<Launch>, Unfit> {
            let mut launches = Vec::new();
            for launch in tables {
                if broken_rule(&scope, &launch.when)?.is_some() {
                    continue;
                }
                let entry = entries.iter().position(|entry| *entry == launch.entry).unwrap_or_else(|| {
                    entries.push(launch.entry.clone());
                    entries.len() - 1
                });
                let pass = |arg: &Arg| match table.tensor_maps.get_key_value(arg.expr.text()) {
                    Some((name, map)) => self.tensor_map(&scope, name, map, &buffers),
                    None => self.pass(&scope, kernel, arg),
                };
                let args = launch.args.iter().map(|arg| Ok((arg.expr.text().into(), pass(arg)?)));
                let shape = self.shape(&scope, launch)?;
                launches.push(Launch {
                    entry,
                    shape,
                    cluster: self.cluster(&scope, launch, shape)?,
                    args: args.collect::<Result<_, Unfit>>()?,
                });
            }
            Ok(launches)
        };
        let (set_up, main, clean_up) = (launches(&table.set_up)?, launches(&table.launch)?, launches(&table.clean_up)?);
        let code = match &kernel.origin {
            Origin::Source(source) => {
                let (source, options) = (source.clone(), table.options.for_backend(&self.device.backend));
                let checked = solution.emulated && !kernel.is_reference;
                Code::Source(Unit { target, source, entries, defines, options, native: table.native, checked })
            }
            Origin::Prebuilt(file, digest) => Code::Prebuilt { file: file.clone(), digest: *digest, entries },
        };
        Ok(Recipe { code, buffers, workspace, zero_workspace: table.zero_workspace, set_up, launches: main, clean_up })
    }

    fn is_the_problems(&self, name: &str) -> bool {
        let Problem { dims, labels, .. } = self.problem;
        [dims, labels, &self.macros].iter().any(|values| values.get(name).is_some())
            || self.problem.tensor(name).is_some()
            || self.problem.scalar(name).is_some()
    }

    fn shape(&self, scope: &Scope, launch: &LaunchTable) -> Result<LaunchShape, Unfit> {
        let (grid, block) = (three(scope, &launch.grid)?, three(scope, &launch.block)?);
        let shared = launch.shared.as_ref().map_or(Ok(0), |shared| scope.size(shared))?;
        let limit = |name| self.device.values.unsigned(name).unwrap_or(0);
        let threads = block.into_iter().fold(1, u64::saturating_mul);
        if threads == 0 || threads > limit("max_threads") || block[2] > MAX_BLOCK_Z {
            skip!(
                "a block of {threads} threads {block:?}; the device allows 1 to {}, and {MAX_BLOCK_Z} along z",
                limit("max_threads")
            );
        }
        if grid.into_iter().zip(MAX_GRID).any(|(blocks, most)| blocks > most) {
            skip!("a grid of {grid:?}; the device allows {MAX_GRID:?}");
        }
        if shared > limit("max_shared") {
            skip!("needs {} of shared memory; the device has {}", bytes(shared), bytes(limit("max_shared")));
        }
        Ok(LaunchShape {
            grid: grid.map(|size| size as u32),
            block: block.map(|size| size as u32),
            shared: shared as u32,
        })
    }

    fn require_hopper(&self, what: &str) -> Result<(), Unfit> {
        if self.device.values.unsigned("sm").is_none_or(|sm| sm < HOPPER) {
            skip!("{what} need an NVIDIA GPU from sm_{HOPPER} on");
        }
        Ok(())
    }

    fn cluster(&self, scope: &Scope, launch: &LaunchTable, shape: LaunchShape) -> Result<Option<[u32; 3]>, Unfit> {
        let cluster = three(scope, &launch.cluster)?;
        let blocks = cluster.into_iter().fold(1, u64::saturating_mul);
        if blocks == 1 {
            return Ok(None);
        }
        let divides_grid = || shape.grid.into_iter().zip(cluster).all(|(grid, size)| u64::from(grid) % size == 0);
        if !(1..=MAX_CLUSTER).contains(&blocks) || !divides_grid() {
            skip!(
                "a cluster of {cluster:?}; it has 1 to {MAX_CLUSTER} blocks, and divides the grid of {:?}",
                shape.grid
            );
        }
        self.require_hopper("clusters").map(|()| Some(cluster.map(|size| size as u32)))
    }

    fn tensor_map(
        &self,
        scope: &Scope,
        name: &str,
        table: &tensor_map::Table,
        buffers: &[Tensor],
    ) -> Result<Passed, Unfit> {
        let type_of = |name: &str| {
            let tensor = self.problem.tensors().chain(self.extra).chain(buffers).find(|tensor| tensor.name == name);
            tensor.map(|tensor| tensor.data_type).or((name == "workspace").then_some(DataType::U8))
        };
        let (operand, own_type) = table.operand(scope, type_of).at(name)?;
        let data_type = table.data_type.as_ref().map_or(Ok(own_type), |expr| data_type(scope, expr));
        let map = data_type.and_then(|data_type| table.evaluate(scope, operand, data_type)).at(name)?;
        if let Some(limit) = map.broken_limit() {
            skip!("the tensor map `{name}`: {limit}");
        }
        self.require_hopper("tensor maps").map(|()| Passed::TensorMap(map))
    }

    fn pass(&self, scope: &Scope, kernel: &Kernel, arg: &Arg) -> Result<Passed, Unfit> {
        let name = arg.expr.text();
        let is_operand = self.problem.tensors().chain(self.extra).any(|tensor| tensor.name == name)
            || kernel.table.buffers.contains_key(name)
            || (name == "workspace" && kernel.table.workspace.is_some());
        match arg.data_type {
            None if is_operand => return Ok(Passed::Address),
            None if name == "arguments" => return Ok(Passed::Block),
            _ => {}
        }
        let value = scope.value(&arg.expr)?;
        let natural = match value {
            Value::Float(_) => DataType::F64,
            Value::Signed(_) | Value::Unsigned(_) => DataType::I64,
            _ => return Err(Error::input(format_args!("`{name}` in `args` is `{value}`, which is no number")).into()),
        };
        let data_type = arg.data_type.or(self.problem.scalar(name).map(|scalar| scalar.data_type)).unwrap_or(natural);
        match data_type.encode(&value) {
            Some(bytes) => Ok(Passed::Number(data_type, bytes)),
            None => skip!("`{name}` is {value}, which doesn't fit in {data_type}"),
        }
    }
}

/// Sizes along x, y and z, of which those left out are 1.
fn three(scope: &Scope, exprs: &[Expr]) -> Result<[u64; 3]> {
    scope.sizes(exprs).map(|sizes| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

fn broken_rule<'e>(scope: &Scope, conditions: &'e Conditions) -> Result<Option<&'e Expr>> {
    for rule in &conditions.0 {
        if !scope.holds(rule)? {
            return Ok(Some(rule));
        }
    }
    Ok(None)
}

fn data_type(scope: &Scope, expr: &Expr) -> Result<DataType> {
    expr.text().parse().or_else(|unknown| match scope.value(expr) {
        Ok(Value::Text(name)) => name.parse(),
        Ok(other) => bail_input!("`{expr}` is {other}, which is no type"),
        Err(_) => Err(unknown),
    })
}

pub fn solution_name(kernel: &str, tunables: &Values) -> String {
    escape_name(&tunables.iter().fold(kernel.to_owned(), |name, (key, value)| format!("{name}.{key}-{value}")))
}
