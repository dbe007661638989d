//! Reads a library's symbols and relocations, to find the shared arrays that a kernel uses.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use object::{
    Architecture, File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind, RelocationTarget, SectionKind,
    Symbol, SymbolIndex, SymbolKind,
};

enum Target {
    ThreadLocal(SymbolIndex),
    Address(u64),
}

/// The thread-local variables that the code or data at the roots refers to, directly or through other code and data.
/// The library must have been linked with `--emit-relocs`.
pub fn thread_locals_of(file: &File, roots: &[u64]) -> HashSet<SymbolIndex> {
    let references = references(file);
    let objects = objects(file, &references);
    let mut variables = HashSet::new();
    let mut reached = HashSet::new();
    let mut pending = roots.to_vec();
    while let Some(address) = pending.pop() {
        let Some(object) = object_at(&objects, address) else { continue };
        if !reached.insert(object.start) {
            continue;
        }
        for (_, target) in references.range(object) {
            match *target {
                Target::ThreadLocal(variable) => {
                    variables.insert(variable);
                }
                Target::Address(address) => pending.push(address),
            }
        }
    }
    variables
}

/// What each address of the code and data refers to.
fn references(file: &File) -> BTreeMap<u64, Target> {
    let target = |relocation: &Relocation| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = file.symbol_by_index(index).ok()?;
        Some(match symbol.kind() {
            SymbolKind::Tls => Target::ThreadLocal(index),
            SymbolKind::Section => Target::Address(symbol.address().wrapping_add_signed(offset(file, relocation))),
            _ => Target::Address(symbol.address()),
        })
    };
    let is_wanted = |kind| matches!(kind, SectionKind::Text | SectionKind::Data | SectionKind::ReadOnlyData);
    let sections = file.sections().filter(|section| is_wanted(section.kind()) && section.name() != Ok(".eh_frame"));
    let relocations = sections.flat_map(|section| section.relocations());
    relocations.filter_map(|(address, relocation)| Some((address, target(&relocation)?))).collect()
}

/// The end of each function and variable, by its start. A table without a symbol ends where the next object starts.
fn objects(file: &File, references: &BTreeMap<u64, Target>) -> BTreeMap<u64, u64> {
    let is_object = |symbol: &Symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data) && symbol.size() > 0;
    let symbols = file.symbols().filter(is_object);
    let named = symbols.map(|symbol| (symbol.address(), symbol.address() + symbol.size())).collect();
    let unnamed = references.values().filter_map(|target| match *target {
        Target::Address(address) if address > 0 && object_at(&named, address).is_none() => Some((address, u64::MAX)),
        _ => None,
    });
    unnamed.chain(named.clone()).collect()
}

fn object_at(objects: &BTreeMap<u64, u64>, address: u64) -> Option<Range<u64>> {
    let (&start, &end) = objects.range(..=address).next_back()?;
    let next = objects.range(start..).nth(1).map_or(u64::MAX, |(&next, _)| next);
    Some(start..end.min(next)).filter(|object| object.contains(&address))
}

/// How far into a section a relocation points. On x86-64 a relative one counts from the end of its four bytes.
fn offset(file: &File, relocation: &Relocation) -> i64 {
    let is_relative = matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative);
    relocation.addend() + if is_relative && file.architecture() == Architecture::X86_64 { 4 } else { 0 }
}

/// A variable's unqualified name. It is the last name in the mangled symbol, and follows its length.
pub fn unqualified(symbol: &str) -> &str {
    let name_at = |start: usize| {
        let rest = symbol.get(start..)?;
        let (length, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        let (name, suffix) = rest.split_at_checked(length.parse().ok()?)?;
        // A namespace ends in `E`, and a number tells apart the variables of one name in a function.
        let is_discriminator =
            suffix.starts_with('_') && suffix.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit());
        (matches!(suffix, "" | "E") || is_discriminator).then_some(name)
    };
    if symbol.starts_with("_Z") { (0..symbol.len()).find_map(name_at).unwrap_or(symbol) } else { symbol }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_named_without_its_function_or_namespace() {
        let symbols = ["tile", "_ZL4tile", "_ZN2km4tileE", "_ZZ4sumsPfPKfiE4tile", "_ZZ1fILi32EEvvE4tile_0"];
        assert_eq!(symbols.map(unqualified), ["tile"; 5]);
        assert_eq!(["_ZZ1fvE4a2_0", "_ZZ1fvE11of_32_lanes"].map(unqualified), ["a2_0", "of_32_lanes"]);
    }
}
