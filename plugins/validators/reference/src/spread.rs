//! How far rounding noise moves each element of the reference: the largest distance in a number of noisy runs.
//!
//! The runs come in stages. More runs only widen a spread, so a launch that passes at one stage needs no later one. Each
//! stage is kept apart, so that what one solution has needed changes nothing for the next.

use std::collections::HashMap;
use std::rc::Rc;

use kernmark_plugin_api::{Buffer, Draw, Fault, Inputs, NoisyOutput, NoisyReference, RString, Result};

use crate::bias::{self, MeanErrors};
use crate::facts::Facts;
use crate::model::Model;
use crate::statistics::Movements;

/// The number of runs at the end of each stage.
pub const STAGES: [u32; 4] = [1, 3, 8, 32];
/// On a further draw, an element has lost its precision if noise moves it by this share of its size.
pub const LOST: f64 = 0.5;
/// An integer output comes from rounding computed values if noise moves this share of its elements.
const ROUNDED_SHARE: f64 = 0.01;
/// Noise foresees most of those that a kernel rounds the other way. The rest are at most this share of those it moves.
const UNFORESEEN_SHARE: f64 = 0.25;

/// The spreads of all outputs after a stage.
pub struct Stage {
    pub spreads: Vec<Spread>,
    pub is_final: bool,
}

pub struct Spread {
    pub output: RString,
    pub distances: Buffer,
    pub count: u64,
    pub movements: Movements,
    /// Of each run so far, on ordinary draws.
    pub mean_errors: Vec<MeanErrors>,
}

pub struct Spreads {
    reference: Option<NoisyReference>,
    /// `None` where the host can't make the runs.
    stages: HashMap<(Inputs, Model, usize), Option<Rc<Stage>>>,
    /// Whether memory has been too short for a stage of the solution at hand.
    pub lacks_memory: bool,
}

impl Spread {
    /// Whether most elements have moved further than the limit that they were given.
    pub fn is_mostly_lost(&self) -> bool {
        self.movements.lost > self.count / 2
    }

    /// Whether so many wrong integers may each have been rounded the other way, in a step that the reference lacks.
    pub fn may_have_rounded(&self, wrong: u64) -> bool {
        let moved = self.movements.moved as f64;
        moved > ROUNDED_SHARE * self.count as f64 && wrong as f64 <= UNFORESEEN_SHARE * moved
    }
}

impl Stage {
    pub fn of(&self, output: &str) -> Option<&Spread> {
        self.spreads.iter().find(|spread| spread.output == output)
    }

    /// Whether the reference keeps its range and some of its precision on a further draw.
    pub fn is_sound(&self, allows_specials: bool) -> bool {
        let overflows = |movements: &Movements| movements.overflows > 0 || (movements.specials > 0 && !allows_specials);
        !self.spreads.iter().any(|spread| overflows(&spread.movements))
            && !self.spreads.iter().all(Spread::is_mostly_lost)
    }
}

impl Spreads {
    pub fn new(reference: Option<NoisyReference>) -> Self {
        Self { reference, stages: HashMap::new(), lacks_memory: false }
    }

    pub fn clear(&mut self) {
        self.stages.clear();
    }

    /// Memory that was short for one solution may not be for the next.
    pub fn begin_solution(&mut self) {
        self.stages.retain(|_, stage| stage.is_some());
        self.lacks_memory = false;
    }

    /// The stage with this index, or `None` if the reference can't be run with noise.
    pub fn stage(
        &mut self,
        facts: &mut Facts,
        inputs: Inputs,
        model: Model,
        index: usize,
    ) -> Result<Option<Rc<Stage>>> {
        if let Some(known) = self.stages.get(&(inputs, model, index)) {
            return Ok(known.clone());
        }
        let earlier = match index.checked_sub(1) {
            Some(index) => self.stage(facts, inputs, model, index)?,
            None => None,
        };
        let is_short = |made: &Result<_>| made.as_ref().is_err_and(|error| error.fault == Fault::OutOfMemory);
        let mut made = self.run(facts, inputs, model, index, earlier.as_deref());
        if is_short(&made) {
            // The others can be made again, and come out the same.
            self.stages.retain(|_, stage| stage.is_none());
            made = self.run(facts, inputs, model, index, earlier.as_deref());
        }
        self.lacks_memory |= is_short(&made);
        let stage = if is_short(&made) { None } else { made?.map(Rc::new) };
        Ok(self.stages.entry((inputs, model, index)).or_insert(stage).clone())
    }

    fn run(
        &self,
        facts: &mut Facts,
        inputs: Inputs,
        model: Model,
        index: usize,
        earlier: Option<&Stage>,
    ) -> Result<Option<Stage>> {
        let Some(reference) = self.reference.as_ref().filter(|_| index == 0 || earlier.is_some()) else {
            return Ok(None);
        };
        let mut stage = Stage { spreads: Vec::new(), is_final: index + 1 == STAGES.len() };
        let mut number = index.checked_sub(1).map_or(0, |index| STAGES[index]);
        while number < STAGES[index] {
            let runs = reference.run(inputs, &model.noise(inputs, index == 0), number..STAGES[index])?;
            if runs.is_empty() {
                return Ok(None);
            }
            runs.iter().flatten().try_for_each(|output| stage.take_in(facts, inputs, model, output, earlier))?;
            number += runs.len() as u32;
        }
        Ok(Some(stage))
    }
}

impl Stage {
    fn take_in(
        &mut self,
        facts: &mut Facts,
        inputs: Inputs,
        model: Model,
        NoisyOutput { noisy, expected }: &NoisyOutput,
        earlier: Option<&Stage>,
    ) -> Result<()> {
        let is_further = Draw::of(inputs).is_some();
        let (run, data_type) = facts.noisy_output(inputs, noisy, expected)?;
        let model = model.for_output(data_type);
        let mut from = self.of(&noisy.name).map(|spread| spread.distances.address());
        if from.is_none() {
            let earlier = earlier.and_then(|stage| stage.of(&noisy.name));
            from = earlier.map(|spread| spread.distances.address());
            self.spreads.push(Spread {
                output: noisy.name.clone(),
                distances: facts.statistics.device().allocate(noisy.layout.extent() * size_of::<u16>() as u64)?,
                count: run.walk.count,
                movements: earlier.map(|spread| spread.movements).unwrap_or_default(),
                mean_errors: earlier.map(|spread| spread.mean_errors.clone()).unwrap_or_default(),
            });
        }
        let spread = self.spreads.iter_mut().find(|spread| spread.output == noisy.name).expect("it has been added");
        let limit = if is_further { LOST } else { model.gross_error() };
        let to = spread.distances.address();
        let movements = facts.statistics.widen(&run, model.shrink(), limit, from.unwrap_or(0), to)?;
        spread.movements = Movements { overflows: spread.movements.overflows + movements.overflows, ..movements };
        if !is_further && run.walk.count >= bias::MIN_ELEMENTS {
            spread.mean_errors.push(facts.statistics.mean_errors(&run, Some(model.shrink()), data_type)?);
        }
        Ok(())
    }
}
