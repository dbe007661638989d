//! Decides which macros a variant's source gets, and where.

use kernmark_plugin_api::Values;

use super::table::Table;
use crate::compile::syntax::{self, Names};
use crate::compile::{Macros, SourceFile};
use crate::error::{Result, bail_input};

/// What a source and the user's headers say.
pub struct SourceFacts {
    source: Names,
    headers: Names,
    pub has_host_code: bool,
}

impl SourceFacts {
    pub fn of(file: &SourceFile) -> Self {
        let headers = file.own_headers();
        let has_host_code = syntax::has_host_code(&file.text) || syntax::has_host_code(&headers);
        Self { source: Names::of(&file.text), headers: Names::of(&headers), has_host_code }
    }

    /// Returns the macros that the code can see, and their places.
    pub fn place(&self, table: &Table, file: &SourceFile, all: &Values) -> Result<(Values, Macros)> {
        let mut defines = Values::new();
        let mut macros = Macros::default();
        for (name, value) in all.iter() {
            let is_tunable = table.is_tunable(name);
            if is_tunable && let Some(offset) = self.source.always_defines(name) {
                let line = syntax::line_at(&file.text, offset);
                bail_input!(
                    "{}:{line}: this #define overrides the tunable `{name}`; put `#ifndef {name}` around it",
                    file.name
                );
            }
            if is_tunable && self.is_only_an_argument(table, name)? {
                continue;
            }
            defines.set(name, value.clone());
            if self.source.declares(name) {
                macros.after_source.push(name.into());
            } else if self.headers.declares(name) {
                macros.after_includes.push(name.into());
            }
            if is_tunable && (self.source.defines(name) || self.headers.defines(name)) {
                macros.guarded.push(name.into());
            }
        }
        Ok((defines, macros))
    }

    /// Whether no code would see a tunable's macro. Its variants then share one binary.
    fn is_only_an_argument(&self, table: &Table, name: &str) -> Result<bool> {
        let is_declared = self.source.declares(name) || (self.headers.declares(name) && !self.source.mentions(name));
        let is_unknown = || table.has_host_code() && !self.source.mentions(name) && !self.headers.mentions(name);
        if !(is_declared || is_unknown()) || table.functions_mention(name) {
            return Ok(false);
        }
        let is_used = table.expressions_mention(name);
        if is_declared && !is_used {
            bail_input!(
                "the source declares `{name}` itself, so the tunable would change nothing; use the tunable in `args` or as \
                 a template argument, or make `{name}` a macro"
            );
        }
        Ok(is_used)
    }
}
