//! The `memory` validator: poisoned outputs and workspace, guard bands and gaps, and unchanged inputs.
//!
//! It knows nothing of the right answer, so it never vouches for a solution.

mod inquiry;
mod patterns;
mod plot;

use std::collections::HashMap;

use kernmark_inspect::{Inspector, is_timed, occasion};
use kernmark_plugin_api::{
    About, Batch, Event, Inputs, LaunchShape, Operand, OptionKind, Placement, Plugin, Result, Role, Setup, Step, Trial,
    Validator, export,
};

use inquiry::{Inquiry, Poisoned, Source};
use plot::Plot;

export!(validator: Memory);

/// The launch that poisons shared memory.
const SHARED_BLOCKS_PER_UNIT: u32 = 2;
const SHARED_THREADS: u32 = 1024;

struct Memory {
    inspector: Inspector,
    strict: bool,
    is_multilinear: bool,
    /// The digests of the problem's inputs as they were made, by set, operand and size of word.
    clean_digests: HashMap<(Inputs, usize, u64), u64>,
    checks: Checks,
    /// Of the batch at hand.
    plots: Vec<Plot>,
    poisoned: Poisoned,
    stale: Stale,
}

/// What the outputs hold before a launch. A maximum or a comparison ignores NaN, but not a huge number.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stale {
    #[default]
    Nan,
    Huge,
    HugeNegative,
}

/// How far the untimed batches of a solution have come.
#[derive(Default)]
struct Checks {
    failed: bool,
    /// The batches that are still to be asked for, the last one first.
    planned: Vec<(Placement, Stale)>,
    inquiry: Option<Inquiry>,
    /// For the batch that has just been asked for.
    next_poisoned: Poisoned,
    next_stale: Stale,
    timed_batches: u64,
    launches: u64,
}

impl Plugin for Memory {
    fn about() -> About {
        About::new("memory", env!("CARGO_PKG_VERSION"), "Finds unwritten outputs, stray accesses and changed inputs")
            .option("strict", OptionKind::Flag, Some("false"), "Also launch with each tensor against an unmapped page")
    }

    fn new(setup: &Setup) -> Result<Self> {
        setup.subscribe_to_further_draws();
        let inspector = plot::inspector(setup.device()?);
        inspector.prepare(setup.compiler().ok().as_ref());
        Ok(Self {
            inspector,
            strict: setup.options.flag("strict"),
            clean_digests: HashMap::new(),
            checks: Checks::default(),
            plots: Vec::new(),
            poisoned: Poisoned::All,
            stale: Stale::Nan,
            is_multilinear: false,
        })
    }
}

impl Validator for Memory {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreProblem(problem) => {
                self.clean_digests.clear();
                self.is_multilinear = problem.is_multilinear();
            }
            Event::PreSolution(_) => self.checks = Checks { planned: self.plan(), ..Checks::default() },
            Event::PostSolution(_) => self.checks = Checks::default(),
            _ => {}
        }
        Ok(())
    }

    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()> {
        match step {
            _ if trial.operands().is_empty() => Ok(()),
            Step::PreBatch => self.guard(trial),
            Step::PreWarmup => self.poison(trial.operands()).and_then(|()| self.poison_shared_memory()),
            Step::PreEnqueues => self.poison(trial.operands()),
            Step::PostWarmup | Step::ValidateEnqueues => self.examine(trial),
            _ => Ok(()),
        }
    }

    fn needs_more_runs_in_solution(&mut self) -> Option<Batch> {
        let checks = &mut self.checks;
        if checks.failed {
            return None;
        }
        if let Some(inquiry) = &mut checks.inquiry
            && let Some(poisoned) = inquiry.next()
        {
            checks.next_poisoned = poisoned;
            return Some(inquiry.batch);
        }
        let (placement, stale) = checks.planned.pop()?;
        checks.next_stale = stale;
        Some(Batch { placement, ..Batch::default() })
    }
}

impl Memory {
    fn plan(&self) -> Vec<(Placement, Stale)> {
        if self.strict {
            vec![(Placement::Back, Stale::HugeNegative), (Placement::Front, Stale::Huge)]
        } else if self.is_multilinear {
            // A sum passes NaN on, so only the winner meets the huge numbers.
            Vec::new()
        } else {
            vec![(Placement::Padded, Stale::HugeNegative), (Placement::Padded, Stale::Huge)]
        }
    }

