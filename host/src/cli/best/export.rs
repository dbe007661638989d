//! `best --export`: a winner as files that need no kernmark.

use std::path::PathBuf;
use std::rc::Rc;

use kernmark_expr::Scope;
use kernmark_files::Folder;
use kernmark_plugin_api::{DeviceInfo, Problem, Row, Status, Values};
use serde_json::{Value as Json, json};

use super::description;
use super::kernels::{Kernels, Origin};
use super::run::Run;
use crate::cli::object;
use crate::compile::{Target, standalone};
use crate::device::Choice;
use crate::device::compile_only::{self, Architecture};
use crate::engine::artifacts::file_name;
use crate::error::{At, Error, Exit, Result, bail_input};
use crate::kernel_file::{Code, Kernel, Planner, Recipe, Unfit};

#[derive(clap::Args)]
#[command(next_help_heading = "Exporting")]
#[group(id = "exporting")]
pub struct Options {
    /// Write each answer there: a description of its launches or settings, and a kernel's source in one file
    #[arg(long = "export", id = "export", value_name = "DIR")]
    pub folder: Option<PathBuf>,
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
    pub row: Option<Row>,
    /// `None` if the database doesn't say.
    pub origin: Option<Origin>,
}

struct Exporter<'a> {
    kernels: &'a Kernels,
    device: DeviceInfo,
    target: Target,
    allows_unchecked: bool,
}

struct File {
    name: String,
    contents: Vec<u8>,
    /// The user's file that it holds. If that is private, so is this one.
    original: Option<PathBuf>,
}

impl Options {
    /// A winner that can't be exported doesn't stop the others.
    pub fn export(&self, winners: &[Winner], run: Option<&Run>, kernels: &Kernels) -> Result<Exit> {
        let Some(folder) = self.folder.as_deref().filter(|_| !winners.is_empty()) else { return Ok(Exit::Success) };
        let run = run.filter(|_| self.arch.is_none() && self.device.is_none());
        let device = match (run, &self.arch) {
            (Some(run), _) => run.device().clone(),
            (_, Some(arch)) => arch.info(self.compute_units),
            _ => self.device.as_ref().unwrap_or(&Choice::Auto).open()?.info().clone(),
        };
        let target = compile_only::target_of(&device);
        let exporter = Exporter { kernels, device, target, allows_unchecked: self.allow_unchecked };
        std::fs::create_dir_all(folder).map_err(Error::input).at(folder.display())?;
        let mut folder = Folder::new(folder);
        let mut exit = Exit::Success;
        for winner in winners {
            let written = exporter.files(winner).and_then(|files| write(&mut folder, &files));
            if let Err(error) = written.at(&winner.solver).at(&winner.problem.key) {
                crate::error::print_diagnostic("error", &error);
                exit.raise(Exit::of(&error));
            }
        }
        Ok(exit)
    }
}

/// A description is written only with its code.
fn write(folder: &mut Folder, files: &[File]) -> Result<()> {
    files.iter().try_for_each(|file| folder.check(&file.name, &file.contents))?;
    for File { name, contents, original } in files {
        match original {
            Some(original) => folder.write_copy(name, contents, original)?,
            None => folder.write(name, contents)?,
        }
        crate::error::print_diagnostic("wrote", folder.path().join(name).display());
    }
    Ok(())
}

fn name_of(winner: &Winner, extension: &str) -> String {
    format!("{}.{extension}", file_name(&winner.problem.key))
}

impl Exporter<'_> {
    fn files(&self, winner: &Winner) -> Result<Vec<File>> {
        let DeviceInfo { backend, name, arch, compute_units, .. } = &self.device;
        let mut description = winner.answer.clone();
        description["problem"] = description::of_problem(&winner.problem);
        description["device"] =
            json!({ "backend": backend, "name": name, "arch": arch, "compute_units": compute_units });
        if let Some(row) = &winner.row {
            description["status"] = json!(row.status);
            if row.status != Status::Passed && !self.allows_unchecked {
                bail_input!("it is unchecked: {}; run it with a reference, or give --allow-unchecked", row.reason);
            }
        }
        let mut files = Vec::new();
        let is_librarys = winner.origin.as_ref().is_some_and(|origin| origin.recipe.is_none());
        match (self.kernels.catalog.find(&winner.problem, &winner.solver), &winner.row) {
            (Some((kernel, named)), row) => {
                let tunables = row.as_ref().map_or(named, |row| row.solution.tunables.clone());
                let (kernel, file) = self.variant(winner, &kernel, tunables)?;
                description["kernel"] = kernel;
                files.push(file);
            }
            (None, Some(row)) if is_librarys => {
                let settings = object(&row.solution.tunables);
                let values = object(&row.solution.values);
                description["library"] = json!({ "name": row.solution.family, "settings": settings, "values": values });
            }
            (None, None) if let Some(library) = self.kernels.library_of(&winner.solver) => {
                description["library"] = json!({ "name": library });
            }
            _ => bail_input!("it is no stock kernel and no library's solution; give its kernel file with -k"),
        }
        if let Some(cause) = winner.origin.as_ref().and_then(|it| self.kernels.change_of_reference(&winner.problem, it))
        {
            bail_input!("{cause}");
        }
        let contents = kernmark_report::printable_json(&format!("{description:#}\n")).into_owned().into();
        files.push(File { name: name_of(winner, "json"), contents, original: None });
        Ok(files)
    }

    /// A kernel's description, and its code.
    fn variant(&self, winner: &Winner, kernel: &Rc<Kernel>, tunables: Values) -> Result<(Json, File)> {
        const REMEDY: &str = "name a GPU, as with --arch sm_90";
        let root = Scope::default();
        let (solution, recipe) =
            Planner::new(&root, &winner.problem, &[], &self.device, &self.target).plan(kernel, tunables.clone());
        let recipe = match recipe {
            Err(Unfit::Broken(error)) => return Err(error),
            Err(Unfit::Skipped(why)) => bail_input!(
                "it doesn't fit {}: {why}; name the device on which it won, with --device or --arch",
                self.device.name
            ),
            Ok(_) if solution.emulated => bail_input!("it is GPU source, which the CPU only emulates; {REMEDY}"),
            Ok(_) if self.target == Target::Scripted => bail_input!("the scripted device compiles nothing; {REMEDY}"),
            Ok(recipe) => recipe,
        };
        let mut description = json!({
            "name": solution.family,
            "tunables": object(&solution.tunables),
            "precision": solution.precision,
            "alignment": solution.alignment,
        });
        let (extension, code) = code(&recipe, &mut description)?;
        match winner.origin.as_ref().and_then(|origin| origin.is_same_code(&winner.problem, kernel, tunables)) {
            Some(true) => {}
            Some(false) => {
                bail_input!("the kernel at {} isn't as it was in the run; restore it, or run again", kernel.place)
            }
            None => {
                description["unverified"] = true.into();
                let cause = "the database doesn't say which source was measured, so it is exported as it is now";
                crate::error::print_diagnostic(
                    "warning",
                    format_args!("{}: {}: {cause}", winner.problem.key, winner.solver),
                );
            }
        }
        let name = name_of(winner, &extension);
        description["file"] = name.as_str().into();
        description["calls"] = description::of_recipe(&recipe, &winner.problem)?;
        let original = match &recipe.code {
            Code::Source(unit) => unit.source.most_private_file(),
            Code::Prebuilt { file, .. } => file.clone(),
        };
        Ok((description, File { name, contents: code, original: Some(original) }))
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
