//! Copies problems from one journal to another.

use serde::Serialize;

use super::{Journal, JournalIndex, Moment, ProblemRecords, RankingRecord, Record};
use crate::error::Result;

impl Journal {
    /// Writes a problem as a resumed run would: without the results and the ranking that this journal already had.
    pub fn copy(&mut self, from: &JournalIndex, records: &ProblemRecords, pass: u64) -> Result<()> {
        let (problem, excluded) = from.problem_and_exclusions(records)?;
        let (results, ranking) = from.results(records)?;
        let mut known_ranking = self.earlier_ranking(&problem.key, pass)?;
        self.write(&Record::Problem { problem: problem.into(), solution_count: records.solution_count, excluded })?;
        self.copy_notes(records, Moment::BeforeSolutions)?;
        for result in results {
            if !is_same(self.earlier.result(&result.fingerprint)?, &result)? {
                // A new result makes the earlier ranking obsolete.
                known_ranking = None;
                self.write(&Record::Result(result.into()))?;
            }
        }
        if let Some(ranking) = ranking
            && !is_same(known_ranking, &ranking)?
        {
            self.write(&Record::Ranking(ranking))?;
        }
        self.copy_notes(records, Moment::BeforeRanking)
    }

    /// Reads the ranking that this journal had for a problem, unless newer results followed it.
    fn earlier_ranking(&self, key: &str, pass: u64) -> Result<Option<RankingRecord>> {
        match self.earlier.passes.get(pass as usize).and_then(|pass| pass.problems.get(key)) {
            Some(records) if records.is_ranked() => self.earlier.ranking(records),
            _ => Ok(None),
        }
    }

    fn copy_notes(&mut self, records: &ProblemRecords, moment: Moment) -> Result<()> {
        for (noted_at, note) in &records.notes {
            if *noted_at == moment {
                self.write(&Record::Note { note: note.clone(), moment })?;
            }
        }
        Ok(())
    }
}

fn is_same<T: Serialize>(known: Option<T>, new: &T) -> Result<bool> {
    let Some(known) = known else { return Ok(false) };
    Ok(serde_json::to_vec(&known)? == serde_json::to_vec(new)?)
}
