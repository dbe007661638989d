//! Mistakes in a command or its files: each is refused with its cause and its exit status, before any measuring.

use std::fs;

use crate::support::rig::Rig;
use crate::support::{Outcome, row};

#[track_caller]
fn assert_refused(rig: &Rig, outcome: Outcome, exit: i32, words: &[&str]) {
    outcome.exits(exit);
    words.iter().for_each(|words| _ = outcome.says(words));
    assert!(!outcome.stderr.contains("panicked"), "{}", outcome.stderr);
    assert!(fs::read(rig.path("out/run.jsonl")).unwrap_or_default().is_empty(), "it has begun to measure");
}

#[test]
fn an_input_that_is_missing_or_in_no_known_format() {
    let rig = Rig::of_three();
    rig.write("prose.txt", "Dear reader,\n")
        .write("empty.log", "")
        .write("folder/file", "")
        .write("noise", [0xff, 0, 0xfe, 9]);
    for (input, words) in [
        ("absent.log", "no such file"),
        ("absent.toml", "no such file"),
        ("folder", "is a folder"),
        ("prose.txt", "none of the sources"),
        ("empty.log", "none of the sources"),
        ("noise", "none of the sources"),
    ] {
        assert_refused(&rig, rig.start(input), 2, &[input, words]);
        rig.kernmark(&format!("problems {input}")).exits(2).says(words);
    }
}

#[test]
fn a_bad_line_is_named() {
    let rig = Rig::of_three();
    rig.write("sizes.csv", "m,n,k\n8,8,8\n8,eight,8\n");
    rig.write("calls.log", "./rocblas-bench -f gemm -m 8 -n 8 -k 8\n\n./rocblas-bench -f gemm -m 8 -n eight -k 8\n");
    for (input, place) in
        [("sizes.csv", "sizes.csv:3"), ("calls.log", "calls.log:3"), ("gemm:m=8,n=eight,k=8", "gemm:m=8")]
    {
        assert_refused(&rig, rig.start(input), 2, &[place, "eight"]);
    }
    assert_refused(&rig, rig.start("gemm:m=8,n=8,k=8,tpye=f16"), 2, &["tpye"]);
    assert_refused(&rig, rig.start("gemm:m=8,n=8"), 2, &["`k`"]);
}

#[test]
fn a_mistake_in_a_kernel_file_is_named_with_its_line() {
    let rig = Rig::new(&[("a", 1.0), ("b", 1.0)]);
    let good = rig.read("wait.toml");
    for (right, wrong, line, words) in [
        ("dims =", "dimms =", 4, "dimms"),
        ("\"f32\"", "\"f33\"", 5, "f33"),
        ("access = \"write\"", "access = \"write\", literal_sizes = [4, 1]", 3, "2 literal sizes"),
        ("access = \"write\"", "access = \"write\", literal_strides = [1, 1]", 3, "2 literal strides"),
        ("name = 'b'", "name = b", 14, "string"),
        ("name = 'b'", "name = 'b'\nblocks = [1]", 15, "blocks"),
        ("name = 'b'", "name = 'a'", 13, "also the name"),
        ("name = 'b'", "name = ''", 13, "needs a `name`"),
        ("name = 'b'", "name = 'b'\nalignment = 24", 13, "power of two"),
        ("name = 'b'", "name = 'b'\ntune = { T = [] }", 15, "at least one value"),
        ("name = 'b'", "name = 'b'\ntune.n = [1]", 13, "`n` would hide the problem's"),
        ("name = 'b'", "name = 'b'\ntune.T = [1]\ndefines.T = 2", 13, "`T` is a tunable"),
        ("name = 'b'", "name = 'b'\nwhen = 'm > 1'", 13, "`m`"),
        ("name = 'b'", "name = 'b'\nwhen = 'n >'", 15, "n >"),
        ("name = 'b'", "name = 'b'\nshared = 'n / 0'", 13, "n / 0"),
        ("name = 'b'", "name = 'b'\noptions.rocm = []", 15, "`rocm` is no back end"),
        ("'wait.cu'", "'absent.cu'", 6, "absent.cu"),
        ("['1.0']", "['z']", 6, "`z`"),
        ("['1.0']", "['n:i33']", 10, "i33"),
        ("grid = [1]", "grid = [1, 1, 1, 1]", 6, "three sizes"),
    ] {
        rig.write("wait.toml", good.replace(right, wrong));
        assert_refused(&rig, rig.start(""), 2, &[&format!("wait.toml:{line}"), words]);
    }
}

#[test]
fn an_unknown_plugin_or_option_gets_a_suggestion() {
    let rig = Rig::of_three();
    for (options, words) in [
        ("-p jsnol", "did you mean `jsonl`?"),
        ("--without referense", "did you mean `reference`?"),
        ("-p absent.so", "absent.so: No such file"),
        ("-p console:rowz=3", "did you mean `rows`?"),
        ("-p console:rows=many", "expected a whole number"),
        ("-p console:level=loud", "normal or verbose"),
        ("-p csv:pretty", "no option `pretty`"),
    ] {
        assert_refused(&rig, rig.start(options), 2, &[words]);
    }
}

