//! How closely each output has to match, and what it is matched with.

use kernmark_expr::Scope;
use kernmark_plugin_api::{Access, Check, Error, Result};

use crate::document::Document;
use crate::schema::{CheckTable, Named, TensorTable};

pub fn check(output: &str, written: &CheckTable, scope: &Scope) -> Result<Check> {
    Ok(Check {
        output: output.into(),
        terms: written.terms.as_ref().map(|terms| scope.size(terms)).transpose()?.into(),
        scale: written.scale.as_deref().map(Into::into).into(),
        counts: written.counts.as_deref().map(Into::into).into(),
        factors: written.factors.iter().map(|name| name.as_str().into()).collect(),
        atol: written.atol.into(),
        rtol: written.rtol.into(),
        exact: written.exact,
    })
}

pub fn has_tolerance(check: &CheckTable) -> bool {
    check.atol.is_some() || check.rtol.is_some()
}

/// Refuses checks and expected outputs that contradict themselves or the tensors.
pub fn agree_with_tensors(document: &Document, checks: &Named<CheckTable>, tensors: &Named<TensorTable>) -> Result<()> {
    for (output, check) in checks {
        document.within(output, validate_check(output.get_ref(), check, tensors))?;
    }
    for (name, tensor) in tensors.iter().filter(|(_, tensor)| tensor.expected.is_some()) {
        document.within(name, validate_expected(tensor, checks, tensors))?;
    }
    Ok(())
}

fn validate_check(output: &str, check: &CheckTable, tensors: &Named<TensorTable>) -> Result<()> {
    let access = |name: &str| tensors.get(name).map(|tensor| tensor.access);
    if matches!(access(output), None | Some(Access::Read)) {
        return Err(Error::input(
            "no output has this name; name the check after a tensor whose `access` lets it be written",
        ));
    }
    if let Some(factor) = check.factors.iter().find(|name| access(name) != Some(Access::Read)) {
        return Err(Error::input(format_args!("the factor `{factor}` is no read-only tensor; name only such ones")));
    }
    if check.counts.is_some() && (check.terms.is_none() || check.scale.is_none()) {
        return Err(Error::input("`counts` needs `scale`, and the length of the longest sum as `terms`; state both"));
    }
    if [check.atol, check.rtol].into_iter().flatten().any(|tolerance| !tolerance.is_finite() || tolerance < 0.0) {
        return Err(Error::input("`atol` and `rtol` have to be finite, and 0 or more"));
    }
    if check.exact && has_tolerance(check) {
        return Err(Error::input("`exact` allows no tolerance; remove it, or `atol` and `rtol`"));
    }
    Ok(())
}

fn validate_expected(output: &TensorTable, checks: &Named<CheckTable>, tensors: &Named<TensorTable>) -> Result<()> {
    let is_fixed = |input: &TensorTable| input.constant.is_some() || input.pattern.is_some() || input.file.is_some();
    if output.access == Access::Read {
        return Err(Error::input("only an output has `expected`; set its `access`, or use `file` for an input"));
    }
    if let Some((name, _)) = tensors.iter().find(|(_, tensor)| tensor.access != Access::Write && !is_fixed(tensor)) {
        return Err(Error::input(format_args!(
            "`expected` needs fixed inputs, but `{name}` is random; give it a file, a constant or a pattern"
        )));
    }
    if let Some((name, _)) = checks.iter().find(|(_, check)| check.scale.is_some() || !check.factors.is_empty()) {
        return Err(Error::input(format_args!(
            "`expected` stands in for the reference, which `scale` and `factors` need; remove them from [check.{name}]"
        )));
    }
    Ok(())
}
