//! Where kernmark keeps things. Only absolute paths count, so that nothing comes from the working directory.

pub mod cached;
mod stock;

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use kernmark_files::create_private_folder;
pub use stock::stock;

use crate::error::{At, Error, Result};

pub fn from_env(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Lists the folders in a variable like `PATH`.
pub fn list_from_env(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default()).filter(|path| !path.as_os_str().is_empty()).collect()
}

fn xdg(variable: &str, under_home: &str) -> Option<PathBuf> {
    from_env(variable).or_else(|| Some(env::home_dir()?.join(under_home))).map(|folder| folder.join("kernmark"))
}

pub fn user_config() -> Option<PathBuf> {
    xdg("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("config.toml"))
}

/// Lists the folders that may hold the libraries that came with the binary.
pub fn installed() -> Result<[PathBuf; 3]> {
    let binary = env::current_exe()?.with_file_name("");
    // Cargo keeps a dependency's library fresh only in `deps`.
    Ok([binary.join("deps"), binary.clone(), binary.join("../lib/kernmark")])
}

/// The cache's folder, if the user has named one. Such a folder may be shared, and may hold the user's own files.
fn named_cache() -> Option<PathBuf> {
    from_env("KERNMARK_CACHE")
}

/// Gives the cache's folder without creating it.
pub fn cache_path() -> Option<PathBuf> {
    named_cache().or_else(|| xdg("XDG_CACHE_HOME", ".cache"))
}

/// Gives the cache's folder, and creates it if need be.
pub fn cache() -> Result<PathBuf> {
    let folder = cache_path().ok_or_else(|| Error::environment("there is no home folder; set KERNMARK_CACHE"))?;
    let made = if named_cache().is_some() { fs::create_dir_all(&folder) } else { create_private_folder(&folder) };
    made.at(format_args!("the cache {} (set KERNMARK_CACHE to move it)", folder.display()))?;
    Ok(folder)
}

/// Gives the folder for runs without `--out`, without creating it.
pub fn runs_path() -> Option<PathBuf> {
    xdg("XDG_STATE_HOME", ".local/state").map(|folder| folder.join("runs"))
}

/// Gives the private folder for runs without `--out`, and creates it if need be.
pub fn runs() -> Result<PathBuf> {
    let folder = runs_path().ok_or_else(|| Error::input("there is no home folder; give --out"))?;
    create_private_folder(&folder).at(format_args!("{} (or give --out)", folder.display()))?;
    // Release 0.1.0 left the folder open to all.
    // A symbolic link leads to a folder whose permissions the user has chosen.
    if !folder.is_symlink() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
    }
    Ok(folder)
}

/// Where database plugins keep their files by default.
pub fn databases_path() -> Option<PathBuf> {
    xdg("XDG_DATA_HOME", ".local/share")
}
