//! The `noise/1` service: runs of the reference with rounding noise, on tensors that no solution can have harmed.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::time::Instant;

use kernmark_plugin_api::abi::{NoiseObject, NoiseV1, Outcome, TD_Opaque};
use kernmark_plugin_api::{Inputs, Level, Noise, NoisyOutput, Operand, RVec, Role};

use super::inputs::Generator;
use super::machine::Machine;
use super::noisy_program::NoisyProgram;
use super::reference::Reference;
use super::status::Activity;
use crate::compile::noise::{Kind, Settings};
use crate::error::{Fault, Result};
use crate::hash::digest;
use crate::plugins::Notes;

/// It serves the problem at hand.
#[derive(Clone, Default)]
pub struct Service(Rc<RefCell<Weak<RefCell<NoisyRuns>>>>);

impl Service {
    pub fn object(&self) -> NoiseObject {
        NoiseObject::from_value(self.clone(), TD_Opaque)
    }

    pub fn serve(&self, runs: &Rc<RefCell<NoisyRuns>>) {
        self.0.replace(Rc::downgrade(runs));
    }
}

impl NoiseV1 for Service {
    fn run(&self, inputs: Inputs, noise: &Noise, first: u32, count: u32) -> Outcome<RVec<RVec<NoisyOutput>>> {
        let runs = self.0.borrow().upgrade();
        let numbers = first..first.saturating_add(count);
        let made = runs.map_or(Ok(Vec::new()), |runs| runs.borrow_mut().run(inputs, noise, numbers));
        made.map(|made| made.into_iter().map(RVec::from).collect()).into()
    }
}

pub struct NoisyRuns {
    machine: Rc<Machine>,
    generator: Rc<Generator>,
    reference: Rc<RefCell<Reference>>,
    notes: Notes,
    seed: u64,
    /// The runs in which the reference strays, or has taken an earlier worker down.
    refused: Vec<Kind>,
    /// Built at the first use. The inner `None` is for a reference that can't have noise.
    program: Option<Option<NoisyProgram>>,
}

impl NoisyRuns {
    pub fn new(
        machine: &Rc<Machine>,
        generator: &Rc<Generator>,
        reference: &Rc<RefCell<Reference>>,
        notes: &Notes,
        seed: u64,
        refused: Vec<Kind>,
    ) -> Self {
        Self {
            machine: machine.clone(),
            generator: generator.clone(),
            reference: reference.clone(),
            notes: notes.clone(),
            seed,
            program: None,
            refused,
        }
    }

    /// Frees its memory, and says whether it had any.
    pub fn evict(&mut self) -> bool {
        self.program.iter_mut().flatten().any(NoisyProgram::evict)
    }

    fn run(&mut self, inputs: Inputs, noise: &Noise, numbers: Range<u32>) -> Result<Vec<Vec<NoisyOutput>>> {
        let kind = Kind::new(inputs, noise);
        if self.refused.iter().any(|refused| refused.rules_out(kind)) || self.reference.borrow_mut().pieces()? != 1 {
            return Ok(Vec::new());
        }
        if self.program.is_none() {
            self.program = Some(self.build()?);
        }
        let seed = |number: u32| u128::from_le_bytes(digest(&(self.seed, inputs, number))) as u64;
        let settings: Vec<_> = numbers.take(NoisyProgram::MAX_LANES).map(|it| Settings::new(noise, seed(it))).collect();
        let machine = self.machine.clone();
        let made = machine.during(Activity::Noise(kind), || self.compute(kind, inputs, &settings));
        if made.as_ref().is_err_and(|error| error.fault == Fault::OutOfMemory) {
            self.evict();
        }
        made
    }

    fn build(&self) -> Result<Option<NoisyProgram>> {
        let whole = self.reference.borrow().whole()?;
        let Some((piece, recipe)) = whole.filter(|(_, recipe)| recipe.unit().is_some()) else { return Ok(None) };
        let built = NoisyProgram::build(&self.machine, piece, recipe);
        Ok(built.map_err(|warning| self.notes.log(Level::Terse, warning)).ok())
    }

    fn compute(&mut self, kind: Kind, inputs: Inputs, settings: &[Settings]) -> Result<Vec<Vec<NoisyOutput>>> {
        let Some(Some(program)) = &mut self.program else { return Ok(Vec::new()) };
        let mut reference = self.reference.borrow_mut();
        let start = Instant::now();
        let tensors = program.inputs(&self.generator, reference.problem(), self.seed)?;
        let runs = program.run(&tensors, inputs, settings)?;
        reference.spent += start.elapsed();
        let Some(runs) = runs else {
            self.refused.push(kind);
            return Ok(Vec::new());
        };
        tensors.load(Role::Input, inputs)?;
        let parts = reference.piece(0, inputs, &tensors)?;
        let beside_expected = |noisy: Operand| {
            // An output that comes from a file isn't the reference's.
            program.piece.problem.tensor(&noisy.name).filter(|output| output.expected.is_none())?;
            let expected = parts.iter().find(|part| part.expected.name == noisy.name)?.expected.clone();
            Some(NoisyOutput { noisy, expected })
        };
        Ok(runs.into_iter().map(|outputs| outputs.into_iter().filter_map(beside_expected).collect()).collect())
    }
}
