//! Which family hipBLASLt's 8-bit floats are of. It logs the FNUZ types of gfx942 under the names of the OCP ones.

use kernmark_plugin_api::Values;

use crate::entry::{Entry, Library};

const TYPE_OPTIONS: [&str; 5] = ["precision", "a_type", "b_type", "c_type", "d_type"];
const AMBIGUOUS: [&str; 2] = ["f8_r", "bf8_r"];

/// What is known of a log's 8-bit floats.
pub struct Float8 {
    /// What the user has said.
    is_fnuz: Option<bool>,
    /// The first line on which nothing told the family.
    first_doubt: Option<u64>,
}

impl Float8 {
    pub fn new(options: &Values) -> Self {
        Self { is_fnuz: options.text("fp8").map(|family| family == "fnuz"), first_doubt: None }
    }

    /// Renames an entry's types if they are FNUZ ones.
    pub fn settle(&mut self, entry: &mut Entry, line: u64) {
        let is_ambiguous = |option: &(String, String)| {
            TYPE_OPTIONS.contains(&option.0.as_str()) && AMBIGUOUS.contains(&option.1.as_str())
        };
        if entry.library != Library::Hipblaslt || !entry.options.iter().any(is_ambiguous) {
            return;
        }
        match self.is_fnuz.or_else(|| ran_on_gfx94x(entry)) {
            Some(true) => {
                for (_, name) in entry.options.iter_mut().filter(|option| is_ambiguous(option)) {
                    *name = name.replace("_r", "_fnuz_r");
                }
            }
            Some(false) => {}
            None => _ = self.first_doubt.get_or_insert(line),
        }
    }

    pub fn warning(&self) -> Option<String> {
        self.first_doubt.map(|line| {
            format!(
                "from line {line}, `f8_r` and `bf8_r` are read as OCP types, but hipBLASLt on MI300 (gfx942) logs its \
                 FNUZ types by the same names; add `-p blas-log:fp8=fnuz` or `-p blas-log:fp8=ocp`"
            )
        })
    }
}

/// An extended profile names the kernel, and that name holds the architecture, as in `_ISA942_`.
fn ran_on_gfx94x(entry: &Entry) -> Option<bool> {
    let (_, architecture) = entry.text("kernel_name").or(entry.text("solution_name"))?.split_once("_ISA")?;
    Some(architecture.starts_with("94"))
}
