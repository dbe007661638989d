//! The `reference` validator: compares every element of every output with the reference, on several draws of inputs.
//!
//! This file decides which batches to request, and gives the verdict. `checker` checks one launch: `rule` chooses each
//! output's bound, from `bound` (derived) or `spread` (noisy runs of the reference), and `compare` and `bias` apply it.
//! The kernel in `compare.cu` is what compares each element with its bound. `failure` explains a wrong result, and
//! `degeneracy` detects a check that could not have failed. Where an output has several right answers, `alignment`
//! makes it comparable first, or `own_checker` judges it.

mod alignment;
mod bias;
mod bound;
mod checker;
mod compare;
mod degeneracy;
mod download;
mod dump;
mod failure;
mod map;
mod options;
mod output;
mod output_cache;
mod own_checker;
mod policy;
mod ranking;
mod rounding_model;
mod rule;
mod spread;
mod statistics;
mod ties;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use kernmark_inspect::{in_place_operands, is_timed};
use kernmark_plugin_api::{
    About, Batch, Draw, Event, Inputs, Log, Plugin, Problem, Result, Setup, Solution, Step, Trial, Validator, export,
};

use bound::{Arithmetic, SPARSE};
use checker::Checker;
use compare::Outcome;
use degeneracy::CombinedOutcomes;
use dump::Dump;
use failure::Failure;
use options::{Options, Selection};
use rule::Rule;

export!(validator: Reference);

struct Reference {
    checker: Checker,
    options: Options,
    dump: Dump,
    /// The largest error so far of each of the problem's solutions, by name. Their timed batches may be interleaved.
    errors: HashMap<String, f64>,
    progress: Progress,
    /// The launches so far in the current batch.
    launches: u64,
    /// Whether the run gives each solution only one launch, so that no verdict can wait for a second.
    once: bool,
    log: Log,
    /// Whether the user has been told that memory is short for this problem.
    has_warned: bool,
    /// What forbids inputs and kernels to widen their own bounds, if anything does.
    forbids_declared_bounds: Option<String>,
}

/// How far the checks of the current solution have come.
#[derive(Default)]
struct Progress {
    /// Whether the host still asks for more runs. It doesn't in the race, or in the winner's checks.
    can_request_batches: bool,
    /// The sets of inputs that are still to be requested. The last one runs first. `None` before the first launch.
    planned: Option<Vec<Inputs>>,
    combined: CombinedOutcomes,
    /// The further draws on which the solution has been checked.
    draws: HashSet<Inputs>,
    /// The sets of inputs whose tensors the user has been given.
    exported: HashSet<Inputs>,
    /// A failure whose cause may become clear in batches on sparse or summable inputs.
    undiagnosed: Option<FailedLaunch>,
    failed: bool,
}

/// The wrong outputs of one launch.
struct FailedLaunch {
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
            checker: Checker::new(setup, options)?,
            options,
            dump: Dump::new(setup)?,
            errors: HashMap::new(),
            progress: Progress::default(),
            launches: 0,
            once: false,
            log: setup.log()?,
            has_warned: false,
            forbids_declared_bounds: policy::ban_on_declared_bounds(&setup.options),
        })
    }
}

impl Validator for Reference {
    fn refusal(&mut self, problem: &Problem, solution: &Solution) -> Option<String> {
        if let Some(ban) = &self.forbids_declared_bounds
            && let Some(declaration) = policy::widening_declaration(problem, solution, &self.options)
        {
            return Some(format!("{declaration}, and {ban}"));
        }
        if self.options.reduced_precision {
            return None;
        }
        let reduced = bound::reduced_precision(problem, solution)?;
        Some(format!("it {reduced}, below the problem's precision, and `reduced_precision` is false"))
    }

    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) => self.once = run.values.flag("once"),
            Event::PreProblem(problem) => {
                self.checker.begin_problem(problem);
                self.errors.clear();
                self.has_warned = false;
            }
            Event::PreSolution(solution) => {
                // Under `serve`, an earlier solution may have had the same name.
                self.errors.remove(solution.name.as_str());
                self.checker.begin_solution();
                self.progress = Progress { can_request_batches: true, ..Progress::default() };
            }
            Event::PostSolution(_) => self.progress = Progress::default(),
            _ => {}
        }
        Ok(())
    }

    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()> {
        // An untimed batch after a failure belongs to another validator's search for the cause.
        if self.progress.failed && self.progress.can_request_batches && !is_timed(trial) {
            return Ok(());
        }
        match step {
            Step::PreBatch => {
                self.launches = 0;
                self.checker.begin_batch(trial)?;
            }
            Step::PreWarmup | Step::PreEnqueues => {
                if self.launches == 0 && self.options.dump != Selection::None {
                    self.dump.keep_inputs(trial)?;
                }
                self.launches += 1;
            }
            Step::PostWarmup => self.check_launch(trial)?,
            Step::ValidateEnqueues if !is_applied_repeatedly(trial) => self.check_launch(trial)?,
            _ => {}
        }
        Ok(())
    }

    fn needs_more_runs_in_solution(&mut self) -> Option<Batch> {
        if self.progress.failed {
            return None;
        }
        let inputs = self.progress.planned.as_mut()?.pop()?;
        Some(Batch { inputs, ..Batch::default() })
    }
}

