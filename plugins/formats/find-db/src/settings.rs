//! The options that the reporter and the database share, and the choice of a device's file.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use kernmark_plugin_api::{About, DeviceInfo, Error, OptionKind, Result, Values};

use crate::item::Generation;
use crate::{miopen, store};

pub const ENDING: &str = "fdb.txt";

pub struct Settings {
    path: Option<PathBuf>,
    is_default_path: bool,
    pub generation: Option<Generation>,
    pub lock_timeout: Duration,
}

/// Where the `path` option points.
enum Location {
    /// A folder that has a file for each device.
    Folder(PathBuf),
    File(PathBuf),
}

impl Settings {
    pub fn about(summary: &str) -> About {
        let generations = OptionKind::choice(&["current", "legacy"]);
        let path = "A .txt file, or a folder for a file per device; by default $XDG_DATA_HOME/kernmark";
        About::new("find-db", env!("CARGO_PKG_VERSION"), summary)
            .option("path", OptionKind::Text, None, path)
            .option("generation", generations, None, "Rewrites every record in this generation of the format")
            .option("wait", OptionKind::Unsigned, Some("60"), "The seconds to wait for another writer's lock")
    }

    pub fn new(options: &Values) -> Self {
        let generation = |name| if name == "legacy" { Generation::Legacy } else { Generation::Current };
        Self {
            path: options.text("path").map(PathBuf::from).or_else(default_folder),
            is_default_path: options.text("path").is_none(),
            generation: options.text("generation").map(generation),
            lock_timeout: Duration::from_secs(options.unsigned("wait").unwrap_or(0)),
        }
    }

    fn location(&self) -> Result<Location> {
        let path = self.path.as_ref().ok_or_else(|| Error::input("there is no home folder; give `path`"))?;
        let path = std::path::absolute(path).map_err(|error| Error::input(error).at("`path`"))?;
        let is_file = path.is_file() || (!path.is_dir() && kernmark_text::has_extension(&path, &["txt"]));
        Ok(if is_file { Location::File(path) } else { Location::Folder(path) })
    }

    /// The folder into which a run will write. A chosen file that can't be written is refused, before any measuring.
    pub fn folder(&self) -> Result<PathBuf> {
        let location = self.location()?;
        let folder = match &location {
            Location::Folder(folder) => folder.clone(),
            Location::File(file) => file.with_file_name(""),
        };
        if self.is_default_path {
            kernmark_files::create_private_folder(&folder).map_err(|error| Error::input(error).at(folder.display()))?;
        }
        if let Location::File(file) = location {
            store::load_writable(&file)?;
            // A lock shows that kernmark has written this file before.
            if miopen::has_system_name(&file) && !store::lock_of(&file).exists() {
                let cause = "MIOpen would take a file of this name for its system database; name another, or a folder";
                return Err(Error::input(cause).at(file.display()));
            }
        }
        Ok(folder)
    }

    /// The database of a device.
    pub fn file(&self, device: &DeviceInfo) -> Result<PathBuf> {
        Ok(match self.location()? {
            Location::Folder(folder) => folder.join(file_name(device)),
            Location::File(file) => file,
        })
    }
}

fn default_folder() -> Option<PathBuf> {
    let data_home = match env::var_os("XDG_DATA_HOME").map(PathBuf::from) {
        Some(folder) if folder.is_absolute() => folder,
        _ => env::home_dir()?.join(".local/share"),
    };
    Some(data_home.join("kernmark"))
}

fn file_name(device: &DeviceInfo) -> String {
    let DeviceInfo { name, arch, compute_units: units, backend, .. } = device;
    let words: Vec<_> =
        name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let base = match arch.split(':').next().filter(|arch| arch.starts_with("gfx")) {
        Some(arch) if *units > 64 => format!("{arch}{units:x}"),
        Some(arch) => format!("{arch}_{units}"),
        // MIOpen's rule would give an H100 and an H200 the same file.
        None => format!("{}_{units}", words.join("-")),
    };
    format!("{base}.{}.{ENDING}", backend.to_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amds_devices_get_miopens_names_and_others_their_own() {
        let name = |backend: &str, name: &str, arch: &str, compute_units| {
            let backend = backend.into();
            let name = name.into();
            let arch = arch.into();
            file_name(&DeviceInfo { backend, name, arch, compute_units, ..DeviceInfo::default() })
        };
        assert_eq!(name("hip", "MI300X", "gfx942:sramecc+:xnack-", 304), "gfx942130.HIP.fdb.txt");
        assert_eq!(name("hip", "MI60", "gfx906", 64), "gfx906_64.HIP.fdb.txt");
        assert_eq!(name("cuda", "NVIDIA H200 (../x)", "sm_90", 132), "NVIDIA-H200-x_132.CUDA.fdb.txt");
    }
}
