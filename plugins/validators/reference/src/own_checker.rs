//! Judges the outputs that a problem leaves to its own `[checker]`, and tests whether that checker can reject anything.

use kernmark_inspect::{Occurrences, is_timed};
use kernmark_plugin_api::{Device, Error, Harness, Inputs, Operand, Result, Trial};

use crate::compare::{Mismatch, Outcome};
use crate::download::Download;
use crate::rule::Rule;

struct OwnChecker<'a> {
    device: &'a Device,
    harness: &'a Harness,
    inputs: Inputs,
    outputs: Vec<Operand>,
}

/// Fills in the outcomes of the outputs that the checker judges. `listed` is the number of wrong elements to keep.
pub fn judge(
    device: &Device,
    harness: Option<&Harness>,
    trial: &mut Trial,
    listed: usize,
    outcomes: &mut [Outcome],
) -> Result<()> {
    let harness = harness.ok_or_else(|| Error::environment("this host runs no checkers"))?;
    if trial.reference_pieces()? > 0 {
        trial.reference(0)?;
    }
    let inputs = trial.batch().inputs;
    let outputs = outcomes.iter().map(|outcome| outcome.output.clone()).collect();
    let checker = OwnChecker { device, harness, inputs, outputs };
    let is_judged = |outcome: &Outcome| trial.problem().has_checker(&outcome.output.name);
    for (outcome, rejected) in outcomes.iter_mut().zip(harness.check(inputs, &checker.outputs)?) {
        if is_judged(outcome) {
            checker.record(rejected, listed, outcome)?;
        }
    }
    if inputs == Inputs::default() && !is_timed(trial) && !outcomes.iter().any(Outcome::is_wrong) {
        for (index, outcome) in outcomes.iter_mut().enumerate().filter(|(_, outcome)| is_judged(outcome)) {
            outcome.tally.decisive = checker.rejects_wrong_contents(index)?.into();
        }
    }
    Ok(())
}

impl OwnChecker<'_> {
    fn record(&self, mut wrong: Vec<u64>, listed: usize, outcome: &mut Outcome) -> Result<()> {
        let name = &outcome.output.name;
        let download = |operand: Option<Operand>| operand.map(|it| Download::new(self.device, &it)).transpose();
        let got = Download::new(self.device, &outcome.output)?;
        // A checker's `error > tolerance` is false for NaN, so NaN is right only where the reference has it.
        let nans: Vec<_> = (0..got.offsets.len()).filter(|&position| got.number(position).is_nan()).collect();
        if !nans.is_empty() {
            let expected = download(self.harness.reference_output(self.inputs, name))?;
            let is_expected = |position| expected.as_ref().is_some_and(|expected| expected.number(position).is_nan());
            let unexpected: Vec<_> = nans.into_iter().filter(|&position| !is_expected(position)).collect();
            outcome.tally.nans = unexpected.len() as u64;
            wrong.extend(unexpected.into_iter().map(|position| got.offsets[position]));
            wrong.sort_unstable();
            wrong.dedup();
        }
        outcome.has_defined = true;
        if let Some(mask) = download(self.harness.mask(self.inputs, name))? {
            wrong.retain(|&offset| mask.value_at_offset(offset).as_u64() == Some(0));
            outcome.has_defined = mask.numbers().any(|flag| flag == 0.0);
        }
        outcome.rule = Some(Rule::Checker);
        if let Some((&first, &last)) = wrong.first().zip(wrong.last()) {
            outcome.tally.wrong = Occurrences::new(wrong.len() as u64, first, last);
        }
        for &offset in wrong.iter().take(listed) {
            outcome.mismatches.push(Mismatch { offset, expected: None, got: got.value_at_offset(offset) });
        }
        Ok(())
    }

    /// Gives the checker one output as zeros, and then shifted by one element. Neither is likely to make it crash.
    fn rejects_wrong_contents(&self, index: usize) -> Result<bool> {
        let right = Download::new(self.device, &self.outputs[index])?;
        let count = right.offsets.len();
        for is_shifted in [false, true].into_iter().filter(|_| count > 0) {
            let mut wrong = right.clone();
            for position in 0..count {
                if is_shifted {
                    wrong.element_mut(position).copy_from_slice(right.element((position + 1) % count));
                } else {
                    wrong.element_mut(position).fill(0);
                }
            }
            let mut outputs = self.outputs.clone();
            let _copy = wrong.upload(self.device, &mut outputs[index])?;
            if self.harness.check(self.inputs, &outputs)?.iter().any(|rejected| !rejected.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
