//! Finds a solution whose launches ignore their inputs, because it has its answer from set-up or from an earlier
//! launch.
//!
//! Ordinary batches on other draws find such a solution too, unless its set-up sees each draw or no input is random.
//! The launches here are hidden from the validators, since the inputs change after set-up, which no batch's inputs do.

use kernmark_plugin_api::{Inputs, Operand, Role};

use crate::error::Result;
use crate::worker::bound_solution::BoundSolution;
use crate::worker::inputs::Perturbation;
use crate::worker::machine::Machine;
use crate::worker::reference::Reference;
use crate::worker::tensors::Tensors;

/// Only this much of each output is compared.
const MAX_BYTES: u64 = 4 << 20;

pub const REASON: &str = "gives the same output whatever its inputs hold at the launch: it has its answer from set-up, \
                          or from an earlier launch";

/// Whether a solution gives the same outputs under every perturbation as on the first draw. Outputs that are all zeros
/// don't count, and neither do the elements that are undefined on the first draw.
pub fn solution_ignores_inputs(
    machine: &Machine,
    tensors: &Tensors,
    reference: &mut Reference,
    solution: &mut BoundSolution,
) -> Result<bool> {
    let perturbations = Perturbation::all_for(tensors.problem());
    let Some((first, others)) = perturbations.split_first() else { return Ok(false) };
    if reference.has_masks() {
        // A reference that can't be run is reported when a validator asks for it.
        let _ = reference_outputs(machine, tensors, reference, Inputs::default());
    }
    let mut outputs_on = |inputs| solution_outputs(machine, tensors, reference, solution, inputs);
    // A perturbation goes first, so that a solution that keeps its first answer keeps a wrong one.
    let perturbed = outputs_on(first.inputs())?;
    let original = outputs_on(Inputs::default())?;
    if original != perturbed || original.iter().all(|&byte| byte == 0) {
        return Ok(false);
    }
    all_give(&original, others, outputs_on)
}

/// Whether the reference gives the same outputs under every perturbation. A correct solution then does so too.
pub fn reference_ignores_inputs(machine: &Machine, tensors: &Tensors, reference: &mut Reference) -> Result<bool> {
    if !reference.is_computed() {
        return Ok(false);
    }
    let mut outputs_on = |inputs| reference_outputs(machine, tensors, reference, inputs);
    let original = outputs_on(Inputs::default())?;
    all_give(&original, &Perturbation::all_for(tensors.problem()), outputs_on)
}

/// Stops at the first difference, since the later perturbations are less like valid inputs.
fn all_give(
    original: &[u8],
    perturbations: &[Perturbation],
    mut outputs_on: impl FnMut(Inputs) -> Result<Vec<u8>>,
) -> Result<bool> {
    for perturbation in perturbations {
        if outputs_on(perturbation.inputs())? != original {
            return Ok(false);
        }
    }
    Ok(true)
}

fn solution_outputs(
    machine: &Machine,
    tensors: &Tensors,
    reference: &Reference,
    solution: &mut BoundSolution,
    inputs: Inputs,
) -> Result<Vec<u8>> {
    for output in tensors.operands().filter(|operand| operand.role == Role::Output) {
        machine.fill(output.span(), 0)?;
    }
    tensors.load_all(inputs)?;
    solution.launch()?;
    reference.clear_undefined(Inputs::default(), tensors)?;
    read(machine, tensors.operands().filter(|operand| operand.role != Role::Input))
}

fn reference_outputs(
    machine: &Machine,
    tensors: &Tensors,
    reference: &mut Reference,
    inputs: Inputs,
) -> Result<Vec<u8>> {
    tensors.load_all(inputs)?;
    let outputs = reference.piece(0, inputs, tensors)?;
    read(machine, outputs.iter().map(|output| &output.expected))
}

fn read<'a>(machine: &Machine, outputs: impl Iterator<Item = &'a Operand>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for output in outputs {
        let start = bytes.len();
        bytes.resize(start + output.span().bytes.min(MAX_BYTES) as usize, 0);
        machine.read(output.address, &mut bytes[start..])?;
    }
    Ok(bytes)
}
