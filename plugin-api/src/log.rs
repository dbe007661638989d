use std::fmt::Display;

use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};

use crate::abi::LogObject;

/// How important a message is, from most to least.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Something went wrong.
    Error,
    /// A warning.
    Terse,
    /// Ordinary information.
    Normal,
    /// Detail.
    Verbose,
    /// Information for the author of a plugin.
    Debug,
}

/// The host's log. Get it from [`Setup::log`](crate::Setup::log).
///
/// A message reaches the reporters after the plugin's current call has returned.
#[derive(Clone)]
pub struct Log(pub(crate) LogObject);

impl Log {
    /// Writes a message.
    pub fn write(&self, level: Level, message: impl Display) {
        self.0.write(level, message.to_string().as_str().into());
    }

    /// Writes a warning.
    pub fn warn(&self, message: impl Display) {
        self.write(Level::Terse, message);
    }
}
