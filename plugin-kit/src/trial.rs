//! Runs a validator through one batch.

use kernmark_plugin_api::abi::{Outcome, RErr, ROk, Scene, TD_Opaque, TrialObject, TrialV1};
use kernmark_plugin_api::{
    Batch, Counts, Error, Event, Expected, Level, Operand, Problem, RStr, RVec, Result, Row, Status, Step, Trial,
    Validator, Value,
};

use crate::fixtures;

struct Verdicts<'a>(&'a mut Row);

impl TrialV1 for Verdicts<'_> {
    fn judge(&mut self, status: Status, reason: RStr<'_>) {
        let earlier = self.0.status;
        let keeps_earlier = earlier == Status::Failed || (earlier == Status::Passed && status == Status::Unchecked);
        if !keeps_earlier {
            self.0.status = status;
            self.0.reason = reason.into();
        }
    }

    fn report(&mut self, key: RStr<'_>, value: Value) {
        self.0.values.set(&key, value);
    }

    fn show(&mut self, _: Level, _: &Operand) -> Outcome<()> {
        ROk(())
    }

    fn reference_pieces(&mut self) -> Outcome<u64> {
        ROk(0)
    }

    fn reference(&mut self, _: u64) -> Outcome<RVec<Expected>> {
        RErr(Error::environment("the test kit computes no reference"))
    }
}

/// Runs a validator through a solution's first, untimed batch, and returns the solution's row. The problem has no
/// reference.
///
/// `launch` stands in for the solution, and should write the outputs. The row has the validator's verdict, reason and
/// values. Its status is `Unchecked` unless the validator passes, fails or refuses the solution.
pub fn judge(
    validator: &mut impl Validator,
    problem: &Problem,
    operands: &[Operand],
    mut launch: impl FnMut() -> Result<()>,
) -> Result<Row> {
    let mut row = fixtures::untimed("candidate", Status::Unchecked, "");
    let solution = &row.solution.clone();
    let batch = Batch::default();
    validator.event(Event::PreProblem(problem))?;
    validator.event(Event::PreSolution(solution))?;
    if let Some(reason) = validator.refusal(problem, solution) {
        row.status = Status::Skipped;
        row.reason = reason.into();
    } else {
        let counts = validator.counts(batch, false).max(Counts { warmups: 1, ..Counts::default() });
        for step in counts.steps() {
            if matches!(step, Step::PostWarmup | Step::PostEnqueues) {
                launch()?;
            }
            let scene = Scene { problem, solution, batch, counts, operands: operands.into() };
            validator.step(step, &mut Trial::new(scene, TrialObject::from_ptr(&mut Verdicts(&mut row), TD_Opaque)))?;
        }
    }
    validator.event(Event::PostSolution(&row))?;
    validator.event(Event::PostProblem)?;
    Ok(row)
}
