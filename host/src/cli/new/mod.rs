//! `kernmark new`: a small working project, from `templates/`.

mod sdk;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, File, include_dir};

use super::say;
use crate::error::{At, Result, bail_input};
use crate::plugins::Registry;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../templates");
/// Stands for the project's name, in the templates' text and in their files' names.
const PLACEHOLDER: &str = "my-project";

/// Each file's path within a project, and its text.
type Files = Vec<(PathBuf, String)>;

#[derive(clap::Args)]
pub struct Options {
    kind: Kind,
    /// Its name, and that of its new folder
    #[arg(value_parser = name)]
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Kind {
    /// A plugin that hears a run's events
    Reporter,
    /// A plugin that judges outputs
    Validator,
    /// A plugin that reads problems
    Source,
    /// A plugin that offers solutions, and launches them
    Library,
    /// A plugin that stores results, and answers from them
    Database,
    /// An operation with its reference and a tunable kernel, without Rust
    Kernel,
}

/// One that suits a folder, a crate, a library's file and `-p` alike.
fn name(text: &str) -> Result<String, &'static str> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    let fits = text.len() <= 64 && text.starts_with(char::is_alphabetic) && text.split('-').all(is_word);
    fits.then(|| text.into()).ok_or("expected a letter, then up to 63 lower-case letters, digits and single hyphens")
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<()> {
        let Self { kind, name } = &self;
        if *kind != Kind::Kernel && (registry.linked_names().any(|stock| stock == name) || sdk::has_crate(name)) {
            bail_input!("`{name}` is the name of a part of kernmark; choose another, such as `my-{name}`");
        }
        let (files, folder) = (self.files()?, Path::new(name));
        match fs::create_dir(folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail_input!("`{name}` exists already; choose another name, or move it away")
            }
            created => created.at(name)?,
        }
        for (path, text) in &files {
            let path = folder.join(path);
            fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, text)).at(path.display())?;
        }
        let readme = fs::read_to_string(folder.join("README.md")).at(name)?;
        let mut commands = readme.lines().skip_while(|line| *line != "```sh").skip(1).take_while(|line| *line != "```");
        say(format_args!("Created {name}/. To try it, as its README.md says:\n\n  cd {name}"))?;
        commands.try_for_each(|command| say(format_args!("  {command}")))
    }

    fn files(&self) -> Result<Files> {
        let mut files = self.template(&format!("{:?}", self.kind).to_lowercase());
        if self.kind != Kind::Kernel {
            files.extend(self.template("crate").into_iter().chain(sdk::files()?));
        }
        Ok(files)
    }

    /// A file's name loses the ending `.in`, which hides it from Cargo and Git.
    fn template(&self, folder: &str) -> Files {
        let fill = |text: &str| text.replace(PLACEHOLDER, &self.name);
        let filled = |(path, text): (PathBuf, String)| {
            let path = path.strip_prefix(folder).ok()?.to_str()?;
            Some((fill(path.trim_end_matches(".in")).into(), fill(&text)))
        };
        files_in(&TEMPLATES).into_iter().filter_map(filled).collect()
    }
}

fn files_in(folder: &Dir) -> Files {
    let read = |file: &File| (file.path().into(), String::from_utf8_lossy(file.contents()).into());
    let of_entry = |entry: &DirEntry| match entry {
        DirEntry::Dir(inner) => files_in(inner),
        DirEntry::File(file) => vec![read(file)],
    };
    folder.entries().iter().flat_map(of_entry).collect()
}
