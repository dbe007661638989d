//! What an AMD code object says about its kernels, in the MessagePack of its `.note` section.

use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, elf};
use serde::Deserialize;

use super::{Description, Parameter};
use crate::vendor::amd::architecture::bare;

/// The start of a bundle, which `hipcc --genco` makes. A bundle holds code objects for several architectures.
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
const NT_AMDGPU_METADATA: u32 = 32;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<Argument>,
    #[serde(rename = ".vgpr_count")]
    registers: u64,
    #[serde(rename = ".private_segment_fixed_size")]
    spill_bytes: u64,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: u64,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: u64,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".offset")]
    offset: usize,
    #[serde(rename = ".size")]
    size: usize,
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// Returns `None` for a compressed bundle, and for a code object that is older than this form of metadata.
pub fn describe(code: &[u8], arch: &str, symbol: &str) -> Option<Description> {
    let code = if code.starts_with(BUNDLE) { unbundle(code, arch)? } else { code };
    let KernelMetadata { arguments, registers, spill_bytes, shared_bytes, max_threads, .. } =
        notes(code)?.flat_map(|metadata| metadata.kernels).find(|entry| entry.name == symbol)?;
    // The runtime fills in the hidden arguments, such as the grid's size.
    let given = arguments.into_iter().filter(|argument| !argument.kind.starts_with("hidden_"));
    let parameters = given.map(|Argument { offset, size, .. }| Parameter { offset, size }).collect();
    Some(Description { parameters, registers, spill_bytes, shared_bytes, max_threads })
}

/// A code object that was linked from several has a note for each.
fn notes(code: &[u8]) -> Option<impl Iterator<Item = Metadata>> {
    let file = ElfFile64::<Endianness>::parse(code).ok()?;
    let endian = file.endian();
    let sections = file.elf_section_table().iter().filter_map(move |section| section.notes(endian, code).ok()?);
    let notes = sections.flat_map(|notes| notes.map_while(Result::ok));
    let metadata = notes.filter(move |note| note.name() == b"AMDGPU" && note.n_type(endian) == NT_AMDGPU_METADATA);
    Some(metadata.filter_map(|note| rmp_serde::from_slice(note.desc()).ok()))
}

/// After its magic, a bundle has a count, and for each entry an offset, a length, and a name with its length.
fn unbundle<'a>(bundle: &'a [u8], arch: &str) -> Option<&'a [u8]> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        usize::try_from(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)).ok()
    }
    let mut rest = bundle.strip_prefix(BUNDLE)?;
    for _ in 0..number(&mut rest)? {
        let offset = number(&mut rest)?;
        let length = number(&mut rest)?;
        let name_length = number(&mut rest)?;
        // As in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
        let name = str::from_utf8(rest.split_off(..name_length)?).ok()?;
        if bare(name).rsplit('-').next() == Some(arch) {
            return bundle.get(offset..)?.get(..length);
        }
    }
    None
}

/// Whether the code is safe to pass to HIP, whose loader takes no length and would read past the end of anything else.
pub fn is_loadable(code: &[u8]) -> bool {
    let is_for_amd = |file: ElfFile64| file.elf_header().e_machine.get(file.endian()) == elf::EM_AMDGPU;
    code.starts_with(BUNDLE) || code.starts_with(COMPRESSED_BUNDLE) || ElfFile64::parse(code).is_ok_and(is_for_amd)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(entries: &[(&str, u64, u64)]) -> Vec<u8> {
        let entry = |&(name, offset, length): &(&str, u64, u64)| {
            [&[offset, length, name.len() as u64].map(u64::to_le_bytes).concat(), name.as_bytes()].concat()
        };
        [BUNDLE, &(entries.len() as u64).to_le_bytes(), &entries.iter().flat_map(entry).collect::<Vec<_>>()].concat()
    }

    #[test]
    fn a_bundle_gives_the_entry_of_the_architecture_whatever_its_features() {
        let amd = ["gfx90a:xnack-", "gfx942"].map(|target| format!("hipv4-amdgcn-amd-amdhsa--{target}"));
        let bundle = bundle(&[("host-x86_64-unknown-linux--", 0, 0), (&amd[0], 2, 5), (&amd[1], 8, 7)]);
        let entries = ["gfx90a", "gfx942", "gfx94"].map(|arch| unbundle(&bundle, arch));
        assert_eq!(entries, [Some(&b"CLANG"[..]), Some(b"OFFLOAD"), None]);
    }

    #[test]
    fn what_is_damaged_or_foreign_describes_nothing() {
        let whole = bundle(&[("hip-amdgcn-amd-amdhsa-gfx942", u64::MAX, u64::MAX)]);
        assert!((0..=whole.len()).all(|length| describe(&whole[..length], "gfx942", "kernel").is_none()));
        assert!(!is_loadable(b".version 8.0") && !is_loadable(&std::fs::read("/proc/self/exe").unwrap()));
    }
}
