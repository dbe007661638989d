//! The `memory` validator: poisoned outputs and workspace, guard bands and gaps, and unchanged inputs.
//!
//! This validator doesn't know the right answer, so it can fail a solution but never passes one.

mod guarded_region;
mod nan_tracing;
mod patterns;

use std::collections::HashMap;

use kernmark_inspect::{Inspector, batch_note, is_timed};
use kernmark_plugin_api::{
    About, Batch, DataType, Event, Inputs, LaunchShape, Operand, OptionKind, Placement, Plugin, Result, Role, Setup,
    Step, Trial, Validator, export,
};

use guarded_region::GuardedRegion;
use nan_tracing::{NanTrace, PoisonSite, Poisoned};

export!(validator: Memory);

/// The shape of the launch that poisons shared memory.
const SHARED_BLOCKS_PER_UNIT: u32 = 2;
const SHARED_THREADS: u32 = 1024;

struct Memory {
    inspector: Inspector,
    strict: bool,
    is_multilinear: bool,
    /// The digests of the problem's inputs before any solution has touched them.
    clean_digests: HashMap<DigestKey, u64>,
    progress: Progress,
    /// One region for each operand of the current batch.
    regions: Vec<GuardedRegion>,
    /// The sites that hold poison in the current batch.
    poisoned: Poisoned,
    /// What the outputs hold before the launches of the current batch.
    fill: OutputFill,
}

/// Everything that the digest of an input depends on.
#[derive(PartialEq, Eq, Hash)]
struct DigestKey {
    inputs: Inputs,
    operand: usize,
    word_bytes: u64,
}

/// What the outputs hold before a launch. A maximum or a comparison ignores NaN, but not a huge number.
#[derive(Clone, Copy, Default, PartialEq)]
enum OutputFill {
    #[default]
    Nan,
    Huge,
    HugeNegative,
}

/// How far the checks of the current solution have come.
#[derive(Default)]
struct Progress {
    failed: bool,
    /// The batches that are still to be requested. The last one runs first.
    planned: Vec<(Placement, OutputFill)>,
    nan_trace: Option<NanTrace>,
    /// The poison and the output fill for the batch that has just been requested.
    next_poisoned: Poisoned,
    next_fill: OutputFill,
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
        let inspector = guarded_region::inspector(setup.device()?);
        inspector.prepare(setup.compiler().ok().as_ref());
        Ok(Self {
            inspector,
            strict: setup.options.flag("strict"),
            clean_digests: HashMap::new(),
            progress: Progress::default(),
            regions: Vec::new(),
            poisoned: Poisoned::All,
            fill: OutputFill::Nan,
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
            Event::PreSolution(_) => self.progress = Progress { planned: self.plan(), ..Progress::default() },
            Event::PostSolution(_) => self.progress = Progress::default(),
            _ => {}
        }
        Ok(())
    }

    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()> {
        if trial.operands().is_empty() {
            return Ok(());
        }
        match step {
            Step::PreBatch => self.begin_batch(trial),
            Step::PreWarmup => {
                self.poison(trial.operands())?;
                self.poison_shared_memory()
            }
            Step::PreEnqueues => self.poison(trial.operands()),
            Step::PostWarmup | Step::ValidateEnqueues => self.check_launch(trial),
            _ => Ok(()),
        }
    }

    fn needs_more_runs_in_solution(&mut self) -> Option<Batch> {
        let progress = &mut self.progress;
        if progress.failed {
            return None;
        }
        if let Some(trace) = &mut progress.nan_trace
            && let Some(poisoned) = trace.next_batch()
        {
            progress.next_poisoned = poisoned;
            return Some(trace.batch);
        }
        let (placement, fill) = progress.planned.pop()?;
        progress.next_fill = fill;
        Some(Batch { placement, ..Batch::default() })
    }
}

impl Memory {
    /// The extra batches that every solution gets. The last one runs first.
    fn plan(&self) -> Vec<(Placement, OutputFill)> {
        if self.strict {
            vec![(Placement::Back, OutputFill::HugeNegative), (Placement::Front, OutputFill::Huge)]
        } else if self.is_multilinear {
            // A sum propagates NaN, so only the winner is also run on the huge numbers.
            Vec::new()
        } else {
            vec![(Placement::Padded, OutputFill::HugeNegative), (Placement::Padded, OutputFill::Huge)]
        }
    }

    /// Writes the guards and records what the inputs hold, before the solution's set-up can touch either.
    fn begin_batch(&mut self, trial: &Trial) -> Result<()> {
        self.poisoned = std::mem::take(&mut self.progress.next_poisoned);
        let requested_fill = std::mem::take(&mut self.progress.next_fill);
        self.fill = match trial.batch().placement {
            _ if self.poisoned != Poisoned::All => OutputFill::Nan,
            Placement::Front => OutputFill::Huge,
            Placement::Back => OutputFill::HugeNegative,
            Placement::Padded => requested_fill,
        };
        self.write_guards(trial)?;
        self.record_clean_digests(trial)
    }

