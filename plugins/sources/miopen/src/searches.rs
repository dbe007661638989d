//! The lines that MIOpen logs when it searches for a solver. They aren't calls, but may be all that a log has.

use indexmap::IndexMap;
use kernmark_plugin_api::{Problem, RString};

/// Each key of a log so far, with the problem if it has only been searched for.
#[derive(Default)]
pub struct Searches(IndexMap<RString, Option<Box<Problem>>>);

impl Searches {
    pub fn add_search(&mut self, problem: Problem) {
        self.0.entry(problem.key.clone()).or_insert_with(|| Some(Box::new(Problem { calls: 1, ..problem })));
    }

    pub fn add_call(&mut self, problem: &Problem) {
        self.0.insert(problem.key.clone(), None);
    }

    /// The problems that no call asked for, each with one call.
    pub fn never_called(self) -> Vec<Problem> {
        self.0.into_values().flatten().map(|problem| *problem).collect()
    }
}
