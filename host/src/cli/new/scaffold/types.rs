//! What a parameter's type means for a kernel file.

use kernmark_plugin_api::DataType;

use super::names;
use super::program::{MAX_INDIRECTION, Program};
use crate::compile::is_identifier;
use crate::compile::syntax::Function;
use crate::kernel_file::HANDLES;

const QUALIFIERS: [&str; 7] =
    ["const", "volatile", "__restrict__", "__restrict", "restrict", "__grid_constant__", "signed"];

#[derive(Clone, PartialEq)]
pub enum Type {
    Pointer(Element),
    Integer,
    /// A floating-point number or a flag.
    Scalar(Element),
    /// A stream or a library's handle, with its word in `args`.
    Handle(&'static str),
    Other,
}

#[derive(Clone, PartialEq)]
pub enum Element {
    /// A number, with the source's name for its type.
    Number(DataType, String),
    /// Several numbers, as in a `float4`.
    Vector(DataType),
    /// The name of a template's parameter.
    Template(String),
    Void,
}

impl Element {
    pub fn data_type(&self) -> Option<DataType> {
        match self {
            Self::Number(data_type, _) | Self::Vector(data_type) => Some(*data_type),
            _ => None,
        }
    }
}

impl Type {
    /// `type_name` has a space between each two tokens.
    pub fn of(type_name: &str, function: &Function, program: &Program) -> Self {
        let written: Vec<_> = type_name.split(' ').collect();
        let tokens = without_aliases(&written, function, program);
        let is_handle = |(_, ending): &(&str, &str)| tokens.iter().any(|token| token.ends_with(ending));
        let stars = tokens.iter().filter(|token| **token == "*").count();
        if stars > 1 || tokens.iter().any(|token| ["<", "(", "."].contains(token)) {
            return Self::Other;
        }
        if let Some((word, _)) = HANDLES.into_iter().find(is_handle) {
            return if stars == 0 && !tokens.contains(&"&") { Self::Handle(word) } else { Self::Other };
        }
        let words = type_words(&tokens);
        let spelling = if written.contains(&"*") || stars == 0 { spelled(&written) } else { spelled(&tokens) };
        match element(&words, spelling, function) {
            _ if tokens.contains(&"&") => Self::Other,
            None => Self::Other,
            // A `const char*` is text.
            Some(_) if stars == 1 && words == ["char"] && tokens.starts_with(&["const", "char"]) => Self::Other,
            Some(element) if stars == 1 => Self::Pointer(element),
            Some(Element::Template(name)) if names::is_index_type(&name) => Self::Integer,
            Some(Element::Number(number, _)) if !number.is_float() && words != ["bool"] => Self::Integer,
            Some(element @ (Element::Number(..) | Element::Template(_))) => Self::Scalar(element),
            Some(_) => Self::Other,
        }
    }

    pub fn element(&self) -> Option<&Element> {
        match self {
            Self::Pointer(element) | Self::Scalar(element) => Some(element),
            _ => None,
        }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    /// Whether one value can be passed to parameters of both types.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_float = |it: &Self| Some(it.element()?.data_type()?.is_float());
        let agrees = is_float(self).zip(is_float(other)).is_none_or(|(one, other)| one == other);
        std::mem::discriminant(self) == std::mem::discriminant(other) && agrees
    }
}

/// Whether a pointer's elements are `const`.
pub fn points_to_const(type_name: &str) -> bool {
    type_name.split_once('*').is_some_and(|(element, _)| element.split(' ').any(|word| word == "const"))
}

fn without_aliases<'a>(written: &[&'a str], function: &Function, program: &Program<'a>) -> Vec<&'a str> {
    let mut tokens = written.to_vec();
    for _ in 0..MAX_INDIRECTION {
        let is_alias = |token: &&str| program.aliases.contains_key(token) && !is_template_parameter(token, function);
        let Some(index) = tokens.iter().position(is_alias) else { break };
        tokens.splice(index..=index, program.aliases[tokens[index]].iter().copied());
    }
    tokens
}

fn is_template_parameter(name: &str, function: &Function) -> bool {
    function.template_parameters.iter().any(|parameter| parameter.name.as_deref() == Some(name))
}

/// The type's own words, without its namespace.
fn type_words<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    let unqualified = tokens.rsplit(|token| *token == "::").next().unwrap_or_default();
    unqualified.iter().copied().filter(|token| is_identifier(token) && !QUALIFIERS.contains(token)).collect()
}

fn spelled(tokens: &[&str]) -> String {
    let is_kept = |token: &&str| *token == "signed" || (*token != "*" && !QUALIFIERS.contains(token));
    tokens.iter().copied().filter(is_kept).collect::<Vec<_>>().join(" ").replace(" :: ", "::")
}

fn element(words: &[&str], spelling: String, function: &Function) -> Option<Element> {
    match words {
        [name] if is_template_parameter(name, function) => Some(Element::Template((*name).into())),
        ["void"] => Some(Element::Void),
        _ => match number(words) {
            Some(data_type) => Some(Element::Number(data_type, spelling)),
            None => number(&[words.first()?.strip_suffix(['2', '3', '4'])?]).map(Element::Vector),
        },
    }
}

fn number(words: &[&str]) -> Option<DataType> {
    let name = match words {
        ["unsigned"] => "uint".into(),
        _ => words.concat().to_lowercase().replace("unsigned", "u").replace("longlong", "long"),
    };
    let name = name.trim_start_matches('_').trim_start_matches("nv_").trim_start_matches("hip_").trim_end_matches("_t");
    Some(match name {
        "double" | "f64" => DataType::F64,
        "float" | "f32" => DataType::F32,
        "half" | "f16" => DataType::F16,
        "bfloat16" | "bf16" => DataType::BF16,
        "fp8_e4m3" | "e4m3" => DataType::E4M3,
        "fp8_e5m2" | "e5m2" => DataType::E5M2,
        "char" | "int8" | "i8" => DataType::I8,
        "short" | "shortint" | "int16" | "i16" => DataType::I16,
        "int" | "int32" | "i32" => DataType::I32,
        "long" | "longint" | "int64" | "i64" | "ptrdiff" | "ssize" => DataType::I64,
        "bool" | "uchar" | "uint8" | "u8" => DataType::U8,
        "ushort" | "ushortint" | "uint16" | "u16" => DataType::U16,
        "uint" | "uint32" | "u32" => DataType::U32,
        "ulong" | "ulongint" | "uint64" | "u64" | "size" => DataType::U64,
        _ => return None,
    })
}