impl Reference {
    fn check_launch(&mut self, trial: &mut Trial) -> Result<()> {
        if self.progress.undiagnosed.is_some() {
            return self.diagnose(trial);
        }
        let Some(outcomes) = self.checker.outcomes(trial)? else {
            return self.record_correct_launch(trial, &[]);
        };
        self.report(trial, &outcomes);
        let is_wrong = outcomes.iter().any(Outcome::is_wrong);
        let dumped_to = self.export_tensors(trial, is_wrong)?;
        if is_wrong {
            self.record_wrong_launch(trial, &outcomes, dumped_to)
        } else {
            self.record_correct_launch(trial, &outcomes)
        }
    }

    /// Fails the solution, or first requests batches that may show the cause.
    fn record_wrong_launch(
        &mut self,
        trial: &mut Trial,
        outcomes: &[Outcome],
        dumped_to: Option<PathBuf>,
    ) -> Result<()> {
        for Outcome { output, map, .. } in outcomes {
            if let Some(map) = map {
                map.report(&output.name, trial);
            }
        }
        let mut launch = FailedLaunch { failures: self.failures(trial, outcomes), dumped_to };
        if let Some(precision) = self.checker.explaining_precision(trial, outcomes)? {
            for failure in &mut launch.failures {
                failure.explain_by_precision(precision);
            }
        }
        for failure in &mut launch.failures {
            if let Some(keys) = self.checker.keys_that_would_allow(trial, failure.output())? {
                failure.explain_by_freedom(&keys);
            } else if trial.problem().kernel_file.is_some() {
                failure.suspect_ties(outcomes);
            }
        }
        let may_wait =
            self.progress.can_request_batches && !self.once && !is_timed(trial) && self.progress.planned.is_none();
        if may_wait && launch.failures.iter().all(Failure::needs_sparse_inputs) {
            self.progress.planned = Some(vec![Inputs::SmallIntegers, SPARSE]);
            self.progress.undiagnosed = Some(launch);
        } else {
            self.fail(trial, &launch);
        }
        Ok(())
    }

    /// Sets the values `rule` and `error` in the solution's row.
    fn report(&mut self, trial: &mut Trial, outcomes: &[Outcome]) {
        let rules: BTreeSet<_> = outcomes.iter().filter_map(|outcome| outcome.rule).collect();
        if !rules.is_empty() && trial.batch().inputs == Inputs::default() {
            trial.report("rule", rules.iter().map(|rule| rule.name()).collect::<Vec<_>>().join("+"));
        }
        let largest = self.errors.entry(trial.solution().name.to_string()).or_default();
        *largest = outcomes.iter().map(|outcome| outcome.tally.error).fold(*largest, f64::max);
        // A wrong element is infinitely far beyond a bound of 0, and NaN is at no distance.
        let is_meaningful = largest.is_finite() && (*largest > 1.0 || !outcomes.iter().any(Outcome::is_wrong));
        if is_meaningful && !rules.is_empty() {
            trial.report("error", *largest);
        }
    }

    /// Dumps and shows the tensors, if the options ask for them.
    fn export_tensors(&mut self, trial: &mut Trial, is_wrong: bool) -> Result<Option<PathBuf>> {
        let is_new = self.progress.exported.insert(trial.batch().inputs);
        let wants =
            |selection| if is_wrong { selection != Selection::None } else { selection == Selection::All && is_new };
        if wants(self.options.show) {
            dump::show(trial)?;
        }
        if wants(self.options.dump) { self.dump.write(trial).map(Some) } else { Ok(None) }
    }

