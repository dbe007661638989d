//! Gives the reporters the events of a stored run or problem, as a live run would.

use kernmark_plugin_api::{DeviceInfo, Event, Level, Row};

use crate::error::{Error, Exit, Result};
use crate::journal::{JournalIndex, Moment, ProblemRecords, RankingRecord, ResultRecord};
use crate::plugins::reporters::Reporters;
use crate::plugins::{Chain, Note};
use crate::ranking;

/// Replays every pass, finishes the reports, and returns the run's exit status.
pub fn whole_run(mut reporters: Reporters, journal: &JournalIndex) -> Result<Exit> {
    let mut exit = Exit::from_code(journal.exit.unwrap_or(0));
    for pass in &journal.passes {
        let mut run = pass.run.clone();
        run.values.set("replayed", true);
        reporters.send(Event::PreBenchmarkRun(&run));
        notes(&mut reporters, &pass.notes, Moment::BeforeProblems);
        for records in journal.in_order(pass) {
            exit.raise(problem(&mut reporters, journal, records)?);
        }
        reporters.send(Event::PostBenchmarkRun);
        notes(&mut reporters, &pass.notes, Moment::BeforeFinalize);
    }
    if journal.exit.is_none() {
        let warning = "this run didn't get to its end; `kernmark run ... --resume` goes on";
        reporters.note(&Note::Log(Level::Terse, warning.into()));
    }
    Ok(exit.max(reporters.finalize()))
}

/// Says why a stored problem can't become part of a run under this chain's policy, if it can't.
pub fn breach_of_policy(
    chain: &Chain,
    device: &DeviceInfo,
    journal: &JournalIndex,
    records: &ProblemRecords,
) -> Result<Option<Error>> {
    if !chain.has_policy() {
        return Ok(None);
    }
    let problem = journal.problem(records)?;
    let rows = final_rows(journal, records)?;
    let breach = rows.iter().find_map(|row| chain.check_stored_row(&problem, device, row).err());
    let path = journal.path.display();
    Ok(breach.map(|error| Error::input(format_args!("{path}: {} is left out: {error}; run it again", problem.key))))
}

/// Replays a whole problem, and returns the exit status that its rows lead to.
pub fn problem(reporters: &mut Reporters, journal: &JournalIndex, records: &ProblemRecords) -> Result<Exit> {
    let (problem, excluded) = journal.problem_and_exclusions(records)?;
    let (results, stored_ranking) = journal.results(records)?;
    reporters.begin_problem(&problem, records.solution_count.max(results.len() as u64), &excluded);
    notes(reporters, &records.notes, Moment::BeforeSolutions);
    for record in &results {
        result(reporters, record);
    }
    let (rows, ranking_notes) = rank(results, stored_ranking);
    for note in &ranking_notes {
        if records.notes.iter().all(|(_, recorded)| recorded != note) {
            reporters.note(note);
        }
    }
    notes(reporters, &records.notes, Moment::BeforeRanking);
    reporters.end_problem(&problem, &rows, records.is_ranked());
    Ok(ranking::exit(&rows))
}

/// Gives the reporters the events that they got when a solution was measured.
pub fn result(reporters: &mut Reporters, result: &ResultRecord) {
    reporters.send(Event::PreSolution(&result.row.solution));
    reporters.batches(&result.batches);
    reporters.end_solution(&result.row, &result.notes);
}

/// Gives the reporters the notes of one moment.
fn notes(reporters: &mut Reporters, notes: &[(Moment, Note)], now: Moment) {
    for (moment, note) in notes {
        if *moment == now {
            reporters.note(note);
        }
    }
}

/// Reads a problem's ranked rows, with the winner first.
pub fn final_rows(journal: &JournalIndex, records: &ProblemRecords) -> Result<Vec<Row>> {
    let (results, stored_ranking) = journal.results(records)?;
    let (rows, _notes) = rank(results, stored_ranking);
    Ok(rows)
}

/// Returns the ranked rows, with the notes of the race or a warning that the problem is unfinished.
pub fn rank(results: Vec<ResultRecord>, stored: Option<RankingRecord>) -> (Vec<Row>, Vec<Note>) {
    let mut rows: Vec<_> = results.into_iter().map(|result| result.row).collect();
    let notes = match stored {
        Some(stored) => {
            ranking::apply(&mut rows, stored.raced);
            stored.notes
        }
        None => vec![ranking::settle_unfinished(&mut rows)],
    };
    ranking::order(&mut rows);
    (rows, notes)
}
