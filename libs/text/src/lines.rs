//! Streaming a text's lines in bounded memory.

use std::io::{self, BufRead};

/// The most bytes that are kept of one line.
pub const MAX_LINE_BYTES: usize = 1 << 20;
const ESCAPE: u8 = 0x1b;
const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// One line that isn't empty, without its line ending.
#[derive(Debug, PartialEq, Eq)]
pub struct Line {
    /// The line's number, from 1. As in `grep -n`, only line feeds count.
    pub number: u64,
    /// The first [`MAX_LINE_BYTES`] of the line.
    pub text: String,
    /// Whether the line was longer than [`MAX_LINE_BYTES`].
    pub overlong: bool,
    /// Whether a line end follows it, rather than the end of the file.
    pub ended: bool,
}

/// The lines of a text. A carriage return ends one too, since progress bars write nothing else between theirs.
pub struct Lines<R> {
    reader: R,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    /// Reads the lines of a file that [`open`](crate::open) has opened.
    pub fn new(reader: R) -> Self {
        Self { reader, number: 1 }
    }

    fn read(&mut self) -> io::Result<Option<Line>> {
        let mut bytes = Vec::new();
        let mut overlong = false;
        loop {
            let number = self.number;
            let buffer = self.reader.fill_buf()?;
            let exhausted = buffer.is_empty();
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let ended = end.is_some();
            let length = end.unwrap_or(buffer.len());
            let room = MAX_LINE_BYTES - bytes.len();
            bytes.extend_from_slice(&buffer[..length.min(room)]);
            overlong |= length > room;
            if buffer.get(length) == Some(&b'\n') {
                self.number += 1;
            }
            self.reader.consume(length + usize::from(ended));
            if (ended || exhausted) && !bytes.is_empty() {
                return Ok(Some(Line { number, text: plain_text(&bytes), overlong, ended }));
            }
            if exhausted {
                return Ok(None);
            }
        }
    }
}

/// Removes the colours of `grep --color` and of loggers, and replaces a web page's no-break spaces by plain ones.
fn plain_text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let text = if bytes.contains(&ESCAPE) { console::strip_ansi_codes(&text) } else { text.as_ref().into() };
    if text.is_ascii() { text.into_owned() } else { text.replace(NO_BREAK_SPACES, " ") }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_overlong_line_is_cut_and_the_next_is_whole() {
        let text = "x".repeat(MAX_LINE_BYTES + 1) + "\nnext";
        let lines: Vec<_> = Lines::new(text.as_bytes()).map(Result::unwrap).collect();
        assert_eq!((lines[0].text.len(), lines[0].overlong, lines[0].ended), (MAX_LINE_BYTES, true, true));
        assert_eq!(lines[1], Line { number: 2, text: "next".into(), overlong: false, ended: false });
    }

    #[test]
    fn colours_are_dropped() {
        let mut lines = Lines::new(&b"\x1b[01;31m\x1b[Kbench\x1b[m\x1b[K -m 1"[..]);
        assert_eq!(lines.next().unwrap().unwrap().text, "bench -m 1");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn lines_do_not_depend_on_the_buffer(text in "[aé \r\n]{0,40}", capacity in 1..9usize) {
            let pieces = text.split('\n').zip(1..).flat_map(|(line, n)| line.split('\r').map(move |piece| (n, piece)));
            let expected = pieces.filter(|piece| !piece.1.is_empty()).map(|(n, piece)| (n, piece.to_owned()));
            let lines = Lines::new(BufReader::with_capacity(capacity, text.as_bytes())).map(Result::unwrap);
            prop_assert!(lines.map(|line| (line.number, line.text)).eq(expected));
        }
    }
}
