//! Merges runs' folders into one run.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_plugin_api::Values;

use crate::cluster::{self, Merger};
use crate::error::{At, Error, Exit, Result, bail_input};
use crate::journal::{self, Header, Journal, JournalIndex, Pass, ShardId};
use crate::plugins::Chain;

pub fn merge(paths: &[PathBuf], chain: &Chain, out: &Path, resume: bool) -> Result<Exit> {
    cluster::allow_open_journals(paths.len());
    let mut runs = Vec::new();
    let mut not_started = Vec::new();
    for path in paths {
        match open_if_started(path)? {
            Some(run) => runs.push(run),
            None => not_started.push(path.as_path()),
        }
    }
    check_runs(&runs, out)?;
    let mut merger = Merger::new(Journal::open(out, resume)?, chain, out)?;
    let is_complete = merge_passes(&mut merger, &runs, &not_started);
    merger.finalize(is_complete)
}

/// A shard that has yet to start has no journal, or an empty one.
fn open_if_started(path: &Path) -> Result<Option<JournalIndex>> {
    let file = journal::file_of(path);
    if !file.exists() {
        return Ok(None);
    }
    let run = JournalIndex::open(&file)?;
    Ok(if run.passes.is_empty() { None } else { Some(run) })
}

fn check_runs(runs: &[JournalIndex], out: &Path) -> Result<()> {
    let Some(first) = runs.first() else { bail_input!("none of these holds a run yet; wait for the shards to start") };
    let target = out.join(journal::FILE_NAME).canonicalize().ok();
    for run in runs {
        if target.is_some() && run.path.canonicalize().ok() == target {
            bail_input!("{}: a run can't be merged into itself; give another --out", run.path.display());
        }
        check_belongs(header(&run.passes[0]), header(&first.passes[0])).at(run.path.display())?;
    }
    Ok(())
}

fn header(pass: &Pass) -> &Header {
    pass.progress.header.as_ref().expect("a pass begins with its header")
}

fn check_belongs(run: &Header, first: &Header) -> Result<()> {
    if run.shard.as_ref().is_some_and(|shard| !shard.id.is_valid()) {
        bail_input!("the number of its shard is damaged; run that shard again");
    }
    let partition = run.shard.as_ref().map(|shard| &shard.partition);
    let first_partition = first.shard.as_ref().map(|shard| &shard.partition);
    if partition != first_partition {
        bail_input!(
            "it and the first are no shards of one run, which have the same inputs, kernels and N; leave one out"
        );
    }
    Merger::check_comparable(first, run)
}

/// Returns whether the merged run is complete.
fn merge_passes(merger: &mut Merger, runs: &[JournalIndex], not_started: &[&Path]) -> Result<bool> {
    let pass_count = runs.iter().map(|run| run.passes.len()).max().unwrap_or(0);
    for index in 0..pass_count {
        merge_pass(merger, runs, index)?;
    }
    for code in runs.iter().filter_map(|run| run.exit) {
        merger.exit.raise(Exit::from_code(code));
    }
    let gaps = describe_gaps(runs, not_started);
    for gap in &gaps {
        merger.record_error(&Error::environment(gap))?;
    }
    Ok(gaps.is_empty())
}

fn merge_pass(merger: &mut Merger, runs: &[JournalIndex], index: usize) -> Result<()> {
    let passes: Vec<_> = runs.iter().filter_map(|run| run.passes.get(index)).collect();
    let headers: Vec<_> = passes.iter().map(|pass| header(pass)).collect();
    let chosen = choose_runs(runs, index);
    let count = expected_problems(&headers).max(chosen.len() as u64);
    merger.begin_pass(headers[0].clone(), count, &Values::new().with("replayed", true))?;
    let mut add_all = || {
        for pass in &passes {
            merger.add_notes(header(pass), &pass.notes)?;
        }
        for (&key, run) in &chosen {
            merger.add_problem(run, key, &run.passes[index].problems[key])?;
        }
        Ok(())
    };
    // The reporters get the end of the pass even after an error.
    let result = add_all();
    merger.end_pass();
    result
}

/// Maps each problem's key to the last run that has finished the problem, or else to the first run that has begun it.
fn choose_runs(runs: &[JournalIndex], pass_index: usize) -> IndexMap<&str, &JournalIndex> {
    let mut chosen = IndexMap::new();
    for run in runs {
        let Some(pass) = run.passes.get(pass_index) else { continue };
        for (index, key) in pass.problems.keys().enumerate() {
            if pass.progress.finished.contains(&index) {
                chosen.insert(key.as_str(), run);
            } else if pass.progress.begun.contains(&index) {
                chosen.entry(key.as_str()).or_insert(run);
            }
        }
    }
    chosen
}

/// Shards know how many problems the whole run has. Other runs may overlap, so only the largest count is certain.
fn expected_problems(headers: &[&Header]) -> u64 {
    let Some(first) = &headers[0].shard else {
        return headers.iter().map(|header| header.run.problem_count).max().unwrap_or(0);
    };
    // The same shard may be given twice.
    let mut skipped_by_shard = HashMap::new();
    for header in headers {
        if let Some(shard) = &header.shard {
            skipped_by_shard.insert(shard.id.number, shard.problems.saturating_sub(header.run.problem_count));
        }
    }
    skipped_by_shard.into_values().fold(first.all_problems, u64::saturating_sub)
}

/// Describes each thing that keeps the merged run from being complete, with its remedy.
fn describe_gaps(runs: &[JournalIndex], not_started: &[&Path]) -> Vec<String> {
    let mut gaps = Vec::new();
    let ended: HashSet<_> =
        runs.iter().filter(|run| run.exit.is_some()).filter_map(shard_id).map(|id| id.number).collect();
    for run in runs.iter().filter(|run| run.exit.is_none()) {
        let name = match shard_id(run) {
            Some(id) if ended.contains(&id.number) => continue,
            Some(id) => format!("{id}, in {}", run.path.display()),
            None => run.path.display().to_string(),
        };
        gaps.push(format!("unfinished: {name}; go on with `run --resume`, then `merge --resume`"));
    }
    if let Some(ShardId { count, .. }) = shard_id(&runs[0]) {
        let present: HashSet<_> = runs.iter().filter_map(shard_id).map(|id| id.number).collect();
        let missing: Vec<_> = (1..=count).filter(|number| !present.contains(number)).collect();
        if !missing.is_empty() {
            let shards = journal::name_shards(&missing, count);
            gaps.push(format!("missing: {shards}; run what is missing with --shard, then `merge --resume`"));
        }
    }
    for path in not_started {
        gaps.push(format!("{} holds no run; leave it out, or wait for it", path.display()));
    }
    gaps
}

fn shard_id(run: &JournalIndex) -> Option<ShardId> {
    header(&run.passes[0]).shard.as_ref().map(|shard| shard.id)
}
