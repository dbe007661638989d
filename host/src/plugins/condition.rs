//! The condition of a rule, which selects the problems, devices and solutions whose validators it changes.

use std::fmt::{self, Display};

use indexmap::{IndexMap, IndexSet};
use kernmark_plugin_api::{DataType, DeviceInfo, Problem, Solution};
use serde::{Deserialize, Serialize};

use crate::error::suggest;

const OP: &str = "op";
const ARCH: &str = "arch";
const FAMILY: &str = "family";
const SOLUTION: &str = "solution";
const FIXED_KEYS: [&str; 4] = [OP, ARCH, FAMILY, SOLUTION];
/// Keys that users may guess for the fixed ones.
const GUESSED_KEYS: [&str; 7] = ["operation", "architecture", "device", "backend", "gpu", "kernel", "library"];

/// What rules are applied to. A rule that asks about an unknown part doesn't hold.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    pub problem: Option<&'a Problem>,
    pub device: Option<&'a DeviceInfo>,
    pub family: Option<&'a str>,
    pub solution: Option<&'a str>,
}

impl<'a> Subject<'a> {
    pub fn new(problem: &'a Problem, device: &'a DeviceInfo) -> Self {
        Self { problem: Some(problem), device: Some(device), ..Self::default() }
    }

    #[must_use]
    pub fn with(self, solution: &'a Solution) -> Self {
        // What follows a colon marks a kernel's earlier version, which the same rules judge.
        Self { family: Some(&solution.family), solution: solution.name.split(':').next(), ..self }
    }

    /// The names and numbers that a key stands for. A label of the same name hides nothing, or an input could get round
    /// a rule with one.
    fn values_of(&self, key: &str) -> Vec<String> {
        let Some(problem) = self.problem else { return Vec::new() };
        let mut values = match key {
            OP => return vec![problem.op.to_string()],
            ARCH => self.device.map(names_of_device).unwrap_or_default(),
            FAMILY => Vec::from_iter(self.family.map(String::from)),
            SOLUTION => Vec::from_iter(self.solution.map(String::from)),
            _ => Vec::new(),
        };
        values.extend([&problem.labels, &problem.dims].iter().filter_map(|named| Some(named.get(key)?.to_string())));
        values
    }
}

/// The back end and the architecture. An `sm_90` is also known by the name of its specific target, `sm_90a`.
fn names_of_device(device: &DeviceInfo) -> Vec<String> {
    let mut names = vec![device.backend.to_string(), device.arch.to_string()];
    if device.arch.starts_with("sm_") {
        let plain = device.arch.trim_end_matches(char::is_alphabetic);
        names.extend([plain.into(), format!("{plain}a")]);
    }
    names
}

/// Maps keys to their accepted values. A subject must match on every key.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Condition(pub IndexMap<String, Vec<String>>);

impl Condition {
    pub fn holds(&self, subject: Subject) -> bool {
        subject.problem.is_some() && self.0.keys().all(|key| self.matches(key, subject) == Some(true))
    }

    pub fn asks_about_device(&self) -> bool {
        self.0.contains_key(ARCH)
    }

    pub fn asks_about_solution(&self) -> bool {
        self.0.contains_key(FAMILY) || self.0.contains_key(SOLUTION)
    }

    /// Returns `None` if the condition has no such key.
    fn matches(&self, key: &str, subject: Subject) -> Option<bool> {
        let accepted = self.0.get(key)?;
        Some(subject.values_of(key).iter().any(|value| accepted.iter().any(|accepted| accepts(accepted, value))))
    }

    /// Gives a warning if the rule seems to be meant for some of these problems, but has a key that none of them has.
    pub fn misspelling_warning(&self, problems: &[Problem]) -> Option<String> {
        let matches_op = |problem| self.matches(OP, Subject { problem: Some(problem), ..Subject::default() });
        let mut known = IndexSet::new();
        for problem in problems.iter().filter(|problem| matches_op(problem) != Some(false)) {
            known.extend(problem.labels.iter().chain(problem.dims.iter()).map(|(key, _)| key));
        }
        if problems.iter().all(|problem| matches_op(problem) == Some(false)) {
            return None;
        }
        known.extend(FIXED_KEYS);
        let names_their_op = problems.iter().any(|problem| matches_op(problem) == Some(true));
        // Any two names of one letter, such as most dims have, are one edit apart.
        let is_near = |key: &str, name: &str| key.len() > 2 && strsim::damerau_levenshtein(key, name) == 1;
        let is_misspelt = |key: &str| GUESSED_KEYS.contains(&key) || known.iter().any(|name| is_near(key, name));
        let mut unknown = self.0.keys().filter(|key| !known.contains(key.as_str()));
        let key = unknown.find(|key| names_their_op || is_misspelt(key))?;
        let advice = suggest(key, known);
        Some(format!("the rule can't hold, since no problem has a label `{key}` or such a dim; {advice}"))
    }
}

