//! TensileLite's scales, bias and activation. A problem type says which there are, and a group of sizes may list
//! several choices for them.

use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_gemm_problem::{Activation, Epilogue, Length};

use super::data_type::Dialect;
use super::keys::Keys;
use super::node::{Node, Read};

/// The longest list of choices.
const MAX_CHOICES: usize = 32;
/// The lengths that `UseBias` and `UseScaleAlphaVec` allow, by their number.
const SIDES: [&[Length]; 4] = [&[], &[Length::M], &[Length::N], &[Length::M, Length::N]];

/// One combination of a group's choices, or what is unsupported in it.
pub type Variant = Read<Epilogue>;

#[derive(Clone, Default)]
pub struct Fusion {
    /// The scales that leave no choice.
    scales: Epilogue,
    bias: &'static [Length],
    scale_alpha: &'static [Length],
    /// For a group that lists none.
    bias_type: Option<Node>,
    /// One activation, or a word for any.
    activation: Option<Node>,
    /// Whether each product of a batch has its own bias.
    pub has_bias_stride: bool,
}

impl Fusion {
    /// Takes its keys from a `ProblemType` or from the client's parameters.
    pub fn read(keys: &mut Keys) -> Read<Self> {
        let sides = |node: &Node| Ok(SIDES[number(node, &["None", "M", "N", "MN"])?]);
        let (scale_a, scale_b) =
            match keys.get(&["UseScaleAB", "use-scaleAB"], |node| number(node, &["None", "Scalar", "Vector"]))? {
                Some(1) => (Some(Length::One), Some(Length::One)),
                Some(2) => (Some(Length::M), Some(Length::N)),
                _ => (None, None),
            };
        let scale_c = keys.flag(&["UseScaleCD", "use-scaleCD"], false)?.then_some(Length::One);
        let of_rows = keys.flag(&["UseScaleD", "UseScaleDVec", "use-scaleD", "use-scaleDVec"], false)?;
        let bias = keys.get(&["UseBias", "use-bias"], sides)?.unwrap_or_default();
        Ok(Self {
            scales: Epilogue {
                scale_a,
                scale_b,
                scale_c,
                scale_d: of_rows.then_some(Length::M).or(scale_c),
                ..Epilogue::default()
            },
            bias,
            scale_alpha: keys.get(&["UseScaleAlphaVec", "use-scaleAlphaVec"], sides)?.unwrap_or_default(),
            bias_type: choices(keys, &["BiasDataTypeList"])?.into_iter().next(),
            activation: activation_type(keys)?,
            has_bias_stride: has_bias_stride(keys)? && !bias.is_empty(),
        })
    }

    pub fn has_activation(&self) -> bool {
        self.activation.is_some()
    }

    /// Takes a group's choices, and gives every combination in the client's order. There is one at least.
    pub fn variants(&self, keys: &mut Keys, dialect: Dialect) -> Read<Vec<Variant>> {
        let dims = choices(keys, &["FactorDimArgs", "factor-dim-args"])?;
        let dims = dims.iter().filter(|_| self.bias.len() > 1 || self.scale_alpha.len() > 1);
        let dims = dims.map(|dim| dim.choice(&["M", "N"])).collect::<Read<_>>()?;

        let listed = choices(keys, &["BiasTypeArgs", "bias-type-args"])?;
        let biases = listed.iter().chain(self.bias_type.iter().filter(|_| listed.is_empty()));
        let bias_type =
            |node: &Node| Ok(dialect.read(node)?.map(|found| Some(found.a)).map_err(|what| node.flaw(what)));
        let biases = biases.filter(|_| !self.bias.is_empty()).map(bias_type).collect::<Read<_>>()?;

        let listed = choices(keys, &["ActivationArgs", "activation-enum-args"])?;
        let activations = match &self.activation {
            Some(any) if any.choice(&["all", "hipblaslt_all"]).is_ok() => listed,
            fixed => fixed.iter().cloned().collect(),
        };
        let activations = or_else(activations.iter().map(activation).collect::<Read<_>>()?, Ok(None));

        let (biases, mut variants) = (or_else(biases, Ok(None)), Vec::new());
        for dim in or_else(dims, 0) {
            let [bias, scale_alpha] =
                [self.bias, self.scale_alpha].map(|sides| sides.get(dim).or(sides.first()).copied());
            for bias_type in &biases {
                variants.extend(activations.iter().cloned().map(|activation| {
                    Ok(Epilogue {
                        bias,
                        scale_alpha,
                        bias_type: bias_type.clone()?,
                        activation: activation?,
                        ..self.scales
                    })
                }));
            }
        }
        Ok(variants)
    }
}

/// The place among some names, of an option that was a flag in earlier releases.
fn number(node: &Node, names: &[&str]) -> Read<usize> {
    if node.is_off() { Ok(0) } else { node.flag().map(usize::from).or_else(|_| node.choice(names)) }
}

/// YAML switches it on with a flag of its own, which in earlier releases stood alone, for any activation.
fn activation_type(keys: &mut Keys) -> Read<Option<Node>> {
    let any = Node::of_text(keys.line, "all");
    let of_yaml = keys.take(&["ActivationType"]).map_or(any, |key| key.value);
    let of_yaml = keys.flag(&["Activation"], false)?.then_some(of_yaml);
    Ok(keys.take(&["activation-type"]).map(|key| key.value).or(of_yaml).filter(|name| !name.is_off()))
}

/// The stride through the batch is the last number of each entry.
fn has_bias_stride(keys: &mut Keys) -> Read<bool> {
    let of_yaml = choices(keys, &["SetConstStrideBias"])?;
    let of_yaml = of_yaml.iter().filter_map(|pair| pair.items()?.last()?.text());
    let of_ini = keys.take_all(&["bias-strides"]);
    let of_ini = of_ini.iter().filter_map(|key| key.value.text()?.split([',', ';']).nth(2));
    Ok(of_yaml.chain(of_ini).any(|stride| stride.trim() != "0"))
}

/// YAML has a list, and the client's parameters repeat the key.
fn choices(keys: &mut Keys, names: &[&str]) -> Read<Vec<Node>> {
    let keys = keys.take_all(names);
    let nodes = keys.iter().flat_map(|key| key.value.list().unwrap_or(std::slice::from_ref(&key.value)));
    match nodes.clone().nth(MAX_CHOICES) {
        Some(extra) => Err(extra.flaw(format_args!("{}: over {MAX_CHOICES} entries; list fewer", keys[0].name))),
        None => Ok(nodes.cloned().collect()),
    }
}

/// From a name, or from `[Enum: name]`.
fn activation(entry: &Node) -> Read<Read<Option<Activation>>> {
    let name = entry.items().into_iter().flatten().chain([entry]).find_map(|item| item.get("Enum")).unwrap_or(entry);
    let text = name.text().ok_or_else(|| entry.is_not("`[Enum: relu]`, or another activation"))?;
    // Tensile's tanh has a factor on its argument and another on its result.
    let found = spelling::activation(text).ok().filter(|&found| found != Some(Activation::Tanh));
    Ok(found.ok_or_else(|| name.flaw(format_args!("the activation {}", quoted(text)))))
}

fn or_else<T>(list: Vec<T>, only: T) -> Vec<T> {
    if list.is_empty() { vec![only] } else { list }
}
