//! The `blas-log` source: the bench logs and profiles of rocBLAS and hipBLASLt.

mod call;
mod entry;
mod float8;
mod options;
mod pytorch;
mod reader;
#[cfg(test)]
mod tests;
mod truncation;
mod types;

use kernmark_plugin_api::{
    About, Error, Input, Log, OptionKind, Plugin, Problems, Result, Setup, Source, Values, export,
};
use kernmark_text::log::Counts;

struct BlasLog {
    options: Values,
    log: Log,
}

impl Plugin for BlasLog {
    fn about() -> About {
        let summary = "Reads the GEMMs in rocBLAS and hipBLASLt logs and profiles";
        Counts::declare(About::new("blas-log", env!("CARGO_PKG_VERSION"), summary))
            .option("fp8", OptionKind::choice(&["ocp", "fnuz"]), None, "What hipBLASLt's f8_r and bf8_r are")
            .option("skip_broken", OptionKind::Flag, Some("false"), "Warn of lines that can't be read, and go on")
    }

    fn new(setup: &Setup) -> Result<Self> {
        setup.share_files();
        Ok(Self { options: setup.options.clone(), log: setup.log()? })
    }
}

impl Source for BlasLog {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        let Some(path) = input.path() else { return Ok(false) };
        reader::has_entry(&input.name, kernmark_text::open(path)?)
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let path = input.path().ok_or_else(|| Error::input("a log has to be a file"))?;
        let open = || kernmark_text::open(path);
        let warnings = reader::read(&input.name, open, &self.options, |problem| problems.push(problem))?;
        for warning in warnings {
            self.log.warn(warning);
        }
        Ok(())
    }
}

export!(source: BlasLog);
