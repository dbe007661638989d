//! The worker: a process that holds the device, the validators and the libraries, and carries out the engine's
//! commands.
//!
//! The engine sends a command through `client/`, `serve.rs` receives it, and [`Worker::execute`] dispatches it. To
//! follow a launch from there, read `solution.rs` for a solution's steps, and then `batch.rs`, which times the launch.

mod batch;
mod batch_error;
mod bound_callable;
mod bound_recipe;
mod bound_solution;
mod breakdown;
pub mod ceilings;
mod checker;
mod checks;
pub mod client;
mod conditions;
pub mod convert;
mod hints;
pub mod inputs;
mod machine;
mod problem_state;
pub mod profiling;
pub mod protocol;
mod reference;
mod routine;
pub mod screening;
mod serve;
mod services;
mod solution;
pub mod status;
mod task;
mod tensors;
mod unload;
mod unseen;
mod validators;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use checker::{Checker, HarnessService};
use conditions::Conditions;
use inputs::{FillKernel, InputSource};
use kernmark_expr::Scope;
use kernmark_plugin_api::abi::LibraryObject;
use kernmark_plugin_api::{Event, Level, Problem, Solution, Values, is_reserved};
use machine::Machine;
use problem_state::ProblemState;
use protocol::{Candidate, Command, Executable, Offer, ProblemRequest, Reply, Settings, SolutionReport};
use reference::{NoiseService, NoisyRuns, Reference};
use routine::Routine;
use screening::Screening;
pub use serve::{serve, serve_on};
use status::Activity;
use task::OpenTask;
use unload::Residue;
use validators::ValidatorChain;

use crate::device::Timer;
use crate::error::{At, Error, Fault, Result, bail_env, bail_input};
use crate::kernel_file::{KernelFile, MAX_ALIGNMENT};
use crate::plugins::{ConfiguredPlugin, Notes, Registry, Services};

/// The state that outlives a problem.
struct Worker {
    settings: Settings,
    machine: Rc<Machine>,
    notes: Notes,
    validators: ValidatorChain,
    noise: NoiseService,
    harness: HarnessService,
    libraries: Vec<Library>,
    /// `None` if nothing is timed.
    timer: Option<Box<dyn Timer>>,
    conditions: Conditions,
    /// Exists during the checks of a solution that may be too slow for timed batches.
    screening: Option<Screening>,
    fill_kernel: Rc<FillKernel>,
    root_scope: Rc<Scope<'static>>,
    /// The kernel files that have been parsed.
    files: HashMap<PathBuf, Rc<KernelFile>>,
    /// The task that has been described for the next problem.
    described: Option<Rc<OpenTask>>,
    residue: Residue,
}

struct Library {
    config: ConfiguredPlugin,
    plugin: LibraryObject,
}

impl Worker {
    fn new(registry: &'static Registry, machine: Rc<Machine>, settings: Settings, notes: Notes) -> Result<Self> {
        // With an empty cache, these compile beside the validators' and the timer's kernels.
        machine.start_building_own(inputs::PROGRAM)?;
        if settings.has_callables {
            machine.start_building_own(convert::PROGRAM)?;
        }
        let noise = NoiseService::default();
        let harness = HarnessService::default();
        let services = Services {
            out_dir: settings.out_dir.clone(),
            notes: notes.clone(),
            device: Some(services::device(&machine)),
            compiler: Some(services::compiler(&machine)),
            noise: Some(noise.object()),
            harness: Some(harness.object()),
            ..Services::default()
        };
        let validators = ValidatorChain::new(registry, &machine, &settings, &services)?;
        let mut libraries = Vec::new();
        for (index, config) in settings.libraries.iter().enumerate() {
            let plugin = machine.during(Activity::Library(index), || registry.create(config, &services))?;
            libraries.push(Library { config: config.clone(), plugin });
        }
        let timer = create_timer(&machine, &settings, &notes)?;
        let fill_kernel = FillKernel::load(&machine).map_err(Error::environment)?;
        Ok(Self {
            conditions: Conditions::new(&machine, &notes),
            settings,
            machine,
            notes,
            validators,
            noise,
            harness,
            libraries,
            timer,
            screening: None,
            fill_kernel: Rc::new(fill_kernel),
            root_scope: Rc::default(),
            files: HashMap::new(),
            described: None,
            residue: Residue::default(),
        })
    }

