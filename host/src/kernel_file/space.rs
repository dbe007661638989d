//! The variants of a kernel. They are counted and picked by index, and never all held at once.

use std::fmt::{self, Display};
use std::str::FromStr;

use kernmark_plugin_api::{Value, Values, escape_name};

use super::Kernel;
use super::planner::solution_name;
use super::table::Tunable;
use crate::error::{Result, bail_input};

/// For each tunable, the index of its value.
pub type Variant = Vec<usize>;

/// A solution's name or a pattern of names, as `--only` takes it.
#[derive(Clone)]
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
}

/// The values of `--set` and `--only`, which narrow each kernel's space.
#[derive(Default)]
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

    /// The values that are left for one tunable.
    fn narrow(&self, name: &str, tunable: &Tunable) -> Vec<Value> {
        let mut values = match self.set.get(name) {
            Some(value) => vec![value_named(&escape_name(&value.to_string()), &tunable.values, value)],
            None => tunable.values.clone(),
        };
        values.retain(|value| self.may_have(name, value));
        values
    }

    /// Whether a name that `--only` admits can have this value. This test saves a walk through a huge space.
    fn may_have(&self, tunable: &str, value: &Value) -> bool {
        let part = escape_name(&format!(".{tunable}-{value}"));
        self.only.is_empty()
            || self.only.iter().any(|only| only.text.contains(['*', '?', '[']) || only.text.contains(&part))
    }
}

/// Every combination of the values of a kernel's tunables.
pub struct Space {
    axes: Vec<Axis>,
}

struct Axis {
    tunable: String,
    values: Vec<Value>,
}

impl Space {
    pub fn new(kernel: &Kernel, pins: &Pins) -> Self {
        let mut axes = Vec::new();
        for (name, tunable) in &kernel.table.tune {
            axes.push(Axis { tunable: name.clone(), values: pins.narrow(name, tunable) });
        }
        Self { axes }
    }

    /// The number of variants, or `u64::MAX` if there are more.
    pub fn count(&self) -> u64 {
        self.axes.iter().map(|axis| axis.values.len() as u64).fold(1, u64::saturating_mul)
    }

    /// The last tunable varies fastest with the index.
    pub fn nth(&self, mut index: u64) -> Variant {
        let mut variant = vec![0; self.axes.len()];
        for (digit, axis) in variant.iter_mut().zip(&self.axes).rev() {
            let count = axis.values.len() as u64;
            *digit = (index % count) as usize;
            index /= count;
        }
        variant
    }

    pub fn random(&self, random: &mut fastrand::Rng) -> Variant {
        self.axes.iter().map(|axis| random.usize(..axis.values.len())).collect()
    }

    /// A variant that differs in one tunable at most. It mostly differs by one step, since lists tend to be in order.
    pub fn neighbour(&self, of: &Variant, random: &mut fastrand::Rng) -> Variant {
        let mut variant = of.clone();
        if let Some(axis) = random.choice(0..variant.len()) {
            let count = self.axes[axis].values.len();
            variant[axis] = match random.u8(..3) {
                0 => variant[axis].saturating_sub(1),
                1 => (variant[axis] + 1).min(count - 1),
                _ => random.usize(..count),
            };
        }
        variant
    }

    pub fn contains(&self, tunables: &Values) -> bool {
        self.axes.iter().all(|axis| matches!(tunables.get(&axis.tunable), Some(value) if axis.values.contains(value)))
    }

    pub fn values(&self, variant: &Variant) -> Values {
        self.axes.iter().zip(variant).map(|(axis, &index)| (&axis.tunable, axis.values[index].clone())).collect()
    }

    pub fn name(&self, kernel: &Kernel, variant: &Variant) -> String {
        solution_name(&kernel.name, &self.values(variant))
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
