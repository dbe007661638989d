//! The coordinator starts a run's shards, restarts the lost ones, and merges their results as they come.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kernmark_plugin_api::{Level, Problem, Values};

use super::local::{self, Local};
use super::shard::{Phase, ShardState};
use super::slurm::Slurm;
use super::{ClusterOptions, Merger, Partition, SHARDS_FOLDER, ShardLauncher, Task};
use crate::cancellation::Cancellation;
use crate::device::Choice;
use crate::engine::{RunOptions, Workload};
use crate::error::{At, Error, Exit, Fault, Result, bail_input};
use crate::journal::{Header, Journal, JournalIndex, ShardId, name_shards};
use crate::plugins::{Note, Notes};

struct Coordinator {
    launcher: Box<dyn ShardLauncher>,
    launcher_notes: Notes,
    shards: Vec<ShardState>,
    merger: Merger,
    task: Task,
    options: RunOptions,
    cluster: ClusterOptions,
    cancellation: Cancellation,
    /// The ids of all devices, if the shards run on this machine.
    device_ids: Option<String>,
}

/// Refuses the inputs that can't be given to several shards.
pub fn check_inputs(inputs: &[String]) -> Result<()> {
    for name in inputs {
        if name == "-" || Path::new(name).metadata().is_ok_and(|metadata| metadata.file_type().is_fifo()) {
            bail_input!("{name}: every shard reads the inputs, and a pipe can be read only once; save it to a file");
        }
    }
    Ok(())
}

/// Makes a run on several devices, or through Slurm.
pub fn run(workload: Workload, cluster: ClusterOptions, cancellation: &Cancellation) -> Result<Exit> {
    let devices = &cluster.devices;
    let wanted = cluster.slurm.as_ref().map_or(devices.len() as u32, |slurm| slurm.tasks);
    let count = wanted.min(workload.problems.len() as u32);
    let launcher_notes = Notes::default();
    let launcher: Box<dyn ShardLauncher> = match &cluster.slurm {
        Some(slurm) => Box::new(Slurm::new(slurm, &devices[0], count, launcher_notes.clone())),
        None => Box::new(Local::new(&devices[..count as usize])),
    };
    let device_ids = if cluster.slurm.is_none() { Some(local::ids_of_one_kind(devices)?) } else { None };
    let device = match &devices[0] {
        Choice::Auto if cluster.slurm.is_some() => Choice::AnyGpu,
        device => device.clone(),
    };

    let partition = Partition::new(&workload, count)?;
    let Workload { options, chain, problems, remarks, protected_inputs: _protected_inputs, .. } = workload;
    let out = options.folder()?;
    let journal = Journal::open(&out, options.resume)?;
    let folder = folder_of_shards(&out)?;
    let shards = open_shards(&partition, problems, &folder, &journal.earlier)?;
    if cancellation.is_cancelled() {
        return Ok(Exit::Interrupted);
    }
    let earlier_seed = journal.earlier.passes.first().map(|pass| pass.run.seed);
    let seed = options.choose_seed(earlier_seed.or_else(|| shards.iter().find_map(ShardState::seed)));
    let merger = Merger::new(journal, &chain, &out)?;
    // Each shard has the sources' remarks in its journal, and the merger passes them on once.
    remarks.take();

    let mut coordinator = Coordinator {
        launcher,
        launcher_notes,
        shards,
        merger,
        task: Task { shards: folder, device, seed, pass: 0 },
        options,
        cluster,
        cancellation: cancellation.clone(),
        device_ids,
    };
    let is_complete = coordinator.run_passes(&out);
    drop(coordinator.launcher);
    coordinator.merger.finalize(is_complete)
}

/// The path is absolute, since a scheduler may start a shard in another working directory.
fn folder_of_shards(out: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(out)?.join(SHARDS_FOLDER);
    if folder.to_str().is_none() {
        bail_input!("{}: the path isn't UTF-8; give another --out", folder.display());
    }
    Ok(folder)
}

/// Consumes the problems, since they may be large and the coordinator has no further use for them.
fn open_shards(
    partition: &Partition,
    problems: Vec<Problem>,
    folder: &Path,
    earlier: &JournalIndex,
) -> Result<Vec<ShardState>> {
    let count = partition.shard_count();
    super::allow_open_journals(count as usize);
    let mut shards = Vec::new();
    for number in 1..=count {
        let id = ShardId { number, count };
        let keys: Vec<_> = partition.problems_of(id).iter().map(|&index| problems[index].key.as_str()).collect();
        shards.push(ShardState::open(partition.shard(id), id.folder(folder), &keys, earlier).at(id)?);
    }
    Ok(shards)
}

impl Coordinator {
    /// Returns whether every shard got to its end.
    fn run_passes(&mut self, out: &Path) -> Result<bool> {
        loop {
            let result = self.run_pass();
            if self.merger.header(self.task.pass).is_some() {
                self.merger.end_pass();
            }
            result?;
            let unfinished = self.numbers_where(|shard| shard.phase != Phase::Ended || shard.is_left_out);
            if !unfinished.is_empty() {
                self.report_unfinished(&unfinished, out)?;
                return Ok(false);
            }
            if !self.merger.needs_another_pass() {
                return Ok(true);
            }
            self.task.pass += 1;
        }
    }

