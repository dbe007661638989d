//! Putting a failure into words: first the fault, where its errors give it away, then the wrong elements.

use kernmark_inspect::{Walk, counted, element_name, huge, occasion, stale};
use kernmark_plugin_api::{Access, DataType, Draw, Inputs, Precision, Role, Trial, Value};

use crate::bound::{Arithmetic, SHORT_SUM, SPARSE};
use crate::compare::{Mismatch, Outcome};
use crate::options::Options;
use crate::rule::Rule;

/// Fewer mismatches than this have any pattern by chance.
const PATTERN: usize = 4;
/// An error is widespread if one element in so many has it.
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
    occasion: String,
    /// The inputs to which a further draw gave other contents than their own.
    varied: Vec<String>,
    listed: usize,
    fault: Option<Fault>,
    /// Advice that goes before any other.
    hint: Option<String>,
}

/// What the errors say of their cause.
struct Fault {
    name: String,
    remedy: Option<String>,
}

impl From<String> for Fault {
    fn from(name: String) -> Self {
        Self { name, remedy: None }
    }
}

impl Failure {
    pub fn new(outcome: Outcome, trial: &Trial, options: &Options) -> Self {
        let inputs = trial.problem().tensors().filter(|tensor| tensor.access != Access::Write);
        let varied = Draw::of(trial.batch().inputs).into_iter().flat_map(|draw| draw.varied(trial.problem()));
        let mut failure = Self {
            arithmetic: Arithmetic::of(trial.problem(), trial.solution(), &outcome.output, options),
            outcome,
            inputs: trial.batch().inputs,
            input_types: inputs.map(|tensor| tensor.data_type).filter(|data_type| data_type.is_float()).collect(),
            occasion: occasion(trial),
            varied: varied.map(|tensor| tensor.name.to_string()).collect(),
            listed: options.mismatches,
            fault: None,
            hint: None,
        };
        failure.fault = failure.plain_fault().map(Fault::from).or_else(|| failure.arithmetic_fault());
        failure
    }

    pub fn output(&self) -> &str {
        &self.outcome.output.name
    }

    /// Whether its fault has no name yet, and short sums may give it one.
    pub fn needs_sparse_inputs(&self) -> bool {
        self.fault.is_none() && self.outcome.bias.is_none() && self.inputs != SPARSE && self.arithmetic.can_be_sparse()
    }

    /// Takes its fault from the same output's failure on other inputs.
    pub fn explain_by(&mut self, other: Self) {
        self.fault = other.fault;
    }

    /// Takes in a precision with which it would have passed.
    pub fn explain_by_precision(&mut self, precision: Precision) {
        let parts = [("multiply", precision.multiply), ("accumulate", precision.accumulate)];
        let parts: Vec<_> = parts.into_iter().filter_map(|(key, narrow)| Some((key, narrow.into_option()?))).collect();
        let act = |&(key, narrow): &(&str, DataType)| match key {
            "multiply" => format!("rounds intermediate values to {narrow}"),
            _ => format!("accumulates in {narrow}"),
        };
        let acts: Vec<_> = parts.iter().map(act).collect();
        let keys: Vec<_> = parts.iter().map(|(key, narrow)| format!("{key} = \"{narrow}\"")).collect();
        let (acts, declaration) = (acts.join(" and "), format!("`precision = {{ {} }}`", keys.join(", ")));
        // Rounding leaves no element alone, so a few wrong ones are more likely another fault.
        if self.fault.is_none() && self.outcome.tally.wrong.count * WIDESPREAD >= self.elements() {
            let remedy = Some(format!("if that is meant, declare it: {declaration}"));
            self.fault = Some(Fault { name: format!("errs as if it {acts}"), remedy });
        } else {
            self.hint = Some(format!("if it {acts}, which would explain these errors, declare that: {declaration}"));
        }
    }

    pub fn reason(&self) -> String {
        let Outcome { output, tally, mismatches, .. } = &self.outcome;
        let (name, wrong, all) = (&output.name, tally.wrong.count, counted(self.elements(), "element"));
        let total = format!("{wrong} of {all} of {name} {} wrong", if wrong == 1 { "is" } else { "are" });
        let total = self.outcome.bias.map_or(total, |bias| bias.describe(name));
        let mut lines = vec![match &self.fault {
            Some(fault) => format!("{}: {total}{}", fault.name, self.occasion),
            None => format!("{total}{}", self.occasion),
        }];
        if self.outcome.bias.is_some() {
            lines.push("each element is within its bound, but rounding doesn't explain their mean error".into());
        }
        lines.extend(mismatches.iter().take(self.listed).map(|Mismatch { offset, expected, got }| {
            let [expected, got] = [expected, got].map(|value| self.number(value));
            format!("{}: expected {expected}, got {got}", element_name(output, *offset))
        }));
        if tally.error > 1.0 && tally.error.is_finite() {
            lines.push(format!("the largest error is {} times the bound", rough(tally.error)));
        }
        lines.extend(self.hint.clone().or_else(|| self.advice()));
        if !self.varied.is_empty() {
            let names = self.varied.join(" or ");
            lines.push(format!("if {names} never holds such values, give it a `range`; every draw stays inside that"));
        }
        lines.join("\n")
    }

    fn advice(&self) -> Option<String> {
        if let Some(fault) = &self.fault {
            return fault.remedy.clone();
        }
        let is_close = self.outcome.tally.error > 1.0 && self.outcome.tally.error <= SMALL_MARGIN;
        (is_close && self.arithmetic.stated.is_none() && self.varied.is_empty()).then(|| {
            let name = self.output();
            format!("if this is rounding, state a wider bound under `[check.{name}]`: `terms` and `scale`, or `atol` and `rtol`")
        })
    }

