//! Reading a file's tables into problems.

use kernmark_fields::{OPERATIONS, listed};
use kernmark_plugin_api::{Error, Level, Problem, Result, Values};
use kernmark_text::Omissions;

use crate::columns::Columns;
use crate::empty_cells::EmptyCells;
use crate::rows::{MAX_TITLE_LINES, Row, Table};
use crate::totals::{RowKind, Totals};

/// Passes each row's problem to `push`, and returns remarks on what was skipped or assumed.
pub fn read(
    name: &str,
    text: &str,
    options: &Values,
    push: impl FnMut(Problem) -> Result<()>,
) -> Result<Vec<(Level, String)>> {
    let text = with_line_feeds(text);
    let first = Table::find(&text).ok_or_else(|| no_header().at(name))?;
    let mut reader = Reader { name, options, push, remarks: Vec::new(), unusual_rows: Omissions::default(), rows: 0 };
    reader.check_titles(&first, &text)?;
    let header_line = first.line;
    for table in std::iter::successors(Some(first), Table::next) {
        reader.read_table(&table)?;
    }
    if reader.rows == 0 {
        let error = Error::input("the header has no rows under it; add a row for each problem");
        return Err(error.at(format_args!("{name}:{header_line}")));
    }
    let mut remarks: Vec<_> =
        reader.remarks.iter().map(|remark| (Level::Normal, format!("{name}: {remark}"))).collect();
    if reader.unusual_rows.count() > 0 {
        remarks.push((Level::Terse, format!("{name}: check these rows:{}", reader.unusual_rows)));
    }
    Ok(remarks)
}

pub fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn no_header() -> Error {
    let needs: Vec<_> = OPERATIONS.iter().map(|op| format!("{} for {}", listed(op.required()), op.name)).collect();
    let needs = needs.join(", or ");
    Error::input(format_args!("no header in the first {MAX_TITLE_LINES} lines; add one that names the columns {needs}"))
}

struct Reader<'a, P> {
    name: &'a str,
    options: &'a Values,
    push: P,
    remarks: Vec<String>,
    unusual_rows: Omissions,
    /// The number of problems so far.
    rows: u64,
}

impl<P: FnMut(Problem) -> Result<()>> Reader<'_, P> {
    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.name)
    }

    fn columns<'t>(&self, table: &'t Table, options: &'t Values) -> Result<Columns<'t>> {
        Columns::new(table, options).map_err(|error| error.at(self.place(table.line)))
    }

    /// Refuses a row above the header. Sorting a file moves its header below rows, which would then look like titles.
    fn check_titles(&self, table: &Table, text: &str) -> Result<()> {
        let columns = self.columns(table, self.options)?;
        match table.titles(text).find(|title| !title.text.starts_with('#') && columns.problem(&title.cells).is_ok()) {
            Some(row) => Err(Error::input("this row is above the header; move the header up").at(self.place(row.line))),
            None => Ok(()),
        }
    }

    fn read_table(&mut self, table: &Table) -> Result<()> {
        let columns = self.columns(table, self.options)?;
        let mut empty_cells = EmptyCells::new(&columns, self.options.text("empty"));
        let mut totals = Totals::default();
        let mut repeats = RepeatedProblems::default();
        for row in table.records() {
            if table.is_decoration(&row) {
                repeats.note_decoration(&row);
                continue;
            }
            let origin = self.place(row.line);
            row.check_quotes().map_err(|error| error.at(&origin))?;
            if self.is_comment(&row, &columns) {
                continue;
            }
            let kind = totals.classify(&columns.cells(&row.cells)).map_err(|error| error.at(&origin))?;
            match kind {
                RowKind::Problem => {}
                RowKind::Doubtful => self.flag(&row, "read as problems, but may be totals"),
                RowKind::Total => {
                    self.flag(&row, "left out as totals");
                    continue;
                }
            }
            let problem = empty_cells.problem(&row.cells).map_err(|error| error.at(&origin))?;
            if self.options.get("empty").is_none() {
                for name in columns.defaulted(&row.cells) {
                    self.flag(&row, format!("`{name}` is empty, and has its default"));
                }
            }
            if !repeats.is_repeat(&problem) {
                self.rows += 1;
                (self.push)(Problem { origin: origin.into(), ..problem })?;
            }
        }
        for remark in columns.remarks() {
            if !self.remarks.contains(&remark) {
                self.remarks.push(remark);
            }
        }
        Ok(())
    }

    /// Asks the user to check a row.
    fn flag(&mut self, row: &Row, remark: impl Into<String>) {
        self.unusual_rows.add(row.line as u64, remark.into());
    }

    /// A `#` starts a comment, unless it is part of an id such as `#12`, of a quoted cell or of a spreadsheet's error.
    fn is_comment(&mut self, row: &Row, columns: &Columns) -> bool {
        let first = &row.cells[0];
        if !first.starts_with('#') || is_spreadsheet_error(first) {
            return false;
        }
        let is_id = first[1..].starts_with(|next: char| next.is_ascii_digit()) || row.text.starts_with('"');
        // A row with a bad value must get its error, and not be taken for a comment.
        let has_a_rows_form = is_id && columns.starts_with_a_label() && row.cells.len() == columns.width();
        let is_a_row = has_a_rows_form || columns.problem(&row.cells).is_ok();
        if is_a_row && is_id {
            self.flag(row, "read as problems; put a space after `#` to leave them out");
            return false;
        }
        if is_a_row {
            self.flag(row, "left out as comments");
        }
        true
    }
}

/// Whether a cell is an error such as `#N/A`, `#DIV/0!` or `#NAME?`, which looks like a comment.
fn is_spreadsheet_error(cell: &str) -> bool {
    let is_one_word = !cell.contains(|letter: char| letter.is_lowercase() || letter.is_whitespace());
    matches!(cell, "#N/A" | "#NV") || (is_one_word && cell.ends_with(['!', '?']))
}

/// hipblaslt-bench prints a problem again for each further solution, and for the winner. Those rows aren't more calls.
#[derive(Default)]
struct RepeatedProblems {
    last_key: String,
    /// Whether a header has announced that the next row is for a further solution or for the winner.
    expects_repeat: bool,
}

impl RepeatedProblems {
    fn note_decoration(&mut self, record: &Row) {
        let is_further_header = record.text.starts_with('[') && !record.text.starts_with("[0]");
        self.expects_repeat |= is_further_header || record.text.starts_with("Winner");
    }

    /// Takes the next row's problem, and returns whether the row only repeats the one before.
    fn is_repeat(&mut self, problem: &Problem) -> bool {
        let is_repeat = self.expects_repeat && problem.key == self.last_key;
        self.expects_repeat = false;
        self.last_key = problem.key.to_string();
        is_repeat
    }
}
