//! The stock reporters tell the same story of one run, as it happens and from its journal.

use quick_xml::events::Event;

use crate::support::doubling::{LAUNCH, TWICE};
use crate::support::{Sandbox, row, statuses};

/// Each test case's name, and the element inside it.
fn cases(xml: &str) -> Vec<(String, String)> {
    let (mut reader, mut cases) = (quick_xml::Reader::from_str(xml), Vec::<(String, String)>::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) if tag.name().0 == b"testcase" => {
                let name = tag.try_get_attribute("name").unwrap().unwrap();
                cases.push((name.unescape_value().unwrap().into(), String::new()));
            }
            Event::Start(tag) if !cases.is_empty() => {
                cases.last_mut().unwrap().1 = String::from_utf8_lossy(tag.name().0).into();
            }
            Event::Eof => return cases,
            _ => {}
        }
    }
}

#[test]
fn every_report_has_every_status_and_keeps_a_name_as_text() {
    let tune = "tune.FACTOR = [3, 2, 'oops', 4]\nshared = 'FACTOR == 4 ? 1000000 : 0'";
    let sandbox = Sandbox::doubling(&format!("{LAUNCH}\n{tune}"), TWICE);
    sandbox.edit("twice.toml", "name = 'k'", "name = '+<script>&'");
    let reporters = "-p csv -p junit -p markdown -p t4 -p google-benchmark";
    let (outcome, rows) = sandbox.run(&format!("twice.toml --syncs 1 {reporters}"));
    outcome.exits(1);
    assert_eq!(statuses(&rows), ["passed", "failed", "build-error", "skipped"]);
    let names = ["2", "3", "oops", "4"].map(|factor| format!("+<script>&.FACTOR-{factor}"));

    let elements = ["", "failure", "error", "skipped"].map(String::from);
    assert_eq!(cases(&sandbox.read("out/junit.xml")), names.clone().into_iter().zip(elements).collect::<Vec<_>>());

    let mut table = csv::Reader::from_path(sandbox.path("out/results.csv")).unwrap();
    let records: Vec<std::collections::HashMap<String, String>> = table.deserialize().map(Result::unwrap).collect();
    let column = |title: &str| records.iter().map(|record| record[title].as_str()).collect::<Vec<_>>();
    assert_eq!(column("solution"), names.map(|name| format!("'{name}")));
    assert_eq!((column("status"), column("winner")), (statuses(&rows), vec!["true", "false", "false", "false"]));

    sandbox.kernmark(&format!("report out {reporters} --out again"));
    for file in ["junit.xml", "results.csv", "summary.md", "t4.json", "google-benchmark.json"] {
        assert_eq!(sandbox.read(&format!("again/{file}")), sandbox.read(&format!("out/{file}")), "{file}");
    }
}

#[test]
fn the_fastest_solution_wins_nowhere_if_it_is_wrong() {
    let source = TWICE.replace(
        "if (i < n)",
        "for (volatile int turn = 0; FACTOR == 2 && turn < 10000;) turn = turn + 1;\nif (i < n)",
    );
    let (outcome, rows) =
        Sandbox::doubling(&format!("{LAUNCH}\ntune.FACTOR = [3, 2]"), &source).run("twice.toml --syncs 1");
    outcome.exits(1);
    let (wrong, right) = (row(&rows, "k.FACTOR-3"), row(&rows, "k.FACTOR-2"));
    assert!(
        wrong["time_us"].is_null() && wrong["winner"] == false && wrong["tied"] == false && right["winner"] == true
    );
}
