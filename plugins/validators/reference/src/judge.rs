//! Judges one launch: each output by its rule, with as few noisy runs of the reference as that takes.

use std::collections::HashMap;
use std::rc::Rc;

use kernmark_inspect::{Inspector, is_timed, outputs};
use kernmark_plugin_api::{
    Compiler, DataType, Draw, Expected, Inputs, Precision, Problem, RString, Result, Setup, Solution, Trial,
};

use crate::bias;
use crate::bound::Arithmetic;
use crate::compare::{self, Outcome};
use crate::facts::{Facts, Magnitudes};
use crate::model::{self, Model};
use crate::options::Options;
use crate::output::Output;
use crate::rule::{Case, Rule};
use crate::spread::{STAGES, Spreads, Stage};

/// Outputs of fewer elements are compared in about the time that their digest would take.
const MIN_ELEMENTS_TO_REMEMBER: u64 = 1 << 18;
/// Kernels with atomics give new bytes on every launch.
const MAX_REMEMBERED: usize = 1024;
/// The step from full precision to a narrow type is so large that it makes one element in so many wrong, at least.
const WRONG_BY_PRECISION: u64 = 16;
/// The draws that round like ordinary ones, for a reference that can't be run with noise.
const GENTLE_DRAWS: [Draw; 3] = [Draw::Small, Draw::Negative, Draw::SmallInPlace];

pub struct Judge {
    inspector: Inspector,
    compiler: Option<Compiler>,
    options: Options,
    facts: Facts,
    spreads: Spreads,
    /// Launches that have passed on this problem. The same bytes, judged by the same bound, pass again.
    passed: HashMap<Launch, Vec<Outcome>>,
    /// Whether the reference has NaNs or infinities on the problem's own inputs.
    has_specials: bool,
}

/// All that a verdict on a launch depends on, within a problem.
#[derive(PartialEq, Eq, Hash)]
struct Launch {
    inputs: Inputs,
    precision: [Option<DataType>; 2],
    amplification: Option<u64>,
    is_timed: bool,
    digests: Vec<u64>,
}

impl Judge {
    pub fn new(setup: &Setup, options: Options) -> Result<Self> {
        Ok(Self {
            inspector: compare::inspector(setup.device()?),
            compiler: setup.compiler().ok(),
            options,
            facts: Facts::new(setup.device()?),
            spreads: Spreads::new(setup.noisy_reference().ok()),
            passed: HashMap::new(),
            has_specials: false,
        })
    }

    pub fn begin_problem(&mut self, problem: &Problem) {
        self.inspector.prepare(self.compiler.as_ref());
        if !problem.is_multilinear() {
            self.facts.statistics.prepare(self.compiler.as_ref());
        }
        self.facts.begin(problem);
        self.spreads.clear();
        self.passed.clear();
        self.has_specials = false;
    }

    pub fn begin_solution(&mut self) {
        self.spreads.begin_solution();
    }

    /// Whether a lack of memory has cost the solution at hand some of its checks.
    pub fn lacks_memory(&self) -> bool {
        self.spreads.lacks_memory
    }

    /// Does what has to be done before the solution can have harmed the inputs.
    pub fn begin_batch(&mut self, trial: &mut Trial) -> Result<()> {
        if trial.reference_pieces()? == 1 {
            trial.reference(0)?;
        }
        if trial.problem().is_multilinear() { Ok(()) } else { self.facts.keep_before(trial) }
    }

    /// How each output compares. `None` on a further draw that has turned out to be too much for the reference.
    pub fn outcomes(&mut self, trial: &mut Trial) -> Result<Option<Vec<Outcome>>> {
        let launch = self.identify(trial)?;
        if let Some(outcomes) = launch.as_ref().and_then(|launch| self.passed.get(launch)) {
            return Ok(Some(outcomes.clone()));
        }
        let Some(outcomes) = self.compare_in_stages(trial, trial.solution(), STAGES.len())? else { return Ok(None) };
        let has_specials = outcomes.iter().any(|outcome| outcome.tally.expects_special != 0);
        match Draw::of(trial.batch().inputs) {
            Some(_) if has_specials && !self.has_specials => return Ok(None),
            None if trial.batch().inputs == Inputs::default() => self.has_specials = has_specials,
            _ => {}
        }
        if let Some(launch) = launch.filter(|_| !outcomes.iter().any(Outcome::is_wrong)) {
            if self.passed.len() == MAX_REMEMBERED {
                self.passed.clear();
            }
            self.passed.insert(launch, outcomes.clone());
        }
        Ok(Some(outcomes))
    }

