//! The variants of a kernel. They are counted and picked by index, and never all held at once.

use std::fmt::{self, Display};
use std::str::FromStr;

use kernmark_plugin_api::{Value, Values, escape_name};

use super::Kernel;
use super::plan::solution_name;
use crate::error::{Result, bail_input};

/// For each tunable, the index of its value.
pub type Variant = Vec<usize>;

/// A solution's name or a pattern of names, as `--only` takes it.
#[derive(Clone)]
pub struct Only {
    text: String,
    /// A name needn't be a valid pattern.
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

/// What `--set` and `--only` leave of each space.
#[derive(Default)]
pub struct Pins {
    pub set: Values,
    pub only: Vec<Only>,
}

impl Pins {
    pub fn admits(&self, solution: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only.matches(solution))
    }

    /// Refuses a value such as `2.0` where the name that it would get is the integer's.
    pub fn check(&self, kernel: &Kernel) -> Result<()> {
        for (name, listed) in &kernel.table.tune {
            if let Some(value @ Value::Float(number)) = self.set.get(name)
                && value_named(&value.to_string(), &listed.0, value) != *value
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

    /// Whether a name that `--only` admits can have this value. It spares a walk through a huge space.
    fn may_have(&self, tunable: &str, value: &Value) -> bool {
        let part = escape_name(&format!(".{tunable}-{value}"));
        let may = |pattern: &str| pattern.contains(['*', '?', '[']) || pattern.contains(&part);
        self.only.is_empty() || self.only.iter().any(|only| may(&only.text))
    }
}

pub struct Space {
    tunables: Vec<(String, Vec<Value>)>,
}

impl Space {
    pub fn new(kernel: &Kernel, pins: &Pins) -> Self {
        let values = |name: &str, listed: &[Value]| {
            let pinned =
                pins.set.get(name).map(|value| vec![value_named(&escape_name(&value.to_string()), listed, value)]);
            pinned.unwrap_or_else(|| listed.into()).into_iter().filter(|value| pins.may_have(name, value)).collect()
        };
        Self {
            tunables: kernel.table.tune.iter().map(|(name, listed)| (name.clone(), values(name, &listed.0))).collect(),
        }
    }

    /// The number of variants, or `u64::MAX` if there are more.
    pub fn count(&self) -> u64 {
        self.tunables.iter().fold(1, |count, (_, values)| count.saturating_mul(values.len() as u64))
    }

    /// The last tunable varies fastest.
    pub fn nth(&self, mut index: u64) -> Variant {
        let mut variant = vec![0; self.tunables.len()];
        for (digit, (_, values)) in variant.iter_mut().zip(&self.tunables).rev() {
            (*digit, index) = ((index % values.len() as u64) as usize, index / values.len() as u64);
        }
        variant
    }

    pub fn random(&self, random: &mut fastrand::Rng) -> Variant {
        self.tunables.iter().map(|(_, values)| random.usize(..values.len())).collect()
    }

    /// A variant that differs in one tunable at most: mostly by one step, since lists tend to be in order.
    pub fn neighbour(&self, of: &Variant, random: &mut fastrand::Rng) -> Variant {
        let mut variant = of.clone();
        if let Some(axis) = random.choice(0..variant.len()) {
            let count = self.tunables[axis].1.len();
            variant[axis] = match random.u8(..3) {
                0 => variant[axis].saturating_sub(1),
                1 => (variant[axis] + 1).min(count - 1),
                _ => random.usize(..count),
            };
        }
        variant
    }

    pub fn contains(&self, tunables: &Values) -> bool {
        self.tunables.iter().all(|(name, values)| tunables.get(name).is_some_and(|value| values.contains(value)))
    }

    pub fn values(&self, variant: &Variant) -> Values {
        self.tunables.iter().zip(variant).map(|((name, values), &index)| (name, values[index].clone())).collect()
    }

    pub fn name(&self, kernel: &Kernel, variant: &Variant) -> String {
        solution_name(&kernel.name, &self.values(variant))
    }
}

/// A value as the user writes it.
pub fn tunable_value(text: &str) -> Value {
    match (text, text.parse::<i64>(), text.parse::<f64>()) {
        ("true" | "false", ..) => i64::from(text == "true").into(),
        (_, Ok(integer), _) => integer.into(),
        (.., Ok(float)) if float.is_finite() => float.into(),
        _ => text.into(),
    }
}

/// The one value that a part of a solution's name stands for. `2` and `2.0` have the same name, so the list decides.
fn value_named(text: &str, listed: &[Value], unlisted: &Value) -> Value {
    if let Some(value) = listed.iter().find(|value| escape_name(&value.to_string()) == text) {
        return value.clone();
    }
    match text.parse::<i64>() {
        Ok(whole) if listed.iter().all(|value| matches!(value, Value::Float(_))) => (whole as f64).into(),
        Ok(whole) => whole.into(),
        Err(_) => unlisted.clone(),
    }
}

/// The values in a solution's name, if it is one of this kernel's. They needn't be listed, since `--set` takes any.
pub fn tunables_in(name: &str, kernel: &Kernel) -> Option<Values> {
    let (mut rest, mut values) = (name, Vec::new());
    for (tunable, listed) in kernel.table.tune.iter().rev() {
        let text;
        (rest, text) = rest.rsplit_once(&format!(".{tunable}-"))?;
        values.push((tunable, value_named(text, &listed.0, &tunable_value(text))));
    }
    (rest == escape_name(&kernel.name)).then(|| values.into_iter().rev().collect())
}
