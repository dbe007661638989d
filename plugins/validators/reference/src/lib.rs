//! The `reference` validator: every element of every output against the reference, on several draws of inputs.

mod bias;
mod bound;
mod compare;
mod degeneracy;
mod dump;
mod facts;
mod judge;
mod map;
mod model;
mod options;
mod output;
mod reason;
mod rule;
mod spread;
mod statistics;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use kernmark_inspect::is_timed;
use kernmark_plugin_api::{
    About, Batch, Draw, Event, Inputs, Log, Plugin, Problem, Result, Role, Setup, Solution, Step, Trial, Validator,
    export,
};

use bound::{Arithmetic, SPARSE};
use compare::Outcome;
use degeneracy::Evidence;
use dump::Dump;
use judge::Judge;
use options::{Options, Which};
use reason::Failure;
use rule::Rule;

export!(validator: Reference);

struct Reference {
    judge: Judge,
    options: Options,
    dump: Dump,
    /// The largest error so far of each of the problem's solutions, whose timed batches may take turns.
    errors: HashMap<String, f64>,
    checks: Checks,
    /// Of the batch at hand.
    launches: u64,
    /// Whether the run gives each solution one launch, so that no verdict may wait for another.
    once: bool,
    log: Log,
    /// Whether the user has been told that memory is short for this problem.
    has_warned: bool,
}

/// How far the checks of a solution have come.
#[derive(Default)]
struct Checks {
    /// Whether the host still asks for more runs. It doesn't in the race, or in the winner's checks.
    are_open: bool,
    /// The sets of inputs that are still to be asked for. `None` before the first launch.
    planned: Option<Vec<Inputs>>,
    evidence: Evidence,
    /// The further draws on which the solution has been judged.
    draws: HashSet<Inputs>,
    /// The sets of inputs whose tensors the user has been given.
    presented: HashSet<Inputs>,
    /// Failures that wait for batches on sparse or summable inputs to name their fault.
    unnamed: Option<Verdict>,
    failed: bool,
}

/// The wrong outputs of one launch.
struct Verdict {
    failures: Vec<Failure>,
    dumped_to: Option<PathBuf>,
}

impl Plugin for Reference {
    fn about() -> About {
        let summary = "Compares every element of the outputs with the reference";
        Options::declare(About::new("reference", env!("CARGO_PKG_VERSION"), summary))
    }

    fn new(setup: &Setup) -> Result<Self> {
        setup.subscribe_to_further_draws();
        let options = Options::read(&setup.options)?;
        Ok(Self {
            judge: Judge::new(setup, options)?,
            options,
            dump: Dump::new(setup)?,
            errors: HashMap::new(),
            checks: Checks::default(),
            launches: 0,
            once: false,
            log: setup.log()?,
            has_warned: false,
        })
    }
}

impl Validator for Reference {
    fn refusal(&mut self, problem: &Problem, solution: &Solution) -> Option<String> {
        let reduced = bound::reduced_precision(problem, solution).filter(|_| !self.options.reduced_precision)?;
        Some(format!("it {reduced}, below the problem's precision, and `reduced_precision` is false"))
    }

    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) => self.once = run.values.flag("once"),
            Event::PreProblem(problem) => {
                self.judge.begin_problem(problem);
                self.errors.clear();
                self.has_warned = false;
            }
            Event::PreSolution(_) => {
                self.judge.begin_solution();
                self.checks = Checks { are_open: true, ..Checks::default() };
            }
            Event::PostSolution(_) => self.checks = Checks::default(),
            _ => {}
        }
        Ok(())
    }

    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()> {
        // What runs untimed after a failure is another validator's search for the cause.
        if self.checks.failed && self.checks.are_open && !is_timed(trial) {
            return Ok(());
        }
        match step {
            Step::PreBatch => {
                self.launches = 0;
                self.judge.begin_batch(trial)?;
            }
            Step::PreWarmup | Step::PreEnqueues => {
                if self.launches == 0 && self.options.dump != Which::None {
                    self.dump.keep_inputs(trial)?;
                }
                self.launches += 1;
            }
            Step::PostWarmup => self.judge(trial)?,
            Step::ValidateEnqueues if !is_applied_repeatedly(trial) => self.judge(trial)?,
            _ => {}
        }
        Ok(())
    }

    fn needs_more_runs_in_solution(&mut self) -> Option<Batch> {
        let inputs = self.checks.planned.as_mut()?.pop().filter(|_| !self.checks.failed)?;
        Some(Batch { inputs, ..Batch::default() })
    }
}

