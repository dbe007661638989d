//! TensileLite's scales, bias and activation. A problem type says which there are, and a group of sizes may list
//! several choices for them.

use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_gemm_problem::{Activation, Epilogue, Length};
use kernmark_plugin_api::DataType;

use super::data_type::Dialect;
use super::keys::Keys;
use super::node::{Node, Parsed};

/// The longest list of choices.
const MAX_CHOICES: usize = 32;
/// The lengths that `UseBias` and `UseScaleAlphaVec` allow, by their number.
const SIDES: [&[Length]; 4] = [&[], &[Length::M], &[Length::N], &[Length::M, Length::N]];

/// One combination of a group's choices, or the unsupported feature that it has.
pub type Variant = Parsed<Epilogue>;

/// One of a group's choices of `T`, which may be to have none. The error names an unsupported choice.
type Choice<T> = Parsed<Option<T>>;

#[derive(Clone, Default)]
pub struct Fusion {
    /// The scales that leave no choice.
    scales: Epilogue,
    /// The lengths that the bias may have. Empty if there is no bias.
    bias: &'static [Length],
    /// The lengths that the alpha vector may have. Empty if there is no such vector.
    scale_alpha: &'static [Length],
    /// The type of the bias, for a group that lists none.
    bias_type: Option<Node>,
    /// The name of the one activation, or a word that allows any.
    activation: Option<Node>,
    /// Whether each product of a batch has its own bias.
    pub has_bias_stride: bool,
}

