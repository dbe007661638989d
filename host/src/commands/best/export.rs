//! `best --export`: a winner as files that need no kernmark.

use std::path::{Path, PathBuf};

use kernmark_expr::Scope;
use kernmark_plugin_api::{DeviceInfo, Problem, Status, Values};
use serde_json::{Value as Json, json};

use super::description;
use super::run::{Record, Run};
use crate::build::{Target, standalone};
use crate::commands::object;
use crate::device::Choice;
use crate::device::absent::{self, Architecture};
use crate::error::{At, Error, Exit, Result, refuse};
use crate::kernel::{Catalog, Code, Kernel, Planner, Recipe, Unfit, tunables_in};
use crate::plugins::{Chain, Kind};
use crate::supervisor::keep::file_name;

#[derive(clap::Args)]
#[command(next_help_heading = "Exporting")]
#[group(id = "exporting")]
pub struct Options {
    /// Write each answer there: a description of its launches or settings, and a kernel's source in one file
    #[arg(long = "export", id = "export", value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// A kernel file that the run was given with -k
    #[arg(short, long = "kernel", value_name = "FILE", requires = "export")]
    kernels: Vec<String>,
    /// Export an answer although no validator has vouched for it
    #[arg(long, requires = "export")]
    allow_unchecked: bool,
    /// The device to export for [default: the run's, or with a database auto]
    #[arg(long, requires = "export", conflicts_with = "arch")]
    device: Option<Choice>,
    /// In place of a device, a GPU's architecture such as sm_90 or gfx942
    #[arg(long, requires = "export")]
    arch: Option<Architecture>,
    /// With --arch, what `device.compute_units` is [default: that of a well-known GPU of the architecture]
    #[arg(long, value_name = "N", requires = "arch", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    compute_units: Option<u64>,
}

pub struct Winner {
    pub problem: Problem,
    pub solver: String,
    /// What `best --json` says of it.
    pub answer: Json,
    /// `None` if it comes from a database.
    pub record: Option<Record>,
}

struct Exporter<'a> {
    folder: &'a Path,
    /// The given kernels come before the stock, since one may be an edited copy that has kept its name.
    catalogs: [Catalog; 2],
    libraries: Vec<String>,
    device: DeviceInfo,
    target: Target,
    /// The device on which the winners were measured, if they come from a run.
    measured_on: Option<&'a DeviceInfo>,
    allows_unchecked: bool,
}

impl Options {
    /// A winner that can't be exported doesn't stop the others.
    pub fn export(&self, winners: &[Winner], run: Option<&Run>, chain: &Chain) -> Result<Exit> {
        let Some(folder) = self.folder.as_deref().filter(|_| !winners.is_empty()) else { return Ok(Exit::Success) };
        let measured_on = run.map(Run::device);
        let run = run.filter(|_| self.arch.is_none() && self.device.is_none());
        let device = match (run, &self.arch) {
            (Some(run), _) => run.device().clone(),
            (_, Some(arch)) => arch.info(self.compute_units),
            _ => self.device.as_ref().unwrap_or(&Choice::Auto).open()?.info().clone(),
        };
        let target = absent::target_of(&device);
        let catalog = |files| Catalog::new(files, winners.iter().map(|winner| &winner.problem));
        let catalogs = [catalog(&self.kernels)?, catalog(&[])?];
        let libraries = chain.links(Kind::Library, None)?.into_iter().map(|link| link.name).collect();
        let exporter = Exporter {
            folder,
            catalogs,
            libraries,
            device,
            target,
            measured_on,
            allows_unchecked: self.allow_unchecked,
        };
        std::fs::create_dir_all(folder).map_err(Error::input).at(folder.display())?;
        let mut exit = Exit::Success;
        for winner in winners {
            if let Err(error) = exporter.export(winner).at(&winner.solver).at(&winner.problem.key) {
                crate::complain("error", &error);
                exit.raise(Exit::of(&error));
            }
        }
        Ok(exit)
    }
}

