//! Keeps an input or a kernel from widening its own bound, where a site requires this validator.

use kernmark_inspect::input_tensors;
use kernmark_plugin_api::{Precision, Problem, REQUIRED_BY, Solution, Tensor, Values};

use crate::bound;
use crate::options::Options;

/// Says why inputs and kernels may not widen their bounds, unless they may.
pub fn ban_on_declared_bounds(options: &Values) -> Option<String> {
    match (options.get("declared_bounds"), options.text(REQUIRED_BY)) {
        (None, None) => None,
        _ if options.flag("declared_bounds") => None,
        (_, Some(origin)) => Some(format!("{origin} requires `reference` without `declared_bounds`")),
        (_, None) => Some("`declared_bounds` is false".into()),
    }
}

/// Says which declaration would loosen the check that the options ask for, if any.
pub fn widening_declaration(problem: &Problem, solution: &Solution, options: &Options) -> Option<String> {
    if let Some(caveat) = problem.reference_caveat() {
        return Some(caveat.into());
    }
    let origin = &problem.origin;
    if let Some(freedom) = problem.outputs().find_map(|output| freedom_in(problem, &output.name)) {
        return Some(format!("{origin} {freedom}"));
    }
    if options.exact {
        return None;
    }
    let has_own_tolerance = |output: &&Tensor| {
        let is_replaced = options.tolerance.is_some() && output.data_type.is_float();
        let tolerances = problem.check(&output.name).map(|check| [check.atol, check.rtol]).unwrap_or_default();
        !is_replaced && tolerances.iter().any(|tolerance| tolerance.unwrap_or(0.0) > 0.0)
    };
    if let Some(output) = problem.outputs().find(has_own_tolerance) {
        return Some(format!("{origin} states its own tolerance for {}", output.name));
    }
    if options.tolerance.is_some() {
        return None;
    }
    // The precision of a call in a log is what the application has asked for, and no claim of a kernel's author.
    if problem.kernel_file.is_some() && problem.precision != Precision::default() {
        return Some(format!("{origin} declares a `precision` for the problem"));
    }
    if problem.kernel_file.is_some()
        && let Some(output) = problem.outputs().find(|output| has_too_many_terms(problem, output))
    {
        return Some(format!("{origin} states more `terms` for {} than the inputs have elements", output.name));
    }
    bound::reduced_precision(problem, solution).map(|reduced| format!("it {reduced}, below the problem's precision"))
}

/// Whether an output's sums are said to be longer than all inputs together. The bound grows with that length.
fn has_too_many_terms(problem: &Problem, output: &Tensor) -> bool {
    let elements = input_tensors(problem).map(|input| input.layout.count()).fold(0, u64::saturating_add);
    let terms = problem.check(&output.name).and_then(|check| check.terms.into_option());
    terms.is_some_and(|terms| terms > elements)
}

/// Says how a problem exempts an output from the plain comparison, whatever its bound is.
fn freedom_in(problem: &Problem, output: &str) -> Option<String> {
    if problem.has_checker(output) {
        Some(format!("leaves {output} to its own checker"))
    } else if problem.mask(output).is_some() {
        Some(format!("leaves elements of {output} undefined"))
    } else if problem.ties(output).is_some() || problem.has_any_order(output) {
        Some(format!("allows several answers for {output}"))
    } else {
        None
    }
}
