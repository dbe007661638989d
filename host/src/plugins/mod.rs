//! Finding and loading plugins, and the chain that the configuration makes of them.

mod chain;
mod condition;
mod config;
pub mod database;
mod edits;
mod loader;
mod registry;
pub mod reporters;
mod services;
mod spec;

pub use chain::{Chain, ConfiguredPlugin};
pub use edits::ChainOptions;
pub use loader::Kind;
pub use registry::{Location, Registry};
pub use services::{Note, Notes, ProvenanceStore, Services, Subscription};