    /// A pass can't be taken back, so the verdict waits for the last of the planned batches.
    fn record_correct_launch(&mut self, trial: &mut Trial, outcomes: &[Outcome]) -> Result<()> {
        if is_timed(trial) || !self.progress.can_request_batches {
            return Ok(());
        }
        self.progress.combined.add(outcomes);
        let inputs = trial.batch().inputs;
        if Draw::of(inputs).is_some() && !outcomes.is_empty() {
            self.progress.draws.insert(inputs);
        }
        if self.progress.planned.is_none() {
            let draws = self.checker.draws(trial, self.once)?.into_iter().rev().map(Draw::inputs);
            self.progress.planned = Some(draws.chain(further_inputs(trial, outcomes, &self.options)).collect());
        }
        let has_more_batches = self.progress.planned.as_ref().is_some_and(|planned| !planned.is_empty());
        if !has_more_batches {
            self.conclude(trial);
        } else if self.once {
            trial.abstain("its one launch is right, but it also needs checks on other inputs, which --once leaves out");
        }
        Ok(())
    }

    /// Passes a solution whose launches were all correct, unless they prove too little.
    fn conclude(&mut self, trial: &mut Trial) {
        if self.checker.lacks_memory() && !self.has_warned {
            self.has_warned = true;
            let name = &trial.solution().name;
            let warning = format!(
                "memory is short, so {name} is checked on fewer draws or by a coarser rule; check it at a smaller size too"
            );
            self.log.warn(warning);
        }
        let is_stated = |outcome: &Outcome| outcome.rule == Some(Rule::Stated);
        let should_vary = !self.progress.draws.is_empty() && !self.progress.combined.outcomes().iter().all(is_stated);
        let degeneracy = trial.problem().degeneracy().map(String::from);
        if degeneracy.is_some() {
            trial.report("degenerate", true);
        }
        let mut reason = self.progress.combined.why_inconclusive(should_vary, trial.problem().kernel_file.is_some());
        if trial.problem().task().is_some() {
            reason = degeneracy.or(reason.map(degeneracy::without_remedy));
        }
        match reason {
            Some(reason) => trial.abstain(reason),
            None => trial.pass(),
        }
        if !self.progress.draws.is_empty() {
            trial.report("further_draws", self.progress.draws.len() as u64);
        }
    }

    fn failures(&self, trial: &Trial, outcomes: &[Outcome]) -> Vec<Failure> {
        let wrong = outcomes.iter().filter(|outcome| outcome.is_wrong());
        wrong.map(|outcome| Failure::new(outcome.clone(), trial, &self.options)).collect()
    }

    /// Fails a solution that was found wrong earlier, with what the current inputs show of the cause.
    fn diagnose(&mut self, trial: &mut Trial) -> Result<()> {
        let is_sparse = trial.batch().inputs == SPARSE;
        if !is_sparse && trial.batch().inputs != Inputs::SmallIntegers && !is_timed(trial) {
            return Ok(());
        }
        let Some(mut launch) = self.progress.undiagnosed.take() else { return Ok(()) };
        let outcomes = self.checker.outcomes(trial)?.unwrap_or_default();
        for other in self.failures(trial, &outcomes) {
            if let Some(failure) = launch.failures.iter_mut().find(|failure| failure.output() == other.output()) {
                failure.explain_by(other);
            }
        }
        // The few terms that sparse inputs leave may all miss the fault.
        if is_sparse && launch.failures.iter().all(Failure::needs_sparse_inputs) {
            self.progress.undiagnosed = Some(launch);
        } else {
            self.fail(trial, &launch);
        }
        Ok(())
    }

    fn fail(&mut self, trial: &mut Trial, launch: &FailedLaunch) {
        let mut lines: Vec<_> = launch.failures.iter().map(Failure::reason).collect();
        if let Some(folder) = &launch.dumped_to {
            lines.push(format!("the tensors are in {}", folder.display()));
        }
        trial.fail(lines.join("\n"));
        self.progress.failed = true;
    }
}

/// The sparse and summable inputs that any output needs. The last set runs first.
fn further_inputs(trial: &Trial, outcomes: &[Outcome], options: &Options) -> Vec<Inputs> {
    let checked = outcomes.iter().filter(|outcome| outcome.rule.is_some() && outcome.output.layout.count() > 0);
    let needs = |outcome: &Outcome| Arithmetic::of(trial.problem(), trial.solution(), &outcome.output, options);
    let wanted: Vec<_> = checked.flat_map(|outcome| needs(outcome).further_inputs()).collect();
    [Inputs::SmallIntegers, SPARSE].into_iter().filter(|inputs| wanted.contains(inputs)).collect()
}

/// Whether each launch of a sample works on the previous launch's result. The reference is for one launch only.
fn is_applied_repeatedly(trial: &Trial) -> bool {
    trial.counts().enqueues > 1 && in_place_operands(trial).next().is_some()
}
