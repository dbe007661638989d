//! The validators' half of the chain.

use kernmark_plugin_api::abi::{Outcome, Scene, TD_Opaque, TrialObject, TrialV1, ValidatorObject};
use kernmark_plugin_api::{
    Access, Batch, Contents, Counts, Event, Expected, Level, Operand, Problem, RStr, RVec, Solution, Status, Step,
    Tensor, Value, Verdict,
};
use std::cell::RefCell;
use std::rc::Rc;

use super::machine::Machine;
use super::protocol::{SolutionReport, merge_verdict};
use super::reference::Reference;
use super::status::Activity;
use super::tensors::Tensors;
use crate::error::{At, Error, Fault, Result};
use crate::plugins::{ConfiguredPlugin, Note, Notes, Registry, Services, Subscription};

/// The longest tensor that is sent to the reporters.
const MAX_SHOWN_ELEMENTS: u64 = 65_536;

pub struct ValidatorChain {
    machine: Rc<Machine>,
    notes: Notes,
    validators: Vec<Validator>,
    /// The indices of those that take part at present.
    sitting: Vec<usize>,
}

struct Validator {
    link: ConfiguredPlugin,
    plugin: ValidatorObject,
    subscription: Subscription,
}

impl ValidatorChain {
    pub fn new(
        registry: &Registry,
        machine: &Rc<Machine>,
        links: &[ConfiguredPlugin],
        services: &Services,
    ) -> Result<Self> {
        let create = |(index, link): (usize, &ConfiguredPlugin)| {
            let services = Services { subscription: Subscription::default(), ..services.clone() };
            let plugin = machine.during(Activity::Validator(index), || registry.create(link, &services))?;
            Ok(Validator { link: link.clone(), plugin, subscription: services.subscription })
        };
        let validators = links.iter().enumerate().map(create).collect::<Result<_>>()?;
        Ok(Self {
            machine: machine.clone(),
            notes: services.notes.clone(),
            validators,
            sitting: (0..links.len()).collect(),
        })
    }

