//! A job's tunables and conditions, and the allowed variant that is nearest to its defaults.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use indexmap::IndexMap;
use kernmark_expr::Expr;
use kernmark_plugin_api::{Error, Result};
use kernmark_text::is_identifier;
use serde_json::Value as Json;

use crate::job::{Code, Job, Parameter};
use crate::python::{self, Node, Translator, Value, Variables};

/// Kernel Tuner's names for the sizes of a block.
pub const BLOCK_NAMES: [&str; 3] = ["block_size_x", "block_size_y", "block_size_z"];
/// Kernel Tuner leaves out the variants whose block has more threads than the device allows. No GPU allows more.
const MAX_THREADS: f64 = 1024.0;
const MAX_TUNABLES: usize = 256;
const MAX_VALUES: usize = 10_000;
/// The most values that a walk through the space tries.
const MAX_STEPS: u64 = 5_000_000;

pub struct Space {
    pub tunables: IndexMap<String, Tunable>,
    pub rules: Vec<Rule>,
}

pub struct Tunable {
    pub values: Vec<Value>,
    /// The job's `Default`, which needn't be among the values.
    pub default: Option<Value>,
}

pub struct Rule {
    node: Node,
    /// The condition as a kernel file has it.
    pub text: String,
    /// The indices of the tunables that it uses.
    tunables: BTreeSet<usize>,
}

impl Rule {
    /// The number of tunables that need a value before the rule can be tested.
    fn needs(&self) -> usize {
        self.tunables.last().map_or(0, |last| last + 1)
    }
}

impl Tunable {
    fn read(job: &Job, parameter: &Parameter) -> Result<Self> {
        let Parameter { name, values, default } = parameter;
        if !is_identifier(name) || Expr::parse(name).is_err() || ["true", "false", "null"].contains(&name.as_str()) {
            return Err(job.error(name, format_args!("`{name}` can't be the name of a tunable; rename it")));
        }
        let default = match default.get(0).unwrap_or(default) {
            Json::Null => None,
            Json::String(word) if values.0.contains(['\'', '"']) => Some(Value::Text(word.as_str().into())),
            other => python::parse(&Code::from(other.clone()).0).and_then(|node| python::evaluate(&node, &[])).ok(),
        };
        Ok(Self { values: job.within(values, distinct_values(values))?, default })
    }

    /// The values, from the nearest to the default to the furthest.
    fn by_preference(&self) -> Vec<Value> {
        let distance = |value: &Value| match &self.default {
            Some(default) if default.equals(value) => 0.0,
            Some(default) => default.number().and_then(|own| Ok((own - value.number()?).abs())).unwrap_or(f64::MAX),
            None => 0.0,
        };
        let mut values = self.values.clone();
        values.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        values
    }

    pub fn largest(&self) -> Option<&Value> {
        let numbers = self.values.iter().filter_map(|value| Some((value.number().ok()?, value)));
        numbers.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, value)| value)
    }
}

fn distinct_values(code: &Code) -> Result<Vec<Value>> {
    let listed = match python::evaluate(&python::parse(&code.0)?, &[])? {
        Value::List(values) => values.to_vec(),
        one => vec![one],
    };
    if listed.is_empty() || listed.len() > MAX_VALUES {
        return Err(Error::input(format_args!(
            "a tunable has 1 to {MAX_VALUES} values, and this has {}",
            listed.len()
        )));
    }
    let mut by_name = IndexMap::new();
    for value in listed {
        // 2 and 2.0 are one value.
        by_name.entry(value.to_string().trim_end_matches(".0").to_owned()).or_insert(value);
    }
    Ok(by_name.into_values().collect())
}

