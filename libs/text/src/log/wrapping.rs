//! Recognising a command that was wrapped onto the next line without a backslash.

use super::{Syntax, is_option};

/// The widths at which terminals and mail programs commonly break a line, even within a word.
const WRAP_WIDTHS: [usize; 10] = [72, 76, 78, 79, 80, 100, 120, 132, 160, 200];

/// Whether a line that has no entry of its own continues the command above it.
pub(super) fn continues(command: &str, line: &str, syntax: &Syntax) -> bool {
    let words: Vec<_> = line.split_whitespace().collect();
    let Some(first) = words.first() else { return false };
    if !command.split_whitespace().any(is_option) {
        // A command that was wrapped before its first option ends in a plain word. A profile or a key doesn't.
        let ends_in_a_word = last_word(command).is_some_and(|last| last.chars().all(char::is_alphanumeric));
        return ends_in_a_word && (syntax.is_known_option)(first);
    }
    if (syntax.is_fragment)(line) {
        // A fragment that repeats an option is the end of another command, whose start is lost.
        return !command.split_whitespace().any(|word| (syntax.is_known_option)(word) && words.contains(&word));
    }
    if command.ends_with(" -") || command.ends_with(" --") {
        return true;
    }
    let alternates = words.windows(2).all(|pair| is_option(pair[0]) || is_option(pair[1]));
    if is_option(first) {
        return (syntax.is_known_option)(first)
            || (alternates && words.iter().any(|word| (syntax.is_known_option)(word)));
    }
    if has_the_same_prefix(command, &words, syntax) {
        return true;
    }
    let may_end_a_value = first.starts_with(|start: char| start.is_ascii_digit() || "._".contains(start));
    match words.get(1) {
        Some(second) if may_end_a_value => (syntax.is_known_option)(second),
        Some(_) => {
            alternates
                && words.iter().filter(|word| (syntax.is_known_option)(word)).count() > 1
                && lacks_a_value(command)
        }
        None => may_end_a_value && WRAP_WIDTHS.contains(&command.chars().count()) && !command.ends_with(' '),
    }
}

/// Whether a line has a known option after a prefix like the command's own, such as a rank or a time stamp.
fn has_the_same_prefix(command: &str, words: &[&str], syntax: &Syntax) -> bool {
    let Some(first_option) = words.iter().position(|word| is_option(word)) else { return false };
    let prefix = &words[..first_option];
    // A plain word such as `srun` starts another command.
    let is_a_stamp = prefix.iter().any(|word| looks_like_a_stamp(word));
    let mut pairs = prefix.iter().zip(command.split_whitespace());
    is_a_stamp
        && (syntax.is_known_option)(words[first_option])
        && pairs.all(|(word, other)| without_digits(word) == without_digits(other))
}

fn looks_like_a_stamp(word: &str) -> bool {
    word.contains(|character: char| character.is_ascii_digit() || ":]".contains(character))
}

fn without_digits(word: &str) -> String {
    word.replace(|character: char| character.is_ascii_digit(), "")
}

/// Whether a command ends in an option, whose value would then be on the next line.
fn lacks_a_value(command: &str) -> bool {
    last_word(command).is_some_and(|last| last.starts_with('-'))
}

fn last_word(text: &str) -> Option<&str> {
    text.split_whitespace().next_back()
}
