//! Completes a kernel's launches with what its source says about their functions' parameters.

use std::cell::LazyCell;

use kernmark_expr::Expr;

use super::arg::{Arg, HANDLES};
use super::table::{LaunchTable, Table};
use crate::compile::SourceFile;
use crate::compile::syntax::{self, Function, Parameter};
use crate::error::{Result, bail_input};

/// A function that isn't found, as when a macro defines it, gets no arguments. The binary then shows if it needs some.
pub fn complete_launches(table: &mut Table, source: &SourceFile) -> Result<()> {
    let headers = LazyCell::new(|| source.own_headers());
    for launch in table.all_launches_mut().filter(|launch| launch.args.is_none() || launch.launcher.is_some()) {
        let name = syntax::unqualified(launch.function()).to_owned();
        let texts = [&*source.text, &headers].into_iter().filter(|text| text.contains(&name));
        let namesakes: Vec<_> = texts.flat_map(syntax::functions).filter(|function| function.name == name).collect();
        let Some(function) = choose(launch, &namesakes)? else { continue };
        if let Some(launcher) = &launch.launcher {
            launch.expression = Some(expression_for(launcher, function, &namesakes)?);
        }
        if launch.args.is_none() {
            launch.args = Some(args_of(function, &namesakes)?);
        }
    }
    Ok(())
}

/// Names a launcher in C++ so that no other function is meant as well.
fn expression_for(launcher: &str, function: &Function, namesakes: &[Function]) -> Result<String> {
    let arguments = syntax::template_arguments(launcher);
    if let Some(missing) = function.template_parameters.iter().skip(arguments.len()).find(|it| it.default.is_none())
        && !missing.type_name.contains('.')
    {
        bail_input!("`{0}` is a template; give all its arguments, as in `{0}<X_TYPE, 128>`", function.name);
    }
    // `using namespace std` brings in namesakes such as `reduce`.
    let is_global = function.scope.is_empty() && launcher.starts_with(&function.name);
    let name = if is_global { format!("::{launcher}") } else { launcher.into() };
    // Functions that differ only in their types may be alternatives under `#if`, or specialisations.
    let is_overload = |other: &Function| {
        other.scope == function.scope && (other.is_kernel || other.parameters.len() != function.parameters.len())
    };
    if !namesakes.iter().any(is_overload) {
        return Ok(name);
    }
    let instantiate = |word: &str| {
        let index = function.template_parameters.iter().position(|it| it.name.as_deref() == Some(word));
        index.and_then(|index| arguments.get(index)).map_or(word, String::as_str).to_owned()
    };
    let type_of = |parameter: &Parameter| parameter.type_name.split(' ').map(instantiate).collect::<Vec<_>>().join(" ");
    let types: Vec<_> = function.parameters.iter().map(type_of).collect();
    let values: Vec<_> = types.iter().map(|name| format!("std::declval<{name}>()")).collect();
    Ok(format!("static_cast<decltype({name}({})) (*)({})>({name})", values.join(", "), types.join(", ")))
}

/// Finds the function that a launch means, among those of its name. With `args`, the compiler settles any doubt.
fn choose<'a>(launch: &LaunchTable, namesakes: &'a [Function]) -> Result<Option<&'a Function>> {
    let mut found: Vec<_> = namesakes.iter().collect();
    let path = launch.function().split('<').next().unwrap_or_default().trim().trim_start_matches("::");
    let has_path = |function: &&Function| format!("{}{}", function.scope, function.name) == path;
    if found.iter().any(has_path) {
        found.retain(has_path);
    }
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
fn args_of(function: &Function, namesakes: &[Function]) -> Result<Vec<Arg>> {
    let mut args = Vec::new();
    for (index, parameter) in function.parameters.iter().enumerate() {
        let is_handle = |(_, ending): &(&str, &str)| parameter.type_name.split(' ').any(|word| word.ends_with(ending));
        let handle = HANDLES.into_iter().find(is_handle).map(|(word, _)| word.to_owned());
        let Some(name) = handle.or(parameter.name.clone()) else {
            bail_input!("parameter {} of `{}` has no name; give `args`", index + 1, function.name);
        };
        // A default argument may be on the function's prototype.
        let declarations = namesakes
            .iter()
            .filter(|it| it.scope == function.scope && it.parameters.len() == function.parameters.len());
        let default = declarations.filter_map(|it| it.parameters[index].default.as_deref()).next();
        args.push(Arg::Name { name, default: default.and_then(literal) });
    }
    Ok(args)
}

/// Reads a default argument that is a literal of C++, such as `1e-5f`.
fn literal(text: &str) -> Option<Expr> {
    Expr::parse(&syntax::number_literal(text)?).ok()
}
