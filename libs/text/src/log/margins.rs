//! The marks around each line of a command that was quoted in a mail, or put into a table or a list of strings.

use super::command::QUOTES;

/// Returns a command and its next line, without the marks that would stand between them if they were joined.
pub(super) fn remove<'a, 'b>(command: &'a str, line: &'b str) -> (&'a str, &'b str) {
    let (margin, text) = split(line);
    let (command_margin, _) = split(command);
    let is_shared = margin == command_margin;
    if let Some(quote) = margin.chars().next_back().filter(|last| QUOTES.contains(last)) {
        return match command.trim_end().trim_end_matches(',').strip_suffix(quote) {
            Some(unclosed) if is_shared => (unclosed, text),
            // The quotation mark belongs to an argument.
            _ => (command, line),
        };
    }
    let is_a_margin = !margin.is_empty() && (is_shared || text.starts_with('-'));
    if !is_a_margin {
        // Any mark is the shell's operator.
        return (command, line);
    }
    let unclosed = command.trim_end().strip_suffix('|').map_or(command, str::trim_end);
    (unclosed, text)
}

/// The marks at the start of a line, and the text after them.
fn split(line: &str) -> (&str, &str) {
    let text = line.trim_start_matches(['>', '|', '"', '\'', ' ', '\t']);
    (line[..line.len() - text.len()].trim(), text)
}