impl Exporter<'_> {
    fn export(&self, winner: &Winner) -> Result<()> {
        let DeviceInfo { backend, name, arch, compute_units, .. } = &self.device;
        let mut description = winner.answer.clone();
        description["problem"] = description::of_problem(&winner.problem);
        description["device"] =
            json!({ "backend": backend, "name": name, "arch": arch, "compute_units": compute_units });
        if let Some(Record { row, .. }) = &winner.record {
            description["status"] = json!(row.status);
            if row.status != Status::Passed && !self.allows_unchecked {
                refuse!("it is unchecked: {}; run it with a reference, or give --allow-unchecked", row.reason);
            }
        }
        match (self.kernel(winner)?, &winner.record) {
            (Some(kernel), _) => description["kernel"] = kernel,
            (None, Some(Record { row, recipe: None })) => {
                let (settings, values) = (object(&row.solution.tunables), object(&row.solution.values));
                description["library"] = json!({ "name": row.solution.family, "settings": settings, "values": values });
            }
            (None, None) if let Some(library) = self.library_of(&winner.solver) => {
                description["library"] = json!({ "name": library });
            }
            _ => refuse!("it is no stock kernel and no library's solution; give its kernel file with -k"),
        }
        self.write(winner, "json", format!("{description:#}\n").as_bytes()).map(drop)
    }

    fn library_of(&self, solver: &str) -> Option<&String> {
        self.libraries.iter().find(|library| solver.split('.').next() == Some(library))
    }

    /// Writes the code of the kernel that the winner is a variant of, if there is one, and describes it.
    fn kernel(&self, winner: &Winner) -> Result<Option<Json>> {
        for catalog in &self.catalogs {
            for kernel in catalog.kernels(&winner.problem)? {
                if let Some(named) = tunables_in(&winner.solver, &kernel) {
                    let tunables = winner.record.as_ref().map_or(named, |it| it.row.solution.tunables.clone());
                    return self.variant(winner, &kernel, tunables).map(Some);
                }
            }
        }
        Ok(None)
    }

    fn variant(&self, winner: &Winner, kernel: &Kernel, tunables: Values) -> Result<Json> {
        const REMEDY: &str = "name a GPU, as with --arch sm_90";
        let root = Scope::default();
        let (solution, recipe) =
            Planner::new(&root, &winner.problem, &[], &self.device, &self.target).plan(kernel, tunables.clone());
        let recipe = match recipe {
            Err(Unfit::Broken(error)) => return Err(error),
            Err(Unfit::Skipped(why)) => refuse!(
                "it doesn't fit {}: {why}; name the device on which it won, with --device or --arch",
                self.device.name
            ),
            Ok(_) if solution.emulated => refuse!("it is GPU source, which the CPU only emulates; {REMEDY}"),
            Ok(_) if self.target == Target::Scripted => refuse!("the scripted device compiles nothing; {REMEDY}"),
            Ok(recipe) => recipe,
        };
        let mut description = json!({
            "name": solution.family,
            "tunables": object(&solution.tunables),
            "precision": solution.precision,
            "alignment": solution.alignment,
        });
        let (extension, code) = code(&recipe, &mut description)?;
        if let Some((digest, device)) = winner.record.as_ref().and_then(|it| it.recipe.as_ref()).zip(self.measured_on) {
            // The verdict is on the kernel as it was planned for that device, whichever one it is exported for.
            let target = absent::target_of(device);
            let (_, measured) = Planner::new(&root, &winner.problem, &[], device, &target).plan(kernel, tunables);
            if !measured.is_ok_and(|measured| measured.portable_digest() == *digest) {
                refuse!("the kernel at {} isn't as it was in the run; restore it, or run again", kernel.place);
            }
        }
        description["file"] = self.write(winner, &extension, &code)?.into();
        description["calls"] = description::of_recipe(&recipe, &winner.problem)?;
        Ok(description)
    }

    /// Gives the file's name.
    fn write(&self, winner: &Winner, extension: &str, contents: &[u8]) -> Result<String> {
        let name = format!("{}.{extension}", file_name(&winner.problem.key));
        let path = self.folder.join(&name);
        std::fs::write(&path, contents).at(path.display())?;
        crate::complain("wrote", path.display());
        Ok(name)
    }
}

/// The extension and contents of a recipe's file. How to compile it goes into `description`.
fn code(recipe: &Recipe, description: &mut Json) -> Result<(String, Vec<u8>)> {
    match &recipe.code {
        Code::Source(unit) => {
            description["macros"] = object(&unit.defines);
            description["options"] = [unit.target.options(unit.native), unit.options.clone()].concat().into();
            Ok((if unit.native { "cpp" } else { "cu" }.into(), standalone(unit)?.into()))
        }
        Code::Prebuilt { file, .. } => {
            let extension = file.extension().and_then(|it| it.to_str()).filter(|it| *it != "json").unwrap_or("bin");
            Ok((extension.into(), std::fs::read(file).at(file.display())?))
        }
    }
}
