//! Runs GPU source on the CPU, and finds what would go wrong on a GPU.
//!
//! A kernel that is compiled with `kernmark_checks.h` reports its accesses to memory and its barriers to `hooks`, which
//! pass them to the `check::Checker` of the core that runs the block.
//!
//! This is a crate of its own so that it is optimised in debug builds too.

mod block;
mod calls;
mod check;
mod elf;
mod finding;
mod grid;
mod hooks;
mod layout;
mod thread;

pub use block::STACK_BYTES;
pub use calls::Calls;
pub use finding::{Finding, Report, Site};
pub use grid::{Checks, Launch, MAX_BUSY_BLOCKS};
pub use hooks::Attach;
pub use layout::{DYNAMIC, GAP_BEFORE, Layout, SPACING};
pub use thread::Call;

pub const MAX_THREADS: u64 = 1024;
/// The shared memory of an emulated block. No GPU has more.
pub const MAX_SHARED: u64 = 256 << 10;
/// CUDA's limit on the shared arrays whose sizes the source gives.
pub const MAX_STATIC_SHARED: u64 = 48 << 10;

const WARP_SIZE: u32 = 32;
