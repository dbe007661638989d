//! What the supervisor asks of a worker, and what comes back.

use std::path::PathBuf;

use kernmark_plugin_api::{Counts, DeviceInfo, Problem, Row, Run, Solution, Status, Values, Verdict};
use serde::{Deserialize, Serialize};

use crate::compile::{Target, noise};
use crate::device::{Choice, TimerOptions};
use crate::error::Result;
use crate::kernel_file::Recipe;
use crate::plugins::{ConfiguredPlugin, Note};

/// The first message. The replies are a [`Ready`], and then the timer's description of itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub device: Choice,
    /// Those of all problems.
    pub validators: Vec<ConfiguredPlugin>,
    pub libraries: Vec<ConfiguredPlugin>,
    pub out_dir: String,
    pub seed: u64,
    pub measuring: MeasureOptions,
    pub print_args: bool,
}

/// The options that bear on a solution's result.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MeasureOptions {
    pub timer: TimerOptions,
    /// Untimed launches before each timed batch
    pub warmups: u32,
    /// Take exactly so many samples of every solution, and hold no race
    pub syncs: Option<u32>,
    /// Launches in each sample, back to back
    pub enqueues: u32,
    /// Launch each solution once, with no timer: for ncu or compute-sanitizer
    pub once: bool,
    /// Check every solution as strictly as the winner, and hide the random inputs from its set-up
    pub strict: bool,
    /// The most of the device's memory to use for tensors and references
    pub memory_limit: Option<u64>,
}

impl Default for MeasureOptions {
    fn default() -> Self {
        let timer = TimerOptions::default();
        Self { timer, warmups: 0, syncs: None, enqueues: 1, once: false, strict: false, memory_limit: None }
    }
}

impl MeasureOptions {
    /// Takes the counts that the problems' sources ask for, unless the command line has its own.
    pub(crate) fn apply_asked_counts(&mut self, problems: &[Problem]) {
        let is_open = !self.once && (self.warmups, self.syncs, self.enqueues) == (0, None, 1);
        if let Some(asked) = problems.iter().filter_map(Problem::asked_counts).reduce(Counts::max).filter(|_| is_open) {
            (self.warmups, self.syncs, self.enqueues) =
                (asked.warmups, Some(asked.syncs.max(1)), asked.enqueues.max(1));
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ready {
    pub device: DeviceInfo,
    pub target: Target,
}

#[derive(Serialize, Deserialize)]
pub enum Command {
    BeginRun(Run),
    /// The reply is each library's [`Candidate`]s, or its error.
    BeginProblem(ProblemRequest),
    /// Checks a solution and takes its first samples. The reply is its [`SolutionReport`].
    Try {
        candidate: Candidate,
        best_us: Option<f64>,
    },
    /// Takes a sample for each index in `order`, until one fails. The reply is each entrant's [`SolutionReport`].
    Time {
        entrants: Vec<Candidate>,
        order: Vec<usize>,
    },
    /// Gives the winner the checks that are too slow for every solution. The reply is its [`SolutionReport`].
    CheckWinner(Candidate),
    /// The reply is [`SolutionReport`], since a validator may still err.
    EndSolution(Row),
    /// The reply is the device's ceilings, as values.
    MeasureCeilings,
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
    Offers(Vec<Offer>),
    Report(SolutionReport),
    Reports(Vec<SolutionReport>),
    Ceilings(Option<Values>),
}

/// One library's solutions of a problem, or its error.
pub type Offer = Result<Vec<Candidate>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct ProblemRequest {
    pub problem: Problem,
    /// The path and text of the kernel file that has its reference.
    pub reference: Option<(PathBuf, String)>,
    /// Its chain, as indices into the settings' validators.
    pub validators: Vec<usize>,
    /// The indices of libraries that aren't to be asked, since they have crashed on it.
    pub silenced: Vec<usize>,
    /// The runs in which the reference with noise has crashed or hung.
    pub refused_noise: Vec<noise::Kind>,
}

impl ProblemRequest {
    pub fn new(problem: Problem, reference: Option<(PathBuf, String)>, validators: Vec<usize>) -> Self {
        Self { problem, reference, validators, silenced: Vec::new(), refused_noise: Vec::new() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub solution: Solution,
    pub executable: Executable,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Executable {
    Kernel(Box<Recipe>),
    /// An index into the settings' libraries.
    Library(usize),
}

/// What one command found out about one solution.
#[derive(Default, Serialize, Deserialize)]
pub struct SolutionReport {
    pub batches: Vec<Counts>,
    pub verdicts: Vec<Verdict>,
    pub values: Values,
    pub samples_us: Vec<f64>,
    /// An end that is no validator's verdict.
    pub stop: Option<(Status, String)>,
    /// Whether that end is the machine's fault.
    pub machine_fault: bool,
    /// Whether a plugin erred.
    pub plugin_fault: bool,
}

impl SolutionReport {
    pub fn stopped(status: Status, reason: impl ToString) -> Self {
        Self { stop: Some((status, reason.to_string())), ..Self::default() }
    }

    /// If the solution has failed, puts a likely cause in front of the reason.
    pub fn explain_failure(&mut self, cause: impl FnOnce() -> Option<String>) {
        let explained = |reason: &str| cause().map_or(reason.into(), |cause| format!("{cause}\n{reason}"));
        if let Some(verdict) = self.verdicts.iter_mut().find(|verdict| verdict.status == Status::Failed) {
            verdict.reason = explained(&verdict.reason).into();
        } else if let Some((Status::Failed, reason)) = &mut self.stop {
            *reason = explained(reason);
        }
    }

    pub fn objections(&self) -> usize {
        self.verdicts.iter().filter(|verdict| !verdict.status.can_win()).count()
    }

    pub fn is_out(&self) -> bool {
        self.stop.is_some() || self.objections() > 0
    }
}

/// Adds a verdict to those so far. A validator's first objection stands, and a pass overrides an abstention.
pub fn merge_verdict(verdicts: &mut Vec<Verdict>, new: Verdict) {
    let weight = |status| match status {
        Status::Unchecked => 0,
        Status::Passed => 1,
        _ => 2,
    };
    match verdicts.iter_mut().find(|old| old.validator == new.validator) {
        Some(old) if weight(new.status) > weight(old.status) || (old.reason.is_empty() && old.status == new.status) => {
            *old = new;
        }
        Some(_) => {}
        None => verdicts.push(new),
    }
}
