//! A unit as one file, which compiles with the compiler's own headers alone.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::Unit;
use super::source_file::pattern;
use crate::error::{Result, bail_input};
use crate::hash::{digest, hex};

const MAX_BYTES: usize = 64 << 20;

/// A directive with the word or the header's name that follows it; or else what may hide one.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?ms)^[ \t]*#[ \t]*(\w+)[ \t]*("[^"\n]*"|<[^>\n]*>|\w*)|"(?:\\.|[^"\\\n])*"|'"'|//[^\n]*|/\*.*?\*/"#)
});

/// Its macros and its source, with each header of the user's and of kernmark's in place of its `#include`.
pub fn standalone(unit: &Unit) -> Result<String> {
    let folders = [unit.source.include.clone(), unit.target.stock_headers()?].concat();
    let mut merger = Merger { folders, text: String::new(), open: Vec::new(), branches: vec![HashSet::new()] };
    let launcher = if unit.native { "#include \"kernmark_native.h\"\n" } else { "" };
    merger.add(
        &format!("#define {} 1\n{}{launcher}\n{}\n", unit.target.marker(), unit.prelude(), unit.source.text),
        None,
    )?;
    Ok(merger.text)
}

/// What the compiler reads, with each of the user's headers in place of its `#include`.
pub fn with_own_headers(unit: &Unit) -> Result<String> {
    let folders = unit.source.include.clone();
    let mut merger = Merger { folders, text: String::new(), open: Vec::new(), branches: vec![HashSet::new()] };
    merger.add(&unit.text(), None)?;
    Ok(merger.text)
}

struct Merger {
    folders: Vec<PathBuf>,
    text: String,
    /// The headers that are being added, from the outermost in.
    open: Vec<PathBuf>,
    /// For the file and for each `#if` that is open in it, the guarded headers that the branch at hand holds. Which
    /// branches the compiler takes is unknown, so a header is added again unless it has surely been read.
    branches: Vec<HashSet<PathBuf>>,
}

impl Merger {
    fn add(&mut self, text: &str, beside: Option<&Path>) -> Result<()> {
        let mut copied = 0;
        for token in TOKEN.captures_iter(text) {
            let (Some(directive), Some(operand)) = (token.get(1), token.get(2)) else { continue };
            let mut replace = |merged: &mut String| {
                *merged += &text[copied..operand.end() - token[0].len()];
                copied = operand.end();
            };
            match (directive.as_str(), operand.as_str()) {
                ("if" | "ifdef" | "ifndef", _) => self.branches.push(HashSet::new()),
                ("else" | "elif" | "elifdef" | "elifndef", _) => self.branch().clear(),
                ("endif", _) if self.branches.len() > 1 => drop(self.branches.pop()),
                ("pragma", "once") => replace(&mut self.text),
                ("include", quoted) if quoted.starts_with(['"', '<']) => {
                    let (name, beside) = (&quoted[1..quoted.len() - 1], beside.filter(|_| quoted.starts_with('"')));
                    let folders = beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path));
                    if let Some(file) = folders.map(|folder| folder.join(name)).find(|file| file.is_file()) {
                        replace(&mut self.text);
                        self.add_header(&file)?;
                    }
                }
                ("include", name) => {
                    bail_input!("`#include {name}` is computed, so its header is unknown; name the file")
                }
                _ => {}
            }
        }
        self.text += &text[copied..];
        Ok(())
    }

    fn branch(&mut self) -> &mut HashSet<PathBuf> {
        self.branches.last_mut().expect("the file's own is never removed")
    }

    fn add_header(&mut self, file: &Path) -> Result<()> {
        let path = file.canonicalize()?;
        if self.open.contains(&path) || self.branches.iter().any(|branch| branch.contains(&path)) {
            return Ok(());
        }
        if self.text.len() > MAX_BYTES {
            bail_input!("with its headers the source has over {} MiB; take it with `run --keep`", MAX_BYTES >> 20);
        }
        let text = kernmark_text::read(&path)?;
        let says_once = TOKEN.captures_iter(&text).any(|token| token[0].split_whitespace().eq(["#pragma", "once"]));
        let _ = writeln!(self.text, "// From {:?}:", file.file_name().unwrap_or_default().to_string_lossy());
        if says_once {
            let _ = writeln!(self.text, "#ifndef KM_ONCE_{0}\n#define KM_ONCE_{0}", hex(&digest(&text)));
        }
        self.open.push(path.clone());
        self.add(&text, file.parent())?;
        self.open.pop();
        self.text += if says_once { "\n#endif\n" } else { "\n" };
        if says_once || has_guard(&text) {
            self.branch().insert(path);
        }
        Ok(())
    }
}

/// Whether its first directives are `#ifndef NAME` and `#define NAME`, and its last one is the `#endif` of those.
fn has_guard(text: &str) -> bool {
    let mut directives =
        TOKEN.captures_iter(text).filter_map(|token| Some((token.get(1)?.as_str(), token.get(2)?.as_str())));
    let (Some(("ifndef", tested)), Some(("define", defined))) = (directives.next(), directives.next()) else {
        return false;
    };
    let mut depth = 1;
    let is_inside = |(directive, _): (&str, &str)| {
        let is_inside = depth > 1 || (depth == 1 && !directive.starts_with("el"));
        depth += i32::from(directive.starts_with("if")) - i32::from(directive == "endif");
        is_inside
    };
    tested == defined && directives.all(is_inside)
}
