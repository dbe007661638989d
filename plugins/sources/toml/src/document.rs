//! A kernel file's text, and places in it.

use std::fmt::Display;

use kernmark_plugin_api::{Error, Result};
use toml::Spanned;

use crate::schema::File;

pub struct Document<'a> {
    name: &'a str,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Document<'a> {
    pub fn new(name: &'a str, text: &'a str) -> Self {
        Self { name, text, line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect() }
    }

    pub fn parse(&self) -> Result<File> {
        toml::from_str(self.text).map_err(|error| {
            let place = match error.span() {
                Some(span) => self.place_of(span.start),
                None => self.name.into(),
            };
            Error::input(error.message().trim_end()).at(place)
        })
    }

    /// Where something was written, as `name:line`.
    pub fn place<T>(&self, written: &Spanned<T>) -> String {
        self.place_of(written.span().start)
    }

    /// An error in something that was written.
    pub fn error<T>(&self, written: &Spanned<T>, message: impl Display) -> Error {
        Error::input(message).at(self.place(written))
    }

    /// Puts an entry's place and name in front of its error.
    pub fn within<T>(&self, name: &Spanned<String>, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(name.get_ref()).at(self.place(name)))
    }

    fn place_of(&self, offset: usize) -> String {
        format!("{}:{}", self.name, 1 + self.line_ends.partition_point(|&end| end < offset))
    }
}
