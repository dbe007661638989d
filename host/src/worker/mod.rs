//! The worker: a process that holds the device, the validators and the libraries, and obeys the supervisor.

mod batch;
mod bound;
mod calls;
pub mod ceilings;
mod checks;
pub mod client;
mod decoy;
mod dependence;
pub mod inputs;
mod machine;
mod noise;
mod noisy_program;
mod problem_state;
pub mod protocol;
mod reference;
mod serve;
mod service;
pub mod status;
mod tensors;
mod trial;
mod validators;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use inputs::Generator;
use kernmark_expr::Scope;
use kernmark_plugin_api::abi::LibraryObject;
use kernmark_plugin_api::{Event, Level, Solution, is_reserved};
use machine::Machine;
use noise::NoisyRuns;
use problem_state::ProblemState;
use protocol::{Candidate, Command, Executable, Offer, ProblemRequest, Reply, Settings, SolutionReport};
use reference::Reference;
pub use serve::serve;
use status::Activity;
use validators::ValidatorChain;

use crate::device::Timer;
use crate::error::{At, Error, Result, bail_env};
use crate::kernel_file::{Kernel, KernelFile};
use crate::plugins::{ConfiguredPlugin, Notes, Registry, Services};

/// All that outlives a problem.
struct Worker {
    settings: Settings,
    machine: Rc<Machine>,
    notes: Notes,
    validators: ValidatorChain,
    noise: noise::Service,
    libraries: Vec<(ConfiguredPlugin, LibraryObject)>,
    /// `None` under `--once`.
    timer: Option<Box<dyn Timer>>,
    sensors: trial::LastReadings,
    generator: Rc<Generator>,
    root: Rc<Scope<'static>>,
    references: HashMap<PathBuf, Option<Rc<Kernel>>>,
}

impl Worker {
    fn new(registry: &Registry, machine: Rc<Machine>, settings: Settings, notes: Notes) -> Result<Self> {
        let noise = noise::Service::default();
        let services = Services {
            out_dir: settings.out_dir.clone(),
            notes: notes.clone(),
            device: Some(service::device(&machine)),
            compiler: Some(service::compiler(&machine)),
            noise: Some(noise.object()),
            ..Services::default()
        };
        let validators = ValidatorChain::new(registry, &machine, &settings.validators, &services)?;
        let library = |(index, link): (usize, &ConfiguredPlugin)| {
            Ok((link.clone(), machine.during(Activity::Library(index), || registry.create(link, &services))?))
        };
        let libraries = settings.libraries.iter().enumerate().map(library).collect::<Result<_>>()?;
        let new_timer = || {
            machine.during(Activity::Compiling, || machine.backend.timer(settings.measuring.timer, &machine.builder))
        };
        let mut timer = (!settings.measuring.once).then(new_timer).transpose()?;
        if let Some(warning) = timer.as_mut().and_then(|timer| timer.take_warning()) {
            notes.log(Level::Terse, warning);
        }
        let generator = Rc::new(Generator::load(&machine).map_err(Error::environment)?);
        let (sensors, root, references) = Default::default();
        Ok(Self { settings, machine, notes, validators, noise, libraries, timer, sensors, generator, root, references })
    }

    /// Carries out one command. `problem` is the state of the problem that is in progress.
    fn execute(&mut self, command: Command, problem: &mut Option<ProblemState>) -> Result<Reply> {
        self.machine.status.set_entrant(0);
        let done = |()| Reply::Done;
        match (command, problem) {
            (Command::BeginRun(run), _) => self.announce(Event::PreBenchmarkRun(&run)).map(done),
            (Command::BeginProblem(request), state) => self.begin_problem(request, state).map(Reply::Offers),
            (Command::Try { candidate, best_us }, Some(state)) => {
                self.try_out(state, &candidate, best_us).map(Reply::Report)
            }
            (Command::Time { entrants, order }, Some(state)) => {
                let mut reports: Vec<_> = entrants.iter().map(|_| SolutionReport::default()).collect();
                self.time(state, &entrants, &order, &mut reports)?;
                Ok(Reply::Reports(reports))
            }
            (Command::CheckWinner(candidate), Some(state)) => self.check_winner(state, &candidate).map(Reply::Report),
            (Command::EndSolution(row), _) => Ok(Reply::Report(self.tell(Event::PostSolution(&row)))),
            (Command::MeasureCeilings, _) => {
                let measured = self.timer.as_mut().map(|timer| ceilings::measure(&self.machine, &mut **timer));
                measured.transpose().map(Reply::Ceilings)
            }
            (Command::EndProblem, state) => {
                let told = state.take().map_or(Ok(()), |_| self.announce(Event::PostProblem));
                self.validators.seat(None);
                told.map(done)
            }
            (Command::EndRun, _) => self.announce(Event::PostBenchmarkRun).map(done),
            (Command::Finalize, _) => self.announce(Event::Finalize).map(done),
            (_, None) => bail_env!("a solution came before its problem"),
        }
    }

    fn tell(&mut self, event: Event) -> SolutionReport {
        let mut report = SolutionReport::default();
        self.validators.tell(event, &mut report);
        report
    }

    /// An event outside any solution, on which a validator's error can't be pinned.
    fn announce(&mut self, event: Event) -> Result<()> {
        self.tell(event).verdicts.first().map_or(Ok(()), |verdict| Err(Error::environment(&verdict.reason)))
    }

    fn begin_problem(&mut self, job: ProblemRequest, state: &mut Option<ProblemState>) -> Result<Vec<Offer>> {
        let kernel = match job.reference {
            Some((path, text)) if !self.references.contains_key(&path) => {
                let kernel = KernelFile::parse(&path, text)?.reference;
                self.references.entry(path).or_insert(kernel).clone()
            }
            known => known.and_then(|(path, _)| self.references[&path].clone()),
        };
        let problem = Rc::new(job.problem);
        let Self { machine, generator, notes, settings: Settings { seed, .. }, .. } = &*self;
        let reference = Rc::new(RefCell::new(Reference::new(machine, &problem, &self.root, kernel)));
        let noisy_runs = NoisyRuns::new(machine, generator, &reference, notes, *seed, job.refused_noise);
        let noisy_runs = Rc::new(RefCell::new(noisy_runs));
        self.noise.serve(&noisy_runs);
        *state = Some(ProblemState::new(machine, generator, problem.clone(), *seed, reference, noisy_runs));
        self.validators.seat(Some(job.validators));
        self.announce(Event::PreProblem(&problem))?;

        let asked = self.libraries.iter_mut().enumerate().filter(|(index, _)| !job.silenced.contains(index));
        let offers = asked.map(|(index, (link, library))| {
            let solutions = self.machine.during(Activity::Library(index), || library.solutions(&problem).into_result());
            let candidate =
                |solution| Ok(Candidate { solution: vet(solution)?, executable: Executable::Library(index) });
            solutions.and_then(|solutions| solutions.into_iter().map(candidate).collect()).at(&*link)
        });
        Ok(offers.collect())
    }
}

fn vet(solution: Solution) -> Result<Solution> {
    if solution.name.is_empty() || solution.name.contains(is_reserved) {
        bail_env!("the name `{}` is empty, or holds white space or one of `=;:,`", solution.name);
    }
    if solution.alignment > 4096 || solution.alignment.count_ones() > 1 {
        bail_env!("the alignment of `{}` is no power of two up to 4096", solution.name);
    }
    Ok(solution)
}
