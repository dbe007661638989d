//! Asks git about a repository. Nothing here changes the repository, its index or its work tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{At, Error, Fault, Result, bail_input};

/// Git sets these for a hook, and they would name the hook's repository in place of the file's.
const REPOSITORY_VARIABLES: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
/// With the user's own settings, a temporary index could leave files out, start programs, or write to the repository.
const SETTINGS: [&str; 5] = [
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
];

pub struct Repository {
    /// The canonical path of the work tree.
    pub root: PathBuf,
}

/// A file or a submodule of a commit.
pub struct Entry {
    pub path: PathBuf,
    pub submodule_commit: Option<String>,
}

impl Repository {
    pub fn holding(file: &Path) -> Result<Self> {
        match output(git(&file.with_file_name("")).args(["rev-parse", "--show-toplevel"])) {
            Ok(line) => Ok(Self { root: path_of(line.strip_suffix(b"\n").unwrap_or(&line)).canonicalize()? }),
            Err(error) if error.fault == Fault::Input => {
                bail_input!("{} is in no git repository that can be read ({error})", file.display())
            }
            Err(error) => Err(error),
        }
    }

    /// Returns `None` for a submodule that has never been checked out.
    pub fn submodule(&self, path: &Path) -> Option<Self> {
        let root = self.root.join(path).canonicalize().ok()?;
        root.join(".git").exists().then_some(Self { root })
    }

    /// Gives the full id of the commit that a revision names. The revision must not start with `-`.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let resolve = |name: &str| {
            let line = output(git(&self.root).args(["rev-parse", "--verify", "--quiet", name])).ok()?;
            String::from_utf8(line.trim_ascii().into())
                .ok()
                .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        // The suffix would become part of a revision such as `:/message`, so it is added in a second step.
        resolve(&format!("{}^{{commit}}", resolve(revision)?))
    }

    /// Whether the work tree's tracked files are those of a commit.
    pub fn is_at(&self, commit: &str) -> bool {
        self.commit("HEAD").as_deref() == Some(commit) && self.is_clean()
    }

    /// Whether the work tree's tracked files are those of `HEAD`.
    pub fn is_clean(&self) -> bool {
        let changes = output(git(&self.root).args(["status", "--porcelain", "--untracked-files=no"]));
        changes.is_ok_and(|changes| changes.is_empty())
    }

    /// Whether git tracks all these files.
    pub fn tracks(&self, files: &[PathBuf]) -> bool {
        output(git(&self.root).args(["--literal-pathspecs", "ls-files", "--error-unmatch", "--"]).args(files)).is_ok()
    }

    pub fn entries(&self, commit: &str) -> Result<Vec<Entry>> {
        let listing = output(git(&self.root).args(["ls-tree", "-r", "-z", commit]))?;
        Ok(listing.split(|&byte| byte == 0).filter_map(parse_entry).collect())
    }

    /// Lists the work tree's untracked and ignored files. A folder without a tracked file is one item.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        let listing = output(git(&self.root).args(["ls-files", "--others", "--directory", "-z"]))?;
        let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| path_of(name.strip_suffix(b"/").unwrap_or(name))).collect())
    }

    /// Writes a commit's files into a folder, through an index of its own. `git archive` would leave out the files that
    /// are marked `export-ignore`.
    pub fn write_files(&self, commit: &str, folder: &Path, index: &Path) -> Result<()> {
        let with_index = || {
            let mut command = git(&self.root);
            command.env("GIT_INDEX_FILE", index).arg("--work-tree").arg(folder);
            command
        };
        output(with_index().args(["read-tree", "--no-recurse-submodules", commit]))?;
        output(with_index().args(["checkout-index", "--all"]))?;
        Ok(())
    }
}

/// Parses `MODE TYPE ID<tab>PATH`.
fn parse_entry(line: &[u8]) -> Option<Entry> {
    let tab = line.iter().position(|&byte| byte == b'\t')?;
    let submodule_commit = str::from_utf8(&line[..tab]).ok()?.strip_prefix("160000 commit ").map(String::from);
    Some(Entry { path: path_of(&line[tab + 1..]), submodule_commit })
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder).arg("--no-optional-locks");
    for setting in SETTINGS {
        command.args(["-c", setting]);
    }
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().map_err(Error::environment).at("a revision needs git, which can't be started")?;
    if !output.status.success() {
        bail_input!("git: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(output.stdout)
}
