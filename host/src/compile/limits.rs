//! Recognises the errors that mean only that a variant exceeds a limit of the device. Such a variant is skipped.

use kernmark_report::units::bytes;

use super::pattern;
use crate::error::Error;

const STATIC_SHARED: &str = "static shared memory";
const LOCAL: &str = "local memory in each thread";
const CONSTANT: &str = "constant memory";
const PARAMETERS: &str = "parameters";

/// How ptxas, NVIDIA's front end, LLVM and GCC say that a kernel needs too much of something. Each message has the
/// bytes that are needed, and then the limit.
const SIZES: [(&str, &str); 8] = [
    (STATIC_SHARED, r"uses too much shared data \((\w+) bytes, (\w+) max\)"),
    (STATIC_SHARED, r"local memory \((\d+)\) exceeds limit \((\d+)\)"),
    (CONSTANT, r"uses too much (?:global )?constant data \((\w+) bytes, (\w+) max\)"),
    (PARAMETERS, r"uses too much parameter space \((\w+) bytes, (\w+) max\)"),
    (PARAMETERS, r"parameter space overflowed \((\d+) bytes required, max (\d+) bytes"),
    (LOCAL, r"uses too much local data \((\w+) bytes, (\w+) max\)"),
    (LOCAL, r"stack frame size \((\d+)\) exceeds limit \((\d+)\)"),
    (LOCAL, r"the frame size of (\d+) bytes is larger than (\d+) bytes"),
];
const REGISTERS: &str = concat!(
    r"(?:Insufficient registers \(|Register allocation failed|with max regcount of \d+ calls|ran out of registers|",
    r"\w+ registers \(\d+\) exceeds limit).*"
);
const ERROR: &str = r"(?i)\b(?:error|fatal)\s*(?:#\S+)?:";
/// These errors only sum up the others.
const SUMMARY: &str = "aborted due to errors|command failed";
/// What both vendors' runtimes say if a block needs too many registers.
const REFUSED_LAUNCH: &str = "too many resources requested for launch";

fn reason(resource: &str, needed: u64, limit: u64) -> String {
    format!("needs {} of {resource}; the limit is {}", bytes(needed), bytes(limit))
}

pub fn static_shared(needed: u64, limit: u64) -> String {
    reason(STATIC_SHARED, needed, limit)
}

pub fn local_memory(needed: u64, limit: u64) -> String {
    reason(LOCAL, needed, limit)
}

/// Whether a limit is why a launch has failed.
pub fn stopped_launch(error: &Error) -> bool {
    let is_static_shared = error.message.starts_with("needs ") && error.message.contains(STATIC_SHARED);
    is_static_shared || error.message.contains(REFUSED_LAUNCH)
}

/// Names the limit for which a compiler has refused a source, unless it has found a mistake too.
pub fn refusal(error: &Error) -> Option<String> {
    let is_error = pattern(ERROR);
    let is_summary = pattern(SUMMARY);
    // Compilers indent the lines that they quote from the source.
    let own_lines = error.message.lines().filter(|line| !line.starts_with(char::is_whitespace));
    let errors = own_lines.filter(|line| is_error.is_match(line) && !is_summary.is_match(line));
    errors.map(limit_in).collect::<Option<Vec<_>>>()?.into_iter().next()
}

fn limit_in(line: &str) -> Option<String> {
    if let Some(found) = pattern(REGISTERS).find(line) {
        return Some(format!("needs more registers than its launch bounds or the device allow\n{}", found.as_str()));
    }
    SIZES.iter().find_map(|(resource, message)| {
        let found = pattern(message).captures(line)?;
        Some(reason(resource, number(&found[1])?, number(&found[2])?))
    })
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_counts_only_if_there_is_no_mistake_beside_it() {
        let limit = "ptxas error   : File uses too much global constant data (0x13880 bytes, 0x10000 max)";
        let read = |rest: &str| refusal(&Error::input(format_args!("{limit}\n{rest}")));
        let reason = Some("needs 78.1 KiB of constant memory; the limit is 64.0 KiB".into());
        assert_eq!(read("ptxas fatal   : Ptx assembly aborted due to errors"), reason);
        assert_eq!(read("k.cu(2): warning #177-D: unused\n  puts(\"error: none\");"), reason);
        assert_eq!(read("ptxas k.ptx, line 9; error   : Unknown modifier '.f33'"), None);
        assert_eq!(refusal(&Error::input("undefined reference to `f'")), None);
    }
}
