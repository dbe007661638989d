//! Telling a table's notes from the unknown columns that would change the work.

use kernmark_gemm_problem::spelling;

use crate::{Field, bare, words};

/// Columns of these names, or of their plurals, hold free text, whatever it looks like.
#[rustfmt::skip]
const FREE_TEXT: &[&str] = &[
    "name", "label", "layer", "model", "id", "tag", "title", "case", "test", "network", "module", "source", "origin",
    "layername", "modelname", "modulename", "testname", "casename", "testcase",
];
/// So do columns whose names end in one of these words, or in its plural.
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

/// What else than its fields an operation's tables may say.
pub struct Vocabulary {
    /// Fields that only tables have. They count, and go before any alias, where a header names the first two.
    pub operands: &'static [Field],
    /// Other tools' columns that are known not to change the work, in lower case and without punctuation.
    pub notes: &'static [&'static str],
    /// Words in a column's name that tell of something that is off at 0.
    pub switches: &'static [&'static str],
    /// Words in a column's name that tell of something that multiplies the work.
    pub factors: &'static [&'static str],
    /// Words in a column's name under which any text but `none` chooses another work.
    pub choices: &'static [&'static str],
    /// Whether a cell, in lower case and without punctuation, is a term for another work.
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

    /// The first cell by which an unknown column looks as if it changes the work.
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
        // Under another name, a single term among other words is chance.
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
