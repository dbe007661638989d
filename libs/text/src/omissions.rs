//! A summary, of bounded size, of the entries of a file that were left out.

use std::fmt::{self, Display};

const MAX_REASONS: usize = 8;
const MAX_LINES_PER_REASON: usize = 5;

/// The entries that were left out, by reason.
#[derive(Default)]
pub struct Omissions {
    reasons: Vec<Reason>,
    count: u64,
}

struct Reason {
    text: String,
    count: u64,
    first_lines: Vec<u64>,
}

impl Omissions {
    /// Records that the entry on a line was left out, and why.
    pub fn add(&mut self, line: u64, text: String) {
        self.count += 1;
        let has_room = self.reasons.len() < MAX_REASONS;
        match self.reasons.iter_mut().find(|reason| reason.text == text) {
            Some(reason) => {
                reason.count += 1;
                if reason.first_lines.len() < MAX_LINES_PER_REASON {
                    reason.first_lines.push(line);
                }
            }
            None if has_room => self.reasons.push(Reason { text, count: 1, first_lines: vec![line] }),
            None => {}
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }
}

/// Writes an indented line for each reason. Each line starts with a line feed.
impl Display for Omissions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Reason { text, count, first_lines } in &self.reasons {
            let lines: Vec<_> = first_lines.iter().map(u64::to_string).collect();
            write!(f, "\n  {} {}", if *count == 1 { "line" } else { "lines" }, lines.join(", "))?;
            match count - lines.len() as u64 {
                0 => write!(f, ": {text}")?,
                more => write!(f, " and {more} more: {text}")?,
            }
        }
        match self.count - self.reasons.iter().map(|reason| reason.count).sum::<u64>() {
            0 => Ok(()),
            others => write!(f, "\n  {others} more for other reasons"),
        }
    }
}