    /// Follows the shards until none is left running.
    fn run_pass(&mut self) -> Result<()> {
        for shard in &mut self.shards {
            shard.begin_pass(self.task.pass);
        }
        let mut is_stopping = false;
        while self.shards.iter().any(|shard| matches!(shard.phase, Phase::Pending | Phase::Alive)) {
            self.start_pending()?;
            self.forward_notes()?;
            self.pause(is_stopping);
            if self.cancellation.is_cancelled() && !is_stopping {
                is_stopping = true;
                self.launcher.stop(&self.numbers_where(|shard| shard.phase == Phase::Alive));
            }
            // This comes before reading the journals, so that the journal of a shard that has exited is complete.
            let alive = self.launcher.alive()?;
            self.update_shards(&alive)?;
            self.merge()?;
        }
        self.forward_notes()
    }

    fn report_unfinished(&mut self, numbers: &[u32], out: &Path) -> Result<()> {
        let advice = format!("to go on, give the same command --out {} --resume", out.display());
        if self.cancellation.is_cancelled() {
            self.merger.exit.raise(Exit::Interrupted);
            return self.merger.note(Note::Log(Level::Terse, format!("interrupted; {advice}")));
        }
        let shards = name_shards(numbers, self.shards.len() as u32);
        self.merger.record_error(&Error::environment(format_args!("unfinished: {shards}; {advice}")))
    }

    fn numbers_where(&self, condition: impl Fn(&ShardState) -> bool) -> Vec<u32> {
        self.shards.iter().filter(|shard| condition(shard)).map(ShardState::number).collect()
    }

    fn forward_notes(&mut self) -> Result<()> {
        for note in self.launcher_notes.take() {
            self.merger.note(note)?;
        }
        Ok(())
    }

    /// Waits until the next poll, or until the run is cancelled.
    fn pause(&self, is_stopping: bool) {
        let start = Instant::now();
        let mut period = self.launcher.poll_period();
        if is_stopping {
            period = period.min(Duration::from_secs(1));
        }
        while start.elapsed() < period && (is_stopping || !self.cancellation.is_cancelled()) {
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    fn start_pending(&mut self) -> Result<()> {
        let is_first_start = self.shards[0].starts == 0;
        let mut numbers = Vec::new();
        for shard in self.shards.iter_mut().filter(|shard| shard.phase == Phase::Pending) {
            shard.mark_started();
            numbers.push(shard.number());
        }
        if numbers.is_empty() || self.cancellation.is_cancelled() {
            return Ok(());
        }
        match self.launcher.start(&numbers, &self.task, &self.cluster.arguments) {
            // A restart that fails costs these shards one retry, and doesn't affect the others.
            Err(error) if !is_first_start => self.merger.note(Note::Log(Level::Terse, error.to_string())),
            result => result,
        }
    }

    /// Reads the journals' new lines, and decides what becomes of the shards that have exited.
    fn update_shards(&mut self, alive: &BTreeSet<u32>) -> Result<()> {
        let retries = self.cluster.retries;
        for shard in self.shards.iter_mut().filter(|shard| shard.phase == Phase::Alive) {
            shard.scan_journal()?;
            if alive.contains(&shard.number()) {
                continue;
            }
            if let Some(exit) = shard.exit() {
                shard.phase = Phase::Ended;
                self.merger.exit.raise(exit);
                continue;
            }
            shard.phase = Phase::Abandoned;
            if self.cancellation.is_cancelled() || shard.is_left_out {
                continue;
            }
            let error = shard.error().at(shard.description.id);
            if error.fault == Fault::Input || shard.starts > retries {
                self.merger.record_error(&error)?;
            } else {
                shard.phase = Phase::Pending;
                let warning = format!("{error}; it starts again from its journal ({} of {retries})", shard.starts);
                self.merger.note(Note::Log(Level::Terse, warning))?;
            }
        }
        Ok(())
    }

    fn merge(&mut self) -> Result<()> {
        if self.merger.header(self.task.pass).is_none() {
            self.try_to_begin_merging()?;
        }
        let Some(first) = self.merger.header(self.task.pass).cloned() else { return Ok(()) };
        for shard in self.shards.iter_mut().filter(|shard| !shard.is_left_out) {
            let Some(header) = shard.header() else { continue };
            match check_belongs(shard, header, &first) {
                Ok(()) => shard.merge_new_problems(&mut self.merger)?,
                Err(error) => {
                    shard.is_left_out = true;
                    self.launcher.stop(&[shard.number()]);
                    self.merger.record_error(&error.at(format_args!("{} is left out", shard.description.id)))?;
                }
            }
        }
        Ok(())
    }

    /// Begins the merged pass if the device and the number of problems are known by now.
    fn try_to_begin_merging(&mut self) -> Result<()> {
        let Some(mut header) = self.shards.iter().find_map(ShardState::header).cloned() else { return Ok(()) };
        // Each shard finds out for itself how many problems it skips.
        let is_starting = |shard: &ShardState| shard.header().is_none() && shard.phase != Phase::Abandoned;
        if self.options.skip_known && self.shards.iter().any(is_starting) {
            return Ok(());
        }
        header.run.command = self.options.command_text().into();
        if let Some(ids) = &self.device_ids {
            header.run.device.id = ids.as_str().into();
        }
        let kept = self.options.selection.problems_to_keep(&self.merger.journal.earlier, self.task.pass);
        let problem_count = self.shards.iter().map(ShardState::problem_count).sum::<u64>() + kept.len() as u64;
        self.merger.begin_pass(header, problem_count, &Values::new())?;
        self.merger.keep_earlier_problems(&kept, self.task.pass)
    }
}

fn check_belongs(shard: &ShardState, header: &Header, first: &Header) -> Result<()> {
    if header.shard.as_ref() != Some(&shard.description) {
        bail_input!("it found other problems or kernels; keep the input files and the configuration as they are");
    }
    let advice = "choose nodes of one kind, as with --partition or --gpus TYPE:1";
    Merger::check_comparable(first, header).map_err(|error| Error::input(format_args!("{error}; {advice}")))
}
