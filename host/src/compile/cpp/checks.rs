//! How a solution is compiled so that the emulator can check it.
//!
//! The compiler instruments the solution as for two of its sanitizers, and `kernels/host/hooks.cpp` replaces their
//! libraries.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use kernmark_emulator::STACK_BYTES;

use super::{clang, environment};
use crate::compile::{self, Binary, SourceFile, Target, Unit};
use crate::error::Result;
use crate::folders;
use crate::hash::{Key, digest};

pub const PROLOGUE: &str = "#include \"kernmark_checks.h\"\n";

/// The emulator reads from the library which arrays a kernel uses, and the lines of its faults.
const ALWAYS: &str = "-g1 -gdwarf-4 -fno-lto -fno-optimize-sibling-calls -Wno-attributes \
                      -Wl,--emit-relocs,--wrap=memcpy,--wrap=memmove,--wrap=memset";

/// With `-Wp` an option reaches only the compiler proper, so no library is linked. Merged calls would lose their lines.
const GCC: &str = "-Wp,-fsanitize=alignment -fno-crossjumping -fno-tree-tail-merge";
/// A load that is moved out of its condition would look like a race, and a loop that overruns an array has to stay. GCC
/// doesn't instrument a `memcpy` that it expands in place.
const GCC_ACCESSES: &str = "-Wp,-fsanitize=thread -Wno-tsan -fno-tree-loop-im -fno-hoist-adjacent-loads \
                            -fno-tree-cselim -fno-aggressive-loop-optimizations -U_FORTIFY_SOURCE \
                            -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset";
const GCC_11_ACCESSES: &str = "--param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0";

const CLANG: &str = "-Xclang -fsanitize=alignment -Xclang -fsanitize-recover=alignment -Qunused-arguments \
                     -mllvm -enable-tail-merge=false";
/// Clang doesn't instrument wide vectors.
const CLANG_ACCESSES: &str = "-Xclang -fsanitize=thread -fno-vectorize -fno-slp-vectorize \
                              -mllvm -tsan-distinguish-volatile -mllvm -tsan-instrument-read-before-write \
                              -mllvm -tsan-instrument-func-entry-exit=false";

/// A hash that changes with anything that changes the checks in a binary.
pub fn version() -> Key {
    static VERSION: LazyLock<Key> = LazyLock::new(|| {
        let header = include_str!("../../../../kernels/include/cpu/kernmark_checks.h");
        let hooks = include_str!("../../../../kernels/host/hooks.cpp");
        let options = [ALWAYS, GCC, GCC_ACCESSES, GCC_11_ACCESSES, CLANG, CLANG_ACCESSES];
        digest(&(header, hooks, options))
    });
    *VERSION
}

pub struct Checks<'a> {
    unit: &'a Unit,
    compiler_version: String,
    /// Whether the emulator is told of every access, which takes time. Alignment and barriers are checked either way.
    pub with_accesses: bool,
}

impl<'a> Checks<'a> {
    pub fn of(unit: &'a Unit) -> Result<Self> {
        let text = unit.source.with_headers() + &format!("{:?}{:?}", unit.defines, unit.options);
        let stock = SourceFile::new("", "", Vec::new()).with_headers();
        let is_used = |word: &str| text.matches(word).count() > stock.matches(word).count();
        // With `volatile` or an atomic, one thread may wait for another.
        let with_accesses = ["__shared__", "volatile", "atomic"].into_iter().any(is_used);
        Ok(Self { unit, compiler_version: environment::version()?, with_accesses })
    }

    /// Adds the source, the unit's options and the checks to a command. Returns the output of Clang's first step.
    pub fn add(&self, command: &mut Command, source: &Path) -> Result<String> {
        let mut output = String::new();
        let hooks = source.with_file_name("hooks.o");
        std::fs::write(&hooks, compile_hooks(&self.unit.target, &hooks)?.code)?;
        if environment::is_clang() {
            let mut first_step = super::command_for(self.unit, &source.with_file_name(""))?;
            first_step.args(self.unit.options.iter().filter(|option| !is_source_file(option))).args(self.options());
            first_step.args(frame_limit());
            let code = source.with_extension("ll");
            output = clang::check_copies(first_step, source, &code)?;
            command.arg(code);
        } else {
            command.arg(source);
        }
        command.args(&self.unit.options).args(self.options()).args(frame_limit()).arg(hooks);
        Ok(output)
    }

    pub fn options(&self) -> impl Iterator<Item = &'static str> {
        let options: &[_] = match (environment::is_clang(), self.with_accesses) {
            (true, false) => &[CLANG],
            (true, true) => &[CLANG, CLANG_ACCESSES],
            (false, false) => &[GCC],
            // GCC 10 is the oldest version that accepts the options of every kernel.
            (false, true) if self.compiler_version.contains(") 10.") => &[GCC, GCC_ACCESSES],
            (false, true) => &[GCC, GCC_ACCESSES, GCC_11_ACCESSES],
        };
        options.iter().chain(&[ALWAYS]).flat_map(|words| words.split_whitespace())
    }
}

/// A function whose variables don't fit a thread's stack would crash, so the compiler has to refuse it.
fn frame_limit() -> Vec<String> {
    if environment::is_clang() {
        vec![format!("-Wframe-larger-than={STACK_BYTES}"), "-Werror=frame-larger-than".into()]
    } else {
        vec![format!("-Werror=frame-larger-than={STACK_BYTES}")]
    }
}

pub fn is_source_file(option: &str) -> bool {
    [".c", ".cc", ".cpp"].iter().any(|ending| option.ends_with(ending))
}

/// The hooks take as long to compile as a kernel does, so they are an object in the cache.
fn compile_hooks(target: &Target, object: &Path) -> Result<Binary> {
    compile::cached(&digest(&(target, environment::digest(), version())), || {
        let mut command = environment::command();
        command.args(["-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden", "-w", "-c"]);
        super::run(command.arg(folders::stock()?.join("host/hooks.cpp")).arg("-o").arg(object))?;
        Ok(Binary::new(std::fs::read(object)?, Vec::new()))
    })
}
