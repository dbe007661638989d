use crate::{Event, Level, Plugin, Result};

/// A plugin that receives [`Event`]s, usually to print or store results.
///
/// It runs in the supervisor, and receives the events of a batch after the batch has finished.
///
/// If a reporter returns an error, the host prints its name and removes it from the chain. The run goes on, and exits
/// with status 3.
pub trait Reporter: Plugin {
    /// Receives one event.
    fn event(&mut self, event: Event) -> Result<()>;

    /// Whether the reporter wants [`Event::Log`] and [`Event::Tensor`] events of this level.
    fn logs_at(&self, _level: Level) -> bool {
        false
    }

    /// Whether the reporter wants another sample of the current solution.
    ///
    /// The host asks after the first two samples (after one if the solution is far too slow to win), and after each
    /// further sample. Under `--syncs`, it asks after each batch of that many samples. It stops at the first reporter
    /// that says yes.
    ///
    /// The host doesn't ask during the race, whose samples replace these, or about a result that comes from the
    /// journal.
    fn needs_more_runs_in_solution(&mut self) -> bool {
        false
    }

    /// Whether the reporter wants another pass over all problems.
    ///
    /// The host asks after each pass, and stops at the first reporter that says yes.
    fn needs_more_benchmark_runs(&mut self) -> bool {
        false
    }

    /// The exit status that the reporter wants, from 0 to 3.
    ///
    /// The host asks after [`Event::Finalize`], and takes the first status in the chain that isn't 0.
    fn error(&self) -> u8 {
        0
    }
}
