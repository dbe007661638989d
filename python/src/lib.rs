//! `kernmark._native`: joins the host to the Python package. docs/architecture.md describes both halves.
//!
//! This file has what the package calls. The other files implement the host's traits by calling the package.

mod arrays;
mod errors;
mod function;
mod interpreter;
mod patches;
mod plugins;
mod task;

use std::path::PathBuf;

use kernmark::{Cancellation, Exit, Host, RunOptions, STOCK, cli};
use kernmark_plugin_api::{Problem, Values, escape_name};
use kernmark_report::record::PlainValues;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::interpreter::{CallableSpec, from_json};

#[pymodule]
mod _native {
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    use super::arrays::{Array, Form};
    #[pymodule_export]
    use super::errors::Error;
    #[pymodule_export]
    use super::interpreter::install;
    #[pymodule_export]
    use super::{core_count, format_energy, format_ratio, format_time, main, printable, run, time};
}

/// Runs the `kernmark` command, and returns its exit status.
#[pyfunction]
fn main(python: Python) -> u8 {
    // A child does its work in here. It keeps the interpreter's lock, so that no thread of a solution's runs while
    // the host reads that solution's outputs.
    Host::init(&STOCK);
    python.detach(|| cli::main(&STOCK).code())
}

/// Callables and their tasks, as `_api.py` describes them.
#[derive(Deserialize)]
struct Request {
    flags: Vec<String>,
    problems: Vec<ProblemSpec>,
    callables: Vec<CallableSpec>,
    /// Whether the worker is a child process.
    #[serde(default)]
    is_isolated: bool,
    #[serde(default)]
    is_reference_a_solution: bool,
}

#[derive(Deserialize)]
struct ProblemSpec {
    op: String,
    dims: serde_json::Map<String, serde_json::Value>,
    origin: String,
    task: String,
}

impl From<ProblemSpec> for Problem {
    fn from(ProblemSpec { op, dims, origin, task }: ProblemSpec) -> Self {
        let dims = interpreter::values(&dims);
        let key = dims.iter().fold(op.clone(), |key, (name, value)| format!("{key}-{name}{value}"));
        let mut problem =
            Self { op: op.into(), key: escape_name(&key).into(), origin: origin.into(), calls: 1, ..Self::default() };
        (problem.dims, problem.labels) = split_sizes(&dims);
        problem.set_task(&task);
        problem
    }
}

/// Numbers are a problem's dims, and all else is its labels.
fn split_sizes(values: &Values) -> (Values, Values) {
    let select = |is_number| {
        let selected = values.iter().filter(|(_, value)| value.as_f64().is_some() == is_number);
        selected.map(|(name, value)| (name, value.clone())).collect()
    };
    (select(true), select(false))
}

fn read_request(json: &str) -> kernmark::Result<RunOptions> {
    let request: Request = from_json(json)?;
    let mut options = cli::parse_flags(&request.flags)?;
    options.in_process = !request.is_isolated;
    options.is_reference_a_solution = request.is_reference_a_solution;
    options.selection.given_problems = request.problems.into_iter().map(Problem::from).collect();
    options.selection.callables = request.callables.into_iter().map(Into::into).collect();
    Ok(options)
}

/// Makes a run. Returns its folder, and whether anything but a solution has failed.
#[pyfunction]
fn run(request: &str) -> PyResult<(PathBuf, bool)> {
    let cancellation = Cancellation::new();
    let outcome =
        errors::interruptible(&cancellation, || Host::init(&STOCK).run(read_request(request)?, &cancellation))?;
    Ok((outcome.folder, outcome.exit > Exit::Failures))
}

/// Times the request's only callable, and returns the result as JSON.
#[pyfunction]
fn time(request: &str) -> PyResult<String> {
    let timing = errors::interruptible(&Cancellation::new(), || {
        let mut options = read_request(request)?;
        let problem = options.selection.given_problems.remove(0);
        let callable = options.selection.callables.remove(0);
        Host::init(&STOCK).time(problem, callable, &options)
    })?;
    let result = json!({
        "time_us": timing.time_us,
        "interval_us": timing.interval_us,
        "samples_us": timing.samples_us,
        "values": PlainValues(&timing.values),
    });
    Ok(result.to_string())
}

/// Unlike Python's own counts, this respects a container's quota.
#[pyfunction]
fn core_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[pyfunction]
fn format_time(microseconds: f64) -> String {
    kernmark_report::units::time(microseconds)
}

#[pyfunction]
fn format_energy(microjoules: f64) -> String {
    kernmark_report::units::energy(microjoules)
}

#[pyfunction]
fn format_ratio(ratio: f64) -> String {
    kernmark_report::units::ratio(ratio)
}

/// Escapes the characters that would control a terminal.
#[pyfunction]
fn printable(line: &str) -> String {
    kernmark_report::printable(line).into_owned()
}
