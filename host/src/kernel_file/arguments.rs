//! Argument blocks, after rocRoller: each argument has a name, an offset, a size and a direction.

use std::fmt::Write;

use kernmark_plugin_api::{Access, Argument, DataType, Problem, Value};

use crate::error::{Result, bail_input};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Pointer(DataType, Access),
    Value(DataType),
    /// A whole block, as one parameter.
    Block,
    TensorMap,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    pub offset: usize,
    pub size: usize,
}

/// Values laid out like the members of a C struct.
#[derive(Debug, Default)]
pub struct Block {
    pub fields: Vec<Field>,
    bytes: Vec<u8>,
}

impl Block {
    /// A problem's block. A tensor is its address, sizes and strides; a literal takes no room.
    pub fn of(problem: &Problem, address_of: impl Fn(&str) -> u64) -> Result<Self> {
        let mut block = Self::default();
        for argument in &problem.arguments {
            match argument {
                Argument::Tensor(tensor) => {
                    let (name, pointer) = (&tensor.name, Kind::Pointer(tensor.data_type, tensor.access));
                    block.push(format!("{name}_pointer"), pointer, &address_of(name).to_le_bytes());
                    for (what, numbers) in [("size", &tensor.layout.sizes), ("stride", &tensor.layout.strides)] {
                        for (axis, number) in numbers.iter().enumerate() {
                            block.push(
                                format!("{name}_{what}_{axis}"),
                                Kind::Value(DataType::I64),
                                &number.to_le_bytes(),
                            );
                        }
                    }
                }
                Argument::Scalar(scalar) => {
                    let Some(bytes) = scalar.data_type.encode(&scalar.value) else {
                        bail_input!(
                            "the scalar `{}` is {}, which is no {}",
                            scalar.name,
                            scalar.value,
                            scalar.data_type
                        );
                    };
                    block.push(scalar.name.to_string(), Kind::Value(scalar.data_type), &bytes);
                }
                Argument::Literal(_) => {}
            }
        }
        Ok(block)
    }

    pub fn push(&mut self, name: String, kind: Kind, bytes: &[u8]) {
        let alignment = if kind == Kind::TensorMap { 64 } else { bytes.len().clamp(1, 8) };
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset, 0);
        self.bytes.extend(bytes);
        self.fields.push(Field { name, kind, offset, size: bytes.len() });
    }

    /// The block as one value, padded to its alignment like a struct.
    pub fn whole(&self) -> Vec<u8> {
        let alignment = self.fields.iter().map(|field| field.size.min(8)).max().unwrap_or(1);
        let mut bytes = self.bytes.clone();
        bytes.resize(bytes.len().max(1).next_multiple_of(alignment), 0);
        bytes
    }

    /// Each field's bytes.
    pub fn parameters(&self) -> Vec<&[u8]> {
        self.fields.iter().map(|field| self.bytes_of(field)).collect()
    }

    fn bytes_of(&self, field: &Field) -> &[u8] {
        &self.bytes[field.offset..][..field.size]
    }

    /// What the bytes of a field say.
    fn decode(&self, field: &Field) -> String {
        let as_type =
            |data_type: DataType| data_type.decode(self.bytes_of(field)).unwrap_or(Value::from("?")).to_string();
        match field.kind {
            Kind::Pointer(..) => as_type(DataType::U64),
            Kind::Value(data_type) => as_type(data_type),
            Kind::Block => "the block above".into(),
            Kind::TensorMap => "as the driver encodes it".into(),
        }
    }

    /// A line for each field: `n: Value: Int32(offset: 8, size: 4, read_only) = 1000`.
    pub fn describe_fields(&self) -> impl Iterator<Item = String> {
        self.fields.iter().map(|field| {
            let (class, type_name, access) = match field.kind {
                Kind::Pointer(data_type, access) => ("PointerGlobal", data_type.long_name(), access),
                Kind::Value(data_type) => ("Value", data_type.long_name(), Access::Read),
                Kind::Block => ("Value", "Block", Access::Read),
                Kind::TensorMap => ("Value", "TensorMap", Access::Read),
            };
            let direction = match access {
                Access::Read => "read_only",
                Access::Write => "write_only",
                Access::ReadWrite => "read_write",
            };
            let Field { name, offset, size, .. } = field;
            format!(
                "{name}: {class}: {type_name}(offset: {offset}, size: {size}, {direction}) = {}",
                self.decode(field)
            )
        })
    }

    /// The problem whose block this is, a line an argument: first with offsets, then with the values in the bytes.
    pub fn describe_problem(&self, problem: &Problem) -> [Vec<String>; 2] {
        [false, true].map(|decoded| {
            let mut fields = self.fields.iter();
            let mut next =
                || fields.next().map(|field| if decoded { self.decode(field) } else { format!("&{}", field.offset) });
            let line = |(tag, argument): (usize, &Argument)| match argument {
                Argument::Tensor(tensor) => {
                    let (rank, base) = (tensor.layout.sizes.len(), next().unwrap_or_default());
                    let [sizes, strides] = [(); 2].map(|()| {
                        (0..rank).filter_map(|_| next()).fold(String::new(), |mut list, item| {
                            let _ = write!(list, "{item} ");
                            list
                        })
                    });
                    let type_name = tensor.data_type.long_name();
                    format!("Tensor.{type_name}.d{rank} {tag}, (base={base}, sizes={{{sizes}}}, strides={{{strides}}})")
                }
                Argument::Scalar(scalar) => {
                    format!("Scalar.{}.{tag}, (value={})", scalar.data_type.long_name(), next().unwrap_or_default())
                }
                Argument::Literal(literal) => format!("Literal {}={}", literal.name, literal.value),
            };
            problem.arguments.iter().enumerate().map(line).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_api::{Layout, Literal, Scalar, Tensor};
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
        let [offsets, values] = Block::of(&problem, |_| 4096).unwrap().describe_problem(&problem);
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
            let block = Block::of(&problem, |_| 256).unwrap();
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
