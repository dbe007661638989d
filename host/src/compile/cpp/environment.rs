//! The system's C++ compiler, as the environment sets it up.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use crate::compile::hash_file;
use crate::error::{Result, bail_env};
use crate::folders;
use crate::hash::{Fields, Key};

/// GCC and Clang look for headers in the folders that these variables list.
pub const HEADER_VARIABLES: [&str; 3] = ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"];
/// These variables choose the compilers' libraries and helper programs.
const OTHER_VARIABLES: [&str; 4] = ["LIBRARY_PATH", "LD_RUN_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"];

/// The program and its options.
pub static CXX: LazyLock<Vec<String>> = LazyLock::new(|| {
    let words = env::var("CXX").ok().and_then(|text| shlex::split(&text));
    words.filter(|words| !words.is_empty()).unwrap_or(vec!["c++".into()])
});

pub fn command() -> Command {
    let mut command = Command::new(&CXX[0]);
    command.args(&CXX[1..]);
    command
}

/// The first line of the compiler's `--version`.
pub fn version() -> Result<String> {
    static VERSION: OnceLock<Result<String>> = OnceLock::new();
    let ask = || match command().arg("--version").output() {
        Ok(output) => Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().into()),
        Err(error) => bail_env!("the C++ compiler {:?}: {error}; install g++, or set CXX", CXX[0]),
    };
    VERSION.get_or_init(ask).clone()
}

pub fn is_clang() -> bool {
    version().is_ok_and(|version| version.contains("clang"))
}

fn program() -> Option<PathBuf> {
    let folders = if CXX[0].contains('/') { vec![PathBuf::new()] } else { folders::list_from_env("PATH") };
    folders.iter().map(|folder| folder.join(&CXX[0])).find(|file| file.is_file())
}

/// Whether a header or a library has come with the system or with the compiler.
pub fn is_system_file(path: &Path) -> bool {
    static FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(system_folders);
    FOLDERS.iter().any(|folder| path.starts_with(folder))
}

fn system_folders() -> Vec<PathBuf> {
    let mut folders = ["/usr/include", "/usr/lib", "/usr/lib64", "/lib", "/lib64"].map(PathBuf::from).to_vec();
    let Some(program) = program() else { return folders };
    // A compiler finds its own files by paths that start at its folder, as in `bin/../lib`.
    for file in [program.canonicalize().unwrap_or_default(), program] {
        let folder = file.with_file_name("");
        if folder.ends_with("bin") {
            folders.push(folder.with_file_name("lib").join("clang"));
            folders.push(folder);
        }
    }
    folders
}

/// A hash of everything that the environment adds to a compilation. The program may be a script with options in it.
pub fn digest() -> Key {
    static DIGEST: LazyLock<Key> = LazyLock::new(|| {
        let program = program().and_then(|file| hash_file(&file));
        let named: Vec<_> = files_in(&CXX[1..]).map(hash_file).collect();
        let mut fields = Fields::new().with("CXX", &*CXX).with("program", program).with("named", named);
        for name in HEADER_VARIABLES.into_iter().chain(OTHER_VARIABLES) {
            fields = fields.with(name, env::var_os(name));
        }
        fields.key()
    });
    *DIGEST
}

/// The files that options name, as in `part.o`, `@more-options` or `-Wl,--version-script=symbols`.
pub fn files_in(options: &[String]) -> impl Iterator<Item = &Path> {
    let words = options.iter().flat_map(|option| option.split(['@', ',', '=']).chain([option.as_str()]));
    words.map(Path::new).filter(|path| path.is_file())
}