impl Reference {
    fn judge(&mut self, trial: &mut Trial) -> Result<()> {
        if self.checks.unnamed.is_some() {
            return self.name_faults(trial);
        }
        let Some(outcomes) = self.judge.outcomes(trial)? else {
            return self.vouch(trial, &[]);
        };
        self.report(trial, &outcomes);
        let is_wrong = outcomes.iter().any(Outcome::is_wrong);
        let dumped_to = self.present(trial, is_wrong)?;
        if !is_wrong {
            return self.vouch(trial, &outcomes);
        }
        for Outcome { output, map, .. } in &outcomes {
            map.iter().for_each(|map| map.report(&output.name, trial));
        }
        let mut verdict = Verdict { failures: self.failures(trial, &outcomes), dumped_to };
        if let Some(precision) = self.judge.explaining_precision(trial, &outcomes)? {
            verdict.failures.iter_mut().for_each(|failure| failure.explain_by_precision(precision));
        }
        let may_wait = self.checks.are_open && !self.once && !is_timed(trial) && self.checks.planned.is_none();
        if may_wait && verdict.failures.iter().all(Failure::needs_sparse_inputs) {
            self.checks.planned = Some(vec![Inputs::SmallIntegers, SPARSE]);
            self.checks.unnamed = Some(verdict);
        } else {
            self.fail(trial, &verdict);
        }
        Ok(())
    }

    fn report(&mut self, trial: &mut Trial, outcomes: &[Outcome]) {
        let rules: BTreeSet<_> = outcomes.iter().filter_map(|outcome| outcome.rule).collect();
        if !rules.is_empty() && trial.batch().inputs == Inputs::default() {
            trial.report("rule", rules.iter().map(|rule| rule.name()).collect::<Vec<_>>().join("+"));
        }
        let largest = self.errors.entry(trial.solution().name.to_string()).or_default();
        *largest = outcomes.iter().map(|outcome| outcome.tally.error).fold(*largest, f64::max);
        // A wrong element is infinitely far beyond a bound of 0, and NaN is at no distance.
        let is_telling = largest.is_finite() && (*largest > 1.0 || !outcomes.iter().any(Outcome::is_wrong));
        if is_telling && !rules.is_empty() {
            trial.report("error", *largest);
        }
    }

    /// Dumps and shows the tensors, if the options ask for them.
    fn present(&mut self, trial: &mut Trial, is_wrong: bool) -> Result<Option<PathBuf>> {
        let is_new = self.checks.presented.insert(trial.batch().inputs);
        let wants = |which| if is_wrong { which != Which::None } else { which == Which::All && is_new };
        if wants(self.options.show) {
            dump::show(trial)?;
        }
        wants(self.options.dump).then(|| self.dump.write(trial)).transpose()
    }

