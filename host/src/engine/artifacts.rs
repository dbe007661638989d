//! `--keep`: writes the source that the compiler has read for each solution, and the binary that it has made.

use std::path::{Path, PathBuf};

use kernmark_files::Folder;

use crate::cancellation::Cancellation;
use crate::compile::{Builder, Target, Unit};
use crate::error::{At, Error, Fault, Result, print_diagnostic};
use crate::hash::{digest, hex};

/// Leaves room for a hash and an extension in a file's name.
const MAX_NAME_BYTES: usize = 200;

/// Makes a safe file name from a problem's key or a solution's name.
pub fn file_name(text: &str) -> String {
    let name = kernmark_report::printable(text).replace('/', "%2F").replace("..", ".%2E");
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    format!("{}-{}", &name[..name.floor_char_boundary(MAX_NAME_BYTES)], hex(&digest(&text)))
}

pub struct Artifacts {
    root: PathBuf,
    builder: Builder,
    /// The current problem's folder stays open, or its list of files would be read again for each variant.
    open: Option<Folder>,
}

impl Artifacts {
    pub fn create(root: &Path, cancellation: &Cancellation) -> Result<Self> {
        std::fs::create_dir_all(root).map_err(Error::input).at(format_args!("--keep {}", root.display()))?;
        Ok(Self { root: root.into(), builder: Builder::new(cancellation.clone()), open: None })
    }

    pub fn write(&mut self, problem: &str, solution: &str, unit: &Unit, is_built: bool) -> Result<()> {
        if !unit.parts.is_empty() {
            let mut parts = unit.split().into_iter().zip(1..);
            return parts
                .try_for_each(|(part, number)| self.write(problem, &format!("{solution}.{number}"), &part, is_built));
        }
        let path = self.root.join(file_name(problem));
        self.open.take_if(|folder| folder.path() != path);
        let folder = self.open.get_or_insert_with(|| Folder::new(&path));
        let stem = file_name(solution);
        let original = unit.source.most_private_file();
        let extension = if unit.native { "cpp" } else { "cu" };
        write_file(folder, &format!("{stem}.{extension}"), unit.text().as_bytes(), &original)?;
        if is_built {
            let extension = match unit.target {
                Target::Cuda { .. } => "cubin",
                Target::Hip { .. } => "hsaco",
                Target::Cpu { .. } | Target::Offline { .. } | Target::Scripted => "so",
            };
            let binary = self.builder.build(unit)?;
            write_file(folder, &format!("{stem}.{extension}"), &binary.code, &original)?;
        }
        Ok(())
    }
}

/// A file that kernmark may not replace stays, with a warning. The run goes on, since its results don't depend on it.
fn write_file(folder: &mut Folder, name: &str, contents: &[u8], original: &Path) -> Result<()> {
    match folder.write_copy(name, contents, original) {
        Err(error) if error.fault == Fault::Input => {
            print_diagnostic("warning", format_args!("--keep: {error}"));
            Ok(())
        }
        written => written,
    }
}
