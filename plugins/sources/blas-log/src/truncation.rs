//! Commands that have lost their end. Every option has a default, so such a command would read as another GEMM.

use kernmark_plugin_api::{Error, Result};

use crate::entry::{Entry, Form, Library};

/// How hipBLASLt's logger begins a command.
const HIPBLASLT_START: [&str; 5] = ["api_method", "m", "n", "k", "lda"];
/// How rocBLAS's logger continues after the function and the precision.
const ROCBLAS_START: [&str; 6] = ["transa", "transb", "m", "n", "k", "alpha"];

/// Detects the commands of one log that were cut short.
#[derive(Default)]
pub struct TruncationCheck {
    /// The option names of the shortest command so far.
    shortest: Option<Vec<String>>,
}

impl TruncationCheck {
    /// Refuses a command that was cut short. `is_ended` tells whether a line end follows the command.
    pub fn check(&mut self, entry: &Entry, is_ended: bool) -> Result<()> {
        if entry.form != Form::Command {
            return Ok(());
        }
        let names: Vec<_> = entry.options.iter().map(|(name, _)| name.as_str()).collect();
        if let Some(missing) = missing_end(entry, &names) {
            return Err(Error::input(format_args!("the command is cut short before `--{missing}`; complete it")));
        }
        if self.shortest.as_ref().is_some_and(|shortest| shortest.len() <= names.len()) {
            return Ok(());
        }
        // A killed process leaves its last line unfinished.
        if !is_ended && self.shortest.as_ref().is_some_and(|shortest| shortest[..names.len()] == names) {
            return Err(Error::input("this last line seems to be cut short; if it is whole, add a line end"));
        }
        self.shortest = Some(names.into_iter().map(String::from).collect());
        Ok(())
    }
}

/// The option that the logger always writes near the end, if the command begins as a logged one and lacks it.
fn missing_end(entry: &Entry, names: &[&str]) -> Option<&'static str> {
    let sizes = names.strip_suffix(&["m", "n"]).or(names.strip_suffix(&["m"]));
    if matches!(sizes, Some(["api_method"] | [.., "transa", "transb"])) && !names.contains(&"k") {
        return Some("sizek");
    }
    let has_precision = names.contains(&"precision");
    let last = match entry.library {
        Library::Hipblaslt if names.starts_with(&HIPBLASLT_START) && !has_precision => "compute_type",
        Library::Hipblaslt => return None,
        Library::Rocblas => {
            let function = entry.text("function").filter(|function| function.starts_with("gemm"))?;
            let start = names.windows(ROCBLAS_START.len()).position(|window| window == ROCBLAS_START)?;
            match *names.get(start + ROCBLAS_START.len())? {
                "a_type" if !has_precision && !function.ends_with("_ex3") => "compute_type",
                "lda" if function.ends_with("batched") => "batch_count",
                "lda" => "ldc",
                _ => return None,
            }
        }
    };
    (!names.contains(&last)).then_some(last)
}
