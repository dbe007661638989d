//! A shard as its coordinator sees it: a folder with a journal that grows.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Merger, Shard};
use crate::error::{At, Error, Exit, Result};
use crate::journal::{self, Header, Journal, JournalIndex, Progress, Record};

/// What a shard prints.
pub const LOG: &str = "log";
/// Why it gave up. A scheduler needn't tell even its exit status.
const ERROR: &str = "error.json";

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Due,
    Alive,
    Ended,
    /// It won't be started again, and hasn't got to its end.
    Unfinished,
}

pub struct ShardState {
    pub shard: Shard,
    pub folder: PathBuf,
    pub state: State,
    pub starts: u32,
    /// Whether its results can't be merged.
    pub is_left_out: bool,
    archive: JournalIndex,
    pass: usize,
}

/// In a shard's own process.
pub fn record_error(folder: &Path, error: &Error) {
    // It is in the log too.
    let _ = fs::write(folder.join(ERROR), serde_json::json!(error).to_string());
}

impl ShardState {
    /// Gives the shard what the `whole` run knows of its problems, which another device or shard may have measured.
    pub fn open<'a>(
        shard: Shard,
        folder: PathBuf,
        keys: impl Iterator<Item = &'a str> + Clone,
        whole: &JournalIndex,
    ) -> Result<Self> {
        let mut journal = Journal::open(&folder, true)?;
        for (index, pass) in whole.passes.iter().enumerate() {
            let own = journal.earlier.passes.get(index);
            let unknown = keys.clone().filter(|key| own.is_none_or(|own| !own.problems.contains_key(*key)));
            let problems: Vec<_> = unknown.filter_map(|key| pass.problems.get(key)).collect();
            if let Some(header) = pass.progress.header.as_ref().filter(|_| !problems.is_empty()) {
                let mut header = Header { shard: Some(shard.clone()), ..header.clone() };
                header.run.problem_count = shard.problems;
                journal.write(&Record::Run(header.into()))?;
                problems.into_iter().try_for_each(|records| journal.copy(whole, records, index as u64))?;
            }
        }
        let archive = JournalIndex::open(&folder.join(journal::FILE_NAME))?;
        Ok(Self { shard, folder, state: State::Due, starts: 0, is_left_out: false, archive, pass: 0 })
    }

    pub fn seed(&self) -> Option<u64> {
        self.archive.passes.first().map(|pass| pass.run.seed)
    }

    /// What the journal holds so far may be outdated: a problem counts once the shard has gone over it again.
    pub fn begin_pass(&mut self, pass: u64) {
        self.archive.passes.iter_mut().for_each(|pass| pass.progress = Progress::default());
        (self.archive.exit, self.state, self.starts, self.pass) = (None, State::Due, 0, pass as usize);
    }

    pub fn start(&mut self) {
        let _ = fs::remove_file(self.folder.join(ERROR));
        (self.state, self.starts) = (State::Alive, self.starts + 1);
    }

    pub fn read_on(&mut self) -> Result<()> {
        self.archive.read_on().at(self.shard.id)
    }

    /// `None` until it has begun this pass.
    pub fn header(&self) -> Option<&Header> {
        self.archive.passes.get(self.pass)?.progress.header.as_ref()
    }

    /// `None` unless it has got to its end.
    pub fn exit(&self) -> Option<Exit> {
        self.archive.exit.map(Exit::from_code)
    }

    /// Why it has gone before its end.
    pub fn loss(&self) -> Error {
        let left = fs::read(self.folder.join(ERROR)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let unknown = || format!("it stopped before its end (see {})", self.folder.join(LOG).display());
        left.unwrap_or_else(|| Error::environment(unknown()))
    }

    /// Hands over the problems that it has finished since the last call, and if it is unfinished the others too.
    pub fn hand_over(&mut self, merger: &mut Merger) -> Result<()> {
        let Some(pass) = self.archive.passes.get_mut(self.pass) else { return Ok(()) };
        let Some(header) = &pass.progress.header else { return Ok(()) };
        merger.introduce(header, &std::mem::take(&mut pass.notes))?;
        let mut news = std::mem::take(&mut pass.progress.finished);
        if self.state == State::Unfinished {
            news.extend(pass.progress.begun.drain(..));
        }
        let problems = &self.archive.passes[self.pass].problems;
        let mut news = news.into_iter().filter_map(|index| problems.get_index(index));
        news.try_for_each(|(key, records)| merger.take(&self.archive, key, records))
    }
}
