//! The records of cuBLAS and cuDNN: a heading, a line for each argument, and a line that names the process.
//!
//! ```text
//! I! CuDNN (v91900 56) function cudnnConvolutionForward() called:
//! i!     xDesc: type=cudnnTensorDescriptor_t:
//! i!         dimA: type=int; val=[32,3,224,224];
//! i! Process=654; Thread=654; GPU=0; Handle=0x2e9a3cc0; StreamId=(nil) (defaultStream).
//! ```

use kernmark_gemm_problem::spelling::{self, whole};
use kernmark_plugin_api::{Error, Result};

use crate::call::missing;

/// A graph of many operations has a few thousand lines.
const MAX_FIELDS: usize = 100_000;
const HEADINGS: [(&str, Library); 2] = [("I! cuBLAS (", Library::Cublas), ("I! CuDNN (", Library::Cudnn)];

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Cublas,
    Cudnn,
}

pub struct Heading<'a> {
    /// The text before the heading in its line.
    pub prefix: &'a str,
    pub library: Library,
    pub function: &'a str,
}

impl<'a> Heading<'a> {
    pub fn find(line: &'a str) -> Option<Self> {
        let (prefix, rest) = line.split_at(line.find("I! ")?);
        let (_, library) = HEADINGS.into_iter().find(|(start, _)| rest.starts_with(start))?;
        let (_, declaration) = rest.split_once(") function ")?;
        let (declaration, _) = declaration.split_once('(')?;
        // cuBLAS puts the type of the result before the name.
        Some(Self { prefix, library, function: declaration.rsplit(' ').next()? })
    }
}

pub struct Record {
    pub library: Library,
    pub function: String,
    /// The number of the heading's line.
    pub line: u64,
    /// The line that names the process. In cuBLAS's log, it also has the handle's math mode.
    pub last_line: String,
    fields: Vec<Field>,
}

struct Field {
    indent: usize,
    name: String,
    /// The text after the name.
    text: String,
}

impl Record {
    pub fn new(heading: &Heading, line: u64) -> Self {
        let function = heading.function.into();
        Self { library: heading.library, function, line, last_line: String::new(), fields: Vec::new() }
    }

    /// Adds a line, unless it is the application's own.
    pub fn add(&mut self, line: &str) -> Result<()> {
        let Some((_, indented)) = line.split_once("i!") else { return Ok(()) };
        let text = indented.trim_start();
        if text.starts_with("Process=") {
            self.last_line = text.into();
        } else if let Some((name, rest)) = text.split_once(':') {
            self.fields.push(Field { indent: indented.len() - text.len(), name: name.into(), text: rest.into() });
        }
        if self.fields.len() > MAX_FIELDS {
            return Err(Error::input(format_args!("the entry has over {MAX_FIELDS} lines")));
        }
        Ok(())
    }

    pub fn is_complete(&self) -> bool {
        !self.last_line.is_empty()
    }

    pub fn arguments(&self) -> Fields<'_> {
        Fields(&self.fields)
    }
}

/// The arguments of a function, or the members of a descriptor, with all that they contain.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a [Field]);

impl<'a> Fields<'a> {
    /// Finds the descriptors of a name at any depth. Each comes with the name of its type.
    pub fn descriptors(self, name: &str) -> impl Iterator<Item = (&'a str, Self)> {
        self.0.iter().enumerate().filter(move |(_, field)| field.name == name).map(move |(index, field)| {
            let rest = &self.0[index + 1..];
            let length = rest.iter().take_while(|member| member.indent > field.indent).count();
            (word_after("type=", &field.text).unwrap_or_default(), Self(&rest[..length]))
        })
    }

    pub fn descriptor(self, name: &str) -> Option<Self> {
        self.descriptors(name).next().map(|(_, members)| members)
    }

    pub fn has(self, name: &str) -> bool {
        self.0.iter().any(|field| field.name == name)
    }

    /// A field's value, without the number that follows a constant's name.
    pub fn get(self, name: &str) -> Option<&'a str> {
        let field = self.0.iter().find(|field| field.name.eq_ignore_ascii_case(name))?;
        word_after("val=", &field.text)
    }

    /// The values of all fields of a name.
    pub fn all(self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |field| field.name == name).filter_map(|field| word_after("val=", &field.text))
    }

    pub fn text(self, name: &str) -> Result<&'a str> {
        self.get(name).ok_or_else(|| missing(name))
    }

    pub fn size(self, name: &str) -> Result<u64> {
        whole(self.text(name)?).map_err(|error| error.at(name))
    }

    pub fn sizes(self, name: &str) -> Result<Vec<u64>> {
        self.text(name)?.trim_matches(['[', ']']).split(',').map(whole).collect::<Result<_>>().map_err(|it| it.at(name))
    }

    /// A scalar's value. `None` if the log has only its address.
    pub fn number(self, name: &str) -> Option<f64> {
        spelling::number(self.get(name)?).ok()
    }
}

fn word_after<'a>(key: &str, text: &'a str) -> Option<&'a str> {
    let (_, rest) = text.split_once(key)?;
    rest.split([';', ':', '(', ' ']).next()
}
