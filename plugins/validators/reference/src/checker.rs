//! Checks one launch: each output by its rule, with as few noisy runs of the reference as possible.

use std::collections::HashMap;
use std::rc::Rc;

use kernmark_inspect::{Inspector, is_timed, outputs};
use kernmark_plugin_api::{
    DataType, Draw, Expected, Inputs, Operand, Precision, Problem, RString, Result, Setup, Solution, Tensor, Trial,
};

use crate::alignment::{Aligner, may_hold_indices};
use crate::bound::{Arithmetic, Bound};
use crate::compare::{self, Outcome};
use crate::options::Options;
use crate::output::Output;
use crate::output_cache::{Magnitudes, OutputCache};
use crate::rounding_model::{self, RoundingModel};
use crate::rule::{OutputCheck, Rule};
use crate::spread::{STAGES, Spreads, Stage, StageKey};
use crate::{bias, own_checker};

/// Smaller outputs aren't worth remembering: comparing them takes about as long as their digest.
const MIN_ELEMENTS_TO_REMEMBER: u64 = 1 << 18;
/// The most launches to remember. Kernels with atomics give new bytes on every launch.
const MAX_REMEMBERED: usize = 1024;
/// Advice on ties takes several passes on the host, so a larger output gets none.
const MAX_ELEMENTS_FOR_ADVICE: u64 = 1 << 22;
/// A narrow type in place of full precision makes at least one element in this many wrong.
const WRONG_BY_PRECISION: u64 = 16;
/// The draws that round like ordinary ones. They can be checked even if the reference can't be run with noise. A
/// problem's own checker gets no others, since its tolerances may not hold there.
const WELL_CONDITIONED_DRAWS: [Draw; 3] = [Draw::Small, Draw::Negative, Draw::SmallInPlace];

pub struct Checker {
    inspector: Inspector,
    options: Options,
    output_cache: OutputCache,
    spreads: Spreads,
    aligner: Aligner,
    /// Launches that have passed on this problem. The same bytes pass again under the same bound.
    passed: HashMap<LaunchKey, Vec<Outcome>>,
    /// Whether the reference has NaNs or infinities on the problem's own inputs.
    has_specials: bool,
}

/// Everything that the verdict on a launch depends on, within a problem.
#[derive(PartialEq, Eq, Hash)]
struct LaunchKey {
    reference: u64,
    inputs: Inputs,
    multiply: Option<DataType>,
    accumulate: Option<DataType>,
    amplification: Option<u64>,
    is_timed: bool,
    digests: Vec<u64>,
}

impl Checker {
    pub fn new(setup: &Setup, options: Options) -> Result<Self> {
        let inspector = compare::inspector(setup.device()?);
        let output_cache = OutputCache::new(setup.device()?, setup.harness().ok());
        let compiler = setup.compiler().ok();
        inspector.prepare(compiler.as_ref());
        output_cache.statistics.prepare(compiler.as_ref());
        Ok(Self {
            inspector,
            options,
            output_cache,
            aligner: Aligner::new(setup.device()?, setup.harness().ok(), options.exact),
            spreads: Spreads::new(setup.noisy_reference().ok()),
            passed: HashMap::new(),
            has_specials: false,
        })
    }

    pub fn begin_problem(&mut self, problem: &Problem) {
        self.output_cache.begin_problem(problem);
        self.spreads.clear();
        self.aligner.begin_problem();
        self.passed.clear();
        self.has_specials = false;
    }

    pub fn begin_solution(&mut self) {
        self.spreads.begin_solution();
    }

    /// Whether some checks of the current solution were left out for lack of memory.
    pub fn lacks_memory(&self) -> bool {
        self.spreads.lacks_memory
    }

    /// Computes the reference and copies what a launch overwrites, before the solution can have damaged the inputs.
    pub fn begin_batch(&mut self, trial: &mut Trial) -> Result<()> {
        self.output_cache.select_reference(trial.solution());
        self.spreads.begin_batch();
        if trial.reference_pieces()? == 1 {
            trial.reference(0)?;
        }
        if !trial.problem().is_multilinear() {
            self.output_cache.keep_before(trial)?;
        }
        Ok(())
    }

