//! Units whose entries differ in their macros. Each part is compiled and cached by itself, so that the variants of a
//! pipeline share the binaries of its stages.

use std::collections::BTreeMap;

use kernmark_plugin_api::Values;
use serde::{Deserialize, Serialize};

use super::{Binary, Dependencies, Macros, SourceFile, Unit, syntax};
use crate::hash::digest;

/// Those of a unit's entries that have the same macros.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// Indices into the unit's entries.
    pub entries: Vec<usize>,
    pub defines: Values,
    pub macros: Macros,
}

impl Unit {
    /// The unit of each part, or else this unit itself.
    pub fn split(&self) -> Vec<Self> {
        if self.parts.is_empty() {
            return vec![self.clone()];
        }
        self.parts.iter().map(|part| self.of_part(part)).collect()
    }

    fn of_part(&self, part: &Part) -> Self {
        let entries: Vec<_> = part.entries.iter().map(|&entry| self.entries[entry].clone()).collect();
        let launcher = |(index, entry)| Some((index, self.launchers.get(entry)?.clone()));
        let launchers: BTreeMap<_, _> = part.entries.iter().enumerate().filter_map(launcher).collect();
        // The other parts' kernels may not compile without their own macros.
        let text = syntax::keep_needed_functions(&self.source.text, &entries, !launchers.is_empty());
        Self {
            source: SourceFile::new(&self.source.name, &text, self.source.include.clone()),
            entries,
            launchers,
            defines: part.defines.clone(),
            macros: part.macros.clone(),
            parts: Vec::new(),
            ..self.clone()
        }
    }

    /// Joins what has been built for each part.
    pub(super) fn join(&self, built: Vec<(Binary, Dependencies)>) -> (Binary, Dependencies) {
        let mut whole = Binary::new(Vec::new(), self.entries.clone());
        whole.signatures.resize(self.entries.len(), None);
        let mut digests = Vec::new();
        let mut files = Vec::new();
        for (part, (binary, dependencies)) in self.parts.iter().zip(built) {
            for (index, &entry) in part.entries.iter().enumerate() {
                whole.symbols[entry].clone_from(&binary.symbols[index]);
                whole.signatures[entry] = binary.signature(index).cloned();
            }
            whole.has_host_code |= binary.has_host_code;
            whole.parts.push((part.entries.clone(), binary));
            digests.push(dependencies.digest);
            files.extend(dependencies.files);
        }
        files.sort();
        files.dedup();
        (whole, Dependencies { digest: digest(&digests), files })
    }
}

impl Binary {
    /// Each binary that can be loaded, with the indices of the entries that it holds.
    pub fn modules(&self) -> Vec<(Vec<usize>, &Self)> {
        if self.parts.is_empty() {
            return vec![((0..self.symbols.len()).collect(), self)];
        }
        self.parts.iter().map(|(entries, binary)| (entries.clone(), binary)).collect()
    }

    /// The code that holds an entry.
    pub fn code_of(&self, entry: usize) -> &[u8] {
        let part = self.parts.iter().find(|(entries, _)| entries.contains(&entry));
        part.map_or(&self.code, |(_, binary)| &binary.code)
    }
}
