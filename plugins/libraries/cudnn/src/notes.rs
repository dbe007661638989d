//! What an engine's numerical notes say of its algorithm and its errors.

use kernmark_conv_problem::{Conv, Direction};
use kernmark_plugin_api::{AMPLIFICATION, DataType, Precision, Values};

/// Values of `cudnnBackendNumericalNote_t`.
const TENSOR_CORE: u32 = 0;
const DOWN_CONVERT_INPUTS: u32 = 1;
const REDUCED_PRECISION_REDUCTION: u32 = 2;
const FFT: u32 = 3;
/// The algorithm, and its three tiles.
const WINOGRAD: [u32; 4] = [5, 6, 7, 8];
/// Engines that lack a note in cuDNN 9.14, by direction and number.
const UNMARKED: [(Direction, i64, u32); 4] = [
    // Its errors are Winograd's, and its workspace is to the byte that of the transformed tiles.
    (Direction::BackwardWeights, 17, WINOGRAD[0]),
    // On a depthwise convolution of 16 bits, their errors are those of sums in that type.
    (Direction::BackwardData, 2, REDUCED_PRECISION_REDUCTION),
    (Direction::BackwardWeights, 47, REDUCED_PRECISION_REDUCTION),
    (Direction::BackwardWeights, 61, REDUCED_PRECISION_REDUCTION),
];

/// Twice the most that F(4 × 4, 3 × 3) was seen to need in simulations. F(2 × 2, 3 × 3) needs a twentieth of that.
const WINOGRAD_AMPLIFICATION: f64 = 512.0;
/// A Fourier transform keeps norms, so this only has to cover the roundings of its stages, and the tail of their sum.
const FFT_AMPLIFICATION: f64 = 64.0;

pub struct Notes(pub Vec<u32>);

impl Notes {
    /// The library's notes on an engine, and any that it is known to leave out.
    pub fn of_engine(mut notes: Vec<u32>, direction: Direction, engine: i64) -> Self {
        notes.extend(UNMARKED.iter().filter(|known| (known.0, known.1) == (direction, engine)).map(|known| known.2));
        Self(notes)
    }

    fn has(&self, note: u32) -> bool {
        self.0.contains(&note)
    }

    fn is_winograd(&self) -> bool {
        WINOGRAD.iter().any(|&note| self.has(note))
    }

    /// Whether its errors can be declared. The library doesn't tell to what it converts inputs, and Winograd's tiles
    /// for a larger filter lose so many digits that a bound for them would let wrong results pass.
    pub fn can_be_judged(&self, conv: &Conv) -> bool {
        let has_large_tiles = self.is_winograd() && conv.axes.iter().any(|axis| axis.filter > 3);
        !self.has(DOWN_CONVERT_INPUTS) && !has_large_tiles
    }

    /// Whether it computes plain sums at the problem's precision.
    pub fn is_strict(&self, conv: &Conv) -> bool {
        self.amplification().is_none() && self.precision(conv) == Precision::default()
    }

    fn amplification(&self) -> Option<f64> {
        self.is_winograd().then_some(WINOGRAD_AMPLIFICATION).or(self.has(FFT).then_some(FFT_AMPLIFICATION))
    }

    /// Where it is less precise than the convolution asks.
    pub fn precision(&self, conv: &Conv) -> Precision {
        let narrow = Some(conv.data_type).filter(|&data_type| data_type != DataType::F32);
        let multiply = match narrow {
            None => self.has(TENSOR_CORE).then_some(DataType::TF32),
            // What a transform makes of the inputs is rounded to their type again.
            Some(_) => narrow.filter(|_| self.amplification().is_some()),
        };
        Precision {
            multiply: multiply.into(),
            accumulate: narrow.filter(|_| self.has(REDUCED_PRECISION_REDUCTION)).into(),
        }
    }

    /// Its algorithm by MIOpen's name, and its amplification if it has any. The notes tell no other algorithms apart.
    pub fn values(&self, conv: &Conv) -> Values {
        let kind = match () {
            () if self.is_winograd() => "Winograd",
            () if self.has(FFT) => "FFT",
            () => "ImplicitGEMM",
        };
        let mut values = Values::new().with("algorithm", conv.direction.algorithm(kind));
        self.amplification().into_iter().for_each(|factor| values.set(AMPLIFICATION, factor));
        values
    }
}

#[cfg(test)]
mod tests {
    use kernmark_conv_problem::Axis;

    use super::*;

    fn conv(data_type: DataType, filter: u64) -> Conv {
        let axes = vec![Axis { input: 8, filter, pad: 0, stride: 1, dilation: 1 }; 2];
        Conv {
            direction: Direction::BackwardData,
            data_type,
            n: 1,
            c: 1,
            k: 1,
            groups: 1,
            axes,
            orders: Default::default(),
        }
    }

    fn declared(notes: &[u32], data_type: DataType) -> (Option<DataType>, Option<DataType>) {
        let precision = Notes(notes.into()).precision(&conv(data_type, 3));
        (precision.multiply.into(), precision.accumulate.into())
    }

    #[test]
    fn notes_count_where_they_are_below_the_problem() {
        assert_eq!(declared(&[], DataType::F32), (None, None));
        assert_eq!(declared(&[TENSOR_CORE], DataType::F32), (Some(DataType::TF32), None));
        assert_eq!(declared(&[TENSOR_CORE], DataType::F16), (None, None));
        assert_eq!(declared(&[REDUCED_PRECISION_REDUCTION], DataType::BF16), (None, Some(DataType::BF16)));
        assert_eq!(declared(&[FFT], DataType::F16), (Some(DataType::F16), None));
    }

    #[test]
    fn only_transforms_declare_an_amplification() {
        let values = |notes: &[u32]| Notes(notes.into()).values(&conv(DataType::F32, 3));
        assert_eq!(values(&[TENSOR_CORE]), Values::new().with("algorithm", "miopenConvolutionBwdDataAlgoImplicitGEMM"));
        assert_eq!(values(&WINOGRAD[..1]).text("algorithm"), Some("miopenConvolutionBwdDataAlgoWinograd"));
        assert_eq!(values(&[FFT]).float(AMPLIFICATION), Some(FFT_AMPLIFICATION));
    }

    #[test]
    fn the_winograd_engine_without_a_note_is_known_in_its_direction_alone() {
        let is_winograd = |direction| Notes::of_engine(Vec::new(), direction, 17).is_winograd();
        assert!(is_winograd(Direction::BackwardWeights) && !is_winograd(Direction::BackwardData));
    }

    #[test]
    fn what_cannot_be_declared_is_not_offered() {
        let is_offered = |notes: &[u32], filter| Notes(notes.into()).can_be_judged(&conv(DataType::F32, filter));
        assert!(is_offered(&WINOGRAD, 3) && is_offered(&[FFT], 5));
        assert!(!is_offered(&WINOGRAD, 5) && !is_offered(&[TENSOR_CORE, DOWN_CONVERT_INPUTS], 3));
    }
}
