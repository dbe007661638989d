//! Builds a kernel into a shared library with the system's C++ compiler.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::Command;
use std::sync::OnceLock;

use kernmark_emulator::{DYNAMIC, GAP_BEFORE, MAX_SHARED, SPACING};
use regex_lite::Regex;

use super::checks::{self, Checks};
use crate::build::{Binary, Key, Unit};
use crate::error::{Error, Result, fail};

/// Part of every binary's key. It changes with the epilogue, and with the options that `compile` gives.
const REVISION: u32 = 1;

pub(super) fn command() -> Command {
    let words = std::env::var("CXX").ok().and_then(|text| shlex::split(&text)).unwrap_or_default();
    let mut command = Command::new(words.first().map_or("c++", String::as_str));
    command.args(words.iter().skip(1));
    command
}

pub fn version() -> Result<String> {
    static VERSION: OnceLock<Result<String>> = OnceLock::new();
    let ask = || match command().arg("--version").output() {
        Ok(output) => Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().into()),
        Err(error) => fail!("the C++ compiler {:?}: {error}; install g++, or set CXX", command().get_program()),
    };
    VERSION.get_or_init(ask).clone()
}

pub fn options(native: bool) -> Vec<String> {
    // A kernel means what it says, as on a GPU: it may pun types, loop for ever, or store through null.
    let literal = ["-fno-strict-aliasing", "-fno-finite-loops", "-fno-delete-null-pointer-checks", "-fno-math-errno"];
    ["-std=c++17", "-march=native", if native { "-O3" } else { "-O2" }]
        .into_iter()
        .chain(literal)
        .map(Into::into)
        .collect()
}

/// What goes into a unit's binary besides the unit and the compiler.
pub fn additions(unit: &Unit) -> (u32, Option<Key>) {
    (REVISION, unit.checked.then(checks::version))
}

pub fn compile(unit: &Unit) -> Result<Binary> {
    let symbols: Vec<_> = (0..unit.entries.len()).map(|index| format!("kernmark_kernel_{index}")).collect();
    let checks = unit.checked.then(|| Checks::of(unit)).transpose()?;
    let prologue = if unit.checked { checks::PROLOGUE } else { "" };
    let storage = dynamic_shared(unit, checks.as_ref().is_some_and(|checks| checks.with_accesses));
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("kernel.cpp");
    std::fs::write(&source, [prologue, &unit.text(), &exports(unit, &symbols), &storage].concat())?;

    let mut command = command_for(unit)?;
    match checks {
        Some(checks) => checks.add(&mut command, &source)?,
        None => _ = command.arg(&source).args(&unit.options),
    }
    let library = folder.path().join("kernel.so");
    run(command.arg("-o").arg(&library))?;
    Ok(Binary { code: std::fs::read(library)?, symbols })
}

/// All that comes before the source and the unit's own options.
pub(super) fn command_for(unit: &Unit) -> Result<Command> {
    let mut command = command();
    command.args(options(unit.native)).arg(format!("-D{}=1", unit.target.marker()));
    command.args(["-shared", "-fPIC", "-fvisibility=hidden"]);
    command.args(["-Wno-unknown-pragmas", "-Wno-psabi", "-Wl,-z,defs"]);
    if unit.options.iter().any(|option| option == "-fopenmp" || option == "-pthread") {
        // Its threads may outlive it.
        command.arg("-Wl,-z,nodelete");
    }
    for folder in unit.source.include.iter().chain(&unit.target.stock_headers()?) {
        command.arg("-I").arg(folder);
    }
    Ok(command)
}

pub(super) fn run(command: &mut Command) -> Result<()> {
    let output = command.env("LC_ALL", "C").output()?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(Error::input(if log.trim().is_empty() {
            format!("the compiler ended with {}", output.status).into()
        } else {
            log
        }));
    }
    Ok(())
}

fn exports(unit: &Unit, symbols: &[String]) -> String {
    let mut text = String::from("\n#line 1 \"the entries of the kernel file\"\n");
    for (symbol, entry) in symbols.iter().zip(&unit.entries) {
        let _ = writeln!(text, "KM_EXPORT({symbol}, {entry})");
    }
    text
}

/// Gives all `extern __shared__` arrays one storage, as a GPU does. The linker puts it after all other variables.
fn dynamic_shared(unit: &Unit, with_gaps: bool) -> String {
    let arrays = dynamic_arrays(&unit.source.with_headers());
    let alignment = if with_gaps { SPACING } else { 1024 };
    let bytes = match (with_gaps, arrays.is_empty()) {
        (true, true) => SPACING - GAP_BEFORE,
        (true, false) => SPACING - GAP_BEFORE + MAX_SHARED as usize,
        (false, true) => 1,
        (false, false) => MAX_SHARED as usize,
    };
    let mut lines = format!(".pushsection .tcommon, \"awT\", %nobits\n.balign {alignment}\n");
    for name in arrays.iter().map(String::as_str).chain([DYNAMIC]) {
        let _ = writeln!(lines, ".globl {name}\n.hidden {name}\n.type {name}, %tls_object\n{name}:");
    }
    let _ = writeln!(lines, ".size {DYNAMIC}, {bytes}\n.zero {bytes}\n.popsection");
    format!("__asm__(R\"({lines})\");\n")
}

/// The names in each declaration of `extern __shared__` arrays.
fn dynamic_arrays(text: &str) -> BTreeSet<String> {
    let declaration = r"(?:extern\s[^;{}]*__shared__|__shared__\s[^;{}]*extern\s)[^;{}]*";
    let declaration = Regex::new(declaration).expect("a valid pattern");
    let array = Regex::new(r"(\w+)\s*\[\s*\]").expect("a valid pattern");
    let arrays = declaration.find_iter(text).flat_map(|found| array.captures_iter(found.as_str()));
    arrays.map(|found| found[1].to_owned()).collect()
}
