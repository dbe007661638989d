//! Where a kernel's shared arrays lie among the thread-local variables of its library.

use std::ops::Range;
use std::sync::Arc;

use object::{Object, ObjectSymbol, SymbolKind};

use crate::elf;

/// `kernmark_checks.h` starts every shared array at a multiple of this, so that a stray access lands in a gap.
pub const SPACING: usize = 128 << 10;
/// An access up to this far before an array counts as an access to that array.
pub const GAP_BEFORE: usize = 32 << 10;

/// The symbol of the storage of every `extern __shared__` array. It is the last of the variables.
pub const DYNAMIC: &str = "kernmark_dynamic_shared";

pub struct StaticArray {
    pub name: Arc<str>,
    pub offset: usize,
    pub bytes: usize,
}

pub struct Layout {
    pub(crate) arrays: Vec<StaticArray>,
    pub(crate) dynamic: Range<usize>,
    /// Variables that aren't shared arrays, such as the guards of constructors.
    pub(crate) others: Vec<Range<usize>>,
}

impl Layout {
    /// Reads the layout of a kernel in a library with checks. The kernel is what the addresses in the file lead to.
    pub fn read(library: &[u8], kernel: &[u64]) -> Option<Self> {
        let file = object::File::parse(library).ok()?;
        let range = |symbol: &object::Symbol| symbol.address() as usize..(symbol.address() + symbol.size()) as usize;
        let dynamic = range(&file.symbol_by_name(DYNAMIC)?);
        let used = elf::thread_locals_of(&file, kernel);
        let mut layout = Self { arrays: Vec::new(), dynamic, others: Vec::new() };
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Tls && symbol.size() > 0) {
            let range = range(&symbol);
            if !(SPACING..layout.dynamic.start).contains(&range.start) {
                continue;
            }
            if range.start % SPACING != 0 {
                layout.others.push(range);
            } else if used.contains(&symbol.index()) {
                let name = elf::unqualified(symbol.name().ok()?).into();
                layout.arrays.push(StaticArray { name, offset: range.start, bytes: range.len() });
            }
        }
        Some(layout)
    }

    /// The bytes of static shared memory that the kernel uses.
    pub fn static_bytes(&self) -> u64 {
        self.arrays.iter().map(|array| array.bytes as u64).sum()
    }
}
