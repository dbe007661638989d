//! Builds the index from the journal's lines.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use indexmap::IndexMap;

use super::{JournalIndex, LineSpan, Pass, ProblemRecords, parse_fingerprint};
use crate::device;
use crate::error::{At, Result, bail_input, print_diagnostic};
use crate::journal::{FILE_NAME, FORMAT, Header, Moment, RankingRecord, Record, ResultRecord};
use crate::plugins::Note;

/// This leaves room for the ranking of the largest sweep.
const MAX_LINE_BYTES: u64 = 256 << 20;

impl JournalIndex {
    /// Indexes the lines that have been written since the last call.
    pub fn scan_new_lines(&mut self) -> Result<()> {
        let path = self.path.clone();
        // A network file system shows what others have written only to those who open the file again.
        let mut reader = BufReader::new(File::open(&path).at(path.display())?);
        if self.whole_bytes > 0 {
            reader.seek(SeekFrom::Start(self.whole_bytes)).at(path.display())?;
        }
        let mut line = Vec::new();
        let mut damaged = Vec::new();
        while self.read_line(&mut reader, &mut line)? {
            let span = LineSpan { offset: self.whole_bytes, length: line.len() };
            self.whole_bytes += line.len() as u64;
            self.whole_lines += 1;
            if !self.add_line(&line, span).at(format_args!("{}:{}", path.display(), self.whole_lines))? {
                damaged.push(self.whole_lines);
            }
        }
        if let Some(first) = damaged.first() {
            let count = damaged.len();
            print_diagnostic("warning", format_args!("{}:{first}: {count} damaged line(s) left out", path.display()));
        }
        Ok(())
    }

