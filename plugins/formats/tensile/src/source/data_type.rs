//! Tensile's names and numbers for types.

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::DataType;

use super::node::{Node, Parsed};

/// The letters of the types from number 0 on. From 9 on, the two dialects count differently.
const FIRST: [&str; 9] = ["s", "d", "c", "z", "h", "4xi8", "i", "b", "i8"];
const CLASSIC: &[&str] = &["x", "f8n", "b8n", "f8b8n", "b8f8n"];
const LITE: &[&str] = &["i64", "x", "f8n", "b8n", "f8b8n", "b8f8n", "f8", "b8", "f8b8", "b8f8"];
/// How the names of the unsupported types begin. Each release has more of them.
const FAMILIES: [&str; 12] = ["4xi8", "int8x4", "i64", "int64", "f8", "b8", "f6", "b6", "f4", "float", "bfloat", "e8"];

/// One of Tensile's types. Some of them give A one kind of number and B another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub a: DataType,
    pub b: DataType,
    pub is_complex: bool,
}

impl Type {
    pub fn real(data_type: DataType) -> Self {
        Self { a: data_type, b: data_type, is_complex: false }
    }
}

/// Classic Tensile or TensileLite, on which the meaning of a type's name or number depends.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub is_lite: bool,
    /// Whether the user says that a plain `F8` is the FNUZ form.
    pub is_fnuz: Option<bool>,
}

impl Dialect {
    /// Reads a type. The inner error describes a valid type that isn't supported.
    pub fn read(self, node: &Node) -> Parsed<Result<Type, String>> {
        let text = node.text().unwrap_or_default();
        let number = text.parse::<usize>().ok();
        let name = match number.and_then(|number| self.letters_of(number)) {
            Some(letters) => letters.into(),
            None => short(text),
        };
        match self.named(&name) {
            Some(found) => Ok(Ok(found)),
            None if number.is_some() || FAMILIES.iter().any(|family| name.starts_with(family)) => {
                Ok(Err(format!("the type {}", quoted(text))))
            }
            None => Err(node.unexpected("a type's letter, such as S, D, H, B, Z or F8, or its name or number")),
        }
    }

    /// Whether a node names an 8-bit float whose form has to be assumed. `F8` was FNUZ until TensileLite added `F8N`.
    pub fn is_ambiguous(self, node: &Node) -> bool {
        self.is_fnuz.is_none() && float8s(&short(node.text().unwrap_or_default()), false).is_some()
    }

    fn letters_of(self, number: usize) -> Option<&'static str> {
        let later = if self.is_lite { LITE } else { CLASSIC };
        FIRST.iter().chain(later).nth(number).copied()
    }

    fn named(self, name: &str) -> Option<Type> {
        let complex = |part| Type { is_complex: true, ..Type::real(part) };
        Some(match name {
            "s" | "single" | "float" => Type::real(DataType::F32),
            "d" | "double" => Type::real(DataType::F64),
            "h" | "half" => Type::real(DataType::F16),
            "b" | "bfloat16" => Type::real(DataType::BF16),
            "x" | "xfloat32" => Type::real(DataType::TF32),
            "i" | "int32" => Type::real(DataType::I32),
            "i8" | "int8" => Type::real(DataType::I8),
            "c" | "complexsingle" | "complexfloat" => complex(DataType::F32),
            "z" | "complexdouble" => complex(DataType::F64),
            _ => match name.strip_suffix('n') {
                Some(letters) => float8s(letters, true)?,
                None => float8s(name, self.is_fnuz.unwrap_or(!self.is_lite))?,
            },
        })
    }
}

/// A name in lower case, with an 8-bit float's long name replaced by its letters.
fn short(name: &str) -> String {
    name.to_ascii_lowercase().replace("bfloat8", "b8").replace("float8", "f8").replace("_fnuz", "n")
}

/// The 8-bit type that these letters name. Four letters give A and B different kinds.
fn float8s(letters: &str, is_fnuz: bool) -> Option<Type> {
    let f8 = if is_fnuz { DataType::E4M3FNUZ } else { DataType::E4M3 };
    let b8 = if is_fnuz { DataType::E5M2FNUZ } else { DataType::E5M2 };
    match letters {
        "f8" => Some(Type::real(f8)),
        "b8" => Some(Type::real(b8)),
        "f8b8" => Some(Type { a: f8, b: b8, is_complex: false }),
        "b8f8" => Some(Type { a: b8, b: f8, is_complex: false }),
        _ => None,
    }
}

/// Whether a value of `F32XdlMathOp` asks for tf32. Only two types make sense here, so either dialect's number counts.
pub fn is_tf32(node: &Node) -> Parsed<bool> {
    match short(node.text().unwrap_or_default()).as_str() {
        "9" | "10" | "x" | "xfloat32" => Ok(true),
        "s" | "single" | "float" => Ok(false),
        _ if node.is_off() => Ok(false),
        _ => Err(node.unexpected("X or S")),
    }
}
