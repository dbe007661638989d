//! A recipe's launches, with the operands' addresses filled into their arguments. From here a launch goes to the back
//! end's [`Kernel`](crate::device::Kernel).

use kernmark_plugin_api::{Access, LaunchShape, Operand, Problem, Role, Span, Tensor};

use super::convert;
use super::machine::{Kernels, Machine};
use crate::compile::binary::signature::{Item, Kind};
use crate::device::launcher::Trace;
use crate::error::{At, Result, bail_input};
use crate::kernel_file::arguments::{ArgumentBlock, FieldKind};
use crate::kernel_file::{Constant, Launch, Operands, Recipe};

/// What an output starts as, if its input is all NaN. A problem gives such an input to say that it doesn't count, but a
/// kernel that updates in place may still read it and multiply it by 0. Every floating-point type holds this number, and
/// it is large enough to show if it reaches the result.
const IN_PLACE_OF_NAN: f32 = 64.0;

#[derive(Clone, Copy)]
pub enum Phase {
    SetUp,
    Launch,
    CleanUp,
}

pub struct BoundRecipe {
    kernels: Kernels,
    problem_block: ArgumentBlock,
    /// The launches of each [`Phase`].
    phases: [Vec<BoundLaunch>; 3],
    /// The workspace, if it has to be zeroed before each phase.
    workspace_to_zero: Option<Span>,
    /// Each variable's address, and what it is filled with.
    constants: Vec<(u64, Contents)>,
    /// Each output that is updated in place, and the input that it starts as, unless that is all NaN.
    in_place: Vec<(Operand, Option<Operand>)>,
    has_launcher: bool,
}

enum Contents {
    Bytes(Vec<u8>),
    Operand(Span),
}

struct BoundLaunch {
    /// An index into the kernels.
    entry: usize,
    shape: LaunchShape,
    cluster: Option<[u32; 3]>,
    arguments: ArgumentBlock,
}

impl BoundRecipe {
    /// Fails if a launch's arguments don't fit its kernel's parameters.
    pub fn new(
        machine: &Machine,
        kernels: &Kernels,
        recipe: &Recipe,
        problem: &Problem,
        operands: &[Operand],
    ) -> Result<Self> {
        let address_of = |name: &str| find(operands, name).map_or(0, |operand| operand.address);
        let problem_block = ArgumentBlock::of(problem, address_of)?;
        let pointer = |name: &str| {
            let updated = recipe.in_place.iter().find(|pair| pair.input == name);
            pointer_to(operands, updated.map_or(name, |pair| &pair.output))
        };
        let encode = |map: &_, address| machine.backend.tensor_map(map, address);
        let known = Operands { problem_block: &problem_block, pointer: &pointer, encode: &encode };
        let bind = |launch: &Launch| {
            let entry = &recipe.code.entries()[launch.entry];
            let arguments = launch.arguments(&known, kernels.signature(launch.entry)).at(entry)?;
            kernels[launch.entry].check_parameters(arguments.sizes()).at(entry)?;
            Ok(BoundLaunch { entry: launch.entry, shape: launch.shape, cluster: launch.cluster, arguments })
        };
        let bind_all = |launches: &[Launch]| launches.iter().map(bind).collect::<Result<Vec<_>>>();
        let phases = [bind_all(&recipe.set_up)?, bind_all(&recipe.launches)?, bind_all(&recipe.clean_up)?];
        let workspace = find(operands, "workspace").map(Operand::span);
        let workspace_to_zero = workspace.filter(|span| recipe.zero_workspace && span.bytes > 0);

        let mut constants = Vec::new();
        for (kernel, variables) in &kernels.variables {
            let names = recipe.unit().into_iter().flat_map(|unit| &unit.variables);
            for ((variable, constant), name) in variables.iter().zip(&recipe.constants).zip(names) {
                let contents = Contents::new(constant, variable.item, &known, operands).at(name)?;
                constants.push((kernels[*kernel].variable(&variable.symbol).at(name)?, contents));
            }
        }
        let mut in_place = Vec::new();
        for pair in &recipe.in_place {
            let input = require(operands, &pair.input)?;
            let has_numbers = !problem.tensor(&pair.input).is_some_and(is_all_nan);
            in_place.push((require(operands, &pair.output)?.clone(), has_numbers.then(|| input.clone())));
        }
        let has_launcher = recipe.has_launcher();
        Ok(Self {
            kernels: kernels.clone(),
            problem_block,
            phases,
            workspace_to_zero,
            constants,
            in_place,
            has_launcher,
        })
    }

    /// Comes before each phase, and isn't timed. It follows the inputs, which may change from launch to launch.
    pub fn prepare(&self, machine: &Machine, phase: Phase) -> Result<()> {
        if !self.has_work(phase) {
            return Ok(());
        }
        for (address, contents) in &self.constants {
            let bytes = contents.read(machine)?;
            // SAFETY: the address is a variable's, and `Contents::new` has checked that the bytes fit.
            unsafe { machine.backend.write(*address, &bytes) }?;
        }
        if matches!(phase, Phase::Launch) {
            for (output, input) in &self.in_place {
                match input {
                    Some(input) => convert::copy(machine, output, input)?,
                    None => convert::set(machine, output, IN_PLACE_OF_NAN)?,
                }
            }
        }
        // A launcher may have a stream that nothing else can make wait for the inputs and the poison.
        if self.has_launcher { machine.backend.synchronize() } else { Ok(()) }
    }

    pub fn set_timed(&self, is_timed: bool) {
        for kernel in self.kernels.iter() {
            kernel.set_timed(is_timed);
        }
    }