pub fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl Space {
    pub fn read(job: &Job) -> Result<Self> {
        let parameters = &job.configuration_space.tuning_parameters;
        if parameters.len() > MAX_TUNABLES {
            return Err(job.error("TuningParameters", format_args!("a job may have {MAX_TUNABLES} tunables at most")));
        }
        let mut space = Self { tunables: IndexMap::new(), rules: Vec::new() };
        // As in Kernel Tuner, a second tunable of one name replaces the first.
        for parameter in parameters {
            space.tunables.insert(parameter.name.clone(), Tunable::read(job, parameter)?);
        }
        for condition in &job.configuration_space.conditions {
            job.within(&condition.expression, space.add_rules(&condition.expression.0))?;
        }
        let block: Vec<_> = BLOCK_NAMES.into_iter().filter(|name| space.tunables.contains_key(*name)).collect();
        let most_threads: f64 =
            block.iter().filter_map(|name| space.tunables[*name].largest()?.number().ok()).product();
        if most_threads > MAX_THREADS {
            let limit = Code(format!("{} <= {MAX_THREADS}", block.join(" * ")));
            job.within(&limit, space.add_rules(&limit.0))?;
        }
        Ok(space)
    }

    fn add_rules(&mut self, condition: &str) -> Result<()> {
        let lists = self.lists();
        for node in python::parse(condition)?.conjuncts() {
            let text = Translator { tunables: &lists, constants: &Vec::new() }.condition(&node)?;
            let used = self.tunables.keys().enumerate().filter(|(_, name)| node.mentions(name));
            let tunables = used.map(|(index, _)| index).collect();
            if self.rules.iter().all(|rule| rule.text != text) {
                self.rules.push(Rule { node, text, tunables });
            }
        }
        Ok(())
    }

    /// Each tunable with the list of its values.
    pub fn lists(&self) -> Variables {
        self.tunables.iter().map(|(name, it)| (name.clone(), Value::List(it.values.as_slice().into()))).collect()
    }

    /// The number of allowed variants, unless it takes too long to count them.
    pub fn count(&self) -> Option<u64> {
        let mut count = 0;
        let walked = Walk::new(self, &[]).visit(&mut |_| {
            count += 1;
            ControlFlow::Continue(())
        });
        walked.is_continue().then_some(count)
    }

    /// Finds an allowed variant that keeps the defaults of the earlier tunables as far as it can. If possible, that
    /// variant stays allowed when one of the `free` tunables gets another value.
    pub fn nearest_to_defaults(&self, free: &[String]) -> Option<Variables> {
        let mut found = None;
        for free in [free, &[]] {
            let _ = Walk::new(self, free).visit(&mut |variant| {
                found = Some(variant.clone());
                ControlFlow::Break(())
            });
            if found.is_some() {
                break;
            }
        }
        found
    }
}

/// Goes through the allowed variants, and tests each rule as soon as its tunables have values.
struct Walk<'a> {
    space: &'a Space,
    free: &'a [String],
    values: Vec<Vec<Value>>,
    variant: Variables,
    steps: u64,
}

impl<'a> Walk<'a> {
    fn new(space: &'a Space, free: &'a [String]) -> Self {
        let values = space.tunables.values().map(Tunable::by_preference).collect();
        Self { space, free, values, variant: Vec::new(), steps: 0 }
    }

    /// Returns the earlier tunables whose other values could lead to further variants. So a late rule that forbids an
    /// early default doesn't cost every combination of the tunables between them.
    fn visit(&mut self, visitor: &mut dyn FnMut(&Variables) -> ControlFlow<()>) -> ControlFlow<(), BTreeSet<usize>> {
        let depth = self.variant.len();
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return ControlFlow::Break(());
        }
        if let Some(broken) = self.space.rules.iter().find(|rule| rule.needs() == depth && !self.holds(rule)) {
            return ControlFlow::Continue(broken.tunables.clone());
        }
        let Some((name, _)) = self.space.tunables.get_index(depth) else {
            visitor(&self.variant)?;
            return ControlFlow::Continue((0..depth).collect());
        };
        let mut all_causes = BTreeSet::new();
        for index in 0..self.values[depth].len() {
            self.variant.push((name.clone(), self.values[depth][index].clone()));
            let mut causes = self.visit(visitor)?;
            self.variant.pop();
            if !causes.remove(&depth) {
                return ControlFlow::Continue(causes);
            }
            all_causes.extend(causes);
        }
        ControlFlow::Continue(all_causes)
    }

    fn holds(&mut self, rule: &Rule) -> bool {
        let holds = |variant: &Variables| python::evaluate(&rule.node, variant).is_ok_and(|value| value.is_true());
        let mut all_hold = holds(&self.variant);
        for name in self.free.iter().filter(|name| rule.node.mentions(name)) {
            for value in &self.space.tunables[name].values {
                self.steps += 1;
                self.variant.push((name.clone(), value.clone()));
                all_hold = all_hold && holds(&self.variant);
                self.variant.pop();
            }
        }
        all_hold
    }
}
