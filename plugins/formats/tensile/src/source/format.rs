//! Recognising Tensile's files by their keys.

use std::path::Path;

use kernmark_plugin_api::Result;

/// Keys that only Tensile's YAML has.
const SECTIONS: [&str; 4] = ["BenchmarkProblems", "GlobalParameters", "MinimumRequiredVersion", "ProblemType"];
/// Keys with which Tensile's files may begin, but which prove nothing further down.
const OPENINGS: [&str; 6] = [
    "TestParameters",
    "LibraryLogic",
    "LibraryClient",
    "BenchmarkCommonParameters",
    "ForkParameters",
    "ArchitectureName",
];
/// The items of a list of sizes. Outside a list they are ordinary words.
const ENTRIES: [&str; 3] = ["Exact", "Range", "MinStride"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Yaml,
    Ini,
}

impl Format {
    pub fn of_file(path: &Path) -> Result<Option<Self>> {
        Ok(Self::of(&kernmark_text::head(path)?, kernmark_text::has_extension(path, &["yaml", "yml", "ini"])))
    }

    /// Recognises the start of a file. A log may have any line in it, so without a known extension more is required.
    pub fn of(head: &str, has_extension: bool) -> Option<Self> {
        let lines = || head.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with(['#', '%']));
        if lines().any(|line| is_client_parameter(line, has_extension)) {
            return Some(Self::Ini);
        }
        let is_list = lines().find(|line| !["", "---"].contains(line))?.starts_with(['-', '[']);
        let mut keys = lines().filter_map(yaml_key);
        let first = keys.next()?;
        let opens = SECTIONS.contains(&first) || OPENINGS.contains(&first) || (is_list && ENTRIES.contains(&first));
        let is_yaml = opens || (has_extension && keys.any(|key| SECTIONS.contains(&key)));
        is_yaml.then_some(Self::Yaml)
    }
}

fn is_client_parameter(line: &str, has_extension: bool) -> bool {
    let Some((key, _)) = line.split_once('=') else { return false };
    let key = key.trim().to_ascii_lowercase();
    key == "problem-identifier" || (has_extension && key == "problem-size")
}

/// The first key of a line. It is empty if the line has other content, and `None` if the line has only punctuation.
fn yaml_key(line: &str) -> Option<&str> {
    let content = line.trim_start_matches(['-', ' ', '\t', '[', '{']);
    if content.is_empty() {
        return None;
    }
    let (key, _) = content.split_once(':').unwrap_or_default();
    Some(key.trim_matches(['"', '\'', ' ']))
}
