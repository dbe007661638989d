use abi_stable::StableAbi;
use abi_stable::std_types::{ROption, RString, RVec};
use serde::{Deserialize, Serialize};

use crate::{Access, Counts, DataType, Tensor, Value, Values};

const ASKED_COUNTS: &str = "asked.counts";
const ASKED_OPTION: &str = "asked.option.";
const FEATURES: &str = "op_features";

/// An operation at given sizes and types.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// The operation's name, by which kernels and libraries know it.
    pub op: RString,
    /// Stable text that covers everything that changes the work. It has no [reserved](is_reserved) character.
    pub key: RString,
    /// Named sizes.
    pub dims: Values,
    /// Enumerated choices, such as `type` or a transpose.
    pub labels: Values,
    /// What a solution is given, in the order of the argument block.
    pub arguments: RVec<Argument>,
    /// How closely each output must match. An output without an entry gets the default bound.
    pub checks: RVec<Check>,
    /// The precision that every solution may use, where that is below the tensors'.
    pub precision: Precision,
    /// The arithmetic of one call.
    pub flops: u64,
    /// The fewest bytes that one call moves.
    pub bytes: u64,
    /// How often the application calls it.
    pub calls: u64,
    /// Where it was read, as `file:line`.
    pub origin: RString,
    /// A kernel file that brings this problem's own reference and kernels.
    pub kernel_file: ROption<RString>,
    /// Whatever else its source has to say.
    pub values: Values,
}

impl Problem {
    /// Its tensors, in order.
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Tensor(tensor) => Some(tensor),
            _ => None,
        })
    }

    /// The tensors that a solution writes.
    pub fn outputs(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors().filter(|tensor| tensor.access != Access::Read)
    }

    /// The tensor with this name.
    pub fn tensor(&self, name: &str) -> Option<&Tensor> {
        self.tensors().find(|tensor| tensor.name == name)
    }

    /// The scalar with this name.
    pub fn scalar(&self, name: &str) -> Option<&Scalar> {
        self.arguments.iter().find_map(|argument| match argument {
            Argument::Scalar(scalar) if scalar.name == name => Some(scalar),
            _ => None,
        })
    }

    /// The check that is stated for this output.
    pub fn check(&self, output: &str) -> Option<&Check> {
        self.checks.iter().find(|check| check.output == output)
    }

    /// Whether the check of each output names its [factors](Check::factors). Such a problem is checked on sparse and
    /// summable inputs, and no other [draw](crate::Draw) would show more.
    pub fn is_multilinear(&self) -> bool {
        self.outputs().all(|output| self.check(&output.name).is_some_and(|check| !check.factors.is_empty()))
    }

    /// Asks for every solution to be timed with exactly these counts. They hold for the whole run, unless the command
    /// line gives counts of its own; of several problems' counts, the largest hold.
    pub fn ask_for_counts(&mut self, counts: Counts) {
        let Counts { warmups, syncs, enqueues } = counts;
        self.values.set(ASKED_COUNTS, [warmups, syncs, enqueues].map(u64::from).to_vec());
    }

    /// The counts that its source [asks for](Self::ask_for_counts).
    pub fn asked_counts(&self) -> Option<Counts> {
        let Value::Sizes(counts) = self.values.get(ASKED_COUNTS)? else { return None };
        let count = |index: usize| u32::try_from(*counts.get(index)?).ok();
        Some(Counts { warmups: count(0)?, syncs: count(1)?, enqueues: count(2)? })
    }

    /// Asks for an option of a validator, on this problem only. It holds if that validator is in the chain, and
    /// neither the configuration nor the command line sets the option.
    pub fn ask_for_option(&mut self, validator: &str, option: &str, value: &str) {
        self.values.set(&format!("{ASKED_OPTION}{validator}.{option}"), value);
    }

    /// The value that its source [asks for](Self::ask_for_option).
    pub fn asked_option(&self, validator: &str, option: &str) -> Option<&str> {
        self.values.text(&format!("{ASKED_OPTION}{validator}.{option}"))
    }

    /// What it asks beyond the operation's plain form, such as `relu`. A kernel is tried only if it declares that it
    /// supports each, and a library must offer nothing for one that it doesn't know.
    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.labels.text(FEATURES).into_iter().flat_map(|names| names.split('+'))
    }

    /// Adds to its [features](Self::features), which are kept in the label `op_features`.
    pub fn add_feature(&mut self, name: &str) {
        let names = self.features().chain([name]).collect::<Vec<_>>().join("+");
        self.labels.set(FEATURES, names);
    }

    /// The absolute error that an output may have on top of a derived bound, for a function that hardware only
    /// approximates.
    pub fn slack(&self, output: &str) -> f64 {
        self.values.float(&format!("slack.{output}")).unwrap_or(0.0)
    }

    /// Sets an output's [slack](Self::slack), which is kept in the value `slack.OUTPUT`.
    pub fn set_slack(&mut self, output: &str, slack: f64) {
        self.values.set(&format!("slack.{output}"), slack);
    }
}

