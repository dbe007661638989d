//! The numbers that stand before a log's entries: counts from `uniq -c`, or something else.

use std::io::BufRead;

use kernmark_plugin_api::{About, Error, OptionKind, Result, Values};

use super::number::{LeadingNumber, SEPARATORS, parse_count};
use super::{Syntax, is_comment};
use crate::Lines;

/// The number of entries that are read to find out how a log is numbered.
const SURVEYED_ENTRIES: usize = 1000;

/// Which of the numbers that begin a log's lines count calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    None,
    /// Only the numbers that are padded as `uniq -c` pads them.
    Padded,
    All,
}

impl Counts {
    /// Declares the option by which users say whether the numbers are counts.
    #[must_use]
    pub fn declare(about: About) -> About {
        about.option("counts", OptionKind::Flag, None, "Whether a number at the start of a line counts its calls")
    }

    /// Follows the `counts` option, or else decides from the first entries. An uncertain decision comes with a remark.
    pub fn of(text: impl BufRead, syntax: &Syntax, options: &Values) -> Result<(Self, Option<String>)> {
        if options.get("counts").is_some() {
            let counts = if options.flag("counts") { Self::All } else { Self::None };
            return Ok((counts, None));
        }
        Survey::of(text, syntax)?.decide(syntax.plugin)
    }

    /// Splits a line into its count and the rest, if the line has a count.
    pub(super) fn split<'a>(self, line: &'a str, syntax: &Syntax) -> Option<(u64, &'a str)> {
        let number = LeadingNumber::before_entry(line, syntax)?;
        let is_count = self == Self::All || (self == Self::Padded && number.is_padded);
        is_count.then_some((number.value, number.rest))
    }
}

/// What stands before the first entries of a log.
#[derive(Default)]
struct Survey {
    entries: usize,
    /// The leading numbers of the entries that have one.
    numbers: Vec<u64>,
    /// Whether a number is padded as by `uniq -c`.
    has_padded_number: bool,
    /// Whether more than a number and a path stands before an entry.
    has_other_prefix: bool,
    /// Whether a number is in a table's cell other than the first.
    has_later_number: bool,
}

impl Survey {
    fn of(text: impl BufRead, syntax: &Syntax) -> Result<Self> {
        let mut survey = Self::default();
        for line in Lines::new(text) {
            survey.add(&line.map_err(Error::input)?.text, syntax);
            if survey.has_padded_number || survey.entries == SURVEYED_ENTRIES {
                break;
            }
        }
        Ok(survey)
    }

    fn add(&mut self, line: &str, syntax: &Syntax) {
        let number = LeadingNumber::before_entry(line, syntax);
        let rest = number.as_ref().map_or(line, |number| number.rest);
        if is_comment(rest) {
            return;
        }
        let Some(prefix) = (syntax.prefix)(rest) else { return };
        self.entries += 1;
        self.has_other_prefix |= prefix.trim().contains(char::is_whitespace);
        // A leading number has taken the first cell with it.
        let mut later_cells = cells(prefix).skip(if number.is_some() { 0 } else { 1 });
        self.has_later_number |= later_cells.any(|cell| parse_count(cell).is_some());
        if let Some(number) = number {
            self.numbers.push(number.value);
            self.has_padded_number |= number.is_padded;
            self.has_other_prefix |= number.follows_a_name;
        }
    }

    fn decide(&self, plugin: &str) -> Result<(Counts, Option<String>)> {
        let option = format!("-p {plugin}:counts");
        if self.has_padded_number {
            return Ok((Counts::All, None));
        }
        if self.has_later_number {
            let remark = "the numbers in the cells before its entries are not read; if one counts calls, keep only that one, first";
            return Ok((Counts::Padded, Some(remark.into())));
        }
        if self.numbers.is_empty() {
            return Ok((Counts::Padded, None));
        }
        if self.numbers.len() < self.entries || self.numbers.contains(&0) || self.has_other_prefix {
            let remark = format!(
                "the numbers before its entries are read as ranks or thread ids; if they count calls, add `{option}=true`"
            );
            return Ok((Counts::Padded, Some(remark)));
        }
        if self.numbers.len() > 1 && self.numbers.is_sorted_by(|one, next| one < next) {
            return Err(Error::input(format_args!(
                "the rising numbers before its entries may be counts or line numbers; add `{option}=true` or `{option}=false`"
            )));
        }
        let remark =
            format!("the numbers before its entries are read as counts of calls; if they aren't, add `{option}=false`");
        Ok((Counts::All, Some(remark)))
    }
}

/// The cells of a table that stand before the entry's own. The last separator in the prefix is the table's.
fn cells(prefix: &str) -> impl Iterator<Item = &str> {
    let cells = prefix.rfind(SEPARATORS).map(|end| prefix[..end].split(&prefix[end..=end]));
    cells.into_iter().flatten()
}
