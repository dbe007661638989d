//! Whose fault a failed compilation is.
//!
//! | fault | meaning |
//! |---|---|
//! | `Input` | It is the compiler's verdict on the source. |
//! | `OutOfMemory` | The machine has stopped this compilation. That says nothing about the source, and others may succeed. |
//! | `Environment` | Nothing can be compiled. |

use std::fmt::Display;

use super::source_file::pattern;
use crate::error::{Error, Fault};

/// The most lines of a compiler's output that are kept.
const MAX_LOG_LINES: usize = 60;

/// In the words of GCC, Clang, their linkers, NVRTC and the C library.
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

/// Takes a compiler's log for a verdict unless it blames the machine. Puts its first error in front, and bounds it.
pub fn classify(error: Error) -> Error {
    if error.fault != Fault::Input {
        return error;
    }
    // The same mistake has to give the same words each time.
    let temporary = pattern(r#"[^\s`'"]*/(kernmark-compiler|comgr)-[^\s:`'"]*"#);
    let log = temporary.replace_all(&error.message, "(a temporary file)");
    let lines: Vec<_> = log.trim().lines().collect();
    // Compilers indent the lines that they quote from the source.
    let own_lines = || lines.iter().filter(|line| !line.starts_with(char::is_whitespace));
    let saying = |phrases: &[&str]| own_lines().find(|line| phrases.iter().any(|it| line.to_lowercase().contains(it)));
    if let Some(line) = saying(&DISK_FULL) {
        return Error::environment(format_args!("the compiler can't write: {line}; make room in $TMPDIR"));
    }
    if let Some(line) = saying(&STOPPED) {
        return stopped(format_args!("the machine has stopped the compiler: {line}"));
    }
    let headline =
        lines.iter().position(|line| line.contains("error")).filter(|&index| index > 0).map(|index| lines[index]);
    let cut = (lines.len() > MAX_LOG_LINES).then_some("...");
    let kept: Vec<_> = headline.into_iter().chain(lines.iter().copied().take(MAX_LOG_LINES)).chain(cut).collect();
    Error::input(kept.join("\n"))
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
