//! The chain's database of earlier results.

use std::collections::HashSet;
use std::path::Path;

use kernmark_plugin_api::abi::{DatabaseObject, Outcome, RecordsObject, RecordsV1, TD_Opaque};
use kernmark_plugin_api::{DeviceInfo, RSlice, RStr, Timing};

use crate::error::{Result, bail_input};
use crate::plugins::{Chain, ChainOptions, Kind, Notes, ProvenanceStore, Registry, Services};

/// The plugin that `best` and `merge` use if the chain has no database.
const DEFAULT: &str = "find-db";

pub struct Database {
    plugin: DatabaseObject,
    pub notes: Notes,
    /// The provenance of the records that have been read.
    pub provenance: ProvenanceStore,
}

struct Sink<'a>(&'a mut dyn FnMut(&str, &[Timing]) -> Result<()>);

impl RecordsV1 for Sink<'_> {
    fn push(&mut self, key: RStr<'_>, timings: RSlice<'_, Timing<'_>>) -> Outcome<()> {
        self.0(&key, &timings).into()
    }
}

fn utf8_path(path: &Path) -> Result<RStr<'_>> {
    let Some(text) = path.to_str() else { bail_input!("{}: the path isn't UTF-8; rename it", path.display()) };
    Ok(text.into())
}

impl Database {
    /// Creates the chain's first database.
    pub fn of_chain(chain: &Chain) -> Result<Self> {
        let Some(configured) = chain.plugins(Kind::Database)?.into_iter().next() else {
            bail_input!("the chain has no database; add one, as with -p {DEFAULT}");
        };
        let services = Services::default();
        Ok(Self {
            plugin: chain.registry().create(&configured, &services)?,
            notes: services.notes,
            provenance: services.provenance,
        })
    }

    /// Creates the chain's first database, or else the default one.
    pub fn of_command(registry: &'static Registry, mut options: ChainOptions) -> Result<Self> {
        options.plugins.push(DEFAULT.into());
        Self::of_chain(&Chain::new(registry, &options)?)
    }

    /// Gives `take` the record of one key, or all records.
    pub fn read(
        &mut self,
        path: &Path,
        key: Option<&str>,
        mut take: impl FnMut(&str, &[Timing]) -> Result<()>,
    ) -> Result<()> {
        let mut sink = Sink(&mut take);
        self.plugin
            .read(utf8_path(path)?, key.map(Into::into).into(), RecordsObject::from_ptr(&mut sink, TD_Opaque))
            .into_result()
    }

    pub fn merge(&mut self, sources: &[impl AsRef<Path>], target: &Path) -> Result<()> {
        let sources: Vec<_> = sources.iter().map(|source| utf8_path(source.as_ref())).collect::<Result<_>>()?;
        self.plugin.merge(sources.as_slice().into(), utf8_path(target)?).into_result()
    }

    /// Returns the path of a device's database, and the keys of the problems for which it has a time.
    pub fn measured_problems(&mut self, device: &DeviceInfo) -> Result<(String, HashSet<String>)> {
        let path = self.plugin.locate(device).into_result()?.into_string();
        let mut keys = HashSet::new();
        if Path::new(&path).exists() {
            self.read(path.as_ref(), None, |key, timings| {
                if timings.iter().any(Timing::is_measured) {
                    keys.insert(key.into());
                }
                Ok(())
            })?;
        }
        Ok((path, keys))
    }
}
