//! The binary in a world of its own, and what a run of it leaves behind.

pub mod doubling;
pub mod modes;
pub mod rig;
pub mod scripted;
pub mod stalling;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value as Json;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kernmark");

/// The default compiler, told to leave C++17's special functions (`std::beta` and so on) out of `<math.h>`. No kernel
/// uses them, and reading them takes half of the time that a small kernel needs to compile.
const QUICK_COMPILER: &str = "c++ -D_GLIBCXX_BITS_SPECFUN_H";

/// A path in the repository.
pub fn repository(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The `.so` of a crate that the tests depend on.
pub fn library(crate_name: &str) -> String {
    Path::new(BINARY).with_file_name(format!("deps/lib{crate_name}.so")).to_str().unwrap().into()
}

/// A folder that is the binary's home and working directory, so that the machine's own configuration doesn't count.
pub struct Sandbox(TempDir);

pub struct Outcome {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("site.toml", "");
        sandbox
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), contents).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    #[track_caller]
    pub fn json_lines(&self, file: &str) -> Vec<Json> {
        json_lines(&self.read(file))
    }

    /// The journal's records of one kind.
    #[track_caller]
    pub fn records(&self, kind: &str) -> Vec<Json> {
        self.json_lines("out/run.jsonl").into_iter().filter(|record| record["record"] == kind).collect()
    }

    /// `line` is split as a shell would. A `run` gets the tests' device unless it names one.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(Path::new(BINARY), line)
    }

    pub fn command_of(&self, binary: &Path, line: &str) -> Command {
        let mut command = Command::new(binary);
        command.args(shlex::split(line).unwrap()).current_dir(self.path(""));
        if line.starts_with("run ") && !line.contains("--device") {
            command.args(["--device", &std::env::var("KERNMARK_TEST_DEVICE").unwrap_or("cpu".into())]);
        }
        // With a lock group for each sandbox, tests don't take turns.
        for variable in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "TMPDIR", "KERNMARK_LOCK_GROUP"] {
            command.env(variable, self.path(""));
        }
        // On a GPU they do, or each would wait for the others as for other programs.
        if command.get_args().any(|word| ["cuda:0", "hip:0"].iter().any(|gpu| word == *gpu)) {
            command.env_remove("KERNMARK_LOCK_GROUP");
        }
        command.env("KERNMARK_SITE", self.path("site.toml")).env_remove("KERNMARK_PLUGIN_PATH");
        command.env("KERNMARK_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        if std::env::var_os("CXX").is_none() {
            command.env("CXX", QUICK_COMPILER);
        }
        command
    }

    pub fn kernmark(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    /// `limit` is a flag of `ulimit` with its value.
    pub fn kernmark_within(&self, limit: &str, line: &str) -> Outcome {
        let script = format!("ulimit {limit} && exec \"$0\" \"$@\"");
        let shell = shlex::try_join(["-c", &script, BINARY]).unwrap();
        Outcome::of(&mut self.command_of("sh".as_ref(), &format!("{shell} {line}")))
    }

    /// Runs into a fresh folder `out`, and gives the rows of `-p jsonl` too.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> (Outcome, Vec<Json>) {
        let _ = fs::remove_dir_all(self.path("out"));
        // So that a failure repeats.
        let seed = if arguments.contains("--seed") { "" } else { "--seed 1" };
        let outcome = self.kernmark(&format!("run {arguments} {seed} -p jsonl --out out"));
        assert!(self.path("out/results.jsonl").exists(), "no results: {}", outcome.stderr);
        (outcome, self.json_lines("out/results.jsonl"))
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { exit: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.exit, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts words on standard output or error.
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no `{words}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

#[track_caller]
pub fn json_lines(text: &str) -> Vec<Json> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn statuses(rows: &[Json]) -> Vec<&str> {
    rows.iter().map(|row| row["status"].as_str().unwrap()).collect()
}

/// The one row of a solution.
#[track_caller]
pub fn row<'a>(rows: &'a [Json], solution: &str) -> &'a Json {
    let found: Vec<_> = rows.iter().filter(|row| row["solution"] == solution).collect();
    assert_eq!(found.len(), 1, "rows of {solution} among {rows:#?}");
    found[0]
}
