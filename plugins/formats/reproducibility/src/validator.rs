//! Runs a solution several times on the same inputs, set-up included, and compares each run's outputs with the first's.

use kernmark_inspect::{Inspector, in_logical_order, outputs, read_span};
use kernmark_plugin_api::{About, Batch, Error, Event, OptionKind, Plugin, Result, Setup, Step, Trial, Validator};

use crate::{DIFFERENCE, HASH, NON_REPRODUCIBLE, REPRODUCIBLE, STATUS};

pub struct Reproducibility {
    inspector: Inspector,
    runs: u64,
    required: bool,
    /// The runs of the current solution. `None` once its result is known.
    series: Option<Series>,
}

#[derive(Default)]
struct Series {
    runs: u64,
    first_digests: Vec<u64>,
    /// Whether the next launch is one of the runs. Other validators' batches don't count, because they may have other
    /// inputs.
    is_run_pending: bool,
}

impl Plugin for Reproducibility {
    fn about() -> About {
        let required = "Fail a solution whose outputs differ from run to run";
        crate::about("Compares the bytes of several runs").option("required", OptionKind::Flag, Some("false"), required)
    }

    fn new(setup: &Setup) -> Result<Self> {
        let runs = setup.options.unsigned("runs").filter(|&runs| runs >= 2);
        Ok(Self {
            runs: runs.ok_or_else(|| Error::input("`runs` must be at least 2, since it counts the first run"))?,
            required: setup.options.flag("required"),
            inspector: Inspector::new(setup.device()?, "reproducibility.cu", "", &[]),
            series: None,
        })
    }
}

impl Validator for Reproducibility {
    fn event(&mut self, event: Event) -> Result<()> {
        if let Event::PreSolution(_) = event {
            self.series = Some(Series { is_run_pending: true, ..Series::default() });
        }
        Ok(())
    }

    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()> {
        if step == Step::PostWarmup
            && let Some(series) = self.series.take_if(|series| series.is_run_pending)
            && outputs(trial).next().is_some()
        {
            self.series = self.compare(series, trial)?;
        }
        Ok(())
    }

    fn needs_more_runs_in_solution(&mut self) -> Option<Batch> {
        let series = self.series.as_mut()?;
        if series.is_run_pending {
            // The last run was never launched, and the next would fare no better.
            self.series = None;
            return None;
        }
        series.is_run_pending = true;
        Some(Batch::default())
    }
}

impl Reproducibility {
    /// Adds a run to the series. Returns the series if it needs more runs, and otherwise reports the result.
    fn compare(&mut self, mut series: Series, trial: &mut Trial) -> Result<Option<Series>> {
        let digests = self.inspector.digests(outputs(trial))?;
        series.runs += 1;
        series.is_run_pending = false;
        if series.runs == 1 {
            trial.report(HASH, self.hash(trial)?);
            return Ok(Some(Series { first_digests: digests, ..series }));
        }
        let mut pairs = outputs(trial).zip(digests.iter().zip(&series.first_digests));
        if let Some((output, _)) = pairs.find(|(_, (now, first))| now != first) {
            let difference = format!("the bytes of {} in run {} differ from those in run 1", output.name, series.runs);
            if self.required {
                trial.fail(format_args!("is not reproducible: {difference}"));
            }
            trial.report(STATUS, NON_REPRODUCIBLE);
            trial.report(DIFFERENCE, difference);
            return Ok(None);
        }
        if series.runs < self.runs {
            return Ok(Some(series));
        }
        trial.report(STATUS, REPRODUCIBLE);
        Ok(None)
    }

    /// The BLAKE3 hash of the outputs' elements. It depends on neither the device nor the strides.
    fn hash(&self, trial: &Trial) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        for output in outputs(trial) {
            let memory = read_span(self.inspector.device(), output)?;
            hasher.update(&in_logical_order(&memory, &output.layout, output.data_type.bytes()));
        }
        Ok(hasher.finalize().to_hex().to_string())
    }
}
