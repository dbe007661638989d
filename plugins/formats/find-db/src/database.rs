//! The database plugin, which answers queries from databases and merges them.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use kernmark_plugin_api::provenance::Sink;
use kernmark_plugin_api::{About, Database, DeviceInfo, Error, Log, Plugin, Records, Result, Setup, Timing};

use crate::provenance::{self, File, Record};
use crate::settings::{ENDING, Settings};
use crate::store::{self, Locked};
use crate::text;
use crate::update::Update;

pub struct FindDb {
    settings: Settings,
    log: Log,
    sink: Option<Sink>,
}

impl Plugin for FindDb {
    fn about() -> About {
        Settings::about("Reads and merges databases in MIOpen's find-db format")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { settings: Settings::new(&setup.options), log: setup.log()?, sink: Sink::of(setup) })
    }
}

impl Database for FindDb {
    fn locate(&mut self, device: &DeviceInfo) -> Result<PathBuf> {
        self.settings.file(device)
    }

    fn read(&mut self, path: &Path, key: Option<&str>, records: &mut Records) -> Result<()> {
        let path = file_of(path)?;
        let contents = store::load(&path)?;
        if let Some(sink) = &self.sink {
            let is_wanted =
                |problem: &str, record_key: &str| key.is_none() || key == Some(problem) || key == Some(record_key);
            let file = File::parse(&provenance::load(&path)?, &contents, is_wanted);
            for record in file.records.values().flatten() {
                sink.push(&record.for_host());
            }
        }
        self.parse(&path, &contents, key, |key, timings| records.push(key, timings))
    }

    fn merge(&mut self, sources: &[&Path], target: &Path) -> Result<()> {
        let sources: Vec<_> = sources.iter().map(|source| self.load(source)).collect::<Result<_>>()?;
        let mut target = target.to_owned();
        if target.exists() {
            // Loading refuses a file that isn't a database, so that a mistyped name can't add records to it.
            self.load(&target)?;
            target = file_of(&target)?;
        }
        let mut problems = HashSet::default();
        for source in &sources {
            problems.extend(text::keys(&source.contents));
            problems.extend(source.records.iter().map(|record| record.problem.as_str()));
        }
        Locked::take(&target, self.settings.lock_timeout)?.update(|contents| {
            let mut update = Update::new(contents, &provenance::load(&target)?, &problems);
            for source in &sources {
                update.merge(&source.contents, &source.records);
            }
            let provenance = update.provenance();
            if !provenance.is_empty() {
                provenance::save(&target, &provenance)?;
            }
            Ok(update.database(self.settings.generation))
        })
    }
}

/// A database that is merged into another.
struct Source {
    contents: Vec<u8>,
    records: Vec<Record>,
}

impl FindDb {
    fn load(&self, path: &Path) -> Result<Source> {
        let path = file_of(path)?;
        let contents = store::load(&path)?;
        self.parse(&path, &contents, None, |_, _| Ok(()))?;
        let file = File::parse(&provenance::load(&path)?, &contents, |_, _| true);
        Ok(Source { contents, records: file.records.into_values().flatten().collect() })
    }

    /// Passes a database's records to `push`, and warns of the lines that can't be understood.
    fn parse(
        &self,
        path: &Path,
        contents: &[u8],
        key: Option<&str>,
        push: impl FnMut(&str, &[Timing]) -> Result<()>,
    ) -> Result<()> {
        let text::Summary { has_timings, omissions } = text::read(contents, key, push)?;
        let count = omissions.count();
        if count == 0 {
            return Ok(());
        }
        if !has_timings {
            return Err(Error::input(format_args!("no find-db:{omissions}")).at(path.display()));
        }
        self.log.warn(format_args!("{}: {count} not understood, and passed over:{omissions}", path.display()));
        Ok(())
    }
}

/// The database that a path means. A folder stands for the one database in it.
fn file_of(path: &Path) -> Result<PathBuf> {
    let Ok(entries) = path.read_dir() else { return Ok(path.into()) };
    let names = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = names.filter(|name| name.ends_with(ENDING)).collect();
    names.sort();
    let cause = match &names[..] {
        [name] => return Ok(path.join(name)),
        [] => format!("this folder holds no `*{ENDING}`"),
        _ => format!("this folder holds several databases; name one of {}", names.join(", ")),
    };
    Err(Error::input(cause).at(path.display()))
}
