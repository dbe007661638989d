//! A unit as one file, which compiles with the compiler's own headers alone.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::Unit;
use super::pattern;
use crate::error::{Result, bail_input};
use crate::hash::{digest, hex};

const MAX_BYTES: usize = 64 << 20;

/// Matches a directive with the word or the header's name that follows it. It also matches the literals and comments
/// in which text may look like a directive.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?ms)^[ \t]*#[ \t]*(\w+)[ \t]*("[^"\n]*"|<[^>\n]*>|\w*)|"(?:\\.|[^"\\\n])*"|'"'|//[^\n]*|/\*.*?\*/"#)
});

/// A unit's macros and source, with each header of the user's and of kernmark's in place of its `#include`.
pub fn standalone(unit: &Unit) -> Result<String> {
    let launcher = if unit.native { "#include \"kernmark_native.h\"\n" } else { "" };
    let macros = unit.macros.before(&unit.defines);
    let source = unit.macros.around(&unit.defines, &unit.source.text);
    let marker = unit.target.marker();
    let text = format!("#define {marker} 1\n#include \"kernmark.h\"\n{macros}{launcher}\n{source}\n");
    inline_headers(&text, [unit.source.include.clone(), unit.target.stock_headers()?].concat())
}

/// The text that the compiler reads, with each of the user's headers in place of its `#include`.
pub fn with_own_headers(unit: &Unit) -> Result<String> {
    inline_headers(&unit.text(), unit.source.include.clone())
}

fn inline_headers(text: &str, folders: Vec<PathBuf>) -> Result<String> {
    let mut merger = Merger { folders, text: String::new(), open: Vec::new(), branches: vec![HashSet::new()] };
    merger.add(text, None)?;
    Ok(merger.text)
}

struct Directive<'a> {
    name: &'a str,
    /// The word or the quoted name that follows.
    operand: &'a str,
    /// From the start of the line to the end of the operand.
    range: Range<usize>,
}

fn directives(text: &str) -> impl Iterator<Item = Directive<'_>> {
    TOKEN.captures_iter(text).filter_map(|token| {
        Some(Directive { name: token.get(1)?.as_str(), operand: token.get(2)?.as_str(), range: token.get(0)?.range() })
    })
}

struct Merger {
    folders: Vec<PathBuf>,
    text: String,
    /// The headers that are being added, from the outermost in.
    open: Vec<PathBuf>,
    /// For the file and for each `#if` that is open in it, the guarded headers that the current branch holds. Which
    /// branches the compiler takes is unknown, so a header is added again unless it has surely been read.
    branches: Vec<HashSet<PathBuf>>,
}

impl Merger {
    /// Adds a text with its headers. `own_folder` is the folder of the text's file.
    fn add(&mut self, text: &str, own_folder: Option<&Path>) -> Result<()> {
        let mut copied = 0;
        for Directive { name, operand, range } in directives(text) {
            match name {
                "if" | "ifdef" | "ifndef" => self.branches.push(HashSet::new()),
                "else" | "elif" | "elifdef" | "elifndef" => self.branch().clear(),
                "endif" if self.branches.len() > 1 => {
                    self.branches.pop();
                }
                "pragma" if operand == "once" => {
                    self.text += &text[copied..range.start];
                    copied = range.end;
                }
                "include" => {
                    if let Some(file) = self.find_header(operand, own_folder)? {
                        self.text += &text[copied..range.start];
                        copied = range.end;
                        self.add_header(&file)?;
                    }
                }
                _ => {}
            }
        }
        self.text += &text[copied..];
        Ok(())
    }

    /// Finds the file for the operand of an `#include`. Returns `None` for a header of the compiler's own.
    fn find_header(&self, operand: &str, own_folder: Option<&Path>) -> Result<Option<PathBuf>> {
        if !operand.starts_with(['"', '<']) {
            bail_input!("`#include {operand}` is computed, so its header is unknown; name the file");
        }
        let name = &operand[1..operand.len() - 1];
        let own_folder = own_folder.filter(|_| operand.starts_with('"'));
        let folders = own_folder.into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        Ok(folders.map(|folder| folder.join(name)).find(|file| file.is_file()))
    }

    fn branch(&mut self) -> &mut HashSet<PathBuf> {
        self.branches.last_mut().expect("the file's own branch is never removed")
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
        let has_pragma_once =
            TOKEN.captures_iter(&text).any(|token| token[0].split_whitespace().eq(["#pragma", "once"]));
        let _ = writeln!(self.text, "// From {:?}:", file.file_name().unwrap_or_default().to_string_lossy());
        if has_pragma_once {
            let _ = writeln!(self.text, "#ifndef KM_ONCE_{0}\n#define KM_ONCE_{0}", hex(&digest(&text)));
        }
        self.open.push(path.clone());
        self.add(&text, file.parent())?;
        self.open.pop();
        self.text += if has_pragma_once { "\n#endif\n" } else { "\n" };
        if has_pragma_once || has_guard(&text) {
            self.branch().insert(path);
        }
        Ok(())
    }
}

/// Whether a header's first directives are `#ifndef NAME` and `#define NAME`, and its last is their `#endif`.
fn has_guard(text: &str) -> bool {
    let mut directives = directives(text);
    let Some(Directive { name: "ifndef", operand: tested, .. }) = directives.next() else { return false };
    let Some(Directive { name: "define", operand: defined, .. }) = directives.next() else { return false };
    let mut depth = 1;
    for Directive { name, .. } in directives {
        let is_outside_guard = depth == 0 || (depth == 1 && name.starts_with("el"));
        if is_outside_guard {
            return false;
        }
        if name.starts_with("if") {
            depth += 1;
        } else if name == "endif" {
            depth -= 1;
        }
    }
    tested == defined
}