    /// What the launchers have done since the last call, or `None` if there are none.
    pub fn take_trace(&self) -> Option<Trace> {
        let mut total = None::<Trace>;
        for trace in self.kernels.iter().filter_map(|kernel| kernel.take_trace()) {
            total.get_or_insert_default().add(trace);
        }
        total
    }

    pub fn enqueue(&self, machine: &Machine, phase: Phase) -> Result<()> {
        let launches = &self.phases[phase as usize];
        if let Some(workspace) = self.workspace_to_zero
            && !launches.is_empty()
        {
            machine.fill(workspace, 0)?;
        }
        for launch in launches {
            let kernel = &self.kernels[launch.entry];
            kernel.launch_in_clusters(launch.shape, launch.cluster, &launch.arguments.parameters())?;
        }
        Ok(())
    }

    pub fn enqueue_all_phases(&self, machine: &Machine) -> Result<()> {
        self.enqueue(machine, Phase::SetUp)?;
        self.enqueue(machine, Phase::Launch)?;
        self.enqueue(machine, Phase::CleanUp)
    }

    /// Whether a phase gives the device anything to do.
    pub fn has_work(&self, phase: Phase) -> bool {
        self.phases[phase as usize].iter().any(|launch| !launch.shape.grid.contains(&0))
    }

    /// What `--print-args` shows.
    pub fn describe(&self, recipe: &Recipe, problem: &Problem) -> String {
        let offsets = self.problem_block.describe_offsets(problem).join("\n  ");
        let values = self.problem_block.describe_values(problem).join("\n  ");
        let mut text = format!("argument block:\n  {offsets}\nits values:\n  {values}");
        for (phase, launches) in ["set-up", "launch", "clean-up"].into_iter().zip(&self.phases) {
            for launch in launches {
                let entry = &recipe.code.entries()[launch.entry];
                let is_launcher = recipe.unit().is_some_and(|unit| unit.launchers.contains_key(&launch.entry));
                text += &format!("\n{phase} of {entry}: {}", launch.describe(is_launcher));
            }
        }
        text
    }
}

impl Contents {
    fn new(constant: &Constant, variable: Option<Item>, known: &Operands, operands: &[Operand]) -> Result<Self> {
        let Some(variable) = variable else { bail_input!("the binary doesn't state its type") };
        if let Some(bytes) = constant.bytes(variable, known)? {
            return Ok(Self::Bytes(bytes));
        }
        let operand = require(operands, &constant.text)?;
        let Operand { name, data_type, .. } = operand;
        match variable.kind {
            Kind::Pointer(_) => Ok(Self::Bytes(operand.address.to_le_bytes().into())),
            Kind::Number(own) if own != *data_type => bail_input!("it holds {own}, but `{name}` holds {data_type}"),
            _ if operand.span().bytes > variable.bytes as u64 => {
                bail_input!("it has {} bytes, but `{name}` has {}", variable.bytes, operand.span().bytes)
            }
            _ => Ok(Self::Operand(operand.span())),
        }
    }

    fn read(&self, machine: &Machine) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.clone()),
            Self::Operand(span) => machine.read_span(*span),
        }
    }
}

impl BoundLaunch {
    fn describe(&self, is_launcher: bool) -> String {
        let LaunchShape { grid, block, shared } = self.shape;
        let threads: u128 = grid.into_iter().chain(block).map(u128::from).product();
        let mut text = format!("grid {grid:?}, block {block:?}, {threads} threads, {shared} bytes shared");
        if is_launcher {
            text = "a launcher".into();
        }
        if let Some(cluster) = self.cluster {
            text += &format!(", cluster {cluster:?}");
        }
        for line in self.arguments.describe_fields() {
            text += &format!("\n  {line}");
        }
        text
    }
}

/// Gets each kernel ready for its launches, or says which of the device's limits a launch breaks.
pub fn prepare_kernels(kernels: &Kernels, recipe: &Recipe) -> Result<()> {
    for launch in recipe.all_launches() {
        kernels[launch.entry].prepare(launch.shape)?;
        if let Some(signature) = kernels.signature(launch.entry) {
            launch.check_ranges(signature)?;
        }
    }
    Ok(())
}

/// Calls the recipe's `init`, if it has one.
pub fn initialize(machine: &Machine, kernels: &Kernels, recipe: &Recipe) -> Result<()> {
    let Some(entry) = recipe.init else { return Ok(()) };
    let function = &recipe.code.entries()[entry];
    if kernels[entry].parameters().is_some_and(|sizes| !sizes.is_empty()) {
        bail_input!("`init` calls `{function}` with no arguments; call a function with parameters in `set_up`");
    }
    kernels[entry].launch(LaunchShape::linear(1, 1), &[]).and_then(|()| machine.backend.synchronize()).at(function)
}

fn is_all_nan(tensor: &Tensor) -> bool {
    matches!(&tensor.contents, kernmark_plugin_api::Contents::Constant(value) if value.as_f64().is_some_and(f64::is_nan))
}

fn find<'a>(operands: &'a [Operand], name: &str) -> Option<&'a Operand> {
    operands.iter().find(|operand| operand.name == name)
}

fn require<'a>(operands: &'a [Operand], name: &str) -> Result<&'a Operand> {
    match find(operands, name) {
        Some(operand) => Ok(operand),
        None => bail_input!("there is no `{name}` to pass"),
    }
}

/// The kind and the address of an operand, as a kernel's argument.
fn pointer_to(operands: &[Operand], name: &str) -> Result<(FieldKind, u64)> {
    let operand = require(operands, name)?;
    let access = match operand.role {
        Role::Input => Access::Read,
        Role::Output => Access::Write,
        _ => Access::ReadWrite,
    };
    Ok((FieldKind::Pointer(operand.data_type, access), operand.address))
}
