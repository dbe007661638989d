//! A run that is spread over a fleet: it starts the shards, starts lost ones again, and merges as they go.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kernmark_plugin_api::{Level, Values};

use super::local::{self, Local};
use super::shard::{ShardState, State};
use super::slurm::Slurm;
use super::{ClusterOptions, Merger, Partition, ShardId, ShardLauncher, Task};
use crate::cancellation::Cancellation;
use crate::device::Choice;
use crate::engine::{RunOptions, Workload};
use crate::error::{At, Error, Exit, Fault, Result, bail_input};
use crate::journal::{Header, Journal};
use crate::plugins::{Note, Notes};

struct Coordinator {
    fleet: Box<dyn ShardLauncher>,
    /// What the fleet has to say.
    notes: Notes,
    parts: Vec<ShardState>,
    merger: Merger,
    task: Task,
    options: RunOptions,
    cluster: ClusterOptions,
    cancellation: Cancellation,
    /// On this machine, the ids of all devices.
    devices: Option<String>,
}

/// Refuses the inputs that can't be given to several shards.
pub fn check_inputs(inputs: &[String]) -> Result<()> {
    let is_pipe = |name: &&String| *name == "-" || Path::new(name).metadata().is_ok_and(|it| it.file_type().is_fifo());
    if let Some(name) = inputs.iter().find(is_pipe) {
        bail_input!("{name}: every shard reads the inputs, and a pipe can be read only once; save it to a file");
    }
    Ok(())
}

/// Makes a run on several devices, or through Slurm.
pub fn run(workload: Workload, cluster: ClusterOptions, cancellation: &Cancellation) -> Result<Exit> {
    let notes = Notes::default();
    let choices = &cluster.devices;
    let wanted = cluster.slurm.as_ref().map_or(choices.len() as u32, |slurm| slurm.tasks);
    let count = wanted.min(workload.problems.len() as u32);
    let (fleet, devices): (Box<dyn ShardLauncher>, _) = match &cluster.slurm {
        Some(slurm) => (Box::new(Slurm::new(slurm, &choices[0], count, notes.clone())), None),
        None => (Box::new(Local::new(&choices[..count as usize])), Some(local::like_devices(choices)?)),
    };
    let device = match &choices[0] {
        Choice::Auto if cluster.slurm.is_some() => Choice::AnyGpu,
        device => device.clone(),
    };

    let partition = Partition::new(&workload, count)?;
    let Workload { options, chain, problems, remarks, protected_inputs: _protected_inputs, .. } = workload;
    let out = options.folder()?;
    let journal = Journal::open(&out, options.resume)?;
    let shards = folder_of_shards(&out)?;
    super::allow_open_journals(count as usize);
    let open = |id: ShardId| {
        let keys = partition.problems_of(id).iter().map(|&index| problems[index].key.as_str());
        ShardState::open(partition.shard(id), id.folder(&shards), keys, &journal.earlier).at(id)
    };
    let parts: Vec<_> = (1..=count).map(|number| open(ShardId { number, count })).collect::<Result<_>>()?;
    let earlier_seed = journal.earlier.passes.first().map(|pass| pass.run.seed);
    let seed = options.choose_seed(earlier_seed.or_else(|| parts.iter().find_map(ShardState::seed)));
    let task = Task { shards, device, seed, pass: 0 };
    let merger = Merger::new(journal, &chain, &out)?;
    // Each shard has the sources' remarks in its journal, and the merger passes them on once.
    remarks.take();
    drop(problems);

    let cancellation = cancellation.clone();
    let mut coordinator = Coordinator { fleet, notes, parts, merger, task, options, cluster, cancellation, devices };
    let is_whole = coordinator.all_passes(&out);
    drop(coordinator.fleet);
    coordinator.merger.finalize(is_whole)
}

/// Absolute, since a scheduler may start a shard elsewhere.
fn folder_of_shards(out: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(out)?.join("shards");
    if folder.to_str().is_none() {
        bail_input!("{}: the path isn't UTF-8; give another --out", folder.display());
    }
    Ok(folder)
}

impl Coordinator {
    /// Whether every shard got to its end.
    fn all_passes(&mut self, out: &Path) -> Result<bool> {
        loop {
            let followed = self.follow();
            if self.merger.header(self.task.pass).is_some() {
                self.merger.end_pass();
            }
            followed?;
            let lacking = self.numbers(|part| part.state != State::Ended || part.is_left_out);
            if !lacking.is_empty() {
                let advice = format!("to go on, give the same command --out {} --resume", out.display());
                if self.cancellation.is_cancelled() {
                    self.merger.exit.raise(Exit::Interrupted);
                    self.merger.note(Note::Log(Level::Terse, format!("interrupted; {advice}")))?;
                } else {
                    let shards = super::name(&lacking, self.parts.len() as u32);
                    self.merger.complain(&Error::environment(format_args!("unfinished: {shards}; {advice}")))?;
                }
                return Ok(false);
            }
            if !self.merger.needs_another_pass() {
                return Ok(true);
            }
            self.task.pass += 1;
        }
    }

    fn numbers(&self, counts: impl Fn(&ShardState) -> bool) -> Vec<u32> {
        self.parts.iter().filter(|part| counts(part)).map(|part| part.shard.id.number).collect()
    }

