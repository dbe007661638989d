//! A job as its JSON has it. Keys that change nothing here are ignored, since every tool adds some of its own.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use kernmark_plugin_api::{Error, Result};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Job {
    /// The file's path, as the user wrote it.
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    text: String,
    #[serde(default)]
    pub general: Json,
    pub configuration_space: ConfigurationSpace,
    #[serde(rename = "KernelSpecification")]
    pub kernel: Kernel,
    #[serde(default, deserialize_with = "list")]
    pub budget: Vec<Budget>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ConfigurationSpace {
    pub tuning_parameters: Vec<Parameter>,
    #[serde(default, deserialize_with = "list")]
    pub conditions: Vec<Condition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Parameter {
    pub name: String,
    pub values: Code,
    #[serde(default)]
    pub default: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Condition {
    pub expression: Code,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Budget {
    #[serde(rename = "Type")]
    pub kind: String,
    pub budget_value: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Kernel {
    pub language: Option<String>,
    #[serde(rename = "KernelName")]
    pub name: String,
    #[serde(rename = "KernelFile")]
    pub file: String,
    #[serde(default, deserialize_with = "list")]
    pub compiler_options: Vec<String>,
    pub global_size_type: Option<String>,
    pub global_size: Option<Sizes>,
    pub local_size: Option<Sizes>,
    #[serde(default, deserialize_with = "list")]
    pub problem_size: Vec<Code>,
    #[serde(default, deserialize_with = "list")]
    pub grid_div_x: Vec<Code>,
    #[serde(default, deserialize_with = "list")]
    pub grid_div_y: Vec<Code>,
    #[serde(default, deserialize_with = "list")]
    pub grid_div_z: Vec<Code>,
    pub shared_memory: Option<Code>,
    #[serde(default)]
    pub arguments: Vec<Argument>,
    #[serde(default)]
    pub reference_arguments: Vec<ReferenceArgument>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub struct Sizes {
    x: Option<Code>,
    y: Option<Code>,
    z: Option<Code>,
}

impl Sizes {
    pub fn along(&self, axis: usize) -> Option<&Code> {
        [&self.x, &self.y, &self.z][axis].as_ref()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Argument {
    pub name: Option<String>,
    #[serde(rename = "Type")]
    pub data_type: String,
    pub type_size: Option<u64>,
    pub memory_type: MemoryType,
    pub mem_type: Option<String>,
    pub access_type: Option<AccessType>,
    pub output: Option<Json>,
    pub size: Option<Code>,
    pub fill_type: Option<String>,
    pub fill_value: Option<Code>,
    pub data_source: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum MemoryType {
    Scalar,
    Vector,
    Local,
    Symbol,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum AccessType {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ReferenceArgument {
    pub target_name: String,
    pub fill_type: String,
    pub data_source: Option<String>,
    pub validation_method: Option<String>,
    pub validation_threshold: Option<f64>,
}

/// An expression in Python. A JSON number or list stands for itself.
#[derive(Deserialize)]
#[serde(from = "Json")]
pub struct Code(pub String);

impl From<Json> for Code {
    fn from(json: Json) -> Self {
        match json {
            Json::String(text) => Self(text),
            other => Self(other.to_string()),
        }
    }
}

/// Reads a list, a single item, or `null`.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let items = match Json::deserialize(deserializer)? {
        Json::Array(items) => items,
        Json::Null => Vec::new(),
        one => vec![one],
    };
    items.into_iter().map(|item| T::deserialize(item).map_err(serde::de::Error::custom)).collect()
}

impl Job {
    pub fn parse(name: &str, text: String) -> Result<Self> {
        match serde_json::from_str(&text) {
            Ok(job) => Ok(Self { name: name.into(), text, ..job }),
            Err(error) => {
                let message = error.to_string();
                let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
                Err(Error::input(cause).at(format_args!("{name}:{}", error.line())))
            }
        }
    }

    /// An error at the first line that has this string.
    pub fn error(&self, string: &str, cause: impl Display) -> Error {
        let error = Error::input(cause);
        match self.text.find(&Json::from(string).to_string()) {
            Some(offset) => error.at(format_args!("{}:{}", self.name, kernmark_text::line_of(&self.text, offset))),
            None => error.at(&self.name),
        }
    }

    /// Gives the error of an expression its place.
    pub fn within<T>(&self, code: &Code, result: Result<T>) -> Result<T> {
        let shown: String = code.0.chars().take(200).collect();
        result.map_err(|error| self.error(&code.0, format_args!("`{shown}`: {error}")))
    }

    pub fn folder(&self) -> &Path {
        Path::new(&self.name).parent().unwrap_or(Path::new(""))
    }

    /// Looks for a file where Kernel Tuner does, but first beside the job. The result is relative to the job, or absolute.
    pub fn find(&self, file: &str) -> Result<PathBuf> {
        let written = PathBuf::from(file.replace('\\', "/"));
        let places = [written.clone(), Path::new("..").join(&written), std::env::current_dir()?.join(&written)];
        let found = places.into_iter().find(|path| self.folder().join(path).is_file());
        found.ok_or_else(|| {
            self.error(file, format_args!("there is no `{file}` beside the job, a folder above it, or in this folder"))
        })
    }
}
