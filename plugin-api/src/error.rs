use std::fmt::{self, Display};

use abi_stable::StableAbi;
use abi_stable::std_types::RString;
use serde::{Deserialize, Serialize};

/// The result of any call between the host and a plugin.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`], which decides the exit status.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// The user's command line or input is wrong. The exit status is 2.
    Input,
    /// The machine, the device or a plugin has failed. The exit status is 3.
    Environment,
    /// The device's memory is too small. The solution is skipped.
    OutOfMemory,
}

/// An error for the user. A good message says where it happened, what went wrong, and what to do about it.
///
/// The `?` operator turns any standard error into a [`Fault::Environment`].
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    /// The kind of error.
    pub fault: Fault,
    /// The text that the user sees.
    pub message: RString,
}

impl Error {
    /// An error of the given kind.
    pub fn new(fault: Fault, message: impl Display) -> Self {
        Self { fault, message: message.to_string().into() }
    }

    /// An error in the user's command line or input.
    pub fn input(message: impl Display) -> Self {
        Self::new(Fault::Input, message)
    }

    /// A failure of the machine, the device or the plugin.
    pub fn environment(message: impl Display) -> Self {
        Self::new(Fault::Environment, message)
    }

    /// Puts `place: ` in front of the message. The place is usually a file's name, or `file:line`.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.fault, format_args!("{place}: {}", self.message))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::environment(error)
    }
}
