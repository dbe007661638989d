//! Takes from a whole program what its entries need, as plain C++.
//!
//! The rest of the file may use what the CPU lacks, such as tensor cores or CUB. The text is edited after the
//! preprocessor has run, so macros and the user's headers need no care of their own.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use glob::Pattern;

use super::checks::{Checks, is_source_file};
use crate::compile::noise::{self, Scope};
use crate::compile::source_file::header_names;
use crate::compile::syntax::declarations::{self, Declaration, Kind};
use crate::compile::syntax::{Edits, casts, launches, preprocessed};
use crate::compile::{Unit, pattern};
use crate::error::{Error, Fault, Result, bail_input};

/// The folder of the empty files that take the place of [`GPU_HEADERS`], within the compilation's own folder.
pub const EMPTY_HEADERS: &str = "empty";

/// Headers that only a GPU's compiler can use.
#[rustfmt::skip]
const GPU_HEADERS: [&str; 23] = [
    "cub/*", "thrust/*", "cutlass/*", "cute/*", "cuda/std/*", "cuda/atomic", "cuda/pipeline", "cuda/ptx",
    "nvtx3/*", "nvToolsExt.h", "mma.h", "cudnn*.h", "curand*.h", "cufft*.h", "cusparse.h", "cusolver*.h", "nccl.h",
    "cuda_fp8.h", "cuda_pipeline*.h", "cudaTypedefs.h", "hipcub/*", "rocprim/*", "rocwmma/*",
];

/// Returns the text to compile, and the preprocessor's listing of the files that it has read.
pub fn extract(unit: &Unit, program: &str, checks: Option<&Checks>, scratch: &Path) -> Result<(String, String)> {
    for name in gpu_headers(unit) {
        let file = scratch.join(EMPTY_HEADERS).join(name);
        fs::create_dir_all(file.with_file_name(""))?;
        fs::write(file, "")?;
    }
    let source = scratch.join("whole.cpp");
    let output = scratch.join("whole.ii");
    fs::write(&source, program)?;
    let mut command = super::command_for(unit, scratch)?;
    command.args(unit.options.iter().filter(|option| !is_source_file(option)));
    command.args(checks.into_iter().flat_map(Checks::options));
    let listing = super::run(command.args(["-w", "-E", "-o"]).arg(&output).arg(&source))?;
    Ok((edit(unit, &String::from_utf8_lossy(&fs::read(output)?))?, listing))
}

fn edit(unit: &Unit, text: &str) -> Result<String> {
    let parts = preprocessed::parts(text, &unit.target.stock_headers()?);
    let declarations = declarations::split(&parts.own);
    let functions = declarations.iter().filter(|declaration| declaration.kind == Kind::Function);
    let functions: HashSet<_> = functions.flat_map(Declaration::function_names).collect();
    let is_root = |declaration: &Declaration| match declaration.tokens {
        // It is needed if the namespace exists.
        [using, namespace, .., name, _] if [using.text, namespace.text] == ["using", "namespace"] => {
            text.matches(&format!("namespace {}", name.text)).count()
                > text.matches(&format!("using namespace {}", name.text)).count()
        }
        // An assertion may be what rules a variant out.
        [first, ..] if first.text == "static_assert" => !unit.native,
        // Its initialiser may fill a table, as in `static int is_ready = fill_table();`.
        _ if declaration.is_variable() && declaration.identifiers().any(|name| functions.contains(name)) => true,
        _ => declaration.is_implicit(),
    };
    let needed = declarations::needed(&declarations, parts.entries.iter().map(|token| token.text), is_root);

    let launches_by_call = launches::any_by_call(&parts.own);
    let mut edits = Edits::default();
    for (declaration, is_needed) in declarations.iter().zip(needed) {
        match unit.noise {
            _ if !is_needed => edits.remove(declaration.tokens),
            Some(Scope::Everything) if noise::allocates_bytes(declaration.tokens) => {
                bail_input!("it allocates memory without `sizeof`")
            }
            Some(scope) => edits.add_noise(declaration, scope),
            None => {
                launches::rewrite(declaration.tokens, &mut edits);
                if launches_by_call {
                    casts::rewrite(declaration.tokens, &mut edits);
                }
            }
        }
    }
    if let Some(scope) = unit.noise {
        edits.add_noise_to_entries(&parts.entries, scope);
    }
    Ok(edits.apply(text))
}

/// Those of [`GPU_HEADERS`] that the source or one of its headers names.
fn gpu_headers(unit: &Unit) -> BTreeSet<String> {
    let patterns = GPU_HEADERS.map(|pattern| Pattern::new(pattern).expect("a valid pattern"));
    let is_for_gpu = |name: &&str| !name.contains("..") && patterns.iter().any(|pattern| pattern.matches(name));
    let headers = unit.source.own_headers();
    header_names(&unit.source.text).chain(header_names(&headers)).filter(is_for_gpu).map(Into::into).collect()
}

/// The name of the runtime's or of cuBLAS's that the compiler's first error finds undeclared.
fn missing_name(log: &str) -> Option<String> {
    let first_error = log.lines().find(|line| line.contains("error"))?;
    let is_undeclared = ["declared", "name a type", "unknown type"].iter().any(|words| first_error.contains(words));
    let name = pattern(r"'((?:cuda|hip|cublas|cu)[A-Z]\w*|CUBLAS\w+)'").captures(first_error)?;
    is_undeclared.then(|| format!("`{}`", &name[1]))
}

/// Says in front of a compiler's log that a name or a header was left out, which is the likely cause.
pub fn explain(unit: &Unit, error: Error) -> Error {
    if !unit.extracts || error.fault != Fault::Input {
        return error;
    }
    let header = || gpu_headers(unit).pop_first().map(|header| format!("<{header}>"));
    let Some(missing) = missing_name(&error.message).or_else(header) else { return error };
    let remedy =
        if unit.native { "a native function can't use it" } else { "give a kernel that needs it arch = [\"cuda\"]" };
    Error::input(format_args!("error: the CPU has no {missing}, and {remedy}\n{}", error.message))
}
