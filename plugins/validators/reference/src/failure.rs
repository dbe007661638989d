//! Puts a failure into words: first its cause, if the errors show one, and then the wrong elements.

use kernmark_inspect::{Walk, batch_note, counted, element_name, huge, input_tensors, stale};
use kernmark_plugin_api::{DataType, Draw, Inputs, Precision, Role, Ties, Trial, Value};

use crate::alignment::may_hold_indices;
use crate::bound::{Arithmetic, SHORT_SUM, SPARSE};
use crate::compare::Outcome;
use crate::options::{Options, place_of_bound};
use crate::rule::Rule;

/// Fewer mismatches than this can show any pattern by chance.
const MIN_FOR_PATTERN: usize = 4;
/// An error is widespread if one element in this many has it.
const WIDESPREAD: u64 = 100;
/// Errors up to this many times the bound may be the rounding of a longer computation than the problem states.
const SMALL_MARGIN: f64 = 8.0;
/// A short sum in a narrow type errs by up to about this many of its unit roundoffs, times the scale.
const NARROW_ROUNDINGS: f64 = 6.0;

/// An output that is wrong.
pub struct Failure {
    outcome: Outcome,
    arithmetic: Arithmetic,
    inputs: Inputs,
    input_types: Vec<DataType>,
    /// How the batch differs from the solution's first batch.
    batch_note: String,
    /// The inputs to which a further draw gave other contents than their own.
    varied: Vec<String>,
    /// The number of mismatches to list.
    listed: usize,
    syntax: Syntax,
    has_kernel_file: bool,
    fault: Option<Fault>,
    /// Advice that replaces any other advice.
    hint: Option<String>,
}

/// The cause that the errors point to.
struct Fault {
    name: String,
    remedy: Option<String>,
}

/// One key of the `precision` table in a kernel file.
#[derive(Clone, Copy)]
enum Declaration {
    Multiply(DataType),
    Accumulate(DataType),
}

impl Declaration {
    /// What a solution with this declaration does. `rounded` names the values that it rounds before it multiplies.
    fn behaviour(self, rounded: &str) -> String {
        match self {
            Self::Multiply(narrow) => format!("rounds {rounded} to {narrow}"),
            Self::Accumulate(narrow) => format!("accumulates in {narrow}"),
        }
    }

    fn key_and_type(self) -> (&'static str, DataType) {
        match self {
            Self::Multiply(narrow) => ("multiply", narrow),
            Self::Accumulate(narrow) => ("accumulate", narrow),
        }
    }

    fn toml(self) -> String {
        let (key, narrow) = self.key_and_type();
        format!("{key} = \"{narrow}\"")
    }

    fn python(self) -> String {
        let (key, narrow) = self.key_and_type();
        format!("\"{key}\": \"{narrow}\"")
    }
}

impl Fault {
    fn new(name: String) -> Self {
        Self { name, remedy: None }
    }

    /// The solution has the errors of `behaviour`, which it could declare with the line `toml`.
    fn undeclared_precision(behaviour: &str, toml: &str) -> Self {
        Self {
            name: format!("errs as if it {behaviour}"),
            remedy: Some(format!("if that is meant, declare it: {toml}")),
        }
    }
}

impl Failure {
    pub fn new(mut outcome: Outcome, trial: &Trial, options: &Options) -> Self {
        // A reason counts and names the values of a packed type.
        outcome.output.layout = outcome.output.layout.of_values(outcome.output.data_type);
        let inputs = input_tensors(trial.problem());
        let varied = Draw::of(trial.batch().inputs).into_iter().flat_map(|draw| draw.varied(trial.problem()));
        let mut failure = Self {
            arithmetic: Arithmetic::of(trial.problem(), trial.solution(), &outcome.output, options),
            outcome,
            inputs: trial.batch().inputs,
            input_types: inputs.map(|tensor| tensor.data_type).filter(|data_type| data_type.is_float()).collect(),
            batch_note: batch_note(trial),
            varied: varied.map(|tensor| tensor.name.to_string()).collect(),
            listed: options.mismatches,
            syntax: if trial.problem().task().is_some() { Syntax::Python } else { Syntax::KernelFile },
            has_kernel_file: trial.problem().kernel_file.is_some(),
            fault: None,
            hint: None,
        };
        failure.fault = failure.plain_fault().map(Fault::new).or_else(|| failure.arithmetic_fault());
        if failure.has_kernel_file && failure.is_unwritten_where_zero() {
            failure.hint = Some(format!(
                "if the reference skips these elements too, allow that: `undefined = \"unwritten\"` under `[check.{}]`",
                failure.output()
            ));
        }
        if let Some(Ties { scores, sizes: None }) = trial.problem().ties(failure.output())
            && failure.varied.iter().any(|name| name == scores)
            && matches!(Draw::of(failure.inputs), Some(Draw::Large | Draw::Huge | Draw::FarNegative))
        {
            failure.hint = Some(format!(
                "if the reference ranks values that it computes from {scores}, such as a softmax, those may tie where \
                 {scores} doesn't; let it write them, and name them in `ties` and `ties_shape`"
            ));
        }
        failure
    }

