//! `best --export` writes each winner as files that can be used without kernmark.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::rc::Rc;

use kernmark_expr::Scope;
use kernmark_files::Folder;
use kernmark_plugin_api::{DeviceInfo, Problem, Row, Status, Values};
use serde_json::{Value as Json, json};

use super::description;
use super::kernels::{Kernels, Origin};
use super::run::Run;
use crate::cli::json_object;
use crate::compile::{Target, standalone};
use crate::device::Choice;
use crate::device::compile_only::{self, Architecture};
use crate::engine::artifacts::file_name;
use crate::error::{At, Error, Exit, Result, bail_input, print_diagnostic};
use crate::kernel_file::{Code, Kernel, Planner, Recipe, Unfit};

#[derive(clap::Args)]
#[command(next_help_heading = "Exporting")]
#[group(id = "exporting")]
pub struct Options {
    /// Write each winner into this folder: a description of its launches or settings, and a kernel's source as one file
    #[arg(long = "export", id = "export", value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Export a winner even if no validator has checked it
    #[arg(long, requires = "export")]
    allow_unchecked: bool,
    /// The device to export for [default: the run's device, or auto for a database]
    #[arg(long, requires = "export", conflicts_with = "arch")]
    device: Option<Choice>,
    /// Export for a GPU architecture such as sm_90 or gfx942, instead of a device
    #[arg(long, requires = "export")]
    arch: Option<Architecture>,
    /// With --arch, the value of `device.compute_units` [default: that of a well-known GPU of the architecture]
    #[arg(long, value_name = "N", requires = "arch", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    compute_units: Option<u64>,
}

pub struct Winner {
    pub problem: Problem,
    pub solver: String,
    /// The winner's line of `best --json`.
    pub answer: Json,
    /// This is `None` if the winner comes from a database.
    pub row: Option<Row>,
    /// This is `None` if the database has no provenance for the winner.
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
    /// The user's file that this file's contents come from. If the original is private, so is the export.
    original: Option<PathBuf>,
}

impl Options {
    pub fn is_requested(&self) -> bool {
        self.folder.is_some()
    }

    /// A winner that can't be exported doesn't stop the others.
    pub fn export(&self, winners: &[Winner], run: Option<&Run>, kernels: &Kernels) -> Result<Exit> {
        let Some(folder) = &self.folder else { return Ok(Exit::Success) };
        let device = self.choose_device(run)?;
        let target = compile_only::target_of(&device);
        let exporter = Exporter { kernels, device, target, allows_unchecked: self.allow_unchecked };
        std::fs::create_dir_all(folder).map_err(Error::input).at(folder.display())?;
        let mut folder = Folder::new(folder);
        let mut exit = Exit::Success;
        for winner in winners {
            let written = exporter.files_of(winner).and_then(|files| write(&mut folder, &files));
            if let Err(error) = written.at(&winner.solver).at(&winner.problem.key) {
                print_diagnostic("error", &error);
                exit.raise(Exit::of(&error));
            }
        }
        Ok(exit)
    }

    fn choose_device(&self, run: Option<&Run>) -> Result<DeviceInfo> {
        if let Some(arch) = &self.arch {
            return Ok(arch.info(self.compute_units));
        }
        if let Some(run) = run
            && self.device.is_none()
        {
            return Ok(run.device().clone());
        }
        Ok(self.device.as_ref().unwrap_or(&Choice::Auto).open()?.info().clone())
    }
}

fn write(folder: &mut Folder, files: &[File]) -> Result<()> {
    // All files are checked first, so that a description is never written without its code.
    for file in files {
        folder.check(&file.name, &file.contents)?;
    }
    for File { name, contents, original } in files {
        match original {
            Some(original) => folder.write_copy(name, contents, original)?,
            None => folder.write(name, contents)?,
        }
        print_diagnostic("wrote", folder.path().join(name).display());
    }
    Ok(())
}

fn name_of(winner: &Winner, extension: &str) -> String {
    format!("{}.{extension}", file_name(&winner.problem.key))
}

