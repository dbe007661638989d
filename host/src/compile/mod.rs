//! Turns source into binaries.
//!
//! A [`Unit`] says what to compile, and for which [`Target`]. A [`Builder`] looks the unit up in the cache, or compiles
//! it in a child process: with [`rtc`] or [`offline`] for a GPU, and with [`cpp`] for the CPU. The [`Pool`] runs a
//! builder on every core, ahead of the worker.

pub mod binary;
mod builder;
mod cache;
pub mod cpp;
mod dependencies;
pub mod failure;
mod files;
pub mod limits;
mod macros;
pub mod noise;
pub mod offline;
mod parts;
mod pool;
mod program;
pub mod rtc;
mod source_file;
mod standalone;
pub mod syntax;
mod target;
mod unit;

pub use binary::{Binary, Description, Parameter};
pub use builder::{Builder, serve};
pub use cache::{cached, prune};
pub use dependencies::Dependencies;
use dependencies::FilesRead;
pub use files::hash_file;
pub use kernmark_text::is_identifier;
pub use macros::Macros;
pub use parts::Part;
pub use pool::{Built, Pool};
pub use program::LAUNCHER;
pub use source_file::SourceFile;
pub use standalone::standalone;
use standalone::with_own_headers;
pub use target::Target;
use unit::Compiled;
pub use unit::Unit;

/// Compiles a regular expression that is a constant.
pub fn pattern(text: &str) -> regex_lite::Regex {
    regex_lite::Regex::new(text).expect("a valid pattern")
}
