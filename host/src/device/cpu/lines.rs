//! From an address in a kernel's library to a line of its source.

use std::io::Write;
use std::path::Path;
use std::process::Command;

/// Returns a location such as `sum.cu:12`, or `None` without `addr2line`, which comes with the linker.
pub fn locate(library: &[u8], address: u32) -> Option<String> {
    let mut file = tempfile::NamedTempFile::new().ok()?;
    file.write_all(library).ok()?;
    let mut command = Command::new("addr2line");
    let output = command.args(["--inlines", "--exe"]).arg(file.path()).arg(format!("{address:#x}")).output().ok()?;
    // The innermost function comes first.
    String::from_utf8_lossy(&output.stdout).lines().find_map(user_line)
}

/// Leaves out the emulator's own headers, so that the line of `__ldg` or `atomicAdd` is that of the call.
fn user_line(line: &str) -> Option<String> {
    let (path, rest) = line.rsplit_once(':')?;
    let number = rest.split(' ').next()?.parse::<u32>().ok().filter(|&number| number > 0)?;
    let name = Path::new(path).file_name()?.to_str()?;
    (!path.contains("include/cpu/kernmark_") && !path.contains("include/kernmark")).then(|| format!("{name}:{number}"))
}
