//! The variants of a problem's kernels, a chunk at a time: all of them, or those that a search picks within a budget.

mod local;

use std::rc::Rc;

use kernmark_plugin_api::{Solution, Values};
use local::LocalSearch;

use super::Budget;
use crate::error::{Result, bail_input};
use crate::kernel_file::{Kernel, Only, Pins, Planner, Recipe, Space, Unfit, Variant};

/// The most variants of one problem that are tried.
pub const MAX_VARIANTS: u64 = 1_000_000;
/// How many variants are compiled ahead of the worker. A search learns between chunks, so its chunks are smaller.
const FULL_CHUNK: usize = 256;
const SEARCH_CHUNK: usize = 16;
/// After this many draws in a row that were tried before or don't fit, a search enumerates the rest, or gives up.
const MAX_MISSES: u32 = 20_000;
/// With this many random draws for each variant of a small space, hardly any variant is missed.
const DRAWS_PER_VARIANT: u64 = 10;

/// One variant of one of a sweep's kernels.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Point {
    /// An index into the sweep's kernels.
    kernel: usize,
    variant: Variant,
}

pub struct PlannedVariant {
    pub point: Point,
    pub solution: Solution,
    /// How to build and launch the variant, or why it is skipped.
    pub recipe: Result<Recipe, String>,
}

struct KernelSpace {
    kernel: Rc<Kernel>,
    space: Space,
}

pub struct Sweep<'a> {
    planner: Planner<'a>,
    pins: &'a Pins,
    kernels: Vec<KernelSpace>,
    /// A skipped variant for each kernel that isn't for this device. They make the last chunk.
    other_devices: Vec<PlannedVariant>,
    /// How many variants have been enumerated in order.
    enumerated: u64,
    search: Option<LocalSearch>,
    has_given_up: bool,
}

impl<'a> Sweep<'a> {
    pub fn new(
        planner: Planner<'a>,
        kernels: Vec<Rc<Kernel>>,
        pins: &'a Pins,
        budget: Option<Budget>,
        seed: u64,
    ) -> Result<Self> {
        let mut sweep = Self {
            planner,
            pins,
            kernels: Vec::new(),
            other_devices: Vec::new(),
            enumerated: 0,
            search: None,
            has_given_up: false,
        };
        for kernel in kernels {
            sweep.add_kernel(kernel)?;
        }
        let total = sweep.total();
        match budget {
            Some(Budget::Count(count)) if total <= count => {}
            Some(budget) if total > 0 => sweep.search = Some(LocalSearch::new(budget, seed)),
            _ if total > MAX_VARIANTS => {
                let place = &sweep.kernels[0].kernel.place;
                bail_input!(
                    "{place}: there are {total} variants, and {MAX_VARIANTS} is the most; give --budget or --set"
                )
            }
            _ => {}
        }
        Ok(sweep)
    }

    fn add_kernel(&mut self, kernel: Rc<Kernel>) -> Result<()> {
        if self.planner.target_for(&kernel).is_err() {
            let skipped = self.plan(&kernel, Values::new(), Point::default())?;
            if self.pins.admits(&skipped.solution.name) {
                self.other_devices.push(skipped);
            }
            return Ok(());
        }
        let space = Space::new(&kernel, self.pins);
        if space.count() > 0 {
            self.kernels.push(KernelSpace { kernel, space });
        }
        Ok(())
    }

    /// Gives the next variants to compile and try. The chunk is empty at the end.
    pub fn next_chunk(&mut self) -> Result<Vec<PlannedVariant>> {
        let chunk = match self.search.take() {
            Some(mut search) => {
                let chunk = self.search_chunk(&mut search);
                self.search = Some(search);
                chunk?
            }
            None => self.full_chunk()?,
        };
        Ok(if chunk.is_empty() { std::mem::take(&mut self.other_devices) } else { chunk })
    }

    /// Gives the search a variant's time, if it has one, and what it has cost to try.
    pub fn learn(&mut self, point: Point, time_us: Option<f64>, cost_ms: f64) {
        if let Some(search) = &mut self.search {
            search.learn(point, time_us, cost_ms);
        }
    }

    /// Whether a budget of time is spent, so that the rest of a chunk must not be tried.
    pub fn is_out_of_time(&self) -> bool {
        self.search.as_ref().is_some_and(|search| matches!(search.budget, Budget::Time(_)) && search.is_spent())
    }

    /// Gives a warning if the search has ended with budget and variants left.
    pub fn warning(&self) -> Option<String> {
        self.has_given_up.then(|| {
            format!(
                "the search gave up after {MAX_MISSES} draws in a row that `when` or --only left out, and others of \
                 the {} variants may fit; narrow them with --set",
                self.total()
            )
        })
    }

    fn full_chunk(&mut self) -> Result<Vec<PlannedVariant>> {
        let mut chunk = Vec::new();
        while chunk.len() < FULL_CHUNK
            && let Some(point) = self.next_in_order()
        {
            chunk.extend(self.plan_point(point)?);
        }
        Ok(chunk)
    }

