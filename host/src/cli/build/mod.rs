//! `kernmark build` compiles everything that a run would, without a GPU, and leaves the binaries in the cache.

mod listing;
mod programs;
mod session;

use std::path::PathBuf;

use listing::Row;
use session::BuildSession;

use super::args::{ChainArgs, ONE_KERNEL, SelectionArgs};
use crate::compile;
use crate::device::compile_only::Architecture;
use crate::engine::{RunOptions, Workload};
use crate::error::{Exit, Result, bail_input};
use crate::kernel_file::Pins;
use crate::plugins::Registry;

#[derive(clap::Args)]
pub struct Options {
    /// The GPU's architecture, such as gfx942 or sm_90a
    #[arg(long)]
    arch: Architecture,
    /// The value of `device.compute_units` in expressions [default: that of a well-known GPU of the architecture]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    compute_units: Option<u64>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    chain: ChainArgs,
    /// Write each solution's source and binary into this folder
    #[arg(long, value_name = "DIR", help_heading = ONE_KERNEL)]
    keep: Option<PathBuf>,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<Exit> {
        let selection = self.selection.options();
        let pins = selection.pins();
        let options = RunOptions { selection, chain: self.chain.options(), ..RunOptions::default() };
        let mut workload = Workload::read(registry, options)?;
        // Dropping the remarks prints them.
        drop(std::mem::take(&mut workload.remarks));

        let mut session = BuildSession::start(&self)?;
        let validators = workload.validators(Some(&session.device))?;
        let mut programs = programs::of_host(&session.target)?;
        programs.extend(programs::of_validators(registry, &validators, &session.device, &session.target));
        for program in &programs {
            session.submit(program);
        }
        for problem in &workload.problems {
            session.build_problem(problem, &workload.catalog, &pins)?;
        }
        for program in &programs {
            session.build_program(program)?;
        }
        compile::prune();

        let BuildSession { device, rows, .. } = session;
        check_only_matched(&pins, &rows)?;
        if !self.json {
            listing::print(&rows, &format!("{} with {}", device.arch, device.values.text("compiler").unwrap_or("?")))?;
        }
        Ok(if rows.iter().any(Row::has_failed) { Exit::Failures } else { Exit::Success })
    }
}

fn check_only_matched(pins: &Pins, rows: &[Row]) -> Result<()> {
    if let Some(pattern) = pins.only.first()
        && !rows.iter().any(Row::is_solution)
    {
        bail_input!("--only {pattern}: no solution has such a name; a tuned kernel's are like `KERNEL.TUNABLE-VALUE`");
    }
    Ok(())
}
