//! Clang's sanitizer leaves out the alignment of a struct that is copied whole, such as a `float4`. So Clang compiles
//! in two steps, and the checks are put into its intermediate code between them.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use crate::compile::pattern;
use crate::error::Result;

/// Compiles the source to checked intermediate code in the file `code`, and returns Clang's output.
/// The command has every option, and no input.
pub fn check_copies(mut command: Command, source: &Path, code: &Path) -> Result<String> {
    command.args(["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o"]).arg(code).arg(source);
    let output = super::run(&mut command)?;
    let unchecked = std::fs::read(code)?;
    std::fs::write(code, with_checks(&String::from_utf8_lossy(&unchecked)))?;
    Ok(output)
}

/// Calls a function of `kernmark_checks.h` before each copy, for each address that the copy assumes to be aligned.
fn with_checks(code: &str) -> String {
    let operand = pattern(r"(ptr|i8\*) align (\d+) (%[\w.]+)");
    let location = pattern(r", !dbg !\d+");
    let mut checked = String::new();
    for line in code.lines() {
        if line.starts_with("  call void @llvm.mem") {
            let location = location.find(line).map_or("", |found| found.as_str());
            for (_, [pointer, alignment, address]) in operand.captures_iter(line).map(|found| found.extract()) {
                let _ = writeln!(checked, "  call void @kernmark_copy({pointer} {address}, i64 {alignment}){location}");
            }
        }
        checked.extend([line, "\n"]);
    }
    checked
}