    /// One pass, until no shard is left running.
    fn follow(&mut self) -> Result<()> {
        self.parts.iter_mut().for_each(|part| part.begin_pass(self.task.pass));
        let mut is_stopping = false;
        while self.parts.iter().any(|part| matches!(part.state, State::Due | State::Alive)) {
            self.start_due()?;
            self.pass_on_notes()?;
            self.pause(is_stopping);
            if self.cancellation.is_cancelled() && !std::mem::replace(&mut is_stopping, true) {
                self.fleet.stop(&self.numbers(|part| part.state == State::Alive));
            }
            // Asked before the journals are read, so that a shard that has gone has written all that it will.
            let alive = self.fleet.alive()?;
            self.review(&alive)?;
            self.merge()?;
        }
        self.pass_on_notes()
    }

    fn pass_on_notes(&mut self) -> Result<()> {
        self.notes.take().into_iter().try_for_each(|note| self.merger.note(note))
    }

    /// Ctrl-C cuts it short.
    fn pause(&self, is_stopping: bool) {
        let (start, period) = (Instant::now(), self.fleet.period());
        let period = if is_stopping { period.min(Duration::from_secs(1)) } else { period };
        while start.elapsed() < period && self.cancellation.is_cancelled() == is_stopping {
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    fn start_due(&mut self) -> Result<()> {
        let (due, is_first) = (self.numbers(|part| part.state == State::Due), self.parts[0].starts == 0);
        self.parts.iter_mut().filter(|part| part.state == State::Due).for_each(ShardState::start);
        if due.is_empty() || self.cancellation.is_cancelled() {
            return Ok(());
        }
        match self.fleet.start(&due, &self.task, &self.cluster.arguments) {
            // That costs these shards a try, and the others nothing.
            Err(error) if !is_first => self.merger.note(Note::Log(Level::Terse, error.to_string())),
            started => started,
        }
    }

    /// Reads on in the journals, and decides what becomes of the shards that have gone.
    fn review(&mut self, alive: &BTreeSet<u32>) -> Result<()> {
        let retries = self.cluster.retries;
        for part in self.parts.iter_mut().filter(|part| part.state == State::Alive) {
            part.read_on()?;
            if alive.contains(&part.shard.id.number) {
                continue;
            }
            part.state = State::Unfinished;
            if let Some(exit) = part.exit() {
                part.state = State::Ended;
                self.merger.exit.raise(exit);
            } else if !self.cancellation.is_cancelled() && !part.is_left_out {
                let loss = part.loss().at(part.shard.id);
                if loss.fault == Fault::Input || part.starts > retries {
                    self.merger.complain(&loss)?;
                } else {
                    part.state = State::Due;
                    let warning = format!("{loss}; it starts again from its journal ({} of {retries})", part.starts);
                    self.merger.note(Note::Log(Level::Terse, warning))?;
                }
            }
        }
        Ok(())
    }

    fn merge(&mut self) -> Result<()> {
        if self.merger.header(self.task.pass).is_none() {
            self.begin_pass()?;
        }
        let Some(first) = self.merger.header(self.task.pass).cloned() else { return Ok(()) };
        for part in self.parts.iter_mut().filter(|part| !part.is_left_out) {
            let Some(header) = part.header() else { continue };
            match check_belongs(part, header, &first) {
                Ok(()) => part.hand_over(&mut self.merger)?,
                Err(error) => {
                    part.is_left_out = true;
                    self.fleet.stop(&[part.shard.id.number]);
                    self.merger.complain(&error.at(format_args!("{} is left out", part.shard.id)))?;
                }
            }
        }
        Ok(())
    }

    /// As soon as the device and the number of problems are known. Each shard finds out for itself how many it skips.
    fn begin_pass(&mut self) -> Result<()> {
        let is_awaited = |part: &ShardState| part.header().is_none() && part.state != State::Unfinished;
        let Some(mut header) = self.parts.iter().find_map(ShardState::header).cloned() else { return Ok(()) };
        if self.options.skip_known && self.parts.iter().any(is_awaited) {
            return Ok(());
        }
        header.run.command = self.options.command_text().into();
        header.run.device.id = self.devices.clone().map_or(header.run.device.id, Into::into);
        let count = |part: &ShardState| part.header().map_or(part.shard.problems, |header| header.run.problem_count);
        let kept = self.options.selection.problems_to_keep(&self.merger.journal.earlier, self.task.pass);
        let problem_count = self.parts.iter().map(count).sum::<u64>() + kept.len() as u64;
        self.merger.begin_pass(header, problem_count, &Values::new())?;
        self.merger.keep(&kept, self.task.pass)
    }
}

fn check_belongs(part: &ShardState, header: &Header, first: &Header) -> Result<()> {
    if header.shard.as_ref() != Some(&part.shard) {
        bail_input!("it found other problems or kernels; keep the input files and the configuration as they are");
    }
    let advice = "choose nodes of one kind, as with --partition or --gpus TYPE:1";
    Merger::check_alike(first, header).map_err(|error| Error::input(format_args!("{error}; {advice}")))
}
