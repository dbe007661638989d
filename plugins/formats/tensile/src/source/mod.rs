//! The source: benchmark configurations, size lists, library logic and the client's parameters.
//!
//! Each format is read into a [`Document`], which has everything that Tensile would run. Only then are the supported
//! problems separated from the unsupported ones.

mod benchmark;
mod data_type;
mod document;
mod format;
mod fusion;
mod ini;
mod keys;
mod logic;
mod node;
mod problem_type;
mod range;
mod remarks;
mod settings;
mod shape;
mod sizes;
#[cfg(test)]
mod tests;
mod yaml;

use std::path::Path;

use kernmark_gemm_problem::{Complex, Gemm, spelling};
use kernmark_plugin_api::{
    About, DataType, Error, Input, Log, OptionKind, Plugin, Problem, Problems, Result, Setup, Source, Values,
};

use document::Document;
use format::Format;
use node::{Node, Parsed};
use problem_type::ProblemType;

/// Shipped library logic runs to over a hundred MiB, nearly all of it kernels' parameters.
const MAX_YAML_BYTES: u64 = 512 << 20;

pub struct Configurations {
    options: Options,
    log: Log,
}

/// The plugin's own options.
struct Options {
    /// The configuration in the alternate format that goes with a size list.
    config: Option<String>,
    /// The problem type for a size list that has no configuration.
    bare_type: ProblemType,
    /// Whether the user has set any part of `bare_type`.
    has_bare_type: bool,
    is_fnuz: Option<bool>,
    /// Whether to use the file's counts of warm-ups, samples and launches.
    counts: bool,
    /// Whether to use the file's data modes.
    data: bool,
    /// Unknown keys that the user has declared harmless.
    ignore: Vec<String>,
}

impl Plugin for Configurations {
    fn about() -> About {
        use OptionKind::{Flag, Text};
        let summary = "Reads Tensile's benchmark YAML, size lists, library logic and ClientParameters.ini";
        let float8_forms = OptionKind::choice(&["ocp", "fnuz"]);
        About::new(crate::NAME, env!("CARGO_PKG_VERSION"), summary)
            .option("config", Text, None, "For a size list: the YAML file that has its ProblemType")
            .option("type", Text, None, "For a size list without that: the type of A and B; otherwise f32")
            .option("out_type", Text, None, "Likewise of C and D; otherwise the usual one")
            .option("trans_a", Text, None, "Likewise N, T or C; otherwise N")
            .option("trans_b", Text, None, "Likewise N, T or C; otherwise N")
            .option("fp8", float8_forms, None, "What F8 and B8 are; otherwise as in the input's dialect")
            .option("counts", Flag, Some("true"), "Time with the file's counts, in place of a race")
            .option("data", Flag, Some("true"), "Fill the inputs as the file says")
            .option("ignore", Text, None, "Unknown keys that don't change the mathematics, joined by +")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { options: Options::new(&setup.options)?, log: setup.log()? })
    }
}

impl Options {
    fn new(values: &Values) -> Result<Self> {
        Ok(Self {
            config: values.text("config").map(Into::into),
            bare_type: ProblemType::plain(bare_gemm(values)?),
            has_bare_type: ["type", "out_type", "trans_a", "trans_b"].iter().any(|name| values.get(name).is_some()),
            is_fnuz: values.text("fp8").map(|form| form == "fnuz"),
            counts: values.flag("counts"),
            data: values.flag("data"),
            ignore: values.text("ignore").into_iter().flat_map(|names| names.split('+')).map(Into::into).collect(),
        })
    }
}

/// The types and transposes that the options give a list of sizes.
fn bare_gemm(values: &Values) -> Result<Gemm> {
    let (input, is_complex) = parse_option(values, "type", spelling::number_type)?.unwrap_or((DataType::F32, false));
    let mut gemm = Gemm::new(0, 0, 0, input);
    gemm.trans_a = parse_option(values, "trans_a", spelling::transposed)?.unwrap_or(false);
    gemm.trans_b = parse_option(values, "trans_b", spelling::transposed)?.unwrap_or(false);
    if let Some((output, _)) = parse_option(values, "out_type", spelling::number_type)? {
        gemm.output = output;
    }
    let conj_a = parse_option(values, "trans_a", spelling::conjugated)?.unwrap_or(false);
    let conj_b = parse_option(values, "trans_b", spelling::conjugated)?.unwrap_or(false);
    if is_complex {
        gemm.complex = Some(Complex { conj_a, conj_b, ..Complex::default() });
    }
    Ok(gemm)
}

fn parse_option<T>(values: &Values, name: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    values.text(name).map(parse).transpose().map_err(|error| error.at(name))
}

impl Source for Configurations {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        let Some(path) = input.path() else { return Ok(false) };
        Ok(Format::of_file(path)?.is_some())
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let path = input.path().ok_or_else(|| Error::input("a configuration has to be a file"))?;
        let format = Format::of_file(path)?.unwrap_or(Format::Yaml);
        let text = match format {
            Format::Ini => kernmark_text::read(path)?,
            Format::Yaml => kernmark_text::read_up_to(path, MAX_YAML_BYTES)?,
        };
        let warnings = read(&input.name, &text, format, &self.options, |problem| problems.push(problem))?;
        for warning in warnings {
            self.log.warn(warning);
        }
        Ok(())
    }
}

/// Passes each problem to `push`, and returns the warnings.
fn read(
    name: &str,
    text: &str,
    format: Format,
    options: &Options,
    push: impl FnMut(Problem) -> Result<()>,
) -> Result<Vec<String>> {
    parse(name, text, format, options)?.into_problems(name, push)
}

fn parse(name: &str, text: &str, format: Format, options: &Options) -> Result<Document> {
    if format == Format::Ini {
        return ini::read(text, options).map_err(|diagnostic| diagnostic.in_file(name));
    }
    let root = parse_yaml(text).map_err(|diagnostic| diagnostic.in_file(name))?;
    let document = if logic::is_logic(&root) {
        logic::read(&root, options)
    } else if root.items().is_none() {
        benchmark::read(&root, options)
    } else if let Some(config) = &options.config {
        read_config(config, options)?.with_sizes(&root, config)
    } else {
        benchmark::read_bare_sizes(&root, options)
    };
    document.map_err(|diagnostic| diagnostic.in_file(name))
}

/// Reads the configuration that goes with a list of sizes.
fn read_config(path: &str, options: &Options) -> Result<Document> {
    let text = kernmark_text::read(Path::new(path))?;
    let document = parse_yaml(&text).and_then(|root| benchmark::read_alternate(&root, options));
    document.map_err(|diagnostic| diagnostic.in_file(path))
}

fn parse_yaml(text: &str) -> Parsed<Node> {
    yaml::parse(text, logic::is_solution)
}
