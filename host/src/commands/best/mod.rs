//! `kernmark best`: the fastest solution that a database or a run knows for each problem.

mod description;
mod export;
mod run;

use std::collections::{HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use export::Winner;
use kernmark_plugin_api::{Problem, Status, Timing};
use run::Run;
use serde::Serialize;

use super::unless_closed;
use crate::database::Database;
use crate::error::{Exit, Result, refuse};
use crate::plugins::{Chain, ChainArgs};

#[derive(clap::Args)]
pub struct Options {
    /// A database or the folder that holds it; or a run's folder or journal
    db: PathBuf,
    /// A problem's key, a problem such as gemm:m=4096,n=4096,k=4096,type=bf16, or an input file [default: all]
    key: Option<String>,
    /// Leave out the solutions that need more scratch memory than this, such as 0 or 32MiB
    #[arg(long, value_name = "BYTES", value_parser = size)]
    max_workspace: Option<u64>,
    /// An object a line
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
}

impl Answer<'_> {
    /// The problem that the user gave goes before the run's, whose files may have moved since.
    fn winner(&self, run: Option<&Run>, given: Option<&Problem>) -> Result<Option<Winner>> {
        let (recorded, record) = run.map(|run| run.find(self.key, self.solver)).transpose()?.flatten().unzip();
        let (solver, answer) = (self.solver.into(), serde_json::json!(self));
        Ok(given.cloned().or(recorded).map(|problem| Winner { problem, solver, answer, record }))
    }
}

impl Options {
    pub fn run(self) -> Result<Exit> {
        let (run, exports) = (Run::open(&self.db)?, self.export.folder.is_some());
        let needs_problems = exports && run.is_none();
        let problems = self.problems(needs_problems)?;
        if needs_problems && problems.is_empty() {
            refuse!(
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
        let (mut unanswered, mut winners) = (0, Vec::new());
        let mut missing: HashSet<_> = keys.iter().copied().collect();
        let read = self.read(run.as_ref(), &keys, |key, timings, status| match self.fastest(timings) {
            _ if !keys.is_empty() && !missing.remove(key) => Ok(()),
            Some(Timing { solver, algorithm, time_ms, workspace }) => {
                let unchecked = status != Status::Passed;
                let answer = Answer { key, solver: &solver, time_ms, workspace, algorithm: &algorithm, unchecked };
                if exports {
                    winners.extend(answer.winner(run.as_ref(), given.get(key).copied())?);
                }
                unless_closed(self.show(&mut out, &answer))
            }
            None => {
                unanswered += 1;
                Ok(())
            }
        });
        unless_closed(out.flush())?;
        read?;

        let kind = if keys.is_empty() { "warning" } else { "error" };
        if unanswered > 0 {
            let limit = self.max_workspace.map_or("", |_| " within --max-workspace");
            crate::complain(kind, format_args!("records with no measured solution{limit}: {unanswered}"));
        }
        for key in keys.iter().filter(|key| missing.contains(*key)) {
            let or_file = if problems.is_empty() { ", which is no file either" } else { "" };
            crate::complain(kind, format_args!("{} has no record of `{key}`{or_file}", self.db.display()));
        }
        let exit = if !keys.is_empty() && unanswered + missing.len() > 0 { Exit::Failures } else { Exit::Success };
        Ok(if exports {
            exit.max(self.export.export(&winners, run.as_ref(), &Chain::new(&self.chain)?)?)
        } else {
            exit
        })
    }

    /// Those that `KEY` describes. No key has a colon, so what has one is an inline problem.
    fn problems(&self, are_needed: bool) -> Result<Vec<Problem>> {
        let read =
            |input: &String| crate::problems::read_distinct(std::slice::from_ref(input), &Chain::new(&self.chain)?);
        match &self.key {
            Some(input) if input.contains(':') || Path::new(input).is_file() => read(input),
            // Only some operations' keys can be read back.
            Some(key) if are_needed => Ok(read(key).unwrap_or_default()),
            _ => Ok(Vec::new()),
        }
    }

    fn read(
        &self,
        run: Option<&Run>,
        keys: &[&str],
        mut take: impl FnMut(&str, &[Timing], Status) -> Result<()>,
    ) -> Result<()> {
        if let Some(run) = run {
            return run.read(take);
        }
        let mut database = Database::of_command(self.chain.clone())?;
        let only = keys.first().copied().filter(|_| keys.len() == 1);
        let read = database.read(&self.db, only, |key, timings| take(key, timings, Status::Passed));
        database.notes.print();
        read
    }

    /// Of equal times, the first.
    fn fastest<'a>(&self, timings: &[Timing<'a>]) -> Option<Timing<'a>> {
        let fits =
            |timing: &Timing| timing.is_measured() && self.max_workspace.is_none_or(|most| timing.workspace <= most);
        timings.iter().copied().filter(fits).min_by(|a, b| a.time_ms.total_cmp(&b.time_ms))
    }

    fn show(&self, out: &mut impl Write, answer: &Answer) -> std::io::Result<()> {
        let Answer { key, solver, time_ms, workspace, algorithm, unchecked } = *answer;
        if !self.json {
            let [key, solver, algorithm] = [key, solver, algorithm].map(kernmark_report::printable);
            let mark = if unchecked { "  unchecked" } else { "" };
            return writeln!(out, "{key}  {solver}  {time_ms} ms  workspace {workspace}  {algorithm}{mark}");
        }
        serde_json::to_writer(&mut *out, answer)?;
        writeln!(out)
    }
}
