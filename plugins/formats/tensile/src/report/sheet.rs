//! The results of one problem type: a column for each solution, and a line for each problem.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use kernmark_plugin_api::{Row, Status};

use super::cells::{self, Speed};
use super::contraction::Contraction;
use crate::style::Style;

/// What the winner's columns show besides its speed: each title, with the key of a row's value.
const DETAILS: [(&str, &str); 5] = [
    ("WinnerFreq", "clock_mhz"),
    ("WinnerPower", "power_w"),
    ("WinnerTemperature", "temperature_c"),
    ("TilesPerCu", "tiles-per-cu"),
    ("TotalGranularity", "total-gran"),
];

/// The result of a solution that may win.
#[derive(Clone)]
pub struct Mark {
    pub speed: Speed,
    won: bool,
    pub is_checked: bool,
    pub is_emulated: bool,
    /// Its place in Tensile's list of kernels, if it declares one.
    pub index: Option<u64>,
    details: [String; DETAILS.len()],
}

/// The marks of a problem's solutions, by column.
#[derive(Clone, Default)]
pub struct Line(BTreeMap<usize, Mark>);

/// A problem, with a line for each pass.
pub struct Entry {
    pub contraction: Contraction,
    pub passes: Vec<Line>,
}

pub struct Sheet {
    pub style: Style,
    pub solutions: IndexSet<String>,
    /// By key.
    pub entries: IndexMap<String, Entry>,
    pub is_saved: bool,
}

impl Sheet {
    pub fn new(style: Style) -> Self {
        Self { style, solutions: IndexSet::new(), entries: IndexMap::new(), is_saved: false }
    }

    pub fn add(&mut self, key: &str, contraction: Contraction, rows: &[&Row]) {
        let marks = rows.iter().filter_map(|row| {
            let column = self.solutions.insert_full(row.solution.name.to_string()).0;
            Some((column, Mark::of(row, contraction.flops)?))
        });
        let line = Line(marks.collect());
        self.entries.entry(key.into()).or_insert(Entry { contraction, passes: Vec::new() }).passes.push(line);
        self.is_saved = false;
    }
}

impl Mark {
    fn of(row: &Row, flops: u64) -> Option<Self> {
        let solution = &row.solution;
        Some(Self {
            speed: Speed::of(row, flops)?,
            won: row.winner,
            is_checked: row.status == Status::Passed,
            is_emulated: solution.emulated,
            index: solution.values.unsigned("tensile_index").or(solution.tunables.unsigned("TENSILE_INDEX")),
            details: DETAILS.map(|(_, key)| cells::reported(row, key)),
        })
    }

    pub fn detail(&self, title: &str) -> &str {
        DETAILS.iter().position(|detail| detail.0 == title).map_or("", |place| &self.details[place])
    }
}

impl Line {
    pub fn mark(&self, column: usize) -> Option<&Mark> {
        self.0.get(&column)
    }

    /// Of the marks that are admitted: the one that won its race, or else the first of the fastest.
    pub fn best(&self, admits: impl Fn(&Mark) -> bool) -> Option<(usize, &Mark)> {
        let marks = self.0.iter().map(|(&column, mark)| (column, mark)).filter(|(_, mark)| admits(mark));
        marks.min_by(|(_, a), (_, b)| b.won.cmp(&a.won).then(a.speed.time_us.total_cmp(&b.speed.time_us)))
    }
}

impl Entry {
    /// Each solution at its fastest. One that was out in any pass is out.
    pub fn merged(&self) -> Line {
        let columns = self.passes.iter().take(1).flat_map(|first| first.0.keys());
        let marks = columns.filter_map(|&column| {
            let marks = self.passes.iter().map(|line| line.mark(column)).collect::<Option<Vec<_>>>()?;
            let fastest = marks.iter().min_by(|a, b| a.speed.time_us.total_cmp(&b.speed.time_us))?;
            Some((column, Mark { won: marks.iter().any(|mark| mark.won), ..Mark::clone(fastest) }))
        });
        Line(marks.collect())
    }
}