    pub fn output(&self) -> &str {
        &self.outcome.output.name
    }

    /// Whether the cause is still unknown, and short sums may show it.
    pub fn needs_sparse_inputs(&self) -> bool {
        self.fault.is_none() && self.outcome.bias.is_none() && self.inputs != SPARSE && self.arithmetic.can_be_sparse()
    }

    /// Takes the cause from the same output's failure on other inputs.
    pub fn explain_by(&mut self, other: Self) {
        self.fault = other.fault;
    }

    /// Records a precision with which the solution would have passed.
    pub fn explain_by_precision(&mut self, precision: Precision) {
        let multiply = precision.multiply.into_option().map(Declaration::Multiply);
        let accumulate = precision.accumulate.into_option().map(Declaration::Accumulate);
        let declarations: Vec<_> = [multiply, accumulate].into_iter().flatten().collect();
        let behaviour = join(&declarations, " and ", |declaration| declaration.behaviour("intermediate values"));
        let toml = self.syntax.line(&declarations);
        // Rounding affects every element, so a few wrong ones more likely have another cause.
        if self.fault.is_none() && self.outcome.tally.wrong.count * WIDESPREAD >= self.elements() {
            self.fault = Some(Fault::undeclared_precision(&behaviour, &toml));
        } else {
            self.hint = Some(format!("if it {behaviour}, which would explain these errors, declare that: {toml}"));
        }
    }

    /// Suggests ties if a few integers are wrong, and the floats that may be their scores are right.
    pub fn suspect_ties(&mut self, outcomes: &[Outcome]) {
        let Outcome { output, rule, tally, .. } = &self.outcome;
        let is_plain = may_hold_indices(output.data_type) && !matches!(rule, Some(Rule::Ties | Rule::Checker));
        if !is_plain || self.fault.is_some() || self.hint.is_some() || tally.wrong.count * 2 > self.elements() {
            return;
        }
        let may_be_scores = |other: &&Outcome| {
            other.output.data_type.is_float() && other.output.layout.sizes == output.layout.sizes && !other.is_wrong()
        };
        self.hint = outcomes.iter().find(may_be_scores).map(|scores| {
            format!(
                "{} is right; if {name} only chooses differently among equal scores, give `ties` and `ties_shape` \
                 under `[check.{name}]`, or write a `[checker]`",
                scores.output.name,
                name = output.name
            )
        });
    }

    /// Records the keys of a check with which the output would have been right.
    pub fn explain_by_freedom(&mut self, keys: &str) {
        let name =
            if keys.contains("ties") { "breaks ties differently" } else { "gives the right elements in another order" };
        self.fault = Some(Fault::new(name.into()));
        self.hint = Some(format!("if that is as good, allow it: {keys} under `[check.{}]`", self.output()));
    }

    /// The whole message. Its first line stands alone.
    pub fn reason(&self) -> String {
        let Outcome { output, tally, mismatches, .. } = &self.outcome;
        let mut lines = vec![self.summary()];
        if self.outcome.bias.is_some() {
            lines.push("each element is within its bound, but rounding doesn't explain their mean error".into());
        }
        for mismatch in mismatches.iter().take(self.listed) {
            let expected = mismatch.expected.as_ref().map(|expected| format!("expected {}, ", self.number(expected)));
            let expected = expected.unwrap_or_default();
            let got = self.number(&mismatch.got);
            lines.push(format!("{}: {expected}got {got}", element_name(output, mismatch.offset)));
        }
        if tally.error > 1.0 && tally.error.is_finite() {
            lines.push(format!("the largest error is {} times the bound", three_digits(tally.error)));
        }
        if let Some(advice) = self.advice() {
            lines.push(advice);
        }
        if !self.varied.is_empty() {
            let names = self.varied.join(" or ");
            let remedy = match self.syntax {
                Syntax::KernelFile => "give it a `range`; every draw stays inside that",
                Syntax::Python => "name it in `fixed=`, or in the task's `kernmark_fixed`",
            };
            lines.push(format!("if {names} never holds such values, {remedy}"));
        }
        lines.join("\n")
    }

