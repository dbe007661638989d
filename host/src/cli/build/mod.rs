//! `kernmark build`: compiles all that a run would, with no GPU, and leaves it in the cache.

mod listing;
mod programs;

use std::collections::HashSet;
use std::path::PathBuf;

use kernmark_expr::Scope;
use kernmark_plugin_api::{DeviceInfo, Problem};
use listing::{Row, Status};

use super::args::{ChainArgs, SelectionArgs};
use super::say;
use crate::cancellation::Cancellation;
use crate::compile::{self, Binary, Builder, Pool, SourceFile, Target, Unit, noise, static_shared};
use crate::device::compile_only::Architecture;
use crate::engine::artifacts::Artifacts;
use crate::engine::{RunOptions, Sweep, Workload};
use crate::error::{Exit, Fault, Result, bail_input};
use crate::hash::{Key, digest};
use crate::kernel_file::{Catalog, Piece, Pins, Planner, Recipe, Unfit};
use crate::plugins::Registry;

const REFERENCE: &str = "reference";

#[derive(clap::Args)]
pub struct Options {
    /// The GPU's architecture, such as gfx942 or sm_90a
    #[arg(long)]
    arch: Architecture,
    /// What `device.compute_units` is in expressions [default: that of a well-known GPU of the architecture]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    compute_units: Option<u64>,
    /// An object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    chain: ChainArgs,
    /// Write each solution's source and binary there
    #[arg(long, value_name = "DIR", help_heading = "Working on one kernel")]
    keep: Option<PathBuf>,
}

/// A solution's name, and its recipe or why it is skipped.
type Variant = (String, Result<Recipe, String>);

struct Workshop {
    options: Options,
    device: DeviceInfo,
    target: Target,
    pool: Pool,
    artifacts: Option<Artifacts>,
    builder: Builder,
    /// One binary often serves many problems, and is listed once.
    seen: HashSet<Key>,
    rows: Vec<Row>,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<Exit> {
        let selection = self.selection.options();
        let pins = selection.pins();
        let options = RunOptions { selection, chain: self.chain.options(), ..RunOptions::default() };
        let Workload { problems, catalog, validators, remarks, .. } = Workload::read(registry, options)?;
        // This prints them.
        drop(remarks);
        let (device, target) = self.arch.device(self.compute_units)?;
        let (builder, seen, rows) = Default::default();
        let artifacts = self.keep.as_deref().map(Artifacts::create).transpose()?;
        let mut workshop = Workshop {
            options: self,
            device,
            target,
            pool: Pool::start(&Cancellation::new()),
            artifacts,
            builder,
            seen,
            rows,
        };
        workshop.probe()?;

        let mut own = programs::of_host(&workshop.target)?;
        own.extend(programs::of_validators(registry, &validators, &workshop.device, &workshop.target));
        own.iter().for_each(|unit| drop(workshop.pool.submit(unit)));
        problems.iter().try_for_each(|problem| workshop.build_problem(problem, &catalog, &pins))?;
        own.iter().try_for_each(|unit| workshop.build_own(unit))?;
        compile::prune();

        let Workshop { options, device, rows, .. } = workshop;
        let is_solution = |row: &Row| row.problem.is_some() && row.solution != REFERENCE;
        if let Some(pattern) = pins.only.first().filter(|_| !rows.iter().any(is_solution)) {
            bail_input!(
                "--only {pattern}: no solution has such a name; a tuned kernel's are like `KERNEL.TUNABLE-VALUE`"
            );
        }
        if !options.json {
            listing::print(&rows, &format!("{} with {}", device.arch, device.values.text("compiler").unwrap_or("?")))?;
        }
        Ok(if rows.iter().any(Row::is_wrong) { Exit::Failures } else { Exit::Success })
    }
}

/// The compiler's verdict makes a row. A fault of the environment ends the command.
fn verdict(built: Result<Binary>) -> Result<Result<Binary>> {
    match built {
        Err(error) if error.fault != Fault::Input => Err(error),
        judged => Ok(judged),
    }
}

