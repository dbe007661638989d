//! The `t1` source: translates a tuning job in the T1 format into a kernel file. See docs/reference/t1.md.
//!
//! `job.rs` reads the JSON, and `python/` its expressions. `space.rs`, `arguments.rs` and `launch.rs` each interpret one
//! part of the job, and `kernel_file.rs` writes the result.

mod arguments;
mod job;
mod kernel_file;
mod launch;
mod python;
mod space;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{About, Error, Input, Log, OptionKind, Plugin, Problems, Result, Setup, Source, export};

use job::Job;

struct T1 {
    options: Options,
    log: Log,
}

/// What a user knows about a job that the format can't say.
#[derive(Default)]
struct Options {
    work: Option<String>,
    changes_output: Option<String>,
    exact_sizes: bool,
}

impl Plugin for T1 {
    fn about() -> About {
        About::new("t1", env!("CARGO_PKG_VERSION"), "Reads a tuning job in the T1 format of Kernel Tuner and KTT")
            .option("work", OptionKind::Text, None, "The work of one call, as an expression of the tunables")
            .option(
                "changes_output",
                OptionKind::Text,
                None,
                "The tunables that change the output, joined by +; or none",
            )
            .option("exact_sizes", OptionKind::Flag, Some("false"), "Enlarges no input beyond its Size")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let text = |name| setup.options.text(name).map(String::from);
        let exact_sizes = setup.options.flag("exact_sizes");
        let options = Options { work: text("work"), changes_output: text("changes_output"), exact_sizes };
        Ok(Self { options, log: setup.log()? })
    }
}

impl Source for T1 {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        let Some(path) = input.path() else { return Ok(false) };
        let head = kernmark_text::head(path)?;
        let has_key = ["\"ConfigurationSpace\"", "\"KernelSpecification\""].iter().any(|key| head.contains(key));
        Ok(has_key && (head.trim_start().starts_with('{') || kernmark_text::has_extension(path, &["json"])))
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let path = input.path().ok_or_else(|| Error::input("a job has to be a file"))?;
        let job = Job::parse(&input.name, kernmark_text::read(path)?)?;
        let translation = kernel_file::translate(&job, &self.options)?;
        for remark in translation.remarks {
            self.log.warn(format_args!("{}: {remark}", input.name));
        }
        problems.push_kernel_file(&translation.text)
    }
}

export!(source: T1);
