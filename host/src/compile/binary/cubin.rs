//! What a cubin says about its kernels, in the attributes of their `.nv.info` sections.

use object::{Object, ObjectSection, ObjectSymbol};

use super::{Description, Parameter};

/// The format of an attribute that has a length and then a value. Other formats have their value in place of the
/// length.
const WITH_LENGTH: u8 = 4;
/// `EIATTR_KPARAM_INFO` and `EIATTR_KPARAM_INFO_V2`. A kernel has one of them for each parameter.
const PARAMETER: u8 = 0x17;
const PARAMETER_V2: u8 = 0x45;
/// `EIATTR_CBANK_PARAM_SIZE`, which a kernel without parameters lacks.
const PARAMETER_BYTES: u8 = 0x19;
/// `EIATTR_REGCOUNT` and `EIATTR_FRAME_SIZE`. Their value is a symbol's index, and then the number.
const REGISTERS: u8 = 0x2f;
const FRAME_BYTES: u8 = 0x11;
/// `EIATTR_MAX_THREADS`, which has the three sizes of `__launch_bounds__`.
const LAUNCH_BOUNDS: u8 = 0x05;
/// The driver reserves some of each block's shared memory. A cubin with this section counts those bytes in.
const RESERVED_SECTION: &str = ".nv.shared.reserved.0";
const RESERVED_BYTES: u64 = 1024;

struct Attribute<'a> {
    id: u8,
    /// This is empty unless the format is [`WITH_LENGTH`].
    value: &'a [u8],
}

impl Attribute<'_> {
    /// One of the value's 32-bit words.
    fn word(&self, index: usize) -> Option<usize> {
        let (words, _) = self.value.as_chunks();
        Some(u32::from_le_bytes(*words.get(index)?) as usize)
    }
}

/// Returns `None` for PTX and fat binaries, and for a cubin that describes parameters in some other way.
pub fn parameter_sizes(code: &[u8], symbol: &str) -> Option<Vec<usize>> {
    let file = object::File::parse(code).ok()?;
    let parameters = parameters(section(&file, &format!(".nv.info.{symbol}"))?)?;
    Some(parameters.iter().map(|parameter| parameter.size).collect())
}

/// Returns `None` in the same cases as [`parameter_sizes`].
pub fn describe(code: &[u8], symbol: &str) -> Option<Description> {
    let file = object::File::parse(code).ok()?;
    let symbol_index = file.symbol_by_name(symbol)?.index().0;
    let attributes = attributes(section(&file, ".nv.info")?)?;
    let shared_bytes = file.section_by_name(&format!(".nv.shared.{symbol}")).map_or(0, |section| section.size());
    let reserved_bytes = if file.section_by_name(RESERVED_SECTION).is_some() { RESERVED_BYTES } else { 0 };
    let own_section = section(&file, &format!(".nv.info.{symbol}"))?;
    let registers = number_of(&attributes, REGISTERS, symbol_index)?;
    Some(Description {
        parameters: parameters(own_section)?,
        registers,
        max_threads: max_threads_with(registers).min(launch_bounds(own_section).unwrap_or(u64::MAX)),
        spill_bytes: number_of(&attributes, FRAME_BYTES, symbol_index)?,
        shared_bytes: shared_bytes.saturating_sub(reserved_bytes),
    })
}

/// Each quarter of a multiprocessor has its own registers, and gives them to whole warps in units of 256.
fn max_threads_with(registers: u64) -> u64 {
    const WARP: u64 = 32;
    const QUARTERS_REGISTERS: u64 = 16 << 10;
    let warps_registers = (registers.max(1) * WARP).next_multiple_of(256);
    4 * (QUARTERS_REGISTERS / warps_registers) * WARP
}

fn launch_bounds(section: &[u8]) -> Option<u64> {
    let bounds = attributes(section)?.into_iter().find(|attribute| attribute.id == LAUNCH_BOUNDS)?;
    (0..3).try_fold(1u64, |threads, axis| threads.checked_mul(bounds.word(axis)? as u64))
}

fn section<'a>(file: &object::File<'a>, name: &str) -> Option<&'a [u8]> {
    file.section_by_name(name)?.data().ok()
}

fn number_of(attributes: &[Attribute], id: u8, symbol_index: usize) -> Option<u64> {
    let attribute =
        attributes.iter().find(|attribute| attribute.id == id && attribute.word(0) == Some(symbol_index))?;
    Some(attribute.word(1)? as u64)
}

fn attributes(mut section: &[u8]) -> Option<Vec<Attribute<'_>>> {
    let mut attributes = Vec::new();
    while let [format, id, low, high, rest @ ..] = section {
        let length = if *format == WITH_LENGTH { u16::from_le_bytes([*low, *high]).into() } else { 0 };
        attributes.push(Attribute { id: *id, value: rest.get(..length)? });
        section = &rest[length..];
    }
    Some(attributes)
}

fn parameters(section: &[u8]) -> Option<Vec<Parameter>> {
    let attributes = attributes(section)?;
    let mut parameters = Vec::new();
    for attribute in &attributes {
        let size = match attribute.id {
            PARAMETER => attribute.word(2)? >> 18,
            PARAMETER_V2 => attribute.word(2)? & 0xffff,
            _ => continue,
        };
        parameters.push(Parameter { offset: attribute.word(1)? >> 16, size });
    }
    let has_parameters = attributes.iter().any(|attribute| attribute.id == PARAMETER_BYTES);
    if has_parameters == parameters.is_empty() {
        return None;
    }
    parameters.sort_by_key(|parameter| parameter.offset);
    // The parameters' space is aligned to only 16 bytes, so a leading tensor map has padding before it.
    let padding = parameters.first().map_or(0, |first| first.offset);
    for parameter in &mut parameters {
        parameter.offset -= padding;
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: [u8; 16] = [4, 0x17, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xf0, 0x21, 0];
    /// This value holds what looks like the start of another attribute.
    const LATER: [u8; 16] = [4, 0x17, 12, 0, 0, 0, 0, 0, 4, 0x17, 8, 0, 0, 0xf0, 0x11, 0];
    const SIZE: [u8; 4] = [3, 0x19, 12, 0];

    #[test]
    fn parameters_come_in_order() {
        let expected = [(0, 8), (8, 4)].map(|(offset, size)| Parameter { offset, size });
        assert_eq!(parameters(&[&LATER[..], &SIZE, &FIRST].concat()), Some(expected.into()));
        assert_eq!(parameters(&[&LATER[..], &SIZE].concat()), Some(vec![Parameter { offset: 0, size: 4 }]));
        assert_eq!(parameters(&[3, 0x1b, 0xff, 0]), Some(Vec::new()));
    }

    #[test]
    fn what_is_not_understood_gives_no_count() {
        assert_eq!([parameters(&SIZE), parameters(&FIRST[..9])], [None, None]);
        assert_eq!(parameter_sizes(b".version 8.0", "kernel"), None);
    }
}
