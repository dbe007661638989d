//! Finds a solution whose launches ignore their inputs, because it has its answer from set-up or from an earlier launch.
//!
//! Other draws of the inputs show that by themselves, unless set-up sees each draw or no input is random. The launches
//! here are hidden from the validators, since their inputs change after set-up, as no batch's do.

use kernmark_plugin_api::{Inputs, Operand, Role};

use super::decoy::Decoy;
use super::machine::Machine;
use super::reference::Reference;
use super::tensors::Tensors;
use crate::error::Result;

/// So much of each output is looked at.
const MAX_BYTES: u64 = 4 << 20;

pub const REASON: &str = "gives the same output whatever its inputs hold at the launch: it has its answer from set-up, \
                          or from an earlier launch";

/// Whether `launch` gives the same outputs on every decoy as on the first draw. Outputs of all zeros don't count.
pub fn ignores_inputs(machine: &Machine, tensors: &Tensors, mut launch: impl FnMut() -> Result<()>) -> Result<bool> {
    let mut answer = |inputs| {
        for output in tensors.operands().filter(|operand| operand.role == Role::Output) {
            machine.fill(output.span(), 0)?;
        }
        tensors.load_all(inputs)?;
        launch()?;
        read(machine, tensors.operands().filter(|operand| operand.role != Role::Input))
    };
    let decoys = Decoy::suiting(&tensors.problem);
    let Some((first, others)) = decoys.split_first() else { return Ok(false) };
    // A decoy goes first, so that a solution that keeps its first answer keeps a wrong one.
    let decoyed = answer(first.inputs())?;
    let real = answer(Inputs::default())?;
    if real != decoyed || real.iter().all(|&byte| byte == 0) {
        return Ok(false);
    }
    all_give(&real, others, answer)
}

/// Whether the reference too gives the same outputs on every decoy, so that a right solution does.
pub fn is_invariant(machine: &Machine, tensors: &Tensors, reference: &mut Reference) -> Result<bool> {
    if !reference.is_computed() {
        return Ok(false);
    }
    let mut answer = |inputs| {
        tensors.load_all(inputs)?;
        read(machine, reference.piece(0, inputs, tensors)?.iter().map(|part| &part.expected))
    };
    let real = answer(Inputs::default())?;
    all_give(&real, &Decoy::suiting(&tensors.problem), answer)
}

/// It stops at the first that differs, since the later decoys are less like valid inputs.
fn all_give(real: &[u8], decoys: &[Decoy], mut answer: impl FnMut(Inputs) -> Result<Vec<u8>>) -> Result<bool> {
    for decoy in decoys {
        if answer(decoy.inputs())? != real {
            return Ok(false);
        }
    }
    Ok(true)
}

fn read<'a>(machine: &Machine, outputs: impl Iterator<Item = &'a Operand>) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    for output in outputs {
        let start = all.len();
        all.resize(start + output.span().bytes.min(MAX_BYTES) as usize, 0);
        machine.read(output.address, &mut all[start..])?;
    }
    Ok(all)
}
