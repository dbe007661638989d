//! A shard as its coordinator sees it: a folder with a journal that grows.

use std::fs;
use std::path::{Path, PathBuf};

use super::Merger;
use crate::error::{At, Error, Exit, Result};
use crate::journal::{Header, Journal, JournalIndex, Progress, Record, Shard};

/// The file for what a shard prints.
pub const LOG_FILE: &str = "log";
/// The file for the error that has ended a shard. A scheduler may not even report the exit status.
pub const ERROR_FILE: &str = "error.json";

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// The shard has to be started, or started again.
    Pending,
    /// The shard is running or queued.
    Alive,
    Ended,
    /// The shard hasn't got to its end, and won't be started again.
    Abandoned,
}

pub struct ShardState {
    pub description: Shard,
    pub phase: Phase,
    /// How often the shard has been started in this pass.
    pub starts: u32,
    /// Whether the shard's results can't be merged.
    pub is_left_out: bool,
    folder: PathBuf,
    journal: JournalIndex,
    pass: usize,
}

/// Leaves an error for the coordinator to find. A shard's own process calls this.
pub fn record_error(folder: &Path, error: &Error) {
    // If this fails, the error is still in the log.
    let _ = fs::write(folder.join(ERROR_FILE), serde_json::json!(error).to_string());
}

impl ShardState {
    /// Opens the journal of a shard whose problems have these `keys`.
    pub fn open(description: Shard, folder: PathBuf, keys: &[&str], merged: &JournalIndex) -> Result<Self> {
        let mut journal = Journal::open(&folder, true)?;
        copy_missing_problems(merged, &mut journal, &description, keys)?;
        let journal = journal.reread()?;
        Ok(Self { description, phase: Phase::Pending, starts: 0, is_left_out: false, folder, journal, pass: 0 })
    }

    pub fn number(&self) -> u32 {
        self.description.id.number
    }

    pub fn seed(&self) -> Option<u64> {
        self.journal.passes.first().map(|pass| pass.run.seed)
    }

    pub fn begin_pass(&mut self, pass: u64) {
        // The journal's results may be outdated, so a problem counts only once the shard has gone over it again.
        for earlier in &mut self.journal.passes {
            earlier.progress = Progress::default();
        }
        self.journal.exit = None;
        self.phase = Phase::Pending;
        self.starts = 0;
        self.pass = pass as usize;
    }

    pub fn mark_started(&mut self) {
        let _ = fs::remove_file(self.folder.join(ERROR_FILE));
        self.phase = Phase::Alive;
        self.starts += 1;
    }

    pub fn scan_journal(&mut self) -> Result<()> {
        self.journal.scan_new_lines().at(self.description.id)
    }

    /// Returns `None` until the shard has begun this pass.
    pub fn header(&self) -> Option<&Header> {
        self.journal.passes.get(self.pass)?.progress.header.as_ref()
    }

    /// Counts the shard's problems. Once the shard has begun the pass, the skipped problems are left out.
    pub fn problem_count(&self) -> u64 {
        self.header().map_or(self.description.problems, |header| header.run.problem_count)
    }

    /// Returns `None` unless the shard has got to its end.
    pub fn exit(&self) -> Option<Exit> {
        self.journal.exit.map(Exit::from_code)
    }

    /// Explains why the shard has exited before its end.
    pub fn error(&self) -> Error {
        if let Ok(bytes) = fs::read(self.folder.join(ERROR_FILE))
            && let Ok(error) = serde_json::from_slice(&bytes)
        {
            return error;
        }
        Error::environment(format_args!("it stopped before its end (see {})", self.folder.join(LOG_FILE).display()))
    }

    /// Merges the problems that the shard has finished since the last call. If the shard is abandoned, its unfinished
    /// problems are merged too.
    pub fn merge_new_problems(&mut self, merger: &mut Merger) -> Result<()> {
        let Some(pass) = self.journal.passes.get_mut(self.pass) else { return Ok(()) };
        let Some(header) = &pass.progress.header else { return Ok(()) };
        merger.add_notes(header, &std::mem::take(&mut pass.notes))?;
        let mut indices = std::mem::take(&mut pass.progress.finished);
        if self.phase == Phase::Abandoned {
            indices.extend(pass.progress.begun.drain(..));
        }
        for index in indices {
            if let Some((key, records)) = self.journal.passes[self.pass].problems.get_index(index) {
                merger.add_problem(&self.journal, key, records)?;
            }
        }
        Ok(())
    }
}

/// Gives a shard's journal the merged run's results for its problems, which another shard may have measured.
fn copy_missing_problems(merged: &JournalIndex, journal: &mut Journal, shard: &Shard, keys: &[&str]) -> Result<()> {
    for (index, pass) in merged.passes.iter().enumerate() {
        let Some(header) = &pass.progress.header else { continue };
        let own_pass = journal.earlier.passes.get(index);
        let is_missing = |key: &str| own_pass.is_none_or(|own| !own.problems.contains_key(key));
        let missing: Vec<_> =
            keys.iter().filter(|key| is_missing(key)).filter_map(|key| pass.problems.get(*key)).collect();
        if missing.is_empty() {
            continue;
        }
        let mut header = Header { shard: Some(shard.clone()), ..header.clone() };
        header.run.problem_count = shard.problems;
        journal.write(&Record::Run(header.into()))?;
        for records in missing {
            journal.copy(merged, records, index as u64)?;
        }
    }
    Ok(())
}
