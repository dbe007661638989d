//! A kernel's source, and the headers that it names.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::pattern;
use crate::error::Result;
use crate::folders;
use crate::hash::{Key, digest};

const FIRST_LINE: &str = "#include \"kernmark.h\"\n";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    /// The name in the compiler's messages.
    pub name: String,
    pub text: Arc<str>,
    /// The folders in which headers are looked for, before kernmark's and the toolkit's.
    pub include: Vec<PathBuf>,
    /// A hash of the text.
    pub digest: Key,
    /// A hash of the text and the folders.
    pub key: Key,
    /// The digest of the dependencies that the binary must have, so that an edit during a run changes no binary.
    pub pinned: Option<Key>,
}

/// A source's text with the user's headers that it names.
pub struct Exported {
    pub digest: Key,
    /// The canonical paths of the headers.
    headers: HashSet<PathBuf>,
}

impl Exported {
    pub fn contains(&self, header: &Path) -> bool {
        header.canonicalize().is_ok_and(|path| self.headers.contains(&path))
    }
}

/// A text, followed by the headers that it names.
struct WithHeaders {
    text: String,
    headers: HashSet<PathBuf>,
}

impl SourceFile {
    pub fn new(name: &str, text: &str, include: Vec<PathBuf>) -> Self {
        let text_digest = digest(&text);
        let folders: Vec<_> = include.iter().map(|folder| folder.as_os_str()).collect();
        let key = digest(&(text_digest, folders));
        Self { name: name.into(), text: text.into(), include, digest: text_digest, key, pinned: None }
    }

    /// Reads a file, and puts the `preamble` before its text. The file's own folder is searched before `include`.
    pub fn read(path: &Path, preamble: &str, include: &[PathBuf]) -> Result<Self> {
        let text = preamble.to_owned() + &kernmark_text::read(path)?;
        let folders = path.parent().map(Path::to_owned).into_iter().chain(include.iter().cloned());
        Ok(Self::new(&path.to_string_lossy(), &text, folders.collect()))
    }

    /// The text, followed by each header of the user's and of kernmark's that it names, under whatever condition.
    pub fn with_headers(&self) -> String {
        self.with_headers_and_stock(&folders::stock().map(|stock| stock.join("include")).unwrap_or_default())
    }

    /// Like [`Self::with_headers`], with kernmark's headers taken from this folder.
    pub fn with_headers_and_stock(&self, stock: &Path) -> String {
        let stock_folders = ["", "cpu", "amd"].map(|inner| stock.join(inner));
        self.with_headers_in(&[&self.include[..], &stock_folders].concat()).text
    }

    /// The text of each of the user's headers that the source names.
    pub fn own_headers(&self) -> String {
        self.with_headers_in(&self.include).text.split_off(FIRST_LINE.len() + self.text.len())
    }

    /// The user's part of what an export would hold now.
    pub fn exported(&self) -> Exported {
        let WithHeaders { text, headers } = self.with_headers_in(&self.include);
        Exported { digest: digest(&text), headers }
    }

    /// Among the source's file and its headers, the file that the fewest users may read.
    pub fn most_private_file(&self) -> PathBuf {
        let files = self.exported().headers.into_iter().chain([self.name.as_str().into()]);
        files.min_by_key(|file| read_permissions(file)).unwrap_or_default()
    }

    fn with_headers_in(&self, folders: &[PathBuf]) -> WithHeaders {
        let mut all = WithHeaders { text: String::new(), headers: HashSet::new() };
        // Each text that is still to be scanned, with its own folder.
        let mut pending = vec![(format!("{FIRST_LINE}{}", self.text), None::<PathBuf>)];
        while let Some((text, own_folder)) = pending.pop() {
            for name in included_names(&text) {
                // Every match counts, since compilers differ in which they take.
                for folder in own_folder.iter().chain(folders) {
                    if let Ok(file) = folder.join(name).canonicalize()
                        && all.headers.insert(file.clone())
                        && let Ok(header) = kernmark_text::read(&file)
                    {
                        pending.push((header, file.parent().map(Path::to_owned)));
                    }
                }
            }
            all.text += &text;
        }
        all
    }
}

/// The permission bits that let the group and others read a file.
fn read_permissions(file: &Path) -> u32 {
    file.metadata().map_or(u32::MAX, |metadata| metadata.mode() & 0o044)
}

/// The names in the `#include` directives.
fn included_names(text: &str) -> impl Iterator<Item = &str> {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*#\s*include\s*["<]([^">]+)"#));
    let lines = text.lines().filter(|line| line.contains("include"));
    lines.filter_map(|line| Some(INCLUDE.captures(line)?.get(1)?.as_str()))
}

/// The names that follow `#include`, `__has_include` and their like.
pub fn header_names(text: &str) -> impl Iterator<Item = &str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"include(?:_next)?\s*\(?\s*["<]([^">]+)"#));
    let lines = text.lines().filter(|line| line.contains("include"));
    lines.flat_map(|line| NAME.captures_iter(line)).filter_map(|found| Some(found.get(1)?.as_str()))
}
