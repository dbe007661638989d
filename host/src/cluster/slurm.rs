//! Shards as the tasks of Slurm's job arrays. It needs `sbatch`, `squeue` and `scancel`, and no accounting.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use kernmark_plugin_api::Level;

use super::shard::LOG;
use super::{ShardLauncher, Task};
use crate::device::Choice;
use crate::error::{At, Result, bail_env, bail_input};
use crate::plugins::Notes;

const SCRIPT_NAME: &str = "task.sh";
/// All of the user's text comes as arguments, so neither the shell nor `sbatch` ever reads it as code.
const SCRIPT: &str = r#"#!/bin/sh
kernmark=$1 count=$2
shift 2
exec "$kernmark" run "--shard=$SLURM_ARRAY_TASK_ID/$count" "$@"
"#;

/// The options of `sbatch` with which kernmark couldn't follow its tasks.
const REFUSED: [&str; 7] = ["array", "output", "error", "wrap", "wait", "test-only", "quiet"];
/// The variables that stand for those options.
const IGNORED: [&str; 4] = ["SBATCH_ARRAY_INX", "SBATCH_OUTPUT", "SBATCH_ERROR", "SBATCH_WAIT"];
/// The variables by which a user or a site may ask for GPUs, beside `SBATCH_GRES`.
const GPU_VARIABLES: [&str; 4] =
    ["SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_SOCKET", "SBATCH_GPUS_PER_TASK"];

/// What to ask of Slurm. Each field is the flag of `kernmark run` with the same name.
pub struct SlurmOptions {
    /// The size of the job array.
    pub tasks: u32,
    pub partition: Option<String>,
    pub account: Option<String>,
    pub time: Option<String>,
    pub gpus: Option<String>,
    /// Further options of `sbatch`, which [`sbatch_option`] has accepted.
    pub sbatch: Vec<String>,
}

/// `sbatch` would take a bare word for the script.
pub fn sbatch_option(text: &str) -> Result<String, &'static str> {
    let name = text.strip_prefix("--").map(|option| option.split_once('=').map_or(option, |(name, _)| name));
    match name.filter(|name| !name.is_empty() && !name.contains(char::is_whitespace)) {
        None => Err("expected one long option with its value, as in --sbatch=--qos=high"),
        // `sbatch` takes the start of a name for the whole.
        Some(name) if REFUSED.iter().any(|refused| refused.starts_with(name)) => {
            Err("kernmark couldn't follow its tasks with this option; leave it out")
        }
        Some(_) => Ok(text.into()),
    }
}

impl SlurmOptions {
    fn asks_for_gpus(&self) -> bool {
        let variable = |name| std::env::var(name).unwrap_or_default();
        self.sbatch.iter().any(|option| option.starts_with("--gres=") || option.starts_with("--gpus"))
            || variable("SBATCH_GRES").contains("gpu")
            || GPU_VARIABLES.into_iter().any(|name| !variable(name).is_empty())
    }

    fn options(&self, device: &Choice) -> Vec<String> {
        let needs_gpu = !matches!(device, Choice::Cpu | Choice::Scripted(_)) && !self.asks_for_gpus();
        let gpus = self.gpus.as_deref().or(needs_gpu.then_some("1")).filter(|gpus| *gpus != "0");
        let gres = gpus.map(|gpus| format!("gpu:{gpus}"));
        let named = [("partition", &self.partition), ("account", &self.account), ("time", &self.time), ("gres", &gres)];
        let named = named.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)));
        named.chain(self.sbatch.iter().cloned()).collect()
    }
}

/// A job array. Each cluster numbers its jobs by itself.
#[derive(Clone)]
struct Job {
    id: u64,
    /// `sbatch` names it if it was told to choose one, as by `SBATCH_CLUSTERS`.
    cluster: Option<String>,
}

impl Job {
    /// As `sbatch --parsable` prints it.
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(';').map(str::trim);
        let id = fields.next()?.parse().ok()?;
        Some(Self { id, cluster: fields.next().filter(|name| !name.is_empty()).map(String::from) })
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.cluster {
            Some(cluster) => write!(f, "job {} on {cluster}", self.id),
            None => write!(f, "job {}", self.id),
        }
    }
}

pub struct Slurm {
    options: Vec<String>,
    count: u32,
    /// The array in which each shard is queued or running.
    jobs: BTreeMap<u32, Job>,
    notes: Notes,
    /// What was last said of the queue.
    status: String,
    submitted_at: Instant,
}

impl Slurm {
    pub fn new(site: &SlurmOptions, device: &Choice, count: u32, notes: Notes) -> Self {
        let (options, (jobs, status)) = (site.options(device), Default::default());
        Self { options, count, jobs, notes, status, submitted_at: Instant::now() }
    }

    fn clusters(&self) -> BTreeSet<Option<String>> {
        self.jobs.values().map(|job| job.cluster.clone()).collect()
    }

    /// The state, in words, of each shard that is queued or running.
    fn states(&self) -> Result<BTreeMap<u32, String>> {
        let mut states = BTreeMap::new();
        for cluster in self.clusters() {
            // Asked by id, squeue fails once Slurm has forgotten a job.
            let options = ["--me", "--all", "--array", "--noheader", "--format=%F|%K|%T|%r"];
            let listing = ask(unfiltered("squeue", cluster.as_deref()).args(options))?;
            for (id, shard, state) in listing.lines().filter_map(parse_task) {
                if self.jobs.get(&shard).is_some_and(|job| job.id == id && job.cluster == cluster) {
                    states.insert(shard, state);
                }
            }
        }
        Ok(states)
    }

