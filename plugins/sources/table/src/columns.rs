//! What each column means, and a row as a problem.

use kernmark_fields::{Field, Fields, OPERATIONS, listed};
use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{Error, Problem, Result, Values};

use crate::rows::{MAX_COLUMNS, Table, heads};
use crate::totals::Cells;

/// A table's columns: a field each, or a note.
pub struct Columns<'a> {
    table: &'a Table<'a>,
    options: &'a Values,
    fields: Vec<Option<&'static Field>>,
    defaults: Fields<'a>,
}

impl<'a> Columns<'a> {
    /// Reads the header, with the plugin's options.
    pub fn new(table: &'a Table, options: &'a Values) -> Result<Self> {
        let Table { operation, header, .. } = table;
        if header.len() > MAX_COLUMNS {
            return Err(Error::input(format_args!("a table may have {MAX_COLUMNS} columns at most")));
        }
        let notes = options.text("notes").unwrap_or_default();
        let is_note =
            |name: &str| !name.is_empty() && notes.split('+').any(|note| note.trim().eq_ignore_ascii_case(name));
        let names: Vec<_> = header.iter().map(|name| if is_note(name) { "" } else { name }).collect();
        let mut defaults = Fields::default();
        for field in operation.fields {
            options.text(field.name).map(|value| defaults.set(field, value));
        }
        let columns = Self { table, options, fields: operation.columns(&names), defaults };
        columns.check_operation(&names)?;
        for (index, name) in header.iter().enumerate().filter(|(_, name)| !is_note(name)) {
            let Some(fault) = columns.fault(index) else { continue };
            return Err(Error::input(if name.is_empty() {
                format!("column {}, which has no name, {fault}; name it", index + 1)
            } else {
                format!("column {} {fault}; rename it, or keep it as a note with `-p table:notes={name}`", quoted(name))
            }));
        }
        Ok(columns)
    }

    /// Refuses a header that has what another operation requires too, unless this one requires all of that.
    fn check_operation(&self, names: &[&str]) -> Result<()> {
        let Table { operation, separator, .. } = self.table;
        let header: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let mut rivals = OPERATIONS.iter().filter(|other| heads(&header, other, *separator));
        match rivals.find(|other| other.required().any(|field| operation.field(field.name).is_none())) {
            Some(other) => Err(Error::input(format_args!(
                "the columns fit both {} and {}; remove those that only one of them needs",
                operation.name, other.name
            ))),
            None => Ok(()),
        }
    }

    /// Why a column is neither a sound field nor a harmless note.
    fn fault(&self, index: usize) -> Option<String> {
        let operation = self.table.operation;
        if let Some(field) = self.fields[index] {
            return self.fields[..index].contains(&Some(field)).then(|| format!("gives `{}` again", field.name));
        }
        let name = self.name(index);
        if operation.vocabulary.is_note(name) {
            return None;
        }
        let meant = listed(operation.resembling(name).filter(|field| !self.fields.contains(&Some(field))));
        if !meant.is_empty() {
            return Some(format!("is unknown, but close to {meant}"));
        }
        let rows = self.table.rows().filter(|row| !row.text.starts_with("# "));
        let cell = operation.vocabulary.telling_cell(name, rows.filter_map(|row| row.cells.into_iter().nth(index)))?;
        Some(format!("is unknown, but with {} it looks as if it changes the work", quoted(&cell)))
    }

    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// Whether its first column only names the rows.
    pub fn starts_with_a_label(&self) -> bool {
        self.fields.first().is_some_and(Option::is_none)
    }

    pub fn name(&self, index: usize) -> &str {
        &self.table.header[index]
    }

    /// Whether a column gives a field that no option fills.
    pub fn lacks_a_default(&self, index: usize) -> bool {
        self.fields[index].is_some_and(|field| self.options.get(field.name).is_none())
    }

    /// The names of such columns whose cells are empty in a row.
    pub fn defaulted(&self, row: &[String]) -> impl Iterator<Item = &str> {
        let is_defaulted = |&index: &usize| self.lacks_a_default(index) && row[index].is_empty();
        (0..self.width().min(row.len())).filter(is_defaulted).map(|index| self.name(index))
    }

