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
        Self { width: if text.is_ascii() { text.len() } else { measure_text_width(&text) }, text, style }
    }

    pub fn plain(text: &str) -> Self {
        Self::styled(text, Style::new())
    }

    /// The text if there is one, else a blank.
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

/// A table without rules. A column whose cells are all blank is left out. Nothing is cut or wrapped, so that a name
/// can be copied and a row found with `grep`.
pub fn render<const N: usize>(columns: [(&str, Alignment); N], rows: &[[Cell; N]]) -> String {
    let titles = columns.map(|(title, _)| Cell::styled(title, Style::new().dim()));
    let width = |column: usize| rows.iter().map(|row| row[column].width).max().filter(|&width| width > 0);
    let shown: Vec<_> = (0..N).filter_map(|column| Some((column, width(column)?.max(titles[column].width)))).collect();
    let mut table = String::new();
    for row in [&titles].into_iter().chain(rows).filter(|_| !shown.is_empty()) {
        // Blanks are held back until text follows, so that no line ends with any.
        let mut blanks = 0;
        for &(column, width) in &shown {
            let cell = &row[column];
            let before = if columns[column].1 == Alignment::Right { width - cell.width } else { 0 };
            blanks += 2 + before;
            if cell.width > 0 {
                table.extend(std::iter::repeat_n(' ', std::mem::take(&mut blanks)));
                let _ = write!(table, "{}", cell.style.apply_to(&cell.text));
            }
            blanks += width - cell.width - before;
        }
        table.push('\n');
    }
    table
}
