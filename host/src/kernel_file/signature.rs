//! Fits a launch's arguments to its function's signature.

use kernmark_plugin_api::DataType;

use crate::compile::binary::signature::{Item, Kind, Signature};
use crate::error::{Result, bail_input};

/// A struct that is declared with more alignment than its members need is padded to at most this.
const MAX_STRUCT_ALIGNMENT: usize = 16;

/// Converts a number to its parameter's type, where that is known.
pub fn fit_number(name: &str, data_type: DataType, bytes: &[u8], item: Option<&Item>) -> Result<(DataType, Vec<u8>)> {
    let value = data_type.decode(bytes).unwrap_or(0.into());
    // An integer parameter of a scalar's own size takes its bits, as `unsigned short` does for `bf16`.
    let keeps_bits =
        |wanted: DataType| !wanted.is_float() && wanted.bytes() == data_type.bytes() && data_type != DataType::F64;
    match item.map(|item| item.kind) {
        Some(Kind::Bool) => Ok((DataType::U8, vec![u8::from(value.as_f64() != Some(0.0))])),
        Some(Kind::Number(wanted)) if wanted != data_type && !keeps_bits(wanted) => match wanted.encode(&value) {
            Some(converted) => Ok((wanted, converted)),
            None => bail_input!("`{name}` is {value}, which doesn't fit in {wanted}"),
        },
        _ => Ok((data_type, bytes.into())),
    }
}

/// Finds the mistakes that the parameters' sizes wouldn't show.
pub fn check_kind(name: &str, is_number: bool, item: Option<&Item>) -> Result<()> {
    match item.map(|item| item.kind) {
        Some(Kind::Pointer(_)) if is_number => {
            bail_input!("`{name}` is a number, but its parameter is a pointer; check the order of `args`")
        }
        Some(Kind::Number(wanted)) if !is_number && (wanted.is_float() || wanted.bytes() < 8) => {
            bail_input!("`{name}` is an address, but its parameter is of type {wanted}; check the order of `args`")
        }
        _ => Ok(()),
    }
}

pub fn check_count(count: usize, signature: &Signature) -> Result<()> {
    if signature.len() == count {
        return Ok(());
    }
    let has_struct = signature.iter().any(|item| item.kind == Kind::Struct);
    let remedy = match count {
        0 => "; give `args`, since the function's parameters weren't found in the source",
        _ if has_struct => "; write a struct as a list of its members, as in [[\"y\", \"n:i32\"]]",
        _ => "",
    };
    bail_input!("the kernel takes {} parameters, but `args` has {count}{remedy}", signature.len())
}

/// Adds the padding at the end of a struct with a larger alignment.
pub fn pad_struct(bytes: &mut Vec<u8>, item: Option<&Item>) {
    if let Some(item) = item
        && item.bytes == bytes.len().next_multiple_of(MAX_STRUCT_ALIGNMENT)
    {
        bytes.resize(item.bytes, 0);
    }
}
