//! Runs a plugin in its unit tests, without a GPU and without `kernmark`.
//!
//! First create the plugin with [`Host::create`], which gives it a folder, a log and a device. Then:
//!
//! | to test a | use |
//! |---|---|
//! | reporter | [`Recording::play`], with a real run's journal or with [made-up rows](fixtures) |
//! | validator | [`Host::operands`] and [`judge`] |
//! | library | [`Host::operands`], and the library's own methods |
//! | source | [`read_problems`] |
//! | database | [`read_records`] |

#![deny(missing_docs)]

pub mod fixtures;
mod host;
mod memory;
mod reading;
mod recording;
#[cfg(test)]
mod tests;
mod trial;

pub use host::Host;
pub use reading::{Stored, read_problems, read_records};
pub use recording::Recording;
pub use trial::judge;
