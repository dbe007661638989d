//! Tells which of a table's unknown columns are only notes, and which would change the work.

use kernmark_gemm_problem::spelling;

use crate::{Field, bare, words};

/// Columns of these names, or of their plurals, hold free text, whatever it looks like.
#[rustfmt::skip]
const FREE_TEXT: &[&str] = &[
    "name", "label", "layer", "model", "id", "tag", "title", "case", "test", "network", "module", "source", "origin",
    "layername", "modelname", "modulename", "testname", "casename", "testcase",
];
/// Columns whose names end in one of these words, or in its plural, also hold free text.
#[rustfmt::skip]
const COMMENTS: &[&str] = &[
    "note", "comment", "remark", "description", "desc", "annotation", "memo", "info", "detail", "explanation", "reason",
    "purpose", "todo",
];
/// A column with one of these words in its name holds a measurement, as `batch_time_ms` does.
#[rustfmt::skip]
const MEASUREMENTS: &[&str] = &[
    "time", "latency", "s", "ms", "us", "ns", "flops", "gflops", "tflops", "bytes", "speedup", "error", "throughput",
];
/// Names of a weight that isn't called `calls`.
const WEIGHTS: &[&str] = &["calls", "freq", "frequency", "occurrences", "invocations", "instances", "repeats"];

/// The words that an operation's tables may contain besides its fields.
pub struct Vocabulary {
    /// Fields that only tables have. They apply if a header names the first two, and then take precedence over any
    /// alias.
    pub operands: &'static [Field],
    /// Other tools' columns that are known not to change the work, in lower case and without punctuation.
    pub notes: &'static [&'static str],
    /// Words in the name of a column that switches something on, unless it is 0.
    pub switches: &'static [&'static str],
    /// Words in the name of a column that multiplies the work.
    pub factors: &'static [&'static str],
    /// Words in the name of a column in which any text but `none` changes the work.
    pub choices: &'static [&'static str],
    /// Whether a cell, in lower case and without punctuation, is a term that changes the work.
    pub is_term: fn(&str) -> bool,
}

impl Vocabulary {
    pub(crate) const EMPTY: Self =
        Self { operands: &[], notes: &[], switches: &[], factors: &[], choices: &[], is_term: |_| false };

    /// Whether a column's name alone shows that it doesn't change the work.
    pub fn is_note(&self, name: &str) -> bool {
        let is_among = |list: &[&str], word: &str| list.contains(&word.strip_suffix('s').unwrap_or(word));
        let bare_name = bare(name);
        self.notes.contains(&bare_name.as_str())
            || is_among(FREE_TEXT, &bare_name)
            || words(name).last().is_some_and(|last| is_among(COMMENTS, last))
    }

    /// Whether a cell is one of the operation's own words, such as a layout.
    pub fn knows_term(&self, cell: &str) -> bool {
        (self.is_term)(&bare(cell))
    }

    /// The first cell that suggests that an unknown column changes the work.
    pub fn telling_cell(&self, name: &str, cells: impl Iterator<Item = String>) -> Option<String> {
        let bare_name = bare(name);
        let words = words(name);
        let has =
            |list: &[&str]| list.contains(&bare_name.as_str()) || words.iter().any(|word| list.contains(&&**word));
        if has(MEASUREMENTS) {
            return None;
        }
        let is_switch = has(self.switches);
        let is_factor = has(self.factors) || has(WEIGHTS);
        let is_choice = has(self.choices);
        let is_about_types = has(&["type", "dtype", "precision"]);
        // In any other column, one term among other words is a coincidence.
        let mut first_term = None;
        let mut has_other_words = false;
        for cell in cells.filter(|cell| !is_off(cell)) {
            let is_a_setting = cell.len() == 1 || spelling::flag(&cell).is_ok() || cell.starts_with(is_numeric);
            let is_term = (self.is_term)(&bare(&cell)) || is_type(&cell);
            if is_choice
                || (is_switch && is_a_setting)
                || (is_factor && is_a_setting && spelling::number(&cell) != Ok(1.0))
                || (is_term && (is_switch || is_about_types))
            {
                return Some(cell);
            }
            has_other_words |= !is_term;
            first_term.get_or_insert(cell);
        }
        first_term.filter(|_| !has_other_words)
    }
}

fn is_off(cell: &str) -> bool {
    ["", "-", "n", "N"].contains(&cell) || spelling::flag(cell) == Ok(false)
}

fn is_numeric(first: char) -> bool {
    first.is_ascii_digit() || "([-".contains(first)
}

/// A single letter may be a type's name too, but is more likely something else.
fn is_type(cell: &str) -> bool {
    cell.len() > 1 && spelling::number_type(cell).is_ok()
}
