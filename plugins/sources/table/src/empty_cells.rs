//! Empty cells, which may mean a default, or be the lower part of a merged cell.

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{Error, Problem, Result};

use crate::columns::Columns;

/// Reads a table's rows in order, and decides what their empty cells mean.
pub struct EmptyCells<'a> {
    columns: &'a Columns<'a>,
    /// The last value in each column.
    above: Vec<String>,
    /// The value of the option `empty`.
    meaning: Option<&'a str>,
}

impl<'a> EmptyCells<'a> {
    pub fn new(columns: &'a Columns<'a>, meaning: Option<&'a str>) -> Self {
        Self { columns, above: vec![String::new(); columns.width()], meaning }
    }

    /// Builds a row's problem. Fails if the problem depends on what empty cells mean and the user hasn't said.
    pub fn problem(&mut self, cells: &[String]) -> Result<Problem> {
        let mut filled = cells.to_vec();
        let mut names = Vec::new();
        for (index, (cell, above)) in filled.iter_mut().zip(&mut self.above).enumerate() {
            if !cell.is_empty() {
                above.clone_from(cell);
            } else if self.columns.lacks_a_default(index) && !above.is_empty() {
                cell.clone_from(above);
                names.push(quoted(self.columns.name(index)));
            }
        }
        if names.is_empty() || self.meaning == Some("default") {
            return self.columns.problem(cells);
        }
        let merged = self.columns.problem(&filled);
        if self.meaning == Some("above") {
            return merged;
        }
        match (self.columns.problem(cells), merged) {
            (Ok(plain), Ok(merged)) if plain.key == merged.key && plain.calls == merged.calls => Ok(plain),
            (plain, Err(_)) => plain,
            (_, Ok(_)) => Err(Error::input(format_args!(
                "the cells under {} are empty, as merged cells are when saved; fill them in, or say what empty cells \
                 mean with `-p table:empty=above` or `-p table:empty=default`",
                names.join(", ")
            ))),
        }
    }
}
