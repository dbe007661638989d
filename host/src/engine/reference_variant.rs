//! Tells the user when the variant that serves as the reference may be the one at fault.

use kernmark_plugin_api::{IS_REFERENCE, Status};

use super::problem::ProblemRun;
use crate::error::Error;
use crate::kernel_file::solution_name;

const ADVICE: &str = "to use another, change the tunables' defaults, or write a [reference]";

impl ProblemRun<'_> {
    /// The name of the default variant, if that is the reference.
    fn reference_variant(&self) -> Option<String> {
        let file = self.context.catalog.reference(self.problem)?;
        let kernel = file.kernels.iter().find(|kernel| kernel.table.reference)?;
        Some(solution_name(&kernel.name, &kernel.table.default_variant()))
    }

    /// Says which variant is meant by an error about the reference.
    pub(super) fn name_reference_in(&self, error: &Error) -> Error {
        let mut named = error.clone();
        if let Some(name) = self.reference_variant().filter(|_| error.message.starts_with("the reference ")) {
            named.message = format!("{}\nthe reference is the variant {name}; {ADVICE}", error.message).into();
        }
        named
    }

    /// A variant always agrees with itself, so a wrong one passes and fails the right ones.
    pub(super) fn doubt_about_reference(&self) -> Option<String> {
        let name = self.reference_variant()?;
        let others = || self.rows.iter().filter(|row| !row.solution.values.flag(IS_REFERENCE));
        let [passed, failed] =
            [Status::Passed, Status::Failed].map(|status| others().filter(|row| row.status == status).count());
        (failed > passed).then(|| {
            format!(
                "the reference is the variant {name}, and may itself be wrong, since more solutions fail against it \
                 ({failed}) than pass ({passed}); {ADVICE}"
            )
        })
    }
}
