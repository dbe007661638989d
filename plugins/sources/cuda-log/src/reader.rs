//! Streams a log's entries into a tally. One file may have the entries of all three libraries.

use std::io::BufRead;

use indexmap::IndexMap;
use kernmark_plugin_api::{Error, Level, Problem, Result, Values};
use kernmark_text::log::{self, Counts, Records, Syntax};
use kernmark_text::{Lines, Omissions, Tally};

use crate::call::{Call, Route, Shape};
use crate::cudnn::{self, Cudnn};
use crate::duplicates::Duplicates;
use crate::record::{Heading, Library, Record};
use crate::{cublas, cublaslt};

const SYNTAX: Syntax =
    Syntax { plugin: "cuda-log", prefix: entry_prefix, is_known_option: |_| false, is_fragment: |_| false };

fn entry_prefix(line: &str) -> Option<&str> {
    match line.split_once(cublaslt::TAG) {
        // The time stamp belongs to the entry.
        Some((prefix, _)) => Some(prefix.rsplit_once('[').map_or(prefix, |(before, _)| before)),
        None => Heading::find(line).map(|heading| heading.prefix),
    }
}

/// Whether any line is an entry. The application may print any amount before its first call.
pub fn has_entry(text: impl BufRead) -> Result<bool> {
    for line in Lines::new(text) {
        let text = line.map_err(Error::input)?.text;
        if entry_prefix(&text).is_some() && !text.trim_start().starts_with('#') {
            return Ok(true);
        }
    }
    Ok(false)
}

pub struct Contents {
    pub tally: Tally,
    /// The calls that were left out because the other library's log has them.
    pub duplicate_calls: u64,
    pub remarks: Vec<(Level, String)>,
}

pub fn read<R: BufRead>(
    name: &str,
    open: impl Fn() -> Result<R>,
    options: &Values,
    duplicates: &mut Duplicates,
) -> Result<Contents> {
    let (counts, remark) = Counts::of(open()?, &SYNTAX, options).map_err(|error| error.at(name))?;
    let mut reader = Reader {
        name,
        skips_broken: options.flag("skip_broken"),
        duplicates,
        record: None,
        cudnn: Cudnn::default(),
        cublas_gemms: IndexMap::new(),
        tally: Tally::default(),
        broken: Omissions::default(),
        duplicate_calls: 0,
        remarks: remark.map(|remark| (Level::Terse, remark)).into_iter().collect(),
    };
    for line in Records::new(open()?, &SYNTAX, counts) {
        reader.read_line(&line.map_err(|error| error.at(name))?)?;
    }
    reader.finish()
}

struct Reader<'a> {
    name: &'a str,
    skips_broken: bool,
    duplicates: &'a mut Duplicates,
    /// The record that the next lines belong to, if its function computes.
    record: Option<Record>,
    cudnn: Cudnn,
    /// cuBLAS's GEMMs by their keys. They wait for the end of the file, since cuBLASLt's entries for them say more.
    cublas_gemms: IndexMap<(Shape, String), Entry>,
    tally: Tally,
    broken: Omissions,
    duplicate_calls: u64,
    remarks: Vec<(Level, String)>,
}

/// Equal calls, with the line of the first.
struct Entry {
    problem: Result<Problem, String>,
    calls: u64,
    line: u64,
}

