//! Calls the validator plugins, and gathers their verdicts in a solution's report.
//!
//! A validator gives its verdict through [`TrialHost`]. `engine/verdict.rs` then makes a row's status from the report.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use kernmark_plugin_api::abi::{Outcome, Scene, TD_Opaque, TrialObject, TrialV1, ValidatorObject};
use kernmark_plugin_api::{
    Access, Batch, Contents, Counts, Event, Expected, Level, Operand, Problem, RSome, RStr, RVec, Run, Solution,
    Status, Step, Tensor, Value, Verdict,
};

use super::machine::Machine;
use super::protocol::{Settings, SolutionReport, merge_verdict};
use super::reference::Reference;
use super::status::Activity;
use super::tensors::Tensors;
use crate::error::{At, Error, Fault, Result};
use crate::plugins::{Chain, ConfiguredPlugin, Note, Notes, POLICY, Registry, Services, Subject, Subscription};

/// The longest tensor that is sent to the reporters.
const MAX_SHOWN_ELEMENTS: u64 = 65_536;

pub struct ValidatorChain {
    registry: &'static Registry,
    machine: Rc<Machine>,
    services: Services,
    /// The validators of all problems, and then those that rules on solutions have needed so far.
    validators: Vec<Validator>,
    /// The indices of the current solution's validators, or else the current problem's. Between problems, all are
    /// active.
    active: Vec<usize>,
    /// The indices of the validators that have been told of the current problem.
    in_problem: Vec<usize>,
    solution_rules: Option<Chain>,
    /// The validators of each of the problem's solutions, by its name, if there are rules on solutions.
    of_solutions: HashMap<String, Vec<usize>>,
    /// The current pass, which a validator that is created late has to be told of.
    pub run: Run,
}

struct Validator {
    config: ConfiguredPlugin,
    plugin: ValidatorObject,
    subscription: Subscription,
}

impl ValidatorChain {
    pub fn new(
        registry: &'static Registry,
        machine: &Rc<Machine>,
        settings: &Settings,
        services: &Services,
    ) -> Result<Self> {
        let mut chain = Self {
            registry,
            machine: machine.clone(),
            services: services.clone(),
            validators: Vec::new(),
            active: Vec::new(),
            in_problem: Vec::new(),
            solution_rules: settings.solution_rules.clone().map(|steps| Chain::of_steps(registry, steps)),
            of_solutions: HashMap::new(),
            run: Run::default(),
        };
        for config in &settings.validators {
            chain.create(config.clone())?;
        }
        chain.select_all();
        Ok(chain)
    }

    fn create(&mut self, config: ConfiguredPlugin) -> Result<usize> {
        let index = self.validators.len();
        let services = Services { subscription: Subscription::default(), ..self.services.clone() };
        let plugin = self.machine.during(Activity::Validator(index), || self.registry.create(&config, &services))?;
        self.validators.push(Validator { config, plugin, subscription: services.subscription });
        Ok(index)
    }

    /// Makes a new problem's validators the active ones.
    pub fn select(&mut self, indices: Vec<usize>) {
        self.of_solutions.clear();
        self.in_problem.clone_from(&indices);
        self.active = indices;
    }

    /// Makes a solution's own validators the active ones.
    pub fn select_for(&mut self, problem: &Problem, solution: &Solution) -> Result<()> {
        let Some(chain) = &self.solution_rules else { return Ok(()) };
        if !self.of_solutions.contains_key(solution.name.as_str()) {
            let configs = chain.validators(Subject::new(problem, self.machine.backend.info()).with(solution))?;
            let indices =
                configs.into_iter().map(|config| self.join_problem(config, problem)).collect::<Result<_>>()?;
            self.of_solutions.insert(solution.name.to_string(), indices);
        }
        self.active.clone_from(&self.of_solutions[solution.name.as_str()]);
        Ok(())
    }

    /// Forgets which validators a solution has, so that another may have its name.
    pub fn forget(&mut self, solution: &Solution) {
        self.of_solutions.remove(solution.name.as_str());
    }

    /// Finds or creates a validator, sends it the events that it has missed, and returns its index.
    fn join_problem(&mut self, config: ConfiguredPlugin, problem: &Problem) -> Result<usize> {
        let index = if let Some(index) = self.validators.iter().position(|known| known.config == config) {
            index
        } else {
            let index = self.create(config)?;
            let run = self.run.clone();
            self.call(index, |validator| validator.event(Event::PreBenchmarkRun(&run)))?;
            index
        };
        if !self.in_problem.contains(&index) {
            self.call(index, |validator| validator.event(Event::PreProblem(problem)))?;
            self.in_problem.push(index);
        }
        Ok(index)
    }

