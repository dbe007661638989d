//! The stages of one race, from the cutoff to the winner.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use kernmark_plugin_api::Row;

use super::resampling::{self, Dropped};
use super::sampling::{self, RaceResult, RaceRules};
use super::{Abort, Race};
use crate::compile::Target;
use crate::engine::rates::MIN_TIME_US;
use crate::ranking;
use crate::statistics::{median, worst_outlier};
use crate::worker::screening::CUTOFF;

/// Takes the place of [`CUTOFF`]. A CPU is shared with other programs, which can slow several samples in a row.
const CUTOFF_ON_CPU: f64 = 4.0;
/// A dropped solution races after all if one of its samples is below this many times the leader's time.
const OVERLOOKED: f64 = 1.05;

impl Race<'_, '_> {
    pub(super) fn run_race(&mut self) -> Result<(), Abort> {
        let timed = ranking::contenders(&self.run.rows);
        let Some(&fastest) = timed.first() else { return Ok(()) };
        let rules = self.rules();
        let mut random = fastrand::Rng::with_seed(self.engine.random.u64(..));
        let baseline = timed.iter().copied().find(|&index| self.run.rows[index].solution.baseline);

        // Only the solutions that are close to the fastest one race.
        let (close, dropped) = self.apply_cutoff(&timed, fastest);
        let contenders = self.preselect(close, baseline, &mut random)?;
        let result = sampling::race(contenders.len(), rules, &mut random, |order| self.sample(&contenders, order))?;

        // The samples that have chosen the leader favour it. So it is measured again, beside the baseline.
        let leader = contenders[result.leader];
        let measured: Vec<_> = [leader].into_iter().chain(baseline.filter(|&index| index != leader)).collect();
        let fresh = sampling::measure(measured.len(), rules, &mut random, |order| self.sample(&measured, order))?;
        let has_outliers = self.has_outliers(result.samples.iter().chain(&fresh));
        for (&index, samples) in measured.iter().zip(&fresh) {
            self.run.rates.set_time(&mut self.run.rows[index], samples, samples);
        }
        let leader_us = self.run.rows[leader].time_us.into_option().ok_or(Abort::Restart)?;
        self.time_other_contenders(&contenders, &measured, &result, leader_us);

        // One bad sample may have put a solution beyond the cutoff.
        self.resample(&dropped, leader_us, has_outliers, &mut random)?;
        self.restart_if_overlooked(&dropped, leader_us)?;

        let tied = result.tied.iter().map(|&position| contenders[position]).collect();
        mark_winner(&mut self.run.rows, &measured, tied, || rules.is_slower(&fresh[1], &fresh[0]));
        Ok(())
    }

    /// No samples have had a part in choosing these two rows, so one measurement both times and ranks them.
    pub(super) fn measure_beside_baseline(&mut self, index: usize) -> Result<(), Abort> {
        let rows = &self.run.rows;
        if rows[index].time_us.is_none() {
            return Ok(());
        }
        let baseline = rows.iter().position(|row| row.solution.baseline && row.time_us.is_some());
        let measured: Vec<_> = [index].into_iter().chain(baseline).collect();
        let rules = self.rules();
        let mut random = fastrand::Rng::with_seed(self.engine.random.u64(..));
        let sample = |order: &[usize]| self.sample(&measured, order);
        let fresh = sampling::measure_briefly(measured.len(), rules, &mut random, sample)?;
        for (&index, samples) in measured.iter().zip(&fresh) {
            self.run.rates.set_time(&mut self.run.rows[index], samples, samples);
        }
        let rows = &mut self.run.rows;
        if rows[index].time_us.is_some() {
            mark_winner(rows, &measured, baseline.into_iter().collect(), || rules.is_slower(&fresh[1], &fresh[0]));
            rows[index].tied = rows[index].tied && !rules.is_slower(&fresh[0], &fresh[1]);
        }
        Ok(())
    }

    pub(super) fn rules(&self) -> RaceRules {
        let options = &self.run.context.options;
        let resolution_us = self.engine.run.values.float("resolution_us").unwrap_or(0.0);
        let work = ranking::fastest(&self.run.rows).map_or(1.0, |index| self.run.rows[index].solution.work());
        RaceRules {
            resolution_us: resolution_us / f64::from(options.measure.enqueues),
            work,
            ..RaceRules::new(options.race)
        }
    }

    fn time_us(&self, index: usize) -> f64 {
        self.run.rows[index].time_us.expect("only a row with a time is a contender")
    }

    /// Splits the timed rows into those that race and those that are dropped.
    fn apply_cutoff(&self, timed: &[usize], fastest: usize) -> (Vec<usize>, Vec<usize>) {
        let factor = if matches!(self.run.context.target, Target::Cpu { .. }) { CUTOFF_ON_CPU } else { CUTOFF };
        let cutoff_us = factor * self.time_us(fastest);
        timed.iter().partition(|&&index| self.time_us(index) <= cutoff_us || self.raced.contains(&index))
    }

    /// Narrows the close solutions down to as many as one race can hold. The baseline stays if it is among them.
    fn preselect(
        &mut self,
        close: Vec<usize>,
        baseline: Option<usize>,
        random: &mut fastrand::Rng,
    ) -> Result<Vec<usize>, Abort> {
        let (mut contenders, others): (Vec<_>, Vec<_>) = close.into_iter().partition(|&index| Some(index) == baseline);
        contenders.extend(sampling::preselect(others, random, |group, order| self.sample(group, order))?);
        self.raced.extend(contenders.iter().chain(&baseline));
        Ok(contenders)
    }

