//! One source of the chain, as the host calls it.

use kernmark_plugin_api::abi::{Outcome, ProblemsObject, ProblemsV1, SourceObject, TD_Opaque};
use kernmark_plugin_api::{Input, Problem};

use super::consistency;
use crate::error::{At, Error, Fault, Result};
use crate::plugins::{ConfiguredPlugin, Notes, Registry, Services};

pub struct Source {
    pub link: ConfiguredPlugin,
    /// Whether it reads only its own lines of a file, so that other sources may read theirs.
    pub shares_files: bool,
    object: SourceObject,
}

impl Source {
    pub fn new(registry: &Registry, link: ConfiguredPlugin, notes: &Notes) -> Result<Self> {
        let services = Services { notes: notes.clone(), ..Services::default() };
        let object = registry.create(&link, &services)?;
        Ok(Self { link, shares_files: services.sharing.is_offered(), object })
    }

    pub fn recognises(&mut self, input: &Input) -> Result<bool> {
        self.object.recognises(input).into_result().map_err(|error| self.blame(error))
    }

    /// Gives `take` each of its problems, once that has been found consistent.
    pub fn read(&mut self, input: &Input, take: &mut dyn FnMut(Problem) -> Result<()>) -> Result<()> {
        let mut sink = Sink { take, input: &input.name };
        let outcome = self.object.read(input, ProblemsObject::from_ptr(&mut sink, TD_Opaque));
        outcome.into_result().map_err(|error| self.blame(error))
    }

    /// A complaint about the input names its place, and anything else names the plugin.
    fn blame(&self, error: Error) -> Error {
        if error.fault == Fault::Input { error } else { error.at(&self.link) }
    }
}

struct Sink<'a> {
    take: &'a mut dyn FnMut(Problem) -> Result<()>,
    input: &'a str,
}

impl ProblemsV1 for Sink<'_> {
    fn push(&mut self, mut problem: Problem) -> Outcome<()> {
        if problem.origin.is_empty() {
            problem.origin = self.input.into();
        }
        consistency::check(&problem).at(&problem.origin).and_then(|()| (self.take)(problem)).into()
    }
}
