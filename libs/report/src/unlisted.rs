//! Recognising a report that its folder doesn't list.
//!
//! Release 0.1.0 kept no list, and a copy of a run's folder may have left the hidden file behind.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const JOURNAL: &str = "run.jsonl";

/// The name of a stock report, and the bytes with which the report starts.
struct Signature {
    /// A `*` stands for any text.
    name: &'static str,
    start: &'static [u8],
}

const SIGNATURES: [Signature; 13] = [
    Signature { name: "results.csv", start: b"problem,solution,status,time_us,ci_low_us,ci_high_us,winner," },
    Signature { name: "results.jsonl", start: b"{\"problem\":" },
    Signature { name: "summary.md", start: b"## kernmark on " },
    Signature {
        name: "junit.xml",
        start: b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kernmark\">",
    },
    Signature {
        name: "report.html",
        start: b"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\"",
    },
    Signature { name: "t4.json", start: b"{\n\"schema_version\": \"1.0.0\",\n\"metadata\": {\"timeunit\"" },
    Signature { name: "google-benchmark.json", start: b"{\n\"context\": {\"date\"" },
    Signature { name: "reproducibility.json", start: b"{\n  \"config\": {\n    \"date\": " },
    Signature { name: "tensile/client.csv", start: b"run,problem-progress,solution-progress," },
    Signature { name: "tensile/*.csv", start: b"GFlops, SizeI, " },
    Signature { name: "tensile/*_update.yaml", start: b"  - - [" },
    Signature { name: "tensile/*_update.yaml", start: b"# [" },
    Signature { name: "dump/*.npy", start: b"\x93NUMPY" },
];

/// Whether a file lies beside a journal, and has the name and start of a stock report. It may have been edited.
pub fn is_report(folder: &Path, name: &str) -> bool {
    // The journal of a run that has only just started is empty, and proves nothing about the other files.
    let has_journal = folder.join(JOURNAL).metadata().is_ok_and(|journal| journal.len() > 0);
    has_journal && SIGNATURES.iter().any(|signature| signature.matches(folder, name))
}

impl Signature {
    fn matches(&self, folder: &Path, name: &str) -> bool {
        let has_name = match self.name.split_once('*') {
            Some((prefix, suffix)) => name.starts_with(prefix) && name.ends_with(suffix),
            None => name == self.name,
        };
        has_name && file_starts_with(&folder.join(name), self.start)
    }
}

fn file_starts_with(path: &Path, expected: &[u8]) -> bool {
    let Ok(mut file) = File::open(path) else { return false };
    let mut start = vec![0; expected.len()];
    file.read_exact(&mut start).is_ok() && start == expected
}
