//! The types of an entry's parameters, as `kernmark_signature.h` has made the compiler write them.

use bytemuck::{Pod, Zeroable};
use kernmark_plugin_api::DataType;
use object::{Object, ObjectSection, ObjectSymbol};
use serde::{Deserialize, Serialize};

#[rustfmt::skip]
const TYPES: [DataType; 12] = [
    DataType::F64, DataType::F32, DataType::F16, DataType::BF16,
    DataType::I8, DataType::I16, DataType::I32, DataType::I64,
    DataType::U8, DataType::U16, DataType::U32, DataType::U64,
];

/// The code of `bool`, which is no `DataType`.
const BOOL: u32 = 1;

pub type Signature = Vec<Item>;

/// The type of a parameter or of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub kind: Kind,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// A number, or an array of them.
    Number(DataType),
    /// It has the type of the numbers that it points to, if that is known.
    Pointer(Option<DataType>),
    Bool,
    Struct,
}

/// The layout of `km::signature::Parameter`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Word {
    is_pointer: u32,
    code: u32,
    bytes: u64,
}

/// Returns `None` if the code has no such symbol.
pub fn read(code: &[u8], name: &str) -> Option<Signature> {
    let file = object::File::parse(code).ok()?;
    let symbol = file.symbols().chain(file.dynamic_symbols()).find(|symbol| symbol.name() == Ok(name))?;
    // The last item is no parameter.
    let bytes = symbol.size().checked_sub(size_of::<Word>() as u64)?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let words = section.data_range(symbol.address(), bytes).ok()??.chunks_exact(size_of::<Word>());
    Some(words.map(bytemuck::pod_read_unaligned).map(Item::of).collect())
}

impl Item {
    fn of(word: Word) -> Self {
        let data_type = TYPES.into_iter().find(|data_type| data_type.code() == word.code);
        let kind = match word {
            Word { is_pointer: 1.., .. } => Kind::Pointer(data_type),
            Word { code: BOOL, .. } => Kind::Bool,
            _ => data_type.map_or(Kind::Struct, Kind::Number),
        };
        Self { kind, bytes: word.bytes as usize }
    }
}
