//! The columns, which are the same in every run so that files can be concatenated.

use std::fmt::{self, Write};

use kernmark_plugin_api::{Row, Value};
use kernmark_report::record::Field;
use kernmark_report::run_info::RunInfo;
use kernmark_report::{finite, first_line, is_formula, is_valid_time, reduced_precision, values};

use Column::{Count, Fixed, Number, Text};

/// A column's title, and where its cells come from.
#[derive(Clone, Copy)]
pub enum Column {
    /// One of the fields that every record has.
    Fixed(&'static str),
    /// A number from the row's values.
    Number(&'static str),
    /// A whole number from the row's values.
    Count(&'static str),
    /// A text from the row's values.
    Text(&'static str),
}

pub const COLUMNS: &[Column] = &[
    Fixed("problem"),
    Fixed("solution"),
    Fixed("status"),
    Fixed("time_us"),
    Number("ci_low_us"),
    Number("ci_high_us"),
    Fixed("winner"),
    Fixed("tied"),
    Fixed("baseline"),
    Fixed("speedup"),
    Number("gflops"),
    Number("gbps"),
    Number("ceiling"),
    Text("bound"),
    Fixed("run"),
    Fixed("op"),
    Fixed("dims"),
    Fixed("labels"),
    Fixed("calls"),
    Fixed("family"),
    Fixed("tunables"),
    Fixed("emulated"),
    Fixed("precision"),
    Fixed("workspace"),
    Text("timer"),
    Text("cache"),
    Count("samples"),
    Fixed("dropped"),
    Count("registers"),
    Count("spill_bytes"),
    Count("shared_bytes"),
    Number("clock_mhz"),
    Number("power_w"),
    Number("temperature_c"),
    Text("throttled"),
    Number("error"),
    Fixed("reason"),
    Number("host_us"),
    Text("kernel_shares"),
    Number("energy_uj"),
];

/// The titles of the columns that follow: what the validators have reported, and where the run comes from.
pub const FURTHER_TITLES: [&str; 5] = ["validator_values", "commit", "dirty", "host", "tags"];

/// The cells under [`FURTHER_TITLES`].
pub fn further_cells(row: &Row, info: &RunInfo) -> [String; 5] {
    let reported = values::of_validators(row).filter(|(key, _)| *key != "error");
    [
        values::pairs(reported.map(|(key, value)| (key, value.to_string()))),
        info.commit.clone().unwrap_or_default(),
        info.dirty.map(|dirty| dirty.to_string()).unwrap_or_default(),
        info.host.clone().unwrap_or_default(),
        info.tags_text(),
    ]
}

/// Writes one of a row's values into an empty cell.
pub fn write_value(cell: &mut String, value: Option<&Value>) -> fmt::Result {
    match value {
        Some(Value::Text(text)) => write_cell(cell, Field::Text(text)),
        Some(value) => write!(cell, "{value}"),
        None => Ok(()),
    }
}

impl Column {
    pub fn title(self) -> &'static str {
        let (Fixed(title) | Number(title) | Count(title) | Text(title)) = self;
        title
    }

    /// Picks this column's value from a record's fields or from its row.
    pub fn field<'a>(self, fields: &[(&str, Field<'a>)], row: &'a Row) -> Field<'a> {
        match self {
            Fixed(title) => {
                let (_, field) = fields.iter().find(|(name, _)| *name == title).expect("every record has this field");
                *field
            }
            Number(key) => Field::Number(finite(&row.values, key)),
            Count(key) => Field::Count(row.values.unsigned(key)),
            Text(key) => Field::Text(row.values.text(key).unwrap_or_default()),
        }
    }
}

/// Writes a field into an empty cell. Text that a spreadsheet would evaluate gets a leading apostrophe.
pub fn write_cell(cell: &mut String, field: Field) -> fmt::Result {
    match field {
        Field::Text(text) => cell.push_str(text),
        Field::Lines(text) => cell.push_str(first_line(text)),
        Field::Status(status) => cell.push_str(status.name()),
        Field::Precision(solution) => cell.push_str(&reduced_precision(solution)),
        Field::Values(values) => {
            for (key, value) in values.iter() {
                let separator = if cell.is_empty() { "" } else { " " };
                write!(cell, "{separator}{key}={value}")?;
            }
        }
        Field::Flag(flag) => write!(cell, "{flag}")?,
        Field::Count(Some(count)) => write!(cell, "{count}")?,
        Field::Number(Some(number)) => write!(cell, "{number}")?,
        Field::Time(Some(time)) if is_valid_time(time) => write!(cell, "{time}")?,
        Field::Count(None) | Field::Number(None) | Field::Time(_) | Field::Verdicts(_) => {}
    }
    // A negative number starts like a formula, but must stay a number.
    if !matches!(field, Field::Number(_)) && is_formula(cell) {
        cell.insert(0, '\'');
    }
    Ok(())
}
