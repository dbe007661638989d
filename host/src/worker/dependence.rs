//! Finds a solution whose launches ignore their inputs, because it has its answer from set-up or from an earlier launch.
//!
//! Other draws of the inputs show that by themselves, unless set-up sees each draw or no input is random. The launches
//! here are hidden from the validators, since their inputs change after set-up, as no batch's do.

use kernmark_plugin_api::{Inputs, Role};

use super::machine::Machine;
use super::tensors::{Decoy, Tensors};
use crate::error::Result;

/// So much of each output is looked at.
const MAX_BYTES: u64 = 4 << 20;

pub const REASON: &str = "gives the same output whatever its inputs hold at the launch: it has its answer from set-up, \
                          or from an earlier launch";

/// Whether `launch` gives the same outputs on every decoy as on the first draw. Outputs of all zeros don't count.
pub fn ignores_inputs(machine: &Machine, tensors: &Tensors, mut launch: impl FnMut() -> Result<()>) -> Result<bool> {
    let mut answer = |decoy: Option<Decoy>| {
        for output in tensors.operands().filter(|operand| operand.role == Role::Output) {
            machine.fill(output.span(), 0)?;
        }
        decoy.map_or_else(|| tensors.load_all(Inputs::default()), |decoy| tensors.load_decoy(decoy))?;
        launch()?;
        read_outputs(machine, tensors)
    };
    // A decoy goes first, so that a solution that keeps its first answer keeps a wrong one.
    let decoyed = answer(Some(Decoy::Scaled))?;
    let real = answer(None)?;
    if real != decoyed || real.iter().all(|&byte| byte == 0) {
        return Ok(false);
    }
    // These are less like valid inputs, so they come only when the first has left a doubt.
    Ok(real == answer(Some(Decoy::Zeros))? && real == answer(Some(Decoy::Random))?)
}

fn read_outputs(machine: &Machine, tensors: &Tensors) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    for output in tensors.operands().filter(|operand| operand.role != Role::Input) {
        let start = all.len();
        all.resize(start + output.span().bytes.min(MAX_BYTES) as usize, 0);
        machine.read(output.address, &mut all[start..])?;
    }
    Ok(all)
}
