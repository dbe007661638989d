//! Inputs whose elements obey a rule together: distinct indices, offsets, and what a `[generator]` writes.

use kernmark_expr::Scope;
use kernmark_plugin_api::{Access, Argument, Contents, Error, Problem, Result, Structure, Tensor};
use toml::Spanned;

use crate::document::Document;
use crate::schema::{Pair, RoutineTable, TensorTable};

/// The structure that a tensor's table gives it. Fails if no contents can have that structure.
pub fn structure(written: &TensorTable, tensor: &Tensor, scope: &Scope) -> Result<Option<Structure>> {
    if written.per_row && written.distinct.is_none() {
        return Err(Error::input("`per_row` belongs to `distinct`; add that, or remove it"));
    }
    if written.lengths.is_some() && written.offsets.is_none() {
        return Err(Error::input("`lengths` belongs to `offsets`; add that, or remove it"));
    }
    let is_structured = written.distinct.is_some() || written.offsets.is_some();
    let (true, &Contents::Integers(first, last)) = (is_structured, &tensor.contents) else { return Ok(None) };
    if tensor.data_type.is_float() {
        return Err(Error::input("`distinct` and `offsets` give indices; make the `type` an integer type"));
    }
    let layout = &tensor.layout;
    let stored = layout.storage_order().map(|axes| axes.iter().map(|axis| axis.size).product());
    if stored != Some(layout.count()) {
        return Err(Error::input("its `strides` put several indices in one place; change them"));
    }
    let span = last.abs_diff(first);
    let row_length = layout.sizes.last().copied().unwrap_or(1);
    let structure = match written.distinct {
        Some(_) => distinct(written.per_row, layout.count(), row_length, span.saturating_add(1)),
        None => offsets(written.lengths.as_ref(), row_length.saturating_sub(1), span, scope),
    };
    structure.map(Some)
}

fn distinct(per_row: bool, count: u64, row_length: u64, numbers: u64) -> Result<Structure> {
    let (structure, needed) =
        if per_row { (Structure::DistinctInRows, row_length) } else { (Structure::Distinct, count) };
    if needed <= numbers {
        return Ok(structure);
    }
    let alternative = if row_length <= numbers { ", or add `per_row = true` if rows may share numbers" } else { "" };
    Err(Error::input(format_args!(
        "`distinct` has {numbers} numbers for {needed} elements; widen its range{alternative}"
    )))
}

fn offsets(lengths: Option<&Pair>, segments: u64, span: u64, scope: &Scope) -> Result<Structure> {
    let (shortest, longest) = match lengths {
        Some(Pair([shortest, longest])) => (scope.size(shortest)?, scope.size(longest)?),
        // Many right kernels assume that no segment is empty.
        None => (u64::from(span >= segments), span),
    };
    if (shortest.saturating_mul(segments)..=longest.saturating_mul(segments)).contains(&span) {
        return Ok(Structure::Offsets { shortest, longest });
    }
    Err(Error::input(format_args!(
        "{segments} lengths from {shortest} to {longest} can't add up to the {span} that `offsets` spans; change \
         `lengths`, or the last size of `shape`, which is the number of lengths plus 1"
    )))
}

/// Marks the inputs that the generator writes. Those with no contents of their own start as zeros.
pub fn mark_generated(document: &Document, generator: &Spanned<RoutineTable>, problem: &mut Problem) -> Result<()> {
    let names = generator.get_ref().tensors.as_deref().unwrap_or_default();
    if names.is_empty() {
        return Err(document.error(generator, "name the inputs that the generator writes, as in tensors = [\"x\"]"));
    }
    for name in names {
        let input = problem.arguments.iter_mut().find_map(|argument| match argument {
            Argument::Tensor(tensor) if tensor.name == **name.get_ref() && tensor.access != Access::Write => {
                Some(tensor)
            }
            _ => None,
        });
        let Some(input) = input else {
            return document.within(name, Err(Error::input("no input has this name, so the generator can't write it")));
        };
        if input.contents == Contents::Any {
            input.contents = Contents::Constant(0.into());
        }
        problem.set_generated(name.get_ref(), true);
    }
    Ok(())
}

/// Refuses the checks that would replace a structured input, or that need it to be the same on every draw.
pub fn check_uses(problem: &Problem, input: &Tensor) -> Result<()> {
    if problem.structure(input).is_none() && !problem.is_generated(&input.name) {
        return Ok(());
    }
    if problem.checks.iter().any(|check| check.factors.contains(&input.name)) {
        return Err(Error::input(
            "a factor gets any values, which would break its structure; remove it from `factors`",
        ));
    }
    if problem.outputs().any(|output| output.expected.is_some()) {
        return Err(Error::input("`expected` needs fixed inputs, but the generator writes this one; use a reference"));
    }
    Ok(())
}