impl Reader<'_> {
    fn read_line(&mut self, log::Record { line, count, .. }: &log::Record) -> Result<()> {
        if let Some(call) = cublaslt::call(&line.text) {
            if call.is_err() && !line.ended {
                self.note_cut(line.number);
                return Ok(());
            }
            return self.add(call, *count, line.number);
        }
        if let Some(heading) = Heading::find(&line.text) {
            return self.begin_record(&heading, line.number);
        }
        let Some(mut record) = self.record.take() else { return Ok(()) };
        if let Err(error) = record.add(&line.text) {
            return self.add_broken(&error, record.line);
        }
        if !record.is_complete() {
            self.record = Some(record);
            return Ok(());
        }
        let call = match record.library {
            Library::Cublas => Some(cublas::call(&record)),
            Library::Cudnn => self.cudnn.call(&record).transpose(),
        };
        call.map_or(Ok(()), |call| self.add(call, 1, record.line))
    }

    fn begin_record(&mut self, heading: &Heading, line: u64) -> Result<()> {
        if let Some(unfinished) = self.record.take() {
            let cause = "another entry begins before this one ends; give each process a log of its own";
            self.add_broken(&Error::input(cause), unfinished.line)?;
        }
        let computes = match heading.library {
            Library::Cublas => cublas::computes(heading.function),
            Library::Cudnn => cudnn::computes(heading.function),
        };
        self.record = computes.then(|| Record::new(heading, line));
        Ok(())
    }

    fn add(&mut self, call: Result<Call>, calls: u64, line: u64) -> Result<()> {
        let Call { problem, route } = match call {
            Ok(call) => call,
            Err(error) => return self.add_broken(&error, line),
        };
        let entry = Entry { problem, calls, line };
        match route {
            Route::Direct => self.count(entry, calls),
            Route::FromCublas(shape) => {
                let new_calls = self.duplicates.new_in_cublaslt(shape, calls);
                self.count(entry, new_calls)
            }
            Route::IntoCublas(shape) => {
                let key = entry.problem.as_ref().map_or_else(String::clone, |problem| problem.key.to_string());
                self.cublas_gemms.entry((shape, key)).and_modify(|first| first.calls += 1).or_insert(entry);
                Ok(())
            }
        }
    }

    /// Counts the calls of an entry that no other log has had.
    fn count(&mut self, entry: Entry, calls: u64) -> Result<()> {
        self.duplicate_calls = self.duplicate_calls.saturating_add(entry.calls - calls);
        match entry.problem {
            _ if calls == 0 => {}
            Ok(problem) => {
                let origin = format!("{}:{}", self.name, entry.line).into();
                self.tally.add(Problem { calls, origin, ..problem }, calls as f64)?;
            }
            Err(feature) => self.tally.leave_out(&feature, calls, calls as f64),
        }
        Ok(())
    }

    fn add_broken(&mut self, error: &Error, line: u64) -> Result<()> {
        if !self.skips_broken {
            let remedy = "`-p cuda-log:skip_broken=true` skips such entries";
            return Err(Error::input(format_args!("{}:{line}: {error} ({remedy})", self.name)));
        }
        self.broken.add(line, error.to_string());
        Ok(())
    }

    /// A program that is killed leaves half an entry, and that is no reason to refuse the others.
    fn note_cut(&mut self, line: u64) {
        self.remarks.push((Level::Terse, format!("the log ends within the entry on line {line}, which is left out")));
    }

    fn finish(mut self) -> Result<Contents> {
        if let Some(record) = self.record.take() {
            self.note_cut(record.line);
        }
        // The only duplicates so far are cuBLASLt's entries for the calls of an earlier input.
        if self.duplicate_calls > 0 {
            let remark = "the beta of some GEMMs is lost, since cuBLAS's log came first; name this log before it";
            self.remarks.push((Level::Terse, remark.into()));
        }
        let mut calls_without_scalars = 0;
        for ((shape, _), entry) in std::mem::take(&mut self.cublas_gemms) {
            let new_calls = self.duplicates.new_in_cublas(shape, entry.calls);
            calls_without_scalars += new_calls;
            self.count(entry, new_calls)?;
        }
        if calls_without_scalars > 0 {
            let remark = format!("cuBLAS logs neither alpha nor beta, so {calls_without_scalars} GEMM(s) get 1 and 0");
            self.remarks.push((Level::Normal, remark));
        }
        if self.duplicate_calls > 0 {
            let remark = format!("{} call(s) are in the logs of both cuBLAS and cuBLASLt", self.duplicate_calls);
            self.remarks.push((Level::Normal, remark + ", and count once"));
        }
        if self.broken.count() > 0 {
            self.remarks
                .push((Level::Terse, format!("{} entries left out as broken:{}", self.broken.count(), self.broken)));
        }
        let measure = if self.duplicate_calls > 0 { "the remaining calls" } else { "the calls" };
        self.remarks.extend(self.tally.warning(measure).map(|warning| (Level::Terse, warning)));
        Ok(Contents { tally: self.tally, duplicate_calls: self.duplicate_calls, remarks: self.remarks })
    }
}
