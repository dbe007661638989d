//! `kernmark report`: a journal through any reporters, with no device.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use kernmark_files::{Folder, MANIFEST, files_under};
use kernmark_plugin_api::{Event, Level};

use crate::cli::args::ChainArgs;
use crate::error::{At, Error, Exit, Result};
use crate::journal::replay;
use crate::journal::{self, JournalIndex, Moment};
use crate::plugins::reporters::Reporters;
use crate::plugins::{Chain, ConfiguredPlugin, Kind, Note, Registry};

#[derive(clap::Args)]
pub struct Options {
    /// A run's folder, or its journal
    run: PathBuf,
    #[command(flatten)]
    chain: ChainArgs,
    /// The folder for the reporters' files [default: the run's]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<Exit> {
        let chain = self.chain.build(registry)?;
        let journal =
            std::path::absolute(if self.run.is_dir() { self.run.join(journal::FILE_NAME) } else { self.run.clone() })?;
        // This comes before the reading, or a run that ends in between would have its reports replaced by partial ones.
        let is_going = is_being_written(&journal);
        let archive = JournalIndex::of_run(&self.run)?;
        let own_folder = journal.with_file_name("");
        let out = self.out.as_ref().unwrap_or(&own_folder);
        fs::create_dir_all(out).map_err(Error::input).at(out.display())?;
        let is_own_folder = out.canonicalize()? == own_folder.canonicalize()?;

        let links = without_standing_databases(&chain)?;
        if is_going && is_own_folder {
            return replay_beside_run(&archive, links, &chain, out);
        }
        // Reporters that this command didn't ask for write in a draft folder, and only add the files that are missing.
        let is_unasked = |link: &ConfiguredPlugin| self.out.is_none() && chain.is_standing(&link.name);
        let draft = links.iter().any(is_unasked).then(tempfile::tempdir).transpose()?;
        let placed = links.into_iter().map(|link| match &draft {
            Some(draft) if is_unasked(&link) => (link, draft.path()),
            _ => (link, out.as_path()),
        });
        let exit = replay(&archive, Reporters::of_links(chain.registry(), placed)?)?;
        draft.map_or(Ok(()), |draft| add_missing_files(draft.path(), out))?;
        Ok(exit)
    }
}

fn is_being_written(journal: &Path) -> bool {
    let file = journal.is_file().then(|| File::open(journal).ok()).flatten();
    file.is_some_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The chain's reporters. To look at an old run is not to record it again, so a database has to be asked for.
fn without_standing_databases(chain: &Chain) -> Result<Vec<ConfiguredPlugin>> {
    let databases = chain.plugins(Kind::Database, None)?;
    let mut links = chain.plugins(Kind::Reporter, None)?;
    for ConfiguredPlugin { name, .. } in databases.iter().filter(|database| chain.is_standing(&database.name)) {
        if links.extract_if(.., |link| link.name == *name).count() > 0 {
            crate::error::print_diagnostic(
                "note",
                format_args!("`{name}` is left out; -p {name} records this run in its database"),
            );
        }
    }
    Ok(links)
}

/// A run that is going keeps its own reports up to date. What the same reporters write here is thrown away.
fn replay_beside_run(archive: &JournalIndex, links: Vec<ConfiguredPlugin>, chain: &Chain, out: &Path) -> Result<Exit> {
    let header = archive.passes.last().and_then(|pass| pass.progress.header.as_ref());
    let of_run = header.and_then(|header| header.chain.as_array()).into_iter().flatten();
    let of_run: Vec<_> = of_run.filter_map(|link| link["name"].as_str()).collect();
    let draft = tempfile::tempdir()?;
    let place = |link: ConfiguredPlugin| {
        let is_left_to_run = of_run.contains(&link.name.as_str()) || chain.is_standing(&link.name);
        (link, if is_left_to_run { draft.path() } else { out })
    };
    let exit = replay(archive, Reporters::of_links(chain.registry(), links.into_iter().map(place))?)?;
    let names: Vec<_> = drafts(draft.path()).into_iter().map(|(name, _)| name).collect();
    if !names.is_empty() {
        let message =
            format_args!("the run is going, so these are left to it: {}; --out DIR writes a copy", names.join(", "));
        crate::error::print_diagnostic("note", message);
    }
    Ok(exit)
}

/// The name and the path of each file that reporters have written in a folder.
fn drafts(folder: &Path) -> Vec<(String, PathBuf)> {
    let named = |(path, _): (PathBuf, _)| Some((path.strip_prefix(folder).ok()?.to_str()?.to_owned(), path));
    files_under(folder).into_iter().filter_map(named).filter(|(name, _)| name != MANIFEST).collect()
}

fn add_missing_files(draft: &Path, out: &Path) -> Result<()> {
    let mut folder = Folder::new(out);
    for (name, path) in drafts(draft).into_iter().filter(|(name, _)| !out.join(name).exists()) {
        folder.write(&name, &fs::read(&path).at(path.display())?)?;
    }
    Ok(())
}

fn replay(archive: &JournalIndex, mut reporters: Reporters) -> Result<Exit> {
    let mut exit = Exit::from_code(archive.exit.unwrap_or(0));
    for pass in &archive.passes {
        let mut run = pass.run.clone();
        run.values.set("replayed", true);
        reporters.send(Event::PreBenchmarkRun(&run));
        replay::notes(&mut reporters, &pass.notes, Moment::BeforeProblems);
        for records in archive.in_order(pass) {
            exit.raise(replay::problem(&mut reporters, archive, records)?);
        }
        reporters.send(Event::PostBenchmarkRun);
        replay::notes(&mut reporters, &pass.notes, Moment::BeforeFinalize);
    }
    if archive.exit.is_none() {
        reporters.note(&Note::Log(
            Level::Terse,
            "this run didn't get to its end; `kernmark run ... --resume` goes on".into(),
        ));
    }
    Ok(exit.max(reporters.finalize()))
}