    /// Variants that don't fit cost no budget and get no row, unless nothing else is found.
    fn search_chunk(&mut self, search: &mut LocalSearch) -> Result<Vec<PlannedVariant>> {
        let mut chunk = Vec::new();
        let mut misses = 0;
        let mut last_unfit = None;
        while chunk.len() < SEARCH_CHUNK
            && !search.is_spent()
            && let Some(point) = self.propose(search, misses)
        {
            misses += 1;
            if search.taken.contains(&point) {
                continue;
            }
            let Some(planned) = self.plan_point(point)? else { continue };
            if planned.recipe.is_err() {
                last_unfit = Some(planned);
                continue;
            }
            search.taken.insert(planned.point.clone());
            misses = 0;
            chunk.push(planned);
        }
        if search.taken.is_empty() {
            search.budget = Budget::Count(0);
            chunk.extend(last_unfit);
        }
        Ok(chunk)
    }

    /// Asks the search until it has missed too often. Then the rest is enumerated, if the space is small enough.
    fn propose(&mut self, search: &mut LocalSearch, misses: u32) -> Option<Point> {
        if misses < MAX_MISSES && self.enumerated == 0 && !self.has_given_up {
            return Some(search.draw(&self.kernels));
        }
        self.has_given_up = self.total() > MAX_VARIANTS;
        if self.has_given_up { None } else { self.next_in_order() }
    }

    fn next_in_order(&mut self) -> Option<Point> {
        let mut index = self.enumerated;
        for (kernel, KernelSpace { space, .. }) in self.kernels.iter().enumerate() {
            if index < space.count() {
                self.enumerated += 1;
                return Some(Point { kernel, variant: space.nth(index) });
            }
            index -= space.count();
        }
        None
    }

    fn plan(&self, kernel: &Kernel, tunables: Values, point: Point) -> Result<PlannedVariant> {
        let (solution, recipe) = self.planner.plan(kernel, tunables);
        Ok(PlannedVariant { point, solution, recipe: Unfit::unless_broken(recipe)? })
    }

    /// Returns `None` if `--only` leaves the variant out.
    fn plan_point(&self, point: Point) -> Result<Option<PlannedVariant>> {
        let KernelSpace { kernel, space } = &self.kernels[point.kernel];
        if !self.pins.only.is_empty() && !self.pins.admits(&space.name(kernel, &point.variant)) {
            return Ok(None);
        }
        self.plan(kernel, space.values(&point.variant), point).map(Some)
    }
}

/// What can be said about a sweep before it starts.
impl Sweep<'_> {
    fn total(&self) -> u64 {
        self.kernels.iter().map(|kernel| kernel.space.count()).fold(0, u64::saturating_add)
    }

    /// Whether the budget is too small for all variants.
    pub fn is_search(&self) -> bool {
        self.search.is_some()
    }

    /// The most solutions that the sweep will give.
    pub fn max_count(&self) -> u64 {
        let limit = match self.search.as_ref().map(|search| search.budget) {
            Some(Budget::Count(count)) => count,
            _ => MAX_VARIANTS,
        };
        self.total().min(limit) + self.other_devices.len() as u64
    }

    /// Whether a pattern matches one of the solutions. A space that is too large to enumerate may have a match.
    pub fn may_match(&self, pattern: &Only) -> bool {
        let may_match = |KernelSpace { kernel, space }: &KernelSpace| {
            let mut names = (0..space.count()).map(|index| space.name(kernel, &space.nth(index)));
            space.count() > MAX_VARIANTS || names.any(|name| pattern.matches(&name))
        };
        self.other_devices.iter().any(|planned| pattern.matches(&planned.solution.name))
            || self.kernels.iter().any(may_match)
    }

    pub fn has_variant(&self, kernel_name: &str, tunables: &Values) -> bool {
        self.kernels.iter().any(|KernelSpace { kernel, space }| kernel.name == kernel_name && space.contains(tunables))
    }

    pub fn is_sure_to_give(&self, solution: &Solution) -> bool {
        let is_enumerated = self.search.is_none() && self.pins.admits(&solution.name);
        (is_enumerated && self.has_variant(&solution.family, &solution.tunables))
            || self.other_devices.iter().any(|planned| planned.solution.name == solution.name)
    }

    /// Lists the kernels for which random draws find a variant that fits.
    pub fn kernels_that_fit(&self) -> impl Iterator<Item = &Rc<Kernel>> {
        let indices = (0..self.kernels.len()).filter(|&index| self.has_variant_that_fits(index));
        indices.map(|index| &self.kernels[index].kernel)
    }

    fn has_variant_that_fits(&self, kernel: usize) -> bool {
        let space = &self.kernels[kernel].space;
        let mut random = fastrand::Rng::with_seed(0);
        let draws = space.count().saturating_mul(DRAWS_PER_VARIANT).min(MAX_MISSES.into());
        (0..draws).any(|_| {
            let planned = self.plan_point(Point { kernel, variant: space.random(&mut random) });
            matches!(planned, Ok(Some(PlannedVariant { recipe: Ok(_), .. })))
        })
    }
}
