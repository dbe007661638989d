//! `kernmark new` creates a small working project from `templates/`, or a kernel file for a user's source.

mod scaffold;
mod sdk;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use super::print_line;
use crate::error::{At, Result, bail_input};
use crate::plugins::Registry;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../templates");
/// Stands for the project's name, in the templates' text and in their files' names.
const PLACEHOLDER: &str = "my-project";

struct ProjectFile {
    /// The path within the project.
    path: PathBuf,
    text: String,
}

#[derive(clap::Args)]
pub struct Options {
    /// What to create
    kind: Kind,
    /// The name of the project's new folder; with --from, of the kernel file [default: the source's name]
    #[arg(required_unless_present = "from")]
    name: Option<String>,
    /// Write only a kernel file, for the kernels and launchers in this source
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Look for the source's headers in this folder too
    #[arg(short = 'I', long, value_name = "DIR", requires = "from")]
    include: Vec<PathBuf>,
    /// Define a macro for the source
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]", requires = "from")]
    define: Vec<String>,
}

struct Project {
    kind: Kind,
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Kind {
    /// A plugin that gets a run's events, and writes a report
    Reporter,
    /// A plugin that checks the solutions' outputs
    Validator,
    /// A plugin that reads problems from a file format
    Source,
    /// A plugin that offers solutions, and launches them
    Library,
    /// A plugin that stores results, and looks them up
    Database,
    /// An operation with its reference and a tunable kernel, without Rust
    Kernel,
}

/// Accepts a name that suits a folder, a crate, a library's file and `-p` alike.
fn check_project_name(text: &str) -> Result<()> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    if text.len() > 64 || !text.starts_with(char::is_alphabetic) || !text.split('-').all(is_word) {
        bail_input!("`{text}` is no name; write a letter, then up to 63 lower-case letters, digits and single hyphens");
    }
    Ok(())
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<()> {
        let Self { kind, name, from, include, define } = self;
        let Some(source) = from else { return Project { kind, name: name.unwrap_or_default() }.create(registry) };
        if kind != Kind::Kernel {
            bail_input!("--from writes a kernel file, so it goes with `new kernel`");
        }
        scaffold::Request { source: &source, name: name.as_deref(), include: &include, defines: &define }.run()
    }
}

impl Project {
    fn create(&self, registry: &'static Registry) -> Result<()> {
        let Self { kind, name } = self;
        check_project_name(name)?;
        if *kind != Kind::Kernel && (registry.linked_names().any(|stock| stock == name) || sdk::has_crate(name)) {
            bail_input!("`{name}` is the name of a part of kernmark; choose another, such as `my-{name}`");
        }
        write_project(name, &self.files()?)?;
        print_first_steps(name)
    }

    fn files(&self) -> Result<Vec<ProjectFile>> {
        let mut files = self.fill_template(&format!("{:?}", self.kind).to_lowercase());
        if self.kind != Kind::Kernel {
            files.extend(self.fill_template("crate"));
            files.extend(sdk::files()?);
        }
        Ok(files)
    }

    fn fill_template(&self, folder: &str) -> Vec<ProjectFile> {
        let mut files = Vec::new();
        for file in files_in(&TEMPLATES) {
            let Ok(path) = file.path.strip_prefix(folder) else { continue };
            // The ending `.in` hides a template's file from Cargo and Git.
            let path = path.to_string_lossy().trim_end_matches(".in").replace(PLACEHOLDER, &self.name);
            files.push(ProjectFile { path: path.into(), text: file.text.replace(PLACEHOLDER, &self.name) });
        }
        files
    }
}

fn write_project(name: &str, files: &[ProjectFile]) -> Result<()> {
    match fs::create_dir(name) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail_input!("`{name}` exists already; choose another name, or move it away")
        }
        created => created.at(name)?,
    }
    for file in files {
        let path = Path::new(name).join(&file.path);
        fs::create_dir_all(path.with_file_name("")).at(path.display())?;
        fs::write(&path, &file.text).at(path.display())?;
    }
    Ok(())
}

/// Prints the first block of commands in the project's README.
fn print_first_steps(name: &str) -> Result<()> {
    let readme = fs::read_to_string(Path::new(name).join("README.md")).at(name)?;
    print_line(format_args!("Created {name}/. To try it, as its README.md says:\n\n  cd {name}"))?;
    for command in readme.lines().skip_while(|line| *line != "```sh").skip(1).take_while(|line| *line != "```") {
        print_line(format_args!("  {command}"))?;
    }
    Ok(())
}

fn files_in(folder: &Dir) -> Vec<ProjectFile> {
    let mut files = Vec::new();
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) => files.extend(files_in(inner)),
            DirEntry::File(file) => {
                let text = String::from_utf8_lossy(file.contents()).into();
                files.push(ProjectFile { path: file.path().into(), text });
            }
        }
    }
    files
}
