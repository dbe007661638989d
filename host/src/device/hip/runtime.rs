//! Opens AMD's runtime, and then the library that calls it.

use std::path::Path;
use std::sync::OnceLock;

use kernmark_hip_abi::{ENTRY, Entry, Runtime};

use crate::error::{At, Result, bail_env};
use crate::folders;
use crate::vendor::amd::rocm;
use crate::vendor::libraries;

const LIBRARY: &str = "libkernmark_hip.so";

pub fn get() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<&'static Runtime>> = OnceLock::new();
    RUNTIME.get_or_init(open).clone()
}

fn open() -> Result<&'static Runtime> {
    let amdhip = rocm::find("amdhip64")?;
    let Some(file) = folders::installed()?.iter().map(|folder| folder.join(LIBRARY)).find(|file| file.is_file()) else {
        bail_env!(
            "HIP needs {LIBRARY} beside the binary or in ../lib/kernmark; `cargo build --release` in kernmark's \
             source makes it, in target/release"
        );
    };
    libraries::load(&amdhip)?;
    load_table(&file)
}

fn load_table(file: &Path) -> Result<&'static Runtime> {
    // SAFETY: that is the entry's type in every version, and the table's layout is checked before it is used.
    let entry = *unsafe { libraries::load(file)?.get::<Entry>(ENTRY) }.at(file.display())?;
    match entry().table() {
        Ok(runtime) => Ok(runtime),
        Err(_) => bail_env!("{} is of another version of kernmark; build the two together", file.display()),
    }
}
