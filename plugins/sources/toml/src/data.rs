//! Arrays from files, in the layout and type of a tensor.

use std::collections::HashMap;
use std::path::Path;

use kernmark_plugin_api::{Bytes, DataType, Error, Layout, Result, Tensor, Value};

use crate::array::Array;

/// The most data that one kernel file brings, since all of it is held in memory.
const MAX_BYTES: u64 = 2 << 30;

/// A tensor's whole extent.
#[derive(Clone)]
pub struct Data {
    pub bytes: Bytes,
    pub digest: blake3::Hash,
    /// The type that the file has.
    pub stored_as: DataType,
}

/// The file, the tensor's name, and the type, sizes and strides that are wanted.
type Request = (String, String, DataType, Vec<u64>, Vec<u64>);

/// The data of one kernel file. Problems that need the same bytes share them.
pub struct Store<'a> {
    folder: &'a Path,
    loaded: HashMap<Request, Data>,
    bytes: u64,
}

impl<'a> Store<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, loaded: HashMap::new(), bytes: 0 }
    }

    /// A file's array, laid out like the tensor, in the given type.
    pub fn load(&mut self, file: &str, tensor: &Tensor, data_type: DataType) -> Result<Data> {
        let layout = &tensor.layout;
        let request = (file.into(), tensor.name.to_string(), data_type, layout.sizes.to_vec(), layout.strides.to_vec());
        if let Some(data) = self.loaded.get(&request) {
            return Ok(data.clone());
        }
        let array = Array::open(self.folder, file, &tensor.name)?;
        if array.layout.sizes != layout.sizes {
            let (found, wanted) = (&array.layout.sizes, &layout.sizes);
            return Err(Error::input(format_args!(
                "its shape is {found:?}, but the tensor's is {wanted:?}; change one"
            )));
        }
        self.bytes = self.bytes.saturating_add(layout.extent().max(layout.count()).saturating_mul(data_type.bytes()));
        if self.bytes > MAX_BYTES {
            return Err(Error::input(format_args!(
                "a kernel file may bring {} GiB of data at most; use generated contents and a reference",
                MAX_BYTES >> 30
            )));
        }
        let (stored_as, stored_layout) = (array.data_type, array.layout.clone());
        let bytes = converted(array.read()?, &stored_layout, stored_as, data_type)?;
        let bytes = rearranged(bytes, &stored_layout, layout, data_type.bytes() as usize)?;
        let data = Data { digest: blake3::hash(&bytes), bytes: bytes.into(), stored_as };
        self.loaded.insert(request, data.clone());
        Ok(data)
    }
}

/// The same numbers in another type, which has to hold every one exactly.
fn converted(bytes: Vec<u8>, layout: &Layout, from: DataType, to: DataType) -> Result<Vec<u8>> {
    if from == to {
        return Ok(bytes);
    }
    let mut converted = Vec::with_capacity((layout.count() * to.bytes()) as usize);
    let values = bytes.chunks(from.bytes() as usize).filter_map(|element| from.decode(element));
    for (value, offset) in values.zip(0..) {
        match to.encode(&value).filter(|element| to.decode(element).is_some_and(|kept| is_same(&kept, &value))) {
            Some(element) => converted.extend(element),
            None => {
                return Err(Error::input(format_args!(
                    "its element {:?} is the {from} {value}, which {to} can't hold exactly; save it as {to}",
                    layout.coordinates(offset)
                )));
            }
        }
    }
    Ok(converted)
}

fn is_same(one: &Value, other: &Value) -> bool {
    // A float can't tell large integers apart, and an integer drops a fraction; together they miss nothing.
    let whole = |value: &Value| match *value {
        Value::Unsigned(number) => i128::from(number),
        Value::Signed(number) => i128::from(number),
        _ => value.as_f64().unwrap_or_default() as i128,
    };
    let floats = one.as_f64().zip(other.as_f64());
    floats.is_some_and(|(a, b)| a == b || a.is_nan() && b.is_nan()) && whole(one) == whole(other)
}

/// The same elements in another layout, with zeros in its gaps.
fn rearranged(bytes: Vec<u8>, from: &Layout, to: &Layout, width: usize) -> Result<Vec<u8>> {
    if from == to {
        return Ok(bytes);
    }
    let element = |offset: u64| offset as usize * width..(offset as usize + 1) * width;
    let mut rearranged = vec![0; to.extent() as usize * width];
    let mut is_filled = vec![false; to.extent() as usize];
    for (source, target) in from.offsets().zip(to.offsets()) {
        let (value, place) = (&bytes[element(source)], &mut rearranged[element(target)]);
        if std::mem::replace(&mut is_filled[target as usize], true) && value != place {
            return Err(Error::input(format_args!(
                "its element {:?} differs from another that the strides put in the same place; change the strides",
                from.coordinates(source)
            )));
        }
        place.copy_from_slice(value);
    }
    Ok(rearranged)
}