impl Workshop {
    /// Tries an empty kernel first, since hiprtc has no other way to refuse an architecture than to crash.
    fn probe(&self) -> Result<()> {
        let source = SourceFile::new("probe.cu", "__global__ void probe() {}", Vec::new());
        match self.builder.build(&Unit::new(&self.target, source, vec!["probe".into()])) {
            Err(error) if error.fault == Fault::Input => bail_input!(
                "--arch {}: {} doesn't know this architecture; check its name, or install a compiler that does \
                 (on an empty kernel: {})",
                self.device.arch,
                self.device.values.text("compiler").unwrap_or("the compiler"),
                error.message.lines().next().unwrap_or_default()
            ),
            other => other.map(drop),
        }
    }

    fn build_problem(&mut self, problem: &Problem, catalog: &Catalog, pins: &Pins) -> Result<()> {
        let (root, device, target) = (Scope::default(), self.device.clone(), self.target.clone());
        if let Some(reference) = catalog.reference(problem).and_then(|file| file.reference.as_ref()) {
            let piece = Piece::whole(problem);
            let recipe = Unfit::unless_broken(piece.plan(reference, &root, &device, &target))?;
            let noisy = recipe.as_ref().ok().and_then(Recipe::unit).filter(|_| !problem.is_multilinear()).cloned();
            self.build_batch(&piece.problem, vec![(REFERENCE.into(), recipe)])?;
            if let Some(unit) = noisy {
                self.build_with_noise(&unit);
            }
        }
        let planner = Planner::new(&root, problem, &[], &device, &target);
        let mut sweep = Sweep::new(planner, catalog.kernels(problem)?, pins, None, 0)?;
        loop {
            let batch = sweep.next_chunk()?;
            if batch.is_empty() {
                return Ok(());
            }
            self.build_batch(problem, batch.into_iter().map(|it| (it.solution.name.into(), it.recipe)).collect())?;
        }
    }

    /// A run does without noise if this fails, so it gets a warning and no row.
    fn build_with_noise(&mut self, reference: &Unit) {
        if self.pool.wait(reference).is_ok()
            && self.seen.insert(reference.key())
            && let Err(warning) = noise::build(reference, |unit| self.pool.wait(&unit))
        {
            crate::error::print_diagnostic("warning", warning);
        }
    }

    fn build_batch(&mut self, problem: &Problem, mut batch: Vec<Variant>) -> Result<()> {
        batch.retain(|(name, recipe)| self.seen.insert(digest(&(name, recipe.as_ref().map(|it| it.code.key())))));
        let units = batch.iter().filter_map(|(_, recipe)| recipe.as_ref().ok()?.unit());
        units.for_each(|unit| drop(self.pool.submit(unit)));
        for (name, recipe) in batch {
            let row = Row::new(Some(problem), &name);
            let row = match recipe {
                Ok(recipe) => self.build_recipe(row, problem, &recipe)?,
                Err(reason) => row.stopped(Status::Skipped, reason),
            };
            self.add(row)?;
        }
        Ok(())
    }

    fn build_recipe(&mut self, row: Row, problem: &Problem, recipe: &Recipe) -> Result<Row> {
        let built = recipe.unit().map_or(Ok(()), |unit| self.pool.wait(unit));
        if let Some((artifacts, unit)) = self.artifacts.as_mut().zip(recipe.unit()) {
            artifacts.write(&problem.key, &row.solution, unit, built.is_ok())?;
        }
        let binary = verdict(built.and_then(|()| recipe.code.binary(&self.builder)))?;
        if let Some(reason) = binary.as_ref().err().and_then(static_shared::refusal)
            && row.solution != REFERENCE
        {
            return Ok(row.stopped(Status::Skipped, reason));
        }
        let row = row.with_binary(binary, recipe.code.entries(), &self.target);
        Ok(row.with_arguments(recipe, problem).within_limits(recipe, &self.device))
    }

    fn build_own(&mut self, unit: &Unit) -> Result<()> {
        let binary = verdict(self.pool.wait(unit).and_then(|()| self.builder.build(unit)))?;
        let name = unit.source.name.rsplit('/').next().unwrap_or_default();
        self.add(Row::new(None, name).with_binary(binary, &unit.entries, &self.target))
    }

    fn add(&mut self, row: Row) -> Result<()> {
        if self.options.json {
            say(serde_json::json!(row))?;
        }
        self.rows.push(row);
        Ok(())
    }
}
