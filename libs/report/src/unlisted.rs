//! Recognising a report that its folder doesn't list.
//!
//! Release 0.1.0 kept no list, and a copy of a run's folder may have left the hidden file behind.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const JOURNAL: &str = "run.jsonl";

/// How the name of each stock file starts and ends, and how its contents start.
const SIGNATURES: [(&str, &str, &[u8]); 13] = [
    ("results.csv", "", b"problem,solution,status,time_us,ci_low_us,ci_high_us,winner,"),
    ("results.jsonl", "", b"{\"problem\":"),
    ("summary.md", "", b"## kernmark on "),
    ("junit.xml", "", b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kernmark\">"),
    ("report.html", "", b"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\""),
    ("t4.json", "", b"{\n\"schema_version\": \"1.0.0\",\n\"metadata\": {\"timeunit\""),
    ("google-benchmark.json", "", b"{\n\"context\": {\"date\""),
    ("reproducibility.json", "", b"{\n  \"config\": {\n    \"date\": "),
    ("tensile/client.csv", "", b"run,problem-progress,solution-progress,"),
    ("tensile/", ".csv", b"GFlops, SizeI, "),
    ("tensile/", "_update.yaml", b"  - - ["),
    ("tensile/", "_update.yaml", b"# ["),
    ("dump/", ".npy", b"\x93NUMPY"),
];

/// Whether a file lies beside a journal, and is named and starts as a stock report does. It may have been edited.
pub fn is_report(folder: &Path, name: &str) -> bool {
    let is_named = |start: &str, end: &str| match end {
        "" => name == start,
        _ => name.starts_with(start) && name.ends_with(end),
    };
    let starts_with = |signature: &[u8]| {
        let mut start = vec![0; signature.len()];
        File::open(folder.join(name)).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == signature
    };
    // The journal of a run that has only just been started is empty, and vouches for nothing.
    let has_journal = folder.join(JOURNAL).metadata().is_ok_and(|journal| journal.len() > 0);
    has_journal && SIGNATURES.iter().any(|(start, end, signature)| is_named(start, end) && starts_with(signature))
}
