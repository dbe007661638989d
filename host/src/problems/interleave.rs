//! Sorts the problems that several sources have read from one file into the order of the file's lines.

use indexmap::IndexMap;
use kernmark_plugin_api::{Problem, RString};

use super::check_count;
use crate::error::Result;

/// A log repeats its problems, so each distinct problem is stored only once.
pub struct Interleaving<'a> {
    file: &'a str,
    distinct: IndexMap<RString, Problem>,
    occurrences: Vec<Occurrence>,
}

struct Occurrence {
    /// `None` if the origin names no line.
    line: Option<u64>,
    /// The problem's index among the distinct ones.
    index: usize,
    calls: u64,
}

impl<'a> Interleaving<'a> {
    pub fn new(file: &'a str) -> Self {
        Self { file, distinct: IndexMap::new(), occurrences: Vec::new() }
    }

    pub fn add(&mut self, problem: Problem) -> Result<()> {
        let line = self.line_of(&problem);
        let entry = self.distinct.entry(problem.key.clone());
        self.occurrences.push(Occurrence { line, index: entry.index(), calls: problem.calls });
        entry.or_insert_with(|| problem.clone());
        check_count(self.distinct.len())
    }

    fn line_of(&self, problem: &Problem) -> Option<u64> {
        problem.origin.strip_prefix(self.file)?.strip_prefix(':')?.parse().ok()
    }

    pub fn into_problems(mut self) -> impl Iterator<Item = Problem> {
        self.occurrences.sort_by_key(|occurrence| occurrence.line);
        self.occurrences.into_iter().map(move |Occurrence { line, index, calls }| {
            let mut problem = Problem { calls, ..self.distinct[index].clone() };
            if let Some(line) = line {
                problem.origin = format!("{}:{line}", self.file).into();
            }
            problem
        })
    }
}
