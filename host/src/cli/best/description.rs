//! A problem and a recipe as JSON, with all that it takes to launch the kernel elsewhere.

use kernmark_plugin_api::{Argument, DataType, Problem, Tensor};
use serde_json::{Value as Json, json};

use crate::cli::json_object;
use crate::error::Result;
use crate::kernel_file::arguments::{ArgumentBlock, Field, FieldKind};
use crate::kernel_file::{ArgumentValue, Constant, Launch, Recipe};

pub fn of_problem(problem: &Problem) -> Json {
    let scalars = problem.arguments.iter().filter_map(|argument| match argument {
        Argument::Scalar(scalar) => {
            Some(json!({ "name": scalar.name, "type": scalar.data_type, "value": scalar.value.plain() }))
        }
        _ => None,
    });
    json!({
        "key": problem.key,
        "op": problem.op,
        "dims": json_object(&problem.dims),
        "labels": json_object(&problem.labels),
        "tensors": problem.tensors().map(of_tensor).collect::<Json>(),
        "scalars": scalars.collect::<Json>(),
    })
}

fn of_tensor(Tensor { name, data_type, layout, access, .. }: &Tensor) -> Json {
    json!({ "name": name, "type": data_type, "sizes": layout.sizes, "strides": layout.strides, "access": access })
}

pub fn of_recipe(recipe: &Recipe, problem: &Problem) -> Result<Json> {
    let block = ArgumentBlock::of(problem, |_| 0)?;
    let phase = |launches: &[Launch]| launches.iter().map(|launch| of_launch(launch, recipe, &block)).collect::<Json>();
    let of_constant = |(variable, Constant { text, value }): (&String, &Constant)| json!({ "variable": variable, "value": of_argument(text, value, &block) });
    Ok(json!({
        "zero_workspace": recipe.zero_workspace,
        "buffers": recipe.buffers.iter().map(of_tensor).collect::<Json>(),
        "constants": recipe.unit().iter().flat_map(|unit| &unit.variables).zip(&recipe.constants).map(of_constant).collect::<Json>(),
        "in_place": recipe.in_place,
        "init": recipe.init.map(|entry| &recipe.code.entries()[entry]),
        "set_up": phase(&recipe.set_up),
        "launches": phase(&recipe.launches),
        "clean_up": phase(&recipe.clean_up),
    }))
}

fn of_launch(launch: &Launch, recipe: &Recipe, block: &ArgumentBlock) -> Json {
    let function = recipe.code.entries()[launch.entry].as_str();
    let args: Json = launch.args.iter().map(|(name, value)| of_argument(name, value, block)).collect();
    let mut description = if recipe.unit().is_some_and(|unit| unit.launchers.contains_key(&launch.entry)) {
        json!({ "launcher": function, "args": args })
    } else {
        json!({ "entry": function, "shape": launch.shape, "cluster": launch.cluster, "args": args })
    };
    let mut parts = recipe.unit().into_iter().flat_map(|unit| &unit.parts);
    if let Some(index) = parts.position(|part| part.entries.contains(&launch.entry)) {
        description["part"] = index.into();
    }
    description
}

fn of_argument(name: &str, value: &ArgumentValue, block: &ArgumentBlock) -> Json {
    match (value, json!(value)) {
        (ArgumentValue::Number(data_type, bytes), _) => of_number(name, *data_type, bytes),
        (ArgumentValue::Block, _) => of_block(block),
        (ArgumentValue::Struct(members), _) => {
            json!({ "struct": members.iter().map(|(name, value)| of_argument(name, value, block)).collect::<Json>() })
        }
        // A kind of argument that has no data, such as an address, is described by the argument's name.
        (_, Json::String(kind)) => json!({ kind: name }),
        (_, described) => described,
    }
}

fn of_number(name: &str, data_type: DataType, bytes: &[u8]) -> Json {
    // JSON has no infinity and no NaN, so those are written as strings.
    let value = data_type.decode(bytes).map(|value| match json!(value.plain()) {
        Json::Null => value.to_string().into(),
        number => number,
    });
    json!({ "name": name, "type": data_type, "value": value })
}

fn of_block(block: &ArgumentBlock) -> Json {
    let member = |(field, bytes): (&Field, &[u8])| {
        let mut member = match field.kind {
            FieldKind::Value(data_type) => of_number(&field.name, data_type, bytes),
            _ => json!({ "address": field.name.strip_suffix("_pointer") }),
        };
        member["offset"] = field.offset.into();
        member
    };
    let members: Json = block.fields.iter().zip(block.parameters()).map(member).collect();
    json!({ "bytes": block.whole().len(), "members": members })
}
