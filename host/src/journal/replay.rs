//! What a journal holds of a problem, told to the reporters as they would have heard it.

use kernmark_plugin_api::{Event, Row};

use crate::error::{Exit, Result};
use crate::journal::{JournalIndex, Moment, ProblemRecords, ResultRecord};
use crate::plugins::Note;
use crate::plugins::reporters::Reporters;
use crate::ranking;

/// Returns the exit status of its rows.
pub fn problem(reporters: &mut Reporters, archive: &JournalIndex, records: &ProblemRecords) -> Result<Exit> {
    let problem = archive.problem(records)?;
    let (rows, last_notes) = final_rows(archive, records, |results| {
        reporters.begin_problem(&problem, records.solution_count.max(results.len() as u64));
        notes(reporters, &records.notes, Moment::BeforeSolutions);
        for record in results {
            result(reporters, record);
        }
    })?;
    let is_new = |last: &&Note| records.notes.iter().all(|(_, note)| note != *last);
    last_notes.iter().filter(is_new).for_each(|note| reporters.note(note));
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

pub fn notes(reporters: &mut Reporters, notes: &[(Moment, Note)], now: Moment) {
    notes.iter().filter(|(moment, _)| *moment == now).for_each(|(_, note)| reporters.note(note));
}

/// A problem's ranking, with the notes of its race or a warning that it is unfinished.
/// `first` gets to see the provisional results.
pub fn final_rows(
    archive: &JournalIndex,
    records: &ProblemRecords,
    first: impl FnOnce(&[ResultRecord]),
) -> Result<(Vec<Row>, Vec<Note>)> {
    let (results, ranked) = archive.results(records)?;
    first(&results);
    let mut rows: Vec<_> = results.into_iter().map(|result| result.row).collect();
    let notes = match ranked {
        Some(ranked) => {
            ranking::apply(&mut rows, ranked.raced);
            ranked.notes
        }
        None => vec![ranking::settle_unfinished(&mut rows)],
    };
    ranking::order(&mut rows);
    Ok((rows, notes))
}
