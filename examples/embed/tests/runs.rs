//! The example's three runs, in a folder that keeps the machine's own configuration out.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Copies the softmax example with fewer rows, since the emulator is slow.
fn small_softmax(folder: &Path) -> PathBuf {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../softmax");
    for name in ["softmax.toml", "softmax.cu", "reference.cu"] {
        let text = fs::read_to_string(example.join(name)).unwrap();
        fs::write(folder.join(name), text.replace("rows = [64, 4096]", "rows = [4, 8]")).unwrap();
    }
    folder.join("softmax.toml")
}

#[test]
fn two_runs_in_one_process_finish_and_a_third_is_cancelled() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("site.toml"), "").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernmark-embed"));
    command.arg(small_softmax(home.path()));
    for variable in ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "KERNMARK_LOCK_GROUP"] {
        command.env(variable, home.path());
    }
    command.env("KERNMARK_SITE", home.path().join("site.toml"));
    command.env("KERNMARK_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let stdout = String::from_utf8(output.stdout).unwrap();
    let (finished, cancelled) = stdout.split_once("cancelled: Interrupted, in ").expect(&stdout);
    let (first, second) = finished.split_once("seed 2: Success, in ").expect(&stdout);
    let first = first.strip_prefix("seed 1: Success, in ").expect(&stdout);
    let journal =
        |report: &str| fs::read_to_string(Path::new(report.lines().next().unwrap()).join("run.jsonl")).unwrap();
    for (report, seed) in [(first, 1), (second, 2)] {
        assert_eq!(report.matches("passed and won").count(), 2, "{stdout}");
        assert!(journal(report).contains(&format!(r#""seed":{seed},"#)));
        assert!(journal(report).contains(r#"{"record":"end","exit":0}"#));
    }
    assert!(!journal(cancelled).contains(r#""record":"end""#));
}
