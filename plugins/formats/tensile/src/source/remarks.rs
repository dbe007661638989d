//! The options that aren't honoured, each under the reason why.

use std::fmt::{self, Display};

use indexmap::{IndexMap, IndexSet};

use super::keys::Key;

/// The most names that are listed for one reason.
const MAX_NAMES: usize = 100;

pub const ALLOCATION: &str = "each tensor has its own aligned allocation, and C is never D";
pub const COUNTS_OFF: &str = "`counts=false` leaves the counts to the race";
pub const DATA_OFF: &str = "`data=false` leaves the contents to the run";
pub const GENERATOR: &str = "they steer Tensile's own kernels and tools; the solutions here are kernmark's (-k)";
pub const NO_SCALAR: &str = "a scalar is one finite number throughout, so it is 2";
pub const NO_SUCH_MODE: &str = "there is no such mode here, so the contents are random (--init)";
pub const POINTERS: &str = "an array of pointers runs as a strided batch";
pub const UNKNOWN: &str = "they are unknown here; check their spelling";
pub const UNTIMED: &str = "every solution that passes is timed (--once launches without a timer)";
pub const UNUSED: &str = "they have no effect in Tensile either";
pub const VALIDATION: &str = "every element is checked, and D and all surroundings are poisoned (--without reference)";

/// Options by their names in the client and in YAML, each with its reason. A reason ends with kernmark's counterpart.
#[rustfmt::skip]
const REASONS: &[(&[&str], &str)] = &[
    (&["num-elements-to-validate", "NumElementsToValidate*", "init-d", "DataInitTypeD"], VALIDATION),
    (&["print-valids", "ValidationPrintValids"], "only wrong elements are listed (-p reference:show=all)"),
    (
        &["use-gpu-timer", "KernelTime", "sleep-percent", "SleepPercent", "use-default-stream", "sync-after-warmups"],
        "samples are timed on the device, with no sleep between them (--timer)",
    ),
    (
        &["min-flops-per-sync", "MinFlopsPerSync", "max-enqueues-per-sync", "MaxEnqueuesPerSync"],
        "a sample has the same number of launches for every problem (--enqueues)",
    ),
    (
        &["flush-*", "FlushCount", "FlushMemorySize", "rotating-buffer-*", "Rotating*", "icache-flush-args", "ICacheFlush"],
        "the data caches are evicted before each sample instead (--cache)",
    ),
    (&["skip-slow-solution-ratio", "SkipSlowSolutionRatio"], "a race drops slow solutions (-p tensile:counts=false)"),
    (&["c-equal-d", "CEqualD", "offset-*", "BufferOffset*", "pristine-on-gpu", "PristineOnGPU"], ALLOCATION),
    (&["device-idx", "Device", "platform-idx", "Platform"], "the command line chooses the device (--device)"),
    (&["init-seed", "DataInitSeed"], "the command line gives the seed (--seed)"),
    (&["hardware-monitor", "HardwareMonitor", "PinClocks"], "clocks are always read, and never set"),
    (&["exit-on-*", "ExitOnFails"], "a run goes on after a failure, and then exits with 1"),
    (
        &["results-file", "log-file*", "library-update-file", "LibraryUpdateFile"],
        "the files go to tensile/ in the run's folder (--out)",
    ),
    (&["PrintWinnersOnly"], "the log has every solution"),
    (
        &["performance-metric", "PerformanceMetric", "PerfMetric", "granularity-threshold", "GranularityThreshold", "perf-*", "PerfModel*"],
        "there is no model of tiles, so speeds are GFLOP/s of the whole device",
    ),
    (
        &[
            "library-file", "code-object", "solution-start-idx", "num-solutions", "best-solution", "selection-only",
            "kernel-language", "arithmetic-unit", "deterministic-mode", "max-workspace-size", "use-user-args", "prob-sol-map",
        ],
        GENERATOR,
    ),
];

/// Options with the values that ask for what kernmark does anyway. Any other option does that when it is off.
#[rustfmt::skip]
const MATCHING_VALUES: &[(&[&str], &[&str])] = &[
    (&["num-elements-to-validate", "NumElementsToValidate", "max-enqueues-per-sync", "MaxEnqueuesPerSync"], &["-1"]),
    (&["solution-start-idx", "num-solutions"], &["-1"]),
    (&["min-flops-per-sync", "MinFlopsPerSync", "ExitOnFails"], &["0", "1"]),
    (&["performance-metric", "PerformanceMetric", "PerfMetric"], &["DeviceEfficiency", "Overall", "Auto"]),
    (&["init-d", "DataInitTypeD"], &["0", "Zero"]),
    (
        &["use-gpu-timer", "KernelTime", "hardware-monitor", "HardwareMonitor", "pristine-on-gpu", "PristineOnGPU", "sync-after-warmups"],
        &["true", "yes", "on", "1"],
    ),
];

/// The reason why an option isn't honoured, if it is a known one.
pub fn reason(key: &Key) -> Option<&'static str> {
    REASONS.iter().find(|(names, _)| key.is_among(names)).map(|(_, reason)| *reason)
}

#[derive(Default)]
pub struct Remarks(IndexMap<&'static str, IndexSet<String>>);

impl Remarks {
    pub fn add(&mut self, name: &str, reason: &'static str) {
        self.0.entry(reason).or_default().insert(name.replace(char::is_control, " "));
    }

    /// Lists a key that nothing has read, unless kernmark does what the key asks for anyway.
    pub fn add_unread(&mut self, key: &Key, default_reason: &'static str) {
        if !is_met_anyway(key) {
            self.add(&key.name, reason(key).unwrap_or(default_reason));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn is_met_anyway(key: &Key) -> bool {
    let Some((_, values)) = MATCHING_VALUES.iter().find(|(names, _)| key.is_among(names)) else {
        return key.value.is_off();
    };
    let Some(text) = key.value.text() else { return true };
    values.iter().any(|value| value.eq_ignore_ascii_case(text))
}

/// Writes an indented line for each reason. Each line starts with a line feed.
impl Display for Remarks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (reason, names) in &self.0 {
            let shown: Vec<_> = names.iter().take(MAX_NAMES).map(String::as_str).collect();
            write!(f, "\n  {}", shown.join(", "))?;
            match names.len().saturating_sub(MAX_NAMES) {
                0 => write!(f, ": {reason}")?,
                more => write!(f, " and {more} more: {reason}")?,
            }
        }
        Ok(())
    }
}
