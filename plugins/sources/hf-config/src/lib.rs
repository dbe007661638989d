//! The `hf-config` source: the GEMMs and the attention of a transformer, from its `config.json` on Hugging Face.

mod attention;
mod config;
mod defaults;
mod layers;
mod model;
mod passes;
#[cfg(test)]
mod tests;
mod workload;

use std::path::{Path, PathBuf};

use kernmark_plugin_api::{
    About, Error, Input, Level, Log, OptionKind, Plugin, Problems, Result, Setup, Source, export,
};

use config::Config;
use model::Model;
use workload::Workload;

const FILE_NAME: &str = "config.json";

struct HfConfig {
    workload: Workload,
    log: Log,
}

impl Plugin for HfConfig {
    fn about() -> About {
        About::new("hf-config", env!("CARGO_PKG_VERSION"), "Derives a transformer's problems from config.json")
            .option("tokens", OptionKind::Text, Some("1+2048"), "The numbers of tokens in a step, joined by +")
            .option("context", OptionKind::Text, Some("0"), "The keys in each token's cache, joined by +")
            .option("tp", OptionKind::Unsigned, Some("1"), "The degree of tensor parallelism")
            .option("type", OptionKind::Text, None, "The type of the GEMMs' inputs, in place of the model's")
            .option("fused", OptionKind::Flag, Some("true"), "Join q, k and v, join gate and up, and group the experts")
            .option("backward", OptionKind::Flag, Some("false"), "Add the GEMMs of the gradients")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { workload: Workload::new(&setup.options)?, log: setup.log()? })
    }
}

/// The input's file, or the configuration in a model's folder.
fn file_of(input: &Input) -> Option<PathBuf> {
    let in_folder = || Some(Path::new(input.name.as_str()).join(FILE_NAME)).filter(|file| file.is_file());
    input.path().map(PathBuf::from).or_else(in_folder)
}

impl Source for HfConfig {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        let Some(file) = file_of(input) else { return Ok(false) };
        let head = kernmark_text::head(&file)?;
        let has_key = ["\"model_type\"", "\"num_hidden_layers\""].iter().any(|key| head.contains(key));
        // A log may begin with a model's configuration, or be JSON Lines.
        let is_whole = || kernmark_text::read(&file).is_ok_and(|text| is_json(&text));
        let is_named = kernmark_text::has_extension(&file, &["json"]);
        Ok(has_key && head.trim_start().starts_with('{') && (is_named || is_whole()))
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let name = &input.name;
        let file = file_of(input).ok_or_else(|| Error::input("a configuration has to be a file"))?;
        let config = Config::parse(name, &kernmark_text::read(&file)?)?;
        let model = Model::of(&config).map_err(|error| error.at(name))?;
        let tally = self.workload.tally(name, &model).map_err(|error| error.at(name))?;
        self.log.write(Level::Normal, format_args!("{name}: {model}; {}", self.workload));
        if model.is_quantized && model.scaling.is_none() && self.workload.data_type.is_none() {
            let remedy = "`-p hf-config:type=TYPE` gives another type";
            self.log
                .warn(format_args!("{name}: the model is quantised, but its GEMMs are {}; {remedy}", model.data_type));
        }
        if let Some(warning) = tally.warning("the flops") {
            self.log.warn(format_args!("{name}: {warning}"));
        }
        tally.into_problems().try_for_each(|problem| problems.push(problem))
    }
}

fn is_json(text: &str) -> bool {
    Config::parse("", text).is_ok()
}

export!(source: HfConfig);
