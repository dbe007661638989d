//! What is known of a problem's outputs apart from any solution: how large they are, and what they held before.

use std::collections::HashMap;

use kernmark_plugin_api::{
    Buffer, DataType, Device, Draw, Error, Expected, Fault, Inputs, Operand, Problem, RString, Result, Role, Trial,
};

use crate::output::Output;
use crate::statistics::{Magnitude, Statistics};

pub struct Facts {
    pub statistics: Statistics,
    types: HashMap<RString, DataType>,
    /// By the set of inputs, the output's name and the piece's offset.
    magnitudes: HashMap<(Inputs, RString, u64), Magnitude>,
    /// The read-write tensors as they are before a launch on one set of inputs.
    before: Option<(Inputs, Vec<(RString, Buffer)>)>,
}

/// The magnitudes of an output on the inputs at hand, and on the first ones.
#[derive(Clone, Copy, Default)]
pub struct Magnitudes {
    pub own: Magnitude,
    pub usual: Magnitude,
}

impl Magnitudes {
    /// The size against which an error near zero is held.
    pub fn typical(&self, inputs: Inputs) -> f64 {
        match Draw::of(inputs) {
            None | Some(Draw::Small | Draw::Tiny | Draw::SmallInPlace) => self.own.typical,
            // Such inputs may lie in a function's tail, where kernels keep their usual absolute error.
            Some(_) => self.own.typical.max(self.usual.typical),
        }
    }
}

impl Facts {
    pub fn new(device: Device) -> Self {
        Self { statistics: Statistics::new(device), types: HashMap::new(), magnitudes: HashMap::new(), before: None }
    }

    pub fn begin(&mut self, problem: &Problem) {
        self.types = problem.outputs().map(|output| (output.name.clone(), output.data_type)).collect();
        self.magnitudes.clear();
        self.before = None;
    }

    /// Copies the tensors that the batch's launches overwrite, if there is room.
    pub fn keep_before(&mut self, trial: &Trial) -> Result<()> {
        let inputs = trial.batch().inputs;
        if self.before.as_ref().is_some_and(|(kept, _)| *kept == inputs) {
            return Ok(());
        }
        self.before = None;
        let overwritten = trial.operands().iter().filter(|operand| operand.role == Role::InOut);
        match overwritten.map(|operand| Ok((operand.name.clone(), self.statistics.copy(operand)?))).collect() {
            Ok(copies) => self.before = Some((inputs, copies)),
            Err(Error { fault: Fault::OutOfMemory, .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// A piece of a solution's output.
    pub fn output(&mut self, inputs: Inputs, part: &Expected) -> Result<(Output, Magnitudes)> {
        self.describe(inputs, &part.got, &part.expected, part.offset)
    }

    /// The output of a noisy run, and the type in which a solution gives it.
    pub fn noisy_output(&mut self, inputs: Inputs, noisy: &Operand, expected: &Operand) -> Result<(Output, DataType)> {
        let data_type = self.types.get(&noisy.name).copied().unwrap_or(noisy.data_type);
        let (output, _) = self.describe(inputs, &Operand { data_type, ..noisy.clone() }, expected, 0)?;
        Ok((output, data_type))
    }

    fn describe(
        &mut self,
        inputs: Inputs,
        got: &Operand,
        expected: &Operand,
        offset: u64,
    ) -> Result<(Output, Magnitudes)> {
        let mut output = Output::new(got, expected);
        let key = |inputs| (inputs, got.name.clone(), offset);
        let own = match self.magnitudes.get(&key(inputs)) {
            Some(&known) => known,
            None => *self.magnitudes.entry(key(inputs)).or_insert(self.statistics.magnitude(&output)?),
        };
        let magnitudes =
            Magnitudes { own, usual: self.magnitudes.get(&key(Inputs::default())).copied().unwrap_or(own) };
        output.typical = magnitudes.typical(inputs);
        let copies = self.before.iter().filter(|(kept, _)| *kept == inputs).flat_map(|(_, copies)| copies);
        if let Some((_, copy)) = copies.into_iter().find(|(name, _)| *name == got.name) {
            output.before = copy.address() + offset * got.data_type.bytes();
        }
        Ok((output, magnitudes))
    }
}
