//! The compile cache never gives a stale binary, and stays within its bound.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use crate::support::doubling::{LAUNCH, TWICE};
use crate::support::{Outcome, Sandbox};

#[test]
fn a_changed_header_is_noticed_however_it_is_reached() {
    for (keys, directive, header) in [
        ("", "#include \"outer.h\"", "inner/factor.h"),
        ("include = ['inner']", "#include <factor.h>", "inner/factor.h"),
        ("options = ['-I', 'inner']", "#include <factor.h>", "inner/factor.h"),
        ("options = ['-isystem', 'inner']", "#include <factor.h>", "inner/factor.h"),
        (
            "options = { cpu = ['-include', 'outer.h'], cuda = ['--pre-include=outer.h'], hip = ['-includeabsent.h'] }",
            "",
            "inner/factor.h",
        ),
        ("", "#define HEADER \"factor.h\"\n#include HEADER", "factor.h"),
    ] {
        let sandbox = Sandbox::doubling(&format!("{LAUNCH}\n{keys}"), &format!("{directive}{TWICE}"));
        sandbox.write("outer.h", "#include \"inner/factor.h\"\n");
        for (factor, exit) in [(2, 0), (3, 1)] {
            sandbox.write(header, format!("#define FACTOR {factor}\n")).run("twice.toml --syncs 1").0.exits(exit);
        }
    }
}

/// A sandbox with a cache of its own, and a compiler that writes a line to `compiled.txt` for each binary.
struct Counted(Sandbox);

impl Counted {
    fn new() -> Self {
        let sandbox = Sandbox::doubling(LAUNCH, TWICE);
        sandbox.write("counting", "[ $1 = --version ] || echo >> compiled.txt\nexec c++ \"$@\" -O0");
        Self(sandbox)
    }

    fn command(&self, options: &str) -> Command {
        let mut command = self
            .0
            .command(&format!("run twice.toml --device cpu --once --without memory --without reference {options}"));
        command.env("CXX", "sh counting").env("KERNMARK_CACHE", self.0.path("cache"));
        command
    }

    /// How many binaries a run has compiled.
    #[track_caller]
    fn compiles(&self, command: &mut Command) -> usize {
        self.0.write("compiled.txt", "");
        Outcome::of(command).exits(0);
        self.0.read("compiled.txt").len()
    }

    fn binaries(&self) -> Vec<std::path::PathBuf> {
        self.0.path("cache/binaries").read_dir().unwrap().map(|file| file.unwrap().path()).collect()
    }
}

#[test]
fn only_what_has_changed_or_is_damaged_is_compiled_again() {
    let counted = Counted::new();
    let compiles = || counted.compiles(&mut counted.command(""));
    assert!(compiles() > 0);
    assert_eq!(compiles(), 0);
    counted.0.edit("twice.toml", "dims.n = 50", "dims.n = 70");
    assert_eq!(compiles(), 0);
    let before = counted.binaries();
    counted.0.edit("twice.toml", "name = 'k'", "name = 'k'\noptions = ['-DMORE']");
    assert_eq!(compiles(), 1);

    let newest = counted.binaries().into_iter().find(|file| !before.contains(file)).unwrap();
    File::options().write(true).open(newest).unwrap().set_len(1000).unwrap();
    assert_eq!([compiles(), compiles()], [1, 0]);
}

#[test]
fn what_was_used_longest_ago_goes_first_when_the_cache_is_full() {
    let counted = Counted::new();
    counted.compiles(&mut counted.command(""));
    let used = counted.binaries().len();
    let age = |file, days: u64| {
        File::open(file).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    };
    counted.binaries().into_iter().for_each(|file| age(file, 9));
    for days in 1..=3 {
        let file = format!("cache/binaries/{days}");
        age(counted.0.write(&file, vec![0; 3 << 20]).path(&file), days);
    }
    assert_eq!(counted.compiles(counted.command("").env("KERNMARK_CACHE_MIB", "7")), 0);
    // The emulator's hooks go too, since only a compilation uses them.
    assert!(counted.binaries().len() == used - 1 + 2 && !counted.0.path("cache/binaries/3").exists());
}

#[test]
fn runs_may_fill_one_cache_at_once() {
    let counted = Counted::new();
    let runs = [(); 3].map(|()| counted.command("").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    assert!(runs.map(|mut run| run.wait().unwrap().success()) == [true; 3]);
    assert_eq!(counted.compiles(&mut counted.command("")), 0);
}
