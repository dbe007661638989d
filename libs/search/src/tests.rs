use std::collections::{HashSet, VecDeque};

use fastrand::Rng;

use super::*;

/// Every combination of each kernel's tunables.
struct Product(Vec<Vec<Tunable>>);

impl Space for Product {
    fn kernels(&self) -> Vec<Vec<Tunable>> {
        self.0.clone()
    }

    fn random(&self, kernel: usize, random: &mut Rng) -> Option<Variant> {
        Some(self.0[kernel].iter().map(|values| random.usize(..values.len())).collect())
    }

    fn nearest(&self, wanted: &Point) -> Option<Variant> {
        Some(wanted.variant.clone())
    }
}

fn numbers(count: u32) -> Tunable {
    (0..count).map(|number| Some(f64::from(number) + 0.5)).collect()
}

fn run(mut search: ModelSearch, space: &dyn Space, budget: usize, time: impl Fn(&Point) -> Option<f64>) -> Vec<Point> {
    let mut pending = VecDeque::new();
    let mut tried = Vec::new();
    loop {
        while pending.len() < max_pending(tried.len(), 1, 0).min(budget - tried.len())
            && let Some(point) = search.ask(space)
        {
            pending.push_back(point);
        }
        let Some(point) = pending.pop_front() else { return tried };
        search.tell(&point, time(&point));
        tried.push(point);
    }
}

/// The time is 1 where each tunable has this index.
fn bowl(point: &Point, centre: usize) -> Option<f64> {
    Some(1.0 + point.variant.iter().map(|value| value.abs_diff(centre).pow(2) as f64).sum::<f64>())
}

#[test]
fn a_seed_gives_one_course_to_the_best_of_a_million() {
    let space = Product(vec![vec![numbers(10); 6]]);
    let course = |seed| run(ModelSearch::new(&space, seed, &[]), &space, 400, |point| bowl(point, 6));
    let tried = course(1);
    assert!(tried[..200].iter().any(|point| point.variant == [6; 6]));
    assert_eq!(tried.iter().collect::<HashSet<_>>().len(), 400);
    assert!(tried == course(1) && tried != course(2));
}

#[test]
fn failures_are_avoided() {
    // Of 40 random variants, 32 would fail. The times of the others say nothing about where.
    let space = Product(vec![vec![numbers(10); 4]]);
    let time = |point: &Point| (point.variant[0] < 2).then_some(1.0 + (point.variant[1] * 7 % 10) as f64);
    let tried = run(ModelSearch::new(&space, 1, &[]), &space, 80, time);
    assert!(tried[40..].iter().filter(|point| time(point).is_none()).count() < 16);
}

#[test]
fn a_list_is_exhausted_whatever_its_values_and_times() {
    let tunables = vec![vec![None; 3], vec![Some(f64::NAN), Some(-1.0), Some(1e300), Some(0.0)], vec![Some(1.0)]];
    let space = List::new(tunables, (0..11).map(|index| vec![index % 3, index / 3, 0]).collect());
    for time in [None, Some(0.0), Some(1.0), Some(f64::NAN), Some(f64::INFINITY)] {
        let tried = run(ModelSearch::new(&space, 1, &[]), &space, 100, |_| time);
        assert_eq!((tried.len(), tried.iter().collect::<HashSet<_>>().len()), (11, 11));
    }
    let empty = List::new(Vec::new(), Vec::new());
    assert_eq!(ModelSearch::new(&empty, 1, &[]).ask(&empty), None);
}

#[test]
fn each_kernel_is_tried_and_the_fastest_gets_most_of_the_budget() {
    let space = Product(vec![vec![numbers(10); 3], Vec::new(), vec![numbers(10); 4]]);
    let time = |point: &Point| Some(bowl(point, 3)? + if point.kernel == 2 { 0.0 } else { 200.0 });
    let tried = run(ModelSearch::new(&space, 1, &[]), &space, 80, time);
    assert_eq!(tried[..3].iter().map(|point| point.kernel).collect::<HashSet<_>>().len(), 3);
    assert!(tried.iter().filter(|point| point.kernel == 2).count() > 55);
}

#[test]
fn an_earlier_problem_helps_and_a_misleading_one_is_overcome() {
    let space = Product(vec![vec![numbers(10); 4]]);
    let tried = run(ModelSearch::new(&space, 1, &[]), &space, 80, |point| bowl(point, 7));
    let results = tried.iter().map(|point| (point.clone(), bowl(point, 7).map(|time| time * 1e3))).collect();
    let earlier = [EarlierProblem { distance: 0.0, results }];
    for (centre, budget) in [(7, 1), (6, 50), (1, 100)] {
        let tried = run(ModelSearch::new(&space, 2, &earlier), &space, budget, |point| bowl(point, centre));
        assert!(tried.iter().any(|point| point.variant == [centre; 4]), "{centre}");
    }
}

#[test]
fn a_distant_problem_is_trusted_less_than_a_near_one() {
    let space = Product(vec![vec![numbers(10); 4]]);
    let tried = run(ModelSearch::new(&space, 1, &[]), &space, 80, |point| bowl(point, 8));
    // The new problem's best is in the opposite corner.
    let mean_time = |distance| {
        let results = tried.iter().map(|point| (point.clone(), bowl(point, 8))).collect();
        let search = ModelSearch::new(&space, 2, &[EarlierProblem { distance, results }]);
        run(search, &space, 8, |point| bowl(point, 1)).iter().filter_map(|point| bowl(point, 1)).sum::<f64>() / 8.0
    };
    let [near, distant] = [0.0, 10.0].map(mean_time);
    assert!(distant < near, "{distant} against {near}");
}

#[test]
fn a_search_that_learns_waits_for_its_first_results_and_then_fills_the_compilers() {
    assert_eq!([0, 3, 4, 12, 16, 400].map(|told| max_pending(told, 16, 1)), [4, 1, 8, 12, 16, 32]);
}
