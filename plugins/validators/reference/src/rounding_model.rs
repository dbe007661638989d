//! The roundings that a correct solution may make, expressed as noise for the reference.

use kernmark_inspect::input_tensors;
use kernmark_plugin_api::{DataType, Draw, Inputs, Noise, Precision, Problem, RSome, Rounding, Tensor};

use crate::bound::{coarser, declared_type};

/// Noise is this many times a real rounding, to cover other formulas and other orders of a sum.
const GAIN: f64 = 32.0;
/// The gain for a 16-bit type. Such a type has no room for more, and its noise is added in more places than a kernel
/// rounds in.
const NARROW_GAIN: f64 = 3.0;
/// Further draws look for gross errors, and they magnify rounding errors. So they multiply the two gains by these
/// factors.
const FURTHER_GAIN: f64 = 4.0;
const FURTHER_NARROW_GAIN: f64 = 2.0;
/// Rounding intermediate values errs by no more than this many of the type's unit roundoffs, times an element's size.
const MAX_NARROW_ROUNDINGS: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RoundingModel {
    /// The type of the arithmetic: `f32` or `f64`.
    pub working: DataType,
    /// The type to which intermediate values may be rounded.
    pub narrow: Option<DataType>,
    /// The type in which sums are accumulated.
    pub sums: DataType,
    /// Whether `narrow` comes from a declared precision, and not from the inputs' types.
    pub is_declared: bool,
    /// The working type of the noisy runs, which all outputs share.
    noisy: DataType,
    /// Whether an `f64` output has to be computed in `f64`, whatever the other outputs are.
    has_double_inputs: bool,
}

impl RoundingModel {
    pub fn of(problem: &Problem, precision: Precision) -> Self {
        let is_float = |data_type: &DataType| data_type.is_float();
        let is_16_bit = |data_type: &DataType| data_type.bytes() == 2;
        let inputs: Vec<_> = input_tensors(problem).map(|tensor| tensor.data_type).filter(is_float).collect();
        let outputs: Vec<_> = problem.outputs().map(|tensor| tensor.data_type).filter(is_float).collect();
        let multiply = declared_type(problem, precision, |precision| precision.multiply);
        let accumulate = declared_type(problem, precision, |precision| precision.accumulate);
        let declared = multiply.into_iter().chain(accumulate).reduce(coarser);

        let result = if outputs.is_empty() { &inputs } else { &outputs };
        let result = result.iter().copied().reduce(coarser);
        let declares_double = declared.is_none_or(|declared| declared == DataType::F64);
        let has_double_inputs = declares_double && inputs.iter().all(|&data_type| data_type == DataType::F64);
        let is_double =
            result == Some(DataType::F64) && inputs.iter().all(|data_type| data_type.bytes() >= 4) && declares_double;
        let working = if is_double { DataType::F64 } else { DataType::F32 };
        let is_coarser = |data_type: &DataType| data_type.unit_roundoff() > working.unit_roundoff();
        // 8-bit inputs are widened before anything is computed from them, at least to the output's type.
        let has_float8_input = inputs.iter().any(|data_type| data_type.is_float8());
        let widened = outputs.into_iter().filter(|output| has_float8_input && is_16_bit(output));
        let usual = inputs.into_iter().filter(|data_type| !data_type.is_float8()).chain(widened).filter(is_coarser);
        let declared = declared.filter(is_coarser);
        Self {
            working,
            narrow: usual.chain(declared).reduce(coarser),
            sums: accumulate.filter(is_coarser).unwrap_or(working),
            is_declared: declared.is_some(),
            noisy: working,
            has_double_inputs,
        }
    }

    /// The model for an output of this type. An `f64` output needs `f64` arithmetic even if another output is coarser.
    pub fn for_output(self, output: DataType) -> Self {
        let is_double = output == DataType::F64 && self.has_double_inputs;
        if is_double { Self { working: output, sums: output, ..self } } else { self }
    }

    pub fn noise(self, inputs: Inputs, is_first_run: bool) -> Noise {
        let is_further = Draw::of(inputs).is_some();
        let working = Rounding { data_type: self.working, gain: self.gain(inputs) * self.magnification() };
        let narrow = |data_type| match data_type {
            _ if data_type == self.working => working,
            DataType::F32 => Rounding { data_type, gain: self.gain(inputs) },
            _ => Rounding { data_type, gain: NARROW_GAIN * if is_further { FURTHER_NARROW_GAIN } else { 1.0 } },
        };
        // The test for bias needs one run in which no other noise hides the drift of the sums.
        let intermediates = self.narrow.filter(|_| is_further || !is_first_run);
        Noise {
            arithmetic: working,
            sums: narrow(self.sums),
            intermediates: intermediates.map(narrow).into(),
            narrows_every_input: self.is_declared || self.narrow == Some(DataType::F32),
            // On its own inputs, a reference may well use the range of a double.
            limits_range: is_further,
        }
    }

