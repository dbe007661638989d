//! A kernel's compiler options. Those that name headers are taken out, since the compile cache has to know of them.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::table::convert;
use crate::error::{Error, Result, bail_input};

/// The flags that name a folder of headers, and those that name a header, as GCC and NVRTC spell them.
const FOLDER_FLAGS: [&str; 5] = ["-I", "-isystem", "-iquote", "-idirafter", "--include-path"];
const HEADER_FLAGS: [&str; 3] = ["-include", "--include", "--pre-include"];
const LINKED_ENDINGS: [&str; 3] = [".o", ".a", ".so"];

/// The `options` key: one list for all back ends, or a table with a list for each.
#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Options(Vec<OptionList>);

struct OptionList {
    /// `None` if the list is for all back ends.
    backend: Option<String>,
    words: Vec<String>,
}

/// What the options say about headers.
#[derive(Default)]
pub struct Headers {
    /// The folders to search.
    pub folders: Vec<PathBuf>,
    /// Lines to put before the source, which include the headers that have to come first.
    pub preamble: String,
}

impl TryFrom<toml::Value> for Options {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        let toml::Value::Table(by_backend) = value else {
            return Ok(Self(vec![OptionList { backend: None, words: convert(value)? }]));
        };
        let mut lists = Vec::new();
        for (backend, words) in by_backend {
            if !matches!(backend.as_str(), "cpu" | "cuda" | "hip") {
                bail_input!("`{backend}` is no back end; use cpu, cuda or hip");
            }
            lists.push(OptionList { backend: Some(backend), words: convert(words)? });
        }
        Ok(Self(lists))
    }
}

impl Options {
    /// Removes the options about headers, and returns what they say. `folder` is the kernel file's.
    ///
    /// A further source counts as a header if it is CUDA or if there is host code, so that it is rewritten and tracked too.
    pub fn take_headers(&mut self, folder: &Path, has_host_code: bool) -> Headers {
        let endings: &[_] = if has_host_code { &[".cu", ".cpp", ".cc", ".c"] } else { &[".cu"] };
        let is_source =
            |word: &mut String| !word.starts_with('-') && endings.iter().any(|ending| word.ends_with(ending));
        let mut headers = Headers::default();
        for list in &mut self.0 {
            headers.folders.extend(list.take_values(&FOLDER_FLAGS));
            let condition = match &list.backend {
                Some(backend) => format!("KERNMARK_{}", backend.to_uppercase()),
                None => "1".into(),
            };
            let mut files = list.take_values(&HEADER_FLAGS);
            files.extend(list.words.extract_if(.., is_source).map(PathBuf::from));
            for header in files {
                let in_folder = folder.join(&header);
                let path = if in_folder.exists() { in_folder } else { header };
                headers.preamble += &format!("#if {condition}\n#include \"{}\"\n#endif\n#line 1\n", path.display());
            }
        }
        headers
    }

    /// Makes the paths of objects and libraries relative to the kernel file's `folder`, like its other paths. One that
    /// isn't there is left to the linker, which starts from the current folder.
    pub fn locate_linked_files(&mut self, folder: &Path) {
        for list in &mut self.0 {
            let mut follows_flag = false;
            for word in &mut list.words {
                let is_file = !word.starts_with('-') && LINKED_ENDINGS.iter().any(|ending| word.ends_with(ending));
                let flag = if is_file || follows_flag { "" } else { "-L" };
                follows_flag = word == "-L";
                if let Some(path) = word.strip_prefix(flag).filter(|path| !path.is_empty())
                    && let in_folder = folder.join(path)
                    && in_folder.exists()
                    && std::path::absolute(path).is_ok_and(|as_written| as_written != in_folder)
                {
                    *word = format!("{flag}{}", in_folder.display());
                }
            }
        }
    }

    pub fn for_backend(&self, backend: &str) -> Vec<String> {
        let lists = self.0.iter().filter(|list| list.backend.is_none() || list.backend.as_deref() == Some(backend));
        lists.flat_map(|list| list.words.clone()).collect()
    }
}

impl OptionList {
    /// Removes these flags, and returns their values. A value is either joined to its flag or in the next word.
    fn take_values(&mut self, flags: &[&str]) -> Vec<PathBuf> {
        let mut words = std::mem::take(&mut self.words).into_iter();
        let mut values = Vec::new();
        while let Some(word) = words.next() {
            // `--include` must not match `--include-path`.
            let after_flag =
                flags.iter().filter_map(|flag| word.strip_prefix(flag)).find(|rest| !rest.starts_with('-'));
            match after_flag {
                Some("") => {
                    let Some(value) = words.next() else { break };
                    values.push(value.into());
                }
                Some(value) => values.push(value.trim_start_matches(['=', ' ']).into()),
                None => self.words.push(word),
            }
        }
        values
    }
}
