//! What a cubin says of its kernels, in the attributes of their `.nv.info` sections.

use object::{Object, ObjectSection, ObjectSymbol};

use super::{Description, Parameter};

/// The format of an attribute whose value follows it. Any other has its value in place of that length.
const WITH_LENGTH: u8 = 4;
/// `EIATTR_KPARAM_INFO` and `EIATTR_KPARAM_INFO_V2`, of which a kernel has one for each parameter.
const PARAMETER: [u8; 2] = [0x17, 0x45];
/// `EIATTR_CBANK_PARAM_SIZE`, which a kernel without parameters lacks.
const PARAMETER_BYTES: u8 = 0x19;
/// `EIATTR_REGCOUNT` and `EIATTR_FRAME_SIZE`: a symbol's index, and then the number.
const REGISTERS: u8 = 0x2f;
const FRAME_BYTES: u8 = 0x11;
/// What the driver keeps of each block's shared memory. A cubin counts it in if it has a section of that name.
const RESERVED: (&str, u64) = (".nv.shared.reserved.0", 1024);

/// `None` for PTX and fat binaries, and for a cubin that describes parameters in some other way.
pub fn parameter_sizes(code: &[u8], symbol: &str) -> Option<Vec<usize>> {
    let file = object::File::parse(code).ok()?;
    let parameters = parameters(file.section_by_name(&format!(".nv.info.{symbol}"))?.data().ok()?)?;
    Some(parameters.iter().map(|parameter| parameter.size).collect())
}

/// `None` where [`parameter_sizes`] is.
pub fn describe(code: &[u8], symbol: &str) -> Option<Description> {
    let file = object::File::parse(code).ok()?;
    let section = |name: &str| file.section_by_name(name)?.data().ok();
    let (index, of_all) = (file.symbol_by_name(symbol)?.index().0, attributes(section(".nv.info")?)?);
    let number = |wanted| {
        let is_own = |(attribute, value): &&(u8, &[u8])| *attribute == wanted && word(value, 0) == Some(index);
        Some(word(of_all.iter().find(is_own)?.1, 1)? as u64)
    };
    let shared = file.section_by_name(&format!(".nv.shared.{symbol}")).map_or(0, |section| section.size());
    Some(Description {
        parameters: parameters(section(&format!(".nv.info.{symbol}"))?)?,
        registers: number(REGISTERS)?,
        spill_bytes: number(FRAME_BYTES)?,
        shared_bytes: shared.saturating_sub(file.section_by_name(RESERVED.0).map_or(0, |_| RESERVED.1)),
    })
}

fn word(value: &[u8], index: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*value.as_chunks().0.get(index)?) as usize)
}

/// Each attribute, with the value that follows it.
fn attributes(mut section: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut all = Vec::new();
    while let [format, attribute, low, high, rest @ ..] = section {
        let length = if *format == WITH_LENGTH { u16::from_le_bytes([*low, *high]).into() } else { 0 };
        all.push((*attribute, rest.get(..length)?));
        section = &rest[length..];
    }
    Some(all)
}

fn parameters(section: &[u8]) -> Option<Vec<Parameter>> {
    let attributes = attributes(section)?;
    let parameter = |&(attribute, value): &(u8, &[u8])| {
        let (place, flags) = (word(value, 1)?, word(value, 2)?);
        let size = if attribute == PARAMETER[0] { flags >> 18 } else { flags & 0xffff };
        Some(Parameter { offset: place >> 16, size })
    };
    let listed = attributes.iter().filter(|(attribute, _)| PARAMETER.contains(attribute));
    let mut all: Vec<_> = listed.map(parameter).collect::<Option<_>>()?;
    all.sort_by_key(|parameter| parameter.offset);
    // The parameters' space is aligned to only 16 bytes, so a leading tensor map has padding before it.
    let padding = all.first().map_or(0, |first| first.offset);
    all.iter_mut().for_each(|parameter| parameter.offset -= padding);
    (attributes.iter().any(|(attribute, _)| *attribute == PARAMETER_BYTES) != all.is_empty()).then_some(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: [u8; 16] = [4, 0x17, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xf0, 0x21, 0];
    /// Its value holds what looks like the start of another.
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
