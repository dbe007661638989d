//! Which databases are MIOpen's own. kernmark reads them, and never writes them.
//!
//! MIOpen throws `Bad algorithm` at an algorithm that it doesn't know, and discards a record with a solver that it
//! can't launch. It also takes another lock than kernmark does.

use std::env;
use std::path::Path;

use crate::text;

/// The user's find-db and perf-db.
const USER_ENDINGS: [&str; 3] = [".ufdb.txt", ".udb.txt", ".updb.txt"];
/// How the names of MIOpen's convolution solvers start.
const SOLVERS: [&str; 12] = [
    "ConvAsm",
    "ConvBinWinograd",
    "ConvCk",
    "ConvDirectNaiveConv",
    "ConvHipImplicitGemm",
    "ConvMPBidirectWinograd",
    "ConvMlirIgemm",
    "ConvOcl",
    "ConvWino",
    "GemmBwd",
    "GemmFwd",
    "GemmWrw",
];

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Whether a file is named like `gfx942130.HIP.fdb.txt` or `gfx906_60.db.txt`.
pub fn has_system_name(path: &Path) -> bool {
    let Some((device, kind)) = name(path).split_once('.') else { return false };
    let is_find_db = kind.ends_with(".fdb.txt") && (kind.starts_with("HIP") || kind.starts_with("OpenCL"));
    device.starts_with("gfx") && (is_find_db || kind == "db.txt")
}

/// Whether a database is MIOpen's. A system database's name isn't enough, since kernmark uses that name for AMD GPUs
/// too.
pub fn owns(path: &Path, contents: &[u8]) -> bool {
    let is_users = USER_ENDINGS.iter().any(|ending| name(path).ends_with(ending));
    is_users || (has_system_name(path) && (is_in_system_folder(path) || has_its_solvers(contents)))
}

fn is_in_system_folder(path: &Path) -> bool {
    let Ok(folder) = path.with_file_name(".").canonicalize() else { return false };
    let named = env::var_os("MIOPEN_SYSTEM_DB_PATH").and_then(|named| Path::new(&named).canonicalize().ok());
    folder.ends_with("miopen/db") || named == Some(folder)
}

fn has_its_solvers(contents: &[u8]) -> bool {
    text::timings(contents).any(|timing| is_miopens_solver(&timing.solver))
}

fn is_miopens_solver(solver: &str) -> bool {
    SOLVERS.iter().any(|start| solver.starts_with(start))
}
