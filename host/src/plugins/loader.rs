//! Opens plugin libraries, and checks their ABI number and layouts.

use std::any::Any;
use std::fmt::{self, Display};
use std::fs::File;
use std::path::Path;

use kernmark_plugin_api::About;
use kernmark_plugin_api::abi::{
    ABI, DatabaseObject, ENTRY_PREFIX, Entry, LibraryObject, ReporterObject, SourceObject, ValidatorObject,
};
use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail_env};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Source,
    Validator,
    Library,
    Reporter,
    Database,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Source, Self::Validator, Self::Library, Self::Reporter, Self::Database];
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

pub struct Plugin {
    pub about: About,
    pub kind: Kind,
    /// A `Factory` of the object that goes with `kind`.
    pub(super) factory: &'static (dyn Any + Sync),
}

pub fn open(path: &Path) -> Result<&'static Entry> {
    let symbol = entry_symbol(path)?;
    // SAFETY: the user named this plugin, which is trusted code. It is never unloaded, and whatever its version, its
    // entry starts with the ABI number, which `plugins_of` reads first.
    unsafe {
        let library = libloading::Library::new(path).map_err(|error| Error::environment(full_message(&error)))?;
        let library = Box::leak(Box::new(library));
        let entry = library.get::<*const Entry>(symbol.as_str())?;
        Ok(&**entry)
    }
}

fn full_message(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

/// Finds the entry's name by reading the file. So a renamed library works, and a library that is no plugin never runs.
fn entry_symbol(path: &Path) -> Result<String> {
    let file = File::open(path)?;
    // SAFETY: a library must not be rewritten in place while it is in use, since the dynamic loader maps it too.
    let bytes = unsafe { memmap2::Mmap::map(&file) };
    let Ok(file) = object::File::parse(bytes.as_deref().unwrap_or_default()) else {
        bail_env!("not a plugin: it is not a shared library")
    };
    let exported =
        file.dynamic_symbols().filter(|symbol| symbol.is_definition()).filter_map(|symbol| symbol.name().ok());
    let crates: Vec<_> = exported.filter_map(|name| name.strip_prefix(ENTRY_PREFIX)).collect();
    // A plugin that depends on another plugin's crate exports both entries.
    let file_name = path.file_name().unwrap_or_default();
    let own = crates.iter().find(|name| *file_name == *format!("lib{name}.so"));
    match (own, &crates[..]) {
        (Some(name), _) | (None, [name]) => Ok(format!("{ENTRY_PREFIX}{name}")),
        (None, []) => bail_env!("not a plugin: it exports no `{ENTRY_PREFIX}*`; name its plugins in `export!`"),
        (None, _) => {
            bail_env!("it has the entries of several crates ({}); give it its crate's name again", crates.join(", "))
        }
    }
}

pub fn plugins_of(entry: &Entry) -> Result<Vec<Plugin>> {
    if entry.abi != ABI {
        bail_env!("it was built for plugin ABI {}, and this kernmark has ABI {ABI}; rebuild it", entry.abi);
    }
    let mut plugins = Vec::new();
    macro_rules! collect {
        ($kind:expr, $object:ty) => {
            for factory in entry.factories::<$object>()? {
                plugins.push(Plugin { about: (factory.about)().into_result()?, kind: $kind, factory });
            }
        };
    }
    collect!(Kind::Source, SourceObject);
    collect!(Kind::Validator, ValidatorObject);
    collect!(Kind::Library, LibraryObject);
    collect!(Kind::Reporter, ReporterObject);
    collect!(Kind::Database, DatabaseObject);
    if plugins.is_empty() {
        bail_env!("it offers no interface that this kernmark knows; it may need a newer one");
    }
    Ok(plugins)
}
