//! Builds a reference with rounding noise. Its source is rewritten to compute with the number type of
//! `kernmark_noise.h`.

mod kind;
mod rewrite;
mod settings;

pub use kind::Kind;
pub use rewrite::{Scope, allocates_bytes};
pub use settings::Settings;

use crate::compile::{Macros, SourceFile, Unit, with_own_headers};
use crate::error::Result;

/// The kernels of `kernmark_noise.h`. They follow the reference's own entries.
const ENTRIES: [&str; 2] = ["kernmark_noise_configure", "kernmark_noise_tag"];

/// The low bits of a double in which `km::noise::Real` keeps its tag.
const TAG_MASK: u64 = 0xffff;

/// Passes `load` the same program with noise, in each of the scopes until one succeeds. The error is the text of a
/// warning.
pub fn build<T>(unit: &Unit, scopes: &[Scope], mut load: impl FnMut(Unit) -> Result<T>) -> Result<T, String> {
    let mut errors = Vec::new();
    for &scope in scopes {
        match instrument(unit, scope).and_then(&mut load) {
            Ok(loaded) => return Ok(loaded),
            Err(error) => errors.push(error.message),
        }
    }
    // The narrower scopes don't suit a reference that needs the widest, so their errors would say nothing.
    let error = if scopes.contains(&Scope::Everything) { errors.first() } else { errors.last() };
    let cause = error.and_then(|error| error.lines().next()).unwrap_or_default();
    Err(format!("the reference can't be built with rounding noise, so a coarser rule judges: {cause}"))
}

pub fn instrument(unit: &Unit, scope: Scope) -> Result<Unit> {
    if unit.extracts {
        // Its compiler rewrites it after the preprocessor has run.
        let entries = unit.entries.iter().cloned().chain(ENTRIES.map(Into::into));
        return Ok(Unit { noise: Some(scope), entries: entries.collect(), ..unit.clone() });
    }
    let rewritten = rewrite::source(&with_own_headers(unit)?, &unit.entries, scope);
    let entries = unit.entries.iter().map(|entry| rewrite::entry(entry)).chain(ENTRIES.map(Into::into));
    Ok(Unit {
        source: SourceFile::new(&unit.source.name, &(header(scope) + &rewritten), unit.source.include.clone()),
        entries: entries.collect(),
        // The macros are in the text now. There they follow the noise header, which they would otherwise disturb.
        defines: Default::default(),
        macros: Macros::default(),
        ..unit.clone()
    })
}

/// The lines that come before a source with noise.
pub fn header(scope: Scope) -> String {
    let marker = if scope == Scope::Doubles { "" } else { "#define KERNMARK_NOISY_FLOATS 1\n" };
    format!("{marker}#include \"kernmark_noise.h\"\n")
}

/// Clears the tag, so that the reference can take the number as a `km::noise::Real`.
pub fn without_tag(number: f64) -> f64 {
    f64::from_bits(number.to_bits() & !TAG_MASK)
}
