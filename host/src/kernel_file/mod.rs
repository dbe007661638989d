//! Kernel files, and the way from one of their tables to a solution that can be built and launched.
//!
//! `file.rs` reads a file's tables (`table.rs`) into [`Kernel`]s, and `catalog.rs` chooses the kernels of each problem.
//! `space/` finds a kernel's variants. `planner.rs` turns one variant into a [`Recipe`], which the worker runs.

mod arg;
pub mod arguments;
mod catalog;
mod defaults;
mod file;
pub mod harness;
mod launch;
mod macros;
mod options;
mod parameters;
mod piece;
mod pins;
mod planner;
mod recipe;
mod signature;
mod space;
mod table;
mod tensor_map;
mod tunable;
mod variant_keys;
mod work;

pub use arg::HANDLES;
pub use catalog::Catalog;
pub use file::{Kernel, KernelFile};
pub use harness::Harness;
pub use piece::{Cut, Piece};
pub use pins::{Only, Pins, tunable_value};
pub use planner::{Planner, Unfit, solution_name};
pub use recipe::{ArgumentValue, Code, Constant, InPlace, Launch, Operands, Recipe};
pub use space::{Space, Variant};
pub use table::MAX_ALIGNMENT;