    /// The further draws on which the solution can be judged. If none is to be run, they aren't tried out either.
    pub fn draws(&mut self, trial: &mut Trial, untried: bool) -> Result<Vec<Draw>> {
        let problem = trial.problem();
        let has_expected = problem.outputs().any(|output| output.expected.is_some());
        if problem.is_multilinear() || has_expected || trial.reference_pieces()? == 0 {
            return Ok(Vec::new());
        }
        let model = Model::of(problem, trial.solution().precision);
        let varying = Draw::ALL.iter().copied().filter(|draw| draw.varied(problem).count() > 0);
        if untried {
            return Ok(varying.collect());
        }
        let mut draws = Vec::new();
        for draw in varying {
            // The one shows all that the other would.
            if draw == Draw::Negative && draws.contains(&Draw::FarNegative) {
                continue;
            }
            let is_sound = match self.stage(trial, draw.inputs(), model, 0)? {
                Some(stage) => stage.is_sound(self.has_specials),
                None => GENTLE_DRAWS.contains(&draw) && self.stage(trial, Inputs::default(), model, 0)?.is_none(),
            };
            draws.extend(is_sound.then_some(draw));
        }
        Ok(draws)
    }

    /// The finest precision that the solution could declare to pass this launch, if noise judged it.
    pub fn explaining_precision(&mut self, trial: &mut Trial, outcomes: &[Outcome]) -> Result<Option<Precision>> {
        let wrong = || outcomes.iter().filter(|outcome| outcome.is_wrong());
        let is_narrow = Model::of(trial.problem(), trial.solution().precision).narrow.is_some();
        let may_be_rounding = |Outcome { output, rule, tally, bias, .. }: &Outcome| {
            let is_widespread = bias.is_some() || tally.wrong.count * WRONG_BY_PRECISION >= output.layout.count();
            *rule == Some(Rule::Noise) && tally.nans == 0 && (is_narrow || is_widespread)
        };
        // On a further draw, the bound of a lower precision is wide enough for many a mistake.
        if !wrong().all(may_be_rounding) || Draw::of(trial.batch().inputs).is_some() {
            return Ok(None);
        }
        let error = wrong().map(|outcome| outcome.tally.scaled_error).fold(0.0, f64::max);
        for precision in model::lower_precisions(trial.problem(), trial.solution().precision, error) {
            let solution = Solution { precision, ..trial.solution().clone() };
            let outcomes = self.compare_in_stages(trial, &solution, STAGES.len() - 1)?;
            if outcomes.is_some_and(|outcomes| !outcomes.iter().any(Outcome::is_wrong)) {
                return Ok(Some(precision));
            }
        }
        Ok(None)
    }

    fn stage(&mut self, trial: &mut Trial, inputs: Inputs, model: Model, index: usize) -> Result<Option<Rc<Stage>>> {
        if trial.reference_pieces()? > 1 {
            self.spreads.lacks_memory = true;
            return Ok(None);
        }
        self.spreads.stage(&mut self.facts, inputs, model, index)
    }

    fn identify(&mut self, trial: &mut Trial) -> Result<Option<Launch>> {
        let elements: u64 = outputs(trial).map(|output| output.layout.count()).sum();
        let pieces = trial.reference_pieces()?;
        if pieces == 0 || (pieces == 1 && elements < MIN_ELEMENTS_TO_REMEMBER) {
            return Ok(None);
        }
        let Precision { multiply, accumulate } = trial.solution().precision;
        Ok(Some(Launch {
            inputs: trial.batch().inputs,
            precision: [multiply, accumulate].map(Option::from),
            amplification: trial.solution().amplification().map(f64::to_bits),
            is_timed: is_timed(trial),
            digests: self.inspector.digests(outputs(trial))?,
        }))
    }

