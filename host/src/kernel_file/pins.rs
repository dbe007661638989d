//! `--set` and `--only`, and the way from a solution's name back to its tunables.

use std::fmt::{self, Display};
use std::str::FromStr;

use kernmark_plugin_api::{Value, Values, escape_name};

use super::Kernel;
use crate::error::{Result, bail_input};

/// A solution's name or a pattern of names, as `--only` takes it.
#[derive(Clone, PartialEq)]
pub struct Only {
    text: String,
    /// `None` if the text is no valid pattern. It may still be a name.
    pattern: Option<glob::Pattern>,
}

impl FromStr for Only {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self { text: text.into(), pattern: glob::Pattern::new(text).ok() })
    }
}

impl Display for Only {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl Only {
    pub fn matches(&self, solution: &str) -> bool {
        self.text == solution || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(solution))
    }

    /// Whether a matching name can belong to this kernel. Like [`Self::may_have`], it saves a walk through a huge space.
    fn may_be_of(&self, kernel: &Kernel) -> bool {
        let name = escape_name(&kernel.name);
        let (start, is_open) = literal_start(&self.text);
        start.starts_with(&name) || (is_open && name.starts_with(start))
    }

    /// Whether a matching name can have this value. `next` is the tunable that follows in the name.
    fn may_have(&self, tunable: &str, value: &Value, next: Option<&String>) -> bool {
        let marker = format!(".{tunable}-");
        // Within brackets, the marker's characters would mean something else.
        let before_brackets = self.text.split('[').next().unwrap_or_default();
        let Some(position) = before_brackets.rfind(&marker) else { return literal_start(&self.text).1 };
        let (written, is_open) = literal_start(&self.text[position + marker.len()..]);
        let mut expected = escape_name(&value.to_string());
        expected.extend(next.map(|next| format!(".{next}-")));
        let is_whole = if next.is_some() { written.starts_with(&expected) } else { written == expected };
        is_whole || (is_open && expected.starts_with(written))
    }
}

/// The text before a pattern's first wildcard, and whether there is a wildcard.
fn literal_start(pattern: &str) -> (&str, bool) {
    pattern.split_once(['*', '?', '[']).map_or((pattern, false), |(start, _)| (start, true))
}

/// The values of `--set` and `--only`, which narrow each kernel's space.
#[derive(Clone, Default)]
pub struct Pins {
    pub set: Values,
    pub only: Vec<Only>,
}

impl Pins {
    pub fn admits(&self, solution: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only.matches(solution))
    }

    /// Fails if `--set` gives a value such as `2.0`, whose name in this kernel would stand for the integer `2`.
    pub fn check(&self, kernel: &Kernel) -> Result<()> {
        for (name, tunable) in &kernel.table.tune {
            if let Some(value @ Value::Float(number)) = self.set.get(name)
                && value_named(&value.to_string(), &tunable.values, value) != *value
            {
                bail_input!(
                    "--set {name}={number:?}: for the kernel at {}, `{name}-{value}` is the name of an integer; give \
                     {name}={value}, or list {number:?} in its `tune`",
                    kernel.place
                );
            }
        }
        Ok(())
    }

    /// For each of a kernel's tunables, the values that are left.
    pub(super) fn axes(&self, kernel: &Kernel) -> Vec<Vec<Value>> {
        let patterns: Vec<_> = self.only.iter().filter(|only| only.may_be_of(kernel)).collect();
        let mut axes = Vec::new();
        for (index, (name, tunable)) in kernel.table.tune.iter().enumerate() {
            let mut values = match self.set.get(name) {
                Some(value) => vec![value_named(&escape_name(&value.to_string()), &tunable.values, value)],
                None => tunable.values.clone(),
            };
            let next = kernel.table.tune.keys().nth(index + 1);
            if !self.only.is_empty() {
                values.retain(|value| patterns.iter().any(|only| only.may_have(name, value, next)));
            }
            axes.push(values);
        }
        axes
    }

    /// An upper bound on a kernel's variants that needs no device.
    pub fn combinations(&self, kernel: &Kernel) -> u64 {
        self.axes(kernel).iter().map(|values| values.len() as u64).fold(1, u64::saturating_mul)
    }
}

/// Parses a tunable's value, as the user writes it on the command line.
pub fn tunable_value(text: &str) -> Value {
    if let Ok(flag) = text.parse::<bool>() {
        i64::from(flag).into()
    } else if let Ok(integer) = text.parse::<i64>() {
        integer.into()
    } else if let Ok(float) = text.parse::<f64>()
        && float.is_finite()
    {
        float.into()
    } else {
        text.into()
    }
}

/// The value that a part of a solution's name stands for. `2` and `2.0` have the same name, so the listed values decide
/// between them. `fallback` is for a text that is neither listed nor an integer.
fn value_named(text: &str, listed: &[Value], fallback: &Value) -> Value {
    if let Some(value) = listed.iter().find(|value| escape_name(&value.to_string()) == text) {
        return value.clone();
    }
    match text.parse::<i64>() {
        Ok(integer) if listed.iter().all(|value| matches!(value, Value::Float(_))) => (integer as f64).into(),
        Ok(integer) => integer.into(),
        Err(_) => fallback.clone(),
    }
}

/// The tunables' values in a solution's name, or `None` if the solution isn't this kernel's. The values needn't be
/// listed in `tune`, since `--set` takes any value.
pub fn tunables_in(solution: &str, kernel: &Kernel) -> Option<Values> {
    let mut rest = solution;
    let mut values = Vec::new();
    for (name, tunable) in kernel.table.tune.iter().rev() {
        let (before, text) = rest.rsplit_once(&format!(".{name}-"))?;
        values.push((name, value_named(text, &tunable.values, &tunable_value(text))));
        rest = before;
    }
    if rest != escape_name(&kernel.name) {
        return None;
    }
    Some(values.into_iter().rev().collect())
}
