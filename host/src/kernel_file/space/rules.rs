//! A kernel's rules as checks on a variant, and the order in which the tunables get their values for those checks.

use std::collections::BTreeSet;
use std::rc::Rc;

use kernmark_expr::Expr;
use kernmark_plugin_api::{Value, Values};

use super::{Variant, product};
use crate::error::{Error, Result};
use crate::kernel_file::planner::{solution_name, unmet_reason};
use crate::kernel_file::{Kernel, Pins, Planner};

/// With up to this many combinations, the checks keep the order in which they are written. A variant is then counted
/// under the first rule that it breaks.
const MAX_IN_WRITTEN_ORDER: u128 = 100_000;

pub struct Rules<'a> {
    planner: Rc<Planner<'a>>,
    pub kernel: Rc<Kernel>,
    pins: Pins,
    /// For each tunable, the values that `--set` and `--only` leave.
    pub axes: Vec<Vec<Value>>,
    /// For each rule, why it excludes a variant.
    pub reasons: Vec<String>,
    /// The axes that have several values, in the order in which they get one.
    pub order: Vec<usize>,
    /// For each number of axes in `order`, the checks that are made once those have their values.
    checks: Vec<Vec<Check>>,
}

struct Check {
    test: Test,
    /// An index into the reasons. `--only` has none, since the variants that it leaves out aren't counted.
    rule: Option<usize>,
    axes: BTreeSet<usize>,
}

enum Test {
    /// A part of `when`, and the indices of the `let` names that it needs.
    Condition(Expr, Vec<usize>),
    /// `--only` admits the variant's name.
    Selected,
    /// The kernel doesn't support the problem.
    Never,
}

pub enum Verdict {
    Allowed,
    Excluded(Option<usize>),
    /// A check can't be evaluated. That is no mistake if another rule excludes the variant, as `B > 0` guards `A / B`.
    Undecided(Error),
}

impl<'a> Rules<'a> {
    pub fn new(planner: Rc<Planner<'a>>, kernel: Rc<Kernel>, pins: &Pins) -> Self {
        let axes = pins.axes(&kernel);
        let mut reasons = Vec::new();
        let mut checks = Vec::new();
        if !pins.only.is_empty() {
            checks.push(Check { test: Test::Selected, rule: None, axes: (0..axes.len()).collect() });
        }
        if let Some(reason) = planner.unsupported(&kernel.table) {
            checks.push(Check { test: Test::Never, rule: Some(reasons.len()), axes: BTreeSet::new() });
            reasons.push(reason);
        }
        for condition in kernel.table.when.iter() {
            checks.extend(condition.conjuncts().into_iter().map(|part| Check::of(part, reasons.len(), &kernel)));
            reasons.push(unmet_reason(condition));
        }
        let mut rules =
            Self { planner, kernel, pins: pins.clone(), axes, reasons, order: Vec::new(), checks: vec![Vec::new()] };
        rules.schedule(checks);
        rules
    }

    /// In a large space, the next check is always the one whose further tunables have the fewest combinations.
    fn schedule(&mut self, mut pending: Vec<Check>) {
        let is_large = self.combinations() > MAX_IN_WRITTEN_ORDER;
        while !pending.is_empty() {
            let cost = |&index: &usize| {
                let check = &pending[index];
                (self.combinations_of(&self.unordered(&check.axes)), check.rule.is_none())
            };
            let next = if is_large { (0..pending.len()).min_by_key(cost) } else { None };
            let check = pending.remove(next.unwrap_or(0));
            self.add_to_order(&check.axes);
            self.checks[self.order.len()].push(check);
        }
        self.add_to_order(&(0..self.axes.len()).collect());
    }

    fn unordered(&self, axes: &BTreeSet<usize>) -> Vec<usize> {
        axes.iter().copied().filter(|&axis| self.axes[axis].len() > 1 && !self.order.contains(&axis)).collect()
    }

    /// The longest axis comes last, which keeps the number of unfinished variants small.
    fn add_to_order(&mut self, axes: &BTreeSet<usize>) {
        let mut axes = self.unordered(axes);
        axes.sort_by_key(|&axis| self.axes[axis].len());
        self.order.extend(axes);
        self.checks.resize_with(self.order.len() + 1, Vec::new);
    }

    pub fn combinations(&self) -> u128 {
        product(self.axes.iter().map(Vec::len))
    }

    pub fn combinations_of(&self, axes: &[usize]) -> u128 {
        product(axes.iter().map(|&axis| self.axes[axis].len()))
    }

    /// Those of the first `depth` axes in the order that a later check uses.
    pub fn still_needed(&self, depth: usize) -> Vec<usize> {
        let is_needed = |axis: &usize| self.checks[depth + 1..].iter().flatten().any(|check| check.axes.contains(axis));
        self.order[..depth].iter().copied().filter(is_needed).collect()
    }

    /// Makes the checks that are due when the first `depth` axes in the order have their values.
    pub fn judge_at(&self, depth: usize, variant: &Variant) -> Verdict {
        self.judge_by(&self.checks[depth], variant)
    }

    pub fn judge(&self, variant: &Variant) -> Verdict {
        self.judge_by(self.checks.iter().flatten(), variant)
    }

    fn judge_by<'c>(&self, checks: impl IntoIterator<Item = &'c Check>, variant: &Variant) -> Verdict {
        let mut verdict = Verdict::Allowed;
        for check in checks {
            match self.passes(check, variant) {
                Ok(false) => return Verdict::Excluded(check.rule),
                Err(error) if matches!(verdict, Verdict::Allowed) => verdict = Verdict::Undecided(error),
                _ => {}
            }
        }
        verdict
    }

    fn passes(&self, check: &Check, variant: &Variant) -> Result<bool> {
        let (condition, bindings) = match &check.test {
            Test::Condition(condition, bindings) => (condition, bindings),
            Test::Selected => return Ok(self.is_selected(variant)),
            Test::Never => return Ok(false),
        };
        let table = &self.kernel.table;
        let mut scope = self.planner.scope().child();
        for (axis, name) in table.tune.keys().enumerate().filter(|(axis, _)| check.axes.contains(axis)) {
            scope.set(name, &self.axes[axis][variant[axis]]);
        }
        for (name, expr) in bindings.iter().filter_map(|&index| table.bindings.get_index(index)) {
            scope.bind(name, expr)?;
        }
        scope.holds(condition)
    }

    pub fn is_selected(&self, variant: &Variant) -> bool {
        self.pins.admits(&solution_name(&self.kernel.name, &self.values(variant)))
    }

    pub fn values(&self, variant: &Variant) -> Values {
        let values = self.axes.iter().zip(variant).map(|(values, &index)| values[index].clone());
        self.kernel.table.tune.keys().zip(values).collect()
    }
}

impl Check {
    /// Follows the condition's names through `let`, where each name can use only those before it.
    fn of(condition: Expr, rule: usize, kernel: &Kernel) -> Self {
        let mut names = condition.names();
        let mut bindings = Vec::new();
        for (index, (name, expr)) in kernel.table.bindings.iter().enumerate().rev() {
            if names.remove(name.as_str()) {
                names.extend(expr.names());
                bindings.push(index);
            }
        }
        bindings.reverse();
        let axes = names.into_iter().filter_map(|name| kernel.table.tune.get_index_of(name)).collect();
        Self { test: Test::Condition(condition, bindings), rule: Some(rule), axes }
    }
}
