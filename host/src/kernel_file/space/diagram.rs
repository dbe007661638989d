//! The allowed variants as a decision diagram: each level gives one tunable a value, and each path to the end is a
//! variant.
//!
//! Two unfinished variants share a node if they agree in the tunables that later checks use. So a rule is evaluated
//! once for all of them, and tunables that no rule ties together add to the work instead of multiplying it.

use std::collections::HashMap;
use std::ops::Range;

use super::Variant;
use super::rules::{Rules, Verdict};
use crate::error::{At, Result};

/// The most values that are tried while a diagram is built. It bounds the time.
const MAX_STEPS: usize = 5_000_000;
/// It bounds the memory.
const MAX_NODES: usize = 1_000_000;

#[derive(Default)]
pub struct Diagram {
    /// The root comes first, and each level follows the one before it.
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// For each node, the number of paths from it to the end.
    completions: Vec<u128>,
    /// For each rule, what it has excluded, if anything.
    pub excluded: Vec<Option<Excluded>>,
}

#[derive(Clone)]
pub struct Excluded {
    pub count: u128,
    pub example: Variant,
}

#[derive(Default)]
struct Node {
    /// The first node that has led here, and the index of the value that it chose.
    parent: u32,
    value: u32,
    edges: Range<u32>,
    /// Whether a check on the way here couldn't be evaluated.
    is_undecided: bool,
}

struct Edge {
    value: u32,
    child: u32,
}

/// The nodes of one level.
struct Level {
    first_node: usize,
    /// For each node, the number of paths from the root to it.
    paths: Vec<u128>,
}

impl Level {
    fn nodes(&self) -> Range<usize> {
        self.first_node..self.first_node + self.paths.len()
    }
}

impl Diagram {
    /// Returns `None` if the diagram would pass its limits.
    pub fn build(rules: &Rules) -> Result<Option<Self>> {
        let mut diagram = Self { excluded: vec![None; rules.reasons.len()], ..Self::default() };
        let mut level = diagram.add_root(rules);
        let mut steps = 0;
        for (depth, &axis) in rules.order.iter().enumerate() {
            steps += level.paths.len() * rules.axes[axis].len();
            if steps > MAX_STEPS {
                return Ok(None);
            }
            let Some(next) = diagram.add_level(rules, &level, depth) else { return Ok(None) };
            level = next;
        }
        for node in level.nodes().filter(|&node| diagram.nodes[node].is_undecided) {
            if let Verdict::Undecided(error) = rules.judge(&diagram.path_to(rules, node, rules.order.len())) {
                return Err(error).at(&rules.kernel.place);
            }
        }
        diagram.count_completions(level.nodes());
        Ok((diagram.count() < u128::MAX).then_some(diagram))
    }

    fn add_root(&mut self, rules: &Rules) -> Level {
        let mut level = Level { first_node: 0, paths: Vec::new() };
        let combinations = rules.combinations();
        let variant = vec![0; rules.axes.len()];
        if combinations > 0
            && let Some(is_undecided) = self.admit(rules.judge_at(0, &variant), &variant, combinations)
        {
            self.nodes.push(Node { is_undecided, ..Node::default() });
            level.paths.push(1);
        }
        level
    }

    /// Tries each value of the next axis below each node of a level.
    fn add_level(&mut self, rules: &Rules, parents: &Level, depth: usize) -> Option<Level> {
        let axis = rules.order[depth];
        let needed = rules.still_needed(depth + 1);
        let combinations_left = rules.combinations_of(&rules.order[depth + 1..]);
        let mut level = Level { first_node: self.nodes.len(), paths: Vec::new() };
        let mut by_state = HashMap::new();
        for (parent, &paths) in parents.nodes().zip(&parents.paths) {
            let mut variant = self.path_to(rules, parent, depth);
            let first_edge = self.edges.len() as u32;
            for value in 0..rules.axes[axis].len() as u32 {
                variant[axis] = value as usize;
                let verdict = rules.judge_at(depth + 1, &variant);
                let Some(is_undecided) = self.admit(verdict, &variant, paths.saturating_mul(combinations_left)) else {
                    continue;
                };
                let is_undecided = is_undecided || self.nodes[parent].is_undecided;
                let child = *by_state.entry(state(rules, &needed, &variant, is_undecided)?).or_insert_with(|| {
                    self.nodes.push(Node { parent: parent as u32, value, edges: 0..0, is_undecided });
                    level.paths.push(0);
                    self.nodes.len() as u32 - 1
                });
                let paths_to_child = &mut level.paths[child as usize - level.first_node];
                *paths_to_child = paths_to_child.saturating_add(paths);
                self.edges.push(Edge { value, child });
            }
            self.nodes[parent].edges = first_edge..self.edges.len() as u32;
            if self.nodes.len() > MAX_NODES {
                return None;
            }
        }
        Some(level)
    }

