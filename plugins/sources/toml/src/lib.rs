//! The `toml` source: the `[problem]` and `[check.NAME]` tables of a kernel file.

mod answers;
mod array;
mod check;
mod data;
mod document;
mod key;
mod problem;
mod schema;
mod structure;
mod sweep;
mod tensor;
#[cfg(test)]
mod tests;

use std::path::Path;

use kernmark_plugin_api::{About, Error, Input, Plugin, Problem, Problems, RSome, Result, Setup, Source, export};

use document::Document;
use problem::Builder;

struct Toml;

impl Plugin for Toml {
    fn about() -> About {
        About::new("toml", env!("CARGO_PKG_VERSION"), "Reads an operation of your own from a kernel file's [problem]")
    }

    fn new(_: &Setup) -> Result<Self> {
        Ok(Self)
    }
}

impl Source for Toml {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        let Some(path) = input.path() else { return Ok(false) };
        Ok(kernmark_text::has_extension(path, &["toml"]) || kernmark_text::head(path)?.lines().any(opens_a_table))
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let path = input.path().ok_or_else(|| Error::input("a kernel file has to be a file"))?;
        read(&input.name, path, |problem| problems.push(problem))
    }
}

export!(source: Toml);

/// Whether a line is the header of one of a kernel file's tables.
fn opens_a_table(line: &str) -> bool {
    let header: String = line.chars().take_while(|&c| c != '#').filter(|c| !c.is_whitespace()).collect();
    ["[problem]", "[[kernel]]"].contains(&header.as_str()) || header.starts_with("[problem.")
}

fn read(name: &str, path: &Path, mut push: impl FnMut(Problem) -> Result<()>) -> Result<()> {
    let path = std::path::absolute(path)?;
    let kernel_file = path.to_str().ok_or_else(|| Error::input("its path is not UTF-8; move it").at(name))?;
    let text = kernmark_text::read(&path)?;
    let document = Document::new(name, &text);
    let file = document.parse()?;
    let Some(table) = &file.problem else {
        return Err(Error::input(format_args!(
            "{name} has no [problem]; to try its kernels on a stock operation, pass it with -k, as in \
             `kernmark run gemm:m=64,n=64,k=64 -k {name}`"
        )));
    };
    // The text of an input that another source has translated lies elsewhere, but its paths are relative to the input.
    let home = if Path::new(name).is_file() { std::path::absolute(name)? } else { path.clone() };
    let mut builder = Builder::new(&document, table, &file, home.parent().unwrap_or(&home))?;
    let mut has_problem = false;
    for point in sweep::points(&document, table)? {
        if let Some(problem) = builder.problem(&point)? {
            push(Problem { kernel_file: RSome(kernel_file.into()), ..problem })?;
            has_problem = true;
        }
    }
    match &table.when {
        Some(when) if !has_problem => Err(document.error(when, "`when` holds for no combination; loosen it")),
        _ => Ok(()),
    }
}