    /// Returns false at the end of the file, and at a last line that a crash has cut short.
    fn read_line(&self, reader: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool> {
        let path = self.path.display();
        line.clear();
        Read::take(reader, MAX_LINE_BYTES).read_until(b'\n', line).at(&path)?;
        if line.len() as u64 == MAX_LINE_BYTES {
            let number = self.whole_lines + 1;
            bail_input!("{path}:{number}: the line is over {} MiB long; is this a journal?", MAX_LINE_BYTES >> 20);
        }
        // `--resume` removes a last line that is cut short, and must not do that to a file that is no journal.
        let is_other_file = self.passes.is_empty() && !may_begin_a_journal(line);
        Ok(line.ends_with(b"\n") || is_other_file)
    }

    /// Returns false if the line is damaged.
    fn add_line(&mut self, line: &[u8], span: LineSpan) -> Result<bool> {
        match serde_json::from_slice(line) {
            Ok(Record::Run(_)) | Err(_) if has_later_format(line) => {
                bail_input!("this is a later format of journal than {FORMAT}; use a newer kernmark")
            }
            Ok(record) => Ok(self.add_record(record, span).is_some()),
            Err(_) if line.trim_ascii().is_empty() => Ok(true),
            Err(error) if self.passes.is_empty() => {
                bail_input!("not a kernmark journal ({error}); name a run's folder or its {FILE_NAME}")
            }
            Err(_) => Ok(false),
        }
    }

    /// Returns `None` if the record's pass or problem is missing. So do the functions that it calls.
    fn add_record(&mut self, record: Record, span: LineSpan) -> Option<()> {
        self.exit = None;
        match record {
            Record::Run(header) => self.begin_pass(*header),
            Record::Problem { problem, solution_count, .. } => {
                self.begin_problem(problem.key.into(), solution_count, span)
            }
            Record::Result(result) => self.add_result(*result, span),
            Record::Ranking(ranking) => self.add_ranking(ranking, span),
            Record::Note { note, moment } => self.add_note(note, moment),
            Record::End { exit, removed } => self.end_run(exit, &removed),
        }
    }

    fn begin_pass(&mut self, header: Header) -> Option<()> {
        let index = header.run.index as usize;
        if index > self.current_pass
            && let Some(previous) = self.passes.get_mut(self.current_pass)
        {
            previous.progress.finish();
        }
        self.current_pass = index;
        if index == self.passes.len() {
            self.passes.push(Pass::default());
        }
        let pass = self.passes.get_mut(index)?;
        // Results from another kind of device are no part of this run.
        if device::kind(&pass.run.device) != device::kind(&header.run.device) {
            *pass = Pass::default();
        }
        pass.run = header.run.clone();
        pass.notes.clear();
        pass.progress.resume(header);
        Some(())
    }

    fn begin_problem(&mut self, key: String, solution_count: u64, span: LineSpan) -> Option<()> {
        let pass = self.passes.get_mut(self.current_pass)?;
        let entry = pass.problems.entry(key);
        self.current_problem = entry.index();
        pass.progress.begin(entry.index());
        let records = entry.or_insert(ProblemRecords {
            problem: span,
            ranking: None,
            unranked: IndexMap::new(),
            solution_count,
            notes: Vec::new(),
        });
        // A resumed problem keeps only its results and its ranking.
        records.problem = span;
        records.solution_count = solution_count;
        records.notes.clear();
        Some(())
    }

    fn add_result(&mut self, result: ResultRecord, span: LineSpan) -> Option<()> {
        let fingerprint = parse_fingerprint(&result.fingerprint)?;
        self.results.insert(fingerprint, span);
        self.late_failures.remove(&fingerprint);
        self.records_of(&result.problem)?.unranked.insert(result.row.solution.name.into(), span);
        Some(())
    }

    fn add_ranking(&mut self, ranking: RankingRecord, span: LineSpan) -> Option<()> {
        let records = self.records_of(&ranking.problem)?;
        records.ranking = Some(span);
        // Unlike `clear`, this frees the memory.
        records.unranked = IndexMap::new();
        for (index, row) in ranking.raced {
            if row.status.is_failure()
                && let Some(fingerprint) = ranking.results.get(index).and_then(|text| parse_fingerprint(text))
            {
                self.late_failures.insert(fingerprint, row);
            }
        }
        Some(())
    }

    fn add_note(&mut self, note: Note, moment: Moment) -> Option<()> {
        let pass = self.passes.get_mut(self.current_pass)?;
        if matches!(moment, Moment::BeforeProblems | Moment::BeforeFinalize) {
            pass.notes.push((moment, note));
        } else {
            let (_, records) = pass.problems.get_index_mut(self.current_problem)?;
            records.notes.push((moment, note));
        }
        Some(())
    }

    fn end_run(&mut self, exit: u8, removed: &BTreeSet<String>) -> Option<()> {
        self.exit = Some(exit);
        self.passes.get_mut(self.current_pass)?.progress.finish();
        if !removed.is_empty() {
            for pass in &mut self.passes {
                pass.remove_problems(removed);
            }
        }
        Some(())
    }

    fn records_of(&mut self, problem: &str) -> Option<&mut ProblemRecords> {
        self.passes.get_mut(self.current_pass)?.problems.get_mut(problem)
    }
}

impl Pass {
    fn remove_problems(&mut self, keys: &BTreeSet<String>) {
        let old_keys: Vec<_> = self.problems.keys().cloned().collect();
        self.problems.retain(|key, _| !keys.contains(key));
        self.progress.renumber(|index| self.problems.get_index_of(&old_keys[index]));
    }
}

/// A crash may leave zeros in place of any byte.
fn may_begin_a_journal(bytes: &[u8]) -> bool {
    bytes.iter().zip(br#"{"record":"run""#).all(|(byte, expected)| byte == expected || *byte == 0)
}

fn has_later_format(line: &[u8]) -> bool {
    let Ok(record) = serde_json::from_slice::<serde_json::Value>(line) else { return false };
    record["format"].as_u64().is_some_and(|format| format > u64::from(FORMAT))
}
