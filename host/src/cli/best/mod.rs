//! `kernmark best`: the fastest solution that a database or a run knows for each problem.

mod description;
mod export;
mod kernels;
mod run;
mod store;

use std::collections::{HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use export::Winner;
use kernels::Kernels;
use kernmark_plugin_api::{Problem, Status, Timing, provenance};
use run::Run;
use serde::Serialize;
use store::Record;

use super::unless_closed;
use crate::cli::args::ChainArgs;
use crate::error::{Exit, Result, bail_input};
use crate::plugins::Registry;

#[derive(clap::Args)]
pub struct Options {
    /// A database or the folder that holds it; or a run's folder or journal
    db: PathBuf,
    /// A problem's key, a problem such as gemm:m=4096,n=4096,k=4096,type=bf16, or an input file [default: all]
    key: Option<String>,
    /// Leave out the solutions that need more scratch memory than this, such as 0 or 32MiB
    #[arg(long, value_name = "BYTES", value_parser = size)]
    max_workspace: Option<u64>,
    /// A kernel file that the run was given with -k
    #[arg(short, long = "kernel", value_name = "FILE")]
    kernels: Vec<String>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainArgs,
    #[command(flatten)]
    export: export::Options,
}

fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_lowercase();
    let in_unit =
        |(unit, bits): (&str, u32)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(1 << bits);
    let bytes = [("", 0), ("kib", 10), ("mib", 20), ("gib", 30)].into_iter().find_map(in_unit);
    bytes.ok_or("expected a whole number of bytes, KiB, MiB or GiB")
}

#[derive(Serialize)]
struct Answer<'a> {
    key: &'a str,
    solver: &'a str,
    time_ms: f64,
    workspace: u64,
    algorithm: &'a str,
    /// Whether no validator has vouched for it. A database holds only solutions that have passed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unchecked: bool,
    /// The lower precision that it declares, if a database says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    precision: Option<&'a str>,
}

