//! Standard output and standard error, which tests can replace.

use std::io::{self, Write};

use kernmark_plugin_api::Result;

pub struct Screen {
    pub results: Box<dyn Write>,
    pub alerts: Box<dyn Write>,
}

impl Screen {
    pub fn standard() -> Self {
        Self { results: Box::new(io::stdout()), alerts: Box::new(io::stderr()) }
    }

    /// Writes results.
    pub fn print(&mut self, text: &str) -> Result<()> {
        kernmark_report::print_to(&mut self.results, text)
    }

    /// Writes a warning or an error. If that fails, there is nowhere left to say so.
    pub fn alert(&mut self, text: &str) {
        let _ = self.alerts.write_all(text.as_bytes());
    }
}
