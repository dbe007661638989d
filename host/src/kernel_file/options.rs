//! A kernel's compiler options. Those that name headers are taken out, since the compile cache has to know of them.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::file::convert;
use crate::error::{Error, Result, bail_input};

/// As GCC and NVRTC spell them.
const FOLDER_FLAGS: [&str; 5] = ["-I", "-isystem", "-iquote", "-idirafter", "--include-path"];
const HEADER_FLAGS: [&str; 3] = ["-include", "--include", "--pre-include"];

/// Each list with the back end that it is for, if not for all.
#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Options(Vec<(Option<String>, Vec<String>)>);

impl TryFrom<toml::Value> for Options {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        let toml::Value::Table(by_backend) = value else { return Ok(Self(vec![(None, convert(value)?)])) };
        let entry = |(backend, options): (String, _)| match backend.as_str() {
            "cpu" | "cuda" | "hip" => Ok((Some(backend), convert(options)?)),
            _ => bail_input!("`{backend}` is no back end; use cpu, cuda or hip"),
        };
        by_backend.into_iter().map(entry).collect::<Result<_>>().map(Self)
    }
}

impl Options {
    /// Takes out the folders to search, and the headers to include first, as lines to put before the source.
    pub fn take_headers(&mut self, folder: &Path) -> (Vec<PathBuf>, String) {
        let (mut folders, mut lines) = (Vec::new(), String::new());
        for (backend, options) in &mut self.0 {
            folders.extend(take(options, &FOLDER_FLAGS));
            for header in take(options, &HEADER_FLAGS) {
                let header = Some(folder.join(&header)).filter(|beside| beside.exists()).unwrap_or(header);
                let condition = backend.as_ref().map_or("1".into(), |name| format!("KERNMARK_{}", name.to_uppercase()));
                lines += &format!("#if {condition}\n#include \"{}\"\n#endif\n#line 1\n", header.display());
            }
        }
        (folders, lines)
    }

    pub fn for_backend(&self, backend: &str) -> Vec<String> {
        let lists = self.0.iter().filter(|(only, _)| only.as_ref().is_none_or(|only| only == backend));
        lists.flat_map(|(_, options)| options.clone()).collect()
    }
}

/// Removes these flags, and gives their values, whether joined to them or in the next word.
fn take(options: &mut Vec<String>, flags: &[&str]) -> Vec<PathBuf> {
    let (mut words, mut values) = (std::mem::take(options).into_iter(), Vec::new());
    while let Some(word) = words.next() {
        match flags.iter().find_map(|flag| word.strip_prefix(flag).filter(|rest| !rest.starts_with('-'))) {
            Some("") => values.extend(words.next().map(PathBuf::from)),
            Some(value) => values.push(value.trim_start_matches(['=', ' ']).into()),
            None => options.push(word),
        }
    }
    values
}
