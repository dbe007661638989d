//! A kernel's variant on one problem, with every expression evaluated. The serialized names here are hashed and stored.

use std::path::PathBuf;

use kernmark_plugin_api::{DataType, LaunchShape, Problem, Tensor};
use serde::{Deserialize, Serialize};

use super::arguments::{ArgumentBlock, FieldKind};
use super::signature;
use crate::compile::binary::signature::{Item, Kind, Signature};
use crate::compile::noise::{self, Scope};
use crate::compile::{Binary, Builder, Unit};
use crate::device::tensor_map::{Encoded, TensorMap};
use crate::error::{At, Result, bail_input};
use crate::hash::{Fields, Key, digest};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub code: Code,
    pub buffers: Vec<Tensor>,
    pub workspace: Option<u64>,
    pub zero_workspace: bool,
    /// The value of each of the code's variables.
    pub constants: Vec<Constant>,
    pub in_place: Vec<InPlace>,
    /// The index of the entry that is called once, after the code has been loaded.
    pub init: Option<usize>,
    pub set_up: Vec<Launch>,
    pub launches: Vec<Launch>,
    pub clean_up: Vec<Launch>,
    /// Whether this is a kernel's variant in the part of the reference. It takes its tensors in their own types.
    pub is_variant_as_reference: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "nearly all code is source")]
pub enum Code {
    Source(Unit),
    Prebuilt { file: PathBuf, digest: Key, entries: Vec<String> },
}

/// What a variable on the device holds at each launch. An address stands for that operand's contents.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constant {
    pub text: String,
    pub value: ArgumentValue,
}

/// An output that holds a copy of an input at each launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InPlace {
    pub output: String,
    pub input: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// An index into the code's entries.
    pub entry: usize,
    pub shape: LaunchShape,
    /// The size of each cluster in blocks, if a cluster has more than one block.
    pub cluster: Option<[u32; 3]>,
    /// Each argument's text in `args`, and its value.
    pub args: Vec<(String, ArgumentValue)>,
    /// The indices of the arguments that state their type. The others take their parameter's.
    pub typed: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgumentValue {
    /// The address of the operand that the argument names.
    Address,
    Number(DataType, #[serde(with = "serde_bytes")] Vec<u8>),
    /// The problem's whole argument block.
    Block,
    TensorMap(TensorMap),
    /// Each member's text and value.
    Struct(Vec<(String, ArgumentValue)>),
}

impl ArgumentValue {
    /// Whether this argument, written as `text`, leads to an operand.
    fn holds(&self, text: &str, operand: &str) -> bool {
        match self {
            Self::Address => text == operand,
            Self::Number(..) => false,
            Self::Block => true,
            Self::TensorMap(map) => map.tensor == operand,
            Self::Struct(members) => members.iter().any(|(text, member)| member.holds(text, operand)),
        }
    }
}

/// Gives the arguments what only a device knows.
pub struct Operands<'a> {
    pub problem_block: &'a ArgumentBlock,
    /// An operand's kind and address.
    pub pointer: &'a dyn Fn(&str) -> Result<(FieldKind, u64)>,
    pub encode: &'a dyn Fn(&TensorMap, u64) -> Result<Encoded>,
}

impl Operands<'_> {
    /// Lays out values like the members of a struct. `item_of` gives the type that the value at an index has to have.
    fn lay_out(
        &self,
        values: &[(String, ArgumentValue)],
        item_of: &dyn Fn(usize) -> Option<Item>,
    ) -> Result<ArgumentBlock> {
        let mut block = ArgumentBlock::default();
        for (index, (name, value)) in values.iter().enumerate() {
            let item = item_of(index);
            let item = item.as_ref();
            match value {
                ArgumentValue::Address => {
                    signature::check_kind(name, false, item)?;
                    let (kind, address) = (self.pointer)(name)?;
                    block.push(name, kind, &address.to_le_bytes());
                }
                ArgumentValue::Number(data_type, bytes) => {
                    // Zero is a null pointer, and a `u64` may be an address.
                    if *data_type != DataType::U64 && bytes.iter().any(|&byte| byte != 0) {
                        signature::check_kind(name, true, item)?;
                    }
                    let (data_type, bytes) = signature::fit_number(name, *data_type, bytes, item)?;
                    block.push(name, FieldKind::Value(data_type), &bytes);
                }
                ArgumentValue::Block => block.push(name, FieldKind::Block, &self.problem_block.whole()),
                ArgumentValue::TensorMap(map) => {
                    let (_, address) = (self.pointer)(&map.tensor)?;
                    block.push(name, FieldKind::TensorMap, &(self.encode)(map, address).at(name)?);
                }
                ArgumentValue::Struct(members) => {
                    let members = self.lay_out(members, &|_| None)?;
                    let mut bytes = members.whole();
                    signature::pad_struct(&mut bytes, item);
                    block.push(name, FieldKind::Struct { alignment: members.alignment() }, &bytes);
                }
            }
        }
        Ok(block)
    }
}

impl Constant {
    /// The bytes for a variable of this type, or `None` if they are an operand's.
    pub fn bytes(&self, variable: Item, operands: &Operands) -> Result<Option<Vec<u8>>> {
        let values = match &self.value {
            ArgumentValue::Address => return Ok(None),
            ArgumentValue::Struct(members) => members.clone(),
            value => vec![(self.text.clone(), value.clone())],
        };
        let is_struct = variable.kind == Kind::Struct;
        let mut bytes = operands.lay_out(&values, &|_| (!is_struct).then_some(variable))?.whole();
        signature::pad_struct(&mut bytes, is_struct.then_some(&variable));
        if bytes.len() > variable.bytes || (is_struct && bytes.len() < variable.bytes) {
            let remedy = if is_struct { "; give each member with its type, as in `n:i32`" } else { "" };
            bail_input!("it has {} bytes, but `constants` gives {}{remedy}", variable.bytes, bytes.len());
        }
        Ok(Some(bytes))
    }
}

