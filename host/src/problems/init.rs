//! `--init`: what inputs hold, by Tensile's names or as a range.

use std::str::FromStr;

use kernmark_plugin_api::{Access, Argument, Contents, Mode, Problem};

use crate::error::{Result, bail_input};

#[derive(Clone, Debug)]
enum Fill {
    Named(Mode),
    Given(Contents),
}

/// `[TENSOR=]MODE`.
#[derive(Clone, Debug)]
pub struct Init {
    tensor: Option<String>,
    fill: Fill,
}

impl FromStr for Init {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tensor, mode) =
            text.split_once('=').map_or((None, text), |(tensor, mode)| (Some(tensor.trim().into()), mode.trim()));
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
        let range = mode
            .split_once("..")
            .and_then(|(low, high)| number(low).zip(number(high)))
            .filter(|(low, high)| low < high);
        let fill = match (Mode::named(mode), range, number(mode)) {
            (Some(mode), ..) => Fill::Named(mode),
            (_, Some((low, high)), _) => Fill::Given(Contents::Uniform(low, high)),
            (.., Some(number)) => Fill::Given(Contents::Constant(number.into())),
            _ if mode.eq_ignore_ascii_case("normal") => Fill::Given(Contents::Normal(0.0, 1.0)),
            _ => {
                return Err(format!("expected LOW..HIGH, a number, normal, {}", Mode::ALL.map(Mode::name).join(", ")));
            }
        };
        Ok(Self { tensor, fill })
    }
}

impl Init {
    /// A named tensor gets its mode whatever it held. A bare mode goes to the inputs whose problem leaves them open.
    pub fn apply(all: &[Self], problems: &mut [Problem]) -> Result<()> {
        for name in all.iter().flat_map(|init| &init.tensor) {
            if !problems.iter().filter_map(|problem| problem.tensor(name)).any(|tensor| tensor.access != Access::Write)
            {
                bail_input!("--init: no problem has an input named `{name}`");
            }
        }
        for problem in problems {
            let has_expected = problem.tensors().any(|tensor| tensor.expected.is_some());
            for argument in problem.arguments.iter_mut() {
                let Argument::Tensor(tensor) = argument else { continue };
                let named = all.iter().rfind(|init| init.tensor.as_deref() == Some(&tensor.name));
                let bare = all.iter().rfind(|init| init.tensor.is_none() && tensor.contents == Contents::Any);
                if named.is_some() && has_expected {
                    bail_input!(
                        "--init: the expected outputs of {} hold for its own `{}` only",
                        problem.origin,
                        tensor.name
                    );
                }
                match named.or(bare).map(|init| &init.fill) {
                    Some(Fill::Named(mode)) => tensor.contents = mode.contents(tensor.data_type),
                    Some(Fill::Given(contents)) => tensor.contents = contents.clone(),
                    None => {}
                }
            }
        }
        Ok(())
    }
}
