//! Bayesian optimisation, mixed with local moves.
//!
//! The search starts with the winners of earlier problems, or else with variants that are far apart. From then on it
//! takes the candidate with the highest expected improvement.

use std::collections::VecDeque;

use fastrand::Rng;
use foldhash::HashSet;

use crate::candidates::Candidates;
use crate::features::Features;
use crate::gaussian_process::GaussianProcess;
use crate::targets::{self, Observation};
use crate::{EarlierProblem, Measurement, Point, Search, Space};

/// The number of earlier problems that count, and of their distinct winners that are tried first.
pub const MAX_EARLIER_PROBLEMS: usize = 5;
const EARLIER_WINNERS: usize = 3;
/// The model gets this many results each of this many of those problems.
const RESULTS_PER_PROBLEM: usize = 24;
const MODELLED_PROBLEMS: usize = 3;
/// It forgets them after this many of the problem's own. By then they mislead more than they help.
const FORGET_EARLIER_AFTER: usize = 32;

/// The number of variants that are tried before the model is asked, unless it knows of earlier problems.
const FIRST_VARIANTS: usize = 8;
/// Each of them is the most uncertain of about this share of the candidates. The most uncertain of all would always
/// be a corner of the space.
const FIRST_SAMPLE_SHARE: f32 = 0.07;

/// Sizes that are powers of two tend to be faster. Each other value takes this much from the uncertainty of a first
/// variant, and multiplies an expected improvement by this factor. The factor fades as results come in.
const IRREGULAR_PENALTY: f32 = 0.3;
const IRREGULAR_FACTOR: f32 = 0.4;

/// The model is too sure of itself, since its weights are fitted to few results. This widens its predictions.
const EXPLORATION: f32 = 1.4;
/// Only what a target falls by beyond this counts as an improvement. The search then doesn't linger on a plateau.
/// While the model knows earlier problems, the search starts near the best, and any improvement counts.
const MIN_IMPROVEMENT: f32 = 0.2;
/// An expected improvement is multiplied by this power of the chance that the variant works.
const FAILURE_AVERSION: i32 = 4;
/// The number of fastest variants whose neighbours are candidates.
const LEADERS: usize = 5;
/// How often the best candidate's neighbours are judged as well, before a choice is made.
const CLIMBING_STEPS: usize = 2;
/// After this many results, one choice in this many is a local move.
const LOCAL_MOVES_AFTER: usize = 24;
const LOCAL_MOVE_ONE_IN: usize = 4;

/// A fit costs the cube of the number of observations, so the model keeps only this many.
const MAX_OBSERVATIONS: usize = 200;

pub struct ModelSearch {
    model: GaussianProcess,
    /// One for each of the model's inputs.
    observations: Vec<Observation>,
    candidates: Candidates,
    random: Rng,
    enqueued: VecDeque<Point>,
    earlier_winners: Vec<Point>,
    given: HashSet<Point>,
    /// For each kernel, whether it has yet to be given a turn.
    is_untried: Vec<bool>,
    /// The number of results until the model is fitted again.
    results_until_fit: usize,
    told: usize,
}

impl ModelSearch {
    /// The nearest of the `earlier` problems comes first.
    pub fn new(space: &dyn Space, seed: u64, earlier: &[EarlierProblem]) -> Self {
        let timed = earlier.iter().filter_map(|it| Some((it.distance as f32, from_fast_to_slow(&it.results)?)));
        let (distances, earlier): (Vec<_>, Vec<_>) = timed.take(MAX_EARLIER_PROBLEMS).unzip();
        let modelled = &earlier[..earlier.len().min(MODELLED_PROBLEMS)];
        let features = Features::new(&space.kernels(), &distances[..modelled.len()]);
        let mut random = Rng::with_seed(seed);
        let mut search = Self {
            model: GaussianProcess::new(features.first_weights()),
            observations: Vec::new(),
            is_untried: vec![true; features.kernel_count()],
            candidates: Candidates::new(features, random.u64(..)),
            random,
            enqueued: VecDeque::new(),
            earlier_winners: distinct_winners(space, &earlier),
            given: HashSet::default(),
            results_until_fit: 0,
            told: 0,
        };
        for (index, results) in modelled.iter().enumerate() {
            for (point, time) in sample(results) {
                search.observe(Observation { point: point.clone(), problem: index + 1, time: Some(*time) });
            }
        }
        search
    }

    fn observe(&mut self, observation: Observation) {
        self.model.add(self.candidates.features.input(&observation.point, observation.problem));
        self.observations.push(observation);
    }

    fn choose(&mut self, space: &dyn Space) -> Option<Point> {
        if let Some(winner) = self.earlier_winners.iter().find(|winner| !self.given.contains(winner)) {
            return Some(winner.clone());
        }
        loop {
            let has_results = self.observations.iter().any(|observation| observation.time.is_some());
            let is_starting = !has_results || self.observations.len() < FIRST_VARIANTS;
            let chosen = if is_starting { self.choose_far_apart(space) } else { self.choose_by_model(space) };
            if chosen.is_some() || !self.candidates.add_random(space) {
                return chosen;
            }
        }
    }