    /// Seats a problem's validators, or all of them for the events of a run.
    pub fn seat(&mut self, indices: Option<Vec<usize>>) {
        self.sitting = indices.unwrap_or_else(|| (0..self.validators.len()).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.sitting.is_empty()
    }

    /// Where a solution starts: nobody vouches, and nobody objects.
    pub fn blank_verdicts(&self) -> Vec<Verdict> {
        let name = |&index: &usize| self.validators[index].link.name.as_str().into();
        self.sitting
            .iter()
            .map(|index| Verdict { validator: name(index), status: Status::Unchecked, reason: "".into() })
            .collect()
    }

    fn call<T>(&mut self, index: usize, call: impl FnOnce(&str, &mut ValidatorObject) -> Outcome<T>) -> Result<T> {
        let Validator { link, plugin, .. } = &mut self.validators[index];
        self.machine.during(Activity::Validator(index), || call(&link.name, plugin).into_result()).at(&*link)
    }

    /// An error that is a validator's own never lets a solution pass.
    fn charge(&self, index: usize, error: &Error, report: &mut SolutionReport) {
        if error.fault == Fault::OutOfMemory {
            report.stop.get_or_insert((Status::Skipped, error.to_string()));
            report.machine_fault = true;
            return;
        }
        let validator = self.validators[index].link.name.as_str().into();
        merge_verdict(
            &mut report.verdicts,
            Verdict { validator, status: Status::Failed, reason: error.message.clone() },
        );
        report.plugin_fault = true;
    }

    /// The indices of the validators that take part in a batch.
    fn attending(&self, batch: Batch) -> Vec<usize> {
        self.sitting.iter().copied().filter(|&index| self.validators[index].subscription.covers(batch.inputs)).collect()
    }

    /// Asks one validator after another, until one has an answer.
    fn ask<T>(
        &mut self,
        indices: Vec<usize>,
        report: &mut SolutionReport,
        mut question: impl FnMut(&str, &mut ValidatorObject) -> Outcome<Option<T>>,
    ) -> Option<T> {
        for index in indices {
            match self.call(index, &mut question) {
                Ok(None) => {}
                Ok(answer) => return answer,
                Err(error) => self.charge(index, &error, report),
            }
        }
        None
    }

    /// Tells all of them, whatever any one of them makes of it.
    pub fn tell(&mut self, event: Event, report: &mut SolutionReport) {
        let mut order = self.sitting.clone();
        if event.is_reversed() {
            order.reverse();
        }
        for index in order {
            if let Err(error) = self.call(index, |_, validator| validator.event(event)) {
                self.charge(index, &error, report);
            }
        }
    }

    pub fn refusal(&mut self, problem: &Problem, solution: &Solution, report: &mut SolutionReport) {
        let refusal = self.ask(self.sitting.clone(), report, |name, validator| {
            let verdict = |reason| Verdict { validator: name.into(), status: Status::Skipped, reason };
            validator.refusal(problem, solution).map(|reason| reason.into_option().map(verdict))
        });
        refusal.into_iter().for_each(|verdict| merge_verdict(&mut report.verdicts, verdict));
    }

    pub fn next_batch(&mut self, report: &mut SolutionReport) -> Option<Batch> {
        self.ask(self.sitting.clone(), report, |_, validator| validator.needs_more_runs_in_solution().map(Option::from))
    }

    pub fn counts(&mut self, batch: Batch, mut counts: Counts, report: &mut SolutionReport) -> Counts {
        let timed = counts.syncs > 0;
        self.ask::<()>(self.attending(batch), report, |_, validator| {
            validator.counts(batch, timed).map(|wanted| {
                counts = counts.max(wanted);
                None
            })
        });
        counts
    }

    /// An error here is the reference's, and ends the problem.
    pub fn step(
        &mut self,
        step: Step,
        scene: Scene,
        tensors: &Tensors,
        reference: &RefCell<Reference>,
        report: &mut SolutionReport,
    ) -> Result<()> {
        for index in self.attending(scene.batch) {
            let (machine, notes) = (self.machine.clone(), self.notes.clone());
            let mut broken_reference = None;
            let result = self.call(index, |validator, plugin| {
                let broken_reference = &mut broken_reference;
                let mut desk = TrialHost {
                    validator,
                    machine: &machine,
                    notes: &notes,
                    scene,
                    tensors,
                    reference,
                    report,
                    broken_reference,
                };
                plugin.step(step, scene, TrialObject::from_ptr(&mut desk, TD_Opaque))
            });
            match (broken_reference, result) {
                (Some(error), _) => return Err(error),
                (None, Err(error)) => self.charge(index, &error, report),
                (None, Ok(())) => {}
            }
        }
        Ok(())
    }
}

/// The host's side of one validator's `Trial`.
struct TrialHost<'a> {
    validator: &'a str,
    machine: &'a Machine,
    notes: &'a Notes,
    scene: Scene<'a>,
    tensors: &'a Tensors,
    reference: &'a RefCell<Reference>,
    report: &'a mut SolutionReport,
    broken_reference: &'a mut Option<Error>,
}

impl TrialHost<'_> {
    fn of_reference<T>(&mut self, result: Result<T>) -> Outcome<T> {
        if let Err(error @ Error { fault: Fault::Input, .. }) = &result {
            *self.broken_reference = Some(error.clone());
        }
        result.into()
    }
}

impl TrialV1 for TrialHost<'_> {
    fn judge(&mut self, status: Status, reason: RStr<'_>) {
        merge_verdict(
            &mut self.report.verdicts,
            Verdict { validator: self.validator.into(), status, reason: reason.into() },
        );
    }

    fn report(&mut self, key: RStr<'_>, value: Value) {
        self.report.values.set(&key, value);
    }

    fn show(&mut self, level: Level, operand: &Operand) -> Outcome<()> {
        if operand.layout.extent() > MAX_SHOWN_ELEMENTS {
            return Ok(()).into();
        }
        let mut bytes = vec![0; operand.span().bytes as usize];
        let read = self.machine.read(operand.address, &mut bytes);
        let access = self.scene.problem.tensor(&operand.name).map_or(Access::ReadWrite, |tensor| tensor.access);
        let tensor = Tensor::new(&operand.name, operand.data_type, operand.layout.clone(), access);
        read.map(|()| {
            self.notes.push(Note::Tensor(level, Tensor { contents: Contents::Data(bytes.into()), ..tensor }.into()))
        })
        .into()
    }

    fn reference_pieces(&mut self) -> Outcome<u64> {
        let pieces = self.reference.borrow_mut().pieces();
        self.of_reference(pieces)
    }

    fn reference(&mut self, piece: u64) -> Outcome<RVec<Expected>> {
        let expected = self.reference.borrow_mut().piece(piece, self.scene.batch.inputs, self.tensors);
        self.of_reference(expected.map(RVec::from))
    }
}
