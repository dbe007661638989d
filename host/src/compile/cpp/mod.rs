//! Builds a kernel into a shared library with the system's C++ compiler.

mod checks;
mod clang;
pub mod environment;
mod extraction;
mod implicit_headers;
mod scratch;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use kernmark_emulator::{DYNAMIC, GAP_BEFORE, MAX_SHARED, SPACING};

use self::checks::Checks;
use self::environment::{command, files_in};
pub(super) use self::implicit_headers::implicit_headers;
pub(super) use self::scratch::Scratch;
use crate::compile::{Compiled, FilesRead, Unit, failure, pattern};
use crate::error::{At, Error, Result};
use crate::hash::Key;
use crate::process::Ending;

/// Part of every binary's key. Raise it when the text after the source changes, or the options that `compile` passes.
const REVISION: u32 = 2;

pub fn options(native: bool) -> Vec<String> {
    // A kernel means what it says, as on a GPU: it may pun types, loop for ever, or store through null.
    let literal = ["-fno-strict-aliasing", "-fno-finite-loops", "-fno-delete-null-pointer-checks", "-fno-math-errno"];
    let optimisation = if native { "-O3" } else { "-O2" };
    ["-std=c++17", "-march=native", optimisation].into_iter().chain(literal).map(Into::into).collect()
}

/// What goes into a unit's binary besides the unit and the compiler.
pub fn additions(unit: &Unit) -> (u32, Option<Key>) {
    (REVISION, unit.checked.then(checks::version))
}

pub fn compile(unit: &Unit) -> Result<Compiled> {
    let checks = unit.checked.then(|| Checks::of(unit)).transpose()?;
    let prologue = if unit.checked { checks::PROLOGUE } else { "" };
    let storage = dynamic_shared(unit, checks.as_ref().is_some_and(|checks| checks.with_accesses));
    let scratch = Scratch::new()?;
    let source = scratch.path().join("kernel.cpp");
    let mut text = prologue.to_owned() + &unit.program(&unit.source.text);
    let mut listing = String::new();
    if unit.extracts {
        (text, listing) = extraction::extract(unit, &text, checks.as_ref(), scratch.path())?;
    }
    std::fs::write(&source, text + &storage).at(source.display())?;

    let library = scratch.path().join("kernel.so");
    listing += &link(unit, checks.as_ref(), &source, &library).map_err(|error| extraction::explain(unit, error))?;
    let binary = unit.library(std::fs::read(library)?);
    Ok(Compiled { binary, read: files_read(unit, &listing, scratch.path()) })
}

/// Compiles and links the source, and returns the compiler's listing.
fn link(unit: &Unit, checks: Option<&Checks>, source: &Path, library: &Path) -> Result<String> {
    let mut command = command_for(unit, &source.with_file_name(""))?;
    let mut listing = String::new();
    if let Some(checks) = checks {
        listing = checks.add(&mut command, source)?;
    } else {
        command.arg(source).args(&unit.options);
    }
    Ok(listing + &run(command.arg("-o").arg(library))?)
}

/// The `listing` has the compiler's rules for Make, and a line for each of the linker's inputs.
pub(super) fn files_read(unit: &Unit, listing: &str, scratch: &Path) -> FilesRead {
    let mut read = FilesRead::default();
    for line in listing.lines() {
        // An archive's member is `(ARCHIVE)MEMBER` or `ARCHIVE(MEMBER)`.
        let mut candidates = [line].into_iter().chain(line.split(['(', ')'])).map(Path::new);
        if let Some(file) = candidates.find(|path| path.is_file()) {
            read.others.insert(file.into());
        } else {
            read.add_rules(line);
        }
    }
    read.others.extend(files_in(&unit.options).map(Into::into));
    for files in [&mut read.headers, &mut read.others] {
        files.retain(|file| !file.starts_with(scratch) && file.is_file());
    }
    read
}

/// The compiler's command, up to the source and the unit's own options.
fn command_for(unit: &Unit, scratch: &Path) -> Result<Command> {
    let mut command = command();
    command.env("TMPDIR", scratch).args(["-MD", "-MF", "-", "-Wl,--trace"]);
    if !environment::is_clang() {
        // GCC would list a header by where its links lead today, and a link may be moved to another version.
        command.arg("-fno-canonical-system-headers");
    }
    command.args(options(unit.native)).arg(format!("-D{}=1", unit.target.marker()));
    command.args(["-shared", "-fPIC", "-fvisibility=hidden"]);
    if unit.source.name.ends_with(".c") {
        // C is compiled as C++, which lacks this keyword and converts no `void*` by itself.
        command.args(["-Drestrict=__restrict__", "-fpermissive"]);
    }
    command.args(["-Wno-unknown-pragmas", "-Wno-psabi", "-Wl,-z,defs"]);
    if unit.options.iter().any(|option| option == "-fopenmp" || option == "-pthread") {
        // The library's threads may still run when it is unloaded.
        command.arg("-Wl,-z,nodelete");
    }
    if unit.extracts {
        command.arg("-I").arg(scratch.join(extraction::EMPTY_HEADERS));
    }
    for folder in unit.source.include.iter().chain(&unit.target.stock_headers()?) {
        command.arg("-I").arg(folder);
    }
    Ok(command)
}

/// Runs the compiler, and returns its standard output.
pub(super) fn run(command: &mut Command) -> Result<String> {
    let output = command.env("LC_ALL", "C").output()?;
    let ending = Ending::from(output.status);
    let log = String::from_utf8_lossy(&output.stderr);
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into())
    } else if ending.is_from_outside() || log.trim().is_empty() {
        Err(failure::stopped(format_args!("the compiler ended with {ending}")))
    } else {
        Err(Error::input(log))
    }
}

/// The text that gives all `extern __shared__` arrays one storage, as on a GPU. The linker puts it after all other
/// variables.
fn dynamic_shared(unit: &Unit, with_gaps: bool) -> String {
    let arrays = dynamic_arrays(&unit.source.with_headers());
    let alignment = if with_gaps { SPACING } else { 1024 };
    let gap_bytes = if with_gaps { SPACING - GAP_BEFORE } else { 0 };
    let array_bytes = if arrays.is_empty() { 0 } else { MAX_SHARED as usize };
    let bytes = (gap_bytes + array_bytes).max(1);
    let mut lines = format!(".pushsection .tcommon, \"awT\", %nobits\n.balign {alignment}\n");
    for name in arrays.iter().map(String::as_str).chain([DYNAMIC]) {
        let _ = writeln!(lines, ".globl {name}\n.hidden {name}\n.type {name}, %tls_object\n{name}:");
    }
    let _ = writeln!(lines, ".size {DYNAMIC}, {bytes}\n.zero {bytes}\n.popsection");
    format!("\n__asm__(R\"({lines})\");\n")
}

/// The names in each declaration of `extern __shared__` arrays.
fn dynamic_arrays(text: &str) -> BTreeSet<String> {
    let declaration = pattern(r"(?:extern\s[^;{}]*__shared__|__shared__\s[^;{}]*extern\s)[^;{}]*");
    let array = pattern(r"(\w+)\s*\[\s*\]");
    let arrays = declaration.find_iter(text).flat_map(|found| array.captures_iter(found.as_str()));
    arrays.map(|found| found[1].to_owned()).collect()
}