    /// Counts an unfinished variant's combinations if it is excluded. Otherwise says whether it is undecided.
    fn admit(&mut self, verdict: Verdict, variant: &Variant, combinations: u128) -> Option<bool> {
        let Verdict::Excluded(rule) = verdict else { return Some(matches!(verdict, Verdict::Undecided(_))) };
        let excluded = self.excluded[rule?].get_or_insert_with(|| Excluded { count: 0, example: variant.clone() });
        excluded.count = excluded.count.saturating_add(combinations);
        None
    }

    /// One of the variants that lead to a node. The axes of later levels have their first values.
    fn path_to(&self, rules: &Rules, mut node: usize, depth: usize) -> Variant {
        let mut variant = vec![0; rules.axes.len()];
        for &axis in rules.order[..depth].iter().rev() {
            variant[axis] = self.nodes[node].value as usize;
            node = self.nodes[node].parent as usize;
        }
        variant
    }

    fn count_completions(&mut self, ends: Range<usize>) {
        self.completions = vec![1; self.nodes.len()];
        for node in (0..ends.start).rev() {
            let children = self.choices(node).map(|(_, child)| self.completions[child]);
            self.completions[node] = children.fold(0, u128::saturating_add);
        }
    }

    pub fn count(&self) -> u128 {
        self.completions.first().copied().unwrap_or(0)
    }

    /// The values below a node that lead to an allowed variant, each with its node.
    fn choices(&self, node: usize) -> impl Iterator<Item = (usize, usize)> {
        let Range { start, end } = self.nodes[node].edges;
        let edges = self.edges[start as usize..end as usize].iter();
        edges.map(|edge| (edge.value as usize, edge.child as usize)).filter(|&(_, child)| self.completions[child] > 0)
    }

    /// Each index below [`Self::count`] gives another variant.
    pub fn nth(&self, rules: &Rules, mut index: u128) -> Option<Variant> {
        self.walk(rules, |_, node| {
            self.choices(node).find(|&(_, child)| {
                let is_within = index < self.completions[child];
                if !is_within {
                    index -= self.completions[child];
                }
                is_within
            })
        })
    }

    pub fn nearest(&self, rules: &Rules, wanted: &Variant) -> Option<Variant> {
        self.walk(rules, |axis, node| self.choices(node).min_by_key(|(value, _)| value.abs_diff(wanted[axis])))
    }

    /// Follows one path. `choose` gets an axis and a node, and returns one of the node's choices.
    fn walk(&self, rules: &Rules, mut choose: impl FnMut(usize, usize) -> Option<(usize, usize)>) -> Option<Variant> {
        let mut variant = vec![0; rules.axes.len()];
        let mut node = (self.count() > 0).then_some(0)?;
        for &axis in &rules.order {
            (variant[axis], node) = choose(axis, node)?;
        }
        Some(variant)
    }

    pub fn all(&self, rules: &Rules) -> Vec<Variant> {
        let mut variants = Vec::new();
        if self.count() > 0 {
            self.collect(0, &rules.order, &mut vec![0; rules.axes.len()], &mut variants);
        }
        variants
    }

    fn collect(&self, node: usize, axes: &[usize], variant: &mut Variant, variants: &mut Vec<Variant>) {
        let Some((&axis, later_axes)) = axes.split_first() else { return variants.push(variant.clone()) };
        for (value, child) in self.choices(node) {
            variant[axis] = value;
            self.collect(child, later_axes, variant, variants);
        }
    }
}

/// All that later checks know of an unfinished variant, as one number. Returns `None` if that number is too large.
fn state(rules: &Rules, needed: &[usize], variant: &Variant, is_undecided: bool) -> Option<u128> {
    needed.iter().try_fold(u128::from(is_undecided), |state, &axis| {
        state.checked_mul(rules.axes[axis].len() as u128)?.checked_add(variant[axis] as u128)
    })
}
