//! Reporter: GEMMs' results in the columns of rocblas-bench or hipblaslt-bench, for the scripts that read those.

mod columns;
mod hipblaslt;
mod rocblas;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::{About, Event, OptionKind, Plugin, Ranking, Reporter, Result, Row, Setup, Values, export};
use kernmark_report::time_us;

use columns::Measurement;

export!(reporter: BlasBench);

struct BlasBench {
    options: Values,
    /// The launches in each sample.
    enqueues: u64,
    /// The name of the current solution.
    solution: String,
    /// The untimed launches of each of a problem's solutions.
    warmups: HashMap<String, u64>,
}

impl Plugin for BlasBench {
    fn about() -> About {
        use OptionKind::Flag;
        let formats = ["rocblas", "hipblaslt"];
        let shown = ["winner", "baseline", "all"];
        About::new("blas-bench", env!("CARGO_PKG_VERSION"), "Prints the columns of rocblas-bench or hipblaslt-bench")
            .option("format", OptionKind::choice(&formats), Some("rocblas"), "Whose columns")
            .option("show", OptionKind::choice(&shown), Some("winner"), "Which solutions of each problem")
            .option("function", Flag, Some("false"), "Begin with the function, as --log_function_name does")
            .option("types", Flag, Some("false"), "For rocblas: add the types, as --log_datatype does")
            .option("iters", Flag, Some("true"), "For rocblas: have cold_iters and hot_iters, which older builds lack")
            .option("names", Flag, Some("false"), "Name each solution on a line of its own")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { options: setup.options.clone(), enqueues: 1, solution: String::new(), warmups: HashMap::new() })
    }
}

impl Reporter for BlasBench {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) => self.enqueues = run.values.unsigned("enqueues").unwrap_or(1),
            Event::PreProblem(_) => self.warmups.clear(),
            Event::PreSolution(solution) => self.solution = solution.name.to_string(),
            Event::Counts(counts) => {
                *self.warmups.entry(self.solution.clone()).or_default() += u64::from(counts.warmups)
            }
            Event::Ranking(ranking) => kernmark_report::print(&self.text(ranking))?,
            _ => {}
        }
        Ok(())
    }
}

impl BlasBench {
    /// Formats a problem's results. The text is empty if the problem isn't a GEMM.
    fn text(&self, ranking: Ranking) -> String {
        let Some(gemm) = Gemm::of(ranking.problem) else { return String::new() };
        let is_ranked = |row: &&Row| row.status.can_win() && time_us(row).is_some();
        let rows: Vec<_> = match self.options.text("show") {
            Some("all") => ranking.rows.iter().filter(is_ranked).collect(),
            Some("baseline") => ranking.baseline().into_iter().filter(is_ranked).collect(),
            _ => ranking.winner().into_iter().filter(is_ranked).collect(),
        };
        let unmeasured = Measurement::none(&gemm, ranking.problem);
        let mut measurements: Vec<_> = rows.iter().map(|row| self.measurement(unmeasured, row)).collect();
        // Scripts count on a row for every problem.
        if measurements.is_empty() {
            measurements.push(unmeasured);
        }
        match self.options.text("format") {
            Some("hipblaslt") => hipblaslt::text(&measurements, &self.options),
            _ => rocblas::text(&measurements, &self.options),
        }
    }

    fn measurement<'a>(&self, unmeasured: Measurement<'a>, row: &'a Row) -> Measurement<'a> {
        let solution = row.solution.name.as_str();
        Measurement {
            solution,
            time_us: time_us(row).unwrap_or(f64::NAN),
            untimed_launches: self.warmups.get(solution).copied().unwrap_or(0),
            timed_launches: row.samples_us.len() as u64 * self.enqueues,
            ..unmeasured
        }
    }
}
