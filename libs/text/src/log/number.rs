//! A number at the start of a line, which may count the calls of the line's entry.

use super::Syntax;

/// The widths to which GNU's and BSD's `uniq -c` pad a count. A space follows it.
const UNIQ_WIDTHS: [usize; 2] = [7, 4];
/// What stands between the cells of a table.
pub(super) const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

pub(super) struct Number<'a> {
    pub value: u64,
    /// Whether it is padded as by `uniq -c`.
    pub is_padded: bool,
    /// Whether a name and a colon stand before it, as `grep` and loggers write them.
    pub follows_a_name: bool,
    /// The line after it.
    pub rest: &'a str,
}

impl<'a> Number<'a> {
    /// A number within the line's entry, such as a time in a database's record, is no count.
    pub fn before_entry(line: &'a str, syntax: &Syntax) -> Option<Self> {
        let precedes = |number: &Self| (syntax.prefix)(line).is_none() || (syntax.prefix)(number.rest).is_some();
        Self::of(line).filter(precedes)
    }

    fn of(line: &'a str) -> Option<Self> {
        let unquoted = line.trim_start_matches("> ");
        Self::in_first_cell(unquoted).or_else(|| Self::first_word(unquoted)).or_else(|| Self::after_a_name(unquoted))
    }

    /// As in `"40",` and `| 40 |`.
    fn in_first_cell(line: &'a str) -> Option<Self> {
        let line = line.trim_start();
        let (cell, rest) = match line.strip_prefix('"') {
            Some(quoted) => {
                quoted.split_once('"').and_then(|(cell, rest)| Some((cell, rest.strip_prefix(SEPARATORS)?)))?
            }
            None => line.trim_start_matches('|').split_once('|')?,
        };
        Some(Self { value: whole(cell)?, is_padded: false, follows_a_name: false, rest })
    }

    fn first_word(line: &'a str) -> Option<Self> {
        let unindented = line.trim_start_matches(' ');
        let word = unindented.split([' ', '\t']).next().filter(|word| whole(word).is_some());
        let length = word.map_or_else(|| unindented.bytes().take_while(u8::is_ascii_digit).count(), str::len);
        let (number, after) = unindented.split_at(length);
        let indent = line.len() - unindented.len();
        let is_padded = indent > 0 && UNIQ_WIDTHS.contains(&(indent + length)) && after.starts_with(' ');
        // `cat -n` pads its line numbers and puts a tab after them, and `history` puts two spaces.
        let is_line_number = indent > 0 && !is_padded && (after.starts_with('\t') || after.starts_with("  "));
        let rest = after.strip_prefix([' ', '\t', ',', ';']).filter(|_| !is_line_number)?;
        Some(Self { value: whole(number)?, is_padded, follows_a_name: false, rest })
    }

    /// As after `grep`'s `a.log:`, `a.log:12:` and `12:`.
    fn after_a_name(line: &'a str) -> Option<Self> {
        let colon = line.split(' ').next()?.rfind(':')?;
        let (name, after) = (&line[..colon], &line[colon + 1..]);
        let mut number = Self::first_word(after)?;
        // Any logger puts one space after its colon.
        number.is_padded &= after.starts_with("  ");
        number.follows_a_name = true;
        // The end of a time stamp is no count.
        (after.starts_with(' ') || !name.ends_with(|last: char| last.is_ascii_digit())).then_some(number)
    }
}

/// A count as people write it: `5000`, `5,000` or `5000x`.
pub(super) fn whole(text: &str) -> Option<u64> {
    let text = text.trim().trim_matches('"').trim_end_matches(['x', '×']);
    let is_grouped =
        text.starts_with(|first: char| first.is_ascii_digit()) && text.split(',').skip(1).all(|group| group.len() == 3);
    is_grouped.then(|| text.replace(',', "").parse().ok()).flatten()
}