    fn choose_far_apart(&mut self, space: &dyn Space) -> Option<Point> {
        for candidate in &mut self.candidates.list {
            let penalty = IRREGULAR_PENALTY * candidate.irregular_values as f32;
            let is_sampled = self.random.f32() < FIRST_SAMPLE_SHARE;
            let variance = self.model.relative_variance(&mut candidate.query);
            // The others are left for when no sampled one fits.
            candidate.score = variance - penalty - if is_sampled { 0.0 } else { 100.0 };
        }
        self.best_of_untried_kernel(space).or_else(|| self.candidates.best(space))
    }

    /// The model can say nothing about a kernel without a result, so each kernel gets one early.
    fn best_of_untried_kernel(&mut self, space: &dyn Space) -> Option<Point> {
        self.candidates.best_by(space, |candidate| self.is_untried[candidate.point.kernel].then_some(candidate.score))
    }

    fn choose_by_model(&mut self, space: &dyn Space) -> Option<Point> {
        if self.results_until_fit == 0 {
            self.fit();
            self.candidates.renew(space);
        }
        let targets = targets::of(&self.observations);
        let leaders = self.leaders();
        for leader in &leaders {
            self.candidates.add_neighbours(space, leader);
        }
        self.score(&targets, 0);
        if let Some(point) = self.best_of_untried_kernel(space).or_else(|| self.local_move(space, &leaders)) {
            return Some(point);
        }
        for _ in 0..CLIMBING_STEPS {
            let best = self.candidates.best(space)?;
            let scored = self.candidates.list.len();
            if !self.candidates.add_neighbours(space, &best) {
                break;
            }
            self.score(&targets, scored);
        }
        self.candidates.best(space)
    }

    /// Takes the most uncertain step from a fast variant, whatever time the model predicts for it. This finds the top of
    /// a peak of which the model has a wrong idea.
    fn local_move(&mut self, space: &dyn Space, leaders: &[Point]) -> Option<Point> {
        if self.told < LOCAL_MOVES_AFTER || !self.given.len().is_multiple_of(LOCAL_MOVE_ONE_IN) {
            return None;
        }
        leaders.iter().find_map(|leader| {
            let steps = self.candidates.features.steps(leader);
            self.candidates.best_by(space, |it| steps.contains(&it.point).then_some(it.local_score))
        })
    }

    /// Lists the indices of this problem's observations that have a time, from fast to slow.
    fn ranking(&self) -> Vec<usize> {
        let time = |index: usize| self.observations[index].time.unwrap_or(f64::INFINITY);
        let own = (0..self.observations.len()).filter(|&index| self.observations[index].problem == 0);
        let mut indices: Vec<_> = own.filter(|&index| time(index).is_finite()).collect();
        indices.sort_by(|&a, &b| time(a).total_cmp(&time(b)));
        indices
    }

    fn leaders(&self) -> Vec<Point> {
        let fastest = self.ranking().into_iter().take(LEADERS).map(|index| &self.observations[index].point);
        fastest.chain(&self.earlier_winners).take(LEADERS).cloned().collect()
    }

    /// Gives each candidate from `first` on its expected improvement as its score.
    fn score(&mut self, targets: &[Option<f32>], first: usize) {
        let posterior = self.model.posterior(targets);
        let (failure_share, failure_targets) = targets::of_failures(&self.observations);
        let failures = (failure_share > 0.0).then(|| self.model.posterior(&failure_targets));
        // Pending variants count too. Otherwise all choices until their results come would be alike.
        let own = (0..targets.len()).filter(|&index| self.observations[index].problem == 0);
        let best = own.map(|index| self.model.believed_target(&posterior, index)).fold(0.0, f32::min);
        let earlier_results = self.observations.iter().filter(|observation| observation.problem > 0).count();
        let goal = if earlier_results == 0 { best - MIN_IMPROVEMENT } else { best };
        let irregular_factor = IRREGULAR_FACTOR.powf((20.0 / (self.told + earlier_results + 10) as f32).powi(2));
        for candidate in &mut self.candidates.list[first..] {
            let (mean, deviation) = self.model.predict(&posterior, &mut candidate.query);
            candidate.local_score = deviation;
            let improvement = expected_improvement(goal - mean, EXPLORATION * deviation);
            candidate.score = improvement * irregular_factor.powi(candidate.irregular_values as i32);
            if let Some(failures) = &failures {
                let chance_of_failure = failure_share + self.model.predict(failures, &mut candidate.query).0;
                let factor = (1.0 - chance_of_failure).clamp(0.01, 1.0).powi(FAILURE_AVERSION);
                candidate.score *= factor;
                candidate.local_score *= factor;
            }
        }
    }

