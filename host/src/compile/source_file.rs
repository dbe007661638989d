//! A kernel's source.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::folders;
use crate::hash::{Key, digest};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    /// For the compiler's messages.
    pub name: String,
    pub text: Arc<str>,
    /// Where its headers are looked for, before kernmark's and the toolkit's.
    pub include: Vec<PathBuf>,
    /// A hash of the text.
    pub digest: Key,
    /// A hash of the text and the folders.
    pub key: Key,
    /// The digest of the dependencies that its binary has to have. With it, an edit during a run changes no binary.
    pub pinned: Option<Key>,
}

/// A source's text with the user's headers that it names.
pub struct Exported {
    pub digest: Key,
    /// By their canonical paths.
    pub headers: HashSet<PathBuf>,
}

impl SourceFile {
    pub fn new(name: &str, text: &str, include: Vec<PathBuf>) -> Self {
        let text_digest = digest(&text);
        let folders: Vec<_> = include.iter().map(|folder| folder.as_os_str()).collect();
        let key = digest(&(text_digest, folders));
        Self { name: name.into(), text: text.into(), include, digest: text_digest, key, pinned: None }
    }

    pub fn read(path: &Path, preamble: &str, include: &[PathBuf]) -> Result<Self> {
        let folders = path.parent().map(Path::to_owned).into_iter().chain(include.iter().cloned());
        Ok(Self::new(&path.to_string_lossy(), &(preamble.to_owned() + &kernmark_text::read(path)?), folders.collect()))
    }

    /// The text, followed by each header of the user's and of kernmark's that it names, under whatever condition.
    pub fn with_headers(&self) -> String {
        let stock = folders::stock()
            .into_iter()
            .flat_map(|stock| ["include", "include/cpu", "include/amd"].map(|inner| stock.join(inner)));
        self.with_headers_in(&self.include.iter().cloned().chain(stock).collect::<Vec<_>>()).0
    }

    /// What an export would hold of the user's now.
    pub fn exported(&self) -> Exported {
        let (text, headers) = self.with_headers_in(&self.include);
        Exported { digest: digest(&text), headers }
    }

    /// Of the source's file and its headers, the one that the fewest may read.
    pub fn most_private_file(&self) -> PathBuf {
        let readers = |file: &PathBuf| file.metadata().map_or(u32::MAX, |about| about.mode() & 0o044);
        self.exported().headers.into_iter().chain([self.name.as_str().into()]).min_by_key(readers).unwrap_or_default()
    }

    fn with_headers_in(&self, folders: &[PathBuf]) -> (String, HashSet<PathBuf>) {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*#\s*include\s*["<]([^">]+)"#));
        let mut all = String::new();
        let mut seen = HashSet::new();
        let mut pending = vec![(format!("#include \"kernmark.h\"\n{}", self.text), None::<PathBuf>)];
        while let Some((text, beside)) = pending.pop() {
            for found in text.lines().filter(|line| line.contains("include")).filter_map(|line| INCLUDE.captures(line))
            {
                // Every match counts, since compilers differ in which they take.
                for file in beside.iter().chain(folders).filter_map(|folder| folder.join(&found[1]).canonicalize().ok())
                {
                    if seen.insert(file.clone())
                        && let Ok(header) = kernmark_text::read(&file)
                    {
                        pending.push((header, file.parent().map(Path::to_owned)));
                    }
                }
            }
            all += &text;
        }
        (all, seen)
    }
}

/// The names that follow `#include`, `__has_include` and their like.
pub fn header_names(text: &str) -> impl Iterator<Item = &str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"include(?:_next)?\s*\(?\s*["<]([^">]+)"#));
    let lines = text.lines().filter(|line| line.contains("include"));
    lines.flat_map(|line| NAME.captures_iter(line)).filter_map(|found| Some(found.get(1)?.as_str()))
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
