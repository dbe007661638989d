//! Pairs the problems of two runs. `plugins/reporters/html/page/matching.js` has the same rules.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use kernmark_plugin_api::{Problem, Values};

use super::summary::RunSummary;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum MatchBy {
    /// Only problems with the same key, which covers the inputs' contents too
    Key,
    /// Also problems with the same operation and dims, unless their labels differ
    Dims,
}

/// What is left to know a problem by when its key has changed.
#[derive(Default)]
pub struct Identity {
    shape: Shape,
    labels: BTreeMap<String, String>,
}

/// An operation and its dims.
type Shape = (String, BTreeMap<String, String>);
/// Problems by their keys.
type Group<'a> = IndexMap<&'a str, &'a Identity>;
type Fits = fn(&Identity, &Identity) -> bool;

#[derive(Default)]
pub struct Matching {
    /// Maps the keys of A's problems to those of their partners in B.
    pub keys: HashMap<String, String>,
    /// A message for each of A's problems that has possible partners, but no certain one.
    pub ambiguities: Vec<String>,
}

impl Identity {
    pub fn of(problem: &Problem) -> Self {
        let sorted = |values: &Values| values.iter().map(|(key, value)| (key.into(), value.to_string())).collect();
        Self { shape: (problem.op.to_string(), sorted(&problem.dims)), labels: sorted(&problem.labels) }
    }

    fn has_same_labels(&self, other: &Self) -> bool {
        self.labels == other.labels
    }

    /// A label that only one problem has may just have been added to its file.
    fn has_compatible_labels(&self, other: &Self) -> bool {
        self.labels.iter().all(|(key, value)| other.labels.get(key).is_none_or(|others| others == value))
    }
}

impl Matching {
    pub fn new(a: &RunSummary, b: &RunSummary, by: MatchBy) -> Self {
        let shared = a.problems.keys().filter(|key| b.problems.contains_key(*key));
        let mut matching = Self { keys: shared.map(|key| (key.clone(), key.clone())).collect(), ..Self::default() };
        if by == MatchBy::Dims {
            let groups_of_a = matching.unmatched_by_shape(a);
            let mut groups_of_b = matching.unmatched_by_shape(b);
            for (shape, group) in groups_of_a {
                matching.match_group(group, groups_of_b.swap_remove(shape).unwrap_or_default());
            }
        }
        matching
    }

    fn unmatched_by_shape<'a>(&self, run: &'a RunSummary) -> IndexMap<&'a Shape, Group<'a>> {
        let mut groups = IndexMap::<_, Group>::new();
        for (key, problem) in run.problems.iter().filter(|(key, _)| !self.keys.contains_key(*key)) {
            groups.entry(&problem.identity.shape).or_default().insert(key, &problem.identity);
        }
        groups
    }

    /// Two problems are partners if each is the only one that fits the other.
    fn match_group(&mut self, mut a: Group, mut b: Group) {
        for fits in [Identity::has_same_labels, Identity::has_compatible_labels] {
            for (key, identity) in a.clone() {
                if let [partner] = fitting(identity, &b, fits)[..]
                    && fitting(b[partner], &a, fits).len() == 1
                {
                    self.keys.insert(key.into(), partner.into());
                    a.shift_remove(key);
                    b.shift_remove(partner);
                }
            }
        }
        for (key, identity) in a {
            let partners = fitting(identity, &b, Identity::has_compatible_labels).join(", ");
            if !partners.is_empty() {
                self.ambiguities.push(format!(
                    "{key} has no single match, so it isn't compared with {partners}; give them distinct labels"
                ));
            }
        }
    }
}

fn fitting<'a>(identity: &Identity, group: &Group<'a>, fits: Fits) -> Vec<&'a str> {
    group.iter().filter(|(_, other)| fits(identity, other)).map(|(key, _)| *key).collect()
}
