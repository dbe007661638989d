//! Telling OCP from FNUZ 8-bit floats. hipBLASLt logs the FNUZ types of gfx942 under the names of the OCP types.

use kernmark_plugin_api::Values;

use crate::entry::{Entry, Library};

const TYPE_OPTIONS: [&str; 5] = ["precision", "a_type", "b_type", "c_type", "d_type"];
const AMBIGUOUS: [&str; 2] = ["f8_r", "bf8_r"];

/// What is known about a log's 8-bit floats.
pub struct Float8 {
    /// The user's choice, from the `fp8` option.
    is_fnuz: Option<bool>,
    /// The first line whose family had to be guessed.
    first_guess: Option<u64>,
}

impl Float8 {
    pub fn new(options: &Values) -> Self {
        Self { is_fnuz: options.text("fp8").map(|family| family == "fnuz"), first_guess: None }
    }

    /// Renames an entry's types if they are FNUZ types.
    pub fn disambiguate(&mut self, entry: &mut Entry, line: u64) {
        if entry.library != Library::Hipblaslt || !entry.options.iter().any(|(name, value)| is_ambiguous(name, value)) {
            return;
        }
        let Some(is_fnuz) = self.is_fnuz.or_else(|| ran_on_gfx94x(entry)) else {
            self.first_guess.get_or_insert(line);
            return;
        };
        for (name, value) in &mut entry.options {
            if is_fnuz && is_ambiguous(name, value) {
                *value = value.replace("_r", "_fnuz_r");
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        let line = self.first_guess?;
        Some(format!(
            "from line {line}, `f8_r` and `bf8_r` are read as OCP types, but hipBLASLt on MI300 (gfx942) logs its \
             FNUZ types by the same names; add `-p blas-log:fp8=fnuz` or `-p blas-log:fp8=ocp`"
        ))
    }
}

fn is_ambiguous(option: &str, value: &str) -> bool {
    TYPE_OPTIONS.contains(&option) && AMBIGUOUS.contains(&value)
}

/// An extended profile names the kernel, and that name holds the architecture, as in `_ISA942_`.
fn ran_on_gfx94x(entry: &Entry) -> Option<bool> {
    let kernel = entry.text("kernel_name").or(entry.text("solution_name"))?;
    let (_, architecture) = kernel.split_once("_ISA")?;
    Some(architecture.starts_with("94"))
}