    /// Carries out one command. `problem` is the state of the problem that is in progress.
    fn execute(&mut self, command: Command, problem: &mut Option<ProblemState>) -> Result<Reply> {
        self.machine.status.set_candidate(0);
        match (command, problem) {
            (Command::BeginRun(run), _) => {
                self.timer.as_deref_mut().map_or(Ok(()), Timer::resume)?;
                self.validators.run.clone_from(&run);
                self.notify_validators(Event::PreBenchmarkRun(&run))
            }
            (Command::Describe(problem), _) => {
                self.described = None;
                let task = OpenTask::new(&self.machine, &self.fill_kernel, &problem, self.settings.seed)?;
                Ok(Reply::Problem(self.described.insert(task).problem.clone().into()))
            }
            (Command::BeginProblem(request), state) => self.begin_problem(request, state).map(Reply::Offers),
            (Command::Try { candidate, best_us }, Some(state)) => {
                self.try_solution(state, &candidate, best_us).map(Reply::Report)
            }
            (Command::Time { candidates, order }, Some(state)) => {
                let mut reports = vec![SolutionReport::default(); candidates.len()];
                self.time(state, &candidates, &order, &mut reports)?;
                Ok(Reply::Reports(reports))
            }
            (Command::CheckWinner(candidate), Some(state)) => self.check_winner(state, &candidate).map(Reply::Report),
            (Command::EndSolution(row), Some(state)) => {
                self.validators.select_for(&state.problem, &row.solution)?;
                let mut report = SolutionReport::default();
                self.validators.send_event(Event::PostSolution(&row), &mut report);
                report.needs_new_worker =
                    !self.machine.is_in_users_process && (self.machine.is_cluttered() || state.is_tainted());
                Ok(Reply::Report(report))
            }
            (Command::Unload(callable), Some(state)) => Ok(Reply::Unloaded(self.unload(state, &callable))),
            (Command::MeasureCeilings, _) => self.measure_ceilings().map(Reply::Ceilings),
            (Command::Profile(candidate, instrument), Some(state)) => {
                self.profile(state, &candidate, instrument).map(Reply::Profile)
            }
            (Command::CheckEnergyCounter, _) => self.machine.backend.energy_counter().map(|_| Reply::Done),
            (Command::EndProblem, state) => self.end_problem(state),
            (Command::EndRun, _) => {
                if let Some(timer) = &mut self.timer
                    && self.machine.is_in_users_process
                {
                    timer.pause();
                }
                self.notify_validators(Event::PostBenchmarkRun)
            }
            (Command::Finalize, _) => self.notify_validators(Event::Finalize),
            (_, None) => bail_env!("a solution came before its problem"),
        }
    }

    /// Sends an event that belongs to no solution. A validator's error is then the command's error.
    fn notify_validators(&mut self, event: Event) -> Result<Reply> {
        let mut report = SolutionReport::default();
        self.validators.send_event(event, &mut report);
        match report.verdicts.first() {
            Some(verdict) => Err(Error::environment(&verdict.reason)),
            None => Ok(Reply::Done),
        }
    }

    fn begin_problem(&mut self, request: ProblemRequest, state: &mut Option<ProblemState>) -> Result<Vec<Offer>> {
        let kernel = self.parse(request.reference, &request.problem)?.and_then(|file| file.reference.clone());
        let routines = self.parse(request.routines, &request.problem)?;
        let mut inputs = InputSource::new(&self.machine, request.problem, &self.fill_kernel, self.settings.seed);
        inputs.task = self.open_task(&inputs.problem)?;
        let routine = |kernel, activity| Routine::new(&self.machine, &self.root_scope, kernel, activity);
        if let Some(generator) = routines.as_ref().and_then(|file| file.generator.clone()) {
            let added = inputs.add_generator(routine(generator, Activity::Generator), &self.notes);
            // If memory is short, each solution is skipped with that reason.
            added.or_else(|error| if error.fault == Fault::OutOfMemory { Ok(()) } else { Err(error) })?;
        }
        let checker = routines.and_then(|file| file.checker.clone());
        let checker = checker.map(|kernel| Checker::new(&self.machine, &inputs, routine(kernel, Activity::Checker)));
        let problem = inputs.problem.clone();
        let task = inputs.task.clone();
        let reference = Reference::new(&self.machine, &problem, &self.root_scope, kernel, task.clone());
        let noisy_runs = NoisyRuns::new(&self.machine, &inputs, &reference, &self.notes, request.excluded_noise);
        self.noise.connect(&noisy_runs);
        self.harness.connect(&reference, checker.as_ref(), task.as_ref());
        let uses_graphs = self.settings.measure.timer.graph;
        *state = Some(ProblemState::new(&self.machine, inputs, reference, noisy_runs, checker, uses_graphs));
        self.validators.select(request.validators);
        self.notify_validators(Event::PreProblem(&problem))?;

        if let Some(task) = task {
            self.residue.start_counting(&self.machine);
            return Ok(vec![Ok(task.baseline.iter().cloned().map(Candidate::from).collect())]);
        }
        let mut offers = Vec::new();
        for index in 0..self.libraries.len() {
            if !request.crashed_libraries.contains(&index) {
                offers.push(self.ask_library(index, &problem).at(&self.libraries[index].config));
            }
        }
        Ok(offers)
    }

