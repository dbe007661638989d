//! Compiles and checks the earlier kernels' variants, and takes their first samples.

use std::rc::Rc;

use indexmap::IndexMap;
use kernmark_plugin_api::{Row, Solution, Status, Values, escape_name};

use super::Counterparts;
use crate::engine::planned::PlannedSolution;
use crate::engine::problem::{ProblemRun, Solutions};
use crate::engine::queue::{CompiledSolution, Queue};
use crate::engine::{Engine, Sweep, verdict};
use crate::error::{Fault, Result};
use crate::kernel_file::Kernel;
use crate::worker::client::{CallError, CallResult};
use crate::worker::protocol::{Candidate, SolutionReport};

/// The worker tells solutions apart by their names. No name of today's has a colon.
pub const SUFFIX: &str = ":earlier";

impl Engine {
    /// Gives the earlier rows for each of today's kernels.
    pub(super) fn try_earlier_kernels<'a>(
        &mut self,
        today: &ProblemRun<'a>,
        counterparts: &Counterparts,
    ) -> CallResult<Vec<ProblemRun<'a>>> {
        // All kernels start to compile before the first one is waited for.
        let queues: Vec<_> = counterparts.values().map(|kernels| self.queue_earlier(today, kernels)).collect();
        // What the validators log about an earlier solution would be mistaken for a message about today's.
        let known_notes = std::mem::take(&mut self.worker.notes);
        let mut runs = Vec::new();
        for (name, queue) in counterparts.keys().zip(queues) {
            let mut run = today.subset(&[]);
            match queue.map_err(CallError::from).and_then(|queue| self.try_queue(&mut run, queue)) {
                // For example, an earlier expression names a dimension that today's problem doesn't have.
                Err(CallError::Error(error)) if error.fault == Fault::Input => {
                    let solution = Solution { name: escape_name(name).into(), ..Solution::default() };
                    let row = Row::new(solution.clone(), Status::BuildError, &error.to_string());
                    run.add(row, String::new(), PlannedSolution { solution, executable: Err(error.to_string()) });
                }
                result => result?,
            }
            runs.push(run);
        }
        self.worker.notes = known_notes;
        Ok(runs)
    }

    fn queue_earlier<'a>(&mut self, today: &ProblemRun<'a>, kernels: &[Rc<Kernel>]) -> Result<Queue<'a>> {
        let ProblemRun { context, problem, .. } = *today;
        let sweep_of = |kernels: &[Rc<Kernel>]| context.sweep_of(problem, kernels.into(), context.options.budget);
        let mut sweep = sweep_of(kernels)?;
        // Two searches would find different variants by luck, and the luckier version would seem to be faster.
        let shared = if sweep.is_search() { tried_today(today, kernels, &sweep)? } else { Vec::new() };
        if !shared.is_empty() {
            for unit in shared.iter().filter_map(PlannedSolution::unit) {
                self.pool.submit(unit);
            }
            return Ok(Queue::new(shared, sweep_of(&[])?));
        }
        for unit in sweep.next_chunk()?.iter().filter_map(|variant| variant.recipe.as_ref().ok()?.unit()) {
            self.pool.submit(unit);
        }
        Ok(Queue::new(Vec::new(), sweep_of(kernels)?))
    }

    fn try_queue(&mut self, run: &mut ProblemRun, queue: Queue) -> CallResult<()> {
        let (request, harness) = run.context.request(run.problem)?;
        let fingerprinter = run.context.fingerprinter(&request, &harness, run.pass);
        let mut solutions = Solutions { queue, fingerprinter, unselected: Vec::new(), earlier: Vec::new() };
        while let Some(solution) = self.compile_next(&mut solutions)? {
            let row = self.try_earlier(run, solution)?;
            solutions.queue.learn(row);
        }
        Ok(())
    }

    fn try_earlier<'r>(&mut self, run: &'r mut ProblemRun, solution: CompiledSolution) -> CallResult<&'r Row> {
        self.check_cancellation()?;
        let CompiledSolution { mut planned, id, started } = solution;
        id.pin_binary(&mut planned);
        planned.solution.name.push_str(SUFFIX);
        let mut row = Row::new(planned.solution.clone(), Status::Unchecked, "");
        match (&planned.executable, id.built.and_then(Result::err)) {
            (Err(reason), _) => verdict::apply(&mut row, &SolutionReport::stopped(Status::Skipped, reason)),
            (Ok(_), Some(error)) => verdict::apply(&mut row, &self.report_build_error(error)?),
            (Ok(executable), None) => {
                let candidate = Candidate { solution: planned.solution.clone(), executable: executable.clone() };
                self.run_earlier_in_worker(run, candidate, &mut row)?;
            }
        }
        // The failure of a worker that was cancelled says nothing about the solution.
        self.check_cancellation()?;
        row.values.set("wall_ms", started.elapsed().as_secs_f64() * 1e3);
        Ok(run.add(row, String::new(), planned))
    }

    fn run_earlier_in_worker(&mut self, run: &ProblemRun, candidate: Candidate, row: &mut Row) -> CallResult<()> {
        let report = self.worker.try_solution(candidate, run.best_us)?;
        self.update_row(&run.problem.key, row, &report);
        if row.status.can_win() && !report.samples_us.is_empty() {
            run.rates.set_time(row, &report.samples_us, &report.samples_us);
        }
        if self.worker.is_alive() {
            let report = self.worker.end_solution(row.clone())?;
            self.update_row(&run.problem.key, row, &report);
        }
        Ok(())
    }
}

/// Plans those variants of the earlier kernels that today's search has tried too.
fn tried_today(today: &ProblemRun, kernels: &[Rc<Kernel>], sweep: &Sweep) -> Result<Vec<PlannedSolution>> {
    let planner = today.context.planner(today.problem);
    let mut by_name = IndexMap::new();
    for kernel in kernels {
        let solutions = today.rows.iter().map(|row| &row.solution).filter(|solution| solution.family == kernel.name);
        for Solution { tunables, .. } in solutions {
            if sweep.has_variant(&kernel.name, tunables) {
                // Today's kernel may have more tunables.
                let value_of = |name| Some((name, tunables.get(name)?.clone()));
                let tunables: Values = kernel.table.tune.keys().map(String::as_str).filter_map(value_of).collect();
                let planned = PlannedSolution::of_variant(&planner, kernel, tunables)?;
                by_name.insert(planned.solution.name.clone(), planned);
            }
        }
    }
    Ok(by_name.into_values().filter(|planned| !planned.is_skipped()).collect())
}
