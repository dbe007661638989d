//! A number at the start of a line, which may count the calls of the line's entry.

use super::Syntax;

/// The widths to which GNU's and BSD's `uniq -c` pad a count. A space follows it.
const UNIQ_WIDTHS: [usize; 2] = [7, 4];
/// What stands between the cells of a table.
pub(super) const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

pub(super) struct LeadingNumber<'a> {
    pub value: u64,
    /// Whether the number is padded as by `uniq -c`.
    pub is_padded: bool,
    /// Whether a name and a colon stand before the number, as `grep` and loggers write them.
    pub follows_a_name: bool,
    /// The rest of the line.
    pub rest: &'a str,
}

impl<'a> LeadingNumber<'a> {
    /// Finds the number before a line's entry. A number within the entry, such as a time in a record, is not a count.
    pub fn before_entry(line: &'a str, syntax: &Syntax) -> Option<Self> {
        let number = Self::of(line)?;
        let is_within_entry = (syntax.prefix)(line).is_some() && (syntax.prefix)(number.rest).is_none();
        if is_within_entry { None } else { Some(number) }
    }

    fn of(line: &'a str) -> Option<Self> {
        let unquoted = line.trim_start_matches("> ");
        Self::in_first_cell(unquoted).or_else(|| Self::first_word(unquoted)).or_else(|| Self::after_a_name(unquoted))
    }

    /// Reads the first cell of a table, as in `"40",` and `| 40 |`.
    fn in_first_cell(line: &'a str) -> Option<Self> {
        let line = line.trim_start();
        let (cell, rest) = match line.strip_prefix('"') {
            Some(quoted) => {
                let (cell, rest) = quoted.split_once('"')?;
                (cell, rest.strip_prefix(SEPARATORS)?)
            }
            None => line.trim_start_matches('|').split_once('|')?,
        };
        Some(Self { value: parse_count(cell)?, is_padded: false, follows_a_name: false, rest })
    }

    fn first_word(line: &'a str) -> Option<Self> {
        let unindented = line.trim_start_matches(' ');
        let length = match unindented.split([' ', '\t']).next() {
            Some(word) if parse_count(word).is_some() => word.len(),
            _ => unindented.bytes().take_while(u8::is_ascii_digit).count(),
        };
        let (number, after) = unindented.split_at(length);
        let indent = line.len() - unindented.len();
        let is_padded = indent > 0 && UNIQ_WIDTHS.contains(&(indent + length)) && after.starts_with(' ');
        // `cat -n` pads its line numbers and puts a tab after them, and `history` puts two spaces.
        let is_line_number = indent > 0 && !is_padded && (after.starts_with('\t') || after.starts_with("  "));
        if is_line_number {
            return None;
        }
        let rest = after.strip_prefix([' ', '\t', ',', ';'])?;
        Some(Self { value: parse_count(number)?, is_padded, follows_a_name: false, rest })
    }

    /// Reads a number that follows `grep`'s `a.log:`, `a.log:12:` or `12:`.
    fn after_a_name(line: &'a str) -> Option<Self> {
        let colon = line.split(' ').next()?.rfind(':')?;
        let name = &line[..colon];
        let after = &line[colon + 1..];
        let is_time_stamp = !after.starts_with(' ') && name.ends_with(|last: char| last.is_ascii_digit());
        if is_time_stamp {
            return None;
        }
        let mut number = Self::first_word(after)?;
        // Any logger puts one space after its colon.
        number.is_padded &= after.starts_with("  ");
        number.follows_a_name = true;
        Some(number)
    }
}

/// Parses a count as people write it: `5000`, `5,000` or `5000x`.
pub(super) fn parse_count(text: &str) -> Option<u64> {
    let text = text.trim().trim_matches('"').trim_end_matches(['x', '×']);
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    if text.split(',').skip(1).any(|group| group.len() != 3) {
        return None;
    }
    text.replace(',', "").parse().ok()
}
