//! Argument blocks, modelled on rocRoller's: each argument has a name, an offset, a size and a direction.

use kernmark_plugin_api::{Access, Argument, DataType, Problem, Scalar, Tensor};

use crate::error::{Result, bail_input};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldKind {
    Pointer(DataType, Access),
    Value(DataType),
    /// A whole block, as one parameter.
    Block,
    TensorMap,
    Struct {
        alignment: usize,
    },
}

impl FieldKind {
    fn alignment(self, size: usize) -> usize {
        match self {
            Self::TensorMap => 64,
            Self::Struct { alignment } => alignment,
            _ => size.clamp(1, 8),
        }
    }
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub kind: FieldKind,
    pub offset: usize,
    pub size: usize,
}

/// Values laid out like the members of a C struct.
#[derive(Debug, Default)]
pub struct ArgumentBlock {
    pub fields: Vec<Field>,
    bytes: Vec<u8>,
}

impl ArgumentBlock {
    /// Lays out a problem's arguments. A tensor is its address, its sizes and its strides. A literal takes no room.
    pub fn of(problem: &Problem, address_of: impl Fn(&str) -> u64) -> Result<Self> {
        let mut block = Self::default();
        for argument in &problem.arguments {
            match argument {
                Argument::Tensor(tensor) => block.push_tensor(tensor, address_of(&tensor.name)),
                Argument::Scalar(scalar) => block.push_scalar(scalar)?,
                Argument::Literal(_) => {}
            }
        }
        Ok(block)
    }

    fn push_tensor(&mut self, tensor: &Tensor, address: u64) {
        let name = &tensor.name;
        let pointer = FieldKind::Pointer(tensor.data_type, tensor.access);
        self.push(format!("{name}_pointer"), pointer, &address.to_le_bytes());
        for (axis, size) in tensor.layout.sizes.iter().enumerate() {
            self.push(format!("{name}_size_{axis}"), FieldKind::Value(DataType::I64), &size.to_le_bytes());
        }
        for (axis, stride) in tensor.layout.strides.iter().enumerate() {
            self.push(format!("{name}_stride_{axis}"), FieldKind::Value(DataType::I64), &stride.to_le_bytes());
        }
    }

    fn push_scalar(&mut self, scalar: &Scalar) -> Result<()> {
        let Scalar { name, data_type, value } = scalar;
        let Some(bytes) = data_type.encode(value) else {
            bail_input!("the scalar `{name}` is {value}, which is no {data_type}");
        };
        self.push(name.as_str(), FieldKind::Value(*data_type), &bytes);
        Ok(())
    }

    pub fn push(&mut self, name: impl Into<String>, kind: FieldKind, bytes: &[u8]) {
        let offset = self.bytes.len().next_multiple_of(kind.alignment(bytes.len()));
        self.bytes.resize(offset, 0);
        self.bytes.extend(bytes);
        self.fields.push(Field { name: name.into(), kind, offset, size: bytes.len() });
    }

    pub fn alignment(&self) -> usize {
        self.fields.iter().map(|field| field.kind.alignment(field.size)).max().unwrap_or(1)
    }

    /// The block as one value, padded to its alignment like a struct.
    pub fn whole(&self) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        bytes.resize(bytes.len().max(1).next_multiple_of(self.alignment()), 0);
        bytes
    }

    /// Each field's bytes.
    pub fn parameters(&self) -> Vec<&[u8]> {
        self.fields.iter().map(|field| self.bytes_of(field)).collect()
    }

    /// Each field's size in bytes.
    pub fn sizes(&self) -> impl Iterator<Item = usize> + Clone {
        self.fields.iter().map(|field| field.size)
    }

    fn bytes_of(&self, field: &Field) -> &[u8] {
        &self.bytes[field.offset..][..field.size]
    }

    /// A field's value, as text.
    fn decode(&self, field: &Field) -> String {
        let data_type = match field.kind {
            FieldKind::Pointer(..) => DataType::U64,
            FieldKind::Value(data_type) => data_type,
            FieldKind::Block => return "the block above".into(),
            FieldKind::Struct { .. } => return format!("{:02x?}", self.bytes_of(field)),
            FieldKind::TensorMap => return "as the driver encodes it".into(),
        };
        data_type.decode(self.bytes_of(field)).map_or("?".into(), |value| value.to_string())
    }

    /// One line for each field, such as `n: Value: Int32(offset: 8, size: 4, read_only) = 1000`.
    pub fn describe_fields(&self) -> impl Iterator<Item = String> {
        self.fields.iter().map(|field| format!("{} = {}", field.describe(), self.decode(field)))
    }

    /// One line for each argument of the problem whose block this is, with the offsets of its fields.
    pub fn describe_offsets(&self, problem: &Problem) -> Vec<String> {
        describe_arguments(problem, self.fields.iter().map(|field| format!("&{}", field.offset)))
    }

    /// One line for each argument of the problem whose block this is, with the values of its fields.
    pub fn describe_values(&self, problem: &Problem) -> Vec<String> {
        describe_arguments(problem, self.fields.iter().map(|field| self.decode(field)))
    }
}

