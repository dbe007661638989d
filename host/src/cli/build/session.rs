//! Compiles the harnesses and the solutions for one architecture, and collects a row for each binary.

use std::collections::HashSet;

use kernmark_expr::Scope;
use kernmark_plugin_api::{DeviceInfo, Problem};

use super::Options;
use super::listing::{Row, Status};
use crate::cancellation::Cancellation;
use crate::cli::print_line;
use crate::compile::{Binary, Builder, Pool, SourceFile, Target, Unit, limits, noise};
use crate::engine::Sweep;
use crate::engine::artifacts::Artifacts;
use crate::error::{Fault, Result, bail_input, print_diagnostic};
use crate::hash::{Key, digest};
use crate::kernel_file::harness::REFERENCE;
use crate::kernel_file::{Catalog, Harness, Kernel, Piece, Pins, Planner, Recipe, Unfit};

pub struct BuildSession {
    pub device: DeviceInfo,
    pub target: Target,
    pub rows: Vec<Row>,
    /// Whether each row is printed as JSON as soon as it is ready.
    prints_json: bool,
    pool: Pool,
    artifacts: Option<Artifacts>,
    builder: Builder,
    /// One binary often serves many problems, and is listed only once.
    seen: HashSet<Key>,
}

struct Variant {
    name: String,
    /// The recipe, or the reason why the variant is skipped.
    recipe: Result<Recipe, String>,
}

impl BuildSession {
    pub fn start(options: &Options) -> Result<Self> {
        let (device, target) = options.arch.device(options.compute_units)?;
        let cancellation = Cancellation::new();
        let mut session = Self {
            device,
            target,
            rows: Vec::new(),
            prints_json: options.json,
            pool: Pool::start(&cancellation),
            artifacts: None,
            builder: Builder::default(),
            seen: HashSet::new(),
        };
        session.check_architecture()?;
        if let Some(folder) = &options.keep {
            session.artifacts = Some(Artifacts::create(folder, &cancellation)?);
        }
        Ok(session)
    }

    /// Compiles an empty kernel, since hiprtc refuses an unknown architecture only by crashing.
    fn check_architecture(&self) -> Result<()> {
        let source = SourceFile::new("probe.cu", "__global__ void probe() {}", Vec::new());
        match self.builder.build(&Unit::new(&self.target, source, vec!["probe".into()])) {
            Ok(_) => Ok(()),
            Err(error) if error.fault == Fault::Input => bail_input!(
                "--arch {}: {} doesn't know this architecture; check its name, or install a compiler that does \
                 (on an empty kernel: {})",
                self.device.arch,
                self.device.values.text("compiler").unwrap_or("the compiler"),
                error.message.lines().next().unwrap_or_default()
            ),
            Err(error) => Err(error),
        }
    }

    /// Starts compiling in the background.
    pub fn submit(&mut self, unit: &Unit) {
        self.pool.submit(unit);
    }

    pub fn build_problem(&mut self, problem: &Problem, catalog: &Catalog, pins: &Pins) -> Result<()> {
        for (kernel, piece) in Harness::parts(catalog, problem) {
            self.build_harness_part(kernel, &piece)?;
        }
        let root = Scope::default();
        let device = self.device.clone();
        let target = self.target.clone();
        let planner = Planner::new(&root, problem, &[], &device, &target);
        let mut sweep = Sweep::new(planner, catalog.kernels(problem)?, pins, None, 0)?;
        let exclusions = sweep.exclusions_without_rows();
        loop {
            let chunk = sweep.next_chunk()?;
            if chunk.is_empty() {
                break;
            }
            let variants =
                chunk.into_iter().map(|planned| Variant { name: planned.solution.name.into(), recipe: planned.recipe });
            self.build_variants(problem, variants.collect())?;
        }
        for exclusion in exclusions {
            if self.seen.insert(digest(&exclusion)) {
                self.add(Row::of_exclusion(problem, &exclusion))?;
            }
        }
        Ok(())
    }

    /// Builds one of the host's or a validator's programs.
    pub fn build_program(&mut self, unit: &Unit) -> Result<()> {
        let binary = self.pool.wait(unit).and_then(|()| self.builder.build(unit));
        check_environment(&binary)?;
        let name = unit.source.name.rsplit('/').next().unwrap_or_default();
        self.add(Row::new(None, name).with_binary(binary, &unit.entries, &self.target))
    }

    fn build_harness_part(&mut self, kernel: &Kernel, piece: &Piece) -> Result<()> {
        let recipe = Unfit::unless_broken(piece.plan(kernel, &Scope::default(), &self.device, &self.target))?;
        let unit = recipe.as_ref().ok().and_then(Recipe::unit).cloned();
        let scopes = recipe.as_ref().map(Recipe::noise_scopes).unwrap_or_default();
        self.build_variants(&piece.problem, vec![Variant { name: kernel.name.clone(), recipe }])?;
        if let Some(unit) = unit
            && kernel.name == REFERENCE
            && !piece.problem.is_multilinear()
            && !scopes.is_empty()
        {
            self.build_with_noise(&unit, scopes);
        }
        Ok(())
    }

    /// If this fails, a run goes on without noise. So a failure gets a warning and no row.
    fn build_with_noise(&mut self, reference: &Unit, scopes: &[noise::Scope]) {
        if self.pool.wait(reference).is_ok()
            && self.seen.insert(reference.key())
            && let Err(warning) = noise::build(reference, scopes, |unit| self.pool.wait(&unit))
        {
            print_diagnostic("warning", warning);
        }
    }

    fn build_variants(&mut self, problem: &Problem, mut variants: Vec<Variant>) -> Result<()> {
        variants.retain(|variant| self.seen.insert(variant.key()));
        for unit in variants.iter().filter_map(|variant| variant.recipe.as_ref().ok()?.unit()) {
            self.submit(unit);
        }
        for variant in variants {
            let row = Row::new(Some(problem), &variant.name);
            let row = match variant.recipe {
                Ok(recipe) => self.build_recipe(row, problem, &recipe)?,
                Err(reason) => row.with_status(Status::Skipped, reason),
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
        let binary = built.and_then(|()| recipe.code.binary(&self.builder));
        check_environment(&binary)?;
        if let Some(reason) = binary.as_ref().err().and_then(limits::refusal)
            && row.is_solution()
        {
            return Ok(row.with_status(Status::Skipped, reason));
        }
        let target = recipe.unit().map_or(&self.target, |unit| &unit.target);
        let row = row.with_binary(binary, recipe.code.entries(), target);
        Ok(row.with_arguments(recipe, problem).within_limits(recipe, &self.device))
    }

    fn add(&mut self, row: Row) -> Result<()> {
        if self.prints_json {
            print_line(serde_json::json!(row))?;
        }
        self.rows.push(row);
        Ok(())
    }
}

impl Variant {
    fn key(&self) -> Key {
        digest(&(&self.name, self.recipe.as_ref().map(|recipe| recipe.code.key())))
    }
}

/// An error in the source becomes a row, but an error of the environment ends the command.
fn check_environment(built: &Result<Binary>) -> Result<()> {
    match built {
        Err(error) if error.fault != Fault::Input => Err(error.clone()),
        _ => Ok(()),
    }
}
