//! What a configuration says of its reports. It travels from the source to the reporter in each problem's values.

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
    pub winners: bool,
    /// Whether the passes over a problem share a row.
    pub merge: bool,
    /// Whether the library update names each solution.
    pub comment: bool,
    pub level: Level,
    /// The passes over all problems.
    pub runs: u64,
}

impl Default for Style {
    fn default() -> Self {
        let [activates, lite, winners, merge, comment] = [false; 5];
        Self { batched: true, use_beta: true, activates, lite, winners, merge, comment, level: Level::Debug, runs: 1 }
    }
}

impl Style {
    pub fn add_to(self, values: &mut Values) {
        let flags = [
            ("tensile.batched", self.batched),
            ("tensile.use_beta", self.use_beta),
            ("tensile.activates", self.activates),
            ("tensile.lite", self.lite),
            ("tensile.winners", self.winners),
            ("tensile.merge", self.merge),
            ("tensile.comment", self.comment),
        ];
        flags.into_iter().for_each(|(key, flag)| values.set(key, flag));
        values.set("tensile.level", self.level as u64);
        values.set("tensile.runs", self.runs);
    }

    /// `None` for the values of a problem that another source read.
    pub fn of(values: &Values) -> Option<Self> {
        Some(Self {
            batched: values.flag("tensile.batched"),
            use_beta: values.flag("tensile.use_beta"),
            activates: values.flag("tensile.activates"),
            lite: values.flag("tensile.lite"),
            winners: values.flag("tensile.winners"),
            merge: values.flag("tensile.merge"),
            comment: values.flag("tensile.comment"),
            level: LEVELS.get(values.unsigned("tensile.level")? as usize)?.1,
            runs: values.unsigned("tensile.runs")?,
        })
    }
}
