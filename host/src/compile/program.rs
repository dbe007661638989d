//! The text that a compiler is given: a unit's source, between kernmark's headers and what exports the entries.

use std::fmt::Write;

use super::binary::{Binary, Variable, signature};
use super::syntax::preprocessed::ENTRIES;
use super::{Target, Unit, cpp, noise};

/// The start of a launcher's symbol.
pub const LAUNCHER: &str = "kernmark_launcher_";

impl Unit {
    /// kernmark's header, the macros and the source.
    pub fn text(&self) -> String {
        self.text_of("", &self.source.text)
    }

    /// The macros come after the `headers`, so that they can't disturb those.
    fn text_of(&self, headers: &str, source: &str) -> String {
        let macros = self.macros.before(&self.defines);
        let source = self.macros.around(&self.defines, source);
        format!("#include \"kernmark.h\"\n{headers}{macros}#line 1 {:?}\n{source}", self.source.name)
    }

    /// The whole text for the compiler, with this version of the source.
    pub(super) fn program(&self, source: &str) -> String {
        let mut headers = String::new();
        if self.reflects {
            headers += "#include \"kernmark_signature.h\"\n";
        }
        if self.has_host_code() {
            headers += "#include \"kernmark_launcher.h\"\n";
        }
        if matches!(self.target, Target::Cpu { .. }) {
            headers += &cpp::implicit_headers(self);
        }
        headers.extend(self.noise.map(noise::header));
        self.text_of(&headers, source) + &self.exports()
    }

    /// Whether the binary is a shared library whose host code is called.
    pub fn has_host_code(&self) -> bool {
        !self.launchers.is_empty() || matches!(self.target, Target::Offline { .. })
    }

    fn exports(&self) -> String {
        let is_library = matches!(self.target, Target::Cpu { .. } | Target::Offline { .. });
        let mut text = String::from("\n\n");
        if self.reflects {
            text += "#include \"kernmark_entries.h\"\n";
        }
        let _ = writeln!(text, "#line 1 {ENTRIES:?}");
        for (index, (entry, symbol)) in self.entries.iter().zip(self.library_symbols()).enumerate() {
            let launcher = self.launchers.get(&index);
            let entry = launcher.unwrap_or(entry);
            if launcher.is_some() {
                let _ = writeln!(text, "KM_LAUNCHER({symbol}, {entry})");
            } else if is_library {
                let _ = writeln!(text, "KM_EXPORT({symbol}, {entry})");
            }
            if self.reflects {
                let _ = writeln!(text, "KM_SIGNATURE(kernmark_signature_{index}, {entry})");
            }
        }
        for (index, (variable, symbol)) in self.variables.iter().zip(self.variable_symbols()).enumerate() {
            if is_library {
                let _ = writeln!(text, "KM_VARIABLE({symbol}, {variable})");
            }
            let _ = writeln!(text, "KM_TYPE_OF(kernmark_type_{index}, {variable})");
        }
        text + &self.macros.guards(&self.defines)
    }

    fn library_symbols(&self) -> Vec<String> {
        let prefix = |index| if self.launchers.contains_key(&index) { LAUNCHER } else { "kernmark_kernel_" };
        (0..self.entries.len()).map(|index| format!("{}{index}", prefix(index))).collect()
    }

    fn variable_symbols(&self) -> Vec<String> {
        (0..self.variables.len()).map(|index| format!("kernmark_variable_{index}")).collect()
    }

    /// The binary for a shared library that has been compiled from [`Self::program`].
    pub(super) fn library(&self, code: Vec<u8>) -> Binary {
        self.binary(code, self.library_symbols(), self.variable_symbols())
    }

    /// Reads from the code what [`Self::program`] has made the compiler write there.
    pub(super) fn binary(&self, code: Vec<u8>, symbols: Vec<String>, variable_symbols: Vec<String>) -> Binary {
        let read = |name: &str, index| signature::read(&code, &format!("kernmark_{name}_{index}"));
        let signatures = (0..symbols.len()).map(|index| read("signature", index)).collect();
        let variable =
            |(index, symbol)| Variable { symbol, item: read("type", index).and_then(|mut items| items.pop()) };
        let variables = variable_symbols.into_iter().enumerate().map(variable).collect();
        Binary { code, symbols, signatures, variables, has_host_code: self.has_host_code(), parts: Vec::new() }
    }
}
