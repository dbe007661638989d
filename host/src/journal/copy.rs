//! Copies problems from one journal to another.

use serde::Serialize;

use super::{Journal, JournalIndex, Moment, ProblemRecords, Record};
use crate::error::Result;

fn is_same<T: Serialize>(known: Option<T>, other: &T) -> Result<bool> {
    Ok(known.is_some() && serde_json::to_vec(&known)? == serde_json::to_vec(other)?)
}

impl Journal {
    /// Writes a problem as a resumed run would: without the results and the ranking that this journal already had.
    pub fn copy(&mut self, from: &JournalIndex, records: &ProblemRecords, pass: u64) -> Result<()> {
        let (problem, (results, ranked)) = (from.problem(records)?, from.results(records)?);
        let known = self.earlier.passes.get(pass as usize).and_then(|pass| pass.problems.get(problem.key.as_str()));
        let mut known_ranking =
            known.filter(|known| known.is_ranked()).map(|known| self.earlier.ranking(known)).transpose()?.flatten();
        self.write(&Record::Problem { problem: problem.into(), solution_count: records.solution_count })?;
        self.copy_notes(records, Moment::BeforeSolutions)?;
        for result in results {
            if !is_same(self.earlier.result(&result.fingerprint)?, &result)? {
                known_ranking = None;
                self.write(&Record::Result(result.into()))?;
            }
        }
        if let Some(ranked) = ranked
            && !is_same(known_ranking, &ranked)?
        {
            self.write(&Record::Ranking(ranked))?;
        }
        self.copy_notes(records, Moment::BeforeRanking)
    }

    fn copy_notes(&mut self, records: &ProblemRecords, moment: Moment) -> Result<()> {
        let mut notes = records.notes.iter().filter(|(then, _)| *then == moment);
        notes.try_for_each(|(_, note)| self.write(&Record::Note { note: note.clone(), moment }))
    }
}
