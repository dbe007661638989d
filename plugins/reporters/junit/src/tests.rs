use std::fs;

use kernmark_plugin_api::{Row, Status, Values};
use kernmark_plugin_kit::fixtures::*;
use quick_xml::events::Event as Xml;

use super::*;

/// The file at the start and after each problem, checked to be well-formed.
fn stages(problems: &[&[Row]]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let read = || well_formed(fs::read_to_string(folder.path().join("junit.xml")).unwrap());
    let mut reporter = Junit::new(&setup(folder.path(), Values::new())).unwrap();
    let mut stages = vec![read()];
    reporter.event(Event::PreBenchmarkRun(&run(problems.len() as u64))).unwrap();
    for rows in problems {
        reporter.event(ranking(&problem("p", 1), rows)).unwrap();
        stages.push(read());
    }
    stages
}

fn report(rows: &[Row]) -> String {
    stages(&[rows]).pop().unwrap()
}

fn well_formed(text: String) -> String {
    let mut reader = quick_xml::Reader::from_str(&text);
    while reader.read_event().unwrap() != Xml::Eof {}
    assert!(text.ends_with("</testsuites>\n"), "{text}");
    text
}

#[test]
fn each_status_has_its_element() {
    let replay = Values::new().with("replay", "kernmark run --seed 7");
    let rows = [
        winner("fast", 2.5),
        Row { status: Status::Unchecked, ..timed("unseen", 3.0) },
        untimed("instant", Status::Passed, "an impossible time"),
        Row { values: replay, ..untimed("wrong", Status::Failed, "2 mismatches\nat [0]") },
        untimed("null", Status::Crashed, "SIGSEGV"),
        untimed("loop", Status::TimedOut, "over 1 s"),
        untimed("typo", Status::BuildError, "no such name"),
        untimed("wide", Status::Skipped, "needs n % 8 == 0"),
    ];
    let expected = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kernmark">
<testsuite name="p" tests="8" failures="1" errors="3" skipped="2">
  <testcase classname="p" name="fast" time="0.000002500"/>
  <testcase classname="p" name="unseen" time="0.000003000">
    <skipped message="unchecked"></skipped>
  </testcase>
  <testcase classname="p" name="instant">
    <system-out>an impossible time</system-out>
  </testcase>
  <testcase classname="p" name="wrong">
    <failure message="failed: 2 mismatches" type="failed">2 mismatches
at [0]
replay: kernmark run --seed 7</failure>
  </testcase>
  <testcase classname="p" name="null">
    <error message="crashed: SIGSEGV" type="crashed">SIGSEGV</error>
  </testcase>
  <testcase classname="p" name="loop">
    <error message="timed-out: over 1 s" type="timed-out">over 1 s</error>
  </testcase>
  <testcase classname="p" name="typo">
    <error message="build-error: no such name" type="build-error">no such name</error>
  </testcase>
  <testcase classname="p" name="wide">
    <skipped message="skipped: needs n % 8 == 0">needs n % 8 == 0</skipped>
  </testcase>
</testsuite>
</testsuites>
"#;
    assert_eq!(report(&rows), expected);
}

#[test]
fn a_problem_without_a_passing_solution_fails() {
    for rows in [&[][..], &[untimed("wide", Status::Skipped, "too wide")]] {
        let xml = report(rows);
        assert!(xml.contains(r#"failures="1""#) && xml.contains("unsolved: no solution fits"), "{xml}");
    }
    assert!(report(&[untimed("null", Status::Crashed, "SIGSEGV")]).contains("unsolved: no solution passed"));
}

#[test]
fn any_text_is_valid_xml() {
    let xml = report(&[untimed("<script>\"&\0", Status::Failed, "]]>\x1b[0m\u{ffff}\n</failure>")]);
    assert!(xml.contains(r#"name="&lt;script&gt;&quot;&amp;\u{0}""#), "{xml}");
    assert!(xml.contains(">]]&gt;\\u{1b}[0m\\u{ffff}\n&lt;/failure&gt;</failure>"), "{xml}");
}

#[test]
fn a_killed_run_leaves_a_readable_file_with_an_error() {
    let rows = [winner("fast", 1.0)];
    let stages = stages(&[&rows, &rows]);
    let seen = |xml: &String| (xml.matches("\"fast\"").count(), xml.contains("type=\"unfinished\""));
    assert_eq!(stages.iter().map(seen).collect::<Vec<_>>(), [(0, true), (1, true), (2, false)]);
}

#[test]
fn a_full_disk_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/dev/full", folder.path().join("junit.xml")).unwrap();
    let error = Junit::new(&setup(folder.path(), Values::new())).err().unwrap();
    assert!(error.message.contains("junit.xml: No space left"), "{error}");
}
