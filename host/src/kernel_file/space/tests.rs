use std::collections::HashSet;
use std::path::Path;

use kernmark_expr::Scope;
use kernmark_plugin_api::{DeviceInfo, Problem};

use super::*;
use crate::compile::Target;
use crate::kernel_file::{KernelFile, Unfit};

/// Checks the space of a kernel that has these further lines.
fn with_space(lines: &str, only: &[&str], check: impl FnOnce(Result<Space>, &Planner)) {
    let head =
        "[[kernel]]\nname = 'k'\nop = 'x'\nbinary = '/dev/null'\nentry = 'k'\nargs = []\ngrid = [1]\nblock = [1]";
    let file = KernelFile::parse(Path::new("k.toml"), format!("{head}\n{lines}")).unwrap();
    let root = Scope::default();
    let problem = Problem { dims: Values::new().with("n", 3u64), ..Problem::default() };
    let device = DeviceInfo::default();
    let planner = Rc::new(Planner::new(&root, &problem, &[], &device, &Target::Scripted));
    let pins = Pins { only: only.iter().map(|text| text.parse().unwrap()).collect(), ..Pins::default() };
    check(Space::new(&planner, &file.kernels[0], &pins), &planner);
}

fn tunables(names: &str, count: usize) -> String {
    names.chars().map(|name| format!("tune.{name} = {{ from = 0, to = {} }}\n", count - 1)).collect()
}

#[test]
fn the_space_agrees_with_a_walk_through_every_combination() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..24 {
        let mut name = || random.choice(["A", "B", "C", "D", "n", "sum"]).unwrap();
        let rules = format!(
            "['{} <= {} && {} != 1', '({} + {}) % 3 > 0', '{} > 0', '{} * 2 > {}']",
            name(),
            name(),
            name(),
            name(),
            name(),
            name(),
            name(),
            name()
        );
        // The last tunable makes the space large, so that the rules are reordered.
        let free = if round % 2 == 0 { 1 } else { 1000 };
        let lets = "let = { sum = 'A + n', n = 'sum - D' }";
        let lines = format!("{}{}{lets}\nwhen = {rules}", tunables("ABCD", 4), tunables("E", free));
        with_space(&lines, &[], |space, planner| {
            let space = space.unwrap();
            let mut allowed = Vec::new();
            let mut reasons = Vec::new();
            for variant in (0..256).map(|index| vec![index / 64, index / 16 % 4, index / 4 % 4, index % 4, 0]) {
                match planner.plan(space.kernel(), space.values(&variant)).1 {
                    Err(Unfit::Skipped(reason)) if reason.starts_with("needs `") => reasons.push(reason),
                    _ => allowed.push(variant.clone()),
                }
                let nearest = space.nearest(&variant);
                assert_eq!(nearest.as_ref() == Some(&variant), allowed.last() == Some(&variant), "{rules}");
                assert!(nearest.into_iter().chain(space.random(&mut random)).all(|variant| space.allows(&variant)));
            }
            assert_eq!(space.count(), Some((allowed.len() * free) as u64), "{rules}");
            let exclusions = space.exclusions();
            assert_eq!(exclusions.iter().map(|it| it.variants).sum::<u64>(), (reasons.len() * free) as u64);
            if free == 1 {
                assert_eq!(space.all(), allowed, "{rules}");
                for Exclusion { reason, variants, .. } in exclusions {
                    assert_eq!(reasons.iter().filter(|it| **it == reason).count() as u64, variants, "{rules}");
                }
            }
        });
    }
}

#[test]
fn tight_rules_make_a_huge_product_small() {
    let rule = "when = ['A + B + C + D + E + F + G + H + I + J + K + L > 0', \
                'A == L && B == K && C == J && D == I && E == H && F == G && A == B && C == D && E == F && A == C && A == E']";
    with_space(&(tunables("ABCDEFGHIJKL", 10) + rule), &[], |space, _| {
        let space = space.unwrap();
        assert_eq!(space.all(), (1..10).map(|value| vec![value; 12]).collect::<Vec<_>>());
        assert_eq!(space.exclusions().iter().map(|it| it.variants).collect::<Vec<_>>(), [1, 999_999_999_990]);
        let mut random = fastrand::Rng::with_seed(1);
        assert_eq!((0..200).filter_map(|_| space.random(&mut random)).collect::<HashSet<_>>().len(), 9);
    });
}

#[test]
fn a_space_that_cannot_be_counted_is_sampled() {
    with_space(&(tunables("ABC", 1000) + "when = '(A + B + C) % 7 == 0'"), &[], |space, _| {
        let space = space.unwrap();
        assert_eq!(space.count(), None);
        let variant = space.random(&mut fastrand::Rng::with_seed(1)).unwrap();
        assert_eq!(variant.iter().sum::<usize>() % 7, 0);
    });
}

#[test]
fn an_error_counts_only_where_no_rule_excludes_the_variant() {
    let lines = tunables("AB", 4) + "let.q = 'A / B'\n";
    with_space(&format!("{lines}when = ['q == 1', 'A > 0 ? B > 0 : false']"), &[], |space, _| {
        assert_eq!(space.unwrap().count(), Some(4));
    });
    with_space(&format!("{lines}when = ['q == 1', 'A > 0']"), &[], |space, _| {
        assert!(space.err().unwrap().message.starts_with("k.toml:1: `A / B`"));
    });
}

#[test]
fn only_narrows_a_space_to_what_it_matches() {
    for (only, count) in [
        (&["k.A-1.B-1*"][..], 3),
        (&["*.A-1*.B-2"], 3),
        (&["k.A-1.B-2", "k.A-3.B-4", "other*"], 2),
        (&["*-11*"], 23),
        (&["k.A-[12].B-?"], 20),
        (&["k.A-1"], 0),
    ] {
        with_space(&tunables("AB", 12), only, |space, _| assert_eq!(space.unwrap().count(), Some(count), "{only:?}"));
    }
}
