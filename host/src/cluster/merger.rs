//! Makes one run of several journals: a journal of its own, and one sequence of events for the reporters.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kernmark_plugin_api::{Event, Level, Values};

use crate::device;
use crate::error::{Error, Exit, Result, bail_input};
use crate::journal::replay;
use crate::journal::{Header, Journal, JournalIndex, Moment, ProblemRecords, Record};
use crate::plugins::reporters::Reporters;
use crate::plugins::{Chain, Note};

pub struct Merger {
    pub journal: Journal,
    pub exit: Exit,
    reporters: Reporters,
    out: PathBuf,
    /// Of the pass at hand, or the last one. `None` until the reporters have heard of a run.
    header: Option<Header>,
    taken: HashSet<String>,
    /// Every shard makes the same remarks on the configuration.
    heard: Vec<Note>,
}

impl Merger {
    pub fn new(journal: Journal, chain: &Chain, out: &Path) -> Result<Self> {
        let (reporters, (taken, heard)) = (Reporters::new(chain, out)?, Default::default());
        Ok(Self { journal, exit: Exit::Success, reporters, out: out.into(), header: None, taken, heard })
    }

    /// Refuses a part whose times can't stand in one run with those of the `first`.
    pub fn check_alike(first: &Header, part: &Header) -> Result<()> {
        let [expected, found] = [first, part].map(|header| device::kind(&header.run.device));
        if expected != found {
            bail_input!("it ran on {found}, and the others on {expected}; unlike devices don't make one run");
        }
        if first.options != part.options {
            bail_input!("it was timed with other options: {}, and not {}", part.options, first.options);
        }
        Ok(())
    }

    /// The header of this pass, if it has begun.
    pub fn header(&self, pass: u64) -> Option<&Header> {
        self.header.as_ref().filter(|header| header.run.index == pass)
    }

    /// Begins a pass like that of one part. `unrecorded` is for the reporters alone.
    pub fn begin_pass(&mut self, mut header: Header, problem_count: u64, unrecorded: &Values) -> Result<()> {
        self.journal.check_device(&header.run.device)?;
        if let Some(shard) = header.shard.take() {
            let values = header.run.values.iter().filter(|(key, _)| *key != "shard");
            header.run.values = values.map(|(key, value)| (key, value.clone())).collect();
            header.run.values.set("shards", u64::from(shard.id.count));
        }
        header.run.problem_count = problem_count;
        header.run.values.set("out", &*self.out.to_string_lossy());
        self.journal.write(&Record::Run(header.clone().into()))?;
        header.run.values.merge(unrecorded);
        self.reporters.send(Event::PreBenchmarkRun(&header.run));
        (self.header, self.taken, self.heard) = (Some(header), HashSet::new(), Vec::new());
        Ok(())
    }

    /// Passes on what a part has to say of itself.
    pub fn introduce(&mut self, part: &Header, notes: &[(Moment, Note)]) -> Result<()> {
        let differs = |key| {
            let [first, own] = [self.header.as_ref()?, part].map(|header| header.run.device.values.text(key));
            let warning = format!("the {key}s differ: {}, and {}", first?, own?);
            (first != own).then_some((Moment::BeforeProblems, Note::Log(Level::Terse, warning)))
        };
        let warnings: Vec<_> = ["driver", "compiler"].into_iter().filter_map(differs).collect();
        for (moment, note) in notes.iter().chain(&warnings) {
            if !self.heard.contains(note) {
                self.heard.push(note.clone());
                self.reporters.note(note);
                self.journal.write(&Record::Note { note: note.clone(), moment: *moment })?;
            }
        }
        Ok(())
    }

    /// Takes a problem of a part, unless this pass has it already.
    pub fn take(&mut self, archive: &JournalIndex, key: &str, records: &ProblemRecords) -> Result<()> {
        if let Some(header) = &self.header
            && self.taken.insert(key.into())
        {
            self.journal.copy(archive, records, header.run.index)?;
            self.exit.raise(replay::problem(&mut self.reporters, archive, records)?);
        }
        Ok(())
    }

    /// Takes problems that its own journal has from an earlier run.
    pub fn keep(&mut self, keys: &[String], pass: u64) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let archive = self.journal.reread()?;
        let problems = &archive.passes[pass as usize].problems;
        keys.iter().try_for_each(|key| self.take(&archive, key, &problems[key]))
    }

    pub fn note(&mut self, note: Note) -> Result<()> {
        if self.header.is_none() {
            note.print();
            return Ok(());
        }
        self.reporters.note(&note);
        self.journal.write(&Record::Note { note, moment: Moment::BeforeFinalize })
    }

    /// An error after which the run goes on.
    pub fn complain(&mut self, error: &Error) -> Result<()> {
        self.exit.raise(Exit::of(error));
        self.note(Note::Log(Level::Error, error.to_string()))
    }

    pub fn end_pass(&mut self) {
        self.reporters.send(Event::PostBenchmarkRun);
    }

    pub fn needs_another_pass(&mut self) -> bool {
        self.reporters.need_more_benchmark_runs()
    }

    fn end_journal(&mut self) -> Result<()> {
        self.journal.removal_warning().map(|warning| self.note(warning)).transpose()?;
        self.journal.end(self.exit)
    }

    /// Finishes the reports, whatever has happened. Only a run that is whole gets an end in its journal.
    pub fn finalize(mut self, is_whole: Result<bool>) -> Result<Exit> {
        let ended = is_whole.and_then(|is_whole| if is_whole { self.end_journal() } else { Ok(()) });
        if self.header.is_some() {
            self.exit.raise(self.reporters.finalize());
        }
        ended.map(|()| self.exit)
    }
}