    /// A worker that has replaced another has to describe the task again.
    fn open_task(&mut self, problem: &Problem) -> Result<Option<Rc<OpenTask>>> {
        if problem.task().is_none() {
            return Ok(None);
        }
        if let Some(task) = self.described.take().filter(|task| task.problem.key == problem.key) {
            return Ok(Some(task));
        }
        let task = OpenTask::new(&self.machine, &self.fill_kernel, problem, self.settings.seed)?;
        if task.problem.arguments != problem.arguments {
            bail_input!("{}: its tensors differ from one worker to the next; give them fixed sizes", problem.origin);
        }
        Ok(Some(task))
    }

    fn end_problem(&mut self, state: &mut Option<ProblemState>) -> Result<Reply> {
        let mut reply = Ok(Reply::Done);
        if state.is_some() {
            self.validators.select_all_in_problem();
            reply = self.notify_validators(Event::PostProblem);
        }
        *state = None;
        self.machine.free_returned_memory();
        self.validators.select_all();
        reply
    }

    /// Parses a kernel file from its path and text, unless it has been parsed before.
    fn parse(&mut self, file: Option<(PathBuf, String)>, problem: &Problem) -> Result<Option<Rc<KernelFile>>> {
        let Some((path, text)) = file else { return Ok(None) };
        if !self.files.contains_key(&path) {
            let is_translated = problem.kernel_file_text() == Some(text.as_str());
            let parse = if is_translated { KernelFile::translated } else { KernelFile::parse };
            self.files.insert(path.clone(), Rc::new(parse(&path, text)?));
        }
        Ok(self.files.get(&path).cloned())
    }

    fn ask_library(&mut self, index: usize, problem: &Problem) -> Offer {
        let library = &mut self.libraries[index].plugin;
        let solutions = self.machine.during(Activity::Library(index), || library.solutions(problem).into_result())?;
        let mut candidates = Vec::new();
        for solution in solutions {
            check_offered_solution(&solution)?;
            candidates.push(Candidate { solution, executable: Executable::Library(index) });
        }
        Ok(candidates)
    }

    fn describe_timer(&self) -> Values {
        match &self.timer {
            Some(timer) => timer.describe().with("cache", self.settings.measure.timer.cache.to_string()),
            None => Values::new(),
        }
    }
}

fn create_timer(machine: &Machine, settings: &Settings, notes: &Notes) -> Result<Option<Box<dyn Timer>>> {
    if settings.measure.once || settings.only_checks {
        return Ok(None);
    }
    let options = settings.measure.timer;
    let mut timer = machine.during(Activity::Compiling, || machine.backend.timer(options, &machine.builder))?;
    if let Some(warning) = timer.take_warning() {
        notes.log(Level::Terse, warning);
    }
    Ok(Some(timer))
}

fn check_offered_solution(solution: &Solution) -> Result<()> {
    if solution.name.is_empty() || solution.name.contains(is_reserved) {
        bail_env!("the name `{}` is empty, or holds white space or one of `=;:,`", solution.name);
    }
    if solution.alignment > MAX_ALIGNMENT || solution.alignment.count_ones() > 1 {
        bail_env!("the alignment of `{}` is no power of two up to {MAX_ALIGNMENT}", solution.name);
    }
    Ok(())
}