    /// Lays the guards and notes what the inputs hold, before the solution's set-up can touch either.
    fn guard(&mut self, trial: &Trial) -> Result<()> {
        self.poisoned = std::mem::take(&mut self.checks.next_poisoned);
        let asked = std::mem::take(&mut self.checks.next_stale);
        self.stale = match trial.batch().placement {
            _ if self.poisoned != Poisoned::All => Stale::Nan,
            Placement::Front => Stale::Huge,
            Placement::Back => Stale::HugeNegative,
            Placement::Padded => asked,
        };
        // The parity of the bits has no period, so solutions that take turns each meet both signs.
        let negative = self.checks.timed_batches.count_ones() % 2 == 1;
        self.checks.timed_batches += u64::from(is_timed(trial));
        self.plots.clear();
        for (index, operand) in trial.operands().iter().enumerate() {
            let is_input = operand.role == Role::Input;
            let guard = match patterns::huge_guard(operand.data_type, negative) {
                _ if !self.poisoned.covers(Source::Around(index)) => 0,
                Some(huge) if is_input && is_timed(trial) => huge,
                _ => patterns::guard(operand.data_type, index, is_input),
            };
            let plot = Plot::new(operand, guard);
            plot.guard(&mut self.inspector)?;
            self.plots.push(plot);
        }
        let is_new = |&index: &usize| !self.clean_digests.contains_key(&self.digest_key(trial, index));
        let new: Vec<_> = inputs(trial).filter(is_new).collect();
        if !new.is_empty() {
            let digests = self.inspector.digests(new.iter().map(|&index| &trial.operands()[index]))?;
            for (index, digest) in new.into_iter().zip(digests) {
                self.clean_digests.insert(self.digest_key(trial, index), digest);
            }
        }
        Ok(())
    }

    fn digest_key(&self, trial: &Trial, index: usize) -> (Inputs, usize, u64) {
        (trial.batch().inputs, index, self.plots[index].words.bytes)
    }

    /// Leaves nothing of an earlier launch for the next one to profit from.
    fn poison(&mut self, operands: &[Operand]) -> Result<()> {
        self.checks.launches += 1;
        for (index, (operand, plot)) in operands.iter().zip(&mut self.plots).enumerate() {
            let poisoned = self.poisoned.covers(Source::Elements(index));
            match operand.role {
                Role::Output => {
                    let huge = patterns::huge_unwritten(operand.data_type, self.stale == Stale::HugeNegative);
                    let poison = match huge.filter(|_| self.stale != Stale::Nan) {
                        _ if !poisoned => 0,
                        Some(huge) => huge,
                        None => patterns::unwritten(operand.data_type, self.checks.launches),
                    };
                    plot.poison(&mut self.inspector, poison)?;
                }
                Role::Workspace if operand.span().bytes > 0 => {
                    self.inspector
                        .device()
                        .fill(operand.span(), if poisoned { patterns::WORKSPACE_BYTE } else { 0 })?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Only a GPU needs this. The emulator poisons each block's itself.
    fn poison_shared_memory(&mut self) -> Result<()> {
        let info = self.inspector.device().info();
        let bytes = info.values.unsigned("max_shared").unwrap_or(0);
        if info.backend == "cpu" || bytes == 0 {
            return Ok(());
        }
        // A block that takes all of it has a multiprocessor to itself, so each of them gets some of the blocks.
        let blocks = info.compute_units as u32 * SHARED_BLOCKS_PER_UNIT;
        let shape = LaunchShape { shared: bytes as u32, ..LaunchShape::linear(blocks, SHARED_THREADS) };
        let byte: u8 = match self.stale {
            Stale::Nan => patterns::WORKSPACE_BYTE,
            Stale::Huge => patterns::HUGE_BYTE,
            Stale::HugeNegative => patterns::HUGE_BYTE | 0x80,
        };
        self.inspector.launch_as("poison_shared", shape, &[&(bytes / 8).to_le_bytes(), &[byte; 8]])
    }

    fn examine(&mut self, trial: &mut Trial) -> Result<()> {
        let operands = trial.operands();
        let findings = plot::survey(&mut self.inspector, &self.plots)?;
        let changed = inputs(trial)
            .filter(|&index| self.clean_digests.get(&self.digest_key(trial, index)) != Some(&findings[index].digest))
            .map(|index| format!("changes its input {}, which it may only read", operands[index].name));
        let strays = findings.iter().zip(operands).flat_map(|(found, operand)| found.faults(operand));
        let mut faults: Vec<_> = changed.chain(strays).collect();

        let nans = findings.iter().map(|found| found.nans).sum();
        match &mut self.checks.inquiry {
            Some(inquiry) => faults.extend(inquiry.learn(self.poisoned, nans).map(|source| source.fault(operands))),
            None if nans > 0 => self.checks.inquiry = Some(Inquiry::new(trial.batch(), nans, operands)),
            None => {}
        }
        if let Some(first) = faults.first_mut() {
            *first += &occasion(trial);
            self.checks.failed = true;
            trial.fail(faults.join("\n"));
        }
        Ok(())
    }
}

/// The indices of the operands that are only read.
fn inputs(trial: &Trial) -> impl Iterator<Item = usize> {
    trial.operands().iter().enumerate().filter(|(_, operand)| operand.role == Role::Input).map(|(index, _)| index)
}
