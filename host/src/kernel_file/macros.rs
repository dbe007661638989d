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
            if is_tunable {
                self.check_effect(table, file, name)?;
                if self.is_only_in_expressions(table, name) {
                    continue;
                }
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

    /// Whether the source has something else of this name, so that it can't see the macro.
    fn hides(&self, name: &str) -> bool {
        self.source.declares(name) || (self.headers.declares(name) && !self.source.mentions(name))
    }

    /// Refuses a tunable whose variants would all run the same code, under different names.
    fn check_effect(&self, table: &Table, file: &SourceFile, name: &str) -> Result<()> {
        if let Some(offset) = self.source.always_defines(name) {
            let place = format!("{}:{}", file.name, syntax::line_at(&file.text, offset));
            bail_input!("{place}: this #define overrides the tunable `{name}`; put `#ifndef {name}` around it");
        }
        // A block of another size would disagree with the source's constant.
        let is_passed = || table.functions_mention(name) || table.args_mention(name);
        let sets_shape = || table.expressions_mention(name) && !self.source.has_constant(name);
        if self.hides(name) && !is_passed() && !sets_shape() {
            bail_input!(
                "the source declares `{name}` itself, so the tunable would change nothing; use the tunable in `args` or as \
                 a template argument, or make `{name}` a macro"
            );
        }
        Ok(())
    }

    /// Whether only expressions use a tunable. Its variants then share one binary.
    fn is_only_in_expressions(&self, table: &Table, name: &str) -> bool {
        let is_unknown = table.has_host_code() && !self.source.mentions(name) && !self.headers.mentions(name);
        (self.hides(name) || is_unknown) && !table.functions_mention(name) && table.expressions_mention(name)
    }
}
