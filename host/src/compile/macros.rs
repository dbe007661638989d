//! Where a unit's macros are defined.
//!
//! A macro normally comes before the source. That would break a source that declares the same name itself, as in
//! `template <int BLOCK>`, so such a macro comes later. The entries can always use it.

use std::fmt::Write;

use kernmark_plugin_api::{Value, Values};
use serde::{Deserialize, Serialize};

use super::syntax;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Macros {
    /// The names that a header declares, and the source doesn't.
    pub after_includes: Vec<String>,
    /// The names that the source declares.
    pub after_source: Vec<String>,
    /// The tunables that the source may `#define` itself.
    pub guarded: Vec<String>,
}

impl Macros {
    /// The definitions that come before the source.
    pub(super) fn before(&self, defines: &Values) -> String {
        definitions(defines, |name| !has(&self.after_includes, name) && !has(&self.after_source, name))
    }

    /// The source with the other definitions.
    pub(super) fn around(&self, defines: &Values, source: &str) -> String {
        let mut text = source.to_owned();
        if !self.after_includes.is_empty() {
            let end = syntax::end_of_includes(source);
            let line = syntax::line_at(source, end);
            let lines = definitions(defines, |name| has(&self.after_includes, name));
            text.insert_str(end, &format!("\n{lines}#line {line}\n"));
        }
        if !self.after_source.is_empty() {
            text += "\n\n";
            text += &definitions(defines, |name| has(&self.after_source, name));
        }
        text
    }

    /// Lines that refuse a source which has changed a tunable. Every variant would be the same program.
    pub(super) fn guards(&self, defines: &Values) -> String {
        let mut text = String::new();
        for (name, value) in defines.iter().filter(|(name, _)| has(&self.guarded, name)) {
            let message =
                format!("the source has a #define that overrides the tunable {name}; put #ifndef {name} around it");
            let value = literal(value);
            let _ = writeln!(text, "#ifdef {name}\nstatic_assert(KM_STILL_IS({name}, {value}), {message:?});\n#endif");
        }
        text
    }
}

fn has(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name)
}

fn definitions(defines: &Values, is_wanted: impl Fn(&str) -> bool) -> String {
    let wanted = defines.iter().filter(|(name, _)| is_wanted(name));
    wanted.map(|(name, value)| format!("#define {name} {}\n", literal(value))).collect()
}

fn literal(value: &Value) -> String {
    match value {
        Value::Float(number) => format!("{number:?}"),
        _ => value.to_string(),
    }
}
