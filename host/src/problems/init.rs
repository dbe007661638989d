//! `--init` says how to fill the inputs: with one of Tensile's modes, a range or a number.

use std::str::FromStr;

use kernmark_plugin_api::{Access, Argument, Contents, Mode, Problem};

use crate::error::{Result, bail_input};

#[derive(Clone, Debug)]
enum Fill {
    Named(Mode),
    Given(Contents),
}

/// A value of `--init`, written as `[TENSOR=]MODE`.
// The `Debug` form of this type is hashed into the keys of databases, so its names must not change.
#[derive(Clone, Debug)]
pub struct Init {
    tensor: Option<String>,
    fill: Fill,
}

impl FromStr for Init {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tensor, mode) = match text.split_once('=') {
            Some((tensor, mode)) => (Some(tensor.trim().into()), mode.trim()),
            None => (None, text),
        };
        match Fill::parse(mode) {
            Some(fill) => Ok(Self { tensor, fill }),
            None => Err(format!("expected LOW..HIGH, a number, normal, {}", Mode::ALL.map(Mode::name).join(", "))),
        }
    }
}

impl Fill {
    fn parse(text: &str) -> Option<Self> {
        if let Some(mode) = Mode::named(text) {
            return Some(Self::Named(mode));
        }
        if text.eq_ignore_ascii_case("normal") {
            return Some(Self::Given(Contents::Normal(0.0, 1.0)));
        }
        let Some((low, high)) = text.split_once("..") else {
            return Some(Self::Given(Contents::Constant(finite_number(text)?.into())));
        };
        let low = finite_number(low)?;
        let high = finite_number(high)?;
        (low < high).then_some(Self::Given(Contents::Uniform(low, high)))
    }
}

fn finite_number(text: &str) -> Option<f64> {
    text.trim().parse::<f64>().ok().filter(|number| number.is_finite())
}

impl Init {
    /// A tensor that is named always gets its mode. A mode without a name goes to the inputs whose contents the problem
    /// leaves open.
    pub fn apply(all: &[Self], problems: &mut [Problem]) -> Result<()> {
        for name in all.iter().flat_map(|init| &init.tensor) {
            let mut tensors = problems.iter().filter_map(|problem| problem.tensor(name));
            if !tensors.any(|tensor| tensor.access != Access::Write) {
                bail_input!("--init: no problem has an input named `{name}`");
            }
        }
        problems.iter_mut().try_for_each(|problem| Self::apply_to_problem(all, problem))
    }

    fn apply_to_problem(all: &[Self], problem: &mut Problem) -> Result<()> {
        for tensor in all.iter().filter_map(|init| problem.tensor(init.tensor.as_ref()?)) {
            if problem.structure(tensor).is_some() || problem.is_generated(&tensor.name) {
                bail_input!("--init: it would break the structure that {} gives `{}`", problem.origin, tensor.name);
            }
        }
        let has_expected = problem.tensors().any(|tensor| tensor.expected.is_some());
        for argument in problem.arguments.iter_mut() {
            let Argument::Tensor(tensor) = argument else { continue };
            let named = all.iter().rfind(|init| init.tensor.as_deref() == Some(&tensor.name));
            let unnamed = all.iter().rfind(|init| init.tensor.is_none() && tensor.contents == Contents::Any);
            if named.is_some() && has_expected {
                bail_input!(
                    "--init: the expected outputs of {} hold for its own `{}` only",
                    problem.origin,
                    tensor.name
                );
            }
            let Some(init) = named.or(unnamed) else { continue };
            tensor.contents = match &init.fill {
                Fill::Named(mode) => mode.contents(tensor.data_type),
                Fill::Given(contents) => contents.clone(),
            };
        }
        Ok(())
    }
}