    /// Compares each output with the reference. `None` on a further draw where the reference itself overflows or loses
    /// its precision.
    pub fn outcomes(&mut self, trial: &mut Trial) -> Result<Option<Vec<Outcome>>> {
        let launch = self.launch_key(trial)?;
        if let Some(outcomes) = launch.as_ref().and_then(|launch| self.passed.get(launch)) {
            return Ok(Some(outcomes.clone()));
        }
        let Some(mut outcomes) = self.compare_in_stages(trial, trial.solution(), STAGES.len())? else {
            return Ok(None);
        };
        let has_specials = outcomes.iter().any(|outcome| outcome.tally.expects_special != 0);
        match Draw::of(trial.batch().inputs) {
            Some(_) if has_specials && !self.has_specials => return Ok(None),
            None if trial.batch().inputs == Inputs::default() => self.has_specials = has_specials,
            _ => {}
        }
        let suits_checker = Draw::of(trial.batch().inputs).is_none_or(|draw| WELL_CONDITIONED_DRAWS.contains(&draw));
        if suits_checker && outputs(trial).any(|output| trial.problem().has_checker(&output.name)) {
            let Aligner { device, harness, .. } = &self.aligner;
            own_checker::judge(device, harness.as_ref(), trial, self.options.mismatches, &mut outcomes)?;
        }
        if let Some(launch) = launch
            && !outcomes.iter().any(Outcome::is_wrong)
        {
            if self.passed.len() == MAX_REMEMBERED {
                self.passed.clear();
            }
            self.passed.insert(launch, outcomes.clone());
        }
        Ok(Some(outcomes))
    }

    /// The further draws on which the solution can be checked.
    ///
    /// With `skip_probing`, the reference isn't tried on them, so some may be unusable. That is for a run that launches
    /// none of them.
    pub fn draws(&mut self, trial: &mut Trial, skip_probing: bool) -> Result<Vec<Draw>> {
        let problem = trial.problem();
        let has_expected = problem.outputs().any(|output| output.expected.is_some());
        if problem.is_multilinear() || has_expected || trial.reference_pieces()? == 0 {
            return Ok(Vec::new());
        }
        let model = RoundingModel::of(problem, trial.solution().precision);
        let varying = Draw::ALL.iter().copied().filter(|draw| draw.varied(problem).count() > 0);
        let judged = problem.outputs().filter(|output| problem.has_checker(&output.name)).count();
        let varying =
            varying.filter(|draw| judged < problem.outputs().count() || WELL_CONDITIONED_DRAWS.contains(draw));
        if skip_probing {
            return Ok(varying.collect());
        }
        let mut draws = Vec::new();
        for draw in varying {
            // The far-negative draw finds every fault that the negative draw would, unless a checker misses it.
            if draw == Draw::Negative && judged == 0 && draws.contains(&Draw::FarNegative) {
                continue;
            }
            let is_usable = match self.stage(trial, draw.inputs(), model, 0)? {
                Some(stage) => stage.is_usable(self.has_specials),
                None => {
                    WELL_CONDITIONED_DRAWS.contains(&draw) && self.stage(trial, Inputs::default(), model, 0)?.is_none()
                }
            };
            if is_usable {
                draws.push(draw);
            }
        }
        Ok(draws)
    }

    /// The finest precision that the solution could declare to pass this launch. It applies only to failures under the
    /// noise rule.
    pub fn explaining_precision(&mut self, trial: &mut Trial, outcomes: &[Outcome]) -> Result<Option<Precision>> {
        // The distance between two indices says nothing about precision.
        let wrong = || outcomes.iter().filter(|outcome| outcome.is_wrong() && outcome.rule != Some(Rule::Ties));
        let is_narrow = RoundingModel::of(trial.problem(), trial.solution().precision).narrow.is_some();
        let may_be_rounding = |Outcome { output, rule, tally, bias, .. }: &Outcome| {
            let is_widespread = bias.is_some() || tally.wrong.count * WRONG_BY_PRECISION >= output.layout.count();
            *rule == Some(Rule::Noise) && tally.nans == 0 && (is_narrow || is_widespread)
        };
        // On a further draw, the bound of a lower precision is wide enough to hide many mistakes.
        if wrong().count() == 0 || !wrong().all(may_be_rounding) || Draw::of(trial.batch().inputs).is_some() {
            return Ok(None);
        }
        let error = wrong().map(|outcome| outcome.tally.scaled_error).fold(0.0, f64::max);
        for precision in rounding_model::lower_precisions(trial.problem(), trial.solution().precision, error) {
            let solution = Solution { precision, ..trial.solution().clone() };
            let outcomes = self.compare_in_stages(trial, &solution, STAGES.len() - 1)?;
            if outcomes.is_some_and(|outcomes| !outcomes.iter().any(Outcome::is_wrong)) {
                return Ok(Some(precision));
            }
        }
        Ok(None)
    }

