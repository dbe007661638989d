//! The variants that a kernel's rules exclude. They are counted by rule, and most of them have no row.

use kernmark_plugin_api::{Event, Row, Solution, Status, escape_name};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "excluded:";

/// The number of a kernel's variants that one rule excludes on one problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exclusion {
    /// The kernel's name as it is in its solutions' names, so it has no colon.
    pub kernel: String,
    pub reason: String,
    pub variants: u64,
}

impl Exclusion {
    /// The key of the problem's value by which reporters get the number of variants.
    pub fn key(&self) -> String {
        format!("{PREFIX}{}:{}", self.kernel, self.reason)
    }

    fn of_event(event: Event) -> Option<Self> {
        let Event::Value(key, value) = event else { return None };
        let (kernel, reason) = key.as_str().strip_prefix(PREFIX)?.split_once(':')?;
        Some(Self { kernel: kernel.into(), reason: reason.into(), variants: value.as_u64()? })
    }
}

/// Collects the current problem's exclusions from a reporter's events.
#[derive(Default)]
pub struct Exclusions(Vec<Exclusion>);

impl Exclusions {
    /// Call this with every event.
    pub fn observe(&mut self, event: Event) {
        if matches!(event, Event::PreProblem(_)) {
            self.0.clear();
        }
        self.0.extend(Exclusion::of_event(event));
    }

    pub fn all(&self) -> &[Exclusion] {
        &self.0
    }

    /// Leaves out the variants that are among the rows, so that a report counts none of them twice.
    pub fn beyond(&self, rows: &[Row]) -> Vec<Exclusion> {
        let skipped = rows.iter().filter(|row| row.status == Status::Skipped);
        without(&self.0, skipped.map(|row| (&row.solution, row.reason.as_str())))
    }
}

/// Takes skipped solutions, each with its reason, off the counts.
pub fn without<'a>(exclusions: &[Exclusion], skipped: impl Iterator<Item = (&'a Solution, &'a str)>) -> Vec<Exclusion> {
    let mut rest = exclusions.to_vec();
    for (solution, reason) in skipped {
        if let Some(exclusion) =
            rest.iter_mut().find(|it| it.reason == reason && it.kernel == escape_name(&solution.family))
        {
            exclusion.variants = exclusion.variants.saturating_sub(1);
        }
    }
    rest.retain(|exclusion| exclusion.variants > 0);
    rest
}