/// One thing that a solution is given.
#[repr(u8)]
#[derive(StableAbi, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Argument {
    /// An array on the device.
    Tensor(Tensor),
    /// A number, passed at launch.
    Scalar(Scalar),
    /// A constant, fixed at compile time.
    Literal(Literal),
}

impl Argument {
    /// Its name in kernel files.
    pub fn name(&self) -> &str {
        match self {
            Self::Tensor(tensor) => &tensor.name,
            Self::Scalar(scalar) => &scalar.name,
            Self::Literal(literal) => &literal.name,
        }
    }
}

/// A number that is passed at launch.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scalar {
    /// Its name in kernel files: a C identifier.
    pub name: RString,
    /// The type in which it is passed.
    pub data_type: DataType,
    /// The number.
    pub value: Value,
}

/// A constant that kernels get as a macro.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Literal {
    /// The macro's name.
    pub name: RString,
    /// Its value.
    pub value: Value,
}

/// What a validator needs to know to bound the error of one output.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The output's name.
    pub output: RString,
    /// The length of the reduction behind each element, or of the longest.
    pub terms: ROption<u64>,
    /// The name of an `f64` tensor, laid out like the output, into which the reference writes each element's sum of
    /// the magnitudes of its terms.
    pub scale: ROption<RString>,
    /// The name of another such tensor, for reductions that differ in length: each element's number of terms. It needs
    /// `terms` and `scale`.
    #[serde(default)]
    pub counts: ROption<RString>,
    /// The inputs of which each term is a product, if any values are valid for them. A validator may then ask for
    /// [sparse or exactly summable](crate::Inputs) ones.
    pub factors: RVec<RString>,
    /// An absolute tolerance, in place of a derived bound.
    pub atol: ROption<f64>,
    /// A tolerance relative to the expected value, in place of a derived bound.
    pub rtol: ROption<f64>,
    /// Whether the output must equal the reference, rounded to its type.
    pub exact: bool,
}

impl Check {
    /// The names of the tensors that the reference writes for this check, beside the output.
    pub fn extra_outputs(&self) -> impl Iterator<Item = &str> {
        [&self.scale, &self.counts].into_iter().filter_map(|name| Some(name.as_ref().into_option()?.as_str()))
    }
}

/// Arithmetic that is less precise than the tensors suggest.
///
/// Unless stated, inputs are multiplied as they are, and summed in `f32` (in `f64` for an `f64` output).
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Precision {
    /// The type to which inputs are rounded before they are multiplied.
    #[serde(skip_serializing_if = "ROption::is_none")]
    pub multiply: ROption<DataType>,
    /// The narrowest type in which partial sums are held.
    #[serde(skip_serializing_if = "ROption::is_none")]
    pub accumulate: ROption<DataType>,
}

/// Whether a character is barred from keys and solution names: white space, controls, and the find-db's `=;:,`.
pub fn is_reserved(character: char) -> bool {
    character.is_whitespace() || character.is_control() || "=;:,".contains(character)
}

/// Makes any text fit for a key or a solution's name, by writing reserved characters as `%3D` and the like.
pub fn escape_name(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if is_reserved(character) || character == '%' {
            escaped.extend(character.to_string().bytes().map(|byte| format!("%{byte:02X}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