    /// The keys of a check with which a wrong output of integers would be right, such as `ties`.
    pub fn keys_that_would_allow(&self, trial: &mut Trial, output: &str) -> Result<Option<String>> {
        let problem = trial.problem();
        let is_small =
            |output: &Tensor| may_hold_indices(output.data_type) && output.layout.count() <= MAX_ELEMENTS_FOR_ADVICE;
        if !problem.tensor(output).is_some_and(is_small)
            || problem.kernel_file.is_none()
            || problem.has_checker(output)
            || trial.reference_pieces()? != 1
        {
            return Ok(None);
        }
        match trial.reference(0)?.iter().find(|part| part.got.name == output) {
            Some(part) => self.aligner.keys_that_would_allow(trial, part),
            None => Ok(None),
        }
    }

    /// One stage of noisy runs, or `None` if they can't be made.
    fn stage(
        &mut self,
        trial: &mut Trial,
        inputs: Inputs,
        model: RoundingModel,
        index: usize,
    ) -> Result<Option<Rc<Stage>>> {
        if trial.reference_pieces()? > 1 {
            self.spreads.lacks_memory = true;
            return Ok(None);
        }
        self.spreads.stage(&mut self.output_cache, StageKey { inputs, model, index })
    }

    /// The key under which this launch is remembered, or `None` if it isn't worth remembering.
    fn launch_key(&mut self, trial: &mut Trial) -> Result<Option<LaunchKey>> {
        let elements: u64 = outputs(trial).map(|output| output.layout.count()).sum();
        let pieces = trial.reference_pieces()?;
        if pieces == 0 || (pieces == 1 && elements < MIN_ELEMENTS_TO_REMEMBER) {
            return Ok(None);
        }
        let Precision { multiply, accumulate } = trial.solution().precision;
        Ok(Some(LaunchKey {
            reference: self.output_cache.reference,
            inputs: trial.batch().inputs,
            multiply: multiply.into(),
            accumulate: accumulate.into(),
            amplification: trial.solution().amplification().map(f64::to_bits),
            is_timed: is_timed(trial),
            digests: self.inspector.digests(outputs(trial))?,
        }))
    }

    /// Compares with more and more noisy runs, until the outputs pass or the stages are used up.
    fn compare_in_stages(
        &mut self,
        trial: &mut Trial,
        solution: &Solution,
        stages: usize,
    ) -> Result<Option<Vec<Outcome>>> {
        let inputs = trial.batch().inputs;
        let is_further = Draw::of(inputs).is_some();
        let model = RoundingModel::of(trial.problem(), solution.precision);
        let has_complete_check = |output: &Operand| {
            trial.problem().has_checker(&output.name)
                || Arithmetic::of(trial.problem(), solution, output, &self.options).has_complete_check
        };
        let needs_noise = is_further || !outputs(trial).all(has_complete_check);
        let is_well_conditioned = Draw::of(inputs).is_some_and(|draw| WELL_CONDITIONED_DRAWS.contains(&draw));
        let mut outcomes = None;
        for index in 0..stages {
            let stage = if needs_noise { self.stage(trial, inputs, model, index)? } else { None };
            match &stage {
                Some(stage) if is_further && !stage.is_usable(self.has_specials) => return Ok(None),
                // The noisy runs have stopped early, because memory is short or because the reference accessed memory
                // outside its tensors.
                None if is_further && (index > 0 || !is_well_conditioned) => return Ok(None),
                _ => {}
            }
            let stage = stage.as_deref();
            let mut found = self.compare(trial, solution, stage, &[])?;
            let rounded = stage.map_or(Vec::new(), |stage| rounded_outputs(stage, &found));
            if !rounded.is_empty() {
                found = self.compare(trial, solution, stage, &rounded)?;
            }
            let is_wrong = found.iter().any(Outcome::is_wrong);
            outcomes = Some(found);
            if stage.is_none() || !is_wrong {
                break;
            }
        }
        Ok(outcomes)
    }

