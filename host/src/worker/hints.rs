//! Mistakes in a kernel file that may explain a wrong result, but are no errors by themselves.

use kernmark_plugin_api::Problem;

use super::machine::Program;
use crate::compile::binary::signature::Kind;
use crate::compile::syntax::tokens::tokens;
use crate::kernel_file::Recipe;

pub fn of(recipe: &Recipe, program: &Program, problem: &Problem) -> Option<String> {
    mismatched_pointer(recipe, program, problem).or_else(|| unfilled_constant(recipe))
}

fn mismatched_pointer(recipe: &Recipe, program: &Program, problem: &Problem) -> Option<String> {
    for launch in recipe.all_launches() {
        for ((name, _), item) in launch.args.iter().zip(program.signature(launch.entry)?) {
            if let Kind::Pointer(Some(pointee)) = item.kind
                && let Some(tensor) = problem.tensor(name)
                && pointee.is_float()
                && pointee != tensor.data_type
            {
                return Some(format!(
                    "`{name}` is a tensor of {}, but its parameter points to {pointee}",
                    tensor.data_type
                ));
            }
        }
    }
    None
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
