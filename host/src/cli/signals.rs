//! Ctrl-C, and a scheduler's SIGTERM. The first signal cancels the run, and a second one ends the process at once.

use std::sync::Arc;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::cancellation::Cancellation;
use crate::error::{Exit, Result};

/// Installs the handlers, and returns the token that they cancel.
pub fn listen() -> Result<Cancellation> {
    let cancellation = Cancellation::new();
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, Exit::Interrupted.code().into(), cancellation.flag())?;
        flag::register(signal, cancellation.flag())?;
    }
    // With a handler, a limit on the size of files is an error of the write, like a full disk.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(cancellation)
}
