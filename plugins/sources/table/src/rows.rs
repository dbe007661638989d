//! A file's text as tables, and a table as rows of cells.

use kernmark_fields::{OPERATIONS, Operation};
use kernmark_plugin_api::{Error, Result};

/// The first header has to be among this many first lines.
pub const MAX_TITLE_LINES: usize = 100;
pub const MAX_COLUMNS: usize = 256;
/// The space comes last, since the other separators may have spaces around them.
const SEPARATORS: [u8; 5] = *b",;\t| ";

/// A header, and the rows under it up to the next header that is different.
pub struct Table<'a> {
    pub operation: &'static Operation,
    pub separator: u8,
    pub header: Vec<String>,
    /// The header's line.
    pub line: usize,
    /// The text from below the header to the end of the file.
    body: &'a str,
}

/// One record of a table.
pub struct Row<'a> {
    pub line: usize,
    pub cells: Vec<String>,
    /// The record as it stands in the file.
    pub text: &'a str,
    /// The text after the record.
    rest: &'a str,
}

impl<'a> Table<'a> {
    /// Finds the table under the first line that names all of an operation's required fields. Lines end in line feeds.
    pub fn find(text: &'a str) -> Option<Self> {
        let mut body = text;
        for (candidate, line) in text.split_inclusive('\n').zip(1..=MAX_TITLE_LINES) {
            body = &body[candidate.len()..];
            for separator in SEPARATORS {
                let Some(row) = records(candidate, separator, line).next() else { continue };
                if let Some(table) = Self::under(&row, separator, body) {
                    return Some(table);
                }
            }
        }
        None
    }

    /// The table under a row, if the row is a header.
    fn under(row: &Row, separator: u8, body: &'a str) -> Option<Self> {
        let header = as_header(&row.cells);
        let operation = OPERATIONS.iter().find(|operation| is_header_of(operation, &header, separator))?;
        Some(Self { operation, separator, header, line: row.line, body })
    }

    /// The table that starts at a row of this one, if that row is another header.
    fn starting_at(&self, row: &Row<'a>) -> Option<Self> {
        if row.has_a_number() || row.text.starts_with('#') || self.is_header(row) {
            return None;
        }
        Self::under(row, self.separator, row.rest)
    }

    /// The file's next table.
    pub fn next(&self) -> Option<Self> {
        records(self.body, self.separator, self.line + 1).find_map(|row| self.starting_at(&row))
    }

    /// All of the table's records, including comments, rules and repeats of the header.
    pub fn records(&self) -> impl Iterator<Item = Row<'a>> {
        records(self.body, self.separator, self.line + 1).take_while(|row| self.starting_at(row).is_none())
    }

    /// The records that aren't decoration.
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> {
        self.records().filter(|row| !self.is_decoration(row))
    }

    /// The records of a text above the header.
    pub fn titles(&self, text: &'a str) -> impl Iterator<Item = Row<'a>> {
        let lines = text.lines().zip(1..self.line);
        lines.filter_map(|(title, line)| records(title, self.separator, line).next())
    }

    pub fn is_header(&self, row: &Row) -> bool {
        row.cells.len() == self.header.len() && !row.has_a_number() && as_header(&row.cells) == self.header
    }

    /// Whether the table is the output of rocblas-bench or hipblaslt-bench, which has messages between the rows.
    pub fn is_bench_output(&self) -> bool {
        self.header.iter().any(|name| name == "rocblas-Gflops" || name == "hipblaslt-Gflops")
    }

    /// Whether a record is empty, a rule, the header again, or a bench program's message.
    pub fn is_decoration(&self, row: &Row) -> bool {
        row.cells.iter().all(|cell| cell.trim_matches(['-', ':', '=', '`']).is_empty())
            || self.is_header(row)
            || (self.is_bench_output() && !row.has_a_number())
    }
}

impl Row<'_> {
    fn has_a_number(&self) -> bool {
        self.cells.iter().any(|cell| cell.parse::<f64>().is_ok())
    }

    /// Refuses an unclosed quotation mark, which makes one cell of all the rows below.
    pub fn check_quotes(&self) -> Result<()> {
        if self.text.contains('\n') && self.text.matches('"').count() % 2 == 1 {
            return Err(Error::input("a quotation mark is never closed; close or remove it"));
        }
        Ok(())
    }
}

/// Reads cells as a header. hipblaslt-bench puts the solution's number before each header, as in `[0]:transA`.
fn as_header(cells: &[String]) -> Vec<String> {
    let mut header = cells.to_vec();
    if let Some(first) = header.first_mut()
        && let Some((number, name)) = first.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        && number.parse::<u64>().is_ok()
    {
        *first = name.trim_start_matches(':').into();
    }
    header
}

/// Whether cells are an operation's header. With spaces between them they could be a title, so most must be fields.
pub fn is_header_of(operation: &Operation, header: &[String], separator: u8) -> bool {
    let fields: Vec<_> = header.iter().take(MAX_COLUMNS).filter_map(|name| operation.field(name)).collect();
    let is_prose = separator == b' ' && (2 * fields.len() < header.len() || header.concat().contains([',', '(', '=']));
    !is_prose && operation.required().all(|field| fields.contains(&field))
}

/// The records of a text that starts on the given line.
fn records(text: &str, separator: u8, mut next_line: usize) -> impl Iterator<Item = Row<'_>> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let mut offset = 0;
    std::iter::from_fn(move || {
        // The input is valid text and the records may differ in length, so reading can't fail.
        let has_record = reader.read_record(&mut record).ok()?;
        if !has_record {
            return None;
        }
        let written = &text[offset..reader.position().byte() as usize];
        let line = next_line + written.bytes().take_while(|&byte| byte == b'\n').count();
        offset += written.len();
        next_line += written.matches('\n').count();
        Some(Row { line, cells: cells(&record, separator), text: written.trim(), rest: &text[offset..] })
    })
}

fn cells(record: &csv::StringRecord, separator: u8) -> Vec<String> {
    // The reader takes quotation marks that follow a space for text, so they are removed here.
    let cells = record.iter().map(|cell| cell.trim().trim_matches('"').trim());
    cells.filter(|cell| separator != b' ' || !cell.is_empty()).map(String::from).collect()
}
