//! Tensile's names and numbers for types.

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::DataType as T;

use super::node::{Node, Read};

/// The letters of the types from number 0 on. From 9 on, the two dialects count differently.
const FIRST: [&str; 9] = ["s", "d", "c", "z", "h", "4xi8", "i", "b", "i8"];
const CLASSIC: &[&str] = &["x", "f8n", "b8n", "f8b8n", "b8f8n"];
const LITE: &[&str] = &["i64", "x", "f8n", "b8n", "f8b8n", "b8f8n", "f8", "b8", "f8b8", "b8f8"];
/// How the names of the unsupported types begin. Each release has more of them.
const FAMILIES: [&str; 12] = ["4xi8", "int8x4", "i64", "int64", "f8", "b8", "f6", "b6", "f4", "float", "bfloat", "e8"];

/// One of Tensile's types. Some of them give A one kind of number and B another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub a: T,
    pub b: T,
    pub is_complex: bool,
}

impl Type {
    pub fn real(data_type: T) -> Self {
        Self { a: data_type, b: data_type, is_complex: false }
    }
}

/// What the meaning of a name or a number depends on.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub is_lite: bool,
    /// Whether the user says that a plain `F8` is the FNUZ form.
    pub is_fnuz: Option<bool>,
}

impl Dialect {
    /// A type, or the way to name it as unsupported.
    pub fn read(self, node: &Node) -> Read<Result<Type, String>> {
        let text = node.text().unwrap_or_default();
        let number = text.parse::<usize>().ok();
        let letters =
            number.and_then(|number| FIRST.iter().chain(if self.is_lite { LITE } else { CLASSIC }).nth(number));
        let name = letters.map_or(short(text), |letters| letters.to_string());
        match self.named(&name) {
            Some(found) => Ok(Ok(found)),
            None if number.is_some() || FAMILIES.iter().any(|family| name.starts_with(family)) => {
                Ok(Err(format!("the type {}", quoted(text))))
            }
            None => Err(node.is_not("a type's letter, such as S, D, H, B, Z or F8, or its name or number")),
        }
    }

    /// Whether this names an 8-bit float whose form has to be assumed. It was FNUZ until TensileLite added `F8N`.
    pub fn is_unsure_of(self, node: &Node) -> bool {
        self.is_fnuz.is_none() && float8s(&short(node.text().unwrap_or_default()), false).is_some()
    }

    fn named(self, name: &str) -> Option<Type> {
        let complex = |part| Type { is_complex: true, ..Type::real(part) };
        Some(match name {
            "s" | "single" | "float" => Type::real(T::F32),
            "d" | "double" => Type::real(T::F64),
            "h" | "half" => Type::real(T::F16),
            "b" | "bfloat16" => Type::real(T::BF16),
            "x" | "xfloat32" => Type::real(T::TF32),
            "i" | "int32" => Type::real(T::I32),
            "i8" | "int8" => Type::real(T::I8),
            "c" | "complexsingle" | "complexfloat" => complex(T::F32),
            "z" | "complexdouble" => complex(T::F64),
            _ => match name.strip_suffix('n') {
                Some(letters) => float8s(letters, true)?,
                None => float8s(name, self.is_fnuz.unwrap_or(!self.is_lite))?,
            },
        })
    }
}

/// In lower case, and with an 8-bit float's long name turned into its letters.
fn short(name: &str) -> String {
    name.to_ascii_lowercase().replace("bfloat8", "b8").replace("float8", "f8").replace("_fnuz", "n")
}

fn float8s(letters: &str, is_fnuz: bool) -> Option<Type> {
    let (f8, b8) = if is_fnuz { (T::E4M3FNUZ, T::E5M2FNUZ) } else { (T::E4M3, T::E5M2) };
    let pairs = [("f8", f8, f8), ("b8", b8, b8), ("f8b8", f8, b8), ("b8f8", b8, f8)];
    pairs.into_iter().find(|pair| pair.0 == letters).map(|(_, a, b)| Type { a, b, is_complex: false })
}

/// Whether a value of `F32XdlMathOp` asks for tf32. Only two types make sense here, so either dialect's number counts.
pub fn is_tf32(node: &Node) -> Read<bool> {
    match short(node.text().unwrap_or_default()).as_str() {
        "9" | "10" | "x" | "xfloat32" => Ok(true),
        "s" | "single" | "float" => Ok(false),
        _ if node.is_off() => Ok(false),
        _ => Err(node.is_not("X or S")),
    }
}
