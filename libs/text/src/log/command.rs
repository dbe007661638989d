//! Finding a program's command within a line.

use kernmark_plugin_api::{Error, Result};

use super::Syntax;
use super::number::{SEPARATORS, parse_count};

pub(super) const QUOTES: [char; 2] = ['"', '\''];

/// A program's command within a line.
pub struct Command<'a> {
    /// All that stands before the program's name: a path, a time stamp, or the application's unfinished line.
    pub prefix: &'a str,
    /// The arguments, up to a comment, the shell's next operator or the quotation mark that closes the whole command.
    pub arguments: &'a str,
    /// The rest of the line.
    pub rest: &'a str,
}

impl<'a> Command<'a> {
    /// Finds each place where the line has the program's name, followed by white space.
    pub fn all(line: &'a str, program: &'a str) -> impl Iterator<Item = Self> {
        line.match_indices(program).filter_map(|(start, name)| Self::parse(&line[..start], &line[start + name.len()..]))
    }

    /// Parses the text before and after the program's name.
    fn parse(prefix: &'a str, after_name: &'a str) -> Option<Self> {
        let after_name = after_name.trim_start_matches(".exe");
        let tail = after_name.trim_start_matches(QUOTES).strip_prefix(char::is_whitespace)?;
        let is_open = |quote: char| prefix.matches(quote).count() % 2 == 1 && !after_name.starts_with(quote);
        let ends_command =
            |character| "|>&;".contains(character) || (QUOTES.contains(&character) && is_open(character));
        let uncommented = without_comment(tail, 0);
        let end = uncommented.find(ends_command).unwrap_or(uncommented.len());
        let (mut arguments, rest) = tail.split_at(end);
        if rest.starts_with('>') {
            // The 2 of `2>file` belongs to the redirection.
            arguments = arguments.strip_suffix(" 1").or(arguments.strip_suffix(" 2")).unwrap_or(arguments);
        }
        Some(Self { prefix, arguments: arguments.trim(), rest })
    }

    /// Refuses a line whose rest would be lost: another command, more options, or a number in a table's later cell.
    ///
    /// A line that `is_wrapped` was joined because of its options, so no option at all may be in its rest.
    pub fn check_rest(&self, syntax: &Syntax, is_wrapped: bool) -> Result<()> {
        let rest = without_comment(self.rest, 0);
        let has_option = |text: &str| text.split([' ', '\t', '"', '\'', ',', '>', '|']).any(syntax.is_known_option);
        if (syntax.prefix)(rest).is_some() {
            Err(Error::input("the line has two commands; give each its own line"))
        } else if has_option(if is_wrapped { rest } else { before_next_program(rest) }) || (syntax.is_fragment)(rest) {
            Err(Error::input("options follow the end of the command; remove the marks that stand before them"))
        } else if has_number_cell(rest) {
            Err(Error::input("a number follows the command; if it counts calls, put it first, and else remove it"))
        } else {
            Ok(())
        }
    }
}

/// Cuts a line at the first shell comment that begins after the offset `start`.
pub(super) fn without_comment(line: &str, start: usize) -> &str {
    for (index, _) in line.match_indices('#') {
        if index > start && line[..index].ends_with([' ', '\t']) {
            return &line[..index - 1];
        }
    }
    line
}

/// Cuts the text before a later program, as in `| tail -n 1`, whose options are its own.
fn before_next_program(rest: &str) -> &str {
    let starts_a_name = |first: char| first.is_alphabetic() || "./$~(".contains(first);
    for (index, _) in rest.match_indices(['|', '&', ';']) {
        if rest[index + 1..].trim_start().starts_with(starts_a_name) {
            return &rest[..index];
        }
    }
    rest
}

/// Whether the text after a command is more cells of a table, and one of them is a number.
fn has_number_cell(rest: &str) -> bool {
    let cells = rest.trim_start_matches(QUOTES).trim_start_matches(' ');
    let is_number =
        |cell: &str| parse_count(cell).is_some() || cell.trim_matches([' ', '"']).parse().is_ok_and(f64::is_finite);
    let Some(separator) = cells.chars().next() else { return false };
    SEPARATORS.contains(&separator) && cells.split(separator).any(is_number)
}

/// Whether a word has the form of an option. A negative number doesn't.
pub fn is_option(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(|first: char| first.is_ascii_alphabetic())
}
