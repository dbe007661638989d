//! The commands that the engine sends to a worker, and the worker's replies.

use std::path::PathBuf;

use indexmap::IndexSet;
use kernmark_plugin_api::{Counts, DeviceInfo, Problem, Row, Run, Solution, Status, Values, Verdict};
use serde::{Deserialize, Serialize};

use super::breakdown::Breakdown;
use super::profiling::{Instrument, Profile};
use crate::compile::{Target, noise};
use crate::device::{Backend, Choice, TimerOptions};
use crate::error::Result;
use crate::interpreter::Callable;
use crate::kernel_file::Recipe;
use crate::plugins::{ConfiguredPlugin, Note, Step};

/// The first message. The replies are a [`Ready`], and then the timer's description of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub device: Choice,
    /// The validators of all problems.
    pub validators: Vec<ConfiguredPlugin>,
    /// The chain's steps, if a rule asks about solutions. The worker then chooses each solution's validators.
    pub solution_rules: Option<Vec<Step>>,
    pub libraries: Vec<ConfiguredPlugin>,
    pub out_dir: String,
    pub seed: u64,
    pub measure: MeasureOptions,
    pub print_args: bool,
    /// Whether any problem is a task.
    pub has_callables: bool,
    /// Whether solutions are checked but not timed.
    pub only_checks: bool,
}

/// The options that affect a solution's result. Their names are hashed and stored.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MeasureOptions {
    pub timer: TimerOptions,
    /// The number of untimed launches before each timed batch.
    pub warmups: u32,
    /// Takes exactly this many samples of every solution, and runs no race.
    pub syncs: Option<u32>,
    /// The number of launches in each sample, back to back.
    pub enqueues: u32,
    /// Launches each solution once and has no timer, for ncu or compute-sanitizer.
    pub once: bool,
    /// Checks every solution as strictly as the winner, and hides the random inputs from its set-up.
    pub strict: bool,
    /// The limit on the device memory for tensors and references, in MiB.
    pub memory_limit: Option<u64>,
}

impl Default for MeasureOptions {
    fn default() -> Self {
        let timer = TimerOptions::default();
        Self { timer, warmups: 0, syncs: None, enqueues: 1, once: false, strict: false, memory_limit: None }
    }
}

impl MeasureOptions {
    pub(crate) fn has_default_counts(&self) -> bool {
        self.warmups == 0 && self.syncs.is_none() && self.enqueues == 1
    }

