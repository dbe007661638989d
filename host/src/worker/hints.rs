//! Mistakes in a kernel file that may explain a wrong result, but are no errors by themselves.

use kernmark_plugin_api::{DataType, Problem, Tensor};

use super::machine::Program;
use crate::compile::binary::signature::{Item, Kind};
use crate::compile::syntax::tokens::tokens;
use crate::kernel_file::Recipe;

pub fn of(recipe: &Recipe, program: &Program, problem: &Problem) -> Option<String> {
    mismatched_pointer(recipe, program, problem).or_else(|| unfilled_constant(recipe))
}

fn mismatched_pointer(recipe: &Recipe, program: &Program, problem: &Problem) -> Option<String> {
    for launch in recipe.all_launches() {
        for ((name, _), item) in launch.args.iter().zip(program.signature(launch.entry)?) {
            if let Some(tensor) = problem.tensor(name)
                && let Some(mismatch) = other_floats(tensor, item).or_else(|| other_integers(tensor, item))
            {
                return Some(mismatch);
            }
        }
    }
    None
}

fn other_floats(tensor: &Tensor, parameter: &Item) -> Option<String> {
    let Kind::Pointer(Some(pointee)) = parameter.kind else { return None };
    (pointee.is_float() && pointee != tensor.data_type).then(|| describe_mismatch(tensor, pointee))
}

/// Integers of 8 or 16 bits are often read several at a time, so those are no mismatch.
pub fn other_integers(tensor: &Tensor, parameter: &Item) -> Option<String> {
    let Kind::Pointer(Some(pointee)) = parameter.kind else { return None };
    let is_wide_integer = |data_type: DataType| !data_type.is_float() && data_type.bytes() >= 4;
    let differ =
        is_wide_integer(pointee) && is_wide_integer(tensor.data_type) && pointee.bytes() != tensor.data_type.bytes();
    differ.then(|| describe_mismatch(tensor, pointee))
}

fn describe_mismatch(tensor: &Tensor, pointee: DataType) -> String {
    format!("`{}` is a tensor of {}, but its parameter points to {pointee}", tensor.name, tensor.data_type)
}

/// A launcher may fill a variable itself.
fn unfilled_constant(recipe: &Recipe) -> Option<String> {
    let unit = recipe.unit().filter(|_| !recipe.has_launcher())?;
    let tokens = tokens(&unit.source.text);
    for statement in tokens.split(|token| token.text == ";") {
        let texts: Vec<_> =
            statement.iter().map(|token| token.text).skip_while(|text| *text != "__constant__").collect();
        if let Some(&name) = texts.iter().take_while(|text| **text != "[").last()
            && !texts.contains(&"=")
            && !unit.variables.iter().any(|variable| variable.ends_with(name))
        {
            return Some(format!(
                "nothing fills the `__constant__` variable `{name}`; give `constants.{name}` its value"
            ));
        }
    }
    None
}