impl Launch {
    /// Lays out the launch's arguments, each in its parameter's type.
    pub fn arguments(&self, operands: &Operands, signature: Option<&Signature>) -> Result<ArgumentBlock> {
        if let Some(signature) = signature {
            signature::check_count(self.args.len(), signature)?;
        }
        operands.lay_out(&self.args, &|index| self.item_for(index, signature?))
    }

    /// Fails if a number is out of its parameter's range.
    pub fn check_ranges(&self, signature: &Signature) -> Result<()> {
        if self.args.len() != signature.len() {
            return Ok(());
        }
        for (index, (name, value)) in self.args.iter().enumerate() {
            if let ArgumentValue::Number(data_type, bytes) = value
                && !data_type.is_float()
            {
                signature::fit_number(name, *data_type, bytes, self.item_for(index, signature).as_ref())?;
            }
        }
        Ok(())
    }

    /// The type that an argument has to take on.
    fn item_for(&self, index: usize, signature: &Signature) -> Option<Item> {
        signature.get(index).copied().filter(|_| !self.typed.contains(&index))
    }

    fn key(&self) -> Key {
        Fields::new()
            .with("entry", self.entry)
            .with("shape", self.shape)
            .with("cluster", self.cluster)
            .with("args", &self.args)
            .with("typed", &self.typed)
            .key()
    }
}

impl Recipe {
    pub fn all_launches(&self) -> impl Iterator<Item = &Launch> {
        self.set_up.iter().chain(&self.launches).chain(&self.clean_up)
    }

    pub fn all_launches_mut(&mut self) -> impl Iterator<Item = &mut Launch> {
        self.set_up.iter_mut().chain(&mut self.launches).chain(&mut self.clean_up)
    }

    pub fn unit(&self) -> Option<&Unit> {
        match &self.code {
            Code::Source(unit) => Some(unit),
            Code::Prebuilt { .. } => None,
        }
    }

    /// Whether any launch is given the operand with this name.
    pub fn passes(&self, name: &str) -> bool {
        let mut args = self.all_launches().flat_map(|launch| &launch.args);
        args.any(|(text, value)| value.holds(text, name))
            || self.constants.iter().any(|constant| constant.value.holds(&constant.text, name))
    }

    pub fn has_launcher(&self) -> bool {
        self.unit().is_some_and(|unit| !unit.launchers.is_empty())
    }

    pub fn is_native(&self) -> bool {
        self.unit().is_some_and(|unit| unit.native)
    }

    /// The ways in which a reference may be built with noise, best first.
    pub fn noise_scopes(&self) -> &'static [Scope] {
        // Only an operand that is a parameter by itself can be converted to the type that the parameter has.
        let mut values = self.all_launches().flat_map(|launch| &launch.args).map(|(_, value)| value);
        let has_plain_args = values.all(|value| matches!(value, ArgumentValue::Address | ArgumentValue::Number(..)));
        let is_one_source = self.unit().is_some_and(|unit| unit.parts.is_empty());
        if !is_one_source || self.has_launcher() || self.is_variant_as_reference {
            &[]
        } else if self.is_native() && has_plain_args && self.workspace.is_none() && self.buffers.is_empty() {
            &[Scope::Everything, Scope::FloatsToo, Scope::Doubles]
        } else {
            &[Scope::FloatsToo, Scope::Doubles]
        }
    }

    /// The units that a problem is likely to need of its reference, so that they can be compiled ahead.
    pub fn reference_units(&self, problem: &Problem) -> Vec<Unit> {
        let scope = self.noise_scopes().first().filter(|_| !problem.is_multilinear());
        let noisy = self.unit().zip(scope).and_then(|(unit, &scope)| noise::instrument(unit, scope).ok());
        self.unit().cloned().into_iter().chain(noisy).collect()
    }

    /// The fields that go into a hash of the recipe. The caller adds the code, in the form that it needs.
    pub fn fields_without_code(&self) -> Fields {
        let keys = |launches: &[Launch]| launches.iter().map(Launch::key).collect::<Vec<_>>();
        Fields::new()
            .with("buffers", &self.buffers)
            .with("workspace", self.workspace)
            .with("zero_workspace", self.zero_workspace)
            .with("constants", &self.constants)
            .with("in_place", &self.in_place)
            .with("init", self.init)
            .with("set_up", keys(&self.set_up))
            .with("launches", keys(&self.launches))
            .with("clean_up", keys(&self.clean_up))
    }
}

impl Code {
    pub fn key(&self) -> Key {
        match self {
            Self::Source(unit) => unit.key(),
            Self::Prebuilt { digest: contents, entries, .. } => digest(&(contents, entries)),
        }
    }

    pub fn entries(&self) -> &[String] {
        match self {
            Self::Source(Unit { entries, .. }) | Self::Prebuilt { entries, .. } => entries,
        }
    }

    pub fn binary(&self, builder: &Builder) -> Result<Binary> {
        match self {
            Self::Source(unit) => builder.build(unit),
            Self::Prebuilt { file, digest: expected, entries } => {
                let code = std::fs::read(file).at(file.display())?;
                if digest(&serde_bytes::Bytes::new(&code)) != *expected {
                    bail_input!("{} has changed since the run began", file.display());
                }
                Ok(Binary::new(code, entries.clone()))
            }
        }
    }
}
