//! Keeping users' text from acting on a terminal or a spreadsheet.

use std::borrow::Cow;

/// Whether a spreadsheet would evaluate this text. Quotes don't stop it; a leading apostrophe does.
pub fn is_formula(text: &str) -> bool {
    text.starts_with(char::is_control) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// One line of text that is safe in a terminal and in XML: all else is spelled out, as in `\u{1b}`.
pub fn printable(line: &str) -> Cow<'_, str> {
    let spell = |character: char| if character == '\t' { "    ".into() } else { character.escape_default().collect() };
    replace(line, is_unprintable, spell)
}

/// As [`printable`], but line feeds and tabs stay.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character| is_unprintable(character) && !matches!(character, '\n' | '\t');
    replace(text, is_unsafe, |character| character.escape_default().collect())
}

/// JSON with the same meaning that is safe in a terminal. JSON's own rules escape only the controls below the space.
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

/// Controls, the marks that reorder text on a screen, and the two code points that XML bars besides.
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
