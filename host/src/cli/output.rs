//! What the commands print on standard output.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use comfy_table::{Table, presets};
use kernmark_plugin_api::Values;
use kernmark_report::{printable_json, printable_lines};

use crate::error::{At, Result};

/// Prints text or JSON, with its control characters spelled out in a way that suits both.
pub fn say(line: impl Display) -> Result<()> {
    unless_closed(writeln!(std::io::stdout(), "{}", printable_lines(&printable_json(&line.to_string()))))
}

/// If the reader of standard output has gone, as `head` does, the command ends quietly.
pub fn unless_closed(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        written => written.at("standard output"),
    }
}

pub fn say_table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let mut table = Table::new();
    // Cells are spelled out first, so that the columns line up.
    let rows = rows.into_iter().map(|row| row.map(|cell| printable_lines(&cell).into_owned()));
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    say(table.trim_fmt())
}

/// Values as a plain JSON object.
pub fn object(values: &Values) -> serde_json::Value {
    values.iter().map(|(key, value)| (key, serde_json::json!(value.plain()))).collect()
}
