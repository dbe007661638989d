//! A reference with rounding noise: its source is rewritten to compute with the number type of `kernmark_noise.h`.

mod declarations;
mod kind;
mod rewrite;
mod settings;
mod tokens;

use kernmark_plugin_api::Problem;
pub use kind::Kind;
use rewrite::Scope;
pub use settings::Settings;

use crate::compile::{SourceFile, Unit, with_own_headers};
use crate::error::Result;

/// The kernels of `kernmark_noise.h`. They follow the reference's own entries.
const ENTRIES: [&str; 2] = ["kernmark_noise_configure", "kernmark_noise_tag"];

/// The bits at the end of a double in which `km::noise::Real` keeps its tag.
const TAG_MASK: u64 = 0xffff;

/// What a problem is likely to need of its reference, to be compiled ahead.
pub fn units(problem: &Problem, plain: Option<&Unit>) -> Vec<Unit> {
    let noisy = plain.filter(|_| !problem.is_multilinear()).and_then(|unit| instrument(unit, Scope::ALL[0]).ok());
    plain.cloned().into_iter().chain(noisy).collect()
}

/// Gives `load` the same program with noise, in one scope after another until it succeeds. The error is a warning.
pub fn build<T>(unit: &Unit, mut load: impl FnMut(Unit) -> Result<T>) -> Result<T, String> {
    let [first, second] = Scope::ALL;
    let mut attempt = |scope| instrument(unit, scope).and_then(&mut load);
    attempt(first).or_else(|_| attempt(second)).map_err(|error| {
        let cause = error.message.lines().next().unwrap_or_default();
        format!("the reference can't be built with rounding noise, so a coarser rule judges: {cause}")
    })
}

fn instrument(unit: &Unit, scope: Scope) -> Result<Unit> {
    let marker = if scope == Scope::FloatsToo { "#define KERNMARK_NOISY_FLOATS 1\n" } else { "" };
    let rewritten = rewrite::source(&with_own_headers(unit)?, &unit.entries, scope);
    let text = format!("{marker}#include \"kernmark_noise.h\"\n{rewritten}");
    let entries = unit.entries.iter().map(|entry| rewrite::entry(entry)).chain(ENTRIES.map(Into::into));
    Ok(Unit {
        source: SourceFile::new(&unit.source.name, &text, unit.source.include.clone()),
        entries: entries.collect(),
        // They are in the text now, after the header, which they would disturb.
        defines: Default::default(),
        ..unit.clone()
    })
}

/// A number that the reference can take as a `km::noise::Real`.
pub fn without_tag(number: f64) -> f64 {
    f64::from_bits(number.to_bits() & !TAG_MASK)
}