    fn fit(&mut self) {
        self.forget();
        let features = &self.candidates.features;
        let inputs: Vec<_> = self.observations.iter().map(|it| features.input(&it.point, it.problem)).collect();
        let targets = targets::of(&self.observations);
        self.model.fit(&inputs, &targets);
        // Each result changes the weights less as there are more. Earlier problems' results count for a fifth.
        let known = targets.iter().flatten().count();
        self.results_until_fit = 1 + self.told.clamp(known / 5, known) / 4;
    }

    /// Drops the oldest observations, except for the fastest and the pending ones.
    fn forget(&mut self) {
        if self.told >= FORGET_EARLIER_AFTER {
            self.observations.retain(|observation| observation.problem == 0);
        }
        let mut excess = self.observations.len().saturating_sub(MAX_OBSERVATIONS);
        let fastest: HashSet<_> = self.ranking().into_iter().take(MAX_OBSERVATIONS / 2).collect();
        for (index, observation) in std::mem::take(&mut self.observations).into_iter().enumerate() {
            if excess > 0 && observation.time.is_some() && !fastest.contains(&index) {
                excess -= 1;
            } else {
                self.observations.push(observation);
            }
        }
    }
}

impl Search for ModelSearch {
    fn ask(&mut self, space: &dyn Space) -> Option<Point> {
        // The choice is made in any case. A search that is given its own earlier choices then goes on as it would have.
        let chosen = self.choose(space);
        let mut enqueued = std::iter::from_fn(|| self.enqueued.pop_front());
        let point = enqueued.find(|point| !self.given.contains(point) && space.fits(point)).or(chosen)?;
        self.given.insert(point.clone());
        self.is_untried[point.kernel] = false;
        self.candidates.take(&point);
        self.observe(Observation { point: point.clone(), problem: 0, time: None });
        Some(point)
    }

    fn tell(&mut self, point: &Point, time: Option<f64>) {
        if let Some(pending) = self.observations.iter_mut().find(|it| it.time.is_none() && it.point == *point) {
            pending.time = Some(time_or_infinity(time));
            self.told += 1;
            self.results_until_fit = self.results_until_fit.saturating_sub(1);
        }
    }

    fn enqueue(&mut self, point: Point) {
        self.enqueued.push_back(point);
    }
}

/// Times are divided by each other, so none may be 0.
fn time_or_infinity(time: Option<f64>) -> f64 {
    time.filter(|time| !time.is_nan()).map_or(f64::INFINITY, |time| time.max(1e-12))
}

/// Returns `None` if no variant has a time.
fn from_fast_to_slow(results: &[Measurement]) -> Option<Vec<(&Point, f64)>> {
    let mut sorted: Vec<_> = results.iter().map(|(point, time)| (point, time_or_infinity(*time))).collect();
    sorted.sort_by(|a, b| a.1.total_cmp(&b.1));
    sorted.first()?.1.is_finite().then_some(sorted)
}

fn distinct_winners(space: &dyn Space, earlier: &[Vec<(&Point, f64)>]) -> Vec<Point> {
    let mut seen = HashSet::default();
    let winners = earlier.iter().filter_map(|results| allowed_winner(space, results));
    winners.filter(|winner| seen.insert(winner.clone())).take(EARLIER_WINNERS).collect()
}

/// Gives the fastest of an earlier problem's variants that can be tried on this problem.
fn allowed_winner(space: &dyn Space, sorted: &[(&Point, f64)]) -> Option<Point> {
    let timed = sorted.iter().filter(|(_, time)| time.is_finite());
    let is_allowed = |point: &&Point| space.nearest(point).as_ref() == Some(&point.variant) && space.fits(point);
    timed.map(|&(point, _)| point).find(is_allowed).cloned()
}

/// Takes the fastest results, and as many that are spread evenly over the others.
fn sample<'a>(sorted: &'a [(&'a Point, f64)]) -> impl Iterator<Item = (&'a Point, &'a f64)> {
    let half = RESULTS_PER_PROBLEM / 2;
    let (fastest, others) = sorted.split_at(half.min(sorted.len()));
    let spread = others.iter().step_by(others.len().div_ceil(half).max(1));
    fastest.iter().chain(spread).map(|(point, time)| (*point, time))
}

/// The mean of max(0, x), for a normally distributed x.
fn expected_improvement(mean: f32, deviation: f32) -> f32 {
    let z = mean / deviation;
    let density = 0.398_942_3 * (-0.5 * z * z).exp();
    if z < -1.5 {
        // The two terms below would cancel. This continued fraction for their sum is good in the tail.
        return deviation * density / (z * z + 3.0 - 6.0 / (z * z + 4.2));
    }
    let probability = 1.0 / (1.0 + (-1.5976 * z * (1.0 + 0.04417 * z * z)).exp());
    deviation * (z * probability + density)
}
