//! The numbers that stand before a log's entries: counts from `uniq -c`, or something else.

use std::io::BufRead;

use kernmark_plugin_api::{About, Error, OptionKind, Result, Values};

use super::number::{Number, SEPARATORS, whole};
use super::{Syntax, is_comment};
use crate::Lines;

/// So many entries show how a log is numbered.
const SURVEYED_ENTRIES: usize = 1000;

/// Which of the numbers that begin a log's lines count calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    None,
    /// Those that are padded as `uniq -c` pads them.
    Padded,
    All,
}

impl Counts {
    /// Declares the option by which users say whether the numbers are counts.
    #[must_use]
    pub fn declare(about: About) -> About {
        about.option("counts", OptionKind::Flag, None, "Whether a number at the start of a line counts its calls")
    }

    /// What the option says, or else what the first entries show. A conclusion that isn't certain comes with a remark.
    pub fn of(text: impl BufRead, syntax: &Syntax, options: &Values) -> Result<(Self, Option<String>)> {
        if options.get("counts").is_some() {
            return Ok((if options.flag("counts") { Self::All } else { Self::None }, None));
        }
        let mut numbers = Vec::new();
        let mut entries = 0;
        let mut has_other_prefix = false;
        let mut has_later_number = false;
        for line in Lines::new(text) {
            let line = line.map_err(Error::input)?;
            let number = Number::before_entry(&line.text, syntax);
            let rest = number.as_ref().map_or(line.text.as_str(), |number| number.rest);
            let Some(prefix) = (syntax.prefix)(rest).filter(|_| !is_comment(rest)) else { continue };
            if number.as_ref().is_some_and(|number| number.is_padded) {
                return Ok((Self::All, None));
            }
            has_other_prefix |= prefix.trim().contains(char::is_whitespace);
            has_other_prefix |= number.as_ref().is_some_and(|number| number.follows_a_name);
            has_later_number |= cells(prefix).skip(usize::from(number.is_none())).any(|cell| whole(cell).is_some());
            numbers.extend(number.map(|number| number.value));
            entries += 1;
            if entries == SURVEYED_ENTRIES {
                break;
            }
        }
        let option = format!("-p {}:counts", syntax.plugin);
        if has_later_number {
            let remark = "the numbers in the cells before its entries are not read; if one counts calls, keep only that one, first";
            Ok((Self::Padded, Some(remark.into())))
        } else if numbers.is_empty() {
            Ok((Self::Padded, None))
        } else if numbers.len() < entries || numbers.contains(&0) || has_other_prefix {
            let remark = format!(
                "the numbers before its entries are read as ranks or thread ids; if they count calls, add `{option}=true`"
            );
            Ok((Self::Padded, Some(remark)))
        } else if numbers.len() > 1 && numbers.is_sorted_by(|one, next| one < next) {
            Err(Error::input(format_args!(
                "the rising numbers before its entries may be counts or line numbers; add `{option}=true` or `{option}=false`"
            )))
        } else {
            let remark = format!(
                "the numbers before its entries are read as counts of calls; if they aren't, add `{option}=false`"
            );
            Ok((Self::All, Some(remark)))
        }
    }

    /// A line's count and its text without the count, if it has one.
    pub(super) fn split<'a>(self, line: &'a str, syntax: &Syntax) -> Option<(u64, &'a str)> {
        let is_count = |number: &Number| self == Self::All || (self == Self::Padded && number.is_padded);
        Number::before_entry(line, syntax).filter(is_count).map(|number| (number.value, number.rest))
    }
}

/// The cells of a table that stand before the entry's own.
fn cells(prefix: &str) -> impl Iterator<Item = &str> {
    prefix.rfind(SEPARATORS).into_iter().flat_map(|end| prefix[..end].split(&prefix[end..=end]))
}
