//! The preprocessor's output, in which line markers say which file each part has come from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::tokens::{Token, tokens_in};

/// The name that `#line` gives to what kernmark adds after a source.
pub const ENTRIES: &str = "the entries of the kernel file";

#[derive(Default)]
pub struct Parts<'a> {
    /// The source, with the user's headers.
    pub own: Vec<Token<'a>>,
    pub entries: Vec<Token<'a>>,
}

/// Leaves out the system's headers, and those in the `stock` folders.
pub fn parts<'a>(text: &'a str, stock: &[PathBuf]) -> Parts<'a> {
    let mut parts = Parts::default();
    // A later marker also says "system" where a macro of the system's has been expanded, so the first one counts.
    let mut is_own = HashMap::new();
    let mut file = "";
    let mut start = 0;
    let mut end = 0;
    for line in text.split_inclusive('\n').chain(["# 1 \"\""]) {
        if let Some((name, flags)) = marker(line) {
            if file == ENTRIES {
                parts.entries.extend(tokens_in(text, start..end));
            } else if is_own.get(file) == Some(&true) {
                parts.own.extend(tokens_in(text, start..end));
            }
            let is_stock = || stock.iter().any(|folder| Path::new(name).starts_with(folder));
            is_own.entry(name).or_insert_with(|| !flags.contains('3') && !is_stock());
            file = name;
            start = end + line.len();
        }
        end += line.len();
    }
    parts
}

/// The file's name and the flags in a line such as `# 12 "kernel.cu" 1 3`.
fn marker(line: &str) -> Option<(&str, &str)> {
    let rest = line.strip_prefix("# ")?.trim_start_matches(|digit: char| digit.is_ascii_digit());
    rest.strip_prefix(" \"")?.rsplit_once('"')
}
