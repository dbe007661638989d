//! Finds out how finely a reference tells its input scores apart on a further draw.
//!
//! A reference may rank a function of the scores, such as a softmax or a sigmoid. On extreme inputs that function
//! underflows or saturates, and scores that are far apart then tie.

use kernmark_plugin_api::{Device, Operand, Result};

use crate::alignment::{NoisyChoices, row_of};
use crate::download::Download;
use crate::ties::NOISE_MARGIN;

/// On the ordinary inputs, so many rows show whether the reference ranks the scores.
const SAMPLED_ROWS: usize = 64;

/// The scores that a reference chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preference {
    Largest,
    Smallest,
}

/// The reference's indices on one draw, and the scores that they point into.
pub struct Ranking<'a> {
    pub device: &'a Device,
    pub scores: &'a Operand,
    pub indices: Download,
    pub row_length: usize,
    pub any_order: bool,
}

impl Ranking<'_> {
    /// `None` if the reference chooses in another way, as under a mask.
    pub fn preference(&self) -> Result<Option<Preference>> {
        let mut possible = vec![Preference::Largest, Preference::Smallest];
        for row in 0..self.row_count().min(SAMPLED_ROWS) {
            let scores = self.scores_of(row)?;
            possible.retain(|&preference| self.follows(preference, row, &scores));
        }
        Ok(possible.first().copied())
    }

    /// The difference up to which two scores may tie in any row.
    ///
    /// One row's noise isn't enough to show it: among scores that have all underflowed, a noisy run may happen to
    /// choose the reference's index.
    pub fn resolution(&self, preference: Option<Preference>, noise: &[NoisyChoices]) -> Result<f64> {
        let mut furthest = 0.0;
        for row in 0..self.row_count() {
            let scores = self.scores_of(row)?;
            if preference.is_some_and(|preference| !self.follows(preference, row, &scores)) {
                return Ok(f64::INFINITY);
            }
            let own = self.chosen(row, &scores, None);
            for choices in noise {
                let noisy = self.chosen(row, &scores, Some(choices));
                furthest = own.iter().zip(noisy).map(|(own, noisy)| (own - noisy).abs()).fold(furthest, f64::max);
            }
        }
        Ok(NOISE_MARGIN * furthest)
    }

    fn row_count(&self) -> usize {
        self.indices.offsets.len() / self.row_length
    }

    fn scores_of(&self, row: usize) -> Result<Vec<f64>> {
        Ok(Download::new(self.device, &row_of(self.scores, row as u64))?.numbers().collect())
    }

    /// The scores of a row's indices, or of those of a noisy run. An index that is out of range gives NaN.
    fn chosen(&self, row: usize, scores: &[f64], noisy: Option<&NoisyChoices>) -> Vec<f64> {
        let mut chosen = Vec::new();
        for position in row * self.row_length..(row + 1) * self.row_length {
            let index = noisy.and_then(|choices| choices.get(&position).copied());
            let index = index.unwrap_or_else(|| self.indices.number(position));
            chosen.push(scores.get(index as usize).copied().filter(|_| index >= 0.0).unwrap_or(f64::NAN));
        }
        if self.any_order {
            chosen.sort_by(f64::total_cmp);
        }
        chosen
    }

    /// Whether a row's indices are those of the preferred scores, best first unless the order is free.
    fn follows(&self, preference: Preference, row: usize, scores: &[f64]) -> bool {
        let mut best = scores.to_vec();
        let better_first = |a: &f64, b: &f64| match preference {
            Preference::Largest => b.total_cmp(a),
            Preference::Smallest => a.total_cmp(b),
        };
        if self.row_length < best.len() {
            best.select_nth_unstable_by(self.row_length, better_first);
            best.truncate(self.row_length);
        }
        if self.any_order {
            best.sort_by(f64::total_cmp);
        } else {
            best.sort_by(better_first);
        }
        best == self.chosen(row, scores, None)
    }
}
