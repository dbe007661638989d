//! Whether a check could have failed: it vouches for nothing if a constant, or an unchanged input, would have passed.

use bytemuck::{Pod, Zeroable};
use kernmark_plugin_api::Role;

use crate::compare::{Outcome, Tally};

/// `compare.cu` explains the fields.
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

    fn varies(&self) -> bool {
        let [largest, least] = ends(self.right);
        least < largest
    }

    fn admits_constant(&self) -> bool {
        let [highest_floor, lowest_ceiling] = ends(self.limits);
        highest_floor <= lowest_ceiling
    }
}

/// The largest of some numbers and the least of others, from a pair of `Largest`. Both are NaN if none was seen.
fn ends(keys: [u64; 2]) -> [f64; 2] {
    let [largest, negated] = keys.map(|key| f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key }));
    [largest, -negated]
}

/// What the launches of one solution have shown of each output.
#[derive(Default)]
pub struct Evidence(Vec<Outcome>);

impl Evidence {
    pub fn add(&mut self, outcomes: &[Outcome]) {
        if self.0.is_empty() {
            self.0 = outcomes.to_vec();
        }
        for (Outcome { tally: all, is_too_coarse, .. }, new) in self.0.iter_mut().zip(outcomes) {
            *is_too_coarse &= new.is_too_coarse;
            all.expects_nonzero |= new.tally.expects_nonzero;
            all.expects_special |= new.tally.expects_special;
            all.decisive |= new.tally.decisive;
            all.survey = all.survey.merge(new.tally.survey);
        }
    }

    pub fn outcomes(&self) -> &[Outcome] {
        &self.0
    }

    /// Why the launches don't show that the solution is right. `should_vary` is for inputs that differed in kind.
    pub fn doubt(&self, should_vary: bool) -> Option<String> {
        let Some(first) = self.0.first() else { return Some("the problem has no output".into()) };
        let outputs = || self.0.iter().filter(|outcome| outcome.output.layout.count() > 0);
        if let Some(unjudged) = outputs().find(|outcome| outcome.rule.is_none()) {
            return Some(format!("there is no reference for {}", unjudged.output.name));
        }
        if let Some(doubt) = outputs().find_map(wide_bound) {
            return Some(doubt);
        }
        let is_telling = |outcome: &Outcome| {
            let Tally { survey, expects_special, .. } = outcome.tally;
            expects_special != 0 || (survey.varies() && (outcome.output.role != Role::InOut || survey.changes != 0))
        };
        (should_vary && outputs().count() > 0 && !outputs().any(is_telling)).then(|| {
            let name = &first.output.name;
            let what = if first.tally.survey.varies() { "leaves unchanged" } else { "gives one constant for" };
            format!(
                "the reference {what} {name} on every draw of the inputs, so a kernel that ignores them would pass; \
                 mend it or the inputs' contents, or state `exact = true` under `[check.{name}]` if that is meant"
            )
        })
    }
}

fn wide_bound(outcome: &Outcome) -> Option<String> {
    let Tally { expects_nonzero, expects_special, decisive, survey, .. } = outcome.tally;
    let name = &outcome.output.name;
    if outcome.is_too_coarse {
        return Some(format!(
            "its declared sums are so coarse that a gross error in {name} would pass; accumulate in f32, check it on \
             shorter sums, or state a tolerance under `[check.{name}]`"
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
        "the bound on {name} is so wide that {passes} would pass; narrow it under `[check.{name}]`, or give the inputs \
         contents on which {name} varies more"
    ))
}
