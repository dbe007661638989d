//! Prebuilt binaries whose parameters can't be read, so that `args` can't be checked against them.

use std::collections::BTreeSet;
use std::sync::Mutex;

/// Warns that an entry's parameters can't be read. Each entry gets one warning.
pub fn warn(entry: &str, remedy: &str) {
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if WARNED.lock().is_ok_and(|mut warned| warned.insert(entry.into())) {
        let problem = "the binary doesn't tell this kernel's parameters, so `args` isn't checked against them";
        crate::error::print_diagnostic("warning", format_args!("{entry}: {problem}; {remedy}"));
    }
}
