//! A run's tags, as flags and configuration files give them.

use crate::error::{Result, bail_input};

/// Parses `NAME=VALUE`.
pub fn parse(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, as in branch=main")?;
    check_name(name.trim()).map_err(|error| error.to_string())?;
    Ok((name.trim().into(), value.into()))
}

/// A name becomes a key in several formats, so it has only characters that need no quotes in any of them.
pub fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || !name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character)) {
        bail_input!("`{name}` can't name a tag; use letters, digits, `_`, `-` and `.`");
    }
    Ok(())
}