    fn summary(&self) -> String {
        let name = self.output();
        let total = match self.outcome.bias {
            Some(bias) => bias.describe(name),
            None => {
                let wrong = self.outcome.tally.wrong.count;
                let verb = if wrong == 1 { "is" } else { "are" };
                format!("{wrong} of {} of {name} {verb} wrong", counted(self.elements(), "element"))
            }
        };
        match &self.fault {
            Some(fault) => format!("{}: {total}{}", fault.name, self.batch_note),
            None => format!("{total}{}", self.batch_note),
        }
    }

    fn advice(&self) -> Option<String> {
        if self.hint.is_some() {
            return self.hint.clone();
        }
        if let Some(fault) = &self.fault {
            return fault.remedy.clone();
        }
        let is_close = self.outcome.tally.error > 1.0 && self.outcome.tally.error <= SMALL_MARGIN;
        (is_close && self.arithmetic.stated.is_none() && self.varied.is_empty()).then(|| {
            let place = place_of_bound(self.has_kernel_file, self.output());
            let keys = if self.has_kernel_file { ": `terms` and `scale`, or `atol` and `rtol`" } else { "" };
            format!("if this is rounding, state a wider bound {place}{keys}")
        })
    }

    fn elements(&self) -> u64 {
        Walk::of(&self.outcome.output.layout).count
    }

    /// Each mismatch as `[expected, got]`.
    fn samples(&self) -> impl Iterator<Item = [f64; 2]> {
        let number = |value: &Value| value.as_f64().unwrap_or(f64::NAN);
        self.outcome.mismatches.iter().filter_map(move |it| Some([it.expected.as_ref()?, &it.got].map(number)))
    }

    /// Whether every wrong element still holds poison, where the reference has left its initial 0.
    fn is_unwritten_where_zero(&self) -> bool {
        let Outcome { output, tally, .. } = &self.outcome;
        let first = self.samples().next().map(|[_, got]| got);
        let is_poison = if output.data_type.is_float() {
            tally.nans == tally.wrong.count
        } else {
            self.samples().count() >= MIN_FOR_PATTERN && self.samples().all(|[_, got]| Some(got) == first)
        };
        output.role == Role::Output && tally.wrong.any() && tally.at_zero == tally.wrong.count && is_poison
    }

    /// A fault that the wrong values show by themselves.
    fn plain_fault(&self) -> Option<String> {
        let tally = &self.outcome.tally;
        if self.outcome.rule == Some(Rule::Checker) {
            return Some(if tally.nans > 0 { "gives NaN" } else { "the checker rejects it" }.into());
        }
        if let Some(fault) = self.outcome.index_fault {
            return Some(fault.into());
        }
        let [expected, got] = self.samples().next()?;
        let has_pattern = self.samples().count() >= MIN_FOR_PATTERN;
        let data_type = self.outcome.output.data_type;
        let is_stale =
            self.outcome.output.role == Role::Output && got.abs() == stale(data_type) && data_type.bytes() > 1;
        let is_poison = self.input_types.iter().any(|&data_type| got.abs() == huge(data_type));
        let is_missing_clamp =
            tally.at_zero == tally.wrong.count && has_pattern && self.samples().all(|[_, got]| got < 0.0);
        let is_constant = has_pattern && self.samples().all(|[_, other]| other == got);
        let fault = if tally.nans > 0 {
            "gives NaN where a number is expected".into()
        } else if tally.got_nonzero == 0 {
            "gives all zeros".into()
        } else if is_stale {
            format!("leaves {} unwritten, or uses what it held before the launch", self.output())
        } else if is_poison {
            "reads outside an input, and gives the huge number that lies around it".into()
        } else if !expected.is_finite() {
            format!("gives {} where {expected} is expected", self.number(&got.into()))
        } else if got.is_infinite() {
            "overflows to infinity".into()
        } else if self.is_tail() {
            format!("misses the last {}", counted(tally.wrong.count, "element"))
        } else if is_missing_clamp {
            "gives negative numbers where 0 is expected".into()
        } else if is_constant {
            format!("gives the constant {}", self.number(&got.into()))
        } else {
            return self.constant_factor();
        };
        Some(fault)
    }

    /// Whether the wrong elements are exactly the last ones.
    fn is_tail(&self) -> bool {
        let walk = Walk::of(&self.outcome.output.layout);
        let wrong = self.outcome.tally.wrong;
        wrong.count <= walk.count / 2 && walk.index(wrong.first()) + wrong.count == walk.count
    }

