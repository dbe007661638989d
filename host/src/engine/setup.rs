//! The engine's state, and the start and the end of a run.

use std::collections::HashSet;
use std::fs::File;
use std::rc::Rc;

use kernmark_plugin_api::{DeviceInfo, Level, Problem, Run, Values};

use super::artifacts::Artifacts;
use super::context::RunContext;
use super::profiling::Instruments;
use super::search::History;
use super::{RunOptions, Workload, pass, run_info};
use crate::cancellation::Cancellation;
use crate::compile::{self, Pool};
use crate::error::{At, Error, Exit, Result};
use crate::journal::{Journal, Moment, Record};
use crate::kernel_file::Only;
use crate::plugins::database::Database;
use crate::plugins::reporters::Reporters;
use crate::plugins::{Note, Registry};
use crate::worker;
use crate::worker::client::{CallError, CallResult, ChildTransport, InProcessTransport, Timeouts, WorkerClient};
use crate::worker::protocol::{MeasureOptions, Ready, Settings};

pub struct Engine {
    pub context: Rc<RunContext>,
    pub cancellation: Cancellation,
    /// The limits that the worker has now.
    pub timeouts: Timeouts,
    pub worker: WorkerClient,
    pub pool: Pool,
    pub journal: Journal,
    pub reporters: Reporters,
    pub history: History,
    pub artifacts: Option<Artifacts>,
    /// The current pass, as the plugins see it.
    pub run: Run,
    /// Messages that the journal and the reporters have yet to get.
    pub notes: Vec<Note>,
    /// The device's ceilings, once they are known.
    pub ceilings: Option<Values>,
    pub instruments: Instruments,
    /// Seeds the order of the samples in each race.
    pub random: fastrand::Rng,
    /// The patterns of `--only` that no solution has matched so far.
    pub unmatched_patterns: Vec<Only>,
    /// The holders of the device's lock that have been announced. Runs wait for each other at every problem.
    pub announced_holders: HashSet<String>,
    pub exit: Exit,
    _protected_inputs: Vec<File>,
}

/// Makes a run on one device.
pub fn run(workload: Workload, cancellation: &Cancellation) -> Result<Exit> {
    let exit = Engine::start(workload, cancellation).and_then(|(mut engine, problems)| {
        let result = engine.run_passes(&problems);
        engine.finalize(result)
    });
    match exit {
        Ok(exit) => Ok(exit),
        Err(CallError::Cancelled) => Ok(Exit::Interrupted),
        Err(error) => Err(error.into_error()),
    }
}

/// Makes the client of a worker that has yet to be started.
pub(super) fn connect(
    registry: &'static Registry,
    settings: Settings,
    options: &RunOptions,
    cancellation: &Cancellation,
) -> WorkerClient {
    WorkerClient::new(if options.in_process {
        Box::new(InProcessTransport::new(registry, settings, cancellation.clone()))
    } else {
        Box::new(ChildTransport::new(settings, options.timeouts(), cancellation.clone()))
    })
}

/// If a rule asks about the device, a worker without plugins opens it first. A validator that is meant for another
/// device is then never created.
fn device_for_rules(workload: &Workload, cancellation: &Cancellation) -> CallResult<Option<DeviceInfo>> {
    if !workload.chain.has_rules_on_devices() {
        return Ok(None);
    }
    let options = &workload.options;
    let measure = MeasureOptions { once: true, ..MeasureOptions::default() };
    let settings = Settings { device: options.device.clone(), measure, ..Settings::default() };
    let mut worker = connect(workload.chain.registry(), settings, options, cancellation);
    let Ready { device, .. } = worker.start()?;
    worker.await_timer()?;
    worker.stop();
    Ok(Some(device))
}