impl Fusion {
    /// Takes the keys about fusion from a `ProblemType` or from the client's parameters.
    pub fn read(keys: &mut Keys) -> Parsed<Self> {
        let scales = read_scales(keys)?;
        let sides = |node: &Node| Ok(SIDES[choice_or_flag(node, &["None", "M", "N", "MN"])?]);
        let bias = keys.get(&["UseBias", "use-bias"], sides)?.unwrap_or_default();
        Ok(Self {
            scales,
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

    /// Takes a group's choices, and returns every combination in the client's order. There is at least one.
    pub fn variants(&self, keys: &mut Keys, dialect: Dialect) -> Parsed<Vec<Variant>> {
        let dims = self.factor_dims(keys)?;
        let bias_types = self.bias_types(keys, dialect)?;
        let activations = self.activations(keys)?;
        let mut variants = Vec::new();
        for dim in dims {
            for bias_type in &bias_types {
                for activation in &activations {
                    variants.push(self.variant(dim, bias_type.clone(), activation.clone()));
                }
            }
        }
        Ok(variants)
    }

    fn variant(&self, dim: usize, bias_type: Choice<DataType>, activation: Choice<Activation>) -> Variant {
        let length = |sides: &[Length]| sides.get(dim).or(sides.first()).copied();
        Ok(Epilogue {
            bias: length(self.bias),
            scale_alpha: length(self.scale_alpha),
            bias_type: bias_type?,
            activation: activation?,
            ..self.scales
        })
    }

    /// The sides along which the bias and the alpha vector run: 0 for M, and 1 for N.
    fn factor_dims(&self, keys: &mut Keys) -> Parsed<Vec<usize>> {
        let listed = choices(keys, &["FactorDimArgs", "factor-dim-args"])?;
        let has_choice = self.bias.len() > 1 || self.scale_alpha.len() > 1;
        if !has_choice || listed.is_empty() {
            return Ok(vec![0]);
        }
        listed.iter().map(|dim| dim.choice(&["M", "N"])).collect()
    }

    fn bias_types(&self, keys: &mut Keys, dialect: Dialect) -> Parsed<Vec<Choice<DataType>>> {
        let listed = choices(keys, &["BiasTypeArgs", "bias-type-args"])?;
        let nodes = if listed.is_empty() { self.bias_type.as_slice() } else { &listed };
        if self.bias.is_empty() || nodes.is_empty() {
            return Ok(vec![Ok(None)]);
        }
        nodes.iter().map(|node| bias_type(node, dialect)).collect()
    }

    fn activations(&self, keys: &mut Keys) -> Parsed<Vec<Choice<Activation>>> {
        let listed = choices(keys, &["ActivationArgs", "activation-enum-args"])?;
        let allows_any = self.activation.as_ref().is_some_and(|name| name.choice(&["all", "hipblaslt_all"]).is_ok());
        let nodes = if allows_any { &listed } else { self.activation.as_slice() };
        if nodes.is_empty() {
            return Ok(vec![Ok(None)]);
        }
        nodes.iter().map(activation).collect()
    }
}

fn read_scales(keys: &mut Keys) -> Parsed<Epilogue> {
    let mut scales = Epilogue::default();
    match keys.get(&["UseScaleAB", "use-scaleAB"], |node| choice_or_flag(node, &["None", "Scalar", "Vector"]))? {
        Some(1) => {
            scales.scale_a = Some(Length::One);
            scales.scale_b = Some(Length::One);
        }
        Some(2) => {
            scales.scale_a = Some(Length::M);
            scales.scale_b = Some(Length::N);
        }
        _ => {}
    }
    if keys.flag(&["UseScaleCD", "use-scaleCD"], false)? {
        scales.scale_c = Some(Length::One);
        scales.scale_d = Some(Length::One);
    }
    if keys.flag(&["UseScaleD", "UseScaleDVec", "use-scaleD", "use-scaleDVec"], false)? {
        scales.scale_d = Some(Length::M);
    }
    Ok(scales)
}

/// Reads a choice among names, for an option that was a flag in earlier releases. Anything that is off is choice 0.
fn choice_or_flag(node: &Node, names: &[&str]) -> Parsed<usize> {
    if node.is_off() { Ok(0) } else { node.flag_or_choice(names) }
}

/// Reads the activation. YAML enables it with a separate flag, which in earlier releases stood alone and allowed any.
fn activation_type(keys: &mut Keys) -> Parsed<Option<Node>> {
    let any = Node::of_text(keys.line, "all");
    let in_yaml = keys.take(&["ActivationType"]).map_or(any, |key| key.value);
    let in_yaml = keys.flag(&["Activation"], false)?.then_some(in_yaml);
    let in_ini = keys.take(&["activation-type"]).map(|key| key.value);
    Ok(in_ini.or(in_yaml).filter(|name| !name.is_off()))
}

/// Whether the bias has a stride through the batch. That stride is the last number of each entry.
fn has_bias_stride(keys: &mut Keys) -> Parsed<bool> {
    let in_yaml = choices(keys, &["SetConstStrideBias"])?;
    let in_yaml = in_yaml.iter().filter_map(|pair| pair.items()?.last()?.text());
    let in_ini = keys.take_all(&["bias-strides"]);
    let in_ini = in_ini.iter().filter_map(|key| key.value.text()?.split([',', ';']).nth(2));
    Ok(in_yaml.chain(in_ini).any(|stride| stride.trim() != "0"))
}

/// Takes the values of an option that has several. YAML has a list, and the client's parameters repeat the key.
fn choices(keys: &mut Keys, names: &[&str]) -> Parsed<Vec<Node>> {
    let keys = keys.take_all(names);
    let nodes = keys.iter().flat_map(|key| key.value.list().unwrap_or(std::slice::from_ref(&key.value)));
    match nodes.clone().nth(MAX_CHOICES) {
        Some(extra) => Err(extra.error(format_args!("{}: over {MAX_CHOICES} entries; list fewer", keys[0].name))),
        None => Ok(nodes.cloned().collect()),
    }
}

fn bias_type(node: &Node, dialect: Dialect) -> Parsed<Choice<DataType>> {
    Ok(match dialect.read(node)? {
        Ok(found) => Ok(Some(found.a)),
        Err(unsupported) => Err(node.error(unsupported)),
    })
}

/// Reads an activation from a name, or from `[Enum: name]`.
fn activation(entry: &Node) -> Parsed<Choice<Activation>> {
    let items = entry.items().unwrap_or(std::slice::from_ref(entry));
    let name = items.iter().find_map(|item| item.get("Enum")).unwrap_or(entry);
    let text = name.text().ok_or_else(|| entry.unexpected("`[Enum: relu]`, or another activation"))?;
    Ok(match spelling::activation(text) {
        // Tensile's tanh has a factor on its argument and another on its result.
        Ok(Some(Activation::Tanh)) | Err(_) => Err(name.error(format_args!("the activation {}", quoted(text)))),
        Ok(activation) => Ok(activation),
    })
}