impl Exporter<'_> {
    fn files_of(&self, winner: &Winner) -> Result<Vec<File>> {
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
        let is_from_library = winner.origin.as_ref().is_some_and(|origin| origin.recipe.is_none());
        match (self.kernels.catalog.find(&winner.problem, &winner.solver), &winner.row) {
            (Some((kernel, named)), row) => {
                let tunables = row.as_ref().map_or(named, |row| row.solution.tunables.clone());
                let (kernel, code) = self.export_kernel(winner, &kernel, tunables)?;
                description["kernel"] = kernel;
                files.extend(code);
            }
            (None, Some(row)) if is_from_library => {
                let settings = json_object(&row.solution.tunables);
                let values = json_object(&row.solution.values);
                description["library"] = json!({ "name": row.solution.family, "settings": settings, "values": values });
            }
            (None, None) if let Some(library) = self.kernels.library_of(&winner.solver) => {
                description["library"] = json!({ "name": library });
            }
            _ => bail_input!("it is no stock kernel and no library's solution; give its kernel file with -k"),
        }
        if let Some(origin) = &winner.origin
            && let Some(cause) = self.kernels.change_of_reference(&winner.problem, origin)
        {
            bail_input!("{cause}");
        }
        let contents = kernmark_report::printable_json(&format!("{description:#}\n")).into_owned().into();
        files.push(File { name: name_of(winner, "json"), contents, original: None });
        Ok(files)
    }

    /// Returns a kernel's description and the files with its code.
    fn export_kernel(&self, winner: &Winner, kernel: &Rc<Kernel>, tunables: Values) -> Result<(Json, Vec<File>)> {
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
            "tunables": json_object(&solution.tunables),
            "precision": solution.precision,
            "alignment": solution.alignment,
        });
        let files = code_files(winner, &recipe, &mut description)?;
        if !verify_code(winner, kernel, tunables)? {
            description["unverified"] = true.into();
        }
        description["calls"] = description::of_recipe(&recipe, &winner.problem)?;
        Ok((description, files))
    }
}

/// Refuses a kernel that has changed since it was measured. Returns false, with a warning, if that can't be known.
fn verify_code(winner: &Winner, kernel: &Rc<Kernel>, tunables: Values) -> Result<bool> {
    match winner.origin.as_ref().and_then(|origin| origin.is_same_code(&winner.problem, kernel, tunables)) {
        Some(true) => Ok(true),
        Some(false) => {
            bail_input!("the kernel at {} isn't as it was in the run; restore it, or run again", kernel.place)
        }
        None => {
            let cause = "the database doesn't say which source was measured, so it is exported as it is now";
            print_diagnostic("warning", format_args!("{}: {}: {cause}", winner.problem.key, winner.solver));
            Ok(false)
        }
    }
}

/// Returns the files with a recipe's code, and adds their names, macros and options to `description`.
fn code_files(winner: &Winner, recipe: &Recipe, description: &mut Json) -> Result<Vec<File>> {
    let unit = match &recipe.code {
        Code::Source(unit) => unit,
        Code::Prebuilt { file, .. } => {
            // The description has the extension `json`.
            let extension = file.extension().and_then(OsStr::to_str).filter(|own| *own != "json").unwrap_or("bin");
            let name = name_of(winner, extension);
            description["file"] = name.as_str().into();
            let contents = std::fs::read(file).at(file.display())?;
            return Ok(vec![File { name, contents, original: Some(file.clone()) }]);
        }
    };
    description["macros"] = json_object(&unit.defines);
    description["options"] = [unit.target.options(unit.native), unit.options.clone()].concat().into();
    let extension = if unit.native { "cpp" } else { "cu" };
    let original = unit.source.most_private_file();
    let mut files = Vec::new();
    let mut parts = Vec::new();
    for (part, number) in unit.split().iter().zip(1..) {
        let ending = if unit.parts.is_empty() { extension.into() } else { format!("{number}.{extension}") };
        let name = name_of(winner, &ending);
        parts.push(json!({ "file": name, "macros": json_object(&part.defines) }));
        files.push(File { name, contents: standalone(part)?.into(), original: Some(original.clone()) });
    }
    match &parts[..] {
        [only] => description["file"] = only["file"].clone(),
        _ => description["parts"] = parts.into(),
    }
    Ok(files)
}
