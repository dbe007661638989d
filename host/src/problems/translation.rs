//! Inputs that a source has translated into a kernel file.

use kernmark_plugin_api::{Input, Problem, RSome};
use tempfile::NamedTempFile;

use super::source::Source;
use crate::error::{At, Result, bail_input};

/// Gives `take` the problems of the kernel file that `carrier` holds. They name the input as their kernel file, and
/// bring its text along.
pub fn read(
    name: &str,
    carrier: &Problem,
    sources: &mut [Source],
    take: &mut dyn FnMut(Problem) -> Result<()>,
) -> Result<()> {
    let file = NamedTempFile::new()?;
    std::fs::write(&file, carrier.kernel_file_text().unwrap_or_default())?;
    let input = Input { name: name.into(), file: RSome(file.path().to_string_lossy().into()) };
    let path = std::path::absolute(name)?;
    let Some(source) = super::readers_of(&input, sources)?.into_iter().next() else {
        bail_input!("{name}: it stands for a kernel file, but no source in the chain reads kernel files");
    };
    let mut problems = Vec::new();
    let outcome = source.read(&input, &mut |problem| {
        problems.push(problem);
        Ok(())
    });
    outcome.at(format_args!("in the kernel file that `kernmark problems {name} --kernel-file` prints"))?;
    for mut problem in problems {
        problem.origin = name.into();
        problem.kernel_file = RSome(path.to_string_lossy().into());
        problem.values.merge(&carrier.values);
        take(problem)?;
    }
    Ok(())
}
