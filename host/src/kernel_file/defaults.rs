//! The `[defaults]` table, which gives its keys to each kernel that lacks them.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::harness::{CHECKER, GENERATOR, REFERENCE};

/// A reference, a generator or a checker that has no code of its own takes these.
const CODE: [&str; 3] = ["source", "include", "options"];

/// Moves the defaults into the tables. Each value keeps its place in the text, for the errors.
pub fn apply(document: &mut DeTable) {
    let Some(DeValue::Table(defaults)) = document.get("defaults").map(Spanned::get_ref).cloned() else { return };
    document.remove("defaults");
    if let Some(DeValue::Array(kernels)) = document.get_mut("kernel").map(Spanned::get_mut) {
        for kernel in kernels.iter_mut() {
            if let DeValue::Table(table) = kernel.get_mut() {
                fill(table, &defaults, |table, key| !conflicts(table, key));
            }
        }
    }
    for name in [REFERENCE, GENERATOR, CHECKER] {
        let Some(DeValue::Table(table)) = document.get_mut(name).map(Spanned::get_mut) else { continue };
        let has_code = table.contains_key("source") || table.contains_key("binary");
        fill(table, &defaults, |_, key| key == "op" || (!has_code && CODE.contains(&key)));
    }
}

fn fill<'a>(table: &mut DeTable<'a>, defaults: &DeTable<'a>, takes: impl Fn(&DeTable, &str) -> bool) {
    for (key, value) in defaults {
        if !table.contains_key(key.get_ref().as_ref()) && takes(table, key.get_ref()) {
            table.insert(key.clone(), value.clone());
        }
    }
}

/// Whether a kernel has chosen an alternative to this key.
fn conflicts(table: &DeTable, key: &str) -> bool {
    let has = |alternative| table.contains_key(alternative);
    match key {
        "source" => has("binary"),
        "binary" => has("source"),
        "launch" => has("entry") || has("launcher"),
        "args" => has("launch"),
        "launcher" => has("launch") || has("entry"),
        "entry" | "grid" | "block" | "cluster" | "shared" => has("launch") || has("launcher"),
        _ => false,
    }
}
