//! Detects a check that could not have failed. A check proves nothing if a constant or an unchanged input would have
//! passed it.

use bytemuck::{Pod, Zeroable};
use kernmark_plugin_api::Role;

use crate::compare::{Outcome, Tally};
use crate::options::place_of_bound;
use crate::rule::Rule;

/// What would have passed in place of the output. `compare.cu` explains the fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Survey {
    right: [u64; 2],
    limits: [u64; 2],
    changes: u64,
    pub change_decisive: u64,
}

impl Survey {
    pub fn merge(self, other: Self) -> Self {
        let [own, others]: [[u64; 6]; 2] = [self, other].map(bytemuck::cast);
        bytemuck::cast(std::array::from_fn::<_, 6, _>(|index| own[index].max(others[index])))
    }

    /// Whether the reference has more than one value.
    fn varies(&self) -> bool {
        let [largest, least] = ends(self.right);
        least < largest
    }

    fn has_finite_number(&self) -> bool {
        self.right != [0; 2]
    }

    /// Whether one constant is within the bound of every element.
    fn admits_constant(&self) -> bool {
        let [highest_floor, lowest_ceiling] = ends(self.limits);
        highest_floor <= lowest_ceiling
    }
}

/// Decodes a pair of `Largest` from `compare.cu` into a maximum and a minimum. Both are NaN if no number was seen.
fn ends(keys: [u64; 2]) -> [f64; 2] {
    let [largest, negated] = keys.map(|key| f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key }));
    [largest, -negated]
}

/// The outcome of each output over all correct launches of one solution.
#[derive(Default)]
pub struct CombinedOutcomes(Vec<Outcome>);

impl CombinedOutcomes {
    pub fn add(&mut self, outcomes: &[Outcome]) {
        if self.0.is_empty() {
            self.0 = outcomes.to_vec();
        }
        for (combined, new) in self.0.iter_mut().zip(outcomes) {
            combined.is_too_coarse &= new.is_too_coarse;
            combined.has_defined |= new.has_defined;
            let all = &mut combined.tally;
            all.expects_nonzero |= new.tally.expects_nonzero;
            all.expects_special |= new.tally.expects_special;
            all.decisive |= new.tally.decisive;
            all.survey = all.survey.merge(new.tally.survey);
        }
    }

    pub fn outcomes(&self) -> &[Outcome] {
        &self.0
    }

    /// Why the launches don't prove that the solution is right, if they don't.
    ///
    /// `should_vary` says that the inputs differed in kind, so that the reference is expected to vary too.
    pub fn why_inconclusive(&self, should_vary: bool, has_kernel_file: bool) -> Option<String> {
        let Some(first) = self.0.first() else { return Some("the problem has no output".into()) };
        let outputs: Vec<_> = self.0.iter().filter(|outcome| outcome.output.layout.count() > 0).collect();
        if let Some(unchecked) = outputs.iter().find(|outcome| outcome.rule.is_none()) {
            return Some(format!("there is no reference for {}", unchecked.output.name));
        }
        if let Some(reason) = outputs.iter().find_map(|outcome| why_bound_is_too_wide(outcome, has_kernel_file)) {
            return Some(reason);
        }
        if !should_vary || outputs.is_empty() || outputs.iter().copied().any(depends_on_inputs) {
            return None;
        }
        let name = &first.output.name;
        let what = if first.tally.survey.varies() {
            "leaves unchanged"
        } else if first.tally.expects_special != 0 {
            "gives only NaNs or infinities for"
        } else {
            "gives one constant for"
        };
        Some(format!(
            "the reference {what} {name} on every draw of the inputs, so a kernel that ignores them would pass; \
             mend it or the inputs' contents, or state `exact = true` under `[check.{name}]` if that is meant"
        ))
    }
}

/// A task has no kernel file, to which the remedy after the semicolon refers.
pub fn without_remedy(reason: String) -> String {
    reason.split("; ").next().unwrap_or_default().into()
}

/// Whether the reference gives something other than one constant, or than the tensor's earlier contents.
fn depends_on_inputs(outcome: &Outcome) -> bool {
    let Tally { survey, expects_special, .. } = outcome.tally;
    let is_unchanged = outcome.output.role == Role::InOut && survey.changes == 0;
    let is_partly_special = expects_special != 0 && survey.has_finite_number();
    outcome.rule == Some(Rule::Checker) || is_partly_special || (survey.varies() && !is_unchanged)
}

fn why_bound_is_too_wide(outcome: &Outcome, has_kernel_file: bool) -> Option<String> {
    let Tally { expects_nonzero, expects_special, decisive, survey, .. } = outcome.tally;
    let name = &outcome.output.name;
    let place = place_of_bound(has_kernel_file, name);
    if !outcome.has_defined {
        return Some(format!(
            "every element of {name} is undefined on every draw, so anything would pass; mend the reference, or \
             `undefined` under `[check.{name}]`"
        ));
    }
    if outcome.rule == Some(Rule::Checker) && decisive == 0 {
        return Some(format!(
            "the checker also accepts {name} as all zeros, and shifted by one element; make it examine {name}, or \
             leave {name} out of its `tensors`"
        ));
    }
    if outcome.is_too_coarse {
        return Some(format!(
            "its declared sums are so coarse that a gross error in {name} would pass; accumulate in f32, check it on \
             shorter sums, or state a tolerance {place}"
        ));
    }
    let passes = if expects_nonzero != 0 && decisive == 0 {
        "all zeros"
    } else if expects_special == 0 && survey.varies() && survey.admits_constant() {
        "a constant"
    } else if survey.changes != 0 && survey.change_decisive == 0 {
        "its unchanged contents"
    } else {
        return None;
    };
    Some(format!(
        "the bound on {name} is so wide that {passes} would pass; narrow it {place}, or give the inputs contents \
         on which {name} varies more"
    ))
}
