//! A kernel's variant on one problem, with every expression evaluated. The serialized names here are hashed and stored.

use std::path::PathBuf;

use kernmark_plugin_api::{DataType, LaunchShape, Tensor};
use serde::{Deserialize, Serialize};

use super::arguments::{ArgumentBlock, FieldKind};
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
    pub set_up: Vec<Launch>,
    pub launches: Vec<Launch>,
    pub clean_up: Vec<Launch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "nearly all code is source")]
pub enum Code {
    Source(Unit),
    Prebuilt { file: PathBuf, digest: Key, entries: Vec<String> },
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
}

impl Launch {
    /// Lays out the launch's arguments. `operand` gives an operand's kind and address, and `encode` encodes a tensor
    /// map.
    pub fn arguments(
        &self,
        problem_block: &ArgumentBlock,
        operand: impl Fn(&str) -> Result<(FieldKind, u64)>,
        encode: impl Fn(&TensorMap, u64) -> Result<Encoded>,
    ) -> Result<ArgumentBlock> {
        let mut arguments = ArgumentBlock::default();
        for (name, value) in &self.args {
            match value {
                ArgumentValue::Address => {
                    let (kind, address) = operand(name)?;
                    arguments.push(name, kind, &address.to_le_bytes());
                }
                ArgumentValue::Number(data_type, bytes) => arguments.push(name, FieldKind::Value(*data_type), bytes),
                ArgumentValue::Block => arguments.push(name, FieldKind::Block, &problem_block.whole()),
                ArgumentValue::TensorMap(map) => {
                    let (_, address) = operand(&map.tensor)?;
                    arguments.push(name, FieldKind::TensorMap, &encode(map, address).at(name)?);
                }
            }
        }
        Ok(arguments)
    }

    fn key(&self) -> Key {
        Fields::new()
            .with("entry", self.entry)
            .with("shape", self.shape)
            .with("cluster", self.cluster)
            .with("args", &self.args)
            .key()
    }
}

impl Recipe {
    pub fn all_launches(&self) -> impl Iterator<Item = &Launch> {
        self.set_up.iter().chain(&self.launches).chain(&self.clean_up)
    }

    pub fn unit(&self) -> Option<&Unit> {
        match &self.code {
            Code::Source(unit) => Some(unit),
            Code::Prebuilt { .. } => None,
        }
    }

    /// The fields that go into a hash of the recipe. The caller adds the code, in the form that it needs.
    pub fn fields_without_code(&self) -> Fields {
        let keys = |launches: &[Launch]| launches.iter().map(Launch::key).collect::<Vec<_>>();
        Fields::new()
            .with("buffers", &self.buffers)
            .with("workspace", self.workspace)
            .with("zero_workspace", self.zero_workspace)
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
                Ok(Binary { code, symbols: entries.clone() })
            }
        }
    }
}
