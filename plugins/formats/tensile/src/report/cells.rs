//! The cells of the client's CSV files.

use gpoint::GPoint;
use kernmark_plugin_api::{Row, Value};
use kernmark_report::{is_formula, printable, time_us};

/// Formats a number with six significant digits, as C++ does.
pub fn number(number: f64) -> String {
    GPoint(number).to_string()
}

/// Escapes text so that it stays one cell, and a spreadsheet doesn't evaluate it.
pub fn text(text: &str) -> String {
    let apostrophe = if is_formula(text) { "'" } else { "" };
    let text = format!("{apostrophe}{}", printable(text));
    if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

/// The cell for one of a row's values. It is empty if the row has no such value.
pub fn reported(row: &Row, key: &str) -> String {
    match row.values.get(key) {
        None => String::new(),
        Some(Value::Float(value)) => number(*value),
        Some(whole @ (Value::Unsigned(_) | Value::Signed(_))) => whole.to_string(),
        Some(other) => text(&other.to_string()),
    }
}

/// How fast a solution is.
#[derive(Clone, Copy)]
pub struct Speed {
    pub time_us: f64,
    pub gflops: f64,
}

impl Speed {
    /// Returns `None` unless the row can win and has a time.
    pub fn of(row: &Row, flops: u64) -> Option<Self> {
        if !row.status.can_win() {
            return None;
        }
        let time_us = time_us(row)?;
        Some(Self { time_us, gflops: flops as f64 / time_us / 1e3 })
    }
}
