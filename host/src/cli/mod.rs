//! The command line: one file or folder for each command. No other folder uses clap.

mod args;
mod best;
mod build;
mod clean;
mod compare;
mod devices;
mod doctor;
mod manual;
mod merge;
mod new;
mod output;
mod plugins;
mod problems;
mod report;
mod run;
mod signals;
mod values;

use std::process::ExitCode;

use clap::Parser;
use output::{object, say, say_table, unless_closed};

use crate::Host;
use crate::error::{self, Exit, Result};
use crate::plugins::Registry;

/// Times, checks and ranks GPU kernels
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Build, check, time and rank the solutions of each problem
    Run(Box<run::Options>),
    /// Compile all variants for an architecture, with no GPU, and list their registers, spills and shared memory
    Build(build::Options),
    /// Show what the sources read from the inputs
    Problems(problems::Options),
    /// Show the chain, its options, and where each choice came from
    Plugins(plugins::Options),
    /// List the devices
    Devices(devices::Options),
    /// Show what is installed and what is missing, and test the timer
    Doctor(doctor::Options),
    /// Replay a run's journal through any reporters
    Report(report::Options),
    /// Say for each problem whether a run is faster or slower than an earlier one
    Compare(compare::Options),
    /// Show or export the fastest solutions that a database or a run knows
    Best(best::Options),
    /// Make one run of several, such as shards; or add databases to another
    Merge(merge::Options),
    /// List what kernmark has stored on its own, and remove old runs or the cache on request
    Clean(clean::Options),
    /// Start a project for a plugin or a kernel of your own
    New(new::Options),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manual { folder: std::path::PathBuf },
}

impl Command {
    fn run(self, registry: &'static Registry) -> Result<Exit> {
        let done = |()| Exit::Success;
        match self {
            Self::Run(options) => options.run(registry),
            Self::Build(options) => options.run(registry),
            Self::Problems(options) => options.run(registry).map(done),
            Self::Plugins(options) => options.run(registry).map(done),
            Self::Devices(options) => options.run().map(done),
            Self::Doctor(options) => options.run(registry),
            Self::Report(options) => options.run(registry),
            Self::Compare(options) => options.run(),
            Self::Best(options) => options.run(registry),
            Self::Merge(options) => options.run(registry),
            Self::Clean(options) => options.run(),
            Self::New(options) => options.run(registry).map(done),
            Self::Completions { shell } => manual::completions(shell).map(done),
            Self::Manual { folder } => manual::pages(&folder).map(done),
        }
    }
}

/// Runs the command that this process's arguments name.
pub fn main(registry: &'static Registry) -> ExitCode {
    let host = Host::init(registry);
    let exit = Command::parse().run(host.registry).unwrap_or_else(|error| error::print(&error));
    exit.code().into()
}
