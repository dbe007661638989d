//! The cells of the client's CSV files.

use gpoint::GPoint;
use kernmark_plugin_api::{Row, Value};
use kernmark_report::{is_formula, printable, time_us};

/// With six significant digits, as C++ prints it.
pub fn number(number: f64) -> String {
    GPoint(number).to_string()
}

/// Text that stays text, and one cell.
pub fn text(text: &str) -> String {
    let text = format!("{}{}", if is_formula(text) { "'" } else { "" }, printable(text));
    if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

/// What was reported under a key, or nothing.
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
    /// `None` unless the row may win and has a time.
    pub fn of(row: &Row, flops: u64) -> Option<Self> {
        let time_us = time_us(row).filter(|_| row.status.can_win())?;
        Some(Self { time_us, gflops: flops as f64 / time_us / 1e3 })
    }
}