    fn compare_in_stages(
        &mut self,
        trial: &mut Trial,
        solution: &Solution,
        stages: usize,
    ) -> Result<Option<Vec<Outcome>>> {
        let inputs = trial.batch().inputs;
        let is_further = Draw::of(inputs).is_some();
        let model = Model::of(trial.problem(), solution.precision);
        let is_settled = |output| Arithmetic::of(trial.problem(), solution, output, &self.options).is_settled;
        let needs_noise = is_further || !outputs(trial).all(is_settled);
        let is_gentle = Draw::of(inputs).is_some_and(|draw| GENTLE_DRAWS.contains(&draw));
        let mut outcomes = None;
        for index in 0..stages {
            let stage = if needs_noise { self.stage(trial, inputs, model, index)? } else { None };
            match &stage {
                Some(stage) if is_further && !stage.is_sound(self.has_specials) => return Ok(None),
                // The runs have stopped short, for want of memory or because the reference strayed.
                None if is_further && (index > 0 || !is_gentle) => return Ok(None),
                _ => {}
            }
            let found = outcomes.insert(self.compare(trial, solution, stage.as_deref(), &[])?);
            let rounded = stage.as_deref().map_or(Vec::new(), |stage| rounded_outputs(stage, found));
            if !rounded.is_empty() {
                *found = self.compare(trial, solution, stage.as_deref(), &rounded)?;
            }
            if stage.is_none() || !found.iter().any(Outcome::is_wrong) {
                break;
            }
        }
        Ok(outcomes)
    }

    /// The integers of the `rounded` outputs may be off by 1.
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
            let parts = trial.reference(piece)?;
            let cases = parts
                .iter()
                .map(|part| {
                    Ok(Case {
                        may_round: rounded.contains(&part.got.name),
                        ..self.case(problem, inputs, solution, part, stage)?
                    })
                })
                .collect::<Result<Vec<_>>>()?;
            let parts: Vec<_> = parts.into_iter().zip(cases.iter().map(|case| case.limits(surveys))).collect();
            compare::compare(&mut self.inspector, &parts, self.options.mismatches, &mut outcomes)?;
            for ((part, _), case) in parts.iter().zip(&cases) {
                let outcome = outcomes.iter_mut().find(|outcome| outcome.output.name == part.got.name);
                if let Some(outcome) = outcome.filter(|outcome| !outcome.is_wrong()) {
                    outcome.is_too_coarse = case.is_too_coarse();
                    self.test_bias(case, stage.is_some_and(|stage| stage.is_final), outcome)?;
                }
            }
        }
        Ok(outcomes)
    }

    fn case<'a>(
        &mut self,
        problem: &'a Problem,
        inputs: Inputs,
        solution: &Solution,
        part: &Expected,
        stage: Option<&'a Stage>,
    ) -> Result<Case<'a>> {
        let arithmetic = Arithmetic::of(problem, solution, &part.got, &self.options);
        let mut case = Case {
            problem,
            inputs,
            arithmetic: Arithmetic { has_scale: part.scale.is_some(), ..arithmetic },
            model: Model::of(problem, solution.precision).for_output(part.got.data_type),
            output: Output::new(&part.got, &part.expected),
            magnitudes: Magnitudes::default(),
            spread: stage.and_then(|stage| stage.of(&part.got.name)),
            may_round: false,
        };
        if !problem.is_multilinear() || case.spread.is_some() || case.gross_gain().is_some() {
            (case.output, case.magnitudes) = self.facts.output(case.inputs, part)?;
        }
        Ok(case)
    }

    fn test_bias(&mut self, case: &Case, is_final: bool, outcome: &mut Outcome) -> Result<()> {
        let gross = case.gross_gain().filter(|_| case.output.walk.count >= bias::MIN_ELEMENTS_IF_GROSS);
        let allowance = case.allowance(is_final);
        if gross.is_none() && allowance.is_none() {
            return Ok(());
        }
        let errors = self.facts.statistics.mean_errors(&case.output, None, case.arithmetic.output)?;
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
    let may_be_rounded = |Outcome { output, tally, .. }: &&Outcome| {
        let wrong = tally.wrong.count;
        wrong > 0 && !output.data_type.is_float() && stage.of(&output.name).is_some_and(|it| it.may_have_rounded(wrong))
    };
    outcomes.iter().filter(may_be_rounded).map(|outcome| outcome.output.name.clone()).collect()
}
