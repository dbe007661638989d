//! What the readers of logs share: counted lines, colours, and commands that go over several lines.

mod command;
mod counts;
mod margins;
mod number;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::io::{self, BufRead};
use std::iter::Peekable;

use kernmark_plugin_api::{Error, Result};

pub use command::{Command, is_option};
pub use counts::Counts;

use crate::{Line, Lines, MAX_LINE_BYTES};

/// How one source's entries look.
pub struct Syntax {
    /// The source's name.
    pub plugin: &'static str,
    /// What stands before the entry in a line, if the line has one.
    pub prefix: fn(&str) -> Option<&str>,
    /// Whether a word is one of its commands' options.
    pub knows: fn(&str) -> bool,
    /// Whether a line without an entry is surely a part of one.
    pub is_fragment: fn(&str) -> bool,
}

/// A line of a log that is no comment, together with the lines that continue its command.
#[derive(Debug)]
pub struct Record {
    /// The text, without its count.
    pub line: Line,
    /// How many times it stood in the log.
    pub count: u64,
    /// The first line that was joined to it although no backslash asked for that.
    pub wrapped_onto: Option<u64>,
}

impl Record {
    /// The error for a wrapped command that makes no sense when joined, as when it was broken within a word.
    pub fn wrapping_error(&self, cause: impl Display) -> Option<Error> {
        let next = self.wrapped_onto?;
        Some(Error::input(format_args!("the command is wrapped onto line {next}; put it on one line ({cause})")))
    }

    /// Refuses a line of which only the start was kept.
    pub fn check_length(&self) -> Result<()> {
        if self.line.overlong {
            return Err(Error::input(format_args!("over the limit of {} MiB", MAX_LINE_BYTES >> 20)));
        }
        Ok(())
    }
}

/// The records of a log, in bounded memory.
pub struct Records<'a, R: BufRead> {
    lines: Peekable<Lines<R>>,
    syntax: &'a Syntax,
    counts: Counts,
}

impl<'a, R: BufRead> Records<'a, R> {
    /// The records of what [`open`](crate::open) returned.
    pub fn new(text: R, syntax: &'a Syntax, counts: Counts) -> Self {
        Self { lines: Lines::new(text).peekable(), syntax, counts }
    }

    fn read(&mut self) -> io::Result<Option<Record>> {
        while let Some(line) = self.lines.next().transpose()? {
            let mut record = Record { line, count: 1, wrapped_onto: None };
            if let Some((count, rest)) = self.counts.split(&record.line.text, self.syntax) {
                record.count = count;
                record.line.text = rest.into();
            }
            if is_comment(&record.line.text) {
                continue;
            }
            if let Some(start) = (self.syntax.prefix)(&record.line.text).map(str::len) {
                self.join(&mut record, start)?;
            }
            return Ok(Some(record));
        }
        Ok(None)
    }

    /// Adds the lines that continue the command at `start`.
    fn join(&mut self, record: &mut Record, start: usize) -> io::Result<()> {
        let line = &mut record.line;
        while !line.overlong {
            let uncommented = command::without_comment(&line.text, start).trim_end();
            let before_backslash = uncommented.strip_suffix('\\').map(str::len);
            line.text.truncate(before_backslash.unwrap_or(line.text.len()));
            let has_skipped = self.skip_comments();
            let Some(Ok(next)) = self.lines.peek() else { break };
            let (head, tail) = margins::remove(command::without_comment(&line.text, start), &next.text);
            let is_free = (self.syntax.prefix)(&next.text).is_none();
            // A comment may stand for a command's last options, so that the backslash before it continues nothing.
            let is_asked_for =
                before_backslash.is_some() && (!has_skipped || (is_free && tail.trim().starts_with('-')));
            if !(is_asked_for || (is_free && command::continues(head, tail, self.syntax))) {
                break;
            }
            if !is_asked_for {
                record.wrapped_onto.get_or_insert(next.number);
            }
            line.text.truncate(head.trim_end_matches('\\').len());
            line.text.extend([" ", tail]);
            line.overlong = line.text.len() > MAX_LINE_BYTES;
            line.ended = next.ended;
            self.lines.next();
        }
        Ok(())
    }

    /// Passes over comments and lines without text, and tells whether there were any.
    fn skip_comments(&mut self) -> bool {
        let says_nothing = |line: &Line| {
            let text = line.text.trim_start_matches(['>', ' ', '\t']);
            is_comment(&line.text) || text.is_empty() || (is_comment(text) && (self.syntax.prefix)(text).is_none())
        };
        std::iter::from_fn(|| self.lines.next_if(|next| next.as_ref().is_ok_and(says_nothing))).count() > 0
    }
}

impl<R: BufRead> Iterator for Records<'_, R> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(Error::input).transpose()
    }
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}