impl Field {
    fn describe(&self) -> String {
        let (class, type_name, access) = match self.kind {
            FieldKind::Pointer(data_type, access) => ("PointerGlobal", data_type.long_name(), access),
            FieldKind::Value(data_type) => ("Value", data_type.long_name(), Access::Read),
            FieldKind::Block => ("Value", "Block", Access::Read),
            FieldKind::Struct { .. } => ("Value", "Struct", Access::Read),
            FieldKind::TensorMap => ("Value", "TensorMap", Access::Read),
        };
        let direction = match access {
            Access::Read => "read_only",
            Access::Write => "write_only",
            Access::ReadWrite => "read_write",
        };
        let Self { name, offset, size, .. } = self;
        format!("{name}: {class}: {type_name}(offset: {offset}, size: {size}, {direction})")
    }
}

/// `fields` gives the text for each field of the problem's block, in order.
fn describe_arguments(problem: &Problem, mut fields: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, argument) in problem.arguments.iter().enumerate() {
        lines.push(match argument {
            Argument::Tensor(tensor) => {
                let type_name = tensor.data_type.long_name();
                let rank = tensor.layout.sizes.len();
                let base = fields.next().unwrap_or_default();
                let sizes: String = fields.by_ref().take(rank).map(|size| size + " ").collect();
                let strides: String = fields.by_ref().take(rank).map(|stride| stride + " ").collect();
                format!("Tensor.{type_name}.d{rank} {index}, (base={base}, sizes={{{sizes}}}, strides={{{strides}}})")
            }
            Argument::Scalar(scalar) => {
                let value = fields.next().unwrap_or_default();
                format!("Scalar.{}.{index}, (value={value})", scalar.data_type.long_name())
            }
            Argument::Literal(literal) => format!("Literal {}={}", literal.name, literal.value),
        });
    }
    lines
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_api::{Layout, Literal};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn scalar(data_type: DataType, value: i64) -> Argument {
        Argument::Scalar(Scalar { name: "s".into(), data_type, value: value.into() })
    }

    fn tensor(sizes: &[u64]) -> Argument {
        Argument::Tensor(Tensor::new("x", DataType::F32, Layout::row_major(sizes), Access::Read))
    }

    #[test]
    fn prints_offsets_and_then_values() {
        let literal = Argument::Literal(Literal { name: "L".into(), value: 7.into() });
        let problem = Problem {
            arguments: vec![tensor(&[2, 3]), literal, scalar(DataType::F32, 2)].into(),
            ..Problem::default()
        };
        let block = ArgumentBlock::of(&problem, |_| 4096).unwrap();
        let offsets = block.describe_offsets(&problem);
        let values = block.describe_values(&problem);
        assert_eq!(offsets[0], "Tensor.Float.d2 0, (base=&0, sizes={&8 &16 }, strides={&24 &32 })");
        assert_eq!(values[0], "Tensor.Float.d2 0, (base=4096, sizes={2 3 }, strides={3 1 })");
        assert_eq!(offsets[1..], ["Literal L=7", "Scalar.Float.2, (value=&40)"]);
        assert_eq!(values[2], "Scalar.Float.2, (value=2)");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn fields_are_aligned_packed_and_keep_their_values(kinds in proptest::collection::vec((0..6usize, -100..100i64), 1..12)) {
            let types = [DataType::I8, DataType::F16, DataType::I32, DataType::F64];
            let argument = |&(kind, value): &(usize, i64)| match types.get(kind) {
                Some(&data_type) => scalar(data_type, value),
                None => tensor(&vec![value.unsigned_abs(); kind - 3]),
            };
            let problem = Problem { arguments: kinds.iter().map(argument).collect(), ..Problem::default() };
            let block = ArgumentBlock::of(&problem, |_| 256).unwrap();
            let mut end = 0;
            for field in &block.fields {
                prop_assert!(field.offset % field.size == 0 && (end..end + field.size).contains(&field.offset));
                end = field.offset + field.size;
            }
            prop_assert_eq!(block.whole().len(), end.next_multiple_of(block.fields.iter().map(|field| field.size).max().unwrap()));
            let scalars = block.fields.iter().filter(|field| field.name == "s").map(|field| block.decode(field));
            prop_assert!(scalars.eq(kinds.iter().filter(|(kind, _)| *kind < 4).map(|(_, value)| value.to_string())));
        }
    }
}