    fn constant_factor(&self) -> Option<String> {
        let ratios: Vec<_> = self.samples().map(|[expected, got]| got / expected).collect();
        let factor = ratios.iter().sum::<f64>() / ratios.len() as f64;
        let slack = ((factor - 1.0).abs() / 4.0).min(factor.abs() / 50.0);
        // The bound of 16-bit sums is so wide that few of the elements that are off count as wrong.
        let one_in = if self.arithmetic.accumulate.bytes() == 2 { WIDESPREAD } else { 4 };
        let is_widespread =
            ratios.len() >= MIN_FOR_PATTERN && self.outcome.tally.wrong.count > self.elements() / one_in;
        // Long integers that differ may round to the same `f64`.
        let is_constant = is_widespread && factor != 1.0 && ratios.iter().all(|ratio| (ratio - factor).abs() <= slack);
        let percent = three_digits((factor - 1.0).abs() * 100.0);
        is_constant.then(|| match factor {
            0.5..1.0 => format!("is {percent}% too small, by a constant factor"),
            1.0..1.5 => format!("is {percent}% too large, by a constant factor"),
            _ => format!("is off by a constant factor of {}", three_digits(factor)),
        })
    }

    /// A fault that the size of the errors shows. In a long sum, rounding and a few lost terms look alike.
    fn arithmetic_fault(&self) -> Option<Fault> {
        if let Some(declarations) = self.narrow_precision() {
            let behaviour = join(&declarations, " or ", |declaration| declaration.behaviour("its inputs"));
            let toml = join(&declarations, " or ", |declaration| self.syntax.line(&[declaration]));
            return Some(Fault::undeclared_precision(&behaviour, &toml));
        }
        let has_exact_or_short_sums = self.outcome.bias.is_none()
            && matches!(self.inputs, SPARSE | Inputs::SmallIntegers)
            && self.arithmetic.factors > 0;
        let name = match self.arithmetic.block_error {
            Some(_) => "loses terms of its sums, takes wrong scales, or rounds scaled values",
            None => "loses terms of its sums, or adds wrong ones",
        };
        has_exact_or_short_sums.then(|| Fault::new(name.into()))
    }

    /// The declarations of precision of which any one would explain the errors.
    fn narrow_precision(&self) -> Option<Vec<Declaration>> {
        let arithmetic = self.arithmetic.on(self.inputs);
        let tally = &self.outcome.tally;
        let is_short = arithmetic.terms.is_some_and(|terms| (1..=SHORT_SUM).contains(&terms));
        if !is_short || self.outcome.rule != Some(Rule::Derived) || self.outcome.bias.is_some() {
            return None;
        }
        let narrow = [DataType::F32, DataType::F16, DataType::BF16].into_iter().find(|narrow| {
            narrow.unit_roundoff() > arithmetic.accumulate.unit_roundoff()
                && tally.scaled_error <= NARROW_ROUNDINGS * narrow.unit_roundoff()
        })?;
        let is_finer = |data_type: &DataType| data_type.unit_roundoff() < narrow.unit_roundoff();
        let fits = |got: f64| narrow.encode(&got.into()).and_then(|bytes| narrow.decode(&bytes)) == Some(got.into());
        // A wider output shows whether the sums were held in the narrow type.
        let sums_show = is_finer(&arithmetic.output) && self.samples().all(|[_, got]| fits(got));
        let mut declarations = Vec::new();
        if !sums_show && self.input_types.iter().any(is_finer) {
            declarations.push(Declaration::Multiply(if narrow == DataType::F16 { DataType::TF32 } else { narrow }));
        }
        declarations.push(Declaration::Accumulate(narrow));
        Some(declarations)
    }

    /// Formats a number with enough digits to show an error in the output's type.
    fn number(&self, value: &Value) -> String {
        match *value {
            Value::Float(number) if self.outcome.output.data_type == DataType::F64 => format!("{number:?}"),
            Value::Float(number) => format!("{:?}", number as f32),
            _ => value.to_string(),
        }
    }
}

fn join(declarations: &[Declaration], separator: &str, text: impl Fn(Declaration) -> String) -> String {
    declarations.iter().copied().map(text).collect::<Vec<_>>().join(separator)
}

/// Where a solution declares its precision.
#[derive(Clone, Copy)]
enum Syntax {
    KernelFile,
    Python,
}

impl Syntax {
    /// The line that makes these declarations.
    fn line(self, declarations: &[Declaration]) -> String {
        match self {
            Self::KernelFile => format!("`precision = {{ {} }}`", join(declarations, ", ", Declaration::toml)),
            Self::Python => {
                let table = format!("{{{}}}", join(declarations, ", ", Declaration::python));
                format!("`kernmark_precision = {table}` in its file, or `precision={table}`")
            }
        }
    }
}

/// Formats a number to three significant digits.
pub fn three_digits(number: f64) -> String {
    let rounded: f64 = format!("{number:.2e}").parse().unwrap_or(number);
    if (1e-4..1e7).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}