impl Engine {
    /// Opens the journal, and starts the worker and the compilers. Returns the problems that have to be run.
    pub(super) fn start(mut workload: Workload, cancellation: &Cancellation) -> CallResult<(Self, Vec<Problem>)> {
        let known_device = device_for_rules(&workload, cancellation)?;
        let validators = workload.validators(known_device.as_ref())?;
        workload.warnings.extend(workload.overruled_inputs(&known_device.unwrap_or_default())?);
        let run_info = run_info::of(&workload);
        let Workload { options, chain, mut problems, .. } = workload;
        let artifacts = options.keep.as_deref().map(|folder| Artifacts::create(folder, cancellation)).transpose()?;
        let database = options.skip_known.then(|| Database::of_chain(&chain).at("--skip-known")).transpose()?;
        let out = options.folder()?;
        let journal = if workload.is_session { Journal::discarding()? } else { Journal::open(&out, options.resume)? };
        // Reading a long journal takes a while, and a finished run should stay finished if it is cancelled by then.
        if cancellation.is_cancelled() {
            return Err(CallError::Cancelled);
        }
        let seed = options.choose_seed(journal.earlier.passes.first().map(|pass| pass.run.seed));

        let settings = Settings {
            device: options.device.clone(),
            validators,
            solution_rules: chain.has_rules_on_solutions().then(|| chain.steps().into()),
            libraries: workload.libraries,
            out_dir: out.to_string_lossy().into_owned(),
            seed,
            measure: options.measure,
            print_args: options.print_args,
            has_callables: !workload.callables.is_empty() || problems.iter().any(|problem| problem.task().is_some()),
            only_checks: options.only_checks,
        };
        let mut worker = connect(chain.registry(), settings.clone(), &options, cancellation);
        let Ready { device, target } = worker.start()?;
        let is_coordinated = workload.coordinated_pass.is_some();
        // A shard may have been started on the wrong kind of node before. Its coordinator checks the whole run.
        if !is_coordinated {
            journal.check_device(&device)?;
        }

        let context = Rc::new(RunContext {
            pins: options.selection.pins(),
            options,
            chain,
            catalog: workload.catalog,
            callables: workload.callables,
            against: workload.against,
            shard: workload.shard,
            is_coordinated,
            settings,
            device,
            target,
            root_scope: Default::default(),
        });
        let mut engine = Self {
            run: pass::describe(&context, workload.coordinated_pass.unwrap_or(0)),
            timeouts: context.options.timeouts(),
            context,
            cancellation: cancellation.clone(),
            worker,
            pool: Pool::start(cancellation),
            journal,
            reporters: Reporters::default(),
            history: workload.history,
            artifacts,
            notes: workload.warnings.into_iter().map(|warning| Note::Log(Level::Terse, warning)).collect(),
            ceilings: None,
            instruments: Instruments::default(),
            random: fastrand::Rng::with_seed(seed),
            unmatched_patterns: Vec::new(),
            announced_holders: HashSet::new(),
            exit: Exit::Success,
            _protected_inputs: workload.protected_inputs,
        };
        engine.run.values.merge(&run_info);
        engine.prepare(&mut problems, database)?;
        if !is_coordinated && !workload.is_session {
            engine.reporters = Reporters::new(&engine.context.chain, &out)?;
        }
        // Up to here, an error would have printed these.
        engine.notes.splice(..0, workload.remarks.take());
        Ok((engine, problems))
    }

    /// Waits until the worker is ready, and leaves out the problems that a database has.
    fn prepare(&mut self, problems: &mut Vec<Problem>, database: Option<Database>) -> CallResult<()> {
        if let Some(first) = problems.first().filter(|first| first.task().is_none()) {
            let is_new = self.journal.earlier.passes.is_empty() && database.is_none();
            self.compile_ahead(first, is_new)?;
        }
        let timer = self.worker.await_timer()?;
        self.run.values.merge(&timer);
        if let Some(shard) = &self.context.shard {
            self.run.values.set("shard", format!("{} of {}", shard.id.number, shard.id.count));
        }

        let all_problems = problems.len();
        if let Some(database) = database {
            self.skip_known(database, problems)?;
        }
        // Otherwise another shard, or a problem that is skipped, may have the solution that a pattern means.
        if self.context.shard.is_none() && problems.len() == all_problems {
            self.unmatched_patterns = self.context.pins.only.clone();
        }
        Ok(())
    }

    /// Compiles while the worker starts. This also finds mistakes in the first problem's expressions early.
    fn compile_ahead(&mut self, first: &Problem, with_solutions: bool) -> Result<()> {
        let target = &self.context.target;
        let (_, harness) = self.context.request(first)?;
        let mut sweep = self.context.sweep(first)?;
        sweep.learn_from(&self.history, first);
        let variants = sweep.next_chunk()?;
        if let Some(unit) = worker::ceilings::unit(target) {
            self.pool.submit(&unit?);
        }
        for unit in harness.units(first) {
            self.pool.submit(&unit);
        }
        if with_solutions {
            for unit in variants.iter().filter_map(|variant| variant.recipe.as_ref().ok()?.unit()) {
                self.pool.submit(unit);
            }
        }
        Ok(())
    }

    /// Finishes the reports, whatever the result is. Only a run that is complete gets an end in its journal.
    fn finalize(mut self, result: CallResult<()>) -> CallResult<Exit> {
        let finalized = self.worker.finalize();
        let mut result = result.and(finalized);
        if result.is_ok() && !self.context.is_coordinated {
            self.notes.extend(self.journal.removal_warning());
        }
        let reported = self.report_messages(Moment::BeforeFinalize);
        result = result.and_then(|()| Ok(reported.and_then(|()| self.journal.end(self.exit))?));
        if let Err(CallError::Cancelled) = result {
            let out = &self.context.settings.out_dir;
            let advice = format!("interrupted; to go on, give the same command --out {out} --resume");
            self.reporters.note(&Note::Log(Level::Terse, advice));
        }
        let exit = self.exit.max(self.reporters.finalize());
        self.worker.stop();
        compile::prune();
        result.map(|()| exit)
    }

    pub(super) fn check_cancellation(&self) -> CallResult<()> {
        if self.cancellation.is_cancelled() { Err(CallError::Cancelled) } else { Ok(()) }
    }

    /// Records an error after which the run goes on.
    pub(super) fn record_error(&mut self, error: &Error) {
        self.notes.push(Note::Log(Level::Error, error.to_string()));
        self.exit.raise(Exit::of(error));
    }

    /// Gives the engine's and the worker's messages to the reporters and the journal.
    pub(super) fn report_messages(&mut self, moment: Moment) -> Result<()> {
        let notes: Vec<_> = self.notes.drain(..).chain(self.worker.notes.drain(..)).collect();
        for note in &notes {
            self.reporters.note(note);
        }
        notes.into_iter().try_for_each(|note| self.journal.write(&Record::Note { note, moment }))
    }
}
