//! What a configuration says about its reports. The source passes this to the reporter in each problem's values.

use kernmark_plugin_api::{Level, Values};

/// The client's log levels, from quiet to loud.
pub const LEVELS: [(&str, Level); 5] = [
    ("Error", Level::Error),
    ("Terse", Level::Terse),
    ("Normal", Level::Normal),
    ("Verbose", Level::Verbose),
    ("Debug", Level::Debug),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Style {
    /// Whether the sizes have a batch among them.
    pub batched: bool,
    pub use_beta: bool,
    /// Whether the type takes an activation, though this problem may have none.
    pub activates: bool,
    /// Whether the columns are TensileLite's.
    pub lite: bool,
    /// Whether the result file has the winner's columns.
    pub winners: bool,
    /// Whether the passes over a problem share a row.
    pub merge: bool,
    /// Whether the library update names each solution.
    pub comment: bool,
    pub level: Level,
    /// The number of passes over all problems.
    pub runs: u64,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            batched: true,
            use_beta: true,
            activates: false,
            lite: false,
            winners: false,
            merge: false,
            comment: false,
            level: Level::Debug,
            runs: 1,
        }
    }
}

impl Style {
    pub fn add_to(self, values: &mut Values) {
        values.set("tensile.batched", self.batched);
        values.set("tensile.use_beta", self.use_beta);
        values.set("tensile.activates", self.activates);
        values.set("tensile.lite", self.lite);
        values.set("tensile.winners", self.winners);
        values.set("tensile.merge", self.merge);
        values.set("tensile.comment", self.comment);
        values.set("tensile.level", self.level as u64);
        values.set("tensile.runs", self.runs);
    }

    /// Reads a style back. Returns `None` for a problem that another source has read.
    pub fn of(values: &Values) -> Option<Self> {
        let &(_, level) = LEVELS.get(values.unsigned("tensile.level")? as usize)?;
        Some(Self {
            batched: values.flag("tensile.batched"),
            use_beta: values.flag("tensile.use_beta"),
            activates: values.flag("tensile.activates"),
            lite: values.flag("tensile.lite"),
            winners: values.flag("tensile.winners"),
            merge: values.flag("tensile.merge"),
            comment: values.flag("tensile.comment"),
            level,
            runs: values.unsigned("tensile.runs")?,
        })
    }
}