    fn write_guards(&mut self, trial: &Trial) -> Result<()> {
        // A slow variant gets no timed batch, so the checks with huge outputs have huge guards too.
        let is_huge = is_timed(trial) || self.fill != OutputFill::Nan;
        let mut negative = self.fill == OutputFill::HugeNegative;
        if is_timed(trial) {
            // The parity of the bit count has no period, so solutions that take turns each meet both signs.
            negative = self.progress.timed_batches.count_ones() % 2 == 1;
            self.progress.timed_batches += 1;
        }
        self.regions.clear();
        for (index, operand) in trial.operands().iter().enumerate() {
            let is_input = operand.role == Role::Input;
            let pattern = if !self.poisoned.covers(PoisonSite::Around(index)) {
                0
            } else if is_input
                && is_huge
                && let Some(huge) = patterns::huge_guard(operand.data_type, negative)
            {
                huge
            } else {
                patterns::guard(operand.data_type, index, is_input)
            };
            let region = GuardedRegion::new(operand, pattern);
            region.write_guards(&mut self.inspector)?;
            self.regions.push(region);
        }
        Ok(())
    }

    /// Takes the digests of the inputs that have none yet.
    fn record_clean_digests(&mut self, trial: &Trial) -> Result<()> {
        let is_new = |&index: &usize| !self.clean_digests.contains_key(&self.digest_key(trial, index));
        let new: Vec<_> = read_only_indices(trial).filter(is_new).collect();
        if new.is_empty() {
            return Ok(());
        }
        let digests = self.inspector.digests(new.iter().map(|&index| &trial.operands()[index]))?;
        for (index, digest) in new.into_iter().zip(digests) {
            self.clean_digests.insert(self.digest_key(trial, index), digest);
        }
        Ok(())
    }

    fn digest_key(&self, trial: &Trial, operand: usize) -> DigestKey {
        DigestKey { inputs: trial.batch().inputs, operand, word_bytes: self.regions[operand].words.bytes }
    }

    /// Overwrites the outputs and the workspace, so that a launch can't use the results of an earlier one.
    fn poison(&mut self, operands: &[Operand]) -> Result<()> {
        self.progress.launches += 1;
        for (index, (operand, region)) in operands.iter().zip(&mut self.regions).enumerate() {
            let is_poisoned = self.poisoned.covers(PoisonSite::Elements(index));
            match operand.role {
                Role::Output => {
                    let pattern =
                        if is_poisoned { self.fill.pattern(operand.data_type, self.progress.launches) } else { 0 };
                    region.poison(&mut self.inspector, pattern)?;
                }
                Role::Workspace if operand.span().bytes > 0 => {
                    let byte = if is_poisoned { patterns::WORKSPACE_BYTE } else { 0 };
                    self.inspector.device().fill(operand.span(), byte)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Only a GPU needs this. The emulator poisons each block's shared memory itself.
    fn poison_shared_memory(&mut self) -> Result<()> {
        let info = self.inspector.device().info();
        let bytes = info.values.unsigned("max_shared").unwrap_or(0);
        if self.inspector.is_on_cpu() || bytes == 0 {
            return Ok(());
        }
        // A block that takes all shared memory has a multiprocessor to itself, so every multiprocessor gets some of the
        // blocks.
        let blocks = info.compute_units as u32 * SHARED_BLOCKS_PER_UNIT;
        let shape = LaunchShape { shared: bytes as u32, ..LaunchShape::linear(blocks, SHARED_THREADS) };
        let byte: u8 = match self.fill {
            OutputFill::Nan => patterns::WORKSPACE_BYTE,
            OutputFill::Huge => patterns::HUGE_BYTE,
            OutputFill::HugeNegative => patterns::HUGE_BYTE | 0x80,
        };
        self.inspector.launch_as("poison_shared", shape, &[&(bytes / 8).to_le_bytes(), &[byte; 8]])
    }

    /// Fails the solution if its launch has changed an input, written outside its outputs, or used poison.
    fn check_launch(&mut self, trial: &mut Trial) -> Result<()> {
        let operands = trial.operands();
        let findings = guarded_region::survey(&mut self.inspector, &self.regions)?;
        let mut faults = Vec::new();
        for index in read_only_indices(trial) {
            if self.clean_digests.get(&self.digest_key(trial, index)) != Some(&findings[index].digest) {
                faults.push(format!("changes its input {}, which it may only read", operands[index].name));
            }
        }
        for (found, operand) in findings.iter().zip(operands) {
            faults.extend(found.faults(operand));
        }

        let nans = findings.iter().map(|found| found.nans).sum();
        if let Some(trace) = &mut self.progress.nan_trace {
            if let Some(site) = trace.record(self.poisoned, nans) {
                faults.push(site.fault(operands));
            }
        } else if nans > 0 {
            self.progress.nan_trace = Some(NanTrace::new(trial.batch(), nans, operands));
        }

        if let Some(first) = faults.first_mut() {
            *first += &batch_note(trial);
            self.progress.failed = true;
            trial.fail(faults.join("\n"));
        }
        Ok(())
    }
}

impl OutputFill {
    fn pattern(self, data_type: DataType, launch: u64) -> u64 {
        let huge = match self {
            Self::Nan => None,
            Self::Huge => patterns::huge_unwritten(data_type, false),
            Self::HugeNegative => patterns::huge_unwritten(data_type, true),
        };
        huge.unwrap_or_else(|| patterns::unwritten(data_type, launch))
    }
}

/// The indices of the operands that the solution may only read.
fn read_only_indices(trial: &Trial) -> impl Iterator<Item = usize> {
    trial.operands().iter().enumerate().filter(|(_, operand)| operand.role == Role::Input).map(|(index, _)| index)
}
