//! Derives an engine's algorithm and precision from its numerical notes.

use kernmark_conv_problem::{Conv, Direction};
use kernmark_plugin_api::{AMPLIFICATION, DataType, Precision, RSome, Values};

use crate::ffi::NumericalNote;

// Notes are kept as numbers, because a newer library has more of them than the enum.
const TENSOR_CORE: u32 = NumericalNote::CUDNN_NUMERICAL_NOTE_TENSOR_CORE as u32;
const DOWN_CONVERT_INPUTS: u32 = NumericalNote::CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS as u32;
const REDUCED_PRECISION_REDUCTION: u32 = NumericalNote::CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION as u32;
const FFT: u32 = NumericalNote::CUDNN_NUMERICAL_NOTE_FFT as u32;
const WINOGRAD: [u32; 4] = [
    NumericalNote::CUDNN_NUMERICAL_NOTE_WINOGRAD as u32,
    NumericalNote::CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4 as u32,
    NumericalNote::CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6 as u32,
    NumericalNote::CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13 as u32,
];

/// A note that an engine should have, but doesn't.
struct MissingNote {
    direction: Direction,
    engine: i64,
    note: u32,
}

/// The notes that are missing in cuDNN 9.14.
const MISSING_NOTES: [MissingNote; 4] = [
    // This engine has Winograd's errors, and its workspace is exactly the size of the transformed tiles.
    MissingNote { direction: Direction::BackwardWeights, engine: 17, note: WINOGRAD[0] },
    // On a 16-bit depthwise convolution, these engines have the errors of sums in that type.
    MissingNote { direction: Direction::BackwardData, engine: 2, note: REDUCED_PRECISION_REDUCTION },
    MissingNote { direction: Direction::BackwardWeights, engine: 47, note: REDUCED_PRECISION_REDUCTION },
    MissingNote { direction: Direction::BackwardWeights, engine: 61, note: REDUCED_PRECISION_REDUCTION },
];

/// Twice the most that F(4 × 4, 3 × 3) was seen to need in simulations. F(2 × 2, 3 × 3) needs a twentieth of that.
const WINOGRAD_AMPLIFICATION: f64 = 512.0;
/// A Fourier transform keeps norms, so this only has to cover the roundings of its stages, and the tail of their sum.
const FFT_AMPLIFICATION: f64 = 64.0;

pub struct Notes(pub Vec<u32>);

impl Notes {
    /// The library's notes on an engine, and any that it is known to leave out.
    pub fn of_engine(mut notes: Vec<u32>, direction: Direction, engine: i64) -> Self {
        for missing in MISSING_NOTES {
            if missing.direction == direction && missing.engine == engine {
                notes.push(missing.note);
            }
        }
        Self(notes)
    }

    fn has(&self, note: u32) -> bool {
        self.0.contains(&note)
    }

    fn is_winograd(&self) -> bool {
        WINOGRAD.iter().any(|&note| self.has(note))
    }

    /// Whether the engine's errors can be declared. cuDNN doesn't report the type to which it converts inputs. And
    /// Winograd's tiles for a filter above 3 lose so many digits that a bound for them would let wrong results pass.
    pub fn can_be_checked(&self, conv: &Conv) -> bool {
        let has_large_tiles = self.is_winograd() && conv.axes.iter().any(|axis| axis.filter > 3);
        !self.has(DOWN_CONVERT_INPUTS) && !has_large_tiles
    }

    /// Whether the engine computes plain sums at the problem's precision.
    pub fn is_strict(&self, conv: &Conv) -> bool {
        self.amplification().is_none() && self.precision(conv) == Precision::default()
    }

    fn amplification(&self) -> Option<f64> {
        if self.is_winograd() {
            Some(WINOGRAD_AMPLIFICATION)
        } else if self.has(FFT) {
            Some(FFT_AMPLIFICATION)
        } else {
            None
        }
    }

    /// The engine's precision, where it is lower than the convolution's.
    pub fn precision(&self, conv: &Conv) -> Precision {
        let mut precision = Precision::default();
        if conv.data_type == DataType::F32 {
            if self.has(TENSOR_CORE) {
                precision.multiply = RSome(DataType::TF32);
            }
            return precision;
        }
        // Transformed inputs are rounded to the inputs' type again.
        if self.amplification().is_some() {
            precision.multiply = RSome(conv.data_type);
        }
        if self.has(REDUCED_PRECISION_REDUCTION) {
            precision.accumulate = RSome(conv.data_type);
        }
        precision
    }

    /// The engine's algorithm by MIOpen's name, and its amplification if it has any. The notes can't tell other
    /// algorithms apart.
    pub fn values(&self, conv: &Conv) -> Values {
        let kind = if self.is_winograd() {
            "Winograd"
        } else if self.has(FFT) {
            "FFT"
        } else {
            "ImplicitGEMM"
        };
        let mut values = Values::new().with("algorithm", conv.direction.algorithm(kind));
        if let Some(factor) = self.amplification() {
            values.set(AMPLIFICATION, factor);
        }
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
        let is_offered = |notes: &[u32], filter| Notes(notes.into()).can_be_checked(&conv(DataType::F32, filter));
        assert!(is_offered(&WINOGRAD, 3) && is_offered(&[FFT], 5));
        assert!(!is_offered(&WINOGRAD, 5) && !is_offered(&[TENSOR_CORE, DOWN_CONVERT_INPUTS], 3));
    }
}
