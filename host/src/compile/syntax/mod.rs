//! What kernmark reads from the text of C++ source, and how it edits that text. It goes by tokens, and knows no types.

pub mod casts;
pub mod declarations;
mod edits;
mod functions;
pub mod launches;
mod names;
pub mod preprocessed;
pub mod tokens;

use declarations::{Declaration, Kind};
pub use edits::Edits;
pub use functions::{Function, Parameter, functions, number_literal, template_arguments, unqualified};
pub use names::Names;

/// Whether a source launches kernels itself, or is a whole program.
pub fn has_host_code(text: &str) -> bool {
    let tokens = tokens::with_definitions(text);
    let has_main = tokens.windows(3).any(|three| three.iter().map(|token| token.text).eq(["int", "main", "("]));
    has_main || launches::any(&tokens)
}

/// Removes the functions that the entries don't need, and every launcher. A launcher may have an entry's name.
pub fn without_unneeded_functions(text: &str, entries: &[String]) -> String {
    keep_needed_functions(text, entries, false)
}

/// Removes the functions that the entries don't need. Unless some of those are launchers, no launcher is needed.
pub fn keep_needed_functions(text: &str, entries: &[String], has_launchers: bool) -> String {
    let tokens = tokens::tokens(text);
    let mut declarations = declarations::split(&tokens);
    let mut edits = Edits::default();
    let is_launcher = |it: &mut Declaration| it.kind == Kind::Function && launches::any(it.tokens);
    for launcher in declarations.extract_if(.., |it| !has_launchers && is_launcher(it)) {
        edits.remove(launcher.tokens);
    }
    for (declaration, is_needed) in declarations.iter().zip(declarations::needed_functions(&declarations, entries)) {
        if !is_needed {
            edits.remove(declaration.tokens);
        }
    }
    edits.apply(text)
}

/// The offset of the first line after the last `#include` that lies outside every conditional directive.
pub fn end_of_includes(text: &str) -> usize {
    let mut end = 0;
    let mut depth = 0;
    let mut has_include = false;
    for token in tokens::tokens(text) {
        match token.directive() {
            Some("if" | "ifdef" | "ifndef") => depth += 1,
            Some("endif") => depth -= 1,
            Some("include") => has_include = true,
            _ => {}
        }
        if has_include && depth == 0 {
            end = text.len().min(token.range().end + 1);
            has_include = false;
        }
    }
    end
}

/// The number of the line at an offset. What `-include` puts before a source ends with `#line 1`.
pub fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].rsplit("#line 1\n").next().unwrap_or_default().matches('\n').count() + 1
}