    fn gain(self, inputs: Inputs) -> f64 {
        GAIN * if Draw::of(inputs).is_some() { FURTHER_GAIN } else { 1.0 }
    }

    /// The factor by which the noise is enlarged, because a double can't hold noise as fine as its own rounding.
    fn magnification(self) -> f64 {
        (Rounding::FINEST / GAIN).max(self.noisy.unit_roundoff()) / self.working.unit_roundoff()
    }

    /// The factor on a run's errors that undoes the magnification. A narrow type's noise is far larger, and isn't
    /// magnified.
    pub fn shrink(self) -> f64 {
        if self.narrow.is_some() { 1.0 } else { 1.0 / self.magnification() }
    }

    /// The relative error of one noisy operation in the working type, after [`Self::shrink`].
    pub fn amplitude(self, inputs: Inputs) -> f64 {
        self.gain(inputs) * self.working.unit_roundoff() * self.magnification() * self.shrink()
    }

    /// The unit roundoff of the narrow type, if the last steps towards an output of this type may be taken in it.
    pub fn narrow_roundoff(self, output: DataType) -> f64 {
        let applies = |_: &DataType| self.is_declared || output.bytes() <= 2;
        self.narrow.filter(applies).map_or(0.0, DataType::unit_roundoff)
    }

    /// The error above which an element is grossly wrong, as a share of its size.
    pub fn gross_error(self) -> f64 {
        match self.narrow {
            _ if self.sums != self.working => 1.0 / 2.0,
            Some(narrow) if narrow != DataType::F32 => 1.0 / 8.0,
            _ => 1.0 / 64.0,
        }
    }
}

/// The precisions below a solution's own that might explain an error of this share of an element, finest first.
pub fn lower_precisions(problem: &Problem, own: Precision, error: f64) -> Vec<Precision> {
    let usual = RoundingModel::of(problem, own);
    let multiply = |data_type| Precision { multiply: RSome(data_type), ..own };
    let accumulate = |data_type| Precision { accumulate: RSome(data_type), ..own };
    let is_double = |output: &Tensor| usual.for_output(output.data_type).working == DataType::F64;
    let mut lower = Vec::new();
    if problem.outputs().any(is_double) && error <= usual.gross_error() {
        lower.push(accumulate(DataType::F32));
    }
    if usual.working == DataType::F64 {
        return lower;
    }
    let narrow_types = match usual.narrow {
        Some(narrow) if narrow.bytes() == 2 => vec![narrow],
        _ => vec![DataType::TF32, DataType::F16, DataType::BF16],
    };
    let reaches = |data_type: &&DataType| error <= MAX_NARROW_ROUNDINGS * data_type.unit_roundoff();
    let mut narrow: Vec<_> = narrow_types.iter().filter(reaches).copied().map(multiply).collect();
    narrow.extend(narrow_types.iter().filter(|data_type| data_type.bytes() == 2).copied().map(accumulate));
    narrow.retain(|&precision| error <= RoundingModel::of(problem, precision).gross_error());
    narrow.sort_by_key(|&precision| RoundingModel::of(problem, precision).narrow == Some(DataType::BF16));
    lower.extend(narrow);
    lower
}

#[cfg(test)]
mod tests {
    use DataType as T;
    use kernmark_plugin_api::{Access, Argument, Layout};

    use super::*;

    fn model(inputs: &[DataType], output: DataType, precision: Precision) -> (DataType, Option<DataType>, DataType) {
        let tensor = |data_type, access| Argument::Tensor(Tensor::new("x", data_type, Layout::row_major(&[1]), access));
        let arguments = inputs.iter().map(|&input| tensor(input, Access::Read)).chain([tensor(output, Access::Write)]);
        let model = RoundingModel::of(&Problem { arguments: arguments.collect(), ..Problem::default() }, precision);
        (model.working, model.narrow, model.sums)
    }

    #[test]
    fn intermediate_values_have_the_type_of_the_inputs() {
        let plain = |inputs: &[DataType], output| model(inputs, output, Precision::default());
        assert_eq!(plain(&[T::F32], T::F16), (T::F32, None, T::F32));
        assert_eq!(plain(&[T::F32, T::BF16, T::I8], T::F32), (T::F32, Some(T::BF16), T::F32));
        assert_eq!(plain(&[T::E4M3], T::F16), (T::F32, Some(T::F16), T::F32));
        assert_eq!(plain(&[T::F64], T::I32), (T::F64, None, T::F64));
        assert_eq!(plain(&[T::F32], T::F64), (T::F64, Some(T::F32), T::F64));
    }

    #[test]
    fn a_declared_precision_only_coarsens() {
        let sums = |data_type| Precision { accumulate: RSome(data_type), ..Precision::default() };
        assert_eq!(model(&[T::F32], T::F32, sums(T::F16)), (T::F32, Some(T::F16), T::F16));
        assert_eq!(model(&[T::F32], T::F32, sums(T::F64)), (T::F32, None, T::F32));
        assert_eq!(model(&[T::F64], T::F64, sums(T::F32)), (T::F32, None, T::F32));
    }
}
