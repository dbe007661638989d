//! Writing files without harm to what users keep. See docs/reference/files.md.
//!
//! [`replace`] changes a file in one step. A [`Folder`] also remembers what kernmark wrote, and replaces nothing else.
//! Every error names its file, and a refusal is a fault of the input.

mod document;
mod folder;
mod manifest;
mod replace;
#[cfg(test)]
mod tests;
mod tree;

use std::io;
use std::path::Path;

use kernmark_plugin_api::Error;

pub use document::Document;
pub use folder::{Folder, Origin, protect_input};
pub use manifest::FILE_NAME as MANIFEST;
pub use replace::{TEMPORARY_PREFIX, check_writable, create_private_folder, create_shared, follow_links, replace};
pub use tree::files_under;

/// Returns a function that adds the path to an I/O error.
fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::from(error).at(path.display())
}
