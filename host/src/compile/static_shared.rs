//! Recognises a kernel with too much static shared memory. Such a variant is skipped on every device.

use kernmark_report::units::bytes;

use super::pattern;
use crate::error::Error;

pub fn reason(needed: u64, limit: u64) -> String {
    format!("needs {} of static shared memory; the limit is {}", bytes(needed), bytes(limit))
}

pub fn is_reason(error: &Error) -> bool {
    error.message.starts_with("needs ") && error.message.contains(" of static shared memory; the limit is ")
}

/// Returns the [`reason`], if that is why a GPU's compiler has refused a source.
pub fn refusal(error: &Error) -> Option<String> {
    const NVRTC: &str = r"uses too much shared data \(0x(\w+) bytes, 0x(\w+) max\)";
    const HIPRTC: &str = r"local memory \((\d+)\) exceeds limit \((\d+)\)";
    parse(&error.message, NVRTC, 16).or_else(|| parse(&error.message, HIPRTC, 10))
}

fn parse(log: &str, message: &str, radix: u32) -> Option<String> {
    let found = pattern(message).captures(log)?;
    let needed = u64::from_str_radix(&found[1], radix).ok()?;
    let limit = u64::from_str_radix(&found[2], radix).ok()?;
    Some(reason(needed, limit))
}
