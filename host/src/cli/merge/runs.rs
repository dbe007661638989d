//! Merges runs' folders into one run.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_plugin_api::Values;

use crate::cluster::{self, Merger};
use crate::error::{At, Error, Exit, Result, bail_input};
use crate::journal::{self, Header, Journal, JournalIndex, Pass};
use crate::plugins::Chain;

pub fn merge(paths: &[PathBuf], chain: &Chain, out: &Path, resume: bool) -> Result<Exit> {
    cluster::allow_open_journals(paths.len());
    let (mut runs, mut absent) = (Vec::new(), Vec::new());
    for path in paths {
        let file = if path.is_dir() { path.join(journal::FILE_NAME) } else { path.clone() };
        // A shard that has yet to start has no journal, or an empty one.
        match file.exists().then(|| JournalIndex::open(&file)).transpose()?.filter(|run| !run.passes.is_empty()) {
            Some(run) => runs.push(run),
            None => absent.push(path.as_path()),
        }
    }
    let Some(first) = runs.first() else { bail_input!("none of these holds a run yet; wait for the shards to start") };
    let first = header(&first.passes[0]);
    let target = out.join(journal::FILE_NAME).canonicalize().ok();
    for run in &runs {
        if target.is_some() && run.path.canonicalize().ok() == target {
            bail_input!("{}: a run can't be merged into itself; give another --out", run.path.display());
        }
        check_belongs(header(&run.passes[0]), first).at(run.path.display())?;
    }

    let mut merger = Merger::new(Journal::open(out, resume)?, chain, out)?;
    let passes = runs.iter().map(|run| run.passes.len()).max().unwrap_or(0);
    let is_whole = (0..passes).try_for_each(|index| merge_pass(&mut merger, &runs, index)).and_then(|()| {
        runs.iter().filter_map(|run| run.exit).for_each(|exit| merger.exit.raise(Exit::from_code(exit)));
        let gaps = gaps(&runs, &absent);
        gaps.iter().try_for_each(|gap| merger.complain(&Error::environment(gap))).map(|()| gaps.is_empty())
    });
    merger.finalize(is_whole)
}

fn header(pass: &Pass) -> &Header {
    pass.progress.header.as_ref().expect("a pass begins with its header")
}

fn check_belongs(part: &Header, first: &Header) -> Result<()> {
    if part.shard.as_ref().is_some_and(|shard| !shard.id.is_valid()) {
        bail_input!("the number of its shard is damaged; run that shard again");
    }
    let [expected, found] = [first, part].map(|header| header.shard.as_ref().map(|shard| &shard.deal));
    if expected != found {
        bail_input!(
            "it and the first are no shards of one run, which have the same inputs, kernels and N; leave one out"
        );
    }
    Merger::check_alike(first, part)
}

fn merge_pass(merger: &mut Merger, runs: &[JournalIndex], index: usize) -> Result<()> {
    let passes: Vec<_> = runs.iter().filter_map(|run| Some((run, run.passes.get(index)?))).collect();
    // Of several that have a problem, the last that finished it counts.
    let mut chosen = IndexMap::new();
    for &(run, pass) in &passes {
        for (place, (key, records)) in pass.problems.iter().enumerate() {
            let is_finished = pass.progress.finished.contains(&place);
            if is_finished || (pass.progress.begun.contains(&place) && !chosen.contains_key(key)) {
                chosen.insert(key, (run, records));
            }
        }
    }
    let headers: Vec<_> = passes.iter().map(|(_, pass)| header(pass)).collect();
    let count = expected_problems(&headers).max(chosen.len() as u64);
    merger.begin_pass(headers[0].clone(), count, &Values::new().with("replayed", true))?;
    let merged = passes.iter().try_for_each(|(_, pass)| merger.introduce(header(pass), &pass.notes));
    let merged =
        merged.and_then(|()| chosen.iter().try_for_each(|(key, (run, records))| merger.take(run, key, records)));
    merger.end_pass();
    merged
}

/// Shards know how many the whole run has. Other runs may overlap, so their largest is all that is certain.
fn expected_problems(headers: &[&Header]) -> u64 {
    let Some(first) = &headers[0].shard else {
        return headers.iter().map(|header| header.run.problem_count).max().unwrap_or(0);
    };
    let skipped = |header: &&Header| {
        let shard = header.shard.as_ref()?;
        Some((shard.id.number, shard.problems.saturating_sub(header.run.problem_count)))
    };
    let skipped: HashMap<_, _> = headers.iter().filter_map(skipped).collect();
    skipped.into_values().fold(first.all_problems, u64::saturating_sub)
}

/// What keeps the merged run from being whole, each with its remedy.
fn gaps(runs: &[JournalIndex], absent: &[&Path]) -> Vec<String> {
    let place = |run: &JournalIndex| header(&run.passes[0]).shard.as_ref().map(|shard| shard.id);
    let number = |run: &JournalIndex| place(run).map(|place| place.number);
    let ended: HashSet<_> = runs.iter().filter(|run| run.exit.is_some()).filter_map(number).collect();
    let is_unfinished = |run: &&JournalIndex| run.exit.is_none() && number(run).is_none_or(|it| !ended.contains(&it));
    let unfinished = runs.iter().filter(is_unfinished).map(|run| {
        let name = place(run).map(|place| format!("{place}, in ")).unwrap_or_default();
        format!("unfinished: {name}{}; go on with `run --resume`, then `merge --resume`", run.path.display())
    });
    let mut gaps: Vec<_> = unfinished.collect();
    if let Some(count) = place(&runs[0]).map(|place| place.count) {
        let present: HashSet<_> = runs.iter().filter_map(number).collect();
        let missing: Vec<_> = (1..=count).filter(|number| !present.contains(number)).collect();
        if !missing.is_empty() {
            let shards = journal::name_shards(&missing, count);
            gaps.push(format!("missing: {shards}; run what is missing with --shard, then `merge --resume`"));
        }
    }
    gaps.extend(absent.iter().map(|path| format!("{} holds no run; leave it out, or wait for it", path.display())));
    gaps
}
