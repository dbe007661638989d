//! The words of the lines after the header. Loading spends most of its time here, so each byte is looked at once.

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{Error, Result};

/// A position in a chunk. Every line of the chunk ends in a line feed, even the last.
pub struct Cursor<'a> {
    rest: &'a [u8],
    /// The number of lines before the position.
    pub lines: u64,
}

fn ends_a_word(byte: Option<&u8>) -> bool {
    byte.is_none_or(|&byte| byte.is_ascii_whitespace() || byte == b'%')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, lines: 0 }
    }

    #[inline(always)]
    fn skip_spaces(&mut self) {
        while let [b' ' | b'\t' | b'\r' | b'\x0c', rest @ ..] = self.rest {
            self.rest = rest;
        }
    }

    /// Moves to the next line if at most a comment is left of this one. Returns whether it moved.
    #[inline(always)]
    pub fn end_line(&mut self) -> bool {
        self.skip_spaces();
        let length = match self.rest.first() {
            Some(b'\n') => 1,
            Some(b'%') => self.rest.split_inclusive(|&byte| byte == b'\n').next().map_or(0, <[u8]>::len),
            _ => return false,
        };
        self.rest = &self.rest[length..];
        self.lines += 1;
        true
    }

    /// Skips blank lines and comments, and returns whether anything follows.
    #[inline(always)]
    pub fn has_entry(&mut self) -> bool {
        while self.end_line() {}
        !self.rest.is_empty()
    }

    /// Reads a row or column between 1 and `size`, and returns it counted from 0.
    #[inline(always)]
    pub fn index(&mut self, size: u32, what: &str) -> Result<u32> {
        self.skip_spaces();
        match atoi_simd::parse_prefix_pos::<u32, false>(self.rest) {
            Ok((number, length)) if ends_a_word(self.rest.get(length)) && (1..=size).contains(&number) => {
                self.rest = &self.rest[length..];
                Ok(number - 1)
            }
            _ => self.unusual_index(size, what),
        }
    }

    /// Programs that keep indices in floats write `3.0` or `3.000e+00`.
    #[cold]
    fn unusual_index(&mut self, size: u32, what: &str) -> Result<u32> {
        let word = self.word();
        let number = self.number(what)?;
        if number.fract() == 0.0 && (1.0..=size.into()).contains(&number) {
            return Ok(number as u32 - 1);
        }
        let remedy = if number == 0.0 { "indices count from 1" } else { "mend it or the size line" };
        Err(Error::input(format_args!("the {what} {} isn't one of 1 to {size}; {remedy}", quoted(&word))))
    }

    #[inline(always)]
    pub fn number(&mut self, what: &str) -> Result<f64> {
        self.skip_spaces();
        // Signs are as good as random, so the parser's branch on them would be mispredicted half the time.
        let is_negative = self.rest.first() == Some(&b'-');
        let digits = &self.rest[usize::from(is_negative)..];
        match fast_float2::parse_partial::<f64, _>(digits) {
            Ok((number, length)) if ends_a_word(digits.get(length)) && !matches!(digits[0], b'+' | b'-') => {
                self.rest = &digits[length..];
                Ok(f64::from_bits(number.to_bits() | u64::from(is_negative) << 63))
            }
            _ => self.unusual_number(what),
        }
    }

    /// Fortran writes `1.5D+02`.
    #[cold]
    fn unusual_number(&mut self, what: &str) -> Result<f64> {
        let word = self.word();
        match word.replace(['d', 'D'], "e").parse() {
            Ok(number) => {
                self.rest = &self.rest[word.len()..];
                Ok(number)
            }
            _ if word.is_empty() => {
                Err(Error::input(format_args!("the {what} is missing; add it, or mend the banner")))
            }
            _ => Err(Error::input(format_args!(
                "the {what} {} is no number; write numbers like 12 or -2.5e3, with spaces between them",
                quoted(&word)
            ))),
        }
    }

    /// Returns the next word without moving past it.
    pub fn word(&self) -> String {
        String::from_utf8_lossy(self.rest.split(|byte| ends_a_word(Some(byte))).next().unwrap_or_default()).into()
    }
}
