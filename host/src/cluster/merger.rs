//! Merges several journals into one journal, and into one sequence of events for the reporters.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kernmark_plugin_api::{Event, Level, Values};
use kernmark_report::run_info::COMMIT;

use crate::device;
use crate::error::{Error, Exit, Result, bail_input};
use crate::journal::replay;
use crate::journal::{Header, Journal, JournalIndex, Moment, ProblemRecords, Record};
use crate::plugins::reporters::Reporters;
use crate::plugins::{Chain, Note};

pub struct Merger {
    pub journal: Journal,
    pub exit: Exit,
    chain: Chain,
    reporters: Reporters,
    out: PathBuf,
    /// The header of the current or the last pass. It is `None` until the reporters have got the start of a pass.
    header: Option<Header>,
    /// The keys of the problems that this pass has.
    merged_problems: HashSet<String>,
    /// Every shard logs the same notes on the configuration, and each note is passed on once.
    merged_notes: Vec<Note>,
}

impl Merger {
    pub fn new(journal: Journal, chain: &Chain, out: &Path) -> Result<Self> {
        Ok(Self {
            journal,
            exit: Exit::Success,
            chain: chain.clone(),
            reporters: Reporters::new(chain, out)?,
            out: out.into(),
            header: None,
            merged_problems: HashSet::new(),
            merged_notes: Vec::new(),
        })
    }

    /// Refuses a run whose times can't be compared with those of the `first`.
    pub fn check_comparable(first: &Header, other: &Header) -> Result<()> {
        let expected = device::kind(&first.run.device);
        let found = device::kind(&other.run.device);
        if expected != found {
            bail_input!("it ran on {found}, and the others on {expected}; unlike devices don't make one run");
        }
        if first.options != other.options {
            bail_input!("it was timed with other options: {}, and not {}", other.options, first.options);
        }
        Ok(())
    }

    /// Gives the header of this pass, if the pass has begun.
    pub fn header(&self, pass: u64) -> Option<&Header> {
        self.header.as_ref().filter(|header| header.run.index == pass)
    }

    /// Begins a pass, with a header made from that of one shard. The `unrecorded` values go only to the reporters.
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
        self.header = Some(header);
        self.merged_problems.clear();
        self.merged_notes.clear();
        Ok(())
    }

    /// Passes on a shard's notes, and warns if its driver, compiler or commit differs from the first shard's.
    pub fn add_notes(&mut self, shard: &Header, notes: &[(Moment, Note)]) -> Result<()> {
        for (moment, note) in notes {
            self.add_note_once(note, *moment)?;
        }
        for key in ["driver", "compiler", COMMIT] {
            if let Some(warning) = self.difference_warning(shard, key) {
                self.add_note_once(&warning, Moment::BeforeProblems)?;
            }
        }
        Ok(())
    }

    fn difference_warning(&self, shard: &Header, key: &str) -> Option<Note> {
        let text_of =
            |Header { run, .. }: &Header| run.device.values.text(key).or(run.values.text(key)).map(String::from);
        let first = text_of(self.header.as_ref()?)?;
        let own = text_of(shard)?;
        (first != own).then(|| Note::Log(Level::Terse, format!("the {key}s differ: {first}, and {own}")))
    }

    fn add_note_once(&mut self, note: &Note, moment: Moment) -> Result<()> {
        if self.merged_notes.contains(note) {
            return Ok(());
        }
        self.merged_notes.push(note.clone());
        self.reporters.note(note);
        self.journal.write(&Record::Note { note: note.clone(), moment })
    }

    /// Adds a problem from another journal, unless this pass has the problem already.
    pub fn add_problem(&mut self, from: &JournalIndex, key: &str, records: &ProblemRecords) -> Result<()> {
        if let Some(header) = &self.header
            && self.merged_problems.insert(key.into())
        {
            if let Some(error) = replay::breach_of_policy(&self.chain, &header.run.device, from, records)? {
                return self.record_error(&error);
            }
            self.journal.copy(from, records, header.run.index)?;
            self.exit.raise(replay::problem(&mut self.reporters, from, records)?);
        }
        Ok(())
    }

    /// Adds problems that the merged journal has from an earlier run.
    pub fn keep_earlier_problems(&mut self, keys: &[String], pass: u64) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let earlier = self.journal.reread()?;
        for key in keys {
            self.add_problem(&earlier, key, &earlier.passes[pass as usize].problems[key])?;
        }
        Ok(())
    }

    pub fn note(&mut self, note: Note) -> Result<()> {
        if self.header.is_none() {
            note.print();
            return Ok(());
        }
        self.reporters.note(&note);
        self.journal.write(&Record::Note { note, moment: Moment::BeforeFinalize })
    }

    /// Records an error after which the run goes on.
    pub fn record_error(&mut self, error: &Error) -> Result<()> {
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
        if let Some(warning) = self.journal.removal_warning() {
            self.note(warning)?;
        }
        self.journal.end(self.exit)
    }

    /// Finishes the reports, whatever has happened. Only a run that is complete gets an end in its journal.
    pub fn finalize(mut self, is_complete: Result<bool>) -> Result<Exit> {
        let ended = is_complete.and_then(|is_complete| if is_complete { self.end_journal() } else { Ok(()) });
        if self.header.is_some() {
            self.exit.raise(self.reporters.finalize());
        }
        ended.map(|()| self.exit)
    }
}
