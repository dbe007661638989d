//! Static shared memory over the limit, for which a variant is skipped on every device.

use regex_lite::Regex;

use crate::error::{Error, bytes};

pub fn reason(needed: u64, limit: u64) -> String {
    format!("needs {} of static shared memory; the limit is {}", bytes(needed), bytes(limit))
}

/// The reason, if that is why a GPU's compiler has refused a source.
pub fn refusal(error: &Error) -> Option<String> {
    let nvrtc = (r"uses too much shared data \(0x(\w+) bytes, 0x(\w+) max\)", 16);
    let hiprtc = (r"local memory \((\d+)\) exceeds limit \((\d+)\)", 10);
    [nvrtc, hiprtc].into_iter().find_map(|(pattern, radix)| {
        let found = Regex::new(pattern).expect("a valid pattern").captures(&error.message)?;
        let number = |index: usize| u64::from_str_radix(&found[index], radix).ok();
        Some(reason(number(1)?, number(2)?))
    })
}
