//! A kernel's source, and the headers that it depends on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::{Key, digest};
use crate::error::Result;
use crate::folders;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// For the compiler's messages.
    pub name: String,
    pub text: Arc<str>,
    /// Where its headers are looked for, before kernmark's and the toolkit's.
    pub include: Vec<PathBuf>,
    /// Of the text and of every header of the user's and of kernmark's. The toolkit's go with the compiler's version.
    pub digest: Key,
    /// Makes the digest unique where the headers can't be known.
    salt: u64,
}

impl Source {
    pub fn new(name: &str, text: &str, include: Vec<PathBuf>) -> Self {
        let mut source = Self { name: name.into(), text: text.into(), include, digest: Key::default(), salt: 0 };
        static COMPUTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*#[ \t]*include[ \t]+\w"));
        if source.with_headers().lines().any(|line| line.contains("include") && COMPUTED.is_match(line)) {
            source.salt = fastrand::u64(..);
        }
        source.digest = source.current_digest();
        source
    }

    pub fn read(path: &Path, preamble: &str, include: &[PathBuf]) -> Result<Self> {
        let folders = path.parent().map(Path::to_owned).into_iter().chain(include.iter().cloned());
        Ok(Self::new(&path.to_string_lossy(), &(preamble.to_owned() + &kernmark_text::read(path)?), folders.collect()))
    }

    /// Whether its headers are still as they were when it was read.
    pub fn is_current(&self) -> bool {
        self.current_digest() == self.digest
    }

    fn current_digest(&self) -> Key {
        digest(&(self.with_headers(), self.salt))
    }

    /// The text, followed by every header that it may include, under whatever condition.
    pub fn with_headers(&self) -> String {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*#\s*include\s*["<]([^">]+)"#));
        let stock = folders::stock()
            .into_iter()
            .flat_map(|stock| ["include", "include/cpu", "include/amd"].map(|inner| stock.join(inner)));
        let folders: Vec<_> = self.include.iter().cloned().chain(stock).collect();
        let (mut all, mut seen) = (String::new(), HashSet::new());
        let mut pending = vec![(format!("#include \"kernmark.h\"\n{}", self.text), None::<PathBuf>)];
        while let Some((text, beside)) = pending.pop() {
            for found in text.lines().filter(|line| line.contains("include")).filter_map(|line| INCLUDE.captures(line))
            {
                // Every match counts, since compilers differ in which they take.
                for file in
                    beside.iter().chain(&folders).filter_map(|folder| folder.join(&found[1]).canonicalize().ok())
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
        all
    }
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
