//! Text in aligned columns.

use std::fmt::Write;

use console::{Alignment, Style, measure_text_width};
use kernmark_plugin_api::Status;
use kernmark_report::printable;

/// Text that is safe to print, with its style.
pub struct Cell {
    text: String,
    width: usize,
    style: Style,
}

impl Cell {
    pub fn styled(text: &str, style: Style) -> Self {
        let text = printable(text).into_owned();
        let width = if text.is_ascii() { text.len() } else { measure_text_width(&text) };
        Self { text, width, style }
    }

    pub fn plain(text: &str) -> Self {
        Self::styled(text, Style::new())
    }

    /// A cell that is blank if there is no text.
    pub fn optional(text: Option<String>) -> Self {
        Self::plain(&text.unwrap_or_default())
    }
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Passed => Style::new().green(),
        Status::Unchecked => Style::new().yellow(),
        Status::Skipped => Style::new().dim(),
        _ => Style::new().red(),
    }
}

/// A column that has at least one cell with text.
struct VisibleColumn {
    index: usize,
    width: usize,
    alignment: Alignment,
}

/// Renders a table without borders, and leaves out any column whose cells are all blank.
///
/// Nothing is cut or wrapped, so that users can copy a name and find a row with `grep`.
pub fn render<'a>(columns: impl AsRef<[(&'a str, Alignment)]>, rows: &[impl AsRef<[Cell]>]) -> String {
    let columns = columns.as_ref();
    let titles: Vec<_> = columns.iter().map(|(title, _)| Cell::styled(title, Style::new().dim())).collect();
    let mut visible = Vec::new();
    for (index, &(_, alignment)) in columns.iter().enumerate() {
        let width = rows.iter().map(|row| row.as_ref()[index].width).max().unwrap_or(0);
        if width > 0 {
            visible.push(VisibleColumn { index, width: width.max(titles[index].width), alignment });
        }
    }
    let mut table = String::new();
    if !visible.is_empty() {
        write_row(&mut table, &titles, &visible);
        for row in rows {
            write_row(&mut table, row.as_ref(), &visible);
        }
    }
    table
}

fn write_row(table: &mut String, row: &[Cell], columns: &[VisibleColumn]) {
    // Blanks are held back until text follows, so that no line ends in blanks.
    let mut blanks = 0;
    for column in columns {
        let cell = &row[column.index];
        let padding = column.width - cell.width;
        let left_padding = if column.alignment == Alignment::Right { padding } else { 0 };
        blanks += 2 + left_padding;
        if cell.width > 0 {
            table.extend(std::iter::repeat_n(' ', blanks));
            let _ = write!(table, "{}", cell.style.apply_to(&cell.text));
            blanks = 0;
        }
        blanks += padding - left_padding;
    }
    table.push('\n');
}
