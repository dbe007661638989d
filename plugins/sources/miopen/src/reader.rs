//! Streaming a file's entries into problems.

use std::io::BufRead;

use kernmark_conv_problem::Conv;
use kernmark_plugin_api::{Error, Problem, Result, Values};
use kernmark_text::Omissions;
use kernmark_text::log::{Counts, Record, Records, Syntax};

use crate::command::Command;
use crate::searches::Searches;
use crate::{Refusal, command, flags, key};

pub const SYNTAX: Syntax = Syntax {
    plugin: "miopen",
    prefix: entry_prefix,
    is_known_option: flags::is_known,
    is_fragment: command::is_a_fragment,
};

fn entry_prefix(line: &str) -> Option<&str> {
    match command::find(line) {
        Some(command) => Some(command.prefix()),
        None => starts_with_a_key(line).then_some(""),
    }
}

fn starts_with_a_key(line: &str) -> bool {
    key::has_the_form(key::of_record(line))
}

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Commands, among whatever the application printed.
    Log,
    /// A key at the start of each line: a find-db, a perf-db or a plain list.
    Keys,
}

impl Format {
    /// The format of the first entry. The application may print any amount before its first call.
    pub fn of(name: &str, text: impl BufRead) -> Result<Option<Self>> {
        for record in Records::new(text, &SYNTAX, Counts::All) {
            let line = record.map_err(|error| error.at(name))?.line;
            if command::find(&line.text).is_some() {
                return Ok(Some(Self::Log));
            } else if starts_with_a_key(&line.text) {
                return Ok(Some(Self::Keys));
            }
        }
        Ok(None)
    }

    /// Passes each entry's problems to `push`, and returns the warnings.
    pub fn read<R: BufRead>(
        self,
        name: &str,
        open: impl Fn() -> Result<R>,
        options: &Values,
        mut push: impl FnMut(Problem) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (counts, remark) = Counts::of(open()?, &SYNTAX, options).map_err(|error| error.at(name))?;
        let mut reader = Reader {
            format: self,
            previous_flags: String::new(),
            searches: Searches::default(),
            doubtful: Omissions::default(),
        };
        let mut others = Omissions::default();
        let mut unsupported = Omissions::default();
        let mut broken = Omissions::default();
        let mut total = 0;
        for record in Records::new(open()?, &SYNTAX, counts) {
            let record = record.map_err(|error| error.at(name))?;
            let line = record.line.number;
            let origin = format!("{name}:{line}");
            let Some(outcome) = reader.problems(&record, &origin).transpose() else { continue };
            total += 1;
            match outcome.map_err(|refusal| explain_wrapping(refusal, &record)) {
                Ok(problems) => {
                    for problem in problems {
                        push(problem)?;
                    }
                }
                Err(Refusal::Other(operation)) => others.add(line, operation),
                Err(Refusal::Unsupported(feature)) => unsupported.add(line, feature),
                Err(Refusal::Damaged(error)) if !options.flag("skip_broken") => {
                    let remedy = "`-p miopen:skip_broken=true` skips such lines";
                    return Err(Error::input(format_args!("{origin}: {error} ({remedy})")));
                }
                Err(Refusal::Broken(error) | Refusal::Damaged(error)) => broken.add(line, error.to_string()),
            }
        }
        let mut warnings: Vec<_> = remark.into_iter().collect();
        if reader.doubtful.count() > 0 {
            warnings.push(format!("read with the driver's defaults for what is missing:{}", reader.doubtful));
        }
        let never_called = reader.searches.never_called();
        if !never_called.is_empty() {
            let count = never_called.len();
            let warning = format!("{count} convolution(s) were searched for but never called; each counts as one call");
            warnings.push(warning);
        }
        for problem in never_called {
            push(problem)?;
        }
        for (omissions, kind) in [(&others, "other operations"), (&unsupported, "unsupported"), (&broken, "broken")] {
            if omissions.count() > 0 {
                warnings.push(format!("{} of {total} entries left out as {kind}:{omissions}", omissions.count()));
            }
        }
        if others.count() + unsupported.count() + broken.count() == total {
            warnings.push("no convolution is left to run".into());
        }
        Ok(warnings.iter().map(|warning| format!("{name}: {warning}")).collect())
    }
}

/// The state that reading keeps from one entry to the next.
struct Reader {
    format: Format,
    /// The flag names of the last command.
    previous_flags: String,
    searches: Searches,
    /// The commands that were read although they may be incomplete.
    doubtful: Omissions,
}

impl Reader {
    /// The problems that a record calls, or `None` if the record isn't an entry.
    fn problems(&mut self, record: &Record, origin: &str) -> Result<Option<Vec<Problem>>, Refusal> {
        let text = record.line.text.trim();
        let command = command::find(text);
        let mut calls = record.count;
        let convs = if let Some(command) = &command {
            self.check_command(command, record)?;
            command.convolutions()?
        } else if starts_with_a_key(text) || (self.format == Format::Keys && !text.is_empty()) {
            calls = calls.saturating_mul(key::calls_of_record(text)?);
            vec![key::parse(key::of_record(text))?]
        } else if command::is_a_broken_start(text) {
            return Err(Refusal::damaged("the command is cut short or wrapped; put it on one line"));
        } else if command::is_a_fragment(text) {
            return Err(Error::input("the start of this command is missing").into());
        } else {
            return Ok(None);
        };
        let problem = |conv: &Conv| Ok(Problem { calls, origin: origin.into(), ..conv.problem()? });
        let mut problems = convs.iter().map(problem).collect::<Result<Vec<_>>>()?;
        if command.is_some_and(|command| command.is_a_search()) {
            for problem in problems.drain(..) {
                self.searches.add_search(problem);
            }
        }
        for problem in &problems {
            self.searches.add_call(problem);
        }
        Ok(Some(problems))
    }

    /// Refuses a command that was cut short, and notes one that may have been.
    fn check_command(&mut self, command: &Command, record: &Record) -> Result<(), Refusal> {
        record.check_length().map_err(Refusal::Damaged)?;
        let previous_flags = std::mem::replace(&mut self.previous_flags, command.flag_names());
        let previous = if record.line.ended { None } else { Some(previous_flags.as_str()) };
        command.check_whole(previous, record.wrapped_onto.is_some())?;
        if command.lacks_its_end() && (!record.line.ended || command.stops_within_the_sizes()) {
            self.doubtful.add(record.line.number, "it may be cut short".into());
        }
        Ok(())
    }
}

/// Reports any fault of a wrapped convolution as caused by the wrapping, since half a word looks like an unknown flag.
fn explain_wrapping(refusal: Refusal, record: &Record) -> Refusal {
    let error = match &refusal {
        Refusal::Other(_) => None,
        Refusal::Unsupported(feature) => record.wrapping_error(format_args!("{feature} is not supported")),
        Refusal::Broken(error) | Refusal::Damaged(error) => record.wrapping_error(error),
    };
    error.map_or(refusal, Refusal::Damaged)
}
