//! How much work one call of a variant does. See "Work and objectives" in docs/reference/kernel-files.md.

use std::ops::RangeInclusive;

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{AMOUNT_PREFIX, Values, WORK};

use super::table::Table;
use crate::error::{Result, bail_input};

/// Times are divided by the work, and have to stay above the nanosecond to which they are stored.
const WORK_RANGE: RangeInclusive<f64> = 1e-4..=1e4;

pub(super) const OBJECTIVE_ADVICE: &str = "variants are ranked by their time divided by `work`, and `rates.NAME` is an \
    amount that kernmark divides by the time; see \"Work and objectives\" in docs/reference/kernel-files.md";

/// Evaluates `work`, `flops`, `bytes` and `rates` into values of the solution.
pub fn evaluate(table: &Table, scope: &Scope) -> Result<Values> {
    let mut values = Values::new();
    if let Some(expr) = &table.work {
        let work = number(scope, expr)?;
        if !WORK_RANGE.contains(&work) {
            bail_input!(
                "`work` is {work}; it is a multiple of the problem's own work, from {} to {}, so divide `{expr}` by the \
                 problem's amount",
                WORK_RANGE.start(),
                WORK_RANGE.end()
            );
        }
        values.set(WORK, work);
    }
    let stock = [("flops", &table.flops), ("bytes", &table.bytes)];
    let stock = stock.into_iter().filter_map(|(name, expr)| Some((name, expr.as_ref()?)));
    for (name, expr) in stock.chain(table.rates.iter().map(|(name, expr)| (name.as_str(), expr))) {
        values.set(&format!("{AMOUNT_PREFIX}{name}"), amount(scope, expr)?);
    }
    Ok(values)
}

fn number(scope: &Scope, expr: &Expr) -> Result<f64> {
    let number = scope.number(expr);
    if number.is_err() && ["time", "energy", "power"].iter().any(|name| expr.names().contains(name)) {
        bail_input!("`{expr}` can't use a measured value; {OBJECTIVE_ADVICE}");
    }
    number
}

fn amount(scope: &Scope, expr: &Expr) -> Result<f64> {
    let amount = number(scope, expr)?;
    if !amount.is_finite() || amount < 0.0 {
        bail_input!("`{expr}` is {amount}; expected the amount of one call, 0 or more");
    }
    Ok(amount)
}