    /// Takes in a launch that was right. A pass can't be taken back, so it waits for the last of the planned batches.
    fn vouch(&mut self, trial: &mut Trial, outcomes: &[Outcome]) -> Result<()> {
        if is_timed(trial) || !self.checks.are_open {
            return Ok(());
        }
        self.checks.evidence.add(outcomes);
        let inputs = trial.batch().inputs;
        self.checks.draws.extend((Draw::of(inputs).is_some() && !outcomes.is_empty()).then_some(inputs));
        if self.checks.planned.is_none() {
            let draws = self.judge.draws(trial, self.once)?.into_iter().rev().map(Draw::inputs);
            self.checks.planned = Some(draws.chain(further_inputs(trial, outcomes, &self.options)).collect());
        }
        if self.checks.planned.as_ref().is_some_and(|planned| !planned.is_empty()) {
            if self.once {
                trial.abstain(
                    "its one launch is right, but it also needs checks on other inputs, which --once leaves out",
                );
            }
            return Ok(());
        }
        if self.judge.lacks_memory() && !std::mem::replace(&mut self.has_warned, true) {
            let name = &trial.solution().name;
            let warning = format!(
                "memory is short, so {name} is checked on fewer draws or by a coarser rule; check it at a smaller size too"
            );
            self.log.warn(warning);
        }
        let is_stated = |outcome: &Outcome| outcome.rule == Some(Rule::Stated);
        let should_vary = !self.checks.draws.is_empty() && !self.checks.evidence.outcomes().iter().all(is_stated);
        match self.checks.evidence.doubt(should_vary) {
            Some(doubt) => trial.abstain(doubt),
            None => trial.pass(),
        }
        if !self.checks.draws.is_empty() {
            trial.report("further_draws", self.checks.draws.len() as u64);
        }
        Ok(())
    }

    fn failures(&self, trial: &Trial, outcomes: &[Outcome]) -> Vec<Failure> {
        let wrong = outcomes.iter().filter(|outcome| outcome.is_wrong());
        wrong.map(|outcome| Failure::new(outcome.clone(), trial, &self.options)).collect()
    }

    /// Fails a solution that was found wrong earlier, with what other inputs say of the cause.
    fn name_faults(&mut self, trial: &mut Trial) -> Result<()> {
        let is_sparse = trial.batch().inputs == SPARSE;
        let is_telling = is_sparse || trial.batch().inputs == Inputs::SmallIntegers || is_timed(trial);
        let Some(mut verdict) = self.checks.unnamed.take_if(|_| is_telling) else { return Ok(()) };
        let outcomes = self.judge.outcomes(trial)?.unwrap_or_default();
        for clue in self.failures(trial, &outcomes) {
            if let Some(failure) = verdict.failures.iter_mut().find(|failure| failure.output() == clue.output()) {
                failure.explain_by(clue);
            }
        }
        // The few terms that sparse inputs leave may all miss the fault.
        if is_sparse && verdict.failures.iter().all(Failure::needs_sparse_inputs) {
            self.checks.unnamed = Some(verdict);
        } else {
            self.fail(trial, &verdict);
        }
        Ok(())
    }

    fn fail(&mut self, trial: &mut Trial, verdict: &Verdict) {
        let dumped = verdict.dumped_to.iter().map(|folder| format!("the tensors are in {}", folder.display()));
        trial.fail(verdict.failures.iter().map(Failure::reason).chain(dumped).collect::<Vec<_>>().join("\n"));
        self.checks.failed = true;
    }
}

/// The sets of inputs that any output needs beyond the first, last to be run first.
fn further_inputs(trial: &Trial, outcomes: &[Outcome], options: &Options) -> Vec<Inputs> {
    let judged = outcomes.iter().filter(|outcome| outcome.rule.is_some() && outcome.output.layout.count() > 0);
    let needs = |outcome: &Outcome| Arithmetic::of(trial.problem(), trial.solution(), &outcome.output, options);
    let wanted: Vec<_> = judged.flat_map(|outcome| needs(outcome).further_inputs()).collect();
    [Inputs::SmallIntegers, SPARSE].into_iter().filter(|inputs| wanted.contains(inputs)).collect()
}

/// Whether the launches of a sample each work on the last one's result, which the reference doesn't follow.
fn is_applied_repeatedly(trial: &Trial) -> bool {
    trial.counts().enqueues > 1 && trial.operands().iter().any(|operand| operand.role == Role::InOut)
}
