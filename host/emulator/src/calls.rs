//! Switches a library's calls of the hooks for plain accesses on and off, by patching its code. Even a hook that
//! returns at once takes several times as long as a load from shared memory.

use std::cell::Cell;

use object::{Architecture, Object, ObjectSection, ObjectSymbol, RelocationTarget};
use rustix::mm::{MprotectFlags, mprotect};

/// The opcodes of `call` and of `test eax` on x86-64. Both are followed by four bytes, and `test` changes only flags.
const CALL: u8 = 0xe8;
const TEST: u8 = 0xa9;

/// The places where a library calls the hooks for plain accesses.
pub struct Calls {
    /// The address of each call's opcode.
    opcodes: Vec<*mut u8>,
    are_on: Cell<bool>,
}

impl Calls {
    /// Finds the calls. There are none on another architecture, or if the system allows no writable code. The hooks
    /// then stay in place, and return at once.
    ///
    /// # Safety
    /// The library is loaded at `base` for as long as the result lives.
    pub unsafe fn find(library: &[u8], base: usize) -> Self {
        let mut opcodes: Vec<_> =
            operands(library).into_iter().map(|operand| (base + operand - 1) as *mut u8).collect();
        // SAFETY: each address is in the library's code.
        opcodes.retain(|&opcode| unsafe { *opcode } == CALL);
        if let Some((&first, &last)) = opcodes.iter().min().zip(opcodes.iter().max()) {
            let start = first as usize & !(rustix::param::page_size() - 1);
            let access = MprotectFlags::READ | MprotectFlags::WRITE | MprotectFlags::EXEC;
            // SAFETY: these pages are the library's code, and lose no permission.
            if unsafe { mprotect(start as *mut _, last as usize + 1 - start, access) }.is_err() {
                opcodes.clear();
            }
        }
        Self { opcodes, are_on: Cell::new(true) }
    }

    /// Switches the calls on or off. No kernel of the library may be running.
    pub fn switch(&self, on: bool) {
        if self.are_on.replace(on) != on {
            for &opcode in &self.opcodes {
                // SAFETY: `find` has made the code writable, and the instruction is valid with either opcode.
                unsafe { opcode.write_volatile(if on { CALL } else { TEST }) };
            }
        }
    }
}

/// The addresses in the file at which the code refers to one of those hooks.
fn operands(library: &[u8]) -> Vec<usize> {
    let Ok(file) = object::File::parse(library) else { return Vec::new() };
    let is_hook = |target| {
        let RelocationTarget::Symbol(index) = target else { return false };
        let name = file.symbol_by_index(index).and_then(|symbol| symbol.name()).unwrap_or_default();
        name.starts_with("__tsan_read") || name.starts_with("__tsan_write")
    };
    let code = file.section_by_name(".text").filter(|_| file.architecture() == Architecture::X86_64);
    let relocations = code.into_iter().flat_map(|section| section.relocations());
    relocations.filter(|(_, relocation)| is_hook(relocation.target())).map(|(address, _)| address as usize).collect()
}
