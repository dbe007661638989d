//! Finding and loading plugins, and the chain that the configuration makes of them.

mod chain;
mod config;
pub mod database;
mod loader;
mod registry;
pub mod reporters;
mod services;
mod spec;

pub use chain::{Chain, ConfiguredPlugin};
pub use config::ChainOptions;
pub use loader::Kind;
pub use registry::{Location, Registry};
pub use services::{Note, Notes, ProvenanceStore, Services, Subscription};
