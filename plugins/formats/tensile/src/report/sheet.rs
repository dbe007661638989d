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

/// The result of a solution that can win.
#[derive(Clone)]
pub struct Measurement {
    pub speed: Speed,
    won: bool,
    pub is_checked: bool,
    pub is_emulated: bool,
    /// The solution's index in Tensile's list of kernels, if it declares one.
    pub index: Option<u64>,
    details: [String; DETAILS.len()],
}

/// The measurements of a problem's solutions, by column.
#[derive(Clone, Default)]
pub struct Line(BTreeMap<usize, Measurement>);

/// A problem, with a line for each pass.
pub struct Entry {
    pub contraction: Contraction,
    pub passes: Vec<Line>,
}

pub struct Sheet {
    pub style: Style,
    pub solutions: IndexSet<String>,
    /// The problems, by key.
    pub entries: IndexMap<String, Entry>,
    pub is_saved: bool,
}

impl Sheet {
    pub fn new(style: Style) -> Self {
        Self { style, solutions: IndexSet::new(), entries: IndexMap::new(), is_saved: false }
    }

    pub fn add(&mut self, key: &str, contraction: Contraction, rows: &[&Row]) {
        let mut line = Line::default();
        for row in rows {
            let (column, _) = self.solutions.insert_full(row.solution.name.to_string());
            if let Some(measurement) = Measurement::of(row, contraction.flops) {
                line.0.insert(column, measurement);
            }
        }
        let entry = self.entries.entry(key.into()).or_insert(Entry { contraction, passes: Vec::new() });
        entry.passes.push(line);
        self.is_saved = false;
    }
}

impl Measurement {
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

    /// The cell under one of the titles of [`DETAILS`].
    pub fn detail(&self, title: &str) -> &str {
        DETAILS.iter().position(|(known, _)| *known == title).map_or("", |index| &self.details[index])
    }
}

impl Line {
    pub fn get(&self, column: usize) -> Option<&Measurement> {
        self.0.get(&column)
    }

    /// The best of the eligible measurements, with its column: the one that won its race, or else the first fastest.
    pub fn best(&self, is_eligible: impl Fn(&Measurement) -> bool) -> Option<(usize, &Measurement)> {
        let eligible = self.0.iter().filter(|(_, measurement)| is_eligible(measurement));
        let (&column, best) =
            eligible.min_by(|(_, a), (_, b)| b.won.cmp(&a.won).then(a.speed.time_us.total_cmp(&b.speed.time_us)))?;
        Some((column, best))
    }
}

impl Entry {
    /// One line for all passes, with each solution at its fastest. A solution needs a valid result in every pass.
    pub fn merged(&self) -> Line {
        let Some(Line(first)) = self.passes.first() else { return Line::default() };
        Line(first.keys().filter_map(|&column| Some((column, self.fastest(column)?))).collect())
    }

    fn fastest(&self, column: usize) -> Option<Measurement> {
        let all = self.passes.iter().map(|line| line.get(column)).collect::<Option<Vec<_>>>()?;
        let fastest = all.iter().min_by(|a, b| a.speed.time_us.total_cmp(&b.speed.time_us))?;
        Some(Measurement { won: all.iter().any(|measurement| measurement.won), ..Measurement::clone(fastest) })
    }
}
