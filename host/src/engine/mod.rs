//! The benchmark loop. Each step is in the file that its comment names. The engine never touches a GPU: it asks a
//! worker, whose side of these steps starts in `worker/mod.rs`.

pub mod artifacts;
mod ceilings;
mod conditions;
mod context;
mod device_lock;
pub mod fingerprint;
mod options;
mod pass;
mod planned;
mod problem;
mod queue;
mod race;
mod rates;
mod resume;
mod search;
mod setup;
mod skip_known;
mod solution;
mod verdict;
mod workload;

use kernmark_plugin_api::Problem;
pub use options::{Budget, CommandLine, RaceOptions, RunOptions, Selection};
use problem::{ProblemRun, Solutions};
pub use search::{MAX_VARIANTS, Sweep};
use setup::Engine;
pub use setup::run;
pub use workload::Workload;

use crate::journal::Moment;
use crate::worker::client::CallResult;

impl Engine {
    /// Goes over all problems once, and again for as long as a reporter asks for it.
    fn run_passes(&mut self, problems: &[Problem]) -> CallResult<()> {
        loop {
            self.begin_pass(problems.len())?; // pass.rs
            let result = self.run_problems(problems);
            self.end_pass(result)?;
            if !self.reporters.need_more_benchmark_runs() {
                return Ok(());
            }
        }
    }

    fn run_problems(&mut self, problems: &[Problem]) -> CallResult<()> {
        self.prepare_pass()?; // pass.rs
        for problem in problems {
            let _lock = self.lock_device()?; // device_lock.rs
            let context = self.context.clone();
            let mut run = ProblemRun::new(&context, problem, self.run.index);
            let solutions = self.list_solutions(&mut run); // problem.rs
            self.begin_problem(&run, solutions.as_ref().ok())?;
            let result = solutions.and_then(|solutions| self.run_solutions(&mut run, solutions));
            self.end_problem(run, result)?;
        }
        Ok(())
    }

    fn run_solutions(&mut self, run: &mut ProblemRun, mut solutions: Solutions) -> CallResult<()> {
        self.flush_notes(Moment::BeforeSolutions)?;
        while let Some(solution) = self.compile_next(&mut solutions)? {
            let row = self.check_and_time(run, solution)?; // solution.rs
            solutions.queue.learn(row); // queue.rs, search/
        }
        self.keep_earlier_results(run, solutions)?; // resume.rs
        if !self.restore_ranking(run)? {
            let changed_rows = self.pick_winner(run)?; // race/
            self.record_ranking(run, changed_rows)?; // problem.rs
        }
        Ok(())
    }
}
