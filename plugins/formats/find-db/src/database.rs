//! Answers from databases, and merges them.

use std::path::{Path, PathBuf};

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
            let is_wanted = |problem: &str, own: &str| key.is_none_or(|key| key == problem || key == own);
            let file = File::parse(&provenance::load(&path)?, &contents, is_wanted);
            file.records.values().flatten().for_each(|record| sink.push(&record.for_host()));
        }
        self.survey(&path, &contents, key, |key, timings| records.push(key, timings))
    }

    fn merge(&mut self, sources: &[&Path], target: &Path) -> Result<()> {
        let sources: Vec<_> = sources.iter().map(|source| self.load(source)).collect::<Result<_>>()?;
        // A slip of the hand is not to add records to some other file.
        let target = if target.exists() { self.load(target).and(file_of(target))? } else { target.into() };
        Locked::take(&target, self.settings.patience)?.update(|contents| {
            let keys = sources.iter().flat_map(|source| text::keys(&source.contents));
            let described = sources.iter().flat_map(|source| &source.records).map(|record| record.problem.as_str());
            let mut update = Update::new(contents, &provenance::load(&target)?, &keys.chain(described).collect());
            sources.iter().for_each(|source| update.merge(&source.contents, &source.records));
            let [database, provenance] = update.finish(self.settings.generation);
            if !provenance.is_empty() {
                provenance::save(&target, &provenance)?;
            }
            Ok(database)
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
        self.survey(&path, &contents, None, |_, _| Ok(()))?;
        let file = File::parse(&provenance::load(&path)?, &contents, |_, _| true);
        Ok(Source { contents, records: file.records.into_values().flatten().collect() })
    }

    /// Reads a database, and warns of what it doesn't understand.
    fn survey(
        &self,
        path: &Path,
        contents: &[u8],
        key: Option<&str>,
        take: impl FnMut(&str, &[Timing]) -> Result<()>,
    ) -> Result<()> {
        let text::Survey { has_timings, omissions } = text::read(contents, key, take)?;
        match omissions.count() {
            0 => {}
            _ if !has_timings => return Err(Error::input(format_args!("no find-db:{omissions}")).at(path.display())),
            count => {
                self.log.warn(format_args!("{}: {count} not understood, and passed over:{omissions}", path.display()))
            }
        }
        Ok(())
    }
}

/// A folder stands for the one database in it.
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
