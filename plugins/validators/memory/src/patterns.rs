//! The bits with which memory is poisoned. Each pattern repeats one element over 8 bytes.

use kernmark_inspect::{huge, stale};
use kernmark_plugin_api::{DataType, Value};

/// Bytes that are NaN in every floating-point type but the FNUZ ones, in which they are the lowest number.
pub const WORKSPACE_BYTE: u8 = 0xff;
/// Bytes that are a huge number in every type.
pub const HUGE_BYTE: u8 = 0x77;

/// The payload of an unwritten element, cut to the type's width. No guard has it, and no arithmetic makes it.
const UNWRITTEN_PAYLOAD: u64 = 0x2_5a5a_5a5a_5a6b;
/// Guards' payloads count up from 1, and stay below the unwritten one even in the 6 bits that `bf16` has for it.
const GUARD_PAYLOADS: u64 = 40;

fn repeat(element: u64, bytes: u64) -> u64 {
    (0..8 / bytes).fold(0, |pattern, index| pattern | element << (index * bytes * 8))
}

/// A byte that isn't zero, and differs for 128 numbers in a row.
fn odd_byte(number: u64) -> u64 {
    repeat((0x5b + 2 * number) % 256, 1)
}

/// The sign bit of a floating-point type.
pub fn signs(data_type: DataType) -> u64 {
    repeat(1 << (data_type.bytes() * 8 - 1), data_type.bytes())
}

/// What `has_nan` of `memory.cu` adds to magnitudes.
pub fn carries(data_type: DataType) -> u64 {
    match data_type {
        _ if data_type.is_fnuz() => !signs(data_type),
        DataType::E4M3 => repeat(1, 1),
        _ => fractions(data_type),
    }
}

/// The fraction bits of a floating-point type.
fn fractions(data_type: DataType) -> u64 {
    repeat(quiet_bit(data_type) * 2 - 1, data_type.bytes())
}

fn quiet_bit(data_type: DataType) -> u64 {
    (0.25 / data_type.unit_roundoff()) as u64
}

/// A NaN with this fraction, if the type has a choice.
fn nan(data_type: DataType, fraction: u64) -> u64 {
    match data_type {
        _ if data_type.is_fnuz() => signs(data_type),
        _ if data_type.is_float8() => !signs(data_type),
        _ => !(signs(data_type) | fractions(data_type)) | repeat(fraction, data_type.bytes()),
    }
}

/// What an output holds before a launch.
///
/// A signalling NaN doesn't survive arithmetic, which tells an element that was added to from one that was left alone.
/// No integer is safe from being the right answer, so that one changes from launch to launch.
pub fn unwritten(data_type: DataType, launch: u64) -> u64 {
    if data_type.is_float() { nan(data_type, UNWRITTEN_PAYLOAD % quiet_bit(data_type)) } else { odd_byte(launch) }
}

/// What lies around an operand. Each has its own, so that copying one band to another shows.
///
/// Around an input the NaN is quiet, since CPUs and GPUs disagree on the maximum of a signalling one. Around an 8-bit
/// output it is no NaN, since a stray write of what was read outside an input would be the very same one.
pub fn guard(data_type: DataType, operand: usize, is_input: bool) -> u64 {
    if !data_type.is_float() || (data_type.is_float8() && !is_input) {
        return odd_byte(operand as u64 + 1);
    }
    let quiet = if is_input { quiet_bit(data_type) } else { 0 };
    nan(data_type, quiet | (1 + operand as u64 % GUARD_PAYLOADS))
}

/// What lies around a floating-point input in a timed batch.
pub fn huge_guard(data_type: DataType, negative: bool) -> Option<u64> {
    number(data_type, data_type.is_float().then(|| huge(data_type))?, negative)
}

/// What an output holds before a launch that has to meet a finite number there. An integer is near an end of its range.
pub fn huge_unwritten(data_type: DataType, negative: bool) -> Option<u64> {
    let is_unsigned = data_type.range().0 == 0.0;
    number(data_type, if is_unsigned && negative { 0.0 } else { stale(data_type) }, negative)
}

fn number(data_type: DataType, magnitude: f64, negative: bool) -> Option<u64> {
    let bytes = data_type.encode(&Value::Float(if negative { -magnitude } else { magnitude }))?;
    Some(u64::from_le_bytes(std::array::from_fn(|index| bytes[index % bytes.len()])))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const FLOATS: [DataType; 4] = [DataType::F64, DataType::F32, DataType::F16, DataType::BF16];

    const FLOAT8S: [DataType; 4] = [DataType::E4M3, DataType::E5M2, DataType::E4M3FNUZ, DataType::E5M2FNUZ];

    fn numbers(data_type: DataType, pattern: u64) -> Vec<f64> {
        let number = |bytes| data_type.decode(bytes).unwrap().as_f64().unwrap();
        pattern.to_le_bytes().chunks(data_type.bytes() as usize).map(number).collect()
    }

    #[test]
    fn poison_and_guards_are_distinct_nans() {
        for data_type in FLOATS {
            let guards = (0..40).flat_map(|operand| [false, true].map(|input| guard(data_type, operand, input)));
            let patterns: HashSet<_> = guards.chain([unwritten(data_type, 0), u64::MAX]).collect();
            assert_eq!(patterns.len(), 82, "{data_type}");
            assert!(patterns.iter().flat_map(|&pattern| numbers(data_type, pattern)).all(f64::is_nan), "{data_type}");
        }
    }

    #[test]
    fn an_8_bit_float_has_nan_as_poison_and_around_inputs_only() {
        for data_type in FLOAT8S {
            let patterns = [unwritten(data_type, 0), guard(data_type, 0, true), guard(data_type, 3, false)];
            assert_eq!(patterns.map(|pattern| numbers(data_type, pattern)[7].is_nan()), [true, true, false]);
        }
    }

    #[test]
    fn an_unwritten_float_is_signalling() {
        assert_eq!(unwritten(DataType::F32, 0) & 0x7fc0_0000, 0x7f80_0000);
        assert_eq!(unwritten(DataType::BF16, 0) & 0x7fc0, 0x7f80);
    }

    #[test]
    fn an_unwritten_integer_changes_and_is_never_zero() {
        let patterns: HashSet<_> = (0..128).map(|launch| unwritten(DataType::I8, launch) as u8).collect();
        assert!(patterns.len() == 128 && !patterns.contains(&0));
    }

    #[test]
    fn a_huge_guard_is_finite_and_near_the_limit() {
        for data_type in FLOATS.into_iter().chain(FLOAT8S) {
            let lowest = data_type.range().0;
            let numbers = numbers(data_type, huge_guard(data_type, true).unwrap());
            assert!(numbers.iter().all(|number| (lowest..lowest / 2.0).contains(number)), "{data_type}");
        }
    }
}