    /// What tells whether a row is a total.
    pub fn cells<'r>(&self, row: &'r [String]) -> Cells<'r> {
        let first = row.iter().find(|cell| !cell.is_empty()).map_or("", String::as_str);
        let mut cells = Cells { first, label: "", sizes: Vec::new(), settings: Vec::new() };
        for (index, &field) in self.fields.iter().enumerate() {
            let cell = row.get(index).map_or("", String::as_str);
            match field {
                Some(field) if field.default.is_none() => {
                    let size = self.plain_number(cell, Some(field)).parse().unwrap_or(f64::NAN);
                    cells.sizes.push(Some(size).filter(|_| !cell.is_empty()));
                }
                Some(field) if field.name != "calls" => cells.settings.push(cell),
                None if cells.label.is_empty() && cell.contains(char::is_alphabetic) => cells.label = cell,
                _ => {}
            }
        }
        cells
    }

    /// What users should know of how the columns were read.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        let unread =
            self.table.header.iter().zip(&self.fields).filter(|(name, field)| field.is_none() && !name.is_empty());
        let notes: Vec<_> = unread.map(|(name, _)| name.as_str()).collect();
        if !notes.is_empty() {
            remarks.push(format!("kept as notes, with no effect on the work: {}", notes.join(", ")));
        }
        let has = |names: &[&str]| self.fields.iter().flatten().any(|field| names.contains(&field.name));
        if !has(&["type", "A"]) && self.options.get("type").is_none() {
            let assumed =
                if has(&["d_type"]) { Some("as `d_type`") } else { self.table.is_bench_output().then_some("f32") };
            remarks.extend(
                assumed.map(|it| format!("no column gives the inputs' type, so it is {it}; `-p table:type=` sets it")),
            );
        }
        let has_float8 = || self.table.rows().any(|row| row.cells.iter().any(|cell| cell == "f8_r" || cell == "bf8_r"));
        if self.table.is_bench_output() && has_float8() {
            remarks.push(
                "`f8_r` and `bf8_r` are read as OCP types; for MI300's, write `f8_fnuz_r` and `bf8_fnuz_r`".into(),
            );
        }
        remarks
    }

    /// The problem in a row.
    pub fn problem(&self, row: &[String]) -> Result<Problem> {
        let width = self.fields.len();
        let lacks_a_field = self.fields.iter().skip(row.len()).any(Option::is_some);
        // Between spaces an empty cell vanishes, and those after it move up.
        let has_shifted = self.table.separator == b' ' && row.len() < width;
        if lacks_a_field || has_shifted || row.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(Error::input(format_args!(
                "the row has {} cells and the header {width}; mend it, or start it with `#` to leave it out",
                row.len()
            )));
        }
        let plain: Vec<_> = row.iter().zip(&self.fields).map(|(cell, field)| self.plain_number(cell, *field)).collect();
        let (mut fields, mut values) = (self.defaults.clone(), Values::new());
        for (index, name) in self.table.header.iter().enumerate().take(row.len()) {
            match self.fields[index] {
                _ if row[index].is_empty() => {}
                Some(field) => _ = fields.set(field, &plain[index]),
                None if name.is_empty() => {}
                None => values.set(name, row[index].as_str()),
            }
        }
        let mut problem = self.table.operation.problem(&fields)?;
        problem.values.merge(&values);
        Ok(problem)
    }

    /// A number as a spreadsheet shows it, in plain digits. Between semicolons the comma is the decimal mark.
    fn plain_number(&self, cell: &str, field: Option<&Field>) -> String {
        let cell = cell.replace('\u{2212}', "-");
        let cell = if self.table.separator == b';' { cell.replace(',', ".") } else { cell };
        // Where a fraction makes sense, `1,250` could be one.
        if field.is_some_and(|field| field.takes_fractions) { cell } else { ungrouped(cell) }
    }
}

fn ungrouped(cell: String) -> String {
    let (whole, fraction) = cell.split_at(cell.find('.').unwrap_or(cell.len()));
    let groups: Vec<_> = whole.split([',', ' ', '\'', '\u{2019}', '_', '\u{a0}', '\u{202f}']).collect();
    let is_grouped = groups[0].parse::<u16>().is_ok_and(|first| (1..1000).contains(&first))
        && groups[1..].iter().all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    if is_grouped { groups.concat() + fraction } else { cell }
}
