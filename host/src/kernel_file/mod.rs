//! Kernel files, and the way from one of their tables to a solution that can be built and launched.

pub mod arguments;
mod catalog;
mod file;
mod options;
mod plan;
mod recipe;
mod reference;
mod space;
pub mod tensor_map;

pub use catalog::Catalog;
pub use file::{Kernel, KernelFile, Split};
pub use plan::{Planner, Unfit};
pub use recipe::{Code, Launch, Passed, Recipe};
pub use reference::{Cut, Piece};
pub use space::{Only, Pins, Space, Variant, tunable_value};

pub use crate::compile::is_identifier;
