//! What NVRTC and hiprtc are given in place of the standard library.
//!
//! A source gets it only if it doesn't compile without. So it costs other sources no time, and can't clash with their
//! own definitions or hide a header that the compiler does find.

use std::fs;

use tempfile::TempDir;

use crate::error::Result;

/// `kernmark_standard.h` has all that a kernel can use of these, so they are empty.
const HEADERS: &str = "\
    assert.h ctype.h errno.h float.h inttypes.h limits.h malloc.h math.h memory.h omp.h stdarg.h stdbool.h stddef.h \
    stdint.h stdio.h stdlib.h string.h sys/time.h sys/types.h time.h unistd.h \
    cassert cctype cerrno cfloat cinttypes climits cmath cstdarg cstddef cstdint cstdio cstdlib cstring ctime \
    algorithm array chrono exception fstream functional iomanip iostream iterator limits map memory numeric optional \
    ostream random set sstream stdexcept string string_view thread tuple type_traits unordered_map utility vector";

/// The compilers' words for a missing name, overload or header. hiprtc finds the system's headers, and fails inside them.
#[rustfmt::skip]
const SYMPTOMS: [&str; 10] = [
    "is undefined", "has no member", "open source file", "more than one instance of overloaded function",
    "undeclared identifier", "unknown type name", "in namespace 'std'", "file not found", "In file included from",
    "hip_bfloat16",
];

pub const PROLOGUE: &str = "#include \"rtc/kernmark_standard.h\"\n";

/// Whether the standard library may be what a failed compilation has lacked.
pub fn may_help(log: &str) -> bool {
    SYMPTOMS.iter().any(|symptom| log.contains(symptom))
}

/// Writes the empty headers into a new folder.
pub fn empty_headers() -> Result<TempDir> {
    let folder = TempDir::new()?;
    fs::create_dir(folder.path().join("sys"))?;
    for name in HEADERS.split_whitespace() {
        fs::write(folder.path().join(name), "")?;
    }
    Ok(folder)
}