#[test]
fn a_flag_that_names_nothing() {
    let rig = Rig::of_three();
    for (options, words) in [
        ("--frobnicate", "--frobnicate"),
        ("--timeout 0", "above 0"),
        ("--config absent.toml", "absent.toml"),
        ("-k absent.toml", "absent.toml"),
        ("-k absent", "no such kernel"),
        ("--set WIDTH=4", "no kernel has such a tunable"),
        ("--init z=1", "no problem has an input named `z`"),
        ("--init Sometimes", "expected LOW..HIGH"),
        ("--problem absent", "no such problem"),
    ] {
        assert_refused(&rig, rig.start(options), 2, &[words]);
    }
    assert_refused(&rig, rig.kernmark("run wait.toml --device tpu:0"), 2, &["expected auto, cpu"]);
    rig.start("--only absent").exits(2).says("--only absent");
}

#[test]
fn a_missing_driver_device_or_compiler_is_the_environments_fault() {
    let rig = Rig::of_three();
    let has_gpu = rig.kernmark("devices").exits(0).stdout.contains("cuda:0");
    let run = |device| rig.command(&format!("run wait.toml --out out --device {device}"));
    assert_refused(&rig, Outcome::of(&mut run("cuda:99")), 3, &[if has_gpu { "cuda:99" } else { "driver" }]);
    assert_refused(&rig, Outcome::of(&mut run("hip:99")), 3, &["HIP"]);
    assert_refused(&rig, Outcome::of(run("cpu").env("CXX", "absent++")), 3, &["absent++", "set CXX"]);
}

#[test]
fn bad_input_goes_before_a_fault_of_the_environment() {
    let rig = Rig::of_three();
    assert_refused(&rig, rig.kernmark("run absent.log --device hip:0"), 2, &["absent.log"]);
}

#[test]
fn a_folder_to_write_in_is_created_or_refused() {
    let rig = Rig::of_three();
    for options in ["--out wait.cu", "--out wait.cu/out", "--out out --keep wait.cu/kept"] {
        let outcome = rig.kernmark(&format!("run wait.toml --device scripted:script.toml {options}"));
        assert_refused(&rig, outcome, 2, &["wait.cu"]);
    }
    rig.kernmark("run wait.toml --device scripted:script.toml --out new/and/deep").exits(0);
    assert!(rig.path("new/and/deep/run.jsonl").exists());
}

#[test]
fn a_reporters_file_that_cannot_be_written_is_refused() {
    let rig = Rig::of_three();
    rig.write("out/results.jsonl/in-the-way", "");
    assert_refused(&rig, rig.start("-p jsonl"), 3, &["results.jsonl"]);
}

#[test]
fn without_out_each_run_has_a_folder_of_its_own_whose_name_is_printed() {
    let rig = Rig::of_three();
    let printed =
        [(); 2].map(|()| rig.kernmark("run wait.toml --device scripted:script.toml").exits(0).stdout.clone()).concat();
    let folders: Vec<_> = rig.path("kernmark/runs").read_dir().unwrap().map(|folder| folder.unwrap().path()).collect();
    assert_eq!(folders.len(), 2);
    for folder in folders {
        assert!(folder.join("run.jsonl").exists() && printed.contains(folder.to_str().unwrap()), "{printed}");
    }
}

#[test]
fn a_journal_is_never_overwritten() {
    let rig = Rig::of_three();
    rig.run("").0.exits(0);
    let files = || ["out/run.jsonl", "out/results.jsonl"].map(|file| rig.read(file));
    let before = files();
    rig.start("-p jsonl").exits(2).says("run.jsonl").says("--resume");
    assert_eq!(files(), before);
}

#[test]
fn a_file_that_is_no_journal_is_refused_and_left_alone() {
    let rig = Rig::of_three();
    rig.kernmark("report out").exits(2).says("out");
    for (contents, words) in [
        ("my notes\n", "not a kernmark journal"),
        ("my notes, on one open line", "not a kernmark journal"),
        ("{\"record\":\"run\",\"format\":99}\n", "later format"),
    ] {
        rig.write("out/run.jsonl", contents);
        rig.start("--resume").exits(2).says(words);
        rig.kernmark("report out").exits(2).says(words);
        assert_eq!(rig.read("out/run.jsonl"), contents);
    }
}

#[test]
fn a_compile_error_shows_the_compilers_words_and_fails_that_solution_alone() {
    let rig = Rig::new(&[("a", 1.0)]);
    rig.write("wait.toml", rig.read("wait.toml") + "tune = { BROKEN = [1, 0] }");
    rig.write("wait.cu", "__global__ void wait(double) {\n#if BROKEN\n  undeclared_name = 1;\n#endif\n}\n");
    let (outcome, rows) = crate::support::Sandbox::run(&rig, "wait.toml --syncs 1");
    outcome.exits(1).says("undeclared_name");
    let broken = row(&rows, "a.BROKEN-1");
    let headline = broken["reason"].as_str().unwrap().lines().next().unwrap();
    assert!(broken["status"] == "build-error" && headline.contains("undeclared_name"), "{broken:#}");
    assert!(headline.contains("wait.cu:3") || headline.contains("wait.cu(3)"), "{headline}");
    assert_eq!(row(&rows, "a.BROKEN-0")["winner"], true);
}
