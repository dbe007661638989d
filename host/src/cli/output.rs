//! What the commands print on standard output.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use comfy_table::{Table, presets};
use kernmark_plugin_api::Values;
use kernmark_report::{printable_json, printable_lines};

use crate::error::{At, Result};

/// Prints text or JSON, with its control characters escaped in a way that suits both.
pub fn print_line(line: impl Display) -> Result<()> {
    check_written(writeln!(std::io::stdout(), "{}", printable_lines(&printable_json(&line.to_string()))))
}

/// Checks a write to standard output. If the reader has exited, as `head` does, the process ends quietly.
pub fn check_written(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        written => written.at("standard output"),
    }
}

pub fn print_table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let mut table = Table::new();
    // Cells are escaped first, so that the columns line up.
    let rows = rows.into_iter().map(|row| row.map(|cell| printable_lines(&cell).into_owned()));
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    print_line(table.trim_fmt())
}

/// Converts values to a plain JSON object.
pub fn json_object(values: &Values) -> serde_json::Value {
    values.iter().map(|(key, value)| (key, serde_json::json!(value.plain()))).collect()
}