    fn elements(&self) -> u64 {
        Walk::of(&self.outcome.output.layout).count
    }

    /// Each mismatch as expected and got.
    fn samples(&self) -> impl Iterator<Item = [f64; 2]> {
        let number = |value: &Value| value.as_f64().unwrap_or(f64::NAN);
        self.outcome.mismatches.iter().map(move |mismatch| [&mismatch.expected, &mismatch.got].map(number))
    }

    /// A fault that the wrong values show by themselves.
    fn plain_fault(&self) -> Option<String> {
        let tally = &self.outcome.tally;
        let [expected, got] = self.samples().next()?;
        let every = |holds: &dyn Fn([f64; 2]) -> bool| self.samples().count() >= PATTERN && self.samples().all(holds);
        let data_type = self.outcome.output.data_type;
        let is_stale =
            self.outcome.output.role == Role::Output && got.abs() == stale(data_type) && data_type.bytes() > 1;
        let is_poison = self.input_types.iter().any(|&data_type| got.abs() == huge(data_type));
        Some(match () {
            () if tally.nans > 0 => "gives NaN where a number is expected".into(),
            () if tally.got_nonzero == 0 => "gives all zeros".into(),
            () if is_stale => format!("leaves {} unwritten, or uses what it held before the launch", self.output()),
            () if is_poison => "reads outside an input, and gives the huge number that lies around it".into(),
            () if !expected.is_finite() => format!("gives {} where {expected} is expected", self.number(&got.into())),
            () if got.is_infinite() => "overflows to infinity".into(),
            () if self.is_tail() => format!("misses the last {}", counted(tally.wrong.count, "element")),
            () if tally.at_zero == tally.wrong.count && every(&|[_, got]| got < 0.0) => {
                "gives negative numbers where 0 is expected".into()
            }
            () if every(&|[_, other]| other == got) => format!("gives the constant {}", self.number(&got.into())),
            () => return self.constant_factor(),
        })
    }

    /// Whether the wrong elements are exactly the last ones.
    fn is_tail(&self) -> bool {
        let (walk, wrong) = (Walk::of(&self.outcome.output.layout), self.outcome.tally.wrong);
        wrong.count <= walk.count / 2 && walk.index(wrong.first()) + wrong.count == walk.count
    }

    fn constant_factor(&self) -> Option<String> {
        let ratios: Vec<_> = self.samples().map(|[expected, got]| got / expected).collect();
        let factor = ratios.iter().sum::<f64>() / ratios.len() as f64;
        let slack = ((factor - 1.0).abs() / 4.0).min(factor.abs() / 50.0);
        // The bound of 16-bit sums is so wide that few of the elements that are off count as wrong.
        let one_in = if self.arithmetic.accumulate.bytes() == 2 { WIDESPREAD } else { 4 };
        let is_widespread = ratios.len() >= PATTERN && self.outcome.tally.wrong.count > self.elements() / one_in;
        let is_constant = is_widespread && ratios.iter().all(|ratio| (ratio - factor).abs() <= slack);
        let percent = rough((factor - 1.0).abs() * 100.0);
        is_constant.then(|| match factor {
            0.5..1.0 => format!("is {percent}% too small, by a constant factor"),
            1.0..1.5 => format!("is {percent}% too large, by a constant factor"),
            _ => format!("is off by a constant factor of {}", rough(factor)),
        })
    }

    /// A fault that the size of the errors shows. In a long sum, rounding and a few lost terms look alike.
    fn arithmetic_fault(&self) -> Option<Fault> {
        if let Some(declarations) = self.narrow_precision() {
            let act = |&(key, narrow): &(&str, DataType)| match key {
                "multiply" => format!("rounds its inputs to {narrow}"),
                _ => format!("accumulates in {narrow}"),
            };
            let line = |&(key, narrow): &(&str, DataType)| format!("`precision = {{ {key} = \"{narrow}\" }}`");
            let (acts, lines): (Vec<_>, Vec<_>) = declarations.iter().map(|each| (act(each), line(each))).unzip();
            let remedy = format!("if that is meant, declare it: {}", lines.join(" or "));
            return Some(Fault { name: format!("errs as if it {}", acts.join(" or ")), remedy: Some(remedy) });
        }
        let is_probe = self.outcome.bias.is_none()
            && matches!(self.inputs, SPARSE | Inputs::SmallIntegers)
            && self.arithmetic.factors > 0;
        is_probe.then(|| String::from("loses terms of its sums, or adds wrong ones").into())
    }

    /// The declarations of precision that would explain the errors, as key and type.
    fn narrow_precision(&self) -> Option<Vec<(&'static str, DataType)>> {
        let (arithmetic, tally) = (self.arithmetic.on(self.inputs), &self.outcome.tally);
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
        let may_multiply = !sums_show && self.input_types.iter().any(is_finer);
        let multiply = ("multiply", if narrow == DataType::F16 { DataType::TF32 } else { narrow });
        Some(may_multiply.then_some(multiply).into_iter().chain([("accumulate", narrow)]).collect())
    }

    /// With as many digits as it takes to see an error in the output's type.
    fn number(&self, value: &Value) -> String {
        match *value {
            Value::Float(number) if self.outcome.output.data_type == DataType::F64 => format!("{number:?}"),
            Value::Float(number) => format!("{:?}", number as f32),
            _ => value.to_string(),
        }
    }
}

/// A number to three significant digits.
pub fn rough(number: f64) -> String {
    let rounded: f64 = format!("{number:.2e}").parse().unwrap_or(number);
    if (1e-4..1e7).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}
