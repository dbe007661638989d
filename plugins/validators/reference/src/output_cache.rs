//! Caches what is known of a problem's outputs for all solutions: how large they are, which elements are defined, and
//! what they held before a launch.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use kernmark_inspect::in_place_operands;
use kernmark_plugin_api::{
    Buffer, DataType, Device, Draw, Error, Expected, Fault, Harness, Inputs, Operand, Problem, RString, Result,
    Solution, Trial,
};

use crate::output::{Defined, Output};
use crate::statistics::{Magnitude, Statistics};

pub struct OutputCache {
    pub statistics: Statistics,
    /// The type of each output, by its name.
    types: HashMap<RString, DataType>,
    /// The outputs whose indices may break ties either way.
    pub with_ties: HashSet<RString>,
    harness: Option<Harness>,
    magnitudes: HashMap<PieceKey, Magnitude>,
    defined: HashMap<PieceKey, Defined>,
    before: Option<InitialContents>,
    /// A hash of the current solution's tunables that change the output. Each such set has a reference of its own.
    pub reference: u64,
}

/// One piece of an output, on one set of inputs.
#[derive(PartialEq, Eq, Hash)]
struct PieceKey {
    reference: u64,
    inputs: Inputs,
    output: RString,
    offset: u64,
}

/// Copies of the read-write tensors, as they are before a launch on one set of inputs.
struct InitialContents {
    inputs: Inputs,
    copies: HashMap<RString, Buffer>,
}

/// How large an output is.
#[derive(Clone, Copy, Default)]
pub struct Magnitudes {
    /// On the current inputs.
    pub own: Magnitude,
    /// On the first draw of inputs.
    pub usual: Magnitude,
}

impl Magnitudes {
    /// The size with which the error of an element near zero is compared.
    pub fn typical(&self, inputs: Inputs) -> f64 {
        match Draw::of(inputs) {
            None | Some(Draw::Small | Draw::Tiny | Draw::SmallInPlace) => self.own.typical,
            // Such inputs may lie in a function's tail, where kernels keep their usual absolute error.
            Some(_) => self.own.typical.max(self.usual.typical),
        }
    }
}

impl OutputCache {
    pub fn new(device: Device, harness: Option<Harness>) -> Self {
        Self {
            statistics: Statistics::new(device),
            types: HashMap::new(),
            with_ties: HashSet::new(),
            harness,
            magnitudes: HashMap::new(),
            defined: HashMap::new(),
            before: None,
            reference: 0,
        }
    }

    pub fn begin_problem(&mut self, problem: &Problem) {
        self.types = problem.outputs().map(|output| (output.name.clone(), output.data_type)).collect();
        self.with_ties = self.types.keys().filter(|name| problem.ties(name).is_some()).cloned().collect();
        self.magnitudes.clear();
        self.defined.clear();
        self.before = None;
    }

    pub fn select_reference(&mut self, solution: &Solution) {
        let mut hasher = DefaultHasher::new();
        for (name, value) in solution.output_tunables().iter() {
            (name, value.to_string()).hash(&mut hasher);
        }
        self.reference = hasher.finish();
    }

    /// Copies the tensors that the batch's launches overwrite, if there is room.
    pub fn keep_before(&mut self, trial: &Trial) -> Result<()> {
        let inputs = trial.batch().inputs;
        if self.before.as_ref().is_some_and(|before| before.inputs == inputs) {
            return Ok(());
        }
        self.before = None;
        let mut copies = HashMap::new();
        for operand in in_place_operands(trial) {
            let copy = match self.statistics.copy(operand) {
                Err(Error { fault: Fault::OutOfMemory, .. }) => return Ok(()),
                copy => copy?,
            };
            copies.insert(operand.name.clone(), copy);
        }
        self.before = Some(InitialContents { inputs, copies });
        Ok(())
    }

    /// Describes a piece of a solution's output.
    pub fn output(&mut self, inputs: Inputs, part: &Expected) -> Result<(Output, Magnitudes)> {
        self.describe(inputs, &part.got, &part.expected, part.offset)
    }

    /// Describes the output of a noisy run. Also returns the type in which a solution writes that output.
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
        let reference = self.reference;
        let key = |inputs| PieceKey { reference, inputs, output: got.name.clone(), offset };
        if let Some(mask) = self.harness.as_ref().and_then(|harness| harness.mask(inputs, &got.name)) {
            let defined = match self.defined.get(&key(inputs)) {
                Some(&known) => known,
                None => *self.defined.entry(key(inputs)).or_insert(Defined::of_mask(self.statistics.device(), &mask)?),
            };
            // The host may have computed the mask again, in another place.
            output.defined = defined;
            output.defined.mask = mask.address;
        }
        let own = match self.magnitudes.get(&key(inputs)) {
            Some(&known) => known,
            None => *self.magnitudes.entry(key(inputs)).or_insert(self.statistics.magnitude(&output)?),
        };
        let usual = self.magnitudes.get(&key(Inputs::default())).copied().unwrap_or(own);
        let magnitudes = Magnitudes { own, usual };
        output.typical = magnitudes.typical(inputs);
        if let Some(before) = &self.before
            && before.inputs == inputs
            && let Some(copy) = before.copies.get(&got.name)
        {
            output.before = copy.address() + offset * got.data_type.bytes();
        }
        Ok((output, magnitudes))
    }
}
