//! A search for the fastest variant of some kernels. It knows no device, compiler or file: the caller asks it for
//! variants, tries them, and tells it their times.
//!
//! [`ModelSearch`] is the strategy. It describes variants by `features.rs`, predicts their `targets.rs` with
//! `gaussian_process.rs`, and chooses among `candidates.rs`.

mod candidates;
mod features;
mod gaussian_process;
mod model_search;
mod space;
mod targets;
#[cfg(test)]
mod tests;

pub use candidates::MAX_MISSES;
pub use model_search::{MAX_EARLIER_PROBLEMS, ModelSearch};
pub use space::{List, Point, Space, Tunable, Variant};

/// A variant and its time, in any unit. A variant that has failed has no time.
pub type Measurement = (Point, Option<f64>);

/// What is known of another problem.
pub struct EarlierProblem {
    /// How far it is from the problem that is searched. A size that is twice as large adds about 1.
    pub distance: f64,
    pub results: Vec<Measurement>,
}

/// A search that knows earlier problems tries this many variants, and waits for their results.
const FIRST_TRIALS: usize = 4;

/// An ask-and-tell search. The same calls in the same order give the same variants.
pub trait Search {
    /// Gives a variant that hasn't been given before, or `None` if it finds none. The earlier ones may be pending.
    fn ask(&mut self, space: &dyn Space) -> Option<Point>;

    /// Takes the time of a pending variant, or `None` if that variant has failed.
    fn tell(&mut self, point: &Point, time: Option<f64>);

    /// Has [`Self::ask`] give this variant before any of its own choice, unless it doesn't fit or has been given.
    fn enqueue(&mut self, point: Point);
}

/// How many variants should be pending, so that the compilers have work, once `told` results are known.
///
/// A pending variant was chosen without the latest results. That matters less as more results are known.
pub fn max_pending(told: usize, compilers: usize, earlier_problems: usize) -> usize {
    let usual = (8 + told / 16).clamp(compilers.min(16), 32);
    if earlier_problems == 0 {
        usual
    } else if told < FIRST_TRIALS {
        // These show which problem this one is like. They are mostly earlier winners, and so are compiled already.
        FIRST_TRIALS - told
    } else {
        usual.min(told.max(8))
    }
}
