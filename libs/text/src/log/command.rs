//! The shape of a command line.

use kernmark_plugin_api::{Error, Result};

use super::Syntax;
use super::number::{SEPARATORS, whole};

pub(super) const QUOTES: [char; 2] = ['"', '\''];
/// The widths at which terminals and mail programs commonly break a line, even within a word.
const WRAP_WIDTHS: [usize; 10] = [72, 76, 78, 79, 80, 100, 120, 132, 160, 200];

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
    /// Each place where the line names the program and then goes on after white space.
    pub fn all(line: &'a str, program: &'a str) -> impl Iterator<Item = Self> {
        line.match_indices(program).filter_map(move |(start, _)| {
            let prefix = &line[..start];
            let after_name = line[start + program.len()..].trim_start_matches(".exe");
            let tail = after_name.trim_start_matches(QUOTES).strip_prefix(char::is_whitespace)?;
            let is_open = |quote: char| prefix.matches(quote).count() % 2 == 1 && !after_name.starts_with(quote);
            let ends_it = |character| "|>&;".contains(character) || (QUOTES.contains(&character) && is_open(character));
            let uncommented = without_comment(tail, 0);
            let (arguments, rest) = tail.split_at(uncommented.find(ends_it).unwrap_or(uncommented.len()));
            // The 2 of `2>file` belongs to the redirection.
            let descriptor = [" 1", " 2"].iter().find_map(|number| arguments.strip_suffix(number));
            let arguments = descriptor.filter(|_| rest.starts_with('>')).unwrap_or(arguments);
            Some(Self { prefix, arguments: arguments.trim(), rest })
        })
    }

    /// Refuses a line whose rest would be lost: another command, more options, or a number in a table's later cell.
    /// If the line `is_wrapped`, it was joined for the sake of options, so none of them may be in the rest.
    pub fn check_rest(&self, syntax: &Syntax, is_wrapped: bool) -> Result<()> {
        let rest = without_comment(self.rest, 0);
        let has_option = |text: &str| text.split([' ', '\t', '"', '\'', ',', '>', '|']).any(syntax.knows);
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

/// A line up to the shell's comment, if one begins after `start`.
pub(super) fn without_comment(line: &str, start: usize) -> &str {
    let mut hashes = line.match_indices('#').map(|(index, _)| index);
    let begins_a_word = |&index: &usize| index > start && line[..index].ends_with([' ', '\t']);
    hashes.find(begins_a_word).map_or(line, |index| &line[..index - 1])
}

/// The options of a later program, as in `| tail -n 1`, are its own.
fn before_next_program(rest: &str) -> &str {
    let starts_a_name = |first: char| first.is_alphabetic() || "./$~(".contains(first);
    let mut operators = rest.match_indices(['|', '&', ';']).map(|(index, _)| index);
    operators
        .find(|index| rest[index + 1..].trim_start().starts_with(starts_a_name))
        .map_or(rest, |index| &rest[..index])
}

fn has_number_cell(rest: &str) -> bool {
    let cells = rest.trim_start_matches(QUOTES).trim_start_matches(' ');
    let is_number =
        |cell: &str| whole(cell).is_some() || cell.trim_matches([' ', '"']).parse().is_ok_and(f64::is_finite);
    let separator = cells.chars().next().filter(|first| SEPARATORS.contains(first));
    separator.is_some_and(|separator| cells.split(separator).any(is_number))
}

/// Whether a word has the form of an option. A negative number doesn't.
pub fn is_option(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(|first: char| first.is_ascii_alphabetic())
}

/// Whether a line that has no entry of its own is more of the command above it.
pub(super) fn continues(command: &str, line: &str, syntax: &Syntax) -> bool {
    let words: Vec<_> = line.split_whitespace().collect();
    let Some(first) = words.first() else { return false };
    if !command.split_whitespace().any(is_option) {
        // A command that was wrapped before its first option ends in a plain word. A profile or a key doesn't.
        let ends_in_a_word =
            command.split_whitespace().next_back().is_some_and(|last| last.chars().all(char::is_alphanumeric));
        return ends_in_a_word && (syntax.knows)(first);
    }
    if (syntax.is_fragment)(line) {
        // One that repeats an option is the end of another command, whose start is lost.
        return !command.split_whitespace().any(|word| (syntax.knows)(word) && words.contains(&word));
    }
    if command.ends_with(" -") || command.ends_with(" --") {
        return true;
    }
    let alternates = words.windows(2).all(|pair| is_option(pair[0]) || is_option(pair[1]));
    if is_option(first) {
        return (syntax.knows)(first) || (alternates && words.iter().any(|word| (syntax.knows)(word)));
    }
    if has_the_same_prefix(command, &words, syntax) {
        return true;
    }
    let may_end_a_value = first.starts_with(|start: char| start.is_ascii_digit() || "._".contains(start));
    match words.get(1) {
        Some(second) if may_end_a_value => (syntax.knows)(second),
        Some(_) => alternates && words.iter().filter(|word| (syntax.knows)(word)).count() > 1 && lacks_a_value(command),
        None => may_end_a_value && WRAP_WIDTHS.contains(&command.chars().count()) && !command.ends_with(' '),
    }
}

/// Whether a line has a known option after a prefix like the command's own, such as a rank or a time stamp.
fn has_the_same_prefix(command: &str, words: &[&str], syntax: &Syntax) -> bool {
    let without_digits = |word: &str| word.replace(|character: char| character.is_ascii_digit(), "");
    let is_alike = |(word, other): (&&str, &str)| without_digits(word) == without_digits(other);
    let Some(first_option) = words.iter().position(|word| is_option(word)) else { return false };
    let prefix = &words[..first_option];
    // A plain word such as `srun` starts another command.
    let is_a_stamp = prefix.iter().any(|word| word.contains(|it: char| it.is_ascii_digit() || ":]".contains(it)));
    is_a_stamp && (syntax.knows)(words[first_option]) && prefix.iter().zip(command.split_whitespace()).all(is_alike)
}

fn lacks_a_value(command: &str) -> bool {
    command.split_whitespace().next_back().is_some_and(|last| last.starts_with('-'))
}
