//! Completes a kernel's launches with what its source says about their functions' parameters.

use std::cell::LazyCell;

use kernmark_expr::Expr;

use super::arg::{Arg, HANDLES};
use super::table::{LaunchTable, Table};
use crate::compile::SourceFile;
use crate::compile::syntax::{self, Function};
use crate::error::{Result, bail_input};

/// A function that isn't found, as when a macro defines it, gets no arguments. The binary then shows if it needs some.
pub fn complete_launches(table: &mut Table, source: &SourceFile) -> Result<()> {
    let headers = LazyCell::new(|| source.own_headers());
    for launch in table.all_launches_mut().filter(|launch| launch.args.is_none() || launch.launcher.is_some()) {
        let name = syntax::unqualified(launch.function()).to_owned();
        let texts = [&*source.text, &headers].into_iter().filter(|text| text.contains(&name));
        let namesakes: Vec<_> = texts.flat_map(syntax::functions).filter(|function| function.name == name).collect();
        let Some(function) = choose(launch, &namesakes)? else { continue };
        // Functions that differ only in their types may be alternatives under `#if`, or specialisations.
        let is_other = |other: &Function| {
            other.is_kernel != function.is_kernel || other.parameters.len() != function.parameters.len()
        };
        if namesakes.iter().any(is_other) {
            launch.overload = Some(function.parameters.iter().map(|parameter| parameter.type_name.clone()).collect());
        }
        if launch.args.is_none() {
            launch.args = Some(args_of(function)?);
        }
    }
    Ok(())
}

/// Finds the function that a launch means, among those of its name. With `args`, the compiler settles any doubt.
fn choose<'a>(launch: &LaunchTable, namesakes: &'a [Function]) -> Result<Option<&'a Function>> {
    let mut found: Vec<_> = namesakes.iter().collect();
    // A kernel and its launcher often have one name.
    if found.iter().any(|function| function.is_kernel) {
        found.retain(|function| function.is_kernel == launch.launcher.is_none());
    }
    if found.iter().any(|function| function.body.is_some()) {
        found.retain(|function| function.body.is_some());
    }
    if let Some(args) = &launch.args {
        found.retain(|function| function.parameters.len() == args.len());
        return Ok(found.first().copied().filter(|_| found.len() == 1));
    }
    let names = |function: &Function| function.parameters.iter().map(|it| it.name.clone()).collect::<Vec<_>>();
    if let [first, others @ ..] = &found[..]
        && others.iter().any(|other| names(other) != names(first))
    {
        bail_input!("the source has several functions named `{}`, with different parameters; give `args`", first.name);
    }
    Ok(found.first().copied())
}

/// Each parameter gets whatever has its name.
fn args_of(function: &Function) -> Result<Vec<Arg>> {
    let mut args = Vec::new();
    for (index, parameter) in function.parameters.iter().enumerate() {
        let is_handle = |(_, ending): &(&str, &str)| parameter.type_name.split(' ').any(|word| word.ends_with(ending));
        let handle = HANDLES.into_iter().find(is_handle).map(|(word, _)| word.to_owned());
        let Some(name) = handle.or(parameter.name.clone()) else {
            bail_input!("parameter {} of `{}` has no name; give `args`", index + 1, function.name);
        };
        args.push(Arg::Name { name, default: parameter.default.as_deref().and_then(literal) });
    }
    Ok(args)
}

/// Reads a default argument that is a literal of C++, such as `1e-5f`.
fn literal(text: &str) -> Option<Expr> {
    Expr::parse(&syntax::number_literal(text)?).ok()
}