    fn tell(&mut self, level: Level, status: String) {
        if status != self.status && !status.is_empty() {
            self.notes.log(level, format_args!("Slurm: {status}"));
        }
        self.status = status;
    }
}

impl ShardLauncher for Slurm {
    fn start(&mut self, shards: &[u32], task: &Task, run_arguments: &[OsString]) -> Result<()> {
        let folder = task.shards.to_string_lossy();
        if folder.contains('\\') {
            bail_input!("{folder}: Slurm can't write logs to a path with a backslash; give another --out");
        }
        let script = task.shards.join(SCRIPT_NAME);
        kernmark_files::Folder::new(&task.shards).write(SCRIPT_NAME, SCRIPT.as_bytes())?;
        let mut sbatch = sbatch();
        sbatch.args(["--parsable", "--job-name=kernmark"]).args(&self.options).arg("--open-mode=append");
        sbatch.arg(format!("--array={}", super::ranges(shards).join(",")));
        sbatch.arg(format!("--output={}/%a-of-{}/{LOG}", folder.replace('%', "%%"), self.count));
        sbatch
            .arg(script)
            .arg(std::env::current_exe()?)
            .arg(self.count.to_string())
            .args(task.arguments(run_arguments)?);
        let answer = ask(&mut sbatch)?;
        // The id may follow a site's greeting.
        let Some(job) = answer.lines().rev().find_map(Job::parse) else {
            bail_env!("sbatch gave no job's id, but `{}`; see whether squeue lists the job", answer.trim());
        };
        self.jobs.extend(shards.iter().map(|&shard| (shard, job.clone())));
        self.submitted_at = Instant::now();
        self.notes.log(Level::Normal, format_args!("Slurm: {job} has {}", super::name(shards, self.count)));
        Ok(())
    }

    fn alive(&mut self) -> Result<BTreeSet<u32>> {
        match self.states() {
            Ok(states) => {
                self.jobs.retain(|shard, _| states.contains_key(shard));
                let mut counts = BTreeMap::<_, u32>::new();
                states.into_values().for_each(|state| *counts.entry(state).or_default() += 1);
                let counts: Vec<_> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
                self.tell(Level::Normal, counts.join(", "));
            }
            // Tasks go on while the controller is away.
            Err(error) => self.tell(Level::Terse, format!("{error}; kernmark goes on asking")),
        }
        Ok(self.jobs.keys().copied().collect())
    }

    fn stop(&mut self, shards: &[u32]) {
        for cluster in self.clusters() {
            let is_meant = |shard: &u32, job: &Job| shards.contains(shard) && job.cluster == cluster;
            let tasks = self.jobs.iter().filter(|(shard, job)| is_meant(shard, job));
            let ids: Vec<_> = tasks.map(|(shard, job)| format!("{}_{shard}", job.id)).collect();
            if !ids.is_empty()
                && let Err(error) = ask(unfiltered("scancel", cluster.as_deref()).arg("--quiet").args(&ids))
            {
                // Nothing is gained by waiting for them.
                self.jobs.retain(|shard, job| !is_meant(shard, job));
                let place = cluster.map(|cluster| format!(" on {cluster}")).unwrap_or_default();
                crate::error::print_diagnostic(
                    "warning",
                    format_args!("{error}; cancel these jobs{place} yourself: {}", ids.join(" ")),
                );
            }
        }
    }

    /// A long run leaves the controller in peace.
    fn period(&self) -> Duration {
        (self.submitted_at.elapsed() / 10).clamp(Duration::from_millis(500), Duration::from_secs(10))
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        self.stop(&self.jobs.keys().copied().collect::<Vec<_>>());
    }
}

/// A task's array, its index, and its state in words.
fn parse_task(line: &str) -> Option<(u64, u32, String)> {
    let [job, shard, state, reason] = line.splitn(4, '|').collect::<Vec<_>>().try_into().ok()?;
    let reason = if state == "PENDING" && reason != "None" { format!(" ({reason})") } else { String::new() };
    Some((job.parse().ok()?, shard.parse().ok()?, state.to_lowercase() + &reason))
}

fn sbatch() -> Command {
    let mut command = Command::new("sbatch");
    for name in IGNORED {
        command.env_remove(name);
    }
    // Without this environment, a task would find another configuration and other libraries than its coordinator.
    if !std::env::var("SBATCH_EXPORT").is_ok_and(|list| list.split(',').any(|name| name.eq_ignore_ascii_case("ALL"))) {
        command.env_remove("SBATCH_EXPORT");
    }
    command
}

/// A command about the jobs of one cluster. A user's variables, such as `SQUEUE_STATES`, would hide tasks from it.
fn unfiltered(program: &str, cluster: Option<&str>) -> Command {
    let (mut command, prefix) = (Command::new(program), program.to_uppercase() + "_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(&prefix)) {
        command.env_remove(name);
    }
    command.env_remove("SLURM_CLUSTERS").args(cluster.map(|cluster| format!("--clusters={cluster}")));
    command
}

fn ask(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    // In a group of its own, it doesn't get Ctrl-C, which could leave a job submitted and its id unknown.
    let output = match command.stdin(Stdio::null()).process_group(0).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail_env!("there is no {program} on the PATH; --slurm needs a machine from which jobs can be submitted")
        }
        output => output.at(&program)?,
    };
    if !output.status.success() {
        bail_env!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
