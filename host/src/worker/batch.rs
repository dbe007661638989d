//! One batch: a solution's set-up, its warm-ups and samples with the validators around them, and its clean-up.

use kernmark_plugin_api::abi::Scene;
use kernmark_plugin_api::{Batch, Counts, Level, Operand, Role, Span, Step};

use super::Worker;
use super::bound::Bound;
use super::calls::Phase;
use super::problem_state::{BatchBuffers, Halt, ProblemState};
use super::protocol::{Candidate, Executable, SolutionReport};
use super::status::Activity;
use crate::device::Cache;
use crate::error::{At, Result};

impl Worker {
    /// Runs a batch of at least these counts, and says how many samples it took. The timer keeps their times.
    pub(super) fn batch(
        &mut self,
        state: &mut ProblemState,
        candidate: &Candidate,
        batch: Batch,
        wanted: Counts,
        report: &mut SolutionReport,
    ) -> Result<usize, Halt> {
        let (machine, problem, solution) = (self.machine.clone(), state.problem.clone(), &candidate.solution);
        let mut counts = if self.timer.is_some() { self.validators.counts(batch, wanted, report) } else { wanted };
        counts.enqueues = if counts.syncs > 0 { counts.enqueues.max(1) } else { 0 };
        let BatchBuffers { tensors, operands, .. } = &state.props(candidate, batch.placement)?;
        let (mut bound, is_new) = Bound::new(&machine, &mut self.libraries, state, candidate, operands, report)?;
        if is_new {
            // A first launch pays for loading the code.
            counts.warmups = counts.warmups.max(1);
        }
        if let (Bound::Kernels(calls), Executable::Kernel(recipe)) = (&bound, &candidate.executable)
            && self.settings.print_args
            && report.batches.is_empty()
            && counts.syncs == 0
            && batch == Batch::default()
        {
            self.notes.log(Level::Normal, format_args!("{}\n{}", solution.name, calls.describe(recipe, &problem)));
        }
        report.batches.push(counts);
        tensors.load_all(batch.inputs)?;

        let scene = Scene { problem: &problem, solution, batch, counts, operands: operands.as_slice().into() };
        let spans: Vec<Span> = operands.iter().map(Operand::span).collect();
        let (objections, mut samples, mut is_restored) = (report.objections(), 0, true);
        let mut take = |step, bound: &mut Bound, report: &mut SolutionReport| -> Result<(), Halt> {
            let mut restore =
                || if std::mem::take(&mut is_restored) { Ok(()) } else { tensors.load(Role::InOut, batch.inputs) };
            if step == Step::PreEnqueues && self.settings.measuring.timer.cache == Cache::Warm {
                restore()?;
                bound.run(Phase::Launch, &machine, scene)?;
            }
            if matches!(step, Step::PreWarmup | Step::PreEnqueues) {
                restore()?;
            }
            self.validators.step(step, scene, tensors, &state.reference, report).map_err(Halt::Problem)?;
            match (step, &mut self.timer) {
                _ if report.stop.is_some() => {}
                (Step::PreBatch, _) if self.settings.measuring.strict && bound.has_work(Phase::SetUp) => {
                    tensors.load_for_blind_set_up(batch.inputs)?;
                    bound.run(Phase::SetUp, &machine, scene).at("set-up")?;
                    tensors.load_all(batch.inputs)?;
                }
                (Step::PreBatch, _) => bound.run(Phase::SetUp, &machine, scene).at("set-up")?,
                (Step::PreWarmup, Some(_)) => bound.run(Phase::Launch, &machine, scene)?,
                (Step::PreWarmup, None) => {
                    machine.backend.profile(true);
                    bound.run(Phase::Launch, &machine, scene).inspect(|()| machine.backend.profile(false))?;
                }
                (Step::PreEnqueues, Some(timer)) if bound.has_work(Phase::Launch) => {
                    let mut launches =
                        || (0..counts.enqueues).try_for_each(|_| bound.enqueue(Phase::Launch, &machine, scene));
                    machine.during(Activity::Solution(batch.placement), || timer.sample(&spans, &mut launches))?;
                    samples += 1;
                    machine.glance(&mut **timer).map_err(Halt::Problem)?;
                }
                // An empty grid takes no time.
                (Step::PreEnqueues, _) => report.samples_us.push(0.0),
                _ => {}
            }
            Ok(())
        };
        let mut ended = Ok(());
        for step in counts.steps().take_while(|&step| step != Step::PostBatch) {
            let is_launch = matches!(step, Step::PreWarmup | Step::PreSyncs | Step::PreEnqueues);
            if ended.is_err() || report.stop.is_some() || (is_launch && report.objections() > objections) {
                break;
            }
            ended = take(step, &mut bound, report);
        }
        let closed = take(Step::PostBatch, &mut bound, report);
        let cleaned = bound.run(Phase::CleanUp, &machine, scene).at("clean-up");
        ended.and(closed).and(cleaned.map_err(Halt::from)).map(|()| samples)
    }
}
