//! The validator's options.

use kernmark_plugin_api::{About, Error, OptionKind, Result, Values};

use crate::bound::Bound;

/// Each mismatch takes a search on the device, and a line in the journal.
const MAX_MISMATCHES: u64 = 1000;

/// The solutions whose tensors are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    None,
    Failed,
    All,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Replaces the derived bound and the problem's tolerance, for floating-point outputs.
    pub tolerance: Option<Bound>,
    pub exact: bool,
    pub tighten: f64,
    pub reduced_precision: bool,
    pub mismatches: usize,
    pub dump: Selection,
    pub show: Selection,
}

impl Options {
    pub fn declare(about: About) -> About {
        use OptionKind::{Flag, Float, Unsigned};
        let selection = || OptionKind::choice(&["none", "failed", "all"]);
        about
            .option("atol", Float, None, "An absolute tolerance, in place of any other bound")
            .option("rtol", Float, None, "A tolerance relative to the expected value, likewise")
            .option("ulp", Float, None, "A tolerance in units in the last place, likewise")
            .option("exact", Flag, Some("false"), "Accept only the reference, rounded to the output's type")
            .option("tighten", Float, Some("1"), "Divide every bound by this")
            .option(
                "reduced_precision",
                Flag,
                Some("true"),
                "Run solutions that declare less precision than the problem",
            )
            .option(
                "declared_bounds",
                Flag,
                None,
                "Let inputs and kernels loosen their own checks; true unless this validator is required",
            )
            .option("mismatches", Unsigned, Some("10"), "The wrong elements to list for each output")
            .option("dump", selection(), Some("none"), "Write inputs, outputs and expected outputs as .npy files")
            .option("show", selection(), Some("none"), "Send the same tensors to the reporters, if they are small")
    }

    pub fn read(values: &Values) -> Result<Self> {
        let given = ["atol", "rtol", "ulp"].map(|name| values.float(name));
        let [absolute, relative, ulps] = given.map(|tolerance| tolerance.unwrap_or(0.0));
        let tolerance =
            given.iter().any(Option::is_some).then_some(Bound { absolute, relative, ulps, ..Bound::default() });
        let exact = values.flag("exact");
        let tighten = values.float("tighten").unwrap_or(1.0);
        let mismatches = values.unsigned("mismatches").unwrap_or(0);
        if absolute < 0.0 || relative < 0.0 || ulps < 0.0 {
            return Err(Error::input("`atol`, `rtol` and `ulp` can't be negative"));
        }
        if exact && tolerance.is_some() {
            return Err(Error::input("`exact` allows no error; leave out `atol`, `rtol` and `ulp`"));
        }
        if tighten <= 0.0 {
            return Err(Error::input("`tighten` divides the bound, so it must be above 0"));
        }
        if mismatches > MAX_MISMATCHES {
            return Err(Error::input(format_args!("`mismatches` is {MAX_MISMATCHES} at most; `dump` has them all")));
        }
        let selection = |name| match values.text(name) {
            Some("all") => Selection::All,
            Some("failed") => Selection::Failed,
            _ => Selection::None,
        };
        Ok(Self {
            tolerance,
            exact,
            tighten,
            reduced_precision: values.flag("reduced_precision"),
            mismatches: mismatches as usize,
            dump: selection("dump"),
            show: selection("show"),
        })
    }
}

/// Where users can state an output's bound. Only a problem that a kernel file defines has tables of checks.
pub fn place_of_bound(has_kernel_file: bool, output: &str) -> String {
    if has_kernel_file { format!("under `[check.{output}]`") } else { "with `-p reference:atol=A,rtol=R`".into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_that_make_no_sense_are_refused() {
        let refusal = |values: Values| Options::read(&values).unwrap_err().to_string();
        assert!(refusal(Values::new().with("rtol", -1.0)).contains("negative"));
        assert!(refusal(Values::new().with("ulp", 2.0).with("exact", true)).contains("leave out"));
        assert!(refusal(Values::new().with("tighten", 0.0)).contains("above 0"));
        assert!(refusal(Values::new().with("mismatches", 1001)).contains("at most"));
    }
}