/// `accepted` is a name, a pattern, or comparisons.
fn accepts(accepted: &str, value: &str) -> bool {
    if let Some(comparisons) = Comparison::parse_all(accepted) {
        return value.parse().is_ok_and(|number| comparisons.iter().all(|comparison| comparison.holds(number)));
    }
    // A data type may have several names.
    let is_same_type = value.parse::<DataType>().is_ok_and(|data_type| accepted.parse().ok() == Some(data_type));
    let any_case = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
    accepted.eq_ignore_ascii_case(value)
        || is_same_type
        || glob::Pattern::new(accepted).is_ok_and(|pattern| pattern.matches_with(value, any_case))
}

/// Whether a text starts like a comparison, but isn't one.
pub fn is_broken_comparison(text: &str) -> bool {
    text.trim_start().starts_with(['<', '>', '=', '!']) && Comparison::parse_all(text).is_none()
}

struct Comparison {
    test: Test,
    limit: f64,
}

type Test = fn(&f64, &f64) -> bool;

impl Comparison {
    const OPERATORS: [(&str, Test); 6] =
        [("<=", f64::le), (">=", f64::ge), ("==", f64::eq), ("!=", f64::ne), ("<", f64::lt), (">", f64::gt)];

    /// Parses a text such as `> 4096` or `>= 64, < 1024`.
    fn parse_all(text: &str) -> Option<Vec<Self>> {
        text.split(',').map(Self::parse).collect()
    }

    fn parse(text: &str) -> Option<Self> {
        let (limit, test) =
            Self::OPERATORS.iter().find_map(|(sign, test)| Some((text.trim().strip_prefix(sign)?, *test)))?;
        Some(Self { test, limit: limit.trim().parse().ok().filter(|limit: &f64| limit.is_finite())? })
    }

    fn holds(&self, number: f64) -> bool {
        (self.test)(&number, &self.limit)
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let part = |(key, values): (&String, &Vec<String>)| {
            let sign = if Comparison::parse_all(&values[0]).is_some() { " " } else { "=" };
            format!("{key}{sign}{}", values.join("|"))
        };
        f.write_str(&self.0.iter().map(part).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_device_is_known_by_its_back_end_and_its_architecture() {
        let mut problem = Problem::default();
        problem.labels.set(ARCH, "other");
        let device = DeviceInfo { backend: "cuda".into(), arch: "sm_90".into(), ..DeviceInfo::default() };
        let holds =
            |arch: &str| Condition([(ARCH.into(), vec![arch.into()])].into()).holds(Subject::new(&problem, &device));
        assert_eq!(["cuda", "SM_90", "sm_90a", "sm_9*"].map(holds), [true; 4]);
        assert_eq!(["hip", "sm_9", "sm_80", "gfx*"].map(holds), [false; 4]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn comparisons_compare(low in 0..9u64, high in 0..9u64, number in 0..9u64, gap in " ?") {
            let accepts = |accepted: String| accepts(&accepted, &number.to_string());
            prop_assert_eq!(accepts(format!(">{gap}{low},{gap}<={high}")), number > low && number <= high);
            prop_assert_eq!(accepts(format!(">={gap}{low},<{high}")), number >= low && number < high);
            prop_assert_eq!(accepts(format!("!={low}")), !accepts(format!("=={low}")));
        }

        #[test]
        fn no_text_panics(accepted in r"[<>=!,*\[\]é 0-9k]{0,8}") {
            prop_assert!(!(is_broken_comparison(&accepted) && accepts(&accepted, "7")));
        }
    }
}
