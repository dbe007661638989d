//! The events of a run, made up or read from a journal.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use kernmark_plugin_api::{Counts, Error, Event, Problem, Reporter, Result, Row, Run, Status};
use serde::Deserialize;

use crate::fixtures::{self, baseline, problem, untimed, winner};

/// The events of one pass over some problems, which can be [played](Self::play) to a reporter.
#[derive(Default)]
pub struct Recording {
    run: Run,
    problems: Vec<ProblemEvents>,
}

struct ProblemEvents {
    problem: Problem,
    solution_count: u64,
    /// The solutions in the order in which they were tried, with their provisional rows.
    tried: Vec<SolutionEvents>,
    /// The final rows.
    ranked: Vec<Row>,
}

#[derive(Clone)]
struct SolutionEvents {
    row: Row,
    batches: Vec<Counts>,
}

/// The parts of a journal's line that the events need.
#[derive(Deserialize)]
#[serde(tag = "record", rename_all = "lowercase")]
enum Record {
    Run {
        run: Box<Run>,
    },
    Problem {
        problem: Box<Problem>,
        solution_count: u64,
    },
    Result {
        problem: String,
        fingerprint: String,
        row: Box<Row>,
        batches: Vec<Counts>,
    },
    Ranking {
        problem: String,
        results: Vec<String>,
        raced: Vec<(usize, Row)>,
    },
    End {
        #[serde(default)]
        removed: HashSet<String>,
    },
    #[serde(other)]
    Other,
}

impl Recording {
    /// A recording of two made-up problems:
    ///
    /// | problem | calls | solutions |
    /// |---|---|---|
    /// | `small` | 10 | `tiled` wins in 2 µs, the baseline `vendor` takes 3 µs, and `broken` fails |
    /// | `large` | 1 | `broken` crashes, so that nothing wins |
    pub fn sample() -> Self {
        let broken = |status, reason| untimed("broken", status, reason);
        let small = [winner("tiled", 2.0), baseline("vendor", 3.0), broken(Status::Failed, "y[0, 0] is wrong")];
        Self::default()
            .with(problem("small", 10), &small)
            .with(problem("large", 1), &[broken(Status::Crashed, "a fault")])
    }

    /// Adds a problem with its final rows. The solutions are tried in the order of the rows, and have no batches.
    #[must_use]
    pub fn with(mut self, problem: Problem, rows: &[Row]) -> Self {
        let provisional =
            |row: &Row| SolutionEvents { row: Row { winner: false, tied: false, ..row.clone() }, batches: vec![] };
        let tried = rows.iter().map(provisional).collect();
        self.problems.push(ProblemEvents { problem, solution_count: rows.len() as u64, tried, ranked: rows.into() });
        self.run.problem_count = self.problems.len() as u64;
        self
    }

    /// Reads the finished problems of a real run from its `run.jsonl`. Log messages are left out. A problem that was
    /// ranked several times gets its last ranking.
    pub fn of_journal(path: impl AsRef<Path>) -> Result<Self> {
        let place = path.as_ref().display();
        let text = fs::read_to_string(&path).map_err(|error| Error::input(error).at(&place))?;
        let mut reader = JournalReader::default();
        for (number, line) in (1..).zip(text.lines()) {
            reader.read_line(line).map_err(|error| error.at(format_args!("{place}:{number}")))?;
        }
        Ok(reader.recording)
    }

    /// Sends every event to a reporter, from `PreBenchmarkRun` to `Finalize`. Stops at the reporter's first error.
    pub fn play(&self, reporter: &mut impl Reporter) -> Result<()> {
        reporter.event(Event::PreBenchmarkRun(&self.run))?;
        for ProblemEvents { problem, solution_count, tried, ranked } in &self.problems {
            reporter.event(Event::PreProblem(problem))?;
            reporter.event(Event::Value("solution_count".into(), &(*solution_count).into()))?;
            for solution in tried {
                solution.play(reporter)?;
            }
            reporter.event(fixtures::ranking(problem, ranked))?;
            reporter.event(Event::PostProblem)?;
        }
        reporter.event(Event::PostBenchmarkRun)?;
        reporter.event(Event::Finalize)
    }
}

impl SolutionEvents {
    fn play(&self, reporter: &mut impl Reporter) -> Result<()> {
        reporter.event(Event::PreSolution(&self.row.solution))?;
        for &counts in &self.batches {
            reporter.event(Event::Counts(counts))?;
            for step in counts.steps() {
                reporter.event(Event::Step(step))?;
            }
        }
        for (key, value) in self.row.values.iter() {
            reporter.event(Event::Value(key.into(), value))?;
        }
        reporter.event(Event::PostSolution(&self.row))
    }
}

#[derive(Default)]
struct JournalReader {
    recording: Recording,
    /// Each problem that has begun and its number of solutions, by the problem's key.
    problems: HashMap<String, (Problem, u64)>,
    /// Each result, by its problem's key and its fingerprint.
    results: HashMap<(String, String), SolutionEvents>,
}

impl JournalReader {
    fn read_line(&mut self, line: &str) -> Result<()> {
        match serde_json::from_str(line).map_err(Error::input)? {
            Record::Run { run } => self.recording.run = *run,
            Record::Problem { problem, solution_count } => {
                self.problems.insert(problem.key.to_string(), (*problem, solution_count));
            }
            Record::Result { problem, fingerprint, row, batches } => {
                self.results.insert((problem, fingerprint), SolutionEvents { row: *row, batches });
            }
            Record::Ranking { problem: key, results, raced } => {
                let events = self.problem_events(&key, results, raced);
                let events = events.ok_or_else(|| Error::input("its results are missing"))?;
                self.recording.problems.retain(|earlier| earlier.problem.key != key);
                self.recording.problems.push(events);
            }
            Record::End { removed } => {
                self.recording.problems.retain(|events| !removed.contains(events.problem.key.as_str()));
            }
            Record::Other => {}
        }
        Ok(())
    }

    fn problem_events(&self, key: &str, fingerprints: Vec<String>, raced: Vec<(usize, Row)>) -> Option<ProblemEvents> {
        let (problem, solution_count) = self.problems.get(key)?.clone();
        let mut tried = Vec::new();
        for fingerprint in fingerprints {
            tried.push(self.results.get(&(key.to_owned(), fingerprint))?.clone());
        }
        Some(ProblemEvents { problem, solution_count, ranked: rank(&tried, raced), tried })
    }
}

/// The final rows in ranking order. `raced` has the rows that the race has replaced, by their index in `tried`.
fn rank(tried: &[SolutionEvents], raced: Vec<(usize, Row)>) -> Vec<Row> {
    let mut raced: HashMap<_, _> = raced.into_iter().collect();
    let last = |(index, tried): (usize, &SolutionEvents)| raced.remove(&index).unwrap_or_else(|| tried.row.clone());
    let mut rows: Vec<_> = tried.iter().enumerate().map(last).collect();
    rows.sort_by(Row::ranking_order);
    rows
}
