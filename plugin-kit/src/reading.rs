//! Collects what a source or a database reads.

use std::path::Path;

use kernmark_plugin_api::abi::{Outcome, ProblemsObject, ProblemsV1, ROk, RecordsObject, RecordsV1, TD_Opaque};
use kernmark_plugin_api::{Database, Error, Input, Problem, Problems, RSlice, RStr, Records, Result, Source, Timing};

struct Collected<T>(Vec<T>);

impl ProblemsV1 for Collected<Problem> {
    fn push(&mut self, problem: Problem) -> Outcome<()> {
        self.0.push(problem);
        ROk(())
    }
}

/// Has a source read an input, and returns the problems.
///
/// The input is a file if one with that name exists, and otherwise an inline problem. It is an error if the source
/// doesn't recognise the input.
pub fn read_problems(source: &mut impl Source, input: impl AsRef<Path>) -> Result<Vec<Problem>> {
    let name = input.as_ref().to_string_lossy();
    let input = Input { name: (*name).into(), file: input.as_ref().is_file().then(|| (*name).into()).into() };
    if !source.recognises(&input)? {
        return Err(Error::input(format_args!("{name}: the source doesn't recognise it")));
    }
    let mut problems = Collected::<Problem>(Vec::new());
    source.read(&input, &mut Problems::new(ProblemsObject::from_ptr(&mut problems, TD_Opaque)))?;
    Ok(problems.0)
}

/// An owned [`Timing`], with its problem's key.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the fields are those of `Timing`")]
pub struct Stored {
    pub key: String,
    pub solver: String,
    pub algorithm: String,
    pub time_ms: f64,
    pub workspace: u64,
}

impl RecordsV1 for Collected<Stored> {
    fn push(&mut self, key: RStr<'_>, timings: RSlice<'_, Timing<'_>>) -> Outcome<()> {
        for &Timing { solver, algorithm, time_ms, workspace } in timings {
            self.0.push(Stored {
                key: key.into(),
                solver: solver.into(),
                algorithm: algorithm.into(),
                time_ms,
                workspace,
            });
        }
        ROk(())
    }
}

/// Has a database read the file at `path`, and returns the timings of all problems, or of the one with this key.
pub fn read_records(database: &mut impl Database, path: &Path, key: Option<&str>) -> Result<Vec<Stored>> {
    let mut stored = Collected::<Stored>(Vec::new());
    database.read(path, key, &mut Records::new(RecordsObject::from_ptr(&mut stored, TD_Opaque)))?;
    Ok(stored.0)
}
