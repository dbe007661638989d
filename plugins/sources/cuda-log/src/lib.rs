//! The `cuda-log` source: the logs of cuBLASLt, cuBLAS and cuDNN.

mod attention;
mod block_scaled;
mod call;
mod cublas;
mod cublaslt;
mod cudnn;
mod duplicates;
mod reader;
mod record;
#[cfg(test)]
mod tests;
mod types;

use kernmark_plugin_api::{
    About, Capture, Error, Input, Log, OptionKind, Plugin, Problems, Result, Setup, Source, Values, export,
};
use kernmark_text::log::Counts;

use duplicates::Duplicates;

struct CudaLog {
    options: Values,
    /// One program's cuBLAS and cuBLASLt logs may be two inputs, so this lasts from one input to the next.
    duplicates: Duplicates,
    log: Log,
}

impl Plugin for CudaLog {
    fn about() -> About {
        let summary = "Reads the GEMMs, convolutions and attention in the logs of cuBLASLt, cuBLAS and cuDNN";
        let about = Counts::declare(About::new("cuda-log", env!("CARGO_PKG_VERSION"), summary));
        about.option("skip_broken", OptionKind::Flag, Some("false"), "Warn of entries that can't be read, and go on")
    }

    fn new(setup: &Setup) -> Result<Self> {
        setup.share_files();
        if let Some(capture) = setup.capture() {
            turn_logs_on(&capture);
        }
        Ok(Self { options: setup.options.clone(), duplicates: Duplicates::default(), log: setup.log()? })
    }
}

/// cuBLASLt's log comes first, so that a call which is in two logs is read from the one that has beta.
fn turn_logs_on(capture: &Capture) {
    capture.unset("CUBLASLT_LOG_MASK");
    capture.set("CUBLASLT_LOG_LEVEL", "2");
    capture.log_to_files("CUBLASLT_LOG_FILE", "cublaslt-%i.log");
    capture.set("CUBLAS_LOGINFO_DBG", "1");
    capture.log_to_files("CUBLAS_LOGDEST_DBG", "cublas-%i.log");
    capture.set("CUDNN_LOGLEVEL_DBG", "3");
    // cuDNN 8 has this variable in place of the level.
    capture.set("CUDNN_LOGINFO_DBG", "1");
    capture.log_to_files("CUDNN_LOGDEST_DBG", "cudnn-%i.log");
}

impl Source for CudaLog {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        let Some(path) = input.path() else { return Ok(false) };
        reader::has_entry(kernmark_text::open(path)?).map_err(|error| error.at(&input.name))
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let path = input.path().ok_or_else(|| Error::input("a log has to be a file"))?;
        let open = || kernmark_text::open(path);
        let contents = reader::read(&input.name, open, &self.options, &mut self.duplicates)?;
        for (level, remark) in contents.remarks {
            self.log.write(level, format_args!("{}: {remark}", input.name));
        }
        if contents.duplicate_calls > 0 {
            problems.note_duplicates()?;
        }
        contents.tally.into_problems().try_for_each(|problem| problems.push(problem))
    }
}

export!(source: CudaLog);
