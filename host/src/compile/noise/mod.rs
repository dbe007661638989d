//! Builds a reference with rounding noise. Its source is rewritten to compute with the number type of
//! `kernmark_noise.h`.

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

/// The low bits of a double in which `km::noise::Real` keeps its tag.
const TAG_MASK: u64 = 0xffff;

/// The units that a problem is likely to need of its reference, so that they can be compiled ahead. A prebuilt
/// reference has no unit.
pub fn units(problem: &Problem, reference: Option<&Unit>) -> Vec<Unit> {
    let Some(plain) = reference else { return Vec::new() };
    let mut units = vec![plain.clone()];
    if !problem.is_multilinear()
        && let Ok(noisy) = instrument(plain, Scope::FloatsToo)
    {
        units.push(noisy);
    }
    units
}

/// Passes `load` the same program with noise: first in the wider scope, and if that fails in the narrower one.
/// The error is the text of a warning.
pub fn build<T>(unit: &Unit, mut load: impl FnMut(Unit) -> Result<T>) -> Result<T, String> {
    if let Ok(loaded) = instrument(unit, Scope::FloatsToo).and_then(&mut load) {
        return Ok(loaded);
    }
    instrument(unit, Scope::Doubles).and_then(load).map_err(|error| {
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
        // The macros are in the text now. There they follow the noise header, which they would otherwise disturb.
        defines: Default::default(),
        ..unit.clone()
    })
}

/// Clears the tag, so that the reference can take the number as a `km::noise::Real`.
pub fn without_tag(number: f64) -> f64 {
    f64::from_bits(number.to_bits() & !TAG_MASK)
}
