//! Finds a launcher that leaks device memory. One that keeps a buffer from call to call stops growing.

use kernmark_plugin_api::{Batch, Role};
use kernmark_report::units::bytes;

use crate::error::Result;
use crate::worker::bound_solution::BoundSolution;
use crate::worker::machine::Machine;
use crate::worker::tensors::Tensors;

/// A launcher may fill a ring of buffers over its first calls, but not for this long.
const CALLS: usize = 16;

/// Returns the reason for the launcher's failure, if it leaks.
pub fn find(machine: &Machine, tensors: &Tensors, solution: &mut BoundSolution) -> Result<Option<String>> {
    let mut growth = String::new();
    for _ in 0..CALLS {
        tensors.load(Role::InOut, Batch::default().inputs)?;
        let free_before = machine.backend.free_memory()?;
        solution.take_trace();
        solution.launch()?;
        let trace = solution.take_trace().unwrap_or_default();
        // The free memory also shows what libraries allocate, but it moves only in steps of megabytes.
        let lost = free_before.saturating_sub(machine.backend.free_memory()?);
        growth = if trace.allocations > 0 {
            format!("allocates {} and leaves {} allocation(s) behind", bytes(trace.allocated_bytes), trace.allocations)
        } else if lost > 0 {
            format!("leaves {} less free", bytes(lost))
        } else {
            return Ok(None);
        };
    }
    Ok(Some(format!("leaks device memory: each call {growth}; free it, or keep it for the next call")))
}
