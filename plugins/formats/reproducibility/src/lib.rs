//! The `reproducibility` plugin: a validator that compares the bytes of several runs, and a report on what it found.

mod report;
mod rocsparse;
mod validator;

use kernmark_plugin_api::{About, OptionKind, export};

export!(validator: validator::Reproducibility, reporter: report::Report);

const NAME: &str = "reproducibility";

/// The keys of the values that the validator sets in a row.
const STATUS: &str = "reproducibility";
const HASH: &str = "hash";
const DIFFERENCE: &str = "difference";

/// The values of `STATUS`.
const REPRODUCIBLE: &str = "reproducible";
const NON_REPRODUCIBLE: &str = "non_reproducible";

/// The description and the option that the validator and the reporter share.
fn about(summary: &str) -> About {
    let runs = "The runs to compare, the first included: at least 2";
    About::new(NAME, env!("CARGO_PKG_VERSION"), summary).option("runs", OptionKind::Unsigned, Some("10"), runs)
}
