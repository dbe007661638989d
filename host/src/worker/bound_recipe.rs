//! A recipe's launches, with the operands' addresses filled into their arguments. From here a launch goes to the back
//! end's [`Kernel`](crate::device::Kernel).

use kernmark_plugin_api::{Access, LaunchShape, Operand, Problem, Role, Span};

use super::machine::{Kernels, Machine};
use crate::error::{At, Result, bail_input};
use crate::kernel_file::arguments::{ArgumentBlock, FieldKind};
use crate::kernel_file::{Launch, Recipe};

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
        let pointer = |name: &str| pointer_to(operands, name);
        let encode = |map: &_, address| machine.backend.tensor_map(map, address);
        let bind = |launch: &Launch| {
            let arguments = launch.arguments(&problem_block, pointer, encode)?;
            kernels[launch.entry].check_parameters(arguments.sizes()).at(&recipe.code.entries()[launch.entry])?;
            Ok(BoundLaunch { entry: launch.entry, shape: launch.shape, cluster: launch.cluster, arguments })
        };
        let bind_all = |launches: &[Launch]| launches.iter().map(bind).collect::<Result<Vec<_>>>();
        let phases = [bind_all(&recipe.set_up)?, bind_all(&recipe.launches)?, bind_all(&recipe.clean_up)?];
        let workspace = find(operands, "workspace").map(Operand::span);
        let workspace_to_zero = workspace.filter(|span| recipe.zero_workspace && span.bytes > 0);
        Ok(Self { kernels: kernels.clone(), problem_block, phases, workspace_to_zero })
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
                text += &format!("\n{phase} of {entry}: {}", launch.describe());
            }
        }
        text
    }
}

impl BoundLaunch {
    fn describe(&self) -> String {
        let LaunchShape { grid, block, shared } = self.shape;
        let threads: u128 = grid.into_iter().chain(block).map(u128::from).product();
        let mut text = format!("grid {grid:?}, block {block:?}, {threads} threads, {shared} bytes shared");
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
    }
    Ok(())
}

fn find<'a>(operands: &'a [Operand], name: &str) -> Option<&'a Operand> {
    operands.iter().find(|operand| operand.name == name)
}

/// The kind and the address of an operand, as a kernel's argument.
fn pointer_to(operands: &[Operand], name: &str) -> Result<(FieldKind, u64)> {
    let Some(operand) = find(operands, name) else { bail_input!("there is no `{name}` to pass") };
    let access = match operand.role {
        Role::Input => Access::Read,
        Role::Output => Access::Write,
        _ => Access::ReadWrite,
    };
    Ok((FieldKind::Pointer(operand.data_type, access), operand.address))
}
