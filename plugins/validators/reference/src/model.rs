//! The roundings that a right solution may make, as noise for the reference.

use kernmark_plugin_api::{Access, DataType, Draw, Inputs, Noise, Precision, Problem, RSome, Rounding, Tensor};

use crate::bound::coarser;

/// Noise is this many times a real rounding, to cover other formulas and other orders of a sum.
const GAIN: f64 = 32.0;
/// A 16-bit type has no room for that, and its noise is put in more places than a kernel rounds in.
const NARROW_GAIN: f64 = 3.0;
/// Further draws are there for gross errors, and are hard on rounding. So they multiply each of those by so much.
const FURTHER_GAIN: f64 = 4.0;
const FURTHER_NARROW_GAIN: f64 = 2.0;
/// Rounding intermediate values errs by no more than this many of the type's unit roundoffs, times an element's size.
const MAX_NARROW_ROUNDINGS: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Model {
    /// `f32` or `f64`.
    pub working: DataType,
    /// The type to which intermediate values may be rounded.
    pub narrow: Option<DataType>,
    pub sums: DataType,
    /// Whether `narrow` comes from a declared precision, and not from the inputs' types.
    pub is_declared: bool,
    /// The working type of the noisy runs, which all outputs share.
    noisy: DataType,
    /// Whether an `f64` output has to be computed in `f64`, whatever the other outputs are.
    has_double_inputs: bool,
}

impl Model {
    pub fn of(problem: &Problem, precision: Precision) -> Self {
        let floats = |keeps: fn(Access) -> bool| {
            let tensors = problem.tensors().filter(move |tensor| keeps(tensor.access));
            tensors.map(|tensor| tensor.data_type).filter(|data_type| data_type.is_float())
        };
        let inputs = || floats(|access| access != Access::Write);
        let outputs = || floats(|access| access != Access::Read);
        let is_16_bit = |data_type: &DataType| data_type.bytes() == 2;
        let accumulate = [problem.precision, precision].into_iter().flat_map(|it| it.accumulate.into_option());
        let accumulate = accumulate.filter(|data_type| data_type.is_float()).reduce(coarser);
        let multiply = [problem.precision, precision].into_iter().flat_map(|it| it.multiply.into_option());
        let declared = multiply.filter(|data_type| data_type.is_float()).chain(accumulate).reduce(coarser);

        let result = outputs().reduce(coarser).or_else(|| inputs().reduce(coarser));
        let declares_double = declared.is_none_or(|declared| declared == DataType::F64);
        let has_double_inputs = declares_double && inputs().all(|data_type| data_type == DataType::F64);
        let is_double =
            result == Some(DataType::F64) && inputs().all(|data_type| data_type.bytes() >= 4) && declares_double;
        let working = if is_double { DataType::F64 } else { DataType::F32 };
        let is_coarser = |data_type: &DataType| data_type.unit_roundoff() > working.unit_roundoff();
        // 8-bit inputs are widened before anything is computed from them, at least to the output's type.
        let widened = outputs().filter(is_16_bit).filter(|_| inputs().any(DataType::is_float8));
        let usual = inputs().filter(|data_type| !data_type.is_float8()).chain(widened).filter(is_coarser);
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

    /// The model for an output of this type. A coarser output beside it excuses no rounding in an `f64` one.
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
        // The test for a bias needs one run in which the sums' drift isn't drowned.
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

    /// A double can't hold noise as fine as its own rounding, so that is made larger.
    fn magnification(self) -> f64 {
        (Rounding::FINEST / GAIN).max(self.noisy.unit_roundoff()) / self.working.unit_roundoff()
    }

    /// What a run's errors are multiplied by, to undo the magnification. A narrow type's noise has none, and is far larger.
    pub fn shrink(self) -> f64 {
        if self.narrow.is_some() { 1.0 } else { 1.0 / self.magnification() }
    }

    /// The relative error of one noisy operation in the working type, as the errors are counted.
    pub fn amplitude(self, inputs: Inputs) -> f64 {
        self.gain(inputs) * self.working.unit_roundoff() * self.magnification() * self.shrink()
    }

    /// The unit roundoff of the narrow type, if the last steps towards an output of this type may be taken in it.
    pub fn narrow_roundoff(self, output: DataType) -> f64 {
        let applies = |_: &DataType| self.is_declared || output.bytes() <= 2;
        self.narrow.filter(applies).map_or(0.0, DataType::unit_roundoff)
    }

    /// The error that is gross in an element, as a share of its size.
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
    let usual = Model::of(problem, own);
    let multiply = |data_type| Precision { multiply: RSome(data_type), ..own };
    let accumulate = |data_type| Precision { accumulate: RSome(data_type), ..own };
    let is_double = |output: &Tensor| usual.for_output(output.data_type).working == DataType::F64;
    let single = (problem.outputs().any(is_double) && error <= usual.gross_error()).then(|| accumulate(DataType::F32));
    if usual.working == DataType::F64 {
        return Vec::from_iter(single);
    }
    let narrow_types = match usual.narrow {
        Some(narrow) if narrow.bytes() == 2 => vec![narrow],
        _ => vec![DataType::TF32, DataType::F16, DataType::BF16],
    };
    let reaches = |data_type: &&DataType| error <= MAX_NARROW_ROUNDINGS * data_type.unit_roundoff();
    let mut lower: Vec<_> = narrow_types.iter().filter(reaches).copied().map(multiply).collect();
    lower.extend(narrow_types.iter().filter(|data_type| data_type.bytes() == 2).copied().map(accumulate));
    lower.retain(|&precision| error <= Model::of(problem, precision).gross_error());
    lower.sort_by_key(|&precision| Model::of(problem, precision).narrow == Some(DataType::BF16));
    single.into_iter().chain(lower).collect()
}

#[cfg(test)]
mod tests {
    use DataType as T;
    use kernmark_plugin_api::{Argument, Layout};

    use super::*;

    fn model(inputs: &[DataType], output: DataType, precision: Precision) -> (DataType, Option<DataType>, DataType) {
        let tensor = |data_type, access| Argument::Tensor(Tensor::new("x", data_type, Layout::row_major(&[1]), access));
        let arguments = inputs.iter().map(|&input| tensor(input, Access::Read)).chain([tensor(output, Access::Write)]);
        let model = Model::of(&Problem { arguments: arguments.collect(), ..Problem::default() }, precision);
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
