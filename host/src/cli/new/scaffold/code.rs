//! Finds one's way in a list of tokens.

use crate::compile::is_identifier;
use crate::compile::syntax::tokens::nesting;

/// An operator such as `+=` or `<<<` is one token for each character.
pub trait Code<'a> {
    /// The token at an index, or nothing.
    fn at(&self, index: usize) -> &'a str;
    fn before(&self, index: usize, distance: usize) -> &'a str;
    /// Whether these tokens start at an index.
    fn has_at(&self, index: usize, tokens: &[&str]) -> bool;
    /// The indices at which a name stands by itself, and not as a member.
    fn places_of(&self, name: &str) -> Vec<usize>;
    /// The index of the first of these tokens outside brackets, or of the bracket that closes around `start`.
    fn find_outer(&self, start: usize, tokens: &[&str]) -> usize;
    /// The index of the innermost bracket that is open before an index.
    fn enclosing(&self, index: usize) -> Option<usize>;
    /// The index of the `>` that closes the `<` at an index.
    fn closing_angle(&self, open: usize) -> Option<usize>;
    fn split_at_commas(&self) -> Vec<&Self>;

    /// The index of the bracket that closes the one at an index.
    fn closing(&self, open: usize) -> usize {
        self.find_outer(open + 1, &[])
    }
}

impl<'a> Code<'a> for [&'a str] {
    fn at(&self, index: usize) -> &'a str {
        self.get(index).copied().unwrap_or_default()
    }

    fn before(&self, index: usize, distance: usize) -> &'a str {
        index.checked_sub(distance).map_or("", |index| self.at(index))
    }

    fn has_at(&self, index: usize, tokens: &[&str]) -> bool {
        self.get(index..).is_some_and(|rest| rest.starts_with(tokens))
    }

    fn places_of(&self, name: &str) -> Vec<usize> {
        let is_member = |index| matches!((self.before(index, 2), self.before(index, 1)), (_, ".") | ("-", ">"));
        (0..self.len()).filter(|&index| self[index] == name && !is_member(index)).collect()
    }

    fn find_outer(&self, start: usize, tokens: &[&str]) -> usize {
        let mut depth = 0;
        for (index, token) in self.iter().enumerate().skip(start) {
            if depth == 0 && (nesting(token) < 0 || tokens.contains(token)) {
                return index;
            }
            depth += nesting(token);
        }
        self.len()
    }

    fn enclosing(&self, index: usize) -> Option<usize> {
        let mut depth = 0;
        (0..index).rev().find(|&earlier| {
            depth += nesting(self.at(earlier));
            depth > 0
        })
    }

    fn closing_angle(&self, open: usize) -> Option<usize> {
        let mut angles = 0;
        let mut index = open;
        loop {
            match self.at(index) {
                "<" => angles += 1,
                ">" if angles == 1 => return Some(index),
                ">" => angles -= 1,
                _ => return None,
            }
            index = self.find_outer(index + 1, &["<", ">", ";"]);
        }
    }

    fn split_at_commas(&self) -> Vec<&Self> {
        let mut parts = Vec::new();
        let mut start = 0;
        while start < self.len() {
            let end = self.find_outer(start, &[","]);
            parts.push(&self[start..end]);
            start = end + 1;
        }
        parts
    }
}

pub fn is_name(token: &str) -> bool {
    is_identifier(token) && !matches!(token, "if" | "else" | "for" | "while" | "switch" | "return" | "sizeof" | "do")
}

/// A call, or the launch of a kernel.
pub struct Call<'a, 'b> {
    pub name: &'a str,

    pub template_arguments: Vec<&'b [&'a str]>,
    /// What stands between `<<<` and `>>>`.
    pub configuration: Vec<&'b [&'a str]>,
    /// The index of the bracket before the arguments.
    pub open: usize,
    pub arguments: Vec<&'b [&'a str]>,
}

impl<'a, 'b> Call<'a, 'b> {
    pub fn all(code: &'b [&'a str]) -> Vec<Self> {
        (0..code.len()).filter_map(|place| Self::at(code, place)).collect()
    }

    pub fn at(code: &'b [&'a str], place: usize) -> Option<Self> {
        const LAUNCH: [&str; 3] = ["<"; 3];
        let name = code.get(place).copied().filter(|name| is_name(name))?;
        let mut next = place + 1;
        let mut template_arguments = Vec::new();
        if code.at(next) == "<" && !code.has_at(next, &LAUNCH) {
            let close = code.closing_angle(next)?;
            template_arguments = code[next + 1..close].split_at_commas();
            next = close + 1;
        }
        let mut configuration = Vec::new();
        if code.has_at(next, &LAUNCH) {
            let close = (next..code.find_outer(next, &[";"])).find(|&it| code.has_at(it, &[">", ">", ">", "("]))?;
            configuration = code[next + 3..close].split_at_commas();
            next = close + 3;
        }
        if code.at(next) != "(" {
            return None;
        }
        let arguments = code[next + 1..code.closing(next)].split_at_commas();
        Some(Self { name, template_arguments, configuration, open: next, arguments })
    }

    pub fn is_launch(&self) -> bool {
        !self.configuration.is_empty()
    }
}

/// The expression that a variable starts as. The counter of a loop has none.
pub fn initializer<'a, 'b>(code: &'b [&'a str], name: &str) -> Option<&'b [&'a str]> {
    let is_in_loop_head = |place| code.enclosing(place).is_some_and(|open| code.before(open, 1) == "for");
    let place = code.places_of(name).into_iter().find(|&place| code.at(place + 1) == "=" && !is_in_loop_head(place))?;
    Some(&code[place + 2..code.find_outer(place + 2, &[",", ";"])])
}
