//! A run's commit, host and tags.

use std::process::Command;

use serde_json::json;

use crate::support::scripted::SCRIPTED;
use crate::support::{Outcome, Sandbox};

#[test]
fn a_run_records_the_commit_of_its_files() {
    let sandbox = Sandbox::new();
    sandbox.script("", "", "", "10");
    let git = |line: &str| {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-c", "user.name=a", "-c", "user.email=a@example.org"]);
        Outcome::of(git.args(line.split(' ')).current_dir(sandbox.path(""))).exits(0).stdout.trim().to_owned()
    };
    let info = || sandbox.run(SCRIPTED).1[0]["run_info"].clone();
    git("init");
    assert!(info()["commit"].is_null() && info()["host"].is_string());
    git("add k.cu");
    git("commit -m source");
    assert_eq!(info()["dirty"], true, "the kernel file is untracked");
    git("add timed.toml");
    git("commit -m file");
    assert!(info()["commit"] == git("rev-parse HEAD") && info()["dirty"] == false, "{}", info());
    sandbox.write("k.cu", "// edited");
    assert_eq!(info()["dirty"], true);
    Outcome::of(sandbox.command(&format!("run {SCRIPTED}")).env("PATH", "")).exits(0);
}

#[test]
fn tags_reach_the_reports_as_text() {
    let sandbox = Sandbox::new();
    sandbox.script("", "", "", "10").write("site.toml", "[tags]\nhost = 'node7'\nrack = 4\nteam = 'a'\nnote = ''");
    let tags = "--tag team= --tag commit==1+1 --tag 'note=<b>\x1b | @all'";
    let (outcome, rows) = sandbox.run(&format!("{SCRIPTED} {tags} -p csv -p markdown -p junit -p google-benchmark"));
    outcome.exits(0).says("host       node7").says(r#"rack=4 note="<b>\u001b | @all""#);
    let expected = json!({ "commit": "=1+1", "host": "node7", "tags": { "rack": "4", "note": "<b>\x1b | @all" } });
    assert_eq!(rows[0]["run_info"], expected);
    assert!(sandbox.read("out/results.csv").contains(",'=1+1,,node7,\"rack=4 "));
    assert!(sandbox.read("out/junit.xml").contains(r#"<property name="tag.note" value="&lt;b&gt;\u{1b} | @all"/>"#));
    assert!(sandbox.read("out/google-benchmark.json").contains(r#""host_name":"node7""#));
    let markdown = sandbox.read("out/summary.md");
    assert!(markdown.contains("- **Tags:** `rack=4 ") && !markdown.contains("node7"), "{markdown}");
    sandbox.kernmark("report out").exits(0).says("commit     =1+1");
    sandbox.kernmark(&format!("run {SCRIPTED} --tag nightly")).exits(2).says("NAME=VALUE");
}
