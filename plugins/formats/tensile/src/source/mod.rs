//! The source: benchmark configurations, size lists, library logic and the client's parameters.
//!
//! Each format is read into a [`Document`], which has all that Tensile would run. Only then is it sorted into
//! problems and what is unsupported.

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
use node::{Node, Read};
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
    /// For a size list without one.
    bare_type: ProblemType,
    /// Whether the user has said anything of that type.
    has_bare_type: bool,
    is_fnuz: Option<bool>,
    counts: bool,
    data: bool,
    /// Unknown keys that the user vouches for.
    ignore: Vec<String>,
}

impl Plugin for Configurations {
    fn about() -> About {
        use OptionKind::{Flag, Text};
        let summary = "Reads Tensile's benchmark YAML, size lists, library logic and ClientParameters.ini";
        About::new(crate::NAME, env!("CARGO_PKG_VERSION"), summary)
            .option("config", Text, None, "For a size list: the YAML file that has its ProblemType")
            .option("type", Text, None, "For a size list without that: the type of A and B; otherwise f32")
            .option("out_type", Text, None, "Likewise of C and D; otherwise the usual one")
            .option("trans_a", Text, None, "Likewise N, T or C; otherwise N")
            .option("trans_b", Text, None, "Likewise N, T or C; otherwise N")
            .option(
                "fp8",
                OptionKind::choice(&["ocp", "fnuz"]),
                None,
                "What F8 and B8 are; otherwise as in the input's dialect",
            )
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
    fn get<T>(values: &Values, name: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
        values.text(name).map(parse).transpose().map_err(|error| error.at(name))
    }
    let both = |parse| ["trans_a", "trans_b"].map(|name| get(values, name, parse).map(Option::unwrap_or_default));
    let ([trans_a, trans_b], [conj_a, conj_b]) = (both(spelling::transposed), both(spelling::conjugated));
    let (input, is_complex) = get(values, "type", spelling::number_type)?.unwrap_or((DataType::F32, false));
    let usual = Gemm::new(0, 0, 0, input);
    Ok(Gemm {
        trans_a: trans_a?,
        trans_b: trans_b?,
        output: get(values, "out_type", spelling::number_type)?.map_or(usual.output, |found| found.0),
        complex: is_complex.then_some(Complex { conj_a: conj_a?, conj_b: conj_b?, ..Complex::default() }),
        ..usual
    })
}

impl Source for Configurations {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        input.path().map_or(Ok(false), |path| Ok(Format::of_file(path)?.is_some()))
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let path = input.path().ok_or_else(|| Error::input("a configuration has to be a file"))?;
        let (format, text) = match Format::of_file(path)? {
            Some(Format::Ini) => (Format::Ini, kernmark_text::read(path)?),
            _ => (Format::Yaml, kernmark_text::read_up_to(path, MAX_YAML_BYTES)?),
        };
        let warnings = read(&input.name, &text, format, &self.options, |problem| problems.push(problem))?;
        warnings.iter().for_each(|warning| self.log.warn(warning));
        Ok(())
    }
}

/// Hands over each problem, and returns the warnings.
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
        return ini::read(text, options).map_err(|flaw| flaw.in_file(name));
    }
    let root = parse_yaml(text).map_err(|flaw| flaw.in_file(name))?;
    let document = match &options.config {
        _ if logic::is_logic(&root) => logic::read(&root, options),
        _ if root.items().is_none() => benchmark::read(&root, options),
        None => benchmark::read_bare_sizes(&root, options),
        Some(config) => {
            let base = parse_yaml(&kernmark_text::read(Path::new(config))?);
            let base = base.and_then(|base| benchmark::read_alternate(&base, options));
            base.map_err(|flaw| flaw.in_file(config))?.with_sizes(&root, config)
        }
    };
    document.map_err(|flaw| flaw.in_file(name))
}

fn parse_yaml(text: &str) -> Read<Node> {
    yaml::parse(text, logic::is_solution)
}
