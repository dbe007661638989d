//! Outputs with several right answers: undefined elements, ties, any order, and what a `[checker]` judges.

use kernmark_expr::Scope;
use kernmark_plugin_api::{Access, Error, MAX_RANK, Mask, Problem, Result, Tensor, Ties};
use kernmark_text::is_identifier;
use toml::Spanned;

use crate::check::has_tolerance;
use crate::document::Document;
use crate::schema::{CheckTable, RoutineTable};

/// The value of `undefined` that is no mask's name.
const UNWRITTEN: &str = "unwritten";

/// Marks the outputs that the checker judges. By default, it judges all of them.
pub fn mark_judged(document: &Document, checker: &Spanned<RoutineTable>, problem: &mut Problem) -> Result<()> {
    let mut outputs: Vec<_> = problem.outputs().map(|output| output.name.to_string()).collect();
    if let Some(names) = &checker.get_ref().tensors {
        if let Some(name) = names.iter().find(|name| !outputs.contains(name.get_ref())) {
            return document.within(name, Err(Error::input("no output has this name, so the checker can't judge it")));
        }
        outputs.retain(|output| names.iter().any(|name| name.get_ref() == output));
    }
    if outputs.is_empty() {
        return Err(document.error(checker, "`tensors` is empty; name the outputs that the checker judges"));
    }
    for output in outputs {
        problem.set_checker(&output);
    }
    Ok(())
}

/// Adds to the problem the freedom that a check gives an output. This comes after [`mark_judged`].
pub fn describe(name: &str, check: &CheckTable, scope: &Scope, problem: &mut Problem) -> Result<()> {
    let Some(output) = problem.tensor(name).cloned() else { return Ok(()) };
    let has_bound = has_tolerance(check) || check.exact || check.terms.is_some() || !check.factors.is_empty();
    if problem.has_checker(name) && (has_bound || check.ties.is_some() || check.any_order) {
        return Err(Error::input(
            "the checker judges this output, so only `undefined` applies; remove the other keys, or leave it out of \
             the checker's `tensors`",
        ));
    }
    let needs_reference = check.undefined.is_some() || check.ties_shape.is_some();
    if needs_reference && problem.outputs().any(|output| output.expected.is_some()) {
        return Err(Error::input("`undefined` and `ties_shape` need a reference; use one in place of `expected`"));
    }
    if let Some(undefined) = &check.undefined {
        problem.set_mask(name, mask(undefined, &output, problem)?);
    }
    let sizes = check.ties_shape.as_ref().map(|shape| scope.sizes(shape)).transpose()?;
    match &check.ties {
        Some(scores) => {
            let ties = Ties { scores, sizes: sizes.as_deref() };
            check_ties(ties, &output, problem)?;
            problem.set_ties(name, ties);
        }
        None if sizes.is_some() => return Err(Error::input("`ties_shape` belongs to `ties`; add that, or remove it")),
        None => {}
    }
    if check.any_order {
        problem.set_any_order(name);
    }
    let extras = problem.masks_and_scores();
    match extras.iter().find(|extra| extras.iter().any(|other| other.name == extra.name && other != *extra)) {
        Some(extra) => {
            Err(Error::input(format_args!("another check gives `{}` another layout; rename one", extra.name)))
        }
        None => Ok(()),
    }
}

fn mask<'a>(undefined: &'a str, output: &Tensor, problem: &Problem) -> Result<Mask<'a>> {
    if undefined != UNWRITTEN {
        return check_is_new(undefined, problem)
            .map(|()| Mask::Named(undefined))
            .map_err(|error| error.at("undefined"));
    }
    if output.access == Access::ReadWrite {
        return Err(Error::input(
            "an unwritten element of a read-write tensor has to keep its value; if it needn't, give `undefined` the \
             name of a mask that the reference writes",
        ));
    }
    Ok(Mask::Unwritten)
}

fn check_ties(ties: Ties, output: &Tensor, problem: &Problem) -> Result<()> {
    let name = ties.scores;
    if output.data_type.is_float() {
        return Err(Error::input("`ties` is for an output of indices, and this one isn't of an integer type"));
    }
    let sizes = match (ties.sizes, problem.tensor(name)) {
        (Some(sizes), _) if sizes.len() > MAX_RANK => {
            return Err(Error::input(format_args!("`ties_shape` may have {MAX_RANK} axes at most; merge some")));
        }
        (Some(sizes), _) => check_is_new(name, problem).map(|()| sizes).map_err(|error| error.at("ties"))?,
        (None, Some(input)) if input.access == Access::Read => &input.layout.sizes[..],
        (None, _) => {
            return Err(Error::input(format_args!(
                "`ties`: `{name}` is no read-only tensor; if the reference writes these scores, give their `ties_shape`"
            )));
        }
    };
    if Ties::indices_per_row(&output.layout.sizes, sizes).is_none() {
        return Err(Error::input(format_args!(
            "`ties`: its indices run along the last axis of `{name}`, so its shape {:?} has to be {sizes:?} with the \
             last size changed or left out; reorder the axes with `strides`, or write a [checker]",
            output.layout.sizes
        )));
    }
    Ok(())
}

/// Checks the name of an extra output of the reference.
fn check_is_new(name: &str, problem: &Problem) -> Result<()> {
    let is_taken = problem.arguments.iter().any(|argument| argument.name() == name)
        || problem.dims.get(name).is_some()
        || problem.labels.get(name).is_some();
    if is_identifier(name) && !is_taken {
        return Ok(());
    }
    Err(Error::input(format_args!(
        "`{name}` has to be a new C identifier, since it names an extra output that only the reference writes"
    )))
}
