//! The condition of a rule, which selects the problems for which the rule changes the validators.

use std::fmt::{self, Display};

use indexmap::{IndexMap, IndexSet};
use kernmark_plugin_api::{DataType, Problem};

use crate::error::suggest;

/// Maps `op` and the names of labels to their accepted values. A problem must match on every key.
#[derive(Clone, PartialEq)]
pub struct Condition(pub IndexMap<String, Vec<String>>);

impl Condition {
    pub fn holds(&self, problem: &Problem) -> bool {
        self.0.keys().all(|key| self.matches(key, problem) == Some(true))
    }

    /// Returns `None` if the condition or the problem has no such key.
    fn matches(&self, key: &str, problem: &Problem) -> Option<bool> {
        let value = if key == "op" { problem.op.to_string() } else { problem.labels.get(key)?.to_string() };
        // A data type may have several names.
        let data_type = value.parse::<DataType>().ok();
        let is_same = |accepted: &String| {
            accepted.eq_ignore_ascii_case(&value) || (data_type.is_some() && accepted.parse().ok() == data_type)
        };
        Some(self.0.get(key)?.iter().any(is_same))
    }

    /// Gives a warning if the rule seems to be meant for some of these problems, but has a label that none of them has.
    pub fn misspelling_warning(&self, problems: &[Problem]) -> Option<String> {
        let mut labels = IndexSet::new();
        for problem in problems.iter().filter(|problem| self.matches("op", problem) != Some(false)) {
            labels.extend(problem.labels.iter().map(|(key, _)| key));
        }
        let names_their_op = problems.iter().any(|problem| self.matches("op", problem) == Some(true));
        let is_misspelt = |key: &str| labels.iter().any(|label| strsim::damerau_levenshtein(key, label) == 1);
        let mut unknown = self.0.keys().filter(|key| *key != "op" && !labels.contains(key.as_str()));
        let key = unknown.find(|key| names_their_op || is_misspelt(key))?;
        Some(format!("the rule can't hold, since no problem has a label `{key}`; {}", suggest(key, labels)))
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts: Vec<_> = self.0.iter().map(|(key, values)| format!("{key}={}", values.join("|"))).collect();
        f.write_str(&parts.join(", "))
    }
}