    /// Takes the counts that the problems' sources ask for, unless the command line has its own.
    pub(crate) fn apply_asked_counts(&mut self, problems: &[Problem]) {
        if self.once || !self.has_default_counts() {
            return;
        }
        if let Some(asked) = problems.iter().filter_map(Problem::asked_counts).reduce(Counts::max) {
            self.warmups = asked.warmups;
            self.syncs = Some(asked.syncs.max(1));
            self.enqueues = asked.enqueues.max(1);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ready {
    pub device: DeviceInfo,
    pub target: Target,
}

impl Ready {
    pub fn of(backend: &dyn Backend) -> Self {
        Self { device: backend.info().clone(), target: backend.target().clone() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Command {
    BeginRun(Run),
    /// The reply is the task's problem, with its tensors.
    Describe(Problem),
    /// The reply is each library's [`Candidate`]s, or its error.
    BeginProblem(ProblemRequest),
    /// Checks a solution and takes its first samples. The reply is its [`SolutionReport`].
    Try {
        candidate: Candidate,
        best_us: Option<f64>,
    },
    /// Takes a sample for each index in `order`, until a candidate fails. The reply is a report for each candidate.
    Time {
        candidates: Vec<Candidate>,
        order: Vec<usize>,
    },
    /// Gives the winner the checks that are too slow for every solution. The reply is its [`SolutionReport`].
    CheckWinner(Candidate),
    /// The reply is a [`SolutionReport`], since a validator may still return an error.
    EndSolution(Row),
    /// Forgets a callable that won't run again. The reply says what has stayed behind.
    Unload(Box<Callable>),
    /// The reply is the device's ceilings, as values.
    MeasureCeilings,
    /// Measures a solution's hardware counters or its energy. The reply is its [`Profile`].
    Profile(Candidate, Instrument),
    /// Fails if the device has no energy counter.
    CheckEnergyCounter,
    EndProblem,
    EndRun,
    Finalize,
}

/// What a worker process sends.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// A note is sent at once, since what is logged just before a crash matters most.
    Note(Note),
    Reply(Result<Reply>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done,
    Ready(Box<Ready>),
    /// The timer's description of itself.
    Timer(Values),
    Problem(Box<Problem>),
    Offers(Vec<Offer>),
    Report(SolutionReport),
    Reports(Vec<SolutionReport>),
    Ceilings(Option<Values>),
    Profile(Profile),
    Unloaded(Aftermath),
}

/// The state in which a callable has left its worker.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Aftermath {
    /// Whether so much has stayed behind that later solutions could suffer.
    pub needs_new_worker: bool,
    /// Whether the device has no memory to spare for idle workers.
    pub is_device_crowded: bool,
}

/// One library's solutions of a problem, or its error.
pub type Offer = Result<Vec<Candidate>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct ProblemRequest {
    pub problem: Problem,
    /// The path and text of the kernel file that has the problem's reference.
    pub reference: Option<(PathBuf, String)>,
    /// The same of the file that has the problem's generator or checker.
    pub routines: Option<(PathBuf, String)>,
    /// The problem's validators, as indices into the settings' validators.
    pub validators: Vec<usize>,
    /// The indices of the libraries that have crashed on this problem. They aren't asked again.
    pub crashed_libraries: Vec<usize>,
    /// The kinds of run in which the reference with noise has crashed or hung.
    pub excluded_noise: Vec<noise::Kind>,
}

impl ProblemRequest {
    pub fn new(problem: Problem, reference: Option<(PathBuf, String)>, validators: Vec<usize>) -> Self {
        Self {
            problem,
            reference,
            routines: None,
            validators,
            crashed_libraries: Vec::new(),
            excluded_noise: Vec::new(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub solution: Solution,
    pub executable: Executable,
}

impl Candidate {
    pub fn recipe(&self) -> Option<&Recipe> {
        match &self.executable {
            Executable::Kernel(recipe) => Some(recipe),
            Executable::Library(_) | Executable::Callable(_) => None,
        }
    }

    pub fn is_callable(&self) -> bool {
        matches!(self.executable, Executable::Callable(_))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Executable {
    Kernel(Box<Recipe>),
    /// An index into the settings' libraries.
    Library(usize),
    Callable(Box<Callable>),
}

impl From<Callable> for Candidate {
    fn from(callable: Callable) -> Self {
        Self { solution: callable.solution.clone(), executable: Executable::Callable(callable.into()) }
    }
}

/// What one command found out about one solution.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SolutionReport {
    /// The counts of each batch that has run.
    pub batches: Vec<Counts>,
    pub verdicts: Vec<Verdict>,
    pub values: Values,
    /// The keys of the values that validators have reported.
    pub validator_keys: IndexSet<String>,
    pub samples_us: Vec<f64>,
    /// The status and the reason, if something other than a verdict has ended the solution.
    pub stop: Option<(Status, String)>,
    /// Whether the stop is the machine's fault.
    pub machine_fault: bool,
    /// Whether a plugin has returned an error or crashed.
    pub plugin_fault: bool,
    /// Whether the worker holds so much that it can't give back that it should be replaced.
    pub needs_new_worker: bool,
    /// The worker turns this into values.
    #[serde(skip)]
    pub breakdown: Box<Breakdown>,
}

impl SolutionReport {
    pub fn stopped(status: Status, reason: impl ToString) -> Self {
        Self { stop: Some((status, reason.to_string())), ..Self::default() }
    }

    /// If the solution has failed, puts a likely cause in front of the reason.
    pub fn explain_failure(&mut self, cause: impl FnOnce() -> Option<String>) {
        let explained = |reason: &str| match cause() {
            Some(cause) => format!("{cause}\n{reason}"),
            None => reason.into(),
        };
        if let Some(verdict) = self.verdicts.iter_mut().find(|verdict| verdict.status == Status::Failed) {
            verdict.reason = explained(&verdict.reason).into();
        } else if let Some((Status::Failed, reason)) = &mut self.stop {
            *reason = explained(reason);
        }
    }

    /// The number of validators that have failed or skipped the solution.
    pub fn rejections(&self) -> usize {
        self.verdicts.iter().filter(|verdict| !verdict.status.can_win()).count()
    }

    pub fn can_win(&self) -> bool {
        self.stop.is_none() && self.rejections() == 0
    }
}

/// Adds a verdict, and keeps one for each validator. Its first rejection is final, and `Passed` replaces `Unchecked`.
pub fn merge_verdict(verdicts: &mut Vec<Verdict>, new: Verdict) {
    let Some(old) = verdicts.iter_mut().find(|old| old.validator == new.validator) else {
        verdicts.push(new);
        return;
    };
    let precedence = |status| match status {
        Status::Unchecked => 0,
        Status::Passed => 1,
        _ => 2,
    };
    let adds_reason = old.status == new.status && old.reason.is_empty();
    if precedence(new.status) > precedence(old.status) || adds_reason {
        *old = new;
    }
}