    /// Makes all validators that have been told of the current problem active.
    pub fn select_all_in_problem(&mut self) {
        self.active.clone_from(&self.in_problem);
    }

    pub fn select_all(&mut self) {
        self.active = (0..self.validators.len()).collect();
    }

    /// Records the policy under which a solution has been checked, and fails the solution if a required validator has
    /// abstained. Otherwise an input could get round that validator by leaving it nothing to check.
    pub fn apply_policy(&self, report: &mut SolutionReport) {
        let configs: Vec<_> = self.active.iter().map(|&index| &self.validators[index].config).collect();
        let policies: Vec<_> = configs.iter().filter_map(|config| config.policy.as_deref()).collect();
        if !policies.is_empty() {
            report.values.set(POLICY, policies.join("\n"));
        }
        // Nothing wins under `--once`, which the policy must have allowed.
        if !report.can_win() || self.run.values.flag("once") {
            return;
        }
        for ConfiguredPlugin { name, required_by, .. } in configs {
            let Some(origin) = required_by else { continue };
            let has_abstained = |verdict: &&mut Verdict| {
                verdict.validator == *name && verdict.status == Status::Unchecked && !verdict.reason.is_empty()
            };
            if let Some(verdict) = report.verdicts.iter_mut().find(has_abstained) {
                verdict.status = Status::Failed;
                verdict.reason = format!("{origin} requires `{name}`, which can't judge it: {}", verdict.reason).into();
            }
        }
    }

    /// Whether no validator is active.
    pub fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    /// The verdicts with which a solution starts: `Unchecked` from each validator.
    pub fn initial_verdicts(&self) -> Vec<Verdict> {
        self.active.iter().map(|&index| self.verdict(index, Status::Unchecked, "")).collect()
    }

    /// Sends an event to every active validator, even if one of them returns an error.
    pub fn send_event(&mut self, event: Event, report: &mut SolutionReport) {
        let mut order = self.active.clone();
        if event.is_reversed() {
            order.reverse();
        }
        for index in order {
            if let Err(error) = self.call(index, |validator| validator.event(event)) {
                self.record_error(index, &error, report);
            }
        }
    }

    /// Lets the validators skip a solution before it is launched. The first refusal counts.
    pub fn ask_for_refusal(&mut self, problem: &Problem, solution: &Solution, report: &mut SolutionReport) {
        for index in self.active.clone() {
            match self.call(index, |validator| validator.refusal(problem, solution)) {
                Ok(RSome(reason)) => {
                    merge_verdict(&mut report.verdicts, self.verdict(index, Status::Skipped, &reason));
                    return;
                }
                Ok(_) => {}
                Err(error) => self.record_error(index, &error, report),
            }
        }
    }

    /// Returns the batch of the first validator that asks for another.
    pub fn next_batch(&mut self, report: &mut SolutionReport) -> Option<Batch> {
        for index in self.active.clone() {
            match self.call(index, |validator| validator.needs_more_runs_in_solution()) {
                Ok(RSome(batch)) => return Some(batch),
                Ok(_) => {}
                Err(error) => self.record_error(index, &error, report),
            }
        }
        None
    }

    /// Raises a batch's counts to the most that any validator asks for.
    pub fn raise_counts(&mut self, batch: Batch, mut counts: Counts, report: &mut SolutionReport) -> Counts {
        let is_timed = counts.syncs > 0;
        for index in self.subscribed_to(batch) {
            match self.call(index, |validator| validator.counts(batch, is_timed)) {
                Ok(wanted) => counts = counts.max(wanted),
                Err(error) => self.record_error(index, &error, report),
            }
        }
        counts
    }

