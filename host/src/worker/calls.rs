//! A recipe's launches with their argument blocks, bound to operands and ready to go.

use kernmark_plugin_api::{Access, LaunchShape, Operand, Problem, Role, Span};

use super::machine::{Kernels, Machine};
use crate::error::{At, Error, Result};
use crate::kernel_file::arguments::{Block, Kind};
use crate::kernel_file::{Launch, Recipe};

struct Call {
    entry: usize,
    shape: LaunchShape,
    cluster: Option<[u32; 3]>,
    arguments: Block,
}

#[derive(Clone, Copy)]
pub enum Phase {
    SetUp,
    Launch,
    CleanUp,
}

pub struct Calls {
    kernels: Kernels,
    block: Block,
    phases: [Vec<Call>; 3],
    zeroed: Option<Span>,
}

impl Calls {
    /// Refuses parameters that aren't what a kernel takes.
    pub fn bind(
        machine: &Machine,
        kernels: &Kernels,
        recipe: &Recipe,
        problem: &Problem,
        operands: &[Operand],
    ) -> Result<Self> {
        let operand = |name: &str| operands.iter().find(|operand| operand.name == name);
        let block = Block::of(problem, |name| operand(name).map_or(0, |operand| operand.address))?;
        let call = |launch: &Launch| {
            let locate = |name: &str| {
                let found = operand(name).ok_or_else(|| Error::input(format_args!("there is no `{name}` to pass")))?;
                Ok((Kind::Pointer(found.data_type, access(found.role)), found.address))
            };
            let arguments =
                launch.arguments(&block, locate, |map, address| machine.backend.tensor_map(map, address))?;
            let sizes = arguments.fields.iter().map(|field| field.size);
            kernels[launch.entry].check_parameters(sizes).at(&recipe.code.entries()[launch.entry])?;
            Ok(Call { entry: launch.entry, shape: launch.shape, cluster: launch.cluster, arguments })
        };
        let phase = |launches: &[Launch]| launches.iter().map(call).collect::<Result<Vec<_>>>();
        let phases = [phase(&recipe.set_up)?, phase(&recipe.launches)?, phase(&recipe.clean_up)?];
        let zeroed =
            operand("workspace").filter(|_| recipe.zero_workspace).map(Operand::span).filter(|span| span.bytes > 0);
        Ok(Self { kernels: kernels.clone(), block, phases, zeroed })
    }

    pub fn enqueue(&self, machine: &Machine, phase: Phase) -> Result<()> {
        let calls = &self.phases[phase as usize];
        if let Some(workspace) = self.zeroed.filter(|_| !calls.is_empty()) {
            machine.fill(workspace, 0)?;
        }
        calls.iter().try_for_each(|call| {
            self.kernels[call.entry].launch_in_clusters(call.shape, call.cluster, &call.arguments.parameters())
        })
    }

    /// The set-up, the launches and the clean-up.
    pub fn enqueue_all(&self, machine: &Machine) -> Result<()> {
        [Phase::SetUp, Phase::Launch, Phase::CleanUp].into_iter().try_for_each(|phase| self.enqueue(machine, phase))
    }

    /// Whether a phase gives the device anything to do.
    pub fn has_work(&self, phase: Phase) -> bool {
        self.phases[phase as usize].iter().any(|call| !call.shape.grid.contains(&0))
    }

    /// What `--print-args` shows.
    pub fn describe(&self, recipe: &Recipe, problem: &Problem) -> String {
        let [offsets, values] = self.block.describe_problem(problem).map(|lines| lines.join("\n  "));
        let mut text = format!("argument block:\n  {offsets}\nits values:\n  {values}");
        for (phase, calls) in ["set-up", "launch", "clean-up"].into_iter().zip(&self.phases) {
            for Call { entry, shape: LaunchShape { grid, block, shared }, cluster, arguments } in calls {
                let threads: u128 = grid.iter().chain(block).map(|&size| u128::from(size)).product();
                let entry = &recipe.code.entries()[*entry];
                text += &format!(
                    "\n{phase} of {entry}: grid {grid:?}, block {block:?}, {threads} threads, {shared} bytes shared"
                );
                text.extend(cluster.map(|cluster| format!(", cluster {cluster:?}")));
                text.extend(arguments.describe_fields().map(|line| format!("\n  {line}")));
            }
        }
        text
    }
}

fn access(role: Role) -> Access {
    match role {
        Role::Input => Access::Read,
        Role::Output => Access::Write,
        _ => Access::ReadWrite,
    }
}

/// Gets each kernel ready for its launches, or says which of the device's limits one breaks.
pub fn admit(kernels: &Kernels, recipe: &Recipe) -> Result<()> {
    recipe.all_launches().try_for_each(|launch| kernels[launch.entry].admit(launch.shape))
}