    /// Compares every piece of every output once. The integers in the `rounded` outputs may be off by 1.
    fn compare(
        &mut self,
        trial: &mut Trial,
        solution: &Solution,
        stage: Option<&Stage>,
        rounded: &[RString],
    ) -> Result<Vec<Outcome>> {
        let problem = trial.problem();
        let inputs = trial.batch().inputs;
        let surveys = !is_timed(trial) && !problem.is_multilinear();
        let mut outcomes: Vec<_> = outputs(trial).map(Outcome::new).collect();
        for piece in 0..trial.reference_pieces()? {
            let mut parts = trial.reference(piece)?;
            parts.retain(|part| !problem.has_checker(&part.got.name));
            let is_moved_by_noise = |output: &str| self.spreads.has_changed_choices(output);
            let aligned = self.aligner.align(trial, solution.precision, stage, is_moved_by_noise, &mut parts)?;
            for outcome in &mut outcomes {
                outcome.index_fault = aligned.faults.get(&outcome.output.name).copied();
            }
            let mut checks = Vec::new();
            for part in &parts {
                let mut check = self.output_check(problem, inputs, solution, part, stage)?;
                check.may_round = rounded.contains(&part.got.name);
                checks.push(check);
            }
            let parts: Vec<_> = parts.into_iter().zip(checks.iter().map(|check| check.limits(surveys))).collect();
            compare::compare(&mut self.inspector, &parts, self.options.mismatches, &mut outcomes)?;
            for ((part, _), check) in parts.iter().zip(&checks) {
                let outcome = outcomes.iter_mut().find(|outcome| outcome.output.name == part.got.name);
                if let Some(outcome) = outcome
                    && !outcome.is_wrong()
                {
                    outcome.is_too_coarse = check.is_too_coarse();
                    self.test_bias(check, stage.is_some_and(|stage| stage.is_final), outcome)?;
                }
            }
        }
        Ok(outcomes)
    }

    fn output_check<'a>(
        &mut self,
        problem: &'a Problem,
        inputs: Inputs,
        solution: &Solution,
        part: &Expected,
        stage: Option<&'a Stage>,
    ) -> Result<OutputCheck<'a>> {
        let arithmetic = Arithmetic::of(problem, solution, &part.got, &self.options);
        let mut check = OutputCheck {
            problem,
            inputs,
            arithmetic: Arithmetic { has_scale: part.scale.is_some(), ..arithmetic },
            model: RoundingModel::of(problem, solution.precision).for_output(part.got.data_type),
            output: Output::new(&part.got, &part.expected),
            magnitudes: Magnitudes::default(),
            spread: stage.and_then(|stage| stage.of(&part.got.name)),
            may_round: false,
            has_ties: problem.ties(&part.got.name).is_some(),
        };
        if check.has_ties {
            // Any tolerance is for the scores. An index that is nearly right is as wrong as any other.
            check.arithmetic.stated = Some(Bound::default());
            check.spread = None;
        }
        let has_mask = problem.mask(&part.got.name).is_some();
        if !problem.is_multilinear() || has_mask || check.spread.is_some() || check.gross_gain().is_some() {
            let (output, magnitudes) = self.output_cache.output(inputs, part)?;
            check.output = output;
            check.magnitudes = magnitudes;
        }
        Ok(check)
    }

    fn test_bias(&mut self, check: &OutputCheck, is_final: bool, outcome: &mut Outcome) -> Result<()> {
        let gross = check.gross_gain().filter(|_| check.output.defined.count >= bias::MIN_ELEMENTS_IF_GROSS);
        let allowance = check.allowance(is_final);
        if gross.is_none() && allowance.is_none() {
            return Ok(());
        }
        let errors = self.output_cache.statistics.mean_errors(&check.output, None, check.arithmetic.output)?;
        outcome.bias = gross.and_then(|share| errors.gross_bias(share));
        if let Some(allowance) = allowance {
            outcome.bias = outcome.bias.or_else(|| errors.unexplained_bias(&allowance));
            outcome.tally.survey.change_decisive |= u64::from(errors.would_notice_no_change(&allowance));
        }
        Ok(())
    }
}

/// The integer outputs that are wrong in so few elements that rounding may be the cause.
fn rounded_outputs(stage: &Stage, outcomes: &[Outcome]) -> Vec<RString> {
    let mut names = Vec::new();
    for Outcome { output, rule, tally, .. } in outcomes {
        if tally.wrong.any()
            && *rule != Some(Rule::Ties)
            && !output.data_type.is_float()
            && stage.of(&output.name).is_some_and(|spread| spread.may_have_rounded(tally.wrong.count))
        {
            names.push(output.name.clone());
        }
    }
    names
}