    /// Shows the validators one step of a batch. An error is the reference's, and ends the problem.
    pub fn step(
        &mut self,
        step: Step,
        scene: Scene,
        tensors: &Tensors,
        reference: &RefCell<Reference>,
        report: &mut SolutionReport,
    ) -> Result<()> {
        for index in self.subscribed_to(scene.batch) {
            let Validator { config, plugin, .. } = &mut self.validators[index];
            let mut host = TrialHost {
                validator: &config.name,
                machine: &self.machine,
                notes: &self.services.notes,
                scene,
                tensors,
                reference,
                report,
                reference_error: None,
            };
            let result = self.machine.during(Activity::Validator(index), || {
                plugin.step(step, scene, TrialObject::from_ptr(&mut host, TD_Opaque)).into_result()
            });
            if let Some(error) = host.reference_error {
                return Err(error);
            }
            if let Err(error) = result.at(&*config) {
                self.record_error(index, &error, report);
            }
        }
        Ok(())
    }

    /// Whether every active validator takes part in every batch.
    pub fn are_all_subscribed(&self) -> bool {
        self.active.iter().all(|&index| self.validators[index].subscription.is_made())
    }

    /// The indices of the validators that take part in a batch.
    fn subscribed_to(&self, batch: Batch) -> Vec<usize> {
        self.active.iter().copied().filter(|&index| self.validators[index].subscription.covers(batch.inputs)).collect()
    }

    fn call<T>(&mut self, index: usize, method: impl FnOnce(&mut ValidatorObject) -> Outcome<T>) -> Result<T> {
        let Validator { config, plugin, .. } = &mut self.validators[index];
        self.machine.during(Activity::Validator(index), || method(plugin).into_result()).at(&*config)
    }

    /// Records a validator's own error. Such an error never lets a solution pass.
    fn record_error(&self, index: usize, error: &Error, report: &mut SolutionReport) {
        if error.fault == Fault::OutOfMemory {
            report.stop.get_or_insert((Status::Skipped, error.to_string()));
            report.machine_fault = true;
        } else {
            merge_verdict(&mut report.verdicts, self.verdict(index, Status::Failed, &error.message));
            report.plugin_fault = true;
        }
    }

    fn verdict(&self, index: usize, status: Status, reason: &str) -> Verdict {
        Verdict { validator: self.validators[index].config.name.as_str().into(), status, reason: reason.into() }
    }
}

/// The host's side of the `Trial` that one validator gets in one step.
struct TrialHost<'a> {
    validator: &'a str,
    machine: &'a Machine,
    notes: &'a Notes,
    scene: Scene<'a>,
    tensors: &'a Tensors,
    reference: &'a RefCell<Reference>,
    report: &'a mut SolutionReport,
    /// Set if the reference has turned out to be broken, whatever the validator makes of that.
    reference_error: Option<Error>,
}

impl TrialHost<'_> {
    fn keep_reference_error<T>(&mut self, result: Result<T>) -> Outcome<T> {
        if let Err(error) = &result
            && error.fault == Fault::Input
        {
            self.reference_error = Some(error.clone());
        }
        result.into()
    }

    /// Copies an operand from the device, as a tensor that holds its data.
    fn download(&self, operand: &Operand) -> Result<Tensor> {
        let bytes = self.machine.read_span(operand.span())?;
        let access = self.scene.problem.tensor(&operand.name).map_or(Access::ReadWrite, |tensor| tensor.access);
        let mut tensor = Tensor::new(&operand.name, operand.data_type, operand.layout.clone(), access);
        tensor.contents = Contents::Data(bytes.into());
        Ok(tensor)
    }
}

impl TrialV1 for TrialHost<'_> {
    fn judge(&mut self, status: Status, reason: RStr<'_>) {
        let verdict = Verdict { validator: self.validator.into(), status, reason: reason.into() };
        merge_verdict(&mut self.report.verdicts, verdict);
    }

    fn report(&mut self, key: RStr<'_>, value: Value) {
        self.report.values.set(&key, value);
        self.report.validator_keys.insert(key.into());
    }

    fn show(&mut self, level: Level, operand: &Operand) -> Outcome<()> {
        if operand.layout.extent() <= MAX_SHOWN_ELEMENTS {
            match self.download(operand) {
                Ok(tensor) => self.notes.push(Note::Tensor(level, tensor.into())),
                Err(error) => return Err(error).into(),
            }
        }
        Ok(()).into()
    }

    fn reference_pieces(&mut self) -> Outcome<u64> {
        let pieces = self.reference.borrow_mut().piece_count();
        self.keep_reference_error(pieces)
    }

    fn reference(&mut self, piece: u64) -> Outcome<RVec<Expected>> {
        let expected = self.reference.borrow_mut().piece(piece, self.scene.batch.inputs, self.tensors);
        self.keep_reference_error(expected.map(RVec::from))
    }
}
