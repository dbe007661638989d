//! The marks around each line of a command that was quoted in a mail, or put into a table or a list of strings.

use super::command::QUOTES;

/// A command and the next line, without the marks that would stand between them if they were joined.
pub(super) fn remove<'a, 'b>(command: &'a str, line: &'b str) -> (&'a str, &'b str) {
    let (margin, text) = split(line);
    let is_shared = margin == split(command).0;
    if let Some(quote) = margin.chars().next_back().filter(|last| QUOTES.contains(last)) {
        // Otherwise the quotation mark belongs to an argument.
        let unclosed = command.trim_end().trim_end_matches(',').strip_suffix(quote).filter(|_| is_shared);
        return unclosed.map_or((command, line), |command| (command, text));
    }
    // Otherwise the mark is the shell's operator.
    let is_a_margin = !margin.is_empty() && (is_shared || text.starts_with('-'));
    match command.trim_end().strip_suffix('|') {
        Some(unclosed) if is_a_margin => (unclosed.trim_end(), text),
        None if is_a_margin => (command, text),
        _ => (command, line),
    }
}

/// The marks at the start of a line, and the text after them.
fn split(line: &str) -> (&str, &str) {
    let text = line.trim_start_matches(['>', '|', '"', '\'', ' ', '\t']);
    (line[..line.len() - text.len()].trim(), text)
}