impl Answer<'_> {
    /// The problem that the user gave goes before the run's, whose files may have moved since.
    fn winner(&self, record: &Record, run: Option<&Run>, given: Option<&Problem>) -> Result<Option<Winner>> {
        let (recorded, row, origin) = match run.map(|run| run.find(self.key, self.solver)).transpose()?.flatten() {
            Some((problem, row, origin)) => (Some(problem), Some(row), Some(origin)),
            None => (None, None, record.origin(self.solver)),
        };
        let answer = serde_json::json!(self);
        Ok(given.cloned().or(recorded).map(|problem| Winner {
            problem,
            solver: self.solver.into(),
            answer,
            row,
            origin,
        }))
    }
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<Exit> {
        let run = Run::open(&self.db)?;
        let exports = self.export.folder.is_some();
        let needs_problems = exports && run.is_none();
        let problems = self.problems(registry, needs_problems)?;
        if needs_problems && problems.is_empty() {
            bail_input!(
                "a database has only the keys of problems; to export, give the problem inline or by its input file"
            );
        }
        let keys: Vec<&str> = match &problems[..] {
            [] => self.key.as_deref().into_iter().collect(),
            _ => problems.iter().map(|problem| problem.key.as_str()).collect(),
        };
        let given: HashMap<_, _> = keys.iter().copied().zip(&problems).collect();
        // Standard output writes each buffer in two parts, up to its last line feed and after it.
        let mut out = BufWriter::with_capacity(256 << 10, std::io::stdout().lock());
        let mut unanswered = 0;
        let mut winners = Vec::new();
        let mut missing: HashSet<_> = keys.iter().copied().collect();
        // A run's answer is about that run. A database's has to be a solution that there is today.
        let is_vetted = run.is_none() && !problems.is_empty();
        let today = is_vetted.then(|| self.kernels(registry, problems.iter())).transpose()?;
        let read = store::read(&self.db, run.as_ref(), registry, self.chain.options(), &keys, |record| {
            if !keys.is_empty() && !missing.remove(record.key) {
                return Ok(());
            }
            let problem = given.get(record.key).copied();
            let Some(Timing { solver, algorithm, time_ms, workspace }) =
                self.fastest(record, today.as_ref().zip(problem))
            else {
                unanswered += 1;
                return Ok(());
            };
            let answer = Answer {
                key: record.key,
                solver: &solver,
                time_ms,
                workspace,
                algorithm: &algorithm,
                unchecked: record.status != Status::Passed,
                precision: record.values(&solver).and_then(|values| values.text(provenance::PRECISION)),
            };
            if exports {
                winners.extend(answer.winner(record, run.as_ref(), problem)?);
            }
            unless_closed(self.show(&mut out, &answer))
        });
        unless_closed(out.flush())?;
        read?;

        let kind = if keys.is_empty() { "warning" } else { "error" };
        if unanswered > 0 {
            let limit = self.max_workspace.map_or("", |_| " within --max-workspace");
            crate::error::print_diagnostic(
                kind,
                format_args!("records with no measured solution{limit}: {unanswered}"),
            );
        }
        for key in keys.iter().filter(|key| missing.contains(*key)) {
            let or_file = if problems.is_empty() { ", which is no file either" } else { "" };
            crate::error::print_diagnostic(
                kind,
                format_args!("{} has no record of `{key}`{or_file}", self.db.display()),
            );
        }
        let exit = if !keys.is_empty() && unanswered + missing.len() > 0 { Exit::Failures } else { Exit::Success };
        if winners.is_empty() {
            return Ok(exit);
        }
        let kernels = today.map_or_else(|| self.kernels(registry, winners.iter().map(|winner| &winner.problem)), Ok)?;
        Ok(exit.max(self.export.export(&winners, run.as_ref(), &kernels)?))
    }

    fn kernels<'a>(
        &self,
        registry: &'static Registry,
        problems: impl Iterator<Item = &'a Problem> + Clone,
    ) -> Result<Kernels> {
        Kernels::new(&self.kernels, problems, &self.chain.build(registry)?)
    }

    /// Those that `KEY` describes. No key has a colon, so what has one is an inline problem.
    fn problems(&self, registry: &'static Registry, are_needed: bool) -> Result<Vec<Problem>> {
        let read =
            |input: &String| crate::problems::read_distinct(std::slice::from_ref(input), &self.chain.build(registry)?);
        match &self.key {
            Some(input) if input.contains(':') || Path::new(input).is_file() => read(input),
            // Only some operations' keys can be read back.
            Some(key) if are_needed => Ok(read(key).unwrap_or_default()),
            _ => Ok(Vec::new()),
        }
    }

    /// Of equal times, the first. With `today`, the solutions that have vanished or changed are passed over.
    fn fastest<'a>(&self, record: &Record<'a>, today: Option<(&Kernels, &Problem)>) -> Option<Timing<'a>> {
        let fits =
            |timing: &Timing| timing.is_measured() && self.max_workspace.is_none_or(|most| timing.workspace <= most);
        let fitting = record.timings.iter().copied().filter(fits);
        let by_time = |a: &Timing, b: &Timing| a.time_ms.total_cmp(&b.time_ms);
        let Some((kernels, problem)) = today else { return fitting.min_by(by_time) };
        let mut sorted: Vec<_> = fitting.collect();
        sorted.sort_by(by_time);
        for (place, timing) in sorted.into_iter().enumerate() {
            let Some(cause) = kernels.objection(problem, &timing.solver, record.origin(&timing.solver).as_ref()) else {
                return Some(timing);
            };
            if place == 0 {
                crate::error::print_diagnostic(
                    "warning",
                    format_args!("{}: {} is passed over: {cause}", record.key, timing.solver),
                );
            }
        }
        None
    }

    fn show(&self, out: &mut impl Write, answer: &Answer) -> std::io::Result<()> {
        let Answer { key, solver, time_ms, workspace, algorithm, unchecked, precision } = *answer;
        if !self.json {
            let [key, solver, algorithm] = [key, solver, algorithm].map(kernmark_report::printable);
            let mark = if unchecked { "  unchecked" } else { "" };
            let precision = precision.map(|it| format!("  {}", kernmark_report::printable(it))).unwrap_or_default();
            return writeln!(out, "{key}  {solver}  {time_ms} ms  workspace {workspace}  {algorithm}{precision}{mark}");
        }
        writeln!(out, "{}", kernmark_report::printable_json(&serde_json::to_string(answer)?))
    }
}
