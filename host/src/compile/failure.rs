//! Whose fault a failed compilation is.
//!
//! | fault | meaning |
//! |---|---|
//! | `Input` | The compiler has rejected the source. |
//! | `OutOfMemory` | The machine has stopped this compilation. That says nothing about the source, and others may succeed. |
//! | `Environment` | Nothing can be compiled. |

use std::fmt::Display;

use super::pattern;
use crate::error::{Error, Fault};

/// The most lines of a compiler's output that are kept.
const MAX_LOG_LINES: usize = 60;

/// How GCC, Clang, their linkers, NVRTC and the C library say that the machine has stopped them.
const STOPPED: [&str; 11] = [
    "killed signal terminated",
    "terminated signal terminated",
    "execute command: killed",
    "execute command: terminated",
    "terminated with signal 9",
    "terminated with signal 15",
    "out of memory",
    "memory exhausted",
    "cannot allocate memory",
    "resource temporarily unavailable",
    "too many open files",
];
const DISK_FULL: [&str; 4] = ["no space left on device", "disk quota exceeded", "file size limit", "file too large"];

pub fn stopped(cause: impl Display) -> Error {
    Error::new(Fault::OutOfMemory, cause)
}

/// Decides from a compiler's log whether the source or the machine is at fault, and shortens the log.
pub fn classify(error: Error) -> Error {
    if error.fault != Fault::Input {
        return error;
    }
    // The same mistake has to give the same message each time.
    let temporary = pattern(r#"[^\s`'"]*/(kernmark-compiler|comgr)-[^\s:`'"]*"#);
    let log = temporary.replace_all(&error.message, "(a temporary file)");
    let lines: Vec<_> = log.trim().lines().collect();
    if let Some(line) = find_message(&lines, &DISK_FULL) {
        return Error::environment(format_args!("the compiler can't write: {line}; make room in $TMPDIR"));
    }
    if let Some(line) = find_message(&lines, &STOPPED) {
        return stopped(format_args!("the machine has stopped the compiler: {line}"));
    }
    Error::input(shorten(&lines))
}

/// The first of the compiler's own lines that contains one of the phrases.
fn find_message<'a>(lines: &[&'a str], phrases: &[&str]) -> Option<&'a str> {
    for line in lines {
        // Compilers indent the lines that they quote from the source.
        let is_quoted = line.starts_with(char::is_whitespace);
        let lowercase = line.to_lowercase();
        if !is_quoted && phrases.iter().any(|phrase| lowercase.contains(phrase)) {
            return Some(line);
        }
    }
    None
}

/// Repeats the first error in front of the log, and cuts the log off after [`MAX_LOG_LINES`].
fn shorten(lines: &[&str]) -> String {
    let mut kept = Vec::new();
    if let Some(first_error @ 1..) =
        lines.iter().position(|line| line.contains("error") || line.starts_with("ptxas fatal"))
    {
        kept.push(lines[first_error]);
    }
    kept.extend(lines.iter().take(MAX_LOG_LINES));
    if lines.len() > MAX_LOG_LINES {
        kept.push("...");
    }
    kept.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_compilers_own_words_blame_the_machine() {
        for (log, fault) in [
            ("c++: fatal error: Killed signal terminated program cc1plus\ncompilation terminated.", Fault::OutOfMemory),
            ("cc1plus: out of memory allocating 65536 bytes", Fault::OutOfMemory),
            ("k.cu:9:1: fatal error: error writing to /tmp/cc1.s: No space left on device", Fault::Environment),
            ("k.cu:3:9: error: expected ';'\n    3 |   puts(\"out of memory\")\n      |   ^", Fault::Input),
        ] {
            assert_eq!(classify(Error::input(log)).fault, fault, "{log}");
        }
    }
}
