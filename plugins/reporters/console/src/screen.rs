//! The two streams.

use std::io::{self, ErrorKind, Write};

use kernmark_plugin_api::{Error, Result};

pub struct Screen {
    pub results: Box<dyn Write>,
    pub alerts: Box<dyn Write>,
}

impl Screen {
    pub fn standard() -> Self {
        Self { results: Box::new(io::stdout()), alerts: Box::new(io::stderr()) }
    }

    /// Writes results. A reader that has left, such as `head`, is no fault: the run's files are still wanted.
    pub fn print(&mut self, text: &str) -> Result<()> {
        match self.results.write_all(text.as_bytes()).and_then(|()| self.results.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::from(error).at("standard output")),
            _ => Ok(()),
        }
    }

    /// Writes a warning or an error. If that fails, there is nowhere left to say so.
    pub fn alert(&mut self, text: &str) {
        let _ = self.alerts.write_all(text.as_bytes());
    }
}