    fn has_outliers<'s>(&'s self, new_samples: impl Iterator<Item = &'s Vec<f64>>) -> bool {
        let first_samples = self.run.rows.iter().map(|row| row.samples_us.as_slice());
        first_samples.chain(new_samples.map(Vec::as_slice)).any(|samples| worst_outlier(samples).is_some())
    }

    /// The device may have drifted since the race, but each contender's ratio to the leader within a round still holds.
    fn time_other_contenders(&mut self, contenders: &[usize], measured: &[usize], result: &RaceResult, leader_us: f64) {
        let leaders_samples = &result.samples[result.leader];
        for (&index, samples) in contenders.iter().zip(&result.samples) {
            if !measured.contains(&index) {
                let ratios = samples.iter().zip(leaders_samples).map(|(own, leaders)| own / leaders);
                let corrected: Vec<_> = ratios.map(|ratio| ratio * leader_us).collect();
                self.run.rates.set_time(&mut self.run.rows[index], samples, &corrected);
            }
        }
    }

    /// Replaces the first samples of some of the dropped solutions.
    fn resample(
        &mut self,
        dropped: &[usize],
        leader_us: f64,
        has_outliers: bool,
        random: &mut fastrand::Rng,
    ) -> Result<(), Abort> {
        let mut barely_sampled = Vec::new();
        for &index in dropped {
            let row = &self.run.rows[index];
            if row.samples_us.len() <= 2
                && let Some(time_us) = row.time_us.into_option()
            {
                barely_sampled.push(Dropped { index, family: &row.solution.family, time_us });
            }
        }
        let chosen = resampling::choose(&barely_sampled, leader_us, has_outliers, self.rules());
        self.resampled.extend(&chosen);
        let all_samples = sampling::few_rounds(chosen.len(), random, |order| self.sample(&chosen, order))?;
        for (&index, samples) in chosen.iter().zip(&all_samples) {
            self.run.rates.set_time(&mut self.run.rows[index], samples, samples);
        }
        Ok(())
    }

    fn restart_if_overlooked(&mut self, dropped: &[usize], leader_us: f64) -> Result<(), Abort> {
        let mut has_overlooked = false;
        for &index in dropped {
            if self.run.rows[index].samples_us.iter().any(|&sample| sample < OVERLOOKED * leader_us) {
                self.raced.insert(index);
                has_overlooked = true;
            }
        }
        if has_overlooked { Err(Abort::Restart) } else { Ok(()) }
    }

    /// Has the worker take a sample for each entry of `order`. The entries are positions in `group`, a list of rows.
    pub(super) fn sample(&mut self, group: &[usize], order: &[usize]) -> Result<Vec<f64>, Abort> {
        self.engine.check_cancellation()?;
        // The worker gets only the solutions that `order` names.
        let mut rows = IndexSet::new();
        let order: Vec<_> = order.iter().map(|&position| rows.insert_full(group[position]).0).collect();
        let candidates = rows.iter().map(|&index| self.run.candidate(index)).collect();
        let reports = self.engine.worker.time(candidates, order.clone())?;

        for (&index, report) in rows.iter().zip(&reports) {
            if !report.can_win() {
                self.raced.insert(index);
            }
            // A row that passes the preselection and is then left out stays as it was.
            if self.raced.contains(&index) || self.resampled.contains(&index) {
                self.engine.update_row(&self.run.problem.key, &mut self.run.rows[index], report);
            }
        }
        if reports.iter().any(|report| !report.can_win()) {
            return Err(Abort::Restart);
        }

        // A validator may have raised each batch to several samples. Those count as one.
        let rounds = order.len() / reports.len();
        let mut next_round = vec![0; reports.len()];
        let mut times_us = Vec::new();
        for candidate in order {
            let samples = &reports[candidate].samples_us;
            let round = next_round[candidate];
            next_round[candidate] += 1;
            let of_round = &samples[samples.len() * round / rounds..samples.len() * (round + 1) / rounds];
            times_us.push(median(of_round).max(MIN_TIME_US));
        }
        Ok(times_us)
    }
}

/// `measured` is the leader, followed by the baseline if that is another solution. Both have their fresh times.
fn mark_winner(rows: &mut [Row], measured: &[usize], mut tied: BTreeSet<usize>, is_baseline_slower: impl Fn() -> bool) {
    let mut winner = measured[0];
    tied.retain(|&index| rows[index].time_us.is_some());
    if let [leader, baseline] = *measured {
        let was_tied = tied.remove(&baseline);
        // On a noisy device, the fresh samples can contradict the race.
        let is_no_slower = rows[baseline].time_us.is_some() && rows[baseline].time_us <= rows[leader].time_us;
        // A gain that can't be told from noise is no reason to leave the library's default.
        if is_no_slower || (was_tied && !is_baseline_slower()) {
            tied.insert(leader);
            winner = baseline;
        }
    }
    rows[winner].winner = true;
    for index in tied {
        rows[index].tied = true;
    }
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_api::{Solution, Status};

    use super::*;

    /// Gives `winner` and `tied` of the leader and of a baseline that has dropped out of the race.
    fn marks(leader_us: f64, baseline_us: Option<f64>) -> [[bool; 2]; 2] {
        let row =
            |time_us: Option<f64>| Row { time_us: time_us.into(), ..Row::new(Solution::default(), Status::Passed, "") };
        let mut rows = [row(Some(leader_us)), row(baseline_us)];
        mark_winner(&mut rows, &[0, 1], BTreeSet::new(), || false);
        rows.map(|row| [row.winner, row.tied])
    }

    #[test]
    fn a_leader_whose_fresh_time_is_longer_than_the_baselines_does_not_win() {
        assert_eq!(marks(1026.0, Some(769.6)), [[false, true], [true, false]]);
        assert_eq!(marks(700.0, Some(769.6)), [[true, false], [false, false]]);
        assert_eq!(marks(1026.0, None), [[true, false], [false, false]]);
    }
}
