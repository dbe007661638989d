//! Recognising Tensile's files by their keys.

use std::path::Path;

use kernmark_plugin_api::Result;

/// Keys that only Tensile's YAML has.
const SECTIONS: [&str; 4] = ["BenchmarkProblems", "GlobalParameters", "MinimumRequiredVersion", "ProblemType"];
/// Keys with which its files may begin, but which prove nothing further down.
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

    /// An application's log may have any line in it, so a file without a telling extension has to be unmistakable.
    pub fn of(head: &str, has_extension: bool) -> Option<Self> {
        let lines = || head.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with(['#', '%']));
        let mut settings = lines().filter_map(|line| Some(line.split_once('=')?.0.trim().to_ascii_lowercase()));
        if settings.any(|key| key == "problem-identifier" || (has_extension && key == "problem-size")) {
            return Some(Self::Ini);
        }
        let is_list = lines().find(|line| !["", "---"].contains(line))?.starts_with(['-', '[']);
        let content = lines().map(|line| line.trim_start_matches(['-', ' ', '\t', '[', '{']));
        let mut keys = content
            .filter(|line| !line.is_empty())
            .map(|line| line.split_once(':').map_or("", |(key, _)| key.trim_matches(['"', '\'', ' '])));
        let first = keys.next()?;
        let opens = SECTIONS.contains(&first) || OPENINGS.contains(&first) || (is_list && ENTRIES.contains(&first));
        (opens || (has_extension && keys.any(|key| SECTIONS.contains(&key)))).then_some(Self::Yaml)
    }
}
