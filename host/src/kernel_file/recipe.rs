//! A kernel's variant on one problem, with every expression evaluated.

use std::path::PathBuf;

use kernmark_plugin_api::{DataType, LaunchShape, Tensor};
use serde::{Deserialize, Serialize};

use crate::compile::{Binary, Builder, Unit};
use crate::device::tensor_map::{Encoded, TensorMap};
use crate::error::{At, Result, bail_input};
use crate::hash::{Fields, Key, digest};
use crate::kernel_file::arguments::{Block, Kind};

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
    /// The blocks of each cluster, if there are several.
    pub cluster: Option<[u32; 3]>,
    /// Each parameter, as written and as passed.
    pub args: Vec<(String, Passed)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Passed {
    /// The address of the operand of this name.
    Address,
    Number(DataType, #[serde(with = "serde_bytes")] Vec<u8>),
    Block,
    TensorMap(TensorMap),
}

impl Launch {
    /// Its parameters' bytes. `block` is the problem's, and `operand` gives an operand's kind and address.
    pub fn arguments(
        &self,
        block: &Block,
        operand: impl Fn(&str) -> Result<(Kind, u64)>,
        encode: impl Fn(&TensorMap, u64) -> Result<Encoded>,
    ) -> Result<Block> {
        let mut arguments = Block::default();
        for (name, passed) in &self.args {
            let (kind, bytes) = match passed {
                Passed::Address => operand(name).map(|(kind, address)| (kind, address.to_le_bytes().into()))?,
                Passed::Number(data_type, bytes) => (Kind::Value(*data_type), bytes.clone()),
                Passed::Block => (Kind::Block, block.whole()),
                Passed::TensorMap(map) => (Kind::TensorMap, encode(map, operand(&map.tensor)?.1).at(name)?.into()),
            };
            arguments.push(name.clone(), kind, &bytes);
        }
        Ok(arguments)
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

    /// All of it but the code.
    pub fn calls(&self) -> Fields {
        let of_launch = |launch: &Launch| {
            let fields = Fields::new().with("entry", launch.entry).with("shape", launch.shape);
            fields.with("cluster", launch.cluster).with("args", &launch.args).key()
        };
        let keys = |launches: &[Launch]| launches.iter().map(of_launch).collect::<Vec<_>>();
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
