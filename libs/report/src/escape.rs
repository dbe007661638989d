//! Keeping users' text from acting on a terminal or a spreadsheet.

use std::borrow::Cow;

/// Whether a spreadsheet would evaluate this text. Quotes don't stop it; a leading apostrophe does.
pub fn is_formula(text: &str) -> bool {
    text.starts_with(char::is_control) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Makes one line of text safe for a terminal and for XML. Unsafe characters are spelled out, as in `\u{1b}`.
pub fn printable(line: &str) -> Cow<'_, str> {
    let spell = |character: char| if character == '\t' { "    ".into() } else { character.escape_default().collect() };
    replace(line, is_unprintable, spell)
}

/// Like [`printable`], but keeps line feeds and tabs.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character| is_unprintable(character) && !matches!(character, '\n' | '\t');
    replace(text, is_unsafe, |character| character.escape_default().collect())
}

/// Makes JSON safe for a terminal without changing its meaning. JSON itself escapes only the controls below the space.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    let is_unsafe = |character| character > ' ' && is_unprintable(character);
    replace(json, is_unsafe, |character| format!("\\u{:04x}", u32::from(character)))
}

fn replace(text: &str, is_unsafe: impl Fn(char) -> bool, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    let is_plain = |byte| matches!(byte, b' '..=b'~');
    if text.bytes().all(is_plain) || !text.contains(&is_unsafe) {
        return text.into();
    }
    let mut shown = String::new();
    for character in text.chars() {
        if is_unsafe(character) { shown += &spell(character) } else { shown.push(character) }
    }
    shown.into()
}

/// Whether a character is a control, a mark that reorders text on a screen, or a code point that XML forbids.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "µ\x1b[2J\u{9b}\r\n\0\u{202e}\t.";

    #[test]
    fn controls_are_spelled_out() {
        assert_eq!(printable(TEXT), r"µ\u{1b}[2J\u{9b}\r\n\u{0}\u{202e}    .");
        assert_eq!(printable_lines(TEXT), "µ\\u{1b}[2J\\u{9b}\\r\n\\u{0}\\u{202e}\t.");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let json = printable_json(&serde_json::to_string(TEXT).unwrap()).into_owned();
        assert_eq!(json, r#""µ\u001b[2J\u009b\r\n\u0000\u202e\t.""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), TEXT);
    }
}
